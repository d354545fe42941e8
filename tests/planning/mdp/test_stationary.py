"""Every infinite-horizon method on each model structure, against exact policy iteration."""

from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from scipy import sparse

import markovrep as mr
from markovrep.planning.mdp.stationary import STATIONARY_METHODS
from oracles import dense_mdps, sparse_mdps
from oracles.reference_rdps import parametrize_seeds

parametrize_methods = pytest.mark.parametrize("method", STATIONARY_METHODS)
MODEL_FACTORIES = {
    "random": lambda: sparse_mdps.create_random_model(0),
    "deterministic": lambda: sparse_mdps.create_random_model(1, 300, 2, 1),
    "one action": lambda: sparse_mdps.create_random_model(2, 200, 1, 3, absorbing_probability=0.01),
    "absorbing and masked": lambda: sparse_mdps.create_random_model(
        3, absorbing_probability=0.03, mask_probability=0.4
    ),
    "grid": lambda: sparse_mdps.create_grid_model(0),
    "grid with step cost and pits": lambda: sparse_mdps.create_grid_model(1, step_reward=-0.04, n_pits=9),
    "slippery grid": lambda: sparse_mdps.create_grid_model(2, direction_probabilities=(1 / 3, 1 / 3, 0, 1 / 3)),
    "queue": sparse_mdps.create_queue_model,
}


@cache
def compute_reference_solution(model_name, discount):
    model = MODEL_FACTORIES[model_name]()
    return model, sparse_mdps.compute_optimal_values(model, discount)


def assert_certified(solution, model, expected, discount, tol):
    oracle_error = 1e-14 * (1 + np.abs(expected).max()) / (1 - discount)
    assert solution.error_bound <= tol
    assert np.abs(solution.values - expected).max() <= solution.error_bound + oracle_error
    attained = sparse_mdps.compute_policy_values(model, solution.policy, discount)
    assert (expected - attained).max() <= 2 * solution.error_bound + oracle_error


@parametrize_methods
@pytest.mark.parametrize("model_name", MODEL_FACTORIES)
@pytest.mark.parametrize(("discount", "tol"), [(0.5, 1e-10), (0.95, 1e-2), (0.999, 1e-6)])
def test_error_is_within_certified_bound(method, model_name, discount, tol):
    model, expected = compute_reference_solution(model_name, discount)
    solution = mr.solve(mr.MDP.from_sparse(*model), discount=discount, tol=tol, method=method)
    assert_certified(solution, model, expected, discount, tol)
    assert method in ("auto", solution.method)


