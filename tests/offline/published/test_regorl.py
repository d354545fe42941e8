"""RegORL (Algorithm 6.1) and its offline MDP solvers."""

import math

import numpy as np
import pytest

import markovrep as mr
from markovrep.learning.state_merging.families import AdactFamily
from markovrep.offline import VILCB, PlugIn, SubsampledVILCB
from oracles.logs import create_cue_log, get_final_actions


@pytest.mark.parametrize("solver", ["subsampled-vi-lcb", "vi-lcb", "plug-in"])
def test_each_solver_finds_optimal_policy(solver):
    result = mr.regorl(create_cue_log(400_000, terminal_rewards=(-3.0, 2.0)), 0.1, 0.1, solver=solver)
    assert get_final_actions(result.policy) == [0, 1]
    assert result.value.lower <= 2 <= result.value.upper < 2.1


@pytest.mark.parametrize(("state_bound", "expected_bound"), [(None, 2 * 8**4), (20, 20)])
def test_episodes_and_failure_probability_are_split_between_learner_and_solver(
    monkeypatch, state_bound, expected_bound
):
    calls = []
    merge_states = AdactFamily.merge_states

    def record_merge_call(self, dataset, options, log_delta):
        calls.append((dataset.episode_statistics.n_episodes, log_delta))
        return merge_states(self, dataset, options, log_delta)

    def record_solver_call(episodes, epsilon, delta):
        calls.append((len(episodes), epsilon, delta))
        return {}

    monkeypatch.setattr(AdactFamily, "merge_states", record_merge_call)
    result = mr.regorl(create_cue_log(101), 0.3, 0.2, solver=record_solver_call, state_bound=state_bound)
    assert calls == [(51, pytest.approx(math.log(0.2 / (4 * 2 * 4 * expected_bound)))), (50, 0.3, 0.1)]
    assert "too little data" in result.summary()


def create_bandit_log(counts, means):
    steps = [
        [(0, arm, float(index < mean * count))]
        for arm, (count, mean) in enumerate(zip(counts, means, strict=True))
        for index in range(count)
    ]
    return mr.Episodes.from_steps(steps)


def test_pessimism_prefers_well_covered_action():
    episodes = create_bandit_log((2000, 20), (0.6, 0.9))
    assert [solver(episodes, 0.1, 0.1) for solver in (PlugIn(), VILCB(), VILCB(c=0.1))] == [{0: 1}, {0: 0}, {0: 1}]


def test_subsample_size_matches_published_formula():
    episodes = create_bandit_log((3000, 3000), (0.2, 0.9))
    expected_count = int(3000 - 10 * math.sqrt(3000 * math.log(1 / 0.1)))
    assert SubsampledVILCB()._select_samples(episodes, 0.1).sum() == expected_count
    assert SubsampledVILCB()(episodes[:100], 0.1, 0.1) == {}


def test_terminal_value_is_zero_under_reward_rescaling():
    steps = [[(0, "quit", -1.5), (1,)], [(0, "stay", -1.0), (1, "stay", -1.0), (2,)]]
    assert PlugIn()(mr.Episodes.from_steps(steps, np.array([True, False])), 0.1, 0.1)[0] == "quit"


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"solver": "best"}, "solver must be one of"),
        ({"solver": lambda *_: [0]}, "must return a dict"),
        ({"solver": lambda *_: {0: "jump"}}, "not an action of the log"),
        ({"method": "auto"}, "published"),
    ],
)
def test_invalid_arguments_raise_input_error(keywords, message):
    with pytest.raises(mr.InputError, match=message):
        mr.regorl(create_cue_log(10), 0.1, 0.1, **keywords)
