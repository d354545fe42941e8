"""Conversion of a shaping potential to a table for the built-in learners, or a function for Python learners."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markovrep.agents.environments import GymnasiumEnvironment, TrainingEnvironment
from markovrep.errors import InputError
from markovrep.support import checks
from markovrep.support.arrays import Floats

Potential = ArrayLike | Callable[[Any], float]
"""One value per state, or a function of a state's name or an observation."""


def build_potential_table(environment: TrainingEnvironment, potential: Potential) -> Floats:
    """Return the potential of each state that the learner observes."""
    if isinstance(environment, GymnasiumEnvironment):
        n_states = len(environment.available)
        return _tabulate_potential(potential, n_states, environment.require_state_enumeration().iter_members)
    if environment.options is not None and environment.options.is_markov:
        return _tabulate_potential(potential, len(environment.available))
    if environment.original_states is not None:
        return _tabulate_potential(potential, environment.n_original_states)[environment.original_states]
    return _tabulate_potential(potential, environment.mdp.n_states, lambda: environment.mdp.states)


def build_potential_function(environment: TrainingEnvironment, potential: Potential) -> Callable[[Any], float]:
    """Return the potential as a function of a state index in a model, or of an observation in an environment."""
    if isinstance(environment, GymnasiumEnvironment) and callable(potential):
        return potential
    values: list[float] = build_potential_table(environment, potential).tolist()
    if isinstance(environment, GymnasiumEnvironment):
        return partial(_get_potential, values, environment)
    return values.__getitem__


def _get_potential(values: list[float], environment: GymnasiumEnvironment, observation: Any) -> float:
    return values[environment.get_state_index(observation)]


def _tabulate_potential(
    potential: Potential, n_states: int, iter_states: Callable[[], Iterable[Any]] | None = None
) -> Floats:
    """Return `potential` as a validated array. It may be a function only if `iter_states` supplies its arguments."""
    if callable(potential):
        if iter_states is None:
            raise InputError(
                f"with blocks= or an RDP that has a horizon, potential must be an array of {n_states:,} values; "
                "got a function"
            )
        potential = list(map(potential, iter_states()))
    values = np.array(checks.check_array("potential", potential, np.float64))
    if values.shape != (n_states,):
        raise InputError(f"potential must have {n_states:,} values, one per state; got shape {values.shape}")
    if not np.isfinite(values).all():
        state = int(np.argmin(np.isfinite(values)))
        raise InputError(f"potential must be finite; got {values[state]} in state {state}")
    return values
