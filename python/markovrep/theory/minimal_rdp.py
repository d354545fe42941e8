"""The minimal acyclic RDP, on which the hardness parameters are defined."""

from dataclasses import dataclass

import numpy as np

from markovrep import _core
from markovrep.automata.transition_table import NO_TRANSITION, TransitionTable
from markovrep.errors import InputError
from markovrep.processes import RDP
from markovrep.processes.rdp.equivalence import canonicalize_outcomes
from markovrep.processes.state_index import END_CODE
from markovrep.support.arrays import (
    Array,
    Floats,
    Ints,
    compute_offsets,
    expand_row_lengths,
    select_csr_rows,
)
from markovrep.theory.budget import OperationBudget

MAX_UNROLLED_OUTCOMES = 5_000_000
MIN_LAYER_COST = 500  # in outcomes; limits the horizon even if the layers are small


@dataclass(frozen=True, eq=False)
class MinimalRdpLayer:
    """The equivalence classes of the RDP's states at one step, and their outcomes, sorted by source class.

    Attributes:
        reachable_states: Sorted states of the original RDP that some policy reaches at this step.
        state_classes: Class of each of `reachable_states`.
        sources: Source class of each outcome.
        actions: Action of each outcome.
        rewards: Reward of each outcome.
        observations: Next observation of each outcome.
        targets: Class at the next step, or `END_CODE`. After the last layer, every outcome leads to class 0.
        probabilities: Probability of each outcome, given its source and action.
    """

    reachable_states: Ints
    state_classes: Ints
    sources: Ints
    actions: Ints
    rewards: Floats
    observations: Ints
    targets: Ints
    probabilities: Floats

    @property
    def n_states(self) -> int:
        return int(self.sources[-1]) + 1

    @property
    def reward_ranks(self) -> Ints:
        return np.unique(self.rewards, return_inverse=True)[1]

    def get_classes(self, states: Array) -> Ints:
        """Return the class of each of `states`, which must be among `reachable_states`."""
        return self.state_classes[np.searchsorted(self.reachable_states, states)]


def build_minimal_layers(rdp: RDP) -> list[MinimalRdpLayer]:
    """Return the layers of steps 0 to H - 1, or fewer if every episode terminates earlier."""
    if not isinstance(rdp, RDP):
        raise InputError(f"expected an RDP; got {type(rdp).__name__}")
    layers: list[MinimalRdpLayer] = []
    next_classes = np.zeros(rdp.n_states + 1, np.int64)  # END_CODE indexes the extra last entry
    for states in reversed(_find_reachable_states(rdp)):
        layers.append(_merge_equivalent_states(rdp, states, next_classes))
        next_classes[states] = layers[-1].state_classes
        next_classes[END_CODE] = END_CODE
    return layers[::-1]


def get_state_outcomes(rdp: RDP, states: Ints) -> tuple[Ints, Ints]:
    """Return the indices in `rdp.outcomes` of all outcomes of `states`, and the index in `states` of each source."""
    indices, counts = select_csr_rows(rdp.outcomes.row_offsets[:: rdp.n_actions], states)
    return indices, expand_row_lengths(counts)


def _find_reachable_states(rdp: RDP) -> list[Ints]:
    """Return for each step the sorted states that some policy reaches."""
    budget = OperationBudget("the acyclic form of this RDP", MAX_UNROLLED_OUTCOMES, "outcomes")
    reachable: list[Ints] = []
    horizon = rdp.resolve_finite_horizon()
    targets = rdp.outcomes.targets[rdp.outcomes.initial_entries]
    while len(reachable) < horizon and (targets != END_CODE).any():
        reachable.append(np.unique(targets[targets != END_CODE]).astype(np.int64))
        outcome_indices, _ = get_state_outcomes(rdp, reachable[-1])
        targets = rdp.outcomes.targets[outcome_indices]
        budget.consume_units(max(len(targets), MIN_LAYER_COST))
    return reachable


def _merge_equivalent_states(rdp: RDP, states: Ints, next_classes: Ints) -> MinimalRdpLayer:
    outcomes = rdp.outcomes
    outcome_indices, source_indices = get_state_outcomes(rdp, states)
    actions = outcomes.rows[outcome_indices] % rdp.n_actions
    rewards = outcomes.rewards[outcome_indices]
    observations = outcomes.observations[outcome_indices].astype(np.int64)
    targets = next_classes[outcomes.targets[outcome_indices]]
    probabilities = outcomes.probabilities[outcome_indices]
    canonical = canonicalize_outcomes(source_indices, probabilities, rewards, actions, observations, targets)
    # The outcome codes include the next layer's classes, so partition refinement needs no transitions.
    table = TransitionTable(
        np.full_like(canonical.outcome_codes, NO_TRANSITION),
        canonical.outcome_codes,
        offsets=compute_offsets(np.bincount(canonical.sources)),
    )
    classes, class_representatives = _core.find_equivalent_states(table)
    state_classes = classes.astype(np.int64)
    is_representative = np.isin(canonical.sources, class_representatives)
    selected = canonical.representative_indices[is_representative]
    return MinimalRdpLayer(
        reachable_states=states,
        state_classes=state_classes,
        sources=state_classes[source_indices[selected]],
        actions=actions[selected],
        rewards=rewards[selected],
        observations=observations[selected],
        targets=targets[selected],
        probabilities=canonical.probabilities[is_representative],
    )
