"""A log partitioned into batches of complete episodes, for out-of-core processing."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from markovrep.episodes.batches import Batches
from markovrep.episodes.episodes import NO_STEPS_MESSAGE, Episodes, relabel_episodes, require_steps
from markovrep.episodes.statistics import EpisodeStatistics
from markovrep.episodes.summary import MAX_LISTED_REWARDS, Summary
from markovrep.errors import InputError
from markovrep.support.arrays import Floats
from markovrep.symbols import Alphabet, Label


class _RewardSummary(NamedTuple):
    values: Floats  # sorted; includes the minimum and the maximum, but may omit others
    n_distinct: int
    total: float


@dataclass(frozen=True, eq=False, repr=False)
class PartitionedEpisodes:
    """A log in batches that need not fit in memory together, as returned by `markovrep.scan_episodes`.

    `learn`, `learn_automaton` and `evaluate_offline` accept it. `len` returns its number of episodes.

    Attributes:
        batches: The batches, each of complete episodes and encoded in the two alphabets below.
        observation_labels: The observation alphabet of the entire log.
        action_labels: The action alphabet of the entire log.
        has_termination_flags: Whether the source specified which episodes terminated.
        ends_ambiguous: Whether the flags are from a column, such as `done`, that may also mark truncation.
    """

    batches: Batches[Episodes]
    observation_labels: Alphabet
    action_labels: Alphabet
    has_termination_flags: bool
    ends_ambiguous: bool = False

    @classmethod
    def from_episodes(cls, episodes: object) -> PartitionedEpisodes:
        """Wrap an in-memory log as a single batch.

        Args:
            episodes: An `Episodes`, or a `PartitionedEpisodes`, which is returned unchanged.

        Returns:
            The partitioned log.

        Raises:
            InputError: If `episodes` has another type, or has no steps.
        """
        if isinstance(episodes, PartitionedEpisodes):
            if episodes.n_steps == 0:
                raise InputError(NO_STEPS_MESSAGE)
            return episodes
        batch = require_steps(episodes)
        return cls(Batches((batch,)), *_get_batch_metadata(batch))

    @classmethod
    def from_batches(cls, batches: Batches[Episodes]) -> PartitionedEpisodes:
        """Re-encode independently encoded batches in the union of their alphabets.

        Args:
            batches: One or more batches. All must have the same bins and the same `has_termination_flags`.

        Returns:
            The partitioned log.
        """
        observations: set[Label] = set()
        actions: set[Label] = set()
        settings = set()
        ends_ambiguous = False
        for batch_observations, batch_actions, has_flags, is_ambiguous in batches.map_batches(_get_batch_metadata):
            observations.update(batch_observations)
            actions.update(batch_actions)
            settings.add((batch_observations.bins, has_flags))
            ends_ambiguous |= is_ambiguous
        ((bins, has_termination_flags),) = settings
        observation_labels = Alphabet.from_unordered_labels(observations, bins, batch_observations.columns)
        action_labels = Alphabet.from_unordered_labels(actions, columns=batch_actions.columns)
        relabel_batch = partial(relabel_episodes, observations=observation_labels, actions=action_labels)
        return cls(
            batches=batches.transform_batches(relabel_batch),
            observation_labels=observation_labels,
            action_labels=action_labels,
            has_termination_flags=has_termination_flags,
            ends_ambiguous=ends_ambiguous,
        )

    @cached_property
    def episode_statistics(self) -> EpisodeStatistics:
        """Histograms of episode length, termination and first observation, computed in one pass over the batches."""
        return EpisodeStatistics.merge_statistics(self.batches.map_batches(EpisodeStatistics.from_episodes))

    @property
    def n_steps(self) -> int:
        """The total number of steps."""
        return self.episode_statistics.n_steps

    @property
    def horizon(self) -> int:
        """The number of steps in the longest episode."""
        return self.episode_statistics.horizon

    @property
    def reward_values(self) -> Floats:
        """The sorted distinct rewards. Each batch contributes at most its 1,000 smallest and its maximum."""
        return self._reward_summary.values

    def summary(self) -> Summary:
        """Return the log's sizes, range of episode lengths, range of rewards and mean return."""
        statistics = self.episode_statistics
        rewards = self._reward_summary
        return Summary(
            n_episodes=len(self),
            n_steps=self.n_steps,
            shortest=int(statistics.lengths.min()),
            longest=statistics.horizon,
            n_terminated=statistics.n_terminated,
            n_observations=len(self.observation_labels),
            n_actions=len(self.action_labels),
            n_rewards=rewards.n_distinct,
            lowest_reward=float(rewards.values[0]),
            highest_reward=float(rewards.values[-1]),
            mean_return=rewards.total / len(self),
        )

    def __len__(self) -> int:
        return self.episode_statistics.n_episodes

    def __repr__(self) -> str:
        return f"PartitionedEpisodes({len(self):,} episodes, {self.n_steps:,} steps, {len(self.batches):,} batches)"

    @cached_property
    def _reward_summary(self) -> _RewardSummary:
        batch_values, distinct_counts, totals = zip(*self.batches.map_batches(_summarize_rewards), strict=True)
        values = np.unique(np.concatenate(batch_values))
        return _RewardSummary(values, n_distinct=max(len(values), *distinct_counts), total=float(np.sum(totals)))


def _get_batch_metadata(episodes: Episodes) -> tuple[Alphabet, Alphabet, bool, bool]:
    return episodes.observation_labels, episodes.action_labels, episodes.has_termination_flags, episodes.ends_ambiguous


def _summarize_rewards(episodes: Episodes) -> _RewardSummary:
    values = np.unique(episodes.table.rewards)
    listed_values = np.append(values[:MAX_LISTED_REWARDS], values[-1:])
    return _RewardSummary(listed_values, n_distinct=len(values), total=float(episodes.returns().sum()))
