"""Dynamics with a finite hidden state and Gaussian sensors, and their reference policy."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reference_suite.sampling import sample_categorical
from reference_suite.wide.simulation import Transition

OUTCOME_SAMPLE_COUNT = 120
BELIEF_POINT_COUNT = 150
EXPLORATION_PROBABILITY = 0.2

type ValueFunction = tuple[np.ndarray, np.ndarray]  # alpha vectors (K, S), and the action of each (K,)


@dataclass(kw_only=True)
class LatentDynamics:
    """Sensors have unit variance, and are independent given the action and the next state."""

    horizon: int
    initial_probabilities: np.ndarray  # (S,)
    transitions: np.ndarray  # (A, S, S)
    reward_means: np.ndarray  # (A, S, S)
    reward_stds: np.ndarray  # (A,)
    sensor_means: np.ndarray  # (A + 1, S, D); index A is for the first observation
    is_terminal: np.ndarray  # (S,)
    missing_rate: float
    get_behavior_probabilities: Callable[[np.ndarray, int], np.ndarray]

    def __post_init__(self) -> None:
        self.action_count = len(self.transitions)
        self.category_counts = (0,) * self.sensor_means.shape[2]

    def sample_initial_state(self, episode_count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        states = sample_categorical(np.tile(self.initial_probabilities, (episode_count, 1)), rng)
        return states, self._sample_sensors(np.full(episode_count, self.action_count), states, rng)

    def sample_transition(self, states: np.ndarray, actions: np.ndarray, rng: np.random.Generator) -> Transition:
        next_states = sample_categorical(self.transitions[actions, states], rng)
        reward_noise = self.reward_stds[actions] * rng.normal(size=len(states))
        rewards = self.reward_means[actions, states, next_states] + reward_noise
        observations = self._sample_sensors(actions, next_states, rng)
        return Transition(next_states, observations, rewards, terminated=self.is_terminal[next_states])

    def build_reference_policy(self) -> BeliefPolicy:
        return BeliefPolicy(self)

    def compute_sensor_likelihoods(self, actions: np.ndarray, observations: np.ndarray) -> np.ndarray:
        """Return the (N, S) likelihoods of `observations` by next state, up to a factor per row."""
        squared_errors = (observations[:, None] - self.sensor_means[actions]) ** 2
        negative_log_likelihoods = np.nansum(squared_errors, -1) / 2
        return np.exp(negative_log_likelihoods.min(1, keepdims=True) - negative_log_likelihoods)

    def compute_likelihoods(self, actions: np.ndarray, observations: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        """Return the (N, S, S) joint likelihoods of `observations` and `rewards` by state and next state."""
        reward_stds = np.maximum(self.reward_stds[actions], 0.01)[:, None, None]
        z_scores = (rewards[:, None, None] - self.reward_means[actions]) / reward_stds
        reward_likelihoods = np.exp(-(z_scores**2) / 2)
        return (reward_likelihoods + 1e-30) * self.compute_sensor_likelihoods(actions, observations)[:, None]

    def _sample_sensors(self, actions: np.ndarray, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        means = self.sensor_means[actions, states]
        is_missing = rng.random(means.shape) < self.missing_rate
        return np.where(is_missing, np.nan, means + rng.normal(size=means.shape))


class BeliefPolicy:
    """An exact Bayes filter, with actions from point-based value iteration on sampled observations."""

    def __init__(self, dynamics: LatentDynamics) -> None:
        self._dynamics = dynamics
        rng = np.random.default_rng(0)
        kernels = [self._sample_kernel(action, rng) for action in range(dynamics.action_count)]
        self._value_functions: list[ValueFunction] = []
        for _ in range(2):  # The second pass uses the beliefs that the first pass's policy visits.
            self._value_functions = self._compute_value_functions(self._sample_beliefs(rng), kernels)

    def create_memory(self, observations: np.ndarray) -> np.ndarray:
        initial_indices = np.full(len(observations), self._dynamics.action_count)
        likelihoods = self._dynamics.compute_sensor_likelihoods(initial_indices, observations)
        return _normalize_rows(self._dynamics.initial_probabilities * likelihoods)

    def select_actions(self, beliefs: np.ndarray, step: int) -> np.ndarray:
        alpha_vectors, actions = self._value_functions[step]
        return actions[(beliefs @ alpha_vectors.T).argmax(1)]

    def update_memory(
        self, beliefs: np.ndarray, actions: np.ndarray, observations: np.ndarray, rewards: np.ndarray
    ) -> np.ndarray:
        joint = self._dynamics.transitions[actions] * self._dynamics.compute_likelihoods(actions, observations, rewards)
        return _normalize_rows(np.einsum("ns,nst->nt", beliefs, joint) * ~self._dynamics.is_terminal)

    def _sample_kernel(self, action: int, rng: np.random.Generator) -> np.ndarray:
        """Return the importance-weighted probability of each sampled outcome and next state, as (outcomes, S, S)."""
        dynamics = self._dynamics
        is_nonterminal = ~dynamics.is_terminal
        actions = np.full(OUTCOME_SAMPLE_COUNT, action)
        states = np.resize(np.flatnonzero(is_nonterminal), OUTCOME_SAMPLE_COUNT)
        _, observations, rewards, _ = dynamics.sample_transition(states, actions, rng)
        weights = dynamics.compute_likelihoods(actions, observations, rewards)
        weights /= (weights * dynamics.transitions[action])[:, is_nonterminal].sum((1, 2), keepdims=True)
        return dynamics.transitions[action] * weights / (weights.sum(0) + 1e-300) * is_nonterminal

    def _sample_beliefs(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Return each step's belief points, visited by the behavior policy or, once planned, mostly by this policy."""
        dynamics = self._dynamics
        states, observations = dynamics.sample_initial_state(BELIEF_POINT_COUNT, rng)
        beliefs_by_step = [self.create_memory(observations)]
        for step in range(dynamics.horizon - 1):
            beliefs = beliefs_by_step[-1]
            actions = sample_categorical(dynamics.get_behavior_probabilities(observations, step), rng)
            if self._value_functions:
                is_exploring = rng.random(len(actions)) < EXPLORATION_PROBABILITY
                actions = np.where(is_exploring, actions, self.select_actions(beliefs, step))
            next_states, observations, rewards, terminated = dynamics.sample_transition(states, actions, rng)
            states = np.where(terminated, states, next_states)
            next_beliefs = self.update_memory(beliefs, actions, observations, rewards)
            beliefs_by_step.append(np.where(terminated[:, None], beliefs, next_beliefs))
        return beliefs_by_step

    def _compute_value_functions(
        self, beliefs_by_step: list[np.ndarray], kernels: list[np.ndarray]
    ) -> list[ValueFunction]:
        """Run one point-based backup per step, from the last step to the first."""
        expected_rewards = (self._dynamics.transitions * self._dynamics.reward_means).sum(2)
        alpha_vectors = np.zeros((1, expected_rewards.shape[1]))
        value_functions: list[ValueFunction] = []
        for beliefs in reversed(beliefs_by_step):
            candidates = []
            for action_rewards, kernel in zip(expected_rewards, kernels, strict=True):
                best_indices = ((beliefs @ kernel) @ alpha_vectors.T).argmax(2)
                candidates.append(action_rewards + (alpha_vectors[best_indices] @ kernel.transpose(0, 2, 1)).sum(0))
            actions = np.einsum("abs,bs->ab", candidates, beliefs).argmax(0)
            best_vectors = np.array(candidates)[actions, np.arange(len(beliefs))]
            alpha_vectors, unique_indices = np.unique(best_vectors, return_index=True, axis=0)
            value_functions.insert(0, (alpha_vectors, actions[unique_indices]))
        return value_functions


def _normalize_rows(weights: np.ndarray) -> np.ndarray:
    positive_weights = weights + 1e-300
    return positive_weights / positive_weights.sum(1, keepdims=True)
