"""Multi-step models of options: discounted rewards, exit distributions and block occupancies."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from markovrep import _core
from markovrep.abstraction.exact_values import check_abstraction_discount
from markovrep.processes import MDP, Blocks, Option
from markovrep.processes.mdp.blocks import BlocksLike
from markovrep.processes.mdp.goals import add_terminal_transitions
from markovrep.processes.mdp.model import replace_rewards
from markovrep.processes.policies.options import build_relative_option, check_option
from markovrep.support.arrays import Floats, Ints
from markovrep.symbols import Label


@dataclass(frozen=True, eq=False)
class OptionModel:
    """The multi-step model of an option.

    Attributes:
        states: The indices of the states in which the option acts.
        exits: The indices of the states in which it can terminate.
        rewards: The expected discounted reward until termination, from each of `states`.
        transitions: For each of `states` and `exits`, the expectation of `discount ** duration` times the indicator
            of terminating in that exit.
    """

    states: Ints
    exits: Ints
    rewards: Floats = field(repr=False)
    transitions: Floats = field(repr=False)


@dataclass(frozen=True, eq=False)
class BlockOutcome:
    """The values and occupancies of an option in its block MDP.

    Attributes:
        states: The block's state indices.
        values: The option's block value from each of `states`.
        occupancy: For the block and each adjacent one, its normalized discounted occupancy from each of `states`.
    """

    states: Ints
    values: Floats = field(repr=False)
    occupancy: dict[Label, Floats] = field(repr=False)


def option_model(mdp: MDP, option: Option, *, discount: float) -> OptionModel:
    """Compute the multi-step option model of Sutton, Precup and Singh.

    Args:
        mdp: The ground MDP.
        option: An option of `mdp`.
        discount: Discount factor in (0, 1).

    Returns:
        The discounted reward and the discounted exit distribution from each of the option's states.
    """
    return compute_option_model(
        add_terminal_transitions(mdp), check_option(mdp, option), check_abstraction_discount(discount)
    )


def compute_option_model(mdp: MDP, option: Option, discount: float) -> OptionModel:
    exits, flat_table = _core.compute_option_model(mdp, option.states.astype(np.int32), option.policy, discount)
    table = flat_table.reshape(len(option.states), -1)
    return OptionModel(option.states, exits.astype(np.int64), rewards=table[:, 0], transitions=table[:, 1:])


def block_outcome(
    mdp: MDP, blocks: BlocksLike, block: Label, option: Option | ArrayLike | None, *, discount: float
) -> BlockOutcome:
    """Compute an option's block values and block occupancies (Definition 4.2).

    Args:
        mdp: The ground MDP.
        blocks: A partition of its states.
        block: The label of the option's block.
        option: The option, its policy, or `None` for the uniform policy.
        discount: Discount factor in (0, 1).

    Returns:
        The values and occupancies from each state of `block`. The sink's occupancy is 1 minus the sum of the others.
    """
    partition = Blocks.from_partition(mdp, blocks)
    mdp = add_terminal_transitions(mdp)
    discount = check_abstraction_discount(discount)
    code = partition.code(block)
    option = build_relative_option(mdp, partition, code, option)
    model = compute_option_model(mdp, option, discount)
    own_occupancy = compute_option_model(build_occupancy_mdp(mdp, discount), option, discount).rewards
    occupancy = {partition.labels[code]: own_occupancy} | compute_exit_occupancy(partition, model, discount)
    return BlockOutcome(model.states, model.rewards, occupancy)


def build_occupancy_mdp(mdp: MDP, discount: float) -> MDP:
    """Set every reward to `1 - discount`, so that a value is the normalized occupancy until termination."""
    return replace_rewards(mdp, np.where(mdp.available, 1 - discount, -np.inf))


def compute_exit_occupancy(blocks: Blocks, model: OptionModel, discount: float) -> dict[Label, Floats]:
    codes = blocks.codes[model.exits]
    return {
        blocks.labels[code]: (1 - discount) * model.transitions[:, codes == code].sum(1) for code in np.unique(codes)
    }
