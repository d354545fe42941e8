"""Lossless unification of a column's numeric types across files."""

from decimal import Decimal

import polars as pl

from markovrep.errors import InputError

MAX_EXACT_INTEGER = 2**53  # in a Float64


def unify_numeric_types(columns: list[pl.Series]) -> list[pl.Series]:
    """Return the chunks of one column in types that concatenate exactly.

    With a float chunk, polars converts integers and decimals to Float64, which rounds large IDs to the same value.
    """
    floats = [column.fill_nan(None) for column in columns if column.dtype.is_float()]
    if not floats or not any(map(_is_lossy_as_float, columns)):
        return columns
    if not all(((column == column.round()) & (column.abs() < 1e38)).all() for column in floats):
        return [cast_column_losslessly(column, pl.Float64()) for column in columns]
    scale = max((column.dtype.scale for column in columns if isinstance(column.dtype, pl.Decimal)), default=0)
    integers = [column.fill_nan(None).cast(pl.Int128) if column.dtype.is_float() else column for column in columns]
    return [column.cast(pl.Decimal(38, scale) if scale else pl.Int128) for column in integers]


def cast_column_losslessly(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Cast `column`, or raise `InputError` if a float `dtype` would round its values."""
    if dtype.is_float() and _is_lossy_as_float(column):
        raise InputError(
            f"column {column.name!r} holds {column.dtype} in one file and floats in another, and its values have too "
            "many digits for a float. Save the column with one type in all files"
        )
    return column.cast(dtype)


def _is_lossy_as_float(column: pl.Series) -> bool:
    if isinstance(column.dtype, pl.Decimal):
        return any(Decimal(repr(float(value))) != value for value in column.drop_nulls().unique())
    return column.dtype.is_integer() and bool((column.cast(pl.Float64).abs() >= MAX_EXACT_INTEGER).any())
