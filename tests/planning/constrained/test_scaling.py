"""Badly scaled constrained MDPs, against closed forms and vertex enumeration in rational arithmetic."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest

import markovrep as mr
from oracles import sparse_mdps
from oracles.reference_rdps import parametrize_seeds

pytestmark = pytest.mark.parametrize("method", ["lp", "primal-dual"])


def solve_bandit(method, rewards, costs, at_most, **options):
    mdp = mr.MDP.from_sparse(np.ones((len(rewards), 1)), [rewards])
    return mr.solve_constrained(mdp, [mr.Constraint([costs], at_most=at_most)], discount=0.9, method=method, **options)


@pytest.mark.parametrize(
    ("rewards", "costs", "at_most", "expected"),
    [
        ([0, 1, 1], [0, 1, 1e9], 2, 2),
        ([0, 1, 1], [0, 1, 1e100], 2, 2),
        ([0, 1, 1], [0, 1e-12, 1], 2e-12, 2),
        ([0, 1, 1], [0, 1, 1e9], 0, 0),
        ([0, 1, 3e9], [0, 1, 1e9], 2, 6),
        ([0, 1, 1e12], [0, 1, 1e18], 2, 2),
        ([0, 1e-9, -1e9], [0, 1, -1], 2, 2e-9),
        ([0, 1, -1], [0, 1, -1e12], 2, 10),
        ([0, 1], [1e6, 1e6 + 1], 1e7 + 2, 2),
        ([0, 1], [0.1, 0.1], 1, 10),
    ],
)
def test_bandit_value_matches_closed_form(method, rewards, costs, at_most, expected):
    solution = solve_bandit(method, rewards, costs, at_most)
    assert solution.value == pytest.approx(expected, rel=1e-6, abs=0)
    assert 10 * solution.policy[0] @ rewards == pytest.approx(expected, rel=1e-6, abs=0)
    assert 10 * solution.policy[0] @ costs <= at_most * (1 + 1e-8)
    assert solution.slack == 0


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
@pytest.mark.parametrize("at_most", [0, 2])
def test_large_cost_does_not_hide_infeasibility(method, unit, at_most):
    problem = method, [0, 1, 2], unit * np.array([1, 1, 1e12]), at_most * unit
    with pytest.raises(mr.InfeasibleError, match="must be at most"):
        solve_bandit(*problem)
    relaxed = solve_bandit(*problem, relax=True)
    assert (relaxed.value, relaxed.slack / unit) == pytest.approx((10, 10 - at_most))


def test_limit_rounded_below_minimum_cost_is_feasible(method):
    assert solve_bandit(method, [1, 2], [1 / 3, 1], 3.3333333333).value == pytest.approx(10)


@pytest.mark.parametrize("penalty", [1e9, 1e15])
def test_avoidable_state_with_large_cost_preserves_optimal_value(method, penalty):
    matrix, rewards = sparse_mdps.create_random_model(0, 30)
    costs = np.random.default_rng(1).random(rewards.shape)
    base_mdp = mr.MDP.from_sparse(matrix, rewards, 0)
    expected = mr.solve_constrained(base_mdp, [mr.Constraint(costs, at_most=4)], discount=0.9, method="lp")
    transitions = np.zeros((31, 4, 31))
    transitions[:30, :3, :30] = matrix.toarray().reshape(30, 3, 30)
    transitions[:, 3, 30] = transitions[30, :, 30] = 1
    mdp = mr.MDP.from_arrays(transitions, np.pad(rewards, (0, 1), constant_values=5), 0, layout="quantecon")
    costs = np.pad(costs, (0, 1))
    costs[30] = penalty
    solution = mr.solve_constrained(mdp, [mr.Constraint(costs, at_most=4)], discount=0.9, method=method)
    assert expected.multipliers[0] > 0
    assert solution.value == pytest.approx(expected.value)
    assert mr.evaluate(mdp, solution.policy, discount=0.9).value == pytest.approx(expected.value)


def solve_rational_system(matrix, right_side):
    """Run Gauss-Jordan elimination in rational arithmetic. Return None if `matrix` is singular."""
    rows = np.vectorize(Fraction)(np.column_stack([matrix, right_side]).astype(object))
    for column in range(len(rows)):
        nonzero = np.flatnonzero(rows[column:, column])
        if not nonzero.size:
            return None
        rows[[column, column + nonzero[0]]] = rows[[column + nonzero[0], column]]
        pivot_row = rows[column] / rows[column, column]
        rows -= np.outer(rows[:, column], pivot_row)
        rows[column] = pivot_row
    return rows[:, -1]


def enumerate_vertex_values(transitions, rewards, costs, limits, discount):
    """Yield the value of each basic feasible solution of the occupancy program that starts in state 0."""
    n_states, n_actions = rewards.shape
    flow_matrix = np.repeat(np.eye(n_states), n_actions, 1) - discount * transitions.T
    matrix = np.block(
        [[flow_matrix, np.zeros((n_states, len(costs)))], [costs.reshape(len(costs), -1), np.eye(len(costs))]]
    )
    objective = np.append(rewards, np.zeros(len(costs)))
    for basis in map(list, combinations(range(matrix.shape[1]), len(matrix))):
        vertex = solve_rational_system(matrix[:, basis], np.append(np.eye(n_states)[0], limits))
        if vertex is not None and min(vertex) >= 0:
            yield float(sum(Fraction(reward) * x for reward, x in zip(objective[basis], vertex, strict=True)))


@parametrize_seeds(40)
def test_random_magnitudes_match_vertex_enumeration(method, seed):
    random = np.random.default_rng(seed)
    transitions = np.array([[0, 1], [0.25, 0.75], [1, 0]])[random.integers(3, size=6)]
    rewards, *costs = random.random((3, 2, 3)) * random.choice([0, 1e-9, 1, 1, 1e9], (3, 2, 3))
    limits = random.random(2) * random.choice([1e-8, 10, 10, 1e9], 2)
    expected = max(enumerate_vertex_values(transitions, rewards, np.array(costs), limits, 0.75), default=None)
    problem = (
        mr.MDP.from_sparse(transitions, rewards, 0),
        [mr.Constraint(cost, at_most=limit) for cost, limit in zip(costs, limits, strict=True)],
    )
    if expected is None:
        with pytest.raises(mr.InfeasibleError):
            mr.solve_constrained(*problem, discount=0.75, method=method)
        return
    solution = mr.solve_constrained(*problem, discount=0.75, method=method)
    assert solution.value == pytest.approx(expected, rel=1e-6, abs=0)
    assert (solution.returns <= limits * (1 + 1e-8)).all()
