"""SVG state diagram of an automaton.

Points and vectors are complex numbers x + yj, in pixels, with y increasing downward. An arrow represents all the edges
with the same source and target.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from markovrep.automata import START, Automaton
from markovrep.offline.diagnostics.states import State
from markovrep.offline.value import format_history
from markovrep.reports.graph_layout import compute_layered_layout
from markovrep.reports.markup import Markup, render_svg, render_tag
from markovrep.support.arrays import Ints, factorize_rows, sum_by_group

MAX_DRAWN_STATES = 400
MAX_DRAWN_ARROWS = 1500
MAX_LABELED_ARROWS = 32  # with more arrows, labels appear only on hover
MAX_LABEL_LINES = 3
NODE_RADIUS = 23
START_RADIUS = 5
LINE_HEIGHT = 12.0
ACTION_COLORS = ("#cfe3f7", "#fbdcb8", "#cdebc9", "#f6cccc", "#e0d4f2", "#f7f0b5", "#c6ecec", "#f5d3ea")
SVG_STYLESHEET = (
    ".mr-arrow{fill:none;stroke:#667}.mr-head{fill:#667}.mr-arrows{opacity:var(--mr-opacity)}"
    ".mr-arrows,.mr-label{pointer-events:none}"
    ".mr-label{paint-order:stroke;stroke:#fff;stroke-width:4px;fill:#223;font-size:11px}"
    ".mr-dense .mr-label{display:none}.mr-state:hover .mr-label{display:inline}.mr-state:hover .mr-arrows{opacity:1}"
    ".mr-state:hover .mr-arrow{stroke:#c21}.mr-state:hover .mr-head{fill:#c21}"
)


def render_automaton(automaton: Automaton, states: Sequence[State] = (), *, link_states: bool = False) -> Markup:
    """Return an SVG diagram of the visited edges of `automaton`, or of all edges if none has visits.

    Args:
        automaton: The automaton to draw.
        states: Diagnostics by state index, for fill colors and tooltips. May be empty.
        link_states: Whether state N links to the element with the ID `state-N`.
    """
    arrows = _select_arrows(automaton)
    arrow_count = sum(map(len, arrows.values()))
    is_dense = arrow_count > MAX_LABELED_ARROWS
    opacity = min(1, (MAX_LABELED_ARROWS / arrow_count) ** 0.5)
    columns = compute_layered_layout({source: list(targets) for source, targets in arrows.items()})
    positions, width, height = _compute_positions(columns, is_dense=is_dense)
    hover_groups = []
    nodes = []
    for index, position in positions.items():
        state = states[index] if states and index != START else None
        nodes.append(_render_node(automaton, index, position, state))
        outgoing_arrows = [
            _render_arrow(automaton, position, positions[target], edge_indices)
            for target, edge_indices in arrows.get(index, {}).items()
        ]
        # Arrows are painted below all nodes, so a transparent circle in their group receives the node's hover events.
        hover_target = render_tag(
            "circle", _render_tooltip(state), cx=position.real, cy=position.imag, r=NODE_RADIUS, fill="transparent"
        )
        if link_states and index != START:
            hover_target = render_tag("a", hover_target, href=f"#state-{index}")
        arrow_group = render_tag("g", outgoing_arrows, class_="mr-arrows")
        hover_groups.append(render_tag("g", arrow_group, hover_target, class_="mr-state"))
    caption = ""
    omitted_count = automaton.n_states + 1 - len(positions)
    if omitted_count:
        caption = f"Not shown: {omitted_count:,} of {automaton.n_states:,} states, the least visited."
        width = max(width, 340)
    css_class = "mr-dense" if is_dense else ""
    return render_svg(
        width,
        height,
        f"An automaton of {automaton.n_states} states",
        render_tag("style", Markup(SVG_STYLESHEET)),
        render_tag("rect", width="100%", height="100%", fill="#fff"),
        render_tag("g", hover_groups, class_=css_class, text_anchor="middle", style=f"--mr-opacity:{opacity:.2f}"),
        render_tag("g", nodes, text_anchor="middle", pointer_events="none", fill="#112"),
        render_tag("text", caption, x=8, y=height - 8, fill="#556"),
    )


def get_action_color(automaton: Automaton, action: object) -> str:
    return ACTION_COLORS[automaton.actions.encode_label(action) % len(ACTION_COLORS)]


def _select_arrows(automaton: Automaton) -> dict[int, dict[int, Ints]]:
    """Return the edge indices of the arrows to draw, by source and then by target.

    As in Prim's algorithm, a tree grows from `START` along the most visited arrows, up to `MAX_DRAWN_STATES` states, so
    that each drawn state is reachable. The `MAX_DRAWN_ARROWS` most visited arrows between those states are added.
    """
    edges = automaton.edges
    edge_indices = np.flatnonzero(edges.visits > 0) if edges.visits.any() else np.arange(len(edges.visits))
    representatives, arrow_indices = factorize_rows(edges.sources[edge_indices], edges.targets[edge_indices])
    arrow_count = len(representatives)
    sources = edges.sources[edge_indices][representatives]
    targets = edges.targets[edge_indices][representatives]
    visits = sum_by_group(arrow_indices, edges.visits[edge_indices], arrow_count)

    is_selected = np.zeros(arrow_count, np.bool_)
    is_reached = np.zeros(automaton.n_states + 1, np.bool_)
    is_reached[START] = True  # START is -1, the extra last entry
    for _ in range(MAX_DRAWN_STATES):
        frontier = np.flatnonzero(is_reached[sources] & ~is_reached[targets])
        if len(frontier) == 0:
            break
        most_visited = frontier[np.argmax(visits[frontier])]
        is_selected[most_visited] = True
        is_reached[targets[most_visited]] = True
    candidates = np.flatnonzero(is_reached[sources] & is_reached[targets])
    is_selected[candidates[np.argsort(-visits[candidates], kind="stable")[:MAX_DRAWN_ARROWS]]] = True

    order = np.argsort(arrow_indices, kind="stable")
    offsets = np.searchsorted(arrow_indices[order], np.arange(arrow_count + 1))
    arrows: dict[int, dict[int, Ints]] = defaultdict(dict)
    for arrow in np.flatnonzero(is_selected).tolist():
        arrows[int(sources[arrow])][int(targets[arrow])] = edge_indices[order[offsets[arrow] : offsets[arrow + 1]]]
    return arrows


def _compute_positions(columns: list[list[int]], *, is_dense: bool) -> tuple[dict[int, complex], int, int]:
    """Return the center of each state's node, and the width and height of the diagram."""
    row_count = max(map(len, columns))
    is_compact = is_dense and row_count > 6
    column_spacing = 88 if is_compact else 170
    row_spacing = 64 if is_compact else 130
    margin = 56 if is_compact else 110
    width = 50 + column_spacing * (len(columns) - 1) + margin
    height = row_spacing * (row_count - 1) + 2 * margin
    positions = {
        state: complex(30 + column_spacing * column_index, height / 2 + row_spacing * (row - (len(column) - 1) / 2))
        for column_index, column in enumerate(columns)
        for row, state in enumerate(column)
    }
    return positions, width, height


