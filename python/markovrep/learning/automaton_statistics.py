"""A dataset counted by the states of an automaton."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from markovrep import _core
from markovrep.automata import START, Automaton, Edges
from markovrep.learning.clusters import Clusters
from markovrep.learning.dataset import EncodedDataset
from markovrep.learning.registers.rules import RegisterRules
from markovrep.learning.tabular.fitting import fit_tabular_model
from markovrep.learning.tabular.model import TabularModel
from markovrep.learning.transition_counts import TransitionCounts
from markovrep.support.arrays import Array, Codes, factorize_rows, sum_by_group

MAX_TIME_INDICES = 100_000  # later steps are pooled, which bounds the size of the counts
# Models are dense in (state, action), so the observation is part of the state only within one of these limits.
MAX_STATE_ACTIONS = 1 << 19
MAX_STATE_ACTIONS_PER_STEP = 4


@dataclass(frozen=True, eq=False)
class AutomatonStatistics:
    """An automaton with the sufficient statistics of its states, and the tabular models that they determine.

    Attributes:
        pooling_groups: States in one group are shrunk toward a common prior. Usually they have the same observation.
        dataset: The whole dataset, even where `transition_counts` omits a fold.
        max_time_index: Later steps are counted at this time. With 0, no distribution depends on time.
    """

    automaton: Automaton
    pooling_groups: Codes
    dataset: EncodedDataset
    transition_counts: TransitionCounts
    max_time_index: int = 0

    @classmethod
    def from_automaton(
        cls, automaton: Automaton, dataset: EncodedDataset, *, time_dependent: bool = False, threads: int | None = None
    ) -> AutomatonStatistics:
        """Count `dataset` by the states of `automaton`, which must have the dataset's labels.

        The visit counts of its edges must be real: they are the initial distribution, and identify its training data.
        """
        groups = None if automaton.is_layered else automaton.state_observations
        if groups is None:
            groups = np.zeros(automaton.n_states, np.int32)
        max_time_index = compute_max_time_index(dataset) if time_dependent and not automaton.is_layered else 0
        counts = dataset.count_transitions(automaton, max_time_index, threads)
        return cls(automaton, groups, dataset, counts, max_time_index)

    @classmethod
    def from_transition_table(
        cls, initial_states: Array, next_states: Array, dataset: EncodedDataset
    ) -> AutomatonStatistics:
        """Build an automaton from dense tables in the dataset's codes, and count the visits of its edges.

        Args:
            initial_states: (O,). The state after each first observation.
            next_states: (S, A, O). The state after each state, action and next observation.
            dataset: The episodes to count.
        """
        codebook = dataset.codebook
        first_counts = dataset.episode_statistics.first_observation_counts
        first_observations = np.flatnonzero(first_counts)
        sources, actions, observations = np.indices(next_states.shape).reshape(3, -1)
        edges = Edges(
            sources=np.pad(sources, (len(first_observations), 0), constant_values=START).astype(np.int32),
            actions=np.pad(actions, (len(first_observations), 0)).astype(np.int32),
            rewards=np.zeros(len(first_observations) + next_states.size, np.int32),
            observations=np.append(first_observations, observations).astype(np.int32),
            targets=np.append(initial_states[first_observations], next_states).astype(np.int32),
            visits=np.pad(first_counts[first_observations], (0, next_states.size)),
        )
        automaton = Automaton(len(next_states), edges, codebook.observation_labels, codebook.action_labels)
        statistics = cls.from_automaton(automaton, dataset)

        counts = statistics.transition_counts
        counts = counts[(codebook.get_next_observations(counts) >= 0) & ~counts.terminated]
        keys = counts.states, codebook.get_actions(counts), codebook.get_next_observations(counts)
        visits = sum_by_group(np.ravel_multi_index(keys, next_states.shape), counts.counts, next_states.size)
        edges = replace(edges, visits=np.append(first_counts[first_observations], visits.astype(np.int64)))
        return replace(statistics, automaton=replace(automaton, edges=edges))

    @classmethod
    def from_rules(
        cls, rules: RegisterRules | None, dataset: EncodedDataset, counts: TransitionCounts, max_time_index: int
    ) -> AutomatonStatistics:
        """Build the automaton of `rules` from `counts` by register value. With no rules, observations are states."""
        codebook = dataset.codebook
        edges, memories, groups, reads_rewards, state_counts = _core.build_automaton(
            rules, codebook, counts, dataset.episode_statistics.first_observation_counts
        )
        automaton = Automaton(
            n_states=len(memories),
            edges=Edges(**edges),
            observations=codebook.observation_labels,
            actions=codebook.action_labels,
            reward_bins=codebook.bins if reads_rewards else None,
            memories=memories,
        )
        return cls(automaton, groups, dataset, TransitionCounts(**state_counts), max_time_index)

    @cached_property
    def model(self) -> TabularModel:
        """The model whose outcomes include the reward bin only if the automaton reads it."""
        return fit_tabular_model(self, with_rewards=self.automaton.reward_bins is not None)

    @cached_property
    def model_with_rewards(self) -> TabularModel:
        """The model whose outcomes always include the reward bin."""
        return self.model if self.automaton.reward_bins is not None else fit_tabular_model(self, with_rewards=True)

    @cached_property
    def training_folds(self) -> list[AutomatonStatistics]:
        """For each fold, the statistics of the other folds. They keep the time only if `model` depends on it."""
        max_time_index = self.max_time_index if self.model.time_index_count > 1 else 0
        fold_counts = Clusters.from_dataset(self.dataset).count_training_transitions(self.automaton, max_time_index)
        return [replace(self, transition_counts=counts, max_time_index=max_time_index) for counts in fold_counts]

    @cached_property
    def memoryless(self) -> AutomatonStatistics:
        """The statistics whose state is the last observation or, if `find_state_limit` excludes that, a constant."""
        counts = self.transition_counts
        rules = None
        if find_state_limit(self.dataset):
            rules = RegisterRules(
                registers=[],
                conditions_on_observation=False,
                may_condition_on_observation=False,
                log_posterior_gap=0.0,
                bin_counts=self.dataset.codebook.count_reward_bins(counts),
            )
            counts = replace(counts, states=np.zeros_like(counts.states))
        return AutomatonStatistics.from_rules(rules, self.dataset, counts, self.max_time_index)

    @cached_property
    def reads_actions(self) -> bool:
        """Whether the target of some transition of the automaton depends on the action."""
        edges = self.automaton.edges
        inputs = edges.sources, edges.rewards, edges.observations
        return len(factorize_rows(*inputs)[0]) < len(factorize_rows(*inputs, edges.targets)[0])

    def get_model(self, *, with_rewards: bool) -> TabularModel:
        return self.model_with_rewards if with_rewards else self.model


def compute_max_time_index(dataset: EncodedDataset) -> int:
    """Return the last step that two episodes reach. In one episode, an effect of time is confounded with noise."""
    statistics = dataset.episode_statistics
    lengths = np.repeat(statistics.lengths, np.minimum(statistics.counts, 2))
    return min(int(np.sort(lengths)[-2]), MAX_TIME_INDICES) - 1 if len(lengths) > 1 else 0


def find_state_limit(dataset: EncodedDataset) -> int | None:
    """Return a limit that excludes the observation from the state, if a model with it would outgrow the data."""
    max_state_actions = max(MAX_STATE_ACTIONS, MAX_STATE_ACTIONS_PER_STEP * dataset.episode_statistics.n_steps)
    limit = max(max_state_actions // dataset.codebook.n_actions, 1)
    return limit if dataset.codebook.n_observations > limit else None
