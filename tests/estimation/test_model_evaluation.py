"""Model-based policy evaluation against the planner's evaluation and finite differences."""

from dataclasses import replace

import numpy as np
import pytest

import markovrep as mr
from markovrep.estimation.model_evaluation import evaluate_in_model
from markovrep.planning.objective import Objective
from oracles.estimation import (
    HORIZON,
    N_STATES,
    TARGET_ACTIONS,
    TargetPolicy,
    convert_to_sparse,
    count_by_observation,
    create_random_mdp,
    sample_episodes,
)


@pytest.fixture(scope="module", params=[None, 1], ids=["stationary", "time-dependent"])
def model_and_policy(request):
    episodes = sample_episodes(create_random_mdp(0), 2000, seed=0, inverted_step=request.param)
    statistics = count_by_observation(episodes, HORIZON - 1)
    model = statistics.model
    assert model.time_index_count == (1 if request.param is None else HORIZON)
    return model, TargetPolicy()


@pytest.mark.parametrize(("horizon", "discount"), [(1, 1), (HORIZON, 1), (HORIZON, 0.7), (40, 0.95), (None, 0.9)])
def test_value_matches_evaluation_of_the_same_model(model_and_policy, horizon, discount):
    model, policy = model_and_policy
    expected = mr.evaluate(
        convert_to_sparse(model), np.tile(TARGET_ACTIONS, model.time_index_count), horizon=horizon, discount=discount
    )
    actual = evaluate_in_model(model, policy, Objective(horizon, discount))
    assert actual.value == pytest.approx(expected.value)
    assert actual.value_by_first_observation == pytest.approx(expected.values[:N_STATES])
    assert actual.visits @ model.rewards.ravel() == pytest.approx(expected.value)
    assert actual.out_of_support_steps == 0


@pytest.mark.parametrize("discount", [1, 0.7])
def test_influence_matches_finite_difference(model_and_policy, discount):
    model, policy = model_and_policy
    objective = Objective(HORIZON, discount)
    distributions = model.outcome_distributions

    def compute_perturbed_value(entry, epsilon):
        """Mix the distribution that contains `entry` with a point mass of weight `epsilon` on it."""
        in_row = distributions.groups == distributions.groups[entry]
        probabilities = distributions.probabilities * (1 - epsilon * in_row)
        probabilities[entry] += epsilon
        perturbed = replace(model, outcome_distributions=replace(distributions, probabilities=probabilities))
        return evaluate_in_model(perturbed, policy, objective).value

    expected = [
        (compute_perturbed_value(entry, 1e-5) - compute_perturbed_value(entry, -1e-5)) / 2e-5
        for entry in range(len(distributions.probabilities))
    ]
    assert np.abs(expected).max() > 0.05
    assert evaluate_in_model(model, policy, objective).influence == pytest.approx(expected, abs=1e-7)
