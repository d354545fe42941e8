"""Parsing of numbers, booleans and dates, for both the log readers and run-time label matching."""

import re
import unicodedata
from collections.abc import Collection
from datetime import UTC, datetime

from markovrep.symbols.labels import Label, to_builtin_label

BOOLEANS = {"true": True, "false": False}
# Full-width digits and signs, and the typographic minus.
ASCII_DIGIT_MAP = {chr(ord(sign) + 0xFEE0): sign for sign in "0123456789.+-"} | {"\u2212": "-"}
ASCII_DIGIT_TRANSLATION = str.maketrans(ASCII_DIGIT_MAP)

# A leading zero denotes an identifier, not a number: 007 is not 7.
_INTEGER = re.compile(r"[+-]?(0|[1-9][0-9]{0,300})")
_NUMBER = re.compile(r"[+-]?((0|[1-9][0-9]{0,300})(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]{1,3})?|[+-]?inf", re.I | re.A)

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, None)}
_TIME = r"(?:[ T](?P<time>\d\d?:\d\d[\d:.]*(?:Z|[+-][\d:]+)?))?"
_DATE_PATTERNS = [
    re.compile(date + _TIME, re.A)
    for date in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"(?P<day>\d\d?)[ -](?P<month>[A-Za-z]{3,9})[ -](?P<year>\d{4})",
        r"(?P<month>[A-Za-z]{3,9}) (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]
_DAY_FIRST = re.compile(r"(?P<day>\d\d?)[-/](?P<month>\d\d?)[-/](?P<year>\d{4})" + _TIME, re.A)
_MONTH_FIRST = re.compile(r"(?P<month>\d\d?)[-/](?P<day>\d\d?)[-/](?P<year>\d{4})" + _TIME, re.A)
_NANOSECONDS = re.compile(r"\.\d{6}0*[1-9]")
_YEAR = re.compile(r"\d{4}[-/.]|[-/. ]\d{4}")


def normalize_text(text: str) -> str:
    """Remove invisible differences: the Unicode composition, no-break spaces and surrounding whitespace."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text if text.isascii() else text.translate(ASCII_DIGIT_TRANSLATION)) is not None


def parse_number(text: str) -> Label:
    """Return the int or float of a `text` for which `is_number` holds."""
    text = text.translate(ASCII_DIGIT_TRANSLATION)
    integer_text = re.sub(r"\.0*$", "", text)
    return int(integer_text) if _INTEGER.fullmatch(integer_text) else to_builtin_label(float(text))


def parse_dates(texts: Collection[str]) -> list[dict[str, datetime]]:
    """Return the dates among `texts` as naive UTC datetimes, in one dict per interpretation.

    There are two interpretations if dates such as 01/02/2024 are equally valid day first and month first.
    """
    candidates = list(filter(_YEAR.search, texts))
    dates: dict[str, datetime] = {}
    for pattern in _DATE_PATTERNS:
        dates |= _parse_matching_dates(pattern, candidates)
        candidates = [text for text in candidates if text not in dates]
    interpretations = [_parse_matching_dates(pattern, candidates) for pattern in (_DAY_FIRST, _MONTH_FIRST)]
    max_count = max(map(len, interpretations))
    if max_count == 0:
        return [dates]
    return [dates | interpretation for interpretation in interpretations if len(interpretation) == max_count]


def to_naive_utc(value: datetime) -> datetime:
    """Return a plain `datetime`: a pandas Timestamp loses its nanoseconds, as it does in a label."""
    value = datetime.combine(value.date(), value.timetz())
    return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value


def _parse_matching_dates(pattern: re.Pattern[str], texts: list[str]) -> dict[str, datetime]:
    dates = {}
    for match in filter(None, map(pattern.fullmatch, texts)):
        year, month, day, time = match.group("year", "month", "day", "time")
        month = _MONTHS.get(month.lower(), month)
        time = time or "00:00"
        if _NANOSECONDS.search(time):  # finer than `datetime`, which would merge distinct times
            continue
        padding = "0" if time[1] == ":" else ""
        try:
            value = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2} {padding}{time}")
            dates[match.string] = to_naive_utc(value) if value.tzinfo else value
        except ValueError, OverflowError:
            continue
    return dates
