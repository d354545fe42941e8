"""The transition table that the C++ core reads, and the encoding of outputs."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from markovrep.errors import InputError, LimitError
from markovrep.support.arrays import Array, Codes, Ints
from markovrep.symbols import Label
from markovrep.symbols.columns import Column

NO_TRANSITION = -1
EMPTY_CODES = np.zeros(0, np.int32)
MAX_TRANSITION_ENTRIES = 2**28
MAX_OUTPUT_RANGE = 1024  # integer outputs in a narrower range are encoded by offset, without sorting


class TransitionTable(NamedTuple):
    """`targets` is (S, K), or flat with the `offsets` of each state's edges. Outputs are non-negative codes."""

    targets: Codes
    edge_outputs: Codes = EMPTY_CODES
    state_outputs: Codes = EMPTY_CODES
    start: int = 0
    offsets: Ints = np.zeros(0, np.int64)


def create_empty_transitions(n_states: int, n_inputs: int) -> Codes:
    """Return an (`n_states`, `n_inputs`) table in which every transition is missing."""
    if n_states * n_inputs > MAX_TRANSITION_ENTRIES:
        raise LimitError(
            f"{n_states:,} states by {n_inputs:,} inputs are more than {MAX_TRANSITION_ENTRIES:,} transitions"
        )
    return np.full((n_states, n_inputs), NO_TRANSITION, np.int32)


def to_symbol_array(labels: Sequence[Label]) -> Array:
    """Return `labels` as an int64 or boolean array if all have that type, and otherwise as an object array."""
    types = set(map(type, labels))
    if types == {bool} or (types == {int} and np.asarray(labels).dtype == np.int64):
        return np.array(labels)
    return np.fromiter(labels, object, len(labels))


def encode_outputs(outputs: Any, shape: tuple[int, ...]) -> tuple[Codes, Array]:
    """Return the code of each output, in `shape`, and the symbol of each code."""
    if isinstance(outputs, np.ndarray) and outputs.shape == shape:
        if outputs.dtype.kind in "biu":
            low = int(outputs.min())
            high = int(outputs.max())
            if high - low < MAX_OUTPUT_RANGE and -(2**30) < low < 2**30:
                codes = outputs.astype(np.int32, order="C")
                codes -= low
                return codes, np.arange(low, high + 1).astype(np.bool_ if outputs.dtype == np.bool_ else np.int64)
        column = Column.from_array(outputs)
    else:
        column = Column.from_objects(_flatten_outputs(outputs, shape))
    keys, inverse_indices = np.unique(column.keys, return_inverse=True)
    merged = Column.from_objects(column.decode_keys(keys.astype(np.int64)))  # 0.0 and -0.0 are one label
    symbols = merged.decode_keys(np.arange(merged.keys.max() + 1))
    return merged.keys[inverse_indices].reshape(shape), to_symbol_array(symbols)


def _flatten_outputs(outputs: Any, shape: tuple[int, ...]) -> list[object]:
    def has_length(items: object, length: int) -> bool:
        return isinstance(items, Sequence | np.ndarray) and np.iterable(items) and len(items) == length

    rows: Iterable[Any] = [outputs] if len(shape) == 1 else outputs
    if not has_length(outputs, shape[0]) or not all(has_length(row, shape[-1]) for row in rows):
        unit = "state" if len(shape) == 1 else "state and input"
        raise InputError(f"outputs must have the shape {shape}: one for each {unit}")
    return list(chain.from_iterable(rows))
