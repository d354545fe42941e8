"""Measures the memory and time of planning with up to ten million states. Linux only."""

import contextlib
import time

import markovrep as mr
import models
from process_memory import read_peak_resident_bytes, read_resident_bytes, reset_peak_memory
from reporting import print_header, print_row

MODEL_BUILDERS = {
    "random": lambda n_states: models.build_garnet(n_states, seed=1, n_actions=4, successor_count=4),
    "grid": lambda n_states: models.build_grid(round(n_states**0.5), goal="centre"),
    "queue": lambda n_states: models.build_queue(capacity=n_states - 1),
}
STATE_COUNTS = (10**5, 10**6, 10**7)
DISCOUNT = 0.99


def measure_solve(model: models.MDPArrays, copy: bool) -> tuple[float, int]:
    """Return the seconds to load and solve `model`, and the peak increase of the resident set size in bytes."""
    reset_peak_memory()
    initial_bytes = read_resident_bytes()
    start_time = time.perf_counter()
    mdp = mr.MDP.from_sparse(*model, copy=copy)
    mr.solve(mdp, discount=DISCOUNT)
    seconds = time.perf_counter() - start_time
    return seconds, read_peak_resident_bytes() - initial_bytes


def measure_sweep_seconds(model: models.MDPArrays) -> float:
    """Return the time of one value-iteration sweep on one thread, from the difference between 6 sweeps and 1."""
    mdp = mr.MDP.from_sparse(*model, copy=False)
    times = {}
    for sweep_count in (1, 6):
        start_time = time.perf_counter()
        with contextlib.suppress(mr.LimitError):
            mr.solve(mdp, discount=DISCOUNT, method="value-iteration", max_sweeps=sweep_count, threads=1)
        times[sweep_count] = time.perf_counter() - start_time
    return (times[6] - times[1]) / 5


def benchmark_model(name: str, n_states: int) -> None:
    model = MODEL_BUILDERS[name](n_states)
    transitions = model.transitions
    model_bytes = sum(
        array.nbytes for array in (transitions.data, transitions.indices, transitions.indptr, model.rewards)
    )
    _, bytes_without_copy = measure_solve(model, copy=False)
    seconds, bytes_with_copy = measure_solve(model, copy=True)
    print_row(
        name,
        f"{n_states:,}",
        f"{model_bytes / 1e6:,.0f}",
        f"{seconds:.2f}",
        f"{bytes_with_copy / model_bytes:.2f}",
        f"{bytes_without_copy / model_bytes:.2f}",
        f"{1e9 * measure_sweep_seconds(model) / transitions.nnz:.1f}",
    )


def run_benchmark() -> None:
    print_header("Model", "States", "Arrays, MB", "Seconds", "Memory added", "With copy=False", "ns per non-zero")
    for name in MODEL_BUILDERS:
        for n_states in STATE_COUNTS:
            benchmark_model(name, n_states)


if __name__ == "__main__":
    run_benchmark()
