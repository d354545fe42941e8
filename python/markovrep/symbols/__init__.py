"""Label encoding: the mapping between user labels and the integer codes that the C++ core uses."""

from markovrep.symbols.alphabet import UNKNOWN, Alphabet
from markovrep.symbols.bins import Bins
from markovrep.symbols.labels import Label, format_label, to_builtin_label, to_label_tuple

__all__ = ["UNKNOWN", "Alphabet", "Bins", "Label", "format_label", "to_builtin_label", "to_label_tuple"]
