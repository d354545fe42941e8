"""Conversion of padded arrays and of step lists to `Episodes`."""

from collections.abc import Iterable, Sequence, Sized
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markovrep.episodes.encoding import EpisodeLayout, encode_episodes, format_step_location
from markovrep.episodes.episodes import Episodes
from markovrep.errors import InputError
from markovrep.support import checks
from markovrep.support.arrays import Array, Bools, Floats, Ints, compute_offsets
from markovrep.symbols.columns import MAX_BINS, Column


def convert_arrays_to_episodes(
    observations: ArrayLike | None,
    actions: ArrayLike,
    rewards: ArrayLike,
    lengths: ArrayLike | None,
    terminated: ArrayLike | None,
    bins: int | None,
) -> Episodes:
    actions = _to_rectangular_array("actions", actions)
    rewards = _to_rectangular_array("rewards", rewards)
    n_episodes, horizon = actions.shape[:2]
    if rewards.shape != (n_episodes, horizon):
        raise InputError(f"rewards have shape {rewards.shape} but actions have {actions.shape}; both must be (N, H)")
    observation_width = horizon + 1
    if observations is not None:
        observations = _to_rectangular_array("observations", observations)
        observation_width = observations.shape[1]
        if len(observations) != n_episodes or observation_width not in (max(horizon, 1), horizon + 1):
            raise InputError(
                f"observations have shape {observations.shape}; with actions of shape {actions.shape} they must be "
                f"({n_episodes}, {horizon + 1}), or ({n_episodes}, {horizon}) without the final observation"
            )
    lengths = _check_lengths(lengths, n_episodes, horizon)
    episode_indices = np.arange(n_episodes)
    layout = EpisodeLayout(
        first_observation_rows=episode_indices * observation_width,
        first_step_rows=episode_indices * horizon,
        offsets=compute_offsets(lengths),
        has_final_observation=(observation_width > horizon) | (lengths == 0),
    )
    observation_column = None
    if observations is not None:
        observation_column = _encode_observations(observations.reshape(-1, *observations.shape[2:]), layout, bins)
    if actions.ndim == 2:
        action_column = Column.from_array(actions)
    else:
        action_column = Column.from_columns([Column.from_array(field) for field in np.moveaxis(actions, 2, 0)])
    return encode_episodes(
        observations=observation_column,
        actions=action_column,
        rewards=_convert_rewards(rewards.ravel(), layout),
        layout=layout,
        terminated=_check_termination_flags(terminated, n_episodes),
    )


def convert_steps_to_episodes(
    episodes: Iterable[Iterable[Sequence[Any]]], terminated: ArrayLike | None, bins: int | None
) -> Episodes:
    if not isinstance(episodes, Iterable):
        raise InputError(f"expected a list of episodes, each a list of steps; got {type(episodes).__name__}")
    observations: list[Any] = []
    actions = []
    rewards = []
    lengths = []
    has_final_observation = []
    for episode_index, episode in enumerate(episodes):
        steps = list(episode) if isinstance(episode, Iterable) else []
        if not steps:
            raise InputError(f"episode {episode_index} is not a list of steps; it needs at least a first observation")
        last_index = len(steps) - 1
        for step_index, step in enumerate(steps):
            n_fields = len(step) if isinstance(step, tuple | list) else 0
            if n_fields == 3:
                actions.append(step[1])
                rewards.append(step[2])
            elif n_fields != 1 or step_index != last_index:
                raise InputError(
                    f"{format_step_location(episode_index, step_index)}: expected (observation, action, reward), "
                    f"or (observation,) at the end; got {step!r}"
                )
            observations.append(step[0])
        ends_with_observation = len(steps[-1]) == 1
        has_final_observation.append(ends_with_observation)
        lengths.append(len(steps) - ends_with_observation)
    step_counts = np.array(lengths, np.int64)
    final_observation_mask = np.array(has_final_observation, np.bool_)
    offsets = compute_offsets(step_counts)
    layout = EpisodeLayout(
        first_observation_rows=compute_offsets(step_counts + final_observation_mask)[:-1],
        first_step_rows=offsets[:-1],
        offsets=offsets,
        has_final_observation=final_observation_mask,
    )
    is_bandit = all(observation is None for observation in observations)
    return encode_episodes(
        observations=None if is_bandit else _encode_observations(np.fromiter(observations, object), layout, bins),
        actions=Column.from_objects(actions),
        rewards=_convert_rewards(np.fromiter(rewards, object), layout),
        layout=layout,
        terminated=_check_termination_flags(terminated, len(lengths)),
    )


