"""Long episodes, termination at a fixed step, and bounds on the confidence interval."""

import tracemalloc

import numpy as np
import polars as pl
import pytest

import markovrep as mr
from markovrep import domains
from markovrep.estimation.model_evaluation import evaluate_in_model
from markovrep.learning.automaton_statistics import AutomatonStatistics
from markovrep.learning.clusters import Clusters
from markovrep.planning.objective import Objective
from oracles.estimation import convert_to_sparse, encode_episodes, fit_register_candidate


def sum_discounts(discount, step_count):
    return (1 - discount**step_count) / (1 - discount)


@pytest.mark.parametrize(("length", "discount"), [(300, 0.99), (10, 0.99), (129, 0.999), (2100, 0.999), (200, 0.9)])
def test_discounted_return_ends_at_the_time_limit(length, discount):
    actions = np.tile(np.arange(length) % 2, (20, 1))
    episodes = mr.Episodes.from_arrays(None, actions, np.ones(actions.shape), terminated=True)
    result = mr.learn(episodes, discount=discount, effort=0.1)
    assert result.objective == Objective(None, discount)
    for value in (result.value, mr.evaluate_offline(result.policy, episodes, discount=discount, effort=0.1)):
        assert (value.mean, value.logged.mean) == pytest.approx([sum_discounts(discount, length)] * 2, rel=2e-4)
        assert not value.beats_log


@pytest.mark.parametrize("scenario", ["early terminations", "one group terminates"])
def test_fixed_step_termination_combines_with_early_termination_and_truncation(scenario):
    rng = np.random.default_rng(0)
    if scenario == "early terminations":
        lengths = np.minimum(rng.geometric(0.003, 400), 150)
        terminated = True
        expected = sum_discounts(0.99 * 0.997, 150)
    else:
        lengths = np.tile([140, 200], 200)
        terminated = np.tile([True, False], 200)
        expected = (sum_discounts(0.99, 140) + 100) / 2
    episodes = mr.Episodes.from_arrays(
        None, np.zeros((400, 200)), np.ones((400, 200)), lengths=lengths, terminated=terminated
    )
    value = mr.learn(episodes, discount=0.99, effort=0.1).value
    assert value.lower <= expected <= value.upper
    assert value.mean == pytest.approx(expected, rel=0.04)


def test_done_flag_at_time_limit_raises_for_longer_horizon():
    rows = np.arange(400)
    frame = pl.DataFrame({"episode": rows // 20, "action": 0, "reward": 1.0, "done": rows % 20 == 19})
    with pytest.raises(mr.InputError, match=r"reaches step 20.*terminated=.*time_limit=20"):
        mr.learn(mr.read_episodes(frame), discount=0.9)
    assert mr.learn(mr.read_episodes(frame)).value.mean == pytest.approx(20)
    assert mr.learn(mr.read_episodes(frame, time_limit=20), discount=0.9).value.mean == pytest.approx(10)
    result = mr.learn(mr.read_episodes(frame, terminated="done"), discount=0.9)
    assert result.value.mean == pytest.approx(sum_discounts(0.9, 20))


@pytest.mark.parametrize("switch_step", [100, 135])
def test_optimal_action_switch_at_late_step_is_learned(switch_step):
    rng = np.random.default_rng(0)
    actions = rng.integers(2, size=(400, 150))
    optimal_actions = np.arange(150) >= switch_step
    rewards = rng.random(actions.shape) < np.where(actions == optimal_actions, 0.8, 0.2)
    result = mr.learn(mr.Episodes.from_arrays(None, actions, rewards, terminated=True), effort=0.3)
    agent = result.policy.agent()
    assert result.automaton.n_states == 1
    assert [agent.reset(), *(agent.step(reward=0) for _ in range(149))] == optimal_actions.tolist()
    assert result.value.lower <= 120 <= result.value.upper < 124


def test_interval_covers_rewards_that_start_at_step_2000():
    actions = np.random.default_rng(0).integers(2, size=(30, 2500))
    rewards = np.tile(np.arange(2500) >= 2000, (30, 1))
    value = mr.learn(mr.Episodes.from_arrays(None, actions, rewards), effort=0.1).value
    assert value.mean == pytest.approx(500, abs=1)
    assert 400 < value.lower <= 500 <= value.upper < 600


@pytest.mark.parametrize("objective", [Objective(7), Objective(1999), Objective(6000), Objective(6000, 0.9995)])
@pytest.mark.parametrize("name", ["slow", "cheese"])
def test_model_evaluation_matches_exact_value_at_any_horizon(name, objective):
    def get_outcomes(state, action):
        return [(0.999, state, state, float(state)), (0.001, 1, 1, float(state))]

    rdp = mr.RDP.explore([(1.0, 0, 0)], get_outcomes, [0], 50) if name == "slow" else domains.cheese()
    result = mr.learn(rdp.simulate(2000), discount=0.9, effort=0.1)
    model = AutomatonStatistics.from_automaton(result.automaton, encode_episodes(rdp.simulate(2000))).model
    mdp = convert_to_sparse(model)
    exact = mr.solve(mdp, horizon=objective.horizon, discount=objective.discount)
    policy = mr.Policy(result.automaton, exact.schedule.extend_past_horizon())
    evaluation = evaluate_in_model(model, policy, objective)
    assert evaluation.value == pytest.approx(exact.value, rel=1e-7)
    assert evaluation.occupancy.sum() == pytest.approx(objective.total_weight)


@pytest.mark.parametrize("reward", [0, 5, -2])
def test_constant_rewards_yield_nondegenerate_interval(reward):
    actions = np.random.default_rng(0).integers(2, size=(100, 5))
    result = mr.learn(mr.Episodes.from_arrays(None, actions, np.full(actions.shape, reward)))
    for estimate in (result.value, result.value.logged):
        assert estimate.lower + 0.02 < 5 * reward < estimate.upper - 0.02
        assert estimate.mean == pytest.approx(5 * reward)
    assert not result.value.beats_log
    assert f"Every logged reward is {reward}" in str(result)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-1, 1)])
