"""Confidence intervals for a return that allow for a misspecified model, and for a policy fitted to the data."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from markovrep.estimation.behavior_return import estimate_behavior_return
from markovrep.estimation.cluster_statistics import compute_margin, count_first_observations
from markovrep.estimation.cross_fitting import RelearnFunction, cross_fit_structure
from markovrep.estimation.doubly_robust import DoublyRobustEstimate, DoublyRobustEstimator
from markovrep.estimation.gain import GainEstimate, estimate_gains
from markovrep.estimation.importance_weights import NuisanceModels, choose_time_index_count
from markovrep.estimation.misspecification import has_correlated_residuals
from markovrep.estimation.model_evaluation import ModelEvaluation, evaluate_in_model
from markovrep.estimation.replay import MATCH_LENGTHS, count_by_cluster_and_level
from markovrep.estimation.return_range import compute_min_margin, compute_return_range
from markovrep.learning.clusters import Clusters
from markovrep.learning.family import FittedModel
from markovrep.learning.transition_counts import TransitionCounts
from markovrep.planning.objective import Objective
from markovrep.processes import HistoryPolicy, Policy
from markovrep.support.arrays import Floats, sum_by_group

TYPICAL_LEVEL_COUNT = 3  # the levels at which one transition occurs within one cluster
COVERED_LEVEL_COUNT = 2
"""The interval covers those of this many levels, and that of any later level which contradicts the first."""

CROSS_FIT_MARGIN_FACTOR = math.sqrt(2)
"""Each fold's policy depends on the other folds' rewards, which can double the variance of the folds' sum."""

DECISIVE_MARGIN_FACTOR = 3.5
"""A gain of this many 95% margins is about 24 nats of evidence, far more than a penalized search finds in noise."""

Bounds = tuple[float, float]


class Interval(NamedTuple):
    mean: float
    lower: float
    upper: float


@dataclass(frozen=True)
class TargetPolicy:
    """A policy, and what is needed to cross-fit its value estimate.

    Attributes:
        policy: The policy to evaluate.
        replan: Returns the policy that is planned without a given fold. `None` if `policy` is independent of the data.
        proxy_policy: The policy that the planner returns on the whole dataset, if that differs from `policy`. Its
            optimism bias (in-sample minus cross-fitted value) is subtracted from the estimate for `policy`.
        relearn: Repeats the search for the policy's memory on part of the dataset.
    """

    policy: HistoryPolicy
    replan: Callable[[int], HistoryPolicy] | None = None
    proxy_policy: HistoryPolicy | None = None
    relearn: RelearnFunction | None = None


@dataclass(frozen=True, eq=False)
class EvaluationResult:
    value: Interval
    gain: Interval
    misspecification_detected: bool
    has_drift: bool
    assumed_lag: int | None
    model_evaluation: ModelEvaluation


@dataclass(frozen=True, eq=False)
class _ModelBasedResult:
    """The doubly robust intervals, which assume that the state is sufficient.

    Attributes:
        occupancies: For each fold, the occupancy of its policy in its model.
        optimism_bias: The in-sample bias of the policy, if `occupancies` are not cross-fitted.
    """

    value: Bounds
    gain: Bounds
    misspecification_detected: bool
    evaluation: ModelEvaluation
    occupancies: list[Floats]
    optimism_bias: float


