"""Times each learner, from arrays to a policy, against AALpy's Alergia. Run: python bench/learning.py [--sizes N ...]

Each measurement runs in its own process, so that its peak memory can be read from /proc. Linux only.
"""

import argparse
import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

from aalpy.learning_algs import run_Alergia

import markovrep as mr
from process_memory import read_peak_resident_bytes, read_resident_bytes, reset_peak_memory
from reference_suite.small.baselines import build_alergia_traces, plan_with_alergia_model
from reference_suite.small.environments import build_cheese_maze, build_random_rdp, build_t_maze
from reference_suite.small.pomdp import FinitePOMDP, Log
from reference_suite.small.runner import convert_to_episodes
from reporting import print_header, print_row
from timing import measure_call

ENVIRONMENTS = {
    "t-maze": partial(build_t_maze, length=9),
    "cheese": partial(build_cheese_maze, horizon=12),
    "random": partial(build_random_rdp, state_count=8, action_count=3, observation_count=3, horizon=10, seed=11),
}
METHODS = ("alergia", "adact-h", "language", "auto")
REPEAT_COUNT = 3


class Measurement(NamedTuple):
    seconds: float
    state_count: int
    score: float
    peak_bytes: int  # the increase of the resident set size during the first run


def measure_markovrep(method: str, environment: FinitePOMDP, log: Log) -> Measurement:
    """Measure `mr.learn` with `method`, including the conversion of `log`, as the best of `REPEAT_COUNT` runs."""
    initial_bytes = read_resident_bytes()
    times = []
    peak_sizes = []
    for _ in range(REPEAT_COUNT):
        result, seconds = measure_call(lambda: mr.learn(convert_to_episodes(log), method))
        times.append(seconds)
        peak_sizes.append(read_peak_resident_bytes())
    score = environment.score_policy(result.policy)
    return Measurement(min(times), result.automaton.n_states, score, peak_bytes=peak_sizes[0] - initial_bytes)


def measure_alergia(environment: FinitePOMDP, log: Log) -> Measurement:
    """Measure `run_Alergia`. The time excludes building its traces and planning; the memory includes the traces."""
    initial_bytes = read_resident_bytes()
    traces = build_alergia_traces(log)
    model, seconds = measure_call(partial(run_Alergia, traces, "mdp", eps=0.05))
    peak_bytes = read_peak_resident_bytes() - initial_bytes
    score = environment.score_policy(plan_with_alergia_model(environment, log, model))
    return Measurement(seconds, len(model.states), score, peak_bytes)


def measure_method(method: str, environment_name: str, log: Log) -> Measurement:
    environment = ENVIRONMENTS[environment_name]()
    reset_peak_memory()
    if method == "alergia":
        return measure_alergia(environment, log)
    return measure_markovrep(method, environment, log)


def compare_methods(environment_name: str, episode_count: int, methods: Sequence[str]) -> None:
    """Print one row per method. Those that follow "alergia" in `methods` have a speedup relative to it."""
    log = ENVIRONMENTS[environment_name]().sample_log(episode_count, seed=episode_count)
    baseline_seconds = None
    for method in methods:
        with ProcessPoolExecutor(max_workers=1, mp_context=multiprocessing.get_context("spawn")) as executor:
            measurement = executor.submit(measure_method, method, environment_name, log).result()
        speedup = ""
        if method == "alergia":
            baseline_seconds = measurement.seconds
        elif baseline_seconds:
            speedup = f"{baseline_seconds / measurement.seconds:.1f}"
        print_row(
            environment_name,
            f"{episode_count:,}",
            method,
            f"{measurement.seconds:.3f}",
            speedup,
            f"{measurement.peak_bytes / log.lengths.sum():,.0f}",
            f"{measurement.state_count:,}",
            f"{measurement.score:.2f}",
        )


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000, 100_000, 1_000_000])
    parser.add_argument("--methods", nargs="+", default=METHODS)
    parser.add_argument("--environments", nargs="+", choices=ENVIRONMENTS, default=list(ENVIRONMENTS))
    arguments = parser.parse_args()
    column_names = "Environment", "Episodes", "Learner", "Seconds", "Speedup", "Bytes per step", "States", "Score"
    print_header(*column_names, text_columns=(0, 2))
    for environment_name in arguments.environments:
        for episode_count in arguments.sizes:
            compare_methods(environment_name, episode_count, arguments.methods)


if __name__ == "__main__":
    run_benchmark()
