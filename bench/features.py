"""Times every public feature, through Python and the command line, at a typical size and at ten times that size.

Run, on Linux: python bench/features.py [PATTERN]
PATTERN is a regular expression that selects rows by label. A baseline is timed where one does the same job.
The interrupt latency is the longest interval in which Python could not have handled Ctrl-C.
"""

import contextlib
import re
import signal
import sys
import tempfile
import time
from itertools import pairwise
from typing import NamedTuple

from feature_table import FEATURES, Feature
from reporting import print_header, print_row
from timing import Job, measure_best_time

MAX_REPEATED_SECONDS = 2  # A job that takes less than this is timed again, as the best of three.
SIGNAL_INTERVAL_SECONDS = 0.05
SIZE_FACTOR = 10


class Measurement(NamedTuple):
    seconds: float
    interrupt_latency: float


def measure_with_signals(job: Job) -> Measurement:
    """Run `job` once under a periodic signal. The latency is the longest gap between two calls of the handler."""
    timestamps = [time.perf_counter()]
    signal.signal(signal.SIGALRM, lambda *_: timestamps.append(time.perf_counter()))
    signal.setitimer(signal.ITIMER_REAL, SIGNAL_INTERVAL_SECONDS, SIGNAL_INTERVAL_SECONDS)
    job()
    signal.setitimer(signal.ITIMER_REAL, 0)
    timestamps.append(time.perf_counter())
    max_gap = max(later - earlier for earlier, later in pairwise(timestamps))
    return Measurement(seconds=timestamps[-1] - timestamps[0], interrupt_latency=max_gap)


def measure_jobs(jobs: list[Job]) -> list[Measurement]:
    measurements = [measure_with_signals(job) for job in jobs]
    for index, job in enumerate(jobs):
        if measurements[index].seconds < MAX_REPEATED_SECONDS:
            measurements[index] = measurements[index]._replace(seconds=measure_best_time(job, repeat_count=3))
    return measurements


def benchmark_feature(feature: Feature) -> list[str]:
    """Measure `feature` at both sizes, and return the cells of its row."""
    results = [measure_jobs(feature.prepare_jobs(size)) for size in (feature.size, SIZE_FACTOR * feature.size)]
    typical, large = (measurements[0] for measurements in results)
    speedups = ""
    if feature.baseline_name:
        speedups = ", ".join(f"{baseline.seconds / markovrep.seconds:.2g}" for markovrep, baseline in results)
    is_subprocess = feature.label.startswith("markovrep ")
    return [
        feature.label,
        f"{feature.size:,} {feature.unit}",
        f"{typical.seconds:.3f}",
        f"{large.seconds:.3f}",
        f"{large.seconds / typical.seconds:.1f}",
        feature.baseline_name,
        speedups,
        "" if is_subprocess else f"{large.interrupt_latency:.1f}",
    ]


def run_benchmark(pattern: str) -> None:
    print_header(
        "Feature",
        "Typical size",
        "Seconds",
        "At ten times",
        "Growth",
        "Baseline",
        "Speedup",
        "Interrupt latency",
        text_columns=(0, 1, 5),
    )
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        for feature in FEATURES:
            if re.search(pattern, feature.label):
                with contextlib.redirect_stdout(sys.stderr):  # Some baselines print.
                    cells = benchmark_feature(feature)
                print_row(*cells)


if __name__ == "__main__":
    run_benchmark(pattern=sys.argv[1] if len(sys.argv) > 1 else "")
