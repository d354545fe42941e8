"""Samples logs from a simulator with distractor columns, and evaluates policies in it by Monte Carlo."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from reference_suite.sampling import sample_categorical
from reference_suite.wide.policies import BatchPolicy, FunctionPolicy, build_constant_policy

EVALUATION_EPISODES = 4000
EVALUATION_SEED = 987_654


class Transition(NamedTuple):
    """The result of one step in N episodes."""

    state: Any
    observations: np.ndarray  # (N, D)
    rewards: np.ndarray  # (N,)
    terminated: np.ndarray | bool = False


class Dynamics(Protocol):
    """The relevant columns of an environment, vectorized over episodes.

    `sample_transition` draws the same random numbers for any `actions`, so that policies are compared on common
    random numbers.
    """

    horizon: int
    action_count: int
    category_counts: tuple[int, ...]  # per column; 0 for a numeric column

    def sample_initial_state(self, episode_count: int, rng: np.random.Generator) -> tuple[Any, np.ndarray]: ...
    def sample_transition(self, state: Any, actions: np.ndarray, rng: np.random.Generator) -> Transition: ...
    def get_behavior_probabilities(self, observations: np.ndarray, step: int) -> np.ndarray: ...
    def build_reference_policy(self) -> BatchPolicy: ...


@dataclass(frozen=True)
class Log:
    """N episodes of at most H steps, with D columns. Entries past an episode's length are padding."""

    observations: np.ndarray  # (N, H + 1, D)
    actions: np.ndarray  # (N, H)
    rewards: np.ndarray  # (N, H)
    propensities: np.ndarray  # (N, H): the behavior policy's probability of the logged action
    lengths: np.ndarray  # (N,)
    terminated: np.ndarray  # (N,)


