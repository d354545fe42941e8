"""One log, saved as JSON Lines, as a workbook and as a directory of files."""

import gzip
import json
import re
import zipfile
from datetime import datetime, time

import numpy as np
import openpyxl
import polars as pl
import pytest

from markovrep import InputError, LimitError, read_episodes
from markovrep.cli import main
from markovrep.logs.tables import delimited, excel
from markovrep.logs.tables.json_lines import JsonLinesTable

NAMES = ["episode", "step", "observation", "action", "reward"]
ROWS = [[2, 0, "hall", 1, 1e-12], [2, 1, "=1+1, ö", 0, 1 / 3], [2, 2, "exit", None, None], [10, 0, "007", 1, -2.0]]
FRAME = pl.DataFrame(ROWS, NAMES, orient="row")
EXPECTED = list(read_episodes(FRAME))


@pytest.mark.parametrize("name", ["log.jsonl", "LOG.NDJSON", "log.jsonl.gz"])
def test_json_lines_match_frame(tmp_path, name):
    lines = [
        json.dumps({key: value for key, value in zip(NAMES, row, strict=True) if value is not None}) for row in ROWS
    ]
    text = "\r\n\r\n".join(lines)
    (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith("gz") else text.encode("utf-8-sig"))
    assert list(read_episodes(tmp_path / name)) == EXPECTED


def test_json_type_inference_uses_all_lines(tmp_path):
    rows = [{"episode": index, "observation": [1, index % 2], "action": 0, "reward": 1} for index in range(301)]
    rows[-1]["reward"] = 0.5
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    last = read_episodes(tmp_path / "log.jsonl")[300]
    assert (last.observations, last.rewards) == ([(1, 0)], [0.5])


@pytest.mark.parametrize(
    "text", ["", "{", '{"episode": 1}\n[1]', "episode,action", '{"a":' * 100_000 + "1" + "}" * 100_000], ids=range(5)
)
def test_malformed_json_raises(tmp_path, text):
    (tmp_path / "log.jsonl").write_text(text)
    with pytest.raises(InputError, match=r"log\.jsonl"):
        read_episodes(tmp_path / "log.jsonl")


def test_json_labels_keep_types_and_objects_sort_by_key(tmp_path):
    labels = [{"pos": 0, "key": 1}, [11, "a", False], 1, "1"]
    rows = [{"episode": 0, "obs": label, "action": 0, "reward": 0, "loss": float("nan")} for label in labels]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert read_episodes(tmp_path / "log.jsonl")[0].observations == [(1, 0), (11, "a", False), 1, "1"]


@pytest.mark.parametrize(
    "labels", [["a", 1], [True, "true"], [0.5, 2**53 + 1], [1, 2**70], [1, 2.5], ["", "{"], [1, 2]]
)
def test_mixed_type_json_column_is_not_coerced(tmp_path, labels):
    observations = labels[:1] * 300 + labels[1:]
    rows = [{"episode": 0, "obs": label, "action": 0, "reward": 0} for label in observations]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert read_episodes(tmp_path / "log.jsonl")[0].observations == observations


@pytest.mark.parametrize(("first_key", "last_key"), [("obs_1", "done"), ("obs_1", "obs_2"), ("é", "è")])
def test_json_key_in_last_line_becomes_column(tmp_path, first_key, last_key):
    rows = [{"episode": 1000 + index, first_key: 0, "action": 0, "reward": 0} for index in range(8000)]
    rows[-1] = {key.replace(first_key, last_key): value for key, value in rows[-1].items()}
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)) + "\n")
    assert JsonLinesTable("log", tmp_path / "log.jsonl").column_names == [*rows[0], last_key]


@pytest.mark.parametrize("surrogate", [0xD83D, 0xDC00])
def test_unpaired_json_surrogate_raises(tmp_path, surrogate):
    (tmp_path / "log.jsonl").write_text(
        "\n".join(json.dumps({"episode": 0, "action": action, "reward": 0}) for action in "a" + chr(surrogate))
    )
    with pytest.raises(InputError, match=r"line 2.*unpaired surrogate"):
        read_episodes(tmp_path / "log.jsonl")


def test_json_integer_beyond_int64_is_exact(tmp_path):
    observations = [10**18] * 3 + [10**19 - 1]
    rows = [{"episode": 0, "obs": label, "action": 0, "reward": 0} for label in observations]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)) + "\n")
    assert read_episodes(tmp_path / "log.jsonl")[0].observations == observations


