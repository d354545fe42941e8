"""Learns from a Parquet log that exceeds a memory limit: in one process, on two workers, and with one worker killed.

Run, on Linux: python bench/out_of_core.py [STEPS] [LOG_DIRECTORY]
"""

import argparse
import hashlib
import json
import math
import os
import pickle
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from unittest import mock

import polars as pl
import psutil
from distributed import Client, LocalCluster

import markovrep as mr
from markovrep.support.workers import LocalExecutor
from reporting import print_header, print_row
from timing import Job

MAX_MEMORY_BYTES = 2 * 10**9
HORIZON = 12
EPISODES_PER_CHUNK = 200_000
CARRIED_ROW_COUNT = 5
MAZE = mr.domains.cheese(HORIZON)


def generate_chunks(step_count: int) -> Iterator[pl.DataFrame]:
    """Yield frames of `EPISODES_PER_CHUNK` episodes with consecutive IDs, until `step_count` steps are reached."""
    for chunk_index in range(math.ceil(step_count / (HORIZON * EPISODES_PER_CHUNK))):
        frame = MAZE.simulate(EPISODES_PER_CHUNK, seed=chunk_index).to_frame()
        yield frame.with_columns(pl.col("episode") + chunk_index * EPISODES_PER_CHUNK)


def write_ordered_log(log_directory: Path, step_count: int) -> None:
    """Write a log sorted by episode ID, in which each file boundary splits an episode."""
    log_directory.mkdir(parents=True)
    carried_rows = pl.DataFrame()
    for chunk_index, frame in enumerate(generate_chunks(step_count)):
        rows = frame[:-CARRIED_ROW_COUNT]
        if chunk_index:
            rows = pl.concat([carried_rows, rows])
        rows.write_parquet(log_directory / f"part{chunk_index}.parquet")
        carried_rows = frame[-CARRIED_ROW_COUNT:]
    carried_rows.write_parquet(log_directory / "rest.parquet")


def write_scattered_log(log_directory: Path, step_count: int) -> None:
    """Write a log with hashed episode IDs, in which each file contains one step of many episodes."""
    log_directory.mkdir(parents=True)
    for chunk_index, frame in enumerate(generate_chunks(step_count)):
        for (step,), rows in frame.with_columns(pl.col("episode").hash()).group_by("step"):
            rows.write_parquet(log_directory / f"step{step}-{chunk_index}.parquet")


def limit_data_segment() -> None:
    """Limit this process's private writable memory to `MAX_MEMORY_BYTES`."""
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))


def read_loopback_bytes() -> int:
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def benchmark_command(label: str, log_directory: Path, *options: str, background_job: Job | None = None) -> None:
    """Run `markovrep learn` with `options` under the memory limit, and print one row.

    `background_job` runs in a thread while the command runs.
    """
    model_path = log_directory.with_suffix(".mrep")
    arguments = [log_directory, "-o", model_path, "--json", *options, "--episode", "episode"]
    command = [sys.executable, "-m", "markovrep", "learn", *arguments]
    initial_sent_bytes = read_loopback_bytes()
    start_time = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=limit_data_segment)
    if background_job:
        threading.Thread(target=background_job).start()
    output = json.loads(process.stdout.read())
    _, _, resource_usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start_time
    sent_bytes = read_loopback_bytes() - initial_sent_bytes
    true_value = mr.evaluate(MAZE, mr.load(model_path).policy).value
    print_row(
        label,
        f"{output['log']['n_steps']:,}",
        f"{seconds:.0f}",
        f"{resource_usage.ru_maxrss / 1e3:.0f}",
        f"{sent_bytes / 1e6:,.0f}",
        hashlib.sha256(model_path.read_bytes()).hexdigest()[:8],
        "{mean:.4f} ({lower:.4f} to {upper:.4f})".format(**output["value"]),
        f"{true_value:.4f}",
    )


def get_worker_pids(client: Client) -> set[int]:
    return set(client.run(os.getpid).values())


def kill_worker(client: Client, min_stored_batches: int) -> None:
    """Wait until the workers of `client` store `min_stored_batches` batches, and then send SIGKILL to one of them."""
    while sum(str(key).startswith("getitem") for key in client.who_has()) < min_stored_batches:
        time.sleep(0.2)
    os.kill(min(get_worker_pids(client)), signal.SIGKILL)


def benchmark_cluster(ordered_directory: Path, scattered_directory: Path, step_count: int) -> None:
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        memory_limit=MAX_MEMORY_BYTES,
    )
    with cluster, Client(cluster) as client:
        options = ["--scheduler", cluster.scheduler_address]
        benchmark_command("two workers", ordered_directory, *options)
        initial_pids = get_worker_pids(client)
        kill_job = partial(kill_worker, client, min_stored_batches=step_count // (2 * 10**6))
        benchmark_command("two workers, one killed", ordered_directory, *options, background_job=kill_job)
        assert get_worker_pids(client) != initial_pids
        benchmark_command("scattered, two workers", scattered_directory, *options)


def measure_message_sizes(log_directory: Path) -> None:
    """Print the pickled sizes of the tasks and of the results that `learn` exchanges with workers after reading."""
    original_run = LocalExecutor.run_jobs
    task_sizes = []
    mean_result_sizes = []

    def record_pass(workers: LocalExecutor, task: Callable, jobs: Sequence) -> Iterator:
        results = list(original_run(workers, task, jobs))
        task_sizes.append(len(pickle.dumps(task)))
        mean_result_sizes.append(sum(len(pickle.dumps(result)) for result in results) / len(jobs))
        return iter(results)

    episodes = mr.scan_episodes(log_directory)
    with mock.patch.object(LocalExecutor, "run_jobs", record_pass):
        result = mr.learn(episodes)
        _ = result.value, result.states  # Both are computed lazily.
    print(
        f"\n{episodes}: {len(task_sizes)} passes; {sum(task_sizes):,} bytes to each worker;",
        f"{sum(mean_result_sizes):,.0f} from each batch, by pass {[round(size) for size in mean_result_sizes]}",
    )


def benchmark_logs(log_directory: Path, step_count: int) -> None:
    """Write both logs under `log_directory`, unless they exist, and print all measurements."""
    ordered_directory = log_directory / "ordered"
    scattered_directory = log_directory / "scattered"
    if not ordered_directory.exists():
        write_ordered_log(ordered_directory, step_count)
    if not scattered_directory.exists():
        write_scattered_log(scattered_directory, step_count)
    print(f"The optimal value is {mr.solve(MAZE).value:.4f}.\n")
    column_names = "Run", "Steps", "Seconds", "Peak MB", "MB sent", "Model's hash", "Estimate", "True value"
    print_header(*column_names, text_columns=(0, 5, 6))
    benchmark_command("one process", ordered_directory)
    benchmark_cluster(ordered_directory, scattered_directory, step_count)
    benchmark_command("scattered, one process", scattered_directory)
    measure_message_sizes(ordered_directory)


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("steps", nargs="?", type=float, default=2e8, help="minimum number of steps; default: 2e8")
    parser.add_argument("log_directory", nargs="?", type=Path, help="stores the logs for reuse; default: temporary")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        benchmark_logs(arguments.log_directory or Path(temporary_directory), int(arguments.steps))


if __name__ == "__main__":
    run_benchmark()
