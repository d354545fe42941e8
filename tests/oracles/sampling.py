"""Goodness of fit of a sample to its expected distribution."""

import math
from collections import Counter

from scipy.stats import binom


def count_episodes(episodes):
    """Return the episode counts, keyed as in `histories.compute_episode_distribution`."""
    return Counter(
        (tuple(episode.observations), tuple(episode.actions), tuple(episode.rewards), episode.terminated)
        for episode in episodes
    )


def find_outlier_outcomes(counts, distribution, significance_level=1e-6):
    """Return the outcomes outside the support, or with a count outside its Bonferroni-corrected binomial interval."""
    assert math.isclose(sum(distribution.values()), 1)
    probabilities = [min(1.0, float(probability)) for probability in distribution.values()]
    confidence = 1 - significance_level / len(distribution)
    lower_bounds, upper_bounds = binom.interval(confidence, sum(counts.values()), probabilities)
    outliers = [
        outcome
        for outcome, lower, upper in zip(distribution, lower_bounds, upper_bounds, strict=True)
        if not lower <= counts[outcome] <= upper
    ]
    return outliers + [outcome for outcome in counts if outcome not in distribution]
