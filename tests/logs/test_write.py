"""Writing a log either round-trips exactly or raises."""

import csv
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from markovrep.episodes import Episodes
from markovrep.errors import InputError
from markovrep.logs.read import read_episodes

FORMATS = ["csv", "tsv", "parquet"]
SPECIAL_TEXTS = [
    *["a,b", "a\tb", "a;b", "a/b|c:<x>", 'say "hi"', '"', '"a"', "two\nlines", "a\r\nb", "end\r", " a", "a ", " ", ""],
    *["7", "007", "1.0", "1,5", "1e3", "true", "NA", "nan", "'", "''", "'7", "'7'", "'a", "cafe\u0301", "a\xa0b"],
    *["=1+1", "+x", "-x", "@x", "\t=x", "'=x"],
]


def create_log(labels):
    return Episodes.from_steps([[(label, label, 1.0) for label in labels]])


def assert_round_trip(episodes, path):
    episodes.write(path)
    restored = read_episodes(path)
    assert repr(list(restored)) == repr(list(episodes))
    assert restored.has_termination_flags == episodes.has_termination_flags


LOGS = {
    "ragged": Episodes.from_steps(
        [[("x", 0, 0.1), ("y", 2, -1e-300), ("z",)], [("y",)], [("x", 3, 1 / 3)], [("z",)], [("z", 0, 2)]],
        [True, True, True, False, False],
    ),
    "no termination flags": Episodes.from_arrays([[1, 2, 3]], [[0, 1]], [[1, 2]]),
    "no steps": Episodes.from_steps([[("x",)]]),
    "bandit": Episodes.from_arrays(None, [[1, 2], [1, 1], [2, 2]], [[0, 1]] * 3, [2, 0, 1], [False, True, True]),
    "compound": Episodes.from_steps([[((1, "a"), ("l", 0.5), 1), ((2, "1"), ("r", 2), 0), ((1, "b"),)]]),
    "many parts": create_log([tuple(range(12))]),
    "one part": create_log([(1,), (2,)]),
    "special text": create_log(SPECIAL_TEXTS),
    "text like numbers": create_log(["1", "2", "-3"]),
    "text like a null token": create_log(["NA"]),
    "numbers": create_log([-1, 0.1, 1e-7, float("inf")]),
    "large integers": create_log([2**53 + 1, 2**63 + 1]),
    "booleans": create_log([True, False]),
    "binned": Episodes.from_arrays([[0.1, 0.7, 0.3]], [[0, 1]], [[1, 2]], bins=2),
}


@pytest.mark.parametrize("name", LOGS)
def test_written_log_round_trips(tmp_path, name):
    for extension in FORMATS:
        assert_round_trip(LOGS[name], tmp_path / f"log.{extension}")
    assert list(read_episodes(LOGS[name].to_frame())) == list(LOGS[name])


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text(max_size=4) | st.text("'\" ,.\t\r\n\0=-01e", max_size=5), min_size=1, max_size=5))
def test_arbitrary_text_round_trips(tmp_path_factory, labels):
    for extension in ("csv", "tsv"):
        assert_round_trip(create_log(labels), tmp_path_factory.getbasetemp() / f"any.{extension}")


def test_to_frame_has_decision_and_final_observation_rows():
    episodes = Episodes.from_steps([[("x", 0, 1), ("y",)], [("y", 2, 3)]], [True, False])
    assert episodes.to_frame().to_dict(as_series=False) == {
        "episode": [0, 0, 1],
        "step": [0, 1, 0],
        "observation": ["x", "y", "y"],
        "action": [0, None, 2],
        "reward": [1.0, None, 3.0],
        "terminated": [True, False, False],
    }


def test_formula_prefixes_are_escaped(tmp_path):
    create_log(SPECIAL_TEXTS).write(tmp_path / "log.csv")
    with (tmp_path / "log.csv").open(newline="", encoding="utf-8") as file:
        cells = [row["action"] for row in csv.DictReader(file)]
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@", "\t", "\r"))]


@pytest.mark.parametrize("extension", FORMATS)
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([1, "1"], "a column has one type"),
        ([True, 2], "a column has one type"),
        ([(1, 2), (1,)], "same number of parts"),
        ([(1, None)], "cannot hold a NoneType"),
        ([frozenset()], "cannot hold a frozenset"),
        (["\ud800"], "not valid Unicode"),
    ],
)
def test_unserializable_label_raises_and_preserves_file(tmp_path, extension, labels, message):
    path = tmp_path / f"log.{extension}"
    path.write_text("before")
    with pytest.raises(InputError, match=message):
        Episodes.from_steps([[(0, label, 1) for label in labels]]).write(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["before"]


def test_format_specific_label_raises_in_other_format(tmp_path):
    dates = create_log([date(2024, 1, 31)])
    assert_round_trip(dates, tmp_path / "log.parquet")
    with pytest.raises(InputError, match="use Parquet"):
        dates.write(tmp_path / "log.csv")
    for labels in ([2**53 + 1, 0.5], [10**50]):
        numbers = Episodes.from_steps([[(0, label, 1) for label in labels]])
        assert_round_trip(numbers, tmp_path / "log.csv")
        with pytest.raises(InputError, match="no column type can represent it"):
            numbers.write(tmp_path / "log.parquet")


@pytest.mark.parametrize(("name", "message"), [("log.xlsx", "must end in"), ("absent/log.csv", "cannot write")])
def test_invalid_output_path_raises(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        create_log([1]).write(tmp_path / name)
