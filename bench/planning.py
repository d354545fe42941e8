"""Times discounted planning against the fastest baseline. markovrep's time includes loading; a baseline's does not.

python bench/planning.py [MODEL ...]
"""

import argparse
import multiprocessing
import os
from functools import partial

import numpy as np

import markovrep as mr
import models
from planning_baselines import BASELINES, TOLERANCE, prepare_quantecon
from reporting import print_header, print_row
from timing import measure_best_times, measure_call, set_core_count

# Each model's builder and discount factors.
CASES = {
    "random": (partial(models.build_garnet, 100_000, seed=1), (0.95, 0.99, 0.999)),
    "random-500": (partial(models.build_garnet, 500, seed=1), (0.95, 0.999)),
    "random-narrow": (partial(models.build_garnet, 30_000, seed=1, n_actions=10, successor_count=3), (0.99,)),
    "random-binary": (partial(models.build_garnet, 100_000, seed=1, n_actions=2, successor_count=2), (0.99,)),
    "random-absorbing": (partial(models.build_absorbing_garnet, 30_000, seed=1), (0.95, 0.99)),
    "grid-last": (partial(models.build_grid, 300, goal="last"), (0.95, 0.99, 0.999)),
    "grid-first": (partial(models.build_grid, 300, goal="first"), (0.95, 0.99, 0.999)),
    "grid-centre": (partial(models.build_grid, 300, goal="centre"), (0.95, 0.99, 0.999)),
    "grid-shuffled": (partial(models.build_grid, 300, goal="shuffled", seed=1), (0.95, 0.99, 0.999)),
    "queue": (partial(models.build_queue, 10_000), (0.95, 0.99, 0.999)),
    "two-queues": (partial(models.build_tandem_queue, 100), (0.95, 0.999)),
}
MAX_BASELINE_SECONDS = 5.0
SHORT_RUN_SECONDS = 0.02
SHORT_RUN_REPEAT_COUNT = 20


def measure_baseline(
    name: str, model: models.MDPArrays, discount: float, expected_values: np.ndarray, best_seconds: float
) -> float:
    """Return the minimum time of the baseline `name`, or infinity if it times out or misses `expected_values`.

    It runs in a child process, which is killed once its time exceeds `best_seconds` by a wide margin.
    """
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def run_child() -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Some baselines write to standard output.
        while True:
            solve_model = BASELINES[name](model, discount)
            sender.send("loaded")
            result, seconds = measure_call(solve_model)
            sender.send("solved")
            values = result() if callable(result) else result
            is_accurate = np.abs(values - expected_values).max() <= 1.1 * TOLERANCE
            sender.send(seconds if is_accurate else np.inf)

    process = multiprocessing.get_context("fork").Process(target=run_child)
    process.start()
    sender.close()
    timeout = 1.5 * best_seconds + 0.1
    min_seconds = np.inf
    for _ in range(SHORT_RUN_REPEAT_COUNT if best_seconds < SHORT_RUN_SECONDS else 3):
        receiver.recv()  # "loaded"
        if not receiver.poll(timeout):
            break
        receiver.recv()  # "solved"
        min_seconds = min(min_seconds, receiver.recv())
        if min_seconds > 3 * best_seconds:
            break
    process.kill()
    process.join()
    return min_seconds


def solve_with_markovrep(
    model: models.MDPArrays, discount: float, core_count: int, tolerance: float = TOLERANCE
) -> np.ndarray:
    set_core_count(core_count)
    return mr.solve(mr.MDP.from_sparse(*model), discount=discount, tol=tolerance).values


def compute_expected_values(model: models.MDPArrays, discount: float) -> np.ndarray:
    """Return the optimal values, verified by their Bellman residual to be within `TOLERANCE` / 10."""
    values = solve_with_markovrep(model, discount, core_count=2, tolerance=2e-8)
    q_values = model.rewards + discount * (model.transitions @ values).reshape(model.rewards.shape)
    assert np.abs(q_values.max(1) - values).max() / (1 - discount) < TOLERANCE / 10
    return values


def compare_solvers(model_name: str, model: models.MDPArrays, discount: float) -> np.ndarray:
    """Print one row, and return markovrep's speedups over the fastest baseline on one and two cores."""
    expected_values = compute_expected_values(model, discount)
    assert np.abs(solve_with_markovrep(model, discount, core_count=2) - expected_values).max() <= 1.02 * TOLERANCE
    best_seconds = MAX_BASELINE_SECONDS
    best_name = "none within the timeout"
    for name in BASELINES:
        seconds = measure_baseline(name, model, discount, expected_values, best_seconds)
        if seconds < best_seconds:
            best_seconds = seconds
            best_name = name
    jobs = [partial(solve_with_markovrep, model, discount, core_count) for core_count in (1, 2)]
    times = measure_best_times(jobs, repeat_count=SHORT_RUN_REPEAT_COUNT if best_seconds < SHORT_RUN_SECONDS else 5)
    speedups = best_seconds / np.array(times)
    print_row(
        model_name,
        discount,
        best_name,
        *(f"{1000 * seconds:.3g}" for seconds in (best_seconds, *times)),
        *(f"{speedup:.1f}" for speedup in speedups),
    )
    return speedups


def compile_quantecon_kernels() -> None:
    """Run numba's compilation before any child process is forked."""
    for sweep_count in (None, 5):
        prepare_quantecon(models.build_garnet(10, seed=0), discount=0.9, sweep_count=sweep_count)()


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", choices=CASES, help="default: all")
    arguments = parser.parse_args()
    compile_quantecon_kernels()
    print_header(
        "Model",
        "Discount",
        "Best baseline",
        "Baseline, ms",
        "1 thread",
        "2 threads",
        "Ratio, 1",
        "Ratio, 2",
        text_columns=(0, 1, 2),
    )
    speedups = []
    for name in arguments.models or CASES:
        build_model, discounts = CASES[name]
        model = build_model()
        speedups += [compare_solvers(name, model, discount) for discount in discounts]
    geometric_means = np.exp(np.log(speedups).mean(0))
    print("\ngeometric mean", geometric_means.round(1), "minimum", np.min(speedups, axis=0).round(1))


if __name__ == "__main__":
    run_benchmark()
