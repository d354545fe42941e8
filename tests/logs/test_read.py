"""The row format for every source type: order, final-observation rows, termination flags, labels and bins."""

import csv
import math
import random
import subprocess
import sys
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from markovrep.episodes import Episode, Episodes
from markovrep.errors import InputError
from markovrep.logs.read import read_episodes
from oracles.shared_data import SHARED_DATA_DIRECTORY, requires_shared_data

LOG_DIRECTORY = SHARED_DATA_DIRECTORY / "logs"
HEADER = "episode,step,observation,action,reward"
TABLE = {
    "episode": ["b", "a", "b", "a", "b"],
    "step": [10, 1, 9, 2, 30],
    "observation": ["y", "x", "x", "y", "z"],
    "action": [2, 0, 3, 2, None],
    "reward": [1.0, 0.5, 0.0, -2.0, None],
    "terminated": [True, False, False, False, None],
}
EPISODES = [Episode(["x", "y", "z"], [3, 2], [0.0, 1.0], True), Episode(["x", "y"], [0, 2], [0.5, -2.0], False)]


@pytest.mark.parametrize("convert", [pl.DataFrame, pl.LazyFrame, pd.DataFrame])
def test_data_frames_are_read(convert):
    assert list(read_episodes(convert(TABLE))) == list(Episodes.from_frame(convert(TABLE))) == EPISODES


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("log.csv", pl.DataFrame.write_csv),
        ("log [1]*.CSV" if sys.platform != "win32" else "log [1].CSV", pl.DataFrame.write_csv),
        ("log.tsv", lambda frame, path: frame.write_csv(path, separator="\t")),
        ("log.csv.gz", lambda frame, path: frame.write_csv(path, compression="gzip")),
        ("log.parquet", pl.DataFrame.write_parquet),
    ],
)
def test_file_formats_are_read(tmp_path, name, write):
    write(pl.DataFrame(TABLE), tmp_path / name)
    assert list(read_episodes(str(tmp_path / name))) == EPISODES


@pytest.mark.parametrize(
    "transform",
    [
        pd.DataFrame.convert_dtypes,
        lambda frame: frame.astype(object),
        lambda frame: frame.astype({"episode": "category", "observation": "category", "action": "category"}),
        lambda frame: frame.set_index(["episode", "step"]),
        lambda frame: frame.assign(step=pd.to_datetime(frame["step"], unit="s", utc=True)),
        lambda frame: frame.assign(step=pd.to_timedelta(frame["step"], unit="s")),
        lambda frame: frame.assign(episode=[(name, 1) for name in frame["episode"]]),
        lambda frame: frame.assign(step=pd.Categorical(list("xzyxw"), list("zyxw"), ordered=True)),
    ],
)
def test_pandas_dtypes_yield_same_episodes(transform):
    assert list(read_episodes(transform(pd.DataFrame(TABLE)))) == EPISODES


@pytest.mark.parametrize(
    "types",
    [
        {"episode": pl.Categorical, "observation": pl.Categorical, "action": pl.UInt8, "reward": pl.Float32},
        {"observation": pl.Enum(["z", "y", "x", "w"]), "step": pl.Date, "action": pl.Float64, "terminated": pl.Int8},
        {"step": pl.String, "reward": pl.String, "terminated": pl.String},
        {"step": pl.Decimal(5, 1), "reward": pl.Decimal(5, 1), "action": pl.Int128},
    ],
)
def test_polars_dtypes_yield_same_episodes(types):
    assert list(read_episodes(pl.DataFrame(TABLE).cast(types))) == EPISODES


