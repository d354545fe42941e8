"""The baseline for wide logs: fitted Q iteration on fixed features of the history."""

import numpy as np

from reference_suite.wide.regressors import FITTER_BUILDERS
from reference_suite.wide.simulation import Log, WideEnvironment

MAX_ITERATIONS = 12
HISTORY_FEATURES = ("last", "stack", "traces")

type Memory = tuple[np.ndarray, np.ndarray, np.ndarray]  # the encoded row, then two lags or two moving averages


class RowEncoder:
    """Standardizes numeric columns, one-hot encodes categories and the action, and appends the scaled reward."""

    def __init__(self, environment: WideEnvironment, log: Log) -> None:
        self._category_counts = environment.category_counts
        self._action_count = environment.action_count
        rows = log.observations.reshape(-1, environment.column_count)
        self._means = np.nanmean(rows, 0)
        self._scales = np.nanstd(rows, 0) + 1e-9
        self._reward_scale = log.rewards.std()

    def encode_rows(
        self, observations: np.ndarray, actions: np.ndarray | None = None, rewards: np.ndarray | None = None
    ) -> np.ndarray:
        """Return (N, F) features, with NaN for missing cells. `actions` and `rewards` are the previous step's."""
        blocks = [((observations - self._means) / self._scales)[:, self._category_counts == 0]]
        for column in np.flatnonzero(self._category_counts):
            values = observations[:, column, None]
            blocks.append(np.where(np.isnan(values), np.nan, values == np.arange(self._category_counts[column])))
        if actions is None or rewards is None:
            blocks.append(np.zeros((len(observations), self._action_count + 1)))
        else:
            blocks.append(np.eye(self._action_count)[actions])
            blocks.append(rewards[:, None] / self._reward_scale)
        return np.hstack(blocks).astype(np.float32)


class FittedQPolicy:
    """The greedy policy after at most `MAX_ITERATIONS` iterations of fitted Q iteration on `log`.

    Args:
        environment: Supplies the horizon, the number of actions and the column types.
        log: The training episodes.
        regressor: "trees" (requires lightgbm) or "ridge".
        history: "last" (one row), "stack" (three rows), or "traces" (the forward-filled row and two moving averages).
    """

    def __init__(self, environment: WideEnvironment, log: Log, regressor: str, history: str) -> None:
        if regressor not in FITTER_BUILDERS:
            raise ValueError(f"regressor must be one of {', '.join(FITTER_BUILDERS)}, not {regressor!r}")
        if history not in HISTORY_FEATURES:
            raise ValueError(f"history must be one of {', '.join(HISTORY_FEATURES)}, not {history!r}")
        self._encoder = RowEncoder(environment, log)
        self._history = history
        self._horizon = environment.horizon
        self._action_count = environment.action_count

        steps = np.arange(self._horizon)
        is_logged = steps < log.lengths[:, None]
        has_next_step = (steps + 1 < log.lengths[:, None])[is_logged]
        features = self._compute_log_features(log)[is_logged]
        rewards = log.rewards[is_logged]
        fit_targets = FITTER_BUILDERS[regressor](features, log.actions[is_logged], self._action_count)
        self._predict_q_values = fit_targets(rewards)
        for _ in range(min(self._horizon, MAX_ITERATIONS) - 1):
            next_values = np.roll(self._predict_q_values(features).max(1), -1)
            self._predict_q_values = fit_targets(rewards + has_next_step * next_values)

    def create_memory(self, observations: np.ndarray) -> Memory:
        rows = np.nan_to_num(self._encoder.encode_rows(observations))
        return rows, np.zeros_like(rows), np.zeros_like(rows)

    def select_actions(self, memory: Memory, step: int) -> np.ndarray:
        return self._predict_q_values(self._compute_features(memory, step)).argmax(1)

    def update_memory(
        self, memory: Memory, actions: np.ndarray, observations: np.ndarray, rewards: np.ndarray
    ) -> Memory:
        rows = self._encoder.encode_rows(observations, actions, rewards)
        if self._history != "traces":
            return np.nan_to_num(rows), memory[0], memory[1]
        previous_rows, fast_averages, slow_averages = memory
        rows = np.where(np.isnan(rows), previous_rows, rows)
        return rows, 0.5 * fast_averages + 0.5 * rows, 0.8 * slow_averages + 0.2 * rows

    def _compute_features(self, memory: Memory, step: int) -> np.ndarray:
        rows = memory[0]
        time_column = np.full((len(rows), 1), step / self._horizon, np.float32)
        if self._history == "last":
            observation_columns = rows[:, : -self._action_count - 1]
            return np.hstack([observation_columns, time_column])
        return np.hstack([*memory, time_column])

    def _compute_log_features(self, log: Log) -> np.ndarray:
        """Return the features of every step, as (episodes, horizon, F)."""
        memory = self.create_memory(log.observations[:, 0])
        features_by_step = []
        for step in range(self._horizon):
            features_by_step.append(self._compute_features(memory, step))
            memory = self.update_memory(
                memory, log.actions[:, step], log.observations[:, step + 1], log.rewards[:, step]
            )
        return np.stack(features_by_step, axis=1)
