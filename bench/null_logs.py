"""Logs in which rewards are independent of actions, so that every claimed improvement is a false positive."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

import markovrep as mr

type BehaviorPolicy = Callable[[np.ndarray, np.ndarray], np.ndarray | float]
"""From the previous actions and rewards, both (episodes, steps), to the probability of action 1."""

AUTOCORRELATION = 0.95


def select_uniform_action(actions: np.ndarray, rewards: np.ndarray) -> float:
    return 0.5


def follow_mean_reward(actions: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    return 0.1 + 0.8 * (rewards.sum(1) + 0.25) / (rewards.shape[1] + 1)


def follow_recent_rewards(actions: np.ndarray, rewards: np.ndarray) -> np.ndarray:
    return 0.15 + 0.7 * rewards[:, -3:].any(1)


def repeat_rewarded_action(actions: np.ndarray, rewards: np.ndarray) -> np.ndarray | float:
    return np.where(actions[:, -1] == rewards[:, -1], 0.85, 0.15) if rewards.size else 0.5


def sample_log(rng: Generator, rates: np.ndarray, policy: BehaviorPolicy) -> mr.Episodes:
    """Sample Bernoulli rewards with probabilities `rates`, of shape (episodes, steps), and actions from `policy`."""
    rewards = (rng.random(rates.shape) < rates).astype(float)
    actions = np.zeros(rates.shape, int)
    for step in range(rates.shape[1]):
        actions[:, step] = rng.random(len(rates)) < policy(actions[:, :step], rewards[:, :step])
    return mr.Episodes.from_arrays(None, actions, rewards, terminated=True)


def sample_hidden_rates(
    rng: Generator, horizon: int = 40, policy: BehaviorPolicy = select_uniform_action
) -> mr.Episodes:
    """Sample 40,000 steps. Each episode has a constant reward probability, drawn from Beta(1, 3)."""
    episode_rates = rng.beta(1, 3, (40_000 // horizon, 1))
    return sample_log(rng, episode_rates.repeat(horizon, axis=1), policy)


def sample_autoregressive_rates(rng: Generator, policy: BehaviorPolicy = select_uniform_action) -> mr.Episodes:
    """Sample episodes in which the log-odds of a reward follow a stationary AR(1) process."""
    latent_values = rng.normal(size=(800, 50))
    for step in range(1, 50):
        innovations = np.sqrt(1 - AUTOCORRELATION**2) * latent_values[:, step]
        latent_values[:, step] = AUTOCORRELATION * latent_values[:, step - 1] + innovations
    return sample_log(rng, 1 / (1 + np.exp(-1.5 * latent_values)), policy)


def sample_observed_actions(rng: Generator) -> mr.Episodes:
    """Sample episodes in which the observation equals the last action with probability 0.9."""
    actions = rng.integers(2, size=(1000, 40))
    noisy_actions = (rng.random(actions.shape) < 0.1 + 0.8 * actions).astype(int)
    observations = np.pad(noisy_actions, ((0, 0), (1, 0)))
    rewards = rng.random(actions.shape) < rng.beta(1, 3, (1000, 1))
    return mr.Episodes.from_arrays(observations, actions, rewards, terminated=True)


def sample_confounded_log(rng: Generator, rates: np.ndarray, observations: np.ndarray | None = None) -> mr.Episodes:
    """Sample action 1 with probability `rates` and, independently, a reward with probability `rates / 2`."""
    actions = (rng.random(rates.shape) < rates).astype(int)
    rewards = rng.random(rates.shape) < rates / 2
    return mr.Episodes.from_arrays(observations, actions, rewards, terminated=True)


def sample_rare_categories(rng: Generator) -> mr.Episodes:
    """Sample 400 observations with Zipf frequencies. Odd ones raise the probabilities of action 1 and of a reward."""
    weights = 1 / np.arange(1, 201)
    categories = 2 * rng.choice(200, (600, 5), p=weights / weights.sum()) + rng.integers(2, size=(600, 5))
    return sample_confounded_log(rng, 0.15 + 0.7 * (categories % 2), categories)


LOG_TREND_RATES = np.linspace(0.1, 0.9, 4000)[:, None]
SEASONAL_RATES = 0.5 + 0.35 * np.sin(np.arange(6000)[:, None] * 2 * np.pi / 500)
EPISODE_TREND_RATES = np.tile(np.linspace(0.1, 0.9, 30), (300, 1))

# Each log's sampler, and the expected return, which is the same for all policies.
NULL_LOGS: dict[str, tuple[Callable[[Generator], mr.Episodes], float]] = {
    "hidden rate, 20 steps": (partial(sample_hidden_rates, horizon=20), 5),
    "hidden rate, 100 steps": (partial(sample_hidden_rates, horizon=100), 25),
    "hidden rate; actions follow the mean reward": (partial(sample_hidden_rates, policy=follow_mean_reward), 10),
    "hidden rate; win-stay, lose-shift": (partial(sample_hidden_rates, policy=repeat_rewarded_action), 10),
    "hidden rate; observations copy actions": (sample_observed_actions, 10),
    "autoregressive rate": (sample_autoregressive_rates, 25),
    "autoregressive rate; actions follow recent rewards": (
        partial(sample_autoregressive_rates, policy=follow_recent_rewards),
        25,
    ),
    "rare categories drive actions and rewards": (sample_rare_categories, 1.25),
    "trend over the log": (partial(sample_confounded_log, rates=LOG_TREND_RATES), 0.25),
    "seasons over the log": (partial(sample_confounded_log, rates=SEASONAL_RATES), 0.25),
    "trend within episodes": (partial(sample_confounded_log, rates=EPISODE_TREND_RATES), 7.5),
}
