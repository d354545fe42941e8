"""Reading and writing text files, compressed according to their suffix, and errors with a line number."""

import bz2
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from markovrep.errors import InputError
from markovrep.support.atomic_files import open_atomic_writer

FilePath = str | os.PathLike[str]


class Codec(NamedTuple):
    compress: Callable[[bytes], bytes]
    decompress: Callable[[bytes], bytes]


CODECS = {
    ".gz": Codec(partial(gzip.compress, compresslevel=6), gzip.decompress),
    ".bz2": Codec(bz2.compress, bz2.decompress),
    ".xz": Codec(lzma.compress, lzma.decompress),
}
UNCOMPRESSED = Codec(bytes, bytes)


def strip_compression_suffix(path: FilePath) -> Path:
    path = Path(path)
    return path.with_suffix("") if path.suffix.lower() in CODECS else path


def get_format_suffix(path: FilePath) -> str:
    """Return the lower-case suffix that names the format: ".tra" for "model.TRA.gz"."""
    return strip_compression_suffix(path).suffix.lower()


def read_text(path: FilePath, errors: str = "strict") -> str:
    try:
        content = _get_codec(path).decompress(Path(path).read_bytes())
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors).read()
    except UnicodeDecodeError:
        raise InputError(f"cannot read {path}: it is not UTF-8 text") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except (EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"cannot read {path}: {error}") from None


def write_text(path: FilePath, text: str) -> None:
    with open_atomic_writer(path) as file:
        file.write(_get_codec(path).compress(text.encode()))


def make_line_error(path: FilePath, line_number: int, message: object) -> InputError:
    return InputError(f"{path}, line {line_number}: {message}")


def _get_codec(path: FilePath) -> Codec:
    return CODECS.get(Path(path).suffix.lower(), UNCOMPRESSED)
