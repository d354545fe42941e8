"""`collect` with action masks, narrow dtypes, array rewards and asynchronous workers."""

from collections import Counter
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorWrapper
from gymnasium.wrappers.vector import DictInfoToList

import markovrep as mr
from markovrep.integrations.envs import HiddenEnv, MdpEnv
from markovrep.integrations.wrappers import ShapedRewards, WithMemory
from markovrep.symbols import to_builtin_label
from oracles.learners import ScriptedEnv
from oracles.sampling import find_outlier_outcomes

MAZE = mr.domains.t_maze(3)
ALLOWED_ACTIONS = {0: (1, 2), 1: (0,), 2: (1, 3)}


def get_masked_chain_outcomes(state, action):
    if action not in ALLOWED_ACTIONS[state]:
        return []
    return [(0.5, mr.END, action), (0.5, (state + 1) % 3, action)]


def make_masked_env():
    return MdpEnv(mr.MDP.explore(0, get_masked_chain_outcomes, range(4)))


def count_state_actions(log):
    return Counter(pair for episode in log for pair in zip(episode.observations, episode.actions, strict=False))


class FixedMaskEnv(ScriptedEnv):
    def __init__(self, action_space, mask):
        super().__init__((0, 0, True, False, {}), action_space=action_space)
        self.mask = mask

    def reset(self, **options):
        return 0, {"action_mask": self.mask}


def test_default_policy_is_uniform_over_allowed_actions():
    counts = count_state_actions(mr.collect(make_masked_env(), 1000))
    for state, allowed in ALLOWED_ACTIONS.items():
        action_counts = Counter({action: counts[state, action] for action in range(4) if counts[state, action]})
        assert find_outlier_outcomes(action_counts, dict.fromkeys(allowed, 1 / len(allowed))) == []


def test_policy_learned_under_a_mask_runs_in_the_environment():
    policy = mr.learn(mr.collect(make_masked_env(), 1000), discount=0.9).policy
    assert set(count_state_actions(mr.collect(make_masked_env(), 200, policy))) == {(0, 2), (1, 0), (2, 3)}


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("wrap", [VectorWrapper, DictInfoToList])
def test_vector_environment_masks_are_followed(mode, wrap):
    log = mr.collect(wrap(SyncVectorEnv([make_masked_env] * 3, autoreset_mode=mode)), 100)
    expected = {(state, action) for state, allowed in ALLOWED_ACTIONS.items() for action in allowed}
    assert set(count_state_actions(log)) == expected


@pytest.mark.parametrize("is_vector", [False, True])
@pytest.mark.parametrize(
    ("space", "mask", "expected"),
    [
        (spaces.Discrete(3, start=-1), [True, False, True], {-1, 1}),
        (spaces.MultiDiscrete([2, 3]), (np.int8([0, 1]), np.int8([1, 0, 1])), {(1, 0), (1, 2)}),
        (spaces.Dict(a=spaces.Discrete(3)), {"a": np.int8([0, 1, 1])}, {(1,), (2,)}),
    ],
)
def test_masks_of_other_spaces_are_followed(space, mask, expected, is_vector):
    make_env = partial(FixedMaskEnv, space, mask)
    env = SyncVectorEnv([make_env] * 2) if is_vector else make_env()
    assert set(mr.collect(env, 50).action_labels) == expected


@pytest.mark.parametrize(
    ("space", "mask"), [(spaces.Discrete(2), [0, 0]), (spaces.Discrete(2), [1]), (spaces.MultiDiscrete([2]), [1, 1])]
)
def test_invalid_mask_raises(space, mask):
    with pytest.raises(mr.InputError, match="action_mask"):
        mr.collect(FixedMaskEnv(space, mask), 1)


@pytest.mark.parametrize(
    ("space", "action"),
    [
        (spaces.Discrete(3, dtype=np.uint8), 2),
        (spaces.Discrete(3, start=-1, dtype=np.int8), -1),
        (spaces.MultiDiscrete([2, 2], dtype=np.uint8), [1, 0]),
        (spaces.Tuple([spaces.Discrete(2, dtype=np.uint16), spaces.MultiBinary(1)]), (1, [0])),
        (spaces.Dict(b=spaces.Discrete(2, dtype=np.uint8), a=spaces.Discrete(2)), {"a": 0, "b": 1}),
    ],
)
def test_vector_environment_receives_members_of_a_narrow_action_space(space, action):
    for policy in (None, lambda _: action):
        env = SyncVectorEnv([partial(ScriptedEnv, (1, 0, True, False, {}), action_space=space)] * 2)
        log = mr.collect(env, 20, policy)
        received = env.envs[0].received_actions[:10]
        assert all(member in space for member in received)
        assert [episode.actions[0] for episode in log[::2]] == list(map(to_builtin_label, received))


@pytest.mark.parametrize("reward", [np.array(0.8), np.array([0.8]), np.float64(0.8)])
def test_array_reward_is_read_as_a_number(reward):
    env = ScriptedEnv((1, reward, True, False, {}))
    log = mr.collect(env, 9)
    result = mr.learn(log)
    assert log.returns().tolist() == [0.8] * 9
    assert mr.collect(env, 1, result.policy)[0].rewards == [0.8]
    assert mr.collect(WithMemory(env, result.automaton), 1)[0].rewards == [0.8]
    assert mr.collect(ShapedRewards(env, [0, 0], discount=1), 1)[0].rewards == [0.8]


def test_zero_dimensional_reward_works_in_training_and_vector_environments():
    make_env = partial(ScriptedEnv, (1, np.array(0.8), True, False, {}))
    assert mr.collect(SyncVectorEnv([make_env] * 2), 2).returns().tolist() == [0.8, 0.8]
    assert mr.train(mr.agents.QLearning(alpha=1), make_env(), steps=3, discount=0.9).value_of(0) == 0.8


@pytest.mark.parametrize("reward", [np.array([1.0, 2.0]), None, np.nan])
def test_invalid_reward_raises(reward):
    with pytest.raises(mr.InputError, match="one finite number"):
        mr.collect(ScriptedEnv((1, reward, True, False, {})), 1)


def collect_async_episodes(make_env, *arguments):
    env = AsyncVectorEnv([make_env] * 2, context="spawn")
    try:
        return mr.collect(env, *arguments)
    finally:
        env.close()


def test_asynchronous_hidden_environment_keeps_its_labels():
    make_env = partial(HiddenEnv, MAZE)
    policy = mr.solve(MAZE).controller
    log = collect_async_episodes(make_env, 20, policy)
    assert log.returns().tolist() == [4] * 20
    assert list(log) == list(mr.collect(SyncVectorEnv([make_env] * 2), 20, policy))


def test_asynchronous_environment_without_labels_is_collected():
    make_env = partial(gymnasium.make, "FrozenLake-v1")
    assert list(collect_async_episodes(make_env, 9)) == list(mr.collect(SyncVectorEnv([make_env] * 2), 9))


def test_sub_environments_with_different_labels_raise():
    def make_env(observation):
        return HiddenEnv(mr.RDP.explore([(1, 0, observation)], lambda *_: [(1, 0, observation, 0)], ["wait"], 1))

    with pytest.raises(mr.InputError, match="different observation or action labels"):
        mr.collect(SyncVectorEnv([partial(make_env, "left"), partial(make_env, "right")]), 2)
