"""The default tolerance at extreme reward scales, against closed forms and exact policy iteration."""

import json

import numpy as np
import pytest

import markovrep as mr
from markovrep.cli import main
from markovrep.planning.mdp.stationary import STATIONARY_METHODS
from oracles import sparse_mdps

SCALES = (1e-30, 1e-9, 1e6, 1e15)


def match_relative(expected, relative_error=2e-6):
    return pytest.approx(expected, rel=relative_error, abs=0)


@pytest.mark.parametrize("method", STATIONARY_METHODS)
@pytest.mark.parametrize("discount", [0.9, 0.9999])
@pytest.mark.parametrize("scale", SCALES)
def test_discounted_values_are_accurate_at_any_scale(scale, discount, method):
    matrix, rewards = model = sparse_mdps.create_random_model(0, 30)
    expected = scale * sparse_mdps.compute_optimal_values(model, discount)
    mdp = mr.MDP.from_sparse(matrix, scale * rewards)
    solution = mr.solve(mdp, discount=discount, method=method)
    assert solution.values == match_relative(expected)
    assert solution.error_bound <= 1e-6 * np.abs(expected).max()
    assert mr.evaluate(mdp, solution.policy, discount=discount).values == match_relative(expected)


@pytest.mark.parametrize("method", STATIONARY_METHODS)
@pytest.mark.parametrize("objective", [{"discount": 1}, {"until": [20]}])
@pytest.mark.parametrize("scale", SCALES)
def test_total_cost_is_accurate_at_any_scale(scale, objective, method):
    def list_outcomes(state, action):
        if state == 20:
            return [(1, state, 0)]
        if action == "ride":
            return [(1, state + 1, 2 * scale)]
        return [(0.75, state + 1, scale), (0.25, state, scale)]

    mdp = mr.MDP.explore(0, list_outcomes, ["ride", "walk"])
    solution = mr.solve(mdp, minimize=True, method=method, **objective)
    assert solution.value == match_relative(20 * scale / 0.75)
    assert mr.evaluate(mdp, solution.policy, **objective).value == match_relative(20 * scale / 0.75)


@pytest.mark.parametrize("discount", [0.9, 1])
@pytest.mark.parametrize("scale", SCALES)
def test_zero_value_policy_avoids_penalties(scale, discount):
    transitions = [[1, 0], [0, 1], [0, 1], [0, 1]]
    solution = mr.solve(mr.MDP.from_sparse(transitions, [[-scale, 0], [0, 0]], 0), discount=discount)
    assert solution.policy[0] == 1
    assert abs(solution.value) <= 1e-6 * scale


@pytest.mark.parametrize("method", ["auto", "value-iteration"])
@pytest.mark.parametrize("discount", [0.99, 1])
def test_rare_event_probability_has_small_relative_error(discount, method):
    def list_outcomes(state, action):
        return [(1, state, 0)] if state in (0, 24) else [(action, state + 1, 0), (1 - action, state - 1, 0)]

    mdp = mr.MDP.explore(1, list_outcomes, [0.2, 0.3])
    low, high = np.sort(np.roots([0.3 * discount, -1, 0.7 * discount]))  # gambler's ruin
    expected = (high - low) / (high**24 - low**24)
    assert expected < 1e-8
    assert mr.solve(mdp, reach=[24], discount=discount, method=method).value == match_relative(expected, 1e-3)


def test_start_value_is_accurate_despite_unreachable_large_values():
    transitions = np.eye(3)[[0, 1, 1, 1, 2, 2]]
    mdp = mr.MDP.from_sparse(transitions, [[1e-9, 0], [2e-9, 2e-9], [0.5, 0.5]], 0)
    solution = mr.solve(mdp, discount=0.9)
    assert (solution.value, solution.policy[0]) == (match_relative(1.8e-8, 1e-3), 1)


def test_explicit_tolerance_is_absolute():
    matrix, rewards = sparse_mdps.create_random_model(0, 30)
    small, large = (mr.MDP.from_sparse(matrix, scale * rewards) for scale in (1e-9, 1e9))
    assert mr.solve(small, discount=0.9, tol=1e-6).sweeps == 1
    with pytest.raises(mr.LimitError, match="tol is 1e-06"):
        mr.solve(large, discount=0.9999, tol=1e-6)


@pytest.mark.parametrize("scale", SCALES)
def test_pomdp_value_is_accurate_at_any_scale(scale):
    transitions = [np.eye(2), np.full((2, 2), 0.5), np.full((2, 2), 0.5)]
    sensor = [[[0.85, 0.15], [0.15, 0.85]], *transitions[1:]]
    tiger = mr.POMDP.from_arrays(transitions, sensor, scale * np.array([[-1, -100, 10], [-1, 10, -100]]))
    assert mr.solve(tiger, discount=0.95).value == match_relative(19.3714 * scale, 1e-4)


@pytest.mark.parametrize("scale", SCALES)
def test_exact_pomdp_solver_ignores_the_scale_of_avoided_penalties(scale):
    transitions = np.eye(2)[[[0, 1], [1, 1], [0, 1]]]
    rewards = scale * np.array([[1, 0, -1e12], [2, 2, -np.inf]])
    pomdp = mr.POMDP.from_arrays(transitions, np.eye(2), rewards, [1, 0])
    assert mr.solve(pomdp, discount=0.9).value == match_relative(18 * scale)


@pytest.mark.parametrize(("scale", "discount"), [(1e-9, 0.9), (1e6, 0.9999)])
def test_command_line_uses_the_default_tolerance(scale, discount, tmp_path, capsys):
    matrix, rewards = model = sparse_mdps.create_random_model(0, 30)
    path = tmp_path / "model.MDP"
    mr.MDP.from_sparse(matrix, scale * rewards, 0).write(path)
    assert main(["solve", str(path), "--discount", str(discount), "--json"]) == 0
    expected = scale * sparse_mdps.compute_optimal_values(model, discount)[0]
    assert json.loads(capsys.readouterr().out)["value"] == match_relative(expected)


@pytest.mark.parametrize("scale", SCALES)
def test_abstraction_is_accurate_at_any_scale(scale):
    matrix, rewards = model = sparse_mdps.create_grid_model(0, 8)
    abstraction = mr.abstract(mr.MDP.from_sparse(matrix, scale * rewards), np.arange(64) // 16, discount=0.95)
    assert abstraction.value == match_relative(scale * sparse_mdps.compute_optimal_values(model, 0.95).mean())


@pytest.mark.parametrize("scale", SCALES)
def test_training_receives_rewards_at_any_scale(scale):
    mdp = mr.MDP.from_sparse([[0, 1]] * 4, scale * np.array([[0.25, 0.5], [0, 0]]), 0)
    run = mr.train(mr.agents.QLearning(alpha=1, epsilon=1), mdp, steps=50, discount=0.9)
    assert run.q[0] == match_relative(mdp.rewards[0])
