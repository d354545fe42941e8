"""A sparse tensor that is defined by entries with wildcards, where a later entry overrides an earlier one."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from markovrep.errors import LimitError
from markovrep.processes.pomdp.construction import MAX_POMDP_OUTCOMES
from markovrep.support.arrays import Array, Floats, Ints

WILDCARD = -1


class EntryGroup(NamedTuple):
    """The entries that have wildcards on the same axes, with only the last entry for each key."""

    keys: Ints  # sorted flat indices, with 0 on each wildcard axis
    positions: Ints
    values: Floats


class WildcardTable:
    """A table that never expands the wildcards of a zero entry, so its cost is proportional to its nonzero cells.

    An entry's `position` is its token index in the file. An index with fewer axes than `shape` is padded with
    wildcards. All entries must be set before the first query, which caches them.
    """

    def __init__(self, *shape: int) -> None:
        self.shape = shape
        # An entry is a row (position, value, *index). The scalar entries' rows are concatenated in one flat list.
        self._scalar_entries: list[float] = []
        self._entry_blocks: list[Floats] = []

    def set_entry(self, position: int, index: list[int], value: float) -> None:
        self._scalar_entries += (position, value, *index, *[WILDCARD] * (len(self.shape) - len(index)))

    def set_entries(self, positions: Array, indices: Array, values: Floats) -> None:
        """Set one entry for each column of `indices`, as `set_entry` does."""
        wildcards = np.full((len(self.shape) - len(indices), len(values)), WILDCARD)
        self._entry_blocks.append(np.vstack([positions, values, indices, wildcards]).T)

    def set_block(
        self, position: int, index: list[int], cells: tuple[Array, ...], values: Floats, cell_positions: Array
    ) -> None:
        """Set the subarray at `index` to zero, and then its `cells` to `values`."""
        self.set_entry(position, index, 0)
        index_columns = [np.full(len(values), coordinate) for coordinate in index]
        self._entry_blocks.append(np.column_stack([cell_positions, values, *index_columns, *cells]))

    def compute_support(self) -> tuple[Array, ...]:
        """Return the sorted indices of the cells that a nonzero entry covers, even if a later entry overrides it."""
        key_blocks = [np.zeros(0, np.int64)]
        cell_count = 0
        for wildcard_axes, group in self._entry_groups.items():
            extents = [size if is_wildcard else 1 for size, is_wildcard in zip(self.shape, wildcard_axes, strict=True)]
            cell_count += int(np.count_nonzero(group.values)) * math.prod(extents)
            if cell_count > MAX_POMDP_OUTCOMES:
                raise LimitError(f"its wildcards expand to more than {MAX_POMDP_OUTCOMES:,} entries")
            if group.values.any():
                offsets = np.ravel_multi_index(tuple(np.indices(extents, sparse=True)), self.shape)
                key_blocks.append((group.keys[group.values != 0, None] + offsets.ravel()).ravel())
        keys = np.sort(np.concatenate(key_blocks))
        return np.unravel_index(keys[np.diff(keys, prepend=-1) > 0], self.shape)

    def look_up_values(self, *cells: Array) -> Floats:
        """Return the value of the last entry that covers each cell, or 0 if there is none."""
        values = np.zeros(len(cells[0]))
        last_positions = np.full(len(cells[0]), -1)
        for wildcard_axes, group in self._entry_groups.items():
            masked_cells = [
                np.zeros_like(coordinates) if is_wildcard else coordinates
                for coordinates, is_wildcard in zip(cells, wildcard_axes, strict=True)
            ]
            query_keys = np.ravel_multi_index(masked_cells, self.shape)
            indices = np.searchsorted(group.keys, query_keys).clip(max=len(group.keys) - 1)
            is_overridden = (group.keys[indices] == query_keys) & (group.positions[indices] > last_positions)
            values[is_overridden] = group.values[indices[is_overridden]]
            last_positions[is_overridden] = group.positions[indices[is_overridden]]
        return values

    def find_last_position(self, *index: int) -> int | None:
        """Return the position of the last entry that covers a cell of the subarray at `index`, if there is one."""
        leading_indices = self._entries[:, 2 : 2 + len(index)]
        is_match = ((leading_indices == index) | (leading_indices == WILDCARD)).all(1)
        return int(self._entries[is_match, 0].max()) if is_match.any() else None

    @cached_property
    def _entries(self) -> Floats:
        return np.vstack([np.reshape(self._scalar_entries, (-1, 2 + len(self.shape))), *self._entry_blocks])

    @cached_property
    def _entry_groups(self) -> dict[tuple[bool, ...], EntryGroup]:
        """The entries, grouped by which axes are wildcards."""
        positions = self._entries[:, 0].astype(np.int64)
        values = self._entries[:, 1]
        indices = self._entries[:, 2:].astype(np.int64)
        keys = np.ravel_multi_index(tuple(indices.clip(0).T), self.shape)
        is_wildcard = indices == WILDCARD
        bitmasks = is_wildcard @ 2 ** np.arange(len(self.shape))
        groups = {}
        for bitmask in np.unique(bitmasks):
            (rows,) = np.nonzero(bitmasks == bitmask)
            rows = rows[np.lexsort((positions[rows], keys[rows]))]
            is_last_for_key = np.append(np.diff(keys[rows]) > 0, True)
            rows = rows[is_last_for_key]
            groups[tuple(is_wildcard[rows[0]].tolist())] = EntryGroup(keys[rows], positions[rows], values[rows])
        return groups
