"""Planning on dense arrays: transitions (S, A, S), rewards (S, A) and an initial distribution (S,)."""

from itertools import product

import numpy as np

from markovrep.processes.mdp.model import assemble_mdp


def create_random_model(seed):
    """Create an MDP that may have substochastic rows (termination) and unavailable actions (reward -inf)."""
    rng = np.random.default_rng(seed)
    n_states = rng.integers(1, 5)
    n_actions = rng.integers(1, 4)
    shape = n_states, n_actions
    transitions = rng.random((*shape, n_states)) * (rng.random((*shape, n_states)) < 0.5)
    transitions[..., 0] += transitions.sum(2) == 0
    transitions /= transitions.sum(2, keepdims=True)
    if rng.random() < 0.4:
        transitions *= rng.choice([0, 0.5, 1, 1], (*shape, 1))
    rewards = rng.normal(rng.choice([-3, 0, 3]), 1, shape)
    unavailable = rng.random(shape) < 0.2
    unavailable[np.arange(n_states), rng.integers(n_actions, size=n_states)] = False
    transitions[unavailable] = 0
    rewards[unavailable] = -np.inf
    return transitions, rewards, rng.dirichlet(np.ones(n_states))


def build_sparse_mdp(transitions, rewards, initial):
    rewards = np.array(rewards, float)
    matrix = np.array(transitions, float).reshape(rewards.size, -1)
    rows, successors = np.nonzero(matrix)
    return assemble_mdp(rows, successors, matrix[rows, successors], rewards, np.array(initial, float))


def to_dense_transitions(mdp):
    matrix = np.zeros((mdp.rewards.size, mdp.n_states))
    rows = np.repeat(np.arange(len(matrix)), np.diff(mdp.row_offsets))
    np.add.at(matrix, (rows, mdp.successors), mdp.probabilities)
    return matrix.reshape(mdp.n_states, mdp.n_actions, mdp.n_states)


def build_markov_chain(transitions, rewards, policy):
    """Return the (S, S) transitions and (S,) rewards under an (S, A) policy."""
    return np.einsum("sa,sat->st", policy, transitions), (policy * np.where(policy > 0, rewards, 0)).sum(1)


def compute_discounted_values(transitions, rewards, policy, discount):
    chain, chain_rewards = build_markov_chain(transitions, rewards, policy)
    return np.linalg.solve(np.eye(len(chain)) - discount * chain, chain_rewards)


def compute_optimal_discounted_values(transitions, rewards, discount):
    """Return the maximum value of each state over all deterministic policies."""
    policies = product(*(np.eye(len(row))[row > -np.inf] for row in rewards))
    return np.max(
        [compute_discounted_values(transitions, rewards, np.array(policy), discount) for policy in policies], 0
    )


def compute_optimal_finite_horizon_values(transitions, rewards, horizon, discount):
    values = np.zeros(len(rewards))
    for _ in range(horizon):
        values = (rewards + discount * transitions @ values).max(1)
    return values
