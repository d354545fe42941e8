"""Tests of realizable abstractions (chapter 4), with a counterexample for each error in the published text."""

import numpy as np
import pytest

import markovrep as mr
from markovrep.abstraction import (
    Targets,
    TwoMDP,
    abstract_one,
    abstract_options,
    block_mdp,
    block_outcome,
    certify,
    entry_sets,
    exits,
    homomorphism,
    is_admissible,
    least_abstract_discount,
    options_value,
    realizability,
    realize_option,
)
from markovrep.planning import lagrangian
from oracles.partitioned_mdps import create_random_case
from oracles.reference_rdps import parametrize_seeds

parametrize_methods = pytest.mark.parametrize("method", ["lp", "primal-dual"])
EIGHT_ROOMS = mr.domains.eight_rooms()
STAY_OR_LEAVE_MDP = mr.MDP.from_sparse([[1, 0], [0, 1], [0, 1], [0, 1]], [[1, 0], [0, 0]], 0)
STAY_OR_LEAVE_BLOCKS = ["x", "out"]
ENTRY_KEY = ("p", "s", "a")
START_KEY = (None, "s", "a")
LOOP_KEY = ("s", "s", "a")
BASE_MODEL = TwoMDP({START_KEY: ({"s": 0.5, "x": 0.5}, 0.6), LOOP_KEY: ({"s": 0.5, "x": 0.5}, 0.9)}, {"s": 1}, 0.8)


def create_single_state_mdp(*rewards):
    return mr.MDP.from_sparse(np.ones((len(rewards), 1)), [rewards])


def compute_scalar_targets(model, key):
    """Return the target occupancy of block "x", and the target value."""
    occupancy, value = model.targets(key, ground_discount=0.9)
    return occupancy["x"], value


def compute_dense_outcome(case, option):
    """Return the (S, blocks) occupancies and (S,) block values of `option`, by dense linear algebra."""
    policy = case.sample_policy()
    policy[option.states] = option.policy
    values, exit_probabilities = case.compute_option_model(policy)
    return (1 - case.discount) * exit_probabilities @ np.eye(case.blocks.max() + 1)[case.blocks], values


def test_abstract_policy_repeats_action_until_block_changes():
    rewards = {(None, "a"): 1, ("s", "a"): 0, (None, "b"): 0, ("s", "b"): 1}
    rows = {(previous, "s", action): ({"s": 1}, reward) for (previous, action), reward in rewards.items()}
    model = TwoMDP(rows, {"s": 1}, 0.5)
    assert mr.solve(model.to_mdp(holds=False)).value == pytest.approx(2)
    certificate = certify(create_single_state_mdp(0.5), ["s"], model, discount=0.5)
    assert (certificate.abstract_value, certificate.value, certificate.bound) == pytest.approx((1, 1, 0))
    assert certificate.is_admissible
    assert not is_admissible(create_single_state_mdp(0.5, 0.75), model, discount=0.5)


def test_eight_rooms_abstraction_is_exactly_realizable():
    mdp = EIGHT_ROOMS.mdp
    blocks = EIGHT_ROOMS.blocks
    options = mr.abstract(mdp, blocks, discount=0.98, max_rounds=0).options
    model = abstract_options(mdp, blocks, options, discount=0.98)
    assert len(entry_sets(mdp, blocks)) == 16
    for realizing_options in (options, None):
        certificate = certify(mdp, blocks, model, realizing_options, discount=0.98)
        assert [certificate.abstract_value, certificate.value] == pytest.approx([0.589186] * 2, abs=1e-6)
        assert max(certificate.realizability.alpha, certificate.realizability.beta) < 1e-9
    assert least_abstract_discount(mdp, blocks, discount=0.98) == pytest.approx(0.9791, abs=1e-4)
    with pytest.raises(mr.InputError, match="too small"):
        abstract_options(mdp, blocks, options, discount=0.98, abstract_discount=0.97)


def test_abstract_one_preserves_targets_of_other_predecessors():
    model = abstract_one(BASE_MODEL, ENTRY_KEY, Targets({"x": 0.04, "s": 0.6}, 2), ground_discount=0.9)
    original_targets = compute_scalar_targets(BASE_MODEL, START_KEY)
    assert original_targets == pytest.approx((0.066667, 1.2), abs=1e-6)
    assert compute_scalar_targets(model, START_KEY) == pytest.approx(original_targets)
    assert compute_scalar_targets(model, ENTRY_KEY) == pytest.approx((0.04, 2))
    rewards = [model.rows[key].reward for key in (LOOP_KEY, ENTRY_KEY, START_KEY)]
    assert rewards == pytest.approx([0.5, 1, 0.866667], abs=1e-6)
    assert model.rows[START_KEY].moves["s"] == pytest.approx(1 / 6)
    assert model.shortfalls == {}


