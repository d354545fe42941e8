"""Public logs of human choices, two of which also record counterfactual rewards, and the HeartSteps trial."""

import json
import runpy
import sys
from pathlib import Path

import polars as pl
import pytest

import markovrep as mr
from markovrep.cli import main
from oracles.shared_data import SHARED_DATA_DIRECTORY, requires_shared_data

REPOSITORY_ROOT = Path(__file__).parents[2]
LOG_DIRECTORY = SHARED_DATA_DIRECTORY / "logs"
COLUMNS = {
    "episode": ["participant", "block_label"],
    "step": ["trial_block"],
    "observation": ["cor_option", "inc_option"],
    "action": ["choice"],
}

pytestmark = requires_shared_data


def read_choice_log(swapped):
    """Read the choice experiment. Column `best` is the optimal action: 1, or 0 for two of the pairs if `swapped`."""
    best = pl.when(swapped & (pl.col("cor_option") == 4)).then(0).otherwise(1)
    return pl.read_csv(LOG_DIRECTORY / "data_experiment.csv").with_columns(
        best=best,
        choice=pl.when(accuracy=1).then(best).otherwise(1 - best),
        reward=pl.when(accuracy=1).then("f_cor").otherwise("f_inc"),
    )


def replay_policy(policy, frame):
    """Assert that `policy` selects the optimal action in every row, and return its mean reward per step."""
    total = 0
    for _, episode in frame.sort("trial_block").group_by(COLUMNS["episode"]):
        agent = policy.agent()
        reward = None
        for row in episode.iter_rows(named=True):
            pair = row["cor_option"], row["inc_option"]
            action = agent.reset(pair) if reward is None else agent.step(pair, reward)
            assert action == row["best"]
            reward = row["f_cor"]
            total += reward
    return total / len(frame)


@pytest.mark.parametrize("swapped", [False, True])
def test_python_api_learns_optimal_choice_policy(swapped):
    frame = read_choice_log(swapped)
    result = mr.learn(mr.read_episodes(frame, **COLUMNS))
    mean_reward = replay_policy(result.policy, frame)
    assert mean_reward == pytest.approx(49.459, abs=1e-3)
    assert result.value.lower < 80 * mean_reward < result.value.upper
    assert result.value.logged.mean == pytest.approx(80 * 48.063, abs=1)
    assert result.value.beats_log
    assert "Memory is not needed" in result.summary()


@pytest.mark.parametrize("swapped", [False, True])
def test_command_line_learns_optimal_choice_policy(swapped, tmp_path, capsys):
    frame = read_choice_log(swapped)
    frame.write_csv(tmp_path / "log.csv")
    flags = [word for role, names in COLUMNS.items() for word in (f"--{role}", *names)]
    assert main(["learn", str(tmp_path / "log.csv"), *flags, "--seed", "1", "-o", str(tmp_path / "m"), "--json"]) == 0
    assert not json.loads(capsys.readouterr().out)["uses_memory"]
    assert replay_policy(mr.load(tmp_path / "m").policy, frame) > 49.3


@pytest.mark.parametrize("seed", [2, 3, 4, 7])
def test_insignificant_value_gap_selects_memoryless_policy(seed):
    frame = read_choice_log(False)
    policy = mr.learn(mr.read_episodes(frame, **COLUMNS), seed=seed).policy
    assert not policy.automaton.has_memory
    assert replay_policy(policy, frame) == pytest.approx(49.459, abs=1e-3)


def test_two_step_example_reports_no_significant_gain(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", str(LOG_DIRECTORY / "two-step-magic-carpet")])
    result = runpy.run_path(str(REPOSITORY_ROOT / "examples" / "two_step_task.py"), run_name="__main__")["result"]
    assert result.value.logged.mean == pytest.approx(2503 / 24)
    assert "no evidence of a gain" in capsys.readouterr().out


def test_heartsteps_yields_memoryless_policy_without_significant_gain():
    frame = pl.read_csv(SHARED_DATA_DIRECTORY / "trials" / "heartsteps.csv", infer_schema_length=None).with_columns(
        send=pl.col("send").fill_null(False), reward=(pl.col("jbsteps30.zero") + 0.5).log()
    )
    columns = {"episode": "user.index", "step": "decision.index", "observation": ["avail", "sugg.select.slot"]}
    result = mr.learn(mr.read_episodes(frame, action="send", **columns), effort=0.3)
    assert not result.value.beats_log
    assert not result.uses_memory
    assert result.likelihood.with_memory >= result.likelihood.without_memory
