"""Validation of the public data files that some benchmarks read. The files are not part of the repository."""

import sys
from collections.abc import Iterable
from pathlib import Path


def require_data_files(data_directory: Path | None, file_names: Iterable[str], source: str) -> None:
    """Exit with status 1, naming the missing files and their `source`, unless all are in `data_directory`."""
    missing_names = sorted(
        {name for name in file_names if data_directory is None or not (data_directory / name).is_file()}
    )
    if not missing_names:
        return
    problem = "no --data-directory was given" if data_directory is None else f"not found in '{data_directory}'"
    sys.exit(
        f"error: missing data files ({problem}): {', '.join(missing_names)}. "
        f"Pass --data-directory with a directory that contains them. Source: {source}."
    )
