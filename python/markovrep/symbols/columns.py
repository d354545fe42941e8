"""The label encoder: converts a column of any type to integer keys, and keys back to labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import chain
from numbers import Real

import numpy as np

from markovrep.errors import InputError
from markovrep.support.arrays import Array, Floats, Ints, factorize_rows
from markovrep.symbols.bins import Bins
from markovrep.symbols.fields import find_field_names
from markovrep.symbols.labels import FieldTuple, Label, to_builtin_label, widen_float32

MAX_BINS = 10_000
MAX_FRACTIONAL_LABELS = 100


def count_fractional_values(values: Floats) -> int:
    return int(np.count_nonzero(np.isfinite(values) & (values != np.round(values))))


def is_continuous(n_fractional: int, n_values: int) -> bool:
    """Return whether `n_fractional` distinct non-integers among `n_values` values are too many to be labels."""
    return n_fractional > min(MAX_FRACTIONAL_LABELS, max(20, n_values // 2))


def validate_discrete_values(name: str, distinct_values: Floats, n_values: int) -> None:
    n_fractional = count_fractional_values(distinct_values)
    if is_continuous(n_fractional, n_values):
        raise InputError(
            f"{name} looks continuous: it takes {n_fractional:,} fractional values. Bin it with bins=5 "
            "(--bins 5), or convert it to text if each value is a category"
        )


def validate_distinct_times(name: str, labels: Sequence[Label]) -> None:
    """Raise if `labels`, which were converted from distinct times, contain duplicates."""
    if len(set(labels)) < len(labels):
        raise InputError(
            f"{name} has distinct times that are equal as labels, which have microsecond precision. "
            "Convert them to UTC and round them, or convert them to integers or text"
        )


@dataclass(frozen=True)
class Column:
    """A column encoded as integer keys. Equal keys have equal labels.

    Only keys that are in use are decoded, so padding may hold any value.

    Attributes:
        keys: One key per row, as a flat int32 or int64 array.
        decode_keys: Returns the label of each given key.
        bins: Empty, or the bins of each field.
        name: The column's name in its table, if known.
        field_names: The names of a compound label's fields, if known.
    """

    keys: Array
    decode_keys: Callable[[Ints], list[Label]]
    bins: tuple[Bins | None, ...] = ()
    name: str | None = None
    field_names: tuple[str, ...] = ()

    @classmethod
    def from_keys(cls, keys: Array, labels: Sequence[Label], bins: tuple[Bins | None, ...] = ()) -> Column:
        """Return the column in which key k has the label `labels[k]`."""
        keys = keys if keys.dtype == np.int64 else keys.astype(np.int32, copy=False)
        return cls(keys, lambda used_keys: [labels[key] for key in used_keys.tolist()], bins)

    @classmethod
    def from_array(cls, values: Array) -> Column:
        values = np.ascontiguousarray(values).ravel()
        dtype = values.dtype
        if dtype.kind in "biu":
            keys = values.astype(np.int32 if np.can_cast(dtype, np.int32) else np.int64, copy=False)
            return cls(keys, lambda used_keys: list(used_keys.astype(dtype).tolist()))
        if dtype.kind == "f":
            return cls.from_floats(values, is_single_precision=dtype == np.float32)
        if dtype.kind == "O":
            return cls.from_objects(values.tolist())
        distinct, keys = np.unique(values, return_inverse=True)
        labels = [to_builtin_label(value) for value in distinct]
        if dtype.kind in "Mm":
            validate_distinct_times("the array", labels)
        return cls.from_keys(keys, labels)

    @classmethod
    def from_floats(cls, values: Array, *, is_single_precision: bool) -> Column:
        """Encode floats by their bit patterns.

        If `is_single_precision`, a label is the value's shortest decimal, so that it equals the same double.
        """
        convert_float = widen_float32 if is_single_precision else float

        def decode_keys(used_keys: Ints) -> list[Label]:
            return [to_builtin_label(convert_float(value)) for value in used_keys.view(np.float64).tolist()]

        return cls(values.astype(np.float64, copy=False).view(np.int64), decode_keys)

    @classmethod
    def from_objects(cls, values: Sequence[object]) -> Column:
        key_by_label: dict[Label, int] = {}
        keys = [
            key_by_label.setdefault(value if type(value) in (int, str) else _convert_cell(value), len(key_by_label))
            for value in values
        ]
        column = cls.from_keys(np.array(keys, np.int32), list(key_by_label))
        if FieldTuple in map(type, key_by_label):
            return replace(column, field_names=find_field_names(map(to_builtin_label, values)))
        return column

    @classmethod
    def from_bins(cls, values: Floats, bins: Bins) -> Column:
        labels: list[Label] = [*bins.names, np.nan]
        keys = np.where(np.isnan(values), len(bins), bins.find_bins(values))
        return cls.from_keys(keys.ravel(), labels, (bins,))

    @classmethod
    def from_measurements(cls, name: str, values: Floats, unpadded_values: Floats, n_bins: int | None) -> Column:
        """Bin `values` at the quantiles of `unpadded_values`. Without `n_bins`, validate that they are discrete."""
        finite_values = unpadded_values[np.isfinite(unpadded_values)]
        if n_bins is not None and len(finite_values):
            return cls.from_bins(values, Bins.from_quantiles(finite_values, n_bins))
        fractional_values = finite_values[finite_values != np.round(finite_values)]
        validate_discrete_values(name, np.unique(fractional_values), len(finite_values))
        return cls.from_array(values)

    @classmethod
    def from_observations(
        cls, name: str, values: Array, get_unpadded_rows: Callable[[], Ints], n_bins: int | None
    ) -> Column:
        """Encode observations, and bin each field that has fractional values.

        `values` has one row per observation, and a second axis if the observations are compound.
        """
        if values.ndim == 2:
            fields = [
                cls.from_observations(f"part {index} of {name}", field_values, get_unpadded_rows, n_bins)
                for index, field_values in enumerate(values.T)
            ]
            return cls.from_columns(fields)
        if values.dtype.kind == "O":
            return cls._from_object_observations(name, values, get_unpadded_rows(), n_bins)
        if values.dtype.kind != "f":
            return cls.from_array(values)
        unpadded_values = values[get_unpadded_rows()]
        should_bin = n_bins and count_fractional_values(unpadded_values)
        return cls.from_measurements(name, values, unpadded_values, n_bins if should_bin else None)

    @classmethod
    def _from_object_observations(cls, name: str, values: Array, unpadded_rows: Ints, n_bins: int | None) -> Column:
        cells = values[unpadded_rows].tolist()
        cell_types = set(map(type, cells))
        if cell_types <= {int, str}:
            return cls.from_array(values)

        field_names: tuple[str, ...] = ()
        if any(map(_has_named_fields, cell_types)):
            cells = list(map(to_builtin_label, cells))
            field_names = find_field_names(cells)
        widths = {len(cell) if isinstance(cell, tuple | list) or getattr(cell, "shape", None) else 0 for cell in cells}
        width = widths.pop() if len(widths) == 1 else 0
        if width:
            fields = np.full((len(values), width), np.nan, object)
            fields[unpadded_rows] = np.fromiter(chain.from_iterable(cells), object).reshape(-1, width)
            column = cls.from_observations(name, fields, lambda: unpadded_rows, n_bins)
            return replace(column, field_names=field_names)

        if any(hasattr(cell_type, "__array__") and not issubclass(cell_type, np.generic) for cell_type in cell_types):
            cells = list(map(to_builtin_label, cells))  # zero-dimensional arrays are numbers
        floats = np.array([cell for cell in cells if isinstance(cell, float | np.floating | Decimal)], np.float64)
        if n_bins is None or not count_fractional_values(floats):
            validate_discrete_values(name, np.unique(floats), len(cells))
            return cls.from_array(values)
        numbers = np.full(len(values), np.nan)
        numbers[unpadded_rows] = [cell if isinstance(cell, Real | Decimal) else np.nan for cell in cells]
        return cls.from_measurements(name, numbers, numbers, n_bins)

    @classmethod
    def from_columns(cls, fields: Sequence[Column]) -> Column:
        """Return the compound column whose labels are tuples with one element from each of the `fields`."""
        representative_rows, keys = factorize_rows(*(_compact_keys(field.keys) for field in fields))

        def decode_keys(used_keys: Ints) -> list[Label]:
            rows = representative_rows[used_keys]
            return list(zip(*(field.decode_keys(field.keys[rows].astype(np.int64)) for field in fields), strict=True))

        bins = tuple(field.bins[0] if field.bins else None for field in fields)
        names = tuple(field.name for field in fields if field.name is not None)
        return cls(keys, decode_keys, bins if any(bins) else (), field_names=names if len(names) == len(fields) else ())


def _has_named_fields(cell_type: type) -> bool:
    return issubclass(cell_type, Mapping | FieldTuple) or hasattr(cell_type, "_fields")


def _compact_keys(keys: Array) -> Array:
    """Replace `keys` by their ranks if they are too large to pack into a compound key, as a float's bits are."""
    if len(keys) and max(-int(keys.min()), keys.max()) > 2**30:
        return np.unique(keys, return_inverse=True)[1]
    return keys


def _convert_cell(value: object) -> Label:
    return to_builtin_label(widen_float32(float(value)) if type(value) is np.float32 else value)
