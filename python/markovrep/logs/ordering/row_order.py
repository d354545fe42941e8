"""Grouping of a table's rows into episodes, in order of first appearance, and ordering of each by step."""

import numpy as np
import polars as pl

from markovrep.errors import InputError
from markovrep.logs.ordering.episode_ends import EndRules, split_episodes, validate_file_ends
from markovrep.logs.ordering.rows import (
    EpisodeRows,
    compute_increase_mask,
    evaluate_per_episode,
    group_rows,
    sort_rows,
    validate_id_consistency,
)
from markovrep.logs.ordering.steps import StepColumn, StepKind, parse_steps
from markovrep.logs.ordering.time_columns import validate_row_order
from markovrep.logs.parsing import cells
from markovrep.logs.tables.sampling import read_full_rows
from markovrep.support.arrays import Bools, Ints

NANOSECONDS_PER_HOUR = 3600 * 10**9
# Sorting by time of day misorders an episode that crosses midnight. Unless two consecutive steps are over 18 hours
# apart, the times of such an episode span more than this.
MAX_SORTED_CLOCK_SPAN = 6 * NANOSECONDS_PER_HOUR


def group_and_order_rows(rows: EpisodeRows, rules: EndRules) -> EpisodeRows:
    """Group and order `rows`, which is one group in table order. Raise `InputError` if the order is ambiguous."""
    rows, ids, episode_by_run = group_rows(rows)
    if rules.is_one_step:
        return split_episodes(rows, rules)
    steps = [parse_steps(rows.frame[name], rows.format_location) for name in rows.columns.step]
    if steps and rows.table.separator is not None:
        validate_id_consistency(rows, ids, [step.keys for step in steps])
    if rules.splits_at_flags:
        episodes = _order_without_ids(rows, steps, rules)
        if rules.grouping == "default_file":
            validate_file_ends(episodes, rows.bounds)
    else:
        episodes = _order_by_step(rows, episode_by_run, steps)
    validate_row_order(episodes)
    return episodes


def _order_by_step(rows: EpisodeRows, episode_by_run: Ints | None, steps: list[StepColumn]) -> EpisodeRows:
    """Sort by episode and step, or return `rows` itself if sorted. `episode_by_run` is None if no ID recurs."""
    keys = [step.keys for step in steps]
    for step in steps:
        if step.alternative_keys:
            _validate_date_format(rows, rows.get_episode_indices(episode_by_run), step)
    if steps and steps[0].kind is StepKind.TIME_OF_DAY:
        _validate_time_of_day(rows, rows.get_episode_indices(episode_by_run), steps[0])
    if episode_by_run is None and (not steps or _compute_order_mask(rows, keys).all()):
        return rows
    if episode_by_run is not None or not _compute_order_mask(rows, keys, strict=False).all():
        rows, keys = sort_rows(rows, episode_by_run, keys)
    if steps:
        is_ordered = _compute_order_mask(rows, keys)
        if not is_ordered.all():
            _validate_ties(rows, np.flatnonzero(~is_ordered) + 1, steps[-1].kind)
    return rows


def _order_without_ids(rows: EpisodeRows, steps: list[StepColumn], rules: EndRules) -> EpisodeRows:
    """Split at the flags: in table order if the steps restart after each flag, and otherwise after sorting by step."""
    episodes = split_episodes(rows, rules)
    keys = [step.keys for step in steps]
    if not steps:
        return episodes
    has_restarts = all(key.gather(episodes.bounds[:-1]).n_unique() == 1 for key in keys)
    if has_restarts and _compute_order_mask(episodes, keys, strict=False).all():
        return _order_by_step(episodes, None, steps)
    ordered = _order_by_step(rows, None, steps)
    if ordered is rows:
        return episodes
    episodes = split_episodes(ordered, rules)
    may_restart = steps[0].kind in (StepKind.RELATIVE_TIME, StepKind.TIME_OF_DAY)
    is_batch = not rows.columns.episode and len(rows.frame) < rows.table_row_count
    if is_batch or (may_restart and len(episodes.bounds) > len(rows.bounds)):
        row = int(np.argmin(_compute_order_mask(rows, keys, strict=False))) + 1
        raise InputError(
            f"{rows.format_location(row)}: {steps[0].name!r} decreases, and no column identifies the episodes. Name "
            "one with episode=, or pass step=[] to keep the row order"
        )
    return episodes


