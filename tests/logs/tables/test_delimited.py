"""Delimited text: detection of the dialect, header and columns, and error locations."""

import gzip
import re

import polars as pl
import pytest

from markovrep.episodes import Episode
from markovrep.errors import InputError
from markovrep.logs.read import read_episodes

CLEAN = """episode,step,observation,action,reward,terminated
ann,10,0.5,go left,-1.5,true
ann,9,2,stay,0.25,false
bob,1,2,stay,3,false
bob,2,0.5,,,
"""
EPISODES = [Episode([2, 0.5], ["stay", "go left"], [0.25, -1.5], True), Episode([2, 0.5], ["stay"], [3.0], False)]
HEADER, ROWS = CLEAN.split("\n", 1)


@pytest.fixture
def read_text(tmp_path):
    def write_and_read_log(text, **keywords):
        (tmp_path / "log.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_episodes(tmp_path / "log.csv", **keywords)

    return write_and_read_log


EQUIVALENT_FILES = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("go left", '"go left"').replace(",", " "),
    "BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "upper case": f"{HEADER.upper()}\n{ROWS}",
    "padding": CLEAN.replace(",", " , "),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "padded quotes": re.sub(r",([^,\n]+)", r', "\1"', CLEAN),
    "empty rows": "\n\n" + CLEAN.replace("\n", "\n\n") + "  \n,,,,,\n",
    "title": f'Reward by episode and action\n"Exported, today",by me\n\n{CLEAN}',
    "title with a lone quote": f'The 5" maze\n{CLEAN}',
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "commented header": "# " + CLEAN,
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators on rows": HEADER + "\n" + ROWS.replace("\n", ",\n"),
    "trailing separator on the header": f"{HEADER},\n{ROWS}",
    "index column": "".join(f"{index or ''},{line}\n" for index, line in enumerate(CLEAN.splitlines())),
    "wrapped header": f'{HEADER},"two\nlines"\n' + ROWS.replace("\n", ",x\n"),
    "synonyms": f"Episode ID,t,obs,actions,rewards,done\n{ROWS}",
    "more synonyms": f"trajectory,time_step,state,act,rew,is_terminal\n{ROWS}",
    "role name and a synonym": f"{HEADER},state,t,done\n" + ROWS.replace("\n", ",1,1,1\n"),
    "full-width digits": CLEAN.replace("0.25", "\uff10\uff0e\uff12\uff15").replace("9,2", "\uff19,\uff12"),
    "minus sign": CLEAN.replace("-", "\u2212"),
}


@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_dialect_variant_matches_clean_file(read_text, name):
    assert list(read_text(EQUIVALENT_FILES[name])) == EPISODES


INVALID_FILES = [
    ("", "log.csv is empty"),
    ("\n \n", "log.csv is empty"),
    (HEADER, "no rows"),
    (HEADER + "\n\n,,,,,\n", "no rows"),
    (ROWS, "no action column; its columns are 'ann', '10'"),
    (CLEAN.replace("reward", "pay"), "no reward column; its columns are 'episode', .*'pay'.*reward="),
    (CLEAN.replace("episode", "who"), r"no episode column; its columns are 'who', .*episode=\[\]"),
    (CLEAN.replace("step", "Action"), "several columns that could be the action: 'Action', 'action'"),
    (CLEAN.replace("step", "action"), "several columns that could be the action"),
    (CLEAN.replace("step,observation", "obs,state"), "could be the observation: 'obs', 'state'"),
    (CLEAN.replace("observation", "obs_speed"), r"but has 'obs_speed'.*observation=\[\]"),
    (CLEAN.replace("terminated", "finished"), r"but has 'finished'.*terminated=\[\]"),
    (CLEAN.replace("terminated", "done,truncated"), "'done' may mark truncated"),
    (CLEAN.replace("step", "time"), r"line 3 \(episode ann\): .*not in the order of 'time'.*step=\[\]"),
    (CLEAN.replace("0.25", "nan"), r"log.csv, line 3 \(episode ann\): the reward is NaN"),
    (CLEAN.replace("0.25", ""), r"line 3 \(episode ann\): the reward is NaN or missing"),
    (CLEAN.replace("-1.5", ""), r"line 2 \(episode ann\): the reward is NaN or missing"),
    (CLEAN.replace("0.25", "inf"), "line 3 .*infinite"),
    (CLEAN.replace("0.25", "high"), "line 3 .*'reward' holds 'high', which is not a number"),
    ("episode;action;reward\ne;a;1,250\n", "line 2 .*decimals or thousands"),
    (CLEAN.replace("stay,3", " ,3"), r"line 4 \(episode bob\): the action is NaN or missing"),
    (CLEAN.replace("stay,0.25", ","), r"line 3 \(episode ann\)"),
    (CLEAN.replace("10,0.5", "10,"), r"line 2 \(episode ann\): the observation is NaN or missing"),
    (CLEAN.replace("ann,9", ",9"), "line 3: column 'episode' is blank"),
    (CLEAN.replace("bob,2", "Bob,2"), r"line 5 \(episode Bob\): the steps continue from episode bob"),
    (CLEAN.replace("ann,9", "ann,"), "line 3 .*needs a step"),
    (CLEAN.replace("ann,9", "ann,soon"), "line 3 .*'step' holds 'soon'"),
    (CLEAN.replace("ann,9", "ann,10"), r"line 3 \(episode ann\): step 10 is repeated; it is also on line 2"),
    ("episode,step,action,reward\ne,01/02/2024,a,0\ne,02/01/2024,a,0\n", "line 2 .*day and month"),
    ("episode,step,action,reward\ne,2024-01-02,a,0\ne,2024-13-01,a,0\n", "line 3 .*'2024-13-01'"),
    (CLEAN.replace("true", "maybe"), "line 2 .*'maybe', which is not true or false"),
    (CLEAN + "ann,11,2,stay,0,false\n", r"line 6 \(episode ann\): the episode continues after"),
    (CLEAN.replace("0.25", "0,25"), "line 3: the row has more fields than the header's 6"),
    (CLEAN.replace("2,stay,3,false", "stay,3,0"), "line 4: the row has fewer fields than the header's 6"),
    (CLEAN.replace("stay,3", '"stay,3'), "line 4: a quotation mark"),
    (CLEAN.replace("stay,3", '5" nail,3'), "line 4: a quotation mark"),
    (CLEAN.replace("stay,3", "caf\xe9,3").encode("latin-1"), "log.csv: it is not UTF-8"),
    (CLEAN.encode("utf-16"), "not UTF-8"),
    ((CLEAN + "\n" * 20_000 + "cy,1,2,caf\xe9,0,0\n").encode("latin-1"), "(?i)log.csv: .*utf-?8"),
    (CLEAN.replace("10,0.5", "10,n/a"), r"line 2 \(episode ann\): the observation is NaN"),
    (CLEAN.replace("10,0.5", "10,#DIV/0!"), "line 2 .*the observation is NaN"),
    ("episode,action,reward\ne,NA,1\n", "line 2 .*the action is NaN or missing"),
    ("episode,action,reward\n1,a,0\nNaN,a,0\n", "line 3: column 'episode' is blank or missing"),
    ("episode,action,reward\n1,a,0\nExported today\n", "line 3 .*no action and no reward"),
    ("episode;action;reward\ne;a;3\ne;a;1.250\n", "line 3 .*decimals or thousands"),
    ("Title\n\n" + CLEAN.replace("go left", '"go\nleft"').replace("\nbob,1,2,stay,3", "\n\nbob,1,2,stay,x"), "line 8"),
]