@pytest.mark.parametrize("corrupt_id", ["ann\0", "\x1b[32mann\x1b[0m", "an\tn"])
def test_control_character_in_episode_id_raises(tmp_path, corrupt_id):
    (tmp_path / "log.csv").write_text(f"episode,step,action,reward\n{corrupt_id},0,a,0\nann,1,a,1\n")
    with pytest.raises(InputError, match="almost the same"):
        read_episodes(tmp_path / "log.csv")


def test_json_objects_with_different_keys_raise(tmp_path):
    rows = [{"episode": 0, "obs": {name: 1}, "action": 0, "reward": 0} for name in ("door", "key")]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(InputError, match=r"line 2.*the same keys"):
        read_episodes(tmp_path / "log.jsonl")


def write_workbook(path, *sheets):
    workbook = openpyxl.Workbook()
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet.iter_rows() for cell in row if cell.value == ROWS[1][2]):
            cell.data_type = "s"
    workbook.save(path)
    return path


def test_workbook_with_title_empty_rows_and_dates_is_read(tmp_path):
    dated_rows = [[None, episode, datetime(2024, 1, 9 + step, 8), *rest] for episode, step, *rest in ROWS]
    rows = [
        ["Trial; of January"],
        [],
        [None, *map(str.title, NAMES), "Remark"],
        [*dated_rows[1], None, "stray"],
        [],
        dated_rows[0],
        *dated_rows[2:],
    ]
    assert list(read_episodes(write_workbook(tmp_path / "log.xlsx", rows))) == EXPECTED


def test_log_sheet_is_selected_by_header(tmp_path):
    assert (
        list(read_episodes(write_workbook(tmp_path / "log.xlsx", [["notes"]], [NAMES, *ROWS], [["reward", 3]])))
        == EXPECTED
    )


def test_invalid_workbook_raises(tmp_path):
    with pytest.raises(InputError, match="several sheets that may be the log"):
        read_episodes(write_workbook(tmp_path / "log.xlsx", [NAMES, *ROWS], [["notes"]], [NAMES, *ROWS]))
    with pytest.raises(InputError, match="line 4"):
        read_episodes(write_workbook(tmp_path / "log.xlsx", [NAMES, ROWS[0], [], [2, 1, "hall", 0, "lots"]]))
    with pytest.raises(InputError, match="formula in E2 has no saved value"):
        read_episodes(write_workbook(tmp_path / "log.xlsx", [NAMES, [2, 0, "hall", 0, "=1+1"]]))
    with pytest.raises(InputError, match="is empty"):
        read_episodes(write_workbook(tmp_path / "log.xlsx"))


@pytest.mark.parametrize("file_format", ["csv", "parquet", "ndjson"])
@pytest.mark.parametrize("dropped_columns", [[], ["episode", "step"]])
def test_directory_with_one_file_per_episode_is_read(tmp_path, file_format, dropped_columns):
    for (number,), part in FRAME.group_by("episode"):
        part = part.drop(dropped_columns)
        if number != 2:
            part = part.select(pl.all().name.to_uppercase())[:, ::-1]
        getattr(part, f"write_{file_format}")(tmp_path / f"run{number}.{file_format}")
    (tmp_path / "notes.md").write_text("Two runs")
    (tmp_path / "._run2.csv").write_bytes(b"\0\5")
    assert list(read_episodes(tmp_path)) == EXPECTED
    assert main(["learn", str(tmp_path)]) == 0


