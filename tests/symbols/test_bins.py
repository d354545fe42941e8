import numpy as np
import pytest

from markovrep.symbols import Bins


def test_bin_includes_its_lower_edge():
    bins = Bins((0.0, 2.5))
    values = [-1.0, 0.0, 2.4, 2.5, np.inf]
    assert bins.find_bins(np.array(values)).tolist() == list(map(bins.find_bin, values)) == [0, 1, 1, 2, 2]
    assert list(bins.names) == ["[-inf, 0)", "[0, 2.5)", "[2.5, inf)"]


def test_names_distinguish_close_edges():
    assert Bins((1.000001, 1.000002)).names[1] == "[1.000001, 1.000002)"


def test_distinct_value_bins_separate_adjacent_floats():
    values = np.array([-1e308, 1.0, np.nextafter(1.0, 2), 1e308])
    assert Bins.from_distinct_values(values).find_bins(values).tolist() == [0, 1, 2, 3]


def test_quantile_bins_have_equal_counts():
    values = np.random.default_rng(0).exponential(size=1000)
    assert np.bincount(Bins.from_quantiles(values, 4).find_bins(values)).tolist() == [250] * 4
    assert len(Bins.from_quantiles(np.ones(9), 4)) == 1


def test_mean_splits_isolate_rare_large_value():
    values = np.array([0.0, 0.001, 100.0])
    assert Bins.from_mean_splits(values, np.array([1e6, 1e6, 1.0])).find_bins(values).tolist() == [0, 1, 2]
    assert len(Bins.from_mean_splits(np.arange(1000.0), np.ones(1000))) == 8


@pytest.mark.parametrize(
    ("values", "bin_count", "expected"),
    [
        ([0] * 70 + list(range(1, 31)), 2, [70, 30]),
        ([0] * 70 + list(range(-30, 0)), 2, [30, 70]),
        ([0] * 90 + list(range(1, 11)), 3, [90, 5, 5]),
        ([-1] * 5 + [0] * 90 + [1] * 5, 3, [5, 90, 5]),
        ([0, 0, 1, 1], 4, [2, 2]),
    ],
)
def test_ties_do_not_reduce_the_bin_count(values, bin_count, expected):
    values = np.array(values, float)
    bins = Bins.from_quantiles(values, bin_count)
    assert np.bincount(bins.find_bins(values), minlength=len(bins)).tolist() == expected


@pytest.mark.parametrize("offset", [0, -1e4, 1.7e9])
@pytest.mark.parametrize("bin_count", [2, 7, 100])
def test_bins_parsed_from_names_separate_values_identically(offset, bin_count):
    values = offset + np.random.default_rng(0).normal(size=5001)
    bins = Bins.from_quantiles(values, bin_count)
    parsed = Bins.parse_names(bins.names)
    assert parsed.names == bins.names
    assert parsed.find_bins(values).tolist() == bins.find_bins(values).tolist()


@pytest.mark.parametrize("labels", [[], ["[0, 1)", "other"], ["[0, 2)", "[1, 3)"], [1]])
def test_parse_names_rejects_labels_that_are_not_disjoint_intervals(labels):
    assert Bins.parse_names(labels) is None
