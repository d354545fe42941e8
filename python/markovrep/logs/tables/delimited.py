"""Delimited text. The header and separator are detected here, and polars parses the rows."""

import csv
import gzip
import io
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from markovrep.errors import InputError
from markovrep.logs.tables.protocol import NamePredicate
from markovrep.support.arrays import Ints, compute_offsets
from markovrep.support.decoding import ENCODING_HINT, decode_text, read_as_utf8, read_bytes

MAX_PREAMBLE_LINES = 100
MAX_HEADER_LINES = 10
SAMPLE_ROW_COUNT = 100
MAX_CONCATENATED_MEAN_BYTES = 500_000
SEPARATORS = ",;\t| "
OVERFLOW_FIELD = "overflow"  # an extra field after the header's last, non-null only in a row with too many fields


@dataclass(frozen=True)
class DelimitedHeader:
    names: list[str]
    separator: str
    line_count: int  # the number of lines before the first data row
    line_terminator: str


class DelimitedTable:
    """A delimited text file without its empty rows. `is_log_column` identifies the header line.

    Fields are named by their index, since the header may have blank or duplicate names.
    """

    def __init__(self, source_name: str, source: Path | bytes, is_log_column: NamePredicate) -> None:
        self.source_name = source_name
        self._source = source
        self._nonempty_records: pl.Series | None = None  # None until an empty row is found
        lines = self._read_first_lines()
        if not any(line.strip() for line in lines):
            raise InputError(f"{source_name} is empty")
        self._header = _find_header(lines[: MAX_PREAMBLE_LINES + 1], is_log_column)
        self._sample_lines = lines[self._header.line_count :][:SAMPLE_ROW_COUNT]
        self.column_names = self._header.names
        if any("\0" in name for name in self.column_names):
            raise InputError(f"cannot read {source_name}: it is not UTF-8 text (NUL in the header). {ENCODING_HINT}")
        self.separator: str | None = self._header.separator

    def read_columns(
        self, names: Collection[str], *, integer_names: Collection[str] = (), float_names: Collection[str] = ()
    ) -> pl.DataFrame:
        """Return text columns, except for valid hints. Inferring types from the first rows could merge later values."""
        field_by_name = {name: str(self.column_names.index(name)) for name in names}
        last_field = str(max(index for index, name in enumerate(self.column_names) if name))
        reward_fields = [field_by_name[name] for name in float_names]
        dtypes: dict[str, pl.DataType] = {field_by_name[name]: pl.Int64() for name in integer_names}
        if self.separator != ";":  # with semicolons, 1.250 may be an integer, so the text is needed
            dtypes |= dict.fromkeys(reward_fields, pl.Float64())
        dtypes[OVERFLOW_FIELD] = pl.Boolean()
        selected_fields = list(dict.fromkeys([*field_by_name.values(), last_field, OVERFLOW_FIELD]))
        try:
            frame = self._scan_fields(dtypes).select(selected_fields).collect()
        except pl.exceptions.PolarsError:
            frame = self._read_text_fields(selected_fields)
        if frame[OVERFLOW_FIELD].null_count() < len(frame):
            self._reject_ragged_rows(frame[OVERFLOW_FIELD].cast(pl.String).str.strip_chars() != "", "more")
        if frame[last_field].has_nulls():  # otherwise no row is short or empty
            if reward_fields:
                self._reject_short_rows(frame, last_field, reward_fields[0])
            frame = self._drop_empty_rows(frame, last_field)
        return pl.DataFrame({name: frame[field] for name, field in field_by_name.items()})

    def read_sample(self, names: Collection[str]) -> list[pl.Series]:
        """Return the first rows of the named columns. `read_columns` reports any malformed row."""
        records: list[list[str]] = []
        with suppress(csv.Error):
            records.extend(csv.reader(self._sample_lines, delimiter=self._header.separator))
        index_by_name = {name: self.column_names.index(name) for name in names}
        return [
            pl.Series(name, [record[index] for record in records if index < len(record)], pl.String)
            for name, index in index_by_name.items()
        ]

    def format_location(self, row: int) -> str:
        return self._format_record_location(row if self._nonempty_records is None else self._nonempty_records[row])

    def _read_first_lines(self) -> list[str]:
        stream: io.BytesIO | gzip.GzipFile | io.BufferedReader
        if isinstance(self._source, bytes):
            stream = io.BytesIO(self._source)
        elif self._source.suffix.lower() == ".gz":
            stream = gzip.GzipFile(self._source, "rb")
        else:
            stream = self._source.open("rb")
        try:
            with io.TextIOWrapper(stream, "utf-8-sig", newline="") as file:
                return list(islice(file, MAX_PREAMBLE_LINES + 1 + SAMPLE_ROW_COUNT))
        except UnicodeDecodeError:
            self._validate_utf8()
            raise

    def _scan_fields(self, dtypes: dict[str, pl.DataType]) -> pl.LazyFrame:
        fields = [*map(str, range(len(self.column_names))), OVERFLOW_FIELD]
        return pl.scan_csv(
            self._source,
            has_header=False,
            separator=self._header.separator,
            eol_char=self._header.line_terminator,
            skip_lines=self._header.line_count,
            schema={field: dtypes.get(field, pl.String) for field in fields},
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            glob=False,
        )

    def _read_text_fields(self, fields: list[str]) -> pl.DataFrame:
        try:
            return self._scan_fields({}).select(fields).collect()
        except pl.exceptions.PolarsError:
            self._validate_utf8()
            self._validate_quoting()
            raise

    def _validate_utf8(self) -> None:
        content = self._source if isinstance(self._source, bytes) else read_bytes(self._source)
        decode_text(self.source_name, content, None)

    def _reject_short_rows(self, frame: pl.DataFrame, last_field: str, reward_field: str) -> None:
        """Reject a short row that has a reward, since it may lack an inner field. Other rows are validated later."""
        has_reward = frame[reward_field].is_not_null()
        if (frame[last_field].is_null() & has_reward).any():
            is_short = self._scan_records().select(pl.col("field_count") <= int(last_field)).collect().to_series()
            self._reject_ragged_rows(is_short.head(len(frame)) & has_reward, "fewer")

    def _drop_empty_rows(self, frame: pl.DataFrame, last_field: str) -> pl.DataFrame:
        if self._nonempty_records is not None:  # a later read of other columns must return the same rows
            return frame[self._nonempty_records]
        is_blank = [
            pl.col(field).str.strip_chars().fill_null("") == "" if dtype == pl.String else pl.col(field).is_null()
            for field, dtype in frame.schema.items()
        ]
        empty_rows = frame.with_row_index("row").filter(pl.col(last_field).is_null()).filter(*is_blank)["row"]
        if empty_rows.is_empty():
            return frame
        is_nonempty = pl.repeat(True, len(frame), eager=True).scatter(empty_rows, False)
        self._nonempty_records = is_nonempty.arg_true()
        return frame.filter(is_nonempty)

    def _reject_ragged_rows(self, is_ragged: pl.Series, comparison: str) -> None:
        if is_ragged.any():
            raise InputError(
                f"{self._format_record_location(is_ragged.arg_true()[0])}: the row has {comparison} fields than the "
                f"header's {len(self.column_names)}. Write one field per column, and quote any value that contains "
                f"{self.separator!r}"
            )

    def _validate_quoting(self) -> None:
        separator = f"[{self._header.separator}]"
        # Doubling the separators lets the matches of adjacent fields each consume one.
        doubled = pl.col("text").str.replace_all(separator, "$0$0")
        unquoted = doubled.str.replace_all(f'(^|{separator})"([^"]|"")*"({separator}|$)', "")
        invalid_lines = self._scan_records().filter(unquoted.str.contains('"')).head(1).collect()["line"]
        if len(invalid_lines):
            raise InputError(
                f"{self._format_line_location(invalid_lines[0])}: a quotation mark is misplaced or unclosed. "
                'Quote the entire field, and double any quotation mark inside it: "5"" nail"'
            )

    def _scan_records(self) -> pl.LazyFrame:
        """Return each record's first `line` number, its `text`, and `field_count`, which is null if it spans lines."""
        lines = pl.scan_csv(
            self._source,
            has_header=False,
            separator="\x1f",
            quote_char=None,
            eol_char=self._header.line_terminator,
            skip_lines=self._header.line_count,
            schema={"text": pl.String},
            extra_columns="ignore",
            truncate_ragged_lines=True,
            glob=False,
        )
        quote_count = pl.col("text").str.count_matches('"', literal=True)
        unquoted = pl.col("text").str.replace_all('"[^"]*"', "")
        separator_count = unquoted.str.count_matches(self._header.separator, literal=True)
        return (
            lines.fill_null("")
            .with_row_index("line", self._header.line_count + 1)
            .filter((quote_count.cum_sum() - quote_count) % 2 == 0)
            .with_columns(field_count=pl.when(quote_count % 2 == 0).then(separator_count + 1))
        )

    def _format_record_location(self, record: int) -> str:
        return self._format_line_location(self._scan_records().select("line").slice(record, 1).collect().item())

    def _format_line_location(self, line: int) -> str:
        return f"{self.source_name}, line {line}"


