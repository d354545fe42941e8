"""Dispatch from the `source` argument to a table class."""

import os
import stat
from pathlib import Path

import polars as pl

from markovrep.errors import InputError
from markovrep.logs.tables import discovery
from markovrep.logs.tables.delimited import ConcatenatedTable, DelimitedTable
from markovrep.logs.tables.excel import ExcelTable
from markovrep.logs.tables.frames import PandasTable, PolarsTable
from markovrep.logs.tables.json_lines import JsonLinesTable
from markovrep.logs.tables.multi_file import MultiFileTable
from markovrep.logs.tables.parquet import ParquetTable
from markovrep.logs.tables.protocol import LogTable, NamePredicate, translate_read_errors
from markovrep.support.decoding import read_as_utf8


def open_table(source: object, is_log_column: NamePredicate, encoding: str | None) -> LogTable:
    """Open `source`. `is_log_column` identifies the header row, and `encoding` applies only to text files."""
    if not isinstance(encoding, str | None):
        raise InputError(f"encoding must name a text encoding, such as 'cp1252'; got {encoding!r}")
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return PolarsTable("the data frame", source.lazy())
    if PandasTable.is_pandas_frame(source):
        return PandasTable(source)
    if isinstance(source, list | tuple) and source and all(isinstance(item, str | os.PathLike) for item in source):
        return _open_files("the list of files", list(map(_expand_path, source)), is_log_column, encoding)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"a log must be a path, a list of paths, or a polars or pandas data frame; got {type(source).__name__}"
        )
    source_name = os.fsdecode(source)
    path = _expand_path(source)
    if "://" in source_name:
        raise InputError(f"cannot read {source_name}: URLs are not supported. Download or mount it, and pass the path")
    with translate_read_errors(source_name):
        if discovery.is_glob_pattern(path):
            return _open_files(source_name, discovery.find_matching_files(path), is_log_column, encoding)
        if path.is_dir():
            paths = discovery.list_log_files(source_name, path)
            return _open_files(source_name, paths, is_log_column, encoding, root=path)
    return _open_file(source_name, path, is_log_column, encoding)


def _expand_path(source: str | os.PathLike[str]) -> Path:
    return Path(os.fsdecode(source)).expanduser()


def _open_files(
    source_name: str, paths: list[Path], is_log_column: NamePredicate, encoding: str | None, *, root: Path | None = None
) -> LogTable:
    """Open `paths` as one table, with file names relative to `root`, by default their common ancestor."""
    with translate_read_errors(source_name):
        discovery.validate_log_files(source_name, paths)
        is_text = paths[0].suffix.lower() in (".csv", ".tsv") and all(map(Path.is_file, paths))
        concatenated = ConcatenatedTable.from_files(source_name, paths, is_log_column, encoding) if is_text else None
    if root is None:
        root = Path(os.path.commonpath([path.absolute().parent for path in paths]))
    root = root.absolute()
    while "=" in root.name:  # keep a Hive partition, such as day=3, in the relative paths
        root = root.parent
    prefix_length = len(root.as_posix().rstrip("/")) + 1
    tables = {}
    for path in paths:
        relative_path = path.absolute().as_posix()[prefix_length:]
        tables[relative_path] = concatenated or _open_file(str(path), path, is_log_column, encoding)
    return MultiFileTable.from_tables(source_name, tables, is_log_column)


def _open_file(source_name: str, path: Path, is_log_column: NamePredicate, encoding: str | None) -> LogTable:
    with translate_read_errors(source_name):
        path = path.absolute()
        suffix = discovery.detect_format_suffix(path)
        mode = path.stat().st_mode
        if not stat.S_ISREG(mode):  # a pipe cannot be read twice
            file_type = "directory" if stat.S_ISDIR(mode) else "stream"
            raise InputError(f"cannot read {source_name}: it is a {file_type}, not a regular file")
        if suffix in discovery.UNSUPPORTED_COMPRESSION_SUFFIXES:
            raise InputError(f"cannot read {source_name}: decompress it, or compress it with gzip")
        if suffix in discovery.UNSUPPORTED_FORMAT_SUFFIXES:
            hint = "; if it has one object per line, rename it to .jsonl" if suffix == ".json" else ""
            raise InputError(
                f"cannot read {source_name}: save it as CSV or Parquet, or load it and pass the data frame{hint}"
            )
        if suffix in discovery.PARQUET_SUFFIXES:
            return ParquetTable.from_file(source_name, path)
        if suffix in discovery.JSON_SUFFIXES:
            return JsonLinesTable(source_name, path, encoding)
        if suffix in discovery.WORKBOOK_SUFFIXES:
            return ExcelTable(source_name, path, is_log_column)
        content = path if encoding is None else read_as_utf8(source_name, path, encoding)
        return DelimitedTable(source_name, content, is_log_column)