def _compute_order_mask(rows: EpisodeRows, keys: list[pl.Series], *, strict: bool = True) -> Bools:
    """Return whether each row after the first starts an episode, or has a later step than the previous row."""
    is_ordered = compute_increase_mask(keys, strict=strict)
    is_ordered[rows.bounds[1:-1] - 1] = True
    return is_ordered


def _validate_date_format(rows: EpisodeRows, episode_indices: Ints, step: StepColumn) -> None:
    rank = pl.col("key").rank("dense")
    ranks = evaluate_per_episode(rank, step.keys, episode_indices)
    reason = (
        "whose order depends on which fields are the year, day and month, or on the century. "
        "Write dates like 2024-01-31"
    )
    for keys in step.alternative_keys:
        is_ambiguous = evaluate_per_episode(rank, keys, episode_indices) != ranks
        cells.reject_cells(is_ambiguous, rows.frame[step.name], rows.format_location, reason)


def _validate_time_of_day(rows: EpisodeRows, episode_indices: Ints, step: StepColumn) -> None:
    time = pl.col("key").cast(pl.Int64)
    is_unsorted = (time.diff() < 0).any() & (time.max() - time.min() > MAX_SORTED_CLOCK_SPAN)
    has_overnight_gap = (
        time.sort().diff().max() > 24 * NANOSECONDS_PER_HOUR - MAX_SORTED_CLOCK_SPAN
    )  # as after an earlier sort
    may_cross_midnight = evaluate_per_episode(is_unsorted | has_overnight_gap, step.keys, episode_indices)
    reason = (
        "a time without a date, and the episode may cross midnight. Add the date, as in step=['date', 'time'], or "
        "pass step=[] to keep the row order"
    )
    cells.reject_cells(may_cross_midnight, rows.frame[step.name], rows.format_location, reason)


def _validate_ties(rows: EpisodeRows, tied_rows: Ints, kind: StepKind) -> None:
    """Reject a repeated counter, or a duplicated row. Each of `tied_rows` has the same step as the previous row."""
    if kind is StepKind.COUNTER:
        row = int(tied_rows[0])
        step = ", ".join(cells.trim_text(rows.frame[name].slice(row, 1))[0] for name in rows.columns.step)
        other_location = _format_other_row(rows, row, row - 1)
        raise InputError(
            f"{rows.format_location(row)}: step {step} is repeated; it is also on {other_location}. If these rows "
            "belong to different episodes, list all the columns that identify an episode in episode="
        )
    candidates = np.union1d(tied_rows - 1, tied_rows)
    tie_groups = np.cumsum(~np.isin(candidates, tied_rows))
    is_duplicated = _build_row_keys(rows.frame[candidates], tie_groups).is_duplicated().to_numpy()
    candidates = candidates[is_duplicated]
    tie_groups = tie_groups[is_duplicated]
    if not len(candidates):
        return
    # An unused column, such as an event ID, may still distinguish the rows.
    row_keys = _build_row_keys(read_full_rows(rows.table, rows.get_source_indices(candidates)), tie_groups)
    originals = row_keys.with_columns(row=candidates).select(pl.col("row").min().over(row_keys.columns)).to_series()
    is_repeat = originals.to_numpy() != candidates
    if is_repeat.any():
        index = int(np.argmax(is_repeat))
        row = int(candidates[index])
        raise InputError(
            f"{rows.format_location(row)}: the entire row is repeated; it is also on "
            f"{_format_other_row(rows, row, originals[index])}. Remove it, or add a column that distinguishes the rows"
        )


def _build_row_keys(frame: pl.DataFrame, tie_groups: Ints) -> pl.DataFrame:
    columns = {str(index): cells.cast_to_text(column) for index, column in enumerate(frame)}
    return pl.DataFrame(columns | {"tie_group": pl.Series(tie_groups)})


def _format_other_row(rows: EpisodeRows, row: int, other_row: int) -> str:
    """Return the location of `other_row`, without the file name if `row` is in the same file."""
    other_location = rows.format_table_location(other_row)
    file_name, _, line = other_location.rpartition(", ")
    return line if rows.format_table_location(row).startswith(f"{file_name}, ") else other_location
