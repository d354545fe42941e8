"""The built-in agents, compared with reference update rules and with optimal values."""

from itertools import pairwise

import gymnasium
import numpy as np
import pytest

import markovrep as mr
from markovrep.agents import DelayedQ, DoubleQ, Exponential, Linear, PerVisit, QLearning, RMax, Sarsa
from markovrep.integrations.envs import MdpEnv
from oracles import learners, sparse_mdps
from oracles.learners import ScriptedEnv, StepRecorder
from oracles.reference_rdps import parametrize_seeds

AGENTS = [QLearning(), DoubleQ(), Sarsa(), DelayedQ(5, 1e-4, 20), RMax(5, initial=20)]
parametrize_agents = pytest.mark.parametrize("agent", AGENTS, ids=lambda agent: type(agent).__name__)


def train_and_record_steps(agent, seed):
    mdp = mr.MDP.from_sparse(
        *sparse_mdps.create_random_model(seed, 12, 3, absorbing_probability=0.15), initial=np.full(12, 1 / 12)
    )
    env = StepRecorder(gymnasium.wrappers.TimeLimit(MdpEnv(mdp), 9))
    return mr.train(agent, env, steps=1500, discount=0.9, seed=seed).q, env.steps


@pytest.mark.parametrize(
    ("alpha", "expected"),
    [
        (0.3, lambda time, visits: 0.3),
        (Linear(0.5, 0.1), lambda time, visits: 0.5 - 0.4 * time / 1500),
        (Linear(0.5, 0.1, 400), lambda time, visits: 0.5 - 0.4 * min(time / 400, 1)),
        (Exponential(0.5, 0.05, 1000), lambda time, visits: 0.5 * 0.1 ** min(time / 1000, 1)),
        (PerVisit(0.6, 0.9), lambda time, visits: 0.9 / visits**0.6),
    ],
)
def test_q_learning_matches_reference_for_each_step_size_schedule(alpha, expected):
    q, steps = train_and_record_steps(QLearning(alpha, 0.3), 5)
    assert q == pytest.approx(learners.run_q_learning(steps, q.shape, 0.9, expected), abs=1e-9)


@parametrize_seeds(8)
def test_delayed_q_matches_reference(seed):
    q, steps = train_and_record_steps(DelayedQ(3, 0.2, 25), seed)
    assert q == pytest.approx(learners.run_delayed_q(steps, q.shape, 0.9, 3, 0.2, 25.0))


@parametrize_seeds(8)
def test_r_max_values_solve_the_empirical_model(seed):
    q, steps = train_and_record_steps(RMax(4, 1e-9, 25), seed)
    assert q == pytest.approx(learners.run_r_max(steps, q.shape, 0.9, 4, 25.0), abs=1e-7)


def test_sarsa_bootstraps_from_the_next_action_taken():
    env = StepRecorder(MdpEnv(mr.MDP.from_sparse(*sparse_mdps.create_random_model(1, 6, 3))))
    actual = mr.train(Sarsa(0.5, 0.5), env, steps=400, discount=0.9).q.copy()
    expected = np.zeros((6, 3))
    for (state, action, reward, next_state, *_), (_, next_action, *_) in pairwise(env.steps):
        expected[state, action] += 0.5 * (reward + 0.9 * expected[next_state, next_action] - expected[state, action])
    last_pair = env.steps[-1][:2]  # its next action was not recorded
    actual[last_pair] = expected[last_pair]
    assert actual == pytest.approx(expected)


