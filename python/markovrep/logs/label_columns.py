"""Label encoding of a table's observation and action columns."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from markovrep.errors import InputError
from markovrep.logs.ordering.rows import EpisodeRows
from markovrep.logs.parsing import cells
from markovrep.logs.parsing.factorization import factorize_strings
from markovrep.logs.parsing.label_cells import ESCAPE_PREFIX, find_label_variants, parse_cell_labels
from markovrep.logs.tables.parquet import ParquetTable
from markovrep.support.arrays import Codes
from markovrep.symbols import Bins, Label, to_builtin_label
from markovrep.symbols.columns import (
    Column,
    count_fractional_values,
    is_continuous,
    validate_discrete_values,
    validate_distinct_times,
)
from markovrep.symbols.fields import normalize_field_name
from markovrep.symbols.labels import convert_decimal

FLOAT_VECTOR_PATTERN = r"^\s*(\[.*\d\.\d.*\]|\(.*\d\.\d.*\))\s*$"  # a printed array or tuple, such as [0.5 1.5]


def encode_label_column(column: pl.Series, rows: EpisodeRows) -> Column:
    """Encode `column`. A missing cell has the label NaN, which `encode_episodes` rejects if the cell is used."""
    return replace(_encode_labels(column, rows), name=column.name)


def encode_observation_column(
    column: pl.Series, rows: EpisodeRows, bins: int | Bins | None, *, only_fractional: bool
) -> Column:
    """Encode `column` with optional binning. If `only_fractional`, an integer or text column is not binned."""
    return replace(_encode_observations(column, rows, bins, only_fractional), name=column.name)


def _encode_labels(column: pl.Series, rows: EpisodeRows) -> Column:
    if rows.table.separator is not None:
        return _encode_text_cells(column.name, *factorize_strings(column), rows)
    if column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        keys, texts = factorize_strings(column.cast(pl.String))
        return Column.from_keys(keys, [math.nan if text is None else text for text in texts.to_list()])
    if column.dtype.is_float():
        values = column.cast(pl.Float64).to_numpy()
        return Column.from_floats(values, is_single_precision=_has_single_precision(column, rows))
    if column.dtype.is_integer() and column.dtype not in (pl.Int128, pl.UInt128):
        return _encode_integers(column)
    if column.dtype == pl.Object or column.dtype.is_nested():
        return Column.from_objects(_convert_to_objects(column))
    convert = convert_decimal if column.dtype == pl.Decimal else to_builtin_label
    labels = [math.nan, *map(convert, column.drop_nulls().unique().sort().to_list())]
    if column.dtype.is_temporal():
        validate_distinct_times(f"column {column.name!r}", labels)
    return Column.from_keys(column.rank("dense").fill_null(0).to_numpy(), labels)


def _has_single_precision(column: pl.Series, rows: EpisodeRows) -> bool:
    """Return whether `column` is Float32 in any file. Concatenation with the other files may have widened it."""
    name = normalize_field_name(column.name)
    return column.dtype == pl.Float32 or any(
        dtype == pl.Float32 and normalize_field_name(part_name) == name
        for part in getattr(rows.table, "parts", ())
        if isinstance(part, ParquetTable)
        for part_name, dtype in part.schema.items()
    )


def _encode_observations(
    column: pl.Series, rows: EpisodeRows, bins: int | Bins | None, only_fractional: bool
) -> Column:
    description = f"column {column.name!r}"
    separator = rows.table.separator
    if isinstance(bins, Bins):
        return Column.from_bins(cells.parse_numbers(column, rows.format_location).to_numpy(), bins)
    if column.dtype == pl.Object or column.dtype.is_nested():
        objects = np.fromiter(_convert_to_objects(column), object)
        return Column.from_observations(description, objects, lambda: np.arange(len(column)), bins)
    may_be_numeric = column.dtype.is_numeric() or separator is not None
    if bins is not None and (not only_fractional or (may_be_numeric and _has_fractional_values(column))):
        values = cells.parse_numbers(column, rows.format_location, separator).to_numpy()
        return Column.from_measurements(description, values, values, bins)
    if separator is not None:
        keys, texts = factorize_strings(column)
        validate_discrete_values(description, cells.coerce_numbers(texts).to_numpy(), len(keys))
        if is_continuous(int(texts.str.contains(FLOAT_VECTOR_PATTERN).sum()), len(keys)):
            raise InputError(
                f"{description} appears to contain continuous vectors. Store each component in its own column, and "
                "pass bins=5"
            )
        return _encode_text_cells(column.name, keys, texts, rows)
    if may_be_numeric and not column.dtype.is_integer():
        validate_discrete_values(description, column.unique().cast(pl.Float64).to_numpy(), rows.table_row_count)
    return _encode_labels(column, rows)


def _has_fractional_values(column: pl.Series) -> bool:
    """Return whether more than half of the cells are numbers, and at least one is not an integer."""
    values = cells.coerce_numbers(column)
    return 2 * values.null_count() < len(values) and count_fractional_values(values.to_numpy()) > 0


def _encode_text_cells(name: str, keys: Codes, texts: pl.Series, rows: EpisodeRows) -> Column:
    """Encode a factorized column of a text file, in which row i has the cell `texts[keys[i]]`."""
    distinct_cells = texts.to_list()
    labels = parse_cell_labels(distinct_cells, decimal_comma=rows.table.separator != ",")
    key_by_label: dict[Label, int] = {}
    canonical_keys = np.array([key_by_label.setdefault(label, key) for key, label in enumerate(labels)], np.int32)
    if any(canonical_keys[key] != key and label is not math.nan for key, label in enumerate(labels)):
        keys = canonical_keys[keys]  # several cells, such as 1 and 1.0, parse to one label

    def find_first_row(label: str) -> int:
        return int(np.argmax(keys == key_by_label[label]))

    unescaped_labels = {
        label
        for label, cell in zip(labels, distinct_cells, strict=True)
        if isinstance(label, str) and not cell.lstrip().startswith(ESCAPE_PREFIX)
    }
    if variant_groups := find_label_variants(unescaped_labels):
        first, second = sorted(variant_groups[0], key=find_first_row)[:2]
        raise InputError(
            f"{rows.format_location(find_first_row(second))}: column {name!r} holds {second!r} and also {first!r}. "
            "If they are one label, write them identically. If they are distinct, prefix the cells of one with an "
            "apostrophe, or pass a data frame or a Parquet file"
        )
    return Column.from_keys(keys, labels)


def _encode_integers(column: pl.Series) -> Column:
    if not column.has_nulls():
        return Column.from_array(column.to_numpy())
    max_value = column.max()
    if not isinstance(max_value, int) or max_value >= 2**63 - 1:
        return Column.from_objects(_convert_to_objects(column))
    null_key = max_value + 1
    keys = column.cast(pl.Int64).fill_null(null_key).to_numpy()
    return Column(keys, lambda used_keys: [math.nan if key == null_key else key for key in used_keys.tolist()])


def _convert_to_objects(column: pl.Series) -> list[object]:
    return [math.nan if cell is None else cell for cell in column.to_list()]
