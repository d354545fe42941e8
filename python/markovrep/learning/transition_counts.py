"""Sufficient statistics: step counts by time, state, observation and transition."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace

import numpy as np
from numpy.typing import NDArray

from markovrep import _core
from markovrep.support.arrays import Array, Bools, Codes, Floats, Ints


@dataclass(frozen=True, eq=False)
class TransitionCounts:
    """Parallel arrays with one entry for each distinct (time, state, observation, transition code, group).

    Attributes:
        observations: The observation before the step.
        transition_codes: Twice the step's index in the `TransitionCodebook`, plus 1 if it terminated the episode.
        groups: As assigned by a `StepGrouping`.
    """

    times: Codes
    states: Codes
    observations: Codes
    transition_codes: NDArray[np.uint32]
    counts: Ints
    reward_sums: Floats
    groups: Codes

    @classmethod
    def merge_counts(cls, summands: Iterable[TransitionCounts]) -> TransitionCounts:
        """Sum the entries that have equal keys, within and across `summands`."""
        return cls(**_core.merge_transition_counts(summands))

    @property
    def transition_indices(self) -> NDArray[np.uint32]:
        return self.transition_codes // 2

    @property
    def terminated(self) -> Bools:
        return (self.transition_codes % 2).astype(np.bool_)

    def replace_transitions(self, transition_indices: Array) -> TransitionCounts:
        """Return the same entries with indices into another codebook."""
        return replace(self, transition_codes=(2 * transition_indices + self.terminated).astype(np.uint32))

    def cap_times(self, max_time_index: int) -> TransitionCounts:
        return replace(self, times=np.minimum(self.times, max_time_index))

    def subtract_counts(self, other: TransitionCounts) -> TransitionCounts:
        negated = replace(other, counts=-other.counts, reward_sums=-other.reward_sums)
        return TransitionCounts.merge_counts([self, negated])

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, mask: Bools) -> TransitionCounts:
        return TransitionCounts(*(getattr(self, column.name)[mask] for column in fields(self)))


@dataclass(frozen=True, eq=False)
class StepGrouping:
    """Assigns each step of a batch to a group of `TransitionCounts`. By default all steps are in group 0.

    Attributes:
        segment_ends: The step index at which each segment of the batch ends.
        segment_groups: The base group of each segment.
        target_actions: A target policy's action at each step, or empty.
        level_by_match_length: Added to the base group, by how many preceding actions equal `target_actions`.
    """

    segment_ends: Ints = field(default_factory=lambda: np.array([2**62]))
    segment_groups: Codes = field(default_factory=lambda: np.zeros(1, np.int32))
    target_actions: Codes = field(default_factory=lambda: np.zeros(0, np.int32))
    level_by_match_length: Codes = field(default_factory=lambda: np.zeros(1, np.int32))
