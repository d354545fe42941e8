"""False positives on logs in which no action has an effect, and power on the same logs with an effect."""

import numpy as np
import pytest

import markovrep as mr
from markovrep.estimation import evaluator
from markovrep.estimation.evaluator import TargetPolicy
from markovrep.estimation.misspecification import is_misspecified
from markovrep.learning.automaton_statistics import AutomatonStatistics
from markovrep.learning.tabular.automaton_model import AutomatonModel
from markovrep.offline.evaluation import estimate_policy_value
from markovrep.planning.objective import Objective
from oracles.estimation import encode_episodes, fit_register_candidate


def sample_latent_rate_log(rng, shape=(500, 30), effect=0.0, adaptive=False):
    """Each episode has its own reward rate, with mean 0.25. Action 1 adds `effect` to it."""
    rates = rng.beta(1, 3, shape[0])
    actions = np.zeros(shape, int)
    rewards = np.zeros(shape)
    for step in range(shape[1]):
        mean_reward = (rewards.sum(1) + 0.25) / (step + 1)
        actions[:, step] = rng.random(shape[0]) < (0.1 + 0.8 * mean_reward if adaptive else 0.5)
        rewards[:, step] = rng.random(shape[0]) < rates + effect * actions[:, step]
    return mr.Episodes.from_arrays(None, actions, rewards, terminated=True)


def sample_confounded_log(rng, rates, observations=None):
    """`rates` is the probability of action 1, and also of a reward."""
    actions, rewards = rng.random((2, *rates.shape)) < rates
    return mr.Episodes.from_arrays(observations, actions.astype(int), rewards, terminated=True)


def sample_rare_observation_log(rng):
    observations = rng.integers(300, size=(500, 1))
    return sample_confounded_log(rng, 0.1 + 0.8 * observations / 299, observations)


def sample_new_action_log(rng):
    """Action 20 is introduced with probability 0.1 in the last 800 episodes, when all rewards are higher."""
    is_launched = np.arange(8000)[:, None] >= 7200
    actions = np.where(is_launched & (rng.random((8000, 1)) < 0.1), 20, rng.integers(20, size=(8000, 1)))
    return mr.Episodes.from_arrays(None, actions, rng.random((8000, 1)) < 0.1 + 0.4 * is_launched, terminated=True)


def sample_opposite_trends(rng):
    """The trends of two observations cancel in the overall frequencies."""
    observations = rng.integers(2, size=TREND.shape)
    return sample_confounded_log(rng, np.where(observations == (TREND > 0.5), 0.8, 0.2), observations)


TREND = np.linspace(0.1, 0.9, 3000)[:, None]
NULL_LOGS = {
    "latent rate": (sample_latent_rate_log, 7.5),
    "adaptive behavior": (lambda rng: sample_latent_rate_log(rng, adaptive=True), 7.5),
    "rare observations": (sample_rare_observation_log, 0.5),
    "trend over the log": (lambda rng: sample_confounded_log(rng, TREND), 0.5),
    "seasonality": (lambda rng: sample_confounded_log(rng, 0.5 + 0.35 * np.sin(TREND * 15 * np.pi - 1.5 * np.pi)), 0.5),
    "launch of a rare action": (sample_new_action_log, 0.14),
    "opposite trends": (sample_opposite_trends, 0.5),
    "trend within episodes": (lambda rng: sample_confounded_log(rng, np.tile(np.linspace(0.1, 0.9, 10), (200, 1))), 5),
}


@pytest.mark.parametrize("name", NULL_LOGS)
def test_null_effect_yields_no_significant_gain(name):
    sample_log, true_value = NULL_LOGS[name]
    values = [mr.learn(sample_log(np.random.default_rng(seed)), effort=0.2).value for seed in range(8)]
    assert sum(value.beats_log for value in values) <= 1
    assert sum(value.lower <= true_value <= value.upper for value in values) >= 7
    assert abs(np.mean([value.gain.mean for value in values])) < max(0.05 * true_value, 0.04)


def test_gain_is_unbiased_for_automaton_with_spurious_effects():
    """The automaton comes from another log, so only its insufficiency can bias the estimate."""
    objective = Objective(60)

    def sample_dataset(seed):
        return encode_episodes(sample_latent_rate_log(np.random.default_rng(seed), (600, 60)), objective)

    model = fit_register_candidate(sample_dataset(0), objective, effort=0.3).model
    assert model.statistics.reads_actions
    assert is_misspecified(model.statistics, objective)
    values = []
    for seed in range(1, 7):
        statistics = AutomatonStatistics.from_automaton(model.statistics.automaton, sample_dataset(seed))
        evaluation_model = AutomatonModel(statistics, objective)
        values.append(estimate_policy_value(TargetPolicy(model.policy), evaluation_model, objective))
    assert all(value.gain.upper > 5 for value in values)  # the model's own estimate
    assert not any(value.beats_log for value in values)
    assert abs(np.mean([value.gain.mean for value in values])) < 1


def test_summary_mentions_drift_only_if_detected():
    rng = np.random.default_rng(0)
    drifting, stationary = (mr.learn(sample_confounded_log(rng, rates)) for rates in (TREND, rng.permutation(TREND)))
    assert (drifting.value.has_drift, stationary.value.has_drift) == (True, False)
    assert ("drift" in str(drifting), "drift" in str(stationary)) == (True, False)


