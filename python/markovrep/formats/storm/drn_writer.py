"""Writing Storm's direct encoding, `.drn`."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from markovrep.formats.graphs import ChoiceGraph
from markovrep.support.arrays import Array, Ints, compute_offsets
from markovrep.support.atomic_files import open_atomic_writer
from markovrep.support.text_files import FilePath
from markovrep.symbols.columns import Column


def write_drn(graph: ChoiceGraph, path: FilePath) -> None:
    action_names = pl.Series(make_identifiers(graph.action_names, is_label=False)).gather(graph.actions)
    choice_lines = "\taction " + action_names + " [" + _format_numbers(graph.rewards) + "]"
    entry_lines = "\t\t" + _format_numbers(graph.successors) + " : " + _format_numbers(graph.probabilities)
    lines = pl.concat([_format_state_lines(graph), choice_lines, entry_lines]).gather(_compute_line_order(graph))
    header = (
        f"@type: {'MDP' if graph.observations is None else 'POMDP'}\n@parameters\n\n@reward_models\nreward \n"
        f"@nr_states\n{len(graph.states)}\n@nr_choices\n{len(graph.choice_states)}\n@model\n"
    )
    with open_atomic_writer(path) as file:
        file.write(header.encode())
        file.flush()
        lines.to_frame().write_csv(file, include_header=False, quote_style="never")


def _format_state_lines(graph: ChoiceGraph) -> pl.Series:
    n_states = len(graph.states)
    states_by_label = [np.array([graph.start]), *map(np.flatnonzero, graph.labels.values())]
    label_indices = np.repeat(range(len(states_by_label)), list(map(len, states_by_label)))
    label_names = pl.Series(make_identifiers(["init", *graph.labels], is_label=True)).gather(label_indices)
    labels = (
        pl.DataFrame({"state": np.concatenate(states_by_label), "name": " " + label_names})
        .group_by("state")
        .agg(pl.col("name").str.join())
    )
    lines = "state " + _format_numbers(np.arange(n_states))
    if graph.observations is not None:
        lines += " {" + _format_numbers(Column.from_objects(graph.observations).keys) + "}"
    lines += " [0]" + pl.repeat("", n_states, eager=True).scatter(labels["state"], labels["name"])
    return lines


def _compute_line_order(graph: ChoiceGraph) -> Ints:
    """Return the permutation that sorts the concatenated state, choice and entry lines into file order."""
    n_states = len(graph.states)
    n_choices = len(graph.choice_states)
    n_entries = len(graph.entry_choices)
    # A line's position is the number of states, choices and entries that precede it.
    first_entries = compute_offsets(np.bincount(graph.entry_choices, minlength=n_choices))[:-1]
    choice_positions = graph.choice_states + 1 + np.arange(n_choices) + first_entries
    state_positions = choice_positions[np.searchsorted(graph.choice_states, np.arange(n_states))] - 1
    entry_positions = (choice_positions + 1 - first_entries)[graph.entry_choices] + np.arange(n_entries)
    order = np.empty(n_states + n_choices + n_entries, np.int64)
    order[np.concatenate([state_positions, choice_positions, entry_positions])] = np.arange(len(order))
    return order


def make_identifiers(labels: Iterable[object], is_label: bool) -> list[str]:
    """Return a distinct name for each distinct entry. An entry that is already a valid name keeps it.

    Storm's properties cannot name a state label that begins with a digit. An action may begin with one.
    """
    entries = list(labels)
    candidates = {entry: re.sub(r"\W+", "_", str(entry), flags=re.ASCII) or "_" for entry in entries}
    if is_label:
        candidates = {entry: f"_{name}" if name[0].isdigit() else name for entry, name in candidates.items()}
    names: dict[object, str] = {}
    used_names: set[str] = set()
    for entry in sorted(candidates, key=lambda entry: candidates[entry] != str(entry)):
        name = candidates[entry]
        while name in used_names:
            name += f"_{len(used_names)}"
        used_names.add(name)
        names[entry] = name
    return [names[entry] for entry in entries]


def _format_numbers(numbers: Array) -> pl.Series:
    return pl.Series(numbers).cast(pl.String)
