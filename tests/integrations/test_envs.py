"""The built-in Gymnasium environments and the shaping wrapper."""

from collections import Counter

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import markovrep as mr
from markovrep.domains import PROBLEMS, robot_to_grid
from markovrep.integrations.envs import ENVIRONMENT_IDS, MdpEnv
from markovrep.integrations.wrappers import ShapedRewards
from oracles.sampling import find_outlier_outcomes


@pytest.mark.parametrize("name", ENVIRONMENT_IDS)
def test_registered_environment_passes_env_checker(name):
    env = gymnasium.make(name, render_mode=None)
    check_env(env.unwrapped)
    assert name in env.spec.to_json()


@pytest.mark.parametrize("name", PROBLEMS)
def test_registered_time_limit_matches_the_problem(name):
    assert gymnasium.spec(f"markovrep/{name}-v0").max_episode_steps == PROBLEMS[name][0]().time_limit


def test_mdp_env_samples_the_transition_distribution():
    lake = gymnasium.make("FrozenLake-v1").unwrapped
    env = MdpEnv(mr.MDP.from_gymnasium(lake))
    counts = {}
    state, _ = env.reset(seed=0)
    for action in np.random.default_rng(0).integers(1, 3, 20_000).tolist():
        next_state, reward, terminated, _, _ = env.step(action)
        counts.setdefault((state, action), Counter())[next_state, reward, terminated] += 1
        state = env.reset()[0] if terminated else next_state
    for (state, action), sample in counts.items():
        expected = Counter()
        for probability, *outcome in lake.P[state][action]:
            expected[tuple(outcome)] += probability
        assert find_outlier_outcomes(sample, expected) == []


def test_mdp_env_renders_and_masks_unavailable_actions():
    env = gymnasium.make("markovrep/FourRooms-v0", render_mode="ansi")
    env.reset()
    assert env.render().splitlines()[9] == "#@rrr#bbbb#"
    masked = MdpEnv(mr.MDP.from_sparse([[1], [0]], [[1, -np.inf]]))
    assert masked.reset()[1]["action_mask"].tolist() == [1, 0]
    with pytest.raises(mr.InputError, match="not available"):
        masked.step(1)


@pytest.mark.parametrize("invariant", [False, True])
def test_shaped_returns_telescope(invariant):
    potential = np.random.default_rng(0).random(16)
    termination_flags = set()
    env = ShapedRewards(
        gymnasium.make("FrozenLake-v1", max_episode_steps=6), potential, discount=0.9, invariant=invariant
    )
    for seed in range(30):
        env.reset(seed=seed)
        shaping_return = 0
        weight = 1
        terminated = truncated = False
        while not (terminated or truncated):
            state, reward, terminated, truncated, info = env.step(2)
            shaping_return += weight * (reward - info["unshaped_reward"])
            weight *= 0.9
        final_potential = 0 if terminated or invariant else potential[state]
        assert shaping_return == pytest.approx(weight * final_potential - potential[0])
        termination_flags.add(terminated)
    assert termination_flags == {False, True}


def test_robot_observations_stay_in_space_and_map_to_grid_states():
    solution = mr.solve(mr.domains.two_rooms().mdp, discount=0.98)
    env = ShapedRewards(
        gymnasium.make("markovrep/TwoRoomsRobot-v0"),
        lambda observation: solution.value_of(robot_to_grid(observation)),
        discount=0.99,
    )
    env.reset(seed=0)
    assert env.step(5)[1] == pytest.approx(-0.01 * 0.581117, abs=1e-7)
    env.action_space.seed(0)
    for _ in range(3000):
        observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
        assert observation in env.observation_space
        if terminated or truncated:
            env.reset()
