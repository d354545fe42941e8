"""Finite-state controllers for POMDPs."""

import os
from dataclasses import dataclass

import numpy as np

from markovrep import _core
from markovrep.automata import START, Automaton, Edges
from markovrep.planning.objective import Objective
from markovrep.processes import POMDP, Policy, Schedule
from markovrep.support import checks
from markovrep.support.arrays import Codes

DEFAULT_OPERATION_BUDGET = 600_000_000  # not a timeout, so that the result is independent of machine speed


@dataclass(frozen=True, eq=False)
class Controller:
    """A finite-state controller for a POMDP, with bounds on the optimal value.

    Attributes:
        policy: The controller, whose automaton is its memory.
        value: Exact expected return of `policy`, and thus a lower bound on the optimal value.
        upper_bound: Upper bound on the expected return of any policy.
        objective: The horizon and discount that define the return.
    """

    policy: Policy
    value: float
    upper_bound: float
    objective: Objective

    @property
    def error_bound(self) -> float:
        """The optimality gap, `upper_bound - value`."""
        return self.upper_bound - self.value

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the controller in the format that `load` reads.

        Args:
            path: The output file.
        """
        from markovrep.formats.archive.models import save_controller

        save_controller(self, path)


def search_controller(pomdp: POMDP, objective: Objective, gap: float, max_states: int | None) -> Controller:
    """Run point-based heuristic search. It requires a discount below 1, and every action to be available."""
    if max_states is None:
        max_beliefs = 2**30
        operation_budget = DEFAULT_OPERATION_BUDGET
    else:
        max_beliefs = checks.check_integer("max_states", max_states)
        operation_budget = 2**62
    (initial_nodes, actions, successors), value, upper_bound = _core.search_controller(
        pomdp.joint, objective.discount, gap, max_beliefs, operation_budget
    )
    return Controller(_build_policy(pomdp, initial_nodes, actions, successors), value, upper_bound, objective)


def _build_policy(pomdp: POMDP, initial_nodes: Codes, actions: Codes, successors: Codes) -> Policy:
    """Convert a policy graph to a `Policy`.

    Args:
        pomdp: The POMDP that supplies the labels.
        initial_nodes: Node for each initial observation, or -1.
        actions: Action of each node.
        successors: Next node for each (node, observation) in row-major order, or -1.
    """
    table = np.concatenate([initial_nodes, successors])  # row 0 is START, and row i + 1 is node i
    indices = np.flatnonzero(table >= 0)
    rows, observations = np.divmod(indices.astype(np.int32), np.int32(len(initial_nodes)))
    edges = Edges(
        sources=rows + np.int32(START),
        actions=np.where(rows > 0, actions[rows - 1], np.int32(0)),
        rewards=np.zeros(len(indices), np.int32),
        observations=observations,
        targets=table[indices],
        visits=np.ones(len(indices), np.int64),
    )
    automaton = Automaton(len(actions), edges, pomdp.joint.observations, pomdp.actions)
    return Policy(automaton, Schedule.from_stationary_actions(actions))
