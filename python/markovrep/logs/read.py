"""In-memory reading of a log from files or a data frame."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from markovrep.episodes import Episodes
from markovrep.logs.schema.columns import ColumnNames, parse_column_keywords
from markovrep.support.execution import run_interruptible_call


def read_episodes(
    source: str | PathLike[str] | Any,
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
) -> Episodes:
    """Read a table with one row per decision into memory.

    A row holds an observation, the action selected for it, and the reward that followed the action. An episode may
    end with a row that has only the final observation. Rows may be in any order if there is a step column.

    Each column keyword defaults to the column with the keyword's name or a common synonym, ignoring case, spaces and
    underscores. For `episode`, `step`, `observation` and `action`, a list of names forms a compound value.

    Args:
        source: A polars or pandas data frame, or the path of a delimited text, Parquet, JSON Lines or xlsx file.
            A directory, a glob pattern such as "logs/*.csv", or a list of paths is read as one table.
        episode: The column of episode IDs. `[]` splits the table only at its end flags.
        step: The column that orders the rows of an episode: numbers, dates or times. `[]` keeps the row order.
        observation: The column of observations. `[]` reads a bandit log, which has none.
        action: The column of actions.
        reward: The column of rewards.
        terminated: The column of termination flags. `[]` leaves it unspecified how episodes end.
        truncated: The column of truncation flags. `[]` ignores any such column.
        time_limit: The maximum number of steps in an episode. A termination flag on that step is read as truncation.
            `time_limit=1` reads each row as a one-step trial if there is no episode column.
        bins: The number of equal-frequency intervals into which to discretize observation columns. An integer applies
            to each column that has fractional values, and a mapping to the columns that it names.
        encoding: The Python codec of a text file. Defaults to UTF-8.

    Returns:
        The episodes, in order of first appearance.

    Raises:
        InputError: If `source` is unreadable, a column is missing or ambiguous, a value is invalid or ambiguous, or a
            text file writes one label in two ways. The message names the file and line, or the row.
        LimitError: If a worksheet spans more than 30,000,000 cells.

    Examples:
        >>> import markovrep as mr
        >>> import polars as pl
        >>> frame = pl.DataFrame(
        ...     {"user": [7, 7, 8], "page": ["home", "cart", "home"], "action": [0, 1, 1], "reward": [0, 30, 0]}
        ... )
        >>> episodes = mr.read_episodes(frame, episode="user", observation="page")
        >>> len(episodes), episodes[0].observations
        (2, ['home', 'cart'])
    """
    from markovrep.logs.reader import LogReader  # deferred: polars is slow to import

    named_columns = parse_column_keywords(
        episode=episode,
        step=step,
        observation=observation,
        action=action,
        reward=reward,
        terminated=terminated,
        truncated=truncated,
    )

    def read_source() -> Episodes:
        reader = LogReader.from_source(source, named_columns, bins=bins, encoding=encoding, time_limit=time_limit)
        return reader.read_episodes()

    return run_interruptible_call(read_source)
