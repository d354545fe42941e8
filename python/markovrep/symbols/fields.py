"""Matching the fields of a mapping or a named tuple to columns, by name."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from markovrep.errors import InputError
from markovrep.symbols.labels import FieldTuple, Label

MAX_LISTED_NAMES = 40


def normalize_field_name(name: str) -> str:
    """Remove separators from `name`, and fold its case."""
    return re.sub(r"[\s_#\-\[\]]", "", name).casefold()


@lru_cache(256)
def has_common_name(names: tuple[str, ...], columns: tuple[str, ...]) -> bool:
    return not set(map(normalize_field_name, names)).isdisjoint(map(normalize_field_name, columns))


@lru_cache(256)
def find_field_indices(names: tuple[str, ...], columns: tuple[str, ...]) -> tuple[int, ...]:
    """Return the index in `names` of each of the `columns`. Other names are ignored."""
    indices = []
    for column in columns:
        matches = [index for index, name in enumerate(names) if name == column]
        if not matches:
            matches = [
                index
                for index, name in enumerate(names)
                if name not in columns and normalize_field_name(name) == normalize_field_name(column)
            ]
        if len(matches) != 1:
            raise InputError(
                f"expected one value for the column {column!r}; got the names [{format_names(names)}]. "
                f"Pass a value for each of [{format_names(columns)}], by name or as a tuple in that order"
            )
        indices.append(matches[0])
    return tuple(indices)


def find_field_names(labels: Iterable[Label]) -> tuple[str, ...]:
    """Return the field names of the labels made from mappings or named tuples, or () unless all are equal."""
    names_by_length: dict[int, tuple[str, ...]] = {}
    for names in dict.fromkeys(label.names for label in labels if isinstance(label, FieldTuple)):
        first_names = names_by_length.setdefault(len(names), names)
        if first_names != names:
            raise InputError(
                f"one label has the keys [{format_names(first_names)}] and another [{format_names(names)}]. "
                "A label stores only the values, so all labels must have the same keys"
            )
    return names_by_length.popitem()[1] if len(names_by_length) == 1 else ()


def format_names(names: Sequence[object]) -> str:
    ellipsis = ", ..." if len(names) > MAX_LISTED_NAMES else ""
    return ", ".join(map(repr, names[:MAX_LISTED_NAMES])) + ellipsis
