"""Estimation of a tabular model by hierarchical Dirichlet smoothing."""

from typing import TYPE_CHECKING

import numpy as np

from markovrep.learning.distributions import ConditionalDistributions
from markovrep.learning.tabular.model import TabularModel, encode_outcomes
from markovrep.support.arrays import Array, Bools, Codes, Floats, Ints, divide_or_default, factorize_rows, sum_by_group

if TYPE_CHECKING:
    from markovrep.learning.automaton_statistics import AutomatonStatistics

TIME_EVIDENCE_THRESHOLD = 8.0  # in nats
MAX_TIME_DEPENDENT_ENTRIES = 4_000_000
WITHIN_BIN_PRIOR_STEPS = 10.0


def fit_tabular_model(statistics: AutomatonStatistics, *, with_rewards: bool) -> TabularModel:
    """Fit the reward and outcome distributions, each time-dependent only if the evidence supports that.

    By empirical Bayes, a time index is shrunk toward all times, a state toward its pooling group, and an action toward
    all actions. Outcomes include the reward bin if `with_rewards`.
    """
    automaton = statistics.automaton
    codebook = statistics.dataset.codebook
    counts = statistics.transition_counts
    hierarchy = _ShrinkageHierarchy(statistics)
    bin_means = statistics.dataset.compute_bin_means(counts)
    bin_count = len(bin_means) if with_rewards else 1
    reward_bins = codebook.get_reward_bins(counts)

    variables: tuple[Array, Array] = reward_bins, encode_outcomes(codebook, counts, bin_count)
    stationary = [hierarchy.fit_stationary(values) for values in variables]
    is_time_dependent = list(map(hierarchy.is_time_dependent, stationary, variables, strict=True))
    time_index_count = statistics.max_time_index + 1 if any(is_time_dependent) else 1
    reward_distributions, outcome_distributions = (
        hierarchy.expand_over_time(distributions, values if refit else None, time_index_count)
        for distributions, values, refit in zip(stationary, variables, is_time_dependent, strict=True)
    )

    shape = time_index_count, automaton.n_states, len(automaton.actions)
    within_bin_means = hierarchy.estimate_within_bin_means(reward_bins, bin_means)
    state_actions = reward_distributions.groups % hierarchy.state_action_count
    rewards = reward_distributions.compute_expectations(within_bin_means[state_actions, reward_distributions.outcomes])
    step_counts = sum_by_group(hierarchy.compute_rows(time_index_count), counts.counts, len(rewards))
    return TabularModel(
        automaton=automaton,
        outcome_distributions=outcome_distributions,
        bin_means=bin_means[:bin_count],
        rewards=np.where(hierarchy.compute_action_mask(), rewards.reshape(shape), np.nan),
        counts=step_counts.reshape(shape),
    )


