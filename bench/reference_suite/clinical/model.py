"""A tabular clinical model that samples logs and evaluates policies."""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from reference_suite.sampling import sample_categorical, sample_from_cdf

EVALUATION_EPISODES = 3000
EVALUATION_SEED = 987_654
COVARIATE_CATEGORY_COUNTS = (2, 7, 5)

type ObservationFunction = Callable[[TabularModel, np.ndarray, np.ndarray], np.ndarray]
"""From the model, (N,) states and (N, 3) covariates to the (N, D) observation columns."""


class TabularModel:
    """An episodic MDP whose reward depends on the next state.

    The .npz file at `path` has these arrays, for S states and A actions:
        probabilities, indices, indptr: The (S * A, S) transition matrix in CSR form.
        behavior: The (S, A) behavior policy.
        features: The (S, D) measurements of each state.
        initial, state_rewards, terminal: Each state's initial probability, reward on entry, and terminal flag.
        horizon: The maximum number of steps in an episode.
    """

    def __init__(self, path: Path) -> None:
        with np.load(path) as arrays:
            self.behavior_policy = arrays["behavior"]
            self.features = arrays["features"]
            self.initial_probabilities = arrays["initial"]
            self.state_rewards = arrays["state_rewards"]
            self.is_terminal = arrays["terminal"]
            self.horizon = int(arrays["horizon"])
            csr_arrays = arrays["probabilities"], arrays["indices"], arrays["indptr"]
        state_count, action_count = self.behavior_policy.shape
        transitions = csr_array(csr_arrays, shape=(state_count * action_count, state_count))
        self._transition_cdf = transitions.toarray().cumsum(1).reshape(state_count, action_count, -1)

        def compute_q_values(next_values: np.ndarray) -> np.ndarray:
            returns = self.state_rewards + next_values * ~self.is_terminal
            return (transitions @ returns).reshape(state_count, action_count)

        optimal_values = np.zeros(state_count)
        behavior_values = np.zeros(state_count)
        self._advantages_by_step: list[np.ndarray] = []
        for _ in range(self.horizon):
            q_values = compute_q_values(optimal_values)
            optimal_values = q_values.max(1)
            behavior_values = (compute_q_values(behavior_values) * self.behavior_policy).sum(1)
            self._advantages_by_step.insert(0, q_values - optimal_values[:, None])
        self.optimal_value = float(self.initial_probabilities @ optimal_values)
        self.behavior_value = float(self.initial_probabilities @ behavior_values)

    def sample_log(self, episode_count: int, get_observations: ObservationFunction, seed: int) -> pl.DataFrame:
        """Return a frame with one row per step of the behavior policy, and the observation columns x0, x1, ..."""
        rng = np.random.default_rng(seed)
        states, covariates = self._sample_initial_states(episode_count, rng)
        episodes = np.arange(episode_count)
        frames = []
        for step in range(self.horizon):
            actions = sample_categorical(self.behavior_policy[states], rng)
            next_states = sample_from_cdf(self._transition_cdf[states, actions], rng)
            terminated = self.is_terminal[next_states]
            observations = get_observations(self, states, covariates[episodes])
            columns = {
                "episode": episodes,
                "step": step,
                **{f"x{index}": column for index, column in enumerate(observations.T)},
                "action": actions,
                "reward": self.state_rewards[next_states],
                "terminated": terminated,
            }
            frames.append(pl.DataFrame(columns))
            episodes = episodes[~terminated]
            states = next_states[~terminated]
            if not len(episodes):
                break
        return pl.concat(frames).sort("episode", "step")

    def evaluate_policy(self, policy: Any, get_observations: ObservationFunction) -> float:
        """Estimate the expected return of `policy`, which has `start`, `action` and `update` methods.

        The estimate is the optimal value plus the mean sum of the optimal advantages of the selected actions. It is
        unbiased, and its standard error is under 0.01.
        """

        def get_labels(states: np.ndarray, covariates: np.ndarray) -> list[Hashable]:
            rows = get_observations(self, states, covariates).tolist()
            return [row[0] if len(row) == 1 else tuple(row) for row in rows]

        rng = np.random.default_rng(EVALUATION_SEED)
        states, covariates = self._sample_initial_states(EVALUATION_EPISODES, rng)
        memories = list(map(policy.start, get_labels(states, covariates)))
        advantage_sum = 0.0
        for step in range(self.horizon):
            actions = np.array(list(map(policy.action, memories)))
            advantage_sum += self._advantages_by_step[step][states, actions].sum()
            next_states = sample_from_cdf(self._transition_cdf[states, actions], rng)
            active_indices = np.flatnonzero(~self.is_terminal[next_states])
            if not len(active_indices):
                break
            states = next_states[active_indices]
            covariates = covariates[active_indices]
            memories = [
                policy.update(memories[index], int(actions[index]), label, 0.0)
                for index, label in zip(active_indices, get_labels(states, covariates), strict=True)
            ]
        return self.optimal_value + advantage_sum / EVALUATION_EPISODES

    def _sample_initial_states(self, episode_count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return the states, and covariates that are constant within an episode and independent of the dynamics."""
        covariates = rng.integers(COVARIATE_CATEGORY_COUNTS, size=(episode_count, len(COVARIATE_CATEGORY_COUNTS)))
        states = rng.choice(len(self.initial_probabilities), episode_count, p=self.initial_probabilities)
        return states, covariates
