"""Validation of the row order against unused time columns, for a log without a step column."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from markovrep.errors import InputError
from markovrep.logs.ordering.rows import EpisodeRows, evaluate_per_episode
from markovrep.logs.ordering.steps import MIN_EPOCH_SECONDS, parse_steps
from markovrep.logs.parsing import cells
from markovrep.logs.parsing.timestamps import TIMESTAMP_PATTERN, is_time_of_day, parse_timestamps
from markovrep.logs.schema.columns import format_role_hint
from markovrep.support.arrays import Bools

MAX_EPOCH_SECONDS = 2**31  # 2038-01-19
ISO_TIMESTAMP_PATTERN = r"[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9:.]+Z?)?"


def find_time_columns(sample: Iterable[pl.Series]) -> list[str]:
    """Return the names of the columns whose sampled values are dates, times or Unix timestamps."""
    return [column.name for column in sample if _is_time_column(column)]


def validate_row_order(rows: EpisodeRows) -> None:
    """Raise `InputError` if a column in `step_candidates` decreases within an episode."""
    columns = [rows.frame[name] for name in rows.columns.step_candidates]
    is_later_date = np.zeros(len(rows.frame), np.bool_)
    has_time_of_day = any(map(is_time_of_day, columns))
    for column in sorted(columns, key=is_time_of_day):
        if not has_time_of_day and _is_sorted_iso_text(rows, column):
            continue
        # A time of day restarts when a date column increases.
        is_exempt = is_later_date & is_time_of_day(column)
        decreases = []
        for keys in _parse_sort_keys(column):
            decreases.append(np.flatnonzero(_find_decreases(rows, keys) & ~is_exempt))
            if has_time_of_day and not is_time_of_day(column):
                is_later_date |= (keys > keys.shift()).fill_null(False).to_numpy()
        if decreases and all(map(len, decreases)):
            raise InputError(
                f"{rows.format_location(decreases[0][0])}: there is no step column, and the rows are not in the order "
                f"of {column.name!r}. {format_role_hint('step')}"
            )


def _is_time_column(column: pl.Series) -> bool:
    if column.dtype.is_temporal():
        return column.dtype != pl.Duration
    if column.dtype.is_nested() or column.dtype == pl.Boolean:
        return False
    column = column.filter(~cells.is_missing_value(column))
    if column.is_empty():
        return False
    numbers = cells.coerce_numbers(column)
    if not numbers.has_nulls():
        scales = (1.0, 1e3, 1e6, 1e9)  # s, ms, us and ns
        return any(numbers.is_between(MIN_EPOCH_SECONDS * scale, MAX_EPOCH_SECONDS * scale).all() for scale in scales)
    texts = cells.trim_text(column)
    if 2 * texts.str.contains(TIMESTAMP_PATTERN).sum() <= len(texts):
        return False
    return any(2 * keys.null_count() < len(keys) for keys in parse_timestamps(texts))


def _is_sorted_iso_text(rows: EpisodeRows, column: pl.Series) -> bool:
    """Check the order without parsing, since ISO 8601 timestamps without UTC offsets sort as text."""
    is_iso = column.dtype == pl.String and re.fullmatch(ISO_TIMESTAMP_PATTERN, column[0] or "") is not None
    return is_iso and column.str.len_bytes().n_unique() == 1 and not _find_decreases(rows, column).any()


def _parse_sort_keys(column: pl.Series) -> list[pl.Series]:
    """Return the interpretations that parse the most cells. A blank or invalid cell is null in them."""
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        return [column.fill_nan(None) if column.dtype.is_float() else column.to_physical()]
    try:
        steps = parse_steps(column, str)
    except InputError:
        interpretations = [cells.coerce_numbers(column).fill_nan(None), *parse_timestamps(cells.trim_text(column))]
        min_null_count = min(keys.null_count() for keys in interpretations)
        return [keys for keys in interpretations if keys.null_count() == min_null_count]
    return [steps.keys, *steps.alternative_keys]


def _find_decreases(rows: EpisodeRows, keys: pl.Series) -> Bools:
    """Return whether each row's key is below the previous non-null key of its episode."""
    if keys.has_nulls():
        previous = evaluate_per_episode(pl.col("key").forward_fill().shift(), keys, rows.get_episode_indices())
        return (keys < previous).fill_null(False).to_numpy()
    decreases: Bools = (keys < keys.shift()).fill_null(False).to_numpy(writable=True)
    decreases[rows.bounds[:-1]] = False
    return decreases
