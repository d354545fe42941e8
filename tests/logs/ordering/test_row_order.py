"""Row order: unused time columns, ambiguous dates, midnight, ties and nanoseconds."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

from markovrep import InputError, read_episodes, scan_episodes

ASCENDING_TIMES = [
    ["2025-02-03 08:00", "2025-02-03 08:10", "2025-02-03 08:20"],
    ["2025-02-03T09:00:00+02:00", "2025-02-03T08:10:00Z", "2025-02-03T08:20:00Z"],
    ["30/01/2025", "31/01/2025", "01/02/2025"],
    ["1/31/2025, 9:00:00 AM", "1/31/2025, 1:00:00 PM", "2/1/2025, 8:00:00 AM"],
    ["Fri Jan 31 08:00:00 2025", "Sat Feb  1 08:00:00 2025", "Mon Feb  3 08:00:00 2025"],
    ["Fri, 31 Jan 2025 08:00:00 GMT", "Sat, 01 Feb 2025 08:00:00 GMT", "Mon, 03 Feb 2025 08:00:00 GMT"],
    ["31/Jan/2025:08:00:00 +0000", "01/Feb/2025:08:00:00 +0000", "03/Feb/2025:08:00:00 +0000"],
    ["2025-02-03 08:00:00,100", "2025-02-03 08:00:00,200", "2025-02-03 08:00:01,000"],
    ["20250131T080000Z", "20250201T080000Z", "20250203T080000Z"],
    ["8:00", "9:10", "10:20"],
    ["1738569600", "1738570200", "1738570800"],
    ["1738569600000", "1738569600001", "1738569600002"],
    ["1738569600.000000100", "1738569600.000000200", "1738569600.000000900"],
    ["2025-03-01 10:00:00.0000001", "2025-03-01 10:00:00.000000900", "9999-12-31 23:59:59"],
    ["10:00:00.000000100", "10:00:00.000000200", "10:00:00.000000900"],
    ["1/30/24", "1/31/24", "2/1/24"],
    ["31/12/2023", "01/01/24", "13/01/2024"],
]


def format_lines(name, values, order=None):
    """Return a CSV table of one episode whose action is the index into `values`."""
    rows = [f'1,"{values[index]}",{index},0' for index in order or range(len(values))]
    return [f"episode,{name},action,reward", *rows]


@pytest.mark.parametrize("times", ASCENDING_TIMES, ids=lambda times: times[0])
def test_unsorted_time_column_under_any_name_requires_step(read_lines, times):
    assert read_lines(*format_lines("wann", times))[0].actions == [0, 1, 2]
    lines = format_lines("wann", times, (2, 0, 1))
    with pytest.raises(InputError, match=r"line 3 .*not in the order of 'wann'.*step="):
        read_lines(*lines)
    assert read_lines(*lines, step="wann")[0].actions == [0, 1, 2]
    assert read_lines(*lines, step=[])[0].actions == [2, 0, 1]


def test_xes_timestamp_column_requires_step(read_lines):
    lines = (
        "case:concept:name,time:timestamp,observation,action,reward",
        "1,2025-02-03 08:20,paid,ship,5",
        "1,2025-02-03 08:00,new,quote,0",
        "1,2025-02-03 08:10,quoted,invoice,0",
    )
    with pytest.raises(InputError, match=r"'time:timestamp'.*step="):
        read_lines(*lines, episode="case:concept:name")
    episodes = read_lines(*lines, episode="case:concept:name", step="time:timestamp")
    assert episodes[0].actions == ["quote", "invoice", "ship"]


@pytest.mark.parametrize(
    "values",
    [["", "2025-02-03", "NA", "2025-02-01"], ["2025-02-03", "soon", "2025-02-01"], ["03/03/2025", "01/02/2025"]],
)
def test_blank_or_ambiguous_times_do_not_hide_disorder(read_lines, values):
    with pytest.raises(InputError, match="not in the order of 'created'"):
        read_lines(*format_lines("created", values))


@pytest.mark.parametrize("source", ["polars", "lazy", "pandas", "parquet", "batches", "ndjson", "directory"])
@pytest.mark.parametrize("values", [[datetime(2025, 1, day) for day in (2, 1)], [date(2025, 1, day) for day in (2, 1)]])
def test_unsorted_time_column_in_typed_source_raises(tmp_path, source, values):
    columns = {"episode": 0, "created": values, "action": 0, "reward": 0, "extra": [{"a": 1}, {"a": 2}]}
    frame = pl.DataFrame(columns)
    frame.write_parquet(tmp_path / "log.parquet")
    frame.write_ndjson(tmp_path / "log.ndjson")
    frames = {"polars": frame, "lazy": frame.lazy(), "pandas": pd.DataFrame(columns | {"extra": [{1}, {2}]})}
    paths = {"ndjson": tmp_path / "log.ndjson", "directory": tmp_path / "*.parquet"}
    with pytest.raises(InputError, match="not in the order of 'created'"):
        scan_episodes(
            (frames | paths).get(source, tmp_path / "log.parquet"), batch_rows=1 if source == "batches" else 9
        )


@pytest.mark.parametrize("name", ["stepTimeDeviation", "step_length", "stepIncline", "reaction_time", "steps_left"])
def test_numeric_feature_is_not_a_step(read_lines, name):
    assert read_lines(*format_lines(name, [3, 1, 2]))[0].actions == [0, 1, 2]


def test_unused_columns_of_any_type_are_ignored():
    values = [b"\xff", Decimal("1.5"), None, timedelta(1), True, [1], {"a": 1}, "1.2.3", "room 1 of 2", float("nan")]
    others = {f"x{index}": [value, None] for index, value in enumerate(values)}
    frame = pl.DataFrame({"episode": 0, "action": [0, 1], "reward": 0, "terminal": [0, 1], **others})
    frame = frame.with_columns(pl.Series("object", [object(), 1], pl.Object), category=pl.lit("a", pl.Categorical))
    for keywords in ({}, {"step": "t"}):
        source = frame.with_columns(t=date(2025, 1, 1)) if keywords else frame
        assert read_episodes(source, **keywords)[0].actions == [0, 1]
    with pytest.raises(InputError, match="no episode column"):
        read_episodes(frame.drop("episode"))
    with pytest.raises(InputError, match="entire row is repeated"):
        read_episodes(frame[[0, 0]].with_columns(t=date(2025, 1, 1)))


@pytest.mark.parametrize("name", ["step_in_episode", "stepCount", "event_time", "timestamp_ms", "Trial No"])
def test_unsorted_counter_requires_step(read_lines, name):
    with pytest.raises(InputError, match="not in the order of"):
        read_lines(*format_lines(name, [3, 1, 2]))


def test_time_of_day_restarts_when_date_advances(read_lines):
    lines = ["episode,hour,day,action,reward", "1,23:59,2025-01-01,a,0", "1,00:01,2025-01-02,b,0"]
    assert read_lines(*lines)[0].actions == ["a", "b"]
    assert read_lines(lines[0], *lines[:0:-1], step=["day", "hour"])[0].actions == ["a", "b"]


@pytest.mark.parametrize(
    "times", [["23:58", "23:59", "00:01"], ["00:01", "23:58", "23:59"], ["11:00 PM", "1:00 AM"], ["18:00", "08:00"]]
)
def test_time_of_day_across_midnight_raises(read_lines, times):
    with pytest.raises(InputError, match=r"may cross midnight.*step=\[\]"):
        read_lines(*format_lines("t", times))
    assert read_lines(*format_lines("t", times), step=[])[0].actions == list(range(len(times)))


def test_typed_time_of_day_across_midnight_raises():
    with pytest.raises(InputError, match="may cross midnight"):
        read_episodes(pl.DataFrame({"episode": 0, "t": [time(23, 59), time(0, 1)], "action": 0, "reward": 0}))


@pytest.mark.parametrize(
    "dates", [["24/01/31", "24/02/01", "25/01/01"], ["31.01.24", "01.02.24"], ["12/31/99", "01/01/00"]]
)
def test_two_digit_years_with_several_orders_raise(read_lines, dates):
    with pytest.raises(InputError, match="which fields are the year, day and month"):
        read_lines(*format_lines("t", dates))


def test_local_time_among_times_with_offsets_raises(read_lines):
    with pytest.raises(InputError, match=r"line 3 .*no UTC offset"):
        read_lines(*format_lines("t", ["2025-01-01 10:00:00-05:00", "2025-01-01 11:00:00"]))


def test_date_format_matters_only_within_an_episode(read_lines):
    lines = ["1,01/02/24 10:00,b,0", "1,01/02/24 09:00,a,0", "2,02/01/24 09:00,c,0"]
    assert [episode.actions for episode in read_lines("episode,t,action,reward", *lines)] == [["a", "b"], ["c"]]


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("timestamp", ["2025-03-01 10:00", "2025-03-01 10:00", "2025-03-01 10:05"]),
        ("when", [1738569600, 1738569600, 1738569601]),
        ("elapsed_ms", [5, 5, 7]),
    ],
)
def test_tied_times_keep_file_order(read_lines, name, times):
    assert read_lines(*format_lines(name, times, (2, 0, 1)), step=name)[0].actions == [0, 1, 2]
    assert read_lines(*format_lines(name, times, (1, 2, 0)), step=name)[0].actions == [1, 0, 2]
    with pytest.raises(InputError, match=r"line 5 .*entire row is repeated; it is also on line 2"):
        read_lines(*format_lines(name, times, (0, 1, 2, 0)), step=name)


def test_unused_column_distinguishes_tied_rows(read_lines):
    header = "episode,t,note,action,reward"
    rows = ["1,2025-03-01,x,a,0", ",,only a note,,", "1,2025-03-01,y,a,0"]
    assert read_lines(header, *rows).n_steps == 2
    with pytest.raises(InputError, match=r"line 5 .*also on line 4"):
        read_lines(header, *rows, rows[-1])


@pytest.mark.parametrize("batch_rows", [2, 100])
def test_ties_across_parquet_files_raise_only_for_duplicate_rows(tmp_path, batch_rows):
    frame = pl.DataFrame({"episode": [0, 1] * 3, "t": date(2025, 1, 1), "action": [2, 2, 1, 1, 1, 1], "reward": 0})
    for index, part in enumerate(frame.with_row_index("event").iter_slices(2)):
        part.write_parquet(tmp_path / f"{index}.parquet")
    log = scan_episodes(tmp_path, episode="episode", batch_rows=batch_rows)
    assert [episode.actions for batch in log.batches.map_batches(list) for episode in batch] == [[2, 1, 1]] * 2
    (tmp_path / "3.parquet").write_bytes((tmp_path / "2.parquet").read_bytes())
    with pytest.raises(InputError, match=r"3.parquet, row \d .*entire row is repeated; it is also on .*2.parquet"):
        scan_episodes(tmp_path, episode="episode", batch_rows=batch_rows)


def test_mixed_time_units_preserve_nanosecond_order(tmp_path):
    for unit, ticks, actions in [("ns", [900, 100], [1, 0]), ("us", [1], [2])]:
        steps = pl.Series(ticks).cast(pl.Datetime(unit))
        frame = pl.DataFrame({"episode": 0, "t": steps, "action": actions, "reward": 0})
        frame.write_parquet(tmp_path / f"{unit}.parquet")
    assert read_episodes(tmp_path, episode="episode")[0].actions == [0, 1, 2]