@pytest.mark.parametrize(("text", "message"), INVALID_FILES, ids=[message for _, message in INVALID_FILES])
def test_invalid_file_raises_with_location(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


def test_empty_list_disables_role(read_text):
    episodes = read_text(CLEAN, episode=[], step=[], observation=[], terminated=[])
    assert list(episodes) == [Episode([None] * 4, ["go left", "stay", "stay"], [-1.5, 0.25, 3.0], False)]
    assert not episodes.has_termination_flags


def test_sorted_time_column_needs_no_step_keyword(read_text):
    assert read_text("episode,time,action,reward\ne,5,a,0\ne,5,b,0\nf,1,c,0\n").lengths.tolist() == [2, 1]


def test_numbered_columns_form_compound_label(read_text):
    episodes = read_text("episode,obs_10,obs_2,action_0,action_1,reward\ne,x,y,a,b,0\n")
    assert list(episodes) == [Episode([("y", "x")], [("a", "b")], [0.0], False)]


def test_column_may_have_two_roles(read_text):
    assert list(read_text("id,hit\n1,0\n1,1\n", episode="id", action="hit", reward="hit")) == [
        Episode([None] * 3, [0, 1], [0.0, 1.0], False)
    ]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"action": "move"}, "action names 'move', but .* no such column; it has 'episode'"),
        ({"action": []}, "action must name a column"),
        ({"reward": ["reward", "step"]}, "reward must name one column"),
        ({"terminated": True}, "terminated must be a column name"),
    ],
)
def test_invalid_column_keyword_raises(read_text, keywords, message):
    with pytest.raises(InputError, match=message):
        read_text(CLEAN, **keywords)


def test_unreadable_source_raises(tmp_path):
    pl.read_csv(CLEAN.encode()).write_parquet(tmp_path / "valid.parquet")
    content = (tmp_path / "valid.parquet").read_bytes()
    (tmp_path / "truncated.parquet").write_bytes(content[:-20])
    (tmp_path / "corrupt.parquet").write_bytes(content[:4] + b"\xff" * 100 + content[104:])
    (tmp_path / "log.xlsx").write_bytes(b"PK")
    (tmp_path / "log.xls").write_bytes(b"PK")
    (tmp_path / "empty").mkdir()
    (tmp_path / "truncated.csv.gz").write_bytes(gzip.compress(CLEAN.encode())[:-20])
    for source, message in [
        (tmp_path / "absent.csv", "cannot read .*absent.csv"),
        (tmp_path / "empty", "it is a directory"),
        (tmp_path / "truncated.parquet", "cannot read .*truncated.parquet"),
        (tmp_path / "corrupt.parquet", "cannot read .*corrupt.parquet"),
        (tmp_path / "truncated.csv.gz", "cannot read .*truncated.csv.gz"),
        (tmp_path / "log.xlsx", "as a workbook"),
        (tmp_path / "log.xls", "save it as CSV or Parquet"),
        (pl.DataFrame(), "the data frame is empty"),
        ([1, 2], "must be a path, .* got list"),
    ]:
        with pytest.raises(InputError, match=message):
            read_episodes(source)