def test_abstract_one_reports_shortfall_and_retains_requested_target():
    model = abstract_one(BASE_MODEL, START_KEY, ({"x": 0.04}, 0.2), ground_discount=0.9)
    model = abstract_one(model, ENTRY_KEY, ({"x": 0.04}, 2), ground_discount=0.9)
    assert [compute_scalar_targets(model, key)[1] for key in (START_KEY, ENTRY_KEY)] == pytest.approx([0.2, 1.2])
    assert model.shortfalls == {ENTRY_KEY: pytest.approx(0.8)}
    model = abstract_one(model, START_KEY, ({"x": 0.04}, 1.5), ground_discount=0.9)
    assert compute_scalar_targets(model, ENTRY_KEY)[1] == pytest.approx(2)
    assert model.shortfalls == {}


@parametrize_seeds(60)
def test_abstract_one_never_exceeds_requested_value(seed):
    rng = np.random.default_rng(seed)
    model = TwoMDP({}, {"s": 1}, 0.8)
    requested = {}
    for previous in rng.choice([None, "p", "q", "r"], 6):
        key = previous, "s", "a"
        occupancy = rng.uniform(1e-3, 0.079)
        value = rng.uniform(0, 3)
        requested[key] = occupancy, value
        model = abstract_one(model, key, ({"x": occupancy}, value), ground_discount=0.9)
    assert all(0 <= row.reward <= 1 for row in model.rows.values())
    for key, (occupancy, value) in requested.items():
        assert compute_scalar_targets(model, key) == pytest.approx((occupancy, value - model.shortfalls.get(key, 0)))


@parametrize_methods
def test_realized_option_is_stochastic_when_target_requires_it(method):
    arguments = STAY_OR_LEAVE_MDP, STAY_OR_LEAVE_BLOCKS
    realized = realize_option(*arguments, (None, "x"), {"out": 0.125}, discount=0.5, method=method)
    assert realized.option.policy[0] == pytest.approx([2 / 3, 1 / 3])
    assert (realized.value, realized.multipliers["out"]) == pytest.approx((1, 4))
    stay, leave = (block_outcome(*arguments, "x", [action], discount=0.5) for action in (0, 1))
    assert (stay.occupancy["out"], stay.values) == (0, 2)
    assert (leave.occupancy["out"], leave.values) == (0.25, 0)


@parametrize_methods
def test_infeasible_target_error_names_block(method):
    arguments = STAY_OR_LEAVE_MDP, STAY_OR_LEAVE_BLOCKS, (None, "x"), {"out": 0.3}
    with pytest.raises(mr.InfeasibleError, match=r"block 'out' must be at least 0\.3 but is 0\.25") as error_info:
        realize_option(*arguments, discount=0.5, method=method)
    assert error_info.value.failing == ("out",)
    assert realize_option(*arguments, discount=0.5, alpha=None, method=method).alpha == pytest.approx(0.05)
    assert realize_option(*arguments, discount=0.5, alpha=0.175, method=method).value == pytest.approx(1)


def test_lagrangian_has_signs_of_equation_4_27():
    mdp = block_mdp(STAY_OR_LEAVE_MDP, STAY_OR_LEAVE_BLOCKS, "x")
    constraints = [mr.Constraint([0, 1, 0], at_least=0.25)]
    assert lagrangian(mdp, constraints, [[1, 0], [0, 0], [0, 0]], [1, 0, 0], [1], discount=0.5) == pytest.approx(0.875)
    solution = mr.solve_constrained(mdp, constraints, discount=0.5)
    assert solution.occupancy[0] == pytest.approx([0.5, 0.25])


def test_self_loop_value_equals_geometric_sum():
    model = TwoMDP.from_mdp(create_single_state_mdp(1), discount=0.5)
    assert model.targets((None, 0, 0), ground_discount=0.5) == ({}, 2)


@parametrize_seeds(25)
def test_entry_sets_block_mdps_and_outcomes_match_definitions(seed):
    case = create_random_case(seed)
    policy = case.sample_policy()
    entries = entry_sets(case.mdp, case.blocks)
    for block in set(case.blocks):
        other_blocks = set(case.blocks) - {block}
        for other in other_blocks:
            assert np.array_equal(entries.get((other, block), []), case.find_entry_states(other, block))
        exit_states = exits(case.mdp, case.blocks, block)
        expected_exits = sorted(state for other in other_blocks for state in case.find_entry_states(block, other))
        assert exit_states.tolist() == expected_exits
        outcome = block_outcome(case.mdp, case.blocks, block, policy, discount=case.discount)
        local_mdp = block_mdp(case.mdp, case.blocks, block)
        states = np.append(outcome.states, exit_states)
        state_occupancy = mr.occupancy(local_mdp, policy[np.append(states, 0)], discount=case.discount).sum(1)[:-1]
        labels = case.blocks[states]
        expected = {label: state_occupancy[labels == label].sum() for label in set(labels)}
        assert {label: occupancy.mean() for label, occupancy in outcome.occupancy.items()} == pytest.approx(expected)
        assert outcome.values == pytest.approx(case.compute_option_model(policy)[0][outcome.states])


