"""Discretization of real numbers into intervals."""

import heapq
import re
from bisect import bisect_right
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from markovrep.support.arrays import Codes, Floats
from markovrep.symbols.labels import Label, widen_float32

MAX_MEAN_SPLIT_DEPTH = 3
MIN_PRECISION = 4
MAX_PRECISION = 17  # significant digits that identify any float

_BOUND = r"(-?inf|-?[0-9]+(?:\.[0-9]+)?(?:e[+-][0-9]+)?)"
_INTERVAL_NAME = re.compile(rf"\[{_BOUND}, {_BOUND}\)")


@dataclass(frozen=True)
class Bins:
    """A partition of the real line into half-open intervals.

    Attributes:
        edges: Increasing bin edges. Bin k is [`edges[k - 1]`, `edges[k]`).
        precision: Minimum number of significant digits of each edge in `names`.
    """

    edges: tuple[float, ...] = ()
    precision: int = MIN_PRECISION

    @classmethod
    def from_distinct_values(cls, values: Floats) -> Bins:
        """Return one bin per distinct value, with the edges at the midpoints."""
        distinct = np.unique(values)
        midpoints = distinct[:-1] / 2 + distinct[1:] / 2
        # The midpoint of two adjacent floats may round to the lower one.
        return cls(tuple(np.maximum(midpoints, np.nextafter(distinct[:-1], np.inf)).tolist()))

    @classmethod
    def from_quantiles(cls, values: Floats, n_bins: int) -> Bins:
        """Return `n_bins` non-empty bins cut at quantiles, or one per value if there are fewer distinct `values`."""
        values = np.sort(values.astype(np.float64, copy=False))
        quantiles = np.quantile(values, np.arange(1, n_bins) / n_bins)
        starts, quantile_indices = np.unique(np.searchsorted(values, quantiles), return_index=True)
        edges = quantiles[quantile_indices][starts > 0].tolist()
        edges = sorted(edges + _split_largest_bins(values, [0, *starts[starts > 0].tolist()], n_bins))
        starts = np.searchsorted(values, edges)
        values_below = values[starts - 1]
        values_above = values[starts]
        # An edge at a single-precision value must not exceed that value's decimal, which a user may pass instead.
        widened = np.array([widen_float32(edge) for edge in edges])
        edges = np.where((values_below < widened) & (widened < edges), widened, edges).tolist()
        # A written log stores only the names, so the rounded edges must separate the values as the exact ones do.
        for precision in range(MIN_PRECISION, MAX_PRECISION + 1):
            rounded = np.array([float(f"{edge:.{precision}g}") for edge in edges])
            if ((values_below < rounded) & (rounded <= values_above)).all():
                break
        return cls(tuple(edges), precision)

    @classmethod
    def parse_names(cls, labels: Collection[Label]) -> Bins | None:
        """Return bins whose `names` include all `labels`, or `None` if the labels are not such names."""
        if not labels:
            return None
        bounds: set[float] = set()
        for label in labels:
            match = _INTERVAL_NAME.fullmatch(label) if isinstance(label, str) else None
            if match is None:
                return None
            bounds.update(map(float, match.groups()))
        edges = tuple(sorted(bounds - {-np.inf, np.inf}))
        candidates = (cls(edges, precision) for precision in range(MIN_PRECISION, MAX_PRECISION + 1))
        return next((bins for bins in candidates if set(bins.names).issuperset(labels)), None)

    @classmethod
    def from_mean_splits(cls, values: Floats, weights: Floats) -> Bins:
        """Return up to eight bins, by splitting `values` recursively at their weighted mean.

        Unlike quantiles, this separates rare large values from a point mass at zero.
        """

        def compute_edges(values: Floats, weights: Floats, depth: int) -> list[float]:
            is_low = values <= (values * weights).sum() / weights.sum()
            if depth == 0 or is_low.all() or not is_low.any():
                return []
            (edge,) = cls.from_distinct_values(np.array([values[is_low].max(), values[~is_low].min()])).edges
            return [
                *compute_edges(values[is_low], weights[is_low], depth - 1),
                edge,
                *compute_edges(values[~is_low], weights[~is_low], depth - 1),
            ]

        return cls(tuple(compute_edges(values, weights, MAX_MEAN_SPLIT_DEPTH)))

    def __len__(self) -> int:
        return len(self.edges) + 1

    def find_bin(self, value: float) -> int:
        return bisect_right(self.edges, value)

    def find_bins(self, values: Floats) -> Codes:
        return np.searchsorted(self.edges, values, side="right").astype(np.int32)

    @cached_property
    def bounds(self) -> tuple[float, ...]:
        return (-np.inf, *self.edges, np.inf)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Each bin in interval notation, with enough digits to distinguish the edges."""
        digits = next(
            digits
            for digits in range(self.precision, MAX_PRECISION + 1)
            if len({f"{edge:.{digits}g}" for edge in self.edges}) == len(self.edges)
        )
        return tuple(f"[{low:.{digits}g}, {high:.{digits}g})" for low, high in pairwise(self.bounds))


def _split_largest_bins(values: Floats, starts: list[int], n_bins: int) -> list[float]:
    """Return edges that replace tied quantiles, by repeatedly splitting the largest bin at its median.

    `starts` holds the index of each bin's first element in the sorted `values`.
    """
    heap = sorted((start - stop, start, stop) for start, stop in pairwise([*starts, len(values)]))  # largest first
    edges: list[float] = []
    while heap and len(starts) + len(edges) < n_bins:
        _, start, stop = heapq.heappop(heap)
        if values[start] == values[stop - 1]:
            continue
        median = values[(start + stop) // 2]
        cuts = [int(np.searchsorted(values, median, side)) for side in ("left", "right")]
        _, cut = min((abs(2 * cut - start - stop), cut) for cut in cuts if start < cut < stop)
        edges += Bins.from_distinct_values(values[cut - 1 : cut + 1]).edges
        heapq.heappush(heap, (start - cut, start, cut))
        heapq.heappush(heap, (cut - stop, cut, stop))
    return edges
