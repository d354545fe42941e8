"""A whole log in its integer encoding, with the statistics that add up over its batches."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from markovrep.episodes import Episodes, PartitionedEpisodes, StepTable
from markovrep.episodes.batches import Batches
from markovrep.episodes.episodes import MAX_STEPS
from markovrep.episodes.statistics import EpisodeStatistics
from markovrep.errors import LimitError
from markovrep.learning.encoding import EncodedBatch, StateFunction, TransitionCodebook
from markovrep.learning.reward_binning import choose_reward_bins
from markovrep.learning.transition_counts import TransitionCounts
from markovrep.support.arrays import Array, Floats, compute_offsets, divide_or_default, factorize_rows, sum_by_group
from markovrep.symbols import Bins

OVERSAMPLING_FACTOR = 2  # the sampled episodes may be shorter than average
MIN_SAMPLED_EPISODES = 4


@dataclass(frozen=True, eq=False)
class EncodedDataset:
    """Batches of episodes that use one codebook. The batches need not be in memory."""

    batches: Batches[EncodedBatch]
    codebook: TransitionCodebook
    episode_statistics: EpisodeStatistics
    bin_min_rewards: Floats
    bin_max_rewards: Floats

    @classmethod
    def from_episodes(cls, episodes: PartitionedEpisodes) -> EncodedDataset:
        bins = choose_reward_bins(episodes)
        summaries = episodes.batches.map_batches(partial(_summarize_transitions, bins=bins))
        *columns, min_rewards, max_rewards = reduce(_merge_summaries, summaries)
        codebook, _ = TransitionCodebook.from_transitions(
            episodes.observation_labels, episodes.action_labels, bins, *columns
        )
        batches = episodes.batches.transform_batches(codebook.encode_batch)
        return cls(batches, codebook, episodes.episode_statistics, min_rewards, max_rewards)

    @property
    def reward_spread(self) -> float:
        return float(self.bin_max_rewards.max() - self.bin_min_rewards.min())

    @property
    def reward_range(self) -> tuple[float, float]:
        """The minimum and maximum reward of a step, including the 0 of the steps after a termination."""
        rewards = [float(self.bin_min_rewards.min()), float(self.bin_max_rewards.max())]
        if self.episode_statistics.n_terminated:
            rewards.append(0.0)
        return min(rewards), max(rewards)

    def transform_batches(self, transform: Callable[..., EncodedBatch], *columns: Sequence[Any]) -> EncodedDataset:
        """Apply `transform` to each batch and its entry of each of `columns`. The codebook is kept."""
        return self._replace_batches(self.batches.transform_batches(transform, *columns))

    def count_transitions(
        self, state_function: StateFunction, max_time_index: int = 0, threads: int | None = None
    ) -> TransitionCounts:
        count_batch = partial(
            EncodedBatch.count_transitions,
            state_function=state_function,
            max_time_index=max_time_index,
            threads=threads,
        )
        return TransitionCounts.merge_counts(self.batches.map_batches(count_batch))

    def compute_bin_means(self, counts: TransitionCounts) -> Floats:
        sums = sum_by_group(self.codebook.get_reward_bins(counts), counts.reward_sums, self.codebook.n_rewards)
        means = divide_or_default(sums, self.codebook.count_reward_bins(counts))
        # Clipping removes rounding error in a single-valued bin, and sets a mean for a bin that `counts` lacks.
        return np.clip(means, self.bin_min_rewards, self.bin_max_rewards)

    def collect_batches(self) -> EncodedBatch:
        """Return all episodes in one local batch, whose rewards may be rounded to their bins."""
        if self.episode_statistics.n_steps > MAX_STEPS:
            raise LimitError(f'the published methods take at most {MAX_STEPS:,} steps; use method="auto"')
        if self.batches.executor is None and len(self.batches) == 1:
            batch: EncodedBatch = self.batches.partitions[0]
            return batch
        return self._concatenate_batches(self.batches, exact_rewards=False)

    def merge_batches(self) -> EncodedDataset:
        """Return the dataset in one local batch with exact rewards, which takes about 24 bytes a step."""
        return self._replace_batches(Batches((self._concatenate_batches(self.batches, exact_rewards=True),)))

    def sample_batch(self, step_count: int, seed: int) -> EncodedBatch:
        """Return random episodes with at least about `step_count` steps, as `collect_batches` does."""
        batches = self._sample_batches(step_count, seed)
        if batches is self.batches:
            return self.collect_batches()
        return self._concatenate_batches(batches, exact_rewards=False)

    def sample_dataset(self, step_count: int, seed: int) -> EncodedDataset:
        """Return the same episodes as `sample_batch`, in their own batches and with exact rewards."""
        batches = self._sample_batches(step_count, seed)
        return self if batches is self.batches else self._replace_batches(batches)

    def _replace_batches(self, batches: Batches[EncodedBatch]) -> EncodedDataset:
        statistics = EpisodeStatistics.merge_statistics(batches.map_batches(_compute_episode_statistics))
        return replace(self, batches=batches, episode_statistics=statistics)

    def _sample_batches(self, step_count: int, seed: int) -> Batches[EncodedBatch]:
        statistics = self.episode_statistics
        if statistics.n_steps <= OVERSAMPLING_FACTOR * step_count:
            return self.batches
        # Long episodes are truncated, so that one of them does not fill the sample.
        max_length = step_count // min(statistics.n_episodes, MIN_SAMPLED_EPISODES)
        available_steps = int(np.minimum(statistics.lengths, max_length) @ statistics.counts)
        fraction = min(1.0, OVERSAMPLING_FACTOR * step_count / available_steps)
        quotas = np.diff((compute_offsets(statistics.episodes_by_batch) * fraction).astype(np.int64)).tolist()
        sample = partial(_sample_episodes, max_length=max_length, seed=seed)
        return self.batches.transform_batches(sample, quotas, range(len(quotas)))

    def _concatenate_batches(self, batches: Batches[EncodedBatch], *, exact_rewards: bool) -> EncodedBatch:
        codebook = self.codebook
        columns = batches.map_batches(partial(_extract_columns, exact_rewards=exact_rewards))
        lengths, first_observations, terminated, indices, rewards = _concatenate_columns(columns)
        if exact_rewards:  # one table row for each step
            index_by_row = indices.astype(np.uint32)
            steps = np.arange(len(indices), dtype=np.uint32)
        else:  # one table row for each transition
            index_by_row = np.arange(len(codebook.actions), dtype=np.uint32)
            steps = indices.astype(np.uint32)
            rewards = self.bin_min_rewards[codebook.rewards]
        table = StepTable(codebook.actions[index_by_row], rewards, codebook.observations[index_by_row])
        labels = codebook.observation_labels, codebook.action_labels
        episodes = Episodes(compute_offsets(lengths), first_observations, terminated, steps, table, *labels)
        return EncodedBatch(episodes, codebook, first_observations, index_by_row)


def _concatenate_columns(tables: Iterable[Sequence[Array]]) -> list[Array]:
    return [np.concatenate(column) for column in zip(*tables, strict=True)]


def _compute_episode_statistics(batch: EncodedBatch) -> EpisodeStatistics:
    return EpisodeStatistics.from_episodes(batch.episodes)


def _summarize_transitions(episodes: Episodes, bins: Bins) -> tuple[Array, ...]:
    """Return the three columns of the distinct transitions, and each bin's minimum and maximum reward."""
    table = episodes.table
    reward_bins = bins.find_bins(table.rewards)
    rows, _ = factorize_rows(table.actions, reward_bins, table.observations)
    min_rewards = np.full(len(bins), np.inf)
    max_rewards = np.full(len(bins), -np.inf)
    np.minimum.at(min_rewards, reward_bins, table.rewards)
    np.maximum.at(max_rewards, reward_bins, table.rewards)
    return table.actions[rows], reward_bins[rows], table.observations[rows], min_rewards, max_rewards


def _merge_summaries(first: tuple[Array, ...], second: tuple[Array, ...]) -> tuple[Array, ...]:
    columns = _concatenate_columns([first[:3], second[:3]])
    rows, _ = factorize_rows(*columns)
    return *(column[rows] for column in columns), np.minimum(first[3], second[3]), np.maximum(first[4], second[4])


def _sample_episodes(batch: EncodedBatch, quota: int, batch_index: int, max_length: int, seed: int) -> EncodedBatch:
    offsets = batch.episodes.offsets
    indices = np.random.default_rng([seed, batch_index]).choice(len(batch.episodes), quota, replace=False)
    return batch.select_prefixes(indices, np.minimum(offsets[indices + 1] - offsets[indices], max_length))


def _extract_columns(batch: EncodedBatch, exact_rewards: bool) -> tuple[Array, ...]:
    """Return the batch in the most compact form, since it may be sent from a worker."""
    episodes = batch.episodes
    index_type = np.min_scalar_type(len(batch.codebook.actions))
    indices = batch.transition_index_by_row.astype(index_type)[episodes.steps]
    rewards = episodes.table.rewards[episodes.steps] if exact_rewards else np.zeros(0)
    return episodes.lengths, batch.first_observations, episodes.terminated, indices, rewards
