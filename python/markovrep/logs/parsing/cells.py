"""Vectorized parsing of typed or text columns as numbers and flags."""

from collections.abc import Callable

import numpy as np
import polars as pl

from markovrep.errors import InputError
from markovrep.logs.parsing.factorization import factorize_strings
from markovrep.logs.parsing.label_cells import NULL_TOKENS
from markovrep.logs.parsing.number_formats import AMBIGUOUS_NUMBER_PATTERN, parse_formatted_numbers
from markovrep.support.arrays import Ints
from markovrep.symbols.parsing import ASCII_DIGIT_MAP

LocationFormatter = Callable[[int], str]

AMBIGUOUS_SEPARATOR_MESSAGE = "whose separator may mark decimals or thousands. Write numbers like 1250.5 and 1.25"
MISSING_VALUE_TOKENS = [*NULL_TOKENS, "none"]
FLAG_BY_TOKEN = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "1,0"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0", "0,0"], False),
    **{token: False for token in MISSING_VALUE_TOKENS if not token.startswith("#")},  # not spreadsheet errors
}
FLAG_BY_NUMBER = {0: False, 1: True}


def cast_to_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Object or column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        return pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String)
    return column.cast(pl.String)


def trim_text(column: pl.Series) -> pl.Series:
    return cast_to_text(column).str.strip_chars().str.strip_chars('"')


def is_missing_value(column: pl.Series) -> pl.Series:
    """Return whether each cell is null, NaN, blank, or a null token of pandas, R or a database."""
    if column.dtype.is_float():
        return column.is_null() | column.is_nan()
    if column.dtype.is_numeric() or column.null_count() == len(column):
        return column.is_null()
    return trim_text(column).str.to_lowercase().is_in(MISSING_VALUE_TOKENS).fill_null(True)


def reject_cells(is_invalid: pl.Series, column: pl.Series, format_location: LocationFormatter, reason: str) -> None:
    """Raise `InputError` with the location and value of the first cell of `column` for which `is_invalid` is true."""
    if is_invalid.any():
        row = is_invalid.arg_true()[0]
        value = "no value" if column[row] is None else repr(cast_to_text(column.slice(row, 1))[0])
        raise InputError(f"{format_location(row)}: column {column.name!r} holds {value}, {reason}")


def coerce_numbers(column: pl.Series) -> pl.Series:
    """Return floats, with null for each cell that is not a number. A comma is read as a decimal separator."""
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64)
    values = cast_to_text(column).cast(pl.Float64, strict=False)
    if values.null_count() == column.null_count():
        return values
    return trim_text(column).str.replace_many(ASCII_DIGIT_MAP | {",": "."}).cast(pl.Float64, strict=False)


def parse_numbers(column: pl.Series, format_location: LocationFormatter, separator: str | None = None) -> pl.Series:
    """Return floats, with null for a missing value. `separator` is the field separator of a text file."""
    values = coerce_numbers(column)
    if values.null_count() == column.null_count() and not _has_ambiguous_separator(column, separator):
        return values
    parsed = parse_formatted_numbers(trim_text(column).str.replace_many(ASCII_DIGIT_MAP))
    values = parsed["."].fill_null(parsed[","]).fill_null(values)  # the last fallback supplies inf and nan
    is_invalid = values.is_null() & ~is_missing_value(column)
    reject_cells(is_invalid, column, format_location, "which is not a number such as -1250.5")
    _validate_units(column, parsed["unit"], values, format_location)
    decimal_separators = find_decimal_separators(parsed)
    if decimal_separators == {","}:
        return parsed[","].fill_null(values)
    if decimal_separators != {"."}:
        is_ambiguous = parsed["."] != parsed[","]
        # Without evidence, 1.250 is fractional, except in the formats of locales where a point marks thousands.
        if not decimal_separators and separator != ";":
            is_ambiguous &= (parsed["."].abs() > parsed[","].abs()) | (parsed["unit"].fill_null("%") != "%")
        reject_cells(is_ambiguous, column, format_location, AMBIGUOUS_SEPARATOR_MESSAGE)
    return values


def find_decimal_separators(parsed: pl.DataFrame) -> set[str]:
    """Return the decimal separators that some cell requires. `parsed` is from `parse_formatted_numbers`."""
    return {
        separator
        for separator, alternative in ((".", ","), (",", "."))
        if (parsed[separator].is_not_null() & parsed[alternative].is_null()).any()
    }


def _has_ambiguous_separator(column: pl.Series, separator: str | None) -> bool:
    """Return False if every comma or point is a decimal separator, so that the slower parser is not needed."""
    if column.dtype != pl.String:
        return False
    has_comma = column.str.contains(",", literal=True)
    if separator != ";" and not has_comma.any():
        return False
    has_point = column.str.contains(".", literal=True)
    if has_comma.any() and has_point.any():
        return True
    texts = column.filter(has_comma | has_point)
    pattern = rf"(^|[^0-9]){AMBIGUOUS_NUMBER_PATTERN}($|[^0-9])"
    # The first 100 cells usually decide, without a scan of the column.
    return len(texts) > 0 and all(part.str.contains(pattern).all() for part in (texts.head(100), texts))


def _validate_units(column: pl.Series, units: pl.Series, values: pl.Series, format_location: LocationFormatter) -> None:
    if units.null_count() == len(units):
        return
    first_unit = units.drop_nulls()[0]
    reason = f"but an earlier value is in {first_unit!r}. Convert the column to one unit"
    reject_cells(units != first_unit, column, format_location, reason)
    if first_unit == "%":
        reason = "but other values are percentages. Write all of them with '%', or none"
        reject_cells(units.is_null() & (values != 0) & values.is_not_nan(), column, format_location, reason)


def find_true_rows(column: pl.Series, format_location: LocationFormatter) -> Ints:
    """Return the indices of the rows whose flag is set. A missing value is false."""
    if column.dtype == pl.Boolean:
        return column.arg_true().to_numpy().astype(np.int64)
    reason = "which is not true or false, yes or no, 1 or 0"
    if column.dtype.is_numeric():
        reject_cells((column != 0) & (column != 1) & ~is_missing_value(column), column, format_location, reason)
        return find_true_rows(column == 1, format_location)
    keys, texts = factorize_strings(cast_to_text(column))
    tokens = trim_text(texts).str.to_lowercase().fill_null("")
    flags = [
        FLAG_BY_TOKEN.get(token, FLAG_BY_NUMBER.get(number))
        for token, number in zip(tokens, coerce_numbers(tokens), strict=True)
    ]
    if None in flags:
        is_invalid = np.array([flag is None for flag in flags])[keys]
        reject_cells(pl.Series(is_invalid), column, format_location, reason)
    return np.flatnonzero(np.array(flags, np.bool_).take(keys))