class Distractors:
    """Columns that are independent of the dynamics.

    Each is static, autoregressive or white noise, and numeric or categorical. Some have missing cells.
    """

    def __init__(self, column_count: int) -> None:
        self.autocorrelations = np.resize([1, 0.9, 0, 1, 0.97, 0, 1], column_count)
        self.category_counts = np.resize([0, 0, 0, 4, 0, 7, 0, 0, 0, 25, 0], column_count)
        self.missing_rates = np.resize([0, 0, 0.2, 0, 0], column_count)

    def sample_initial_state(self, episode_count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(size=(episode_count, len(self.category_counts)))

    def sample_next_state(self, state: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        innovations = np.sqrt(1 - self.autocorrelations**2) * rng.normal(size=state.shape)
        return self.autocorrelations * state + innovations

    def sample_observations(self, state: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        categories = np.floor(self.category_counts / (1 + np.exp(-1.7 * state)))
        values = np.where(self.category_counts > 0, categories, state)
        return np.where(rng.random(state.shape) < self.missing_rates, np.nan, values)


class WideEnvironment:
    """`dynamics` with `distractor_count` distractor columns.

    `layout_seed` determines a permutation of all columns, and an affine transform of each numeric column.
    """

    def __init__(self, dynamics: Dynamics, distractor_count: int, layout_seed: int = 0) -> None:
        self.dynamics = dynamics
        self.horizon = dynamics.horizon
        self.action_count = dynamics.action_count
        self._distractors = Distractors(distractor_count)
        category_counts = np.concatenate([dynamics.category_counts, self._distractors.category_counts]).astype(int)
        self.column_count = len(category_counts)
        rng = np.random.default_rng(layout_seed)
        self._column_order = rng.permutation(self.column_count)
        self.category_counts = category_counts[self._column_order]
        self.relevant_columns = np.argsort(self._column_order)[: len(dynamics.category_counts)]
        is_numeric = self.category_counts == 0
        self._scales = np.where(is_numeric, 10 ** rng.uniform(-1, 2, self.column_count), 1)
        self._offsets = np.where(is_numeric, self._scales * rng.uniform(-3, 6, self.column_count), 0)

    def sample_log(self, episode_count: int, seed: int) -> Log:
        """Sample episodes of the behavior policy, which depends only on the current observation and step."""
        return self._run_episodes(None, episode_count, seed)

    def evaluate_policy(self, policy: BatchPolicy | None) -> float:
        """Return the mean return of `policy`, or of the behavior policy if it is None, with `EVALUATION_SEED`."""
        log = self._run_episodes(policy, EVALUATION_EPISODES, EVALUATION_SEED)
        return float(log.rewards.sum(1).mean())

    @cached_property
    def reference_value(self) -> float:
        """The mean return of a near-optimal policy that has the true model but not the hidden state."""
        return self.evaluate_policy(self._wrap_relevant_policy(self.dynamics.build_reference_policy()))

    @cached_property
    def trivial_value(self) -> float:
        """The maximum mean return over the behavior policy and the constant-action policies."""
        constant_policies = map(build_constant_policy, range(self.action_count))
        return max(map(self.evaluate_policy, [None, *constant_policies]))

    def normalize_value(self, value: float) -> float:
        """Scale `value` so that `trivial_value` is 0 and `reference_value` is 1."""
        return (value - self.trivial_value) / (self.reference_value - self.trivial_value)

    def score_policy(self, policy: BatchPolicy) -> float:
        return self.normalize_value(self.evaluate_policy(policy))

    def extract_relevant_columns(self, observations: np.ndarray) -> np.ndarray:
        """Return the columns of `dynamics`, in their original order and units."""
        return ((observations - self._offsets) / self._scales)[:, self.relevant_columns]

    def _wrap_relevant_policy(self, policy: BatchPolicy) -> BatchPolicy:
        """Adapt `policy`, which reads only the relevant columns, to full rows."""

        def create_memory(observations: np.ndarray) -> Any:
            return policy.create_memory(self.extract_relevant_columns(observations))

        def update_memory(memory: Any, actions: np.ndarray, observations: np.ndarray, rewards: np.ndarray) -> Any:
            return policy.update_memory(memory, actions, self.extract_relevant_columns(observations), rewards)

        return FunctionPolicy(create_memory, policy.select_actions, update_memory)

    def _run_episodes(self, policy: BatchPolicy | None, episode_count: int, seed: int) -> Log:
        dynamics_rng, distractor_rng, action_rng = np.random.default_rng(seed).spawn(3)
        observations = np.empty((episode_count, self.horizon + 1, self.column_count))
        actions = np.zeros((episode_count, self.horizon), int)
        rewards = np.zeros((episode_count, self.horizon))
        propensities = np.zeros((episode_count, self.horizon))
        lengths = np.zeros(episode_count, int)
        is_active = np.ones(episode_count, bool)

        def assemble_rows(relevant_values: np.ndarray, distractor_state: np.ndarray) -> np.ndarray:
            distractor_values = self._distractors.sample_observations(distractor_state, distractor_rng)
            columns = np.hstack([relevant_values, distractor_values])
            return columns[:, self._column_order] * self._scales + self._offsets

        distractor_state = self._distractors.sample_initial_state(episode_count, distractor_rng)
        state, relevant_values = self.dynamics.sample_initial_state(episode_count, dynamics_rng)
        observations[:, 0] = assemble_rows(relevant_values, distractor_state)
        memory = None if policy is None else policy.create_memory(observations[:, 0])
        for step in range(self.horizon):
            if policy is None:
                probabilities = self.dynamics.get_behavior_probabilities(relevant_values, step)
                actions[:, step] = sample_categorical(probabilities, action_rng)
                propensities[:, step] = probabilities[np.arange(episode_count), actions[:, step]]
            else:
                actions[:, step] = policy.select_actions(memory, step)
            transition = self.dynamics.sample_transition(state, actions[:, step], dynamics_rng)
            state = transition.state
            relevant_values = transition.observations
            distractor_state = self._distractors.sample_next_state(distractor_state, distractor_rng)
            observations[:, step + 1] = assemble_rows(relevant_values, distractor_state)
            rewards[:, step] = transition.rewards * is_active
            lengths += is_active
            is_active &= np.logical_not(transition.terminated)
            if policy is not None and step + 1 < self.horizon:
                memory = policy.update_memory(memory, actions[:, step], observations[:, step + 1], rewards[:, step])
        return Log(observations, actions, rewards, propensities, lengths, terminated=~is_active)
