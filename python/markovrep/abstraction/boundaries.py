"""Transitions that cross block boundaries."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from markovrep.processes import MDP, Blocks
from markovrep.support.arrays import Floats, Ints, compute_offsets, factorize_rows


@dataclass(frozen=True, eq=False)
class EntrySets:
    """The entry sets of equation 4.4, in CSR form, sorted by source block, target block and state.

    Set i is `states[offsets[i]:offsets[i + 1]]`: the states of block `targets[i]` that are reachable in one step from
    block `sources[i]`.
    """

    sources: Ints
    targets: Ints
    offsets: Ints
    states: Ints

    @staticmethod
    def from_blocks(mdp: MDP, blocks: Blocks) -> EntrySets:
        source_codes = np.repeat(blocks.codes, np.diff(mdp.row_offsets[:: mdp.n_actions]))
        crossing_indices = np.flatnonzero(source_codes != blocks.codes[mdp.successors])
        sources = source_codes[crossing_indices].astype(np.int64)
        states = mdp.successors[crossing_indices].astype(np.int64)
        unique_indices = factorize_rows(sources, blocks.codes[states], states)[0]
        sources = sources[unique_indices]
        states = states[unique_indices]
        targets = blocks.codes[states].astype(np.int64)
        first_indices, set_indices = factorize_rows(sources, targets)
        offsets = compute_offsets(np.bincount(set_indices))
        return EntrySets(sources[first_indices], targets[first_indices], offsets, states)


def split_transition_matrix(mdp: MDP, blocks: Blocks, policy: Floats) -> tuple[Any, Any]:
    """Split the sparse (S, S) transition matrix of `policy` into its within-block and cross-block parts."""
    from scipy import sparse

    rows = mdp.compute_entry_rows()
    probabilities = policy.ravel()[rows] * mdp.probabilities
    states = rows // mdp.n_actions
    is_within_block = blocks.codes[states] == blocks.codes[mdp.successors]
    is_possible = probabilities > 0

    def build_matrix(mask: Any) -> Any:
        coordinates = states[mask], mdp.successors[mask]
        return sparse.csr_array((probabilities[mask], coordinates), shape=(mdp.n_states, mdp.n_states))

    return build_matrix(is_within_block & is_possible), build_matrix(~is_within_block & is_possible)


def remove_cross_block_transitions(mdp: MDP, blocks: Blocks) -> MDP:
    """Return the disjoint union of the block MDPs, in which leaving a block terminates the episode."""
    is_within_block = blocks.codes[mdp.compute_entry_rows() // mdp.n_actions] == blocks.codes[mdp.successors]
    row_offsets = compute_offsets(is_within_block)[mdp.row_offsets]
    return MDP(
        row_offsets, mdp.successors[is_within_block], mdp.probabilities[is_within_block], mdp.rewards, mdp.initial
    )
