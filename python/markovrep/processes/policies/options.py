"""Options: policies that run until they leave a set of states."""

import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markovrep.errors import InputError
from markovrep.processes.mdp.blocks import Blocks
from markovrep.processes.mdp.model import MDP, check_mdp
from markovrep.processes.mdp.name_table import StateSet
from markovrep.processes.policies.schedule import build_policy_table
from markovrep.support import checks
from markovrep.support.arrays import Floats, Ints, freeze_arrays


@dataclass(frozen=True, eq=False, repr=False)
class Option:
    """A temporally extended action that follows a policy until it leaves a set of states.

    An option whose states are one block is φ-relative. Build one with `Option.of`.

    Attributes:
        states: The sorted indices of the states in which the option continues.
        policy: The action probabilities in each of `states`, (len(states), A).
        starts: The initiation set, as sorted state indices. It is a subset of `states`.
    """

    states: Ints
    policy: Floats
    starts: Ints

    def __post_init__(self) -> None:
        freeze_arrays(self)

    @staticmethod
    def of(mdp: MDP, policy: ArrayLike | None, states: StateSet, starts: StateSet | None = None) -> Option:
        """Build an option from a policy and named states.

        Args:
            mdp: The MDP in which the option runs.
            policy: `None` for the uniform policy, or an action index or A probabilities per state. It covers either
                all states of `mdp`, or only `states` in index order.
            states: Where the option continues: a label, a list of states, or S booleans.
            starts: The initiation set, in the same form. Defaults to `states`.

        Returns:
            The option.

        Raises:
            InputError: If `starts` is empty or not a subset of `states`, or `policy` is invalid.
        """
        state_mask = check_mdp(mdp).select_states(states)
        start_mask = state_mask if starts is None else mdp.select_states(starts)
        if not start_mask.any() or (start_mask & ~state_mask).any():
            raise InputError("an option's starts must be a non-empty subset of its states")
        state_indices = np.flatnonzero(state_mask)
        return Option(state_indices, _build_policy_rows(mdp, policy, state_indices), np.flatnonzero(start_mask))

    def __repr__(self) -> str:
        return f"Option({len(self.states):,} states)"


OptionSets = Mapping[Any, Iterable[Option | ArrayLike | None]]
"""The options of each block, by block label. An option may be specified by its policy alone."""


def check_option(mdp: MDP, option: Option) -> Option:
    """Validate `option` against `mdp`, because the core does not check its indices."""
    if not isinstance(option, Option):
        raise InputError(f"expected an Option; got {reprlib.repr(option)}")
    states = np.asarray(option.states)
    starts = np.asarray(option.starts)
    if not (
        states.ndim == 1
        and states.dtype.kind == starts.dtype.kind == "i"
        and len(states) > 0
        and (np.diff(states, prepend=-1, append=mdp.n_states) > 0).all()
        and np.isin(starts, states).all()
    ):
        raise InputError(
            f"an option's states must be increasing numbers of this MDP's states, 0 to {mdp.n_states - 1:,}, and "
            f"include its starts; got states={reprlib.repr(states.tolist())} and starts={reprlib.repr(starts.tolist())}"
        )
    return Option(states, _build_policy_rows(mdp, option.policy, states), starts)


def build_relative_option(mdp: MDP, blocks: Blocks, code: int, option: Option | ArrayLike | None) -> Option:
    """Build the φ-relative option of block `code` from an option or a policy."""
    states = blocks.get_states(code)
    try:
        if isinstance(option, Option):
            if not (np.array_equal(option.states, states) and np.array_equal(option.starts, states)):
                raise InputError("its states and starts must both equal the block's states")
            option = option.policy
        return Option(states, _build_policy_rows(mdp, option, states), starts=states)
    except InputError as error:
        raise InputError(f"an option of block {blocks.labels[code]!r}: {error}") from None


def build_relative_options(mdp: MDP, blocks: Blocks, option_sets: OptionSets) -> list[list[Option]]:
    """Return each block's options, by block code. A block of terminal states defaults to the uniform option."""
    if not isinstance(option_sets, Mapping):
        raise InputError(f"options must be a dict from blocks to lists of policies; got {reprlib.repr(option_sets)}")
    options_by_block: list[list[Any]] = [[] for _ in blocks.labels]
    for label, options in option_sets.items():
        if not isinstance(options, Iterable):
            raise InputError(f"the options of block {label!r} must be in a list; got {reprlib.repr(options)}")
        options_by_block[blocks.code(label)] = list(options)
    for code, options in enumerate(options_by_block):
        if not options and not mdp.terminal[blocks.get_states(code)].all():
            raise InputError(f"block {blocks.labels[code]!r} has no option")
    return [
        [build_relative_option(mdp, blocks, code, option) for option in options or [None]]
        for code, options in enumerate(options_by_block)
    ]


def build_ground_policy(mdp: MDP, options: Iterable[Option]) -> Floats:
    """Return the (S, A) policy that follows `options`, whose state sets must be disjoint."""
    policy = np.zeros(mdp.rewards.shape)
    for option in options:
        policy[option.states] = option.policy
    return policy


def _build_policy_rows(mdp: MDP, policy: ArrayLike | None, states: Ints) -> Floats:
    available = mdp.rewards[states] > -np.inf
    if policy is not None:
        policy = checks.check_array("a policy", policy, np.float64)
        if policy.shape[:1] not in ((mdp.n_states,), states.shape) or policy.shape[1:] not in ((), (mdp.n_actions,)):
            raise InputError(f"its policy must be ({mdp.n_states},) or {mdp.rewards.shape}; got {policy.shape}")
        policy = policy[states] if len(policy) == mdp.n_states else policy.copy()
        if policy.ndim == 2:
            is_unspecified = mdp.terminal[states] & ~policy.any(1)
            if is_unspecified.any():
                policy[is_unspecified] = build_policy_table(None, available[is_unspecified], horizon=None)[0]
    rows: Floats = build_policy_table(policy, available, horizon=None, states=states)[0]
    return rows
