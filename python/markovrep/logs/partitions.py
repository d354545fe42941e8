"""Out-of-core partitioning of Parquet into batches of complete episodes.

The table is read in row ranges. An episode whose ID lies outside the ID range of every other row range is complete,
and is encoded where it was read. The remaining rows are shuffled into buckets by the hash of their ID, and each bucket
becomes a further batch. A log without IDs is split at its end flags instead.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np
import polars as pl

from markovrep.episodes import Episodes, PartitionedEpisodes
from markovrep.episodes.batches import Batches
from markovrep.errors import InputError, LimitError
from markovrep.logs.ordering.episode_ends import find_episode_starts
from markovrep.logs.parsing import cells
from markovrep.logs.parsing.number_formats import parse_formatted_numbers
from markovrep.logs.reader import LogReader
from markovrep.logs.tables.multi_file import MultiFileTable, is_parquet_table
from markovrep.logs.tables.numeric_types import cast_column_losslessly
from markovrep.logs.tables.parquet import ParquetTable
from markovrep.logs.tables.protocol import translate_read_errors
from markovrep.support.execution import ProgressCallback
from markovrep.support.workers import BatchExecutor, Jobs
from markovrep.symbols.columns import validate_discrete_values

# The NUL prefix prevents a collision with a column of the log.
ROW_INDEX_COLUMN = "\0row"
BUCKET_COLUMN = "\0bucket"
EPISODES_KEY = -1  # the key of the encoded episodes in a job's result; the other keys are bucket indices
BINNING_SAMPLE_ROWS = 1_000_000
MAX_BUCKET_ROWS = 10_000_000  # raised to 2 * batch_rows if that is larger

RowRange = tuple[int, int]  # start and stop
IdRange = tuple[Any, Any]


def get_parquet_row_count(reader: LogReader) -> int | None:
    """Return the row count of a Parquet table, or None for any other format."""
    return reader.table.n_rows if is_parquet_table(reader.table) else None


def partition_episodes(
    reader: LogReader, executor: BatchExecutor, batch_rows: int, progress: ProgressCallback = None
) -> PartitionedEpisodes:
    table = reader.table
    columns = reader.columns
    assert isinstance(table, ParquetTable | MultiFileTable)
    if table.n_rows == 0:
        raise InputError(f"{table.source_name} has column names but no rows")
    with translate_read_errors(table.source_name):
        schema = table.get_schema(columns.used_names)
    partitioner = _Partitioner(reader, table, schema, max_batch_rows=max(MAX_BUCKET_ROWS, 2 * batch_rows))
    range_count = _divide_ceiling(table.n_rows, batch_rows)
    row_ranges = list(pairwise(table.n_rows * index // range_count for index in range(range_count + 1)))
    if reader.bins_by_column and range_count > 1:
        sample = pl.concat(executor.run_jobs(partitioner.sample_rows, _create_jobs(row_ranges)))
        partitioner = partitioner.fit_bins(sample)
    if range_count > 1 and schema[columns.reward[0]] == pl.String:
        _validate_decimal_separator(partitioner, executor, row_ranges)
    if not columns.episode and reader.end_rules.splits_at_flags:
        handles = _partition_at_flags(partitioner, executor, row_ranges, progress)
    else:
        handles = _partition_by_id(partitioner, executor, row_ranges, batch_rows=batch_rows, progress=progress)
    batch_handles = tuple(result[EPISODES_KEY] for result in handles if EPISODES_KEY in result)
    episodes = PartitionedEpisodes.from_batches(Batches(batch_handles, executor))
    _validate_discrete_observations(episodes, table.n_rows)
    return episodes


def _partition_by_id(
    partitioner: _Partitioner,
    executor: BatchExecutor,
    row_ranges: list[RowRange],
    *,
    batch_rows: int,
    progress: ProgressCallback,
) -> list[dict[int, Any]]:
    id_ranges = list(executor.run_jobs(partitioner.scan_id_range, _create_jobs(row_ranges)))
    range_pairs = list(zip(row_ranges, _compute_exclusive_ranges(id_ranges), strict=True))
    shuffled_row_count = sum(executor.run_jobs(partitioner.count_shuffled_rows, [((), pair) for pair in range_pairs]))
    bucket_count = _divide_ceiling(shuffled_row_count, batch_rows)
    results = executor.persist_results(partitioner.shuffle_rows, [((), (*pair, bucket_count)) for pair in range_pairs])
    handles = list(_report_progress(results, len(row_ranges), progress))
    buckets = ([result[index] for result in handles if index in result] for index in range(bucket_count))
    bucket_jobs = [(bucket, ()) for bucket in buckets if bucket]
    return [*handles, *executor.persist_results(partitioner.encode_bucket, bucket_jobs)]


def _partition_at_flags(
    partitioner: _Partitioner, executor: BatchExecutor, row_ranges: list[RowRange], progress: ProgressCallback
) -> list[dict[int, Any]]:
    """Move the start of each row range forward to the start of an episode, and encode the ranges."""
    starts = executor.run_jobs(partitioner.find_first_start, _create_jobs(row_ranges[1:]))
    aligned_ranges = list(pairwise([0, *(start for start in starts if start is not None), partitioner.table.n_rows]))
    results = executor.persist_results(partitioner.encode_row_range, _create_jobs(aligned_ranges))
    return list(_report_progress(results, len(aligned_ranges), progress))


def _validate_decimal_separator(partitioner: _Partitioner, executor: BatchExecutor, row_ranges: list[RowRange]) -> None:
    """Reject a text reward whose value depends on a decimal comma in another batch, since batches parse separately."""
    results = list(executor.run_jobs(partitioner.inspect_rewards, _create_jobs(row_ranges)))
    ambiguous_rewards = [reward for _, reward in results if reward is not None]
    if ambiguous_rewards and any(has_comma for has_comma, _ in results):
        raise InputError(
            f"{partitioner.table.source_name}: column {partitioner.reader.columns.reward[0]!r} holds "
            f"{ambiguous_rewards[0]!r}, {cells.AMBIGUOUS_SEPARATOR_MESSAGE}"
        )


def _validate_discrete_observations(episodes: PartitionedEpisodes, row_count: int) -> None:
    """Reject a continuous component whose values repeat within each batch but drift between batches."""
    tuples = (label if isinstance(label, tuple) else (label,) for label in episodes.observation_labels)
    for component in zip_longest(*tuples):
        floats = np.array([value for value in set(component) if isinstance(value, float)])
        validate_discrete_values("the observation", floats, row_count)


@dataclass(frozen=True)
class _Partitioner:
    """The jobs that an executor runs. The first argument of each is the list of persisted results that it requested."""

    reader: LogReader
    table: ParquetTable | MultiFileTable
    schema: pl.Schema
    max_batch_rows: int

    def sample_rows(self, _: object, row_range: RowRange) -> pl.DataFrame:
        """Return this range's proportion of a uniform sample of the columns to bin."""
        frame = self._read_rows(row_range, list(self.reader.bins_by_column))
        sample_size = min(len(frame), _divide_ceiling(len(frame) * BINNING_SAMPLE_ROWS, self.table.n_rows))
        indices = np.random.default_rng(row_range).choice(len(frame), sample_size, replace=False)
        return frame[np.sort(indices)]

    def fit_bins(self, sample: pl.DataFrame) -> _Partitioner:
        """Return a copy whose bin edges are fixed from `sample`, so that all batches use the same intervals."""
        reader = self.reader
        rows = reader.create_rows(sample, sample[ROW_INDEX_COLUMN])
        rows = replace(rows, columns=replace(reader.columns, episode=[]))  # the sample has no ID column
        bins_by_column = {}
        for name in reader.bins_by_column:
            component_bins = reader.encode_observations(rows, name).bins
            if not component_bins:
                continue
            if sample[name].dtype.is_nested() or component_bins[0] is None:
                raise InputError(
                    f"cannot bin nested column {name!r} in a log of several batches. Store each component in its own "
                    "column"
                )
            bins_by_column[name] = component_bins[0]
        return replace(self, reader=replace(reader, bins_by_column=bins_by_column))

    def scan_id_range(self, _: object, row_range: RowRange) -> IdRange:
        ids = self._get_leading_ids(self._read_rows(row_range, self.reader.columns.episode[:1]))
        return ids.min(), ids.max()

    def inspect_rewards(self, _: object, row_range: RowRange) -> tuple[bool, str | None]:
        """Return whether any reward has a decimal comma, and a reward whose value depends on that."""
        rewards = self._read_rows(row_range, self.reader.columns.reward).to_series()
        texts = cells.trim_text(rewards.unique(maintain_order=True))
        parsed = parse_formatted_numbers(texts)
        ambiguous = texts.filter(parsed["."] != parsed[","])
        return "," in cells.find_decimal_separators(parsed), next(iter(ambiguous), None)

    def find_first_start(self, _: object, row_range: RowRange) -> int | None:
        """Return the first row in `row_range` that starts an episode, for a log without IDs."""
        start, stop = row_range
        previous_row = start - 1
        columns = self.reader.columns
        names = [*columns.reward, *columns.action, *columns.terminated, *columns.truncated]
        frame = self._read_rows((previous_row, stop), list(dict.fromkeys(names)))
        starts = find_episode_starts(self.reader.create_rows(frame, frame[ROW_INDEX_COLUMN]), self.reader.end_rules)
        return previous_row + int(starts[0]) if len(starts) else None

    def encode_row_range(self, _: object, row_range: RowRange) -> dict[int, Episodes]:
        start, stop = row_range
        self._validate_batch_size(stop - start)
        return {EPISODES_KEY: self._encode_frame(self._read_rows(row_range, self.reader.columns.used_names))}

    def count_shuffled_rows(self, _: object, row_range: RowRange, exclusive_ids: IdRange) -> int:
        frame = self._read_rows(row_range, self.reader.columns.episode[:1])
        return int(self._compute_shuffle_mask(frame, exclusive_ids).sum())

    def shuffle_rows(self, _: object, row_range: RowRange, exclusive_ids: IdRange, bucket_count: int) -> dict[int, Any]:
        """Encode the episodes within `exclusive_ids`, and hash-partition the other rows by ID."""
        frame = self._read_rows(row_range, self.reader.columns.used_names)
        result: dict[int, Any] = {}
        is_shuffled = self._compute_shuffle_mask(frame, exclusive_ids)
        if is_shuffled.any():
            shuffled = frame.filter(is_shuffled)
            frame = frame.filter(~is_shuffled)
            ids = [_normalize_ids(shuffled[name]) for name in self.reader.columns.episode]
            hashes = pl.DataFrame(ids or [self._get_leading_ids(shuffled)]).hash_rows()
            shuffled = shuffled.with_columns((hashes % bucket_count).alias(BUCKET_COLUMN))
            buckets = shuffled.partition_by(BUCKET_COLUMN, include_key=False, as_dict=True)
            result = {index: rows for (index,), rows in buckets.items()}
        if not frame.is_empty():
            result[EPISODES_KEY] = self._encode_frame(frame)
        return result

    def encode_bucket(self, parts: list[pl.DataFrame]) -> dict[int, Episodes]:
        self._validate_batch_size(sum(map(len, parts)))
        frame = pl.concat(parts, rechunk=True)
        parts.clear()  # release the inputs before encoding
        return {EPISODES_KEY: self._encode_frame(frame)}

    def _validate_batch_size(self, row_count: int) -> None:
        if row_count > self.max_batch_rows:
            raise LimitError(
                f"{self.table.source_name} has a batch of {row_count:,} rows, over the limit of "
                f"{self.max_batch_rows:,}, and an episode must fit in a batch. Check the episode column, or increase "
                "batch_rows= (--batch-rows)"
            )

    def _encode_frame(self, frame: pl.DataFrame) -> Episodes:
        return self.reader.encode_episodes(frame.drop(ROW_INDEX_COLUMN), frame[ROW_INDEX_COLUMN])

    def _read_rows(self, row_range: RowRange, names: list[str]) -> pl.DataFrame:
        """Return the columns `names` in the dtypes of `schema`, and the table index of each row."""
        with translate_read_errors(self.table.source_name):
            frame = self.table.slice_rows(*row_range).read_columns(names) if names else pl.DataFrame()
            columns = [self._cast_column(column) for column in frame]
        return pl.DataFrame([*columns, pl.int_range(*row_range, eager=True).alias(ROW_INDEX_COLUMN)])

    def _cast_column(self, column: pl.Series) -> pl.Series:
        dtype = self.schema[column.name]
        is_reward = column.name in self.reader.columns.reward
        return column.cast(dtype) if is_reward else cast_column_losslessly(column, dtype)

    def _get_leading_ids(self, frame: pl.DataFrame) -> pl.Series:
        """Return the first component of each row's episode ID, or zeros if there is no ID column."""
        names = self.reader.columns.episode
        return _normalize_ids(frame[names[0]]) if names else pl.zeros(len(frame), pl.Int8, eager=True)

    def _compute_shuffle_mask(self, frame: pl.DataFrame, exclusive_ids: IdRange) -> pl.Series:
        """Return whether each row's ID may also occur in another row range."""
        ids = self._get_leading_ids(frame)
        lower, upper = exclusive_ids
        mask = pl.repeat(False, len(ids), eager=True)
        if lower is not None:
            mask |= ids <= lower
        if upper is not None:
            mask |= ids >= upper
        return mask.fill_null(False)


