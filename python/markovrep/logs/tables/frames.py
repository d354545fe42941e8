"""polars and pandas data frames as tables."""

import math
import sys
from collections.abc import Collection
from datetime import date
from decimal import Decimal
from typing import Any, cast

import polars as pl

from markovrep.logs.tables.protocol import translate_read_errors
from markovrep.symbols import Label, to_builtin_label
from markovrep.symbols.fields import find_field_names
from markovrep.symbols.labels import convert_decimal


class PolarsTable:
    """A polars frame."""

    separator: str | None = None

    def __init__(self, source_name: str, frame: pl.LazyFrame) -> None:
        self.source_name = source_name
        self._frame = frame
        with translate_read_errors(source_name):
            self.column_names = frame.collect_schema().names()

    def read_columns(
        self, names: Collection[str], *, integer_names: Collection[str] = (), float_names: Collection[str] = ()
    ) -> pl.DataFrame:
        return self._frame.select(pl.nth([self.column_names.index(name) for name in names])).collect()

    def format_location(self, row: int) -> str:
        return f"{self.source_name}, row {row}"


class PandasTable:
    """A pandas frame, converted column by column because `polars.from_pandas` requires pyarrow."""

    source_name = "the data frame"
    separator: str | None = None

    def __init__(self, frame: Any) -> None:
        index_names = [name for name in frame.index.names if name is not None and name not in frame.columns]
        self._frame = frame.reset_index(index_names) if index_names else frame
        self.column_names = [str(name) for name in self._frame.columns]

    @staticmethod
    def is_pandas_frame(source: object) -> bool:
        return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)

    def read_columns(
        self, names: Collection[str], *, integer_names: Collection[str] = (), float_names: Collection[str] = ()
    ) -> pl.DataFrame:
        return pl.DataFrame(
            {name: _convert_pandas_column(self._frame.iloc[:, self.column_names.index(name)]) for name in names}
        )

    def format_location(self, row: int) -> str:
        return f"{self.source_name}, row {row}"


def _convert_pandas_column(column: Any) -> pl.Series:
    if column.dtype.kind in "biuf" and type(column.dtype).__module__.startswith("numpy"):
        return pl.Series(column.to_numpy(), nan_to_null=True)
    if getattr(column.dtype, "numpy_dtype", None) == "float32":  # nullable; `tolist` would widen the values
        return pl.Series(column.to_numpy("float32", na_value=math.nan), nan_to_null=True)
    if column.dtype.kind in "Mm" and column.dtype.type is not date:
        if column.dtype.kind == "M" and column.dt.tz:
            column = column.dt.tz_convert(None)
        # Nanoseconds overflow after 2262, and polars has no unit of seconds.
        return pl.Series(column.dt.as_unit("ns" if column.dt.unit == "ns" else "us").to_numpy())
    if getattr(column.dtype, "ordered", False) and all(isinstance(name, str) for name in column.cat.categories):
        return _convert_pandas_column(column.astype(object)).cast(pl.Enum(column.cat.categories.tolist()))
    try:
        codes, distinct_values = column.factorize()
    except TypeError:  # lists and arrays are unhashable
        converted = column.map(to_builtin_label, na_action="ignore")
        find_field_names(converted)  # raises before factorization merges mappings with equal values but different keys
        codes, distinct_values = converted.factorize()
    labels = [
        convert_decimal(value) if isinstance(value, Decimal) else to_builtin_label(value)
        for value in distinct_values.tolist()
    ]
    return build_label_series(labels, codes)


def build_label_series(labels: list[Label], codes: Any) -> pl.Series:
    """Return `labels[code]` for each code, and null for -1. The dtype is Object if no native one preserves them."""
    try:
        series = pl.Series(labels, dtype=_select_label_dtype(labels))
    except TypeError, OverflowError:
        series = pl.Series(labels, dtype=pl.Object)
    return series.gather(pl.Series(codes).replace(-1, None))


def _select_label_dtype(labels: list[Label]) -> pl.DataType | None:
    """Return a dtype that preserves `labels`, or None if polars can infer one."""
    types = set(map(type, labels))
    if types == {int, float} and all(value == float(value) for value in cast("list[float]", labels)):
        return pl.Float64()
    if len(types) > 1 or any(issubclass(label_type, tuple | Decimal) for label_type in types):
        return pl.Object()
    return pl.Float64() if float in types else None
