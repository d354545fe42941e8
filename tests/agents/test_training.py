"""The rollout loop in MDPs, RDPs and Gymnasium environments, and the results of a run."""

import _thread
import pickle
import signal
import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from scipy import stats

import markovrep as mr
from markovrep.agents import DelayedQ, Linear, PerVisit, QLearning, RMax, Sarsa
from markovrep.agents.spaces import enumerate_space
from oracles.learners import ReferenceQLearner, ScriptedEnv, StepRecorder

ROOMS = mr.domains.four_rooms()
SETTINGS = {"discount": 0.98, "time_limit": 50}


def test_result_is_independent_of_thread_count_and_checkpoint_interval():
    serial, parallel = (
        mr.train_seeds(QLearning(), ROOMS.mdp, seeds=4, steps=30_000, threads=threads, **SETTINGS) for threads in (1, 2)
    )
    single_run = mr.train(QLearning(), ROOMS.mdp, seed=3, steps=30_000, every=7, **SETTINGS)
    assert all(np.array_equal(first.q, second.q) for first, second in zip(serial, parallel, strict=True))
    assert np.array_equal(single_run.q, parallel[3].q)
    assert len({run.q.tobytes() for run in serial}) == 4


def test_numpy_seeds_match_builtin_integers():
    settings = {"steps": 50, "potential": ROOMS.potential, **SETTINGS}
    _, run = mr.train_seeds(ReferenceQLearner, ROOMS.mdp, seeds=np.arange(2, dtype=np.int32), **settings)
    assert run.learner.transitions == mr.train(ReferenceQLearner, ROOMS.mdp, seed=1, **settings).learner.transitions


def test_curves_match_the_recorded_steps():
    env = StepRecorder(gymnasium.make("FrozenLake-v1", max_episode_steps=12))
    run = mr.train(QLearning(epsilon=0.8), env, steps=5500, discount=0.9, every=1000)
    _, _, rewards, _, terminated, truncated = np.array(env.steps).T
    last_steps = np.flatnonzero(terminated + truncated)
    intervals = last_steps // 1000
    episode_statistics = {
        "return": rewards[last_steps],
        "length": np.diff(last_steps, prepend=-1),
        "terminated": terminated[last_steps],
    }
    for measure, values in episode_statistics.items():
        assert run.curve(measure).mean == pytest.approx(np.bincount(intervals, values) / np.bincount(intervals))
    assert run.curve().times.tolist() == [1000, 2000, 3000, 4000, 5000, 5500]
    assert run.curve("reward").mean == pytest.approx(rewards.cumsum()[run.curve().times - 1])


def test_episode_budget_counts_completed_episodes():
    env = StepRecorder(gymnasium.make("FrozenLake-v1"))
    assert mr.train(Sarsa(), env, episodes=37, discount=0.9, every=10).curve().times.tolist() == [10, 20, 30, 37]
    assert sum(terminated or truncated for *_, terminated, truncated in env.steps) == 37


def test_value_curve_matches_exact_evaluation_and_t_interval():
    runs = mr.train_seeds(QLearning(), ROOMS.mdp, seeds=5, steps=30_000, every=10_000, **SETTINGS)
    shorter_run = mr.train(QLearning(), ROOMS.mdp, seed=2, steps=20_000, **SETTINGS)
    curve = runs.curve()
    assert curve.samples[2, 1] == mr.evaluate(ROOMS.mdp, shorter_run.policy, discount=0.98).value
    final_values = [run.value for run in runs]
    assert (curve.lower[-1], curve.upper[-1]) == pytest.approx(
        stats.t.interval(0.95, 4, np.mean(final_values), stats.sem(final_values))
    )
    assert np.isnan(shorter_run.curve().lower).all()