def _render_node(automaton: Automaton, index: int, position: complex, state: State | None) -> Markup:
    x = position.real
    y = position.imag
    if index == START:
        circle = render_tag("circle", cx=x, cy=y, r=START_RADIUS)
        return render_tag("g", circle, render_tag("text", "start", x=x, y=y + 20))
    fill = get_action_color(automaton, state.actions[0]) if state and state.actions else "#f2f2f4"
    observation_codes = automaton.state_observations
    observation = None if observation_codes is None else automaton.observations[observation_codes[index]]
    subtitle = "" if observation is None else _truncate_text(str(observation), max_length=8)
    return render_tag(
        "g",
        render_tag("circle", cx=x, cy=y, r=NODE_RADIUS, fill=fill, stroke="#445"),
        render_tag("text", index, x=x, y=y + (-2 if subtitle else 4), font_weight="bold"),
        render_tag("text", subtitle, x=x, y=y + 11, font_size=10),
    )


def _render_tooltip(state: State | None) -> Markup:
    if state is None:
        return Markup()
    lines = [f"State {state.number}: {state.visits:,} visits"]
    if state.histories:
        lines.append(format_history(state.histories[0]))
    if state.actions:
        lines.append(f"Action: {state.actions[0]}")
    return render_tag("title", "\n".join(lines))


