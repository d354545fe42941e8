"""The tokenizer for Cassandra's format, in which a line break is ordinary whitespace."""

import math
import re
from bisect import bisect_right
from itertools import accumulate

import numpy as np

from markovrep.errors import InputError
from markovrep.support.arrays import Floats
from markovrep.support.text_files import FilePath, make_line_error

NUMBER_PATTERN = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
ADJACENT_NUMBERS_PATTERN = re.compile(r"(?<![^\s:])(?>[-+.0-9eE]*?[0-9.][+-])[-+.0-9eE]*+(?![^\s:])")
LIST_TERMINATORS = ("", ":", "discount", "values", "states", "actions", "observations")
MAX_LOOKAHEAD = 4


def parse_finite_numbers(texts: list[str]) -> Floats | None:
    try:
        values = np.array(texts, np.float64)
    except ValueError:
        return None
    return values if np.isfinite(values).all() and "_" not in "".join(texts) else None


def _is_finite_number(text: str) -> bool:
    return NUMBER_PATTERN.fullmatch(text) is not None and math.isfinite(float(text))


def _normalize_number_spacing(text: str) -> str:
    """Return `text` with a space before each number, as in `* -1` for `*-1`, and none after its sign.

    Each pattern begins with a literal, which makes the scan of a large file fast.
    """
    text = re.sub(r"\*(?=[-+.0-9])(?<![^\s:]\*)", "* ", text)
    if re.search(r"-(?<=[0-9.]-)", text) or re.search(r"\+(?<=[0-9.]\+)", text):
        # A declared name such as 0-10 must not be split.
        preamble = re.split(r"(?i)(?<!\S)[TOR]\s*:", text, maxsplit=1)[0]
        declared_names = set(preamble.replace(":", " ").split())

        def split_numbers(match: re.Match[str]) -> str:
            return match[0] if match[0] in declared_names else re.sub(r"(?<=[0-9.])(?=[+-])", " ", match[0])

        text = ADJACENT_NUMBERS_PATTERN.sub(split_numbers, text)
    for sign in "+-":
        text = re.sub(rf"\{sign}(?<![^\s:].)[ \t]+(?=[0-9.])", sign, text)
    return text


class TokenStream:
    """A file's tokens. `position` is the index of the next one."""

    def __init__(self, path: FilePath, text: str) -> None:
        self.path = path
        self.position = 0
        self._text = _normalize_number_spacing(re.sub("#.*", "", text)).replace(":", " : ")
        self._tokens = self._text.split()
        self._token_count = len(self._tokens)
        self._tokens += [""] * MAX_LOOKAHEAD  # sentinels, so that lookahead needs no bounds check

    def peek_token(self, offset: int = 0) -> str:
        """Return a token without consuming it, or "" at the end of the file."""
        return self._tokens[self.position + offset]

    def read_token(self) -> str:
        if self.position == self._token_count:
            raise self.make_error("the file ends in the middle of an entry")
        self.position += 1
        return self._tokens[self.position - 1]

    def accept_token(self, expected: str) -> bool:
        """Consume the next token if it is `expected`, ignoring case, and return whether it was."""
        if self._tokens[self.position].lower() != expected:
            return False
        self.position += 1
        return True

    def read_until_next_entry(self) -> list[str]:
        begin = self.position
        while self.peek_token() not in LIST_TERMINATORS and self.peek_token(1) != ":":
            if (
                self.peek_token().lower() == "start"
                and self.peek_token(1).lower() in ("include", "exclude")
                and self.peek_token(2) == ":"
            ):
                break
            self.position += 1
        return self._tokens[begin : self.position]

    def read_number(self) -> float:
        token = self.peek_token()
        if not _is_finite_number(token):
            raise self.make_unexpected_token_error("a number")
        self.position += 1
        return float(token)

    def read_numbers(self, count: int) -> Floats:
        texts = self._tokens[self.position : self.position + count]
        values = parse_finite_numbers(texts) if len(texts) == count else None
        if values is not None:
            self.position += count
            return values
        valid_count = next(index for index, text in enumerate(texts) if not _is_finite_number(text))
        self.position += valid_count
        raise self.make_unexpected_token_error(f"{count:,} numbers, but there are {valid_count:,}")

    def peek_columns(self, n_rows: int, n_columns: int) -> list[list[str]]:
        """Return the columns of the next `n_rows` rows of tokens without consuming them, or [] if too few remain."""
        end = self.position + n_rows * n_columns
        if end > self._token_count:
            return []
        return [self._tokens[self.position + column : end : n_columns] for column in range(n_columns)]

    def make_unexpected_token_error(self, expected: str) -> InputError:
        token = self.peek_token()
        actual = repr(token[:40]) if token else "the end of the file"
        return self.make_error(f"expected {expected}; found {actual}")

    def make_error(self, message: object, position: int | None = None) -> InputError:
        """Return an error with the line number of the token at `position`, by default the next token."""
        token_index = min(self.position if position is None else position, self._token_count - 1)
        line_ends = list(accumulate(len(line.split()) for line in self._text.split("\n")))
        return make_line_error(self.path, 1 + bisect_right(line_ends, token_index), message)
