"""The MDPs of the planning benchmarks, as arrays."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

MOVE_OFFSETS = [(0, 1), (1, 0), (0, -1), (-1, 0)]


class MDPArrays(NamedTuple):
    transitions: sparse.csr_matrix  # (S * A, S)
    rewards: np.ndarray  # (S, A)


def assemble_model(successors: np.ndarray, probabilities: np.ndarray, rewards: np.ndarray) -> MDPArrays:
    """Build a model from (S, A, K) `successors` and broadcastable `probabilities`. Duplicate entries are summed."""
    successor_count = successors.shape[2]
    row_offsets = np.arange(0, successors.size + 1, successor_count, dtype=np.int32)
    data = np.broadcast_to(probabilities, successors.shape).flatten()
    columns = successors.astype(np.int32).ravel()
    transitions = sparse.csr_matrix((data, columns, row_offsets), shape=(rewards.size, len(rewards)))
    transitions.sum_duplicates()
    transitions.eliminate_zeros()
    return MDPArrays(transitions, rewards)


def build_garnet(n_states: int, seed: int, n_actions: int = 4, successor_count: int = 8) -> MDPArrays:
    """A random MDP with uniform successors, Dirichlet probabilities and uniform rewards."""
    rng = np.random.default_rng(seed)
    shape = n_states, n_actions
    successors = rng.integers(n_states, size=(*shape, successor_count), dtype=np.int32)
    probabilities = rng.dirichlet(np.ones(successor_count), shape)
    return assemble_model(successors, probabilities, rewards=rng.random(shape))


def build_absorbing_garnet(n_states: int, seed: int) -> MDPArrays:
    """A random MDP with normal rewards, in which every 1,000th state is absorbing."""
    rng = np.random.default_rng(seed)
    successors = rng.integers(n_states, size=(n_states, 4, 8))
    rewards = rng.normal(size=(n_states, 4))
    absorbing_states = np.arange(0, n_states, 1000)
    successors[absorbing_states] = absorbing_states[:, None, None]
    rewards[absorbing_states] = 0
    return assemble_model(successors, rng.dirichlet(np.ones(8), (n_states, 4)), rewards)


def build_grid(
    side: int, goal: str, seed: int = 0, slip_probability: float = 0.1, step_cost: bool = False
) -> MDPArrays:
    """A square grid with four moves and an absorbing goal.

    Args:
        side: Number of rows and of columns.
        goal: "first", "centre" or "last" state; or "shuffled", which is "last" with the state indices permuted.
        seed: Seed of that permutation.
        slip_probability: Probability of each of the two perpendicular moves.
        step_cost: If True, each step has reward -1. Otherwise entering the goal has reward 1.
    """
    n_states = side * side
    rows, columns = np.divmod(np.arange(n_states, dtype=np.int32), side)
    neighbors = np.column_stack(
        [
            (rows + row_offset).clip(0, side - 1) * side + (columns + column_offset).clip(0, side - 1)
            for row_offset, column_offset in MOVE_OFFSETS
        ]
    )
    goal_state = {"first": 0, "centre": side // 2 * (side + 1)}.get(goal, n_states - 1)
    neighbors[goal_state] = goal_state
    successors = neighbors[:, (np.arange(4)[:, None] + [0, 1, 3]) % 4]
    probabilities = np.array([1 - 2 * slip_probability, slip_probability, slip_probability])
    rewards = -np.ones((n_states, 4)) if step_cost else (successors == goal_state) @ probabilities
    rewards[goal_state] = 0
    if goal == "shuffled":
        permutation = np.random.default_rng(seed).permutation(n_states)
        successors = np.argsort(permutation)[successors[permutation]]
        rewards = rewards[permutation]
    return assemble_model(successors, probabilities, rewards)


def build_queue(capacity: int, arrival_rate: float = 0.3) -> MDPArrays:
    """A queue with four service rates. The cost is linear in the queue's length and quadratic in the rate."""
    lengths = np.arange(capacity + 1)
    service_rates = np.array([0.15, 0.3, 0.45, 0.6])
    successors = (lengths[:, None, None] + np.tile([-1, 0, 1], (4, 1))).clip(0, capacity)
    probabilities = np.column_stack([service_rates, 1 - arrival_rate - service_rates, np.full(4, arrival_rate)])
    costs = 0.01 * lengths[:, None] + 5 * service_rates**2
    return assemble_model(successors, probabilities, -costs)


def build_tandem_queue(capacity: int) -> MDPArrays:
    """Two queues in series, each with two service rates."""
    side = capacity + 1
    states = np.arange(side * side)
    first_lengths, second_lengths = np.divmod(states, side)
    can_transfer = (first_lengths > 0) & (second_lengths < capacity)
    arrival_states = states + side * (first_lengths < capacity)
    transfer_states = states + (1 - side) * can_transfer
    departure_states = states - (second_lengths > 0)
    successors = np.column_stack([arrival_states, transfer_states, departure_states, states])
    service_rates = np.array([[0.15, 0.15], [0.15, 0.35], [0.35, 0.15], [0.35, 0.35]])
    probabilities = np.column_stack([np.full(4, 0.25), service_rates, 0.75 - service_rates.sum(1)])
    costs = 0.01 * (first_lengths + 2 * second_lengths)[:, None] + 3 * (service_rates**2).sum(1)
    return assemble_model(np.repeat(successors[:, None], 4, axis=1), probabilities, -costs)
