"""The predicted reward and outcome distribution of each time index, state and action."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from markovrep.automata import START, Automaton
from markovrep.episodes.episodes import UNSEEN
from markovrep.learning.distributions import ConditionalDistributions
from markovrep.learning.encoding import TransitionCodebook
from markovrep.learning.transition_counts import TransitionCounts
from markovrep.processes.process import OutcomeTable
from markovrep.processes.state_index import END_CODE
from markovrep.support.arrays import Array, Bools, Codes, Floats, Ints

TERMINATED = END_CODE


@dataclass(frozen=True, eq=False)
class TabularModel:
    """A model with one row for each (time index, state, action), in C order.

    The time index is the step, capped at `time_index_count - 1`. An outcome is a reward bin with either the next
    observation or termination. The `entry_` properties are parallel to the entries of `outcome_distributions`.

    Attributes:
        outcome_distributions: One distribution for each row.
        bin_means: The mean reward of each bin. There is a single bin if outcomes omit the reward.
        rewards: (T, S, A). The expected reward, or NaN outside the support of the data.
        counts: (T, S, A). The number of logged steps.
    """

    automaton: Automaton
    outcome_distributions: ConditionalDistributions
    bin_means: Floats
    rewards: Floats
    counts: Floats

    @property
    def time_index_count(self) -> int:
        return len(self.rewards)

    @property
    def is_supported(self) -> Bools:
        return ~np.isnan(self.rewards)

    @property
    def pessimistic_reward(self) -> float:
        """The reward assumed outside the support: the minimum expected reward, and at most 0."""
        return float(np.nanmin(self.rewards, initial=0))

    @cached_property
    def entry_rewards(self) -> Floats:
        """The mean of the outcome's reward bin."""
        return self.bin_means[self.outcome_distributions.outcomes % len(self.bin_means)]

    @cached_property
    def entry_observations(self) -> Ints:
        """The next observation, or `TERMINATED`."""
        return self.outcome_distributions.outcomes // len(self.bin_means) - 1

    @cached_property
    def entry_targets(self) -> Codes:
        """The next state, or `TERMINATED`."""
        automaton = self.automaton
        states, actions = np.divmod(self.outcome_distributions.groups % self.rewards[0].size, len(automaton.actions))
        reward_bins = automaton.encode_rewards(self.entry_rewards)
        targets = automaton.compute_next_states(states, actions, reward_bins, self.entry_observations)
        return np.where(self.entry_observations == TERMINATED, TERMINATED, targets)

    @property
    def entry_successors(self) -> Ints:
        """The flat index of the next (time index, state), or the target if that is negative."""
        times = self.outcome_distributions.groups // self.rewards[0].size
        next_times = np.minimum(times + 1, self.time_index_count - 1)
        targets = self.entry_targets
        return np.where(targets < 0, targets, next_times * self.automaton.n_states + targets)

    @cached_property
    def outcome_table(self) -> OutcomeTable:
        """The rows in the form of a process, whose targets are states at the next time index."""
        return OutcomeTable(
            row_offsets=self.outcome_distributions.offsets,
            probabilities=self.outcome_distributions.probabilities,
            targets=self.entry_targets,
            observations=self.entry_observations.astype(np.int32),
            rewards=self.entry_rewards,
        )

    def get_initial_distribution(self) -> tuple[Codes, Codes, Floats]:
        """Return the first observations, the states that they lead to, and their probabilities."""
        edges = self.automaton.edges
        is_initial = edges.sources == START
        visits = edges.visits[is_initial]
        return edges.observations[is_initial], edges.targets[is_initial], visits / visits.sum()

    def compute_row_indices(self, times: Array | int, states: Array, actions: Array) -> Ints:
        time_index_count, state_count, action_count = self.rewards.shape
        time_indices = np.minimum(times, time_index_count - 1).astype(np.int64)
        rows: Ints = (time_indices * state_count + states) * action_count + actions
        return rows


def encode_outcomes(codebook: TransitionCodebook, counts: TransitionCounts, bin_count: int) -> Ints:
    """Return the outcome of each entry of `counts`, or -1 where the next observation is missing."""
    terminated = counts.terminated
    observations = codebook.get_next_observations(counts).astype(np.int64)
    outcomes = np.where(terminated, 0, observations + 1) * bin_count + codebook.get_reward_bins(counts) % bin_count
    return np.where((observations <= UNSEEN) & ~terminated, -1, outcomes)
