"""The command line."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import markovrep as mr
from markovrep.cli import main
from oracles.logs import create_cue_log, get_final_actions

CSV_HEADER = "episode,step,observation,action,reward\n"


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    """A function that runs a command line next to log.csv and returns (exit code, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)
    create_cue_log(100).write("log.csv")

    def run_command_line(command_line):
        exit_code = main(command_line.split())
        return exit_code, *capsys.readouterr()

    return run_command_line


def test_demo_subprocess_learns_near_optimal_policy(tmp_path):
    command = [sys.executable, "-m", "markovrep", "demo", "--json"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    document = json.loads(process.stdout)
    assert document["truth"]["policy"] > 0.95 * document["truth"]["optimum"]
    assert document["value"]["lower"] < document["truth"]["policy"] < document["value"]["upper"]
    assert process.stderr == ""


def test_show_reproduces_summary_of_saved_model(run_cli):
    exit_code, summary, _ = run_cli("learn log.csv -o model.mrep --report first.html")
    assert exit_code == 0
    assert "There is evidence of a gain" in summary
    assert get_final_actions(mr.load("model.mrep").policy) == [0, 1]
    assert run_cli("show model.mrep --report second.html") == (0, summary, "")
    assert "Would more data help" in Path("first.html").read_text(encoding="utf-8")


def test_options_are_passed_to_learner(run_cli):
    document = json.loads(run_cli("learn log.csv --json --method language --horizon 3 --discount 0.5 --observation")[1])
    assert (document["method"], document["horizon"], document["discount"]) == ("language", 3, 0.5)
    assert document["log"]["n_observations"] == 1


@pytest.mark.parametrize("bins", ["3", "observation=3"])
def test_continuous_observations_require_bins(run_cli, bins):
    observations = np.random.default_rng(0).normal(size=300)
    rows = (f"{episode},0,{observation},{episode % 2},1\n" for episode, observation in enumerate(observations))
    Path("log.csv").write_text(CSV_HEADER + "".join(rows))
    assert "--bins 5" in run_cli("learn log.csv")[2]
    assert json.loads(run_cli(f"learn log.csv --json --bins {bins}")[1])["log"]["n_observations"] == 3


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (CSV_HEADER + "1,0,a,b,NaN\n", "reward"),
        ("episode,step,observation,reward\n1,0,a,1\n", "action"),
        (CSV_HEADER + "1,0,a,b,1\n1,0,a,b,1\n", "step"),
        (CSV_HEADER + "1,0,a,b,1\n1,1,a,b,1,9,9\n", "line 3"),
        (CSV_HEADER, "no rows"),
        ("", "empty"),
    ],
)
def test_invalid_log_prints_one_error_and_writes_no_file(run_cli, content, expected_message):
    Path("log.csv").write_text(content)
    exit_code, stdout, stderr = run_cli("learn log.csv -o model.mrep --report report.html")
    assert (exit_code, stdout, stderr.count("\n")) == (1, "", 1)
    assert stderr.startswith("markovrep: error:")
    assert expected_message in stderr
    assert [path.name for path in Path().iterdir()] == ["log.csv"]


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("learn absent.csv", "absent.csv"),
        ("learn log.csv -o ./log.csv", "both the log and the output"),
        ("learn log.csv --report absent/page.html", "no such directory"),
        ("learn log.csv --delta 0.1", "has no setting 'delta'"),
        ("show log.csv", "not a markovrep model"),
        ("demo --episodes 0", "at least 1"),
    ],
)
def test_invalid_arguments_fail_without_modifying_log(run_cli, command_line, expected_message):
    original_bytes = Path("log.csv").read_bytes()
    exit_code, _, stderr = run_cli(command_line)
    assert (exit_code, Path("log.csv").read_bytes()) == (1, original_bytes)
    assert expected_message in stderr


def test_truncated_model_file_fails_without_writing_report(run_cli):
    run_cli("learn log.csv -o model.mrep")
    Path("model.mrep").write_bytes(Path("model.mrep").read_bytes()[:-30])
    exit_code, _, stderr = run_cli("show model.mrep --report report.html")
    assert exit_code == 1
    assert "truncated" in stderr
    assert not Path("report.html").exists()


def test_output_does_not_overwrite_reward_file(run_cli):
    Path("m.tra").write_text("mdp\n0 0 0 1\n")
    Path("r.trew").write_text("0 0 0 1\n")
    exit_code, _, stderr = run_cli("solve m.tra --discount 0.5 --rewards r.trew -o r.trew")
    assert (exit_code, Path("r.trew").read_text()) == (1, "0 0 0 1\n")
    assert "both the rewards and the output" in stderr
