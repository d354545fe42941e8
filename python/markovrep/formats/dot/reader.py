"""Reading the machines that AALpy and LearnLib write as `.dot` files."""

import re
from functools import cache

import numpy as np

from markovrep.automata import DFA, Machine, Mealy, Moore
from markovrep.automata.transition_table import NO_TRANSITION, create_empty_transitions, encode_outputs
from markovrep.errors import InputError
from markovrep.formats.dot.graph import DotGraph, EdgeLabels
from markovrep.formats.dot.labels import ESCAPED_SLASH, SPACED_SLASH, LabelText, split_input_output
from markovrep.formats.dot.stochastic import PROBABILITY_LABEL_PATTERN, build_stochastic_model
from markovrep.formats.dot.symbols import decode_symbol
from markovrep.processes import MDP
from markovrep.support import checks
from markovrep.support.arrays import Array
from markovrep.support.text_files import FilePath, make_line_error
from markovrep.symbols import Alphabet, Label

DOT_MODEL_KINDS = ("dfa", "moore", "mealy", "mdp", "stochastic-mealy")


def read_dot(path: FilePath, kind: str | None = None, *, start: Label = None) -> Machine | MDP:
    """Read a finite-state machine or a labelled MDP from a Graphviz DOT file, as AALpy and LearnLib write them.

    Args:
        path: The `.dot` file, optionally compressed as `.gz`, `.bz2` or `.xz`.
        kind: "dfa", "moore", "mealy", "mdp" or "stochastic-mealy". DOT does not declare the model type, so by default
            it is inferred from the graph's name, node shapes and labels.
        start: The ID or label of the initial node. Defaults to the target of the edge from `__start0`.

    Returns:
        A `DFA`, `Moore` or `Mealy` machine or, if the edges have probabilities, an `MDP` with zero rewards whose labels
        are the outputs.

    Raises:
        InputError: If the file is unreadable or malformed, if `kind` is invalid or cannot be inferred, or if the
            initial node is unknown or ambiguous.
        LimitError: If the transition table exceeds the size limit.

    Examples:
        >>> from pathlib import Path
        >>> import markovrep as mr
        >>> edges = '__start0 -> a; a -> b [label="coin/beep"]; b -> a [label="button/coffee"]'
        >>> _ = Path("machine.dot").write_text(f"digraph {{ {edges} }}")
        >>> mr.read_dot("machine.dot").run(["coin", "button"])
        ['beep', 'coffee']
    """
    graph = DotGraph(path, start)
    if len(graph.sources) == 0 and not graph.declared_inputs:
        raise InputError(f"{path} has no transitions, so its inputs are unknown")
    kind = _infer_kind(graph) if kind is None else checks.check_choice("kind", str(kind).lower(), DOT_MODEL_KINDS)
    if kind in ("mdp", "stochastic-mealy"):
        return build_stochastic_model(graph, outputs_on_edges=kind != "mdp")
    return _build_machine(graph, kind)


def _build_machine(graph: DotGraph, kind: str) -> Machine:
    labels = _parse_edges(graph, has_outputs=kind == "mealy")
    edge_inputs = [symbol for symbol, _ in labels.values]
    inputs = Alphabet(tuple(dict.fromkeys([*graph.declared_inputs, *edge_inputs])))
    columns = inputs.encode_labels(edge_inputs)[labels.codes]
    transitions = _build_table(graph, inputs, labels.edges, columns, values=graph.targets[labels.edges])
    if not graph.declared_inputs:
        _validate_separators(graph, labels, inputs, transitions)
    names, state_outputs = _split_moore_labels(graph) if kind == "moore" else (graph.node_labels, [])
    states = _choose_state_names(graph, names)
    if kind == "dfa":
        return DFA(transitions, graph.accepting_mask, inputs=inputs, states=states, start=graph.start)
    if kind == "moore":
        outputs = graph.parse_nodes(state_outputs, cache(LabelText.parse_symbol))
        return Moore(transitions, outputs, inputs=inputs, states=states, start=graph.start)
    edge_outputs = [output for _, output in labels.values] or [None]
    output_codes, output_symbols = encode_outputs(edge_outputs, (len(edge_outputs),))
    output_table = _build_table(graph, inputs, labels.edges, columns, values=output_codes[labels.codes])
    return Mealy(transitions, output_symbols[output_table], inputs=inputs, states=states, start=graph.start)


def _infer_kind(graph: DotGraph) -> str:
    if graph.name in ("DFA", "Moore", "Mealy", "MDP"):
        return graph.name.lower()
    edge_labels, label_codes, _ = graph.list_transitions(has_outputs=True)
    node_texts = [label.text.strip() for label in graph.node_labels]
    has_output = np.array([len(label.split_at_delimiter("/")) == 2 for label in edge_labels], np.bool_)
    matches = (PROBABILITY_LABEL_PATTERN.fullmatch(label.text) for label in edge_labels)
    probability_texts = [match["probability"] if match else "" for match in matches]
    has_node_outputs = _has_learnlib_outputs(graph) or any(
        len(label.split_at_delimiter("|")) == 2 for label in graph.node_labels if "|" in label.text
    )
    if all(probability_texts) and any("." in text for text in probability_texts):
        return "stochastic-mealy" if has_output.all() else "mdp"
    if edge_labels and all(re.fullmatch(r"[01]\.[0-9]+", label.text.strip()) for label in edge_labels):
        raise InputError(f"{graph.path} appears to be a Markov chain, which has no inputs; if it is not, pass kind=")

    has_accepting_state = graph.accepting_mask.any()
    if has_node_outputs:
        candidates = ["moore", "mealy"] if has_output.all() and not has_accepting_state else ["moore"]
    elif has_accepting_state:
        candidates = ["dfa"]
    elif 2 * has_output[label_codes].sum() >= len(label_codes):
        candidates = ["mealy"]  # parsing then reports any label that has no output
    elif all(text in ("", node_id) for text, node_id in zip(node_texts, graph.node_ids, strict=True)):
        candidates = ["dfa"]
    elif len(set(node_texts)) == len(node_texts):
        candidates = ["moore", "dfa"]
    else:
        candidates = ["moore"]
    if candidates[0] != "mealy" and all(text == "1" for text in probability_texts):
        candidates.append("mdp")
    if len(candidates) > 1:
        options = " or ".join(f"kind={kind!r}" for kind in candidates)
        raise InputError(f"the model type of {graph.path} is ambiguous; pass {options}")
    return candidates[0]


