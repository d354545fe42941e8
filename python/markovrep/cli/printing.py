"""Text and JSON output for a `Result`."""

import json
from argparse import Namespace
from typing import Any

from markovrep.cli.tables import MAX_TABLE_ROWS, format_table
from markovrep.formats.archive.records import encode_state, encode_summary, encode_value
from markovrep.offline import Result
from markovrep.offline.diagnostics.states import format_observations, select_most_visited
from markovrep.offline.value import format_history
from markovrep.symbols import format_label


def render_result(result: Result, arguments: Namespace, extra_keys: dict[str, object] | None = None) -> str:
    """Return `result` as text or, with `--json`, as JSON that includes `extra_keys`. Also write any `--report`."""
    if arguments.report:
        result.report(arguments.report)
    if arguments.json:
        return json.dumps(_build_result_document(result) | (extra_keys or {}), indent=2, default=str)
    return _format_result_text(result)


def _format_result_text(result: Result) -> str:
    decision_states = [state for state in result.states if state.actions]
    listed_states = select_most_visited(decision_states, MAX_TABLE_ROWS)
    rows = [("state", "visits", "action", "shortest history" if result.uses_memory else "last observation")]
    for state in listed_states:
        actions = " or ".join(map(format_label, state.actions))
        if result.uses_memory:
            description = format_history(state.histories[0]) if state.histories else ""
        else:
            description = format_observations(state)
        rows.append((str(state.number), f"{state.visits:,}", actions, description))
    lines = format_table(rows, right_aligned_count=2)
    if len(decision_states) > MAX_TABLE_ROWS:
        lines.append(f"  These are the {MAX_TABLE_ROWS} most visited states. --report and --json list all.")
    if any(len(state.actions) > 1 for state in listed_states):
        lines.append('  Where there is an "or", the action depends on the step.')
    return "\n".join([result.summary(), "", "The policy:", *lines])


def _build_result_document(result: Result) -> dict[str, Any]:
    return {
        "method": result.method,
        "horizon": result.objective.horizon,
        "discount": result.objective.discount,
        "log": encode_summary(result.log),
        "n_states": result.automaton.n_states,
        "uses_memory": result.uses_memory,
        "value": encode_value(result.value) | {"beats_log": result.value.beats_log},
        "findings": result.findings(),
        "states": [encode_state(state) for state in result.states],
    }
