"""The sparse MDP on which all planners operate."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, InitVar, dataclass, field, replace
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from markovrep import _core
from markovrep.errors import InputError, LimitError
from markovrep.processes.mdp.name_table import NameTable, StateSet
from markovrep.processes.mdp.validation import normalize_transition_rows
from markovrep.support import checks
from markovrep.support.arrays import (
    Array,
    Bools,
    Codes,
    Floats,
    Ints,
    compute_offsets,
    expand_csr_offsets,
    factorize_rows,
    freeze_arrays,
    sum_by_group,
)
from markovrep.support.execution import resolve_thread_count
from markovrep.symbols import Label

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from markovrep.automata import DFA, RewardMachine

MAX_STATE_ACTION_PAIRS = 2**31 - 1


class TerminalTransitions(NamedTuple):
    """Transitions that terminate the episode in a known state. Their probability is missing from the MDP's rows."""

    rows: Ints
    states: Ints
    probabilities: Floats


@dataclass(frozen=True, eq=False, repr=False)
class MDP:
    """An immutable Markov decision process with S states and A actions, in compressed sparse row (CSR) form.

    Row `s * A + a` is the distribution of the next state after action `a` in state `s`. Probability missing from a
    row terminates the episode. Build one with `from_sparse`, `from_arrays`, `explore`, `from_gymnasium` or `read_mdp`.

    Attributes:
        row_offsets: The start of each row in `successors`, followed by the number of entries; (S * A + 1,).
        successors: The next state's index in each entry.
        probabilities: The probability of each entry.
        rewards: The expected reward for taking each action in each state, `-inf` if it is unavailable; (S, A).
        initial: The initial state distribution, (S,).
        names: The names of states, actions and sets of states.
        terminal_transitions: The states in which the missing probability terminates, if they are known.
        discount: The default discount factor for planning, as read from a model file.
        exploration_depth: The longest valid horizon, if the MDP comes from a partially explored RDP.
        rows_sum_to_one: Constructor only: whether every available row must sum to 1 within 1e-5.
        copy_entries: Constructor only: whether to copy `successors` and `probabilities`.
        max_row_nnz: An upper bound on the number of entries in a row.
        may_end: Whether an available row may sum to less than 1.
    """

    row_offsets: Ints
    successors: Codes
    probabilities: Floats
    rewards: Floats
    initial: Floats
    _: KW_ONLY
    names: NameTable = field(default_factory=NameTable)
    terminal_transitions: TerminalTransitions | None = None
    discount: float | None = None
    exploration_depth: int | None = None
    rows_sum_to_one: InitVar[bool] = False
    copy_entries: InitVar[bool] = False
    max_row_nnz: int = field(init=False)
    may_end: bool = field(init=False)

    def __post_init__(self, rows_sum_to_one: bool, copy_entries: bool) -> None:
        offsets = self.row_offsets
        if (
            self.rewards.ndim != 2
            or offsets.shape != (self.rewards.size + 1,)
            or self.initial.shape != (self.n_states,)
            or not self.successors.shape == self.probabilities.shape == (offsets[-1],)
            or offsets[0] != 0
        ):
            raise InputError(
                "the MDP's arrays do not fit together: expected rewards (S, A), initial (S,), and row_offsets "
                "(S * A + 1,) from 0 to the length of both successors and probabilities"
            )
        validate_mdp_size(self.n_states, self.n_actions)
        is_normalized = self._inspect_rows(copy_entries)
        if not is_normalized or (rows_sum_to_one and self.may_end):
            offsets, successors, probabilities = normalize_transition_rows(
                offsets,
                self.successors,
                self.probabilities,
                rewards=self.rewards,
                names=self.names,
                must_sum_to_one=rows_sum_to_one,
            )
            set_mdp_fields(self, row_offsets=offsets, successors=successors, probabilities=probabilities)
            self._inspect_rows(copy_entries=False)
        freeze_arrays(self)

    def _inspect_rows(self, copy_entries: bool) -> bool:
        """Check index bounds, set the derived fields, and return whether the rows need no normalization."""
        successors, probabilities, is_in_bounds, is_normalized, may_end, max_row_nnz = _core.inspect_mdp(
            self.row_offsets, self.successors, self.probabilities, self.rewards, copy_entries, resolve_thread_count()
        )
        if not is_in_bounds:
            raise InputError(
                "the MDP's arrays do not fit together: expected non-decreasing row offsets, and successors from 0 to "
                f"{self.n_states - 1:,}"
            )
        set_mdp_fields(
            self, successors=successors, probabilities=probabilities, may_end=may_end, max_row_nnz=max_row_nnz
        )
        return is_normalized

    @staticmethod
    def from_sparse(
        transitions: Any,
        rewards: ArrayLike,
        initial: Any = None,
        *,
        states: Iterable[Label] | None = None,
        actions: Iterable[Label] | None = None,
        labels: Mapping[str, StateSet] | None = None,
        available: ArrayLike | None = None,
        terminal: StateSet | None = None,
        may_end: bool = False,
        copy: bool = True,
    ) -> MDP:
        """Build an MDP from a transition matrix.

        Args:
            transitions: A scipy sparse or dense (S * A, S) matrix whose row `s * A + a` is the distribution of the
                next state. Without `may_end`, a row that sums to 1 within 1e-5 is renormalized.
            rewards: The expected reward of each state-action pair, (S, A). `-inf` makes an action unavailable.
            initial: A state, a dict from states to probabilities, or S probabilities. Defaults to uniform.
            states: The state names, in order. Defaults to the indices.
            actions: The action names, in order. Defaults to the indices.
            labels: Named sets of states, each a list of states or S booleans.
            available: An (S, A) mask of available actions.
            terminal: States whose rows are replaced by self-loops with reward 0.
            may_end: Whether a row may sum to less than 1. The remainder is the probability of termination.
            copy: If false, the MDP references the entries of a CSR matrix, which become read-only.

        Returns:
            The MDP.

        Raises:
            InputError: If a shape, name, probability or reward is invalid, or a state has no available action.
            LimitError: If S * A is at least 2**31.

        Examples:
            >>> import markovrep as mr
            >>> rows = [[0.9, 0.1], [1, 0], [0, 1], [1, 0]]
            >>> mdp = mr.MDP.from_sparse(rows, [[5, 0], [0, -20]], states=["up", "down"], actions=["run", "repair"])
            >>> mr.solve(mdp, discount=0.95).action_of("down")
            'repair'
        """
        from markovrep.processes.mdp.construction import build_mdp_from_sparse

        return build_mdp_from_sparse(
            transitions,
            rewards,
            initial,
            states=states,
            actions=actions,
            labels=labels,
            available=available,
            terminal=terminal,
            may_end=may_end,
            copy=copy,
        )

    @staticmethod
    def from_arrays(
        transitions: Any,
        rewards: Any,
        initial: Any = None,
        *,
        layout: str,
        s_indices: ArrayLike | None = None,
        a_indices: ArrayLike | None = None,
        states: Iterable[Label] | None = None,
        actions: Iterable[Label] | None = None,
        labels: Mapping[str, StateSet] | None = None,
        available: ArrayLike | None = None,
        terminal: StateSet | None = None,
        may_end: bool = False,
    ) -> MDP:
        """Build an MDP from arrays in the layout of pymdptoolbox or QuantEcon.

        Args:
            transitions: For pymdptoolbox, (A, S, S) or A sparse matrices. For QuantEcon, (S, A, S), or (L, S) with
                `s_indices` and `a_indices`.
            rewards: For pymdptoolbox, (S, A), (S,) or the shape of `transitions`. For QuantEcon, (S, A), or (L,) with
                `s_indices` and `a_indices`.
            initial: As in `from_sparse`.
            layout: `"pymdptoolbox"` or `"quantecon"`.
            s_indices: The state of each of QuantEcon's L state-action pairs. Unlisted pairs are unavailable.
            a_indices: The action of each of those pairs.
            states: As in `from_sparse`.
            actions: As in `from_sparse`.
            labels: As in `from_sparse`.
            available: As in `from_sparse`.
            terminal: As in `from_sparse`.
            may_end: As in `from_sparse`.

        Returns:
            The MDP.

        Raises:
            InputError: If the shapes do not match `layout`, or as in `from_sparse`.
            LimitError: If S * A is at least 2**31.
        """
        from markovrep.processes.mdp.array_layouts import convert_array_layout

        matrix, mean_rewards = convert_array_layout(
            transitions, rewards, layout=layout, s_indices=s_indices, a_indices=a_indices
        )
        return MDP.from_sparse(
            matrix,
            mean_rewards,
            initial,
            states=states,
            actions=actions,
            labels=labels,
            available=available,
            terminal=terminal,
            may_end=may_end,
            copy=False,
        )

    @staticmethod
    def explore(
        start: Hashable | Mapping[Any, float],
        step: Callable[[Any, Any], Iterable[tuple[float, Hashable, float]]],
        actions: Iterable[Label],
        *,
        labels: Mapping[str, Callable[[Any], object] | StateSet] | None = None,
        max_states: int = 2_000_000,
    ) -> MDP:
        """Build an MDP by breadth-first search over a successor function.

        Args:
            start: A hashable state, or a dict from states to probabilities.
            step: `step(state, action)` returns tuples `(probability, next state or END, reward)`, or none if the
                action is unavailable.
            actions: The action labels.
            labels: Named sets of states, each a predicate on states or a list of states.
            max_states: The maximum number of reachable states.

        Returns:
            The MDP on the reachable states, indexed in order of discovery.

        Raises:
            InputError: If `start` or a result of `step` is invalid, or a state has no available action.
            LimitError: If more than `max_states` states are reachable.

        Examples:
            >>> import markovrep as mr
            >>> mdp = mr.MDP.explore(3, lambda state, action: [(1, state - 1 or mr.END, -1)], ["decrement"])
            >>> mdp.states
            (3, 2, 1)
        """
        from markovrep.processes.mdp.construction import explore_mdp

        return explore_mdp(start, step, actions, labels=labels or {}, max_states=max_states)

    @staticmethod
    def from_gymnasium(env: Any) -> MDP:
        """Build an MDP from the transition table of a Gymnasium toy-text environment.

        Args:
            env: The environment. A `terminated` transition terminates the episode; a time limit is ignored.

        Returns:
            The MDP.

        Raises:
            InputError: If `env` has no transition table, or a wrapper, option or subclass may deviate from it.
        """
        from markovrep.integrations.gymnasium.toy_text import read_toy_text_mdp

        return read_toy_text_mdp(env)

    @property
    def n_states(self) -> int:
        """The number of states, S."""
        return len(self.rewards)

    @property
    def n_actions(self) -> int:
        """The number of actions, A."""
        return int(self.rewards.shape[1])

    @property
    def states(self) -> Sequence[Label]:
        """The state names in index order, or `range(S)` if there are none."""
        return range(self.n_states) if self.names.states is None else self.names.states.labels

    @property
    def actions(self) -> Sequence[Label]:
        """The action names in index order, or `range(A)` if there are none."""
        return range(self.n_actions) if self.names.actions is None else self.names.actions.labels

    @property
    def labels(self) -> Mapping[str, Bools]:
        """The named sets of states, as (S,) masks."""
        return MappingProxyType(self.names.labels)

    @property
    def available(self) -> Bools:
        """The (S, A) mask of available actions."""
        return self.rewards > -np.inf

    @cached_property
    def terminal(self) -> Bools:
        """The (S,) mask of states in which every available action has reward 0 and no other successor."""
        sources = np.repeat(np.arange(self.n_states, dtype=np.int32), np.diff(self.row_offsets[:: self.n_actions]))
        terminal: Bools = ((self.rewards == 0) | ~self.available).all(1)
        terminal[sources[sources != self.successors]] = False
        terminal.flags.writeable = False
        return terminal

    def compute_entry_rows(self) -> Ints:
        """Return the row index of each entry of `successors` and `probabilities`."""
        return expand_csr_offsets(self.row_offsets)

    def select_states(self, states: StateSet) -> Bools:
        """Return the (S,) mask of a set of states.

        Args:
            states: A key of `labels`, a list of states, or S booleans.

        Raises:
            InputError: If the label or a state is unknown, or `states` is ambiguous.
        """
        return self.names.select_states(states, self.n_states)

    def expected(self, values: ArrayLike) -> Floats:
        """Compute the expected value of the next state for each state-action pair.

        Args:
            values: One value per state. Termination has value 0.

        Returns:
            The expectations, (S, A).

        Raises:
            InputError: If the shape of `values` is not (S,).
        """
        values = np.ascontiguousarray(values, np.float64)
        if values.shape != (self.n_states,):
            raise InputError(f"expected {self.n_states:,} values, one per state; got the shape {values.shape}")
        return _core.compute_expected_values(self, values).reshape(self.rewards.shape)

    def shortfalls(self) -> Floats:
        """Return the (S, A) probabilities that each available action terminates the episode."""
        return _core.compute_termination_probabilities(self).reshape(self.rewards.shape)

    def with_rewards(self, rewards: ArrayLike) -> MDP:
        """Return an MDP with the same dynamics and different rewards.

        Args:
            rewards: Rewards of shape (S, A) or (S,), or a scalar reward for every step from a non-terminal state.
                Unavailable actions remain unavailable.

        Raises:
            InputError: If `rewards` has another shape, or an available action's reward is NaN or `inf`.
        """
        rewards = checks.check_array("rewards", rewards, np.float64)
        if rewards.shape not in (self.rewards.shape, (self.n_states,), ()):
            raise InputError(
                f"rewards must be {self.rewards.shape}, ({self.n_states},) or a scalar; got the shape {rewards.shape}"
            )
        if rewards.ndim == 0:
            rewards = np.where(self.terminal, 0, rewards)
        if rewards.ndim == 1:
            rewards = rewards[:, None]
        return replace(self, rewards=np.where(self.available, rewards, -np.inf))

    def product(
        self, task: RewardMachine | DFA, *, inputs: Iterable[Label] | None = None, max_states: int = 20_000_000
    ) -> MDP:
        """Build the product of this MDP with a reward machine or a DFA.

        A reward machine reads the labels of each state entered. A DFA also reads those of the initial state, yields
        reward 1 when it first accepts, and adds the label "accepted". The episode terminates when the task does.

        Args:
            task: The machine, whose propositions or inputs are keys of `labels`. A state with none of a DFA's inputs
                leaves the DFA's state unchanged.
            inputs: For a DFA only, the input of each state, or `None` for no input. Overrides `labels`.
            max_states: The maximum number of product states.

        Returns:
            The MDP on the reachable pairs `(state, task state)`, with the task's rewards.

        Raises:
            InputError: If a label that `task` reads is missing, a state has two DFA inputs, or `inputs` is invalid.
            LimitError: If more than `max_states` pairs are reachable.
        """
        from markovrep.processes.mdp.task_product import build_task_product

        return build_task_product(self, task, inputs, max_states)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the MDP in Cassandra's `.MDP` format.

        Args:
            path: The output file, which is compressed if its name ends in `.gz`, `.bz2` or `.xz`.

        Raises:
            InputError: If an action is unavailable, which the format cannot represent.
        """
        from markovrep.formats.cassandra.writer import write_mdp

        write_mdp(self, path)

    def to_sparse(self) -> csr_array[np.float64]:
        """Return a copy of the (S * A, S) transition matrix, in the layout of `from_sparse`."""
        from scipy.sparse import csr_array

        arrays = (self.probabilities, self.successors, self.row_offsets)
        return csr_array(arrays, shape=(self.rewards.size, self.n_states), copy=True)

    def __repr__(self) -> str:
        return f"MDP({self.n_states:,} states, {self.n_actions:,} actions, {len(self.successors):,} transitions)"


def set_mdp_fields(mdp: MDP, **values: object) -> None:
    """Set fields of an MDP under construction, without the pass over its rows that `dataclasses.replace` makes."""
    if unknown := values.keys() - MDP.__dataclass_fields__.keys():
        raise AttributeError(f"MDP has no field {min(unknown)!r}")
    vars(mdp).update(values)


def check_mdp(mdp: MDP) -> MDP:
    if isinstance(mdp, MDP):
        return mdp
    message = f"expected an MDP; got {type(mdp).__name__}"
    if hasattr(mdp, "to_mdp"):
        message += "; pass its to_mdp()"
    elif hasattr(mdp, "mdp"):
        message += "; pass its mdp"
    raise InputError(message)


def validate_exploration_depth(mdp: MDP, horizon: int | None) -> None:
    """Raise `InputError` if `horizon` reaches states whose transitions are placeholders."""
    depth = mdp.exploration_depth
    if depth is not None and (horizon is None or horizon > depth):
        raise InputError(
            f"this MDP is from an RDP whose states were explored only to step {depth:,}. Pass horizon={depth} or "
            "less, or build the RDP with a longer horizon or horizon=None"
        )


def validate_mdp_size(n_states: int, n_actions: int) -> None:
    if n_states * n_actions == 0:
        raise InputError(f"an MDP needs at least one state and one action; got {n_states:,} and {n_actions:,}")
    if n_states * n_actions > MAX_STATE_ACTION_PAIRS:
        raise LimitError(
            f"{n_states:,} states by {n_actions:,} actions exceed {MAX_STATE_ACTION_PAIRS:,} state-action pairs"
        )


def replace_rewards(mdp: MDP, rewards: Floats, terminal_mask: Bools | None = None) -> MDP:
    """Return a copy with unvalidated `rewards`, in which the pairs in the (S, A) `terminal_mask` terminate."""
    result = copy.copy(mdp)
    vars(result).pop("terminal", None)  # cached, and depends on the rewards
    set_mdp_fields(result, rewards=np.ascontiguousarray(rewards))
    if terminal_mask is not None and terminal_mask.any():
        row_lengths = np.diff(mdp.row_offsets)
        is_retained_row = ~np.broadcast_to(terminal_mask, rewards.shape).ravel()
        is_retained_entry = np.repeat(is_retained_row, row_lengths)
        set_mdp_fields(
            result,
            row_offsets=compute_offsets(row_lengths * is_retained_row),
            successors=mdp.successors[is_retained_entry],
            probabilities=mdp.probabilities[is_retained_entry],
            may_end=True,
        )
    return result


def assemble_mdp(
    rows: Array,
    successors: Array,
    probabilities: Array,
    rewards: Floats,
    initial: Floats,
    *,
    names: NameTable | None = None,
    terminal_transitions: TerminalTransitions | None = None,
    discount: float | None = None,
    rows_sum_to_one: bool = False,
) -> MDP:
    """Build an MDP from in-range entries in coordinate (COO) form and any order. Duplicate entries are summed."""
    keys = rows.astype(np.int64) * len(rewards) + successors
    if not (keys[1:] > keys[:-1]).all():
        representatives, inverse = factorize_rows(keys)
        rows = rows[representatives]
        successors = successors[representatives]
        probabilities = sum_by_group(inverse, probabilities, len(representatives))
    return MDP(
        row_offsets=compute_offsets(np.bincount(rows, minlength=rewards.size)),
        successors=successors.astype(np.int32),
        probabilities=probabilities.astype(np.float64),
        rewards=np.ascontiguousarray(rewards),
        initial=initial,
        names=names or NameTable(),
        terminal_transitions=terminal_transitions,
        discount=discount,
        rows_sum_to_one=rows_sum_to_one,
    )
