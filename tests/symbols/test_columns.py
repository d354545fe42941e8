import numpy as np
import pytest

from markovrep.errors import InputError
from markovrep.symbols.columns import Column


def decode_column(column):
    return column.decode_keys(column.keys.astype(np.int64))


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([True, False], bool),
        ([-128, 127], np.int8),
        ([2**32 - 1, 0], np.uint32),
        ([2**64 - 1, 2**63], np.uint64),
        ([0.5, 2, -3], np.float32),
        (["b", "a", "b"], str),
        ([7, "7", (1, "a"), None], object),
    ],
)
def test_keys_decode_to_builtin_types(values, dtype):
    assert repr(decode_column(Column.from_array(np.array(values, dtype)))) == repr(values)


def test_compound_keys_are_equal_only_for_equal_rows():
    rng = np.random.default_rng(0)
    fields = [rng.choice(values, 200) for values in ([-(2**63), 2**63 - 1], [0.1, -7.5], ["a", "b"], [-(2**30), 2**30])]
    column = Column.from_columns([Column.from_array(field) for field in fields])
    rows = list(zip(*(field.tolist() for field in fields), strict=True))
    assert decode_column(column) == rows
    assert len(set(column.keys.tolist())) == len(set(rows))


def test_bin_edges_ignore_padding():
    values = np.array([1.0, 2.0, 3.0, 4.0, 1e9, 1e9])
    column = Column.from_measurements("speed", values, values[:4], 2)
    assert decode_column(column) == ["[-inf, 2.5)"] * 2 + ["[2.5, inf)"] * 4


def test_fractional_values_are_labels_unless_continuous():
    discrete = np.array([0.5, 1.5] * 100)
    continuous = np.arange(200) + 0.5
    assert decode_column(Column.from_measurements("speed", discrete, discrete, None)) == discrete.tolist()
    with pytest.raises(InputError, match="speed looks continuous: it takes 200"):
        Column.from_measurements("speed", continuous, continuous, None)
