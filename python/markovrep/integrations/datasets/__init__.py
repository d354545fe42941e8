"""Conversion between `Episodes` and the datasets of Minari and d3rlpy."""

from markovrep.integrations.datasets.d3rlpy import from_d3rlpy, to_d3rlpy
from markovrep.integrations.datasets.minari import from_minari, to_minari

__all__ = ["from_d3rlpy", "from_minari", "to_d3rlpy", "to_minari"]
