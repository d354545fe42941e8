"""The synchronous product of two processes."""

from typing import Any

import numpy as np

from markovrep.errors import LimitError
from markovrep.processes import RDP
from markovrep.processes.marginals import MAX_MARGINAL_ENTRIES, build_successor_table, compute_row_marginals
from markovrep.processes.process import Process
from markovrep.processes.state_index import StateIndex
from markovrep.support.arrays import Array, Floats, Ints, factorize_rows, sum_by_group
from markovrep.symbols import Alphabet, Label

REWARD_TOLERANCE = 1e-12  # relative; closer rewards are the same symbol


class JointAlphabet:
    """The union of the actions, observations and rewards of two processes. A symbol is an observation or a reward."""

    def __init__(self, first: Process, second: Process) -> None:
        self.actions = Alphabet.from_unordered_labels([*first.actions, *second.actions])
        self.observations = Alphabet.from_unordered_labels([*first.observations, *second.observations])
        rewards = np.unique(np.concatenate([first.outcomes.rewards, second.outcomes.rewards]))
        self.rewards = rewards[np.append(np.diff(rewards) > REWARD_TOLERANCE * np.abs(rewards[1:]), True)]

    def compute_symbol_distributions(self, process: Process) -> tuple[Floats, Floats]:
        """Return the marginal symbol probabilities (states, actions, symbols), and the initial ones (symbols,)."""
        observations = self.observations.encode_labels(process.observations)[process.outcomes.observations]
        reward_indices = np.searchsorted(self.rewards, process.outcomes.rewards)
        observation_marginals = compute_row_marginals(process, observations, len(self.observations))
        reward_marginals = compute_row_marginals(process, reward_indices, len(self.rewards))
        rows = np.hstack([observation_marginals, reward_marginals])
        return self._align_actions(process, rows[:-1], fill_value=0), rows[-1]

    def compute_successors(self, rdp: RDP) -> tuple[Ints, Ints]:
        """Return the next states (states, actions, observations) and the initial states (observations,), or -1."""
        rows = build_successor_table(rdp, self.observations)
        return self._align_actions(rdp, rows[:-1], fill_value=-1), rows[-1]

    def build_transition_matrix(self, process: Process) -> Any:
        """Return the sparse matrix from states to (action, observation, next state). Its last row is the start."""
        from scipy import sparse

        outcomes = process.outcomes
        n_observations = len(self.observations)
        sources, process_actions = np.divmod(outcomes.rows, process.n_actions)
        actions = self.actions.encode_labels(process.actions).astype(np.int64)[process_actions]
        observations = self.observations.encode_labels(process.observations)[outcomes.observations]
        columns = (actions * n_observations + observations) * process.n_states + outcomes.targets
        shape = process.n_states + 1, len(self.actions) * n_observations * process.n_states
        return sparse.csr_array((outcomes.probabilities, (sources, columns)), shape=shape)

    def _align_actions(self, process: Process, rows: Array, fill_value: int) -> Array:
        """Reindex (state, action) `rows` by the joint actions, with `fill_value` for those that `process` lacks."""
        table = np.full((process.n_states, len(self.actions), rows.shape[1]), fill_value, rows.dtype)
        table[:, self.actions.encode_labels(process.actions)] = rows.reshape(process.n_states, process.n_actions, -1)
        return table


