"""Writing a machine or a model as a `.dot` file, with one statement per line, as AALpy requires."""

import re
from collections.abc import Iterable, Sequence
from itertools import batched

import numpy as np

from markovrep.automata import DFA, Machine
from markovrep.automata.transition_table import NO_TRANSITION
from markovrep.formats.dot.symbols import encode_symbol
from markovrep.formats.graphs import ChoiceGraph, list_outputs
from markovrep.support.text_files import FilePath, write_text
from markovrep.symbols import Label

INPUTS_PER_STRING = 20  # Graphviz rejects a quoted string of more than 16,384 bytes


def write_dot(machine: Machine, path: FilePath) -> None:
    inputs = [encode_symbol(symbol, delimiters="/") for symbol in machine.inputs]
    output_delimiters = "" if machine.has_edge_outputs else "|"
    outputs = [encode_symbol(symbol, output_delimiters) for symbol in machine.output_symbols.tolist()]
    if machine.state_names is None:
        names = [f"s{state}" for state in machine.states]
    else:
        names = [encode_symbol(state, delimiters="|/") for state in machine.states]
    sources, columns = np.nonzero(machine.transitions != NO_TRANSITION)
    edge_labels = [inputs[column] for column in columns.tolist()]
    if machine.has_edge_outputs:
        graph_name = "Mealy"
        node_attributes = [f'label="{name}"' for name in names]
        output_codes = machine.output_codes[sources, columns].tolist()
        edge_labels = [f"{label}/{outputs[code]}" for label, code in zip(edge_labels, output_codes, strict=True)]
    elif isinstance(machine, DFA):
        graph_name = "DFA"
        node_attributes = [
            f'label="{name}", shape=doublecircle' if is_accepting else f'label="{name}"'
            for name, is_accepting in zip(names, machine.accepting.tolist(), strict=True)
        ]
    else:
        graph_name = "Moore"
        node_attributes = [
            f'label="{name}|{outputs[code]}", shape=record, style=rounded'
            for name, code in zip(names, machine.output_codes.tolist(), strict=True)
        ]
    edges = zip(sources.tolist(), machine.transitions[sources, columns].tolist(), edge_labels, strict=True)
    write_text(path, _format_digraph(graph_name, node_attributes, edges, start=machine.start, inputs=inputs))


def write_stochastic_dot(graph: ChoiceGraph, path: FilePath) -> None:
    """Write `graph` as AALpy's labelled MDP, which has no rewards."""
    inputs = [encode_symbol(action, delimiters="/:") for action in graph.action_names]
    edges = (
        (source, target, f"{inputs[action]}:{probability!r}")
        for source, action, target, probability in graph.iter_transitions()
    )
    node_attributes = [f'label="{_format_output(parts)}"' for parts in list_outputs(graph)]
    write_text(path, _format_digraph("MDP", node_attributes, edges, start=graph.start))


def _format_output(parts: list[Label]) -> str:
    """Join a state's labels with two underscores, escaping underscores that would move or add a delimiter."""
    texts = (encode_symbol(part if isinstance(part, int) else str(part), delimiters="|") for part in parts)
    pattern = "^_|_$|(?<=_)_" if len(parts) > 1 else "(?<=_)_"
    return "__".join(re.sub(pattern, "&#95;", text) for text in texts).replace("__start0", "__&#115;tart0")


def _format_digraph(
    graph_name: str,
    node_attributes: list[str],
    edges: Iterable[tuple[int, int, str]],
    start: int,
    inputs: Sequence[str] = (),
) -> str:
    # The declaration preserves unused inputs. AALpy would parse a line that contains "label" as a state.
    chunks = map("/".join, batched(inputs, INPUTS_PER_STRING, strict=False))
    declaration = '/"\n+ "'.join(chunks).replace("label", "l&#97;bel")
    lines = [
        f"digraph {graph_name} {{",
        *([f'graph [inputs="{declaration}"];'] if inputs else []),
        *(f"s{state} [{attributes}];" for state, attributes in enumerate(node_attributes)),
        *(f's{source} -> s{target} [label="{label}"];' for source, target, label in edges),
        '__start0 [label="", shape=none];',
        f'__start0 -> s{start} [label=""];',
        "}\n",
    ]
    return "\n".join(lines)