@pytest.mark.parametrize("convert", [pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize(
    "labels", [[(1, 2), (3, 4)], [True, False], [date(2024, 1, 2), date(2023, 5, 6)], ["7", " 7"], [0.5, 2]]
)
def test_frame_labels_are_preserved(convert, labels):
    frame = convert({"episode": [0, 0], "observation": labels, "action": labels, "reward": [1, 2]})
    assert list(read_episodes(frame)) == [Episode(labels, labels, [1.0, 2.0], False)]


def test_polars_import_is_deferred_and_pyarrow_is_optional():
    script = (
        "import sys; sys.modules['pyarrow'] = None\n"
        "from markovrep.logs.read import read_episodes\n"
        "assert 'polars' not in sys.modules\n"
        f"import pandas; print(list(read_episodes(pandas.DataFrame({TABLE}).convert_dtypes())))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == str(EPISODES)


@pytest.mark.parametrize("seed", range(6))
def test_rows_are_grouped_and_sorted_by_step(read_lines, seed):
    rng = random.Random(seed)
    rows = []
    expected = {}
    for episode_id in rng.sample(range(100), 12):
        n_steps = rng.choice([0, 1, 2, 15])
        observations = rng.choices("xyz", k=n_steps + (n_steps == 0 or rng.random() < 0.5))
        episode = Episode(observations, rng.choices([0, 2, 3], k=n_steps), rng.choices([0.0, 1.5], k=n_steps), False)
        steps = [step / 2 if seed % 2 else step for step in sorted(rng.sample(range(-50, 50), len(observations)))]
        rows += zip(
            [episode_id] * len(observations),
            steps,
            observations,
            [*episode.actions, ""],
            [*episode.rewards, ""],
            strict=False,
        )
        expected[episode_id] = episode
    if seed > 1:
        rng.shuffle(rows)
    episodes = read_lines(HEADER, *(",".join(map(str, row)) for row in rows))
    assert list(episodes) == [expected[episode_id] for episode_id in dict.fromkeys(row[0] for row in rows)]
    assert not episodes.has_termination_flags


def test_file_order_is_used_without_step_column(read_lines):
    episodes = read_lines("episode,action,reward", "9,c,1", "1,b,2", "9,a,3")
    assert [episode.actions for episode in episodes] == [["c", "a"], ["b"]]
    assert episodes.observation_labels.labels == (None,)


@pytest.mark.parametrize(
    "steps",
    [
        ["9", "10", "100"],
        ["-1.5", "2", "1e3"],
        ["1700000000000000001", "1700000000000000002", "1700000000000000003"],
        ["step 9", "step 10", "step 11"],
        ["t-9", "t-10", "t-11"],
        ["2023-12-31", "2024-01-01", "2024-01-01 00:00:01"],
        ["2024-01-01T09:00:00.5", "2024-01-01T09:00:01", "2024-01-01T10:00:00"],
        ["2024-01-01T12:00:00+05:00", "2024-01-01T08:00:00Z", "2024-01-01T07:00:00-03:00"],
        ["31/01/2024", "01/02/2024", "02/02/2024"],
        ["1/31/2024 9:00 AM", "1/31/2024 1:00 PM", "2/1/2024 8:00 AM"],
        ["01/03/2024", "02/03/2024", "03/03/2024"],
        ["31.12.2023", "01.02.2024", "02.03.2024"],
        ["31 Jan 2024", "1 February 2024", "2 Apr 2024"],
        ["9:59", "10:00:00", "10:00:01"],
    ],
)
def test_step_formats_sort_chronologically(read_lines, steps):
    assert read_lines(HEADER, *(f"e,{steps[index]},x,{index},0" for index in (1, 2, 0)))[0].actions == [0, 1, 2]


def test_column_lists_form_compound_values(read_lines):
    episodes = read_lines(
        "who,block,day,hour,row,colour,arm,force,pay",
        "1,1,2,1,0,red,l,1,5",
        "1,2,1,1,1,red,r,1,6",
        "1,1,1,9,2,blue,l,2,7",
        "1,1,2,2,3,blue,,,",
        episode=["who", "block"],
        step=["day", "hour"],
        observation=["row", "colour"],
        action=["arm", "force"],
        reward="Pay",
    )
    assert list(episodes) == [
        Episode([(2, "blue"), (0, "red"), (3, "blue")], [("l", 2), ("l", 1)], [7.0, 5.0], False),
        Episode([(1, "red")], [("r", 1)], [6.0], False),
    ]


@pytest.mark.parametrize(
    ("flags", "terminated"),
    [
        (["false", "true", ""], True),
        (["0", "0", "1"], True),
        (["No", " YES ", "yes"], True),
        (["1.0", "1.0", "1.0"], True),
        (["True", "True", ""], True),
        (["FALSE", "no", "0"], False),
        (["", "", ""], False),
    ],
)
def test_termination_flag_formats_are_parsed(read_lines, flags, terminated):
    rows = [f"{row},{flag}" for row, flag in zip(["e,0,x,a,1", "e,1,x,a,1", "e,2,y,,"], flags, strict=True)]
    episodes = read_lines(HEADER + ",terminated", *rows, "f,0,x,a,1,0")
    assert episodes.terminated.tolist() == [terminated, False]
    assert episodes.has_termination_flags


@pytest.mark.parametrize("final_row", ["e,1,y,,", "e,1,y", "e,1,y,NA,NA", "e,1,y,None,nan", "e,1,y, , "])
def test_final_observation_row_accepts_null_tokens(read_lines, final_row):
    assert list(read_lines(HEADER, "e,0,x,3,1", final_row)) == [Episode(["x", "y"], [3], [1.0], False)]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["007", "7"], ["007", "7"]),
        (["NA", "None", "null", "nan", "1"], ["NA", "None", "null", "nan", "1"]),
        (["1", "1.0", " 1 ", "0.5", "-2"], [1, 1, 1, 0.5, -2]),
        (["9007199254740993", "9007199254740992"], [2**53 + 1, 2**53]),
        (["\uff11", "1", "\u22122"], [1, 1, -2]),
        (["TRUE", "false"], [True, False]),
        (["a", "A", "'a'", "'7'"], ["a", "A", "'a'", "'7'"]),
        (["caf\u00e9", "cafe\u0301"], ["caf\u00e9"] * 2),
        (['"1,1"', '"1,2"'], ["1,1", "1,2"]),
    ],
)
def test_cells_parse_to_typed_labels(read_lines, cells, labels):
    episodes = read_lines(HEADER, *(f"e,{t},{cell},{cell},0" for t, cell in enumerate(cells)))
    assert repr(episodes[0].observations) == repr(episodes[0].actions) == repr(labels)
    assert len(episodes.action_labels) == len(set(labels))


