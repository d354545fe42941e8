"""Argument validators. Each returns the value converted to the expected type, or raises `InputError`."""

import math
from collections.abc import Collection
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from markovrep.errors import InputError
from markovrep.support.arrays import Array


def check_integer(name: str, value: object, minimum: int = 1, maximum: int = 2**62) -> int:
    value = _unwrap_scalar(value)
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < minimum:
        raise InputError(f"{name} must be an integer of at least {minimum}; got {value!r}")
    if int(value) > maximum:
        raise InputError(f"{name} must be at most {maximum:,}; got {value!r}")
    return int(value)


def check_range(name: str, value: object, low: float = 0, high: float = math.inf, *, closed: bool = False) -> float:
    number = to_float(value)
    is_in_range = low <= number <= high if closed else low < number < high
    if not is_in_range:
        interval = f"[{low}, {high}]" if closed else f"({low}, {high})"
        raise InputError(f"{name} must be a number in {interval}; got {value!r}")
    return number


def check_unit_interval(name: str, value: object) -> float:
    return check_range(name, value, 0, 1, closed=True)


def to_float(value: object) -> float:
    """Convert a real number, or a one-element array or tensor, to a float. Return NaN for any other `value`."""
    if type(value) is float:
        return value
    value = _unwrap_scalar(value)
    return float(value) if isinstance(value, int | Real | Decimal) else math.nan


def _unwrap_scalar(value: Any) -> object:
    return value.item() if hasattr(value, "item") and math.prod(getattr(value, "shape", ())) == 1 else value


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return value


def check_array(name: str, values: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    try:
        return np.asarray(values, dtype)
    except TypeError, ValueError:
        raise InputError(f"{name} must be a rectangular array of numbers") from None


def check_seed(value: object) -> int:
    return check_integer("seed", value, 0, 2**64 - 1)
