"""Enumeration and indexing of the members of Gymnasium's discrete spaces."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

INVALID_MEMBER_INDEX = -1
MAX_BOX_ELEMENTS = 64
INDEX_CACHE_SIZE = 2**16


class SpaceEnumeration(NamedTuple):
    """A bijection between the members of a space and `range(size)`.

    Attributes:
        size: The number of members.
        get_member_index: Returns a member's index, or `INVALID_MEMBER_INDEX` for a value outside the space.
        iter_members: Returns the members in index order.
    """

    size: int
    get_member_index: Callable[[Any], int]
    iter_members: Callable[[], Iterable[Any]]


def enumerate_space(space: Any) -> SpaceEnumeration | None:
    """Enumerate a Discrete, MultiDiscrete, MultiBinary, small bounded integer Box, or a Tuple or Dict of these.

    Return None for any other space. Types are matched by name, because Gymnasium is an optional dependency.
    """
    type_names = {base.__name__ for base in type(space).__mro__}
    if "Discrete" in type_names:
        return _enumerate_interval(int(space.start), int(space.n))
    if type_names & {"Tuple", "Dict"}:
        return _enumerate_composite(space, is_dict="Dict" in type_names)
    if "MultiDiscrete" in type_names:
        return _enumerate_arrays(space, space.start, space.start + space.nvec - 1)
    if "MultiBinary" in type_names:
        return _enumerate_arrays(space, np.zeros(space.shape), np.ones(space.shape))
    if "Box" in type_names and space.dtype.kind in "biu" and space.is_bounded() and space.low.size <= MAX_BOX_ELEMENTS:
        return _enumerate_arrays(space, space.low, space.high)
    return None


def _enumerate_interval(start: int, size: int) -> SpaceEnumeration:
    def get_index(value: Any) -> int:
        return int(value) - start if start <= value < start + size and value == int(value) else INVALID_MEMBER_INDEX

    return SpaceEnumeration(size, get_index, lambda: range(start, start + size))


def _enumerate_composite(space: Any, *, is_dict: bool) -> SpaceEnumeration | None:
    keys = list(space.spaces) if isinstance(space.spaces, Mapping) else range(len(space.spaces))
    enumerations = [enumerate_space(space.spaces[key]) for key in keys]
    factors = [enumeration for enumeration in enumerations if enumeration is not None]
    if len(factors) < len(keys):
        return None
    if not is_dict:
        return _enumerate_product(factors, split_member=iter, join_components=tuple)
    return _enumerate_product(
        factors,
        split_member=lambda member: map(member.__getitem__, keys),
        join_components=lambda components: dict(zip(keys, components, strict=True)),
    )


def _enumerate_arrays(space: Any, lows: Any, highs: Any) -> SpaceEnumeration:
    """Enumerate the integer arrays between `lows` and `highs`, inclusive."""
    bounds = zip(lows.flat, highs.flat, strict=True)
    return _enumerate_product(
        [_enumerate_interval(int(low), int(high) - int(low) + 1) for low, high in bounds],
        split_member=lambda member: np.asarray(member).ravel().tolist(),
        join_components=lambda components: np.array(components, space.dtype).reshape(space.shape),
    )


def _enumerate_product(
    factors: list[SpaceEnumeration], split_member: Callable[[Any], Iterable[Any]], join_components: Callable[[Any], Any]
) -> SpaceEnumeration:
    """Enumerate a Cartesian product by mixed-radix indices, with the first factor most significant."""

    def compute_index(components: tuple[Any, ...]) -> int:
        digits = [factor.get_member_index(component) for factor, component in zip(factors, components, strict=False)]
        if len(components) != len(factors) or min(digits, default=0) < 0:
            return INVALID_MEMBER_INDEX
        index = 0
        for factor, digit in zip(factors, digits, strict=True):
            index = index * factor.size + digit
        return index

    compute_cached_index = lru_cache(INDEX_CACHE_SIZE)(compute_index)

    def get_index(member: Any) -> int:
        components = tuple(split_member(member))
        try:
            return compute_cached_index(components)
        except TypeError:  # a component is an array or a dict, which is not hashable
            return compute_index(components)

    def iter_members() -> Iterable[Any]:
        return map(join_components, itertools.product(*(factor.iter_members() for factor in factors)))

    return SpaceEnumeration(math.prod(factor.size for factor in factors), get_index, iter_members)
