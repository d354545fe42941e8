"""State abstractions: partitions of the states into labelled blocks."""

import reprlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from markovrep.errors import InputError
from markovrep.processes.mdp.model import MDP, check_mdp
from markovrep.support import checks
from markovrep.support.arrays import Codes, Ints, compute_offsets, freeze_arrays, is_within_range
from markovrep.symbols import Alphabet, Label, to_builtin_label


@dataclass(frozen=True, eq=False, repr=False)
class Blocks:
    """A partition of an MDP's states into non-empty, labelled blocks.

    Attributes:
        labels: The block labels.
        codes: Each state's block, as an index into `labels`; (S,).

    Raises:
        InputError: If `codes` has an invalid index or leaves a block empty.

    Examples:
        >>> import markovrep as mr
        >>> blocks = mr.Blocks.from_labels(["west", "west", "east"])
        >>> blocks.get_states_by_label("west").tolist()
        [0, 1]
    """

    labels: Alphabet
    codes: Codes

    def __post_init__(self) -> None:
        codes = checks.check_array("codes", self.codes)
        if not (
            isinstance(self.labels, Alphabet)
            and codes.ndim == 1
            and codes.dtype.kind in "iu"
            and is_within_range(codes, 0, len(self))
            and np.bincount(codes.astype(np.int32), minlength=len(self)).all()
        ):
            raise InputError(
                f"codes must number the labels from 0 and use each of them; got {reprlib.repr(self.codes)}. "
                "Blocks.from_labels accepts arbitrary labels"
            )
        object.__setattr__(self, "codes", codes.astype(np.int32))
        freeze_arrays(self)

    @staticmethod
    def from_partition(mdp: MDP, blocks: BlocksLike) -> Blocks:
        """Convert any supported description of a partition.

        Args:
            mdp: The MDP whose states are partitioned.
            blocks: One label per state, a dict from states to labels, a function from a state to its label, or a
                `Blocks`.

        Returns:
            The partition.

        Raises:
            InputError: If `blocks` does not assign exactly one label to each state.
        """
        check_mdp(mdp)
        if isinstance(blocks, Mapping):
            if missing := [state for state in mdp.states if state not in blocks]:
                raise InputError(f"blocks has no label for state {missing[0]!r}; a dict must map states to labels")
            blocks = [blocks[state] for state in mdp.states]
        elif callable(blocks):
            blocks = list(map(blocks, mdp.states))
        partition = blocks if isinstance(blocks, Blocks) else Blocks.from_labels(blocks)
        if len(partition.codes) != mdp.n_states:
            raise InputError(f"blocks must have {mdp.n_states:,} labels, one per state; got {len(partition.codes):,}")
        return partition

    @staticmethod
    def from_labels(labels: Iterable[Label]) -> Blocks:
        """Group the states that have equal labels.

        Args:
            labels: One label per state, in state order.

        Returns:
            The partition, with blocks indexed in the sorted order of their labels.

        Raises:
            InputError: If `labels` is not iterable or contains NaN.
        """
        if not isinstance(labels, Iterable):
            raise InputError(f"blocks must be one label per state; got {reprlib.repr(labels)}")
        if isinstance(labels, np.ndarray) and labels.ndim == 1 and labels.dtype.kind in "biuU":
            unique_labels, codes = np.unique(labels, return_inverse=True)
            return Blocks(Alphabet(tuple(unique_labels.tolist())), codes.astype(np.int32))
        state_labels = list(map(to_builtin_label, labels))
        if nan_states := [state for state, label in enumerate(state_labels) if label != label]:
            raise InputError(f"the block label of state {nan_states[0]} is nan")
        alphabet = Alphabet.from_unordered_labels(state_labels)
        return Blocks(alphabet, alphabet.encode_labels(state_labels))

    def __len__(self) -> int:
        return len(self.labels)

    def code(self, label: object) -> int:
        """Return a block's index in `labels`.

        Args:
            label: The block's label.

        Raises:
            InputError: If no block has this label.
        """
        code = self.labels.encode_label(label)
        if code < 0:
            raise InputError(f"{label!r} is not one of the blocks {reprlib.repr(self.labels.labels)}")
        return code

    def get_label(self, state: int) -> Label:
        """Return the label of a state's block.

        Args:
            state: A state index.
        """
        return self.labels[self.codes[state]]

    def get_states_by_label(self, label: object) -> Ints:
        """Return the sorted indices of a block's states.

        Args:
            label: The block's label.

        Raises:
            InputError: If no block has this label.
        """
        return self.get_states(self.code(label))

    def get_states(self, code: int) -> Ints:
        """Return the sorted indices of a block's states.

        Args:
            code: The block's index in `labels`.
        """
        return self.sorted_states[self.offsets[code] : self.offsets[code + 1]]

    @cached_property
    def sorted_states(self) -> Ints:
        """All state indices, stably sorted by block."""
        order = np.argsort(self.codes, kind="stable")
        order.flags.writeable = False
        return order

    @cached_property
    def offsets(self) -> Ints:
        """The start of each block in `sorted_states`, followed by the number of states."""
        return compute_offsets(np.bincount(self.codes))

    def __repr__(self) -> str:
        return f"Blocks({len(self):,} blocks of {len(self.codes):,} states)"


BlocksLike = Blocks | Iterable[Label] | Mapping[Any, Label] | Callable[[Any], Label]