@parametrize_seeds(150)
def test_error_bound_holds_with_mixed_rewards_masks_and_absorbing_states(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(2, 150), random.integers(1, 6), random.integers(1, 6)
    model = sparse_mdps.create_random_model(
        seed, *sizes, absorbing_probability=random.choice([0, 0.02, 0.3]), mask_probability=random.choice([0, 0.5])
    )
    discount = random.choice([0.3, 0.9, 0.99, 0.999])
    tol = random.choice([1e-1, 1e-4, 1e-7])
    solution = mr.solve(mr.MDP.from_sparse(*model), discount=discount, tol=tol)
    assert_certified(solution, model, sparse_mdps.compute_optimal_values(model, discount), discount, tol)


@parametrize_methods
@parametrize_seeds(15)
def test_minimization_with_substochastic_rows_matches_oracle(method, seed):
    transitions, rewards, initial = dense_mdps.create_random_model(seed)
    negated_rewards = np.where(rewards > -np.inf, -rewards, -np.inf)
    expected = -dense_mdps.compute_optimal_discounted_values(transitions, negated_rewards, 0.9)
    mdp = dense_mdps.build_sparse_mdp(transitions, rewards, initial)
    solution = mr.solve(mdp, discount=0.9, minimize=True, method=method)
    assert np.abs(solution.values - expected).max() <= solution.error_bound + 1e-12


@pytest.mark.parametrize(
    ("model_name", "method"), [("random", "value-iteration"), ("grid", "gauss-seidel"), ("queue", "policy-iteration")]
)
def test_auto_method_is_selected_by_model_structure(model_name, method):
    solution = mr.solve(mr.MDP.from_sparse(*MODEL_FACTORIES[model_name]()), discount=0.999)
    assert solution.method == method
    assert solution.sweeps < 100


@parametrize_methods
@pytest.mark.parametrize("reward", [0, 3, -3])
@pytest.mark.parametrize(("n_states", "discount"), [(1, 0.9), (50, 0.9), (50, 0)])
def test_constant_reward_values_match_closed_form(method, reward, n_states, discount):
    matrix, rewards = sparse_mdps.create_random_model(0, n_states)
    solution = mr.solve(mr.MDP.from_sparse(matrix, np.full_like(rewards, reward)), discount=discount, method=method)
    assert solution.values == pytest.approx(reward / (1 - discount), abs=1e-6)


@pytest.mark.parametrize("method", [method for method in STATIONARY_METHODS if "lp" not in method])
def test_exceeding_max_sweeps_raises_limit_error(method):
    with pytest.raises(mr.LimitError, match="max_sweeps=2"):
        mr.solve(mr.MDP.from_sparse(*sparse_mdps.create_queue_model()), discount=0.999, method=method, max_sweeps=2)


def test_error_bound_holds_against_rational_arithmetic_for_large_values():
    matrix, rewards = sparse_mdps.create_queue_model(60, holding_cost=1e4)
    discount = 0.9999
    solution = mr.solve(mr.MDP.from_sparse(matrix, rewards), discount=discount)
    assert np.abs(solution.values).max() > 1e8
    # Evaluate the policy by tridiagonal Gaussian elimination in rational arithmetic.
    rows = matrix.toarray().reshape(61, 3, 61)[np.arange(61), solution.policy]
    to_fractions = np.vectorize(Fraction, otypes=[object])
    system = to_fractions(np.eye(61)) - Fraction(discount) * to_fractions(rows)
    right_side = to_fractions(rewards[np.arange(61), solution.policy])
    forward_pass = [(row, row - 1) for row in range(1, 61)]
    backward_pass = [(row, row + 1) for row in reversed(range(60))]
    for row, pivot in forward_pass + backward_pass:
        factor = system[row, pivot] / system[pivot, pivot]
        system[row] -= factor * system[pivot]
        right_side[row] -= factor * right_side[pivot]
    errors = abs(right_side / system.diagonal() - to_fractions(solution.values))
    assert max(errors) <= solution.error_bound <= 1e-6


@pytest.mark.parametrize("objective", [{"discount": 0.99}, {"horizon": 20}])
def test_solution_is_independent_of_thread_count(objective):
    mdp = mr.MDP.from_sparse(*sparse_mdps.create_random_model(0, 30_000, 4))
    serial, parallel = (mr.solve(mdp, threads=threads, **objective) for threads in (1, 3))
    assert np.array_equal(serial.values, parallel.values)
    assert serial.schedule.is_equal_to(parallel.schedule)


def test_terminal_state_value_is_exactly_zero():
    assert mr.solve(mr.MDP.from_sparse(*sparse_mdps.create_grid_model(0)), discount=0.9).values[0] == 0


@pytest.mark.parametrize("objective", [{"discount": 0.99}, {"horizon": 50}])
def test_value_overflow_raises_limit_error(objective):
    with pytest.raises(mr.LimitError, match="too large for floating point"):
        mr.solve(mr.MDP.from_sparse(sparse.eye_array(2), [[1e308], [0]]), **objective)


@pytest.mark.parametrize("model_name", MODEL_FACTORIES)
def test_evaluation_and_occupancy_match_oracle_on_every_model(model_name):
    model = MODEL_FACTORIES[model_name]()
    mdp = mr.MDP.from_sparse(*MODEL_FACTORIES[model_name]())
    policy = mdp.rewards.argmax(1)
    exact = sparse_mdps.compute_policy_values(model, policy, 0.999)
    evaluation = mr.evaluate(mdp, policy, discount=0.999)
    assert np.abs(evaluation.values - exact).max() <= evaluation.error_bound <= 1e-9 * np.abs(exact).max()
    normalized_return = (mr.occupancy(mdp, policy, discount=0.999) * np.where(mdp.available, mdp.rewards, 0)).sum()
    assert normalized_return / 0.001 == pytest.approx(exact.mean(), rel=1e-8)
