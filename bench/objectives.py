"""Times the undiscounted objectives, reading model files, and the command line, against Storm."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import polars as pl
import stormpy

import markovrep as mr
import models
from planning_baselines import TOLERANCE, build_storm_model, prepare_storm_check
from reporting import print_header, print_row
from timing import Job, measure_best_times

GRID_SIDES = (30, 300)
STORM_PROGRAM = """import stormpy, sys
model = stormpy.build_model_from_explicit(*sys.argv[1:3], state_rewards=sys.argv[3])
stormpy.model_checking(model, stormpy.parse_properties('Rmin=? [F "end"]')[0])"""

# Each objective's label, Storm formula, and keywords of `mr.solve`.
OBJECTIVES = [
    ("minimum cost until the goal", 'Rmin=? [F "end"]', {"until": "end", "minimize": True}),
    ("probability of reaching it", 'Pmax=? [F "end"]', {"reach": "end"}),
    ("minimum cost of 200 steps", "Rmin=? [C<=200]", {"horizon": 200, "minimize": True}),
]


def print_comparison(operation: str, n_states: int, storm_job: Job, markovrep_job: Job) -> None:
    storm_seconds, markovrep_seconds = measure_best_times([storm_job, markovrep_job], repeat_count=3)
    print_row(
        operation,
        f"{n_states:,}",
        f"{1000 * storm_seconds:,.1f}",
        f"{1000 * markovrep_seconds:,.1f}",
        f"{storm_seconds / markovrep_seconds:.1f}",
    )


def write_explicit_files(model: models.MDPArrays, output_directory: Path) -> list[str]:
    """Write `model` in Storm's explicit format with a cost of 1 per step, and return the .tra, .lab and .rew paths."""
    n_states, n_actions = model.rewards.shape
    paths = [output_directory / f"grid.{suffix}" for suffix in ("tra", "lab", "rew")]
    transition_path, label_path, reward_path = paths
    entries = model.transitions.tocoo()
    rows = pl.DataFrame([entries.row // n_actions, entries.row % n_actions, entries.col, entries.data])
    transition_path.write_text("mdp\n" + rows.write_csv(separator=" ", include_header=False))
    label_path.write_text(f"#DECLARATION\ninit end\n#END\n0 init\n{n_states - 1} end\n")
    reward_path.write_text("".join(f"{state} 1\n" for state in range(n_states - 1)))
    return list(map(str, paths))


def benchmark_grid(side: int, output_directory: Path) -> None:
    grid = models.build_grid(side, goal="last", step_cost=True)
    costs = -grid.rewards
    n_states, n_actions = costs.shape
    storm_model = build_storm_model(grid.transitions, costs.ravel(), n_actions)
    mdp = mr.MDP.from_sparse(grid.transitions, costs, labels={"end": [n_states - 1]})
    for label, formula, objective in OBJECTIVES:
        storm_job = prepare_storm_check(storm_model, formula, method="OPTIMISTIC_VALUE_ITERATION", precision=TOLERANCE)
        print_comparison(label, n_states, storm_job, partial(mr.solve, mdp, **objective))

    transition_path, label_path, reward_path = write_explicit_files(grid, output_directory)
    storm_job = partial(stormpy.build_model_from_explicit, transition_path, label_path, state_rewards=reward_path)
    print_comparison("read .tra", n_states, storm_job, partial(mr.read_mdp, transition_path))

    drn_path = str(output_directory / "grid.drn")
    stormpy.io.export_to_drn(storm_model, drn_path)
    storm_job = partial(stormpy.build_model_from_drn, drn_path)
    print_comparison("read .drn", n_states, storm_job, partial(mr.read_mdp, drn_path))

    run_command = partial(subprocess.run, check=True, capture_output=True)
    storm_command = [sys.executable, "-c", STORM_PROGRAM, transition_path, label_path, reward_path]
    markovrep_command = [sys.executable, "-m", "markovrep", "solve", transition_path, "--until", "end", "--minimize"]
    storm_job = partial(run_command, storm_command)
    print_comparison("whole command", n_states, storm_job, partial(run_command, markovrep_command))


def run_benchmark() -> None:
    print_header("Operation", "States", "Storm, ms", "markovrep, ms", "Ratio")
    with tempfile.TemporaryDirectory() as directory:
        for side in GRID_SIDES:
            benchmark_grid(side, Path(directory))


if __name__ == "__main__":
    run_benchmark()