@pytest.mark.parametrize("seed", range(10))
def test_concatenated_parsing_matches_per_file_parsing(tmp_path, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    newline = "\r\n" if seed % 2 else "\n"
    lines = ["x,0,1", '"two\nlines",1,2', "", ",,", "y,1,0.5"]
    for index in range(6):
        row_count = rng.integers(5) + (9 if index == 3 else 0)
        rows = ["obs,action,reward", *rng.choice(lines, row_count)]
        final_newline = newline if rng.integers(2 if row_count else 1) == 0 else ""
        (tmp_path / f"{index}.csv").write_text(newline.join(rows) + final_newline, newline="")
    concatenated = list(read_episodes(tmp_path))
    monkeypatch.setattr(delimited, "MAX_CONCATENATED_MEAN_BYTES", 0)
    assert concatenated == list(read_episodes(tmp_path))


def test_noncontiguous_id_across_files_requires_episode_keyword(tmp_path):
    FRAME[:1].write_csv(tmp_path / "a.csv")
    FRAME[1:].write_csv(tmp_path / "b.csv")
    assert list(read_episodes(tmp_path)) == EXPECTED  # the episode's rows are contiguous across the files
    FRAME[1:][::-1].write_csv(tmp_path / "b.csv")
    with pytest.raises(InputError, match=r"episode ID '2' .* occurs in several files"):
        read_episodes(tmp_path)
    assert list(read_episodes(tmp_path, episode="episode")) == EXPECTED
    assert read_episodes(tmp_path, episode=["file", "episode"]).lengths.tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("obs,action,reward\nx,0,1\ny,0,lots", r"b\.csv, line 3"),
        ("obs,action\nx,0", r"b\.csv has no such column"),
        ("obs;action;reward\nx;0;1", "differ in their separator"),
        ("episode,obs,action,reward\n1,x,0,1\n2,x,0,1", r"b\.csv has the column 'episode'"),
    ],
)
def test_error_in_directory_reports_file(tmp_path, text, message):
    (tmp_path / "a.csv").write_text("obs,action,reward\nx,0,1\n")
    (tmp_path / "b.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_episodes(tmp_path)


@pytest.mark.parametrize(("other", "message"), [("day2/b.csv", "subdirectory day2"), ("a.csv.gz", "several formats")])
def test_nested_or_mixed_format_logs_raise(tmp_path, other, message):
    (tmp_path / "day2").mkdir()
    for name in ("a.csv", other):
        (tmp_path / name).write_text("obs,action,reward\nx,0,1\n")
    with pytest.raises(InputError, match=message):
        read_episodes(tmp_path)


def test_unused_column_prevents_file_as_default_episode(tmp_path):
    (tmp_path / "a.csv").write_text("user,obs,action,reward\n1,x,0,1\n2,x,0,1\n")
    with pytest.raises(InputError, match="no episode column"):
        read_episodes(tmp_path)
    (tmp_path / "b.txt").write_text("user,obs,action,reward\n")
    with pytest.raises(InputError, match=r"would not be read: b\.txt"):
        read_episodes(tmp_path, episode="file")
    assert len(read_episodes(tmp_path / "*.csv", episode="file")) == 1


def test_struct_label_equals_dict_label():
    frame = pl.DataFrame({"episode": [0], "obs": [{"pos": 0, "key": 1}], "action": [0], "reward": [0]})
    assert read_episodes(frame)[0].observations == [(1, 0)]


def rewrite_sheet_xml(path, transform):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, transform(content) if name.startswith("xl/worksheets/") else content)
    return path


@pytest.mark.parametrize(
    ("formula_xml", "expected"),
    [(b'<c r="D2"><f>1</f><v>1</v></c>', True), (b'<c r="D2" t="str"><f>""</f><v></v></c>', False)],
)
def test_saved_formula_value_is_read(tmp_path, formula_xml, expected):
    rows = [["episode", "action", "reward", "terminated"], [0, "a", 1, "=1"]]
    path = write_workbook(tmp_path / "log.xlsx", rows, [["total", "=1+1"]])
    rewrite_sheet_xml(path, lambda xml: re.sub(rb'<c r="D2".*?</c>', formula_xml, xml))
    assert read_episodes(path).terminated.tolist() == [expected]


@pytest.mark.parametrize(("flag", "message"), [("=1", "formula in E3 has no saved value"), ("#REF!", "line 3 .*#REF!")])
def test_flag_without_value_in_workbook_raises(tmp_path, flag, message):
    rows = [[], [None, "episode", "action", "reward", "terminated"], [None, 0, "a", 1, flag]]
    with pytest.raises(InputError, match=message):
        read_episodes(write_workbook(tmp_path / "log.xlsx", rows))


def test_workbook_times_of_day_have_no_date(tmp_path):
    rows = [["episode", "t", "action", "reward"], [0, time(23, 59), "a", 1], [0, time(0, 1), "b", 1]]
    with pytest.raises(InputError, match=r"'23:59:00'.*may cross midnight"):
        read_episodes(write_workbook(tmp_path / "log.xlsx", rows))


@pytest.mark.parametrize("has_references", [True, False])
def test_sheet_extent_is_limited(tmp_path, monkeypatch, has_references):
    path = write_workbook(tmp_path / "log.xlsx", [NAMES, *ROWS])
    if not has_references:
        rewrite_sheet_xml(path, lambda xml: re.sub(rb' r="[A-Z]*[0-9]+"', b"", xml))
    assert list(read_episodes(path)) == EXPECTED
    monkeypatch.setattr(excel, "MAX_SHEET_CELLS", 24)
    with pytest.raises(LimitError, match="5 columns, over the limit of 24 cells"):
        read_episodes(path)