def _compute_control_points(source: complex, target: complex) -> tuple[complex, complex, complex]:
    """Return the two control points of a cubic Bezier curve from `source` to `target`, and the offset of its label.

    The curve bends to its left, so that two opposite arrows do not overlap. A self-loop lies above its node.
    """
    if source == target:
        return source + complex(-34, -72), source + complex(34, -72), -10j
    chord = target - source
    left_normal = chord / abs(chord) * -1j
    is_vertical = abs(chord.real) < 1
    bend_distance = 0.3 * abs(chord) if is_vertical else 0.04 * abs(chord) ** 1.25
    bend = left_normal * min(bend_distance, 100)
    return source + chord / 3 + bend, source + 2 * chord / 3 + bend, 8 * left_normal


def _render_arrow(automaton: Automaton, source: complex, target: complex, edge_indices: Ints) -> Markup:
    first_control, second_control, label_offset = _compute_control_points(source, target)
    source_radius = START_RADIUS if automaton.edges.sources[edge_indices[0]] == START else NODE_RADIUS
    tail = source + (first_control - source) / abs(first_control - source) * source_radius
    direction = (target - second_control) / abs(target - second_control)
    tip = target - direction * NODE_RADIUS
    head_base = tip - 9 * direction
    head_corners = (tip, head_base + 4j * direction, head_base - 4j * direction)
    midpoint = (tail + 3 * first_control + 3 * second_control + tip) / 8
    curve = render_tag(
        "path",
        d="M{} C{} {} {}".format(*map(_format_point, (tail, first_control, second_control, head_base))),
        class_="mr-arrow",
        stroke_width=0.7 + 0.3 * math.log10(1 + automaton.edges.visits[edge_indices].sum()),
    )
    head = render_tag("polygon", points=" ".join(map(_format_point, head_corners)), class_="mr-head")
    label = _render_label(_format_edge_label(automaton, edge_indices), midpoint, label_offset)
    return render_tag("g", curve, head, label)


def _render_label(lines: list[str], midpoint: complex, offset: complex) -> list[Markup]:
    """Render `lines` at `midpoint + offset`, stacked away from the curve."""
    anchor = midpoint + offset
    if offset.imag < -4:
        fraction_above = 1.0
    elif offset.imag > 4:
        fraction_above = 0.0
    else:
        fraction_above = 0.5
    first_baseline = anchor.imag + 4 - LINE_HEIGHT * (len(lines) - 1) * fraction_above
    return [
        render_tag("text", line, x=anchor.real, y=first_baseline + LINE_HEIGHT * row, class_="mr-label")
        for row, line in enumerate(lines)
    ]


def _format_edge_label(automaton: Automaton, edge_indices: Ints) -> list[str]:
    """Return lines of `actions / reward bin / observations`, most visited first, without uninformative fields."""
    edges = automaton.edges
    is_from_start = edges.sources[edge_indices[0]] == START
    actions_by_outcome: dict[tuple[int, int], list[int]] = defaultdict(list)
    for edge in edge_indices[np.argsort(-edges.visits[edge_indices], kind="stable")].tolist():
        actions_by_outcome[int(edges.rewards[edge]), int(edges.observations[edge])].append(int(edges.actions[edge]))
    observation_groups: dict[tuple[tuple[int, ...], int], list[int]] = defaultdict(list)
    for (reward_bin, observation), actions in actions_by_outcome.items():
        observation_groups[tuple(sorted(actions)), reward_bin].append(observation)
    lines = []
    for (action_codes, reward_bin), observation_codes in list(observation_groups.items())[:MAX_LABEL_LINES]:
        fields = []
        if not is_from_start and len(action_codes) < len(automaton.actions):
            fields.append(", ".join(str(automaton.actions[code]) for code in action_codes))
        if not is_from_start and automaton.reward_bins:
            fields.append(f"r {automaton.reward_bins.names[reward_bin]}")
        if len(automaton.observations) > 1:
            fields.append(", ".join(str(automaton.observations[code]) for code in sorted(observation_codes)))
        lines.append(" / ".join(_truncate_text(field, max_length=22) for field in fields))
    if len(observation_groups) > MAX_LABEL_LINES:
        lines.append("…")
    return lines


def _truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def _format_point(point: complex) -> str:
    return f"{point.real:.1f},{point.imag:.1f}"