class ConcatenatedTable(DelimitedTable):
    """Small files with identical header lines, parsed as one buffer. This avoids the overhead of a scan per file."""

    def __init__(
        self, source_name: str, paths: list[Path], *, header: bytes, bodies: list[bytes], is_log_column: NamePredicate
    ) -> None:
        super().__init__(source_name, b"".join([header, *bodies]), is_log_column)
        self._paths = paths
        # The line number in the buffer of each file's first data row, which is line 2 of the file.
        self._first_lines = 2 + compute_offsets(np.array([body.count(b"\n") for body in bodies]))

    @classmethod
    def from_files(
        cls, source_name: str, paths: list[Path], is_log_column: NamePredicate, encoding: str | None
    ) -> ConcatenatedTable | None:
        """Return None if the files are large, or if the result could differ from parsing each separately."""
        if sum(path.stat().st_size for path in paths) > MAX_CONCATENATED_MEAN_BYTES * len(paths):
            return None
        contents = (read_as_utf8(str(path), path, encoding or "utf-8") for path in paths)  # errors name the file
        headers, _, bodies = zip(*(content.partition(b"\n") for content in contents), strict=True)
        if len(set(headers)) > 1 or b"\r" in headers[0][:-1] or any(body.count(b'"') % 2 for body in bodies):
            return None
        terminated_bodies = [body if body.endswith(b"\n") else body + b"\n" for body in bodies]
        header = headers[0] + b"\n"
        table = cls(source_name, paths, header=header, bodies=terminated_bodies, is_log_column=is_log_column)
        return table if table._header.line_count == 1 else None

    def count_rows_per_file(self, row_count: int) -> Ints:
        """Return how many of the `row_count` rows from `read_columns` are in each file."""
        lines = self._scan_records().select("line").collect().to_series()
        lines = lines.head(row_count) if self._nonempty_records is None else lines.gather(self._nonempty_records)
        return np.diff(np.searchsorted(lines.to_numpy(), self._first_lines))

    def _format_line_location(self, line: int) -> str:
        file_index = int(np.searchsorted(self._first_lines, line, "right")) - 1
        return f"{self._paths[file_index]}, line {line - self._first_lines[file_index] + 2}"