def test_terminal_reward_bounds_the_interval(low, high):
    rng = np.random.default_rng(0)
    lengths = rng.geometric(0.2, 150).clip(max=30)
    rewards = (np.arange(30) == lengths[:, None] - 1) * rng.choice([low, high], (150, 1), p=[0.2, 0.8])
    observations = rng.integers(100, size=(150, 30))
    actions = rng.integers(8, size=(150, 30))
    episodes = mr.Episodes.from_arrays(observations, actions, rewards, lengths=lengths, terminated=True)
    value = mr.learn(episodes, effort=0.1).value
    assert low <= value.lower <= 0.8 * high + 0.2 * low <= value.upper <= high


@pytest.mark.parametrize("depends_on_step", [False, True])
def test_one_missing_step_barely_widens_the_logged_interval(depends_on_step):
    rng = np.random.default_rng(0)
    rates = rng.uniform(0.1, 0.9, 100) if depends_on_step else 0.5
    rewards = 1.0 * (rng.random((30, 100)) < rates)
    lengths = np.where(np.arange(30) % 3, 100, 99)
    episodes = mr.Episodes.from_arrays(None, rng.integers(2, size=(30, 100)), rewards, lengths)
    logged = mr.learn(episodes, effort=0.2).value.logged
    assert logged.mean == pytest.approx(rewards.sum(1).mean(), abs=0.5)
    assert logged.upper - logged.lower < 6


def test_unique_observations_with_many_actions_take_linear_memory():
    rng = np.random.default_rng(0)
    shape = 2000, 10
    timestamps = np.arange(np.prod(shape)).reshape(shape)
    episodes = mr.Episodes.from_arrays(timestamps, rng.integers(500, size=shape), rng.random(shape) < 0.3)
    tracemalloc.start()
    value = mr.learn(episodes, effort=0.1).value
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 4 * 8 * timestamps.size * 500
    assert value.lower <= 3 <= value.upper


@pytest.mark.parametrize("shape", [(300, 3), (3, 200)])
def test_training_data_of_each_fold_matches_fold_counts(shape):
    rng = np.random.default_rng(0)
    observations = rng.integers(3, size=(shape[0], shape[1] + 1))
    episodes = mr.Episodes.from_arrays(observations, rng.integers(2, size=shape), rng.integers(2, size=shape))
    candidate = fit_register_candidate(encode_episodes(episodes), Objective(None, 0.9), effort=0.05, max_states=3)
    statistics = candidate.model.statistics
    clusters = Clusters.from_dataset(statistics.dataset)
    assert len(statistics.training_folds) == 5
    for fold, training in enumerate(statistics.training_folds):
        counts = [
            np.bincount(entries.observations * 100 + entries.transition_codes, entries.counts, 300)
            for entries in (clusters.select_training_data(fold).count_transitions(None), training.transition_counts)
        ]
        assert counts[0].tolist() == counts[1].tolist()
