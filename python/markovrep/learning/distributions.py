"""Sparse conditional distributions, estimated by hierarchical Dirichlet smoothing (empirical Bayes)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from markovrep import _core
from markovrep.support.arrays import (
    Array,
    Floats,
    Ints,
    compute_offsets,
    concatenate_ranges,
    divide_or_default,
    expand_csr_offsets,
    factorize_rows,
    select_csr_rows,
    sum_by_group,
)

MIN_INHERITED_PROBABILITY = 1e-3
MAX_INHERITED_ENTRIES = 1_000_000


@dataclass(frozen=True, eq=False)
class ConditionalDistributions:
    """One categorical distribution for each group, in CSR form. A group's outcomes are in increasing order."""

    offsets: Ints
    outcomes: Ints
    probabilities: Floats

    @classmethod
    def from_weights(cls, group_count: int, groups: Array, outcomes: Array, weights: Array) -> ConditionalDistributions:
        groups, outcomes, sums = _sum_duplicates(groups, outcomes, weights)
        offsets = compute_offsets(np.bincount(groups, minlength=group_count))
        return cls(offsets, outcomes, sums / sum_by_group(groups, sums, group_count)[groups])

    @property
    def group_count(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def groups(self) -> Ints:
        """The group of each entry."""
        return expand_csr_offsets(self.offsets)

    def get_group_entries(self, groups: Array) -> tuple[Ints, Ints]:
        """Return the entries of `groups`, concatenated, and for each entry the index of its group in `groups`."""
        entries, sizes = select_csr_rows(self.offsets, groups)
        return entries, np.repeat(np.arange(len(groups)), sizes)

    def find_entries(self, groups: Array, outcomes: Array) -> Ints:
        """Return the entry of each (group, outcome), or -1 if there is none."""
        radix = 1 + int(max(self.outcomes.max(initial=0), outcomes.max(initial=0)))
        keys = self.groups * radix + self.outcomes
        query_keys = groups.astype(np.int64) * radix + outcomes
        entries = np.searchsorted(keys, query_keys)
        return np.where((np.append(keys, -1)[entries] == query_keys) & (outcomes >= 0), entries, -1)

    def get_probabilities(self, groups: Array, outcomes: Array) -> Floats:
        return np.append(self.probabilities, 0)[self.find_entries(groups, outcomes)]

    def compute_expectations(self, entry_values: Array) -> Floats:
        """Return the expectation of `entry_values` in each group."""
        return sum_by_group(self.groups, self.probabilities * entry_values, self.group_count)

    def select_groups(self, groups: Array) -> ConditionalDistributions:
        entries, sizes = select_csr_rows(self.offsets, groups)
        return ConditionalDistributions(compute_offsets(sizes), self.outcomes[entries], self.probabilities[entries])

    def shrink_children(
        self, parents: Ints, children: Array, outcomes: Array, counts: Array
    ) -> ConditionalDistributions:
        """Estimate each child's distribution from its counts, shrunk toward its parent's.

        To stay sparse, a child inherits only its parent's most probable outcomes, and those that it has counts of.

        Args:
            parents: For each child, its parent's group in these distributions.
            children: The child of each count.
            outcomes: The outcome of each count.
            counts: The observed counts.
        """
        children, outcomes, counts = _sum_duplicates(children, outcomes, counts)
        prior_weights, _ = self._fit_prior_weights(parents, children, outcomes, counts)
        totals = sum_by_group(children, counts, len(parents))

        max_size = max(2, MAX_INHERITED_ENTRIES // len(parents))
        ranking = np.lexsort((-self.probabilities, self.groups))
        is_inheritable = np.zeros(len(ranking), np.bool_)
        is_inheritable[ranking] = np.arange(len(ranking)) - self.offsets[self.groups] < max_size
        sizes = np.minimum(np.diff(self.offsets), max_size)[parents]
        entries = ranking[concatenate_ranges(self.offsets[parents], sizes)]
        child_indices = np.repeat(np.arange(len(parents)), sizes)
        inherited = prior_weights[child_indices] * self.probabilities[entries]
        is_kept = (inherited >= MIN_INHERITED_PROBABILITY) | (totals[child_indices] == 0)

        observed_entries = self.find_entries(parents[children], outcomes)
        prior_terms = prior_weights[children] * self.probabilities[observed_entries]
        is_omitted_above = (prior_terms < MIN_INHERITED_PROBABILITY) | ~is_inheritable[observed_entries]
        observed = divide_or_default(1 - prior_weights, totals)[children] * counts + prior_terms * is_omitted_above
        return ConditionalDistributions.from_weights(
            len(parents),
            np.concatenate([child_indices[is_kept], children]),
            np.concatenate([self.outcomes[entries[is_kept]], outcomes]),
            np.concatenate([inherited[is_kept], observed]),
        )

    def compute_difference_evidence(self, parents: Ints, children: Array, outcomes: Array, counts: Array) -> float:
        """Return the log Bayes factor that children differ from their parents, given as for `shrink_children`."""
        return self._fit_prior_weights(parents, *_sum_duplicates(children, outcomes, counts))[1]

    def _fit_prior_weights(self, parents: Ints, children: Ints, outcomes: Ints, counts: Floats) -> tuple[Floats, float]:
        parent_probabilities = self.probabilities[self.find_entries(parents[children], outcomes)]
        return _core.shrink_to_parents(parents, children, counts, parent_probabilities)


def _sum_duplicates(groups: Array, outcomes: Array, weights: Array) -> tuple[Ints, Ints, Floats]:
    representatives, indices = factorize_rows(groups, outcomes)
    sums = sum_by_group(indices, weights, len(representatives))
    return groups[representatives].astype(np.int64), outcomes[representatives].astype(np.int64), sums
