"""A complete model family that inherits nothing: its state is the first observation, and it acts greedily."""

import numpy as np

import markovrep as mr
from markovrep.learning.automaton_statistics import AutomatonStatistics
from markovrep.learning.family import Candidate
from markovrep.learning.tabular.likelihood import compute_log_likelihood
from markovrep.processes import Schedule


class FirstObservationFamily:
    def fit_candidate(self, dataset, objective, options):
        cues = np.flatnonzero(dataset.episode_statistics.first_observation_counts)
        initial_states = np.searchsorted(cues, np.arange(dataset.codebook.n_observations))
        next_states = np.indices((len(cues), dataset.codebook.n_actions, dataset.codebook.n_observations))[0]
        return Candidate(GreedyModel(AutomatonStatistics.from_transition_table(initial_states, next_states, dataset)))


class GreedyModel:
    def __init__(self, statistics):
        self.statistics = statistics
        counts = statistics.transition_counts
        state_actions = counts.states, statistics.dataset.codebook.get_actions(counts)
        sums, totals = np.zeros((2, statistics.automaton.n_states, len(statistics.automaton.actions)))
        np.add.at(sums, state_actions, counts.reward_sums)
        np.add.at(totals, state_actions, counts.counts)
        self.rewards = sums / (totals + 1)
        actions = self.rewards.argmax(1).astype(np.int32)
        self.policy = mr.Policy(statistics.automaton, Schedule.from_stationary_actions(actions))

    def refit_without_fold(self, fold):
        return GreedyModel(self.statistics.training_folds[fold])

    def score_held_out_fold(self, fold):
        training = self.statistics.training_folds[fold]
        held_out = self.statistics.transition_counts.subtract_counts(training.transition_counts)
        return compute_log_likelihood(training, held_out)[0]

    def to_mdp(self):
        state_count, action_count = self.rewards.shape
        return mr.MDP.from_arrays(
            np.tile(np.eye(state_count), (action_count, 1, 1)), self.rewards, layout="pymdptoolbox"
        )
