"""Times `read_episodes` against polars reading the same file. Run: python bench/reading.py [--rows N]"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import markovrep as mr
from reporting import print_header, print_row
from timing import measure_best_times

ROWS_PER_EPISODE = 20
SMALL_ROW_COUNT = 1_000


def generate_logs(row_count: int) -> Iterator[tuple[str, str, pl.DataFrame]]:
    """Yield each case's description, file extension and frame. At `SMALL_ROW_COUNT`, yield only the first two."""
    rng = np.random.default_rng(0)
    row_indices = np.arange(row_count)
    integer_frame = pl.DataFrame(
        {
            "episode": row_indices // ROWS_PER_EPISODE,
            "step": row_indices % ROWS_PER_EPISODE,
            "observation": rng.integers(20, size=row_count),
            "action": rng.integers(4, size=row_count),
            "reward": rng.integers(2, size=row_count).astype(float),
        }
    )
    text_frame = integer_frame.with_columns(
        observation=pl.format("room_{}", "observation"), action=pl.format("move_{}", "action")
    )
    yield "integer labels", "csv", integer_frame
    yield "text labels", "csv", text_frame
    if row_count == SMALL_ROW_COUNT:
        return
    yield "text labels and episode ids", "csv", text_frame.with_columns(episode=pl.format("user_{}", "episode"))
    continuous_rewards = pl.Series("reward", rng.normal(size=row_count))
    yield "integer labels, continuous rewards", "csv", integer_frame.with_columns(continuous_rewards)
    yield "text labels, continuous rewards", "csv", text_frame.with_columns(continuous_rewards)
    is_final_row = pl.col("step") == ROWS_PER_EPISODE - 1
    terminated_frame = integer_frame.with_columns(
        pl.when(~is_final_row).then(pl.col("action", "reward")), terminated=is_final_row
    )
    yield "integer labels, final-observation rows, terminated", "csv", terminated_frame
    yield "integer labels, shuffled rows", "csv", integer_frame[rng.permutation(row_count)]
    yield "integer labels", "parquet", integer_frame
    yield "text labels", "parquet", text_frame


def compare_readers(row_count: int, repeat_count: int, output_directory: Path) -> None:
    for description, extension, frame in generate_logs(row_count):
        path = output_directory / f"log.{extension}"
        getattr(frame, f"write_{extension}")(path)
        jobs = [partial(mr.read_episodes, path), partial(getattr(pl, f"read_{extension}"), path)]
        markovrep_seconds, polars_seconds = measure_best_times(jobs, repeat_count)
        print_row(
            f"{row_count:,}",
            extension,
            description,
            f"{markovrep_seconds * 1e3:,.1f}",
            f"{polars_seconds * 1e3:,.1f}",
            f"{markovrep_seconds / polars_seconds:.2f}",
        )


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print_header("Rows", "Format", "Log", "markovrep (ms)", "polars (ms)", "Ratio", text_columns=(1, 2))
    with tempfile.TemporaryDirectory() as directory:
        for row_count in (SMALL_ROW_COUNT, arguments.rows):
            compare_readers(row_count, arguments.repeats, Path(directory))


if __name__ == "__main__":
    run_benchmark()