def test_goal_mdp_rewards_goal_entry_and_other_mdp_yields_mean_reward():
    def collect_rewards(mdp):
        run = mr.train(ReferenceQLearner, mdp, steps=20_000, discount=0.9)
        return {reward for _, _, reward, _, _ in run.learner.transitions}

    lake = mr.MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"))
    assert collect_rewards(lake) == {0, 1}
    assert sorted(collect_rewards(lake.with_rewards(lake.rewards.round(9) * 6)))[-1] == pytest.approx(2)


@pytest.mark.parametrize("agent", [QLearning(PerVisit(), Linear(1, 0.2)), ReferenceQLearner])
def test_training_on_an_rdp_finds_the_optimal_policy(agent):
    maze = mr.domains.t_maze(2)
    run = mr.train(agent, maze, episodes=4000)
    assert mr.evaluate(maze, run.policy).value == pytest.approx(mr.solve(maze).value) == run.value
    assert maze.simulate(50, run.policy).returns().mean() == pytest.approx(run.value)


def test_training_on_an_infinite_horizon_rdp_finds_the_optimal_policy():
    rdp = mr.domains.cookie_pomdp().to_rdp(None)
    run = mr.train(RMax(200), rdp, steps=100_000, discount=0.9)
    assert mr.evaluate(rdp, run.policy, discount=0.9).value == pytest.approx(1.143965, abs=1e-6)


def test_training_in_an_environment_yields_an_optimal_greedy_policy():
    env = gymnasium.make("CliffWalking-v1")
    run = mr.train(QLearning(0.5), env, steps=15_000, discount=0.95)
    assert mr.evaluate(mr.MDP.from_gymnasium(env), run.policy, discount=0.95).value == pytest.approx(-9.733158)
    assert run.play(3) == (-13, 13, 1)
    assert (run.action(36), run.value_of(36)) == (0, pytest.approx(-9.733158, abs=1e-3))


def test_training_supports_tuple_observations():
    run = mr.train(QLearning(PerVisit(), 0.5), gymnasium.make("Blackjack-v1"), episodes=5000, discount=1)
    assert (run.action((20, 10, 0)), run.action((11, 10, 0))) == (0, 1)


SPACES = [
    spaces.Discrete(3, start=-1),
    spaces.MultiDiscrete([[2, 3]], start=[[5, -2]]),
    spaces.MultiBinary(3),
    spaces.Box(-1, 1, (2,), np.int8),
    spaces.Dict({"z": spaces.Discrete(2), "a": spaces.Tuple((spaces.MultiBinary(2), spaces.Discrete(2, start=7)))}),
]


@pytest.mark.parametrize("space", SPACES, ids=lambda space: type(space).__name__)
def test_discrete_spaces_are_enumerated_and_trainable(space):
    members = list(enumerate_space(space).iter_members())
    assert all(member in space for member in members)
    assert list(map(enumerate_space(space).get_member_index, members)) == list(range(enumerate_space(space).size))
    env = ScriptedEnv((members[-1], 1, True, False, {}), members[1], space, space)
    run = mr.train(QLearning(1, 1), env, steps=300, discount=0.5)
    assert run.q[1].min() == 1 == run.q.sum() / len(members)
    assert all(action in space for action in env.received_actions)


def test_run_in_an_mdp_can_be_pickled():
    run = mr.train(QLearning(), ROOMS.mdp, steps=30_000, **SETTINGS)
    assert pickle.loads(pickle.dumps(run)).play(20) == run.play(20)


@pytest.mark.parametrize("process", [ROOMS.mdp, ScriptedEnv((0, 0, False, False, {}))], ids=["model", "environment"])
def test_keyboard_interrupt_stops_training(process, request):
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores SIGINT
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous_handler))
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        mr.train_seeds(QLearning(), process, seeds=2, steps=10**13, discount=0.9)


class InvalidActionLearner(ReferenceQLearner):
    def act(self, state, time):
        return 6


