"""Validation and dictionary encoding of flat columns as `Episodes`, for every data source."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from markovrep import _core
from markovrep.episodes.episodes import MAX_STEPS, UNSEEN, Episodes, StepTable
from markovrep.errors import InputError, LimitError
from markovrep.support.arrays import Array, Bools, Codes, Floats, Ints, concatenate_ranges
from markovrep.support.execution import resolve_thread_count
from markovrep.symbols import Alphabet, Label
from markovrep.symbols.columns import Column

MAX_REWARD_MAGNITUDE = 1e100  # squares and long sums must stay finite
CHUNK_SIZE = 1 << 16

LocationFormatter = Callable[[int, int], str]


def format_step_location(episode: int, step: int) -> str:
    return f"episode {episode}, step {step}"


@dataclass(frozen=True)
class EpisodeLayout:
    """The rows of each episode in the flat columns. All arrays but `offsets` have one entry per episode."""

    first_observation_rows: Ints
    first_step_rows: Ints
    offsets: Ints
    has_final_observation: Bools  # whether an observation follows the last action

    def compute_observation_rows(self) -> Ints:
        return concatenate_ranges(self.first_observation_rows, np.diff(self.offsets) + self.has_final_observation)


def encode_episodes(
    observations: Column | None,
    actions: Column,
    rewards: Floats,
    layout: EpisodeLayout,
    terminated: Bools | None,
    format_location: LocationFormatter = format_step_location,
) -> Episodes:
    """Validate the columns and encode them as `Episodes`.

    `observations` is `None` for a bandit. The last argument formats an (episode, step) location for error messages.
    """
    n_episodes = len(layout.has_final_observation)
    if n_episodes == 0:
        raise InputError("the log is empty: it has no episodes")
    if layout.offsets[-1] > MAX_STEPS:
        raise LimitError(f"the log has {layout.offsets[-1]:,} steps; the limit is {MAX_STEPS:,}")
    if observations is None:
        observations = Column.from_keys(np.zeros(np.diff(layout.offsets).max() + 1, np.int32), [None])
        layout = replace(
            layout,
            first_observation_rows=np.zeros(n_episodes, np.int64),
            has_final_observation=np.ones(n_episodes, np.bool_),
        )
    steps, first_observations, table_actions, table_rewards, table_observations, action_keys, observation_keys = (
        _core.encode_steps(observations.keys, actions.keys, rewards, layout, resolve_thread_count())
    )
    action_labels = actions.decode_keys(action_keys)
    observation_labels = observations.decode_keys(observation_keys)

    def reject_rows(is_invalid_row: Array, message: str, step_offset: int = 0) -> None:
        """Raise at the first step whose row of the step table is invalid."""
        if is_invalid_row.any():
            index = int(np.argmax(is_invalid_row[steps]))
            episode = int(np.searchsorted(layout.offsets, index, side="right")) - 1
            step = index - int(layout.offsets[episode]) + step_offset
            raise InputError(f"{format_location(episode, step)}: {message}")

    # With continuous rewards the table has one row per step, so it is searched only if it contains an invalid value.
    if (
        not -MAX_REWARD_MAGNITUDE
        <= table_rewards.min(initial=0)
        <= table_rewards.max(initial=0)
        <= MAX_REWARD_MAGNITUDE
    ):
        reject_rows(np.isnan(table_rewards), "the reward is NaN or missing")
        reject_rows(
            np.abs(table_rewards) > MAX_REWARD_MAGNITUDE,
            f"the reward is infinite, or larger than {MAX_REWARD_MAGNITUDE}",
        )
    is_missing_action = np.array([label is None or _is_nan(label) for label in action_labels], np.bool_)
    if is_missing_action.any():
        reject_rows(is_missing_action[table_actions], "the action is NaN or missing")
    is_nan_observation = np.array([*map(_is_nan, observation_labels), False])  # the last entry is for UNSEEN
    if is_nan_observation.any():
        starts_with_nan = is_nan_observation[first_observations]
        if starts_with_nan.any():
            raise InputError(
                f"{format_location(int(np.argmax(starts_with_nan)), 0)}: the observation is NaN or missing"
            )
        reject_rows(is_nan_observation[table_observations], "the observation is NaN or missing", step_offset=1)

    action_alphabet, action_codes = _build_alphabet(action_labels, actions, "action")
    observation_alphabet, observation_codes = _build_alphabet(observation_labels, observations, "observation")
    return Episodes(
        offsets=layout.offsets,
        first_observations=observation_codes[first_observations],
        terminated=np.zeros(n_episodes, np.bool_) if terminated is None else terminated,
        steps=steps,
        table=StepTable(
            actions=_remap_codes(table_actions, action_codes),
            rewards=table_rewards,
            observations=_remap_codes(table_observations, observation_codes),
        ),
        observation_labels=observation_alphabet,
        action_labels=action_alphabet,
        has_termination_flags=terminated is not None,
    )


def _build_alphabet(labels: list[Label], column: Column, role: str) -> tuple[Alphabet, Codes]:
    """Return the sorted alphabet, and the code of each of the `labels` followed by `UNSEEN`, which index -1 selects."""
    alphabet = Alphabet.from_unordered_labels(labels, column.bins, _get_column_names(labels, column, role))
    code_by_label = dict(zip(alphabet, range(len(alphabet)), strict=True))
    return alphabet, np.array([*map(code_by_label.__getitem__, labels), UNSEEN], np.int32)


def _get_column_names(labels: list[Label], column: Column, role: str) -> tuple[str, ...]:
    """Return the name of each field.

    Unnamed fields are named as in `Episodes.write`, so that a mapping is never matched by its key order.
    """
    if column.field_names or column.name is not None:
        return column.field_names or (str(column.name),)
    lengths = {len(label) if isinstance(label, tuple) else 0 for label in labels}
    return tuple(f"{role}_{index}" for index in range(lengths.pop())) if len(lengths) == 1 else ()


def _remap_codes(codes: Codes, new_codes: Codes) -> Codes:
    """Compute `new_codes[codes]` in place, in chunks that fit the CPU cache."""
    for start in range(0, len(codes), CHUNK_SIZE):
        codes[start : start + CHUNK_SIZE] = new_codes.take(codes[start : start + CHUNK_SIZE])
    return codes


def _is_nan(label: Label) -> bool:
    if isinstance(label, tuple):
        return any(map(_is_nan, label))
    return isinstance(label, float) and label != label
