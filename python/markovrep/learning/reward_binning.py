"""The discretization of rewards."""

from functools import partial

import numpy as np

from markovrep.episodes import Episodes, PartitionedEpisodes
from markovrep.support.arrays import Floats, divide_or_default, sum_by_group
from markovrep.symbols import Bins

MAX_EXACT_REWARDS = 16
CHUNK_SIZE = 1 << 18
HISTOGRAM_EDGE_COUNT = 512


def choose_reward_bins(episodes: PartitionedEpisodes) -> Bins:
    """Return one bin for each reward value, or up to eight bins if there are over `MAX_EXACT_REWARDS` values."""
    if len(episodes.reward_values) <= MAX_EXACT_REWARDS:
        return Bins.from_distinct_values(episodes.reward_values)
    histograms = episodes.batches.map_batches(partial(_count_rewards, exact=len(episodes.batches) == 1))
    values, weights = map(np.concatenate, zip(*histograms, strict=True))
    return Bins.from_mean_splits(values, weights)


def _count_rewards(episodes: Episodes, exact: bool) -> tuple[Floats, Floats]:
    """Return reward values with their counts. Unless `exact`, values close in rank and size merge into their mean."""
    rewards = episodes.table.rewards
    counts = np.zeros(len(rewards))
    chunk_size = max(CHUNK_SIZE, len(counts))  # bincount copies its input
    for start in range(0, episodes.n_steps, chunk_size):
        counts += np.bincount(episodes.steps[start : start + chunk_size], minlength=len(counts))
    if exact or len(rewards) <= HISTOGRAM_EDGE_COUNT:
        return rewards, counts
    distinct = np.unique(rewards)
    quantiles = distinct[:: len(distinct) // HISTOGRAM_EDGE_COUNT + 1]
    edges = np.union1d(quantiles, np.linspace(distinct[0], distinct[-1], HISTOGRAM_EDGE_COUNT))
    groups = np.searchsorted(edges, rewards)
    weights = sum_by_group(groups, counts, len(edges))
    means = divide_or_default(sum_by_group(groups, rewards * counts, len(edges)), weights)
    return means[weights > 0], weights[weights > 0]
