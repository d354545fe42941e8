"""Converts simulated arrays to table cells: floats, strings for categories, and None for missing values."""

import math

import numpy as np
import polars as pl

from reference_suite.wide.simulation import Log, WideEnvironment

type Cell = float | str | None


def get_observation_columns(environment: WideEnvironment) -> list[str]:
    return [f"x{index}" for index in range(environment.column_count)]


def convert_to_cell(value: float, category_count: int) -> Cell:
    if math.isnan(value):
        return None
    return f"level_{round(value)}" if category_count else value


def convert_to_rows(environment: WideEnvironment, observations: np.ndarray) -> list[tuple[Cell, ...]]:
    """Return one tuple of cells per row of `observations`, an (N, D) array."""
    category_counts = environment.category_counts.tolist()
    return [tuple(map(convert_to_cell, row, category_counts, strict=True)) for row in observations.tolist()]


def convert_to_frame(environment: WideEnvironment, log: Log) -> pl.DataFrame:
    """Return a frame with one row per step, and the observation columns x0, x1, ..."""
    episodes, steps = np.nonzero(np.arange(environment.horizon) < log.lengths[:, None])
    dtypes = [pl.String if category_count else pl.Float64 for category_count in environment.category_counts]
    schema = dict(zip(get_observation_columns(environment), dtypes, strict=True))
    rows = convert_to_rows(environment, log.observations[episodes, steps])
    return pl.DataFrame(rows, schema, orient="row").with_columns(
        episode=episodes,
        step=steps,
        action=log.actions[episodes, steps],
        reward=log.rewards[episodes, steps],
        terminated=log.terminated[episodes] & (steps + 1 == log.lengths[episodes]),
    )
