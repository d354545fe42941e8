import numpy as np
import pytest

from markovrep.errors import InputError
from markovrep.symbols import UNKNOWN, Alphabet, Bins, to_builtin_label


def test_labels_sort_as_numbers_then_strings_then_tuples():
    labels = [("a", 1), "b", 10, (2, "a"), "10", 9, 0.5, 9]
    assert Alphabet.from_unordered_labels(labels).labels == (0.5, 9, 10, "10", "b", (2, "a"), ("a", 1))
    assert Alphabet.from_unordered_labels(reversed(labels)) == Alphabet.from_unordered_labels(labels)


def test_encode_labels_normalizes_numpy_values_and_sequences():
    alphabet = Alphabet((3, "3", (1, 2)))
    values = [np.int8(3), 3.0, np.str_("3"), [1, 2], np.array([1.0, 2.0]), 4]
    assert alphabet.encode_labels(values).tolist() == [0, 0, 1, 2, 2, UNKNOWN]


def test_bandit_alphabet_encodes_every_value_as_zero():
    assert Alphabet((None,)).encode_labels([None, 5, "x"]).tolist() == [0, 0, 0]


def test_encode_labels_maps_numbers_to_bins():
    alphabet = Alphabet((("[-inf, 1)", "a"), ("[1, inf)", "a")), (Bins((1.0,)), None))
    values = [(0.5, "a"), (1, "a"), ("[1, inf)", "a"), (0.5, "b"), (np.nan, "a"), 0.5]
    assert alphabet.encode_labels(values).tolist() == [0, 1, 1, UNKNOWN, UNKNOWN, UNKNOWN]


def test_to_builtin_label_converts_containers_and_rejects_sets():
    assert repr(to_builtin_label([np.float32(2), np.array([0.5]), np.True_])) == "(2, (0.5,), True)"
    with pytest.raises(InputError, match="a label must be"):
        to_builtin_label({1, 2})
    assert to_builtin_label({"z": [1.0], "a": {"b": 2}}) == ((2,), (1,))
