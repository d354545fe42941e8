"""Specification tests: whether a model may show effects that exist only in its own transitions (g-null paradox)."""

import math
from functools import partial

import numpy as np

from markovrep.automata import Automaton
from markovrep.estimation.behavior_policy import LOOKAHEADS, BehaviorValues, PropensityModel
from markovrep.estimation.contrasts import sum_contrasts
from markovrep.estimation.importance_weights import NuisanceModels, choose_time_index_count, compute_step_inputs
from markovrep.estimation.return_range import get_reward_scale
from markovrep.learning.automaton_statistics import AutomatonStatistics
from markovrep.learning.clusters import Clusters
from markovrep.learning.dataset import EncodedDataset
from markovrep.learning.encoding import EncodedBatch
from markovrep.learning.tabular.model import TabularModel
from markovrep.planning.objective import Objective
from markovrep.support.arrays import Floats

SAMPLE_STEPS = 1 << 16
SEGMENT_STEPS = 64
MIN_SLOPE = 0.8  # below 1, to allow for shrinkage and truncated episodes
Z_THRESHOLD = 2.5


def is_misspecified(statistics: AutomatonStatistics, objective: Objective) -> bool:
    """Test on a sample of the dataset whether the states omit something that predicts rewards."""
    sample = statistics.dataset.sample_dataset(SAMPLE_STEPS, 0)
    if has_correlated_residuals(statistics.model, sample):
        return True
    return statistics.reads_actions and _score_missing_effects(statistics, objective, sample) > Z_THRESHOLD


def has_correlated_residuals(model: TabularModel, dataset: EncodedDataset) -> bool:
    """Test whether the reward residuals within an episode are positively correlated, as a latent type makes them."""
    sum_batch = partial(_sum_residual_products, automaton=model.automaton, rewards=model.rewards)
    products = np.concatenate(list(dataset.sample_dataset(SAMPLE_STEPS, 0).batches.map_batches(sum_batch)))
    products /= get_reward_scale(dataset) ** 2
    return bool(products.sum() > Z_THRESHOLD * math.sqrt((products**2).sum()) + 1e-9)


def _score_missing_effects(statistics: AutomatonStatistics, objective: Objective, sample: EncodedDataset) -> float:
    """Return a z-score for delayed effects that the model predicts, and that the logged rewards lack.

    This regresses the rewards that followed each action on its predicted delayed advantage. The slope is 1 if the state
    is sufficient, and 0 if, for example, the memory only uses the action as a source of randomness.
    """
    max_length = sample.episode_statistics.horizon
    lag_count = min(LOOKAHEADS[-1], objective.effective_horizon, max_length)
    if lag_count < 2:
        return 0.0
    time_index_count = max(choose_time_index_count(statistics, objective), statistics.model.time_index_count)
    propensities = PropensityModel.from_statistics(statistics)
    probabilities = propensities.build_state_table()
    behavior = BehaviorValues.from_model(statistics.model, probabilities, objective, time_index_count)
    # With these ratios, a step's weight is its delayed advantage.
    ratios = probabilities * (behavior.advantages[-1] - behavior.advantages[0])
    models = NuisanceModels(
        automaton=statistics.automaton,
        propensities=propensities,
        occupancy_ratios=ratios[..., None],
        values=behavior.values[[0, -1]],
        advantages=behavior.advantages[0],
        predicted_gains=np.zeros((1, len(LOOKAHEADS))),
    )
    contrasts = sum_contrasts(
        Clusters.from_dataset(sample),
        partial(compute_step_inputs, [models]),
        lag_edges=np.array([0, 1, lag_count]),
        discount=objective.discount,
        horizon=objective.effective_horizon if time_index_count > 1 else max_length,
    )
    terms = contrasts.sums[0, 1]
    slope_deficit = MIN_SLOPE * float(contrasts.squared_weights[0]) - float(terms.sum())
    standard_error = math.sqrt(terms.var() * len(terms) * contrasts.get_variance_inflation(0))
    return slope_deficit / (standard_error + 1e-9 * get_reward_scale(sample) ** 2)


def _sum_residual_products(batch: EncodedBatch, automaton: Automaton, rewards: Floats) -> Floats:
    """Return for each segment of an episode the sum of the products of residuals at distinct steps."""
    episodes = batch.episodes
    if not episodes.n_steps:
        return np.zeros(0)
    visited = batch.index_visited_states(automaton, len(rewards) - 1)
    keys = visited.step_indices
    predicted = rewards[visited.times[keys], visited.states[keys], episodes.table.actions[episodes.steps]]
    residuals = np.nan_to_num(episodes.table.rewards[episodes.steps] - predicted)
    starts = np.union1d(episodes.offsets[:-1], np.arange(0, episodes.n_steps, SEGMENT_STEPS))
    products: Floats = np.add.reduceat(residuals, starts) ** 2 - np.add.reduceat(residuals**2, starts)
    return products
