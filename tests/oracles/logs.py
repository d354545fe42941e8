"""Synthetic logs with a known ground truth, generated without the library's simulator."""

import numpy as np

from markovrep import Episodes


def create_cue_log(episode_count, length=4, corridor_observation_count=1, seed=0, terminal_rewards=(0.0, 1.0)):
    """Sample a T-maze under uniform actions: a binary cue, a corridor with `noise` observations, and junction 2.

    The final reward is `terminal_rewards[1]` if the last action equals the cue, and `terminal_rewards[0]` otherwise.
    """
    rng = np.random.default_rng(seed)
    observations = rng.integers(3, 3 + corridor_observation_count, size=(episode_count, length + 1))
    actions = rng.integers(2, size=(episode_count, length))
    observations[:, 0] = rng.integers(2, size=episode_count)
    observations[:, -2] = 2
    rewards = np.zeros((episode_count, length))
    rewards[:, -1] = np.where(actions[:, -1] == observations[:, 0], terminal_rewards[1], terminal_rewards[0])
    return Episodes.from_arrays(observations, actions, rewards)


def get_final_actions(policy, length=4, corridor=3):
    """Return the action of `policy` at the junction, for each cue of `create_cue_log`."""
    final_actions = []
    for cue in (0, 1):
        agent = policy.agent()
        agent.reset(cue)
        for _ in range(length - 2):
            agent.step(corridor, 0.0)
        final_actions.append(agent.step(2, 0.0))
    return final_actions


def create_delayed_copy_log(episode_count, length, seed=0):
    """Sample episodes with reward 1 if the action at step t equals the observation at step t - 1, and 0 at step 0."""
    rng = np.random.default_rng(seed)
    observations = rng.integers(2, size=(episode_count, length + 1))
    actions = rng.integers(2, size=(episode_count, length))
    rewards = np.zeros((episode_count, length))
    rewards[:, 1:] = actions[:, 1:] == observations[:, :-2]
    return Episodes.from_arrays(observations, actions, rewards)


def simulate_gaussian_bandit(select_actions, episode_count, seed, horizon=10):
    """Return the actions and rewards of a two-armed bandit whose latent means are drawn per episode.

    `select_actions(actions, rewards, rng)` receives the previous steps of all episodes.
    """
    rng = np.random.default_rng(seed)
    means = rng.normal(0, 10, size=(episode_count, 2))
    actions = np.zeros((episode_count, horizon), int)
    rewards = np.zeros((episode_count, horizon))
    for step in range(horizon):
        actions[:, step] = select_actions(actions[:, :step], rewards[:, :step], rng)
        rewards[:, step] = np.round(rng.normal(means[np.arange(episode_count), actions[:, step]], 3))
    return actions, rewards


def select_epsilon_greedy_actions(actions, rewards, rng, epsilon=0.3):
    one_hot_actions = actions[..., None] == np.arange(2)
    mean_rewards = (one_hot_actions * rewards[..., None]).sum(1) / np.maximum(one_hot_actions.sum(1), 1)
    greedy_actions = (mean_rewards + 1e-9 * rng.random(mean_rewards.shape)).argmax(1)
    return np.where(rng.random(len(actions)) < epsilon, rng.integers(2, size=len(actions)), greedy_actions)
