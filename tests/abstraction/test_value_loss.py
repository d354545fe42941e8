"""Tests of Abel et al.'s value loss, option classes and hierarchies, against brute force and counterexamples."""

import numpy as np
import pytest

import markovrep as mr
from markovrep.abstraction import Hierarchy, averaged_mdp, class_options, noisy_options, option_fit
from oracles.partitioned_mdps import create_random_case
from oracles.reference_rdps import parametrize_seeds


def compute_brute_force_loss(case, options):
    optimal_values = case.compute_optimal_policy()[1]
    policies = case.iter_option_policies(options)
    return min((optimal_values - case.compute_policy_values(policy)).max() for policy in policies)


def create_self_loop_mdp(rewards):
    return mr.MDP.from_sparse(np.repeat(np.eye(len(rewards)), len(rewards[0]), 0), rewards)


@parametrize_seeds(100)
def test_value_loss_equals_brute_force(seed):
    case = create_random_case(seed, goal=seed % 4 == 0, max_states=12, max_blocks=5)
    options = case.sample_options()
    expected = compute_brute_force_loss(case, options)
    loss = mr.value_loss(case.mdp, case.blocks, options, discount=case.discount)
    assert loss.is_exact
    assert loss.upper == pytest.approx(expected, abs=1e-8)
    state_losses = case.compute_optimal_policy()[1] - case.compute_policy_values(loss.policy)
    assert state_losses.max() == pytest.approx(expected, abs=1e-8)
    for state, block in enumerate(case.blocks):
        assert loss.policy[state] == pytest.approx(options[block][loss.choices[block]][state])
    max_gap = max(loss.gaps.values())
    assert max_gap - 1e-8 <= expected <= max_gap / (1 - case.discount) + 1e-8
    root_bounds = mr.value_loss(case.mdp, case.blocks, options, discount=case.discount, max_nodes=1)
    assert root_bounds.lower - 1e-8 <= expected <= root_bounds.upper + 1e-8


def test_loss_interval_narrows_with_max_nodes():
    problem = mr.domains.random_graph(60)
    rng = np.random.default_rng(0)
    options = {block: list(rng.integers(3, size=(4, 60))) for block in range(15)}
    wide, narrow, exact = (
        mr.value_loss(problem.mdp, np.arange(60) % 15, options, discount=0.95, max_nodes=max_nodes)
        for max_nodes in (2, 20, None)
    )
    assert wide.lower < narrow.lower < exact.lower == exact.upper <= narrow.upper <= wide.upper
    assert (wide.nodes, wide.is_exact) == (2, False)


def test_theorem_2_gap_uses_one_option_for_entire_block():
    loss = mr.value_loss(create_self_loop_mdp([[1, 0], [0, 1]]), ["b", "b"], {"b": [[0, 0], [1, 1]]}, discount=0.5)
    assert (loss.gaps["b"], loss.lower) == pytest.approx((2, 2))
    assert (loss.blocks_beyond(1.9), loss.blocks_beyond(2.1)) == (["b"], [])
    cycle_mdp = mr.MDP.from_sparse([[0, 1], [0, 1], [1, 0], [1, 0]], [[0, 1], [0, 1]])
    options = {0: [[0]], 1: [[0]]}
    fit = option_fit(cycle_mdp, [0, 1], options, discount=0.5)
    assert (fit.errors["value"], fit.bound) == pytest.approx((1, 2))
    assert mr.value_loss(cycle_mdp, [0, 1], options, discount=0.5).upper == pytest.approx(2)


def test_model_and_homomorphism_bounds_match_corrected_formulas():
    fit = option_fit(create_self_loop_mdp([[0.99, 1]]), [0], {0: [[0]]}, "model", discount=0.9)
    assert fit.errors == pytest.approx({"reward": 0.1, "transition": 0})
    assert fit.bound == pytest.approx(1)
    fit = option_fit(create_self_loop_mdp([[0, 1]]), [0], {0: [[0]]}, "homomorphism", discount=0.5)
    assert (fit.errors, fit.bound) == ({"reward": 1, "transition": 0}, 4)


