"""Online reinforcement learning agents and their training loop."""

from markovrep.agents.curves import MEASURES, Curve
from markovrep.agents.protocol import Learner, Task
from markovrep.agents.rates import Exponential, Linear, PerVisit
from markovrep.agents.run import Run, Runs, Trial
from markovrep.agents.tabular import DelayedQ, DoubleQ, QLearning, RMax, Sarsa
from markovrep.agents.training import train, train_seeds

__all__ = [
    "MEASURES",
    "Curve",
    "DelayedQ",
    "DoubleQ",
    "Exponential",
    "Learner",
    "Linear",
    "PerVisit",
    "QLearning",
    "RMax",
    "Run",
    "Runs",
    "Sarsa",
    "Task",
    "Trial",
    "train",
    "train_seeds",
]
