"""Parquet in batches: in one process, and on a real cluster of worker processes."""

import inspect
import json
import math
import os
import signal
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from dataclasses import astuple, replace
from functools import partial

import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster

import markovrep as mr
from markovrep import InputError, LimitError
from markovrep.cli import main
from markovrep.integrations.dask_cluster import DaskCluster
from markovrep.logs import partitions
from markovrep.logs.options import ScanOptions
from markovrep.support.workers import LocalExecutor

MAZE = mr.domains.cheese(8)
EPISODES = MAZE.simulate(1500, seed=3)
FRAME = EPISODES.to_frame()
BATCH_ROWS = 2000


def write_parts(directory, frame, file_count=5):
    directory.mkdir(exist_ok=True)
    for index, part in enumerate(frame.iter_slices(math.ceil(len(frame) / file_count))):
        part.write_parquet(directory / f"part-{index}.parquet", row_group_size=700)
    return directory


def count_episodes(batches):
    return Counter(repr(episode) for batch in batches for episode in batch)


def count_scanned_episodes(log):
    return count_episodes(log.batches.map_batches(lambda batch: batch))


def flatten_estimates(result):
    value = result.value
    estimates = (*value.get_labeled_estimates().values(), value.gain)
    return [field for estimate in estimates for field in astuple(estimate)]


def serialize_result(result, path):
    result.save(path)
    return path.read_bytes()


