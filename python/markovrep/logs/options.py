"""Reader keywords of the functions that accept a path instead of episodes."""

from collections.abc import Mapping
from typing import Any, TypedDict

from markovrep.logs.schema.columns import ColumnNames


class ScanOptions(TypedDict, total=False):
    """The parameters that `learn` forwards to `scan_episodes`, which documents them."""

    episode: ColumnNames
    step: ColumnNames
    observation: ColumnNames
    action: ColumnNames
    reward: str | None
    terminated: ColumnNames
    truncated: ColumnNames
    time_limit: int | None
    bins: int | Mapping[str, int] | None
    encoding: str | None
    client: Any
    batch_rows: int
