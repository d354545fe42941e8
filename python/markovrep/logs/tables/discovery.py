"""Resolution of a directory or a glob pattern to a list of log files."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from markovrep.errors import InputError

PARQUET_SUFFIXES = (".parquet", ".pq")
JSON_SUFFIXES = (".jsonl", ".ndjson")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
LOG_SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES, *JSON_SUFFIXES)
UNSUPPORTED_FORMAT_SUFFIXES = (
    ".xls", ".ods", ".json", ".npy", ".npz", ".pkl", ".h5", ".hdf5", ".zip", ".tar", ".tgz",
    ".feather", ".arrow", ".ipc", ".orc", ".avro",
)  # fmt: skip
UNSUPPORTED_COMPRESSION_SUFFIXES = (".bz2", ".xz", ".zst", ".lz4", ".7z")
# Documentation, code, figures and metadata, which a directory may contain in addition to its logs.
NON_LOG_NAME_PATTERN = re.compile(
    r"_.*|.*\.(md|rst|pdf|docx?|html?|png|jpe?g|svg|gif|pyc?|ipynb|r|m|sh|ya?ml|toml|ini|cfg|crc|md5|sha256|mrep)"
    r"|(readme|licen[cs]e|notes|config|meta(data)?|manifest|schema|dataset_info)(\.txt|\.json)?|thumbs\.db",
    re.IGNORECASE,
)


def detect_format_suffix(path: Path) -> str:
    """Return the lower-case suffix without ".gz". Parquet without a suffix, as from Hive, is found by magic number."""
    if not path.suffix and not path.name.startswith("_") and path.is_file():
        with path.open("rb") as file:
            return ".parquet" if file.read(4) == b"PAR1" else ""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_glob_pattern(path: Path) -> bool:
    return not path.exists() and any(wildcard in str(path) for wildcard in "*?[")


def find_matching_files(pattern: Path) -> list[Path]:
    """Return the files that match `pattern`, in natural order.

    Brackets are a character class only if they match no name literally. As in `list_log_files`, a wildcard skips the
    subdirectories and metadata files whose names begin with `_`.
    """
    root = next((parent for parent in pattern.parents if parent.is_dir()), Path())
    relative_pattern = str(pattern.relative_to(root))
    names = glob.glob(relative_pattern.replace("[", "[[]"), root_dir=root, recursive=True)  # noqa: PTH207
    names = names or glob.glob(relative_pattern, root_dir=root, recursive=True)  # noqa: PTH207

    def is_skipped(name: Path) -> bool:
        parts = name.parts[:-1] if name.suffix and detect_format_suffix(name) in LOG_SUFFIXES else name.parts
        return any(part.startswith("_") and part not in pattern.parts for part in parts)

    paths = [root / name for name in names if (root / name).is_file() and not is_skipped(Path(name))]
    if not paths:
        raise InputError(f"no file matches {pattern}")
    return sorted(paths, key=_compute_natural_sort_key)


def list_log_files(source_name: str, directory: Path) -> list[Path]:
    """Return the logs in `directory`, in natural order. Any other data file raises, so that no episode is omitted."""
    all_paths = []
    for parent, subdirectories, names in os.walk(directory, onerror=_raise_error, followlinks=True):
        subdirectories[:] = [name for name in subdirectories if not name.startswith((".", "_"))]  # Spark's _temporary
        all_paths += [Path(parent, name) for name in names if not name.startswith((".", "~$"))]
    log_paths = [path for path in all_paths if detect_format_suffix(path) in LOG_SUFFIXES]
    log_paths.sort(key=_compute_natural_sort_key)
    if not log_paths:
        raise InputError(
            f"cannot read {source_name}: it is a directory with no file that ends in {', '.join(LOG_SUFFIXES)}"
        )
    for path in log_paths:
        parent_names = path.relative_to(directory).parts[:-1]
        if detect_format_suffix(path) not in PARQUET_SUFFIXES and not all("=" in name for name in parent_names):
            raise InputError(f"{source_name} has logs in subdirectory {parent_names[0]}; move them into one directory")
    unread_names = [
        str(path.relative_to(directory))
        for path in sorted(set(all_paths) - set(log_paths))
        if not NON_LOG_NAME_PATTERN.fullmatch(path.name) and path.exists() and path.stat().st_size
    ]
    if unread_names:
        wildcard = "*" if log_paths[0].parent == directory else "**/*"
        pattern = Path(source_name, wildcard + log_paths[0].suffix)
        raise InputError(
            f"{source_name} has files that may be part of the log but would not be read: "
            f"{', '.join(unread_names[:10])}. Convert or move them, or select the log's files with a list or a pattern "
            f"such as {str(pattern)!r}"
        )
    return log_paths


def validate_log_files(source_name: str, paths: Sequence[Path]) -> None:
    """Raise `InputError` if `paths` mix formats, belong to a Delta table, or include a file twice."""
    name_by_format = {(detect_format_suffix(path), path.suffix.lower() == ".gz"): path.name for path in paths}
    if len(name_by_format) > 1:
        examples = " and ".join(name_by_format.values())
        raise InputError(f"{source_name} has logs of several formats, such as {examples}; select one format")
    parents = {path.absolute().parent for path in paths}
    for directory in parents.union(*(parent.parents for parent in parents)):
        if (directory / "_delta_log").is_dir():
            raise InputError(f"{directory} is a Delta table, whose files retain deleted rows; export it as Parquet")
    path_by_target: dict[Path, Path] = {}
    for path in paths:
        first_path = path_by_target.setdefault(path.resolve(), path)
        if first_path is not path:
            raise InputError(f"{source_name} includes one file twice, as {first_path} and as {path}")


def _raise_error(error: OSError) -> None:
    raise error


def _compute_natural_sort_key(path: Path) -> list[str | int]:
    """Return a key that sorts run2 before run10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", str(path)))]