def test_comma_separated_pairs_are_not_parsed_as_decimals(read_lines):
    assert read_lines("episode;action;reward", "e;1,1;0", "e;1,10;0")[0].actions == ["1,1", "1,10"]


def test_episode_ids_are_normalized(read_lines):
    assert read_lines("episode,action,reward", "7,a,0", " 7,a,0", "007,a,0", "7.0,a,0").lengths.tolist() == [3, 1]
    assert read_lines("episode,action,reward", "7,a,0", "\uff17,a,0").lengths.tolist() == [2]
    assert read_lines("episode,action,reward", "EU,a,0", "NA,a,0").lengths.tolist() == [1, 1]


def test_text_among_integer_ids_requires_episode_keyword(read_lines):
    lines = "episode,action,reward", "about 1,a,0", "1,a,0", "2,a,0"
    with pytest.raises(InputError, match=r"line 2: column 'episode' holds 'about 1' among integer IDs.*episode="):
        read_lines(*lines)
    assert len(read_lines(*lines, episode="episode")) == 3


def test_apostrophe_escapes_number_in_text_column(read_lines):
    assert read_lines("episode,action,reward", "e,'1,0", "e,'2,0", "e,stop,0")[0].actions == ["1", "2", "stop"]


def test_type_inference_uses_all_rows(read_lines):
    row_count = 100_000
    lines = (f"{t // 10},{t % 10},{t % 3},{t % 2},1" for t in range(row_count))
    episodes = read_lines(HEADER, *lines, "last,0.5,0.5,jump,0.25", episode="episode")
    assert episodes[-1] == Episode([0.5], ["jump"], [0.25], False)
    assert episodes[-2] == Episode([t % 3 for t in range(row_count - 10, row_count)], ["0", "1"] * 5, [1.0] * 10, False)
    assert episodes.lengths.tolist() == [10] * (row_count // 10) + [1]


@pytest.mark.parametrize("label_count", [3, 199, 5000])
def test_chunked_string_column_is_factorized(label_count):
    observations = [f"room {k}" for k in np.random.default_rng(0).integers(label_count, size=30_000)]
    actions = [None if t % 7 == 6 else "go" for t in range(len(observations))]
    frame = pl.DataFrame({"episode": np.arange(len(observations)) // 7, "observation": observations, "action": actions})
    frame = frame.with_columns(reward=pl.col("action").str.len_chars(), step=pl.int_range(pl.len()))
    episodes = read_episodes(pl.concat([frame[:1], frame[1:700], frame[700:10_000], frame[10_000:]]))
    assert [episode.observations for episode in episodes] == [
        observations[t : t + 7] for t in range(0, len(observations), 7)
    ]


class TestBins:
    HEADER = "episode,speed,gear,light,action,reward"
    ROWS = tuple(f"e,{t + 0.5},{t % 4},red,a,0" for t in range(200))
    OBSERVATION_COLUMNS = ("speed", "gear", "light")

    def test_continuous_column_without_bins_raises(self, read_lines):
        with pytest.raises(InputError, match=r"column 'speed' looks continuous.*bins="):
            read_lines(self.HEADER, *self.ROWS, "e,NA,1,red,a,0", observation=self.OBSERVATION_COLUMNS)
        with pytest.raises(InputError, match="column 'observation' looks continuous"):
            read_episodes(pd.DataFrame({"episode": 0, "observation": np.arange(50) / 7, "action": 1, "reward": 0}))

    @pytest.mark.parametrize("convert", [pl.DataFrame, pd.DataFrame])
    def test_vector_column_is_binned_per_component(self, convert):
        vectors = [np.array([t + 0.5, t % 2]) for t in range(200)]
        frame = convert({"episode": 0, "observation": vectors, "action": 1, "reward": 0})
        with pytest.raises(InputError, match="part 0 of column 'observation' looks continuous"):
            read_episodes(frame)
        assert read_episodes(frame, bins=2)[0].observations[99:101] == [("[-inf, 100)", 1), ("[100, inf)", 0)]

    def test_vectors_formatted_as_text_raise(self, read_lines):
        with pytest.raises(InputError, match=r"continuous vectors.*bins="):
            read_lines(HEADER, *(f"e,{t},[{t}.5 0.25],a,0" for t in range(200)))

    def test_integer_bins_applies_to_fractional_columns(self, read_lines):
        episodes = read_lines(self.HEADER, *self.ROWS, observation=self.OBSERVATION_COLUMNS, bins=2)
        assert episodes[0].observations == [
            ("[-inf, 100)" if t < 100 else "[100, inf)", t % 4, "red") for t in range(200)
        ]
        assert episodes.observation_labels[episodes.observation_labels.encode_label((1e6, 1, "red"))][0] == "[100, inf)"

    def test_bins_mapping_applies_to_named_columns(self, read_lines):
        episodes = read_lines(self.HEADER, *self.ROWS, observation="gear", bins={"Gear": 2})
        assert episodes[0].observations[:4] == ["[-inf, 1.5)"] * 2 + ["[1.5, inf)"] * 2

    @pytest.mark.parametrize(
        ("bins", "message"),
        [
            (1, "bins must be"),
            ({"speed": 0}, r"bins\['speed'\] must be"),
            ({"reward": 2}, "only observation columns"),
            ({"pace": 2}, "no such column"),
            ({"speed": 2, "light": 2}, "line 2 .*'light' holds 'red'"),
        ],
    )
    def test_invalid_bins_raise(self, read_lines, bins, message):
        with pytest.raises(InputError, match=message):
            read_lines(self.HEADER, *self.ROWS, observation=self.OBSERVATION_COLUMNS, bins=bins)


@pytest.mark.parametrize(
    ("column", "cells", "message"),
    [
        ("reward", [1.0, math.nan, 0.0, 1.0, None], r"row 1 \(episode a\): the reward is NaN"),
        ("reward", [datetime(2024, 1, 1)] * 5, "not a number"),
        ("action", [None, 0, 3, 2, None], r"row 0 \(episode b\): the action is NaN or missing"),
        ("action", [None] * 5, "the action is NaN or missing"),
        ("observation", ["y", "x", "x", None, "z"], r"row 3 \(episode a\): the observation is NaN or missing"),
        ("episode", [0.0, 1.0, math.nan, 1.0, 0.0], "row 2: column 'episode' is blank"),
        ("step", [1, 1, 2, None, 3], "row 3 .* needs a step"),
        ("terminated", [0, 2, 0, 0, 0], "row 1 .* not true or false"),
    ],
)
@pytest.mark.parametrize("convert", [pl.DataFrame, pd.DataFrame])
def test_invalid_frame_value_reports_row(convert, column, cells, message):
    with pytest.raises(InputError, match=message):
        read_episodes(convert(TABLE | {column: cells}))


@requires_shared_data
class TestPublicLogs:
    def test_lazy_frame_with_computed_reward_is_read(self):
        frame = pl.scan_csv(LOG_DIRECTORY / "data_experiment.csv")
        episodes = read_episodes(
            frame.with_columns(reward=pl.when(accuracy=1).then("f_cor").otherwise("f_inc")),
            episode=["participant", "block_label"],
            step="trial_block",
            observation=["cor_option", "inc_option"],
            action="accuracy",
        )
        assert (len(episodes), episodes.n_steps, len(episodes.observation_labels)) == (81, 6464, 4)
        assert episodes.returns().sum() / 6464 == pytest.approx(48.062809)

    def test_unnamed_index_column_is_ignored(self):
        episodes = read_episodes(
            LOG_DIRECTORY / "data_experiment.csv",
            episode=["participant", "block_label"],
            step="trial_block",
            action="accuracy",
            reward="accuracy",
        )
        assert (len(episodes), episodes.n_steps, episodes.returns().sum()) == (81, 6464, 5266)

    def test_single_episode_files_match_csv_module(self):
        n_steps = 0
        for path in (LOG_DIRECTORY / "two-step-magic-carpet").iterdir():
            rows = list(csv.DictReader(path.read_text().splitlines()))
            (episode,) = read_episodes(path, episode=[], step="trial", observation="final_state", action="choice2")
            assert episode.actions == [int(row["choice2"]) for row in rows]
            assert episode.rewards == [float(row["reward"]) for row in rows]
            n_steps += len(episode.actions)
        assert n_steps == 4934
