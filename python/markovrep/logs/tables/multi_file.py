"""The concatenation of several files as one table."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal, TypeGuard
from urllib.parse import unquote

import numpy as np
import polars as pl

from markovrep.errors import InputError
from markovrep.logs.parsing import cells
from markovrep.logs.schema.columns import resolve_column_name
from markovrep.logs.tables.delimited import ConcatenatedTable
from markovrep.logs.tables.numeric_types import unify_numeric_types
from markovrep.logs.tables.parquet import ParquetTable
from markovrep.logs.tables.protocol import LogTable, NamePredicate, translate_read_errors
from markovrep.support.arrays import Ints, compute_offsets, expand_row_lengths
from markovrep.symbols.fields import normalize_field_name

FILE_COLUMN_NAME = "file"
STRING_DTYPES = (pl.String, pl.Categorical, pl.Enum)
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(eq=False)
class MultiFileTable:
    """The rows of `parts`, in order.

    Attributes:
        partition_columns: One row per file: its Hive partition values, from directories such as `day=3`, and last
            its name.
        offsets: The first row of each file, and the total row count. For formats other than Parquet, they are valid
            only after `read_columns`.
    """

    source_name: str
    column_names: list[str]
    separator: str | None
    parts: list[LogTable]
    partition_columns: pl.DataFrame
    offsets: Ints

    @classmethod
    def from_tables(cls, source_name: str, tables: dict[str, LogTable], is_log_column: NamePredicate) -> MultiFileTable:
        """Combine `tables`, which are keyed by relative path. All the values may be one `ConcatenatedTable`."""
        tables = {path: table for path, table in tables.items() if not _is_empty_table(table)} or tables
        parts = list({id(table): table for table in tables.values()}.values())
        _validate_compatible_parts(parts, is_log_column)
        first = parts[0]
        hive_columns = _parse_hive_partitions(list(tables), infer_integers=first.separator is None)
        hive_columns = [column for column in hive_columns if column.name not in first.column_names]
        names = [*first.column_names, *(column.name for column in hive_columns)]
        file_column = FILE_COLUMN_NAME
        while file_column in names:
            file_column += " name"
        row_counts = [part.n_rows for part in parts if isinstance(part, ParquetTable)]
        return cls(
            source_name=source_name,
            column_names=[*names, file_column],
            separator=first.separator,
            parts=parts,
            partition_columns=pl.DataFrame([*hive_columns, pl.Series(file_column, list(tables))]),
            offsets=compute_offsets(np.array(row_counts, np.int64)),
        )

    @property
    def file_column(self) -> str:
        return self.column_names[-1]

    @property
    def common_column_names(self) -> list[str]:
        """The columns that every file has, and the Hive partition columns."""
        headers = {frozenset(map(normalize_field_name, part.column_names)) for part in self.parts}
        return [
            name
            for name in self.column_names[:-1]
            if name in self.partition_columns or all(normalize_field_name(name) in header for header in headers)
        ]

    @property
    def n_rows(self) -> int:
        return int(self.offsets[-1])

    def slice_rows(self, start: int, stop: int) -> MultiFileTable:
        """Return the rows from `start` up to `stop`. The parts must be Parquet."""
        first, last = np.searchsorted(self.offsets, [start, stop - 1], "right") - 1
        offsets = self.offsets[first : last + 2]
        parts: list[LogTable] = [
            part.slice_rows(max(start - offset, 0), stop - offset)
            for part, offset in zip(self.parts[first : last + 1], offsets.tolist(), strict=False)
            if isinstance(part, ParquetTable)
        ]
        return replace(
            self,
            parts=parts,
            partition_columns=self.partition_columns[first : last + 1],
            offsets=offsets.clip(start, stop) - start,
        )

    def get_schema(self, names: Collection[str]) -> pl.Schema:
        """Return the common supertype of each named column across the files. The parts must be Parquet."""
        empty_parts = {str(part.schema): part.slice_rows(0, 0) for part in self.parts if isinstance(part, ParquetTable)}
        return replace(self, parts=list(empty_parts.values())).read_columns(names).schema

    def read_columns(
        self, names: Collection[str], *, integer_names: Collection[str] = (), float_names: Collection[str] = ()
    ) -> pl.DataFrame:
        stored_names = [name for name in names if name not in self.partition_columns]
        chunks_by_name: dict[str, list[pl.Series]] = {name: [] for name in stored_names}
        part_sizes = []
        for part in self.parts:
            local_names = {name: resolve_part_column(part, name) for name in stored_names}
            with translate_read_errors(part.source_name):
                frame = part.read_columns(
                    list(local_names.values()) or part.column_names[:1],  # one column is needed to count the rows
                    float_names=[local_names[name] for name in float_names if name in local_names],
                )
            for name, local_name in local_names.items():
                chunks_by_name[name].append(frame[local_name].alias(name))
            part_sizes.append(len(frame))
        has_mixed_dtypes = any(len({chunk.dtype for chunk in chunks}) > 1 for chunks in chunks_by_name.values())
        if self.separator is not None and has_mixed_dtypes:
            return self.read_columns(names)  # as text: 2,5 in one file determines the value of 1.250 in another
        if isinstance(self.parts[0], ConcatenatedTable):
            row_counts = self.parts[0].count_rows_per_file(part_sizes[0])
        else:
            row_counts = np.array(part_sizes)
        self.offsets = compute_offsets(row_counts)
        columns = [self._concatenate_chunks(chunks, name in float_names) for name, chunks in chunks_by_name.items()]
        frame = pl.DataFrame(columns) if columns else pl.DataFrame(height=self.n_rows)
        if partition_names := [name for name in names if name in self.partition_columns]:
            file_indices = expand_row_lengths(row_counts)
            frame = frame.with_columns(self.partition_columns[partition_names][file_indices])
        return frame.select(pl.nth([frame.columns.index(name) for name in names]))

    def format_location(self, row: int) -> str:
        part_index = int(np.searchsorted(self.offsets[: len(self.parts)], row, "right")) - 1
        return self.parts[part_index].format_location(row - int(self.offsets[part_index]))

    def validate_ids_across_files(self, ids: pl.Series, row_indices: pl.Series, has_step_counter: bool) -> None:
        """Raise `InputError` if an ID occurs in several files and may be unique only within a file.

        Contiguous rows are one episode, unless they start the table: two files then begin with the same ID, and only a
        step counter would reveal a restart.
        """
        row = pl.col("row")
        spans = (
            pl.DataFrame({"id": cells.cast_to_text(ids) if ids.dtype == pl.Object else ids, "row": row_indices})
            .group_by("id", maintain_order=True)
            .agg(first=row.min(), last=row.max(), size=pl.len())
        )
        first, last, size = (spans[name].to_numpy().astype(np.int64) for name in ("first", "last", "size"))
        spans_files = np.searchsorted(self.offsets, first, "right") != np.searchsorted(self.offsets, last, "right")
        has_gaps = last - first >= size
        may_restart = size == self.n_rows if has_step_counter else first == 0
        is_ambiguous = spans_files & (has_gaps | may_restart)
        if is_ambiguous.any():
            episode_id = spans["id"][int(np.argmax(is_ambiguous))]
            raise InputError(
                f"episode ID {episode_id!r} (column {ids.name!r}) occurs in several files of {self.source_name}. Pass "
                f"episode=[{self.file_column!r}, {ids.name!r}] if IDs are unique only within a file, or "
                f"episode={ids.name!r} if they are globally unique"
            )

    def _concatenate_chunks(self, chunks: list[pl.Series], is_reward: bool) -> pl.Series:
        """Concatenate one column's chunks. Mixing numbers and text raises, as polars would cast 1.0 to "1.0"."""
        part_by_dtype = {
            chunk.dtype: part for chunk, part in zip(chunks, self.parts, strict=True) if chunk.dtype != pl.Null
        }
        if len(part_by_dtype) > 1:
            examples = {
                _get_type_family(dtype): f"{dtype} in {part.source_name}" for dtype, part in part_by_dtype.items()
            }
            if len(examples) > 1 and not is_reward:
                first, second, *_ = examples.values()
                raise InputError(f"column {chunks[0].name!r} holds {first} and {second}; save it with one type")
            chunks = list(map(_normalize_dtype, chunks if is_reward else unify_numeric_types(chunks)))
        frames = [chunk.to_frame() for chunk in _align_time_units(chunks)]
        return pl.concat(frames, how="vertical_relaxed", rechunk=True).to_series()


