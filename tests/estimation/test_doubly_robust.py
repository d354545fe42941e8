"""The doubly robust estimator against a per-episode loop and the true value."""

from dataclasses import replace

import numpy as np
import pytest

from markovrep.estimation.cluster_statistics import count_first_observations
from markovrep.estimation.doubly_robust import DoublyRobustEstimator
from markovrep.estimation.replay import MATCH_LENGTHS, count_by_cluster_and_level
from markovrep.learning.clusters import Clusters
from markovrep.learning.distributions import ConditionalDistributions
from markovrep.learning.tabular.model import TERMINATED
from markovrep.planning.objective import Objective
from oracles.estimation import (
    HORIZON,
    N_STATES,
    TARGET_ACTIONS,
    TERMINAL,
    TargetPolicy,
    convert_to_dense,
    count_by_observation,
    create_random_mdp,
    iterate_transitions,
    sample_episodes,
)


def estimate_value(statistics, model, discount):
    """Return the doubly robust estimates by match length, and the model's own value."""
    clusters = Clusters.from_dataset(statistics.dataset)
    estimator = DoublyRobustEstimator(
        statistics.dataset, Objective(HORIZON, discount), clusters, count_first_observations(clusters)
    )
    counts = count_by_cluster_and_level(clusters, statistics.automaton, 0, TargetPolicy())
    estimate, evaluation = estimator.estimate_value(model, TargetPolicy(), counts)
    return estimate.means, evaluation.value


def estimate_value_by_loop(mdp, episodes, discount, match_length):
    """Add to the value in `mdp` the mean temporal-difference error of each state, weighted by its occupancy.

    A logged step counts if its action and the `match_length` actions before it are the target policy's.
    """
    samples = [[] for _ in range(N_STATES)]
    for episode in episodes:
        matches = []
        for state, action, reward, successor in iterate_transitions(episode):
            matches.append(action == TARGET_ACTIONS[state])
            if all(matches[-match_length - 1 :]):
                samples[state].append((reward, successor))

    values = mdp.compute_values(discount)
    occupancy = mdp.initial
    estimate = occupancy @ values[0, :TERMINAL]
    for step in range(HORIZON):
        for state in range(N_STATES):
            returns = [reward + discount * values[step + 1, successor] for reward, successor in samples[state]]
            estimate += occupancy[state] * (np.mean(returns) - values[step, state])
        occupancy = discount * occupancy @ mdp.transitions[np.arange(N_STATES), TARGET_ACTIONS, :TERMINAL]
    return estimate


def reweight_transitions(model, factors):
    distributions = model.outcome_distributions
    weights = distributions.probabilities * factors
    return replace(
        model,
        outcome_distributions=ConditionalDistributions.from_weights(
            model.rewards.size, distributions.groups, distributions.outcomes, weights
        ),
    )


@pytest.mark.parametrize("discount", [1, 0.7])
@pytest.mark.parametrize("seed", range(2))
def test_estimate_matches_per_episode_loop(seed, discount):
    episodes = sample_episodes(create_random_mdp(seed), 300, seed)
    statistics = count_by_observation(episodes)
    rng = np.random.default_rng(seed)
    model = statistics.model
    model = reweight_transitions(model, rng.uniform(0.3, 3, len(model.entry_targets)))
    model = replace(model, rewards=rng.random(model.rewards.shape))
    expected = [estimate_value_by_loop(convert_to_dense(model), episodes, discount, length) for length in MATCH_LENGTHS]
    assert estimate_value(statistics, model, discount)[0] == pytest.approx(expected)


@pytest.mark.parametrize("misspecified", ["rewards", "transitions"])
def test_correction_removes_the_bias_of_a_misspecified_model(misspecified):
    mdp = create_random_mdp(3)
    statistics = count_by_observation(sample_episodes(mdp, 100_000, seed=3))
    model = statistics.model
    if misspecified == "rewards":
        model = replace(model, rewards=model.rewards + 1)
    else:  # the correction is of first order, so the error must be moderate
        model = reweight_transitions(model, np.where(model.entry_targets == TERMINATED, 1.5, 1))
    true_value = mdp.initial @ mdp.compute_values(1)[0, :TERMINAL]
    estimates, model_value = estimate_value(statistics, model, 1)
    assert abs(model_value - true_value) > 0.08
    assert estimates == pytest.approx(true_value, abs=0.03)
