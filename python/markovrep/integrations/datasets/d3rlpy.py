"""Import and export of d3rlpy datasets."""

import zlib
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from markovrep.episodes import Episodes
from markovrep.episodes.episodes import UNSEEN, LabelIndexing, require_steps
from markovrep.errors import InputError, LimitError
from markovrep.integrations.datasets.columns import (
    build_steps,
    compute_label_indices,
    convert_column_to_labels,
    iter_episode_rows,
)
from markovrep.support.extras import require_library
from markovrep.symbols import Label

MAX_ONE_HOT_ENTRIES = 2**30  # over all observations
PADDING_ACTION = -1  # marks a row that holds only a final observation; unlike an attribute, it survives dump and load
ORIGIN_ATTRIBUTE = "_markovrep_origin"


class _Origin(NamedTuple):
    """The source of an exported episode, whose arrays hold no labels and no terminal observation."""

    episodes: Episodes
    episode_index: int
    checksum: int


def from_d3rlpy(dataset: Any, bins: int | None) -> Episodes:
    """Implement `Episodes.from_d3rlpy`."""
    if not hasattr(dataset, "episodes"):
        raise InputError(f"dataset must be a d3rlpy dataset; got {type(dataset).__name__}")
    original = _find_original_episodes(dataset.episodes)
    if original is not None and bins is None:
        return original
    is_padded = _has_padding_rows(dataset.episodes)
    episode_steps = []
    for episode in dataset.episodes:
        observations = _read_labels(episode.observations)
        actions = _read_labels(episode.actions)
        if is_padded and episode.actions[-1, 0] == PADDING_ACTION:
            actions.pop()
        episode_steps.append(build_steps(observations, actions, episode.rewards))
    return Episodes.from_steps(episode_steps, [bool(episode.terminated) for episode in dataset.episodes], bins=bins)


def _read_labels(column: Any) -> list[Label]:
    """Return one label per row of an array or a sequence of arrays. A row with one element becomes a scalar."""
    if not isinstance(column, np.ndarray):
        return convert_column_to_labels(tuple(column))
    return convert_column_to_labels(column.ravel() if column.size == len(column) else column)


def _find_original_episodes(d3rlpy_episodes: Sequence[Any]) -> Episodes | None:
    """Return the episodes that `to_d3rlpy` exported, if all are from one export and are unmodified."""
    origins: list[Any] = [getattr(episode, ORIGIN_ATTRIBUTE, None) for episode in d3rlpy_episodes]
    for origin, episode in zip(origins, d3rlpy_episodes, strict=True):
        if origin is None or origin.episodes is not origins[0].episodes:
            return None
        if origin.checksum != _compute_checksum(episode):
            return None
    return origins[0].episodes[[origin.episode_index for origin in origins]] if origins else None


def _compute_checksum(episode: Any) -> int:
    return zlib.crc32(b"".join(array.tobytes() for array in (episode.observations, episode.actions, episode.rewards)))


def _has_padding_rows(d3rlpy_episodes: Sequence[Any]) -> bool:
    """Return whether `PADDING_ACTION` marks padding, as opposed to being an action in a dataset from another source."""
    for episode in d3rlpy_episodes:
        if episode.actions.dtype.kind != "i" or episode.actions.shape[1:] != (1,):
            return False
        may_end_in_padding = not episode.terminated and not episode.rewards[-1].any()
        actions = episode.actions[:-1] if may_end_in_padding else episode.actions
        if (actions < 0).any():
            return False
    return True


def to_d3rlpy(episodes: Episodes, observations: LabelIndexing, actions: LabelIndexing) -> Any:
    """Implement `Episodes.to_d3rlpy`."""
    require_library("d3rlpy")
    d3rlpy = import_module("d3rlpy")
    table = require_steps(episodes).table
    observation_indices, width = compute_label_indices("observations", episodes.observation_labels, observations)
    action_indices, n_actions = compute_label_indices("actions", episodes.action_labels, actions)
    if (episodes.n_steps + len(episodes)) * width > MAX_ONE_HOT_ENTRIES:
        raise LimitError(
            f"the one-hot observations of {episodes.n_steps:,} steps with {width:,} values each exceed the limit of "
            f"{MAX_ONE_HOT_ENTRIES:,} entries"
        )
    d3rlpy_episodes = []
    for index, rows in iter_episode_rows(episodes):
        observation_codes = np.append(episodes.first_observations[index], table.observations[rows])
        terminated = bool(episodes.terminated[index])
        # d3rlpy reads only the observation from a truncated episode's last row, so a padding row keeps the last step.
        needs_padding = not terminated and observation_codes[-1] != UNSEEN
        n_rows = len(rows) + 1 if needs_padding else len(rows)
        one_hot = np.zeros((n_rows, width), np.float32)
        one_hot[np.arange(n_rows), observation_indices[observation_codes[:n_rows]]] = 1
        action_column = np.append(action_indices[table.actions[rows]], [PADDING_ACTION])[:n_rows, None]
        reward_column = np.append(table.rewards[rows], [0])[:n_rows, None].astype(np.float32)
        episode = d3rlpy.dataset.Episode(one_hot, action_column, reward_column, terminated)
        vars(episode)[ORIGIN_ATTRIBUTE] = _Origin(episodes, index, _compute_checksum(episode))
        d3rlpy_episodes.append(episode)
    if not any(episode.transition_count for episode in d3rlpy_episodes):
        raise InputError(
            "the d3rlpy dataset would have no transitions: every step is the last of a truncated episode that has no "
            "final observation"
        )
    return d3rlpy.dataset.ReplayBuffer(
        d3rlpy.dataset.InfiniteBuffer(),
        episodes=d3rlpy_episodes,
        action_space=d3rlpy.ActionSpace.DISCRETE,
        action_size=n_actions,
    )
