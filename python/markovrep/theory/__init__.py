"""Hardness parameters, sample-complexity bounds and approximation guarantees.

Numbers of theorems and equations refer to Cipollone, *Markov Representations* (2024).
"""

from markovrep.theory.analysis import Analysis, analyze
from markovrep.theory.bounds import (
    Sizes,
    adact_h_a_episodes,
    adact_h_episodes,
    language_episodes,
    language_suffixes,
    lower_bound,
    offline_rl_episodes,
    prefix_suffixes,
    regorl_episodes,
)
from markovrep.theory.comparison import approximation_error, equivalent, loss_bound, witness
from markovrep.theory.coverage import concentrability, min_occupancy
from markovrep.theory.distances.distinguishability import Distinguishability, distinguishability
from markovrep.theory.observability import Guarantee, cover_guarantee, mixing_rate, observability, resolution_for

__all__ = [
    "Analysis",
    "Distinguishability",
    "Guarantee",
    "Sizes",
    "adact_h_a_episodes",
    "adact_h_episodes",
    "analyze",
    "approximation_error",
    "concentrability",
    "cover_guarantee",
    "distinguishability",
    "equivalent",
    "language_episodes",
    "language_suffixes",
    "loss_bound",
    "lower_bound",
    "min_occupancy",
    "mixing_rate",
    "observability",
    "offline_rl_episodes",
    "prefix_suffixes",
    "regorl_episodes",
    "resolution_for",
    "witness",
]
