"""Serialization of `Episodes` as a table that `read_episodes` restores exactly."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from markovrep.episodes import UNSEEN, Episodes
from markovrep.errors import InputError
from markovrep.logs.parsing.label_cells import format_cells, parse_cell_labels
from markovrep.support.arrays import Codes, compute_offsets, concatenate_ranges, expand_row_lengths
from markovrep.support.atomic_files import open_atomic_writer
from markovrep.symbols import Alphabet, Label

SEPARATOR_BY_SUFFIX = {".csv": ",", ".tsv": "\t"}
SERIALIZABLE_TYPES = (bool, int, float, str, bytes, date, datetime, time, timedelta)

LabelSerializer = Callable[[str, Sequence[Label]], pl.Series]


def convert_episodes_to_frame(episodes: Episodes) -> pl.DataFrame:
    """Return one row per decision, and one per final observation."""
    return _build_frame(episodes, _serialize_typed_labels)


def write_episodes(episodes: Episodes, path: str | PathLike[str]) -> None:
    """Write `episodes` atomically as CSV, TSV or Parquet, according to the extension of `path`."""
    suffix = Path(path).suffix.lower()
    if suffix not in (*SEPARATOR_BY_SUFFIX, ".parquet"):
        raise InputError(f"cannot write {path}: the name must end in .csv, .tsv or .parquet")
    separator = SEPARATOR_BY_SUFFIX.get(suffix)
    frame = _build_frame(episodes, _serialize_text_labels if separator else _serialize_typed_labels)
    with open_atomic_writer(path) as file:
        if separator:
            frame.write_csv(file, separator=separator)
        else:
            try:
                frame.write_parquet(file)
            except pl.exceptions.ComputeError as error:  # polars wraps the file's OSError
                raise OSError(str(error).rpartition("error: ")[2]) from error


def _build_frame(episodes: Episodes, serialize: LabelSerializer) -> pl.DataFrame:
    lengths = episodes.lengths
    table = episodes.table
    is_bandit = episodes.observation_labels.labels == (None,)
    # A bandit log needs a final-observation row only to represent an episode without steps.
    has_final_row = lengths == 0 if is_bandit else episodes.last_observations != UNSEEN
    row_counts = lengths + has_final_row
    bounds = compute_offsets(row_counts)
    decision_rows = concatenate_ranges(bounds[:-1], lengths)

    actions = np.full(bounds[-1], UNSEEN, np.int32)
    actions[decision_rows] = table.actions[episodes.steps]
    rewards = np.full(bounds[-1], np.nan)
    rewards[decision_rows] = table.rewards[episodes.steps]
    columns = [
        pl.Series("episode", expand_row_lengths(row_counts)),
        pl.Series("step", concatenate_ranges(np.zeros_like(row_counts), row_counts)),
    ]
    if not is_bandit:
        observations = np.empty(bounds[-1] + 1, np.int32)
        observations[decision_rows + 1] = table.observations[episodes.steps]
        # Assigned second, to overwrite the missing final observation of the preceding episode.
        observations[bounds[:-1]] = episodes.first_observations
        columns += _build_label_columns("observation", episodes.observation_labels, observations[:-1], serialize)
    columns += _build_label_columns("action", episodes.action_labels, actions, serialize)
    columns.append(pl.Series("reward", rewards, nan_to_null=True))
    if episodes.has_termination_flags:
        flags = np.zeros(bounds[-1], np.bool_)
        flags[bounds[:-1] + np.maximum(lengths - 1, 0)] = episodes.terminated
        columns.append(pl.Series("done" if episodes.ends_ambiguous else "terminated", flags))
    return pl.DataFrame(columns)


def _build_label_columns(role: str, alphabet: Alphabet, codes: Codes, serialize: LabelSerializer) -> list[pl.Series]:
    compounds = [label for label in alphabet if isinstance(label, tuple)]
    labels_by_column: dict[str, Sequence[Label]] = {role: alphabet.labels}
    if compounds:
        for label in alphabet:
            if not isinstance(label, tuple) or not label or len(label) != len(compounds[-1]):
                raise _create_label_error(role, label, "all labels must have the same number of parts, at least one")
        labels_by_column = {f"{role}_{index}": part for index, part in enumerate(zip(*compounds, strict=True))}
    label_indices = pl.Series(codes).replace(UNSEEN, None)
    columns = []
    for name, labels in labels_by_column.items():
        for label in labels:
            if type(label) not in SERIALIZABLE_TYPES:
                raise _create_label_error(name, label, f"a cell cannot hold a {type(label).__name__}")
            if isinstance(label, str) and label.encode(errors="replace").decode() != label:
                raise _create_label_error(name, label, "it is not valid Unicode")
        columns.append(serialize(name, labels).gather(label_indices).alias(name))
    return columns


def _serialize_typed_labels(name: str, labels: Sequence[Label]) -> pl.Series:
    _validate_uniform_type(name, labels)
    types = {type(label) for label in labels}
    values: list[Any] = list(labels)
    dtype: pl.DataType | None = None
    if float in types:
        dtype = pl.Float64()
    elif types == {int} and max(values) >= 2**63:
        dtype = pl.UInt64()
    try:
        series = pl.Series(values, dtype=dtype, strict=False)
    except TypeError, OverflowError, pl.exceptions.PolarsError:
        longest_label = max(labels, key=lambda label: len(repr(label)))
        raise _create_label_error(name, longest_label, "no column type can represent it") from None
    _validate_round_trip(name, labels, series.to_list(), "no column type can represent it and the other labels exactly")
    return series


def _serialize_text_labels(name: str, labels: Sequence[Label]) -> pl.Series:
    _validate_uniform_type(name, labels)
    texts = list(map(str, labels))
    if any(isinstance(label, str) for label in labels):
        texts = format_cells(texts)
    restored = parse_cell_labels(texts, decimal_comma=True)
    _validate_round_trip(name, labels, restored, "it would be read as text; use Parquet")
    return pl.Series(texts, dtype=pl.String)


def _validate_uniform_type(name: str, labels: Sequence[Label]) -> None:
    types = [float if type(label) is int else type(label) for label in labels]
    for label, label_type in zip(labels, types, strict=True):
        if label_type is not types[0]:
            raise _create_label_error(name, label, f"a column has one type, and this one also contains {labels[0]!r}")


def _validate_round_trip(name: str, labels: Sequence[Label], restored: Sequence[object], reason: str) -> None:
    for label, restored_label in zip(labels, restored, strict=True):
        if label != restored_label:
            raise _create_label_error(name, label, reason)


def _create_label_error(name: str, label: Label, reason: str) -> InputError:
    return InputError(f"cannot write label {label!r} to column {name!r}: {reason}")
