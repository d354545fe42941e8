"""Plain-text tables."""

from collections.abc import Sequence

MAX_TABLE_ROWS = 12


def format_table(rows: Sequence[Sequence[str]], right_aligned_count: int) -> list[str]:
    """Return one line per row. The first `right_aligned_count` columns are right-aligned, the others left-aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    format_specs = [f">{width}" if index < right_aligned_count else f"<{width}" for index, width in enumerate(widths)]
    return ["".join(f"  {cell:{spec}}" for cell, spec in zip(row, format_specs, strict=True)).rstrip() for row in rows]
