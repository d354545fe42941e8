"""The value loss of a set of options, by branch and bound."""

import heapq
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from markovrep.abstraction.exact_values import RELATIVE_VALUE_TOLERANCE, compute_policy_values, compute_value_scale
from markovrep.abstraction.option_classes import ReferenceSolution
from markovrep.abstraction.stacked_options import StackedOptions, stack_options
from markovrep.planning.mdp.stationary import SolverOptions, run_stationary_solver
from markovrep.processes import MDP
from markovrep.processes.mdp.blocks import BlocksLike
from markovrep.processes.mdp.model import replace_rewards
from markovrep.processes.policies.options import OptionSets
from markovrep.support import checks
from markovrep.support.arrays import Array, Bools, Floats
from markovrep.symbols import Label

DEFAULT_OPERATION_BUDGET = 2 * 10**8  # transitions, summed over the expanded nodes
NODE_OVERHEAD = 10_000  # the fixed cost of a node, in transitions


@dataclass(frozen=True, eq=False)
class ValueLoss:
    """Bounds on the value loss of a set of options. They are equal if the search completed.

    Attributes:
        lower: A lower bound on the loss.
        upper: An upper bound on the loss, which `choices` attains.
        nodes: The number of branch-and-bound nodes expanded.
        choices: The index of the selected option in each block.
        gaps: Each block's smallest gap in Q* over its options. The loss is at least the largest of these
            (Abel et al., Theorem 2).
        policy: The (S, A) ground policy that executes `choices`.
    """

    lower: float
    upper: float
    nodes: int
    choices: dict[Label, int] = field(repr=False)
    gaps: dict[Label, float] = field(repr=False)
    policy: Floats = field(repr=False)

    @property
    def is_exact(self) -> bool:
        """Whether `lower` equals `upper`."""
        return self.lower == self.upper

    def blocks_beyond(self, loss: float) -> list[Label]:
        """List the blocks that each need a better option for the value loss to be at most `loss`.

        Args:
            loss: The target value loss.

        Returns:
            The labels of the blocks whose entry in `gaps` exceeds `loss`.
        """
        return [block for block, gap in self.gaps.items() if gap > loss]


