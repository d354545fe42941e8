"""Measures returns on POPGym's and MiniGrid's memory tasks, against three PPO variants with the same number of steps.

Run: python bench/memory_tasks.py [--steps N] [--agents NAME ...] [--tasks NAME ...] [--seeds N ...]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import gymnasium
import minigrid  # noqa: F401  (registers its environments)
import numpy as np
import torch
from gymnasium import spaces, wrappers
from popgym import envs
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

import markovrep as mr
from reporting import print_header, print_row

type EnvFactory = Callable[[], gymnasium.Env]

SEEDS = (11, 12, 13)
TEST_EPISODES = 200
TEST_SEED = 10_000
TRAINING_ENV_COUNT = 8
ROLLOUT_LENGTH = 128
BATCH_SIZE = 256
STACKED_FRAME_COUNT = 4
MAX_FEATURE_COUNT = 64


def make_minigrid_memory() -> gymnasium.Env:
    """Return MemoryS7 with only the image as the observation, because the mission text is constant."""
    env = gymnasium.make("MiniGrid-MemoryS7-v0")
    image_space = spaces.MultiDiscrete(np.tile([11, 6, 3], 49))  # each cell's object, color and state

    def flatten_image(observation: dict) -> np.ndarray:
        return observation["image"].ravel().astype(np.int64)

    return wrappers.TransformObservation(env, flatten_image, image_space)


TASKS = {
    "RepeatFirstEasy": envs.RepeatFirstEasy,
    "RepeatPreviousEasy": envs.RepeatPreviousEasy,
    "MemoryS7": make_minigrid_memory,
}


def evaluate_markovrep(make_env: EnvFactory, step_count: int, seed: int) -> float:
    """Learn from at most `step_count` steps of the uniform policy, and return the mean test return."""
    episodes = mr.collect(make_env(), 20, seed=seed)
    while episodes.n_steps < step_count:
        episode_count = int(1.1 * len(episodes) * step_count / episodes.n_steps)
        episodes = mr.collect(make_env(), episode_count, seed=seed)
    policy = mr.learn(episodes[episodes.offsets[1:] <= step_count], seed=seed).policy
    return float(mr.collect(make_env(), TEST_EPISODES, policy, seed=TEST_SEED).returns().mean())


class ProjectionEncoder(BaseFeaturesExtractor):
    """Projects an observation to at most `MAX_FEATURE_COUNT` features, which makes the LSTM several times faster."""

    def __init__(self, observation_space: spaces.Box) -> None:
        input_size = observation_space.shape[0]
        super().__init__(observation_space, features_dim=min(input_size, MAX_FEATURE_COUNT))
        if input_size > MAX_FEATURE_COUNT:
            self.layers = torch.nn.Sequential(torch.nn.Linear(input_size, MAX_FEATURE_COUNT), torch.nn.ReLU())
        else:
            self.layers = torch.nn.Identity()

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return self.layers(observations)


def evaluate_ppo(
    make_env: EnvFactory,
    step_count: int,
    seed: int,
    *,
    create_agent: Callable[..., BaseAlgorithm],
    frame_count: int = 1,
) -> float:
    """Train for `step_count` steps, and return the higher mean test return of the greedy and the stochastic policy.

    Both are tested because the greedy policy may enter a cycle.
    """

    def make_one_hot_env() -> gymnasium.Env:
        env = wrappers.DtypeObservation(wrappers.FlattenObservation(make_env()), np.float32)
        return wrappers.FrameStackObservation(env, frame_count, padding_type="zero") if frame_count > 1 else env

    vector_env = make_vec_env(make_one_hot_env, n_envs=TRAINING_ENV_COUNT, seed=seed)
    agent = create_agent(env=vector_env, n_steps=ROLLOUT_LENGTH, batch_size=BATCH_SIZE, seed=seed)
    agent.learn(step_count)
    return max(measure_mean_return(agent, make_one_hot_env, deterministic) for deterministic in (True, False))


def measure_mean_return(agent: BaseAlgorithm, make_env: EnvFactory, deterministic: bool) -> float:
    """Return the mean return of the first episode in each of `TEST_EPISODES` environments."""
    vector_env = make_vec_env(make_env, n_envs=TEST_EPISODES, seed=TEST_SEED)
    observations = vector_env.reset()
    hidden_state = None
    returns = np.zeros(TEST_EPISODES)
    is_active = np.ones(TEST_EPISODES, bool)
    while is_active.any():
        actions, hidden_state = agent.predict(observations, hidden_state, deterministic=deterministic)
        observations, rewards, is_done, _ = vector_env.step(actions)
        returns += rewards * is_active
        is_active &= ~is_done
    return float(returns.mean())


create_feedforward_agent = partial(PPO, "MlpPolicy")
create_recurrent_agent = partial(
    RecurrentPPO, "MlpLstmPolicy", policy_kwargs={"features_extractor_class": ProjectionEncoder}
)
EVALUATORS = {
    "markovrep": evaluate_markovrep,
    "no-memory": partial(evaluate_ppo, create_agent=create_feedforward_agent),
    "stacked": partial(evaluate_ppo, create_agent=create_feedforward_agent, frame_count=STACKED_FRAME_COUNT),
    "recurrent": partial(evaluate_ppo, create_agent=create_recurrent_agent),
}


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--agents", nargs="+", choices=EVALUATORS, default=EVALUATORS)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print_header("Task", "Agent", "Mean return", "By seed", "Seconds per run", text_columns=(0, 1, 3))
    for agent_name in arguments.agents:
        for task_name in arguments.tasks:
            start_time = time.perf_counter()
            returns = [EVALUATORS[agent_name](TASKS[task_name], arguments.steps, seed) for seed in arguments.seeds]
            seconds_per_run = (time.perf_counter() - start_time) / len(returns)
            returns_by_seed = ", ".join(f"{mean_return:.2f}" for mean_return in returns)
            print_row(task_name, agent_name, f"{np.mean(returns):.2f}", returns_by_seed, f"{seconds_per_run:.0f}")


if __name__ == "__main__":
    run_benchmark()
