"""`MDP.from_gymnasium` on environments whose dynamics differ from their transition table."""

import gymnasium
import pytest
from gymnasium import wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv

import markovrep as mr
from markovrep.integrations.wrappers import ShapedRewards

FROZEN_LAKE_VALUE = 0.180472  # at discount 0.95


class StepPenalty(wrappers.TimeLimit):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward - 1, *rest


class OtherStartLake(FrozenLakeEnv):
    def reset(self, **options):
        super().reset(**options)
        self.s = 14
        return self.s, {}


class OtherMapLake(FrozenLakeEnv):
    def __init__(self):
        super().__init__(desc=["SG"], is_slippery=False)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: wrappers.TransformReward(env, lambda reward: 10 * reward),
        lambda env: wrappers.TransformAction(env, lambda action: 3 - action, env.action_space),
        lambda env: wrappers.StickyAction(env, 0.25),
        lambda env: ShapedRewards(env, range(16), discount=0.95),
        lambda env: StepPenalty(env, 10),
        wrappers.FlattenObservation,
    ],
)
def test_wrapper_that_changes_behavior_raises(wrap):
    wrapped = wrap(gymnasium.make("FrozenLake-v1"))
    for env in (wrapped, wrappers.TimeLimit(wrapped, 5)):
        with pytest.raises(mr.InputError, match=rf"wrapper {type(wrapped).__name__} .*env\.unwrapped"):
            mr.MDP.from_gymnasium(env)
    mdp = mr.MDP.from_gymnasium(wrapped.unwrapped)
    assert mr.solve(mdp, discount=0.95).value == pytest.approx(FROZEN_LAKE_VALUE, abs=2e-6)


@pytest.mark.parametrize("wrap", [gymnasium.Wrapper, wrappers.RecordEpisodeStatistics, wrappers.RenderCollection])
def test_neutral_wrapper_is_accepted(wrap):
    mdp = mr.MDP.from_gymnasium(wrap(gymnasium.make("FrozenLake-v1", render_mode="ansi")))
    assert mr.solve(mdp, discount=0.95).value == pytest.approx(FROZEN_LAKE_VALUE, abs=2e-6)


def test_subclass_raises_only_if_it_overrides_the_dynamics():
    with pytest.raises(mr.InputError, match="OtherStartLake overrides"):
        mr.MDP.from_gymnasium(OtherStartLake())
    assert mr.solve(mr.MDP.from_gymnasium(OtherMapLake()), discount=0.95).value == pytest.approx(1)
