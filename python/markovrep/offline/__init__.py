"""Policies from logs, and estimates of their expected returns."""

from markovrep.offline.diagnostics.learning_curve import CurvePoint, LearningCurve, Likelihood
from markovrep.offline.diagnostics.states import Prediction, State
from markovrep.offline.evaluation import evaluate_offline
from markovrep.offline.learn import learn
from markovrep.offline.published.regorl import regorl
from markovrep.offline.published.solvers import VILCB, PlugIn, Solver, SubsampledVILCB
from markovrep.offline.result import Result
from markovrep.offline.value import Estimate, Reliance, Value

__all__ = [
    "VILCB",
    "CurvePoint",
    "Estimate",
    "LearningCurve",
    "Likelihood",
    "PlugIn",
    "Prediction",
    "Reliance",
    "Result",
    "Solver",
    "State",
    "SubsampledVILCB",
    "Value",
    "evaluate_offline",
    "learn",
    "regorl",
]
