"""Nuisance models of the behavior policy: its propensities and its values."""

from dataclasses import dataclass

import numpy as np

from markovrep.learning.automaton_statistics import AutomatonStatistics
from markovrep.learning.distributions import ConditionalDistributions
from markovrep.learning.tabular.model import TERMINATED, TabularModel
from markovrep.planning.objective import Objective
from markovrep.support.arrays import Array, Floats, Ints, divide_or_default, sum_by_group

LOOKAHEADS = (1, 2, 4, 16)


@dataclass(frozen=True, eq=False)
class PropensityModel:
    """Action probabilities given the state and the last observation, even if the state omits that observation.

    Attributes:
        distributions: One group for each state, followed by one for each of the `keys`.
        counts: The number of steps in each group.
        keys: The logged (state, observation) pairs, packed and sorted.
    """

    distributions: ConditionalDistributions
    counts: Floats
    keys: Ints
    marginal_probabilities: Floats
    observation_count: int

    @classmethod
    def from_statistics(cls, statistics: AutomatonStatistics) -> PropensityModel:
        """Fit by empirical Bayes over four levels: all steps, pooling group, state, and (state, observation)."""
        counts = statistics.transition_counts
        codebook = statistics.dataset.codebook
        groups = statistics.pooling_groups
        actions = codebook.get_actions(counts)
        state_count = len(groups)
        marginal = ConditionalDistributions.from_weights(1, np.zeros_like(actions), actions, counts.counts)
        group_parents = np.zeros(groups.max() + 1, np.int64)
        by_group = marginal.shrink_children(group_parents, groups[counts.states], actions, counts.counts)
        by_state = by_group.shrink_children(groups.astype(np.int64), counts.states, actions, counts.counts)
        entry_keys = counts.states.astype(np.int64) * codebook.n_observations + counts.observations
        keys, key_indices = np.unique(entry_keys, return_inverse=True)
        parents = np.append(np.arange(state_count), keys // codebook.n_observations)
        state_counts = sum_by_group(counts.states, counts.counts, state_count)
        return cls(
            distributions=by_state.shrink_children(parents, state_count + key_indices, actions, counts.counts),
            counts=np.append(state_counts, sum_by_group(key_indices, counts.counts, len(keys))),
            keys=keys,
            marginal_probabilities=sum_by_group(marginal.outcomes, marginal.probabilities, codebook.n_actions),
            observation_count=codebook.n_observations,
        )

    @property
    def state_count(self) -> int:
        return len(self.counts) - len(self.keys)

    def get_probabilities(self, states: Array, observations: Array, actions: Array) -> Floats:
        query_keys = states.astype(np.int64) * self.observation_count + observations
        indices = np.searchsorted(self.keys, query_keys)
        groups = np.where(self.keys.take(indices, mode="clip") == query_keys, self.state_count + indices, states)
        # An action that the training steps lack in this group must not get an unbounded importance weight.
        lower_bounds: Floats = np.minimum(self.marginal_probabilities[actions], 1 / (self.counts[groups] + 2))
        probabilities: Floats = np.maximum(self.distributions.get_probabilities(groups, actions), lower_bounds)
        return probabilities

    def build_state_table(self) -> Floats:
        """Return the probabilities by (state, action)."""
        table = np.zeros((self.state_count, len(self.marginal_probabilities)))
        entries, states = self.distributions.get_group_entries(np.arange(self.state_count))
        table[states, self.distributions.outcomes[entries]] = self.distributions.probabilities[entries]
        return table


@dataclass(frozen=True, eq=False)
class BehaviorValues:
    """The behavior policy's n-step values in a model, for each n in `LOOKAHEADS`, with rewards centered on zero.

    Attributes:
        values: (lookaheads, T, S).
        advantages: (lookaheads, T, S, A), with mean zero in each state.
    """

    values: Floats
    advantages: Floats

    @classmethod
    def from_model(
        cls, model: TabularModel, probabilities: Floats, objective: Objective, time_index_count: int
    ) -> BehaviorValues:
        """Evaluate the (S, A) `probabilities`. With one time index, the end of the horizon is ignored."""
        shape = model.rewards.shape
        mean_reward = float(np.nansum(model.rewards * model.counts) / model.counts.sum())
        rewards = np.nan_to_num(model.rewards - mean_reward)
        supported = probabilities * model.is_supported
        policy = divide_or_default(supported, supported.sum(2, keepdims=True))
        distributions = model.outcome_distributions
        successors = model.entry_successors.clip(0)
        continues = model.entry_targets >= 0
        termination_probabilities = distributions.compute_expectations(model.entry_targets == TERMINATED)

        time_indices = np.minimum(np.arange(time_index_count), model.time_index_count - 1)
        depths = np.minimum.outer(LOOKAHEADS, (objective.effective_horizon - np.arange(time_index_count)).clip(1))
        q_values = np.zeros((*depths.shape, *shape[1:]))
        values = np.zeros(shape[:2])
        terminal_value = 0.0
        for depth in range(1, depths.max() + 1):
            next_values = distributions.compute_expectations(continues * values.take(successors))
            next_values += termination_probabilities * terminal_value
            depth_q_values = rewards + objective.discount * next_values.reshape(shape)
            values = (policy * depth_q_values).sum(2)
            terminal_value = objective.discount * terminal_value - mean_reward
            q_values[depths == depth] = depth_q_values[time_indices[np.nonzero(depths == depth)[1]]]
        means = (policy[time_indices] * q_values).sum(3)
        return cls(means, (q_values - means[..., None]) * model.is_supported[time_indices])
