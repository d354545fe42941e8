"""Measures the default learner's sample efficiency, and the coverage of its confidence interval.

python bench/efficiency.py held-out    episodes required in held-out environments, against frame stacking and Alergia
python bench/efficiency.py growth      seconds at each episode budget, and scores at 8 and 64 times the budget
python bench/efficiency.py coverage    how often the interval contains the true value, in environments and null logs
"""

import argparse
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

import markovrep as mr
from held_out_environments import HELD_OUT_ENVIRONMENTS
from null_logs import NULL_LOGS
from reference_suite.small.environments import ENVIRONMENTS, EPISODE_BUDGETS
from reference_suite.small.pomdp import FinitePOMDP, Log
from reference_suite.small.runner import build_learner, convert_to_episodes, find_required_episodes
from reporting import print_header, print_row
from timing import measure_call

ALL_ENVIRONMENTS = ENVIRONMENTS | HELD_OUT_ENVIRONMENTS
BASELINES = ("window:1", "window:2", "window:3", "window:4", "alergia:0.05", "alergia:0.5")
MAX_EPISODES = 25_600
LOG_COUNTS_BY_SIZE = {25: 4, 50: 4, 100: 4, 200: 2, 400: 2, 800: 1, 3200: 1, 12_800: 1}
NULL_LOG_COUNT = 20
POOR_SCORE_THRESHOLD = 0.8
COVERAGE_TOLERANCE = 1e-9


class IntervalResult(NamedTuple):
    is_covered: bool
    relative_width: float  # as a fraction of the optimal value minus the trivial value
    is_poor_policy: bool
    claims_improvement: bool


def format_episode_count(episode_count: int | None) -> str:
    return f"{episode_count:,}" if episode_count else f"> {MAX_EPISODES:,}"


def find_best_baseline(environment_name: str, seed: int) -> tuple[int | None, str]:
    """Return the minimum number of episodes that a baseline requires and its name, or (None, "") if none succeeds."""
    best_count = None
    best_name = ""
    for name in BASELINES:
        environment = HELD_OUT_ENVIRONMENTS[environment_name]()
        max_episodes = best_count // 2 if best_count else MAX_EPISODES
        if episode_count := find_required_episodes(build_learner(name), environment, max_episodes, seed):
            best_count = episode_count
            best_name = name
    return best_count, best_name


def benchmark_held_out(seed: int) -> None:
    print_header("Environment", "markovrep", "Best baseline", "Method")
    for name, build_environment in HELD_OUT_ENVIRONMENTS.items():
        episode_count = find_required_episodes(build_learner("auto"), build_environment(), MAX_EPISODES, seed)
        baseline_count, baseline_name = find_best_baseline(name, seed)
        print_row(name, format_episode_count(episode_count), format_episode_count(baseline_count), baseline_name)


def learn_policy(log: Log) -> mr.Policy:
    return mr.learn(convert_to_episodes(log)).policy


def measure_learning(environment: FinitePOMDP, episode_count: int, log_count: int, seed: int) -> tuple[float, float]:
    """Return the mean learning time in seconds and the mean score, over `log_count` logs."""
    times = []
    scores = []
    for log_index in range(log_count):
        log = environment.sample_log(episode_count, seed=100 * seed + log_index)
        policy, seconds = measure_call(partial(learn_policy, log))
        times.append(seconds)
        scores.append(environment.score_policy(policy))
    return float(np.mean(times)), float(np.mean(scores))


def benchmark_growth(seed: int) -> None:
    print_header("Environment", "Seconds at the budget", "Score at 8 times", "Score at 64 times")
    for name, budget in EPISODE_BUDGETS.items():
        environment = ENVIRONMENTS[name]()
        seconds, _ = measure_learning(environment, budget, log_count=2, seed=seed)
        _, medium_log_score = measure_learning(environment, 8 * budget, log_count=3, seed=seed)
        _, large_log_score = measure_learning(environment, 64 * budget, log_count=2, seed=seed)
        print_row(name, f"{seconds:.2f}", f"{medium_log_score:.2f}", f"{large_log_score:.2f}")


def evaluate_interval(environment_name: str, episode_count: int, seed: int) -> IntervalResult:
    """Learn from one log, and compare the confidence interval with the policy's exact value."""
    environment = ALL_ENVIRONMENTS[environment_name]()
    episodes = convert_to_episodes(environment.sample_log(episode_count, seed))
    result = mr.learn(episodes, horizon=environment.horizon, threads=1)
    estimate = result.value
    true_value = environment.evaluate_policy(result.policy)
    value_range = environment.optimal_value - environment.trivial_value
    return IntervalResult(
        is_covered=estimate.lower - COVERAGE_TOLERANCE <= true_value <= estimate.upper + COVERAGE_TOLERANCE,
        relative_width=(estimate.upper - estimate.lower) / value_range,
        is_poor_policy=environment.score_policy(result.policy) < POOR_SCORE_THRESHOLD,
        claims_improvement=estimate.beats_log,
    )


def evaluate_null_log(name: str, seed: int) -> tuple[bool, bool]:
    """Return whether the interval contains the true value, and whether an improvement is claimed."""
    sample_log, true_value = NULL_LOGS[name]
    estimate = mr.learn(sample_log(np.random.default_rng(seed)), threads=1).value
    return estimate.lower <= true_value <= estimate.upper, estimate.beats_log


def print_environment_coverage(executor: Executor, seed: int) -> None:
    print_header("Episodes", "Runs", "Covered", "Poor policies", "Of those, covered", "Median width", "Gain claimed")
    for episode_count, log_count in LOG_COUNTS_BY_SIZE.items():
        futures = [
            executor.submit(evaluate_interval, name, episode_count, 100 * seed + episode_count + log_index)
            for name in ALL_ENVIRONMENTS
            for log_index in range(log_count)
        ]
        results = [future.result() for future in futures]
        poor_results = [result for result in results if result.is_poor_policy]
        print_row(
            f"{episode_count:,}",
            len(results),
            sum(result.is_covered for result in results),
            len(poor_results),
            sum(result.is_covered for result in poor_results),
            f"{np.median([result.relative_width for result in results]):.2f}",
            sum(result.claims_improvement for result in results),
        )


def print_null_log_coverage(executor: Executor, seed: int) -> None:
    print_header("Null log", "Runs", "Covered", "Gain claimed")
    for name in NULL_LOGS:
        futures = [executor.submit(evaluate_null_log, name, 100 * seed + index) for index in range(NULL_LOG_COUNT)]
        covered_count, claim_count = np.sum([future.result() for future in futures], axis=0)
        print_row(name, len(futures), covered_count, claim_count)


def benchmark_coverage(seed: int) -> None:
    with ProcessPoolExecutor() as executor:
        print_environment_coverage(executor, seed)
        print()
        print_null_log_coverage(executor, seed)


def run_benchmark() -> None:
    benchmarks = {"held-out": benchmark_held_out, "growth": benchmark_growth, "coverage": benchmark_coverage}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=benchmarks)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    benchmarks[arguments.part](arguments.seed)


if __name__ == "__main__":
    run_benchmark()
