"""The states and edges of a `.dot` file, with their labels not yet interpreted."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from markovrep import _core
from markovrep.errors import InputError
from markovrep.formats.dot.labels import LabelText, infer_delimiter, parse_text, split_transitions
from markovrep.support.arrays import (
    Array,
    compute_offsets,
    factorize_rows,
    select_csr_rows,
)
from markovrep.support.text_files import FilePath, make_line_error, read_text
from markovrep.symbols import Label

START_MARKER_PREFIX = '"__start'  # in the string table, a leading quotation mark denotes a text that is not HTML
ACCEPTING_SHAPES = ("doublecircle", "doubleoctagon")


class EdgeLabels[Value](NamedTuple):
    """Entry i belongs to the graph's edge `edges[i]`, and has the value `values[codes[i]]`."""

    values: list[Value]
    codes: Array
    edges: Array


class DotGraph:
    """A parsed graph without the start marker and its edge. `start`, a node's ID or label, overrides the marker."""

    def __init__(self, path: FilePath, start: Label = None) -> None:
        self.path = path
        text = read_text(path)
        try:
            self.name, inputs_code, self._string_table, node_columns, edge_columns = _core.parse_dot(text)
        except InputError as error:
            raise InputError(f"{path}, {error}") from None
        self._string_table.append('"')  # the empty text, for a missing attribute, whose code is -1
        id_codes, node_label_codes, shape_codes, periphery_codes, node_lines = node_columns
        sources, targets, edge_label_codes, edge_lines = edge_columns

        is_marker = np.array(
            [self._string_table[code].startswith(START_MARKER_PREFIX) for code in id_codes.tolist()], np.bool_
        )
        if is_marker[targets].any():
            raise make_line_error(path, edge_lines[is_marker[targets]][0], "an edge leads to the start marker")
        is_state = ~is_marker
        self._id_codes = id_codes[is_state]
        self._node_label_codes = node_label_codes[is_state]
        self._shape_codes = shape_codes[is_state]
        self._periphery_codes = periphery_codes[is_state]
        self.node_lines = node_lines[is_state]

        state_indices = np.cumsum(is_state) - 1
        is_transition = is_state[sources]
        self.sources = state_indices[sources[is_transition]]
        self.targets = state_indices[targets[is_transition]]
        self._edge_label_codes = edge_label_codes[is_transition]
        self.edge_lines = edge_lines[is_transition]

        declaration = self._get_text(inputs_code)
        input_texts = declaration.split_at_delimiter("/", max_splits=0) if declaration.text else []
        self.declared_inputs = [input_text.parse_symbol() for input_text in input_texts]

        marked_states = state_indices[targets[~is_transition]]
        if start is not None:
            self.start = self._find_state(start)
        elif len(marked_states) == 0:
            message = "no edge from __start0 marks the initial state; name it with start= (--start)"
            raise make_line_error(path, text.rstrip().count("\n") + 1, message)
        elif (marked_states != marked_states[0]).any():
            message = "a second state is marked as initial; choose one with start= (--start)"
            raise make_line_error(path, edge_lines[~is_transition][marked_states != marked_states[0]][0], message)
        else:
            self.start = int(marked_states[0])

    @cached_property
    def node_ids(self) -> list[str]:
        return [self._string_table[code][1:] for code in self._id_codes.tolist()]

    @cached_property
    def accepting_mask(self) -> Array:
        """Whether Graphviz draws each node with several outlines. `peripheries` overrides the shape's own count."""

        def has_several_outlines(node: int) -> bool:
            count = self._get_text(self._periphery_codes[node]).text
            if count.isdecimal():
                return float(count) > 1
            return self._get_text(self._shape_codes[node]).text in ACCEPTING_SHAPES

        representatives, inverse = factorize_rows(self._shape_codes, self._periphery_codes)
        return np.array([has_several_outlines(node) for node in representatives], np.bool_)[inverse]

    @cached_property
    def node_labels(self) -> list[LabelText]:
        r"""The labels without the braces of a record, and with the node's ID substituted for Graphviz's `\N`."""
        labels = list(map(self._get_text, self._node_label_codes.tolist()))
        for node, label in enumerate(labels):
            if "\\N" in label.text and not label.is_html:
                parts = [part.text for part in label.split_at_delimiter("\\N", max_splits=0)]
                label = LabelText(self.node_ids[node].join(parts), is_html=False)
            if "{" in label.text:
                label = LabelText(re.sub(r"(?s)^\s*\{(.*)\}\s*$", r"\1", label.text), label.is_html)
            labels[node] = label
        return labels

    @cached_property
    def edge_labels(self) -> EdgeLabels[LabelText]:
        """The distinct labels, in order of first occurrence."""
        if (self._edge_label_codes < 0).any():
            message = "the edge has no label; if it marks the initial state, name its source __start0"
            raise make_line_error(self.path, self.edge_lines[np.argmax(self._edge_label_codes < 0)], message)
        codes, first_edges, inverse = np.unique(self._edge_label_codes, return_index=True, return_inverse=True)
        order = np.argsort(first_edges)
        labels = list(map(self._get_text, codes[order].tolist()))
        return EdgeLabels(labels, np.argsort(order)[inverse], np.arange(len(inverse)))

    def list_transitions(self, has_outputs: bool) -> EdgeLabels[LabelText]:
        return self.expand_labels(self.edge_labels, lambda label: split_transitions(label, has_outputs))

    def choose_delimiter(self, transitions: EdgeLabels[LabelText]) -> str:
        """Return the text between an input and its output. Declared inputs have no unescaped slash."""
        try:
            return "/" if self.declared_inputs else infer_delimiter(transitions.values)
        except InputError as error:
            raise make_line_error(self.path, self.edge_lines[0], error) from None

    def expand_labels[Value](
        self, labels: EdgeLabels[LabelText], parse: Callable[[LabelText], list[Value]]
    ) -> EdgeLabels[Value]:
        """Replace each entry with one entry per result of `parse`. An `InputError` gets the edge's line number."""
        results: list[list[Value]] = []
        try:
            results.extend(map(parse, labels.values))
        except InputError as error:
            edge = labels.edges[np.argmax(labels.codes == len(results))]
            raise make_line_error(self.path, self.edge_lines[edge], error) from None
        values = list(chain.from_iterable(results))
        if len(values) == len(results):
            return EdgeLabels(values, labels.codes, labels.edges)
        result_counts = np.array(list(map(len, results)))
        codes, entry_counts = select_csr_rows(compute_offsets(result_counts), labels.codes)
        return EdgeLabels(values, codes, np.repeat(labels.edges, entry_counts))

    def parse_nodes[Value](self, labels: Iterable[LabelText], parse: Callable[[LabelText], Value]) -> list[Value]:
        """Apply `parse` to one label per node. An `InputError` gets the node's line number."""
        results: list[Value] = []
        try:
            results.extend(map(parse, labels))
        except InputError as error:
            raise make_line_error(self.path, self.node_lines[len(results)], error) from None
        return results

    def _find_state(self, name: Label) -> int:
        if str(name) in self.node_ids:
            return self.node_ids.index(str(name))
        matches = [node for node, label in enumerate(self.node_labels) if label.text.strip() == str(name)]
        if len(matches) != 1:
            raise InputError(f"start={name!r} must be the ID of a node in {self.path}, or the label of exactly one")
        return matches[0]

    def _get_text(self, code: int) -> LabelText:
        return parse_text(self._string_table[code])
