"""A table's rows, grouped by episode ID."""

import math
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from markovrep.errors import InputError
from markovrep.logs.parsing import cells
from markovrep.logs.parsing.label_cells import CONTROL_SEQUENCE_PATTERN, NULL_TOKENS
from markovrep.logs.schema.columns import LogColumns
from markovrep.logs.tables.protocol import LogTable
from markovrep.support.arrays import Bools, Ints, compute_offsets
from markovrep.symbols.parsing import ASCII_DIGIT_MAP


@dataclass(frozen=True)
class EpisodeRows:
    """Rows of a table in contiguous groups.

    Attributes:
        bounds: Group i consists of the rows of `frame` from `bounds[i]` up to `bounds[i + 1]`.
        source_row_indices: The index in `table` of each row. None if `frame` has all the rows in their original order.
    """

    table: LogTable
    columns: LogColumns
    frame: pl.DataFrame
    bounds: Ints
    source_row_indices: pl.Series | None = None

    @property
    def table_row_count(self) -> int:
        """The row count of the entire table, of which `frame` may be one batch."""
        return getattr(self.table, "n_rows", len(self.frame))

    def get_episode_indices(self, episode_by_run: Ints | None = None) -> Ints:
        """Return each row's episode index. By default each range of `bounds` is a distinct episode."""
        sizes = np.diff(self.bounds)
        return np.repeat(np.arange(len(sizes)) if episode_by_run is None else episode_by_run, sizes)

    def get_source_indices(self, indices: Ints) -> Ints:
        """Return the index in `table` of each of the rows `indices` of `frame`."""
        return indices if self.source_row_indices is None else self.source_row_indices.gather(indices).to_numpy()

    def format_location(self, row: int) -> str:
        """Return the file and line of `row`, and its episode ID."""
        location = self.format_table_location(row)
        ids = [cells.trim_text(self.frame[name].slice(int(row), 1))[0] for name in self.columns.episode]
        return f"{location} (episode {', '.join(ids)})" if ids else location

    def format_table_location(self, row: int) -> str:
        source_row = int(row) if self.source_row_indices is None else self.source_row_indices[int(row)]
        return self.table.format_location(source_row)


def group_rows(rows: EpisodeRows) -> tuple[EpisodeRows, pl.DataFrame, Ints | None]:
    """Split `rows` into runs of one episode ID.

    Returns:
        The runs, their IDs, and for each run the first run with its ID, or None if all IDs are distinct.
    """
    starts, ids = _find_id_runs(rows)
    runs = replace(rows, bounds=np.append(starts, len(rows.frame)))
    return runs, ids, None if _has_unique_rows(ids) else _find_first_occurrences(ids)


def _find_id_runs(rows: EpisodeRows) -> tuple[Ints, pl.DataFrame]:
    """Run-length encode the episode IDs, so that only one ID per run is parsed. Return the run starts and IDs."""
    columns = [rows.frame[name] for name in rows.columns.episode]
    if not columns:
        return np.zeros(1, np.int64), pl.DataFrame({"0": [0]})
    components = {
        str(index): cells.cast_to_text(column) if column.dtype == pl.Object or column.dtype.is_nested() else column
        for index, column in enumerate(columns)
    }
    is_changed = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
    changes = pl.LazyFrame(components).select(is_changed.arg_true()).collect().to_series()
    starts = pl.concat([pl.Series([0], dtype=changes.dtype), changes.filter(changes > 0)])
    ids = pl.DataFrame({key: component.gather(starts) for key, component in components.items()})
    if rows.table.separator is not None:
        ids = pl.DataFrame([_normalize_text_ids(component) for component in ids])
    for name, component in zip(rows.columns.episode, ids, strict=True):
        _validate_ids(rows, name, component, starts)
    return starts.to_numpy().astype(np.int64), ids


def _validate_ids(rows: EpisodeRows, name: str, ids: pl.Series, starts: pl.Series) -> None:
    """Reject a missing ID, and in an inferred text column a minority of non-integer IDs. `ids` has one per run."""
    is_missing = cells.is_missing_value(ids) if ids.dtype.is_float() else ids.is_null()
    if is_missing.any():
        location = rows.format_table_location(starts[is_missing.arg_true()[0]])
        raise InputError(f"{location}: column {name!r} is blank or missing, but every row needs an episode ID")
    if rows.table.separator is not None and ids.dtype == pl.String and "episode" not in rows.columns.named_roles:
        non_integer_runs = ids.cast(pl.Int64, strict=False).is_null().arg_true()
        if 0 < 2 * len(non_integer_runs) < len(ids):
            run = non_integer_runs[0]
            raise InputError(
                f"{rows.format_table_location(starts[run])}: column {name!r} holds {ids[run]!r} among integer IDs. "
                f"Correct it, or pass episode={name!r} if it is the ID of a separate episode"
            )


def _normalize_text_ids(texts: pl.Series) -> pl.Series:
    """Map " 7", "7.0" and "7" to one ID, which differs from "007"."""
    integers = texts.cast(pl.Int64, strict=False)
    if not integers.has_nulls() and (integers.cast(pl.String) == texts).all():
        return integers
    if texts.str.contains(r'^$|^[ "]|[ .]$|\.0+$|[^ -~]').any():
        texts = cells.trim_text(texts).str.normalize("NFC").str.replace_many(ASCII_DIGIT_MAP)
        texts = texts.str.replace(r"^(-?\d+)\.0*$", "$1").replace("", None)
        integers = texts.cast(pl.Int64, strict=False)
    is_mixed = 0 < integers.null_count() < len(texts)
    if is_mixed and texts.filter(integers.is_null()).str.to_lowercase().is_in(NULL_TOKENS).all():
        return integers  # NA among integers is a missing ID
    return texts


