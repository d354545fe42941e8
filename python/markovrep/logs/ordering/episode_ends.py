"""Episode boundaries and termination: final-observation rows, end flags and time limits."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from markovrep.errors import InputError
from markovrep.logs.ordering.rows import EpisodeRows
from markovrep.logs.parsing import cells
from markovrep.logs.schema.columns import LogColumns
from markovrep.support.arrays import Bools, Ints


@dataclass(frozen=True)
class EndRules:
    """How to interpret the flags of a log.

    Attributes:
        time_limit: The maximum episode length. A termination flag on that step means truncation.
        is_done_flag: The termination column was found under a name, such as `done`, that may include truncation.
        splits_at_flags: No column identifies the episodes, so each flag ends one.
        is_one_step: Each decision is an episode.
        grouping: What the rows are grouped by before `splits_at_flags` applies. "default_file" is "file" when the
            caller did not pass `episode`, and "table" is `episode=[]`.
    """

    time_limit: int | None = None
    is_done_flag: bool = False
    splits_at_flags: bool = False
    is_one_step: bool = False
    grouping: Literal["none", "table", "file", "default_file"] = "none"

    def is_ambiguous(self, columns: LogColumns) -> bool:
        return self.is_done_flag and self.time_limit is None and not columns.truncated


def find_final_observation_rows(rows: EpisodeRows, candidates: Ints) -> Bools:
    """Return whether each of the rows `candidates` has neither an action nor a reward."""
    is_final = np.ones(len(candidates), np.bool_)
    for name in (*rows.columns.reward, *rows.columns.action):
        if is_final.any():
            is_final[is_final] = cells.is_missing_value(rows.frame[name].gather(candidates[is_final])).to_numpy()
    return is_final


def find_episode_starts(rows: EpisodeRows, rules: EndRules) -> Ints:
    """Return the rows that follow the end of an episode. Each depends only on itself and on the previous row."""
    is_final = find_final_observation_rows(rows, np.arange(len(rows.frame)))
    is_flagged = np.full(len(rows.frame), rules.is_one_step)
    is_flagged[_find_flagged_rows(rows)] = True
    return np.flatnonzero(is_final[:-1] | (is_flagged[:-1] & ~is_final[1:])) + 1


def split_episodes(rows: EpisodeRows, rules: EndRules) -> EpisodeRows:
    """Split each group of `rows` after every flag and every final-observation row."""
    starts = find_episode_starts(rows, rules)
    if not rules.is_one_step and rules.grouping != "none":
        starts = _exclude_episode_level_flags(rows, starts, rules)
    return replace(rows, bounds=np.union1d(rows.bounds, starts))


def validate_file_ends(rows: EpisodeRows, file_bounds: Ints) -> None:
    """Raise `InputError` if a file of several episodes ends without a flag, since the next file may continue it."""
    has_several_episodes = np.diff(np.searchsorted(rows.bounds, file_bounds)) > 1
    last_rows = file_bounds[1:][has_several_episodes] - 1
    is_closed = np.isin(last_rows, _find_flagged_rows(rows)) | find_final_observation_rows(rows, last_rows)
    has_next_file = rows.get_source_indices(last_rows) < rows.table_row_count - 1
    invalid_rows = last_rows[~is_closed & has_next_file]
    if len(invalid_rows):
        raise InputError(
            f"{rows.format_table_location(invalid_rows[0])}: the file's last episode has no end flag. Pass episode=[] "
            f"if it continues in the next file, or episode={rows.columns.episode[0]!r} if it was truncated"
        )


def compute_terminated(rows: EpisodeRows, has_final_row: Bools, rules: EndRules) -> Bools | None:
    """Return whether each episode terminated, or None if there is no termination column."""
    columns = rows.columns
    lengths = np.diff(rows.bounds) - has_final_row
    if rules.time_limit is not None:
        _validate_time_limit(rows, lengths, rules.time_limit)
    truncated = _find_flagged_episodes(rows, has_final_row, "truncated") if columns.truncated else None
    if not columns.terminated:
        return None
    terminated = _find_flagged_episodes(rows, has_final_row, "terminated")
    if truncated is not None and rules.is_done_flag:
        terminated &= ~truncated
    if rules.time_limit is not None:
        terminated &= lengths < rules.time_limit
    return terminated


def _validate_time_limit(rows: EpisodeRows, lengths: Ints, time_limit: int) -> None:
    is_too_long = lengths > time_limit
    if is_too_long.any():
        episode = int(np.argmax(is_too_long))
        raise InputError(
            f"{rows.format_location(rows.bounds[episode] + time_limit)}: the episode has {lengths[episode]:,} steps, "
            f"but time_limit={time_limit}. Pass the environment's maximum number of steps"
        )


def _find_flagged_episodes(rows: EpisodeRows, has_final_row: Bools, role: str) -> Bools:
    (name,) = getattr(rows.columns, role)
    flagged_rows = cells.find_true_rows(rows.frame[name], rows.format_location)
    last_decisions = rows.bounds[1:] - 1 - has_final_row
    flag_offsets = np.searchsorted(flagged_rows, rows.bounds)  # the number of flags before each episode
    flagged_episodes = np.flatnonzero(np.diff(flag_offsets))
    first_flags = flagged_rows[flag_offsets[flagged_episodes]]
    # A flag before the last decision is valid only if every decision of the episode is flagged.
    early_episodes = flagged_episodes[first_flags < last_decisions[flagged_episodes]]
    flag_counts = np.searchsorted(flagged_rows, last_decisions[early_episodes], "right") - flag_offsets[early_episodes]
    decision_counts = last_decisions[early_episodes] - rows.bounds[early_episodes] + 1
    invalid_episodes = early_episodes[flag_counts < decision_counts]
    if len(invalid_episodes):
        location = rows.format_location(flagged_rows[flag_offsets[invalid_episodes[0]]] + 1)
        raise InputError(
            f"{location}: the episode continues after a step that {name!r} marks as {role}. Assign each episode its "
            f"own ID. If episodes are not interleaved, episode=[] splits the table at the flags; {role}=[] ignores the "
            "column"
        )
    return np.diff(flag_offsets) > 0


def _exclude_episode_level_flags(rows: EpisodeRows, starts: Ints, rules: EndRules) -> Ints:
    """Drop the `starts` in a group whose rows are all flagged. Raise if it could also be several one-step trials."""
    groups = np.searchsorted(rows.bounds, starts, "right") - 1
    start_counts = np.bincount(groups[starts != rows.bounds[groups]], minlength=len(rows.bounds) - 1)
    lengths = np.diff(rows.bounds) - find_final_observation_rows(rows, rows.bounds[1:] - 1)
    is_all_flagged = (start_counts == lengths - 1) & (lengths > 1)
    is_all_flagged &= np.isin(rows.bounds[:-1] + lengths - 1, _find_flagged_rows(rows))
    is_one_episode = rules.grouping == "file" or (rules.grouping == "default_file" and rows.columns.step)
    if is_all_flagged.any() and not is_one_episode:
        location = rows.format_table_location(rows.bounds[np.argmax(is_all_flagged)])
        raise InputError(
            f"{location}: every row has an end flag. Pass time_limit=1 if each row is an episode; otherwise name a "
            "column that identifies the episodes, as in episode='file'"
        )
    remaining_starts: Ints = starts[~is_all_flagged[groups]]
    return remaining_starts


def _find_flagged_rows(rows: EpisodeRows) -> Ints:
    names = (*rows.columns.terminated, *rows.columns.truncated)
    return np.concatenate(
        [np.empty(0, np.int64), *(cells.find_true_rows(rows.frame[name], rows.format_location) for name in names)]
    )
