"""Undiscounted objectives: total reward, reachability probability, and reward until a target set."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

import markovrep as mr
from markovrep import END, InputError
from markovrep.planning.mdp.stationary import STATIONARY_METHODS
from oracles import dense_mdps, sparse_mdps, undiscounted
from oracles.reference_rdps import parametrize_seeds


def build_mdp(transitions, rewards, initial_mask=None):
    """Return the MDP that starts uniformly in `initial_mask`, or in all states if that is None or empty."""
    if initial_mask is None or not initial_mask.any():
        initial_mask = np.ones(len(rewards))
    return dense_mdps.build_sparse_mdp(transitions, rewards, initial_mask / initial_mask.sum())


def assert_certified(solution, expected, attained):
    finite = np.isfinite(expected)
    assert solution.error_bound <= 1e-6
    assert np.array_equal(solution.values[~finite], expected[~finite])
    for values in (solution.values, attained):
        assert np.abs(values[finite] - expected[finite]).max(initial=0) <= solution.error_bound + 1e-12


@parametrize_seeds(200)
def test_total_reward_matches_policy_enumeration(seed):
    transitions, rewards = undiscounted.create_random_model(seed)
    compute_values = partial(undiscounted.compute_total_reward, transitions, rewards)
    expected = undiscounted.maximize_over_policies(compute_values, rewards)
    mdp = build_mdp(transitions, rewards, expected > -np.inf)
    method = STATIONARY_METHODS[seed % len(STATIONARY_METHODS)]
    if (expected == -np.inf).all():
        with pytest.raises(InputError, match="from state 0 the total reward of every policy diverges to -inf"):
            mr.solve(mdp, discount=1)
        return
    solution = mr.solve(mdp, discount=1, method=method)
    attained = compute_values(solution.policy)
    assert_certified(solution, expected, attained)
    assert mr.evaluate(mdp, solution.policy, discount=1).values == pytest.approx(attained, nan_ok=True)


@parametrize_seeds(200)
def test_cycle_raises_only_if_its_average_reward_is_nonnegative(seed):
    transitions, rewards = undiscounted.create_random_model(seed, signs=(-2.1, -1.3, 0, 1))
    transitions = np.pad(transitions, ((0, 0), (0, 1), (0, 0)))
    rewards = np.pad(rewards, ((0, 0), (0, 1)), constant_values=-5)[:, -3:]  # a terminating action is always available
    transitions = transitions[:, -3:]
    mdp = build_mdp(transitions, rewards)
    if undiscounted.compute_max_average_reward(transitions, rewards) > -1e-9:
        with pytest.raises(InputError, match=r"state \d.* pass a horizon or a discount below 1"):
            mr.solve(mdp, discount=1)
        return
    solution = mr.solve(mdp, discount=1)
    compute_values = partial(undiscounted.compute_total_reward, transitions, rewards)
    assert_certified(
        solution, undiscounted.maximize_over_policies(compute_values, rewards), compute_values(solution.policy)
    )


@pytest.mark.parametrize("sign", [1, -1])
@parametrize_seeds(100)
def test_reach_probability_matches_policy_enumeration(sign, seed):
    transitions, rewards = undiscounted.create_random_model(seed)
    target = np.arange(len(rewards)) == 0
    mdp = build_mdp(transitions, rewards)
    expected = sign * undiscounted.maximize_over_policies(
        lambda policy: sign * undiscounted.compute_reach_probability(transitions, target, policy), rewards
    )
    solution = mr.solve(mdp, reach=[0], minimize=sign < 0)
    assert_certified(solution, expected, undiscounted.compute_reach_probability(transitions, target, solution.policy))
    assert mr.evaluate(mdp, solution.policy, reach=target).values == pytest.approx(expected)

    expected_bounded = target.astype(float)
    for _ in range(3):
        signed_q_values = np.where(rewards > -np.inf, sign * transitions @ expected_bounded, -np.inf)
        expected_bounded = np.where(target, 1, sign * signed_q_values.max(1))
    bounded = mr.solve(mdp, reach=[0], horizon=3, minimize=sign < 0)
    assert bounded.values == pytest.approx(expected_bounded)
    assert mr.evaluate(mdp, bounded.schedule, reach=[0], horizon=3).values == pytest.approx(expected_bounded)


@parametrize_seeds(150)
def test_cost_until_target_matches_policy_enumeration(seed):
    transitions, rewards = undiscounted.create_random_model(seed)
    if seed % 2:
        transitions[..., 0] += (1 - transitions.sum(2)) * (rewards > -np.inf)
    costs = np.where(rewards > -np.inf, np.abs(rewards), -np.inf)
    target = np.arange(len(rewards)) == 0
    compute_costs = partial(undiscounted.compute_total_reward_until_target, transitions, costs, target)
    solution = mr.solve(build_mdp(transitions, costs), until=[0], minimize=True)
    expected = -undiscounted.maximize_over_policies(lambda policy: -compute_costs(policy), costs)
    assert_certified(solution, expected, compute_costs(solution.policy))


def test_discount_applies_to_steps_until_target():
    chain = mr.MDP.explore(0, lambda state, _: [(1, min(state + 1, 3), 7)], ["on"])
    assert mr.solve(chain, reach=[2], discount=0.5).values == pytest.approx([0.25, 0.5, 1, 0])
    assert mr.solve(chain, until=[2], discount=0.5).values == pytest.approx([10.5, 7, 0, 14])


@pytest.mark.parametrize("method", STATIONARY_METHODS)
@pytest.mark.parametrize("direction_probabilities", [(1, 0, 0, 0), (0.8, 0.1, 0, 0.1), (0.85, 0.05, 0.05, 0.05)])
def test_policy_reaches_goal_despite_tied_zero_reward_cycles(method, direction_probabilities):
    mdp = mr.MDP.from_sparse(*sparse_mdps.create_grid_model(0, 20, direction_probabilities))
    solution = mr.solve(mdp, discount=1, method=method)
    assert solution.values[1:] == pytest.approx(1, abs=1e-9)
    assert mr.evaluate(mdp.with_rewards(1), solution.policy, until=[0]).values.max() < 200


@pytest.mark.parametrize("objective", [{"discount": 1}, {"reach": [0]}])
@pytest.mark.parametrize(
    "direction_probabilities", [(0.8, 0.1, 0, 0.1), (1 / 3, 1 / 3, 0, 1 / 3), (0.85, 0.05, 0.05, 0.05)]
)
@pytest.mark.parametrize("n_pits", [2, 40])
def test_grid_with_pits_values_are_attained_and_exceed_discounted_values(objective, direction_probabilities, n_pits):
    matrix, rewards = model = sparse_mdps.create_grid_model(n_pits, 20, direction_probabilities, n_pits=n_pits)
    mdp = mr.MDP.from_sparse(matrix, rewards)
    solution = mr.solve(mdp, **objective)
    # Both the discounted optimum and the value of the returned policy are lower bounds on the optimal total reward.
    assert (solution.values >= sparse_mdps.compute_optimal_values(model, 0.9999) - 1e-6).all()
    assert mr.evaluate(mdp, solution.policy, **objective).values == pytest.approx(solution.values, abs=1e-6)


def test_frozen_lake_with_trillion_step_episodes_is_certified():
    lake = mr.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1", desc=generate_random_map(50, 0.9, seed=0)))
    solution = mr.solve(lake, discount=1)
    assert 0.9999 < solution.value < 1 - 1e-5
    assert mr.evaluate(lake, solution.policy, discount=1).value == pytest.approx(solution.value, abs=1e-6)


@pytest.mark.parametrize(("cost", "probability"), [(20, 1e-3), (2, 1e-4), (1e4, 0.1)])
def test_zero_cost_loop_with_large_values_is_not_reported_as_divergent(cost, probability):
    def list_outcomes(state, action):
        if state == 2 or action == 0:
            return [(1, max(state, 1), 0)]
        return [(1 - probability, 0, cost), (probability, 2, cost)] if state == 0 else [(1, 0, 1.5 * cost)]

    mdp = mr.MDP.explore(0, list_outcomes, [0, 1])
    assert mr.solve(mdp, until=[2], minimize=True).value == pytest.approx(cost / probability)


def test_fair_gamblers_ruin_matches_closed_form():
    goal = 3000

    def list_outcomes(state, _):
        return [(1, state, 0)] if state in (0, goal) else [(0.5, state - 1, 1), (0.5, state + 1, 1)]

    mdp = mr.MDP.explore(1, list_outcomes, ["bet"])
    states = np.array(mdp.states)
    assert mr.solve(mdp, reach=[goal]).values == pytest.approx(states / goal, abs=1e-6)
    assert mr.solve(mdp, discount=1).values == pytest.approx(states * (goal - states), abs=1e-6)


def test_low_probability_transition_reaches_target_almost_surely():
    mdp = mr.MDP.explore(0, lambda state, _: [(1 - 1e-15, state, 0), (1e-15, 1, 0)], ["wait"])
    assert mr.solve(mdp, reach=[1]).value == mr.solve(mdp, reach=[1], minimize=True).value == 1


def test_sweep_method_with_mixed_sign_cycle_raises_input_error():
    def list_outcomes(state, action):
        return [(1, END, 0)] if action == "quit" else [(1, 1 - state, [1, -2][state])]

    mdp = mr.MDP.explore(0, list_outcomes, ["on", "quit"])
    assert mr.solve(mdp, discount=1).value == pytest.approx(1)
    with pytest.raises(InputError, match="state 0, action 'on' improves the total reward on a cycle"):
        mr.solve(mdp, discount=1, method="value-iteration")


def test_undiscounted_evaluation_and_occupancy_reject_improper_policy():
    def list_outcomes(state, action):
        if state == "out":
            return [(1, state, 0)]
        return [(0.75, state, 2), (0.25, "out", 2)] if action else [(1, state, 1)]

    mdp = mr.MDP.explore("in", list_outcomes, [0, 1])
    assert mr.evaluate(mdp, discount=1).value == pytest.approx(12)
    assert mr.occupancy(mdp, discount=1) == pytest.approx(np.array([[4, 4], [0, 0]]))
    for function, options, reason in [
        (mr.evaluate, {"discount": 1}, "receive nonzero rewards infinitely often"),
        (mr.evaluate, {"until": ["out"]}, "never reach the target"),
        (mr.occupancy, {"discount": 1}, "never terminate"),
    ]:
        with pytest.raises(InputError, match=f"from state 'in' the policy may {reason}"):
            function(mdp, [0, 0], **options)
