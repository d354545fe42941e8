"""Compares markovrep's policy and its estimated value with the true values in the clinical models."""

from collections.abc import Iterable
from pathlib import Path

import markovrep as mr
from reference_suite.clinical.cases import CASES
from reference_suite.clinical.model import TabularModel


def run_case(name: str, data_directory: Path, seed: int = 0) -> tuple[TabularModel, mr.Result, float]:
    """Return the model of the case `name`, markovrep's result, and the true value of its policy."""
    case = CASES[name]
    model = TabularModel(data_directory / case.file_name)
    frame = model.sample_log(case.episode_count, case.get_observations, seed)
    columns = [column for column in frame.columns if column.startswith("x")]
    episodes = mr.read_episodes(frame, observation=columns if len(columns) > 1 else columns[0])
    result = mr.learn(episodes)
    return model, result, model.evaluate_policy(result.policy, case.get_observations)


def print_results(case_names: Iterable[str], *, data_directory: Path, seed: int) -> None:
    """Print the true values and markovrep's estimate for each case."""
    for name in case_names:
        model, result, true_value = run_case(name, data_directory, seed)
        estimate = result.value
        print(
            f"{name:20} behavior {model.behavior_value:.3f}",
            f"learned {true_value:.3f}",
            f"optimum {model.optimal_value:.3f}",
            f"estimate {estimate.mean:.3f} [{estimate.lower:.3f}, {estimate.upper:.3f}]",
            f"beats_log {estimate.beats_log}",
            sep="  ",
            flush=True,
        )
