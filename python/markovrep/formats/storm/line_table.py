"""A text file's lines as a table, for vectorized parsing with line numbers in error messages."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from markovrep.errors import InputError
from markovrep.support.arrays import Array, Bools, Floats, Ints
from markovrep.support.text_files import FilePath, make_line_error, read_text

TEXT_COLUMN = pl.col("text")


@dataclass(frozen=True)
class LineTable:
    """Lines with the columns `line` (its number), `raw`, `text` (with normalized whitespace) and any parsed fields."""

    path: FilePath
    frame: pl.DataFrame

    @classmethod
    def from_file(cls, path: FilePath) -> LineTable:
        content = pl.Series([read_text(path)])
        frame = content.str.split("\n")[0].alias("text").to_frame().with_row_index("line", 1)
        text = TEXT_COLUMN
        if content.str.contains("\t|  ")[0]:
            text = text.str.replace_all(r"[ \t]{2,}|\t", " ")
        return cls(path, frame).add_columns(raw=TEXT_COLUMN, text=text.str.strip_chars())

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: slice) -> LineTable:
        return replace(self, frame=self.frame[rows])

    def filter_lines(self, condition: pl.Expr) -> LineTable:
        return replace(self, frame=self.frame.filter(condition))

    def drop_comments(self, marker: str) -> LineTable:
        return self.filter_lines((TEXT_COLUMN != "") & ~TEXT_COLUMN.str.starts_with(marker))

    def add_columns(self, *columns: pl.Expr, **named_columns: pl.Expr) -> LineTable:
        query = self.frame.lazy().with_columns(*columns, **named_columns)
        return replace(self, frame=query.collect(engine="streaming"))

    def split_fields(self, *names: str, separator: str = " ", keep_remainder: bool = True) -> LineTable:
        """Add a column per name. The last has the rest of the line if `keep_remainder`, which is slower."""
        if keep_remainder:
            fields = TEXT_COLUMN.str.splitn(separator, len(names)).struct.rename_fields(list(names))
            return self.add_columns(fields.struct.unnest())
        parts = TEXT_COLUMN.str.split(separator).list
        return self.add_columns(**{name: parts.get(index, null_on_oob=True) for index, name in enumerate(names)})

    def get_text(self, row: int) -> str:
        """Return the text of `row`, or "" if it is past the end."""
        return str(self.frame["text"][row]) if row < len(self) else ""

    def make_error(self, row: int, message: object) -> InputError:
        """Return an error with the line number of `row`, or of the last row if `row` is past the end."""
        return make_line_error(self.path, self.frame["line"][min(row, len(self) - 1)] if len(self) else 1, message)

    def reject_lines(self, is_invalid: Bools | pl.Series, message: str) -> None:
        if is_invalid.any():
            row = int(np.argmax(np.asarray(is_invalid)))
            raise self.make_error(row, f"{message}; got {self.get_text(row)[:80]!r}")

    def parse_indices(self, name: str, limit: int, message: str) -> Ints:
        indices: Array = self.frame[name].cast(pl.Int64, strict=False).fill_null(-1).to_numpy()
        self.reject_lines((indices < 0) | (indices >= limit), message)
        return indices

    def parse_numbers(self, name: str, message: str) -> Floats:
        """Parse the column `name` as finite decimals or fractions."""
        texts = self.frame[name]
        values = texts.cast(pl.Float64, strict=False)
        if values.has_nulls():
            numerators, denominators = texts.str.splitn("/", 2).struct.unnest().cast(pl.Float64, strict=False)
            values = values.fill_null(numerators / denominators)
        numbers: Array = values.to_numpy()
        self.reject_lines(~np.isfinite(numbers), message)
        return numbers
