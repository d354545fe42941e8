"""The entry states, exit states and block MDP of one block, from chapter 4 of Cipollone's thesis."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from markovrep.abstraction.boundaries import EntrySets
from markovrep.errors import InputError
from markovrep.processes import MDP, Blocks
from markovrep.processes.mdp.blocks import BlocksLike
from markovrep.processes.mdp.construction import parse_initial_distribution
from markovrep.processes.mdp.goals import add_terminal_transitions
from markovrep.processes.mdp.model import assemble_mdp
from markovrep.processes.mdp.name_table import NameTable
from markovrep.support.arrays import Ints, expand_row_lengths, select_csr_rows
from markovrep.symbols import Alphabet, Label

SINK_LABEL = "sink"


def entry_sets(mdp: MDP, blocks: BlocksLike) -> dict[tuple[Label, Label], Ints]:
    """Find the states through which each block is entered from each other block (equation 4.4).

    Args:
        mdp: The ground MDP.
        blocks: A partition of its states.

    Returns:
        The sorted state indices for each (previous block, block). The previous block of an initial state is `None`.

    Raises:
        InputError: If a block has the label `None`.
    """
    partition = Blocks.from_partition(mdp, blocks)
    labels = partition.labels
    if None in labels:
        raise InputError("blocks must not have the label None, which denotes the previous block of an initial state")
    entries = EntrySets.from_blocks(add_terminal_transitions(mdp), partition)
    initial_states = np.flatnonzero(mdp.initial)
    initial_codes = partition.codes[initial_states]
    states_by_pair: dict[tuple[Label, Label], Ints] = {
        (None, labels[code]): initial_states[initial_codes == code] for code in np.unique(initial_codes)
    }
    state_groups = np.split(entries.states, entries.offsets[1:-1])
    for source, target, states in zip(entries.sources, entries.targets, state_groups, strict=False):
        states_by_pair[labels[source], labels[target]] = states
    return states_by_pair


def exits(mdp: MDP, blocks: BlocksLike, block: Label) -> Ints:
    """Find the states outside `block` that are reachable from it in one step.

    Args:
        mdp: The ground MDP.
        blocks: A partition of its states.
        block: The label of a block.

    Returns:
        The sorted state indices.
    """
    block_states = Blocks.from_partition(mdp, blocks).get_states_by_label(block)
    return BlockSubgraph.from_states(add_terminal_transitions(mdp), block_states).exit_states


def block_mdp(mdp: MDP, blocks: BlocksLike, block: Label, start: ArrayLike | None = None) -> MDP:
    """Build the block MDP of Definition 4.1, in which every exit state leads to an absorbing sink.

    Args:
        mdp: The ground MDP.
        blocks: A partition of its states.
        block: The label of a block.
        start: The initial distribution over the block's states. Defaults to uniform.

    Returns:
        An MDP whose states are those of `block`, then its `exits`, then the sink, which is named `("sink",)`.
    """
    block_states = Blocks.from_partition(mdp, blocks).get_states_by_label(block)
    return BlockSubgraph.from_states(add_terminal_transitions(mdp), block_states).to_mdp(start)


class BlockSubgraph(NamedTuple):
    """The transitions that start in one block.

    Attributes:
        ground_mdp: The MDP that contains the block.
        block_states: The block's state indices.
        transition_indices: The index of each transition in `ground_mdp.successors`.
        local_rows: The (state, action) row of each transition, with states indexed within the block.
        exit_states: The successors outside the block, sorted.
    """

    ground_mdp: MDP
    block_states: Ints
    transition_indices: Ints
    local_rows: Ints
    exit_states: Ints

    @staticmethod
    def from_states(mdp: MDP, block_states: Ints) -> BlockSubgraph:
        rows = (block_states[:, None] * mdp.n_actions + np.arange(mdp.n_actions)).ravel()
        transition_indices, row_lengths = select_csr_rows(mdp.row_offsets, rows)
        local_rows = expand_row_lengths(row_lengths)
        exit_states = np.setdiff1d(mdp.successors[transition_indices], block_states).astype(np.int64)
        return BlockSubgraph(mdp, block_states, transition_indices, local_rows, exit_states)

    def to_mdp(self, start: ArrayLike | None) -> MDP:
        mdp = self.ground_mdp
        states = np.append(self.block_states, self.exit_states)
        sink_state = len(states)
        n_added_states = len(self.exit_states) + 1
        rows_to_sink = np.arange(len(self.block_states) * mdp.n_actions, (sink_state + 1) * mdp.n_actions)
        order = np.argsort(states)
        successors = order[np.searchsorted(states, mdp.successors[self.transition_indices], sorter=order)]
        initial = parse_initial_distribution(start, NameTable(), len(self.block_states))
        state_names = Alphabet((*map(mdp.names.get_state_name, states.tolist()), (SINK_LABEL,)))
        return assemble_mdp(
            np.append(self.local_rows, rows_to_sink),
            np.append(successors, np.full(len(rows_to_sink), sink_state)),
            np.append(mdp.probabilities[self.transition_indices], np.ones(len(rows_to_sink))),
            np.pad(mdp.rewards[self.block_states], ((0, n_added_states), (0, 0))),
            np.pad(initial, (0, n_added_states)),
            names=NameTable(state_names, mdp.names.actions),
        )
