"""JSON Lines: one object per row. If an object repeats a key, the last value is used."""

import json
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from markovrep.errors import InputError
from markovrep.logs.tables.frames import build_label_series
from markovrep.logs.tables.numeric_types import MAX_EXACT_INTEGER
from markovrep.support.decoding import decode_text, read_as_utf8
from markovrep.symbols import Label, to_builtin_label

# Strings that polars may have coerced from a number or a boolean. It reads an unpaired surrogate as NUL.
COERCED_STRING_PATTERN = r"^(-?[0-9][0-9.eE+-]*|true|false)$|\x00"


class JsonLinesTable:
    """A JSON Lines file.

    polars coerces each column, and each list, to one type. Its result is used only where that cannot have changed a
    value. Other columns are decoded with the `json` module, which also reports the line of a syntax error.
    """

    separator: str | None = None

    def __init__(self, source_name: str, path: Path, encoding: str | None = None) -> None:
        self.source_name = source_name
        self._content = read_as_utf8(source_name, path, encoding)
        try:
            self._frame = _parse_flat_objects(self._content)
        except pl.exceptions.PolarsError, pl.exceptions.PanicException:
            self._frame = None
        if self._frame is None:
            self.column_names = list(dict.fromkeys(name for record in self._records for name in record))
        else:
            self.column_names = self._frame.columns

    def read_columns(
        self, names: Collection[str], *, integer_names: Collection[str] = (), float_names: Collection[str] = ()
    ) -> pl.DataFrame:
        return pl.DataFrame({name: self._read_column(name) for name in names})

    def read_sample(self, names: Collection[str], row_count: int) -> list[pl.Series]:
        """Return the first rows of the named columns, as text if the file has nested values."""
        if self._frame is not None:
            return [self._frame[name].head(row_count) for name in names]
        records = self._records[:row_count]
        return [
            pl.Series(name, [ascii(record[name]).strip("'") for record in records if name in record]) for name in names
        ]

    def format_location(self, row: int) -> str:
        line_number, _ = next(islice(self._iter_lines(), row, None))
        return f"{self.source_name}, line {line_number}"

    def _iter_lines(self) -> Iterator[tuple[int, str]]:
        """Return the nonblank lines with their line numbers."""
        lines = decode_text(self.source_name, self._content, None).removeprefix("\ufeff").split("\n")
        return ((line_number, line) for line_number, line in enumerate(lines, 1) if line.strip())

    @cached_property
    def _records(self) -> list[dict[str, Any]]:
        records = []
        decoder = json.JSONDecoder()
        for line_number, line in self._iter_lines():
            try:
                record = decoder.decode(line)
            except (ValueError, RecursionError) as error:
                reason = getattr(error, "msg", error)
                raise InputError(f"{self.source_name}, line {line_number}: invalid JSON: {reason}") from None
            if type(record) is not dict:
                raise InputError(
                    f"{self.source_name}, line {line_number}: expected a JSON object whose keys are the column names; "
                    f"got {type(record).__name__}"
                )
            records.append(record)
        return records

    def _read_column(self, name: str) -> pl.Series:
        if self._frame is not None and _is_lossless(self._frame[name]):
            return self._frame[name]
        codes, code_by_label = self._factorize_column(name)
        try:
            return build_label_series(list(code_by_label), np.array(codes))
        except UnicodeEncodeError as error:
            location = self.format_location(codes.index(code_by_label[error.object]))
            raise InputError(f"{location}: {name!r} contains an unpaired surrogate, {error.object!a}") from None

    def _factorize_column(self, name: str) -> tuple[list[int], dict[Label, int]]:
        """Return the code of each row's value, which is -1 if it is missing or NaN, and the code of each label."""
        codes: list[int] = []
        code_by_label: dict[Label, int] = {}
        expected_keys: set[str] = set()
        try:
            for record in self._records:
                value = record.get(name)
                if type(value) is dict:
                    expected_keys = expected_keys or set(value)
                    if value.keys() != expected_keys:
                        raise InputError(
                            f"{self.format_location(len(codes))}: {name!r} has the keys {sorted(value)}, but an "
                            f"earlier row has {sorted(expected_keys)}. A label stores only the values, so every row "
                            "must have the same keys"
                        )
                if value is None or value != value:
                    codes.append(-1)
                else:
                    codes.append(code_by_label.setdefault(to_builtin_label(value), len(code_by_label)))
        except RecursionError:
            raise InputError(f"{self.format_location(len(codes))}: {name!r} is nested too deeply") from None
        return codes, code_by_label


def _parse_flat_objects(content: bytes) -> pl.DataFrame | None:
    """Parse `content` with polars. Return None unless each nonblank line is an object of scalars with unique keys."""
    lines = pl.Series([content]).cast(pl.String).str.split("\n")[0]
    lines = lines.filter(lines.str.contains("{", literal=True))
    if b"[" in content or content.count(b"{") > len(lines):  # checked first, since polars parses nesting recursively
        return None
    frame = pl.read_ndjson(content, infer_schema_length=None)
    if len(frame) != len(lines) or any(dtype.is_nested() for dtype in frame.dtypes):
        return None
    return frame if _has_unique_keys(content, lines, frame) else None


def _has_unique_keys(content: bytes, lines: pl.Series, frame: pl.DataFrame) -> bool:
    """Return False if `content` may have more keys than `frame` has values. polars keeps a key's first value."""
    codes = np.frombuffer(content, np.uint8)
    key_count = int(np.isin(codes[:-1][codes[1:] == ord(":")], list(b'" \t\r')).sum())  # an upper bound
    value_count = sum(column.count() for column in frame)
    if key_count > value_count:  # an explicit null is a value, unlike an absent key
        for column in frame:
            pattern = rf'[{{,]\s*"{pl.escape_regex(column.name)}"\s*:\s*null'
            value_count += int(lines.filter(column.is_null()).str.contains(pattern).sum())
    return key_count == value_count


def _is_lossless(column: pl.Series) -> bool:
    """Return whether type coercion by polars cannot have changed any value of `column`."""
    if column.dtype == pl.String:
        return not column.unique().str.contains(COERCED_STRING_PATTERN).any()
    if column.dtype == pl.Float64:
        return not (column.abs() >= MAX_EXACT_INTEGER).any()
    return column.dtype in (pl.Int64, pl.Boolean, pl.Null)
