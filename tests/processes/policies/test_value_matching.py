"""A logged value matches its label at run time, regardless of the type that the reader inferred."""

import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import markovrep as mr
from markovrep.symbols import UNKNOWN, Alphabet
from oracles.tables import create_indexed_frame, create_shop_frame

DATES = [date(2024, 1, 31), date(2024, 2, 1)]
TIMES = [datetime(2024, 1, 31, 5), datetime(2024, 2, 1)]


def assert_indexed_actions(source, values, tmp_path):
    mr.learn(mr.read_episodes(source)).save(tmp_path / "model.mrep")
    agent = mr.load(tmp_path / "model.mrep").policy.agent()
    expected = [(index, False) for index in range(len(values))]
    assert [(agent.reset(value), agent.has_left_data) for value in values] == expected


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "2.50", "?"], [1.0, 2.5, "?"]),
        (["10115", "80331"], ["10115", "80331"]),
        (["1.10", "1.25"], ["1.10", Decimal("1.250")]),
        (["1.1", "1.10"], [1.1, "1.10"]),
        (["TRUE", "FALSE"], ["TRUE", np.False_]),
        (["true", "false", "?"], [True, False, "?"]),
        (["1,000", "1,5"], [1000, 1.5]),
        (["cafe\u0301 ", "'7"], ["cafe\u0301 ", "'7"]),
        (["2024-01-31", "2024-02-01"], [np.datetime64("2024-01-31"), pd.Timestamp("2024-02-01")]),
        (["31/01/2024", "01/02/2024", "02/01/2024"], [*DATES, date(2024, 1, 2)]),
        (["31 Jan 2024 5:00", "Feb 1, 2024"], TIMES),
    ],
)
def test_text_file_values_match_labels(cells, values, tmp_path):
    create_indexed_frame(cells).write_csv(tmp_path / "log.csv", quote_style="non_numeric")
    assert_indexed_actions(tmp_path / "log.csv", values, tmp_path)


@pytest.mark.parametrize(
    "column",
    [
        pl.Series([Decimal("0.10"), Decimal("19.99")]),
        pl.Series([Decimal("0.10000000000000000001"), Decimal("0.10000000000000000002")]),
        pl.Series([0.1, 0.7], dtype=pl.Float32),
        pl.Series([[0.1, 0.7], [0.7, 0.1]], dtype=pl.List(pl.Float32)),
        pl.Series(DATES),
        pl.Series(TIMES).dt.replace_time_zone("Asia/Tokyo"),
        pl.Series([1_000_001, 2_000_002]).cast(pl.Datetime("ns")),
        pl.Series([timedelta(1), timedelta(2)], dtype=pl.Duration("ns")),
    ],
    ids=lambda column: str(column.dtype),
)
def test_polars_column_values_match_labels(column, tmp_path):
    for values in (column.to_list(), list(column.to_numpy())):
        assert_indexed_actions(create_indexed_frame(column), values, tmp_path)


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(TIMES).dt.tz_localize("Asia/Tokyo"),
        pd.Series(pd.to_datetime([1_000_001, 2_000_002])),
        pd.Series(pd.to_timedelta([1_000_001, 2_000_002])),
        pd.Series(np.array(["2024-01-31", "9999-12-31"], "datetime64[s]")),
        pd.Series([date(2024, 1, 31), date(9999, 12, 31)]),
        pd.Series([0.1, 0.7], dtype="Float32"),
        pd.Series([Decimal("0.1"), Decimal("19.99")]),
    ],
    ids=lambda column: str(column.dtype),
)
def test_pandas_column_values_match_labels(column, tmp_path):
    frame = pd.DataFrame(create_indexed_frame([0, 1]).to_dicts())
    frame["observation"] = column.iloc[frame["observation"]].reset_index(drop=True)
    for values in (column.tolist(), list(column.to_numpy())):
        assert_indexed_actions(frame, values, tmp_path)


@pytest.mark.parametrize(
    ("labels", "value"),
    [
        (("1.1", "1.2"), "1.10"),
        (("007", "x"), 7),
        ((7, 8), "007"),
        ((2**53, 1), 2**53 + 1),
        ((0.1, 0.2), 0.10000001),
        (tuple(DATES), datetime(2024, 1, 31, 5, tzinfo=UTC)),
        (tuple(DATES), pd.NaT),
        (("[-inf, 1)", "[1, inf)"), np.nan),
        (((1, 2), (3, 4)), None),
    ],
)
def test_unequal_value_is_unknown(labels, value):
    assert Alphabet(labels).match_label(value) == UNKNOWN


def test_equal_label_takes_precedence():
    assert list(map(Alphabet((7, "7")).match_label, [7, "7", 7.0, np.str_("7")])) == [0, 1, 0, 1]


def test_ambiguous_date_raises():
    with pytest.raises(mr.InputError, match="ambiguous"):
        Alphabet(("01/02/2024", "02/01/2024")).match_label(date(2024, 2, 1))


@pytest.mark.parametrize("extension", ["csv", "parquet"])
@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
def test_binned_log_matches_numbers_after_round_trip(extension, dtype, tmp_path):
    frame = create_shop_frame(2001).cast({"age": dtype})
    episodes = mr.read_episodes(frame, observation=["page", "age"], bins=20)
    episodes.write(tmp_path / f"log.{extension}")
    result = mr.learn(mr.read_episodes(tmp_path / f"log.{extension}"))
    expected = [episode.observations[0] for episode in episodes]
    decimals = frame.with_columns(pl.col("age").cast(pl.String).cast(pl.Float64))
    for labels in (episodes.observation_labels, result.automaton.observations):
        for rows in (frame["page", "age"].rows(), decimals["page", "age"].rows()):
            assert [labels[labels.match_label(row)] for row in rows] == expected
    mr.export(result, tmp_path / "policy.json")
    names = json.loads((tmp_path / "policy.json").read_text())["observation_bins"]
    assert names == [None, list(episodes.observation_labels.bins[1].names)]


@pytest.mark.parametrize("convert", [np.array, Decimal, lambda value: {"position": [value, 0], "key": 1}])
def test_numbers_inside_objects_are_binned(convert):
    values = [convert(step + 0.5) for step in range(200)]
    labels = mr.Episodes.from_steps([[(value, 0, 0) for value in values]], bins=2).observation_labels
    assert list(map(labels.match_label, values)) == [0] * 100 + [1] * 100
