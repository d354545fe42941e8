import numpy as np
import pytest

import markovrep as mr
from markovrep import END, RDP, InputError, LimitError, domains
from oracles import dense_mdps, histories
from oracles.reference_rdps import create_random_reference_rdp, parametrize_seeds


@pytest.mark.parametrize("discount", [0, 0.5, 1])
@parametrize_seeds(30)
def test_rdp_optimum_matches_history_enumeration(discount, seed):
    reference = create_random_reference_rdp(seed)
    solution = mr.solve(reference.to_rdp(), discount=discount)
    expected = float(histories.compute_optimal_return(reference, discount))
    attained = histories.compute_history_policy_return(reference, solution.controller, discount)
    assert solution.value == pytest.approx(expected, abs=1e-12)
    assert attained == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(("horizon", "discount"), [(1, 1), (7, 1), (300, 1), (300, 0.9), (40, 0.99)])
@parametrize_seeds(30)
def test_backward_induction_is_exact_with_skipped_sweeps(horizon, discount, seed):
    transitions, rewards, initial = model = dense_mdps.create_random_model(seed)
    mdp = dense_mdps.build_sparse_mdp(*model)
    expected = dense_mdps.compute_optimal_finite_horizon_values(transitions, rewards, horizon, discount)
    solution = mr.solve(mdp, horizon=horizon, discount=discount)
    attained = mr.evaluate(mdp, solution.schedule, horizon=horizon, discount=discount).values
    assert np.abs(solution.values - expected).max() <= solution.error_bound + 1e-11 < 1e-8
    assert solution.value == pytest.approx(initial @ expected, abs=1e-9)
    assert attained == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("discount", "tol"), [(0, 1e-9), (0.5, 1e-9), (0.99, 1e-7), (0.9, 0.1)])
@parametrize_seeds(30)
def test_discounted_error_is_within_certified_bound(discount, tol, seed):
    transitions, rewards, _ = model = dense_mdps.create_random_model(seed)
    solution = mr.solve(dense_mdps.build_sparse_mdp(*model), discount=discount, tol=tol)
    expected = dense_mdps.compute_optimal_discounted_values(transitions, rewards, discount)
    policy = np.eye(rewards.shape[1])[solution.policy]
    attained = dense_mdps.compute_discounted_values(transitions, rewards, policy, discount)
    assert solution.error_bound <= tol
    assert np.abs(solution.values - expected).max() <= solution.error_bound + 1e-11
    assert np.abs(attained - expected).max() <= 2 * solution.error_bound + 1e-11


@pytest.mark.parametrize("reward", [0, 2, -2])
def test_constant_reward_value_matches_closed_form(reward):
    mdp = dense_mdps.build_sparse_mdp([[[1], [1]]], [[reward, reward]], [1])
    assert mr.solve(mdp, discount=0.75).value == pytest.approx(4 * reward)
    assert mr.solve(mdp, horizon=2 * 10**9).value == 2 * 10**9 * reward


def test_tie_with_self_loop_is_broken_toward_goal():
    def list_outcomes(state, action):
        if action == "wait":
            return [(1, state, "o", 0)]
        return [(1, END if state else 1, "o", state)]

    rdp = RDP.explore([(1, 0, "o")], list_outcomes, ["wait", "go"], 50)
    solution = mr.solve(rdp)
    assert solution.value == mr.evaluate(rdp, solution.policy).value == 1


def test_no_reward_accrues_after_termination():
    def build_stopping_rdp(reward):
        outcomes = {"stay": [(1, 0, "o", reward)], "quit": [(1, END, "o", reward)]}
        return RDP.explore([(1, 0, "o")], lambda _, action: outcomes[action], ["stay", "quit"], 9)

    assert [mr.solve(build_stopping_rdp(reward)).value for reward in (-1, 1)] == [-1, 9]
    assert mr.evaluate(build_stopping_rdp(1), [1]).value == 1


def test_unavailable_action_is_not_selected_over_negative_reward():
    rdp = RDP.explore([(1, 0, "o")], lambda _, action: [(1, 0, "o", -5)] if action == 3 else [], [0, 2, 3], 2)
    solution = mr.solve(rdp)
    assert (solution.value, solution.controller.agent().reset("o")) == (-10, 3)


def test_rdp_can_be_solved_for_shorter_horizon():
    assert mr.solve(domains.cheese(6), horizon=3).value == pytest.approx(mr.solve(domains.cheese(3)).value)


def test_tolerance_below_rounding_error_raises_limit_error():
    mdp = dense_mdps.build_sparse_mdp([[[0.5, 0.5]], [[0.2, 0.8]]], [[1e6], [0]], [1, 0])
    with pytest.raises(LimitError, match="rounding limits the accuracy"):
        mr.solve(mdp, discount=0.999, tol=1e-14)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "a horizon or a discount is required"),
        ({"discount": 1}, "pass a horizon or a discount below 1"),
        ({"discount": 0.5, "method": "backward-induction"}, "method='backward-induction' requires a finite horizon"),
        ({"horizon": 5, "method": "lp"}, "method='lp' requires an infinite horizon"),
        ({"discount": 0.5, "method": "fast"}, "method must be one of"),
        ({"reach": [0], "until": [0]}, "not both"),
        ({"reach": "goal"}, "no label 'goal'"),
        ({"discount": 1.1}, "discount .* got 1.1"),
        ({"discount": np.nan}, "discount .* got nan"),
        ({"horizon": 0}, "horizon .* got 0"),
        ({"horizon": 2.5}, "horizon .* got 2.5"),
        ({"discount": 0.5, "tol": 0}, "tol .* got 0"),
    ],
)
def test_invalid_options_raise_input_error(options, message):
    with pytest.raises(InputError, match=message):
        mr.solve(domains.cheese().to_mdp(), **options)


def test_invalid_process_or_excess_horizon_raises_input_error():
    with pytest.raises(InputError, match="horizon must be at most 6; got 7"):
        mr.solve(domains.cheese(6), horizon=7)
    with pytest.raises(InputError, match="an RDP or a POMDP; got str"):
        mr.solve("cheese", horizon=3)


@pytest.mark.parametrize(("offsets", "successor"), [([0, 1], 1), ([0, 2], 0), ([0], 0), ([1, 1], 0), ([0, 1], -1)])
def test_out_of_range_mdp_indices_raise_input_error(offsets, successor):
    with pytest.raises(mr.InputError, match="do not fit"):
        mr.MDP(np.array(offsets), np.array([successor], np.int32), np.ones(1), np.zeros((1, 1)), np.ones(1))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("reach", np.array([True, False])),
        ("until", []),
        ("minimize", True),
        ("tol", 0),
        ("method", "lp"),
        ("max_sweeps", 5),
        ("threads", 1),
    ],
)
def test_mdp_option_with_pomdp_raises_input_error(name, value):
    with pytest.raises(InputError, match=f"{name} does not apply to a POMDP"):
        mr.solve(domains.tiger(), **{name: value})


@pytest.mark.parametrize(("name", "value"), [("gap", 0), ("gap", 0.01), ("max_states", 10)])
def test_pomdp_option_with_rdp_raises_input_error(name, value):
    with pytest.raises(InputError, match=f"{name} applies only to a POMDP"):
        mr.solve(domains.cheese(), **{name: value})
