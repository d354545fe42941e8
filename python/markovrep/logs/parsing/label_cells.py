"""Parsing and escaping of labels in delimited text. The reader and the writer both use these rules."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from decimal import Decimal

from markovrep.symbols import Label
from markovrep.symbols.parsing import (
    ASCII_DIGIT_TRANSLATION,
    BOOLEANS,
    is_number,
    normalize_text,
    parse_dates,
    parse_number,
)

ESCAPE_PREFIX = "'"  # as in a spreadsheet, a leading apostrophe forces a cell to be text
FORMULA_PREFIXES = "=+-@"
# What pandas, R, a database or a spreadsheet writes for a missing value, in lower case.
NULL_TOKENS = ("", "na", "n/a", "nan", "<na>", "null", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?")
CONTROL_SEQUENCE_PATTERN = r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f]"  # ANSI color codes, and control characters

_CONTROL_SEQUENCE_REGEX = re.compile(CONTROL_SEQUENCE_PATTERN)
# 7, 7.0 or 7e+00. Not 7.000, whose point may separate thousands, nor 7E0, which may be a code.
_INTEGER_LITERAL_REGEX = re.compile(r"[+-]?[0-9]+(\.(0{0,2}|0{4,}))?|.*e[+-].*", re.I)


def format_cells(texts: Sequence[str]) -> list[str]:
    """Return cells that parse to exactly `texts`, and that a spreadsheet does not evaluate as formulas."""
    variants = _find_stripped_variants(texts)
    return [_format_cell(text, variants) for text in texts]


def parse_cell_labels(cells: Sequence[str | None], *, decimal_comma: bool) -> list[Label]:
    """Parse a column's distinct cells as numbers or booleans if all of them are, and otherwise as text.

    A blank cell is NaN. So is a null token such as NA, unless the column contains other text.
    """
    texts = [_strip_padding(cell or "") for cell in cells]
    nonblank_texts = set(texts) - {""}
    labels = _parse_typed_values({text for text in nonblank_texts if text.lower() not in NULL_TOKENS}, decimal_comma)
    if labels is None:
        has_escapes = any(text[0] == ESCAPE_PREFIX for text in nonblank_texts)
        variants = _find_stripped_variants(nonblank_texts) if has_escapes else set()
        labels = {text: _parse_text_cell(text, variants) for text in nonblank_texts}
    return [labels.get(text, math.nan) for text in texts]


def find_label_variants(texts: Collection[str]) -> list[list[str]]:
    """Return the groups of distinct `texts` that may represent one word, number or date."""
    interpretations = parse_dates(texts)
    first_dates = interpretations[0]
    last_dates = interpretations[-1]
    groups = defaultdict[Hashable, list[str]](list)
    for text in texts:
        if text in first_dates or text in last_dates:
            groups[first_dates.get(text), last_dates.get(text)].append(text)
        elif is_number(text):
            groups[_compute_number_key(text)].append(text)
        elif len(text) > 1:  # single characters are case-sensitive codes, as in chess notation
            normalized = _CONTROL_SEQUENCE_REGEX.sub("", unicodedata.normalize("NFKC", text))
            groups[normalized.casefold().strip().rstrip(".")].append(text)
    return sorted(sorted(group) for group in groups.values() if len(group) > 1)


def _parse_typed_values(texts: set[str], decimal_comma: bool) -> dict[str, Label] | None:
    """Return the boolean or number of each text, or None if the column must be read as text."""
    if all(text.lower() in BOOLEANS for text in texts):
        return {text: BOOLEANS[text.lower()] for text in texts}
    separator = "," if decimal_comma and not any("." in text for text in texts) else "."
    if not all(is_number(text.replace(separator, ".")) for text in texts):
        return None
    values = {text: parse_number(text.replace(separator, ".")) for text in texts}
    value_count = len(set(values.values()))
    if value_count < len(values):
        number_keys = {_compute_number_key(text.replace(separator, ".")) for text in texts}
        if len(number_keys) > value_count:  # as numbers, 1.1 and 1.10 would merge
            return None
    return values


def _compute_number_key(text: str) -> Hashable:
    """Return a key that is equal for 1 and 1.0, and for .5 and 0.5, but not for 1.1 and 1.10."""
    text = text.translate(ASCII_DIGIT_TRANSLATION)
    value = Decimal(text)
    is_integer = _INTEGER_LITERAL_REGEX.fullmatch(text) and value == value.to_integral_value()
    return value if is_integer else value.as_tuple()


def _strip_padding(cell: str) -> str:
    text = cell.strip()
    if cell[:1] == " " and len(text) > 1 and text[0] == text[-1] == '"':  # polars keeps quotes that follow a space
        return text[1:-1].replace('""', '"').strip()
    return text


def _find_stripped_variants(texts: Iterable[str]) -> set[str]:
    """Return the variants among `texts` without their outer apostrophes, which is invariant under escaping."""
    return {text for group in find_label_variants({text.strip(ESCAPE_PREFIX) for text in texts}) for text in group}


def _format_cell(text: str, variants: Collection[str]) -> str:
    if not _should_escape(text) and text.strip(ESCAPE_PREFIX) not in variants:
        return text
    suffix = ESCAPE_PREFIX if text[-1:] == ESCAPE_PREFIX or text[-1:].isspace() else ""
    return ESCAPE_PREFIX + text + suffix


def _parse_text_cell(cell: str, variants: Collection[str]) -> str:
    if cell[0] == ESCAPE_PREFIX:
        for text in (cell[1:], cell[1:-1]):
            if _format_cell(text, variants) == cell:
                return text
    return normalize_text(cell)


def _should_escape(text: str) -> bool:
    stripped = text.strip(ESCAPE_PREFIX)
    return (
        stripped[:1] in FORMULA_PREFIXES  # also true of empty text
        or stripped[0] == "\ufeff"
        or stripped != normalize_text(stripped)
        or stripped.lower() in (*BOOLEANS, *NULL_TOKENS)
        or is_number(stripped.replace(",", "."))
    )
