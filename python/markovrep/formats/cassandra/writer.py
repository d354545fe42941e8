"""Writing Cassandra's `.POMDP` and `.MDP` files, at full precision."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from markovrep.errors import InputError
from markovrep.formats.cassandra.annotations import format_annotation
from markovrep.processes import MDP, POMDP
from markovrep.support.arrays import Array, Floats, factorize_rows, sum_by_group
from markovrep.support.text_files import FilePath, write_text
from markovrep.symbols import Label

IDENTIFIER_PATTERN = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
RESERVED_WORDS = {
    *("discount", "values", "states", "actions", "observations", "start", "T", "O", "R"),
    *("uniform", "identity", "reward", "cost", "include", "exclude", "reset"),
}


def write_pomdp(pomdp: POMDP, path: FilePath) -> None:
    outcomes = pomdp.joint.outcomes
    initial_observations = np.unique(outcomes.observations[outcomes.initial_entries])
    if len(initial_observations) > 1:
        raise InputError(
            "Cassandra's format has no observation before the first action, "
            f"but the POMDP has {len(initial_observations):,} possible initial observations"
        )
    lines = _format_preamble_and_transitions(pomdp.to_mdp(), pomdp.observations.labels)
    if pomdp.horizon is not None:
        lines.insert(0, format_annotation("horizon", pomdp.horizon))
    depends_on_action = (pomdp.sensor != pomdp.sensor[0]).any()
    sensor = pomdp.sensor if depends_on_action else pomdp.sensor[:1]
    actions, states, observations = np.nonzero(sensor)
    lines += _format_entries("O", [actions if depends_on_action else None, states, observations], sensor[sensor > 0])
    lines += _format_pomdp_rewards(pomdp)
    _write_lines(lines, path)


def write_mdp(mdp: MDP, path: FilePath) -> None:
    states, actions = np.indices(mdp.rewards.shape).reshape(2, -1)
    lines = _format_preamble_and_transitions(mdp, observations=())
    lines += _format_entries("R", [actions, states, None], mdp.rewards.ravel())
    _write_lines(lines, path)


def _format_pomdp_rewards(pomdp: POMDP) -> Iterator[str]:
    """Yield one entry per state-action pair with a constant reward, then one per outcome of the other pairs."""
    outcomes = pomdp.joint.outcomes
    rows = outcomes.rows[: outcomes.n_transitions]
    rewards = outcomes.rewards[: outcomes.n_transitions]
    differs_from_first = rewards != rewards[outcomes.row_offsets[rows]]
    is_varying = sum_by_group(rows, differs_from_first, pomdp.n_states * pomdp.n_actions) > 0
    (constant_rows,) = np.nonzero(~is_varying)
    states, actions = np.divmod(constant_rows, pomdp.n_actions)
    yield from _format_entries("R", [actions, states, None, None], rewards[outcomes.row_offsets[constant_rows]])

    (entries,) = np.nonzero(is_varying[rows])
    states, actions = np.divmod(rows[entries], pomdp.n_actions)
    indices: list[Array] = [actions, states, outcomes.targets[entries], outcomes.observations[entries]]
    representatives, inverse = factorize_rows(*indices)
    # Outcomes that differ only in reward get their mean. Averaging the deviations keeps a single reward exact.
    probabilities = outcomes.probabilities[entries]
    base_rewards = rewards[entries][representatives]
    weighted_deviations = probabilities * (rewards[entries] - base_rewards[inverse])
    total_probabilities = sum_by_group(inverse, probabilities, len(representatives))
    mean_deviations = sum_by_group(inverse, weighted_deviations, len(representatives)) / total_probabilities
    yield from _format_entries("R", [column[representatives] for column in indices], base_rewards + mean_deviations)


def _format_preamble_and_transitions(mdp: MDP, observations: Sequence[Label]) -> list[str]:
    """Return the declarations and the `T:` entries. Termination becomes a transition to an added absorbing state."""
    if not mdp.available.all():
        pair = mdp.names.format_state_action(*np.argwhere(~mdp.available)[0])
        raise InputError(f"Cassandra's format cannot represent unavailable actions, such as {pair}")
    states = list(mdp.states)
    initial = mdp.initial
    if mdp.may_end:
        end_name = "the end"
        while end_name in mdp.states:
            end_name += "_"
        states.append(end_name)
        initial = np.append(initial, 0)
    lines = [f"discount: {_format_decimal(1.0 if mdp.discount is None else mdp.discount)}", "values: reward"]
    lines += _format_set("states", states)
    lines += _format_set("actions", mdp.actions)
    if observations:
        lines += _format_set("observations", observations)
    lines += _format_start(initial, is_mdp=not observations)

    rows = mdp.compute_entry_rows()
    representatives, inverse = factorize_rows(rows, mdp.successors)
    sources, actions = np.divmod(rows[representatives], mdp.n_actions)
    # A sum can round to just over 1, which pomdp-solve rejects.
    probabilities = sum_by_group(inverse, mdp.probabilities, len(representatives)).clip(max=1)
    lines += _format_entries("T", [actions, sources, mdp.successors[representatives]], probabilities)
    if mdp.may_end:
        end_state = mdp.n_states
        termination_probabilities = mdp.shortfalls()
        sources, actions = np.nonzero(termination_probabilities)
        successors = np.full(len(sources), end_state)
        lines += _format_entries("T", [actions, sources, successors], termination_probabilities[sources, actions])
        lines.append(f"T: * : {end_state} : {end_state} 1.0")
    return lines


def _format_start(initial: Floats, is_mdp: bool) -> list[str]:
    """Format the initial distribution. For an MDP, pomdp-solve accepts only one state, so others are annotations."""
    if not is_mdp:
        return ["start: " + " ".join(map(_format_decimal, initial.clip(max=1).tolist()))]
    if np.count_nonzero(initial) == 1:
        return [f"start: {np.argmax(initial)}"]
    is_uniform = (initial == initial[0]).all()
    return [] if is_uniform else [format_annotation("start", initial.tolist())]


def _format_set(set_name: str, labels: Sequence[Label]) -> list[str]:
    """Declare the set by names if all are valid identifiers, and otherwise by size, with the labels in annotations."""
    if all(map(_is_identifier, labels)):
        return [f"{set_name}: {' '.join(map(str, labels))}"]
    return [
        f"{set_name}: {len(labels)}",
        *(format_annotation(f"{set_name} {index}", label) for index, label in enumerate(labels) if label != index),
    ]


def _is_identifier(label: Label) -> bool:
    return isinstance(label, str) and IDENTIFIER_PATTERN.fullmatch(label) is not None and label not in RESERVED_WORDS


def _format_entries(keyword: str, indices: list[Array | None], values: Floats) -> Iterator[str]:
    """Yield one line per nonzero value. `indices` has a column per axis, or `None` for a wildcard."""
    is_nonzero = values != 0
    template = f"{keyword}: " + " : ".join("*" if column is None else "{}" for column in indices) + " {}"
    columns = [column[is_nonzero].tolist() for column in indices if column is not None]
    value_texts = map(cache(_format_decimal), values[is_nonzero].tolist())
    return map(template.format, *columns, value_texts, strict=True)


def _format_decimal(value: float) -> str:
    return np.format_float_positional(value, trim="0")


def _write_lines(lines: list[str], path: FilePath) -> None:
    write_text(path, "\n".join([*lines, ""]))
