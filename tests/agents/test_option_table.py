"""SMDP learning with options."""

import numpy as np
import pytest

import markovrep as mr
from markovrep.abstraction import noisy_options
from markovrep.agents import DelayedQ, DoubleQ, PerVisit, QLearning, RMax, Sarsa
from oracles.learners import ReferenceQLearner
from oracles.partitioned_mdps import create_random_case

ROOMS = mr.domains.classic_four_rooms()
OPTION_SETTINGS = {"blocks": ROOMS.blocks, "options": noisy_options(ROOMS.mdp, ROOMS.blocks, discount=0.95, decoys=2)}
SETTINGS = {"discount": 0.95, "time_limit": 75}
CHAIN = mr.MDP.explore(0, lambda state, action: [(1, min(state + action, 5), 1 if state < 5 else 0)], [0, 1])


@pytest.mark.parametrize(
    ("agent", "episodes"),
    [(QLearning(), 200), (DoubleQ(0.05), 200), (Sarsa(), 200), (DelayedQ(5, 0.005), 200), (RMax(), 60)],
    ids=lambda value: type(value).__name__,
)
def test_near_optimal_options_outperform_primitive_actions(agent, episodes):
    with_options, without_options = (
        mr.train_seeds(agent, ROOMS.mdp, episodes=episodes, **SETTINGS, **option_settings).curve("reward")
        for option_settings in (OPTION_SETTINGS, {})
    )
    assert with_options.lower[-1] > without_options.upper[-1]


def test_ground_policy_composes_the_greedy_options():
    run = mr.train(QLearning(), ROOMS.mdp, episodes=500, **SETTINGS, **OPTION_SETTINGS)
    assert run.q.shape == (4, 3)
    assert run.value == mr.evaluate(ROOMS.mdp, run.policy, discount=0.95).value == pytest.approx(0.357, abs=0.005)
    assert run.play(50).terminated == 1


@pytest.mark.parametrize(
    ("time_limit", "expected"), [(9, [(0, 0, 1.75, 1, 0.125), (1, 0, 1.5, 1, 0)]), (2, [(0, 0, 1.5, 0, 0.25)])]
)
def test_option_update_is_discounted_by_option_duration(time_limit, expected):
    run = mr.train(
        ReferenceQLearner,
        CHAIN,
        episodes=1,
        discount=0.5,
        time_limit=time_limit,
        blocks="aaabbb",
        options={block: [[1] * 6] for block in "ab"},
    )
    assert run.learner.transitions == expected
    assert run.curve("length").mean == run.curve("return").mean == [min(5, time_limit)]


@pytest.mark.parametrize("agent", [QLearning(PerVisit(), 0.5), DoubleQ(PerVisit(), 0.5), RMax(5000)], ids=str)
def test_option_values_converge_alongside_primitive_actions(agent):
    case = create_random_case(4)._replace(discount=0.6)
    policy = case.sample_policy()
    in_option = np.arange(len(case.blocks)) < 3
    optimal_values = case.compute_optimal_policy()[1]
    rewards, discounted_transitions = case._replace(blocks=in_option).compute_option_model(policy)
    option = mr.Option.of(case.mdp, policy, in_option, [0, 1])
    run = mr.train(agent, case.mdp, steps=2_000_000, discount=0.6, time_limit=50, options=[option], primitives=True)
    assert run.q[:2, 0] == pytest.approx((rewards + discounted_transitions @ optimal_values)[:2], abs=0.03)
    assert np.isneginf(run.q[2:, 0]).all()
    with pytest.raises(mr.InputError, match="no policy over states"):
        _ = run.policy


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"options": OPTION_SETTINGS["options"]}, "got dict without blocks="),
        ({"blocks": ROOMS.blocks}, "require options="),
        (OPTION_SETTINGS | {"time_limit": None}, "time_limit= is required"),
        ({"options": [mr.Option.of(ROOMS.mdp, None, [(0, 0)])]}, r"no option can start in state \(1, 0\)"),
        ({"options": [mr.Option(np.array([500]), np.eye(1, 4), np.array([500]))]}, "numbers of this MDP's states"),
    ],
)
def test_invalid_option_arguments_raise(settings, message):
    with pytest.raises(mr.InputError, match=message):
        mr.train(QLearning(), ROOMS.mdp, steps=9, **SETTINGS | settings)
