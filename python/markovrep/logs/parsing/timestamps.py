"""Parsing of text dates and times under every matching format."""

import re

import polars as pl

DATE_FORMATS = [
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y",
    "%d %B %Y", "%d-%B-%Y", "%d/%B/%Y", "%B %d, %Y", "%B %d %Y",
]  # fmt: skip
TIME_FORMATS = ["", " %H:%M:%S%.f", " %H:%M", " %H:%M:%S%.f%#z", " %H:%M%#z", " %I:%M:%S%.f %p", " %I:%M %p"]
TIME_OF_DAY_PATTERN = r"^[0-9]{1,2}:[0-9]{2}"
# Matches every supported format, and few other cells.
TIMESTAMP_PATTERN = r"[0-9]:[0-9]{2}|[0-9][-/. ]\w+[-/. ][0-9]|[A-Za-z]{3} [0-9]{1,2},? [0-9]{2}|^[0-9]{8}T[0-9]{6}"
REWRITE_RULES = [
    (r"^([0-9]{4})([0-9]{2})([0-9]{2})T([0-9]{2})([0-9]{2})([0-9]{2})", "$1-$2-$3 $4:$5:$6"),  # ISO 8601 basic
    (r"^(Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? +", ""),
    (r"^([A-Za-z]{3}) +([0-9]{1,2}) ([0-9:]{8}) ([0-9]{4})$", "$1 $2 $4 $3"),  # ctime
    (r"(/[0-9]{4}):|([-/.][0-9]{2,4}), ", "$1$2 "),  # web server logs, and JavaScript's toLocaleString
    (r"(:[0-9]{2}),([0-9]+)", "$1.$2"),  # Python's logging module
]
CENTURY_PIVOT = 69  # as in POSIX, 69 is 1969 and 68 is 2068


def parse_timestamps(texts: pl.Series) -> list[pl.Series]:
    """Return one interpretation of `texts` for each date format that matches the first timestamp, and each century.

    An interpretation has integer sort keys, and null where it fails. For a time of day they are nanoseconds.
    """
    probe_index = _find_first_timestamp(texts)
    if probe_index is None:
        return []
    probe = texts.slice(probe_index, 1)
    for pattern, replacement in REWRITE_RULES:
        if probe.str.contains(pattern)[0]:
            texts = texts.str.replace(pattern, replacement)
            probe = probe.str.replace(pattern, replacement)
    lacks_date = re.match(TIME_OF_DAY_PATTERN, probe[0]) is not None
    if lacks_date:
        texts = "1970-01-01 " + texts
    texts = texts.str.replace(" ?(Z|UTC|GMT)$", "+00:00")
    if re.match("[0-9]{4}", probe[0]):  # no month name can contain the T
        texts = texts.str.replace("T", " ", literal=True)
    else:
        texts = texts.str.replace("([0-9])T([0-9])", "$1 $2")
    probe = texts.slice(probe_index, 1)
    interpretations = []
    for date_format in DATE_FORMATS:
        is_year_first = date_format.startswith("%Y")
        formats = [date_format + time_format for time_format in TIME_FORMATS]
        # The first cell's format is tried first, since it usually matches every cell.
        probe_formats = [candidate for candidate in formats if not _parse_datetimes(probe, [candidate]).has_nulls()]
        if probe_formats:
            datetimes = _parse_datetimes(texts, probe_formats + formats)
            if is_year_first and not re.match("[0-9]{4}", probe[0]):  # 1/2/24 does not begin with a year
                datetimes = datetimes.set(texts.str.contains("^[0-9][^0-9]").fill_null(False), None)
            interpretations += _expand_centuries(datetimes)
    microseconds = [datetimes.to_physical() for datetimes in interpretations]
    if not (lacks_date or texts.str.contains(r"\.[0-9]{7}").any()):
        return microseconds
    # polars' nanosecond type is not used because it covers only the years 1678 to 2261.
    nanoseconds = texts.str.extract(r"\.[0-9]{6}([0-9]{1,3})").str.pad_end(3, "0").cast(pl.Int64).fill_null(0)
    return [pl.select(pl.lit(keys).cast(pl.Int128) * 1000 + nanoseconds).to_series() for keys in microseconds]


def is_time_of_day(column: pl.Series) -> bool:
    """Return whether `column` contains times without dates."""
    if column.dtype != pl.String:
        return column.dtype == pl.Time
    column = column.drop_nulls().head(100)
    index = _find_first_timestamp(column)
    return index is not None and re.match(TIME_OF_DAY_PATTERN, column[index].strip(' "')) is not None


def _find_first_timestamp(texts: pl.Series) -> int | None:
    for candidates in (texts.head(1), texts):
        indices = candidates.str.contains(TIMESTAMP_PATTERN).arg_true()
        if not indices.is_empty():
            return int(indices[0])
    return None


def _parse_datetimes(texts: pl.Series, formats: list[str]) -> pl.Series:
    microseconds = pl.repeat(None, len(texts), dtype=pl.Int64, eager=True)
    for datetime_format in formats:
        if microseconds.null_count() > texts.null_count():
            parsed = texts.str.to_datetime(datetime_format, time_unit="us", strict=False, cache=False)
            microseconds = microseconds.fill_null(parsed.to_physical())
    return microseconds.cast(pl.Datetime("us"))


def _expand_centuries(datetimes: pl.Series) -> list[pl.Series]:
    """Expand two-digit years, which %Y parses literally, both into one century and around `CENTURY_PIVOT`."""
    if not (datetimes < pl.select(pl.datetime(100, 1, 1)).to_series()).any():
        return [datetimes]
    value = pl.lit(datetimes)
    year = value.dt.year()
    same_century = pl.when(year < 100).then(value.dt.offset_by("2000y")).otherwise(value)
    pivoted = pl.when(year.is_between(CENTURY_PIVOT, 99)).then(value.dt.offset_by("1900y")).otherwise(same_century)
    return pl.select(same_century=same_century, pivoted=pivoted).get_columns()
