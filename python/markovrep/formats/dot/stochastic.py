"""AALpy's labelled MDPs and stochastic Mealy machines, as MDPs whose labels are the outputs."""

import re
from functools import cache
from itertools import chain

import numpy as np

from markovrep.errors import InputError
from markovrep.formats.dot.graph import DotGraph, EdgeLabels
from markovrep.formats.dot.labels import LabelText, split_input_output
from markovrep.processes import MDP
from markovrep.processes.mdp.model import assemble_mdp, validate_mdp_size
from markovrep.processes.mdp.name_table import NameTable
from markovrep.processes.mdp.validation import TransitionRowError
from markovrep.support.arrays import (
    Bools,
    expand_row_lengths,
    factorize_rows,
    select_group_members,
)
from markovrep.support.text_files import make_line_error
from markovrep.symbols import Alphabet, Label

PROBABILITY_LABEL_PATTERN = re.compile(
    r"(?s)(?P<symbols>.*):\s*(?P<probability>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)\s*"
)
StochasticLabel = tuple[Label, LabelText | None, float]  # the input, the output if there is one, and the probability


def build_stochastic_model(graph: DotGraph, outputs_on_edges: bool) -> MDP:
    """Build the MDP. If `outputs_on_edges`, a state is a pair (node, last output), with the output `None` initially."""
    if len(graph.sources) == 0:
        raise InputError(f"{graph.path} has no transitions")
    parsed_labels, label_codes, edge_indices = _parse_stochastic_edges(graph, outputs_on_edges)
    inputs, output_texts, label_probabilities = zip(*parsed_labels, strict=True)
    output_by_text = {text: text.parse_symbol() for text in dict.fromkeys(output_texts) if text is not None}
    outputs = [output_by_text.get(text) for text in output_texts]
    actions = Alphabet.from_unordered_labels(inputs)
    output_alphabet = Alphabet.from_unordered_labels([None, *outputs])

    # The states are the distinct (node, output) pairs of the transitions' targets and of these nodes without an output.
    n_nodes = len(graph.node_lines)
    added_nodes = [graph.start] if outputs_on_edges else [*range(n_nodes), graph.start]
    pair_nodes = np.concatenate([graph.targets[edge_indices], added_nodes])
    pair_outputs = np.pad(
        output_alphabet.encode_labels(outputs)[label_codes],
        (0, len(added_nodes)),
        constant_values=output_alphabet.encode_label(None),
    )
    representatives, pair_states = factorize_rows(pair_nodes, pair_outputs)
    state_nodes = pair_nodes[representatives]
    state_names: tuple[Label, ...]
    if outputs_on_edges:
        state_outputs = [output_alphabet[code] for code in pair_outputs[representatives]]
        state_names = tuple(zip([graph.node_ids[node] for node in state_nodes], state_outputs, strict=True))
        labels_by_output = {output: _split_output(text) for text, output in output_by_text.items()}
        state_labels = [labels_by_output.get(output, []) for output in state_outputs]
    else:
        state_names = tuple(graph.node_ids)
        state_labels = graph.parse_nodes(graph.node_labels, cache(_split_output))
    names = NameTable(Alphabet(state_names), actions, _build_label_masks(state_labels))

    # Each state gets a copy of the transitions that leave its node.
    n_states = len(state_nodes)
    n_actions = len(actions)
    validate_mdp_size(n_states, n_actions)
    transitions, state_degrees = select_group_members(graph.sources[edge_indices], state_nodes, n_nodes)
    entry_states = expand_row_lengths(state_degrees)
    rows = entry_states * n_actions + actions.encode_labels(inputs)[label_codes[transitions]]
    probabilities = np.array(label_probabilities)[label_codes[transitions]]
    (terminal_states,) = np.nonzero(state_degrees == 0)  # these get a self-loop on the first action
    all_rows = np.append(rows, terminal_states * n_actions)
    rewards = np.full((n_states, n_actions), -np.inf)
    rewards.flat[all_rows] = 0
    try:
        return assemble_mdp(
            rows=all_rows,
            successors=np.append(pair_states[transitions], terminal_states),
            probabilities=np.append(probabilities, np.ones(len(terminal_states))),
            rewards=rewards,
            initial=(np.arange(n_states) == pair_states[-1]).astype(np.float64),
            names=names,
            rows_sum_to_one=True,
        )
    except TransitionRowError as error:
        first_edge = edge_indices[transitions[rows == error.row][0]]
        raise make_line_error(graph.path, graph.edge_lines[first_edge], error) from None


def _parse_stochastic_edges(graph: DotGraph, has_outputs: bool) -> EdgeLabels[StochasticLabel]:
    transitions = graph.list_transitions(has_outputs)
    delimiter = graph.choose_delimiter(transitions) if has_outputs else ""

    def parse_transition(label: LabelText) -> list[StochasticLabel]:
        match = PROBABILITY_LABEL_PATTERN.fullmatch(label.text)
        if match is None:
            syntax = "input/output:probability" if has_outputs else "input:probability"
            raise InputError(f"expected the label {syntax}; got {label.text!r}")
        symbols = LabelText(match["symbols"], label.is_html)
        input_text, output_text = split_input_output(symbols, delimiter) if has_outputs else (symbols, None)
        return [(input_text.parse_symbol(), output_text, float(match["probability"]))]

    return graph.expand_labels(transitions, parse_transition)


def _split_output(output: LabelText) -> list[str]:
    """Split an output into state labels, which AALpy joins with two underscores."""
    symbols = (part.parse_symbol() for part in output.split_at_delimiter("__", max_splits=0))
    return [str(symbol) for symbol in symbols if symbol not in (None, "")]


def _build_label_masks(state_labels: list[list[str]]) -> dict[str, Bools]:
    masks = {name: np.zeros(len(state_labels), np.bool_) for name in sorted(set(chain.from_iterable(state_labels)))}
    for state, names in enumerate(state_labels):
        for name in names:
            masks[name][state] = True
    return masks