class OffPolicyEvaluator:
    """Evaluates policies with tabular nuisance models over the states that a fitted model tracks.

    Attributes:
        model: The nuisance model of the whole dataset. Its outcomes include rewards if `with_rewards`, as a policy
            that reads them requires.
        fold_models: The same without each fold.
        behavior_return: The expected return of the behavior policy.
    """

    def __init__(self, evaluation_model: FittedModel, objective: Objective, *, with_rewards: bool) -> None:
        statistics = evaluation_model.statistics
        dataset = statistics.dataset
        self._statistics = statistics
        self._objective = objective
        self.model = statistics.get_model(with_rewards=with_rewards)
        self.fold_models = [training.get_model(with_rewards=with_rewards) for training in statistics.training_folds]
        self._max_time_index = max(model.time_index_count for model in (self.model, *self.fold_models)) - 1
        counts = TransitionCounts.merge_counts([statistics.transition_counts.cap_times(self._max_time_index)])
        self._clusters = Clusters.from_dataset(dataset).limit_cluster_count(len(counts) * TYPICAL_LEVEL_COUNT)
        self._estimator = DoublyRobustEstimator(
            dataset=dataset,
            objective=objective,
            clusters=self._clusters,
            first_observation_counts=count_first_observations(self._clusters),
            time_index_count=max(self._max_time_index + 1, choose_time_index_count(statistics, objective)),
        )
        self._return_range = compute_return_range(dataset, objective)
        self._min_margin = compute_min_margin(dataset, objective)
        self._behavior = estimate_behavior_return(statistics, self._estimator)
        self._behavior_mean = float(self._behavior.means[0])
        lower, upper = self._compute_bounds(self._behavior)
        self.behavior_return = self._clip_to_range(self._behavior_mean, lower[0], upper[0])

    def evaluate_policies(self, targets: Sequence[TargetPolicy]) -> list[EvaluationResult]:
        """Return intervals that cover both the model-free estimate of the gain and the doubly robust estimate.

        The first determines the mean, and cannot show a gain where actions have no effect. The second allows for
        delayed effects that are too weak to show in the first, and for steps outside the support of the data.
        """
        statistics = self._statistics
        results = [self._estimate_in_model(target) for target in targets]
        occupancies_by_fold = zip(*(result.occupancies for result in results), strict=True)
        folds = [
            NuisanceModels.from_training_fold(
                training, model, self._objective, statistics.transition_counts, occupancies
            )
            for training, model, occupancies in zip(
                statistics.training_folds, self.fold_models, occupancies_by_fold, strict=True
            )
        ]
        if folds:
            gains = estimate_gains(self._clusters, folds, self._objective)
        else:
            gains = [GainEstimate(np.zeros((1, len(self._clusters))), np.zeros(1))] * len(targets)
        if has_correlated_residuals(self.model, statistics.dataset):
            # Such a model misattributes an action's effect on one reward to the episode's latent type.
            gains = [replace(gain, omitted_gains=gain.omitted_gains.clip(max=0)) for gain in gains]
        return list(map(self._combine_estimates, targets, results, gains, strict=True))

    def _combine_estimates(
        self, target: TargetPolicy, model_based: _ModelBasedResult, gain: GainEstimate
    ) -> EvaluationResult:
        margin_factor = CROSS_FIT_MARGIN_FACTOR if target.replan else 1.0
        gain = gain.add_offset(-model_based.optimism_bias)
        mean_gain = float(gain.cluster_terms[gain.find_best_window()].sum())
        gain_bounds, value_bounds = self._compute_gain_bounds(gain, margin_factor)
        is_disjoint = gain_bounds[0] > model_based.gain[1] or gain_bounds[1] < model_based.gain[0]
        gains = [*gain_bounds, *model_based.gain]
        values = [*value_bounds, *model_based.value]

        if target.relearn and min(gains) > 0 and gain.compute_bounds(DECISIVE_MARGIN_FACTOR)[0] <= 0:
            relearned = cross_fit_structure(self._clusters, target.relearn, self._statistics, self._objective)
            gain_bounds, value_bounds = self._compute_gain_bounds(relearned, margin_factor)
            gains.append(gain_bounds[0])
            values.append(value_bounds[0])

        behavior = self.behavior_return
        value = self._clip_to_range(self._behavior_mean + mean_gain, min(values), max(values))
        mean_gain = value.mean - behavior.mean
        lower = float(min(max(min(gains), value.lower - behavior.upper), mean_gain))
        upper = float(max(min(max(gains), value.upper - behavior.lower), mean_gain))
        return EvaluationResult(
            value=value,
            gain=Interval(mean_gain, lower, upper),
            # Drift also separates the two estimates, and is reported on its own.
            misspecification_detected=model_based.misspecification_detected or (is_disjoint and not gain.has_drift),
            has_drift=gain.has_drift,
            assumed_lag=gain.find_assumed_lag() if lower > 0 else None,
            model_evaluation=model_based.evaluation,
        )

    def _compute_gain_bounds(self, gain: GainEstimate, margin_factor: float) -> tuple[Bounds, Bounds]:
        """Return the bounds on the gain, and on the behavior policy's return plus the gain."""
        lower, upper = gain.compute_bounds(margin_factor, self._behavior.cluster_residuals[0])
        allowance = float(self._behavior.bias_allowance[0])
        value_bounds = self._behavior_mean + lower - allowance, self._behavior_mean + upper + allowance
        return gain.compute_bounds(margin_factor), value_bounds

    def _estimate_in_model(self, target: TargetPolicy) -> _ModelBasedResult:
        """Take the upper bound from the in-sample estimate, which is optimistic, and the lower from cross-fitting."""
        estimate_value = self._estimator.estimate_value
        planned_policy = target.proxy_policy or target.policy
        counts = self._count_transitions(planned_policy)
        in_sample, evaluation = estimate_value(self.model, planned_policy, counts)
        cross_fitted = in_sample
        optimism_bias = np.zeros(1)
        occupancies = []
        if target.replan and self.fold_models:
            fold_results = [
                estimate_value(model, target.replan(fold), counts, self._clusters.get_fold_mask(fold))
                for fold, model in enumerate(self.fold_models)
            ]
            cross_fitted = reduce(add, (estimate for estimate, _ in fold_results))
            occupancies = [fold_evaluation.occupancy for _, fold_evaluation in fold_results]
        if target.proxy_policy:
            optimism_bias = np.maximum(in_sample.means - cross_fitted.means, 0)
            in_sample, evaluation = estimate_value(self.model, target.policy, self._count_transitions(target.policy))
            cross_fitted = replace(in_sample, means=in_sample.means - optimism_bias)
        if target.proxy_policy or not target.replan:
            time_index_count = self._estimator.time_index_count
            occupancies = [
                evaluate_in_model(model, target.policy, self._objective, time_index_count=time_index_count).occupancy
                for model in self.fold_models
            ]

        lower, upper = self._compute_bounds(in_sample)
        tolerance = 1e-9 * np.abs(in_sample.means).max()
        contradicts_first_level = (lower > upper[0] + tolerance) | (upper < lower[0] - tolerance)
        is_covered = contradicts_first_level | (np.arange(len(MATCH_LENGTHS)) < COVERED_LEVEL_COUNT)
        novelty_allowance = self._compute_novelty_allowance(target.policy, evaluation)

        def combine_levels(pessimistic: DoublyRobustEstimate, optimistic: DoublyRobustEstimate) -> Bounds:
            minimum = self._compute_bounds(pessimistic)[0][is_covered].min()
            maximum = self._compute_bounds(optimistic)[1][is_covered].max()
            return float(minimum - tolerance - novelty_allowance), float(maximum + tolerance + novelty_allowance)

        return _ModelBasedResult(
            value=combine_levels(cross_fitted, in_sample),
            gain=combine_levels(cross_fitted - self._behavior, in_sample - self._behavior),
            misspecification_detected=bool(contradicts_first_level.any()),
            evaluation=evaluation,
            occupancies=occupancies,
            optimism_bias=float(optimism_bias[0]),
        )

    def _compute_novelty_allowance(self, policy: HistoryPolicy, evaluation: ModelEvaluation) -> float:
        """Allow for observations that the data lack, whose probability is that of the singletons (Good-Turing)."""
        if isinstance(policy, Policy) and policy.automaton.state_observations is None:
            return 0.0
        counts = self._statistics.transition_counts
        dataset = self._statistics.dataset
        singleton_count = np.count_nonzero(sum_by_group(counts.observations, counts.counts, 0) == 1)
        probability = singleton_count / dataset.episode_statistics.n_steps
        return float(probability * evaluation.visits.sum() * dataset.reward_spread)

    def _count_transitions(self, policy: HistoryPolicy) -> TransitionCounts:
        return count_by_cluster_and_level(self._clusters, self._statistics.automaton, self._max_time_index, policy)

    def _compute_bounds(self, estimate: DoublyRobustEstimate) -> tuple[Floats, Floats]:
        sampling_margins = list(map(compute_margin, estimate.cluster_residuals))
        margins = np.hypot(sampling_margins, self._min_margin) + estimate.bias_allowance
        return estimate.means - margins, estimate.means + margins

    def _clip_to_range(self, mean: float, lower: float, upper: float) -> Interval:
        min_return, max_return = self._return_range
        values = mean, min(lower, mean), max(upper, mean)
        return Interval(*(float(min(max(value, min_return), max_return)) for value in values))
