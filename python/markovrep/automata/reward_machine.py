"""Reward machines: a task specified as a Mealy machine over sets of propositions."""

import math
import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from numbers import Real
from typing import NamedTuple

import numpy as np

from markovrep.automata.transducers import Mealy
from markovrep.automata.transition_table import NO_TRANSITION
from markovrep.errors import InputError, LimitError
from markovrep.support.arrays import Bools, Codes, Floats
from markovrep.symbols import to_label_tuple

BOOLEAN_CONSTANTS = {"true": "True", "false": "False"}
MAX_ENUMERATED_PROPOSITIONS = 20  # for enumerating all subsets


@dataclass(frozen=True)
class Guard:
    """A formula in disjunctive normal form, such as `a&!b|c`. Each clause lists (proposition, required value)."""

    clauses: tuple[tuple[tuple[str, bool], ...], ...]

    @classmethod
    def parse_formula(cls, text: str) -> Guard:
        clauses = []
        for clause in str(text).split("|"):
            matches = [re.fullmatch(r"\s*(!?)\s*(\w+)\s*", literal) for literal in clause.split("&")]
            literals = [(BOOLEAN_CONSTANTS.get(match[2].lower(), match[2]), not match[1]) for match in matches if match]
            if len(literals) < len(matches):
                raise InputError(f"the guard {text!r} must be made of propositions, !, & and |, with no brackets")
            if ("False", True) not in literals and ("True", False) not in literals:
                clauses.append(tuple(literal for literal in literals if literal[0] not in ("True", "False")))
        return cls(tuple(clauses))

    def evaluate_batch(self, truth_values: dict[str, Bools], n_assignments: int) -> Bools:
        """Evaluate the formula on each truth assignment. `truth_values` has one array per proposition."""
        is_satisfied = np.zeros(n_assignments, np.bool_)
        for clause in self.clauses:
            literals = [truth_values[name] == required_value for name, required_value in clause]
            is_satisfied |= np.all([np.ones_like(is_satisfied), *literals], axis=0)
        return is_satisfied


class Edge(NamedTuple):
    source: Hashable
    target: Hashable
    guard: Guard
    reward: float


