"""Policies and results of `learn`, including on edge-case logs."""

import pickle

import numpy as np
import pytest

import markovrep as mr
from markovrep.learning import METHODS
from oracles.logs import create_cue_log, get_final_actions
from oracles.reference_rdps import create_random_reference_rdp, parametrize_seeds

EDGE_CASE_LOGS = {
    "one step": [[("a", 2, 1.0)]],
    "one episode": [[("a", 0, 1.0), ("b", 2, 0.0), ("a", 3, 5.0), ("c",)]],
    "empty episodes": [[("a",)], [("b", 3, 1.0), ("a",)], [("c",)], [("b", 2, 0.0)]],
    "unequal lengths": [[("a", 0, 1.0)], [("a", 2, -1.0)] * 70],
    "no final observations": [[("a", action, float(action))] for action in (0, 2, 3)] * 9,
    "equal rewards": [[("a", action, 0.0), ("b", action, 0.0), ("a",)] for action in (0, 2, 3)] * 9,
    "one action": [[(None, 3, 1e9), (None, 3, -1e9)]] * 30,
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("terminated", [None, True])
@pytest.mark.parametrize("name", EDGE_CASE_LOGS)
def test_edge_case_logs_yield_policy_defined_on_all_histories(name, terminated, method, tmp_path):
    episodes = mr.Episodes.from_steps(EDGE_CASE_LOGS[name], terminated)
    result = mr.learn(episodes, method)
    agent = result.policy.agent()
    actions = [agent.reset("new"), *(agent.step(observation, 7.0) for observation in ["a", "b", "new", "c"] * 30)]
    assert set(actions) <= set(episodes.action_labels)
    assert result.value.lower <= result.value.mean <= result.value.upper
    result.report(tmp_path / "report.html")
    assert "nan" not in result.summary()


@parametrize_seeds(25)
def test_large_sample_yields_near_optimal_policy(seed):
    rdp = create_random_reference_rdp(seed).to_rdp()
    if not rdp.available.all():
        return
    result = mr.learn(rdp.simulate(20_000, seed=seed), horizon=rdp.horizon)
    true_value = mr.evaluate(rdp, result.policy).value
    assert true_value > mr.solve(rdp).value - 0.1
    assert result.value.mean == pytest.approx(true_value, abs=0.2)


def create_stopping_log(terminated):
    """Action "stop" has reward 2 and is the last of its episode. Action "go" has reward 1."""
    steps = [[("on", "go", 1.0)] * go_count + [("on", "stop", 2.0), ("on",)] for go_count in range(4)]
    steps.append([("on", "go", 1.0)] * 5 + [("on",)])
    return mr.Episodes.from_steps(steps * 20, None if terminated is None else terminated * 20)


@pytest.mark.parametrize(
    ("terminated", "expected_action", "expected_value", "note_count"),
    [([True] * 4 + [False], "go", 6, 0), ([False] * 5, "stop", 10, 0), (None, "go", 6, 1)],
)
def test_termination_zeroes_future_value_and_truncation_does_not(
    terminated, expected_action, expected_value, note_count
):
    result = mr.learn(create_stopping_log(terminated))
    assert result.policy.agent().reset("on") == expected_action
    assert result.value.mean == pytest.approx(expected_value, abs=0.1)
    assert sum("count as terminated" in note for note in result.notes) == note_count


def test_random_truncation_is_not_inferred_as_termination():
    rng = np.random.default_rng(0)
    actions = rng.integers(2, size=(400, 8))
    lengths = rng.integers(1, 9, size=400)
    result = mr.learn(mr.Episodes.from_arrays(None, actions, actions, lengths))
    assert result.value.mean == pytest.approx(8, abs=0.05)
    assert result.value.logged.mean == pytest.approx(4, abs=0.3)


def test_action_is_unavailable_for_observation_without_support():
    steps = [[("shop", "sell", 9.0), ("home", "rest", -1.0), ("home", "cook", -2.0), ("shop",)]] * 30
    policy = mr.learn(mr.Episodes.from_steps(steps)).policy
    assert policy.action(policy.update(policy.start("shop"), "sell", "home", 9.0)) != "sell"


@pytest.mark.parametrize("method", ["auto", "adact-h"])
def test_pooled_observations_keep_separate_action_masks(method):
    rng = np.random.default_rng(0)
    observations = rng.integers(6, size=(100, 5))
    selects_action_2 = (observations[:, :4] < 5) & (rng.random((100, 4)) < 0.33)
    actions = np.where(selects_action_2, 2, rng.integers(2, size=(100, 4)))
    agent = mr.learn(mr.Episodes.from_arrays(observations, actions, actions == 2), method).policy.agent()
    assert agent.reset(5) != 2
    assert agent.reset(0) == 2 or method != "auto"


def test_termination_inference_separates_terminal_action_from_random_truncation():
    rng = np.random.default_rng(0)
    is_terminal_action = rng.random((2000, 10)) < 0.15
    untruncated_lengths = np.where(is_terminal_action.any(1), is_terminal_action.argmax(1) + 1, 10)
    lengths = np.minimum(rng.integers(1, 11, size=2000), untruncated_lengths)
    result = mr.learn(mr.Episodes.from_arrays(None, is_terminal_action, 1 + 2 * is_terminal_action, lengths))
    assert result.value.mean == pytest.approx(12, abs=0.3)
    assert [("terminated. " in note, "count as truncated" in note) for note in result.notes] == [
        (True, False),
        (False, True),
    ]


def test_horizon_and_discount_determine_first_action():
    def get_outcomes(state, action):
        if action == "take":
            return [(1.0, 0, 0, 1.0)]
        next_state = (state + 1) % 3
        return [(1.0, next_state, next_state, 6.0 if state == 2 else 0.0)]

    episodes = mr.RDP.explore([(1.0, 0, 0)], get_outcomes, ("take", "wait"), 6).simulate(300)
    objectives = [{}, {"horizon": 2}, {"discount": 0.2}, {"discount": 0.9}]
    first_actions = [mr.learn(episodes, **objective).policy.agent().reset(0) for objective in objectives]
    assert first_actions == ["wait", "take", "take", "wait"]


def test_policy_uses_first_step_action_past_horizon():
    actions = np.random.default_rng(0).integers(2, size=(200, 3))
    agent = mr.learn(mr.Episodes.from_arrays(None, actions, actions == [1, 0, 0])).policy.agent()
    assert [agent.reset(), *(agent.step(reward=1) for _ in range(4))] == [1, 0, 0, 1, 1]


def test_memory_that_only_predicts_behavior_policy_is_dropped():
    actions = (np.random.default_rng(0).random((100, 12)) < 0.1).cumsum(1) % 2
    episodes = mr.Episodes.from_arrays(None, actions, actions)
    result = mr.learn(episodes)
    assert mr.learn_automaton(episodes).has_memory
    assert not result.uses_memory
    assert "Memory is not needed" in result.summary()


def test_result_round_trips_through_pickle():
    result = pickle.loads(pickle.dumps(mr.learn(create_cue_log(100))))
    assert get_final_actions(result.policy) == [0, 1]
    assert result.value.beats_log


def test_state_summaries_are_consistent_with_automaton():
    episodes = create_cue_log(400)
    result = mr.learn(episodes)
    assert sum(state.visits for state in result.states) == episodes.n_steps
    for state in result.states:
        assert sum(prediction.n_logged for prediction in state.predictions) == state.visits
        for history in state.histories:
            current_state = result.automaton.start(history[0])
            for action, observation in zip(history[1::2], history[2::2], strict=True):
                current_state = result.automaton.step(current_state, action, observation)
            assert current_state == state.number
    assert [min(map(len, state.histories)) for state in result.states].count(1) == 2


def test_cue_memory_improves_held_out_likelihood_by_one_bit_per_episode():
    likelihood = mr.learn(create_cue_log(2000)).likelihood
    assert likelihood.n_steps == 400 * 4
    assert likelihood.with_memory == pytest.approx(0, abs=0.01)
    assert likelihood.without_memory == pytest.approx(-np.log(2) / 4, abs=0.01)


@pytest.mark.parametrize(("episode_count", "would_help"), [(20, True), (3000, False)])
def test_learning_curve_reports_whether_more_data_would_help(episode_count, would_help):
    curve = mr.learn(create_cue_log(episode_count)).learning_curve
    assert curve.more_data_would_help == would_help
    assert curve.points[-1].n_episodes == 0.8 * episode_count


@pytest.mark.parametrize("keywords", [{"horizn": None}, {"name": "x"}, {"observations": "x"}])
def test_unknown_keyword_raises_and_lists_the_known_ones(keywords):
    with pytest.raises(mr.InputError, match=rf"no setting '{next(iter(keywords))}'.* horizon, .* observation, "):
        mr.learn("log.csv", **keywords)