def _normalize_ids(ids: pl.Series) -> pl.Series:
    """Return `ids` in a dtype that polars and Python order identically, and whose hash is stable across processes."""
    if ids.dtype.is_integer() or ids.dtype.is_temporal():
        return ids.to_physical()
    return ids.fill_nan(None) if ids.dtype.is_float() else cells.cast_to_text(ids)


def _compute_exclusive_ranges(id_ranges: list[IdRange]) -> list[IdRange]:
    """Return, for each row range, the open interval of IDs that no other range can contain. None is unbounded."""
    order = [index for index, (min_id, _) in enumerate(id_ranges) if min_id is not None]
    order.sort(key=lambda index: id_ranges[index][0])
    exclusive_ranges: list[IdRange] = [(None, None)] * len(id_ranges)
    lower = None
    for index, next_index in zip_longest(order, order[1:]):
        upper = None if next_index is None else id_ranges[next_index][0]
        exclusive_ranges[index] = (lower, upper)
        max_id = id_ranges[index][1]
        lower = max_id if lower is None else max(lower, max_id)
    return exclusive_ranges


def _create_jobs(row_ranges: list[RowRange]) -> Jobs:
    return [((), (row_range,)) for row_range in row_ranges]


def _divide_ceiling(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def _report_progress[R](results: Iterator[R], result_count: int, progress: ProgressCallback) -> Iterator[R]:
    for completed_count, result in enumerate(results, 1):
        if progress:
            progress(completed_count / result_count)
        yield result
