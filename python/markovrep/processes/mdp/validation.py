"""Validation and normalization of transition rows, for MDPs that fail the core's fast check."""

import numpy as np

from markovrep.errors import InputError
from markovrep.processes.mdp.name_table import NameTable
from markovrep.support.arrays import Array, Bools, Codes, Floats, Ints, compute_offsets, sum_by_group

ROW_SUM_TOLERANCE = 1e-5  # allows for rounding in text files and in single precision
MIN_TERMINATION_PROBABILITY = 2e-12


class TransitionRowError(InputError):
    """An error in one state-action pair. A file reader can map `row` to a line number."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


def is_nearly_one(sums: Array | np.float64) -> Bools:
    """Test whether `sums` are within `ROW_SUM_TOLERANCE` of 1, allowing for the rounding error of the summation."""
    is_close: Bools = np.abs(sums - 1) <= ROW_SUM_TOLERANCE * (1 + 1e-9)
    return is_close


def normalize_transition_rows(
    offsets: Ints, successors: Codes, probabilities: Floats, *, rewards: Floats, names: NameTable, must_sum_to_one: bool
) -> tuple[Ints, Codes, Floats]:
    """Drop zero entries and the rows of unavailable actions, and renormalize the rows that sum to nearly 1."""
    n_actions = rewards.shape[1]
    row_rewards = rewards.ravel()

    def raise_if_invalid(is_invalid: Bools, template: str, values: Array, entry_rows: Array | None = None) -> None:
        """Report the first invalid row, or the first invalid entry if `entry_rows` is given."""
        if is_invalid.any():
            index = int(np.argmax(is_invalid))
            row = index if entry_rows is None else int(entry_rows[index])
            pair = names.format_state_action(*divmod(row, n_actions))
            raise TransitionRowError(template.format(pair=pair, value=values[index], tolerance=ROW_SUM_TOLERANCE), row)

    raise_if_invalid(
        ~(row_rewards < np.inf),
        "the reward of {pair} is {value}; expected a finite number, or -inf for an unavailable action",
        row_rewards,
    )
    available = row_rewards > -np.inf
    has_action = available.reshape(rewards.shape).any(1)
    if not has_action.all():
        state = int(np.argmin(has_action))
        raise TransitionRowError(
            f"state {names.get_state_name(state)!r} has no action that is available; "
            "if it is terminal, add a self-loop with reward 0",
            state * n_actions,
        )
    rows = np.repeat(np.arange(rewards.size, dtype=np.int32), np.diff(offsets))
    is_retained = available[rows] & (probabilities != 0)
    rows = rows[is_retained]
    successors = successors[is_retained]
    probabilities = probabilities[is_retained]
    raise_if_invalid(~(probabilities > 0), "a transition of {pair} has the probability {value}", probabilities, rows)

    row_sums = sum_by_group(rows, probabilities, rewards.size)
    is_stochastic = available & (must_sum_to_one | (row_sums > 1 - MIN_TERMINATION_PROBABILITY))
    raise_if_invalid(
        is_stochastic & (row_sums == 0),
        "{pair} has no transition. Set its reward to -inf if it is unavailable, or pass may_end=True if it terminates",
        row_sums,
    )
    raise_if_invalid(
        is_stochastic & ~is_nearly_one(row_sums),
        "the transitions of {pair} sum to {value:.10g}; expected 1 within {tolerance}",
        row_sums,
    )
    row_lengths = np.bincount(rows, minlength=rewards.size)
    return compute_offsets(row_lengths), successors, probabilities / np.where(is_stochastic, row_sums, 1)[rows]