@parametrize_seeds(25)
def test_realized_options_meet_targets_with_both_methods(seed):
    case = create_random_case(seed)
    pair, entry_states = list(entry_sets(case.mdp, case.blocks).items())[-1]
    distribution = case.rng.dirichlet(np.ones(len(entry_states)))

    def compute_mean_outcome(option):
        occupancy, values = compute_dense_outcome(case, option)
        return distribution @ occupancy[entry_states], distribution @ values[entry_states]

    feasible_option = mr.Option.of(case.mdp, case.sample_policy(), case.blocks == pair[1])
    target_occupancy, feasible_value = compute_mean_outcome(feasible_option)
    targets = {block: occupancy for block, occupancy in enumerate(target_occupancy) if block != pair[1]}
    results = [
        realize_option(
            case.mdp, case.blocks, pair, targets, discount=case.discount, entry_law=distribution, method=method
        )
        for method in ("lp", "primal-dual")
    ]
    assert results[0].value == pytest.approx(results[1].value, abs=1e-6)
    for realized in results:
        occupancy, value = compute_mean_outcome(realized.option)
        assert (occupancy >= target_occupancy - 1e-8).all()
        assert value == pytest.approx(realized.value)
        assert value >= feasible_value - 1e-8


@parametrize_seeds(40)
def test_certificate_bounds_hold_with_smallest_alpha_and_beta(seed):
    case = create_random_case(seed, goal=seed % 2 == 0)
    optimal_policy = case.compute_optimal_policy()[0]
    options = {block: [optimal_policy, *policies] for block, policies in case.sample_options().items()}
    min_discount = least_abstract_discount(case.mdp, case.blocks, options, discount=case.discount)
    abstract_discount = case.discount - case.rng.random() * (case.discount - min_discount)
    model = abstract_options(
        case.mdp, case.blocks, options, discount=case.discount, abstract_discount=abstract_discount
    )
    averaged = realizability(case.mdp, case.blocks, model, options, discount=case.discount, averaged=True)
    assert max(averaged.alpha, averaged.beta) < 1e-9
    certificate = certify(case.mdp, case.blocks, model, options, discount=case.discount)
    fit = certificate.realizability
    entries = entry_sets(case.mdp, case.blocks)
    errors = {}
    for key, option in fit.options.items():
        occupancy, values = (array[entries[key[:2]]] for array in compute_dense_outcome(case, option))
        targets = model.targets(key, ground_discount=case.discount)
        alpha = max([0, *(target - occupancy[:, block].min() for block, target in targets.occupancy.items())])
        beta = max(0, (1 - case.discount) * (targets.value - values.min()))
        errors[key] = alpha, beta
    assert [fit.alpha, fit.beta] == pytest.approx(np.max(list(errors.values()), 0), abs=1e-10)
    assert fit.max_alpha_key is None or errors[fit.max_alpha_key][0] == pytest.approx(fit.alpha, abs=1e-10)
    assert fit.max_beta_key is None or errors[fit.max_beta_key][1] == pytest.approx(fit.beta, abs=1e-10)
    assert certificate.abstract_value - certificate.value <= certificate.bound + 1e-8
    assert not certificate.is_admissible or certificate.loss <= certificate.bound + 1e-8


@parametrize_seeds(15)
def test_options_value_matches_chain_over_previous_block_and_state(seed):
    case = create_random_case(seed)
    n_states = len(case.blocks)
    blocks = range(case.blocks.max() + 1)
    previous_blocks = [*blocks, None]
    policies = [case.sample_policy() for _ in previous_blocks]
    transitions = np.zeros((len(previous_blocks), n_states, len(previous_blocks), n_states))
    rewards = []
    for index, policy in enumerate(policies):
        policy_transitions, policy_rewards = case.build_markov_chain(policy)
        rewards.append(policy_rewards)
        for state, next_state in np.ndindex(n_states, n_states):
            next_index = index if case.blocks[state] == case.blocks[next_state] else case.blocks[state]
            transitions[index, state, next_index, next_state] = policy_transitions[state, next_state]
    n_pairs = n_states * len(previous_blocks)
    values = np.linalg.solve(np.eye(n_pairs) - case.discount * transitions.reshape(n_pairs, -1), np.ravel(rewards))
    options = {
        (previous, block): policy
        for previous, policy in zip(previous_blocks, policies, strict=True)
        for block in blocks
    }
    expected = case.mdp.initial @ values[-n_states:]
    assert options_value(case.mdp, case.blocks, options, discount=case.discount) == pytest.approx(expected)


