"""Tabular policies, which select actions by state and time step."""

import reprlib
from bisect import bisect_left
from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from markovrep.errors import InputError, LimitError
from markovrep.support.arrays import (
    Array,
    Bools,
    Codes,
    Floats,
    Ints,
    compute_offsets,
    expand_csr_offsets,
    freeze_arrays,
    is_within_range,
    select_csr_rows,
)

UNBOUNDED_STEP = 2**62
NO_ACTION = -1
MAX_TABLE_ENTRIES = 2**28


@dataclass(frozen=True, eq=False)
class Schedule:
    """A deterministic, time-dependent policy, run-length encoded so that its size does not grow with the horizon.

    Attributes:
        offsets: The entries of state `s` are `offsets[s]:offsets[s + 1]`, sorted by step.
        last_steps: The last step, inclusive, to which each entry applies, or `UNBOUNDED_STEP`.
        actions: The action index of each entry.
    """

    offsets: Ints
    last_steps: Ints
    actions: Codes

    def __post_init__(self) -> None:
        freeze_arrays(self)
        offsets = self.offsets
        n_entries = len(self.actions)
        if (
            offsets[0] != 0
            or offsets[-1] != n_entries
            or not is_within_range(offsets[1:] - offsets[:-1], 0, UNBOUNDED_STEP)
            or len(self.last_steps) != n_entries
        ):
            raise InputError(
                "the schedule's arrays do not fit together: expected non-decreasing offsets from 0 to the length of "
                "both last_steps and actions"
            )

    @classmethod
    def from_stationary_actions(cls, actions: Codes) -> Schedule:
        return cls(np.arange(len(actions) + 1), np.full(len(actions), UNBOUNDED_STEP), actions)

    @classmethod
    def from_entries(cls, n_states: int, states: Array, last_steps: Array, actions: Array) -> Schedule:
        """Build a schedule from entries in any order, merging consecutive ones with the same action."""
        order = np.lexsort((last_steps, states))
        states = states[order]
        last_steps = last_steps[order]
        actions = actions[order]
        is_run_end = np.append((states[:-1] != states[1:]) | (actions[:-1] != actions[1:]), True)[: len(states)]
        offsets = compute_offsets(np.bincount(states[is_run_end], minlength=n_states))
        return cls(offsets, last_steps[is_run_end].astype(np.int64), actions[is_run_end].astype(np.int32))

    @property
    def n_states(self) -> int:
        return len(self.offsets) - 1

    @property
    def entry_states(self) -> Ints:
        """The state of each entry."""
        return expand_csr_offsets(self.offsets)

    @cached_property
    def stationary_from_step(self) -> int:
        """The first step from which the actions no longer depend on the step."""
        return int(self.last_steps[self.last_steps < UNBOUNDED_STEP].max(initial=-1)) + 1

    def covers_all_steps(self, first_state: int) -> bool:
        """Return whether each state from `first_state` on has an action for every step."""
        offsets = self.offsets[first_state:]
        if not is_within_range(offsets[1:] - offsets[:-1], 1, UNBOUNDED_STEP):
            return False
        return is_within_range(self.last_steps[offsets[1:] - 1], UNBOUNDED_STEP, np.inf)

    def is_equal_to(self, other: Schedule) -> bool:
        return all(map(np.array_equal, astuple(self), astuple(other), strict=True))

    def get_action(self, step: int, state: int) -> int:
        """Return the action index, or `NO_ACTION` if `step` is past the last entry of `state`."""
        end = self.offsets[state + 1]
        entry = bisect_left(self.last_steps, step, self.offsets[state], end)
        return int(self.actions[entry]) if entry < end else NO_ACTION

    def get_actions(self, steps: int | Array, states: Array) -> Codes:
        """Apply `get_action` to arrays, which broadcast together."""
        max_step = self.stationary_from_step
        stride = max_step + 1
        keys = self.entry_states * stride + np.minimum(self.last_steps, max_step)
        states = states.astype(np.int64)
        entries = np.searchsorted(keys, states * stride + np.minimum(steps, max_step))
        padded_actions = np.append(self.actions, [NO_ACTION])
        return np.where(entries < self.offsets[states + 1], padded_actions[entries], NO_ACTION).astype(np.int32)

    def select_states(self, states: Array) -> Schedule:
        """Return the schedule whose state `i` has the entries of `states[i]`."""
        entries, entry_counts = select_csr_rows(self.offsets, states)
        return Schedule(compute_offsets(entry_counts), self.last_steps[entries], self.actions[entries])

    def extend_past_horizon(self) -> Schedule:
        """Return a schedule in which each state repeats its action for step 0 after its last entry."""
        is_unbounded = np.zeros(self.n_states, np.bool_)
        is_unbounded[self.entry_states[self.last_steps == UNBOUNDED_STEP]] = True
        bounded_states = np.flatnonzero(~is_unbounded)
        return Schedule.from_entries(
            self.n_states,
            states=np.concatenate([self.entry_states, bounded_states]),
            last_steps=np.concatenate([self.last_steps, np.full(len(bounded_states), UNBOUNDED_STEP)]),
            actions=np.concatenate([self.actions, self.get_actions(0, bounded_states)]),
        )


StatePolicy = Schedule | ArrayLike | None
"""Uniform (`None`), an action per state (S,), probabilities (S, A) or (T, S, A), or a `Schedule`."""


def build_policy_table(
    policy: StatePolicy, available: Bools, horizon: int | None, states: Ints | None = None
) -> Floats:
    """Validate `policy` and convert it to probabilities (T, S, A). The last time index applies to all later steps.

    If the rows are a subset of the states, `states` holds their indices for error messages.
    """
    n_states, n_actions = available.shape
    if policy is None:
        uniform: Floats = (available / available.sum(1, keepdims=True))[None]
        return uniform
    if isinstance(policy, Schedule):
        n_steps = policy.stationary_from_step + 1
        if horizon is not None:
            n_steps = max(1, min(horizon, n_steps))
        if n_steps * available.size > MAX_TABLE_ENTRIES:
            raise LimitError(
                f"a policy table of shape {(n_steps, n_states, n_actions)} exceeds {MAX_TABLE_ENTRIES:,} entries"
            )
        table = encode_one_hot(policy.get_actions(np.arange(n_steps)[:, None], np.arange(policy.n_states)), n_actions)
    else:
        try:
            table = np.array(policy, np.float64)
        except TypeError, ValueError:
            raise InputError(
                f"a policy must be an array of action numbers or probabilities; got {reprlib.repr(policy)}"
            ) from None
        if table.ndim == 1:
            table = encode_one_hot(table, n_actions)
        if table.ndim == 2:
            table = table[None]
    if table.shape[1:] != available.shape or len(table) == 0:
        raise InputError(
            f"a policy must be ({n_states},), ({n_states}, {n_actions}) or (steps, {n_states}, {n_actions})"
        )
    if horizon is None and len(table) > 1:
        raise InputError("a time-dependent policy needs a horizon")
    is_invalid = ~(np.abs(table.sum(2) - 1) <= 1e-9) | (table < 0).any(2) | ((table > 0) & ~available).any(2)
    if is_invalid.any():
        step, row = np.argwhere(is_invalid)[0]
        state = row if states is None else states[row]
        raise InputError(
            f"the policy in state {state} is {table[step, row]}; expected a distribution over the available actions"
        )
    return np.ascontiguousarray(table)


def encode_one_hot(actions: Array, n_actions: int) -> Floats:
    table: Floats = (actions[..., None] == np.arange(n_actions)).astype(np.float64)
    return table
