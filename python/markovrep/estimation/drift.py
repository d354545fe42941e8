"""A test of whether the behavior policy changes over the order of a log."""

import math

import numpy as np

from markovrep.support.arrays import Array, Floats, Ints

MIN_BLOCK_SIZE = 2  # in segments
MIN_SEGMENTS = 32
MAX_TESTED_CODES = 3
DRIFT_EVIDENCE_THRESHOLD = 8.5  # in nats; about p = 2e-5 for each series and block size


def find_drift_block_size(observations: Array, actions: Array, weights: Floats, offsets: Ints) -> int | None:
    """Return a block size, in segments, within which the behavior policy is nearly constant; `None` without drift.

    Segment k holds the steps from `offsets[k]` to `offsets[k + 1]`, and is not empty. The most frequent `actions` are
    tested, and so is each column of the importance `weights`, which shows drift in a rare action. The first column is
    also tested within the most frequent `observations`, whose trends may cancel.
    """
    if len(offsets) <= MIN_SEGMENTS:
        return None
    series = [
        *(actions == action for action in _find_frequent_codes(actions)),
        *weights.T,
        *(weights[:, 0] * (observations == observation) for observation in _find_frequent_codes(observations)),
    ]
    means = np.array([np.add.reduceat(values, offsets[:-1], dtype=np.float64) for values in series]) / np.diff(offsets)
    block_size = _find_smallest_varying_size(means)
    return None if block_size is None else max(block_size // 2, MIN_BLOCK_SIZE)


def _find_frequent_codes(codes: Array) -> Ints:
    """Return the most frequent codes, but never all, since the others determine the last one's frequency."""
    counts = np.bincount(codes)
    return np.argsort(-counts, kind="stable")[: min(MAX_TESTED_CODES, np.count_nonzero(counts) - 1)]


def _find_smallest_varying_size(means: Floats) -> int | None:
    """Run a nested analysis of variance on each row: do sibling blocks differ by more than adjacent segments do."""
    tolerance = 1e-12 * (means**2).max(1) + 1e-300
    sums = means
    sizes = np.ones(means.shape[1])
    block_size = 1
    variances = tolerance
    while len(sizes) > 1:
        pair_count = len(sizes) // 2
        left = slice(0, 2 * pair_count, 2)
        right = slice(1, 2 * pair_count, 2)
        differences = sums[:, left] / sizes[left] - sums[:, right] / sizes[right]
        mean_squares = (differences**2 / (1 / sizes[left] + 1 / sizes[right])).mean(1)
        if block_size == 1:
            variances = mean_squares + tolerance
        else:
            f_statistic = float((mean_squares / variances).max())
            if _compute_evidence(f_statistic, pair_count, means.shape[1] // 2) > DRIFT_EVIDENCE_THRESHOLD:
                return block_size
        starts = np.arange(0, len(sizes), 2)
        sums = np.add.reduceat(sums, starts, axis=1)
        sizes = np.add.reduceat(sizes, starts)
        block_size *= 2
    return None


def _compute_evidence(f_statistic: float, numerator_degrees: int, denominator_degrees: int) -> float:
    """Return the log-likelihood ratio that the numerator's variance exceeds the denominator's."""
    total_degrees = numerator_degrees + denominator_degrees
    ratio = max(f_statistic, 1)
    pooled_ratio = (numerator_degrees * ratio + denominator_degrees) / total_degrees
    return (total_degrees * math.log(pooled_ratio) - numerator_degrees * math.log(ratio)) / 2