def value_loss(
    mdp: MDP, blocks: BlocksLike, options: OptionSets, *, discount: float, max_nodes: int | None = None
) -> ValueLoss:
    """Compute the value loss of a state-action abstraction (Abel et al.) by branch and bound.

    The loss is the minimum, over policies that take one option in each block, of the maximum over states of
    V* minus the policy's value.

    Args:
        mdp: The ground MDP.
        blocks: A partition of its states: one label per state, a dict, a function of the state, or a `Blocks`.
        options: A list for each block, of `Option` objects or their policies.
        discount: Discount factor in (0, 1).
        max_nodes: The maximum number of nodes to expand. Defaults to a fixed budget of operations.

    Returns:
        Lower and upper bounds on the loss, and a policy that attains the upper bound. The bounds are equal unless the
        search stopped at `max_nodes`.

    Raises:
        InputError: If an option is invalid, or a block with a non-terminal state has no option.

    Examples:
        >>> import markovrep as mr
        >>> problem = mr.domains.classic_four_rooms()
        >>> options = mr.abstraction.noisy_options(problem.mdp, problem.blocks, discount=0.95, decoys=2)
        >>> loss = mr.value_loss(problem.mdp, problem.blocks, options, discount=0.95)
        >>> loss.is_exact, round(loss.upper, 2)
        (True, 0.02)
    """
    reference = ReferenceSolution(mdp, blocks, discount)
    stacked_options = stack_options(reference.mdp, reference.blocks, options)
    search = _BranchAndBound(reference, stacked_options)
    if max_nodes is None:
        max_nodes = max(1, DEFAULT_OPERATION_BUDGET // (NODE_OVERHEAD + len(search.option_mdp.successors)))
    lower_bound = search.run_search(checks.check_integer("max_nodes", max_nodes))
    labels = reference.blocks.labels
    return ValueLoss(
        lower=lower_bound,
        upper=search.upper_bound,
        nodes=search.node_count,
        choices=dict(zip(labels, search.best_choices.tolist(), strict=True)),
        gaps=dict(zip(labels, search.gaps.min(1).tolist(), strict=True)),
        policy=stacked_options.build_ground_policy(search.best_choices),
    )


class _BranchAndBound:
    """Best-first search over nodes, each of which is a (blocks, options) mask of the options that remain.

    A node's lower bound comes from the relaxation in which every state chooses among these options at every step.
    """

    def __init__(self, reference: ReferenceSolution, stacked_options: StackedOptions) -> None:
        self.reference = reference
        self.root_mask = stacked_options.option_mask
        self.option_mdp = stacked_options.build_option_mdp(reference.mdp)
        self.tolerance = 10 * RELATIVE_VALUE_TOLERANCE * compute_value_scale(reference.mdp, reference.discount)
        gaps = np.hstack([reference.compute_value_gaps(policy) for policy in stacked_options.policies])
        self.gaps = np.where(self.root_mask, gaps, np.inf)
        self.best_choices = self.gaps.argmin(1)
        self.upper_bound = np.inf
        self.node_count = 0
        self._update_incumbent(self.best_choices)

    @property
    def _pruning_threshold(self) -> float:
        return self.upper_bound - self.tolerance

    def run_search(self, max_nodes: int) -> float:
        """Expand at most `max_nodes` nodes, and return the lower bound on the loss."""
        tie_breakers = count(0, -1)  # last in, first out among equal bounds, which reaches leaves sooner
        queue = [(float(self.gaps.min(1).max()), next(tie_breakers), self.root_mask)]
        while queue and queue[0][0] < self._pruning_threshold:
            if self.node_count == max_nodes:
                return queue[0][0]
            bound, _, option_mask = heapq.heappop(queue)
            for child_bound, child in self._expand_node(bound, option_mask & (self.gaps < self._pruning_threshold)):
                heapq.heappush(queue, (child_bound, next(tie_breakers), child))
        return self.upper_bound

    def _expand_node(self, bound: float, option_mask: Bools) -> list[tuple[float, Bools]]:
        """Return the lower bound and the option mask of each child, or an empty list if the node is pruned."""
        if not option_mask.any(1).all():
            return []
        self.node_count += 1
        reference = self.reference
        option_mdp = self.option_mdp
        relaxed_rewards = np.where(option_mask[reference.blocks.codes], option_mdp.rewards, -np.inf)
        relaxed_mdp = replace_rewards(option_mdp, relaxed_rewards)
        values = run_stationary_solver(relaxed_mdp, reference.discount, SolverOptions(self.tolerance / 10)).values
        bound = max(bound, float((reference.values - values).max()))
        if bound >= self._pruning_threshold:
            return []
        # One step of an option implies a lower bound on its loss that holds for all choices in the other blocks.
        q_values = relaxed_mdp.rewards + reference.discount * option_mdp.expected(values)
        option_bounds = np.maximum(self.gaps, reference.compute_block_maxima(reference.values[:, None] - q_values))
        regrets = reference.compute_block_maxima(values[:, None] - q_values)
        losses = self._update_incumbent(regrets.argmin(1))
        option_mask = option_mask & (option_bounds < self._pruning_threshold)
        if not option_mask.any(1).all():
            return []
        if option_mask.sum() == len(option_mask):
            self._update_incumbent(option_mask.argmax(1))
            return []
        min_regrets = np.where(option_mask, regrets, np.inf).min(1)
        branching_scores = min_regrets * (reference.compute_block_maxima(losses) + self.tolerance)
        block = np.where(option_mask.sum(1) > 1, branching_scores, -np.inf).argmax()
        children = []
        for option in sorted(np.flatnonzero(option_mask[block]), key=lambda index: -regrets[block, index]):
            child = option_mask.copy()
            child[block] = np.arange(child.shape[1]) == option
            child_bound = max(bound, float(np.where(child, option_bounds, np.inf).min(1).max()))
            children.append((child_bound, child))
        return children

    def _update_incumbent(self, choices: Array) -> Floats:
        """Store `choices` if they improve the upper bound, and return their loss in each state."""
        reference = self.reference
        values = compute_policy_values(self.option_mdp, choices[reference.blocks.codes], reference.discount)
        losses = (reference.values - values).clip(0)
        loss = float(losses.max())
        if loss < self.upper_bound:
            self.best_choices = choices
            self.upper_bound = loss
        return losses
