"""Numerical checks of the thesis's statements that span several functions. docs/papers.md lists every statement."""

import math

import numpy as np
import pytest
from scipy.stats import entropy

import markovrep as mr
from markovrep import theory
from markovrep.abstraction import biased_solution, block_mdp, block_outcome, exits, option_model, policy_loss, potential
from oracles.partitioned_mdps import create_random_case
from oracles.pomdps import create_random_dense_pomdp
from oracles.reference_rdps import parametrize_seeds


def sample_deterministic_policy(case):
    return np.eye(case.mdp.n_actions)[case.sample_policy().argmax(1)]


def compute_block_occupancies(case, policy, block):
    """Return the block MDP's states except the sink, and its state occupancies from each state of `block`."""
    inside = np.flatnonzero(case.blocks == block)
    states = np.append(inside, exits(case.mdp, case.blocks, block))
    block_mdps = (block_mdp(case.mdp, case.blocks, block, start) for start in np.eye(len(inside)))
    visits = [mr.occupancy(mdp, policy[np.append(states, 0)], discount=case.discount).sum(1) for mdp in block_mdps]
    return states, np.array(visits)


@parametrize_seeds(10)
def test_potential_equals_abstract_optimal_value_of_block(seed):
    ground = create_random_case(seed)
    abstract = create_random_case(seed + 1)
    blocks = ground.rng.integers(len(abstract.blocks), size=len(ground.blocks))
    potentials = potential(ground.mdp, blocks, mr.solve(abstract.mdp, discount=abstract.discount, tol=1e-9))
    assert potentials == pytest.approx(abstract.compute_optimal_policy()[1][blocks], abs=1e-8)


@parametrize_seeds(15)
def test_option_value_in_goal_mdp_matches_exit_time_distribution(seed):
    case = create_random_case(seed, goal=True)
    policy = case.sample_policy()
    values = case.compute_optimal_policy()[1]
    exit_distributions = case.compute_exit_distributions(policy, 300)
    is_goal = case.blocks == case.blocks[-1]
    expected = case.discount ** np.arange(len(exit_distributions)) @ (
        exit_distributions @ (is_goal + case.discount * values)
    )
    for block in set(case.blocks):
        model = option_model(case.mdp, mr.Option.of(case.mdp, policy, case.blocks == block), discount=case.discount)
        assert model.rewards + model.transitions @ values[model.exits] == pytest.approx(expected[model.states])


@parametrize_seeds(15)
def test_biased_policy_loss_is_within_bound(seed):
    case = create_random_case(seed, goal=True)
    shaping = 3 * case.rng.random(case.blocks.max() + 1)[case.blocks]
    policy = biased_solution(case.mdp, shaping, discount=case.discount, horizon=2).policy
    _, optimal_values = case.compute_optimal_policy()
    policy_values = case.compute_policy_values(np.eye(case.mdp.n_actions)[policy])
    loss = case.mdp.initial @ (optimal_values - policy_values)
    assert loss <= policy_loss(case.mdp, case.blocks, policy, discount=case.discount).bound + 1e-9


@parametrize_seeds(10)
def test_option_value_is_linear_in_block_occupancy(seed):
    case = create_random_case(seed)
    option = sample_deterministic_policy(case)
    exit_values = case.compute_policy_values(case.sample_policy())
    rewards, exit_probabilities = case.compute_option_model(option)
    for block in set(case.blocks):
        states, visits = compute_block_occupancies(case, option, block)
        inside = case.blocks == block
        state_rewards = np.where(inside, case.build_markov_chain(option)[1], exit_values)[states]
        expected = (rewards + exit_probabilities @ exit_values)[inside]
        assert visits[:, :-1] @ state_rewards / (1 - case.discount) == pytest.approx(expected)


