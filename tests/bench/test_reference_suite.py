"""The reference benchmark suite runs from a copy of bench/, and its exact values match its simulation."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

BENCH_DIRECTORY = Path(__file__).parents[2] / "bench"


@pytest.fixture
def run_suite(tmp_path):
    """Return a function that runs reference.py in a copy of bench/ that has no sibling directories."""
    bench_copy = shutil.copytree(BENCH_DIRECTORY, tmp_path / "bench")

    def run_script(*arguments):
        command = [sys.executable, bench_copy / "reference.py", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run_script


def test_small_part_reports_required_episodes(run_suite):
    process = run_suite("small", "oracle", "t-maze-10")
    assert process.returncode == 0, process.stderr
    assert process.stdout.split()[:2] == ["t-maze-10", "25"]


def test_clinical_part_names_missing_data_files(run_suite, tmp_path):
    (tmp_path / "icu-sepsis.npz").touch()
    process = run_suite("clinical", "--data-directory", tmp_path)
    assert process.returncode == 1
    assert f"(not found in '{tmp_path}'): sepsis-diabetes.npz." in process.stderr


@pytest.mark.parametrize("name", ["tiger-6", "cheese-6", "key-door"])
def test_exact_behavior_value_matches_mean_sampled_return(name, monkeypatch):
    monkeypatch.syspath_prepend(BENCH_DIRECTORY)
    from reference_suite.small.environments import ENVIRONMENTS

    environment = ENVIRONMENTS[name]()
    returns = environment.sample_log(episode_count=20_000, seed=0).rewards.sum(1)
    standard_error = returns.std() / np.sqrt(len(returns))
    expected = environment.evaluate_state_policy(environment.behavior_policy)
    assert returns.mean() == pytest.approx(expected, abs=4 * standard_error)
