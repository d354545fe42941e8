"""Moore and Mealy machines."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from markovrep.automata.machine import MAX_PRODUCT_STATES, Machine
from markovrep.automata.transition_table import NO_TRANSITION, to_symbol_array
from markovrep.errors import InputError
from markovrep.support.arrays import factorize_rows
from markovrep.symbols import Label, to_builtin_label, to_label_tuple

if TYPE_CHECKING:
    from markovrep.automata.dfa import DFA


class Mealy(Machine):
    """A Mealy machine: each transition has an output, so `outputs` has shape (S, K) and n inputs yield n outputs.

    Examples:
        >>> import markovrep as mr
        >>> turnstile = mr.Mealy([[1, 0], [1, 0]], [["ok", "locked"], ["ok", "turn"]], inputs=["coin", "push"])
        >>> turnstile.run(["push", "coin", "push"])
        ['locked', 'ok', 'turn']
    """

    has_edge_outputs = True

    def to_mealy(self) -> Mealy:
        """Return this machine."""
        return self

    def to_moore(self, initial_output: Label = None) -> Moore:
        """Convert to a Moore machine whose states are the reachable (state, last output) pairs.

        Args:
            initial_output: The output of the initial state.

        Returns:
            A Moore machine whose runs are `initial_output` followed by the runs of this machine.
        """
        symbols = self.output_symbols.tolist()
        initial_output = to_builtin_label(initial_output)
        if initial_output not in symbols:
            symbols.append(initial_output)
        # One (target, output) pair per transition, followed by the initial pair.
        targets = np.append(self.transitions, [self.start])
        codes = np.append(self.output_codes, [symbols.index(initial_output)])
        representative_indices, pair_indices = factorize_rows(targets, codes)
        next_pairs = pair_indices[:-1].reshape(self.transitions.shape)
        next_pairs = np.where(self.transitions == NO_TRANSITION, NO_TRANSITION, next_pairs)
        return Moore.from_codes(
            transitions=next_pairs[targets[representative_indices]],
            codes=codes[representative_indices],
            symbols=to_symbol_array(symbols),
            inputs=self.inputs,
            start=int(pair_indices[-1]),
        ).trim()

    def compose[M: Machine](self, other: M, *, max_states: int = MAX_PRODUCT_STATES) -> M:
        """Build the sequential composition, in which `other` reads the outputs of this machine.

        Args:
            other: The second machine.
            max_states: Maximum number of states in the result.

        Returns:
            A machine of the same class as `other`. It halts when either machine does; a halted DFA rejects.

        Raises:
            InputError: If `other` is not a machine, or none of this machine's outputs is an input of `other`.
            LimitError: If the result has more than `max_states` states.
        """
        if not isinstance(other, Machine):
            raise InputError(f"expected a machine; got {type(other).__name__}")
        input_by_output = np.array([other.encode_input(symbol) for symbol in self.output_symbols.tolist()], np.int32)
        other_inputs = input_by_output[self.output_codes]
        if self.output_labels and (other_inputs[self.transitions != NO_TRANSITION] == NO_TRANSITION).all():
            raise InputError("none of the first machine's outputs is an input of the second")
        transitions, left_states, right_states = self._build_product_table(other, max_states, other_inputs)
        if other.has_edge_outputs:
            codes = other.output_codes[right_states[:, None], other_inputs[left_states]]
        else:
            codes = other.output_codes[right_states]
        return other.from_codes(transitions, codes, other.output_symbols, self.inputs)

    def _get_transducer_type(self) -> type[Machine]:
        return Mealy


class Moore(Machine):
    """A Moore machine: each state has an output, so `outputs` has shape (S,) and n inputs yield n + 1 outputs.

    Examples:
        >>> import markovrep as mr
        >>> mr.Moore([[1], [0]], ["off", "on"], inputs=["toggle"]).run(["toggle", "toggle"])
        ['off', 'on', 'off']
    """

    has_edge_outputs = False

    def to_moore(self, initial_output: Label = None) -> Moore:
        """Return this machine.

        Args:
            initial_output: Ignored, because the initial state already has an output.
        """
        return self

    def to_mealy(self) -> Mealy:
        """Return the Mealy machine whose runs are those of this machine without the initial output."""
        moore = self._to_runnable()
        codes = moore.output_codes[moore.transitions]
        return Mealy.from_codes(
            moore.transitions, codes, moore.output_symbols, moore.inputs, moore.start, moore.state_names
        )

    def to_dfa(self, accepting: Label | Iterable[Label] = True) -> DFA:
        """Convert to a DFA with the same states and transitions.

        Args:
            accepting: One output label, or an iterable of them.

        Returns:
            The DFA that accepts a word if its run ends in a state with one of these outputs.

        Raises:
            InputError: If no state has any of these outputs, unless all of them are booleans, 0 or 1.
        """
        from markovrep.automata.dfa import BOOLEAN_OUTPUTS, DFA

        accepting_outputs = {to_builtin_label(output) for output in to_label_tuple(accepting)}
        symbols = self.output_symbols.tolist()
        if accepting_outputs.isdisjoint(symbols) and not accepting_outputs <= {0, 1}:
            raise InputError(f"no state has the output {accepting!r}")
        is_accepting = np.array([symbol in accepting_outputs for symbol in symbols])[self.output_codes]
        return DFA.from_codes(
            self.transitions, is_accepting, BOOLEAN_OUTPUTS, self.inputs, self.start, self.state_names
        )

    def compose(self, other: Machine, *, max_states: int = MAX_PRODUCT_STATES) -> Moore:
        """Build the sequential composition, in which `other` reads the outputs of this machine, including the first.

        Args:
            other: The second machine.
            max_states: Maximum number of states in the result.

        Returns:
            A Moore machine, or a DFA if `other` is one, with the output of `other` for each output of this machine.

        Raises:
            InputError: If `other` is not a machine, halts on the initial output, or can read none of the later ones.
            LimitError: If the result has more than `max_states` states.
        """
        if not isinstance(other, Mealy | Moore):
            raise InputError(f"expected a machine; got {type(other).__name__}")
        second = other.to_moore() if isinstance(other, Mealy) else other._to_runnable()
        (initial_output,) = self.run([])
        column = second.encode_input(initial_output)
        start = NO_TRANSITION if column < 0 else int(second.transitions[second.start, column])
        if start == NO_TRANSITION:
            raise InputError(f"the second machine halts on the first output, {initial_output!r}")
        second = second.from_codes(second.transitions, second.output_codes, second.output_symbols, second.inputs, start)
        return self.to_mealy().compose(second, max_states=max_states)

    def _get_transducer_type(self) -> type[Machine]:
        return Moore
