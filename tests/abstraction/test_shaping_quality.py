"""Tests of the measures of an abstraction in section 3.5."""

import itertools

import gymnasium
import numpy as np
import pytest
from hypothesis import example

import markovrep as mr
from markovrep.abstraction import (
    exploration_loss,
    goal_states,
    option_fit,
    policy_loss,
    similarity,
    value_approximation,
)
from oracles.partitioned_mdps import create_random_case
from oracles.reference_rdps import parametrize_seeds


@parametrize_seeds(60)
@example(seed=265)  # a terminal state that no transition enters is in a block with a non-terminal state
def test_policy_loss_bound_holds_and_terms_match_definitions(seed):
    case = create_random_case(seed, goal=True)
    optimal_policy, optimal_values = case.compute_optimal_policy()
    n_blocks = case.blocks.max() + 1
    policy = optimal_policy + case.rng.choice([0.001, 0.1, 1]) * (case.sample_policy() - optimal_policy)
    result = policy_loss(case.mdp, case.blocks, policy, discount=case.discount)
    entry_sets = [case.find_entry_states(*pair) for pair in itertools.permutations(range(n_blocks), 2)]
    expected_nu = max(np.ptp(optimal_values[states]) / 2 for states in entry_sets if len(states))
    assert result.value_approximation == pytest.approx(expected_nu, abs=1e-8)
    exit_gaps = case.compute_exit_distributions(optimal_policy) - case.compute_exit_distributions(policy)
    expected_xi = np.abs(exit_gaps @ np.eye(n_blocks)[case.blocks]).max()
    assert similarity(case.mdp, case.blocks, optimal_policy, policy) == pytest.approx(expected_xi, abs=1e-9)
    assert result.loss == pytest.approx((optimal_values - case.compute_policy_values(policy)).max(), abs=1e-8)
    assert result.loss <= result.bound + 1e-9
    assert result.bound == pytest.approx(
        2 * n_blocks * (result.similarity + case.discount * result.value_approximation) / (1 - case.discount) ** 2
    )


@pytest.mark.parametrize("problem", [mr.domains.four_rooms(), mr.domains.eight_rooms()])
def test_value_approximation_is_zero_for_single_cell_doorways(problem):
    assert value_approximation(problem.mdp, problem.blocks, discount=0.98) == 0


def test_goal_states_excludes_unrewarded_terminal_states():
    mdp = mr.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"))
    assert np.flatnonzero(goal_states(mdp)).tolist() == [15]
    assert goal_states(mdp.with_rewards(mdp.rewards / 2)) is None
    assert goal_states(create_random_case(0).mdp) is None


def test_policy_loss_rejects_mdp_that_violates_assumptions():
    mdp = mr.MDP.from_sparse([[0, 1], [0, 1]], [[1], [0]])
    with pytest.raises(mr.InputError, match="contains both goal states and non-terminal states"):
        policy_loss(mdp, ["one", "one"], None, discount=0.9)
    with pytest.raises(mr.InputError, match="must be a goal MDP"):
        policy_loss(mdp.with_rewards(2), [0, 1], None, discount=0.9)


@parametrize_seeds(20)
def test_exploration_loss_uses_potential_as_value_at_truncation(seed):
    case = create_random_case(seed, goal=True)
    n_states = len(case.blocks)
    potential = case.rng.random(n_states)

    def compute_q_values(values):
        return case.rewards + case.discount * case.transitions @ values

    optimal_values = np.zeros(n_states)
    biased_values = np.where(case.mdp.terminal, 0, potential)
    policy_values = np.zeros(n_states)
    for _ in range(3):
        biased_q_values = compute_q_values(biased_values)
        optimal_values = compute_q_values(optimal_values).max(1)
        biased_values = biased_q_values.max(1)
        policy_values = compute_q_values(policy_values)[np.arange(n_states), biased_q_values.argmax(1)]
    losses = [exploration_loss(case.mdp, potential, discount=case.discount, horizon=horizon) for horizon in (3, 400)]
    assert losses == pytest.approx([case.mdp.initial @ (optimal_values - policy_values), 0], abs=1e-9)


def test_policy_loss_accepts_unreachable_terminal_state_in_any_block():
    mdp = mr.MDP.from_sparse([[0, 0, 1], [0, 1, 0], [0, 0, 1]], [[1], [0], [0]])
    blocks = ["room", "room", "goal"]
    assert policy_loss(mdp, blocks, None, discount=0.9).loss == pytest.approx(0, abs=1e-9)
    assert option_fit(mdp, blocks, {"room": [None]}, "duration", discount=0.9).bound == 0
