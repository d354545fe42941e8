"""Undiscounted objectives on dense arrays, by enumeration of all deterministic policies."""

from itertools import product

import numpy as np


def create_random_model(seed, signs=(-1, 0, 0)):
    """Return `(transitions, rewards)`, with probabilities that are multiples of 1/8.

    With the default `signs`, most rewards are 0, so ties and zero-reward cycles are frequent. An action that can
    terminate may have a positive reward.
    """
    rng = np.random.default_rng(seed)
    n_states = rng.integers(2, 6)
    n_actions = rng.integers(1, 4)
    transitions = np.zeros((n_states, n_actions, n_states + 1))
    rewards = np.zeros((n_states, n_actions))
    for state, action in np.ndindex(rewards.shape):
        can_terminate = rng.random() < 0.3
        successors = rng.integers(n_states, size=rng.integers(0 if can_terminate else 1, 3))
        if can_terminate:
            successors = np.append(successors, n_states)
        successor_count = len(successors)
        weights = 1 + rng.multinomial(8 - successor_count, [1 / successor_count] * successor_count)
        np.add.at(transitions[state, action], successors, weights / 8)
        rewards[state, action] = rng.integers(1, 4) * rng.choice([-1, 0, 1] if can_terminate else signs)
    unavailable = rng.random(rewards.shape) < 0.15
    unavailable[np.arange(n_states), rng.integers(n_actions, size=n_states)] = False
    transitions[unavailable] = 0
    rewards[unavailable] = -np.inf
    return transitions[..., :-1], rewards


def iter_deterministic_policies(rewards):
    return map(np.array, product(*(np.flatnonzero(row > -np.inf) for row in rewards)))


def compute_reachability(chain):
    """Return the reflexive transitive closure of the (S, S) transition matrix `chain`."""
    return np.linalg.matrix_power(np.eye(len(chain)) + (chain > 0), len(chain)) > 0


def find_recurrent_states(chain):
    reachable = compute_reachability(chain)
    can_terminate = (reachable & (chain.sum(1) < 1 - 1e-9)).any(1)
    return (reachable <= reachable.T).all(1) & ~can_terminate


def compute_chain_total_reward(chain, rewards):
    """Return the expected total reward, or NaN where a recurrent state with a nonzero reward is reachable."""
    recurrent = find_recurrent_states(chain)
    values = np.linalg.solve(np.eye(len(rewards)) - chain * ~recurrent[:, None], rewards * ~recurrent)
    return np.where((compute_reachability(chain) & recurrent & (rewards != 0)).any(1), np.nan, values)


def compute_total_reward(transitions, rewards, policy):
    states = np.arange(len(policy))
    return compute_chain_total_reward(transitions[states, policy], rewards[states, policy])


def compute_reach_probability(transitions, target, policy):
    chain = transitions[np.arange(len(policy)), policy] * ~target[:, None]
    return compute_chain_total_reward(chain, target.astype(float))


def compute_total_reward_until_target(transitions, rewards, target, policy):
    """Return the expected reward before `target`, or NaN where `target` is reached with probability below 1."""
    values = compute_total_reward(transitions * ~target[:, None, None], np.where(target[:, None], 0, rewards), policy)
    return np.where(compute_reach_probability(transitions, target, policy) > 1 - 1e-9, values, np.nan)


def maximize_over_policies(compute_values, rewards):
    """Return the maximum of `compute_values(policy)` in each state, with NaN treated as minus infinity."""
    values = [np.nan_to_num(compute_values(policy), nan=-np.inf) for policy in iter_deterministic_policies(rewards)]
    return np.max(values, 0)


def compute_max_average_reward(transitions, rewards):
    """Return the maximum gain over all policies and recurrent classes that contain a nonzero reward."""
    states = np.arange(len(rewards))
    gains = [-np.inf]
    for policy in iter_deterministic_policies(rewards):
        chain = transitions[states, policy]
        chain_rewards = rewards[states, policy]
        limiting_matrix = np.linalg.matrix_power((chain + np.eye(len(states))) / 2, 2**14)
        gains += list((limiting_matrix @ chain_rewards)[find_recurrent_states(chain) & (chain_rewards != 0)])
    return max(gains)
