"""Conversion between labelled steps and the per-episode arrays that Minari and d3rlpy store."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

import numpy as np

from markovrep.automata import LOST
from markovrep.episodes import Episodes
from markovrep.episodes.episodes import LabelIndexing
from markovrep.errors import InputError
from markovrep.support import checks
from markovrep.support.arrays import Array, Ints
from markovrep.symbols import Alphabet, Label, to_builtin_label

MAX_INDEX_COUNT = 2**31


def convert_column_to_labels(column: Any) -> list[Label]:
    """Return one label per step. The components of a dict are ordered by key, as `collect` orders them."""
    if isinstance(column, Mapping):
        rows = cast("list[tuple[Label, ...]]", convert_column_to_labels(tuple(column.values())))
        return [to_builtin_label(dict(zip(column, row, strict=True))) for row in rows]
    if isinstance(column, tuple):
        components = list(map(convert_column_to_labels, column))
        lengths = list(map(len, components))
        if len(set(lengths)) > 1:
            raise InputError(f"the components of an episode's observations or actions differ in length: {lengths}")
        return list(zip(*components, strict=True))
    return list(map(to_builtin_label, column.tolist() if isinstance(column, np.ndarray) else column))


def build_steps(observations: list[Label], actions: list[Label], rewards: Array) -> list[tuple[Any, ...]]:
    """Return one episode for `Episodes.from_steps`, ending in its final observation if it has one."""
    final_rows = [(observation,) for observation in observations[len(actions) :]]
    return [*zip(observations, actions, np.ravel(rewards).tolist(), strict=False), *final_rows]


def iter_episode_rows(episodes: Episodes) -> Iterator[tuple[int, Array]]:
    """Yield the index of each non-empty episode, and the rows of `episodes.table` that are its steps."""
    for index in np.flatnonzero(episodes.lengths).tolist():
        yield index, episodes.steps[episodes.offsets[index] : episodes.offsets[index + 1]]


def compute_label_indices(name: str, alphabet: Alphabet, indexing: LabelIndexing) -> tuple[Ints, int]:
    """Map labels to an environment's indices. No order is inferred, because the environment defines its own.

    Args:
        name: The parameter that `indexing` was passed as: "observations" or "actions".
        alphabet: The labels in the log.
        indexing: All labels in index order, or their count, or None. In the last two cases each label must be an
            integer, and is its own index. With a count, the observation `LOST` has the last index.

    Returns:
        The index of each label in `alphabet`, and the number of indices.
    """
    if isinstance(indexing, Iterable):
        ordered_labels = Alphabet.from_user_labels(name, indexing)
        codes = ordered_labels.encode_labels(alphabet)
        if (codes < 0).any():
            raise InputError(f"{name}= does not list the label {alphabet[int(codes.argmin())]!r}, which is in the log")
        return codes.astype(np.int64), len(ordered_labels)
    size = MAX_INDEX_COUNT if indexing is None else checks.check_integer(name, indexing, 1, MAX_INDEX_COUNT)
    has_sink_index = indexing is not None and name == "observations"
    labels = [size - 1 if has_sink_index and label == LOST else label for label in alphabet]
    for label in labels:
        if type(label) is not int or not 0 <= label < size:
            raise InputError(
                f"label {label!r} is not an integer from 0 to {size - 1:,}; pass {name}= with all labels in the "
                "environment's order"
            )
    indices = np.array(labels, np.int64)
    if indexing is None:
        size = int(indices.max()) + 1
    return indices, size
