"""The L1 prefix distance. It is nondecreasing in the prefix length, so each length yields a lower bound."""

import numpy as np

from markovrep.support.arrays import factorize_rows, sum_by_group
from markovrep.theory.budget import OperationBudget
from markovrep.theory.distances.suffix_distributions import NO_PAIR, ClosestPair, StepDistribution

MAX_PREFIXES = 20_000_000
MIN_STEP_COST = 500  # in prefixes; accounts for the fixed overhead of small steps
LOG_RATIO_RESOLUTION = 1e-12


def find_closest_pairs_by_l1(distributions: list[StepDistribution]) -> list[ClosestPair]:
    """Return the closest pair of each step, by branch and bound on the prefix length."""
    budget = OperationBudget("the L1 distinguishability", MAX_PREFIXES, "prefixes")
    budget.consume_units(
        sum(distribution.n_states * distribution.probabilities.size // 2 for distribution in distributions)
    )
    closest_pairs = []
    for step, distribution in enumerate(distributions):
        first_states, second_states = np.triu_indices(distribution.n_states, 1)
        probabilities = distribution.probabilities
        lower_bounds = np.abs(probabilities[first_states] - probabilities[second_states]).sum(1)
        closest = NO_PAIR
        for pair in np.argsort(lower_bounds, kind="stable"):
            min_distance = closest[0]
            if lower_bounds[pair] >= min_distance:
                break
            first = int(first_states[pair])
            second = int(second_states[pair])
            distance = _compute_l1_distance(distributions[step:], first, second, cutoff=min_distance, budget=budget)
            if distance < min_distance:
                closest = distance, first, second
        closest_pairs.append(closest)
    return closest_pairs


def _compute_l1_distance(
    distributions: list[StepDistribution], first: int, second: int, *, cutoff: float, budget: OperationBudget
) -> float:
    """Return the distance between states `first` and `second`, or a lower bound on it that is at least `cutoff`."""
    # For each active prefix: the states to which it leads from `first` and `second`, and its probability from each.
    first_states = np.array([first])
    second_states = np.array([second])
    first_masses = np.ones(1)
    second_masses = np.ones(1)
    inactive_distance = 0.0
    for distribution in distributions:
        budget.consume_units(max(len(first_masses) * len(distribution.symbols), MIN_STEP_COST))
        first_masses = first_masses[:, None] * distribution.probabilities[first_states]
        second_masses = second_masses[:, None] * distribution.probabilities[second_states]
        differences = np.abs(first_masses - second_masses)
        distance = inactive_distance + float(differences.sum())
        if distance >= cutoff or distribution is distributions[-1]:
            break
        first_states = distribution.targets[first_states]
        second_states = distribution.targets[second_states]
        # A prefix's contribution is final once it has probability 0 from one state, or leads both to the same state.
        is_active = (first_masses > 0) & (second_masses > 0) & (first_states != second_states)
        if not is_active.any():
            break
        inactive_distance += float(differences[~is_active].sum())
        first_states = first_states[is_active]
        second_states = second_states[is_active]
        first_masses = first_masses[is_active]
        second_masses = second_masses[is_active]
        # Merge prefixes with equal states and likelihood ratio: their differences have equal signs in every extension.
        log_ratios = np.rint((np.log(first_masses) - np.log(second_masses)) / LOG_RATIO_RESOLUTION).astype(np.int64)
        _, ratio_ranks = np.unique(log_ratios, return_inverse=True)
        representatives, groups = factorize_rows(first_states, second_states, ratio_ranks)
        first_states = first_states[representatives]
        second_states = second_states[representatives]
        first_masses = sum_by_group(groups, first_masses, len(representatives))
        second_masses = sum_by_group(groups, second_masses, len(representatives))
    return distance
