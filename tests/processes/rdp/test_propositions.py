"""Propositions 6.1 to 6.4 of the thesis, on random small RDPs."""

from collections import Counter, defaultdict

import pytest

import markovrep as mr
from oracles import histories
from oracles.dense_mdps import to_dense_transitions
from oracles.reference_rdps import create_random_policy, create_random_reference_rdp, parametrize_seeds, to_policy_array


def compute_state_sequence(automaton, first_observation, steps):
    """Apply the Markov transformation, which reads only actions, observations and rewards."""
    states = [automaton.start(first_observation)]
    for _, action, reward, observation, _ in steps[:-1]:
        states.append(automaton.step(states[-1], action, observation, reward))
    return states


@parametrize_seeds(40)
def test_histories_with_equal_state_have_equal_suffix_distribution(seed):
    reference = create_random_reference_rdp(seed, horizon=3)
    automaton = reference.to_rdp().automaton
    suffixes = defaultdict(Counter)
    for p, first_observation, steps in histories.iter_episodes(reference, create_random_policy(reference, seed)):
        trajectory = tuple(step[1:4] for step in steps)
        for t, state in enumerate(compute_state_sequence(automaton, first_observation, steps)):
            suffixes[t, state, first_observation, trajectory[:t]][trajectory[t:]] += p
    suffix_distributions = defaultdict(set)
    for (t, state, *_), weights in suffixes.items():
        total = weights.total()
        suffix_distributions[t, state].add(frozenset((suffix, p / total) for suffix, p in weights.items()))
    assert {len(variants) for variants in suffix_distributions.values()} == {1}


@parametrize_seeds(60)
def test_regular_policy_is_optimal_among_history_dependent_policies(seed):
    reference = create_random_reference_rdp(seed)
    controller = mr.solve(reference.to_rdp()).controller
    assert histories.compute_history_policy_return(reference, controller) == histories.compute_optimal_return(reference)


@parametrize_seeds(40)
def test_transformed_episodes_are_distributed_as_in_associated_mdp(seed):
    reference = create_random_reference_rdp(seed)
    rdp = reference.to_rdp()
    policy = create_random_policy(reference, seed)
    mdp = rdp.to_mdp()
    policy_table = to_policy_array(rdp, policy)
    transitions = to_dense_transitions(mdp)
    path_probabilities = Counter()
    weighted_rewards = Counter()
    for p, first_observation, steps in histories.iter_episodes(reference, policy):
        actions = [rdp.actions.encode_label(step[1]) for step in steps]
        path = tuple(zip(compute_state_sequence(rdp.automaton, first_observation, steps), actions, strict=True))
        for t, step in enumerate(steps):
            path_probabilities[path[: t + 1]] += float(p)
            weighted_rewards[path[: t + 1]] += float(p * step[2])
    for path, probability in path_probabilities.items():
        state_distribution = mdp.initial
        expected = 1.0
        for t, (state, action) in enumerate(path):
            expected *= state_distribution[state] * policy_table[t, state, action]
            state_distribution = transitions[state, action]
        mean_reward = weighted_rewards[path] / probability
        assert (probability, mean_reward) == pytest.approx((expected, mdp.rewards[path[-1]]), abs=1e-12)


@parametrize_seeds(60)
def test_associated_mdp_preserves_policy_and_optimal_values(seed):
    reference = create_random_reference_rdp(seed)
    rdp = reference.to_rdp()
    policy = create_random_policy(reference, seed)
    value = mr.evaluate(rdp.to_mdp(), to_policy_array(rdp, policy), horizon=reference.horizon).value
    assert value == pytest.approx(float(histories.compute_expected_return(reference, policy)), abs=1e-12)
    optimal_value = mr.solve(rdp.to_mdp(), horizon=reference.horizon).value
    assert optimal_value == pytest.approx(float(histories.compute_optimal_return(reference)), abs=1e-12)
