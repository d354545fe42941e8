"""Conversion between the actions of a 2-MDP and ground options, and the realizability error between them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markovrep.abstraction.block_mdps import BlockSubgraph, entry_sets
from markovrep.abstraction.exact_values import check_abstraction_discount, require_unit_rewards
from markovrep.abstraction.option_models import OptionModel, compute_exit_occupancy, compute_option_model
from markovrep.abstraction.two_mdp import BlockPair, Row, RowKey, Targets, TwoMDP, fit_abstract_rows, require_two_mdp
from markovrep.errors import InfeasibleError, InputError
from markovrep.planning import Constraint, solve_constrained
from markovrep.processes import MDP, Blocks, Option
from markovrep.processes.mdp.blocks import BlocksLike
from markovrep.processes.mdp.construction import parse_initial_distribution
from markovrep.processes.mdp.goals import add_terminal_transitions
from markovrep.processes.mdp.name_table import NameTable
from markovrep.processes.policies.options import OptionSets, build_relative_option, build_relative_options
from markovrep.support import checks
from markovrep.support.arrays import Floats, Ints, sum_by_group
from markovrep.symbols import Label

EntryDistributions = Mapping[BlockPair, ArrayLike]
"""A distribution over the entry states, for any subset of the pairs (previous block, block)."""


@dataclass(frozen=True)
class RealizedOption:
    """The result of `realize_option`.

    Attributes:
        option: The option, which may be stochastic.
        value: Its block value under the entry distribution.
        alpha: The largest amount by which an occupancy is below its target, under the entry distribution.
        multipliers: The Lagrange multiplier of each target block's occupancy constraint.
    """

    option: Option
    value: float
    alpha: float
    multipliers: dict[Label, float]


@dataclass(frozen=True, eq=False)
class Realizability:
    """The smallest alpha and beta with which options realize every (previous block, block, action) of a 2-MDP.

    Attributes:
        alpha: The largest amount by which an occupancy is below its target.
        beta: The largest amount by which a block value is below its target, times `1 - discount`.
        max_alpha_key: The tuple that attains `alpha`, or `None` if `alpha` is 0.
        max_beta_key: The tuple that attains `beta`, or `None` if `beta` is 0.
        options: The option of each tuple.
    """

    alpha: float
    beta: float
    max_alpha_key: RowKey | None
    max_beta_key: RowKey | None
    options: dict[RowKey, Option] = field(repr=False)


class RealizationContext:
    """A validated MDP, partition and discount factor, with the entry sets and their distributions."""

    def __init__(
        self, mdp: MDP, blocks: BlocksLike, discount: float, entry_distributions: EntryDistributions | None = None
    ) -> None:
        self.blocks = Blocks.from_partition(mdp, blocks)
        self.mdp = add_terminal_transitions(mdp)
        self.discount = check_abstraction_discount(discount)
        self.entry_sets = entry_sets(self.mdp, self.blocks)
        self._entry_distributions = entry_distributions or {}
        for pair in self._entry_distributions:
            self.get_entry_states(pair)

    def get_entry_states(self, pair: BlockPair) -> Ints:
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise InputError(f"expected a tuple (previous block, block); got {pair!r}")
        if pair not in self.entry_sets:
            source = "the initial distribution" if pair[0] is None else f"block {pair[0]!r}"
            raise InputError(f"block {pair[1]!r} has no entry state from {source}")
        return self.entry_sets[pair]

    def get_entry_distribution(self, pair: BlockPair) -> Floats:
        """Return the given distribution of `pair`. The default is uniform, or the initial distribution at the start."""
        states = self.get_entry_states(pair)
        distribution = self._entry_distributions.get(pair)
        if pair[0] is None and pair not in self._entry_distributions:
            distribution = self.mdp.initial[states] / self.mdp.initial[states].sum()
        return parse_initial_distribution(distribution, NameTable(), len(states))

    def compute_option_model(self, option: Option) -> OptionModel:
        return compute_option_model(self.mdp, option, self.discount)

    def compute_entry_outcomes(
        self, pair: BlockPair, model: OptionModel, *, averaged: bool
    ) -> tuple[dict[Label, Floats], Floats]:
        """Return the exit occupancies and block values per entry state; if `averaged`, means in arrays of length 1."""
        rows = np.searchsorted(model.states, self.get_entry_states(pair))

        def select_entries(values: Floats) -> Floats:
            selected: Floats = self.get_entry_distribution(pair)[None] @ values[rows] if averaged else values[rows]
            return selected

        exit_occupancy = compute_exit_occupancy(self.blocks, model, self.discount)
        occupancy = {block: select_entries(values) for block, values in exit_occupancy.items()}
        return occupancy, select_entries(model.rewards)

    def realize_option(self, pair: BlockPair, targets: Targets, alpha: float | None, method: str) -> RealizedOption:
        """Solve the block MDP as a constrained MDP, with a lower bound on the occupancy of each target block."""
        previous, block = pair
        block_states = self.blocks.get_states_by_label(block)
        entry_indices = np.searchsorted(block_states, self.get_entry_states(pair))
        initial = sum_by_group(entry_indices, self.get_entry_distribution(pair), len(block_states))
        subgraph = BlockSubgraph.from_states(self.mdp, block_states)
        local_mdp = subgraph.to_mdp(initial)
        # The block code of each state of `local_mdp` that is an exit; -1 for the block's own states and the sink.
        exit_codes = np.pad(self.blocks.codes[subgraph.exit_states], (len(block_states), 1), constant_values=-1)
        target_blocks = [target for target in targets.occupancy if target != block]
        tolerance = 0 if alpha is None else checks.check_unit_interval("alpha", alpha)
        occupancy_scale = 1 - self.discount
        constraints = [
            Constraint(
                occupancy_scale * (exit_codes == self.blocks.code(target)),
                at_least=targets.occupancy[target] - tolerance,
                name=f"the occupancy of block {target!r}",
            )
            for target in target_blocks
        ]
        try:
            solution = solve_constrained(
                local_mdp, constraints, discount=self.discount, method=method, relax=alpha is None
            )
        except InfeasibleError as error:
            failing = tuple(target for index, target in enumerate(target_blocks) if index in error.failing)
            raise InfeasibleError(f"in block {block!r}, entered from {previous!r}, {error}", failing) from None
        deficits = [
            targets.occupancy[target] - float(occupancy)
            for target, occupancy in zip(target_blocks, solution.returns, strict=True)
        ]
        return RealizedOption(
            option=Option(block_states, solution.policy[: len(block_states)], block_states),
            value=solution.value,
            alpha=max([0.0, *deficits]),
            multipliers=dict(zip(target_blocks, (occupancy_scale * solution.multipliers).tolist(), strict=True)),
        )

    def measure_realizability(
        self, model: TwoMDP, options: Mapping[RowKey, Any] | None, *, averaged: bool, method: str = "auto"
    ) -> Realizability:
        keys = self._list_keys_with_entries(model)
        if not keys:
            raise InputError("model has no row for any (previous block, block) that has an entry state in mdp")
        options_by_key = {}
        errors = []
        for key in keys:
            pair = key[:2]
            targets = model.targets(key, ground_discount=self.discount)
            if options is None:
                option = self.realize_option(pair, targets, alpha=None, method=method).option
            else:
                option = _get_option(key, options)
            option = build_relative_option(self.mdp, self.blocks, self.blocks.code(key[1]), option)
            options_by_key[key] = option
            occupancy, values = self.compute_entry_outcomes(pair, self.compute_option_model(option), averaged=averaged)
            deficits = [target - np.min(occupancy.get(block, 0)) for block, target in targets.occupancy.items()]
            value_deficit = (1 - self.discount) * (targets.value - values.min())
            errors.append((max([0, *deficits]), max(0, value_deficit)))
        alpha, beta = np.max(errors, 0).tolist()
        alpha_index, beta_index = np.argmax(errors, 0)
        return Realizability(
            alpha=alpha,
            beta=beta,
            max_alpha_key=keys[alpha_index] if alpha else None,
            max_beta_key=keys[beta_index] if beta else None,
            options=options_by_key,
        )

    def _list_keys_with_entries(self, model: TwoMDP) -> list[RowKey]:
        """Return the keys of `model.rows` that have an entry state. The others are vacuously realizable."""
        for block in {key[1] for key in require_two_mdp(model).rows}:
            self.blocks.code(block)  # raises for an unknown block
        return [key for key in model.rows if key[:2] in self.entry_sets]


def abstract_options(
    mdp: MDP,
    blocks: BlocksLike,
    options: OptionSets,
    *,
    discount: float,
    abstract_discount: float | None = None,
    entry_laws: EntryDistributions | None = None,
) -> TwoMDP:
    """Build the 2-MDP whose action k is each block's kth option, by applying AbstractOne to every tuple.

    Args:
        mdp: The ground MDP, with rewards in [0, 1].
        blocks: A partition of its states.
        options: A list for each block, of `Option` objects or their policies.
        discount: The ground discount factor, in (0, 1).
        abstract_discount: The discount factor of the result. Defaults to `discount`.
        entry_laws: A distribution over the entry states of any (previous block, block). Defaults to uniform, or to
            the initial distribution if the previous block is `None`.

    Returns:
        The 2-MDP whose targets are the options' occupancies and block values under the entry distributions.

    Raises:
        InputError: If a reward is outside [0, 1], or `abstract_discount` is too small for an option.
    """
    context = RealizationContext(mdp, blocks, discount, entry_laws)
    require_unit_rewards(mdp, "AbstractOne")
    abstract_discount = discount if abstract_discount is None else check_abstraction_discount(abstract_discount)
    rows: dict[RowKey, Row] = {}
    requested: dict[RowKey, Targets] = {}
    shortfalls: dict[RowKey, float] = {}
    option_sets = build_relative_options(context.mdp, context.blocks, options)
    for block, block_options in zip(context.blocks.labels, option_sets, strict=True):
        pairs = [pair for pair in context.entry_sets if pair[1] == block]
        if not pairs:
            continue
        for action, option in enumerate(block_options):
            model = context.compute_option_model(option)
            targets_by_key: dict[RowKey, Targets] = {}
            for pair in pairs:
                occupancy, values = context.compute_entry_outcomes(pair, model, averaged=True)
                mean_occupancy = {target: float(means[0]) for target, means in occupancy.items()}
                targets_by_key[*pair, action] = Targets(mean_occupancy, float(values[0]))
            action_rows, action_shortfalls = fit_abstract_rows(targets_by_key, abstract_discount, discount)
            rows |= action_rows
            requested |= targets_by_key
            shortfalls |= action_shortfalls
    initial = {
        block: float(mdp.initial[states].sum())
        for (previous, block), states in context.entry_sets.items()
        if previous is None
    }
    return TwoMDP(rows, initial, abstract_discount, requested=requested, shortfalls=shortfalls)


def realize_option(
    mdp: MDP,
    blocks: BlocksLike,
    pair: BlockPair,
    occupancy: Mapping[Any, float],
    *,
    discount: float,
    alpha: float | None = 0.0,
    entry_law: ArrayLike | None = None,
    method: str = "auto",
) -> RealizedOption:
    """Find the option that maximizes block value subject to occupancy targets (equation 4.21).

    Args:
        mdp: The ground MDP.
        blocks: A partition of its states.
        pair: (previous block, block). The previous block is `None` at the start of an episode.
        occupancy: The target occupancy of any other blocks.
        discount: Discount factor in (0, 1).
        alpha: The maximum amount by which an occupancy may be below its target. `None` minimizes that amount.
        entry_law: The distribution over the entry states of `pair`. Defaults to uniform, or to the initial
            distribution if the previous block is `None`.
        method: The solver, as in `solve_constrained`.

    Returns:
        The option, its block value, its alpha and the Lagrange multipliers.

    Raises:
        InputError: If `pair` has no entry state, or `occupancy` includes the option's own block.
        InfeasibleError: If no option meets the targets. Its `failing` lists the blocks whose targets conflict.
    """
    context = RealizationContext(mdp, blocks, discount, None if entry_law is None else {pair: entry_law})
    context.get_entry_states(pair)  # validates `pair`
    if not isinstance(occupancy, Mapping) or pair[1] in occupancy:
        raise InputError(f"occupancy must be a dict of targets for blocks other than {pair[1]!r}; got {occupancy!r}")
    return context.realize_option(pair, Targets(occupancy, 0), alpha, method)


def realizability(
    mdp: MDP,
    blocks: BlocksLike,
    model: TwoMDP,
    options: Mapping[Any, Any] | None = None,
    *,
    discount: float,
    entry_laws: EntryDistributions | None = None,
    averaged: bool = False,
    method: str = "auto",
) -> Realizability:
    """Compute the smallest alpha and beta for which options realize `model` in `mdp`.

    Args:
        mdp: The ground MDP.
        blocks: A partition of its states.
        model: The abstract model.
        options: An option for each (previous block, block, action), or a list for each block, indexed by action. By
            default each tuple is realized from its entry distribution, minimizing alpha and then beta.
        discount: The ground discount factor, in (0, 1).
        entry_laws: The entry distributions, as in `abstract_options`.
        averaged: Whether to take the mean over the entry distribution (Definition 4.5) instead of the worst entry
            state (Definition 4.3).
        method: The solver, as in `solve_constrained`. It is used only without `options`.

    Returns:
        Alpha and beta, the tuples that attain them, and the options.

    Raises:
        InputError: If `model` has an unknown block or no row with an entry state, or `options` lacks a tuple.
    """
    context = RealizationContext(mdp, blocks, discount, entry_laws)
    return context.measure_realizability(model, options, averaged=averaged, method=method)


def _get_option(key: RowKey, options: Mapping[Any, Any]) -> Any:
    _, block, action = key
    try:
        return options[key] if key in options else options[block][action]
    except LookupError, TypeError:
        raise InputError(f"options has no option for (previous block, block, action) {key!r}") from None
