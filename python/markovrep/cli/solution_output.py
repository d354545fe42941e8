"""Text and JSON output for an MDP's solution and a POMDP's controller."""

import json
import math

import numpy as np

from markovrep.automata import START
from markovrep.cli.tables import MAX_TABLE_ROWS, format_table
from markovrep.episodes.summary import format_count
from markovrep.planning import Controller, Solution
from markovrep.symbols import format_label


def format_controller(controller: Controller, *, as_json: bool, quantity: str = "", is_negated: bool = False) -> str:
    """Return the value and bound of `controller`, with its transition table if it is small and stationary.

    Args:
        controller: The controller to describe.
        as_json: Whether to return JSON, which omits the table.
        quantity: Name of the value. Defaults to the expected return.
        is_negated: Whether the controller maximizes the negative of `quantity`, so that the bound is a lower bound.
    """
    state_count = controller.policy.automaton.n_states
    objective = controller.objective
    value = 0 - controller.value if is_negated else controller.value  # unlike -x, avoids -0.0
    bound = 0 - controller.upper_bound if is_negated else controller.upper_bound
    if as_json:
        document = {
            "value": value,
            "lower_bound" if is_negated else "upper_bound": bound,
            "error_bound": controller.error_bound,
            "horizon": objective.horizon,
            "discount": objective.discount,
            "n_states": state_count,
        }
        return json.dumps(document, indent=2)
    quantity = quantity or f"expected {objective}"
    lines = [
        f"The controller has {format_count(state_count, 'state')}. Its {quantity} is {value:.7g}, "
        f"and no policy's is {'below' if is_negated else 'above'} {bound:.7g}."
    ]
    if state_count <= MAX_TABLE_ROWS and controller.policy.schedule.stationary_from_step == 0:
        lines += ["", *_format_transition_table(controller)]
    return "\n".join(lines)


def _format_transition_table(controller: Controller) -> list[str]:
    automaton = controller.policy.automaton
    transitions = list(automaton.transitions())
    rows = [("state", "action", "next state after each observation")]
    for state in (START, *range(automaton.n_states)):
        edges = [edge for edge in transitions if edge.source == state]
        if state == START:
            state_cell = "first"
            action_cell = ""
        else:
            action = automaton.actions[controller.policy.schedule.get_action(0, state)]
            edges = [edge for edge in edges if edge.action == action]
            state_cell = str(state)
            action_cell = format_label(action)
        successors = ", ".join(f"{format_label(edge.observation)}: {edge.target}" for edge in edges)
        rows.append((state_cell, action_cell, successors))
    return format_table(rows, right_aligned_count=1)


def format_solution_text(solution: Solution, *, quantity: str, minimize: bool) -> str:
    """Return the optimal value, named `quantity`, and a table of states that lists the initial states first."""
    mdp = solution.mdp
    rows = [("state", "value", "action")]
    for state in np.argsort(mdp.initial == 0, kind="stable")[:MAX_TABLE_ROWS].tolist():
        label = mdp.states[state]
        rows.append((format_label(label), f"{solution.values[state]:.7g}", format_label(solution.action_of(label))))
    if math.isfinite(solution.value):
        accuracy = f"to within {solution.error_bound:.1e}"
    else:
        accuracy = "as no policy reaches the target with probability 1"
    lines = [
        f"{mdp.n_states:,} states, {mdp.available.sum():,} choices, {len(mdp.successors):,} transitions.",
        f"The {'least' if minimize else 'greatest'} {quantity} is {solution.value:.7g} from the start, {accuracy}.",
        "",
        *format_table(rows, right_aligned_count=2),
    ]
    if mdp.n_states > MAX_TABLE_ROWS:
        lines.append(f"  These are {MAX_TABLE_ROWS} of the states. -o and --json give them all.")
    return "\n".join(lines)


def format_solution_json(solution: Solution) -> str:
    document = {
        "value": _encode_float(solution.value),
        "error_bound": solution.error_bound,
        "method": solution.method,
        "n_states": solution.mdp.n_states,
        "values": [_encode_float(value) for value in solution.values.tolist()],
        "policy": solution.policy.tolist(),
    }
    return json.dumps(document, indent=2)


def _encode_float(value: float) -> float | None:
    """Return None for a non-finite `value`, which JSON cannot represent."""
    return value if math.isfinite(value) else None
