"""Measures of how well an abstraction suits reward shaping: section 3.5 of Cipollone's thesis."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markovrep.abstraction.boundaries import EntrySets, split_transition_matrix
from markovrep.abstraction.exact_values import (
    check_abstraction_discount,
    compute_optimal_policy,
    compute_policy_values,
    convert_to_policy_table,
)
from markovrep.agents.environments import TabularEnvironment
from markovrep.agents.potentials import build_potential_table
from markovrep.errors import InputError
from markovrep.planning import Solution, evaluate, solve
from markovrep.processes import MDP, Blocks
from markovrep.processes.mdp.blocks import BlocksLike
from markovrep.processes.mdp.goals import add_terminal_transitions, goal_states
from markovrep.processes.mdp.model import check_mdp, replace_rewards
from markovrep.support.arrays import Floats

MAX_EXIT_STEPS = 20_000
PROBABILITY_TOLERANCE = 1e-12


@dataclass(frozen=True)
class PolicyLoss:
    """A policy's exact value loss, and the bound of Theorem 3.4.

    Attributes:
        loss: The maximum over states of V* minus the policy's value.
        bound: `2 * n_blocks * (similarity + discount * value_approximation) / (1 - discount) ** 2`.
        similarity: The xi of Definition 3.5, between the policy and an optimal one.
        value_approximation: The nu of Definition 3.4.
    """

    loss: float
    bound: float
    similarity: float
    value_approximation: float


def value_approximation(mdp: MDP, blocks: BlocksLike, *, discount: float) -> float:
    """Compute the value approximation nu of Definition 3.4.

    Args:
        mdp: The ground MDP.
        blocks: A partition of its states.
        discount: Discount factor in (0, 1).

    Returns:
        The largest half-range of V* over the states through which one block is entered from another.
    """
    entries = EntrySets.from_blocks(add_terminal_transitions(mdp), Blocks.from_partition(mdp, blocks))
    return _compute_max_half_range(entries, compute_optimal_policy(mdp, discount)[1])


def similarity(mdp: MDP, blocks: BlocksLike, policy: ArrayLike | None, other: ArrayLike | None) -> float:
    """Compute the similarity xi of two policies (Definition 3.5).

    Args:
        mdp: The ground MDP.
        blocks: A partition of its states.
        policy: An action index per state, (S, A) action probabilities, or `None` for the uniform policy.
        other: A second policy, in any of these forms.

    Returns:
        The largest difference in the probability of first leaving a state's block at a given step, into a given block.
        Steps beyond 20,000 contribute an upper bound.
    """
    from scipy import sparse

    partition = Blocks.from_partition(mdp, blocks)
    mdp = add_terminal_transitions(mdp)
    membership = sparse.csr_array((np.ones(mdp.n_states), partition.codes, np.arange(mdp.n_states + 1)))
    gaps = compute_max_exit_probability_gaps(
        mdp, partition, convert_to_policy_table(mdp, policy), convert_to_policy_table(mdp, other), membership
    )
    return float(gaps.max())


def compute_max_exit_probability_gaps(
    mdp: MDP, blocks: Blocks, policy: Floats, other_policy: Floats, membership: Any
) -> Floats:
    """Return each block's largest gap between the policies' probabilities of exiting into one group at one step.

    `membership` is a sparse (S, groups) indicator matrix. The largest exit probability does not increase with the step.
    That gives the stopping criterion, and an upper bound for the steps beyond `MAX_EXIT_STEPS`.
    """
    is_in_differing_block = np.bincount(blocks.codes, (policy != other_policy).any(1))[blocks.codes] > 0
    state_mask = is_in_differing_block[:, None]
    within_block, cross_block = split_transition_matrix(mdp, blocks, policy * state_mask)
    other_within_block, other_cross_block = split_transition_matrix(mdp, blocks, other_policy * state_mask)

    def compute_block_maxima(matrix: Any) -> Floats:
        maxima = np.zeros(len(blocks))
        entries = matrix.tocoo()
        np.maximum.at(maxima, blocks.codes[entries.row], np.abs(entries.data))
        return maxima

    exit_probabilities = cross_block @ membership
    other_exit_probabilities = other_cross_block @ membership
    gaps = np.zeros(len(blocks))
    for _ in range(MAX_EXIT_STEPS):
        gap_bounds = np.maximum(
            compute_block_maxima(exit_probabilities), compute_block_maxima(other_exit_probabilities)
        )
        if (gap_bounds <= np.maximum(gaps, PROBABILITY_TOLERANCE)).all():
            return gaps
        gaps = np.maximum(gaps, compute_block_maxima(exit_probabilities - other_exit_probabilities))
        exit_probabilities = within_block @ exit_probabilities
        other_exit_probabilities = other_within_block @ other_exit_probabilities
    return np.maximum(gaps, gap_bounds)


def policy_loss(mdp: MDP, blocks: BlocksLike, policy: ArrayLike | None, *, discount: float) -> PolicyLoss:
    """Compute the exact value loss of `policy`, and its bound from Theorem 3.4.

    Args:
        mdp: A goal MDP.
        blocks: A partition of its states, in which the goal states have their own blocks.
        policy: An action index per state, (S, A) action probabilities, or `None` for the uniform policy.
        discount: Discount factor in (0, 1).

    Returns:
        The loss, the bound and its two terms.

    Raises:
        InputError: If `mdp` is not a goal MDP, or a block contains both a reachable goal and a non-terminal state.
    """
    partition = Blocks.from_partition(mdp, blocks)
    discount = check_abstraction_discount(discount)
    require_goal_blocks(mdp, partition)
    optimal_policy, optimal_values = compute_optimal_policy(mdp, discount)
    ground_mdp = add_terminal_transitions(mdp)
    xi = similarity(ground_mdp, partition, optimal_policy, policy)
    nu = _compute_max_half_range(EntrySets.from_blocks(ground_mdp, partition), optimal_values)
    return PolicyLoss(
        loss=max(0.0, float((optimal_values - compute_policy_values(mdp, policy, discount)).max())),
        bound=2 * len(partition) * (xi + discount * nu) / (1 - discount) ** 2,
        similarity=xi,
        value_approximation=nu,
    )


def require_goal_blocks(mdp: MDP, blocks: Blocks) -> None:
    goal_mask = goal_states(mdp)
    if goal_mask is None:
        raise InputError("mdp must be a goal MDP, in which each reward is the probability of entering a terminal goal")
    # The rewards cannot show whether a terminal state that is never entered is a goal, and `goal_states` includes it.
    # It yields no reward, so it may be in any block.
    ground_mdp = add_terminal_transitions(mdp)
    sources = ground_mdp.compute_entry_rows() // mdp.n_actions
    successors = ground_mdp.successors[~mdp.terminal[sources]]
    entered_goals = successors[goal_mask[successors]]
    mixed_codes = np.intersect1d(blocks.codes[entered_goals], blocks.codes[~mdp.terminal])
    if len(mixed_codes):
        raise InputError(
            f"block {blocks.labels[mixed_codes[0]]!r} contains both goal states and non-terminal states; "
            "assign the goal states to separate blocks"
        )


def biased_solution(mdp: MDP, potential: ArrayLike, *, discount: float, horizon: int) -> Solution:
    """Solve `mdp` with shaped rewards, for episodes that are truncated after `horizon` steps.

    Args:
        mdp: The ground MDP.
        potential: The potential of each state. It is taken as 0 in terminal states.
        discount: Discount factor in (0, 1).
        horizon: The number of steps in an episode.

    Returns:
        The finite-horizon solution. Its values include the shaping rewards.
    """
    potentials = np.where(check_mdp(mdp).terminal, 0, build_potential_table(TabularEnvironment(mdp), potential))
    shaped_rewards = mdp.rewards + check_abstraction_discount(discount) * mdp.expected(potentials) - potentials[:, None]
    return solve(replace_rewards(mdp, shaped_rewards), discount=discount, horizon=horizon)


def exploration_loss(mdp: MDP, potential: ArrayLike, *, discount: float, horizon: int) -> float:
    """Compute the exploration loss of Definition 3.3, over `horizon` steps.

    Args:
        mdp: The ground MDP.
        potential: The potential of each state.
        discount: Discount factor in (0, 1).
        horizon: The number of steps in an episode.

    Returns:
        The optimal expected return minus that of the policy of `biased_solution`, both with unshaped rewards.
    """
    biased_policy = biased_solution(mdp, potential, discount=discount, horizon=horizon).schedule
    optimal_value = solve(mdp, discount=discount, horizon=horizon).value
    return max(0.0, optimal_value - evaluate(mdp, biased_policy, discount=discount, horizon=horizon).value)


def _compute_max_half_range(entries: EntrySets, values: Floats) -> float:
    if not len(entries.states):
        return 0.0
    offsets = entries.offsets[:-1]
    entry_values = values[entries.states]
    return float((np.maximum.reduceat(entry_values, offsets) - np.minimum.reduceat(entry_values, offsets)).max() / 2)
