"""The base class of DFAs, Moore machines and Mealy machines."""

import os
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from markovrep import _core
from markovrep.automata.transition_table import (
    EMPTY_CODES,
    NO_TRANSITION,
    TransitionTable,
    encode_outputs,
    to_symbol_array,
)
from markovrep.errors import InputError
from markovrep.support import checks
from markovrep.support.arrays import Array, Codes, factorize_rows, freeze_arrays
from markovrep.support.execution import resolve_thread_count
from markovrep.symbols import Alphabet, Label
from markovrep.symbols.columns import Column

Word = Iterable[Any]
MAX_PRODUCT_STATES = 50_000_000


class Machine(ABC):
    """A deterministic, immutable finite-state machine. It halts at a missing transition.

    Attributes:
        transitions: Shape (S, K). The next state for each state and input, or -1 if the transition is missing.
        inputs: The input label of each column.
        start: The index of the initial state.
    """

    has_edge_outputs: ClassVar[bool]
    transitions: Codes
    inputs: Alphabet
    start: int
    output_codes: Codes  # indices into `output_symbols`; 0 on a missing transition
    output_symbols: Array
    state_names: Array | None

    def __init__(
        self,
        transitions: ArrayLike,
        outputs: Any,
        *,
        inputs: Iterable[Label] | None = None,
        states: Iterable[Label] | None = None,
        start: Label = 0,
    ) -> None:
        """Validate and copy the tables.

        Args:
            transitions: Integers of shape (S, K): the next state for each state and input, or -1 if there is none.
            outputs: Output labels, of shape (S, K) for a Mealy machine and (S,) for a Moore machine.
            inputs: The K distinct input labels, by default 0, 1, ...
            states: The S distinct state labels, by default 0, 1, ...
            start: The initial state, as an index or a non-integer label.

        Raises:
            InputError: If a shape is inconsistent, a state is out of range, or the labels are not distinct.
        """
        table = checks.check_array("transitions", transitions)
        if table.ndim != 2 or 0 in table.shape or table.dtype.kind not in "iu":
            raise InputError(
                f"transitions must be integers of shape (states, inputs); got {table.shape} of {table.dtype}"
            )
        n_states, n_inputs = table.shape
        min_target = table.min()
        if min_target < NO_TRANSITION or table.max() >= n_states:
            state, column = np.argwhere((table < NO_TRANSITION) | (table >= n_states))[0]
            raise InputError(
                f"state {state}, input {column} leads to {table[state, column]}; "
                f"expected a state from 0 to {n_states - 1}, or -1 for a missing transition"
            )
        codes, symbols = encode_outputs(outputs, table.shape if self.has_edge_outputs else table.shape[:1])
        if self.has_edge_outputs and min_target == NO_TRANSITION:
            codes[table == NO_TRANSITION] = 0
        state_alphabet = None if states is None else Alphabet.from_user_labels("states", states, n_states)
        if state_alphabet is not None and not isinstance(start, Integral) and state_alphabet.encode_label(start) >= 0:
            start = state_alphabet.encode_label(start)
        if inputs is None:
            input_alphabet = Alphabet(tuple(range(n_inputs)))
        else:
            input_alphabet = Alphabet.from_user_labels("inputs", inputs, n_inputs)
        self._set_attributes(
            transitions=table.astype(np.int32, order="C"),
            inputs=input_alphabet,
            start=checks.check_integer("start", start, 0, n_states - 1),
            output_codes=codes,
            output_symbols=symbols,
            state_names=None if state_alphabet is None else to_symbol_array(state_alphabet.labels),
        )

    @classmethod
    def from_codes(
        cls,
        transitions: Array,
        codes: Array,
        symbols: Array,
        inputs: Alphabet,
        start: int = 0,
        names: Array | None = None,
    ) -> Self:
        """Create a machine from encoded tables, without validating them.

        Args:
            transitions: Shape (S, K), with -1 for a missing transition.
            codes: Indices into `symbols`, of shape (S, K) for a Mealy machine and (S,) otherwise.
            symbols: The output label of each code.
            inputs: The K input labels.
            start: The index of the initial state.
            names: The S state labels, or `None` for 0, 1, ...

        Returns:
            The machine. It may reference the given arrays, which then become read-only.
        """
        if cls.has_edge_outputs and transitions.min() == NO_TRANSITION:
            codes = np.where(transitions == NO_TRANSITION, 0, codes)
        machine = cls.__new__(cls)
        machine._set_attributes(
            transitions=np.ascontiguousarray(transitions, np.int32),
            output_codes=np.ascontiguousarray(codes, np.int32),
            output_symbols=symbols,
            inputs=inputs,
            start=start,
            state_names=names,
        )
        return machine

    def _set_attributes(self, **attributes: object) -> None:
        vars(self).update(attributes)
        freeze_arrays(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_runner"}

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"cannot set {name!r}: a {type(self).__name__} is immutable")

    @property
    def n_states(self) -> int:
        """The number of states."""
        return len(self.transitions)

    @property
    def n_inputs(self) -> int:
        """The size of the input alphabet."""
        return len(self.inputs)

    @property
    def states(self) -> Sequence[Label]:
        """The label of each state."""
        return range(self.n_states) if self.state_names is None else tuple(self.state_names.tolist())

    @property
    def outputs(self) -> Array:
        """The output labels, in the constructor's shape. The entry of a missing transition is unspecified."""
        outputs: Array = self.output_symbols[self.output_codes]
        return outputs

    @property
    def output_labels(self) -> tuple[Label, ...]:
        """The distinct output labels."""
        codes = self.output_codes[self.transitions != NO_TRANSITION] if self.has_edge_outputs else self.output_codes
        return tuple(self.output_symbols[np.unique(codes)].tolist())

    @cached_property
    def is_complete(self) -> bool:
        """Whether every state has a transition on every input."""
        return bool(self.transitions.min() != NO_TRANSITION)

    @property
    def table(self) -> TransitionTable:
        """The encoded transitions and outputs, in the form that the C++ core reads."""
        if self.has_edge_outputs:
            return TransitionTable(self.transitions, edge_outputs=self.output_codes, start=self.start)
        return TransitionTable(self.transitions, state_outputs=self.output_codes, start=self.start)

    def run(self, word: Word) -> list[Any]:
        """Run the machine on a word, from the initial state.

        Args:
            word: A sequence of input labels.

        Returns:
            The outputs, up to the end of `word` or until the machine halts. For a Moore machine or a DFA, the first is
            the output of the initial state.

        Raises:
            InputError: If `word` is not a sequence of input labels.
        """
        return self._run_sequences((word,))[0]

    def run_batch(self, words: Iterable[Word]) -> Any:
        """Apply `run` to each word.

        Args:
            words: An iterable of words, or an array of shape (N, length).

        Returns:
            A list of output lists. For an array, an array with one row per word, which is masked after any halt.

        Raises:
            InputError: If a word is not a sequence of input labels.
        """
        if not isinstance(words, np.ndarray) or words.ndim != 2:
            return self._run_sequences(words)
        offsets = np.arange(len(words) + 1) * words.shape[1]
        table = self._to_runnable().table
        codes = _core.run_words(table, offsets, self._encode_words(words), resolve_thread_count()).reshape(words.shape)
        if not self.has_edge_outputs:
            codes = np.column_stack([np.full(len(words), self.output_codes[self.start]), codes])
        outputs = self.output_symbols[codes]
        return outputs if codes.min(initial=0) >= 0 else np.ma.array(outputs, mask=codes < 0)

    def trim(self) -> Self:
        """Return the machine without its unreachable states."""
        return self._select_states(*_core.find_reachable_states(self.table))

    def minimize(self) -> Self:
        """Return the minimal equivalent machine, with its states in breadth-first order."""
        return self._select_states(*_core.minimize_machine(self.table, resolve_thread_count()))

    def counterexample(self, other: Machine) -> tuple[Label, ...] | None:
        """Find a word that distinguishes two machines.

        Args:
            other: A machine. An input that either machine lacks is a missing transition in it.

        Returns:
            A shortest word on which the runs differ, or `None` if the machines are equivalent.

        Raises:
            InputError: If `other` is not a machine, or exactly one of the two is a Mealy machine.
        """
        left, right = self._align_inputs(other)
        joint_codes = Column.from_objects([*left.output_symbols.tolist(), *right.output_symbols.tolist()]).keys

        def recode_outputs(machine: Machine, new_codes: Array) -> TransitionTable:
            codes = new_codes[machine.output_codes]
            recoded = machine.from_codes(machine.transitions, codes, machine.output_symbols, left.inputs, machine.start)
            return recoded.table

        input_codes = _core.find_shortest_counterexample(
            recode_outputs(left, joint_codes), recode_outputs(right, joint_codes[len(left.output_symbols) :])
        )
        return None if input_codes is None else tuple(left.inputs[code] for code in input_codes)

    def equivalent(self, other: Machine) -> bool:
        """Test two machines for equivalence.

        Args:
            other: A machine. An input that either machine lacks is a missing transition in it.

        Returns:
            Whether the runs are equal on every word.

        Raises:
            InputError: If `other` is not a machine, or exactly one of the two is a Mealy machine.
        """
        return self.counterexample(other) is None

    def product(self, other: Machine, *, max_states: int = MAX_PRODUCT_STATES) -> Machine:
        """Build the synchronous product, in which both machines read each input.

        Args:
            other: A machine. An input that either machine lacks is a missing transition in it.
            max_states: Maximum number of states in the product.

        Returns:
            A Mealy or Moore machine whose outputs are pairs. It halts when either machine does.

        Raises:
            InputError: If `other` is not a machine, or exactly one of the two is a Mealy machine.
            LimitError: If the product has more than `max_states` states.
        """
        left, right = self._align_inputs(other)
        transitions, left_states, right_states = left._build_product_table(right, max_states)
        left_codes = left.output_codes[left_states]
        right_codes = right.output_codes[right_states]
        representative_indices, pair_codes = factorize_rows(left_codes.ravel(), right_codes.ravel())
        left_outputs = left.output_symbols[left_codes.flat[representative_indices]].tolist()
        right_outputs = right.output_symbols[right_codes.flat[representative_indices]].tolist()
        pairs = to_symbol_array(list(zip(left_outputs, right_outputs, strict=True)))
        return self._get_transducer_type().from_codes(
            transitions, pair_codes.reshape(left_codes.shape), pairs, left.inputs
        )

    def with_inputs(self, inputs: Iterable[Label]) -> Self:
        """Reorder, restrict or extend the input alphabet.

        Args:
            inputs: The distinct input labels of the result, in column order.

        Returns:
            The same machine over `inputs`. A new input is a missing transition in every state.

        Raises:
            InputError: If `inputs` is empty or has duplicates.
        """
        alphabet = Alphabet.from_user_labels("inputs", inputs)
        if alphabet == self.inputs:
            return self
        columns = np.array([self._find_input_column(alphabet, symbol) for symbol in alphabet])
        transitions = np.where(columns >= 0, self.transitions[:, columns], NO_TRANSITION)
        codes = self.output_codes[:, columns] if self.has_edge_outputs else self.output_codes
        return self.from_codes(transitions, codes, self.output_symbols, alphabet, self.start, self.state_names)

    def encode_input(self, symbol: object) -> int:
        """Find the column of an input.

        Args:
            symbol: An input label. If no input equals it, it is matched by its `str`, because a file does not
                distinguish 1 from "1".

        Returns:
            The column index in `transitions`, or -1 if there is none.
        """
        code = self.inputs.encode_label(symbol)
        return code if code >= 0 else self._codes_by_text.get(str(symbol), NO_TRANSITION)

    def write_dot(self, path: str | os.PathLike[str]) -> None:
        """Write a DOT file that `read_dot`, Graphviz and AALpy read.

        Args:
            path: The output file, which is compressed if its name ends in `.gz`, `.bz2` or `.xz`.

        Raises:
            InputError: If the file cannot be written.
        """
        from markovrep.formats.dot.writer import write_dot

        write_dot(self, path)

    def __repr__(self) -> str:
        suffix = "" if self.is_complete else ", partial"
        return f"{type(self).__name__}({self.n_states:,} states, {self.n_inputs:,} inputs{suffix})"

    @abstractmethod
    def _get_transducer_type(self) -> type[Machine]:
        """Return `Mealy` or `Moore`: the class with the same output placement that allows any output labels."""

    @cached_property
    def _codes_by_text(self) -> dict[str, int]:
        return {str(symbol): code for code, symbol in enumerate(self.inputs)}

    def _find_input_column(self, alphabet: Alphabet, symbol: Label) -> int:
        """Return the column of `symbol`, or -1. A match by `str` is rejected if `alphabet` contains both labels."""
        code = self.encode_input(symbol)
        is_text_match = code >= 0 and self.inputs[code] != symbol
        if is_text_match and alphabet.encode_label(self.inputs[code]) >= 0:
            return NO_TRANSITION
        return code

    def _select_states(self, states: Codes, targets: Codes) -> Self:
        """Return the machine on `states`, the first of which is initial. `targets` is its flat transition table."""
        return self.from_codes(
            transitions=targets.reshape(len(states), -1),
            codes=self.output_codes.take(states, axis=0),
            symbols=self.output_symbols,
            inputs=self.inputs,
            names=None if self.state_names is None else self.state_names[states],
        )

    def _to_runnable(self) -> Self:
        """Return a machine with the same runs, in which a missing transition ends the run. A DFA is completed."""
        return self

    def _align_inputs(self, other: Machine, complete: bool = True) -> tuple[Machine, Machine]:
        """Return both machines over the union of their input alphabets. If `complete`, DFAs are completed."""
        if not isinstance(other, Machine) or other.has_edge_outputs != self.has_edge_outputs:
            raise InputError(
                f"a {type(self).__name__} cannot be paired with a {type(other).__name__}; "
                "convert one with to_mealy() or to_moore()"
            )
        new_inputs = [symbol for symbol in other.inputs if self._find_input_column(other.inputs, symbol) < 0]
        inputs = [*self.inputs, *new_inputs]
        left = self.with_inputs(inputs)
        right = other.with_inputs(inputs)
        return (left._to_runnable(), right._to_runnable()) if complete else (left, right)

    def _build_product_table(
        self, other: Machine, max_states: int, other_inputs: Codes = EMPTY_CODES
    ) -> tuple[Codes, Codes, Codes]:
        """Return the product's transitions, and for each product state its state in `self` and in `other`.

        For a composition, `other_inputs` holds the input code that `other` reads on each transition of `self`.
        """
        max_states = checks.check_integer("max_states", max_states, 1, 2**31 - 1)
        left_states, right_states, targets = _core.build_machine_product(
            self.table, other.table, other_inputs, max_states
        )
        return targets.reshape(len(left_states), -1), left_states, right_states

    @cached_property
    def _runner(self) -> _core.WordRunner:
        code_by_symbol = {symbol: code for code, symbol in enumerate(self.inputs)}
        return _core.WordRunner(self._to_runnable().table, code_by_symbol, self.output_symbols.tolist())

    def _run_sequences(self, words: Iterable[Word]) -> list[list[Any]]:
        try:
            return self._runner.run_words(words, self._require_input_code)
        except TypeError:
            raise InputError("a word must be a sequence of inputs") from None

    def _require_input_code(self, symbol: object) -> int:
        code = self.encode_input(symbol)
        if code < 0:
            raise InputError(f"{symbol!r} is not one of the inputs {reprlib.repr(self.inputs.labels)}")
        return code

    def _encode_words(self, words: Array) -> Codes:
        are_labels_codes = words.dtype.kind in "iu" and self.inputs.labels == tuple(range(self.n_inputs))
        if are_labels_codes and 0 <= words.min(initial=0) <= words.max(initial=0) < self.n_inputs:
            return np.ascontiguousarray(words, np.int32)
        column = Column.from_array(words)
        distinct_keys, inverse_indices = np.unique(column.keys, return_inverse=True)
        symbols = column.decode_keys(distinct_keys.astype(np.int64))
        codes: Codes = np.array(list(map(self._require_input_code, symbols)), np.int32).take(inverse_indices)
        return codes
