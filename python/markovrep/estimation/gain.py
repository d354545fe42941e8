"""A policy's gain over the behavior policy, by the performance-difference lemma.

The estimate is centered on zero when actions have no effect, whatever the states are: it correlates each action's
importance weight with the rewards that were logged afterwards, and never with a model's value of the next state.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from markovrep.episodes.statistics import EpisodeStatistics
from markovrep.estimation.behavior_policy import LOOKAHEADS
from markovrep.estimation.cluster_statistics import compute_margin
from markovrep.estimation.contrasts import CHUNK_STEPS, sum_contrasts
from markovrep.estimation.importance_weights import NuisanceModels, compute_step_inputs
from markovrep.learning.clusters import Clusters
from markovrep.planning.objective import Objective
from markovrep.support.arrays import Floats, Ints

WINDOW_GROWTH_FACTOR = 4
# The difference at which a longer window contradicts a shorter one, in its 95% margins. Missing a harm is worse.
DELAYED_BENEFIT_THRESHOLD = 1.5
DELAYED_HARM_THRESHOLD = 1.25
MIN_WINDOWS = 20  # that fit in a chunk
MIN_WINDOWS_IN_BLOCKS = 400  # if clusters are blocks of steps, a window must also be short relative to a block
MAX_CALIBRATION_FACTOR = 3.0
MAX_CENSORING_CORRECTION = 4.0
UNBOUNDED_HORIZON = 2**60


@dataclass(frozen=True, eq=False)
class GainEstimate:
    """Estimates that count an action's effect on the rewards within successively longer windows of lags.

    Attributes:
        cluster_terms: (windows, clusters). Each cluster's term in each estimate.
        omitted_gains: For each window, the gain that the model predicts beyond it.
        variance_inflation: The factor for the dependence between clusters within a small stratum.
    """

    cluster_terms: Floats
    omitted_gains: Floats
    variance_inflation: float = 1.0
    has_drift: bool = False

    @property
    def cluster_count(self) -> int:
        return int(self.cluster_terms.shape[1])

    def compute_margin(self, terms: Floats) -> float:
        """Return the half-width of a 95% interval for the sum of `terms`."""
        return compute_margin(terms) * math.sqrt(self.variance_inflation)

    def find_shortest_window(self) -> int:
        """Return the shortest window that no longer one contradicts (Lepski's method)."""
        return next(
            window
            for window, terms in enumerate(self.cluster_terms)
            if all(map(self._is_insignificant, self.cluster_terms[window + 1 :] - terms))
        )

    def find_best_window(self) -> int:
        """Return the window with the least estimated squared error, from the shortest uncontradicted one on."""
        shortest = self.find_shortest_window()
        variances = self.cluster_terms[shortest:].var(1) * self.cluster_count * self.variance_inflation
        return shortest + int(np.argmin(self.omitted_gains[shortest:] ** 2 + variances))

    def find_assumed_lag(self) -> int | None:
        """Return the lag beyond which a gain assumes no effect, or `None` if the longest window shows it too."""
        longest = self.cluster_terms[-1]
        if longest.sum() > self.compute_margin(longest) or len(self.cluster_terms) == 1:
            return None
        return int(_compute_lag_edges(UNBOUNDED_HORIZON)[self.find_shortest_window() + 1])

    def compute_bounds(self, margin_factor: float, residuals: Floats | float = 0.0) -> tuple[float, float]:
        """Intersect the intervals of the shortest and the best window. `residuals` adds another term's errors.

        Each lower bound includes any harm that the model predicts beyond its window.
        """
        windows = [self.find_shortest_window(), self.find_best_window()]
        terms = self.cluster_terms[windows]
        means = terms.sum(1)
        harms = self.omitted_gains[windows].clip(max=0)
        margins = margin_factor * np.array([self.compute_margin(row + residuals) for row in terms])
        lower = float((means + harms - margins).max())
        upper = float((means + margins).min())
        return min(lower, upper), max(lower, upper)

    def add_offset(self, offset: float) -> GainEstimate:
        return replace(self, cluster_terms=self.cluster_terms + offset / self.cluster_count)

    def subtract_estimate(self, other: GainEstimate) -> GainEstimate:
        return GainEstimate(
            cluster_terms=self.cluster_terms - other.cluster_terms,
            omitted_gains=self.omitted_gains - other.omitted_gains,
            variance_inflation=max(self.variance_inflation, other.variance_inflation),
            has_drift=self.has_drift,
        )

    def _is_insignificant(self, differences: Floats) -> bool:
        margin = self.compute_margin(differences)
        return bool(-DELAYED_HARM_THRESHOLD * margin <= differences.sum() <= DELAYED_BENEFIT_THRESHOLD * margin)


def estimate_gains(clusters: Clusters, folds: Sequence[NuisanceModels], objective: Objective) -> list[GainEstimate]:
    """Return one estimate for each of the policies whose occupancies `folds` hold."""
    statistics = clusters.dataset.episode_statistics
    # Rewards are centered within a chunk, which cancels any effect that lasts for much of it.
    min_windows = MIN_WINDOWS_IN_BLOCKS if clusters.has_step_blocks else MIN_WINDOWS
    max_lag = max(min(statistics.n_steps, CHUNK_STEPS) // min_windows, LOOKAHEADS[-1])
    lag_edges = _compute_lag_edges(min(statistics.horizon, objective.effective_horizon, max_lag))
    # With pooled weights, a logged step past a shorter horizon is as informative as any other.
    has_weights_by_step = any(len(fold.occupancy_ratios) > 1 for fold in folds)
    covers_episodes = objective.has_horizon and objective.effective_horizon >= statistics.horizon
    horizon = objective.effective_horizon if has_weights_by_step or covers_episodes else UNBOUNDED_HORIZON
    contrasts = sum_contrasts(clusters, partial(compute_step_inputs, folds), lag_edges, objective.discount, horizon)

    central_lags = [(start + stop - 1) // 2 for start, stop in pairwise(lag_edges.tolist())]
    corrections = np.array([_compute_censoring_correction(statistics, objective, lag, horizon) for lag in central_lags])
    predicted_gains = np.mean([fold.predicted_gains for fold in folds], axis=0)
    estimates = []
    for policy_index, (sums, predicted) in enumerate(zip(contrasts.sums, predicted_gains, strict=True)):
        terms = _calibrate_terms(np.cumsum(sums[:-1] * corrections[:, None], axis=0), sums[-1], predicted[-1])
        omitted_gains = predicted[-1] - predicted.take(np.arange(len(terms)), mode="clip")
        inflation = contrasts.get_variance_inflation(policy_index)
        estimates.append(GainEstimate(terms, omitted_gains, inflation, contrasts.has_drift))
    return estimates


def _calibrate_terms(terms: Floats, predicted_terms: Floats, predicted_gain: float) -> Floats:
    """Apply a ratio estimator, which removes the sampling variation in how often the policy's actions were logged.

    `predicted_terms` is the same contrast with the model's advantages instead of rewards, and `predicted_gain` is its
    expectation. The correction is proportional to the estimate, which therefore stays centered on zero.
    """
    realized_gain = predicted_terms.sum()
    if realized_gain == 0 or not 1 / MAX_CALIBRATION_FACTOR < predicted_gain / realized_gain < MAX_CALIBRATION_FACTOR:
        return terms
    slopes = (terms.sum(1, keepdims=True) / realized_gain).clip(-1, 1)
    scales = np.where(np.abs(slopes) < 1, predicted_gain / realized_gain, 1)
    calibrated: Floats = scales * (terms - slopes * predicted_terms) + slopes * predicted_gain / len(predicted_terms)
    return calibrated


def _compute_lag_edges(lag_count: int) -> Ints:
    """Return 0, the model's lookaheads and geometrically longer ones, up to `lag_count`."""
    edges = [0, *LOOKAHEADS]
    while edges[-1] < lag_count:
        edges.append(edges[-1] * WINDOW_GROWTH_FACTOR)
    return np.unique(np.minimum(edges, lag_count))


def _compute_censoring_correction(statistics: EpisodeStatistics, objective: Objective, lag: int, horizon: int) -> float:
    """Return the number of steps whose reward at `lag` the objective counts, over the number where it is logged."""
    lengths = np.minimum(statistics.lengths, horizon)
    within_horizon = np.minimum(lengths, horizon - lag)
    logged = np.where(statistics.terminated, within_horizon, (lengths - lag).clip(0))
    counted = within_horizon.astype(np.float64)
    if objective.has_horizon and horizon > statistics.horizon:
        # The logged steps represent steps throughout the objective, whose last ones have no reward at `lag`.
        shortened = Objective(objective.effective_horizon - lag, objective.discount)
        is_exact = statistics.terminated & (horizon == objective.effective_horizon)
        counted = np.where(is_exact, counted, lengths * (shortened.total_weight / objective.total_weight))
    correction = float((counted * statistics.counts).sum()) / max(int(logged @ statistics.counts), 1)
    return min(correction, MAX_CENSORING_CORRECTION)
