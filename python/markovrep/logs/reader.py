"""Conversion of a table with one row per decision to `Episodes`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from markovrep.episodes import Episodes
from markovrep.episodes.encoding import EpisodeLayout, encode_episodes
from markovrep.errors import InputError
from markovrep.logs.label_columns import encode_label_column, encode_observation_column
from markovrep.logs.ordering.episode_ends import EndRules, compute_terminated, find_final_observation_rows
from markovrep.logs.ordering.row_order import group_and_order_rows
from markovrep.logs.ordering.rows import EpisodeRows
from markovrep.logs.ordering.steps import StepKind, parse_steps
from markovrep.logs.parsing import cells
from markovrep.logs.schema.columns import (
    LogColumns,
    is_first_component_name,
    is_log_column_name,
    resolve_column_name,
)
from markovrep.logs.schema.inference import infer_layout
from markovrep.logs.tables.multi_file import MultiFileTable
from markovrep.logs.tables.protocol import LogTable, translate_read_errors
from markovrep.logs.tables.sampling import read_sample
from markovrep.logs.tables.sources import open_table
from markovrep.support import checks
from markovrep.support.arrays import Bools, compute_offsets
from markovrep.symbols import Bins
from markovrep.symbols.columns import MAX_BINS, Column
from markovrep.symbols.fields import format_names

BinsArgument = int | Mapping[str, int] | None


@dataclass(frozen=True)
class LogReader:
    """A table whose column roles are resolved.

    Attributes:
        bins_by_column: The bin count, or the fixed bins, of each observation column that may be binned.
        bins_only_fractional: Whether columns without fractional values stay unbinned.
    """

    table: LogTable
    columns: LogColumns
    end_rules: EndRules
    bins_by_column: Mapping[str, int | Bins]
    bins_only_fractional: bool

    @classmethod
    def from_source(
        cls,
        source: object,
        named_columns: Mapping[str, list[str]],
        *,
        bins: BinsArgument,
        encoding: str | None,
        time_limit: int | None,
    ) -> LogReader:
        if time_limit is not None:
            time_limit = checks.check_integer("time_limit", time_limit)
        table = open_table(source, partial(is_log_column_name, named_columns=named_columns), encoding)
        if not table.column_names:
            raise InputError(f"{table.source_name} is empty")
        columns, end_rules = infer_layout(table, named_columns, time_limit, partial(read_sample, source, table))
        bin_counts = _resolve_bin_counts(table, columns.observation, bins)
        return cls(table, columns, end_rules, bin_counts, bins_only_fractional=not isinstance(bins, Mapping))

    def read_episodes(self) -> Episodes:
        columns = self.columns
        label_names = {*columns.episode, *columns.observation, *columns.action}
        with translate_read_errors(self.table.source_name):
            frame = self.table.read_columns(
                columns.used_names,
                integer_names=set(columns.step) - label_names,
                float_names=set(columns.reward) - label_names,
            )
        if frame.is_empty():
            raise InputError(f"{self.table.source_name} has column names but no rows")
        return self.encode_episodes(frame)

    def create_rows(self, frame: pl.DataFrame, row_indices: pl.Series | None) -> EpisodeRows:
        """Return `frame` as one group of rows."""
        bounds = np.array([0, len(frame)])
        return EpisodeRows(self.table, self.columns, frame, bounds, source_row_indices=row_indices)

    def encode_episodes(self, frame: pl.DataFrame, row_indices: pl.Series | None = None) -> Episodes:
        """Encode `frame`. If it is a subset of the table, `row_indices` has the table index of each row."""
        with translate_read_errors(self.table.source_name):
            rows = self.create_rows(frame, row_indices)
            _validate_id_scope(rows)
            episodes = self._encode_ordered_rows(group_and_order_rows(rows, self.end_rules))
        return replace(episodes, ends_ambiguous=self.end_rules.is_ambiguous(self.columns))

    def encode_observations(self, rows: EpisodeRows, name: str) -> Column:
        bins = self.bins_by_column.get(name)
        return encode_observation_column(rows.frame[name], rows, bins, only_fractional=self.bins_only_fractional)

    def _encode_ordered_rows(self, rows: EpisodeRows) -> Episodes:
        columns = self.columns
        has_final_row = find_final_observation_rows(rows, rows.bounds[1:] - 1)
        starts = rows.bounds[:-1]
        lengths = np.diff(rows.bounds) - has_final_row
        if not (columns.step or columns.observation or lengths.all()):  # such as a footer line below the table
            location = rows.format_location(starts[np.argmin(lengths)])
            raise InputError(f"{location}: the row has no action and no reward")
        observation_parts = [self.encode_observations(rows, name) for name in columns.observation]
        action_parts = [
            encode_label_column(_mask_final_actions(rows, name, has_final_row), rows) for name in columns.action
        ]
        observations = _combine_columns(observation_parts, columns, "observation") if observation_parts else None
        actions = _combine_columns(action_parts, columns, "action")
        rewards = cells.parse_numbers(rows.frame[columns.reward[0]], rows.format_location, self.table.separator)
        layout = EpisodeLayout(starts, starts, compute_offsets(lengths), has_final_row)
        terminated = compute_terminated(rows, has_final_row, self.end_rules)

        def format_step_location(episode: int, step: int) -> str:
            return rows.format_location(starts[episode] + step)

        return encode_episodes(observations, actions, rewards.to_numpy(), layout, terminated, format_step_location)


def _resolve_bin_counts(table: LogTable, observation_names: list[str], bins: BinsArgument) -> dict[str, int]:
    if bins is None:
        return {}
    if not isinstance(bins, Mapping):
        return dict.fromkeys(observation_names, checks.check_integer("bins", bins, 2, MAX_BINS))
    bin_counts = {}
    for key, count in bins.items():
        name = resolve_column_name(table.source_name, table.column_names, str(key), "bins")
        bin_counts[name] = checks.check_integer(f"bins[{key!r}]", count, 2, MAX_BINS)
    if invalid_names := [name for name in bin_counts if name not in observation_names]:
        raise InputError(f"bins names {format_names(invalid_names)}, but only observation columns can be binned")
    return bin_counts


def _validate_id_scope(rows: EpisodeRows) -> None:
    """Check that an inferred ID column is unique across files. Passing `episode=` asserts that it is."""
    columns = rows.columns
    if not isinstance(rows.table, MultiFileTable) or not columns.episode or "episode" in columns.named_roles:
        return
    row_indices = rows.source_row_indices
    if row_indices is None:
        row_indices = pl.int_range(len(rows.frame), eager=True)
    steps = [parse_steps(rows.frame[name].head(1), rows.format_location) for name in columns.step]
    has_step_counter = any(step.kind is StepKind.COUNTER for step in steps)
    rows.table.validate_ids_across_files(rows.frame[columns.episode[0]], row_indices, has_step_counter)


def _combine_columns(parts: list[Column], columns: LogColumns, role: str) -> Column:
    first_name = getattr(columns, role)[0]
    is_scalar = len(parts) == 1 and (role in columns.named_roles or not is_first_component_name(first_name))
    return parts[0] if is_scalar else Column.from_columns(parts)


def _mask_final_actions(rows: EpisodeRows, name: str, has_final_row: Bools) -> pl.Series:
    """Return action column `name` with null in the final-observation rows, whose "NA" could make it a text column."""
    column = rows.frame[name]
    final_rows = rows.bounds[1:][has_final_row] - 1
    if rows.table.separator is None or column.gather(final_rows).null_count() == len(final_rows):
        return column
    return column.clone().scatter(final_rows, None)
