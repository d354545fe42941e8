"""Episodes from arrays, lists of steps and data frames."""

import inspect
import math

import numpy as np
import pytest

from markovrep.episodes import UNSEEN, Episode, Episodes
from markovrep.errors import InputError
from markovrep.logs import read


@pytest.mark.parametrize("dtype", [np.int8, np.uint64, np.float32, object])
def test_from_arrays_preserves_each_row(dtype):
    rng = np.random.default_rng(0)
    observations = rng.integers(5, size=(30, 7))
    actions = rng.choice([0, 2, 3], size=(30, 6))
    rewards = rng.normal(size=(30, 6))
    lengths = rng.integers(7, size=30)
    terminated = rng.random(30) < 0.5
    episodes = Episodes.from_arrays(observations.astype(dtype), actions.astype(dtype), rewards, lengths, terminated)
    assert list(episodes) == [
        Episode(
            observations[index, : length + 1].tolist(),
            actions[index, :length].tolist(),
            rewards[index, :length].tolist(),
            terminated[index],
        )
        for index, length in enumerate(lengths)
    ]
    assert episodes.action_labels.labels == (0, 2, 3)
    assert episodes.n_steps == sum(lengths)


def test_long_log_preserves_continuous_rewards():
    rng = np.random.default_rng(0)
    observations = rng.integers(9, size=(2, 80_001))
    actions = rng.integers(9, size=(2, 80_000))
    rewards = rng.random((2, 80_000))
    episode = Episodes.from_arrays(observations, actions, rewards)[1]
    assert episode == Episode(observations[1].tolist(), actions[1].tolist(), rewards[1].tolist(), False)


def test_padding_is_ignored():
    episodes = Episodes.from_arrays([[1, 2, math.nan]], [["a", None]], [[5, math.nan]], lengths=[1])
    assert list(episodes) == [Episode([1, 2], ["a"], [5.0], False)]
    assert (episodes.observation_labels.labels, episodes.action_labels.labels) == ((1, 2), ("a",))


def test_missing_final_observation_is_encoded_as_sentinel():
    episodes = Episodes.from_arrays([["x", "y"]], [[0, 1]], [[1, 2]])
    assert list(episodes) == [Episode(["x", "y"], [0, 1], [1.0, 2.0], False)]
    assert episodes.last_observations.tolist() == [UNSEEN]
    assert episodes.returns().tolist() == [3]


def test_bandit_observations_are_none():
    from_arrays = Episodes.from_arrays(None, [[4]], [[1]])
    from_steps = Episodes.from_steps([[(None, 4, 1)]])
    assert list(from_arrays) == list(from_steps) == [Episode([None, None], [4], [1.0], False)]


def test_third_axis_creates_tuple_labels():
    episodes = Episodes.from_arrays([[[0, "a"], [1, "b"]]], [[[2, 3]]], [[1]])
    assert list(episodes) == [Episode([(0, "a"), (1, "b")], [(2, 3)], [1.0], False)]


def test_from_steps_accepts_any_length_and_label_type():
    punctuated_label = 'a, b/c|d:<x> "e"'
    episodes = Episodes.from_steps(
        [[("x",)], [(7, punctuated_label, 1)], [("7", (1, 2), 0)] * 500 + [("x",)]], [0, 1, 0]
    )
    assert list(episodes) == [
        Episode(["x"], [], [], False),
        Episode([7], [punctuated_label], [1.0], True),
        Episode(["7"] * 500 + ["x"], [(1, 2)] * 500, [0.0] * 500, False),
    ]


def test_has_termination_flags_only_if_terminated_is_passed():
    assert not Episodes.from_steps([[("x",)]]).has_termination_flags
    assert Episodes.from_steps([[("x",)]], terminated=False).has_termination_flags