class _ShrinkageHierarchy:
    """The levels, from coarse to fine: pooling group, (group, action), (state, action), (time index, state, action).

    A `values` argument has one category for each entry of the transition counts, or -1 where it is missing.
    """

    def __init__(self, statistics: AutomatonStatistics) -> None:
        self.statistics = statistics
        self.counts = statistics.transition_counts
        self.codebook = statistics.dataset.codebook
        self.action_count = len(statistics.automaton.actions)
        self.group_count = int(statistics.pooling_groups.max()) + 1
        self.group_action_count = self.group_count * self.action_count
        self.state_action_count = statistics.automaton.n_states * self.action_count
        states, actions = np.divmod(np.arange(self.state_action_count), self.action_count)
        self.parents = statistics.pooling_groups[states].astype(np.int64) * self.action_count + actions
        self.state_actions = self.counts.states.astype(np.int64) * self.action_count
        self.state_actions += self.codebook.get_actions(self.counts)
        self.group_actions = self.parents[self.state_actions]
        self.is_group_action_logged = np.bincount(self.group_actions, minlength=self.group_action_count) > 0

    def compute_rows(self, time_index_count: int) -> Ints:
        time_indices = np.minimum(self.counts.times, time_index_count - 1).astype(np.int64)
        return time_indices * self.state_action_count + self.state_actions

    def compute_action_mask(self) -> Bools:
        """Return the (S, A) actions that the data support.

        An action may be unavailable with some observations, so it must have been logged with the state's observation.
        A state with several observations needs it logged in the state, and unavailable with none of them.
        """
        if self.group_count > 1 or self.codebook.n_observations == 1:
            return self.is_group_action_logged[self.parents].reshape(-1, self.action_count)
        counts = self.counts
        is_logged = (np.bincount(self.state_actions, minlength=self.state_action_count) > 0).reshape(
            -1, self.action_count
        )
        frequent, is_unavailable = self.codebook.infer_unavailable_actions(counts)
        entries, _ = factorize_rows(counts.states, counts.observations)
        entries = entries[np.isin(counts.observations[entries], frequent)]
        is_available = ~is_unavailable[np.searchsorted(frequent, counts.observations[entries])]
        mask = is_logged.copy()
        np.logical_and.at(mask, counts.states[entries], is_available)
        return np.where(mask.any(1, keepdims=True), mask, is_logged)

    def fit_stationary(self, values: Array) -> ConditionalDistributions:
        """Return the distribution of `values` for each (state, action)."""
        is_present = values >= 0
        values = values[is_present]
        counts = self.counts.counts[is_present]
        group_actions = self.group_actions[is_present]
        groups = group_actions // self.action_count
        by_group = ConditionalDistributions.from_weights(self.group_count + 1, groups, values, counts)
        # A (group, action) that was never logged inherits from an extra, empty group.
        own_groups = np.arange(self.group_action_count) // self.action_count
        parent_groups = np.where(self.is_group_action_logged, own_groups, self.group_count)
        by_group_action = by_group.shrink_children(parent_groups, group_actions, values, counts)
        if np.bincount(self.statistics.pooling_groups).max() == 1:
            return by_group_action.select_groups(self.parents)
        return by_group_action.shrink_children(self.parents, self.state_actions[is_present], values, counts)

    def is_time_dependent(self, stationary: ConditionalDistributions, values: Array) -> bool:
        time_index_count = self.statistics.max_time_index + 1
        is_present = values >= 0
        entry_count = time_index_count * max(self.state_action_count, len(stationary.outcomes))
        if time_index_count == 1 or not is_present.any() or entry_count > MAX_TIME_DEPENDENT_ENTRIES:
            return False
        representatives, children = factorize_rows(self.compute_rows(time_index_count)[is_present])
        parents = self.state_actions[is_present][representatives]
        counts = self.counts.counts[is_present]
        evidence = stationary.compute_difference_evidence(parents, children, values[is_present], counts)
        return evidence > TIME_EVIDENCE_THRESHOLD

    def expand_over_time(
        self, stationary: ConditionalDistributions, values: Array | None, time_index_count: int
    ) -> ConditionalDistributions:
        """Return a distribution for each row: fitted to `values`, or a copy of `stationary` if they are `None`."""
        parents = np.tile(np.arange(self.state_action_count), time_index_count)
        if values is None:
            return stationary if time_index_count == 1 else stationary.select_groups(parents)
        is_present = values >= 0
        rows = self.compute_rows(time_index_count)[is_present]
        return stationary.shrink_children(parents, rows, values[is_present], self.counts.counts[is_present])

    def estimate_within_bin_means(self, reward_bins: Codes, bin_means: Floats) -> Floats:
        """Return the mean reward of each (state-action, bin), so that binning adds no asymptotic bias."""
        residual_sums = self.counts.reward_sums - self.counts.counts * bin_means[reward_bins]

        def shrink_residuals(groups: Ints, group_count: int, prior: Floats | float) -> Floats:
            keys = groups * len(bin_means) + reward_bins
            key_count = group_count * len(bin_means)
            sums = sum_by_group(keys, residual_sums, key_count).reshape(group_count, -1)
            counts = sum_by_group(keys, self.counts.counts, key_count).reshape(group_count, -1)
            return divide_or_default(sums + WITHIN_BIN_PRIOR_STEPS * prior, counts + WITHIN_BIN_PRIOR_STEPS)

        by_group_action = shrink_residuals(self.group_actions, self.group_action_count, 0.0)
        return bin_means + shrink_residuals(self.state_actions, self.state_action_count, by_group_action[self.parents])
