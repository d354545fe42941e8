"""Indexing, truncating and summarizing episodes."""

import numpy as np
import pytest

from markovrep.episodes import Episode, Episodes, Summary
from markovrep.errors import InputError

LOG = Episodes.from_steps(
    [
        [("x", 0, 1), ("y", 2, 2), ("y", 2, 4), ("z",)],
        [("w",)],
        [("x", 3, -1)],
        [("y", 0, 0), ("x", 0, 8)],
    ],
    terminated=[True, False, True, False],
)
DECODED_EPISODES = list(LOG)


@pytest.mark.parametrize(
    ("index", "expected_indices"),
    [
        (slice(1, 3), [1, 2]),
        (slice(None, None, -2), [3, 1]),
        (slice(0), []),
        ([], []),
        ([2, 0, 2], [2, 0, 2]),
        (np.array([True, False, False, True]), [0, 3]),
    ],
)
def test_indexing_selects_episodes_and_drops_unused_labels(index, expected_indices):
    subset = LOG[index]
    expected = [DECODED_EPISODES[episode_index] for episode_index in expected_indices]
    assert list(subset) == expected
    assert set(subset.action_labels) == {action for episode in expected for action in episode.actions}
    assert set(subset.observation_labels) == {label for episode in expected for label in episode.observations}


def test_integer_index_returns_one_episode():
    assert LOG[-2] == LOG[np.int64(2)] == Episode(["x"], [3], [-1.0], True)
    with pytest.raises(IndexError):
        LOG[4]


@pytest.mark.parametrize(("horizon", "discount"), [(None, 1), (2, 1), (0, 1), (9, 0.5), (None, 0)])
def test_returns_match_discounted_reward_sums(horizon, discount):
    expected = [
        sum(reward * discount**t for t, reward in enumerate(episode.rewards[:horizon])) for episode in DECODED_EPISODES
    ]
    assert LOG.returns(horizon, discount).tolist() == expected


@pytest.mark.parametrize("n_steps", range(5))
def test_shortened_episode_is_truncated_not_terminated(n_steps):
    assert list(LOG.truncate(n_steps)) == [
        Episode(
            episode.observations[: n_steps + 1],
            episode.actions[:n_steps],
            episode.rewards[:n_steps],
            episode.terminated and len(episode.actions) <= n_steps,
        )
        for episode in DECODED_EPISODES
    ]


def test_split_is_a_seeded_partition():
    episodes = Episodes.from_arrays(None, np.zeros((40, 1), int), np.arange(40)[:, None])
    first, second = (part.returns().tolist() for part in episodes.split(0.25, seed=1))
    assert len(first) == 10
    assert sorted(first + second) == list(range(40))
    assert first == episodes.split(0.25, seed=1)[0].returns().tolist()
    assert first != episodes.split(0.25, seed=2)[0].returns().tolist()


def test_summary_and_repr_report_counts():
    assert LOG.summary() == Summary(4, 6, 0, 3, 2, 4, 3, 6, -1.0, 8.0, 3.5)
    assert str(LOG.summary()).startswith("4 episodes of length 0 to 3 (6 steps; 2 terminated)")
    assert repr(LOG) == "Episodes(4 episodes, 6 steps, 4 observations, 3 actions)"


def test_episodes_are_immutable():
    terminated = np.array([True])
    episodes = Episodes.from_arrays(None, [[0]], [[1]], terminated=terminated)
    terminated[0] = False
    assert episodes[0].terminated
    with pytest.raises(ValueError, match="read-only"):
        episodes.steps[0] = 9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LOG.split(1.5), "share must be"),
        (lambda: LOG.truncate(-1), "n_steps must be"),
        (lambda: LOG.returns(discount=2), "discount must be"),
        (lambda: LOG[1:2].summary(), "no episode has a step"),
    ],
)
def test_invalid_arguments_raise_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call()
