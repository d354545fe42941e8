"""Conversion of labels to members of a Gymnasium space: the inverse of `to_builtin_label`."""

from markovrep.support.extras import require_library

require_library("gymnasium")

from typing import Any

import numpy as np
from gymnasium import spaces

from markovrep.symbols import Label, to_builtin_label


def find_member(space: spaces.Space[Any], label: Label) -> Any:
    """Return the member of `space` whose label is `label`, or `None`."""
    try:
        member = _convert_label(space, label)
    except TypeError, ValueError, OverflowError:
        return None
    return member if space.contains(member) and to_builtin_label(member) == label else None


def _convert_label(space: spaces.Space[Any], label: Any) -> Any:
    """Return `label` with the structure and dtype of `space`. It may be rounded, or lie outside the space."""
    if isinstance(space, spaces.Dict):
        keys = sorted(space.spaces, key=str)
        return {key: _convert_label(space[key], field) for key, field in zip(keys, label, strict=True)}
    if isinstance(space, spaces.Tuple):
        return tuple(_convert_label(subspace, field) for subspace, field in zip(space.spaces, label, strict=True))
    if space.shape is None:
        return label
    array = np.array(label, space.dtype)
    return array[()] if isinstance(space, spaces.Discrete) else array


def stack_members(space: spaces.Space[Any], members: list[Any]) -> Any:
    """Stack `members` into one batch: an array, a list, or a dict or tuple of batches."""
    if isinstance(space, spaces.Dict):
        return {key: stack_members(subspace, [member[key] for member in members]) for key, subspace in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(
            stack_members(subspace, [member[index] for member in members])
            for index, subspace in enumerate(space.spaces)
        )
    return members if space.shape is None else np.array(members, space.dtype)
