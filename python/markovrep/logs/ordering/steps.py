"""Parsing of a step column into sort keys."""

import re
from dataclasses import dataclass
from enum import Enum, auto

import polars as pl

from markovrep.logs.parsing import cells
from markovrep.logs.parsing.timestamps import is_time_of_day, parse_timestamps
from markovrep.logs.schema.columns import split_words

MIN_EPOCH_SECONDS = 946_684_800  # 2000-01-01
MAX_FLOAT_DIGITS = 15
TIME_NAME_PATTERN = r"\b(time(?! steps?\b)|timestamp|ts|date|datetime|clock|elapsed|(milli)?seconds|secs?|ms|minutes)\b"
UTC_OFFSET_PATTERN = r":[0-9.,]+ ?(Z|UTC|GMT|[-+][0-9:]+)$"
MISSING_STEP_MESSAGE = "but every row needs a step"


class StepKind(Enum):
    COUNTER = auto()
    RELATIVE_TIME = auto()  # may restart in each episode
    TIME_OF_DAY = auto()
    TIMESTAMP = auto()


@dataclass(frozen=True)
class StepColumn:
    """A parsed step column.

    Attributes:
        keys: Values with the same order as the steps.
        alternative_keys: The keys under each other date format that matches every cell.
    """

    name: str
    kind: StepKind
    keys: pl.Series
    alternative_keys: tuple[pl.Series, ...] = ()


def parse_steps(column: pl.Series, format_location: cells.LocationFormatter) -> StepColumn:
    """Parse `column`. Raise `InputError` unless the cells are all numbers, or all times."""
    if column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype in (pl.Enum, pl.Boolean):
        if column.has_nulls() or column.dtype.is_float():
            cells.reject_cells(
                cells.is_missing_value(column.to_physical()), column, format_location, MISSING_STEP_MESSAGE
            )
        keys = column.cast(pl.UInt8) if column.dtype == pl.Boolean else column.to_physical()
        return StepColumn(column.name, _classify_typed_steps(column), keys)
    texts = cells.trim_text(column)
    cells.reject_cells(texts.fill_null("") == "", column, format_location, MISSING_STEP_MESSAGE)
    prefix = texts.head(1).str.extract(r"^(\D*)")[0]
    counters = texts.str.strip_prefix(prefix.rstrip("-+.,")).cast(pl.Int64, strict=False)
    if not counters.has_nulls():  # 3, step 3 or step-3
        is_hyphenated = len(prefix) > 1 and prefix.endswith("-")
        return parse_steps(counters.abs() if is_hyphenated else counters, format_location)
    if cells.coerce_numbers(texts.head(1))[0] is not None:
        return parse_steps(_parse_exact_numbers(column, texts, format_location), format_location)
    interpretations = parse_timestamps(texts)
    valid_keys = [keys for keys in interpretations if not keys.has_nulls()]
    if not valid_keys:
        best_keys = min(interpretations, key=pl.Series.null_count, default=None)
        is_invalid = texts.is_not_null() if best_keys is None else best_keys.is_null()
        reason = "but steps must all be numbers, or all be times such as 2024-01-31 12:00"
        cells.reject_cells(is_invalid, column, format_location, reason)
    _validate_utc_offsets(column, texts, format_location)
    kind = StepKind.TIME_OF_DAY if is_time_of_day(texts) else StepKind.TIMESTAMP
    return StepColumn(column.name, kind, valid_keys[0], tuple(valid_keys[1:]))


def _validate_utc_offsets(column: pl.Series, texts: pl.Series, format_location: cells.LocationFormatter) -> None:
    if texts.str.len_bytes().n_unique() == 1:  # fixed-width cells have one format
        return
    has_offset = texts.str.contains(UTC_OFFSET_PATTERN)
    if has_offset.any():
        is_local_time = ~has_offset & texts.str.contains(":", literal=True)
        reason = "which has no UTC offset, unlike other rows. Write an offset in every row"
        cells.reject_cells(is_local_time, column, format_location, reason)


def _classify_typed_steps(column: pl.Series) -> StepKind:
    if column.dtype == pl.Time:
        return StepKind.TIME_OF_DAY
    if column.dtype == pl.Duration:
        return StepKind.RELATIVE_TIME
    if column.dtype.is_temporal() or (column.dtype.is_numeric() and float(column[0]) >= MIN_EPOCH_SECONDS):
        return StepKind.TIMESTAMP
    return StepKind.RELATIVE_TIME if re.search(TIME_NAME_PATTERN, split_words(column.name)) else StepKind.COUNTER


def _parse_exact_numbers(column: pl.Series, texts: pl.Series, format_location: cells.LocationFormatter) -> pl.Series:
    """Parse long numbers as decimals, since Float64 would merge epoch seconds that differ by nanoseconds."""
    values = cells.parse_numbers(column, format_location)
    if (texts.str.len_bytes() > MAX_FLOAT_DIGITS).any() and (values.abs() >= 1).all():
        decimals = texts.str.replace(",", ".", literal=True).cast(pl.Decimal(38, 18), strict=False)
        return values if decimals.has_nulls() else decimals
    return values
