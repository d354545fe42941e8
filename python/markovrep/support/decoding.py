"""Text encodings of log files."""

import gzip
from pathlib import Path

from markovrep.errors import InputError

ENCODING_HINT = "Pass its encoding with encoding= (--encoding), such as 'cp1252' or 'utf-16'"


def read_bytes(path: Path) -> bytes:
    """Return the file's content, decompressed if its name ends in .gz."""
    open_file = gzip.open if path.suffix.lower() == ".gz" else open
    with open_file(path, "rb") as file:
        content: bytes = file.read()
    return content


def decode_text(source_name: str, content: bytes, encoding: str | None) -> str:
    """Decode `content`, as UTF-8 if `encoding` is None. Raise `InputError` with the line of an invalid byte."""
    codec_name = encoding or "utf-8"
    try:
        return content.decode(codec_name)
    except LookupError:
        raise InputError(f"encoding must name a text encoding, such as 'cp1252'; got {encoding!r}") from None
    except UnicodeDecodeError as error:
        line_number = error.object[: error.start].decode(codec_name, "replace").count("\n") + 1
        raise InputError(
            f"cannot read {source_name}: it is not {codec_name.upper()} text "
            f"(byte {error.object[error.start]:#04x} on line {line_number}). {ENCODING_HINT}"
        ) from None


def read_as_utf8(source_name: str, path: Path, encoding: str | None) -> bytes:
    """Return the file's content in UTF-8, the only encoding that polars parses."""
    content = read_bytes(path)
    return content if encoding is None else decode_text(source_name, content, encoding).encode(errors="surrogatepass")
