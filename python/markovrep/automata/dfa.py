"""Deterministic finite automata."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from markovrep import _core
from markovrep.automata.machine import MAX_PRODUCT_STATES, Machine, Word
from markovrep.automata.transducers import Moore
from markovrep.automata.transition_table import NO_TRANSITION, to_symbol_array
from markovrep.errors import InputError
from markovrep.support import checks
from markovrep.support.arrays import Bools
from markovrep.symbols import Label

BOOLEAN_OUTPUTS = np.array([False, True])


class DFA(Moore):
    """A deterministic finite automaton: a Moore machine whose output is whether the prefix read so far is accepted.

    After a missing transition every word is rejected, so a run on n inputs always has n + 1 outputs.

    Examples:
        >>> import markovrep as mr
        >>> even_a_count = mr.DFA([[1, 0], [0, 1]], [True, False], inputs="ab")
        >>> even_a_count.accepts("aba"), even_a_count.accepts("ab")
        (True, False)
    """

    def __init__(
        self,
        transitions: ArrayLike,
        accepting: ArrayLike,
        *,
        inputs: Iterable[Label] | None = None,
        states: Iterable[Label] | None = None,
        start: Label = 0,
    ) -> None:
        """Validate and copy the tables.

        Args:
            transitions: Integers of shape (S, K): the next state for each state and input, or -1 if there is none.
            accepting: One boolean per state.
            inputs: The K distinct input labels, by default 0, 1, ...
            states: The S distinct state labels, by default 0, 1, ...
            start: The initial state, as an index or a non-integer label.

        Raises:
            InputError: If a shape is inconsistent, a state is out of range, or the labels are not distinct.
        """
        accepting = checks.check_array("accepting", accepting)
        expected_shape = checks.check_array("transitions", transitions).shape[:1]
        is_boolean = accepting.dtype == np.bool_ or np.all((accepting == 0) | (accepting == 1))
        if accepting.shape != expected_shape or not is_boolean:
            raise InputError(
                f"accepting must have one boolean for each state, in shape {expected_shape}; got {accepting!r}"
            )
        super().__init__(transitions, accepting.astype(np.bool_), inputs=inputs, states=states, start=start)
        self._set_attributes(output_codes=accepting.astype(np.int32), output_symbols=BOOLEAN_OUTPUTS)

    @property
    def accepting(self) -> Bools:
        """For each state, whether it is accepting."""
        return self.output_codes.astype(np.bool_)

    def accepts(self, word: Word) -> bool:
        """Test whether a word is in the language.

        Args:
            word: A sequence of input labels.

        Returns:
            Whether the run ends in an accepting state.

        Raises:
            InputError: If `word` is not a sequence of input labels.
        """
        return bool(self.run(word)[-1])

    def accepts_batch(self, words: Iterable[Word]) -> Bools:
        """Apply `accepts` to each word.

        Args:
            words: An iterable of words, or an array of shape (N, length).

        Returns:
            One boolean per word.

        Raises:
            InputError: If a word is not a sequence of input labels.
        """
        runs = self.run_batch(words)
        return np.array(runs[:, -1] if isinstance(runs, np.ndarray) else [run[-1] for run in runs], np.bool_)

    def complete(self) -> Self:
        """Return a DFA in which the missing transitions lead to a new rejecting sink state.

        If the states have labels, that of the sink is `None`. A complete DFA is returned unchanged.
        """
        if self.is_complete:
            return self
        sink = self.n_states
        redirected = np.where(self.transitions == NO_TRANSITION, sink, self.transitions)
        transitions = np.vstack([redirected, [sink] * self.n_inputs])
        names = None if self.state_names is None else to_symbol_array([*self.state_names.tolist(), None])
        codes = np.append(self.output_codes, [0])
        return self.from_codes(transitions, codes, BOOLEAN_OUTPUTS, self.inputs, self.start, names)

    def trim(self) -> Self:
        """Return the DFA without unreachable states and dead states, except that the initial state always remains."""
        is_live = _core.find_live_states(self.table).view(np.bool_)
        transitions = np.where(is_live[self.transitions], self.transitions, NO_TRANSITION)
        return Machine.trim(
            self.from_codes(transitions, self.output_codes, BOOLEAN_OUTPUTS, self.inputs, self.start, self.state_names)
        )

    def minimize(self) -> Self:
        """Return the minimal DFA of the language. A complete DFA stays complete; a partial one loses dead states."""
        is_reachable_part_complete = self.is_complete or Machine.trim(self).is_complete
        return Machine.minimize(self if is_reachable_part_complete else self.trim())

    def complement(self) -> Self:
        """Return a complete DFA that accepts exactly the words over the same inputs that this one rejects."""
        dfa = self.complete()
        codes = 1 - dfa.output_codes
        return self.from_codes(dfa.transitions, codes, BOOLEAN_OUTPUTS, dfa.inputs, dfa.start, dfa.state_names)

    def intersection(self, other: DFA, *, max_states: int = MAX_PRODUCT_STATES) -> DFA:
        """Intersect two languages by the product construction.

        Args:
            other: A DFA. An input that either DFA lacks is a missing transition in it.
            max_states: Maximum number of states in the product.

        Returns:
            A DFA that accepts the words that both accept. It is not minimized.

        Raises:
            InputError: If `other` is not a DFA.
            LimitError: If the product has more than `max_states` states.
        """
        return self._combine_languages(other, np.bitwise_and, max_states)

    def union(self, other: DFA, *, max_states: int = MAX_PRODUCT_STATES) -> DFA:
        """Compute the union of two languages by the product construction.

        Args:
            other: A DFA. An input that either DFA lacks is a missing transition in it.
            max_states: Maximum number of states in the product.

        Returns:
            A DFA that accepts the words that either accepts. It is not minimized.

        Raises:
            InputError: If `other` is not a DFA.
            LimitError: If the product has more than `max_states` states.
        """
        return self._combine_languages(other, np.bitwise_or, max_states)

    def to_moore(self, initial_output: Label = None) -> Moore:
        """Convert to a Moore machine with boolean outputs.

        Args:
            initial_output: Ignored, because the initial state already has an output.

        Returns:
            A complete Moore machine with the same runs.
        """
        dfa = self.complete()
        return Moore.from_codes(
            dfa.transitions, dfa.output_codes, BOOLEAN_OUTPUTS, dfa.inputs, dfa.start, dfa.state_names
        )

    def _combine_languages(self, other: DFA, operator: np.ufunc, max_states: int) -> DFA:
        if not isinstance(other, DFA):
            raise InputError(f"expected a DFA; got {type(other).__name__}")
        # An intersection rejects once either DFA halts, so it needs no sink states.
        left, right = self._align_inputs(other, complete=operator is not np.bitwise_and)
        transitions, left_states, right_states = left._build_product_table(right, max_states)
        codes = operator(left.output_codes.take(left_states), right.output_codes.take(right_states))
        return DFA.from_codes(transitions, codes, BOOLEAN_OUTPUTS, left.inputs)

    def _to_runnable(self) -> Self:
        return self.complete()
