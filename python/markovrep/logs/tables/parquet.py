"""A Parquet file as a table that can be read in row ranges."""

import os
import zlib
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from markovrep.errors import InputError
from markovrep.logs.tables.frames import PolarsTable

FOOTER_BYTES = 16_384

Fingerprint = tuple[int, int, int]


@dataclass
class ParquetTable:
    """The `n_rows` rows of a Parquet file that start at `first_row`.

    The file is read several times, so `read_columns` raises `InputError` if it no longer matches `fingerprint`.
    """

    source_name: str
    path: Path
    fingerprint: Fingerprint
    schema: pl.Schema
    column_names: list[str]
    n_rows: int
    first_row: int = 0
    separator: str | None = None

    @classmethod
    def from_file(cls, source_name: str, path: Path) -> ParquetTable:
        fingerprint = compute_fingerprint(path)
        rows = _scan_file(path)
        schema = rows.collect_schema()
        row_count = rows.select(pl.len()).collect().item()
        return cls(source_name, path, fingerprint, schema, column_names=schema.names(), n_rows=row_count)

    def slice_rows(self, start: int, stop: int) -> ParquetTable:
        return replace(self, first_row=self.first_row + start, n_rows=min(stop, self.n_rows) - start)

    def get_schema(self, names: Collection[str]) -> pl.Schema:
        return pl.Schema({name: self.schema[name] for name in names})

    def read_columns(
        self, names: Collection[str], *, integer_names: Collection[str] = (), float_names: Collection[str] = ()
    ) -> pl.DataFrame:
        try:
            rows = _scan_file(self.path).slice(self.first_row, self.n_rows)
            return PolarsTable(self.source_name, rows).read_columns(names)
        finally:  # a concurrent write is also the cause to report for a failed read
            if compute_fingerprint(self.path) != self.fingerprint:
                raise InputError(
                    f"{self.source_name} changed while the log was being read. Run again when no process is writing "
                    "it, or read a copy"
                )

    def format_location(self, row: int) -> str:
        return f"{self.source_name}, row {self.first_row + row}"


def compute_fingerprint(path: Path) -> Fingerprint:
    """Return the size, the modification time and a checksum of the footer, which has the column statistics.

    The inode and ctime are excluded because they differ between replicas of a file on several machines.
    """
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        file.seek(max(status.st_size - FOOTER_BYTES, 0))
        return status.st_size, status.st_mtime_ns, zlib.crc32(file.read())


def _scan_file(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)
