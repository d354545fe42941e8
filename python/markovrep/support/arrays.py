"""Array type aliases and common array operations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Codes = NDArray[np.int32]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


def compute_offsets(lengths: Array) -> Ints:
    """Return the start offset of each segment with the given `lengths`, followed by the total length."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def concatenate_ranges(starts: Array, lengths: Array) -> Ints:
    """Concatenate `arange(start, start + length)` over the pairs of `starts` and `lengths`."""
    offsets = compute_offsets(lengths)
    indices: Ints = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
    return indices


def select_csr_rows(offsets: Array, rows: Array) -> tuple[Ints, Ints]:
    """Return the concatenated entry indices of `rows` in a CSR structure, and the length of each row."""
    starts = offsets[rows]
    lengths = offsets[rows + 1] - starts
    return concatenate_ranges(starts, lengths), lengths


def select_group_members(groups: Array, selected_groups: Array, n_groups: int) -> tuple[Ints, Ints]:
    """Return the concatenated indices in `groups` of each of the `selected_groups`, and the size of each."""
    offsets = compute_offsets(np.bincount(groups, minlength=n_groups))
    sorted_indices, sizes = select_csr_rows(offsets, selected_groups)
    return np.argsort(groups, kind="stable")[sorted_indices], sizes


def expand_row_lengths(lengths: Array) -> Ints:
    """Return the row index of each entry, given the `lengths` of consecutive rows."""
    return np.repeat(np.arange(len(lengths)), lengths)


def expand_csr_offsets(offsets: Array) -> Ints:
    """Return the row index of each entry of a CSR structure."""
    return expand_row_lengths(np.diff(offsets))


def sum_by_group(groups: Array, weights: Array, n_groups: int) -> Floats:
    """Return the sum of `weights` for each group index."""
    return np.bincount(groups, weights, n_groups).astype(np.float64, copy=False)


def divide_or_default(numerator: Array, denominator: Array, default: float | Array = 0.0) -> Floats:
    """Return `numerator / denominator`, or `default` where `denominator` is not positive."""
    is_positive = denominator > 0
    quotient: Floats = np.where(is_positive, numerator / np.where(is_positive, denominator, 1), default)
    return quotient


def factorize_rows(*columns: Array) -> tuple[Ints, Ints]:
    """Index the distinct rows of integer `columns` in lexicographic order.

    Returns:
        The index of one representative of each distinct row, and for every row the index of its distinct row.
    """
    keys = np.zeros(len(columns[0]), np.int64)  # mixed radix, with one digit per column
    key_range = 1
    for column in columns:
        minimum = int(column.min(initial=0))
        radix = int(column.max(initial=0)) - minimum + 1
        if key_range * radix >= 2**62:  # compact the keys before they overflow
            keys = np.unique(keys, return_inverse=True)[1]
            key_range = len(keys)
        key_range *= radix
        keys *= radix  # in place, because allocating an array of this size costs more than the arithmetic
        np.add(keys, column, out=keys, dtype=np.int64, casting="unsafe")
        if minimum:
            keys -= minimum
    if key_range > 4 * len(keys):  # too sparse for a lookup table
        _, representative_indices, inverse_indices = np.unique(keys, return_index=True, return_inverse=True)
        return representative_indices, inverse_indices
    row_by_key = np.full(key_range, -1, np.int64)
    row_by_key[keys] = np.arange(len(keys))
    is_used = row_by_key >= 0
    return row_by_key[is_used], (np.cumsum(is_used) - 1)[keys]


def is_within_range(values: Array, low: float, high: float) -> bool:
    """Return whether all `values` lie in [`low`, `high`)."""
    # On small arrays, argmin and argmax have less call overhead than min and max.
    return len(values) == 0 or bool(low <= values[values.argmin()] and values[values.argmax()] < high)


def freeze_arrays(owner: object) -> None:
    """Make the array attributes of `owner` read-only, because the C++ core does not validate them again."""
    for value in vars(owner).values():
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
