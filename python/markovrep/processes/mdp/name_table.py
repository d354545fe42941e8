"""User-defined names of an MDP's states, actions and sets of states."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np

from markovrep.errors import InputError
from markovrep.support.arrays import Bools, Codes
from markovrep.symbols import Alphabet, Label

StateSet = str | Iterable[Label]
"""The name of a label, a list of states, or one boolean per state."""


@dataclass(frozen=True, eq=False)
class NameTable:
    """Maps between names and indices. Where an alphabet is `None`, the names are the indices.

    Model checkers index each state's choices from 0, so one action index can have a different name in each state.
    `choice_codes` (S, A) then holds each choice's index in `choice_names`, or -1 if it is unnamed.
    """

    states: Alphabet | None = None
    actions: Alphabet | None = None
    labels: dict[str, Bools] = field(default_factory=dict)
    choice_codes: Codes | None = None
    choice_names: tuple[Label, ...] = ()

    def __post_init__(self) -> None:
        for mask in self.labels.values():
            mask.flags.writeable = False

    def get_state_name(self, state: int) -> Label:
        return int(state) if self.states is None else self.states[state]

    def get_action_name(self, state: int, action: int) -> Label:
        if self.choice_codes is not None and self.choice_codes[state, action] >= 0:
            return self.choice_names[int(self.choice_codes[state, action])]
        return int(action) if self.actions is None else self.actions[action]

    def format_state_action(self, state: int, action: int) -> str:
        return f"state {self.get_state_name(state)!r}, action {self.get_action_name(state, action)!r}"

    def get_state_index(self, state: object, n_states: int) -> int:
        if self.states is not None:
            index = self.states.encode_label(state)
        else:
            index = int(state) if isinstance(state, Integral) and not isinstance(state, bool) else -1
        if not 0 <= index < n_states:
            hint = "" if self.states else f"; expected an integer from 0 to {n_states - 1:,}"
            raise InputError(f"{state!r} is not a state{hint}")
        return index

    def select_states(self, states: StateSet, n_states: int) -> Bools:
        """Return the (S,) mask of `states`."""
        if isinstance(states, str):
            return self._get_label_mask(states)
        if not isinstance(states, Iterable):
            raise InputError(f"expected a label, a list of states or one boolean per state; got {states!r}")
        items: Any = states if isinstance(states, np.ndarray) else list(states)
        if len(items) and isinstance(items[0], bool | np.bool_):
            if np.shape(items) != (n_states,):
                raise InputError(f"expected {n_states:,} booleans, one per state; got {len(items):,}")
            return np.array(items, np.bool_)
        if isinstance(states, tuple) and self.states is not None and self.states.encode_label(states) >= 0:
            raise InputError(f"{states!r} is one state, not a set of states; pass [{states!r}]")
        if len(items) == n_states > 2 and all(isinstance(item, Real) and item in (0, 1) for item in items):
            return np.array(items, np.bool_)  # as a list of states, it would have duplicates
        if len(items) == n_states == 2 and self.states is None and set(items) <= {0, 1}:
            raise InputError(f"{list(items)} is ambiguous between state indices and a mask; pass two booleans")
        mask = np.zeros(n_states, np.bool_)
        mask[[self.get_state_index(state, n_states) for state in items]] = True
        return mask

    def _get_label_mask(self, label: str) -> Bools:
        if label in self.labels:
            return self.labels[label]
        known_labels = ", ".join(map(repr, self.labels)) or "none"
        message = f"there is no label {label!r}; the model has {known_labels}"
        if self.states is not None and label in self.states:
            message += f". To select the state with that name, pass [{label!r}]"
        raise InputError(message)
