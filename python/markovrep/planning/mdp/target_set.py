"""Objectives with a target set: reachability probability, and total reward until the target."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from markovrep.errors import InputError
from markovrep.planning.mdp import graph_analysis
from markovrep.processes import MDP
from markovrep.processes.mdp.goals import compute_termination_probabilities
from markovrep.processes.mdp.model import replace_rewards
from markovrep.processes.mdp.name_table import StateSet
from markovrep.processes.mdp.validation import MIN_TERMINATION_PROBABILITY
from markovrep.support.arrays import Bools, Codes, Floats


@dataclass(frozen=True, eq=False)
class TargetSet:
    """The states of `mdp` at which the return ends.

    Attributes:
        mdp: The original MDP.
        states: (S,) mask of the target states.
        is_reachability: Whether the objective is the probability of reaching `states`, not the reward until then.
    """

    mdp: MDP
    states: Bools
    is_reachability: bool

    @classmethod
    def from_arguments(cls, mdp: MDP, reach: StateSet | None, until: StateSet | None) -> TargetSet | None:
        if reach is not None and until is not None:
            raise InputError("pass reach for a probability or until for a total reward, not both")
        states = until if reach is None else reach
        return None if states is None else cls(mdp, mdp.select_states(states), is_reachability=reach is not None)

    @cached_property
    def _target_termination_probabilities(self) -> Floats:
        return compute_termination_probabilities(self.mdp, self.states)

    @property
    def reaching_actions(self) -> Bools:
        """The actions that may terminate the stopped MDP in a target state."""
        return self.mdp.available & (self.states[:, None] | (self._target_termination_probabilities > 0))

    @property
    def failing_actions(self) -> Bools:
        """The actions that may terminate outside the target states."""
        failure_probabilities = self.mdp.shortfalls() - self._target_termination_probabilities
        return (failure_probabilities > MIN_TERMINATION_PROBABILITY / 4) & ~self.states[:, None]

    def build_stopped_mdp(
        self, discount: float, probability_one: Bools | None = None, probability_zero: Bools | None = None
    ) -> MDP:
        """Return the MDP that terminates in the target states, and whose expected return equals the objective.

        It also terminates in states that are known to reach the target with `probability_one` or `probability_zero`.
        """
        mdp = self.mdp
        goal_states = self.states if probability_one is None else probability_one
        stop_states = goal_states if probability_zero is None else goal_states | probability_zero
        if self.is_reachability:
            rewards = discount * (mdp.expected(goal_states) + self._target_termination_probabilities)
        else:
            rewards = mdp.rewards
        terminal_mask = stop_states[:, None]
        rewards = np.where(terminal_mask, 0, rewards)
        return replace_rewards(mdp, np.where(mdp.available, rewards, -np.inf), terminal_mask)

    def find_almost_sure_actions(self, stopped: MDP) -> Bools:
        """Return the actions of the `stopped` MDP after which some policy reaches the target almost surely."""
        return graph_analysis.find_almost_sure_actions(
            stopped, stopped.available & ~self.failing_actions, self.reaching_actions
        )

    def solve_qualitative_reachability(self, minimize: bool) -> tuple[Bools, Bools, Codes]:
        """Run the Prob1 and Prob0 precomputations of probabilistic model checking.

        Returns:
            The mask of states whose optimal probability is exactly 1, the mask of those where it is 0, and for each
            state an action that attains that probability, or -1 where the analysis does not constrain the action.
        """
        stopped = self.build_stopped_mdp(1)
        if minimize:
            avoiding_actions = graph_analysis.find_safe_actions(stopped, stopped.available & ~self.reaching_actions)
            can_avoid = np.asarray(avoiding_actions.any(1))
            can_fail = graph_analysis.find_states_reaching(
                stopped, stopped.available, avoiding_actions | self.failing_actions
            )
            return ~can_fail, can_avoid, np.where(can_avoid, avoiding_actions.argmax(1), -1).astype(np.int32)
        actions = graph_analysis.compute_attractor_policy(
            stopped, self.find_almost_sure_actions(stopped), self.reaching_actions
        )
        probability_one = actions >= 0
        if probability_one.all():
            return probability_one, ~probability_one, actions
        can_reach = graph_analysis.find_states_reaching(stopped, stopped.available, self.reaching_actions)
        return probability_one, ~can_reach, actions

    def to_objective_values(self, values: Floats, probability_one: Bools | None = None) -> Floats:
        """Convert the `values` of the stopped MDP to those of the objective."""
        if not self.is_reachability:
            return values
        return np.where(self.states if probability_one is None else probability_one, 1, values.clip(0, 1))
