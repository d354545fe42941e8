"""Categorical distributions, vectorized over rows."""

import numpy as np


def sample_from_cdf(cdf: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return one index per row of `cdf`, an (N, K) array of cumulative weights, using N uniform draws."""
    thresholds = rng.random((len(cdf), 1)) * cdf[:, -1:]
    return (thresholds >= cdf).sum(1)


def sample_categorical(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return one index per row of `probabilities`, an (N, K) array, using N uniform draws."""
    return sample_from_cdf(probabilities.cumsum(1), rng)


def compute_softmax(logits: np.ndarray) -> np.ndarray:
    """Return the row-wise softmax of `logits`, with NaN treated as 0."""
    weights = np.exp(np.nan_to_num(logits))
    return weights / weights.sum(1, keepdims=True)
