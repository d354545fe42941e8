"""Writing a solution as a CSV table with one row per state."""

import csv
import io

from markovrep.logs.parsing.label_cells import ESCAPE_PREFIX, FORMULA_PREFIXES
from markovrep.planning import Solution
from markovrep.support.atomic_files import open_atomic_writer
from markovrep.support.text_files import FilePath


def write_solution(solution: Solution, path: FilePath) -> None:
    names = solution.mdp.names
    rows = zip(solution.mdp.states, solution.values.tolist(), solution.policy.tolist(), strict=True)
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(["state", "value", "choice", "action"])
    writer.writerows(
        (_escape_formula(state_name), value, action, _escape_formula(names.get_action_name(state, action)))
        for state, (state_name, value, action) in enumerate(rows)
    )
    with open_atomic_writer(path) as file:
        file.write(buffer.getvalue().encode(errors="backslashreplace"))


def _escape_formula(label: object) -> object:
    """Escape a string that a spreadsheet would evaluate as a formula (CSV injection)."""
    if isinstance(label, str) and label.startswith((*FORMULA_PREFIXES, "\t", "\r")):
        return ESCAPE_PREFIX + label
    return label
