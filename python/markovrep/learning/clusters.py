"""The partition of a dataset into independent clusters, and of those into cross-validation folds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from markovrep.automata import Automaton
from markovrep.learning.dataset import EncodedDataset
from markovrep.learning.encoding import EncodedBatch
from markovrep.learning.transition_counts import StepGrouping, TransitionCounts
from markovrep.support.arrays import Bools, Codes, Ints, compute_offsets, concatenate_ranges

MAX_CLUSTERS = 200
MIN_MERGED_CLUSTERS = 10
MAX_COUNT_ENTRIES = 1_000_000
# A dataset with fewer episodes than this, and at least one long one, is split into blocks of steps.
MIN_EPISODE_CLUSTERS = 20
LONG_EPISODE_THRESHOLD = 50
BLOCK_COUNT = 40
FOLD_COUNT = 5

type BatchFunction[R] = Callable[[EncodedBatch, Ints, Codes], R]
"""Takes a batch, the step index at which each segment ends in it, and each segment's cluster."""


@dataclass(frozen=True, eq=False)
class Clusters:
    """Groups of steps that are treated as independent. Cluster k belongs to fold `k % fold_count`.

    The dataset is split into contiguous segments, which are assigned to clusters pseudo-randomly so that a periodic
    pattern in the data does not align with the folds.

    Attributes:
        segment_offsets: The episode or step at which each segment begins.
        has_step_blocks: Whether segments are blocks of steps, instead of whole episodes.
    """

    dataset: EncodedDataset
    segment_offsets: Ints
    has_step_blocks: bool
    cluster_count: int

    @classmethod
    def from_dataset(cls, dataset: EncodedDataset) -> Clusters:
        statistics = dataset.episode_statistics
        has_step_blocks = statistics.n_episodes == 1 or (
            statistics.n_episodes < MIN_EPISODE_CLUSTERS and statistics.horizon >= LONG_EPISODE_THRESHOLD
        )
        size = statistics.n_steps if has_step_blocks else statistics.n_episodes
        segment_count = BLOCK_COUNT if has_step_blocks else MAX_CLUSTERS
        offsets = np.unique(np.arange(segment_count + 1) * size // segment_count)
        return cls(dataset, offsets, has_step_blocks, len(offsets) - 1)

    def __len__(self) -> int:
        return self.cluster_count

    @property
    def fold_count(self) -> int:
        """The number of folds, which is 0 if there is only one cluster."""
        return min(FOLD_COUNT, len(self)) if len(self) > 1 else 0

    def limit_cluster_count(self, entries_per_cluster: int) -> Clusters:
        """Merge clusters within each fold, if counts by cluster would exceed `MAX_COUNT_ENTRIES`."""
        if self.dataset.episode_statistics.n_steps <= MAX_COUNT_ENTRIES:
            return self
        limit = max(MAX_COUNT_ENTRIES // entries_per_cluster // FOLD_COUNT * FOLD_COUNT, MIN_MERGED_CLUSTERS)
        return replace(self, cluster_count=min(self.cluster_count, limit))

    def get_fold_mask(self, fold: int) -> Bools:
        """Return which clusters `fold` holds out."""
        mask: Bools = np.arange(len(self)) % self.fold_count == fold
        return mask

    def select_training_data(self, fold: int) -> EncodedDataset:
        """Return the dataset without `fold`. A block that follows a held-out one starts a new episode."""
        select = partial(_select_clusters, is_selected=~self.get_fold_mask(fold))
        return self.dataset.transform_batches(self._bind_segments(select), self._get_batch_offsets())

    def count_training_transitions(self, automaton: Automaton, max_time_index: int) -> list[TransitionCounts]:
        """Return for each fold the counts of the other folds' steps, from a single pass over the data."""
        folds = replace(self, cluster_count=max(self.fold_count, 1))
        count_batch = partial(_count_by_cluster, automaton=automaton, max_time_index=max_time_index)
        counts = TransitionCounts.merge_counts(folds.map_batches(count_batch))
        ungrouped = replace(counts, groups=np.zeros_like(counts.groups))
        return [TransitionCounts.merge_counts([ungrouped[counts.groups != fold]]) for fold in range(self.fold_count)]

    def map_batches[R](self, function: BatchFunction[R]) -> Iterator[R]:
        return self.dataset.batches.map_batches(self._bind_segments(function), self._get_batch_offsets())

    def _bind_segments[R](self, function: BatchFunction[R]) -> Callable[[EncodedBatch, int], R]:
        """Return a picklable function that does not refer to the dataset, since it is sent to workers."""
        return partial(_call_with_segments, function, self.segment_offsets, self.has_step_blocks, self.cluster_count)

    def _get_batch_offsets(self) -> list[int]:
        statistics = self.dataset.episode_statistics
        sizes = statistics.steps_by_batch if self.has_step_blocks else statistics.episodes_by_batch
        offsets: list[int] = compute_offsets(sizes).tolist()
        return offsets[:-1]


def _call_with_segments[R](
    function: BatchFunction[R],
    segment_offsets: Ints,
    has_step_blocks: bool,
    cluster_count: int,
    batch: EncodedBatch,
    batch_offset: int,
) -> R:
    segment_ends = np.maximum(segment_offsets[1:] - batch_offset, 0)
    if not has_step_blocks:
        segment_ends = batch.episodes.offsets.take(segment_ends, mode="clip")
    segment_clusters = np.random.default_rng(0).permutation(len(segment_ends)).astype(np.int32) % cluster_count
    return function(batch, segment_ends, segment_clusters)


def _count_by_cluster(
    batch: EncodedBatch, segment_ends: Ints, segment_clusters: Codes, automaton: Automaton, max_time_index: int
) -> TransitionCounts:
    return batch.count_transitions(automaton, max_time_index, grouping=StepGrouping(segment_ends, segment_clusters))


def _select_clusters(
    batch: EncodedBatch, segment_ends: Ints, segment_clusters: Codes, is_selected: Bools
) -> EncodedBatch:
    episodes = batch.episodes
    # Each range between two bounds lies within one episode and one segment.
    bounds = np.union1d(episodes.offsets, segment_ends.clip(0, episodes.n_steps))
    is_kept = is_selected[segment_clusters[np.searchsorted(segment_ends, bounds[:-1], "right")]]
    episode_indices = np.searchsorted(episodes.offsets, bounds[:-1], "right") - 1
    starts_episode = bounds[:-1] == episodes.offsets[episode_indices]
    ends_episode = bounds[1:] == episodes.offsets[episode_indices + 1]
    first_ranges = np.flatnonzero(is_kept & (starts_episode | ~np.roll(is_kept, 1)))
    last_ranges = np.flatnonzero(is_kept & (ends_episode | ~np.roll(is_kept, -1)))
    starts = bounds[first_ranges]
    lengths = bounds[last_ranges + 1] - starts
    first_observations = np.where(
        starts_episode[first_ranges],
        episodes.first_observations[episode_indices[first_ranges]],
        episodes.table.observations[episodes.steps[starts - 1]],
    )
    selection = replace(
        episodes,
        offsets=compute_offsets(lengths),
        first_observations=first_observations,
        terminated=episodes.terminated[episode_indices[last_ranges]] & ends_episode[last_ranges],
        steps=episodes.steps[concatenate_ranges(starts, lengths)],
    )
    return replace(batch, episodes=selection, first_observations=first_observations)
