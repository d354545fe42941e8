"""`collect` on Gymnasium environments, and `WithMemory` with a Stable-Baselines3 agent."""

from collections import Counter

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper
from gymnasium.wrappers.vector import DictInfoToList
from stable_baselines3 import DQN
from stable_baselines3.common.vec_env import DummyVecEnv

import markovrep as mr
from markovrep.integrations.envs import HiddenEnv
from markovrep.integrations.wrappers import WithMemory
from oracles.learners import ScriptedEnv, StepRecorder
from oracles.sampling import find_outlier_outcomes

MAZE = mr.domains.t_maze(3)


def list_transitions(log):
    return [
        (*step, episode.terminated and step_number == len(episode.actions))
        for episode in log
        for step_number, step in enumerate(
            zip(episode.observations, episode.actions, episode.rewards, episode.observations[1:], strict=False), 1
        )
    ]


def test_collected_log_matches_the_recorded_steps():
    env = StepRecorder(gymnasium.make("FrozenLake-v1"))
    log = mr.collect(env, 40, time_limit=6, seed=3)
    assert list_transitions(log) == [step[:5] for step in env.steps]
    assert (len(log), log.horizon, 0 < log.terminated.mean() < 1) == (40, 6, True)
    assert list(log) == list(mr.collect(env, 40, time_limit=6, seed=3)) != list(mr.collect(env, 40, time_limit=6))


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("wrap", [VectorWrapper, DictInfoToList])
def test_vector_environment_is_collected_in_each_autoreset_mode(mode, wrap):
    sub_envs = [StepRecorder(gymnasium.make("FrozenLake-v1", max_episode_steps=6)) for _ in range(3)]
    log = mr.collect(wrap(SyncVectorEnv([lambda env=env: env for env in sub_envs], autoreset_mode=mode)), 31)
    assert len(log) == 31
    for env_index, env in enumerate(sub_envs):
        transitions = list_transitions(log[env_index::3])
        assert transitions == [step[:5] for step in env.steps[: len(transitions)]]


def test_dict_observation_labels_are_independent_of_key_order():
    space = spaces.Dict([("z", spaces.Discrete(2)), ("a", spaces.MultiDiscrete([3, 3]))])
    result = {"a": np.array([1, 2]), "z": 1}, 1, True, False, {}
    env = ScriptedEnv(result, {"z": 0, "a": np.array([2, 0])}, space, spaces.MultiBinary(2))
    (episode,) = mr.collect(env, 1, lambda observation: np.array([1, 0]))
    assert (episode.observations, episode.actions) == ([((2, 0), 0), ((1, 2), 1)], [(1, 0)])
    assert set(WithMemory(env, mr.learn(mr.collect(env, 9)).automaton).reset()[0]) == {"a", "z", "memory"}


def test_policy_learned_on_binned_observations_runs_in_the_environment():
    env = gymnasium.make("CartPole-v1")
    log = mr.collect(env, 200, bins=2)
    assert mr.collect(env, 20, mr.learn(log, discount=0.9, effort=0.1).policy).returns().mean() > log.returns().mean()


@pytest.mark.parametrize("process", [mr.domains.cheese(), mr.domains.tiger()], ids=["rdp", "pomdp"])
def test_hidden_env_preserves_distribution_and_labels(process):
    env = HiddenEnv(process, 3)
    check_env(env, skip_render_check=True)
    solution = mr.solve(process, horizon=3, discount=1)
    policy = solution.policy if isinstance(process, mr.POMDP) else solution.controller
    for source_env in (env, SyncVectorEnv([lambda: HiddenEnv(process, 3)] * 2)):
        returns = mr.collect(source_env, 1500, policy).returns()
        assert returns.mean() == pytest.approx(solution.value, abs=5 * returns.std() / np.sqrt(1500))
    initial_counts = Counter(episode.observations[0] for episode in mr.collect(env, 1000))
    expected = Counter()
    for probability, _, observation in env.hidden_process.starts():
        expected[observation] += probability
    assert find_outlier_outcomes(initial_counts, expected) == []


@pytest.fixture(scope="module")
def automaton():
    return mr.learn(mr.collect(HiddenEnv(MAZE), 4000)).automaton


def test_memory_wrapper_exposes_the_automaton_state(automaton):
    wrapped = StepRecorder(WithMemory(HiddenEnv(MAZE), automaton))
    mr.collect(wrapped, 30)
    states = mr.markov_transform(mr.collect(HiddenEnv(MAZE), 30), automaton)
    assert [step[0]["memory"] for step in wrapped.steps] == [step[0] for step in list_transitions(states)]
    assert all(step[3] in wrapped.observation_space for step in wrapped.steps)
    with pytest.raises(mr.InputError, match="expected a single value"):
        mr.collect(WithMemory(gymnasium.wrappers.FlattenObservation(HiddenEnv(MAZE)), automaton), 30)


def test_stable_baselines_dqn_solves_t_maze_only_with_memory_wrapper(automaton):
    torch.set_num_threads(1)

    def train_and_evaluate(policy_type, env):
        model = DQN(policy_type, env, 2e-3, target_update_interval=100, exploration_fraction=0.6, seed=0, device="cpu")
        model.learn(4000)
        log = mr.collect(env, 100, lambda observation: model.predict(observation, deterministic=True)[0])
        return log.returns().mean()

    assert train_and_evaluate("MlpPolicy", HiddenEnv(MAZE)) < 2.3
    assert train_and_evaluate("MultiInputPolicy", WithMemory(HiddenEnv(MAZE), automaton)) == 4


class UnseededResetEnv(ScriptedEnv):
    def reset(self):
        return self.initial_observation


class ResetWithoutInfoEnv(ScriptedEnv):
    def reset(self, seed=None):
        return self.initial_observation


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (MAZE, {}, "env must be a Gymnasium environment"),
        (gymnasium.wrappers.FlattenObservation(HiddenEnv(MAZE)), {"policy": mr.solve(MAZE).controller}, "single value"),
        (HiddenEnv(MAZE), {"policy": [0, 1]}, "policy must be a policy"),
        (HiddenEnv(MAZE), {"policy": lambda observation: 9}, "action 9 is not in the action space"),
        (gymnasium.make("FrozenLake-v1"), {"policy": mr.solve(MAZE).controller}, "the policy's action"),
        (gymnasium.make_vec("FrozenLake-v1", 2), {"time_limit": 3}, "on its sub-environments"),
        (gymnasium.make("Pendulum-v1"), {}, "action space must be discrete"),
        (ScriptedEnv((0, 0, False, False, {})), {}, "pass time_limit="),
        (UnseededResetEnv(None), {}, "must accept seed="),
        (ResetWithoutInfoEnv(None), {}, r"must return \(observation, info\)"),
        (ScriptedEnv((0, 0, False, {})), {}, "truncated, info"),
        (DummyVecEnv([lambda: HiddenEnv(MAZE)]), {}, "env must be a Gymnasium environment"),
    ],
)
def test_invalid_collection_input_raises(env, settings, message):
    with pytest.raises(mr.InputError, match=message):
        mr.collect(env, 2, **settings)
