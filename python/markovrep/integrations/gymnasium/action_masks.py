"""Uniform sampling of the actions that `info["action_mask"]` allows."""

import copy
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from markovrep.errors import InputError


def get_action_mask(info: Any, env_index: int | None = None) -> Any:
    """Return the action mask in `info`, or that of sub-environment `env_index`, or None if there is none."""
    if env_index is not None and isinstance(info, list):  # from the wrapper DictInfoToList
        return get_action_mask(info[env_index])
    mask = info.get("action_mask") if isinstance(info, Mapping) else None
    if mask is None or env_index is None:
        return mask
    has_mask = "_action_mask" not in info or info["_action_mask"][env_index]
    return _select_row(mask, env_index) if has_mask else None


def _select_row(masks: Any, env_index: int) -> Any:
    if isinstance(masks, Mapping):
        return {key: _select_row(submask, env_index) for key, submask in masks.items() if f"_{key}" in masks}
    return masks[env_index]


class ActionSampler:
    """A uniform policy over `actions`, the members of `space` in index order, restricted by a mask."""

    def __init__(self, space: Any, actions: Sequence[Any], seed: int) -> None:
        self._space = space
        self._actions = actions
        self._rng = np.random.default_rng([seed, 1])  # independent of the environment's stream
        self._seeded_space: Any = None

    def sample_action(self, mask: Any) -> Any:
        """Sample an action. `mask` is None, one flag per action of a `Discrete`, or a mask for `space.sample`."""
        if mask is None:
            return self._actions[int(self._rng.integers(len(self._actions)))]
        if self._space.shape != ():
            return self._sample_composite_action(mask)
        allowed = np.flatnonzero(mask) if np.shape(mask) == (len(self._actions),) else ()
        if len(allowed) == 0:
            raise InputError(
                f'info["action_mask"] must have one flag per action of {self._space}, and allow at least one; '
                f"got {reprlib.repr(mask)}"
            )
        return self._actions[int(allowed[self._rng.integers(len(allowed))])]

    def _sample_composite_action(self, mask: Any) -> Any:
        if self._seeded_space is None:
            self._seeded_space = copy.deepcopy(self._space)
            self._seeded_space.seed(int(self._rng.integers(2**31)))
        try:
            return self._seeded_space.sample(mask=mask)
        except Exception as error:  # the exception type depends on the space
            raise InputError(
                f'info["action_mask"] is not a mask that {self._space}.sample() accepts: {error}. '
                "Pass a function as policy="
            ) from None
