"""Coverage of the minimal RDP by a behavior policy: minimum occupancy and concentrability."""

import math

import numpy as np

from markovrep.processes import RDP
from markovrep.processes.policies.schedule import StatePolicy, encode_one_hot
from markovrep.processes.state_index import END_CODE
from markovrep.support.arrays import Array, Floats, divide_or_default, factorize_rows, sum_by_group
from markovrep.theory.behavior_rdp import BehaviorRdp
from markovrep.theory.minimal_rdp import MinimalRdpLayer

VALUE_TIE_TOLERANCE = 1e-12  # relative to the sum of the remaining steps' maximum reward magnitudes


def min_occupancy(rdp: RDP, policy: StatePolicy = None) -> float:
    """Compute d_min, the minimum positive occupancy of a behavior policy on the minimal RDP.

    Termination counts as part of the observation, and so does the reward if the next state depends on it.

    Args:
        rdp: An RDP with a finite horizon.
        policy: The behavior policy, as action indices (S,), action probabilities (S, A) or (steps, S, A), or a
            `Schedule`. It must be equal on equivalent states. Defaults to uniform over the available actions.

    Returns:
        The minimum positive probability of a first observation, or of a (step, state, action, next observation).

    Raises:
        InputError: If `rdp` has no finite horizon, or `policy` is invalid or differs between equivalent states.
        LimitError: If the unrolled RDP is too large.
    """
    return compute_min_occupancy(BehaviorRdp.from_policy(rdp, policy))


def concentrability(rdp: RDP, policy: StatePolicy = None) -> float:
    """Compute the single-policy concentrability coefficient C* on the minimal RDP (Definition 6.1).

    The optimal policy is deterministic. Among the optimal actions with an optimal continuation inside the support of
    `policy`, it selects the most probable under `policy`, and breaks remaining ties by the lowest index.

    Args:
        rdp: An RDP with a finite horizon.
        policy: The behavior policy, as action indices (S,), action probabilities (S, A) or (steps, S, A), or a
            `Schedule`. It must be equal on equivalent states. Defaults to uniform over the available actions.

    Returns:
        The maximum ratio of the optimal policy's occupancy to that of `policy`. It is infinite only if `policy` covers
        no optimal policy, or if the ratio overflows a float.

    Raises:
        InputError: If `rdp` has no finite horizon, or `policy` is invalid or differs between equivalent states.
        LimitError: If the unrolled RDP is too large.
    """
    return compute_concentrability(BehaviorRdp.from_policy(rdp, policy))


def compute_min_occupancy(behavior: BehaviorRdp) -> float:
    outcomes = behavior.rdp.outcomes
    initial_outcomes = outcomes.initial_entries
    initial_distribution = np.bincount(
        outcomes.observations[initial_outcomes], outcomes.probabilities[initial_outcomes]
    )
    minimum = min(1.0, float(initial_distribution[initial_distribution > 0].min()))
    is_reward_observed = has_reward_dependent_transitions(behavior)
    occupancies = behavior.compute_occupancies(behavior.policies)
    for layer, policy, occupancy in zip(behavior.layers, behavior.policies, occupancies, strict=True):
        pairs = layer.sources, layer.actions
        reward_keys = layer.reward_ranks if is_reward_observed else np.zeros_like(layer.sources)
        representatives, groups = factorize_rows(*pairs, layer.observations, reward_keys, layer.targets == END_CODE)
        totals = sum_by_group(groups, occupancy[pairs] * layer.probabilities, len(representatives))
        minimum = float(totals[policy[pairs][representatives] > 0].min(initial=minimum))
    return minimum


def has_reward_dependent_transitions(behavior: BehaviorRdp) -> bool:
    """Return whether the next state of the minimal RDP depends on the reward, given the action and observation."""
    for layer in behavior.layers:
        is_nonterminal = layer.targets != END_CODE
        representatives, groups = factorize_rows(
            layer.sources[is_nonterminal], layer.actions[is_nonterminal], layer.observations[is_nonterminal]
        )
        targets = layer.targets[is_nonterminal]
        if (targets != targets[representatives][groups]).any():
            return True
    return False


def has_full_action_support(behavior: BehaviorRdp) -> bool:
    """Return whether Assumption 6.1 holds for the available actions."""
    layers = zip(behavior.layers, behavior.policies, strict=True)
    return all((policy[layer.sources, layer.actions] > 0).all() for layer, policy in layers)


def compute_concentrability(behavior: BehaviorRdp) -> float:
    optimal_policies = _find_covered_optimal_policy(behavior)
    if optimal_policies is None:
        return math.inf
    optimal_occupancies = behavior.compute_occupancies(optimal_policies)
    behavior_occupancies = behavior.compute_occupancies(behavior.policies)
    max_ratio = 1.0
    for numerators, denominators in zip(optimal_occupancies, behavior_occupancies, strict=True):
        # Under a positive numerator, a denominator is 0 only by underflow, and then the ratio overflows a float.
        with np.errstate(over="ignore"):
            ratios = divide_or_default(numerators, denominators, np.where(numerators > 0, np.inf, 0))
        max_ratio = max(max_ratio, float(ratios.max()))
    return max_ratio


def _find_covered_optimal_policy(behavior: BehaviorRdp) -> list[Floats] | None:
    """Return an optimal policy within the behavior policy's support, by backward induction, or None if none exists."""
    n_actions = behavior.rdp.n_actions
    # Both arrays have an extra last entry, which END_CODE indexes.
    values = np.zeros(2)
    is_covered = np.ones(2, np.bool_)
    policies = []
    value_scale = 0.0
    for layer, behavior_policy in zip(reversed(behavior.layers), reversed(behavior.policies), strict=True):
        q_values = _sum_by_pair(layer, layer.probabilities * (layer.rewards + values[layer.targets]), n_actions)
        outcome_counts = _sum_by_pair(layer, np.ones(len(layer.sources)), n_actions)
        uncovered_counts = _sum_by_pair(layer, ~is_covered[layer.targets], n_actions)
        q_values[outcome_counts == 0] = -np.inf
        value_scale += float(np.abs(layer.rewards).max())
        best_values = q_values.max(1)
        is_optimal = q_values >= best_values[:, None] - VALUE_TIE_TOLERANCE * value_scale
        preferences = behavior_policy * (is_optimal & (uncovered_counts == 0))
        policies.append(encode_one_hot(preferences.argmax(1), n_actions))
        values = np.append(best_values, 0.0)
        is_covered = np.append(preferences.any(1), True)
    return policies[::-1] if is_covered.all() else None


def _sum_by_pair(layer: MinimalRdpLayer, weights: Array, n_actions: int) -> Floats:
    """Sum the `weights` of the outcomes of `layer` into a (classes, A) table."""
    rows = layer.sources * n_actions + layer.actions
    return sum_by_group(rows, weights, layer.n_states * n_actions).reshape(layer.n_states, n_actions)
