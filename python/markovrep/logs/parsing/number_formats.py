"""Parsing of formatted numbers, with thousands separators, a currency or a percent sign."""

import polars as pl

CURRENCY_PATTERN = (
    r"[A-Z]{0,3}[\p{Sc}--¢]|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|NZD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|kr\.?|zł|Kč"
)
# 1,250 and 1.250: the separator may be either decimal or thousands.
AMBIGUOUS_NUMBER_PATTERN = r"[1-9][0-9]{0,2}[.,][0-9]{3}"
FORMATTED_NUMBER_PATTERN = (
    rf"^(?<open>\()?(?<sign>[-+])?\s*(?<prefix>{CURRENCY_PATTERN})?\s*(?<inner_sign>[-+(])?"
    r"(?<digits>[0-9.,](?:[0-9.,'\u2019\s]*[0-9.,])?)(?<exponent>[eE][-+]?[0-9]+)?"
    rf"\s*(?<suffix>%|{CURRENCY_PATTERN})?(?<close>\))?(?<trailing_sign>-)?$"
)


def parse_formatted_numbers(texts: pl.Series) -> pl.DataFrame:
    """Parse each cell under both decimal separators.

    Returns:
        The columns "." and ",", with the value under that decimal separator or null if the cell is then invalid; and
        "unit", with the currency or "%". A percentage is divided by 100, and a number in parentheses is negative.
    """
    fields = texts.str.extract_groups(FORMATTED_NUMBER_PATTERN).struct.unnest().lazy().fill_null("")
    sign = pl.concat_str("open", "sign", "inner_sign", "trailing_sign")
    is_valid = (
        (sign.str.len_bytes() <= 1)
        & ((sign == "(") == (pl.col("close") == ")"))
        & ((pl.col("prefix") == "") | (pl.col("suffix") == ""))
    )
    # Shifting the exponent is exact, whereas 1.1 / 100 != 0.011.
    exponent = pl.col("exponent").str.slice(1).replace("", "0").cast(pl.Int64, strict=False)
    exponent -= 2 * (pl.col("suffix") == "%").cast(pl.Int64)

    def parse_values(decimal_separator: str) -> pl.Expr:
        digits = pl.col("digits")
        plain_digits = digits.str.replace_all(f"[^0-9{decimal_separator}]", "").str.replace(",", ".", literal=True)
        text = pl.concat_str(sign.replace("(", "-"), plain_digits, pl.lit("e"), exponent.cast(pl.String))
        is_match = is_valid & digits.str.contains(_build_digit_pattern(decimal_separator))
        return pl.when(is_match).then(text.cast(pl.Float64, strict=False)).alias(decimal_separator)

    unit = pl.concat_str("prefix", "suffix").replace("", None)
    return fields.select(parse_values("."), parse_values(","), unit=unit).collect()


def _build_digit_pattern(decimal_separator: str) -> str:
    thousands_separator = "," if decimal_separator == "." else "."
    group_separator = rf"[{thousands_separator}'\u2019\s]"
    integer_part = rf"[0-9]*|[1-9][0-9]{{0,2}}({group_separator}[0-9]{{3}})+"
    if decimal_separator == ".":
        integer_part += r"|[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}"  # Indian grouping: 1,25,000
    return rf"^({integer_part})([{decimal_separator}][0-9]*)?$"
