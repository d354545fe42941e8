"""Sparse MDPs whose structures favor different solvers, and exact policy iteration on them."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve


def build_sparse_model(successors, probabilities, rewards):
    rows = np.repeat(np.arange(rewards.size), successors.shape[2])
    entries = np.broadcast_to(probabilities, successors.shape).ravel(), (rows, successors.ravel())
    return sparse.csr_array(entries, shape=(rewards.size, len(rewards))), rewards


def create_random_model(seed, n_states=200, n_actions=3, width=4, absorbing_probability=0.0, mask_probability=0.0):
    """Create an MDP with `width` successors per row.

    `absorbing` is the probability that a state is absorbing, and `masked` that a nonzero action is unavailable.
    """
    rng = np.random.default_rng(seed)
    shape = n_states, n_actions
    successors = rng.integers(n_states, size=(*shape, width))
    rewards = rng.normal(0, 1, shape)
    absorbing_states = np.flatnonzero(rng.random(n_states) < absorbing_probability)
    successors[absorbing_states] = absorbing_states[:, None, None]
    rewards[absorbing_states] = rng.choice([-1, 0, 0, 0.5], (len(absorbing_states), 1))
    rewards[:, 1:][rng.random((n_states, n_actions - 1)) < mask_probability] = -np.inf
    return build_sparse_model(successors, rng.dirichlet(np.ones(width), shape), rewards)


def create_grid_model(seed, side=24, direction_probabilities=(0.8, 0.1, 0, 0.1), step_reward=0.0, n_pits=0):
    """Create a grid with permuted state indices.

    State 0 is the goal, with reward 1 on entry. It and the pits, states 1 to `n_pits`, are absorbing.
    """
    n_states = side * side
    state_grid = np.random.default_rng(seed).permutation(n_states).reshape(side, side)
    padded = np.pad(state_grid, 1, "edge")
    shifted_grids = [padded[1:-1, 2:], padded[2:, 1:-1], padded[1:-1, :-2], padded[:-2, 1:-1]]
    neighbors = np.empty((n_states, 4), int)
    neighbors[state_grid.ravel()] = np.stack(shifted_grids, 2).reshape(n_states, 4)
    neighbors[: 1 + n_pits] = np.arange(1 + n_pits)[:, None]
    successors = neighbors[:, (np.arange(4)[:, None] + np.arange(4)) % 4]
    rewards = step_reward + (successors == 0) @ np.array(direction_probabilities)
    rewards[: 1 + n_pits] = 0
    return build_sparse_model(successors, direction_probabilities, rewards)


def create_queue_model(capacity=300, holding_cost=0.1):
    """Create a queue whose actions are service rates. `holding` is the cost per job and step."""
    lengths = np.arange(capacity + 1)
    service_rates = np.array([0.125, 0.25, 0.5])
    successors = (lengths[:, None, None] + np.tile([-1, 0, 1], (3, 1))).clip(0, capacity)
    probabilities = np.stack([service_rates, 0.75 - service_rates, [0.25] * 3], 1)
    return build_sparse_model(successors, probabilities, -holding_cost * lengths[:, None] - 9 * service_rates**2)


def compute_policy_values(model, policy, discount):
    matrix, rewards = model
    rows = np.arange(len(rewards)) * rewards.shape[1] + policy
    return spsolve(sparse.csc_array(sparse.eye_array(len(rows)) - discount * matrix[rows]), rewards.ravel()[rows])


def compute_optimal_values(model, discount):
    matrix, rewards = model
    values = compute_policy_values(model, rewards.argmax(1), discount)
    while True:
        greedy_policy = (rewards + discount * (matrix @ values).reshape(rewards.shape)).argmax(1)
        next_values = compute_policy_values(model, greedy_policy, discount)
        if next_values.sum() <= values.sum():
            return values
        values = next_values
