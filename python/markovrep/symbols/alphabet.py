"""An indexed set of labels."""

import reprlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from markovrep.errors import InputError
from markovrep.support.arrays import Codes
from markovrep.symbols.bins import Bins
from markovrep.symbols.fields import find_field_indices, format_names, has_common_name
from markovrep.symbols.labels import FieldTuple, Label, to_builtin_label
from markovrep.symbols.matching import LabelMatcher

UNKNOWN = -2


def _compute_sort_key(label: Label) -> tuple[Any, ...]:
    """Order labels by type (numbers, strings, tuples, others), then by value."""
    if isinstance(label, tuple):
        return 2, tuple(map(_compute_sort_key, label))
    if isinstance(label, Real):
        return 0, label
    if isinstance(label, str):
        return 1, label
    return 3, repr(label)


@dataclass(frozen=True)
class Alphabet:
    """A bijection between labels and the codes 0, 1, ...

    An alphabet whose only label is `None` means that nothing is observed, and encodes every value as 0.

    Attributes:
        labels: The label of each code.
        bins: Empty, or one entry per field of a label. A number in a binned field is mapped to its interval.
        columns: Empty, or the name of each field, or the name of the one column that holds entire labels.
    """

    labels: tuple[Label, ...]
    bins: tuple[Bins | None, ...] = ()
    columns: tuple[str, ...] = field(default=(), compare=False)

    @classmethod
    def from_unordered_labels(
        cls, labels: Iterable[Label], bins: tuple[Bins | None, ...] = (), columns: tuple[str, ...] = ()
    ) -> Alphabet:
        """Deduplicate and sort `labels`, so that results do not depend on the row order of a log."""
        return cls(tuple(sorted(dict.fromkeys(labels), key=_compute_sort_key)), bins, columns)

    @classmethod
    def from_user_labels(cls, name: str, labels: Iterable[Label], size: int | None = None) -> Alphabet:
        """Keep the order of `labels`, and validate that they are distinct and, if `size` is given, that many."""
        alphabet = cls(tuple(map(to_builtin_label, labels)) if isinstance(labels, Iterable) else ())
        has_duplicates = len(alphabet._code_by_label) < len(alphabet)
        if len(alphabet) == 0 or has_duplicates or size not in (None, len(alphabet)):
            raise InputError(f"{name} must be {size or 'one or more'} distinct labels; got {reprlib.repr(labels)}")
        return alphabet

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, code: int) -> Label:
        return self.labels[code]

    def __iter__(self) -> Iterator[Label]:
        return iter(self.labels)

    def encode_label(self, label: object) -> int:
        """Return the code of `label`, or `UNKNOWN`."""
        if self.bins or not isinstance(label, int | str):
            label = self.bin_label(to_builtin_label(label))
        return self._code_by_label.get(label, 0 if self.labels == (None,) else UNKNOWN)

    def encode_labels(self, labels: Iterable[object]) -> Codes:
        """Return each label's code. The labels of another `Alphabet` are matched as in `match_label`."""
        if isinstance(labels, Alphabet):
            return self._encode_alphabet(labels)
        return np.array([self.encode_label(label) for label in labels], np.int32)

    def match_label(self, value: Any) -> int:
        """Return the code of the label that matches a run-time `value`, or `UNKNOWN`.

        Unlike `encode_label`, this matches fields by column name, and coerces `value` to the label's type.

        Raises:
            InputError: If `value` lacks a column, has the wrong length, or matches several labels.
        """
        value_type = type(value)
        is_normalized = (
            value_type is str or value_type is int or (value_type is FieldTuple and value.names is self.columns)
        )
        if is_normalized and (code := self._code_by_label.get(value)) is not None:
            return code
        if self.labels == (None,):
            return 0
        label = self._select_columns(value)
        if (code := self._code_by_label.get(label)) is not None:
            return code
        if not self._matcher.has_shape(label):
            label = self._adjust_shape(label)
            self._validate_shape(label)
        return self._code_by_label.get(self._matcher.match_value(label), UNKNOWN)

    def bin_label(self, label: Label) -> Label:
        """Replace each number in a binned field of `label` by the name of its interval."""
        if not self.bins:
            return label
        binned = self._matcher.match_value(self._select_columns(label))
        return self._attach_names(binned) if isinstance(label, FieldTuple) else binned

    @cached_property
    def named_labels(self) -> tuple[Label, ...]:
        """The labels, with the column names attached to each compound label."""
        return tuple(map(self._attach_names, self.labels)) if len(self.columns) > 1 else self.labels

    @property
    def field_bins(self) -> tuple[Bins | None, ...]:
        """`bins`, or the bins parsed from labels that are interval names."""
        matchers_by_length = self._matcher.field_matchers
        matchers = [matcher for group in matchers_by_length.values() for matcher in group] or [self._matcher]
        parsed_bins = tuple(matcher.bins for matcher in matchers)
        if self.bins or not any(parsed_bins) or len(matchers_by_length) > 1:
            return self.bins
        return parsed_bins

    def _attach_names(self, label: Label) -> Label:
        if isinstance(label, tuple) and len(label) == len(self.columns):
            return FieldTuple.from_fields(self.columns, label)
        return label

    def _select_columns(self, value: Any) -> Label:
        """Return `value` as a built-in label, with its fields in the order of `columns`."""
        if type(value) is tuple:
            return tuple(map(to_builtin_label, value))
        if not self.columns:
            return to_builtin_label(value)
        if hasattr(value, "keys") and not isinstance(value, tuple):  # a mapping, or a row of pandas or of a database
            keys = list(value.keys())
            indices = find_field_indices(tuple(map(str, keys)), self.columns)
            fields = [to_builtin_label(value[keys[index]]) for index in indices]
        else:
            label = to_builtin_label(value)
            if not isinstance(label, FieldTuple) or not has_common_name(label.names, self.columns):
                return label
            fields = [label[index] for index in find_field_indices(label.names, self.columns)]
        if len(fields) > 1:
            return tuple(fields)
        # A single name denotes either a column of entire labels, or the only field of each label.
        is_only_field = any(matcher.has_shape(fields[0]) for matcher in self._matcher.field_matchers.get(1, ()))
        return tuple(fields) if is_only_field else fields[0]

    def _adjust_shape(self, label: Label) -> Label:
        """Wrap `label` in a 1-tuple, or unwrap a 1-tuple, if only that has the shape of a known label."""
        if self._matcher.has_shape(label):
            return label
        if self._matcher.has_shape((label,)):
            return (label,)
        if isinstance(label, tuple) and len(label) == 1 and self._matcher.has_shape(label[0]):
            element: Label = label[0]
            return element
        return label

    def _validate_shape(self, label: Label) -> None:
        """Raise if all known labels have one shape and `label` has another. `None`, a missing value, is valid."""
        lengths = list(self._matcher.field_matchers)
        n_shapes = len(lengths) + bool(self._matcher.scalars)
        if label is None or self._matcher.has_shape(label) or n_shapes != 1:
            return
        expected = f"a tuple of length {lengths[0]}" if lengths else "a single value"
        columns = f" for the columns [{format_names(self.columns)}]" if self.columns else ""
        raise InputError(
            f"expected {expected}{columns}, such as {reprlib.repr(self.labels[0])}; got {reprlib.repr(label)}"
        )

    def _encode_alphabet(self, other: Alphabet) -> Codes:
        if self.labels == (None,):
            return np.zeros(len(other), np.int32)
        if self.columns in (other.columns, ()):
            exact_codes = [self._code_by_label.get(label) for label in other]
            if None not in exact_codes:
                return np.array(exact_codes, np.int32)
        labels = []
        for label in other:
            expanded = other._matcher.attach_edges(label)
            names = other.columns or (label.names if isinstance(label, FieldTuple) else ())
            fields = expanded if isinstance(expanded, tuple) and len(expanded) == len(names) else (expanded,)
            if len(fields) == len(names) and has_common_name(names, self.columns):
                expanded = self._select_columns(FieldTuple.from_fields(names, fields))
            labels.append(self._adjust_shape(expanded))
        if labels and not any(map(self._matcher.has_shape, labels)):
            self._validate_shape(other[0])
        codes = [self._code_by_label.get(self._matcher.match_value(label), UNKNOWN) for label in labels]
        return np.array(codes, np.int32)

    @cached_property
    def _matcher(self) -> LabelMatcher:
        return LabelMatcher(self.labels, self.bins)

    @cached_property
    def _code_by_label(self) -> dict[object, int]:
        return {label: code for code, label in enumerate(self.labels)}
