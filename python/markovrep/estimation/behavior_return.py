"""The expected return of the behavior policy."""

from dataclasses import replace

import numpy as np

from markovrep.automata import START
from markovrep.episodes import UNSEEN
from markovrep.estimation.cluster_statistics import sum_returns
from markovrep.estimation.doubly_robust import DoublyRobustEstimate, DoublyRobustEstimator
from markovrep.estimation.replay import count_by_cluster_and_level
from markovrep.learning.automaton_statistics import AutomatonStatistics
from markovrep.learning.encoding import TransitionCodebook
from markovrep.learning.tabular.mdp import map_observations_to_states
from markovrep.learning.transition_counts import TransitionCounts
from markovrep.processes import Policy, Schedule
from markovrep.support.arrays import sum_by_group
from markovrep.symbols import Alphabet


def estimate_behavior_return(statistics: AutomatonStatistics, estimator: DoublyRobustEstimator) -> DoublyRobustEstimate:
    """Return the sample mean of the returns, if clusters are episodes and none of these is truncated too early.

    Otherwise the missing steps are imputed as for a target policy, so that the two estimates are comparable. The
    behavior policy and the environment then form one Markov chain over the automaton's states.
    """
    episode_statistics = statistics.dataset.episode_statistics
    clusters = estimator.clusters
    is_complete = episode_statistics.terminated | (episode_statistics.lengths >= estimator.objective.effective_horizon)
    if not clusters.has_step_blocks and is_complete.all():
        episode_counts, sums = sum_returns(clusters, estimator.objective)
        mean = sums.sum(keepdims=True) / episode_statistics.n_episodes
        residuals = (sums - episode_counts * mean) / episode_statistics.n_episodes
        return DoublyRobustEstimate(mean, residuals[None], np.zeros(1))

    automaton = statistics.automaton
    initial = estimator.first_observation_counts
    zeros = np.zeros_like(initial.observations)
    initial = initial._replace(
        observations=automaton.compute_next_states(zeros + START, zeros, zeros, initial.observations)
    )
    initial_state_counts = sum_by_group(initial.observations, initial.counts, automaton.n_states).astype(np.int64)
    codebook, counts = _convert_to_chain(statistics, statistics.transition_counts)
    dataset = replace(
        statistics.dataset,
        codebook=codebook,
        episode_statistics=replace(episode_statistics, first_observation_counts=initial_state_counts),
    )
    chain = AutomatonStatistics.from_rules(None, dataset, counts, statistics.max_time_index)
    policy = Policy(chain.automaton, Schedule.from_stationary_actions(np.zeros(chain.automaton.n_states, np.int32)))

    # These counts are of the same steps, so they have the same codebook.
    counts = count_by_cluster_and_level(clusters, automaton, chain.model.time_index_count - 1)
    _, counts = _convert_to_chain(statistics, counts)
    counts = replace(counts, states=map_observations_to_states(chain.automaton)[counts.observations].astype(np.int32))
    chain_estimator = DoublyRobustEstimator(dataset, estimator.objective, clusters, initial)
    estimate, _ = chain_estimator.estimate_value(chain.model, policy, counts)
    return DoublyRobustEstimate(estimate.means[:1], estimate.cluster_residuals[:1], estimate.bias_allowance[:1])


def _convert_to_chain(
    statistics: AutomatonStatistics, counts: TransitionCounts
) -> tuple[TransitionCodebook, TransitionCounts]:
    """Re-encode `counts` with the automaton's states as observations, and with a single action."""
    automaton = statistics.automaton
    codebook = statistics.dataset.codebook
    reward_bins = codebook.get_reward_bins(counts)
    observations = codebook.get_next_observations(counts)
    zeros = np.zeros_like(reward_bins)
    next_states = automaton.compute_next_states(
        counts.states,
        codebook.get_actions(counts),
        zeros if automaton.reward_bins is None else reward_bins,
        observations,
    )
    chain_codebook, indices = TransitionCodebook.from_transitions(
        Alphabet(tuple(range(automaton.n_states))),
        Alphabet((0,)),
        codebook.bins,
        zeros,
        reward_bins,
        np.where(observations == UNSEEN, UNSEEN, next_states),
    )
    chain_counts = replace(counts.replace_transitions(indices), observations=counts.states)
    return chain_codebook, TransitionCounts.merge_counts([chain_counts])
