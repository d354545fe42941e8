"""What the range of the logged rewards implies for any policy's return."""

from functools import partial

import numpy as np

from markovrep.learning.dataset import EncodedDataset
from markovrep.learning.encoding import EncodedBatch
from markovrep.planning.objective import Objective
from markovrep.support.arrays import Floats

UNSEEN_EVENT_COUNT = 3  # the rule of three: an event that n trials lack has probability below 3 / n, at 95% confidence


def get_reward_scale(dataset: EncodedDataset) -> float:
    """Return the range of the rewards or, if they are all equal, their magnitude; 1 if they are all 0."""
    return dataset.reward_spread or abs(float(dataset.bin_max_rewards.max())) or 1.0


def compute_min_margin(dataset: EncodedDataset, objective: Objective) -> float:
    """Return a 95% margin for rewards that are too rare to show in the sample variance."""
    statistics = dataset.episode_statistics
    step_count = min(objective.total_weight, statistics.n_steps / statistics.n_episodes)
    return UNSEEN_EVENT_COUNT * get_reward_scale(dataset) * step_count / (statistics.n_steps + 1)


def compute_return_range(dataset: EncodedDataset, objective: Objective) -> tuple[float, float]:
    """Return the minimum and maximum return that the logged rewards can add up to.

    An episode's final reward counts only once, so a terminal outcome keeps its own range.
    """
    statistics = dataset.episode_statistics
    total_weight = objective.total_weight
    if not dataset.reward_spread:  # equal rewards say nothing about the range
        scale = get_reward_scale(dataset)
        min_reward, max_reward = dataset.reward_range
        return (min_reward - scale) * total_weight, (max_reward + scale) * total_weight
    ends_within_data = objective.has_horizon and objective.effective_horizon <= statistics.horizon
    find_extremes = partial(_find_extremes, final_length=statistics.horizon if ends_within_data else 0)
    extremes = np.max(list(dataset.batches.map_batches(find_extremes)), axis=0)
    if statistics.n_terminated:
        extremes[:, 0] = extremes[:, 0].clip(0)  # the steps after a termination have reward 0
    bounds = []
    for recurring, final in extremes.tolist():
        recurring = final if recurring == -np.inf else recurring
        bounds.append(recurring * total_weight + max(final - recurring, 0))
    return 0.0 - bounds[0], bounds[1]


def _find_extremes(batch: EncodedBatch, final_length: int) -> Floats:
    """Return the negated minimum and the maximum reward (rows) of the recurring and the final steps (columns)."""
    episodes = batch.episodes
    rewards = episodes.table.rewards
    final_steps = episodes.offsets[1:][episodes.terminated | (episodes.lengths == final_length)] - 1
    is_recurring_step = np.ones(episodes.n_steps, np.bool_)
    is_recurring_step[final_steps] = False
    is_recurring_row = np.zeros(len(rewards), np.bool_)
    is_recurring_row[episodes.steps[is_recurring_step]] = True
    reward_sets = rewards[is_recurring_row], rewards[episodes.steps[final_steps]]
    return np.array([[(sign * values).max(initial=-np.inf) for values in reward_sets] for sign in (-1, 1)])