def _parse_edges(graph: DotGraph, has_outputs: bool) -> EdgeLabels[tuple[Label, Label]]:
    """Return the input and the output of each transition. An HTML label may list several inputs as `a | b`."""
    transitions = graph.list_transitions(has_outputs)
    delimiter = graph.choose_delimiter(transitions) if has_outputs else ""

    def parse_transition(label: LabelText) -> list[tuple[Label, Label]]:
        output = None
        if has_outputs:
            label, output_text = split_input_output(label, delimiter)
            output = output_text.parse_symbol()
        input_texts = label.split_at_delimiter("|", max_splits=0) if label.is_html else [label]
        return [(input_text.parse_symbol(), output) for input_text in input_texts]

    return graph.expand_labels(transitions, parse_transition)


def _validate_separators(
    graph: DotGraph, labels: EdgeLabels[tuple[Label, Label]], inputs: Alphabet, transitions: Array
) -> None:
    """Raise `InputError` if a label such as `a, b` or `a/x, b/y` names an input that its source state lacks.

    Symbols may contain commas, so such a label cannot be split; unsplit, the machine would halt on that input.
    """
    for code, (symbol, output) in enumerate(labels.values):
        parts = re.split("[,;|]", symbol) if isinstance(symbol, str) else []
        if len(parts) == 1:
            parts = []
        if isinstance(output, str) and "/" in output:
            parts += re.findall(r"[,;|]([^,;|/]+)/", output)
        for column in (inputs.encode_label(decode_symbol(part)) for part in parts):
            if column < 0:
                continue
            edges = labels.edges[labels.codes == code]
            is_missing = transitions[graph.sources[edges], column] == NO_TRANSITION
            if is_missing.any():
                raise make_line_error(
                    graph.path,
                    graph.edge_lines[edges[is_missing][0]],
                    f"the label may be one transition, or a list that includes the input {inputs[column]!r}; separate "
                    'transitions with \\n, or declare the inputs with graph [inputs="a/b/..."]',
                )


def _has_learnlib_outputs(graph: DotGraph) -> bool:
    """Return whether every node label is `state / output`, where `state` is a node's ID with or without its `s`."""
    if not all("/" in label.text for label in graph.node_labels):
        return False
    node_ids = set(graph.node_ids)
    names = [label.split_at_delimiter("/")[0].text.strip() for label in graph.node_labels]
    return len(set(names)) == len(names) and all(name in node_ids or f"s{name}" in node_ids for name in names)


def _split_moore_labels(graph: DotGraph) -> tuple[list[LabelText], list[LabelText]]:
    """Return each node's name, which is empty if its label is the output alone, and its output."""
    labels = graph.node_labels
    delimiter = "/" if _has_learnlib_outputs(graph) else "|"
    if delimiter == "|" and all(SPACED_SLASH in label.text.partition("|")[0] for label in labels):
        raise make_line_error(
            graph.path,
            graph.node_lines[0],
            f"{labels[0].text[:80]!r} may be an output, or a state's name and its output; "
            f"write the label as 'name|output', or the slash as {ESCAPED_SLASH}",
        )
    split_labels = [label.split_at_delimiter(delimiter) for label in labels]
    for line_number, parts in zip(graph.node_lines, split_labels, strict=True):
        if len(parts) == 1 and not parts[0].text:
            raise make_line_error(graph.path, line_number, "the state has no label, so its output is undefined")
    names = [parts[0] if len(parts) == 2 else LabelText("", is_html=False) for parts in split_labels]
    return names, [parts[-1] for parts in split_labels]


def _choose_state_names(graph: DotGraph, labels: list[LabelText]) -> list[Label]:
    """Return the labels if they are distinct and free of markup, and otherwise the node IDs."""
    names = ["" if label.is_html and "<" in label.text else label.parse_symbol() for label in labels]
    return list(graph.node_ids) if "" in names or len(set(names)) < len(names) else names


def _build_table(graph: DotGraph, inputs: Alphabet, edges: Array, columns: Array, values: Array) -> Array:
    """Return the (state, input) table with `values` at (source of `edges`, `columns`). Conflicting values raise."""
    table = create_empty_transitions(len(graph.node_lines), len(inputs))
    sources = graph.sources[edges]
    keys, first_indices = np.unique(np.ravel_multi_index((sources, columns), table.shape), return_index=True)
    table.flat[keys] = values[first_indices]
    is_conflict = table[sources, columns] != values
    if is_conflict.any():
        index = int(np.argmax(is_conflict))
        state_id = graph.node_ids[sources[index]]
        message = f"state {state_id!r} has a second, different transition on {inputs[columns[index]]!r}"
        raise make_line_error(graph.path, graph.edge_lines[edges[index]], message)
    return table
