"""The interface that the log reader requires of a table."""

import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Protocol

import polars as pl

from markovrep.errors import InputError

NamePredicate = Callable[[str], bool]


class LogTable(Protocol):
    """A source of named columns.

    Attributes:
        source_name: The name of the source in error messages.
        column_names: The names in the header, which may be blank or repeated.
        separator: The field separator if the cells are untyped text, and otherwise None.
    """

    source_name: str
    column_names: list[str]
    separator: str | None

    def read_columns(
        self, names: Collection[str], *, integer_names: Collection[str] = (), float_names: Collection[str] = ()
    ) -> pl.DataFrame:
        """Return the columns `names`. `integer_names` and `float_names` are dtype hints, which a table may ignore."""

    def format_location(self, row: int) -> str:
        """Return the location in the source, such as a file and line, of a row that `read_columns` returned."""


@contextmanager
def translate_read_errors(source_name: str) -> Iterator[None]:
    """Convert polars, decoding and file system errors to `InputError`."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(
            f"cannot read {source_name}: it is not UTF-8 text. Save it as UTF-8 CSV, or as .parquet"
        ) from error
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        raise InputError(f"cannot read {source_name}: {reason}") from error
