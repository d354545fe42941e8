"""Layered layout of an automaton's states."""

import math
from collections import defaultdict
from collections.abc import Mapping

from markovrep.automata import START

MAX_STATES_PER_COLUMN = 16


def compute_layered_layout(successors: Mapping[int, list[int]]) -> list[list[int]]:
    """Return columns of states, in order of breadth-first distance from `START`.

    The barycenter heuristic orders each layer by the mean row of its states' predecessors, to reduce edge crossings.
    A layer of more than `MAX_STATES_PER_COLUMN` states is split into several columns.
    """
    columns = [[START]]
    visited = {START}
    layer = [START]
    while True:
        predecessor_rows: dict[int, list[int]] = defaultdict(list)
        for row, source in enumerate(layer):
            for target in successors.get(source, ()):
                if target not in visited:
                    predecessor_rows[target].append(row)
        if not predecessor_rows:
            return columns
        barycenters = {state: sum(rows) / len(rows) for state, rows in predecessor_rows.items()}
        layer = sorted(barycenters, key=barycenters.__getitem__)
        visited.update(layer)
        column_count = math.ceil(len(layer) / MAX_STATES_PER_COLUMN)
        columns += [layer[index::column_count] for index in range(column_count)]