@parametrize_seeds(15)
def test_option_value_difference_is_bounded_by_occupancy_and_reward_differences(seed):
    case = create_random_case(seed)
    first = sample_deterministic_policy(case)
    second = np.vstack([np.roll(first[:1], 1), first[1:]])
    alpha = max(
        np.abs(compute_block_occupancies(case, first, block)[1] - compute_block_occupancies(case, second, block)[1])
        .sum(1)
        .max()
        for block in set(case.blocks)
    )
    beta = np.abs(case.build_markov_chain(first)[1] - case.build_markov_chain(second)[1]).max()
    effective_horizon = 1 / (1 - case.discount)
    value_difference = np.abs(case.compute_policy_values(first) - case.compute_policy_values(second)).max()
    assert value_difference <= (alpha + beta) * effective_horizon**2 + alpha * effective_horizon**3


@parametrize_seeds(10)
def test_exit_occupancy_is_fixed_fraction_of_occupancy_outside_block(seed):
    case = create_random_case(seed)
    policy = case.sample_policy()
    for block in set(case.blocks):
        occupancies = dict(block_outcome(case.mdp, case.blocks, block, policy, discount=case.discount).occupancy)
        outside = 1 - occupancies.pop(block)
        assert sum(occupancies.values()) == pytest.approx((1 - case.discount) * outside, abs=1e-10)
        assert compute_block_occupancies(case, policy, block)[1][:, -1] == pytest.approx(
            case.discount * outside, abs=1e-8
        )


def test_observability_bound_holds_for_interior_priors():
    pomdp = mr.POMDP.from_arrays(
        [[[0.7, 0.3], [0.3, 0.7]]], [[0.9, 0.1], [0.1, 0.9]], [[0], [1]], [0.5, 0.5], observed_start=True
    )
    cover = pomdp.cover(max_states=7)
    error = theory.approximation_error(cover.to_rdp(), pomdp, horizon=8)
    assert 0 < error <= theory.cover_guarantee(cover).from_observability < 1


@parametrize_seeds(15)
def test_prediction_contracts_kl_divergence_by_mixing_rate(seed):
    pomdp = create_random_dense_pomdp(seed, density=1).to_pomdp()
    pair = np.random.default_rng(seed).dirichlet(np.ones(pomdp.n_states), (2, 50))
    for action in pomdp.actions:
        predicted_divergences = entropy(*(pomdp.predict(beliefs, action) for beliefs in pair), axis=1)
        assert (predicted_divergences <= (1 - theory.mixing_rate(pomdp)) * entropy(*pair, axis=1) + 1e-12).all()


def build_recall_rdp():
    """Return an RDP that rewards a second action equal to the first observation. It has 2 minimal states per step."""

    def list_outcomes(state, action):
        time, cue = state
        return [(1, (time + 1, cue), "dark", float(time == 1 and action == cue))]

    return mr.RDP.explore([(0.5, (0, cue), cue) for cue in "ab"], list_outcomes, "ab", 2)


@pytest.mark.parametrize("seed", range(3))
def test_adact_h_finds_minimal_rdp_at_its_sample_complexity_bound(seed):
    rdp = build_recall_rdp()
    analysis = theory.analyze(rdp, delta=0.05)
    sizes = analysis.sizes
    episodes = rdp.simulate(int(analysis.adact_h_episodes), seed=seed)
    test_delta = 0.05 / (2 * sizes.n_states**2 * sizes.n_actions * sizes.n_observations)
    automaton = mr.learn_automaton(episodes, "adact-h", delta=test_delta)
    second_states = [{automaton.step(automaton.start(cue), action, "dark") for action in "ab"} for cue in "ab"]
    assert (automaton.n_states, [len(states) for states in second_states]) == (5, [1, 1])
    assert second_states[0] != second_states[1]


@pytest.mark.parametrize("seed", range(3))
def test_regorl_is_epsilon_optimal_at_its_sample_complexity_bound(seed):
    rdp = build_recall_rdp()
    n_episodes = theory.analyze(rdp, delta=0.05, epsilon=0.25).regorl_episodes
    result = mr.regorl(rdp.simulate(math.ceil(n_episodes), seed=seed), 0.25, 0.05)
    assert mr.evaluate(rdp, result.policy).value >= 1 - 0.25