@parametrize_seeds(40)
def test_class_errors_match_definitions_and_bounds_hold(seed):
    case = create_random_case(seed, goal=True)
    tolerance = 1e-11 * case.rewards.max() / (1 - case.discount)
    optimal_policy = np.eye(case.mdp.n_actions)[mr.solve(case.mdp, discount=case.discount, tol=tolerance).policy]
    optimal_values = case.compute_optimal_policy()[1]
    policy = optimal_policy + case.rng.choice([0.01, 1]) * (case.sample_policy() - optimal_policy)
    option_rewards, option_exits = case.compute_option_model(policy)
    optimal_rewards, optimal_exits = case.compute_option_model(optimal_policy)
    exit_gaps = case.compute_exit_distributions(policy) - case.compute_exit_distributions(optimal_policy)
    policy_transitions, policy_rewards = case.build_markov_chain(policy)
    membership = np.eye(case.blocks.max() + 1)[case.blocks]
    averaging_matrix = membership @ (membership / membership.sum(0)).T
    expected_errors = {
        "value": [(optimal_values - option_rewards - option_exits @ optimal_values).max()],
        "model": [np.abs(option_rewards - optimal_rewards).max(), np.abs(option_exits - optimal_exits).max()],
        "duration": [np.abs(exit_gaps).max()],
        "homomorphism": [
            np.abs(case.rewards - (averaging_matrix @ policy_rewards)[:, None]).max(),
            np.abs((case.transitions - (averaging_matrix @ policy_transitions)[:, None]) @ membership).sum(2).max(),
        ],
    }
    single_options = {block: [policy] for block in set(case.blocks)}
    multiple_options = {block: [*policies, policy] for block, policies in case.sample_options(2).items()}
    for kind, errors in expected_errors.items():
        fit = option_fit(case.mdp, case.blocks, single_options, kind, discount=case.discount)
        assert list(fit.errors.values()) == pytest.approx(errors, abs=1e-8)
        assert compute_brute_force_loss(case, single_options) <= fit.bound + 1e-8
        fit = option_fit(case.mdp, case.blocks, multiple_options, kind, discount=case.discount)
        assert compute_brute_force_loss(case, multiple_options) <= fit.bound + 1e-8


@parametrize_seeds(25)
def test_class_bounds_hold_with_dense_rewards(seed):
    case = create_random_case(seed)
    options = case.sample_options()
    loss = compute_brute_force_loss(case, options)
    for kind in ("value", "model", "homomorphism"):
        assert loss <= option_fit(case.mdp, case.blocks, options, kind, discount=case.discount).bound + 1e-8


@pytest.mark.parametrize(
    ("kind", "errors"),
    [("value", {"value": 0.05}), ("model", {"reward": 0.02, "transition": 0.03}), ("duration", {"transition": 0.1})],
)
def test_class_options_attain_requested_errors(kind, errors):
    problem = mr.domains.four_rooms()
    options = class_options(problem.mdp, problem.blocks, kind, discount=0.95, **errors)
    fit = option_fit(problem.mdp, problem.blocks, options, kind, discount=0.95)
    assert 0.999 < max(fit.errors[name] / errors[name] for name in errors) <= 1 + 1e-9
    assert mr.value_loss(problem.mdp, problem.blocks, options, discount=0.95).upper <= fit.bound


def test_homomorphism_class_selects_feasible_candidates_or_raises():
    mdp = create_self_loop_mdp([[0, 0.1, 0.4], [0, 0.1, 0.4]])
    options = class_options(mdp, "bb", "homomorphism", discount=0.5, reward=0.3, transition=0)
    assert [option.policy[0].tolist() for option in options["b"]] == [[1 / 3] * 3, [0, 1, 0]]
    with pytest.raises(mr.InfeasibleError, match="no candidate option for block 'b'"):
        class_options(mdp, "bb", "homomorphism", discount=0.5, reward=0.1, transition=0)


