"""Distinct cells parse to distinct labels, and equivalent cells to one label."""

import json
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import markovrep as mr

LARGE_IDS = [2**53, 2**53 + 1, 2**62 + 1]


def create_frame(labels):
    return pl.DataFrame({"observation": labels}).with_columns(episode=0, action=0, reward=0.0)


def read_cells(cells, tmp_path):
    create_frame(cells).write_csv(tmp_path / "log.csv")
    return mr.read_episodes(tmp_path / "log.csv")[0].observations


def write_parts(columns, tmp_path):
    for index, column in enumerate(columns):
        create_frame(column).with_columns(episode=index).write_parquet(tmp_path / f"{index}.parquet")


@pytest.mark.parametrize(
    "cells",
    [
        ["1.1", "1.10", "1.2"],
        ["1E3", "10E2"],
        ["1e998", "1e999"],
        ["1", "1.000"],
        ["0.10000000000000000001", "0.10000000000000000002"],
        ["1", "2", "?"],
        ["01/02/2024", "02/01/2024"],
        ["2024-01-31 00:00:00.000000001", "2024-01-31 00:00:00.000000002"],
    ],
)
def test_distinct_cells_stay_distinct(cells, tmp_path):
    assert read_cells(cells, tmp_path) == cells


@pytest.mark.parametrize("cells", [["7", "7.0", "+7", "7.000000", "7e+00"], [".5", "0.5"], ["1e-05", "0.00001"]])
def test_equivalent_number_formats_yield_one_label(cells, tmp_path):
    assert set(read_cells(cells, tmp_path)) == {float(cells[0])}


def test_text_cells_of_a_workbook_stay_distinct(tmp_path):
    workbook = openpyxl.Workbook()
    frame = create_frame(["1.1", "1.10", "1.2"])
    for row in (frame.columns, *frame.rows()):
        workbook.active.append(row)
    workbook.save(tmp_path / "log.xlsx")
    assert mr.read_episodes(tmp_path / "log.xlsx")[0].observations == ["1.1", "1.10", "1.2"]


@pytest.mark.parametrize(
    "cells",
    [
        *(["stay", variant] for variant in ("Stay", "stay.", "\uff53tay", "stay\0")),
        *(["2024-01-31", variant] for variant in ("2024-1-31", "31 Jan 2024", "31/01/2024", "2024-01-31 00:00")),
        ["1", "1.0", "?"],
    ],
)
def test_label_variants_raise_unless_escaped(cells, tmp_path):
    with pytest.raises(mr.InputError, match=r"line 3 .*column 'observation' holds .* write them identically"):
        read_cells(cells, tmp_path)
    assert read_cells(["'" + cells[0], *cells[1:]], tmp_path) == cells
    labels = [*cells, "'" + cells[0], cells[1] + "'"]
    mr.read_episodes(create_frame(labels)).write(tmp_path / "copy.csv")
    assert mr.read_episodes(tmp_path / "copy.csv")[0].observations == labels


@pytest.mark.parametrize("labels", [["left", "Left", "left "], ["0", "1"]])
def test_json_strings_are_kept_exactly(labels, tmp_path):
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, create_frame(labels).to_dicts())))
    assert mr.read_episodes(tmp_path / "log.jsonl")[0].observations == labels


@pytest.mark.parametrize("labels", [[10**30, 10**30 + 1], [0.1, 2]])
def test_decimals_become_exact_numbers(labels):
    frame = create_frame([Decimal(str(label)) for label in labels])
    for source in (frame, pd.DataFrame(frame.to_dicts())):
        assert repr(mr.read_episodes(source)[0].observations) == repr(labels)


@pytest.mark.parametrize("dtype", [pl.Int64, pl.UInt64, pl.Decimal(30, 0), pl.Decimal(30, 2)])
def test_large_ids_stay_distinct_when_another_file_has_floats(dtype, tmp_path):
    write_parts([pl.Series([*LARGE_IDS, 7]).cast(dtype), [7.0]], tmp_path)
    assert [episode.observations for episode in mr.read_episodes(tmp_path)] == [[*LARGE_IDS, 7], [7]]
    by_id = mr.read_episodes(tmp_path, episode="observation", observation=[])
    assert by_id.lengths.tolist() == [1, 1, 1, 2]
    with pytest.raises(mr.InputError, match="one type in all files"):
        mr.scan_episodes(tmp_path, batch_rows=2)


def test_large_ids_raise_when_another_file_has_fractions(tmp_path):
    write_parts([LARGE_IDS, [0.5]], tmp_path)
    with pytest.raises(mr.InputError, match="one type in all files"):
        mr.read_episodes(tmp_path)


@pytest.mark.parametrize("batch_rows", [2, 100])
def test_float32_equals_float64(batch_rows, tmp_path):
    single = pl.Series([0.1, 0.7], dtype=pl.Float32)
    write_parts([single, [0.1, 0.7], single.cast(pl.Float64)], tmp_path)
    assert mr.scan_episodes(tmp_path, batch_rows=batch_rows).observation_labels.labels == (0.1, 0.7)


def test_float32_objects_equal_floats():
    episodes = mr.Episodes.from_steps([[(np.float32(0.1), 0, 0), (0.1, 0, 0)]])
    assert episodes.observation_labels.labels == (0.1,)


def test_times_that_differ_by_nanoseconds_raise():
    with pytest.raises(mr.InputError, match="microsecond precision"):
        mr.read_episodes(create_frame(pl.Series([1, 2]).cast(pl.Datetime("ns"))))
    with pytest.raises(mr.InputError, match="microsecond precision"):
        mr.Episodes.from_arrays(np.array([[1, 2]], "datetime64[ns]"), [[0]], [[0]])


@pytest.mark.parametrize("unit", ["s", "ms", "us"])
def test_pandas_steps_after_2262_are_ordered(unit):
    steps = np.array(["9999-12-31", "0001-01-01", "2024-01-31"], f"datetime64[{unit}]")
    frame = pd.DataFrame({"episode": 0, "step": steps, "action": [2, 0, 1], "reward": 0})
    assert mr.read_episodes(frame)[0].actions == [0, 1, 2]
