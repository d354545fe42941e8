from enum import StrEnum

import numpy as np
import pytest

import markovrep as mr
from markovrep import InputError, LimitError, domains
from oracles import dense_mdps, histories
from oracles.reference_rdps import (
    create_random_policy,
    create_random_reference_rdp,
    create_uniform_policy,
    parametrize_seeds,
    to_policy_array,
)

MASKED_MDP = dense_mdps.build_sparse_mdp([[[1, 0], [0, 1]], [[0, 1], [0, 0]]], [[0, 1], [2, -np.inf]], [1, 0])


class HistoryHashPolicy:
    """A non-regular policy: its action depends on a hash of the entire history, including rewards."""

    def __init__(self, reference):
        self.reference = reference

    def start(self, observation):
        return next(state for _, state, emitted in self.reference.starts if emitted == observation), 0

    def action(self, memory):
        state, digest = memory
        choices = list(self.reference.table[state])
        return choices[digest % 7 % len(choices)]

    def update(self, memory, action, observation, reward):
        state, digest = memory
        outcomes = self.reference.table[state][action]
        target = next(
            successor
            for _, successor, *emitted in outcomes
            if emitted == [observation, reward] and successor is not mr.END
        )
        return target, 31 * digest + int(reward) + 5 * len(observation)


@pytest.mark.parametrize("discount", [0, 0.5, 1])
@parametrize_seeds(25)
def test_value_and_occupancy_match_history_enumeration(discount, seed):
    reference = create_random_reference_rdp(seed)
    rdp = reference.to_rdp()
    policy = create_random_policy(reference, seed)
    table = to_policy_array(rdp, policy)
    expected = np.zeros(table.shape)
    for (step, state, action), probability in histories.compute_visit_probabilities(reference, policy).items():
        index = step, rdp.states.encode_label(state), rdp.actions.encode_label(action)
        expected[index] = probability * discount**step
    assert mr.occupancy(rdp, table, discount=discount) == pytest.approx(expected, abs=1e-12)
    value = float(histories.compute_expected_return(reference, policy, discount))
    assert mr.evaluate(rdp, table, discount=discount).value == pytest.approx(value, abs=1e-12)


@parametrize_seeds(25)
def test_default_policy_is_uniform_over_available_actions(seed):
    reference = create_random_reference_rdp(seed)
    expected = float(histories.compute_expected_return(reference, create_uniform_policy(reference)))
    assert mr.evaluate(reference.to_rdp()).value == pytest.approx(expected, abs=1e-12)


@parametrize_seeds(40)
def test_history_dependent_policy_value_matches_history_enumeration(seed):
    reference = create_random_reference_rdp(seed, horizon=4)
    evaluation = mr.evaluate(reference.to_rdp(), HistoryHashPolicy(reference), discount=0.5)
    expected = histories.compute_history_policy_return(reference, HistoryHashPolicy(reference), 0.5)
    assert evaluation.value == pytest.approx(expected, abs=1e-12)
    assert evaluation.values is None


@pytest.mark.parametrize("discount", [0, 0.6, 0.999])
@parametrize_seeds(30)
def test_infinite_horizon_values_and_occupancy_match_linear_solve(discount, seed):
    transitions, rewards, initial = model = dense_mdps.create_random_model(seed)
    weights = np.random.default_rng(seed).uniform(0.1, 1, rewards.shape) * (rewards > -np.inf)
    mdp = dense_mdps.build_sparse_mdp(*model)
    policy = weights / weights.sum(1, keepdims=True)
    values = dense_mdps.compute_discounted_values(transitions, rewards, policy, discount)
    assert mr.evaluate(mdp, policy, discount=discount).values == pytest.approx(values, rel=1e-9)
    transition_matrix, _ = dense_mdps.build_markov_chain(transitions, rewards, policy)
    visits = initial @ np.linalg.inv(np.eye(len(initial)) - discount * transition_matrix)
    assert mr.occupancy(mdp, policy, discount=discount) == pytest.approx((1 - discount) * visits[:, None] * policy)


def test_slowly_mixing_chain_value_matches_closed_form():
    n_states = 1000
    discount = 0.9999
    identity = np.eye(n_states)
    cycle = dense_mdps.build_sparse_mdp(np.roll(identity, 1, 1)[:, None], identity[:, -1:], identity[0])
    expected = discount ** (n_states - 1) / (1 - discount**n_states)
    assert mr.evaluate(cycle, discount=discount).value == pytest.approx(expected)


def test_policy_formats_agree_and_last_step_policy_repeats():
    for policy in ([1, 0], [[0, 1], [1, 0]], [[[0, 1], [1, 0]]], mr.solve(MASKED_MDP, horizon=4).schedule):
        assert mr.evaluate(MASKED_MDP, policy, horizon=4).values.tolist() == [7, 8]
    assert mr.evaluate(MASKED_MDP, [[[1, 0], [1, 0]], [[0, 1], [1, 0]]], horizon=4).value == 5


@pytest.mark.parametrize("function", [mr.evaluate, mr.occupancy])
@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ([0, 1], "in state 1"),
        ([2, 0], "in state 0"),
        ([0.5, 0], "in state 0"),
        ([[0.5, 0.4], [1, 0]], r"in state 0 is \[0.5 0.4\]"),
        ([[1.5, -0.5], [1, 0]], "in state 0"),
        ([[1, 0], [np.nan, 0]], "in state 1"),
        ([0, 0, 0], r"must be \(2,\)"),
        (0, r"must be \(2,\)"),
        (["left", "left"], "action numbers or probabilities"),
        ([[[1, 0], [1, 0]]] * 2, "needs a horizon"),
    ],
)
def test_invalid_policy_raises_input_error(function, policy, message):
    with pytest.raises(InputError, match=message):
        function(MASKED_MDP, policy, discount=0.5)


def test_history_dependent_policy_in_mdp_raises_input_error():
    rdp = domains.cheese()
    with pytest.raises(InputError, match="requires an RDP"):
        mr.evaluate(rdp.to_mdp(), mr.solve(rdp).controller, horizon=3)


def test_oversized_occupancy_table_raises_limit_error():
    with pytest.raises(LimitError, match="1,000,000,000 steps by 2 states"):
        mr.occupancy(MASKED_MDP, horizon=10**9)


def test_user_defined_policy_receives_its_own_action_object():
    maze = mr.domains.cheese(4)
    direction = StrEnum("Direction", {action.upper(): action for action in maze.actions})
    received = []

    class NorthPolicy:
        def start(self, observation):
            return 0

        def action(self, memory):
            return direction.NORTH

        def update(self, memory, action, observation, reward):
            received.append(action)
            return 0

    mr.evaluate(maze, NorthPolicy())
    assert received
    assert all(action is direction.NORTH for action in received)