def is_parquet_table(table: LogTable) -> TypeGuard[ParquetTable | MultiFileTable]:
    """Return whether `table` is one or more Parquet files, which can be read in row ranges."""
    first_part = table.parts[0] if isinstance(table, MultiFileTable) else table
    return isinstance(first_part, ParquetTable)


def resolve_part_column(part: LogTable, name: str) -> str:
    """Return the name in `part` of the first file's column `name`. Case, spaces and underscores may differ."""
    return resolve_column_name(part.source_name, part.column_names, name, "the first file")


def _is_empty_table(table: LogTable) -> bool:
    return not table.column_names or (isinstance(table, ParquetTable) and table.n_rows == 0)


def _validate_compatible_parts(parts: list[LogTable], is_log_column: NamePredicate) -> None:
    first = parts[0]
    first_names = set(map(normalize_field_name, first.column_names))
    for part in parts:
        if part.separator != first.separator:
            raise InputError(
                f"{first.source_name} and {part.source_name} differ in their separator: {first.separator!r} and "
                f"{part.separator!r}. All files of a log must use the same one"
            )
        for name in part.column_names:
            if normalize_field_name(name) not in first_names and is_log_column(name):
                raise InputError(f"{part.source_name} has the column {name!r}, and {first.source_name} does not")


def _get_type_family(dtype: pl.DataType) -> object:
    if dtype in STRING_DTYPES:
        return str
    return float if dtype.is_numeric() or dtype == pl.Boolean else dtype.base_type()


def _normalize_dtype(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return column.dt.convert_time_zone("UTC")
    return column.cast(pl.String) if column.dtype in STRING_DTYPES else column


def _align_time_units(chunks: list[pl.Series]) -> list[pl.Series]:
    """Cast to the finest time unit, since polars would concatenate in the coarsest."""
    units = [getattr(chunk.dtype, "time_unit", None) for chunk in chunks]
    if len(set(units) - {None}) < 2:
        return chunks
    finest_unit: Literal["ns", "us"] = "ns" if "ns" in units else "us"
    return [chunk.dt.cast_time_unit(finest_unit) if unit else chunk for chunk, unit in zip(chunks, units, strict=True)]


def _parse_hive_partitions(paths: list[str], *, infer_integers: bool) -> list[pl.Series]:
    """Return a column, with one row per path, for each key of the `key=value` directories in `paths`."""
    partitions = [
        {unquote(key): unquote(value) for key, value in re.findall(r"([^/=]+)=([^/]*)/", path)} for path in paths
    ]
    columns = []
    for key in dict.fromkeys(key for partition in partitions for key in partition):
        texts = pl.Series(key, [partition.get(key) for partition in partitions], pl.String).replace(HIVE_NULL, None)
        integers = texts.cast(pl.Int64, strict=False)
        columns.append(integers if infer_integers and integers.cast(pl.String).equals(texts) else texts)
    return columns
