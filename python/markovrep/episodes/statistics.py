"""Histograms of episode length, termination and first observation."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from markovrep.episodes.episodes import Episodes
from markovrep.support.arrays import Bools, Ints, factorize_rows, sum_by_group


@dataclass(frozen=True, eq=False)
class EpisodeStatistics:
    """Episode counts that can be merged across batches.

    Attributes:
        lengths: The length in each distinct (length, terminated) pair.
        terminated: The termination flag in each pair.
        counts: The number of episodes with each pair.
        first_observation_counts: The number of episodes that start with each observation code.
        episodes_by_batch: The number of episodes in each batch.
        steps_by_batch: The number of steps in each batch.
    """

    lengths: Ints
    terminated: Bools
    counts: Ints
    first_observation_counts: Ints
    episodes_by_batch: Ints
    steps_by_batch: Ints

    @classmethod
    def from_episodes(cls, episodes: Episodes) -> EpisodeStatistics:
        lengths = episodes.lengths
        representative_indices, inverse_indices = factorize_rows(lengths, episodes.terminated)
        n_observations = len(episodes.observation_labels)
        return cls(
            lengths=lengths[representative_indices],
            terminated=episodes.terminated[representative_indices],
            counts=np.bincount(inverse_indices),
            first_observation_counts=np.bincount(episodes.first_observations, minlength=n_observations),
            episodes_by_batch=np.array([len(episodes)]),
            steps_by_batch=np.array([episodes.n_steps]),
        )

    @classmethod
    def merge_statistics(cls, batch_statistics: Iterable[EpisodeStatistics]) -> EpisodeStatistics:
        batches = []
        first_observation_counts = np.zeros(1, np.int64)
        for batch in batch_statistics:
            first_observation_counts = first_observation_counts + batch.first_observation_counts
            # Release this histogram, which has the size of the alphabet in every batch.
            batches.append(replace(batch, first_observation_counts=np.zeros(0, np.int64)))
        lengths = np.concatenate([batch.lengths for batch in batches])
        terminated = np.concatenate([batch.terminated for batch in batches])
        counts = np.concatenate([batch.counts for batch in batches])
        representative_indices, inverse_indices = factorize_rows(lengths, terminated)
        return cls(
            lengths=lengths[representative_indices],
            terminated=terminated[representative_indices],
            counts=sum_by_group(inverse_indices, counts, len(representative_indices)).astype(np.int64),
            first_observation_counts=first_observation_counts,
            episodes_by_batch=np.concatenate([batch.episodes_by_batch for batch in batches]),
            steps_by_batch=np.concatenate([batch.steps_by_batch for batch in batches]),
        )

    @cached_property
    def n_episodes(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def n_steps(self) -> int:
        return int(self.steps_by_batch.sum())

    @property
    def n_terminated(self) -> int:
        return int(self.counts[self.terminated].sum())

    @property
    def horizon(self) -> int:
        return int(self.lengths.max(initial=0))
