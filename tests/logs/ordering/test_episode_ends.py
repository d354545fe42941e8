"""Episode ends: truncation flags, logs without IDs, ambiguous `done` columns and time limits."""

import json

import numpy as np
import polars as pl
import pytest

from markovrep import Episodes, InputError, PartitionedEpisodes, read_episodes, scan_episodes
from markovrep.cli import main

DONE_LINES = ("episode,action,reward,done", "1,a,0,0", "1,a,1,1", "2,a,0,0", "2,b,0,0", "2,a,0,1")


def get_ends(episodes):
    return [(len(episode.actions), episode.terminated) for episode in episodes]


@pytest.mark.parametrize("name", ["truncated", "truncations", "timeouts", "TimeLimit.truncated"])
def test_truncation_inside_an_episode_raises(read_lines, name):
    lines = f"episode,action,reward,terminated,{name}", "7,a,0,0,0", "7,a,0,0,1", "7,b,0,0,0", "7,c,1,1,0"
    with pytest.raises(InputError, match=rf"line 4 \(episode 7\): .*'{name}' marks as truncated"):
        read_lines(*lines)
    assert get_ends(read_lines(*lines, episode=[])) == [(2, False), (2, True)]
    assert get_ends(read_lines(*lines, truncated=[])) == [(4, True)]


def test_timeout_duration_is_not_a_flag(read_lines):
    assert get_ends(read_lines("episode,action,reward,timeout", "1,a,0,1", "1,a,0,30")) == [(2, False)]


def test_flags_split_a_table_without_ids(read_lines):
    episodes = read_lines("observations,actions,rewards,terminals", "0,a,0,0", "1,a,1,1", "0,b,0,0", "2,a,0,1")
    assert [(episode.observations, episode.terminated) for episode in episodes] == [([0, 1], True), ([0, 2], True)]


def test_timeouts_and_final_observations_split_a_table_without_ids(read_lines):
    header = "obs,action,reward,terminals,timeouts,next_obs,propensity"
    lines = "x,a,0,0,1,y,0.5", "x,a,0,1,0,y,0.5", "y,,,,,,", "x,a,0,0,0,y,0.5", "y,,,,,,", "x,a,0,0,0,y,0.5"
    assert get_ends(read_lines(header, *lines)) == [(1, False), (1, True), (1, False), (1, False)]


def test_possible_id_column_prevents_splitting_at_flags(read_lines):
    lines = "user,action,reward,terminal", "1,a,0,0", "2,a,0,1", "1,a,0,1"
    with pytest.raises(InputError, match=r"no episode column.*episode=\[\] to split the table at its end flags"):
        read_lines(*lines)
    assert get_ends(read_lines(*lines, episode=[])) == [(2, True), (1, True)]


@pytest.mark.parametrize(
    "lines",
    [
        ["0,a,0,0", "1,b,0,1", "0,c,0,0", "1,d,0,0"],
        ["0,a,0,0", "1,b,0,1", "2,c,0,0", "3,d,0,0"],
        ["2025-01-04,d,0,0", "2025-01-03,c,0,0", "2025-01-02,b,0,1", "2025-01-01,a,0,0"],
    ],
    ids=["restarting", "global", "newest first"],
)
def test_steps_order_rows_without_ids(read_lines, lines):
    assert [episode.actions for episode in read_lines("t,action,reward,terminal", *lines)] == [["a", "b"], ["c", "d"]]


@pytest.mark.parametrize(
    ("name", "lines", "message"),
    [
        ("t", ["0,a,0,0", "1,b,0,0", "0,c,0,1"], "step 0 is repeated"),
        ("t", ["0,a,0,1", "1,b,0,1", "0,c,0,0"], "step 0 is repeated"),
        ("time", ["0.1,a,0,0", "1.1,b,0,1", "0.2,c,0,0", "1.2,d,0,1"], "no column identifies the episodes"),
    ],
)
def test_steps_that_contradict_flags_raise(read_lines, name, lines, message):
    with pytest.raises(InputError, match=message):
        read_lines(f"{name},action,reward,terminal", *lines, step=name)


@pytest.mark.parametrize(
    ("lines", "keywords", "terminated"),
    [
        (["obs,action,reward,terminal", "x,a,0,1", "y,b,1,1"], {}, True),
        (["context,action,reward", "x,a,0", "y,b,1"], {}, False),
        (["user,t,obs,action,reward", "1,0,x,a,0", "1,0,y,b,1"], {"time_limit": 1}, False),
    ],
)
def test_one_step_trials_need_no_ids(read_lines, lines, keywords, terminated):
    assert get_ends(read_lines(*lines, **keywords)) == [(1, terminated)] * 2


@pytest.mark.parametrize("batch_rows", [2, 100])
def test_one_step_trials_are_scanned_from_several_files(tmp_path, batch_rows):
    for index in range(3):
        pl.DataFrame({"obs": [0, 1, 2], "action": index, "reward": 0}).write_parquet(tmp_path / f"{index}.parquet")
    log = scan_episodes(tmp_path, time_limit=1, batch_rows=batch_rows)
    assert (len(log), log.horizon) == (9, 1)


