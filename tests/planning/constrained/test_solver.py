"""Constrained MDPs, against the optimal mixture of all deterministic policies."""

import gymnasium
import numpy as np
import pytest
from scipy.optimize import linprog

import markovrep as mr
from markovrep.planning import lagrangian
from oracles import sparse_mdps
from oracles.partitioned_mdps import create_random_case
from oracles.reference_rdps import parametrize_seeds

METHODS = ("lp", "primal-dual")


@parametrize_seeds(40)
def test_both_methods_match_optimal_mixture_or_report_infeasibility(seed):
    case = create_random_case(seed, max_states=4)
    reward_tables = np.array([case.rewards, *case.rng.normal(size=(2, *case.rewards.shape))])

    def compute_returns(policy):
        cases = (case._replace(rewards=rewards) for rewards in reward_tables)
        return np.array([case.mdp.initial @ variant.compute_policy_values(policy) for variant in cases])

    identity = np.eye(case.mdp.n_actions)
    vertex_returns = np.array(
        [compute_returns(identity[list(actions)]) for actions in np.ndindex(*[len(identity)] * 4)]
    ).T
    lower_limit = np.quantile(vertex_returns[1], case.rng.random())
    upper_limit = np.quantile(vertex_returns[2], case.rng.random() / 3)
    mixture = linprog(
        -vertex_returns[0],
        A_ub=[-vertex_returns[1], vertex_returns[2]],
        b_ub=[-lower_limit, upper_limit],
        A_eq=np.ones((1, vertex_returns.shape[1])),
        b_eq=[1],
    )
    constraints = [
        mr.Constraint(reward_tables[1], at_least=lower_limit),
        mr.Constraint(reward_tables[2], at_most=upper_limit),
    ]
    for method in METHODS:
        solution = mr.solve_constrained(case.mdp, constraints, discount=case.discount, method=method, relax=True)
        assert compute_returns(solution.policy) == pytest.approx([solution.value, *solution.returns])
        assert max(lower_limit - solution.returns[0], solution.returns[1] - upper_limit, 0) == pytest.approx(
            solution.slack, abs=1e-7
        )
        if mixture.success:
            assert (solution.value, solution.slack) == (pytest.approx(-mixture.fun, abs=1e-6), 0)
            continue
        with pytest.raises(mr.InfeasibleError, match=r"the constraints are (jointly )?infeasible"):
            mr.solve_constrained(case.mdp, constraints, discount=case.discount, method=method)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_values_and_multipliers_agree_at_any_cost_scale(scale):
    matrix, rewards = sparse_mdps.create_random_model(0, 150, mask_probability=0.2)
    mdp = mr.MDP.from_sparse(matrix, rewards)
    costs = scale * np.random.default_rng(0).random((3, *rewards.shape))

    def solve_with_limit(method, limit=4.0):
        constraints = [mr.Constraint(cost, at_most=limit * scale) for cost in costs]
        return mr.solve_constrained(mdp, constraints, discount=0.9, method=method)

    lp, primal_dual = map(solve_with_limit, METHODS)
    assert lp.value == pytest.approx(primal_dual.value, abs=1e-6)
    assert lp.multipliers * scale == pytest.approx(primal_dual.multipliers * scale, abs=1e-4)
    finite_difference = (solve_with_limit("lp", 4.0001).value - lp.value) / 1e-4
    assert finite_difference == pytest.approx(lp.multipliers.sum() * scale, rel=1e-2)


@pytest.mark.parametrize("method", METHODS)
def test_infeasible_error_names_only_conflicting_constraints(method):
    mdp = mr.MDP.from_sparse(np.ones((2, 1)), [[0, 1]])
    constraints = [
        mr.Constraint([[1, 0]], at_least=1.5, name="safety"),
        mr.Constraint([1], at_most=9),
        mr.Constraint([[0, 1]], at_least=1),
    ]
    message = r"jointly infeasible; under the minimum-slack policy, safety must be at least 1\.5"
    with pytest.raises(mr.InfeasibleError, match=message) as caught:
        mr.solve_constrained(mdp, constraints, discount=0.5, method=method)
    assert caught.value.failing == (0, 2)
    assert mr.solve_constrained(mdp, [], discount=0.5, method=method).value == pytest.approx(2)


def test_invalid_constraint_raises_input_error():
    with pytest.raises(mr.InputError, match="either at_least or at_most"):
        mr.Constraint([1])
    with pytest.raises(mr.InputError, match=r"constraints\[0\]\.rewards must have shape"):
        mr.solve_constrained(mr.MDP.from_sparse([[1]], [[1]]), [mr.Constraint([1, 2], at_most=1)], discount=0.5)


@pytest.mark.parametrize("method", METHODS)
def test_terminal_state_incurs_its_cost(method):
    lake = mr.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"))
    holes = np.isin(range(16), [5, 7, 11, 12])
    solution = mr.solve_constrained(lake, [mr.Constraint(holes, at_most=0)], discount=0.95, method=method)
    assert solution.value == pytest.approx(0, abs=1e-7)


def test_lagrangian_at_solution_includes_terminal_states():
    lake = mr.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"))
    holes = np.isin(range(16), [5, 7, 11, 12])
    constraints = [mr.Constraint(holes, at_most=0.5)]
    solution = mr.solve_constrained(lake, constraints, discount=0.95)
    value = lagrangian(lake, constraints, solution.occupancy, -1.0 * holes, solution.multipliers, discount=0.95)
    assert value == pytest.approx(0.05 * solution.value)