def _encode_observations(values: Array, layout: EpisodeLayout, bins: int | None) -> Column:
    n_bins = None if bins is None else checks.check_integer("bins", bins, 2, MAX_BINS)
    return Column.from_observations("the observation", values, cache(layout.compute_observation_rows), n_bins)


def _to_rectangular_array(name: str, values: ArrayLike) -> Array:
    try:
        array = np.asarray(values)
        if array.dtype.kind in "US" and not isinstance(values, np.ndarray):
            array = np.array(values, object)  # NumPy would turn numbers among strings into strings
    except ValueError:
        array = None
    if array is None or (array.ndim == 1 and array.dtype == object and array.size and np.ndim(array[0])):
        raise InputError(
            f"{name} are ragged: {_describe_length_mismatch(values)}. "
            "Pad them and pass lengths=, or use Episodes.from_steps"
        )
    if array.ndim and len(array) == 0:
        raise InputError("the log is empty: it has no episodes")
    if array.ndim not in (2, 3) or 0 in array.shape[2:]:
        raise InputError(f"{name} must have a row per episode and a column per step; got shape {array.shape}")
    return array


def _describe_length_mismatch(rows: Any) -> str:
    sizes = [len(row) if isinstance(row, Sized) else 1 for row in rows]
    for episode, size in enumerate(sizes):
        if size != sizes[0]:
            return f"episode {episode} has {size} and episode 0 has {sizes[0]}"
    return "their entries differ in size"


def _convert_rewards(rewards: Array, layout: EpisodeLayout) -> Floats:
    """Convert `rewards` to floats. `None` becomes NaN, which `encode_episodes` rejects unless it is padding."""
    if rewards.dtype.kind in "biuf":
        return np.ascontiguousarray(rewards, np.float64)
    converted = np.empty(len(rewards))
    for index, reward in enumerate(rewards.tolist()):
        try:
            if reward is None:
                converted[index] = np.nan
            else:
                converted[index] = float(reward.item() if type(reward) is np.ndarray else reward)
        except TypeError, ValueError, OverflowError, RuntimeError:  # a multi-element tensor raises RuntimeError
            episode = int(np.searchsorted(layout.first_step_rows, index, side="right")) - 1
            location = format_step_location(episode, index - layout.first_step_rows[episode])
            raise InputError(f"{location}: rewards must be numbers; got {reward!r}") from None
    return converted


def _to_per_episode_array(name: str, values: ArrayLike) -> Array:
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"{name} must hold one value per episode, not one per step") from None


def _check_lengths(lengths: ArrayLike | None, n_episodes: int, horizon: int) -> Ints:
    if lengths is None:
        return np.full(n_episodes, horizon, np.int64)
    lengths = _to_per_episode_array("lengths", lengths)
    if lengths.shape != (n_episodes,) or lengths.dtype.kind not in "iuf":
        raise InputError(f"lengths must hold one number per episode, {n_episodes} in total; got shape {lengths.shape}")
    is_valid = (lengths >= 0) & (lengths <= horizon) & (lengths == np.round(lengths))
    if not is_valid.all():
        episode = int(np.argmin(is_valid))
        raise InputError(
            f"episode {episode} has length {lengths[episode]}; lengths must be integers from 0 to {horizon}"
        )
    return lengths.astype(np.int64)


def _check_termination_flags(terminated: ArrayLike | None, n_episodes: int) -> Bools | None:
    if terminated is None:
        return None
    flags = _to_per_episode_array("terminated", terminated)
    if flags.shape not in ((), (n_episodes,)) or not ((flags == 0) | (flags == 1)).all():
        raise InputError(f"terminated must hold one boolean per episode, {n_episodes} in total; got {flags!r}")
    return np.broadcast_to(flags, n_episodes).astype(np.bool_)
