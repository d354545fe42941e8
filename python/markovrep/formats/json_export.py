"""Automata, policies and models as JSON documents for other programs. docs/export.md specifies each schema."""

import json
import math
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from markovrep.automata import DFA, LOST, START, Automaton, Machine, Mealy, Moore
from markovrep.automata.transition_table import create_empty_transitions
from markovrep.planning import Solution
from markovrep.processes import MDP, POMDP, RDP, Policy, Schedule
from markovrep.processes.policies.schedule import UNBOUNDED_STEP
from markovrep.support.arrays import Array
from markovrep.support.atomic_files import open_atomic_writer
from markovrep.support.text_files import FilePath
from markovrep.symbols import UNKNOWN

Document = dict[str, Any]
JSON_EXPORT_VERSION = 1
Exportable = Automaton | Policy | Machine | MDP | RDP | POMDP | Solution
KIND_BY_MACHINE_CLASS = {DFA: "dfa", Moore: "moore", Mealy: "mealy"}  # DFA is a subclass of Moore, so it comes first


def write_json(model: Exportable, path: FilePath) -> None:
    text = json.dumps({"version": JSON_EXPORT_VERSION} | _serialize_model(model), allow_nan=False)
    with open_atomic_writer(path) as file:
        # With "<" escaped, the document is safe inside an HTML script element.
        file.write(text.replace("<", "\\u003c").encode() + b"\n")


def _serialize_model(model: Exportable) -> Document:
    if isinstance(model, Policy):
        return _serialize_automaton(model.automaton) | {"kind": "policy", "plans": _serialize_schedule(model.schedule)}
    if isinstance(model, Automaton):
        return _serialize_automaton(model)
    if isinstance(model, Machine):
        return _serialize_machine(model)
    if isinstance(model, Solution):
        return _serialize_solution(model)
    return _serialize_mdp(model) if isinstance(model, MDP) else _serialize_process(model)


def _serialize_automaton(automaton: Automaton) -> Document:
    edges = automaton.edges
    is_step_edge = edges.sources != START
    edge_columns = edges.sources, edges.actions, edges.rewards, edges.observations, edges.targets, edges.visits
    *default_targets, initial_states = _compute_default_targets(automaton)
    return {
        "kind": "automaton",
        "observations": _serialize_labels(automaton.observations),
        "observation_columns": automaton.observations.columns,
        "observation_edges": [bins and bins.edges for bins in automaton.observations.field_bins],
        "observation_bins": [bins and list(bins.names) for bins in automaton.observations.field_bins],
        "actions": _serialize_labels(automaton.actions),
        "action_columns": automaton.actions.columns,
        "reward_edges": automaton.reward_bins.edges if automaton.reward_bins else [],
        "start": initial_states,
        "edges": _convert_to_rows(column[is_step_edge] for column in edge_columns),
        "otherwise": default_targets,
    }


def _compute_default_targets(automaton: Automaton) -> Any:
    """Return the next state by state and observation for a step that has no edge, with `None` for the sink state.

    A last row is for `START`, and a last column is for an unknown observation.
    """
    n_observations = len(automaton.observations)
    shape = create_empty_transitions(automaton.n_states + 1, n_observations + 1).shape  # enforces the size limit
    states, observations = np.indices(shape, np.int32).reshape(2, -1)
    states[states == automaton.n_states] = START
    observations[observations == n_observations] = UNKNOWN
    unknown_actions = np.full_like(states, UNKNOWN)
    reward_bins = np.zeros_like(states)
    targets = automaton.compute_next_states(states, unknown_actions, reward_bins, observations).reshape(shape)
    return np.where(targets == LOST, np.array(None), targets).tolist()


def _serialize_schedule(schedule: Schedule) -> list[list[tuple[int | None, int]]]:
    last_steps = np.where(schedule.last_steps == UNBOUNDED_STEP, np.array(None), schedule.last_steps)
    entries = _convert_to_rows([last_steps, schedule.actions])
    return [entries[begin:end] for begin, end in pairwise(schedule.offsets.tolist())]


def _serialize_solution(solution: Solution) -> Document:
    return {
        "kind": "solution",
        "states": _serialize_labels(solution.mdp.states),
        "actions": _serialize_labels(solution.mdp.actions),
        "values": [value if np.isfinite(value) else None for value in solution.values.tolist()],
        "plans": _serialize_schedule(solution.schedule),
    }


def _serialize_machine(machine: Machine) -> Document:
    kind = next(kind for machine_class, kind in KIND_BY_MACHINE_CLASS.items() if isinstance(machine, machine_class))
    return {
        "kind": kind,
        "states": _serialize_labels(machine.states),
        "inputs": _serialize_labels(machine.inputs),
        "symbols": _serialize_labels(machine.output_symbols.tolist()),
        "start": machine.start,
        "transitions": machine.transitions.tolist(),
        "outputs": machine.output_codes.tolist(),
    }


def _serialize_mdp(mdp: MDP) -> Document:
    return {
        "kind": "mdp",
        "states": _serialize_labels(mdp.states),
        "actions": _serialize_labels(mdp.actions),
        "labels": {name: np.flatnonzero(mask).tolist() for name, mask in mdp.labels.items()},
        "discount": mdp.discount,
        "initial": mdp.initial.tolist(),
        "rewards": np.where(mdp.available, mdp.rewards, np.array(None)).tolist(),
        "row_offsets": mdp.row_offsets.tolist(),
        "successors": mdp.successors.tolist(),
        "probabilities": mdp.probabilities.tolist(),
    }


def _serialize_process(model: RDP | POMDP) -> Document:
    process = model.joint if isinstance(model, POMDP) else model
    return {
        "kind": "pomdp" if isinstance(model, POMDP) else "rdp",
        "states": _serialize_labels(process.states),
        "actions": _serialize_labels(process.actions),
        "observations": _serialize_labels(process.observations),
        "horizon": model.horizon,
        "discount": model.discount if isinstance(model, POMDP) else None,
        "outcomes": {
            "row_offsets": process.outcomes.row_offsets.tolist(),
            "probabilities": process.outcomes.probabilities.tolist(),
            "targets": process.outcomes.targets.tolist(),
            "observations": process.outcomes.observations.tolist(),
            "rewards": process.outcomes.rewards.tolist(),
        },
    }


def _serialize_labels(labels: Iterable[object]) -> Any:
    return list(labels) if isinstance(labels, range) else list(map(_serialize_label, labels))


def _serialize_label(label: object) -> object:
    """Convert a tuple to a list, and a label that has no JSON type, such as a date, to its string."""
    if isinstance(label, tuple):
        return list(map(_serialize_label, label))
    is_finite_float = isinstance(label, float) and math.isfinite(label)
    return label if label is None or isinstance(label, int | str) or is_finite_float else str(label)


def _convert_to_rows(columns: Iterable[Array]) -> list[Any]:
    return list(zip(*(column.tolist() for column in columns), strict=True))
