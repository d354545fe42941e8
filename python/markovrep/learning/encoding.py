"""The integer encoding in which the core reads episodes."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovrep import _core
from markovrep.automata import Automaton
from markovrep.episodes.episodes import UNSEEN, Episodes
from markovrep.learning.registers.rules import RegisterRules
from markovrep.learning.transition_counts import StepGrouping, TransitionCounts
from markovrep.support.arrays import Array, Bools, Codes, Ints, factorize_rows, sum_by_group
from markovrep.support.execution import resolve_thread_count
from markovrep.symbols import Alphabet, Bins

ABSENCE_THRESHOLD = 3  # expected steps, before the correction for testing every (observation, action)

StateFunction = Automaton | RegisterRules | None
"""Maps each history to a state. With `None`, the state is constant."""


class VisitedStateIndex(NamedTuple):
    """The distinct (time, state, observation) keys of a batch.

    Attributes:
        step_indices: The key before each step.
        final_indices: The key at the end of each episode.
    """

    step_indices: Codes
    final_indices: Codes
    times: Codes
    states: Codes
    observations: Codes


@dataclass(frozen=True, eq=False)
class TransitionCodebook:
    """The distinct (action, reward bin, next observation) transitions of a dataset, in sorted order."""

    observation_labels: Alphabet
    action_labels: Alphabet
    bins: Bins
    actions: Codes
    rewards: Codes
    observations: Codes

    @classmethod
    def from_transitions(
        cls, observation_labels: Alphabet, action_labels: Alphabet, bins: Bins, *columns: Array
    ) -> tuple[TransitionCodebook, Ints]:
        """Return the codebook of the action, reward bin and observation `columns`, and each row's index in it."""
        representatives, indices = factorize_rows(*columns)
        distinct_columns = (column[representatives].astype(np.int32) for column in columns)
        return cls(observation_labels, action_labels, bins, *distinct_columns), indices

    @property
    def n_actions(self) -> int:
        return len(self.action_labels)

    @property
    def n_rewards(self) -> int:
        return len(self.bins)

    @property
    def n_observations(self) -> int:
        return len(self.observation_labels)

    def encode_batch(self, episodes: Episodes) -> EncodedBatch:
        """Encode `episodes`, which must have these labels and no other transitions."""
        table = episodes.table
        keys = self._pack_keys(self.actions, self.rewards, self.observations)
        query_keys = self._pack_keys(table.actions, self.bins.find_bins(table.rewards), table.observations)
        indices = np.searchsorted(keys, query_keys).astype(np.uint32)
        return EncodedBatch(episodes, self, episodes.first_observations, indices)

    def get_actions(self, counts: TransitionCounts) -> Codes:
        return self.actions[counts.transition_indices]

    def get_reward_bins(self, counts: TransitionCounts) -> Codes:
        return self.rewards[counts.transition_indices]

    def get_next_observations(self, counts: TransitionCounts) -> Codes:
        return self.observations[counts.transition_indices]

    def count_reward_bins(self, counts: TransitionCounts) -> Ints:
        return sum_by_group(self.get_reward_bins(counts), counts.counts, self.n_rewards).astype(np.int64)

    def infer_unavailable_actions(self, counts: TransitionCounts) -> tuple[Ints, Bools]:
        """Find the actions that never occur with an observation, although under independence they would.

        Returns:
            The observations that are frequent enough to test, and for each a mask of its unavailable actions.
        """
        actions = self.get_actions(counts)
        totals = sum_by_group(counts.observations, counts.counts, self.n_observations)
        frequencies = sum_by_group(actions, counts.counts, self.n_actions) / totals.sum()
        threshold = ABSENCE_THRESHOLD + (self.n_observations * self.n_actions).bit_length()
        is_frequent = totals * frequencies.max() > threshold
        frequent = np.flatnonzero(is_frequent)
        is_tested = is_frequent[counts.observations]
        is_unavailable = totals[frequent, None] * frequencies > threshold
        is_unavailable[np.searchsorted(frequent, counts.observations[is_tested]), actions[is_tested]] = False
        return frequent, is_unavailable

    def _pack_keys(self, actions: Codes, rewards: Codes, observations: Codes) -> Ints:
        keys: Array = (actions.astype(np.int64) * self.n_rewards + rewards) * (self.n_observations + 1) + observations
        return keys


@dataclass(frozen=True, eq=False)
class EncodedBatch:
    """One batch of episodes, with the codebook index of each row of their step table."""

    episodes: Episodes
    codebook: TransitionCodebook
    first_observations: Codes
    transition_index_by_row: NDArray[np.uint32]

    @classmethod
    def encode_for_automaton(cls, episodes: Episodes, automaton: Automaton) -> EncodedBatch:
        """Encode `episodes` with the labels of `automaton`. Labels that it lacks get negative codes."""
        actions = automaton.actions.encode_labels(episodes.action_labels)
        observations = np.append(automaton.observations.encode_labels(episodes.observation_labels), np.int32(UNSEEN))
        table = episodes.table
        bins = automaton.reward_bins or Bins()
        columns = actions[table.actions], bins.find_bins(table.rewards), observations[table.observations]
        codebook, indices = TransitionCodebook.from_transitions(
            automaton.observations, automaton.actions, bins, *columns
        )
        return cls(episodes, codebook, observations[episodes.first_observations], indices.astype(np.uint32))

    def select_prefixes(self, episode_indices: Ints, lengths: Ints) -> EncodedBatch:
        """Return the first `lengths` steps of the episodes at `episode_indices`."""
        episodes = self.episodes.select_prefixes(episode_indices, lengths)
        return replace(self, episodes=episodes, first_observations=self.first_observations[episode_indices])

    def truncate_episodes(self, lengths: Ints) -> EncodedBatch:
        """Return the first `lengths` steps of each episode, omitting the episodes of length 0."""
        return self.select_prefixes(np.flatnonzero(lengths), lengths[lengths > 0])

    def count_transitions(
        self,
        state_function: StateFunction,
        max_time_index: int = 0,
        threads: int | None = None,
        grouping: StepGrouping | None = None,
    ) -> TransitionCounts:
        """Count the steps by state. Steps after `max_time_index` are counted at that time."""
        columns = _core.count_transitions(
            state_function, self, max_time_index, grouping or StepGrouping(), resolve_thread_count(threads)
        )
        return TransitionCounts(**columns)

    def index_visited_states(self, automaton: Automaton, max_time_index: int = 0) -> VisitedStateIndex:
        max_time_index = min(max_time_index, self.episodes.horizon)
        return VisitedStateIndex(*_core.index_visited_states(automaton.core, self, max_time_index))
