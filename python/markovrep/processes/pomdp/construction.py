"""Construction of a POMDP from arrays, from functions, or from an RDP."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sized
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from markovrep.errors import InputError, LimitError
from markovrep.processes.mdp.construction import build_mdp_from_outcomes, enumerate_outcomes
from markovrep.processes.mdp.model import MDP
from markovrep.processes.mdp.validation import ROW_SUM_TOLERANCE, TransitionRowError, is_nearly_one
from markovrep.processes.pomdp.model import POMDP
from markovrep.processes.process import OutcomeTable, Process
from markovrep.processes.rdp.model import RDP
from markovrep.processes.state_index import END, END_CODE
from markovrep.support import checks
from markovrep.support.arrays import (
    Array,
    Floats,
    compute_offsets,
    concatenate_ranges,
    expand_row_lengths,
    factorize_rows,
    sum_by_group,
)
from markovrep.symbols import Alphabet, Label, to_builtin_label

MAX_POMDP_OUTCOMES = 50_000_000
MIN_OUTCOME_PROBABILITY = 1e-290  # must not underflow when the core multiplies it by an entry of a uniform belief


class LatentTransitions(NamedTuple):
    """Transitions of the hidden state, sorted by row `state * n_actions + action`. Each row sums to 1."""

    rows: Array
    targets: Array
    probabilities: Floats
    rewards: Floats

    @classmethod
    def from_mdp(cls, mdp: MDP) -> LatentTransitions:
        rows = mdp.compute_entry_rows()
        return cls(rows, mdp.successors, mdp.probabilities, mdp.rewards.ravel()[rows])


def validate_sensor_size(n_actions: int, n_states: int, n_observations: int) -> None:
    if n_actions * n_states * n_observations > MAX_POMDP_OUTCOMES:
        raise LimitError(
            f"{n_states:,} states by {n_actions:,} actions by {n_observations:,} observations "
            f"exceed the limit of {MAX_POMDP_OUTCOMES:,} sensor entries"
        )


def assemble_pomdp(
    transitions: LatentTransitions,
    sensor: Floats,
    initial: Floats,
    observed_start: bool,
    names: tuple[Alphabet, Alphabet, Alphabet],
) -> POMDP:
    """Expand each transition into one outcome per possible observation of its target.

    `sensor` is (A, S, O), or (1, S, O) if it is independent of the action. `names` is (states, actions, observations).
    """
    states, actions, observations = names
    n_pairs = len(states) * len(actions)
    sensor = _normalize_sensor(sensor, states, actions)
    sensor_support = np.nonzero(sensor)
    sensor_offsets = compute_offsets(np.count_nonzero(sensor, 2).ravel())
    sensor_rows = transitions.rows % len(actions) % len(sensor) * len(states) + transitions.targets
    initial_states = np.flatnonzero(initial)
    n_initial = len(initial_states)
    if observed_start:
        sensor_rows = np.append(sensor_rows, initial_states)
    outcome_counts = np.diff(sensor_offsets)[sensor_rows]
    if outcome_counts.sum() > MAX_POMDP_OUTCOMES:
        raise LimitError(
            f"the transitions and the sensor have {outcome_counts.sum():,} joint outcomes, "
            f"more than {MAX_POMDP_OUTCOMES:,}"
        )
    sensor_entries = concatenate_ranges(sensor_offsets[sensor_rows], outcome_counts)
    observation_codes = sensor_support[2][sensor_entries]
    probabilities = sensor[sensor_support][sensor_entries]
    if not observed_start:
        outcome_counts = np.append(outcome_counts, np.ones_like(initial_states))
        probabilities = np.append(probabilities, np.ones(n_initial))
        observation_codes = np.append(observation_codes, np.full(n_initial, len(observations)))
        observations = Alphabet((*observations, _choose_start_label(observations)))

    rows = np.append(transitions.rows, np.full(n_initial, n_pairs))
    probabilities *= np.append(transitions.probabilities, initial[initial_states]).repeat(outcome_counts)
    is_retained = probabilities > MIN_OUTCOME_PROBABILITY
    transition_indices = expand_row_lengths(outcome_counts)[is_retained]
    outcomes = OutcomeTable(
        row_offsets=compute_offsets(np.bincount(rows[transition_indices], minlength=n_pairs + 1)),
        probabilities=probabilities[is_retained],
        targets=np.append(transitions.targets, initial_states).astype(np.int32)[transition_indices],
        observations=observation_codes[is_retained].astype(np.int32),
        rewards=np.append(transitions.rewards, np.zeros(n_initial))[transition_indices],
    )
    joint = Process(states, actions, observations, outcomes)
    return POMDP(joint, np.broadcast_to(sensor, (len(actions), *sensor.shape[1:])))


def build_pomdp_from_arrays(
    transitions: Any,
    sensor: ArrayLike,
    rewards: ArrayLike,
    initial: Any,
    *,
    reward_values: ArrayLike | None,
    observed_start: bool,
    states: Iterable[Label] | None,
    actions: Iterable[Label] | None,
    observations: Iterable[Label] | None,
) -> POMDP:
    sensor = checks.check_array("sensor", sensor, np.float64)
    rewards = checks.check_array("rewards", rewards, np.float64)
    if sensor.ndim not in (2, 3) or 0 in sensor.shape or rewards.ndim != (2 if reward_values is None else 3):
        raise InputError(
            "expected a sensor (S, O) or (A, S, O), and rewards (S, A) or, with reward_values, (S, A, R); "
            f"got {sensor.shape} and {rewards.shape}"
        )
    sensors = sensor[None] if sensor.ndim == 2 else sensor
    n_states, n_actions = rewards.shape[:2]
    states = _build_alphabet("states", states, n_states)
    actions = _build_alphabet("actions", actions, n_actions)
    observations = _build_alphabet("observations", observations, sensors.shape[2])
    if isinstance(transitions, Sized) and len(transitions) != n_actions:
        raise InputError(
            f"expected transitions (A, S, S) and rewards (S, A) with equal A; got {len(transitions)} and {n_actions}"
        )
    mean_rewards = rewards if reward_values is None else np.zeros((n_states, n_actions))
    mdp = MDP.from_arrays(transitions, mean_rewards, initial, layout="pymdptoolbox", states=states, actions=actions)
    if sensors.shape[:2] not in ((1, n_states), (n_actions, n_states)):
        raise InputError(f"sensor must have shape ({n_states}, O) or ({n_actions}, {n_states}, O); got {sensor.shape}")
    if observed_start and (sensors != sensors[0]).any():
        raise InputError("observed_start=True requires a sensor that is independent of the action")
    latent_transitions = LatentTransitions.from_mdp(mdp)
    if reward_values is not None:
        reward_values = checks.check_array("reward_values", reward_values, np.float64)
        latent_transitions = _expand_reward_distributions(latent_transitions, rewards, reward_values, mdp)
    names = (states, actions, observations)
    return assemble_pomdp(latent_transitions, sensors, mdp.initial, observed_start=observed_start, names=names)


def explore_pomdp(
    start: Hashable | Mapping[Any, float],
    step: Callable[[Any, Any], Iterable[tuple[float, Hashable, float]]],
    observe: Callable[[Any], Label | Mapping[Any, float]],
    actions: Iterable[Label],
    max_states: int,
) -> POMDP:
    outcomes = enumerate_outcomes(start, step, actions, max_states)
    mdp = build_mdp_from_outcomes(*outcomes)  # validates the distributions
    counts, probabilities, targets, rewards, initial, _ = outcomes
    is_possible = probabilities > 0
    if ((targets == END_CODE) & is_possible).any():
        raise InputError(f"a POMDP has no {END}; use an absorbing state with reward 0")
    distributions: list[Any] = [
        result if isinstance(result, Mapping) else {to_builtin_label(result): 1} for result in map(observe, mdp.states)
    ]
    observations = Alphabet.from_unordered_labels(
        to_builtin_label(label) for distribution in distributions for label in distribution
    )
    validate_sensor_size(1, mdp.n_states, len(observations))
    sensor = np.zeros((1, mdp.n_states, len(observations)))
    for state, distribution in enumerate(distributions):
        values = checks.check_array("the probabilities from observe", list(distribution.values()), float)
        sensor[0, state, observations.encode_labels(distribution)] = values
    rows = expand_row_lengths(counts.ravel())
    probabilities = probabilities / sum_by_group(rows, probabilities, counts.size)[rows]
    transitions = LatentTransitions(
        rows[is_possible], targets[is_possible], probabilities[is_possible], rewards[is_possible]
    )
    names = (Alphabet(tuple(mdp.states)), Alphabet(tuple(mdp.actions)), observations)
    return assemble_pomdp(transitions, sensor, initial, observed_start=True, names=names)


def convert_rdp_to_pomdp(rdp: RDP) -> POMDP:
    """Return the POMDP whose hidden states are the distinct pairs of RDP state and last observation."""
    outcomes = rdp.outcomes
    n_actions = rdp.n_actions
    representatives, hidden_targets = factorize_rows(outcomes.targets, outcomes.observations)
    n_hidden = len(representatives)
    rdp_states = outcomes.targets[representatives].astype(np.int64)
    observation_codes = outcomes.observations[representatives]
    validate_sensor_size(1, n_hidden, len(rdp.observations))

    n_absorbing = int(np.count_nonzero(rdp_states == END_CODE))  # these sort first
    loop_rows = np.arange(n_absorbing * n_actions)
    n_loops = len(loop_rows)
    rdp_rows = (rdp_states[n_absorbing:, None] * n_actions + np.arange(n_actions)).ravel()
    entries, row_lengths = outcomes.get_row_entries(rdp_rows)
    transitions = LatentTransitions(
        rows=np.append(loop_rows, np.repeat(n_loops + np.arange(len(rdp_rows)), row_lengths)),
        targets=np.append(loop_rows // n_actions, hidden_targets[entries]),
        probabilities=np.append(np.ones(n_loops), outcomes.probabilities[entries]),
        rewards=np.append(np.zeros(n_loops), outcomes.rewards[entries]),
    )
    sensor = (observation_codes[:, None] == np.arange(len(rdp.observations)))[None].astype(np.float64)
    initial_entries = outcomes.initial_entries
    initial = sum_by_group(hidden_targets[initial_entries], outcomes.probabilities[initial_entries], n_hidden)
    state_names = tuple(
        (END if state == END_CODE else rdp.states[state], rdp.observations[observation])
        for state, observation in zip(rdp_states.tolist(), observation_codes.tolist(), strict=True)
    )
    names = (Alphabet(state_names), rdp.actions, rdp.observations)
    pomdp = assemble_pomdp(transitions, sensor, initial, observed_start=True, names=names)
    return POMDP(pomdp.joint, pomdp.sensor, horizon=rdp.horizon)


def _build_alphabet(name: str, labels: Iterable[Label] | None, size: int) -> Alphabet:
    return Alphabet(tuple(range(size))) if labels is None else Alphabet.from_user_labels(name, labels, size)


def _normalize_sensor(sensor: Floats, states: Alphabet, actions: Alphabet) -> Floats:
    sums = sensor.sum(2)
    is_invalid = ~is_nearly_one(sums) | (sensor < 0).any(2)
    if is_invalid.any():
        action, state = np.argwhere(is_invalid)[0]
        action_clause = f" after action {actions[action]!r}" if len(sensor) == len(actions) else ""
        raise TransitionRowError(
            f"the observations in state {states[state]!r}{action_clause} sum to {sums[action, state]:.10g}; "
            f"expected probabilities that sum to 1 within {ROW_SUM_TOLERANCE}",
            int(state * len(actions) + action),
        )
    normalized: Floats = sensor / sums[..., None]
    return normalized


def _expand_reward_distributions(
    transitions: LatentTransitions, distributions: Floats, reward_values: Floats, mdp: MDP
) -> LatentTransitions:
    """Split each transition into one per possible reward. `distributions` is (S, A, R)."""
    if reward_values.shape != distributions.shape[2:] or not np.isfinite(reward_values).all():
        raise InputError(f"reward_values must be {distributions.shape[2]} finite numbers; got {reward_values}")
    is_invalid = ~is_nearly_one(distributions.sum(2)) | (distributions < 0).any(2)
    if is_invalid.any():
        state, action = np.argwhere(is_invalid)[0]
        raise InputError(
            f"the reward distribution of {mdp.names.format_state_action(state, action)} is "
            f"{distributions[state, action]}; expected probabilities that sum to 1"
        )
    normalized = distributions / distributions.sum(2, keepdims=True)
    reward_probabilities = normalized.reshape(-1, len(reward_values))[transitions.rows]
    indices, reward_codes = np.nonzero(reward_probabilities)
    return LatentTransitions(
        rows=transitions.rows[indices],
        targets=transitions.targets[indices],
        probabilities=transitions.probabilities[indices] * reward_probabilities[indices, reward_codes],
        rewards=reward_values[reward_codes],
    )


def _choose_start_label(observations: Alphabet) -> Label:
    """Return an unused label of the same type as `observations`, so that a log's observation column has one type."""
    if all(isinstance(label, int) for label in observations):
        return min(-1, *(label - 1 for label in observations if isinstance(label, int)))
    label = "start"
    while observations.encode_label(label) >= 0:
        label += "_"
    return label
