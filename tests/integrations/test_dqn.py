"""Short DQN training runs, on a task that requires one head per discrete mode."""

import pickle

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

import markovrep as mr
from markovrep.agents import Linear
from markovrep.agents.deep.replay_buffer import PrioritizedReplayBuffer
from markovrep.integrations.dqn import DuelingDQN

AGENT = DuelingDQN(1e-3, Linear(0.8, 0.1, 1500), target_every=100, warm_up=200, width=32)


@pytest.fixture(autouse=True)
def _single_thread():
    torch.set_num_threads(1)


class LineEnv(gymnasium.Env):
    """A position in [-1, 1]. The mode selects which endpoint is the goal, and the other one blocks movement."""

    observation_space = spaces.Tuple((spaces.Box(-1, 1), spaces.Discrete(2)))
    action_space = spaces.Discrete(3)

    def __init__(self, step_size):
        self.step_size = step_size

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0.0
        self.mode = int(self.np_random.integers(2))
        return (np.float32([self.position]), self.mode), {}

    def step(self, action):
        self.position = min(max(self.position + self.step_size * (action - 1), -1), 1)
        is_goal = self.position == 2 * self.mode - 1
        return (np.float32([self.position]), self.mode), float(is_goal), is_goal, False, {}


def test_dqn_learns_a_short_line():
    run = mr.train(AGENT, LineEnv(0.25), steps=3000, discount=0.9, time_limit=20)
    assert run.play(20) == pytest.approx((1, 4, 1), rel=0.25)
    assert run.value_of(([0.75], 1)) == pytest.approx(1, abs=0.2)


def compute_goal_potential(observation):
    (position,), mode = observation
    return 0.95 ** (16 * abs(2 * mode - 1 - position))


def test_passive_network_learns_a_long_line_under_shaping():
    settings = {"steps": 3000, "discount": 0.95, "time_limit": 24}
    run = pickle.loads(pickle.dumps(mr.train(AGENT, LineEnv(1 / 16), potential=compute_goal_potential, **settings)))
    assert run.play(20).mean_return == 1


def test_same_seed_yields_the_same_network():
    values = [
        mr.train(AGENT, LineEnv(0.25), steps=300, discount=0.9, seed=seed).value_of(([0], 1)) for seed in (1, 1, 2)
    ]
    assert values[0] == values[1] != values[2]


def test_replay_buffer_samples_in_proportion_to_priority():
    buffer = PrioritizedReplayBuffer(600, 1, np.random.default_rng(0))
    for step in range(700):
        buffer.add_transition([step], 0, 0, 0, [0], 0, 0)
    buffer.update_priorities(np.arange(600), np.where(np.arange(600) % 200 == 50, 100 ** (1 / 0.6), 1))
    indices, weights, (features, *_) = buffer.sample_batch(20_000, 1)
    assert np.mean(indices % 200 == 50) == pytest.approx(300 / 897, abs=0.01)
    assert weights.min() == pytest.approx(0.01, rel=1e-3)
    assert set(features.ravel()) == set(range(100, 700))


def test_observation_space_without_a_box_raises():
    with pytest.raises(mr.InputError, match="observation space is a Box"):
        mr.train(AGENT, gymnasium.make("FrozenLake-v1"), steps=9, discount=0.9)
