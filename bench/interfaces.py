"""Times the default learner through each interface, on the cheese maze. Run: python bench/interfaces.py"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import markovrep as mr
from reporting import print_header, print_row
from timing import measure_best_times

EPISODE_COUNTS = (100, 10_000, 1_000_000)


def measure_interfaces(episode_count: int, output_directory: Path) -> list[float]:
    """Return the seconds through each interface, in the order of the table's columns."""
    episodes = mr.domains.cheese(12).simulate(episode_count, seed=episode_count)
    log_path = output_directory / "log.csv"
    episodes.write(log_path)
    command = [sys.executable, "-m", "markovrep", "learn", log_path]
    run_command = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
    jobs = [
        lambda: mr.learn(episodes),
        lambda: mr.learn(mr.read_episodes(log_path)),
        lambda: mr.learn(episodes).value,
        lambda: run_command(command),
        lambda: run_command([*command, "--report", output_directory / "report.html"]),
    ]
    return measure_best_times(jobs, repeat_count=1)


def run_benchmark() -> None:
    print_header(
        "Episodes", "Policy", "Policy, from CSV", "With the value", "Command line", "With the report", text_columns=()
    )
    with tempfile.TemporaryDirectory() as directory:
        for episode_count in EPISODE_COUNTS:
            times = measure_interfaces(episode_count, Path(directory))
            print_row(f"{episode_count:,}", *(f"{seconds:.1f}" for seconds in times))


if __name__ == "__main__":
    run_benchmark()