class SynchronousProduct:
    """The state pairs that the histories of `truth` reach, in breadth-first order.

    The transitions of both RDPs must be independent of rewards. After a history that has probability 0 under
    `approximation`, its state is -1 and every error is 1.

    Attributes:
        initial_errors: Absolute error of each initial symbol probability, shape (symbols,).
        errors: Absolute error of each symbol probability, shape (pairs, actions, symbols).
        initial_distribution: Probability of each pair at step 0.
        transition_matrix: Sparse matrix from (pair, action) to the next pair, with the probabilities of `truth`.
    """

    def __init__(self, approximation: RDP, truth: RDP, horizon: int | None) -> None:
        from scipy import sparse

        self.joint_alphabet = alphabet = JointAlphabet(approximation, truth)
        approximate_probabilities, approximate_initial = alphabet.compute_symbol_distributions(approximation)
        true_probabilities, true_initial = alphabet.compute_symbol_distributions(truth)
        approximate_successors, approximate_starts = alphabet.compute_successors(approximation)
        true_successors, true_starts = alphabet.compute_successors(truth)
        pair_index = StateIndex(MAX_MARGINAL_ENTRIES // true_probabilities[0].size)

        self._initial_observations = np.flatnonzero(true_starts >= 0)
        self._initial_pairs = _index_pairs(
            pair_index, approximate_starts[self._initial_observations], true_starts[self._initial_observations]
        )
        edge_layers = [(np.zeros(0, np.int64),) * 4]
        n_expanded = 0
        while n_expanded < len(pair_index.states) and len(edge_layers) != horizon:
            approximate_states, true_states = np.array(pair_index.states[n_expanded:]).T
            frontier_indices, actions, observations = np.nonzero(true_successors[true_states] >= 0)
            sources = n_expanded + frontier_indices
            n_expanded = len(pair_index.states)
            approximate_sources = approximate_states[frontier_indices]
            approximate_targets = approximate_successors[approximate_sources, actions, observations]
            approximate_targets[approximate_sources < 0] = -1
            true_targets = true_successors[true_states[frontier_indices], actions, observations]
            targets = _index_pairs(pair_index, approximate_targets, true_targets)
            edge_layers.append((sources, actions, observations, targets))
        self._edges = tuple(map(np.concatenate, zip(*edge_layers, strict=True)))

        approximate_states, true_states = np.array(pair_index.states).T
        n_pairs = len(true_states)
        self.initial_errors: Floats = np.abs(approximate_initial - true_initial)
        self.errors: Floats = np.abs(approximate_probabilities[approximate_states] - true_probabilities[true_states])
        self.errors[approximate_states < 0] = 1
        self.initial_distribution = sum_by_group(self._initial_pairs, true_initial[self._initial_observations], n_pairs)

        sources, actions, observations, targets = self._edges
        n_actions = len(alphabet.actions)
        edge_probabilities = true_probabilities[true_states[sources], actions, observations]
        self.transition_matrix: Any = sparse.csr_array(
            (edge_probabilities, (sources * n_actions + actions, targets)), shape=(n_pairs * n_actions, n_pairs)
        )

    def find_shortest_difference(self, tolerance: float) -> tuple[Label, ...] | None:
        """Return a shortest history after which an error exceeds `tolerance`, or None."""
        if self.initial_errors.max() > tolerance:
            return ()
        mismatches = np.argwhere(self.errors.max(2) > tolerance)
        if len(mismatches) == 0:
            return None
        pair, action = mismatches[0]  # pairs are in breadth-first order, so the first has minimum depth
        sources, actions, observations, targets = self._edges
        # Iterating in reverse maps each pair to the edge that discovered it.
        parent_edges = dict(zip(targets[::-1].tolist(), range(len(targets) - 1, -1, -1), strict=True))
        alphabet = self.joint_alphabet
        reversed_history = [alphabet.actions[action]]
        while pair > self._initial_pairs.max():
            edge = parent_edges[pair]
            reversed_history += [alphabet.observations[observations[edge]], alphabet.actions[actions[edge]]]
            pair = sources[edge]
        initial_observation = self._initial_observations[np.argmax(self._initial_pairs == pair)]
        return (alphabet.observations[initial_observation], *reversed(reversed_history))


def _index_pairs(pair_index: StateIndex, approximate_states: Array, true_states: Array) -> Ints:
    """Return the index of each state pair, and insert new pairs into `pair_index`."""
    representatives, inverse_indices = factorize_rows(approximate_states, true_states)
    pairs = zip(approximate_states[representatives].tolist(), true_states[representatives].tolist(), strict=True)
    try:
        indices = [pair_index[pair] for pair in pairs]
    except LimitError:
        raise LimitError("the product of the two processes has too many state pairs; pass a shorter horizon") from None
    return np.array(indices, np.int64)[inverse_indices]
