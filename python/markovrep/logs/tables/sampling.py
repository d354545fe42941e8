"""Partial reads of the columns that have no role in a log."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from markovrep.errors import InputError
from markovrep.logs.parsing import cells
from markovrep.logs.tables.delimited import SAMPLE_ROW_COUNT, DelimitedTable
from markovrep.logs.tables.excel import ExcelTable
from markovrep.logs.tables.frames import PandasTable, PolarsTable
from markovrep.logs.tables.json_lines import JsonLinesTable
from markovrep.logs.tables.multi_file import MultiFileTable, is_parquet_table, resolve_part_column
from markovrep.logs.tables.parquet import ParquetTable
from markovrep.logs.tables.protocol import LogTable, translate_read_errors
from markovrep.support.arrays import Ints

CHUNK_ROW_COUNT = 250_000


def read_sample(source: Any, table: LogTable, names: Collection[str]) -> list[pl.Series]:
    """Return the first rows of those of `names` that every file has. `table` was opened from `source`."""
    if not names:
        return []
    if isinstance(table, MultiFileTable):
        return _read_multi_file_sample(table, names)
    with translate_read_errors(table.source_name):
        if isinstance(table, DelimitedTable | ExcelTable):
            return table.read_sample(names)
        if isinstance(table, JsonLinesTable):
            return table.read_sample(names, SAMPLE_ROW_COUNT)
        if isinstance(table, PandasTable):
            return _read_pandas_sample(PandasTable(source.head(SAMPLE_ROW_COUNT)), names)
        if isinstance(table, ParquetTable):
            head: LogTable = table.slice_rows(0, SAMPLE_ROW_COUNT)
        else:
            head = PolarsTable(table.source_name, source.lazy().head(SAMPLE_ROW_COUNT))
        return head.read_columns(names).get_columns()


def read_full_rows(table: LogTable, row_indices: Ints) -> pl.DataFrame:
    """Return every column, as text, of the rows `row_indices`. Parquet is read in chunks, to bound memory use."""
    names = table.common_column_names if isinstance(table, MultiFileTable) else list(dict.fromkeys(table.column_names))

    def read_rows(part: LogTable, indices: Ints) -> pl.DataFrame:
        frame = part.read_columns(names)[indices]
        return pl.DataFrame({str(index): cells.cast_to_text(column) for index, column in enumerate(frame)})

    if not is_parquet_table(table):
        return read_rows(table, row_indices)
    order = np.argsort(row_indices)
    sorted_indices = row_indices[order].astype(np.int64)
    chunks = np.split(sorted_indices, np.flatnonzero(np.diff(sorted_indices // CHUNK_ROW_COUNT)) + 1)
    frames = [read_rows(table.slice_rows(int(chunk[0]), int(chunk[-1]) + 1), chunk - chunk[0]) for chunk in chunks]
    return pl.concat(frames)[np.argsort(order)]


def _read_multi_file_sample(table: MultiFileTable, names: Collection[str]) -> list[pl.Series]:
    """Return the sample of the first file that has rows."""
    stored_names = set(table.common_column_names) - set(table.partition_columns.columns)
    names = [name for name in names if name in stored_names]
    for part in table.parts:
        sample = read_sample(None, part, [resolve_part_column(part, name) for name in names])
        if any(map(len, sample)):
            return [column.alias(name) for column, name in zip(sample, names, strict=True)]
    return []


def _read_pandas_sample(head: PandasTable, names: Collection[str]) -> list[pl.Series]:
    sample = []
    for name in names:
        with suppress(InputError, TypeError):  # an unused column may contain objects that cannot be converted
            sample.append(head.read_columns([name]).to_series().alias(name))
    return sample
