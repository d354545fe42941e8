"""Wall-clock timing of jobs."""

import os
import time
from collections.abc import Callable, Sequence
from functools import cache

type Job = Callable[[], object]


def measure_call[Result](job: Callable[[], Result]) -> tuple[Result, float]:
    """Call `job` once, and return its result and the elapsed seconds."""
    start_time = time.perf_counter()
    result = job()
    return result, time.perf_counter() - start_time


def measure_best_times(jobs: Sequence[Job], repeat_count: int) -> list[float]:
    """Return each job's minimum time in seconds. Runs are interleaved, so that background load affects all equally."""
    best_times = [float("inf")] * len(jobs)
    for _ in range(repeat_count):
        for index, job in enumerate(jobs):
            start_time = time.perf_counter()
            job()
            best_times[index] = min(best_times[index], time.perf_counter() - start_time)
    return best_times


def measure_best_time(job: Job, repeat_count: int) -> float:
    """Return the minimum time of `job` in seconds."""
    return measure_best_times([job], repeat_count)[0]


@cache
def get_initial_cores() -> list[int]:
    """Return the CPU affinity that this process had at the first call. Linux only."""
    return sorted(os.sched_getaffinity(0))


def set_core_count(core_count: int) -> None:
    """Restrict this process to the first `core_count` of its initial cores. Linux only."""
    os.sched_setaffinity(0, get_initial_cores()[:core_count])
