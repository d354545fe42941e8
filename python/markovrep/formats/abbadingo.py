"""Traces in the format of Abbadingo, FlexFringe and PAutomaC."""

import re
from functools import cache

from markovrep.automata.labeled_sample import LabeledSample
from markovrep.errors import InputError
from markovrep.support.text_files import FilePath, make_line_error, read_text
from markovrep.symbols import Label

HEADER_PATTERN = re.compile(r"(?P<n_traces>[0-9]{1,18})(?::\S*)? (?P<alphabet_size>[0-9]{1,18})(?::\S*)?")
TokenizedLines = list[tuple[int, list[str]]]  # the line number and tokens of each non-blank line


def read_abbadingo(path: FilePath, *, labelled: bool | None = None) -> LabeledSample:
    r"""Read traces in the Abbadingo, FlexFringe or PAutomaC format.

    The file has a header `count alphabet_size`, then a line `label length symbol ...` for each word. FlexFringe's
    attributes and data, which follow a symbol's `:` or `/`, are ignored.

    Args:
        path: The text file, optionally compressed as `.gz`, `.bz2` or `.xz`.
        labelled: Whether each line begins with a label. PAutomaC's lines do not. By default this is inferred from the
            lengths that the lines declare.

    Returns:
        The words in file order, duplicates included, with their labels, or with `None` labels if the file has none.
        Symbols and labels that are written as integers are converted to `int`.

    Raises:
        InputError: If the file is unreadable or malformed, or if `labelled` is `None` and both layouts are valid.

    Examples:
        >>> from pathlib import Path
        >>> import markovrep as mr
        >>> _ = Path("sample.txt").write_text("2 2\n1 2 0 1\n0 1 0\n")
        >>> sample = mr.read_abbadingo("sample.txt")
        >>> sample.words, sample.labels
        (((0, 1), (0,)), (1, 0))
    """
    line_tokens = map(str.split, read_text(path).split("\n"))
    lines = [(line_number, tokens) for line_number, tokens in enumerate(line_tokens, 1) if tokens]
    header_line, header_tokens = lines.pop(0) if lines else (1, [])
    header_text = " ".join(header_tokens)
    header = HEADER_PATTERN.fullmatch(header_text)
    if header is None:
        message = f"expected the number of traces and the alphabet size; got {header_text[:60]!r}"
        raise make_line_error(path, header_line, message)

    if labelled is None:
        labelled = _infer_label_column(path, lines)
    length_column = 1 if labelled else 0
    if malformed_lines := _find_malformed_lines(lines, length_column):
        leading_fields = "a label, a length" if labelled else "a length"
        raise make_line_error(path, malformed_lines[0], f"expected {leading_fields}, and then that many symbols")
    n_traces = int(header["n_traces"])
    if len(lines) != n_traces:
        message = f"the header declares {n_traces:,} traces, but the file has {len(lines):,}"
        raise make_line_error(path, header_line, message)

    parse_symbol = cache(_parse_symbol)
    return LabeledSample(
        words=tuple(tuple(map(parse_symbol, tokens[length_column + 1 :])) for _, tokens in lines),
        labels=tuple(parse_symbol(tokens[0]) if labelled else None for _, tokens in lines),
        alphabet_size=int(header["alphabet_size"]),
    )


def _infer_label_column(path: FilePath, lines: TokenizedLines) -> bool:
    """Return whether the layout with a label column has no more malformed lines than the layout without."""
    labelled_error_count = len(_find_malformed_lines(lines, length_column=1))
    unlabelled_error_count = len(_find_malformed_lines(lines, length_column=0))
    if lines and labelled_error_count == unlabelled_error_count == 0:
        raise InputError(f"{path} is valid with and without a label column; pass labelled=True or labelled=False")
    return labelled_error_count <= unlabelled_error_count


def _find_malformed_lines(lines: TokenizedLines, length_column: int) -> list[int]:
    """Return the numbers of the lines whose token in `length_column` is not the count of the tokens after it."""
    return [
        line_number
        for line_number, tokens in lines
        if len(tokens) <= length_column
        or tokens[length_column].partition(":")[0] != str(len(tokens) - length_column - 1)
    ]


def _parse_symbol(token: str) -> Label:
    text = re.split(r"(?<=.)[:/]", token, maxsplit=1)[0]
    return int(text) if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) else text
