"""Out-of-core reading of a log, in this process or on a Dask cluster."""

from collections.abc import Mapping
from typing import Any

from markovrep.episodes import PartitionedEpisodes
from markovrep.errors import InputError
from markovrep.logs.schema.columns import ColumnNames, parse_column_keywords
from markovrep.support import checks
from markovrep.support.execution import open_progress_bar, run_interruptible_call
from markovrep.support.workers import BatchExecutor, LocalExecutor

DEFAULT_BATCH_ROWS = 2_000_000


def scan_episodes(
    source: Any,
    *,
    episode: ColumnNames = None,
    step: ColumnNames = None,
    observation: ColumnNames = None,
    action: ColumnNames = None,
    reward: str | None = None,
    terminated: ColumnNames = None,
    truncated: ColumnNames = None,
    time_limit: int | None = None,
    bins: int | Mapping[str, int] | None = None,
    encoding: str | None = None,
    client: Any = None,
    batch_rows: int = DEFAULT_BATCH_ROWS,
    progress: bool = False,
) -> PartitionedEpisodes:
    """Read Parquet of any size into batches of complete episodes.

    The row format and the defaults of the column keywords are those of `read_episodes`. Batches are stored in a
    temporary file, or on the workers of `client`. Sources other than Parquet are read into memory as one batch.

    Args:
        source: A path, a directory, a glob pattern, a list of paths, or a polars or pandas data frame.
        episode: The column of episode IDs. An episode's rows may be in any files; unless they are contiguous, this
            keyword is required, and asserts that IDs are unique across files. `[]` splits only at the end flags.
        step: The column that orders the rows of an episode. `[]` keeps the row order.
        observation: The column of observations. `[]` reads a bandit log, which has none.
        action: The column of actions.
        reward: The column of rewards.
        terminated: The column of termination flags. `[]` leaves it unspecified how episodes end.
        truncated: The column of truncation flags. `[]` ignores any such column.
        time_limit: The maximum number of steps in an episode. A termination flag on that step is read as truncation.
        bins: The number of equal-frequency intervals for each observation column that has fractional values, or a
            mapping from column name to that number. With several batches, edges come from a sample of 1,000,000 rows.
        encoding: The Python codec of a text file. Defaults to UTF-8.
        client: A Dask client or a scheduler address. Its workers must have the files under the same absolute paths.
        batch_rows: The approximate number of rows in a batch, to which memory use is proportional.
        progress: Whether to show a progress bar.

    Returns:
        The batches, which `learn`, `learn_automaton` and `evaluate_offline` accept.

    Raises:
        InputError: For invalid input as in `read_episodes`, if a file changes during the scan, or if `client` is given
            and `source` is not Parquet.
        LimitError: If a batch would exceed both 10,000,000 rows and twice `batch_rows`, or the temporary file cannot
            be written.

    Examples:
        >>> import markovrep as mr
        >>> mr.domains.t_maze(2).simulate(100).write("log.parquet")
        >>> len(mr.scan_episodes("log.parquet", batch_rows=200))
        100
    """
    # Deferred: polars is slow to import, and `learn` imports this module.
    from markovrep.logs.partitions import get_parquet_row_count, partition_episodes
    from markovrep.logs.reader import LogReader

    batch_rows = checks.check_integer("batch_rows", batch_rows)
    named_columns = parse_column_keywords(
        episode=episode,
        step=step,
        observation=observation,
        action=action,
        reward=reward,
        terminated=terminated,
        truncated=truncated,
    )
    reader = run_interruptible_call(
        lambda: LogReader.from_source(source, named_columns, bins=bins, encoding=encoding, time_limit=time_limit)
    )
    row_count = get_parquet_row_count(reader)
    if client is None and (row_count is None or row_count <= batch_rows):
        return PartitionedEpisodes.from_episodes(run_interruptible_call(reader.read_episodes))
    if row_count is None:
        raise InputError(
            f"client= (--scheduler) supports only Parquet files; save {reader.table.source_name} as Parquet"
        )
    with open_progress_bar("Reading", progress) as report_progress:
        return partition_episodes(reader, _create_executor(client), batch_rows, report_progress)


def _create_executor(client: Any) -> BatchExecutor:
    if client is None:
        return LocalExecutor()
    from markovrep.integrations.dask_cluster import DaskCluster  # deferred: a higher layer, and Dask is optional

    return DaskCluster(client)