def test_double_q_avoids_maximization_bias():
    def get_outcomes(state, action):
        if state == "start":
            return [(1, "gamble", 0)]
        if state == "gamble":
            return [(0.5, "won", 0), (0.5, "lost", 0)]
        return [(1, mr.END, 1 if state == "won" else -1)]

    def estimate_initial_value(agent):
        runs = mr.train_seeds(agent, mdp, seeds=30, steps=20_000, discount=1)
        return np.mean([run.q[0].mean() for run in runs])

    mdp = mr.MDP.explore("start", get_outcomes, range(8))
    assert estimate_initial_value(QLearning(0.2, 1)) > 0.3
    assert abs(estimate_initial_value(DoubleQ(0.2, 1))) < 0.1


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "agent",
    [
        QLearning(PerVisit(), 0.5),
        DoubleQ(PerVisit(), 0.5),
        Sarsa(Exponential(0.1, 0.001), Linear(0.5, 0, 900_000)),
        DelayedQ(1500, 0.005),
        RMax(5000),
    ],
    ids=lambda agent: type(agent).__name__,
)
def test_agent_converges_to_optimal_values_on_random_mdps(agent, seed):
    model = sparse_mdps.create_random_model(seed, 8, 3, absorbing_probability=0.1, mask_probability=0.2)
    mdp = mr.MDP.from_sparse(*model)
    optimal_values = sparse_mdps.compute_optimal_values(model, 0.8)
    run = mr.train(agent, mdp, steps=1_000_000, discount=0.8, time_limit=5, seed=seed)
    assert sparse_mdps.compute_policy_values(model, run.policy, 0.8) == pytest.approx(optimal_values, abs=0.05)
    assert run.q.max(1)[~mdp.terminal] == pytest.approx(optimal_values[~mdp.terminal], abs=0.2)


def test_action_frequencies_match_epsilon_with_uniform_tie_breaking():
    def measure_action_frequencies(epsilon, reward):
        env = ScriptedEnv((0, reward, True, False, {}), action_space=gymnasium.spaces.Discrete(4))
        mr.train(QLearning(1e-6 if reward else 0.1, epsilon), env, steps=8000, discount=0.9)
        return np.sort(np.bincount(env.received_actions)) / 8000

    assert measure_action_frequencies(0, 0) == pytest.approx([0.25] * 4, abs=0.02)
    assert measure_action_frequencies(0.4, 1) == pytest.approx([0.1, 0.1, 0.1, 0.7], abs=0.02)
    assert measure_action_frequencies(Linear(1, 0), 1)[0] == pytest.approx(0.125, abs=0.02)


@parametrize_agents
@pytest.mark.parametrize(
    ("terminated", "truncated", "expected"), [(True, False, 1), (True, True, 1), (False, True, 10)]
)
def test_only_termination_disables_bootstrapping_in_an_environment(agent, terminated, truncated, expected):
    run = mr.train(agent, ScriptedEnv((0, 1, terminated, truncated, {})), steps=5000, discount=0.9)
    assert run.q[0, 0] == pytest.approx(expected, abs=0.01)


@parametrize_agents
def test_only_termination_disables_bootstrapping_in_an_mdp(agent):
    def learn_initial_value(next_state):
        mdp = mr.MDP.explore(0, lambda state, _: [(1, next_state, 0 if state else 2)], ["go"])
        return mr.train(agent, mdp, steps=5000, discount=0.9, time_limit=1).q[0, 0]

    assert list(map(learn_initial_value, [0, 1, mr.END])) == pytest.approx([20, 2, 2], abs=0.01)


@pytest.mark.parametrize("agent", [QLearning(0.5), DelayedQ(), RMax()], ids=lambda agent: type(agent).__name__)
def test_default_settings_solve_an_mdp_with_negative_rewards(agent):
    mdp = mr.MDP.from_gymnasium(gymnasium.make("CliffWalking-v1"))
    assert mr.train(agent, mdp, steps=200_000, discount=0.95).value == pytest.approx(-9.733158, abs=1e-6)


@pytest.mark.parametrize(
    "construct",
    [
        lambda: QLearning(alpha=2),
        lambda: QLearning(epsilon=PerVisit()),
        lambda: Sarsa(initial=float("inf")),
        lambda: DelayedQ(0),
        lambda: RMax(margin=0),
        lambda: Exponential(1, 0),
        lambda: Linear(1, 0, 0.5),
    ],
)
def test_invalid_hyperparameters_raise(construct):
    with pytest.raises(mr.InputError, match="must be"):
        construct()


def test_subclass_trains_with_the_algorithm_of_its_base_class():
    class CustomSarsa(Sarsa):
        pass

    subclass_q, _ = train_and_record_steps(CustomSarsa(), 0)
    assert np.array_equal(subclass_q, train_and_record_steps(Sarsa(), 0)[0])
    assert not np.array_equal(subclass_q, train_and_record_steps(QLearning(), 0)[0])
