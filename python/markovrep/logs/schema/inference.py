"""Inference of what delimits a table's episodes, and of the unused columns that may order its rows."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

import polars as pl

from markovrep.errors import InputError
from markovrep.logs.ordering.episode_ends import EndRules
from markovrep.logs.ordering.time_columns import find_time_columns
from markovrep.logs.parsing import cells
from markovrep.logs.schema.columns import LogColumns, assign_roles
from markovrep.logs.tables.multi_file import MultiFileTable
from markovrep.logs.tables.protocol import LogTable
from markovrep.symbols.fields import format_names, normalize_field_name

# Normalized names of the row index that pandas or R adds.
INDEX_NAME_PATTERN = r"|indexlevel0|unnamed:0"
# Normalized names of other columns that do not identify an episode.
NON_ID_NAME_PATTERN = r"next.+|.+next|infos?([./].*)?|index|discounts?"

SampleReader = Callable[[Collection[str]], list[pl.Series]]


def infer_layout(
    table: LogTable, named_columns: Mapping[str, list[str]], time_limit: int | None, read_sample: SampleReader
) -> tuple[LogColumns, EndRules]:
    """Return the column roles and end rules of `table`. `read_sample` returns the first rows of the named columns."""
    columns = assign_roles(table.source_name, table.column_names, named_columns)
    if "truncated" not in named_columns and not all(map(_is_flag_column, read_sample(columns.truncated))):
        columns = replace(columns, truncated=[], unused_names=columns.unused_names + columns.truncated)
    if not columns.step and "step" not in named_columns:
        time_columns = find_time_columns(read_sample(columns.unused_names))
        columns = replace(columns, step_candidates=list(dict.fromkeys(columns.step_candidates + time_columns)))
    has_done_name = any("done" in normalize_field_name(name) for name in columns.terminated)
    is_done_flag = has_done_name and "terminated" not in named_columns
    if is_done_flag and time_limit is None and "truncated" not in named_columns:
        _validate_done_flag(table, columns)
    rules = EndRules(time_limit, is_done_flag)
    file_column = table.file_column if isinstance(table, MultiFileTable) else None
    if columns.episode and columns.episode != [file_column]:
        return columns, rules
    has_flags = bool(columns.terminated or columns.truncated)
    rules = replace(rules, splits_at_flags=has_flags or time_limit == 1, is_one_step=time_limit == 1)
    if "episode" in named_columns or rules.is_one_step:
        return columns, replace(rules, grouping="file" if columns.episode else "table")
    extra_names = [
        name
        for name in columns.unused_names
        if name != file_column and not re.fullmatch(INDEX_NAME_PATTERN, normalize_field_name(name))
    ]
    is_contextual_bandit = not columns.step and "context" in map(normalize_field_name, columns.observation)
    if not extra_names or ((has_flags or is_contextual_bandit) and not _find_id_candidates(extra_names, read_sample)):
        if file_column and (has_flags or not extra_names):
            return replace(columns, episode=[file_column]), replace(rules, grouping="default_file")
        if has_flags:
            return columns, rules
        if is_contextual_bandit and not file_column:
            return columns, replace(rules, splits_at_flags=True, is_one_step=True)
    effect = "split the table at its end flags" if has_flags else "read one episode"
    raise InputError(
        f"{table.source_name} has no episode column; its columns are {format_names(table.column_names)}. Name the "
        f"column with episode=, or pass episode=[] to {effect}, or time_limit=1 if each row is a one-step trial"
    )


def _is_flag_column(column: pl.Series) -> bool:
    """Return False for a duration, such as timeout=30. Under other names, an invalid flag is reported later."""
    try:
        cells.find_true_rows(column, str)
    except InputError:
        return "timeout" not in normalize_field_name(column.name)
    return True


def _validate_done_flag(table: LogTable, columns: LogColumns) -> None:
    truncation_names = columns.truncated + [
        name for name in columns.unused_names if re.match("(is)?(trunc|timeout)", normalize_field_name(name))
    ]
    if truncation_names:
        (done_name,) = columns.terminated
        raise InputError(
            f"{table.source_name} has {format_names(truncation_names)}, so {done_name!r} may mark truncated episodes "
            f"as well as terminated ones. Pass truncated={truncation_names[0]!r} if it does, or "
            f"terminated={done_name!r} if it does not"
        )


def _find_id_candidates(names: list[str], read_sample: SampleReader) -> list[str]:
    """Return those of `names` that may identify episodes, which could then be interleaved or lack an end flag."""
    sample = read_sample(names)
    fractional_names = [
        column.name for column in sample if (cells.coerce_numbers(column).fill_nan(None) % 1 != 0).any()
    ]
    excluded_names = {*fractional_names, *find_time_columns(sample)}
    return [
        name
        for name in names
        if name not in excluded_names and not re.fullmatch(NON_ID_NAME_PATTERN, normalize_field_name(name))
    ]
