"""POMDPs as dense arrays, and the output distributions of any process by enumeration of its histories.

A belief is unnormalized here: it is the joint probability of the history and each state.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

import markovrep as mr

REWARD_VALUES = np.array([0, 0.5, 1])


class DensePomdp(NamedTuple):
    transitions: np.ndarray  # (A, S, S)
    sensor: np.ndarray  # (A, S, O)
    reward_distributions: np.ndarray  # (S, A, R)
    initial: np.ndarray
    observed_start: bool

    def to_pomdp(self, **options):
        return mr.POMDP.from_arrays(
            *self[:4], reward_values=REWARD_VALUES, observed_start=self.observed_start, **options
        )

    def list_initial_observations(self):
        """Return `(observation, belief)` for each first observation with positive probability."""
        if not self.observed_start:
            return [(-1, self.initial)]
        joint = self.initial * self.sensor[0].T
        return [(observation, belief) for observation, belief in enumerate(joint) if belief.any()]

    def list_next_observations(self, belief, action):
        joint = belief @ self.transitions[action] * self.sensor[action].T
        return [(observation, next_belief) for observation, next_belief in enumerate(joint) if next_belief.any()]

    def compute_history_distributions(self, horizon):
        """Return the distributions of the next observation and reward after each history (equations 5.11 to 5.13)."""
        initial_beliefs = self.list_initial_observations()
        distributions = {(): {("o", observation): belief.sum() for observation, belief in initial_beliefs}}
        queue = [((observation,), belief) for observation, belief in initial_beliefs]
        for history, belief in queue:
            posterior = belief / belief.sum()
            for action in range(len(self.transitions)):
                reward_probabilities = zip(REWARD_VALUES, posterior @ self.reward_distributions[:, action], strict=True)
                distribution = {("r", reward): mass for reward, mass in reward_probabilities if mass}
                for observation, next_belief in self.list_next_observations(posterior, action):
                    distribution["o", observation] = next_belief.sum()
                    if len(history) // 2 + 1 < horizon:
                        queue.append(((*history, action, observation), next_belief))
                distributions[(*history, action)] = distribution
        return distributions

    def compute_optimal_value(self, horizon, discount):
        def compute_action_value(belief, action, remaining_steps):
            reward = belief @ self.reward_distributions[:, action] @ REWARD_VALUES
            if remaining_steps <= 1:
                return reward
            return reward + discount * sum(
                compute_value(next_belief, remaining_steps - 1)
                for _, next_belief in self.list_next_observations(belief, action)
            )

        def compute_value(belief, remaining_steps):
            return max(compute_action_value(belief, action, remaining_steps) for action in range(len(self.transitions)))

        return sum(compute_value(belief, horizon) for _, belief in self.list_initial_observations())

    def compute_policy_value(self, policy, horizon, discount):
        """Return the expected return of a `policy` whose `update` ignores the reward."""
        beliefs = Counter()
        for observation, belief in self.list_initial_observations():
            beliefs[policy.start(observation)] += belief
        value = 0
        for step in range(horizon):
            next_beliefs = Counter()
            for memory, belief in beliefs.items():
                action = policy.action(memory)
                value += discount**step * belief @ self.reward_distributions[:, action] @ REWARD_VALUES
                for observation, next_belief in self.list_next_observations(belief, action):
                    next_beliefs[policy.update(memory, action, observation, 0)] += next_belief
            beliefs = next_beliefs
        return value


def create_random_dense_pomdp(seed, density=0.6):
    rng = np.random.default_rng(seed)
    n_states, n_actions, n_observations = rng.integers([2, 2, 2], [5, 3, 4])
    observed_start = bool(seed % 2)

    def sample_distributions(*shape):
        weights = rng.random(shape) * (rng.random(shape) < density)
        weights[..., 0] += weights.sum(-1) == 0
        return weights / weights.sum(-1, keepdims=True)

    sensor = sample_distributions(n_actions, n_states, n_observations)
    if observed_start:
        sensor[:] = sensor[0]
    return DensePomdp(
        transitions=sample_distributions(n_actions, n_states, n_states),
        sensor=sensor,
        reward_distributions=sample_distributions(n_states, n_actions, len(REWARD_VALUES)),
        initial=sample_distributions(n_states),
        observed_start=observed_start,
    )


def compute_history_distributions(process, horizon):
    """Return the table of `DensePomdp.compute_history_distributions` for a non-terminating RDP or POMDP."""
    process = getattr(process, "joint", process)
    distributions = {(): Counter()}
    initial_beliefs = {}
    for probability, state, observation in process.starts():
        distributions[()]["o", observation] += probability
        initial_beliefs.setdefault(observation, Counter())[state] += probability
    queue = [((observation,), belief) for observation, belief in initial_beliefs.items()]
    for history, belief in queue:
        for action in process.actions:
            distribution = Counter()
            next_beliefs = {}
            for state, mass in belief.items():
                for probability, next_state, observation, reward in process.outcomes_of(state, action):
                    next_mass = probability * mass / belief.total()
                    distribution.update({("o", observation): next_mass, ("r", reward): next_mass})
                    next_beliefs.setdefault(observation, Counter())[next_state] += next_mass
            distributions[(*history, action)] = distribution
            if len(history) // 2 + 1 < horizon:
                for observation, next_belief in next_beliefs.items():
                    queue.append(((*history, action, observation), next_belief))
    return distributions


def find_mismatched_histories(first, second):
    """Return the histories at which two tables of distributions differ by more than 1e-9."""

    def has_mismatch(left, right):
        return any(abs(left.get(symbol, 0) - right.get(symbol, 0)) > 1e-9 for symbol in {*left, *right})

    return [history for history in {*first, *second} if has_mismatch(first.get(history, {}), second.get(history, {}))]