def test_continuous_observations_require_bins():
    observations = np.arange(200).reshape(2, 100) + 0.5
    with pytest.raises(InputError, match="looks continuous"):
        Episodes.from_arrays(observations, np.zeros((2, 99)), np.zeros((2, 99)))
    episodes = Episodes.from_arrays(observations, np.zeros((2, 99)), np.zeros((2, 99)), bins=2)
    assert [set(episode.observations) for episode in episodes] == [{"[-inf, 100)"}, {"[100, inf)"}]


def test_continuous_observations_are_detected_despite_padding():
    observations = [[t + 0.5 for t in range(100)] + [None]]
    with pytest.raises(InputError, match="looks continuous"):
        Episodes.from_arrays(observations, np.zeros((1, 100)), np.zeros((1, 100)), lengths=[99])


def test_labels_mixed_with_floats_keep_exact_values():
    labels = [None, 2**60 + 1, 0.5]
    assert Episodes.from_steps([[(label, 0, 0) for label in labels]])[0].observations == labels


def test_tuple_observations_are_binned_per_field():
    episodes = Episodes.from_steps([[((t + 0.5, "red"), 0, 0) for t in range(4)]], bins=2)
    assert episodes[0].observations == [("[-inf, 2)", "red")] * 2 + [("[2, inf)", "red")] * 2


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"rewards": [[0, 0], [math.nan, 0]]}, "episode 1, step 0: the reward is NaN"),
        ({"rewards": [[0, -math.inf], [0, 0]]}, "episode 0, step 1: the reward is infinite"),
        ({"rewards": [[0, "x"], [0, 0]]}, "episode 0, step 1: rewards must be numbers; got 'x'"),
        ({"rewards": [[0], [0]]}, "rewards have shape"),
        ({"actions": [[0, 0], [0, None]]}, "episode 1, step 1: the action is NaN or missing"),
        ({"actions": [[0, 0], [0]]}, "actions are ragged: episode 1 has 1 and episode 0 has 2"),
        ({"actions": [0, 0]}, "a row per episode"),
        ({"actions": []}, "the log is empty"),
        ({"observations": [[0, 0, 0], [math.nan, 0, 0]]}, "episode 1, step 0: the observation is NaN"),
        ({"observations": [[0, 0, math.nan], [0, 0, 0]]}, "episode 0, step 2: the observation is NaN"),
        ({"observations": [[0] * 4] * 2}, "observations have shape"),
        ({"lengths": [1, 3]}, "episode 1 has length 3"),
        ({"lengths": [1]}, "one number per episode"),
        ({"terminated": [[0, 1], [1]]}, "one value per episode"),
        ({"terminated": [0, 2]}, "one boolean per episode"),
    ],
)
def test_invalid_arrays_raise_input_error(overrides, message):
    arrays = {"observations": [[0] * 3] * 2, "actions": [[0] * 2] * 2, "rewards": [[0] * 2] * 2}
    with pytest.raises(InputError, match=message):
        Episodes.from_arrays(**arrays | overrides)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([], "the log is empty"),
        (None, "expected a list of episodes"),
        ([[("x", 0, [1, 2])]], "episode 0, step 0: rewards must be numbers"),
        ([[]], "episode 0 is not a list of steps"),
        ([[("x",), ("y", 0, 1)]], "episode 0, step 0: expected"),
        ([[("x", 0, 1), ("y", 0, None)]], "episode 0, step 1: the reward is NaN or missing"),
        ([[("x", set(), 1)]], "a label must be"),
    ],
)
def test_invalid_steps_raise_input_error(steps, message):
    with pytest.raises(InputError, match=message):
        Episodes.from_steps(steps)


def test_from_frame_forwards_every_read_episodes_keyword_except_encoding(monkeypatch):
    names = inspect.signature(read.read_episodes).parameters.keys() - {"source", "encoding"}
    keywords = {name: object() for name in names}
    monkeypatch.setattr(read, "read_episodes", lambda source, **options: (source, options))
    assert Episodes.from_frame("frame", **keywords) == ("frame", keywords)
