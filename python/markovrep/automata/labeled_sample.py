"""A sample of labeled words, and its prefix tree."""

from dataclasses import dataclass

import numpy as np

from markovrep.automata.dfa import DFA
from markovrep.automata.transducers import Moore
from markovrep.automata.transition_table import create_empty_transitions
from markovrep.errors import InputError
from markovrep.symbols import Alphabet, Label

MAX_DECLARED_SYMBOLS = 1000  # up to this alphabet size, a symbol is an input even if no word contains it


@dataclass(frozen=True, repr=False)
class LabeledSample:
    """Labeled words, as used in grammatical inference.

    Attributes:
        words: The words in file order, including duplicates.
        labels: For each word, 1 if it is accepted, 0 if it is rejected, or `None` if it is unlabeled.
        alphabet_size: The number of symbols that the file declares.
    """

    words: tuple[tuple[Label, ...], ...]
    labels: tuple[Label, ...]
    alphabet_size: int

    def __len__(self) -> int:
        return len(self.words)

    def prefix_tree(self) -> Moore:
        """Build the prefix tree of the words.

        Returns:
            A Moore machine with one state per prefix. The output is the prefix's label, or `None` if it is not a word.

        Raises:
            InputError: If a word occurs with two different labels.
        """
        used_symbols = {symbol for word in self.words for symbol in word}
        declared_symbols = range(max(self.alphabet_size, 1))
        if len(declared_symbols) <= MAX_DECLARED_SYMBOLS and used_symbols <= set(declared_symbols):
            inputs: tuple[Label, ...] = tuple(declared_symbols)
        else:
            inputs = Alphabet.from_unordered_labels(used_symbols or [0]).labels
        code_by_symbol = {symbol: code for code, symbol in enumerate(inputs)}
        children: dict[int, int] = {}  # by flat index in the transition table
        outputs: dict[int, Label] = {}
        for word, label in zip(self.words, self.labels, strict=True):
            state = 0
            for symbol in word:
                state = children.setdefault(state * len(inputs) + code_by_symbol[symbol], len(children) + 1)
            if outputs.setdefault(state, label) != label:
                raise InputError(f"the word {word} has the labels {outputs[state]!r} and {label!r}")
        n_states = len(children) + 1
        transitions = create_empty_transitions(n_states, len(inputs))
        transitions.flat[list(children)] = np.arange(1, n_states)
        return Moore(transitions, [outputs.get(state) for state in range(n_states)], inputs=inputs)

    def to_dfa(self) -> DFA:
        """Return the prefix tree acceptor, which accepts exactly the words labeled 1.

        Raises:
            InputError: If no word has the label 0 or 1, or a word occurs with two different labels.
        """
        if self.labels and {0, 1}.isdisjoint(self.labels):
            raise InputError(
                f"no trace has the label 0 or 1 (the first has {self.labels[0]!r}); "
                "use prefix_tree().to_dfa(accepting) to name the accepting labels"
            )
        return self.prefix_tree().to_dfa([1])

    def __repr__(self) -> str:
        return f"LabeledSample({len(self):,} words over {self.alphabet_size:,} symbols)"
