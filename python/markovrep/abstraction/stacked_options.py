"""φ-relative options stacked into policies over all states, and the MDPs whose actions are these options."""

import reprlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markovrep.errors import InputError, LimitError
from markovrep.processes import MDP, Blocks
from markovrep.processes.mdp.blocks import BlocksLike
from markovrep.processes.mdp.goals import add_terminal_transitions
from markovrep.processes.mdp.name_table import NameTable
from markovrep.processes.policies.options import OptionSets, build_ground_policy, build_relative_options
from markovrep.processes.policies.schedule import MAX_TABLE_ENTRIES
from markovrep.support import checks
from markovrep.support.arrays import Array, Bools, Floats, sum_by_group


@dataclass(frozen=True, eq=False)
class StackedOptions:
    """The options of all blocks, as one array.

    Attributes:
        blocks: The partition.
        policies: (options, S, A). `policies[k]` follows each block's kth option, or its last if it has fewer.
        option_mask: (blocks, options). Whether the block has that option.
    """

    blocks: Blocks
    policies: Floats
    option_mask: Bools

    def build_ground_policy(self, choices: Array) -> Floats:
        """Return the (S, A) ground policy that follows option `choices[code]` in each block."""
        policy: Floats = self.policies[choices[self.blocks.codes], np.arange(len(self.blocks.codes))]
        return policy

    def build_option_mdp(self, mdp: MDP) -> MDP:
        """Return the MDP on the ground states whose action k is one step of the kth option."""
        from scipy import sparse

        option_mask = self.option_mask[self.blocks.codes]
        probabilities = self.policies.transpose(1, 0, 2) * option_mask[..., None]
        states, options, actions = np.nonzero(probabilities)
        option_rows = states * option_mask.shape[1] + options
        action_rows = states * mdp.n_actions + actions
        mixing_matrix = sparse.csr_array(
            (probabilities[states, options, actions], (option_rows, action_rows)),
            shape=(option_mask.size, mdp.rewards.size),
        )
        rewards = np.asarray(mixing_matrix @ mdp.rewards.ravel()).reshape(option_mask.shape)
        transitions = mixing_matrix @ mdp.to_sparse()
        return _convert_to_mdp(transitions, np.where(option_mask, rewards, -np.inf), mdp.initial, NameTable())


def stack_options(mdp: MDP, blocks: Blocks, options: OptionSets) -> StackedOptions:
    option_sets = build_relative_options(mdp, blocks, options)
    option_counts = np.array([len(block_options) for block_options in option_sets])
    max_count = option_counts.max()
    if max_count * mdp.rewards.size > MAX_TABLE_ENTRIES:
        raise LimitError(
            f"a block has {max_count:,} options, whose policies over {mdp.n_states:,} states exceed the limit of "
            f"{MAX_TABLE_ENTRIES:,} table entries"
        )
    policies = [
        build_ground_policy(mdp, (block_options[min(index, len(block_options) - 1)] for block_options in option_sets))
        for index in range(max_count)
    ]
    return StackedOptions(blocks, np.array(policies), np.arange(max_count) < option_counts[:, None])


def compute_block_transitions(mdp: MDP, codes: Array, n_blocks: int) -> Any:
    """Return the sparse (S * A, blocks) probabilities of the next block."""
    from scipy import sparse

    coordinates = mdp.compute_entry_rows(), codes[mdp.successors]
    return sparse.csr_array((mdp.probabilities, coordinates), shape=(mdp.rewards.size, n_blocks))


def averaged_mdp(mdp: MDP, blocks: BlocksLike, options: OptionSets, weights: ArrayLike | None = None) -> MDP:
    """Build the abstract MDP of Abel et al. (equation 73).

    Args:
        mdp: The ground MDP.
        blocks: A partition of its states.
        options: A list for each block, of `Option` objects or their policies.
        weights: The non-negative weight of each state in its block's average. Defaults to uniform.

    Returns:
        The MDP whose states are the blocks, and whose action k is one step of the kth option, averaged over the block.

    Raises:
        InputError: If an option or a weight is invalid, or a block has no positive weight.
    """
    partition = Blocks.from_partition(mdp, blocks)
    return build_averaged_mdp(add_terminal_transitions(mdp), stack_options(mdp, partition, options), weights)


def build_averaged_mdp(mdp: MDP, stacked_options: StackedOptions, weights: ArrayLike | None) -> MDP:
    from scipy import sparse

    option_mdp = stacked_options.build_option_mdp(mdp)
    option_mask = stacked_options.option_mask
    blocks = stacked_options.blocks
    normalized_weights = _normalize_weights(blocks, weights)
    states, options = np.nonzero(option_mdp.available)
    block_rows = blocks.codes[states] * option_mdp.n_actions + options
    state_rows = states * option_mdp.n_actions + options
    averaging_matrix = sparse.csr_array(
        (normalized_weights[states], (block_rows, state_rows)), shape=(option_mask.size, option_mdp.rewards.size)
    )
    rewards = np.asarray(averaging_matrix @ option_mdp.rewards.ravel()).reshape(option_mask.shape)
    transitions = averaging_matrix @ compute_block_transitions(option_mdp, blocks.codes, len(blocks))
    initial = sum_by_group(blocks.codes, mdp.initial, len(blocks))
    return _convert_to_mdp(transitions, np.where(option_mask, rewards, -np.inf), initial, NameTable(blocks.labels))


def _normalize_weights(blocks: Blocks, weights: ArrayLike | None) -> Floats:
    """Validate `weights`, and scale them to sum to 1 in each block."""
    n_states = len(blocks.codes)
    state_weights = np.ones(n_states) if weights is None else checks.check_array("weights", weights, np.float64)
    if state_weights.shape != (n_states,) or not (np.isfinite(state_weights) & (state_weights >= 0)).all():
        raise InputError(f"weights must be {n_states:,} finite non-negative numbers; got {reprlib.repr(weights)}")
    block_totals = sum_by_group(blocks.codes, state_weights, len(blocks))
    if not block_totals.all():
        label = blocks.labels[int(block_totals.argmin())]
        raise InputError(f"weights must have a positive entry in each block; all are 0 in block {label!r}")
    normalized_weights: Floats = state_weights / block_totals[blocks.codes]
    return normalized_weights


def _convert_to_mdp(transitions: Any, rewards: Floats, initial: Floats, names: NameTable) -> MDP:
    row_offsets = transitions.indptr.astype(np.int64)
    return MDP(row_offsets, transitions.indices.astype(np.int32), transitions.data, rewards, initial, names=names)
