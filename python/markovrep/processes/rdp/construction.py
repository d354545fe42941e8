"""Construction of an RDP from a successor function, from tables, or by unrolling another RDP."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markovrep.errors import InputError
from markovrep.processes.process import SUM_TOLERANCE, InitialOutcome, Outcome, OutcomeTable, Process, check_horizon
from markovrep.processes.rdp.model import RDP
from markovrep.processes.state_index import END, END_CODE, StateIndex
from markovrep.support import checks
from markovrep.support.arrays import Bools, Floats, compute_offsets
from markovrep.symbols import Alphabet, Label, to_builtin_label


def explore_process(
    starts: Iterable[InitialOutcome],
    step: Callable[[Any, Any], Iterable[Outcome]],
    actions: Iterable[Label],
    horizon: int | None,
    max_states: int,
) -> Process:
    """Enumerate the states reachable within `horizon` steps by breadth-first search."""
    horizon = check_horizon(horizon)
    state_index = StateIndex(max_states)
    actions = Alphabet.from_user_labels("actions", actions)

    def encode_targets(outcomes: list[Outcome]) -> list[Outcome]:
        return [(p, state_index[target], observation, reward) for p, target, observation, reward in outcomes]

    initial_row = encode_targets(_check_starts(starts))
    # No action is taken in a state first reached at the horizon, so its rows are placeholders.
    placeholder_row: list[Outcome] = [(1.0, END_CODE, initial_row[0][2], 0.0)]
    rows = []
    depth = 0
    next_layer_start = len(state_index.states)
    for index, state in enumerate(state_index.states):
        if index == next_layer_start:
            depth += 1
            next_layer_start = len(state_index.states)
        for action in actions:
            if depth == horizon:
                rows.append(placeholder_row)
            else:
                rows.append(encode_targets(_check_outcomes(step(state, action), state, action)))
    rows.append(initial_row)

    probabilities, targets, observation_labels, rewards = zip(*chain.from_iterable(rows), strict=True)
    observations = Alphabet.from_unordered_labels(observation_labels)
    return Process(
        states=Alphabet(tuple(state_index.states)),
        actions=actions,
        observations=observations,
        outcomes=OutcomeTable(
            row_offsets=compute_offsets(np.array([len(row) for row in rows])),
            probabilities=np.array(probabilities, np.float64),
            targets=np.array(targets, np.int32),
            observations=observations.encode_labels(observation_labels),
            rewards=np.array(rewards, np.float64),
        ),
        exploration_depth=depth if depth == horizon else None,
    )


def build_rdp_from_tables(
    transitions: ArrayLike,
    observations: ArrayLike,
    rewards: ArrayLike,
    reward_values: ArrayLike,
    *,
    first_observations: ArrayLike,
    first_states: ArrayLike,
    horizon: int | None,
) -> RDP:
    transitions = checks.check_array("transitions", transitions)
    first_states = checks.check_array("first_states", first_states)
    observations = checks.check_array("observations", observations, np.float64)
    rewards = checks.check_array("rewards", rewards, np.float64)
    reward_values = checks.check_array("reward_values", reward_values, np.float64)
    first_observations = checks.check_array("first_observations", first_observations, np.float64)
    if (
        transitions.ndim != 3
        or reward_values.ndim != 1
        or 0 in transitions.shape
        or observations.shape != transitions.shape
        or rewards.shape != (*transitions.shape[:2], len(reward_values))
        or not first_observations.shape == first_states.shape == transitions.shape[2:]
    ):
        tables = (transitions, observations, rewards, reward_values, first_observations, first_states)
        raise InputError(
            "expected transitions and observations (Q, A, O), rewards (Q, A, R), reward_values (R,), and "
            f"first_observations and first_states (O,); got {', '.join(str(table.shape) for table in tables)}"
        )
    n_states, n_actions, _ = transitions.shape
    for name, table in (("transitions", transitions), ("first_states", first_states)):
        if table.dtype.kind not in "iu" or ((table < 0) | (table >= n_states)).any():
            raise InputError(f"{name} must hold state indices from 0 to {n_states - 1}")
    # The product of two unnormalized marginals can sum to 1, so each is validated separately.
    available = np.asarray(observations.any(2))
    _validate_distributions("observations", observations, available)
    _validate_distributions("rewards", rewards, available)

    joint = observations[..., :, None] * np.where(available[..., None], rewards, 0)[..., None, :]
    support = np.nonzero(joint)
    states, actions, observation_codes, reward_codes = support
    initial_observations = np.flatnonzero(first_observations)
    row_lengths = np.bincount(states * n_actions + actions, minlength=n_states * n_actions)
    targets = np.concatenate([transitions[states, actions, observation_codes], first_states[initial_observations]])
    outcomes = OutcomeTable(
        row_offsets=compute_offsets(np.append(row_lengths, len(initial_observations))),
        probabilities=np.concatenate([joint[support], first_observations[initial_observations]]),
        targets=targets.astype(np.int32),
        observations=np.concatenate([observation_codes, initial_observations]).astype(np.int32),
        rewards=np.concatenate([reward_values[reward_codes], np.zeros(len(initial_observations))]),
    )
    state_labels, action_labels, observation_labels = (Alphabet(tuple(range(size))) for size in transitions.shape)
    return RDP(state_labels, action_labels, observation_labels, outcomes, horizon)


def unroll_rdp(rdp: RDP) -> RDP:
    def list_outcomes(timed_state: tuple[int, int], action: Label) -> list[Outcome]:
        step, state = timed_state
        return [
            (probability, END if target is END else (step + 1, target), observation, reward)
            for probability, target, observation, reward in rdp.outcomes_of(state, action)
        ]

    starts = [(probability, (0, state), observation) for probability, state, observation in rdp.starts()]
    unrolled = RDP.explore(starts, list_outcomes, rdp.actions, rdp.resolve_finite_horizon())
    return replace(unrolled, exploration_depth=None, trusted=True)  # its states at the horizon are terminal


def _check_starts(starts: Iterable[InitialOutcome]) -> list[Outcome]:
    if isinstance(starts, Iterable):
        starts = list(starts)
    try:
        outcomes = _parse_outcomes((probability, state, observation, 0.0) for probability, state, observation in starts)
    except (TypeError, ValueError) as error:
        raise InputError(f"starts must list (probability, hashable state, observation): {error}") from None
    if not outcomes or any(state is END for _, state, _, _ in outcomes):
        raise InputError("starts must list at least one state, and not END")
    return outcomes


def _check_outcomes(results: Iterable[Outcome], state: Hashable, action: Label) -> list[Outcome]:
    if isinstance(results, Iterable):
        results = list(results)  # outside the `try`, so that a generator's exceptions propagate unchanged
    try:
        outcomes = _parse_outcomes(results)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"the outcomes of state {state!r}, action {action!r} must list "
            f"(probability, hashable next state, observation, reward): {error}"
        ) from None
    if results and not outcomes:
        raise InputError(
            f"the outcomes of state {state!r}, action {action!r} sum to 0; return [] if the action is unavailable"
        )
    return outcomes


def _parse_outcomes(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """Convert to built-in types and drop zero probabilities. Raise `TypeError` or `ValueError` on malformed input."""
    parsed = [
        (float(probability), target, to_builtin_label(observation), float(reward))
        for probability, target, observation, reward in outcomes
        if probability != 0
    ]
    hash(tuple(parsed))  # raises TypeError for an unhashable state
    return parsed


def _validate_distributions(name: str, distributions: Floats, available: Bools) -> None:
    tolerance = SUM_TOLERANCE / 2  # so that the product of two valid marginals is valid too
    is_valid = (distributions >= 0).all(2) & (np.abs(np.abs(distributions).sum(2) - 1) <= tolerance)
    if (available & ~is_valid).any():
        state, action = np.argwhere(available & ~is_valid)[0]
        raise InputError(
            f"the {name} of state {state}, action {action} are {distributions[state, action]}; "
            f"expected probabilities that sum to 1 within {tolerance}"
        )
