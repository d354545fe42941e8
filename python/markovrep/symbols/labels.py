"""Normalization of labels to built-in Python types."""

from collections.abc import Hashable, Iterable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from markovrep.errors import InputError

Label = Hashable


class FieldTuple(tuple[Label, ...]):
    """A tuple that stores the names of its fields. It compares and hashes as a plain tuple."""

    names: tuple[str, ...] = ()

    @classmethod
    def from_fields(cls, names: tuple[str, ...], values: Iterable[Label]) -> FieldTuple:
        label = cls(values)
        label.names = names
        return label


def to_builtin_label(value: Any) -> Label:
    """Convert `value` to built-in types: a sequence becomes a tuple, and an integer-valued float becomes an int.

    A mapping becomes a `FieldTuple` sorted by key, because not every library preserves the key order.
    """
    if type(value) is int or type(value) is str or type(value) is FieldTuple:
        return value
    if isinstance(value, np.generic | np.ndarray):
        value = (value.astype(f"{value.dtype.kind}8[us]") if value.dtype.kind in "Mm" else value).tolist()
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, list | tuple):
        names = None if type(value) is tuple else getattr(value, "_fields", None)
        elements = map(to_builtin_label, value)
        return FieldTuple.from_fields(names, elements) if names else tuple(elements)
    if isinstance(value, Mapping):
        keys = sorted(value, key=str)
        return FieldTuple.from_fields(tuple(map(str, keys)), [to_builtin_label(value[key]) for key in keys])
    if not isinstance(value, Hashable):
        raise InputError(f"a label must be a number, a string or a tuple of these; got {value!r}")
    if hasattr(value, "tolist"):  # a tensor hashes by identity
        return to_builtin_label(value.tolist())
    return value


def widen_float32(value: float) -> float:
    """Return the shortest decimal that rounds to the single-precision `value`, such as 0.1 for 0.10000000149.

    Integers, and values that single precision cannot represent, are returned unchanged.
    """
    if not abs(value) < 2**23 or value.is_integer() or float(np.float32(value)) != value:
        return value
    return float(str(np.float32(value)))


def convert_decimal(value: Decimal) -> Label:
    """Return the int or float that prints as `value`, or `value` itself if it has too many digits."""
    number = float(value)
    if number.is_integer() and value == int(value):
        return int(value)
    return to_builtin_label(number) if not value.is_finite() or Decimal(repr(number)) == value else value


def to_label_tuple(labels: Label | Iterable[Label]) -> tuple[Label, ...]:
    """Convert one label, or an iterable of labels, to a tuple. A string is one label."""
    return tuple(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else (labels,)


def format_label(label: object) -> str:
    """Return `label` as text, with non-printable characters escaped."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in str(label))
