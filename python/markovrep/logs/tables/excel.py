"""The worksheet of an xlsx workbook that contains a log."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import polars as pl

from markovrep.errors import InputError, LimitError
from markovrep.logs.tables.delimited import MAX_PREAMBLE_LINES, SAMPLE_ROW_COUNT
from markovrep.logs.tables.protocol import NamePredicate
from markovrep.logs.tables.worksheet_xml import find_error_cells, iter_worksheets, measure_extent
from markovrep.support.extras import require_library

if TYPE_CHECKING:
    from fastexcel import ExcelReader

MAX_SHEET_CELLS = 30_000_000
# fastexcel prefixes a time of day with day 0 of the 1900 or 1904 date system.
EPOCH_DATE_PATTERN = r"^(1899-12-31|1904-01-01) ([0-9]{2}:[0-9]{2}:[0-9.]+)$"


class ExcelTable:
    """The nonempty rows below a worksheet's header. Cells are text, so that the rules for text files apply."""

    separator: str | None = ","  # as in CSV, numbers have a decimal point

    def __init__(self, source_name: str, path: Path, is_log_column: NamePredicate) -> None:
        require_library("fastexcel")
        from fastexcel import FastExcelError

        self.source_name = source_name
        try:
            cells = _read_log_sheet(path.read_bytes(), is_log_column)
        except LimitError as error:
            raise LimitError(f"cannot read {source_name}: {error}") from None
        except (FastExcelError, BadZipFile, ParseError, LookupError, RuntimeError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"cannot read {source_name} as a workbook: {reason}") from error
        header_index, self.column_names = _find_header(cells, is_log_column)
        if not any(self.column_names):
            raise InputError(f"{source_name} is empty")
        self._cells = cells.slice(header_index + 1)
        self._first_line = header_index + 2
        self._nonempty_rows: pl.Series | None = None

    def read_columns(
        self, names: Collection[str], *, integer_names: Collection[str] = (), float_names: Collection[str] = ()
    ) -> pl.DataFrame:
        """Return text columns. The first call determines the empty rows, so that later calls return the same rows."""
        frame = pl.DataFrame({name: self._get_column(name) for name in names})
        if self._nonempty_rows is None:
            has_value = pl.any_horizontal(pl.all().str.strip_chars().fill_null("") != "")
            self._nonempty_rows = frame.select(has_value).to_series().arg_true()
        return frame[self._nonempty_rows]

    def read_sample(self, names: Collection[str]) -> list[pl.Series]:
        """Return the first rows of the named columns."""
        return [self._get_column(name).head(SAMPLE_ROW_COUNT) for name in names]

    def format_location(self, row: int) -> str:
        offset = row if self._nonempty_rows is None else self._nonempty_rows[row]
        return f"{self.source_name}, line {self._first_line + offset}"

    def _get_column(self, name: str) -> pl.Series:
        return self._cells.to_series(self.column_names.index(name)).alias(name)


def _read_log_sheet(content: bytes, is_log_column: NamePredicate) -> pl.DataFrame:
    """Return the cells of the only worksheet that has a log's header, or else of the only nonempty one."""
    from fastexcel import read_excel

    xml_by_name = dict(iter_worksheets(content))
    for name, xml in xml_by_name.items():
        # fastexcel allocates a dense array of the extent, and aborts the process if that fails.
        row_count, column_count = measure_extent(xml)
        if row_count * column_count > MAX_SHEET_CELLS:
            raise LimitError(
                f"sheet {name!r} spans {row_count:,} rows and {column_count:,} columns, over the limit of "
                f"{MAX_SHEET_CELLS:,} cells. Save the log as CSV"
            )
    reader = read_excel(content)
    sheets = {name: _load_cells(reader, name, "string") for name in xml_by_name}
    headers = {name: _find_header(cells, is_log_column)[1] for name, cells in sheets.items()}
    names = [name for name, header in headers.items() if sum(map(is_log_column, header)) >= 2]
    names = names or [name for name, header in headers.items() if any(header)]
    if not names:
        return pl.DataFrame()
    if len(names) > 1:
        raise InputError(
            f"it has several sheets that may be the log, {', '.join(map(repr, names))}. Save the log's sheet separately"
        )
    (name,) = names
    error_cells = find_error_cells(xml_by_name[name])
    return _restore_values(sheets[name], _load_cells(reader, name, "float"), error_cells)


def _load_cells(reader: ExcelReader, name: str, dtype: Literal["string", "float"]) -> pl.DataFrame:
    """Return sheet `name` from its first row. A column is named by its index in the sheet."""
    sheet = reader.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
    frame = pl.DataFrame(sheet)
    frame.columns = [str(column.absolute_index) for column in sheet.selected_columns]
    return frame


def _restore_values(
    texts: pl.DataFrame, numbers: pl.DataFrame, error_cells: list[tuple[int, int, str]]
) -> pl.DataFrame:
    """Undo the losses of fastexcel's conversion to text: it rounds to 9 decimals, and makes error values null."""
    errors = pl.DataFrame(error_cells, {"row": pl.Int64, "column": pl.Int64, "text": pl.String}, orient="row")
    columns = []
    for text, number in zip(texts, numbers, strict=True):
        is_rounded = text.cast(pl.Float64, strict=False) != number
        column = number.cast(pl.String).zip_with(is_rounded.fill_null(False), text)
        column_errors = errors.filter(column=int(text.name))
        if len(column_errors):
            column.scatter(column_errors["row"], column_errors["text"])
        columns.append(column.str.replace(EPOCH_DATE_PATTERN, "$2"))
    return pl.DataFrame(columns)


def _find_header(cells: pl.DataFrame, is_log_column: NamePredicate) -> tuple[int, list[str]]:
    """Return the index and names of the first row that names log columns, or else of the first with the most values."""

    def rank_header(names: list[str]) -> tuple[int, int]:
        match_count = min(len(set(filter(is_log_column, names))), 3)  # a data row must not outrank the header
        return match_count, 0 if match_count >= 2 else sum(map(bool, names))

    first_rows = cells.head(MAX_PREAMBLE_LINES + 1).iter_rows()
    candidates = [[" ".join((cell or "").split()) for cell in row] for row in first_rows]
    return max(enumerate(candidates), key=lambda candidate: rank_header(candidate[1]), default=(0, []))