@parametrize_seeds(15)
def test_least_abstract_discount_matches_enumeration_of_options(seed):
    case = create_random_case(seed, max_states=5, max_blocks=2)
    one_hot = np.eye(case.mdp.n_actions)
    entry_states = np.concatenate(list(entry_sets(case.mdp, case.blocks).values()))
    ratios = []
    for actions in np.ndindex(*[case.mdp.n_actions] * len(case.blocks)):
        values, exit_probabilities = case.compute_option_model(one_hot[list(actions)])
        ratios.append(((1 - exit_probabilities.sum(1)) / np.maximum(values, 1))[entry_states].min())
    assert least_abstract_discount(case.mdp, case.blocks, discount=case.discount) == pytest.approx(1 - min(ratios))


@parametrize_seeds(6)
def test_homomorphism_is_admissible_and_exactly_realizable(seed):
    case = create_random_case(seed, max_states=5)
    n_states, n_actions = case.rewards.shape
    # Two copies of each state. The second copy has its actions in reverse order.
    first_copy = np.concatenate([0.3 * case.transitions, 0.7 * case.transitions], 2)
    second_copy = np.concatenate([case.transitions, np.zeros_like(case.transitions)], 2)[:, ::-1]
    mdp = mr.MDP.from_sparse(
        np.concatenate([first_copy, second_copy]).reshape(-1, 2 * n_states),
        np.concatenate([case.rewards, case.rewards[:, ::-1]]),
        np.tile(case.mdp.initial, 2) / 2,
    )
    blocks = np.arange(2 * n_states) % n_states
    action_map = np.repeat([np.arange(n_actions), np.arange(n_actions)[::-1]], n_states, 0)
    assert homomorphism(mdp, blocks, case.mdp, action_map).is_exact
    inexact = homomorphism(mdp, blocks, case.mdp)
    assert inexact.reward_error == pytest.approx(np.abs(case.rewards - case.rewards[:, ::-1]).max())
    assert inexact.transition_error == pytest.approx(np.abs(case.transitions - case.transitions[:, ::-1]).max())
    model = TwoMDP.from_mdp(case.mdp, discount=case.discount)
    options = {block: list(action_map.T) for block in range(n_states)}
    for certificate in (
        certify(mdp, blocks, model, options, discount=case.discount),
        certify(case.mdp, range(n_states), model, discount=case.discount),
    ):
        assert certificate.is_admissible
        assert max(certificate.bound, certificate.loss) < 1e-5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TwoMDP({START_KEY: ({"s": 1}, 0)}, {"s": 1}, 0.9), "must include the self-loop row"),
        (lambda: TwoMDP({START_KEY: ({"x": 2}, 0)}, {"s": 1}, 0.9), "dict of probabilities"),
        (
            lambda: abstract_one(BASE_MODEL, ENTRY_KEY, ({"x": 0.01}, np.nan), ground_discount=0.9),
            "block value must be",
        ),
        (
            lambda: realize_option(EIGHT_ROOMS.mdp, EIGHT_ROOMS.blocks, ("y", "p"), {"p": 0.9}, discount=0.9),
            "blocks other than 'p'",
        ),
        (lambda: abstract_options(create_single_state_mdp(2), [0], {0: [None]}, discount=0.9), "rewards in"),
        (lambda: is_admissible(EIGHT_ROOMS.mdp, EIGHT_ROOMS.abstract.mdp, discount=0.9), "must be a TwoMDP"),
        (lambda: abstract_one(BASE_MODEL, ENTRY_KEY, ({"x": 0.09}, 1), ground_discount=0.9), "too small"),
        (lambda: abstract_one(BASE_MODEL, ENTRY_KEY, ({"x": 0.01}, -1), ground_discount=0.9), r"rewards in \[0, 1\]"),
        (lambda: realize_option(EIGHT_ROOMS.mdp, EIGHT_ROOMS.blocks, ("g", "G"), {}, discount=0.9), "no entry state"),
        (
            lambda: realizability(EIGHT_ROOMS.mdp, EIGHT_ROOMS.blocks, BASE_MODEL, discount=0.9),
            "'s' is not one of the blocks",
        ),
        (
            lambda: certify(
                create_single_state_mdp(2), [0], TwoMDP.from_mdp(create_single_state_mdp(1), discount=0.5), discount=0.5
            ),
            "rewards in",
        ),
    ],
)
def test_invalid_arguments_raise_input_error(call, message):
    with pytest.raises(mr.InputError, match=message):
        call()
