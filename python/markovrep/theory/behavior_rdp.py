"""A behavior policy projected onto the minimal RDP."""

from dataclasses import dataclass

import numpy as np

from markovrep.errors import InputError
from markovrep.processes import RDP
from markovrep.processes.policies.schedule import StatePolicy, build_policy_table
from markovrep.processes.state_index import END_CODE
from markovrep.support.arrays import Floats, Ints, sum_by_group
from markovrep.theory.minimal_rdp import MinimalRdpLayer, build_minimal_layers, get_state_outcomes

POLICY_TOLERANCE = 1e-9  # absolute, between the action probabilities of equivalent states


@dataclass(frozen=True, eq=False)
class BehaviorRdp:
    """The minimal acyclic RDP with a behavior policy on its states, which are equivalence classes.

    Attributes:
        rdp: The original RDP.
        layers: The minimal RDP, one layer per step.
        policies: For each layer, the (classes, A) action probabilities. The row of an unreached class is 0.
        representative_states: For each layer and class, a state of `rdp` that the policy reaches, or -1.
    """

    rdp: RDP
    layers: list[MinimalRdpLayer]
    policies: list[Floats]
    representative_states: list[Ints]

    @classmethod
    def from_policy(cls, rdp: RDP, policy: StatePolicy) -> BehaviorRdp:
        layers = build_minimal_layers(rdp)
        table = build_policy_table(policy, rdp.available, rdp.resolve_finite_horizon())
        outcomes = rdp.outcomes
        reached = layers[0].reachable_states
        policies = []
        representative_states = []
        for step, layer in enumerate(layers):
            step_policy = table[min(step, len(table) - 1)]
            classes = layer.get_classes(reached)
            reached_classes, first_indices = np.unique(classes, return_index=True)
            representatives = np.full(layer.n_states, -1, np.int64)
            representatives[reached_classes] = reached[first_indices]
            _validate_regular_policy(rdp, step, step_policy, reached, representatives[classes])
            representative_states.append(representatives)
            policies.append(step_policy[representatives] * (representatives >= 0)[:, None])
            outcome_indices, _ = get_state_outcomes(rdp, reached)
            is_supported = step_policy.ravel()[outcomes.rows[outcome_indices]] > 0
            targets = outcomes.targets[outcome_indices[is_supported]]
            reached = np.unique(targets[targets != END_CODE]).astype(np.int64)
        return cls(rdp, layers, policies, representative_states)

    def compute_occupancies(self, policies: list[Floats]) -> list[Floats]:
        """Return the (classes, A) occupancy of each layer under `policies`, which may be any policy on the classes."""
        outcomes = self.rdp.outcomes
        targets = self.layers[0].get_classes(outcomes.targets[outcomes.initial_entries])
        probabilities = outcomes.probabilities[outcomes.initial_entries]
        occupancies = []
        for layer, policy in zip(self.layers, policies, strict=True):
            is_nonterminal = targets != END_CODE
            class_probabilities = sum_by_group(targets[is_nonterminal], probabilities[is_nonterminal], layer.n_states)
            occupancy = class_probabilities[:, None] * policy
            occupancies.append(occupancy)
            targets = layer.targets
            probabilities = occupancy[layer.sources, layer.actions] * layer.probabilities
        return occupancies


def _validate_regular_policy(rdp: RDP, step: int, policy: Floats, states: Ints, representatives: Ints) -> None:
    """Raise `InputError` if `policy` differs between one of `states` and its class representative."""
    differs = np.abs(policy[states] - policy[representatives]).max(1) > POLICY_TOLERANCE
    if differs.any():
        first = int(representatives[differs][0])
        second = int(states[differs][0])
        raise InputError(
            f"policy is not regular for the minimal RDP: at step {step}, states {rdp.states[first]!r} and "
            f"{rdp.states[second]!r} are equivalent, but have action probabilities {policy[first]} and {policy[second]}"
        )