def test_value_gap_of_noisy_options_differs_from_noise_level():
    problem = mr.domains.classic_four_rooms()
    options = noisy_options(problem.mdp, problem.blocks, discount=0.95, decoys=2)
    fit = option_fit(problem.mdp, problem.blocks, options, discount=0.95)
    assert fit.errors["value"] == pytest.approx(0.015, abs=0.003)


@parametrize_seeds(10)
def test_averaged_mdp_matches_weighted_block_averages(seed):
    case = create_random_case(seed)
    options = case.sample_options()
    weights = case.rng.random(len(case.blocks))
    membership = np.eye(case.blocks.max() + 1)[case.blocks]
    abstract_mdp = averaged_mdp(case.mdp, case.blocks, options, weights)
    abstract_transitions = abstract_mdp.to_sparse().toarray()
    assert abstract_mdp.available.sum(1).tolist() == [len(options[block]) for block in abstract_mdp.states]
    for block, action in np.argwhere(abstract_mdp.available):
        transitions, rewards = case.build_markov_chain(options[block][action])
        block_weights = weights * membership[:, block] / (weights @ membership[:, block])
        assert abstract_mdp.rewards[block, action] == pytest.approx(block_weights @ rewards)
        row = block * abstract_mdp.n_actions + action
        assert abstract_transitions[row] == pytest.approx(block_weights @ transitions @ membership)


def test_theorem_3_counterexample_satisfies_corrected_bound_at_depth_three():
    base = Hierarchy(create_self_loop_mdp(np.array([[4, 2, 0], [3, 3, 1], [2, 2, 2]]) / 4), discount=0.75)
    depth_one = base.extended("xxy", {block: [[action] * 3 for action in range(3)] for block in "xy"}, [0, 1, 1])
    depth_two = depth_one.extended(["all"] * 2, {"all": [[1, 1], [2, 2]]}, [0, 1])
    depth_three = depth_two.extended(["top"], {"top": [[1]]})
    losses = [hierarchy.value_loss().upper for hierarchy in (depth_one, depth_two, depth_three)]
    assert losses == pytest.approx([0, 2, 4], abs=1e-9)
    result = depth_three.bound()
    assert (result.kappa, result.ell, result.loss, result.bound) == pytest.approx((1, 0, 4, 6), abs=1e-9)
    assert depth_three.ground([0]).argmax(1).tolist() == [2, 2, 2]


@parametrize_seeds(25)
def test_corrected_theorem_3_holds_for_random_hierarchies(seed):
    case = create_random_case(seed)
    hierarchy = Hierarchy(case.mdp, discount=case.discount).extended(case.blocks, case.sample_options(2))
    for _ in range(case.rng.integers(4)):
        top = hierarchy.top
        blocks = case.rng.integers(3, size=top.n_states)
        options = {
            block: [(case.rng.random(top.rewards.shape) * top.available).argmax(1), None] for block in set(blocks)
        }
        hierarchy = hierarchy.extended(blocks, options)
    result = hierarchy.bound()
    assert hierarchy.value_loss().upper == pytest.approx(result.loss, abs=1e-8)
    assert result.loss <= result.bound + 1e-8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"a": [None]}, "block 'b' has no option"),
        ({"a": [None], "b": [None], "c": [None]}, "'c' is not one of the blocks"),
        ({"a": [None], "b": [[[1, 0], [0.5, 0.2]]]}, "block 'b': the policy in state 1"),
        ({"a": [None], "b": [np.ones((3, 3))]}, r"must be \(2,\) or \(2, 2\)"),
        ([None], "must be a dict"),
    ],
)
def test_invalid_options_raise_input_error(options, message):
    with pytest.raises(mr.InputError, match=message):
        mr.value_loss(create_self_loop_mdp([[1, 0], [0, 1]]), "ab", options, discount=0.5)
