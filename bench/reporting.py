"""Prints results as Markdown tables."""


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*column_names: str, text_columns: tuple[int, ...] = (0,)) -> None:
    """Print a header. The columns at the indices `text_columns` are left-aligned, and the others right-aligned."""
    alignments = ["---" if index in text_columns else "--:" for index in range(len(column_names))]
    print_row(*column_names)
    print(f"|{'|'.join(alignments)}|", flush=True)