def _has_unique_rows(ids: pl.DataFrame) -> bool:
    """Return whether the rows are distinct. A hash collision returns False, which only costs an unneeded sort."""
    first_column = ids.to_series()
    if first_column.dtype.is_numeric() and (first_column.slice(1) > first_column.head(-1)).all():
        return True
    hashes = np.sort(ids.hash_rows().to_numpy())
    return bool((hashes[1:] != hashes[:-1]).all())


def _find_first_occurrences(ids: pl.DataFrame) -> Ints:
    """Return, for each run, the first run with the same ID."""
    return ids.with_row_index("run").select(pl.col("run").min().over(ids.columns)).to_series().to_numpy()


def compute_increase_mask(steps: list[pl.Series], *, strict: bool = True) -> Bools:
    """Return whether each row after the first has a lexicographically greater step, or equal if not `strict`."""
    *major_keys, minor_key = (pl.col(str(index)) for index in range(len(steps)))
    is_increase = minor_key > minor_key.shift() if strict else minor_key >= minor_key.shift()
    for key in reversed(major_keys):
        is_increase = (key > key.shift()) | ((key == key.shift()) & is_increase)
    frame = pl.LazyFrame({str(index): step for index, step in enumerate(steps)})
    return frame.select(is_increase).collect().to_series().slice(1).to_numpy(writable=True)


def validate_id_consistency(rows: EpisodeRows, ids: pl.DataFrame, steps: list[pl.Series]) -> None:
    """Raise `InputError` if an ID changes from "ann" to "Ann" while the steps continue, which splits an episode."""
    if pl.String not in ids.dtypes:
        return
    continued_runs = np.flatnonzero(compute_increase_mask(steps)[rows.bounds[1:-1] - 1])
    if not len(continued_runs):
        return
    previous_ids = ids[continued_runs]
    next_ids = ids[continued_runs + 1]
    normalized = (
        pl.col(pl.String)
        .str.replace_all(CONTROL_SEQUENCE_PATTERN + r"|[\t\r\n]", "")
        .str.normalize("NFKC")
        .str.to_lowercase()
        .str.strip_chars_end(".")
    )
    normalized_matches = previous_ids.with_columns(normalized) == next_ids.with_columns(normalized)
    is_variant = normalized_matches.select(pl.all_horizontal(pl.all())).to_series()
    is_variant &= (previous_ids != next_ids).select(pl.any_horizontal(pl.all())).to_series()
    if is_variant.any():
        index = is_variant.arg_true()[0]
        location = rows.format_location(rows.bounds[continued_runs[index] + 1])
        previous_id = ", ".join(map(str, previous_ids.row(index)))
        raise InputError(
            f"{location}: the steps continue from episode {previous_id}, whose ID is almost the same. Write an "
            "episode's ID identically in all its rows"
        )


def sort_rows(
    rows: EpisodeRows, episode_by_run: Ints | None, steps: list[pl.Series]
) -> tuple[EpisodeRows, list[pl.Series]]:
    """Return `rows` and `steps`, stably sorted by episode and step."""
    episode_indices = rows.get_episode_indices(episode_by_run)
    order = _compute_stable_order([pl.Series(episode_indices), *steps])
    sizes = np.bincount(episode_indices)
    sorted_rows = replace(
        rows,
        frame=rows.frame.rechunk()[order],
        bounds=compute_offsets(sizes[sizes > 0]),
        source_row_indices=order if rows.source_row_indices is None else rows.source_row_indices.gather(order),
    )
    return sorted_rows, [step.rechunk().gather(order) for step in steps]


def evaluate_per_episode(expression: pl.Expr, keys: pl.Series, episode_indices: Ints) -> pl.Series:
    """Evaluate `expression` separately in each episode, with `keys` as the column "key"."""
    return pl.DataFrame({"key": keys, "episode": episode_indices}).select(expression.over("episode")).to_series()


def _compute_stable_order(keys: list[pl.Series]) -> pl.Series:
    """Return the permutation that sorts the rows lexicographically by `keys`, with ties in their original order."""
    row_count = len(keys[0])
    if all(key.dtype.is_integer() and key.dtype not in (pl.Int128, pl.UInt128) for key in keys):
        arrays = [key.to_numpy() for key in keys]
        spans = [int(array.max()) - int(array.min()) + 1 for array in arrays]
        # Sorting the keys and the row index, packed into one int64, is several times faster than an argsort.
        if math.prod(spans) * row_count < 2**63:
            packed = np.zeros(row_count, np.int64)
            for array, span in zip(arrays, spans, strict=True):
                packed *= span
                packed += np.subtract(array, array.min(), dtype=np.int64, casting="unsafe")
            packed *= row_count
            packed += np.arange(row_count)
            packed.sort()
            return pl.Series(packed % row_count).cast(pl.get_index_type())
    frame = pl.DataFrame({str(index): key for index, key in enumerate(keys)})
    return frame.select(pl.arg_sort_by(frame.columns, maintain_order=True)).to_series()
