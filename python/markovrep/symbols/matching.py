"""Matching run-time values to labels whose type the log reader converted, or which it binned."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property, lru_cache

from markovrep.errors import InputError
from markovrep.symbols.bins import Bins
from markovrep.symbols.labels import Label, convert_decimal, widen_float32
from markovrep.symbols.parsing import BOOLEANS, is_number, normalize_text, parse_dates, parse_number, to_naive_utc

EDGE_TOLERANCE = 2**-23  # relative: the rounding error of single precision

_GROUPED_NUMBER = re.compile(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?")


@dataclass(frozen=True)
class Interval:
    """A bin of another alphabet. Its `name` has rounded edges, and `lower` and `upper` are exact."""

    name: str
    lower: float
    upper: float


class LabelMatcher:
    """Matches values against the labels of one column, and tuples field by field."""

    def __init__(self, labels: Collection[Label], bins: Sequence[Bins | None] = ()) -> None:
        self.scalars = {label for label in labels if not isinstance(label, tuple)}
        tuples_by_length = defaultdict(list)
        for label in labels:
            if isinstance(label, tuple):
                tuples_by_length[len(label)].append(label)
        self.field_matchers = {
            length: [
                LabelMatcher(set(values), bins[index : index + 1] if len(bins) == length else ())
                for index, values in enumerate(zip(*tuples, strict=True))
            ]
            for length, tuples in tuples_by_length.items()
        }
        given_bins = bins[0] if len(bins) == 1 and self.scalars else None
        # A binned log that was written and read back has only the names of its intervals.
        self.bins = given_bins or Bins.parse_names(self.scalars)

    def match_value(self, value: Label) -> Label:
        """Return the label that matches `value`, or `value` if there is none."""
        if isinstance(value, tuple):
            matchers = self.field_matchers.get(len(value))
            return value if matchers is None else tuple(map(LabelMatcher.match_value, matchers, value, strict=True))
        if value in self.scalars:
            return value
        if isinstance(value, Interval):
            return self._match_interval(value)
        if self.bins:
            number = _parse_text(normalize_text(value)) if isinstance(value, str) else value
            if isinstance(number, Decimal):
                number = float(number)
            if isinstance(number, int | float) and number == number:  # not NaN
                return self.bins.names[self.bins.find_bin(number)]
            return value
        return self._match_text(value) if isinstance(value, str) else self._match_typed_value(value)

    def has_shape(self, value: Label) -> bool:
        """Return whether some label is, like `value`, a scalar or a tuple of that length."""
        return len(value) in self.field_matchers if isinstance(value, tuple) else bool(self.scalars)

    def attach_edges(self, label: Label) -> Label:
        """Replace each bin name in `label`, one of this matcher's own, by its `Interval`."""
        if isinstance(label, tuple):
            return tuple(map(LabelMatcher.attach_edges, self.field_matchers[len(label)], label, strict=True))
        return self._intervals.get(label, label)

    def _match_interval(self, interval: Interval) -> Label:
        if self.bins is None or interval.name in self.scalars:
            return interval.name
        tolerance = EDGE_TOLERANCE if interval.lower > 0 else -EDGE_TOLERANCE
        code = self.bins.find_bin(interval.lower * (1 + tolerance))
        upper = self.bins.bounds[code + 1]
        if interval.upper > upper + abs(upper) * EDGE_TOLERANCE:
            raise InputError(
                f"the interval {interval.name} spans the policy's bin edge {upper:g}: the two logs were binned "
                "separately. Read both in one call with bins=, and then split the episodes"
            )
        return self.bins.names[code]

    def _match_text(self, text: str) -> Label:
        normalized = normalize_text(text)
        if normalized in self.scalars:
            return normalized
        if normalized[:1] == "'" and normalized[1:] in self.scalars:  # a spreadsheet's escape prefix
            return normalized[1:]
        date_value = _parse_date(normalized)
        if date_value is not None:
            return self._find_by_key(text, date_value, self._typed_labels, self._text_labels)
        if not self._typed_labels:
            return text
        # Search only the non-string labels, because "1.10" must not match the string "1.1".
        return self._find_by_key(text, _compute_key(_parse_text(normalized)), self._typed_labels)

    def _match_typed_value(self, value: Label) -> Label:
        key = _compute_key(value)
        if key not in self._typed_labels:
            for text in (str(value), str(key)):
                if text in self.scalars:
                    return text
        return self._find_by_key(value, key, self._typed_labels, self._text_labels)

    @staticmethod
    def _find_by_key(value: Label, key: Label, *indexes: dict[Label, set[Label]]) -> Label:
        labels = next((index[key] for index in indexes if key in index), {value})
        if len(labels) > 1:
            candidates = " or ".join(sorted(map(repr, labels)))
            raise InputError(f"{value!r} is ambiguous: it may be the label {candidates}. Pass one of those")
        return next(iter(labels))

    @cached_property
    def _typed_labels(self) -> dict[Label, set[Label]]:
        index = defaultdict(set)
        for label in self.scalars:
            if not isinstance(label, str):
                index[_compute_key(label)].add(label)
        return dict(index)

    @cached_property
    def _text_labels(self) -> dict[Label, set[Label]]:
        index = defaultdict[Label, set[Label]](set)
        texts = [label for label in self.scalars if isinstance(label, str)]
        for text in texts:
            ungrouped = text.replace(",", "") if _GROUPED_NUMBER.fullmatch(text) else text
            index[_compute_key(_parse_text(ungrouped))].add(text)
        for interpretation in parse_dates(texts):
            for text, value in interpretation.items():
                index[value].add(text)
        return dict(index)

    @cached_property
    def _intervals(self) -> dict[Label, Interval]:
        if self.bins is None:
            return {}
        bounds = self.bins.bounds
        return {name: Interval(name, *bounds[code : code + 2]) for code, name in enumerate(self.bins.names)}


def _parse_text(text: str) -> Label:
    number_text = text.replace(",", ".")
    return parse_number(number_text) if is_number(number_text) else BOOLEANS.get(text.lower(), text)


@lru_cache(1024)
def _parse_date(text: str) -> datetime | None:
    """Return `None` unless `text` has exactly one interpretation as a date."""
    values = {interpretation.get(text) for interpretation in parse_dates([text])}
    return values.pop() if len(values) == 1 else None


def _compute_key(value: Label) -> Label:
    """Return a canonical key, which is equal for all representations of one value."""
    if isinstance(value, Decimal):
        value = convert_decimal(value)
    if isinstance(value, float):
        return widen_float32(value)
    if isinstance(value, datetime):
        return to_naive_utc(value) if value == value else value  # pandas' NaT is a datetime
    if isinstance(value, timedelta):  # without pandas' nanoseconds
        return timedelta(value.days, value.seconds, value.microseconds)
    return datetime.combine(value, time()) if isinstance(value, date) else value