def _find_header(lines: list[str], is_log_column: NamePredicate) -> DelimitedHeader:
    """Return the first line that names log columns, or else the first line with the maximum number of fields."""
    ranked_headers = []
    for header in _iter_header_candidates(lines):
        match_count = len(set(filter(is_log_column, header.names)))
        if header.separator == " ":  # ranked last, since a title line is also space-separated
            rank = (2, -1) if match_count >= 2 else (0, 0)
        elif match_count >= 3:  # stop, so that a data row with labels such as "state" cannot outrank the header
            return header
        else:
            rank = (match_count, 0 if match_count == 2 else len(header.names))
        ranked_headers.append((rank, header))
    return max(ranked_headers, key=lambda pair: pair[0])[1]


def _iter_header_candidates(lines: list[str]) -> Iterator[DelimitedHeader]:
    for start, line in enumerate(lines):
        if not line.strip():
            continue
        for separator in SEPARATORS:
            header_lines = lines[start : start + MAX_HEADER_LINES]
            reader = csv.reader(header_lines, delimiter=separator, skipinitialspace=separator != " ")
            try:
                names = [" ".join(name.split()) for name in next(reader)]
            except csv.Error:  # a field exceeds the csv module's size limit
                names = [line[:80]]
            last_index = start + reader.line_num - 1
            line_terminator = "\r" if lines[last_index].endswith("\r") else "\n"
            line_count = sum(text.endswith(line_terminator) for text in lines[:last_index]) + 1
            yield DelimitedHeader(names, separator, line_count, line_terminator)
