"""Exact planning, policy evaluation and occupancy."""

from markovrep.planning.constrained.solver import ConstrainedSolution, Constraint, lagrangian, solve_constrained
from markovrep.planning.dispatch import solve
from markovrep.planning.evaluation import Evaluation, evaluate, occupancy
from markovrep.planning.mdp.solvers import METHODS
from markovrep.planning.pomdp.controllers import Controller
from markovrep.planning.solution import Solution

__all__ = [
    "METHODS",
    "ConstrainedSolution",
    "Constraint",
    "Controller",
    "Evaluation",
    "Solution",
    "evaluate",
    "lagrangian",
    "occupancy",
    "solve",
    "solve_constrained",
]
