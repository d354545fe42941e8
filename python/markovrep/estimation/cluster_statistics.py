"""Sums by cluster, and the cluster-robust confidence margin."""

import math
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from markovrep.learning.clusters import Clusters
from markovrep.learning.encoding import EncodedBatch
from markovrep.planning.objective import Objective
from markovrep.support.arrays import Codes, Floats, Ints, factorize_rows, sum_by_group


class FirstObservationCounts(NamedTuple):
    """The number of episodes with each distinct (cluster, first observation)."""

    clusters: Codes
    observations: Codes
    counts: Ints


def compute_margin(cluster_terms: Floats) -> float:
    """Return the half-width of a 95% Student's t interval for the sum of one term from each cluster."""
    degrees_of_freedom = len(cluster_terms) - 1
    if degrees_of_freedom < 2:
        return math.inf
    from scipy.special import stdtrit  # slow to import, and `learn` alone does not need it

    quantile = float(stdtrit(degrees_of_freedom, 0.975))
    return quantile * math.sqrt(float(cluster_terms.var(ddof=1)) * len(cluster_terms))


def count_first_observations(clusters: Clusters) -> FirstObservationCounts:
    return reduce(_merge_first_observations, clusters.map_batches(_count_batch_first_observations))


def sum_returns(clusters: Clusters, objective: Objective) -> tuple[Floats, Floats]:
    """Return each cluster's number of episodes, and the sum of their returns."""
    sum_batch = partial(_sum_batch_returns, cluster_count=len(clusters), objective=objective)
    counts, sums = sum(clusters.map_batches(sum_batch), np.zeros(1))
    return counts, sums


def _get_episode_clusters(batch: EncodedBatch, segment_ends: Ints, segment_clusters: Codes) -> Codes:
    """Return the cluster of each episode's first step."""
    return np.repeat(segment_clusters, np.diff(np.searchsorted(batch.episodes.offsets[:-1], segment_ends), prepend=0))


def _count_batch_first_observations(
    batch: EncodedBatch, segment_ends: Ints, segment_clusters: Codes
) -> FirstObservationCounts:
    clusters = _get_episode_clusters(batch, segment_ends, segment_clusters)
    rows, indices = factorize_rows(clusters, batch.first_observations)
    return FirstObservationCounts(clusters[rows], batch.first_observations[rows], np.bincount(indices))


def _merge_first_observations(*summands: FirstObservationCounts) -> FirstObservationCounts:
    clusters, observations, counts = map(np.concatenate, zip(*summands, strict=True))
    rows, indices = factorize_rows(clusters, observations)
    sums = sum_by_group(indices, counts, len(rows)).astype(np.int64)
    return FirstObservationCounts(clusters[rows], observations[rows], sums)


def _sum_batch_returns(
    batch: EncodedBatch, segment_ends: Ints, segment_clusters: Codes, cluster_count: int, objective: Objective
) -> Floats:
    clusters = _get_episode_clusters(batch, segment_ends, segment_clusters)
    returns = batch.episodes.returns(objective.effective_horizon, objective.discount)
    return np.array([np.bincount(clusters, weights, cluster_count) for weights in (None, returns)], np.float64)
