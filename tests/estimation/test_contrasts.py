"""The core's contrasts and the drift test, against direct computations."""

import numpy as np
import pytest

from markovrep import _core
from markovrep.estimation.drift import find_drift_block_size


def compute_contrasts(*, lengths, terminated, rewards, weights, strata, lag_edges, discount, horizon, covariates=None):
    zeros = np.zeros(len(rewards))
    sums, _, _ = _core.compute_contrasts(
        offsets=np.append(0, np.cumsum(lengths)),
        terminated=terminated,
        rewards=rewards,
        control_variates=zeros,
        weights=weights[:, None].copy(),
        covariates=zeros[:, None].copy() if covariates is None else covariates,
        strata=strata,
        stratum_count=strata.max() + 1,
        clusters=zeros.astype(np.int64),
        cluster_count=1,
        lag_edges=np.array(lag_edges),
        discount=discount,
        horizon=horizon,
    )
    return sums[:-1]


@pytest.mark.parametrize("seed", range(20))
def test_contrast_of_one_step_pair_equals_difference_of_window_sums(seed):
    """Every other step is alone in its stratum, which leaves too few rows for any regressor."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, 9, 6)
    terminated = rng.random(6) < 0.5
    horizon = 10
    discount = rng.uniform(0.5, 1)
    rewards = rng.normal(3, 1, lengths.sum())
    strata = np.arange(lengths.sum())
    first, second = rng.choice(lengths.sum(), 2, replace=False)
    strata[second] = first
    episode_indices = np.repeat(np.arange(6), lengths)

    def sum_window(step, start_lag, stop_lag):
        episode = episode_indices[step]
        time = step - lengths[:episode].sum()
        padded = np.append(
            rewards[episode_indices == episode], np.full(20, 0 if terminated[episode] else rewards.mean())
        )
        return sum(
            discount**lag * (padded[time + lag] - rewards.mean())
            for lag in range(start_lag, min(stop_lag, horizon - time))
        )

    weights = 1.0 * (np.arange(lengths.sum()) == first)
    actual = compute_contrasts(
        lengths=lengths,
        terminated=terminated,
        rewards=rewards,
        weights=weights,
        strata=strata,
        lag_edges=[0, 1, 4, 8],
        discount=discount,
        horizon=horizon,
    )
    expected = [sum_window(first, *lags) - sum_window(second, *lags) for lags in [(0, 1), (1, 4), (4, 8)]]
    assert actual == pytest.approx(expected)


def test_contrast_is_zero_if_strata_and_covariates_explain_rewards():
    rng = np.random.default_rng(0)
    strata = rng.integers(200, size=600)
    covariates = rng.normal(size=(600, 2))
    rewards = rng.normal(size=200)[strata] + covariates @ [2, -1]
    weights = rewards + rng.normal(size=600)
    actual = compute_contrasts(
        lengths=np.ones(600, np.int64),
        terminated=np.ones(600, bool),
        rewards=rewards,
        weights=weights,
        strata=strata,
        lag_edges=[0, 1],
        discount=1,
        horizon=1,
        covariates=covariates,
    )
    assert actual == pytest.approx([0], abs=1e-7)


@pytest.mark.parametrize(
    ("period", "expected_sizes"), [(None, {None}), (14, {2}), (400, {8, 16}), (40_000, {512, 1024})]
)
def test_drift_block_size_follows_the_period(period, expected_sizes):
    rates = 0.5 + (0.3 * np.sin(np.arange(20_000) * 2 * np.pi / period) if period else 0)
    for seed in range(10):
        actions = (np.random.default_rng(seed).random(20_000) < rates).astype(int)
        block_size = find_drift_block_size(np.zeros_like(actions), actions, np.zeros((20_000, 1)), np.arange(20_001))
        assert block_size in expected_sizes