@pytest.mark.parametrize(
    ("agent", "process", "settings", "message"),
    [
        (QLearning, ROOMS.mdp, {}, "agent must be an instance"),
        (lambda task: 3, ROOMS.mdp, {}, "with the methods"),
        (InvalidActionLearner, ROOMS.mdp, {}, "the learner chose 6"),
        (QLearning(), ROOMS, {}, "Pass its mdp"),
        (QLearning(), mr.domains.tiger(), {}, "to_rdp"),
        (QLearning(), ROOMS.mdp, {"episodes": 3}, "exactly one of steps= and episodes="),
        (QLearning(), ROOMS.mdp, {"steps": None, "episodes": 3}, "time_limit= is required"),
        (QLearning(), ROOMS.mdp, {"discount": None}, "discount= is required"),
        (QLearning(), ROOMS.mdp, {"steps": 10**9, "every": 1}, "increase every="),
        (QLearning(), ROOMS.mdp, {"potential": [1, 2]}, "68 values"),
        (QLearning(), ROOMS.mdp, {"potential": np.full(68, np.nan)}, "must be finite"),
        (QLearning(), ROOMS.mdp, {"invariant": True}, "requires potential="),
        (Sarsa(), ROOMS.mdp, {"potential": ROOMS.potential}, "off-policy"),
        (DelayedQ(), ROOMS.mdp, {"potential": ROOMS.potential}, "off-policy"),
        (RMax(), ROOMS.mdp, {"potential": ROOMS.potential, "invariant": True}, "not supported with RMax"),
        (RMax(), ROOMS.mdp, {"discount": 1}, "below 1"),
        (RMax(), ScriptedEnv(None), {}, "requires initial="),
        (QLearning(), mr.MDP.from_sparse(np.eye(1), [[0]]), {}, "starts in a terminal state"),
        (QLearning(), ScriptedEnv((2, 0, False, False, {})), {}, "2 is outside"),
        (QLearning(), ScriptedEnv((0, np.nan, False, False, {})), {}, "finite number"),
        (QLearning(1), ScriptedEnv((0, 1e308, False, False, {})), {}, "floating point"),
        (QLearning(), ScriptedEnv((0, 0, False, {})), {}, "truncated, info"),
        (QLearning(), ScriptedEnv(None, (0, 9), spaces.Tuple([spaces.Discrete(2)] * 2)), {}, r"\(0, 9\) is outside"),
        (QLearning(), ScriptedEnv(None, observation_space=spaces.Box(0, 1)), {}, "discrete observations"),
        (QLearning(), ScriptedEnv(None, observation_space=spaces.MultiBinary(40)), {}, "pairs"),
        (QLearning(), ScriptedEnv(None, action_space=spaces.Box(0, 1)), {}, "action space must be discrete"),
    ],
)
def test_invalid_training_input_raises(agent, process, settings, message):
    with pytest.raises(mr.MarkovrepError, match=message):
        mr.train(agent, process, **{"steps": 100, "discount": 0.9} | settings)


def test_run_in_an_environment_can_be_pickled():
    run = mr.train(QLearning(), gymnasium.make("Blackjack-v1"), steps=500, discount=1)
    assert pickle.loads(pickle.dumps(run)).play(20) == run.play(20)
    assert not run.policy.flags.writeable


def test_non_terminating_evaluation_episode_raises():
    with pytest.raises(mr.InputError, match="pass time_limit="):
        mr.train(QLearning(), ScriptedEnv((0, 0, False, False, {})), steps=9, discount=0.9).play(1)


def test_observations_mutated_in_place_are_copied():
    class InPlaceCounterEnv(ScriptedEnv):
        def step(self, action):
            self.initial_observation[0] += 1
            return self.initial_observation, 0, False, False, {}

    class RecordingLearner:
        def __init__(self, task):
            self.state_pairs = []
            self.best_action = lambda state: 0

        def act(self, state, time):
            return 0

        def update(self, state, action, reward, next_state, discount):
            self.state_pairs.append((*state, *next_state))

    run = mr.train(RecordingLearner, InPlaceCounterEnv(None, np.zeros(1), spaces.Box(0, 9)), steps=2, discount=0.9)
    assert run.learner.state_pairs == [(0, 1), (1, 2)]
