"""Which files a directory or a pattern selects, and how their bytes are decoded."""

import gzip
import json

import pytest

from markovrep import InputError, learn, read_episodes, scan_episodes
from markovrep.cli import main

TEXT = "episode,observation,action,reward\r\n1,café,stay,1\r\n1,entrée,go,2\r\n"


def write_logs(directory, *names):
    """Write logs of one step, whose action is the file's relative path."""
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(f"action,reward\n{name},0\n")


@pytest.mark.parametrize("name", ["a.csv.1", "b.csv.bz2", "c.feather", "d.txt", "e.json", "part-0000", "old/f.csv.zst"])
def test_directory_with_unread_file_raises(tmp_path, name):
    write_logs(tmp_path, "a.csv", name)
    with pytest.raises(InputError, match=rf"would not be read: .*{name[-5:]}.*\*\.csv"):
        read_episodes(tmp_path)
    assert len(read_episodes(tmp_path / "*.csv")) == 1


def test_documentation_and_metadata_files_are_ignored(tmp_path):
    write_logs(tmp_path, "a.csv", "README.txt", "plot.png", "load.py", "metadata.json", "_SUCCESS", "model.mrep")
    assert [episode.actions for episode in read_episodes(tmp_path)] == [["a.csv"]]


@pytest.mark.parametrize(("name", "message"), [("b.csv.bz2", "decompress it"), ("c.feather", "save it as CSV")])
def test_unsupported_format_raises(tmp_path, name, message):
    write_logs(tmp_path, name)
    with pytest.raises(InputError, match=message):
        read_episodes(tmp_path / name)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("run[1]/*.csv", ["run[1]/_c.csv", "run[1]/a.csv", "run[1]/b[2].csv"]),
        ("run[1]/[ab].csv", ["run[1]/a.csv"]),
        ("*/b[2]*", ["run[1]/b[2].csv"]),
        ("run[0-9]/a.csv", ["run1/a.csv"]),
    ],
)
def test_brackets_match_literally_first(tmp_path, monkeypatch, pattern, expected):
    write_logs(tmp_path, "run1/a.csv", "run1/b2.csv", "run[1]/a.csv", "run[1]/b[2].csv", "run[1]/_c.csv")
    monkeypatch.chdir(tmp_path)
    for source in (pattern, tmp_path / pattern):
        assert [episode.actions[0] for episode in read_episodes(source)] == expected


def test_empty_bracketed_directory_does_not_match_another(tmp_path):
    write_logs(tmp_path, "run1/a.csv", "run[1]/notes.md")
    with pytest.raises(InputError, match="no file matches"):
        read_episodes(tmp_path / "run[1]" / "*.csv")


def test_files_that_begin_with_the_same_id_raise(tmp_path):
    (tmp_path / "a.csv").write_text("episode,action,reward\n1,a,0\n")
    (tmp_path / "b.csv").write_text("episode,action,reward\n1,a,0\n2,a,0\n")
    with pytest.raises(InputError, match="unique only within a file"):
        read_episodes(tmp_path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-32"])
@pytest.mark.parametrize("name", ["log.csv", "log.csv.gz", "log.jsonl"])
@pytest.mark.parametrize("is_directory", [False, True])
def test_non_utf8_file_requires_encoding_keyword(tmp_path, name, encoding, is_directory):
    rows = ({"episode": 1, "obs": label, "action": 0, "reward": 0} for label in ("café", "entrée"))
    text = "\n".join(json.dumps(row, ensure_ascii=False) for row in rows) if "json" in name else TEXT
    content = text.encode(encoding)
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    source = tmp_path if is_directory else tmp_path / name
    with pytest.raises(InputError, match=rf"{name}: it is not UTF-8 .*encoding= \(--encoding\)"):
        read_episodes(source)
    assert read_episodes(source, encoding=encoding)[0].observations == ["café", "entrée"]


def test_invalid_byte_after_sample_reports_line(tmp_path):
    (tmp_path / "log.csv").write_bytes(b"episode,action,reward\n" + b"1,a,0\n" * 5000 + b"1,\xe9,0\n")
    with pytest.raises(InputError, match=r"byte 0xe9 on line 5002.*encoding="):
        read_episodes(tmp_path / "log.csv")


@pytest.mark.parametrize(
    ("encoding", "message"),
    [("ascii", "not ASCII text"), ("ansi?", "must name"), ("hex", "must name"), (8, "must name")],
)
def test_wrong_encoding_raises(tmp_path, encoding, message):
    (tmp_path / "log.csv").write_bytes(TEXT.encode("cp1252"))
    with pytest.raises(InputError, match=message):
        read_episodes(tmp_path / "log.csv", encoding=encoding)


def test_every_entry_point_forwards_encoding(tmp_path, capsys):
    path = tmp_path / "log.csv"
    path.write_bytes(TEXT.encode("cp1252"))
    assert scan_episodes(path, encoding="cp1252").observation_labels.labels == ("café", "entrée")
    assert learn(path, encoding="cp1252", effort=0.01).log.n_steps == 2
    assert main(["learn", str(path), "--encoding", "cp1252", "--effort", "0.01", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["log"]["n_steps"] == 2


@pytest.mark.parametrize("row_count", [1, 8000])
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ('"reward": 1, "reward": 2', 2),
        ('"reward": null, "reward" : 2', 2),
        ('"reward": 1, "rew\\u0061rd": 2', 2),
        ('"reward": 1, "reward": 2, "tags": [1]', 2),
        ('"reward": 1, "reward": null', None),
    ],
)
def test_repeated_json_key_uses_last_value(tmp_path, row_count, fields, expected):
    lines = ['{"episode": 0, "action": 0, "reward": 0}'] * row_count + [f'{{"episode": 0, "action": 0, {fields}}}']
    (tmp_path / "log.jsonl").write_text("\n".join(lines) + "\n")
    if expected is None:
        with pytest.raises(InputError, match="the reward is NaN or missing"):
            read_episodes(tmp_path / "log.jsonl")
    else:
        assert read_episodes(tmp_path / "log.jsonl")[0].rewards[-1] == expected