LAYOUTS = {
    "in order": FRAME,
    "shuffled": FRAME.sample(fraction=1, shuffle=True, seed=0),
    "by time": FRAME.sort(pl.col("episode") // 7 + 9 * pl.col("step")),
    "text ids": FRAME.with_columns(pl.col("episode").hash().cast(pl.String)),
    "categories": FRAME.with_columns(pl.col("episode", "observation").cast(pl.String).cast(pl.Categorical)),
    "dates": FRAME.with_columns(pl.col("episode", "step").cast(pl.Datetime("ns"))).reverse(),
    "struct ids": FRAME.with_columns(episode=pl.struct(a=pl.col("episode") % 9, b=pl.col("episode") // 9)),
    "no step": FRAME.drop("step"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_scan_reassembles_episodes_for_any_row_layout(layout, tmp_path):
    keywords = {"episode": "episode"} if layout in ("shuffled", "by time") else {}
    log = mr.scan_episodes(write_parts(tmp_path, LAYOUTS[layout]), batch_rows=BATCH_ROWS, **keywords)
    assert len(log.batches) >= 7
    assert count_scanned_episodes(log) == count_episodes([EPISODES])
    assert astuple(log.summary()) == pytest.approx(astuple(EPISODES.summary()))


@pytest.mark.parametrize("seed", range(10))
def test_random_partition_preserves_ragged_episodes(seed, tmp_path):
    rng = np.random.default_rng(seed)
    episodes = mr.Episodes.from_arrays(
        observations=rng.integers(30, size=(40, 7)),
        actions=rng.integers(9, size=(40, 6)),
        rewards=rng.normal(size=(40, 6)),
        lengths=rng.integers(7, size=40),
        terminated=rng.integers(2, size=40),
    )
    frame = episodes.to_frame()
    frame = frame[np.argsort(np.arange(len(frame)) + rng.normal(0, 2**seed / 4, len(frame)))]
    log = mr.scan_episodes(
        write_parts(tmp_path, frame, seed + 1), episode="episode", batch_rows=int(rng.integers(3, 40))
    )
    assert count_scanned_episodes(log) == count_episodes([episodes])


def test_scan_accepts_hive_directory_pattern_list_and_file(tmp_path):
    frame = FRAME.with_columns(site=pl.col("episode") % 3, episode=pl.col("episode") // 3)
    for (site,), part in frame.group_by("site"):
        write_parts(
            tmp_path / f"site={site}", part.drop("site").cast({"step": [pl.Int8, pl.Int64, pl.UInt16][site]}), 2
        )
    write_parts(tmp_path / "_temporary", FRAME)
    (tmp_path / "_SUCCESS").touch()
    pl.DataFrame(schema={"other": pl.Int8}).write_parquet(tmp_path / "empty.parquet")
    for source in (tmp_path, tmp_path / "s*" / "*.parquet", list(tmp_path.glob("s*/*"))):
        assert count_scanned_episodes(
            mr.scan_episodes(source, episode=["site", "episode"], batch_rows=BATCH_ROWS)
        ) == count_episodes([EPISODES])
    assert count_episodes([mr.read_episodes(tmp_path, episode=["episode", "site"])]) == count_episodes([EPISODES])
    with pytest.raises(InputError, match=r"site=1.part-0.parquet, row .* repeated; it is also on .*site=0"):
        mr.scan_episodes(tmp_path, episode="episode", batch_rows=BATCH_ROWS)
    FRAME.write_parquet(tmp_path / "one.parquet")
    assert count_scanned_episodes(mr.scan_episodes(tmp_path / "one.parquet", batch_rows=BATCH_ROWS)) == count_episodes(
        [EPISODES]
    )


def test_scan_errors_report_file_and_row(tmp_path, monkeypatch):
    for frame in (FRAME, LAYOUTS["shuffled"]):
        row = 3000 + frame["action"][3000:].is_not_null().arg_true()[0]
        write_parts(tmp_path, frame.with_columns(frame["reward"].clone().scatter(row, np.inf)))
        with pytest.raises(InputError, match=rf"part-1.parquet, row {row - 2700} \(episode {frame['episode'][row]}\)"):
            mr.scan_episodes(tmp_path, episode="episode", batch_rows=BATCH_ROWS)
    write_parts(tmp_path, FRAME.drop("step").with_columns(pl.col("episode") % 300))
    with pytest.raises(InputError, match="unique only within a file"):
        mr.scan_episodes(tmp_path, batch_rows=BATCH_ROWS)
    monkeypatch.setattr(partitions, "MAX_BUCKET_ROWS", 5000)
    with pytest.raises(LimitError, match="an episode must fit in a batch"):
        mr.scan_episodes(tmp_path, episode=[], terminated=[], batch_rows=BATCH_ROWS)
    with pytest.raises(InputError, match="read already"):
        mr.learn(EPISODES, episode="user")
    with pytest.raises(InputError, match="no file matches"):
        mr.learn(tmp_path / "*.pq")


@pytest.mark.parametrize(
    "read", [mr.read_episodes, partial(mr.scan_episodes, batch_rows=BATCH_ROWS)], ids=["in memory", "batches"]
)
def test_differing_file_schemas_are_unified_or_raise(read, tmp_path):
    def write_two_files(first, second):
        FRAME[:5000].with_columns(first).write_parquet(tmp_path / "a.parquet")
        FRAME[5000:].with_columns(second).write_parquet(tmp_path / "000001_0")
        return tmp_path

    timestamp = pl.col("step").cast(pl.Datetime("us", "UTC"))
    observation = pl.col("observation")
    labels = EPISODES.observation_labels.labels
    enums = (observation.cast(pl.Enum(labels)), observation.cast(pl.Enum(labels[::-1])))
    for first, second in [
        (timestamp, timestamp.dt.convert_time_zone("Europe/Rome")),
        enums,
        (pl.col("episode") * 1.0, observation),
    ]:
        log = read(write_two_files(first, second), episode="episode")
        assert astuple(log.summary()) == pytest.approx(astuple(EPISODES.summary()))
    with pytest.raises(InputError, match=r"'episode' holds String in .*000001_0 and Float64 in .*a\.parquet"):
        read(write_two_files(pl.col("episode") * 1.0, pl.col("episode").cast(pl.String)))
    with pytest.raises(InputError, match="unique only within a file"):
        read(write_two_files([timestamp], [pl.col("episode") - 555, timestamp + pl.duration(days=1)]))
    with pytest.raises(InputError, match="looks continuous"):
        read(write_two_files(*[(pl.col("episode") // 10 + 0.5).alias("observation")] * 2), episode="episode")


def test_pattern_skips_temporary_directories_and_rejects_delta_tables(tmp_path):
    write_parts(tmp_path / "day=1", FRAME)
    write_parts(tmp_path / "_temporary", FRAME)
    assert len(mr.read_episodes(tmp_path / "**" / "*.parquet", episode=["day", "episode"])) == len(EPISODES)
    assert len(mr.read_episodes(tmp_path / "_temporary" / "*")) == len(EPISODES)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta table"):
        mr.read_episodes(tmp_path / "day=1" / "*.parquet")


def split_into_batches(episodes):
    """Return batches that preserve the episode order, so that all results must equal those of the in-memory log."""
    frame = episodes.to_frame().with_columns(batch=pl.col("episode") // 170)
    batches = [mr.Episodes.from_frame(part) for part in frame.partition_by("batch")]
    return mr.PartitionedEpisodes.from_batches(mr.episodes.batches.Batches(tuple(batches)))


def truncate_at_first_reward(episodes):
    """End each episode at its first positive reward, without termination flags."""
    is_rewarded = episodes.table.rewards[episodes.steps].reshape(len(episodes), -1) > 0
    lengths = np.where(is_rewarded.any(1), is_rewarded.argmax(1) + 1, is_rewarded.shape[1])
    return replace(episodes.select_prefixes(np.arange(len(episodes)), lengths), has_termination_flags=False)


@pytest.mark.parametrize("settings", [{}, {"discount": 0.9}, {"method": "language"}], ids=str)
@pytest.mark.parametrize(
    "episodes", [EPISODES[:600], truncate_at_first_reward(EPISODES[:600])], ids=["complete", "truncated"]
)
def test_batched_learning_matches_in_memory_learning(episodes, settings):
    settings = settings | ({} if "method" in settings else {"effort": 0.1})
    expected = mr.learn(episodes, **settings)
    actual = mr.learn(split_into_batches(episodes), **settings)
    assert list(actual.automaton.transitions()) == list(expected.automaton.transitions())
    assert actual.policy.schedule.is_equal_to(expected.policy.schedule)
    assert flatten_estimates(actual) == pytest.approx(flatten_estimates(expected))
    assert actual.notes == expected.notes
    assert [state.visits for state in actual.states] == [state.visits for state in expected.states]


def test_subsampled_log_with_continuous_columns_is_learned(tmp_path):
    """The optimal action is the sign of the first observation."""
    rng = np.random.default_rng(0)
    observations = rng.normal(size=(12_000, 4))
    actions = rng.integers(2, size=(12_000, 4))
    observations[:, 1:] *= 0.01
    rewards = (actions == (observations[:, :1] > 0)) + rng.normal(0, 0.1, actions.shape)
    columns = {
        "observation": observations,
        "action": actions,
        "reward": rewards,
        "episode": np.indices(observations.shape)[0],
    }
    write_parts(tmp_path, pl.DataFrame({name: values.ravel() for name, values in columns.items()}))
    result = mr.learn(tmp_path, bins=2, batch_rows=9000, effort=0.05)
    assert result.automaton.observations.bins == mr.read_episodes(tmp_path, bins=2).observation_labels.bins
    assert result.value.lower - 0.03 < 4 < result.value.upper + 0.03 < 4.1
    assert "over 1,000 reward values" in str(result)
    assert result.likelihood.n_steps == 7200  # a fifth of the steps, excluding those without a next observation
    assert result.likelihood.with_memory > result.likelihood.without_memory + 0.3


def test_intervals_cover_true_values_with_few_long_episodes(tmp_path):
    actions = np.random.default_rng(0).integers(2, size=(6, 3000))
    episodes = mr.Episodes.from_arrays(None, actions, np.diff(actions, prepend=0) != 0)
    result = mr.learn(write_parts(tmp_path, episodes.to_frame()), batch_rows=4000, discount=0.9, effort=0.02)
    assert result.value.lower <= 10 <= result.value.upper + 1e-3
    assert result.value.logged.lower < 5 < result.value.logged.upper < 5.5


@contextmanager
def start_cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(processes=True, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with start_cluster() as client:
        yield client


@pytest.fixture
def disposable_client():
    """For tests that kill a worker, which Dask does not always restart."""
    with start_cluster() as client:
        yield client


@pytest.mark.parametrize("layout", ["in order", "shuffled"])
def test_cluster_and_local_models_are_identical(layout, client, tmp_path, capsys):
    logs = write_parts(tmp_path / "logs", LAYOUTS[layout])
    settings = {"batch_rows": BATCH_ROWS, "effort": 0.05, "episode": "episode"}
    local_result = mr.learn(logs, **settings)
    assert mr.evaluate(MAZE, local_result.policy).value > 0.9 * mr.solve(MAZE).value
    assert serialize_result(mr.learn(logs, client=client, **settings), tmp_path / "b") == serialize_result(
        local_result, tmp_path / "a"
    )
    options = ["--batch-rows", str(BATCH_ROWS), "--effort", "0.05", "--scheduler", client.scheduler.address, "--json"]
    assert main(["learn", *map(str, sorted(logs.iterdir())), *options, "--episode", "episode"]) == 0
    assert json.loads(capsys.readouterr().out)["value"]["mean"] == local_result.value.mean


@pytest.mark.parametrize("fatal_pass", [3, 9])
def test_killed_worker_does_not_change_model(fatal_pass, disposable_client, tmp_path, monkeypatch):
    client = disposable_client
    logs = write_parts(tmp_path / "logs", LAYOUTS["by time"])
    settings = {"batch_rows": BATCH_ROWS, "effort": 0.02, "episode": "episode"}
    client.wait_for_workers(2)
    submit_jobs = DaskCluster._submit_jobs
    passes = []
    pids = set(client.run(os.getpid).values())

    def submit_and_kill(self, work, jobs):
        futures = submit_jobs(self, work, jobs)
        passes.append(futures)
        if len(passes) == fatal_pass:
            futures[0].result()
            (address,) = client.who_has(futures[0]).popitem()[1]
            os.kill(client.run(os.getpid, workers=[address])[address], signal.SIGKILL)
        return futures

    monkeypatch.setattr(DaskCluster, "_submit_jobs", submit_and_kill)
    result = mr.learn(logs, client=client, **settings)
    assert len(pids & set(client.run(os.getpid).values())) == 1
    assert serialize_result(result, tmp_path / "b") == serialize_result(mr.learn(logs, **settings), tmp_path / "a")


def test_invalid_input_on_cluster_raises(client, tmp_path):
    write_parts(tmp_path / "logs", FRAME.with_columns(reward=pl.lit("much")))
    with pytest.raises(InputError, match=r"row 0 .* not a number"):
        mr.learn(tmp_path / "logs", client=client)
    FRAME.write_csv(tmp_path / "log.csv")
    with pytest.raises(InputError, match="only Parquet"):
        mr.learn(tmp_path / "log.csv", client=client)
    with pytest.raises(InputError, match="must be a Dask Client"):
        mr.learn(tmp_path / "logs", client=2)


def test_files_rewritten_during_cluster_job_raise(client, tmp_path, monkeypatch):
    persist_results = DaskCluster.persist_results

    def rewrite_and_persist(self, work, jobs):
        write_parts(tmp_path, FRAME.with_columns(pl.col("reward") + 1))
        return persist_results(self, work, jobs)

    monkeypatch.setattr(DaskCluster, "persist_results", rewrite_and_persist)
    with pytest.raises(InputError, match=r"part-\d.parquet changed while the log was being read"):
        mr.scan_episodes(write_parts(tmp_path, FRAME), client=client, batch_rows=BATCH_ROWS)


@pytest.mark.parametrize("change", ["values", "order", "row count", "values with the old mtime"])
def test_files_rewritten_between_batches_raise(tmp_path, monkeypatch, change):
    path = write_parts(tmp_path, FRAME) / "part-4.parquet"
    store_value = LocalExecutor._store_value
    frame = pl.read_parquet(path)
    status = path.stat()
    changed = {"order": frame.reverse(), "row count": frame[:9]}.get(change, frame.with_columns(pl.col("reward") + 1))

    def rewrite_and_store(self, value):
        changed.write_parquet(path, row_group_size=700)
        if "mtime" in change:
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        return store_value(self, value)

    monkeypatch.setattr(LocalExecutor, "_store_value", rewrite_and_store)
    with pytest.raises(InputError, match=r"part-4.parquet changed while the log was being read"):
        mr.scan_episodes(tmp_path, batch_rows=BATCH_ROWS)


def test_worker_with_another_polars_version_raises(client, tmp_path, monkeypatch):
    monkeypatch.setattr(pl, "__version__", "0.1")
    with pytest.raises(InputError, match=r"a Dask worker has .* the client has .* polars 0\.1"):
        mr.scan_episodes(write_parts(tmp_path, FRAME), client=client)


def test_value_remains_available_after_client_closes(client, tmp_path):
    with Client(client.scheduler.address, set_as_default=False) as temporary_client:
        result = mr.learn(write_parts(tmp_path, FRAME), client=temporary_client, effort=0.05)
    assert result.value.beats_log
    with pytest.raises(InputError, match="has been closed"):
        result.likelihood  # noqa: B018


@pytest.mark.parametrize("start", [0, 20240131, 1_706_700_000])
@pytest.mark.parametrize("read", [mr.read_episodes, partial(mr.scan_episodes, batch_rows=BATCH_ROWS)])
def test_per_file_ids_with_global_step_counter_are_not_merged(tmp_path, start, read):
    for index in range(2):
        FRAME.with_columns(step=start + index * len(FRAME) + pl.int_range(len(FRAME))).write_parquet(
            tmp_path / f"{index}.pq"
        )
    with pytest.raises(InputError, match="unique only within a file"):
        read(tmp_path)
    assert len(read(tmp_path, episode=["file", "episode"])) == 2 * len(EPISODES)


@pytest.mark.parametrize("batch_rows", [2, 4, 100])
@pytest.mark.parametrize(
    ("files", "episode_count"),
    [
        ([([0, 0, 1, 1], [0, 1, 2, 3]), ([0, 0, 2, 2], [4, 5, 6, 7])], 3),
        ([([0, 0], [0, 1]), ([0, 0], [2, 3])], 1),
        ([([0, 1, 2, 3], [0, 0, 0, 1]), ([0, 1, 2, 3], [1, 1, 1, 2])], 4),
    ],
)
def test_ambiguous_id_scope_raises_for_any_batch_size(tmp_path, files, episode_count, batch_rows):
    for index, columns in enumerate(files):
        pl.DataFrame(columns, ["episode", "step"], orient="col").with_columns(action=0, reward=1.0).write_parquet(
            tmp_path / f"{index}.pq"
        )
    with pytest.raises(InputError, match="unique only within a file"):
        mr.scan_episodes(tmp_path, batch_rows=batch_rows)
    assert len(mr.scan_episodes(tmp_path, episode="episode", batch_rows=batch_rows)) == episode_count


def test_scan_declares_every_reader_keyword():
    scan_parameters = set(inspect.signature(mr.scan_episodes).parameters)
    assert scan_parameters >= set(inspect.signature(mr.read_episodes).parameters)
    assert scan_parameters == {"source", "progress", *ScanOptions.__optional_keys__}


def test_polars_and_dask_imports_are_deferred(tmp_path):
    script = (
        "import sys, markovrep.logs.options, markovrep.logs.scan\n"
        "assert 'polars' not in sys.modules\n"
        f"markovrep.logs.scan.scan_episodes(sys.argv[1], batch_rows={BATCH_ROWS})\n"
        "assert not {'distributed', 'markovrep.integrations.dask_cluster'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, write_parts(tmp_path, FRAME)], check=True)
