"""Importance-weighted contrasts of logged rewards, which have mean zero if actions have no effect."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise
from operator import add

import numpy as np

from markovrep import _core
from markovrep.estimation.drift import find_drift_block_size
from markovrep.learning.clusters import Clusters
from markovrep.learning.encoding import EncodedBatch
from markovrep.support.arrays import Codes, Floats, Ints, factorize_rows
from markovrep.support.execution import resolve_thread_count

CHUNK_STEPS = 1 << 18
MAX_THREADS = 8  # each holds a chunk
SEGMENT_STEPS = 32  # segments of this length replace episodes in the drift test, if there are only a few long ones


@dataclass(frozen=True, eq=False)
class StepInputs:
    """The per-step inputs of the estimator, which reads no policy or model directly.

    Attributes:
        weights: (steps, policies). The state's occupancy ratio times pi(a) / mu(a) - 1, over the number of episodes.
        control_variates: The estimated advantage of the logged action under the behavior policy.
        covariates: (steps, covariates). Predictors of later rewards that depend on the history alone.
        strata: Only steps with the same stratum are compared with each other.
    """

    weights: Floats
    control_variates: Floats
    covariates: Floats
    strata: Ints


StepInputFunction = Callable[[EncodedBatch, Codes], StepInputs]
"""Takes a batch and each step's cluster. A step's inputs must be fitted without its cluster."""


@dataclass(frozen=True, eq=False)
class Contrasts:
    """Sums over steps.

    Attributes:
        sums: (policies, lag bands + 1, clusters). The last band has the control variates instead of rewards.
        squared_weights: For each policy.
        inflated_squared_weights: The same, inflated for the degrees of freedom that each stratum's mean uses.
    """

    sums: Floats
    squared_weights: Floats
    inflated_squared_weights: Floats
    has_drift: bool

    def get_variance_inflation(self, policy_index: int) -> float:
        """Return the variance factor for the dependence between clusters within a small stratum."""
        squares = float(self.squared_weights[policy_index])
        return float(self.inflated_squared_weights[policy_index]) / squares if squares > 0 else 1.0

    def __add__(self, other: Contrasts) -> Contrasts:
        return Contrasts(
            self.sums + other.sums,
            self.squared_weights + other.squared_weights,
            self.inflated_squared_weights + other.inflated_squared_weights,
            self.has_drift or other.has_drift,
        )


def sum_contrasts(
    clusters: Clusters, compute_inputs: StepInputFunction, lag_edges: Ints, discount: float, horizon: int
) -> Contrasts:
    """Sum weight times the discounted rewards in each band of lags, ignoring rewards from step `horizon` on."""
    dataset = clusters.dataset
    if len(dataset.batches) > 1 and dataset.episode_statistics.n_steps <= CHUNK_STEPS:
        clusters = replace(clusters, dataset=dataset.merge_batches())  # strata do not span chunks
    estimator = _ContrastEstimator(
        compute_inputs=compute_inputs,
        lag_edges=lag_edges,
        discount=discount,
        horizon=horizon,
        cluster_count=len(clusters),
        has_step_blocks=clusters.has_step_blocks,
    )
    return reduce(add, filter(None, clusters.map_batches(estimator.sum_batch)))


@dataclass(frozen=True, eq=False)
class _ContrastEstimator:
    compute_inputs: StepInputFunction
    lag_edges: Ints
    discount: float
    horizon: int
    cluster_count: int
    has_step_blocks: bool

    def sum_batch(self, batch: EncodedBatch, segment_ends: Ints, segment_clusters: Codes) -> Contrasts | None:
        """Sum in chunks of whole episodes, which bounds the memory. Return `None` for an empty batch."""
        episodes = batch.episodes
        if not episodes.n_steps:
            return None
        chunk_count = -(-episodes.n_steps // CHUNK_STEPS)
        step_bounds = np.arange(chunk_count + 1) * episodes.n_steps // chunk_count
        episode_bounds = np.unique(np.searchsorted(episodes.offsets, step_bounds))
        sum_chunk = partial(self._sum_chunk, batch, segment_ends, segment_clusters)
        with ThreadPoolExecutor(min(resolve_thread_count(), MAX_THREADS)) as pool:
            return reduce(add, pool.map(sum_chunk, pairwise(episode_bounds.tolist())))

    def _sum_chunk(
        self, batch: EncodedBatch, segment_ends: Ints, segment_clusters: Codes, episode_range: tuple[int, int]
    ) -> Contrasts:
        start, stop = episode_range
        offsets = batch.episodes.offsets[start : stop + 1]
        segment_lengths = np.diff(segment_ends.clip(offsets[0], offsets[-1]), prepend=offsets[0])
        step_clusters = np.repeat(segment_clusters, segment_lengths)
        chunk = batch.select_prefixes(np.arange(start, stop), np.diff(offsets))
        episodes = chunk.episodes
        inputs = self.compute_inputs(chunk, step_clusters)

        # Under drift, only steps in the same block of neighboring segments are compared.
        segments = episodes.offsets
        if self.has_step_blocks:
            segments = np.append(np.arange(0, episodes.n_steps, SEGMENT_STEPS), episodes.n_steps)
        actions = episodes.table.actions[episodes.steps]
        block_size = find_drift_block_size(episodes.current_observations, actions, inputs.weights, segments)
        blocks = np.repeat(np.arange(len(segments) - 1) // (block_size or len(segments)), np.diff(segments))
        representatives, strata = factorize_rows(blocks, inputs.strata)

        sums, squared_weights, inflated_squared_weights = _core.compute_contrasts(
            offsets=episodes.offsets,
            terminated=episodes.terminated,
            rewards=episodes.table.rewards[episodes.steps],
            control_variates=inputs.control_variates,
            weights=inputs.weights,
            covariates=inputs.covariates,
            strata=strata,
            stratum_count=len(representatives),
            clusters=step_clusters.astype(np.int64),
            cluster_count=self.cluster_count,
            lag_edges=self.lag_edges,
            discount=self.discount,
            horizon=self.horizon,
        )
        sums = sums.reshape(len(squared_weights), -1, self.cluster_count)
        return Contrasts(sums, squared_weights, inflated_squared_weights, block_size is not None)
