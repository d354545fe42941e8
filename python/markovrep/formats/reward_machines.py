"""The reward machine files of Toro Icarte et al. Their syntax is Python's, but they are parsed, never executed."""

import math
import re

from markovrep.automata.reward_machine import Guard, RewardMachine
from markovrep.errors import InputError
from markovrep.support.text_files import FilePath, make_line_error, read_text

_STATE = r"-?[0-9]{1,18}"
_TERMINAL_LIST_PATTERN = re.compile(rf"\[\s*(?:{_STATE}\s*(?:,\s*{_STATE}\s*)*(?:,\s*)?)?\]")
_EDGE_PATTERN = re.compile(
    rf"\(\s*(?P<source>{_STATE})\s*,\s*(?P<target>{_STATE})\s*,"
    r"""\s*(?:'(?P<single_quoted_guard>[^']*)'|"(?P<double_quoted_guard>[^"]*)")\s*,"""
    r"\s*(?P<function>\w+)\s*\((?P<reward>.*)\)\s*\)"
)
MIN_LINE_COUNT = 3  # the initial state, the terminal states and one edge


def read_reward_machine(path: FilePath) -> RewardMachine:
    r"""Read a reward machine in the text format of Toro Icarte et al., without executing it.

    The file has a line with the initial state, a line with the list of terminal states, and one line
    `(from, to, 'guard', ConstantRewardFunction(reward))` per edge. As in the reference implementation, the terminal
    states are merged, and a later edge replaces an earlier one between the same two states.

    Args:
        path: The text file, optionally compressed as `.gz`, `.bz2` or `.xz`.

    Returns:
        The reward machine, whose states are the file's integers.

    Raises:
        InputError: If the file is unreadable or malformed, or uses another function than `ConstantRewardFunction`.

    Examples:
        >>> from pathlib import Path
        >>> import markovrep as mr
        >>> _ = Path("task.txt").write_text("0\n[1]\n(0,1,'goal',ConstantRewardFunction(2))\n")
        >>> mr.read_reward_machine("task.txt").run([{"goal"}])
        [2.0]
    """
    texts = (line.partition("#")[0].strip() for line in read_text(path).split("\n"))
    lines = [(line_number, text) for line_number, text in enumerate(texts, 1) if text]
    end_line = lines[-1][0] + 1 if lines else 1
    while len(lines) < MIN_LINE_COUNT:  # a missing line is then reported as an empty one
        lines.append((end_line, ""))
    (start_line, start_text), (terminal_line, terminal_text), *edge_lines = lines
    if not re.fullmatch(_STATE, start_text):
        raise make_line_error(path, start_line, f"expected the initial state as an integer; got {start_text!r}")
    if not _TERMINAL_LIST_PATTERN.fullmatch(terminal_text):
        message = f"expected the terminal states, such as [2] or []; got {terminal_text!r}"
        raise make_line_error(path, terminal_line, message)
    terminal_states = [int(state) for state in re.findall(_STATE, terminal_text)]
    edges = {}
    for line_number, text in edge_lines:
        try:
            source, target, guard, reward = _parse_edge(text)
        except InputError as error:
            raise make_line_error(path, line_number, error) from None
        if target in terminal_states:
            target = terminal_states[0]
        edges[source, target] = source, target, guard, reward
    try:
        return RewardMachine(edges.values(), int(start_text), terminal_states)
    except InputError as error:
        raise make_line_error(path, start_line, error) from None


def _parse_edge(text: str) -> tuple[int, int, str, float]:
    match = _EDGE_PATTERN.fullmatch(text)
    if match is None:
        raise InputError(f"expected (from,to,'guard',ConstantRewardFunction(reward)); got {text!r}")
    if match["function"] != "ConstantRewardFunction":
        raise InputError(
            f"{match['function']}() depends on a simulator's state; only ConstantRewardFunction is supported"
        )
    guard = match["single_quoted_guard"] or match["double_quoted_guard"] or ""
    Guard.parse_formula(guard)  # validated here, so that the error has this edge's line number
    try:
        reward = float(match["reward"])
    except ValueError:
        reward = math.nan
    if not math.isfinite(reward):
        raise InputError(f"the reward must be a finite number; got {match['reward']!r}")
    return int(match["source"]), int(match["target"]), guard, reward
