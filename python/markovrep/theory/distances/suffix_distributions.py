"""Suffix distributions under a behavior policy, factored into one table per step."""

from dataclasses import dataclass

import numpy as np

from markovrep.processes.rdp.equivalence import merge_close_probabilities
from markovrep.processes.state_index import END_CODE
from markovrep.support.arrays import Floats, Ints, factorize_rows
from markovrep.theory.behavior_rdp import BehaviorRdp
from markovrep.theory.budget import OperationBudget

MAX_STEP_TABLE_ENTRIES = 20_000_000

StepSymbol = tuple[int, float, int]
"""An action, a reward and an observation."""

ClosestPair = tuple[float, int, int]
"""The minimum distance between two states of a step, and the indices of those states."""

NO_PAIR: ClosestPair = (np.inf, -1, -1)


@dataclass(frozen=True, eq=False)
class StepDistribution:
    """The next-symbol distribution of each class that the policy reaches at one step, with the classes reindexed.

    Terminating and nonterminating outcomes have separate columns, so a column determines the next state.

    Attributes:
        representative_states: A state of the original RDP for each class, shape (states,).
        symbols: The symbol of each column.
        probabilities: Shape (states, symbols).
        targets: Next class, or `END_CODE` where the suffix ends, shape (states, symbols).
    """

    representative_states: Ints
    symbols: list[StepSymbol]
    probabilities: Floats
    targets: Ints

    @property
    def n_states(self) -> int:
        return len(self.representative_states)


def compute_step_distributions(behavior: BehaviorRdp) -> list[StepDistribution]:
    """Return one distribution table for each step that the behavior policy reaches."""
    budget = OperationBudget("the table of suffix distributions", MAX_STEP_TABLE_ENTRIES, "entries")
    # Map each class to its index among the reached classes. END_CODE indexes the extra last entry.
    index_maps = [np.append(np.cumsum(states >= 0) - 1, END_CODE) for states in behavior.representative_states]
    index_maps.append(np.full(2, END_CODE))  # after the last layer there is only class 0, where every suffix ends
    distributions = []
    for step, (layer, policy) in enumerate(zip(behavior.layers, behavior.policies, strict=True)):
        action_probabilities = policy[layer.sources, layer.actions]
        support = np.flatnonzero(action_probabilities)
        if len(support) == 0:
            break
        representatives = behavior.representative_states[step]
        reached_states = representatives[representatives >= 0]
        sources = index_maps[step][layer.sources[support]]
        targets = index_maps[step + 1][layer.targets[support]]
        distinct_indices, columns = factorize_rows(
            layer.actions[support], layer.reward_ranks[support], layer.observations[support], targets == END_CODE
        )
        shape = len(reached_states), len(distinct_indices)
        budget.consume_units(shape[0] * shape[1])
        distinct_outcomes = support[distinct_indices]
        fields = (field[distinct_outcomes].tolist() for field in (layer.actions, layer.rewards, layer.observations))
        distribution = StepDistribution(
            representative_states=reached_states,
            symbols=list(zip(*fields, strict=True)),
            probabilities=np.zeros(shape),
            targets=np.full(shape, END_CODE),
        )
        probabilities = action_probabilities[support] * layer.probabilities[support]
        distribution.probabilities[sources, columns] = merge_close_probabilities(probabilities)
        distribution.targets[sources, columns] = targets
        distributions.append(distribution)
    return distributions
