"""The result of solving an MDP or an RDP."""

import os
from dataclasses import dataclass, field
from functools import cached_property

from markovrep.processes import MDP, RDP, Policy, Schedule
from markovrep.support.arrays import Array, Codes, Floats, freeze_arrays
from markovrep.symbols import Label

ScheduleEntries = tuple[Array, Array, Array]
"""A time-dependent policy, as the states, last steps and actions of a `Schedule`'s entries."""


@dataclass(frozen=True, eq=False)
class Solution:
    """The optimal values and policy of an MDP or an RDP.

    Attributes:
        value: Optimal expected return from the initial distribution.
        error_bound: Upper bound on the absolute error of each value, including rounding.
        method: Name of the method that produced the final values, or "graph" if graph analysis alone did.
        sweeps: Number of passes over the model.
        values: Optimal value of each state at step 0, shape (S,).
        policy: Optimal action index of each state at step 0, shape (S,).
        mdp: The MDP that was solved.
        schedule_entries: Run-length encoding of a finite-horizon policy, or None. `schedule` decodes it.
        rdp: The RDP from which `mdp` was built, if any.
    """

    value: float
    error_bound: float
    method: str
    sweeps: int
    values: Floats = field(repr=False)
    policy: Codes = field(repr=False)
    mdp: MDP = field(repr=False)
    schedule_entries: ScheduleEntries | None = field(default=None, repr=False)
    rdp: RDP | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        freeze_arrays(self)

    @cached_property
    def schedule(self) -> Schedule:
        """The optimal action index for each step and state."""
        if self.schedule_entries is None:
            return Schedule.from_stationary_actions(self.policy)
        return Schedule.from_entries(len(self.policy), *self.schedule_entries)

    @cached_property
    def controller(self) -> Policy | None:
        """The optimal history-dependent policy of an RDP, or None for an MDP."""
        return None if self.rdp is None else Policy(self.rdp.automaton, self.schedule.extend_past_horizon())

    def value_of(self, state: object) -> float:
        """Return the optimal value of `state` at step 0.

        Args:
            state: A state's name, or its index if the states are unnamed.

        Raises:
            InputError: If the MDP has no such state.
        """
        return float(self.values[self.mdp.names.get_state_index(state, self.mdp.n_states)])

    def action_of(self, state: object) -> Label:
        """Return the name of the optimal action in `state` at step 0.

        Args:
            state: A state's name, or its index if the states are unnamed.

        Raises:
            InputError: If the MDP has no such state.
        """
        state_index = self.mdp.names.get_state_index(state, self.mdp.n_states)
        return self.mdp.names.get_action_name(state_index, self.policy[state_index])

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write each state's value, action index and action name to a CSV file.

        Args:
            path: The output file.
        """
        from markovrep.formats.solutions import write_solution

        write_solution(self, path)


def compute_start_value(mdp: MDP, values: Floats) -> float:
    """Return the mean of `values` under `mdp.initial`, ignoring non-finite values outside its support."""
    support = slice(None) if mdp.initial.all() else mdp.initial > 0
    values = values[support]
    mean = (mdp.initial[support] * values).sum()
    return float(min(max(mean, values.min()), values.max()))  # the probabilities sum to 1 only up to rounding
