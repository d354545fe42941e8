"""Processes with a joint distribution of next state, observation and reward for each state-action pair."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from markovrep.errors import InputError
from markovrep.processes.mdp.model import MDP
from markovrep.processes.mdp.name_table import NameTable
from markovrep.processes.state_index import END, END_CODE
from markovrep.support import checks
from markovrep.support.arrays import (
    Bools,
    Codes,
    Floats,
    Ints,
    compute_offsets,
    expand_csr_offsets,
    freeze_arrays,
    select_csr_rows,
    sum_by_group,
)
from markovrep.symbols import Alphabet, Label

MAX_HORIZON = 2**31 - 1  # so that n_episodes * horizon fits the core's integers
SUM_TOLERANCE = 1e-9

InitialOutcome = tuple[float, Hashable, Label]
Outcome = tuple[float, Hashable, Label, float]


@dataclass(frozen=True, eq=False)
class OutcomeTable:
    """Outcomes in compressed sparse row form.

    Row `state * n_actions + action` is empty if the action is unavailable. The last row holds the initial outcomes.
    """

    row_offsets: Ints
    probabilities: Floats
    targets: Codes
    observations: Codes
    rewards: Floats

    def __post_init__(self) -> None:
        freeze_arrays(self)

    @cached_property
    def rows(self) -> Ints:
        """The row index of each outcome."""
        rows = expand_csr_offsets(self.row_offsets)
        rows.flags.writeable = False
        return rows

    @property
    def n_transitions(self) -> int:
        """The number of outcomes, excluding the initial ones."""
        return int(self.row_offsets[-2])

    @property
    def initial_entries(self) -> slice:
        """The indices of the initial outcomes."""
        return slice(self.n_transitions, None)

    def get_row_entries(self, rows: Ints) -> tuple[Ints, Ints]:
        """Return the indices of the outcomes in `rows`, and the length of each row."""
        return select_csr_rows(self.row_offsets, rows)


@dataclass(frozen=True, eq=False, repr=False)
class Process:
    """The representation common to RDPs and POMDPs. In an RDP, the observation and reward determine the next state."""

    states: Alphabet
    actions: Alphabet
    observations: Alphabet
    outcomes: OutcomeTable
    exploration_depth: int | None = field(default=None, kw_only=True)  # set if states at this depth are unexplored

    def validate_distributions(self) -> None:
        """Validate the outcomes of every state-action pair, and the initial outcomes.

        Raises:
            InputError: If a probability is not positive, a reward is not finite, a distribution does not sum to 1
                within 1e-9, or a state has no available action.
        """
        outcomes = self.outcomes
        is_invalid = ~(outcomes.probabilities > 0) | ~np.isfinite(outcomes.rewards)
        if is_invalid.any():
            index = int(np.argmax(is_invalid))
            raise InputError(
                f"the outcomes of {self._format_row(int(outcomes.rows[index]))} need positive probabilities and finite "
                f"rewards; got probability {outcomes.probabilities[index]} and reward {outcomes.rewards[index]}"
            )
        row_sums = sum_by_group(outcomes.rows, outcomes.probabilities, self.n_states * self.n_actions + 1)
        is_unnormalized = np.append(self.available, True) & ~(np.abs(row_sums - 1) <= SUM_TOLERANCE)
        if is_unnormalized.any():
            row = int(np.argmax(is_unnormalized))
            raise InputError(
                f"the outcomes of {self._format_row(row)} sum to {row_sums[row]}; expected 1 within {SUM_TOLERANCE}"
            )
        has_action = self.available.any(1)
        if not has_action.all():
            raise InputError(f"state {self.states[int(np.argmin(has_action))]!r} has no action that is available")

    @property
    def n_states(self) -> int:
        """The number of states, S."""
        return len(self.states)

    @property
    def n_actions(self) -> int:
        """The number of actions, A."""
        return len(self.actions)

    @cached_property
    def available(self) -> Bools:
        """The (S, A) mask of available actions."""
        available = (np.diff(self.outcomes.row_offsets[:-1]) > 0).reshape(self.n_states, self.n_actions)
        available.flags.writeable = False
        return available

    @property
    def initial(self) -> Floats:
        """The initial state distribution, (S,)."""
        outcomes = self.outcomes
        initial = outcomes.initial_entries
        return sum_by_group(outcomes.targets[initial], outcomes.probabilities[initial], self.n_states)

    def starts(self) -> list[tuple[float, int, Label]]:
        """Return the initial outcomes, as `(probability, state index, observation)`."""
        return [outcome[:3] for outcome in self._decode_row(self.n_states * self.n_actions)]

    def outcomes_of(self, state: int, action: Label) -> list[tuple[float, Any, Label, float]]:
        """List the outcomes of a state-action pair.

        Args:
            state: An index into `states`.
            action: An action label.

        Returns:
            Tuples `(probability, next state index or END, observation, reward)`; none if the action is unavailable.

        Raises:
            InputError: If `state` is out of range or `action` is unknown.
        """
        action_code = self.actions.encode_label(action)
        if action_code < 0:
            raise InputError(f"{action!r} is not one of the actions {self.actions.labels}")
        state = checks.check_integer("state", state, 0, self.n_states - 1)
        return self._decode_row(state * self.n_actions + action_code)

    def to_mdp(self) -> MDP:
        """Return the associated MDP (Definition 6.3): the same states, fully observed, with mean rewards."""
        outcomes = self.outcomes
        transitions = slice(outcomes.n_transitions)
        targets = outcomes.targets[transitions]
        probabilities = outcomes.probabilities[transitions]
        weighted_rewards = probabilities * outcomes.rewards[transitions]
        mean_rewards = sum_by_group(outcomes.rows[transitions], weighted_rewards, self.available.size)
        is_continuing = targets != END_CODE
        return MDP(
            row_offsets=compute_offsets(is_continuing)[outcomes.row_offsets[:-1]],
            successors=targets[is_continuing],
            probabilities=probabilities[is_continuing],
            rewards=np.where(self.available, mean_rewards.reshape(self.available.shape), -np.inf),
            initial=self.initial,
            names=NameTable(self.states, self.actions),
            exploration_depth=self.exploration_depth,
        )

    def _decode_row(self, row: int) -> list[tuple[float, Any, Label, float]]:
        outcomes = self.outcomes
        return [
            (
                float(outcomes.probabilities[index]),
                END if outcomes.targets[index] == END_CODE else int(outcomes.targets[index]),
                self.observations[outcomes.observations[index]],
                float(outcomes.rewards[index]),
            )
            for index in range(outcomes.row_offsets[row], outcomes.row_offsets[row + 1])
        ]

    def _format_row(self, row: int) -> str:
        state, action = divmod(row, self.n_actions)
        if state == self.n_states:
            return "the initial distribution"
        return f"state {self.states[state]!r}, action {self.actions[action]!r}"


def check_horizon(horizon: int | None) -> int | None:
    return None if horizon is None else checks.check_integer("horizon", horizon, 1, MAX_HORIZON)


def resolve_horizon(process_horizon: int | None, requested_horizon: int | None) -> int | None:
    """Return `requested_horizon`, which must not exceed `process_horizon` and defaults to it."""
    if requested_horizon is None:
        return process_horizon
    return checks.check_integer("horizon", requested_horizon, 1, process_horizon or MAX_HORIZON)


def resolve_common_horizon(first: int | None, second: int | None, requested_horizon: int | None) -> int | None:
    """Return `requested_horizon`, which must not exceed the shorter of two processes' horizons and defaults to it."""
    horizons = [resolve_horizon(horizon, requested_horizon) for horizon in (first, second)]
    return min(filter(None, horizons), default=None)
