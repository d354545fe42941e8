"""Helpers for behavior policies that are defined on a domain's state and action labels."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from markovrep.errors import InputError
from markovrep.processes import RDP
from markovrep.support.arrays import Floats
from markovrep.symbols import Label


def require_domain(rdp: RDP, name: str, actions: tuple[Label, ...], is_state: Callable[[Any], bool]) -> None:
    """Raise `InputError` unless `rdp` has the labels of the domain `name`, which its behavior policy depends on."""
    if not (
        isinstance(rdp, RDP)
        and rdp.actions.labels == actions
        and all(isinstance(state, tuple) and is_state(state) for state in rdp.states)
    ):
        raise InputError(f"rdp must be an RDP made by {name}(); got {rdp!r}")


def build_uniform_policy(rdp: RDP, list_actions: Callable[[Any], Iterable[Label]]) -> Floats:
    """Return the (S, A) policy that is uniform over `list_actions(state label)`."""
    action_mask = np.zeros((rdp.n_states, rdp.n_actions))
    for index, state in enumerate(rdp.states):
        action_mask[index, rdp.actions.encode_labels(list_actions(state))] = 1
    policy: Floats = action_mask / action_mask.sum(1, keepdims=True)
    return policy