def test_table_of_either_trials_or_one_episode_raises(read_lines):
    with pytest.raises(InputError, match=r"episode=\[\] to read one episode, or time_limit=1"):
        read_lines("obs,action,reward", "x,a,0", "y,b,1")
    with pytest.raises(InputError, match="every row has an end flag"):
        read_lines("obs,action,reward,terminal", "x,a,0,1", "y,b,1,1", episode=[])


def test_flags_split_each_file(tmp_path):
    def write_flags(**files):
        for name, flags in files.items():
            pl.DataFrame({"action": 0, "reward": 0, "terminal": flags}).write_csv(tmp_path / f"{name}.csv")

    write_flags(a=[0, 1, 0, 1], b=[0, 0], c=[0, 1, 0])
    assert get_ends(read_episodes(tmp_path)) == [(2, True), (2, True), (2, False), (2, True), (1, False)]
    write_flags(a=[0, 1, 0], b=[0, 1], c=[1])
    with pytest.raises(InputError, match=r"a.csv, line 4: the file's last episode has no end flag"):
        read_episodes(tmp_path)
    assert read_episodes(tmp_path, episode=[]).lengths.tolist() == [2, 3, 1]
    assert read_episodes(tmp_path, episode="file").lengths.tolist() == [2, 1, 2, 1]
    write_flags(a=[1, 1])
    with pytest.raises(InputError, match="every row has an end flag"):
        read_episodes(tmp_path)
    assert read_episodes(tmp_path, episode="file").lengths.tolist() == [2, 2, 1]


@pytest.mark.parametrize("batch_rows", [1, 3, 10, 1000])
@pytest.mark.parametrize("dropped", [["episode"], ["episode", "step"]])
def test_batches_without_ids_hold_entire_episodes(tmp_path, batch_rows, dropped):
    rng = np.random.default_rng(0)
    observations = rng.integers(3, size=(12, 6))
    actions = rng.integers(2, size=(12, 5))
    lengths = rng.integers(1, 6, 12)
    expected = Episodes.from_arrays(observations, actions, actions, lengths=lengths, terminated=rng.random(12) < 0.5)
    expected.to_frame().drop(dropped).write_parquet(tmp_path / "log.parquet")
    log = scan_episodes(tmp_path / "log.parquet", batch_rows=batch_rows)
    assert [episode for batch in log.batches.map_batches(list) for episode in batch] == list(expected)
    assert (len(log.batches) > 1) == (batch_rows < 1000)


@pytest.mark.parametrize(
    ("name", "keywords", "expected"),
    [
        ("done", {}, True),
        ("Dones", {}, True),
        ("is_done", {}, True),
        ("terminal", {}, False),
        ("terminated", {}, False),
        ("done", {"terminated": "done"}, False),
        ("done", {"terminated": []}, False),
        ("done", {"time_limit": 3}, False),
    ],
)
def test_ends_ambiguous_is_set_only_for_inferred_done_column(read_lines, name, keywords, expected):
    assert read_lines(DONE_LINES[0].replace("done", name), *DONE_LINES[1:], **keywords).ends_ambiguous is expected


def test_ends_ambiguous_survives_selection_batching_and_writing(read_lines, tmp_path):
    episodes = read_lines(*DONE_LINES)
    episodes.write(tmp_path / "copy.parquet")
    batched = scan_episodes(tmp_path / "copy.parquet", batch_rows=2)
    derived = [
        episodes[:1],
        *episodes.split(),
        episodes.truncate(1),
        PartitionedEpisodes.from_episodes(episodes),
        batched,
    ]
    assert all(log.ends_ambiguous for log in [*derived, *batched.batches.map_batches(lambda batch: batch)])


def test_flag_at_time_limit_is_truncation(read_lines, tmp_path, capsys):
    assert get_ends(read_lines(*DONE_LINES, time_limit=3)) == [(2, True), (3, False)]
    assert get_ends(read_lines(*DONE_LINES, "2,,,", time_limit=3)) == [(2, True), (3, False)]
    assert get_ends(read_lines(*DONE_LINES, time_limit=4)) == [(2, True), (3, True)]
    assert main(["learn", str(tmp_path / "log.csv"), "--time-limit", "3", "--effort", "0.01", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["log"]["n_terminated"] == 1


@pytest.mark.parametrize(("limit", "message"), [(2, r"line 6 .*has 3 steps, but time_limit=2"), (0, "time_limit must")])
def test_invalid_time_limit_raises(read_lines, limit, message):
    with pytest.raises(InputError, match=message):
        read_lines(*DONE_LINES, time_limit=limit)


def test_truncated_keyword_disambiguates_done(read_lines):
    lines = "episode,action,reward,done,truncated", "1,a,0,1,0", "2,a,0,1,1"
    with pytest.raises(InputError, match="truncated='truncated'"):
        read_lines(*lines)
    episodes = read_lines(*lines, truncated="truncated")
    assert (episodes.terminated.tolist(), episodes.ends_ambiguous) == ([True, False], False)
    assert read_lines(*lines, terminated="done").terminated.tolist() == [True, True]