class RewardMachine:
    """A reward machine, whose input at each step is the set of true propositions.

    The first listed edge whose guard holds is taken. If none holds, the episode ends with reward 0.

    Args:
        edges: `(from, to, guard, reward)` tuples. A guard is a formula in disjunctive normal form, such as "a&!b|c",
            over propositions, `True` and `False`. Edges that leave a terminal state are ignored.
        start: The initial state.
        terminal: One state or an iterable of states. Entering one ends the episode.

    Raises:
        InputError: If an edge or a guard is malformed, or no edge leaves `start`.

    Examples:
        >>> import markovrep as mr
        >>> task = mr.RewardMachine([(0, 0, "!key", 0), (0, 1, "key", 0), (1, 2, "door", 1)], terminal=[2])
        >>> task.run([set(), {"key"}, {"door"}, {"door"}])
        [0.0, 0.0, 1.0]
    """

    def __init__(
        self,
        edges: Iterable[tuple[Hashable, Hashable, str, float]],
        start: Hashable = 0,
        terminal: Hashable | Iterable[Hashable] = (),
    ) -> None:
        self.start = start
        self.terminal = tuple(dict.fromkeys(to_label_tuple(terminal)))
        self.edges = tuple(edge for edge in map(_parse_edge, edges) if edge.source not in self.terminal)
        if not any(edge.source == start for edge in self.edges):
            raise InputError(f"no edge leaves the start, state {start!r}")
        all_states = dict.fromkeys([start, *(state for edge in self.edges for state in (edge.source, edge.target))])
        self.states = tuple(state for state in all_states if state not in self.terminal)
        names = {name for edge in self.edges for clause in edge.guard.clauses for name, _ in clause}
        self.propositions = tuple(sorted(names))

    @property
    def n_states(self) -> int:
        """The number of non-terminal states."""
        return len(self.states)

    def build_tables(self, truth_values: dict[str, Bools], n_assignments: int) -> tuple[Codes, Floats]:
        """Tabulate the machine on a batch of truth assignments.

        Args:
            truth_values: For each proposition, its value in each assignment.
            n_assignments: Number of truth assignments.

        Returns:
            The next-state indices and the rewards, each of shape (`n_states` + 1, `n_assignments`). The rows follow
            `states`. The last row is the terminal state, which has no transitions.
        """
        index_by_state = {state: index for index, state in enumerate(self.states)}
        terminal_index = self.n_states
        shape = (self.n_states + 1, n_assignments)
        targets = np.full(shape, terminal_index, np.int32)
        rewards = np.zeros(shape)
        for source, target, guard, reward in reversed(self.edges):  # so that earlier edges overwrite later ones
            is_enabled = guard.evaluate_batch(truth_values, n_assignments)
            targets[index_by_state[source], is_enabled] = index_by_state.get(target, terminal_index)
            rewards[index_by_state[source], is_enabled] = reward
        targets[terminal_index] = NO_TRANSITION
        return targets, rewards

    def to_mealy(self, inputs: Iterable[Collection[str]] | None = None) -> Mealy:
        """Convert to a Mealy machine whose outputs are the rewards.

        Args:
            inputs: The sets of true propositions that form the input alphabet. By default, all subsets.

        Returns:
            A Mealy machine whose inputs are sorted tuples of propositions. Its last state, `None`, is terminal.

        Raises:
            InputError: If an input is not a set of propositions.
            LimitError: If `inputs` is omitted and there are more than 20 propositions.
        """
        if inputs is None:
            n_propositions = len(self.propositions)
            if n_propositions > MAX_ENUMERATED_PROPOSITIONS:
                raise LimitError(
                    f"cannot enumerate the subsets of {n_propositions} propositions; "
                    f"the limit is {MAX_ENUMERATED_PROPOSITIONS}. Pass the sets that occur as inputs="
                )
            inputs = (subset for size in range(n_propositions + 1) for subset in combinations(self.propositions, size))
        symbols = list(dict.fromkeys(map(self._to_input_symbol, inputs)))
        truth_values = {name: np.array([name in symbol for symbol in symbols]) for name in self.propositions}
        targets, rewards = self.build_tables(truth_values, len(symbols))
        return Mealy(targets, rewards, inputs=symbols, states=[*self.states, None])

    def run(self, steps: Iterable[Collection[str]]) -> list[float]:
        """Compute the rewards of an episode.

        Args:
            steps: For each step, the set of true propositions. Those that no guard uses are ignored.

        Returns:
            One reward per step, up to and including the step that ends the episode.

        Raises:
            InputError: If a step is not a set of propositions.
        """
        word = list(map(self._to_input_symbol, steps))
        return [float(reward) for reward in self.to_mealy([(), *word]).run(word)]

    def __repr__(self) -> str:
        return f"RewardMachine({self.n_states:,} states, {len(self.edges):,} edges, propositions {self.propositions})"

    def _to_input_symbol(self, step: Collection[str]) -> tuple[str, ...]:
        """Return the machine's propositions that are true in `step`, sorted."""
        if isinstance(step, str):
            # The environments of Toro Icarte et al. concatenate single-character propositions into one string.
            if len(step) > 1 and step not in self.propositions and not set(step).isdisjoint(self.propositions):
                raise InputError(f"{step!r} may be one proposition or several; pass a set")
            step = [step]
        if isinstance(step, Mapping):
            step = [name for name, is_true in step.items() if is_true]
        if not isinstance(step, Collection):
            raise InputError(f"each step must be a set of the propositions that are true; got {step!r}")
        return tuple(name for name in self.propositions if name in step)


def _parse_edge(edge: Sequence[object]) -> Edge:
    match edge:
        case (Hashable() as source, Hashable() as target, str(guard), Real() as reward) if math.isfinite(reward):
            return Edge(source, target, Guard.parse_formula(guard), float(reward))
    raise InputError(f"an edge must be (from, to, guard, finite reward); got {edge!r}")