def test_effect_is_detected_despite_drift():
    rng = np.random.default_rng(0)
    actions = rng.random(TREND.shape) < TREND
    rewards = 3 * TREND + 0.5 * actions + rng.normal(0, 0.5, TREND.shape)
    value = mr.learn(mr.Episodes.from_arrays(None, actions.astype(int), rewards)).value
    assert value.beats_log
    assert value.gain.mean == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_small_effect_is_detected_under_latent_reward_rates(seed):
    result = mr.learn(sample_latent_rate_log(np.random.default_rng(seed), (2000, 20), effect=0.05), effort=0.3)
    assert not result.uses_memory
    assert result.policy.agent().reset() == 1
    assert result.value.beats_log
    assert result.value.gain.mean == pytest.approx(0.5, abs=0.15)
    assert result.value.assumed_lag in (1, None)
    assert ("effect over 1 step" in str(result)) == (result.value.assumed_lag == 1)


def test_effect_of_past_actions_is_retained_under_latent_reward_rates():
    """A switch of action after a reward, or a repeat after none, adds 0.3 to the rate."""
    rng = np.random.default_rng(0)
    actions = rng.integers(2, size=(1000, 20))
    rewards = np.zeros((1000, 20))
    rates = 0.7 * rng.beta(1, 3, 1000)
    for step in range(1, 20):
        is_optimal = (actions[:, step] != actions[:, step - 1]) == rewards[:, step - 1]
        rewards[:, step] = rng.random(1000) < rates + 0.3 * is_optimal
    result = mr.learn(mr.Episodes.from_arrays(None, actions, rewards, terminated=True), effort=0.3)
    assert result._analysis.model.statistics.reads_actions
    assert result.value.beats_log
    assert result.value.gain.mean == pytest.approx(19 * 0.15, rel=0.2)


def test_delayed_cost_outweighs_immediate_reward():
    """Action 1 adds 1 to the immediate reward, and -3 to the reward two steps later."""

    class ConstantPolicy:
        start = staticmethod(lambda observation: 0)
        action = staticmethod(lambda memory: 1)
        update = staticmethod(lambda memory, action, observation, reward: 0)

    rng = np.random.default_rng(0)
    actions = rng.integers(2, size=(1000, 8))
    rewards = actions - 3 * np.pad(actions, ((0, 0), (2, 0)))[:, :-2] + rng.normal(size=actions.shape)
    value = mr.evaluate_offline(ConstantPolicy(), mr.Episodes.from_arrays(None, actions, rewards), effort=0.3)
    assert value.gain.upper < 0
    assert value.gain.mean == pytest.approx((8 - 3 * 6) / 2, abs=0.6)


def test_marginal_gain_is_confirmed_by_relearning_without_each_fold(monkeypatch):
    rng = np.random.default_rng(0)
    cues = np.arange(400)[:, None] % 2
    actions = rng.integers(2, size=(400, 4))
    rewards = (np.arange(4) == 3) * (rng.random((400, 4)) < np.where(actions == cues, 0.9, 0.1))
    episodes = mr.Episodes.from_arrays(np.hstack([cues, np.full((400, 4), 2)]), actions, rewards)
    objective = Objective(4)
    model = fit_register_candidate(encode_episodes(episodes), objective).model
    training_sizes = []

    def estimate_with_relearning(max_states):
        def learn_without_fold(dataset):
            training_sizes.append(dataset.episode_statistics.n_episodes)
            policy = fit_register_candidate(dataset, objective, max_states=max_states).model.policy
            return policy, fit_register_candidate(dataset, objective).model

        target = TargetPolicy(
            model.policy, lambda fold: model.refit_without_fold(fold).policy, relearn=learn_without_fold
        )
        return estimate_policy_value(target, model, objective)

    assert estimate_with_relearning(1).beats_log
    assert not training_sizes
    monkeypatch.setattr(evaluator, "DECISIVE_MARGIN_FACTOR", 1e9)
    assert estimate_with_relearning(None).beats_log
    assert not estimate_with_relearning(1).beats_log
    assert training_sizes == [320] * 10


def test_interval_covers_value_with_out_of_support_observations():
    rng = np.random.default_rng(0)
    identifiers = rng.integers(10**6, size=(1000, 1))
    actions = rng.integers(2, size=(1000, 1))
    result = mr.learn(mr.Episodes.from_arrays(identifiers, actions, rng.random((1000, 1)) < 0.2 + 0.5 * actions))
    assert result.value.lower <= 0.2 + 0.5 * result.policy.agent().reset(-1) <= result.value.upper


def test_earlier_terminal_reward_yields_no_gain():
    """Action 1 ends the episode sooner, and every episode ends with a reward that no action affects."""
    values = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        actions = rng.integers(2, size=(500, 80))
        lengths = (rng.random(actions.shape) < 0.1 + 0.4 * actions).argmax(1) + 1
        rewards = (np.arange(80) == lengths[:, None] - 1) * (rng.random((500, 1)) < 0.7)
        episodes = mr.Episodes.from_arrays(None, actions, rewards, lengths=lengths, terminated=True)
        values.append(mr.learn(episodes, effort=0.2).value)
    assert not any(value.beats_log for value in values)
    assert abs(np.mean([value.gain.mean for value in values])) < 0.05
