"""Cross-fitted marginalized importance weights for logged steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from markovrep.automata import Automaton
from markovrep.episodes import Episodes
from markovrep.estimation.behavior_policy import BehaviorValues, PropensityModel
from markovrep.estimation.contrasts import StepInputs
from markovrep.learning.automaton_statistics import AutomatonStatistics
from markovrep.learning.encoding import EncodedBatch
from markovrep.learning.tabular.model import TabularModel
from markovrep.learning.transition_counts import TransitionCounts
from markovrep.planning.objective import Objective
from markovrep.support.arrays import Array, Codes, Floats, divide_or_default, factorize_rows, sum_by_group

MIN_STEPS_PER_TIME_AND_STATE = 10
MAX_TABLE_ENTRIES = 1_000_000
COVARIATE_COUNT = 3


def choose_time_index_count(statistics: AutomatonStatistics, objective: Objective) -> int:
    """Return how many steps get their own weights. Later steps use the last time index.

    Weights by step are exact for delayed effects in a finite horizon. Weights that pool all steps need less data, and
    also apply where the horizon and the episodes differ in length.
    """
    episode_statistics = statistics.dataset.episode_statistics
    horizon = objective.effective_horizon
    time_index_count = min(horizon, statistics.max_time_index) + 1
    key_count = time_index_count * statistics.automaton.n_states
    is_aligned = horizon <= episode_statistics.horizon < 2 * horizon
    has_enough_steps = episode_statistics.n_steps >= MIN_STEPS_PER_TIME_AND_STATE * key_count
    fits_in_memory = key_count * len(statistics.automaton.actions) <= MAX_TABLE_ENTRIES
    return time_index_count if is_aligned and has_enough_steps and fits_in_memory else 1


@dataclass(frozen=True, eq=False)
class NuisanceModels:
    """The models for one fold, fitted to the other folds.

    Attributes:
        occupancy_ratios: (T, S, A, policies). A policy's expected visits, over the logged visits to the time and state.
        values: (2, T, S). The behavior policy's values over the shortest and the longest lookahead.
        advantages: (T, S, A). Over the longest lookahead.
        predicted_gains: (policies, lookaheads). The model's gain from the times and states that the data visit.
    """

    automaton: Automaton
    propensities: PropensityModel
    occupancy_ratios: Floats
    values: Floats
    advantages: Floats
    predicted_gains: Floats

    @classmethod
    def from_training_fold(
        cls,
        training: AutomatonStatistics,
        model: TabularModel,
        objective: Objective,
        dataset_counts: TransitionCounts,
        occupancies: Sequence[Floats],
    ) -> NuisanceModels:
        """Fit to `training`, of which `model` is a model. `dataset_counts` has all folds, by the same automaton."""
        time_index_count, state_count, _ = occupancies[0].shape
        propensities = PropensityModel.from_statistics(training)
        behavior = BehaviorValues.from_model(model, propensities.build_state_table(), objective, time_index_count)
        time_indices = np.minimum(dataset_counts.times, time_index_count - 1).astype(np.int64)
        keys = time_indices * state_count + dataset_counts.states
        visits = sum_by_group(keys, dataset_counts.counts, time_index_count * state_count).reshape(-1, state_count, 1)
        gains = [(behavior.advantages * (occupancy * (visits > 0))).sum((1, 2, 3)) for occupancy in occupancies]
        return cls(
            automaton=training.automaton,
            propensities=propensities,
            occupancy_ratios=np.stack([divide_or_default(occupancy, visits) for occupancy in occupancies], axis=-1),
            values=behavior.values[[0, -1]],
            advantages=behavior.advantages[-1].copy(),
            predicted_gains=np.array(gains),
        )

    def compute_inputs(self, times: Array, states: Array, observations: Array, actions: Array) -> StepInputs:
        """Stratify by observation, on which the behavior policy may depend even if the state omits it."""
        time_indices = np.minimum(times, len(self.occupancy_ratios) - 1)
        probabilities = self.propensities.get_probabilities(states, observations, actions)
        ratios = self.occupancy_ratios[time_indices, states, actions]
        state_ratios = self.occupancy_ratios.sum(2)[time_indices, states]
        return StepInputs(
            weights=divide_or_default(ratios, probabilities[:, None]) - state_ratios,
            control_variates=self.advantages[time_indices, states, actions],
            covariates=self.values[:, time_indices, states].T,
            strata=observations,
        )


def compute_step_inputs(folds: Sequence[NuisanceModels], batch: EncodedBatch, step_clusters: Codes) -> StepInputs:
    """Compute each step's inputs from the models of its fold.

    Strata do not span folds: a fold's policy depends on the other folds' rewards, so these cannot be its baseline.
    """
    episodes = batch.episodes
    actions = episodes.table.actions[episodes.steps]
    step_folds = step_clusters % len(folds)
    max_time_index = max(len(fold.occupancy_ratios) for fold in folds) - 1
    index_visited_states = cache(partial(batch.index_visited_states, max_time_index=max_time_index))
    inputs = StepInputs(
        weights=np.empty((len(actions), folds[0].occupancy_ratios.shape[-1])),
        control_variates=np.empty(len(actions)),
        covariates=np.empty((len(actions), COVARIATE_COUNT)),
        strata=np.empty(len(actions), np.int64),
    )
    for fold_index, fold in enumerate(folds):
        steps = np.flatnonzero(step_folds == fold_index)
        visited = index_visited_states(fold.automaton)
        representatives, inverse = factorize_rows(visited.step_indices[steps], actions[steps])
        keys = visited.step_indices[steps[representatives]]
        distinct = fold.compute_inputs(
            visited.times[keys], visited.states[keys], visited.observations[keys], actions[steps[representatives]]
        )
        inputs.weights[steps] = distinct.weights.take(inverse, axis=0)
        inputs.control_variates[steps] = distinct.control_variates[inverse]
        inputs.covariates[steps, :-1] = distinct.covariates.take(inverse, axis=0)
        inputs.strata[steps] = distinct.strata[inverse].astype(np.int64) * len(folds) + fold_index
    inputs.covariates[:, -1] = _compute_step_means(episodes, step_folds, len(folds))
    return inputs


def _compute_step_means(episodes: Episodes, step_folds: Codes, fold_count: int) -> Floats:
    """Return for each step the other folds' mean reward at the same time, less the overall mean."""
    rewards = episodes.table.rewards[episodes.steps]
    keys = episodes.times * fold_count + step_folds
    key_count = episodes.horizon * fold_count
    sums = sum_by_group(keys, rewards - rewards.mean(), key_count).reshape(-1, fold_count)
    counts = np.bincount(keys, minlength=key_count).reshape(-1, fold_count)
    means = divide_or_default(sums.sum(1, keepdims=True) - sums, counts.sum(1, keepdims=True) - counts)
    return means.ravel().take(keys)
