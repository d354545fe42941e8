"""State aggregation by bisimulation and by similarity of optimal Q-values."""

import numpy as np

from markovrep import _core
from markovrep.abstraction.exact_values import RELATIVE_VALUE_TOLERANCE, compute_optimal_policy, compute_value_scale
from markovrep.planning.mdp.stationary import compute_reward_scale
from markovrep.processes import MDP, Blocks
from markovrep.processes.mdp.goals import add_terminal_transitions
from markovrep.processes.mdp.model import check_mdp
from markovrep.support import checks
from markovrep.support.arrays import Array, Floats

ROUNDING_TOLERANCE = 1e-12


def bisimulation(mdp: MDP, *, reward: float = 0.0, transition: float = 0.0) -> Blocks:
    """Partition the states by exact or approximate stochastic bisimulation.

    With both tolerances 0, the partition is the coarsest bisimulation, which preserves all optimal values.

    Args:
        mdp: The MDP.
        reward: The maximum range, within a block, of each action's reward.
        transition: The maximum range, within a block, of each action's probability of leading to any one block.

    Returns:
        The blocks, labelled from 0 in the order of their first states.
    """
    mdp = add_terminal_transitions(mdp)
    reward_range = checks.check_range("reward", reward, 0, 1e300, closed=True)
    probability_range = checks.check_unit_interval("transition", transition)
    return _aggregate_states(
        mdp,
        mdp.rewards,
        score_range=reward_range + ROUNDING_TOLERANCE * compute_reward_scale(mdp),
        probability_range=probability_range + ROUNDING_TOLERANCE,
    )


def q_similarity(mdp: MDP, epsilon: float = 0.0, *, discount: float) -> Blocks:
    """Partition the states by their optimal Q-values (an approximate Q*-irrelevance abstraction).

    Args:
        mdp: The MDP.
        epsilon: The maximum range, within a block, of each action's optimal Q-value.
        discount: Discount factor in (0, 1).

    Returns:
        The blocks, labelled from 0 in the order of their first states.
    """
    q_values = check_mdp(mdp).rewards + discount * mdp.expected(compute_optimal_policy(mdp, discount)[1])
    solver_error = 2 * RELATIVE_VALUE_TOLERANCE * compute_value_scale(mdp, discount)
    score_range = checks.check_range("epsilon", epsilon, 0, 1e300, closed=True) + solver_error
    return _aggregate_states(mdp, q_values, score_range=score_range, probability_range=1)


def _aggregate_states(mdp: MDP, scores: Floats, *, score_range: float, probability_range: float) -> Blocks:
    return build_canonical_blocks(_core.aggregate_states(mdp, scores, score_range, probability_range))


def build_canonical_blocks(groups: Array) -> Blocks:
    """Relabel `groups` from 0 in the order of their first states."""
    _, first_indices, codes = np.unique(groups, return_index=True, return_inverse=True)
    return Blocks.from_labels(first_indices.argsort().argsort()[codes])
