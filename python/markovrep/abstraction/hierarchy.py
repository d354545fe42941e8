"""Multi-level state-action abstractions, and the bound on their value loss (Abel et al., Theorem 3)."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markovrep.abstraction.exact_values import (
    check_abstraction_discount,
    compute_optimal_policy,
    compute_policy_values,
    convert_to_policy_table,
)
from markovrep.abstraction.loss import ValueLoss, value_loss
from markovrep.abstraction.stacked_options import StackedOptions, build_averaged_mdp, stack_options
from markovrep.errors import InputError, LimitError
from markovrep.processes import MDP, Blocks
from markovrep.processes.mdp.blocks import BlocksLike
from markovrep.processes.mdp.goals import add_terminal_transitions
from markovrep.processes.mdp.model import check_mdp
from markovrep.processes.policies.options import OptionSets
from markovrep.support.arrays import Codes, Floats

MAX_POLICIES_PER_LEVEL = 20_000


@dataclass(frozen=True)
class HierarchyBound:
    """The value loss of a hierarchy of depth n, and the corrected bound of Theorem 3.

    Attributes:
        loss: The smallest ground value loss of a deterministic policy of the top level.
        bound: `n * ell + n * (n - 1) * kappa`, an upper bound on `loss`.
        kappa: The largest difference between a policy's value in its own level and in the level below.
        ell: The largest error with which a level's policies approximate the values of the best policy of the level
            below.
    """

    loss: float
    bound: float
    kappa: float
    ell: float


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A ground MDP with abstract levels, each of which is the `averaged_mdp` of the level below.

    Attributes:
        mdp: The ground MDP.
        discount: Discount factor in (0, 1).
        levels: The options and the MDP of each abstract level, lowest first. Add one with `extended`.
    """

    mdp: MDP
    discount: float = field(kw_only=True)
    levels: tuple[tuple[StackedOptions, MDP], ...] = field(default=(), kw_only=True, repr=False)

    def __post_init__(self) -> None:
        check_mdp(self.mdp)
        check_abstraction_discount(self.discount)

    @property
    def models(self) -> list[MDP]:
        """The ground MDP, followed by the MDP of each level."""
        return [add_terminal_transitions(self.mdp), *(model for _, model in self.levels)]

    @property
    def top(self) -> MDP:
        """The MDP of the highest level, or the ground MDP if there are no levels."""
        return self.levels[-1][1] if self.levels else add_terminal_transitions(self.mdp)

    def extended(self, blocks: BlocksLike, options: OptionSets, weights: ArrayLike | None = None) -> Hierarchy:
        """Add a level above `top`.

        Args:
            blocks: A partition of the states of `top`.
            options: A list of options for each block, over the actions of `top`.
            weights: The weight of each state of `top` in its block's average. Defaults to uniform.

        Returns:
            A new hierarchy with one more level.
        """
        top = self.top
        stacked_options = stack_options(top, Blocks.from_partition(top, blocks), options)
        level = stacked_options, build_averaged_mdp(top, stacked_options, weights)
        return replace(self, levels=(*self.levels, level))

    def ground(self, policy: ArrayLike | None) -> Floats:
        """Convert a policy of `top` into the ground policy that executes its options.

        Args:
            policy: An action index per state of `top`, its action probabilities, or `None` for the uniform policy.

        Returns:
            The (S, A) ground action probabilities.
        """
        return _convert_to_ground_policy(self.levels, convert_to_policy_table(self.top, policy))

    def value_loss(self, *, max_nodes: int | None = None) -> ValueLoss:
        """Compute the smallest ground value loss of a deterministic policy of `top` (Definition 10).

        Args:
            max_nodes: The maximum number of branch-and-bound nodes, as in `markovrep.value_loss`.

        Returns:
            Lower and upper bounds on the loss, and a policy that attains the upper bound.

        Raises:
            InputError: If the hierarchy has no levels.
        """
        self._require_levels()
        action_mask = self.top.available
        policies = [
            self.ground(np.where(action_mask[:, action], action, action_mask.argmax(1)))
            for action in range(self.top.n_actions)
        ]
        labels = self.levels[-1][0].blocks.labels
        options: Mapping[Any, Any] = {
            label: policies[:option_count] for label, option_count in zip(labels, action_mask.sum(1), strict=True)
        }
        blocks = Blocks(labels, self._compute_top_level_codes())
        return value_loss(self.mdp, blocks, options, discount=self.discount, max_nodes=max_nodes)

    def bound(self) -> HierarchyBound:
        """Compute the corrected bound of Theorem 3, by enumerating the deterministic policies of every level.

        Returns:
            The exact loss and its bound, with the smallest constants that satisfy the theorem's assumptions.

        Raises:
            InputError: If the hierarchy has no levels.
            LimitError: If a level has more than 20,000 deterministic policies.
        """
        self._require_levels()
        models = self.models
        optimal_values = compute_optimal_policy(self.mdp, self.discount)[1]
        kappa = ell = loss = 0.0
        best_lower_values = optimal_values
        for depth, (stacked_options, model) in enumerate(self.levels, 1):
            option_counts = stacked_options.option_mask.sum(1).tolist()
            if math.prod(option_counts) > MAX_POLICIES_PER_LEVEL:
                raise LimitError(
                    f"level {depth} has more than {MAX_POLICIES_PER_LEVEL:,} deterministic policies, too many to "
                    "enumerate. Use value_loss(), which has no such limit."
                )
            min_distance = loss = math.inf
            best_values = optimal_values
            for choices in map(np.array, itertools.product(*map(range, option_counts))):
                values = compute_policy_values(model, choices, self.discount)
                lower_policy = stacked_options.build_ground_policy(choices)
                lower_values = compute_policy_values(models[depth - 1], lower_policy, self.discount)
                ground_policy = _convert_to_ground_policy(self.levels[: depth - 1], lower_policy)
                ground_values = compute_policy_values(self.mdp, ground_policy, self.discount)
                kappa = max(kappa, float(np.abs(lower_values - values[stacked_options.blocks.codes]).max()))
                min_distance = min(min_distance, float(np.abs(best_lower_values - lower_values).max()))
                policy_loss = max(0.0, float((optimal_values - ground_values).max()))
                if policy_loss < loss:
                    loss = policy_loss
                    best_values = values
            ell = max(ell, min_distance)
            best_lower_values = best_values
        n_levels = len(self.levels)
        bound = n_levels * ell + n_levels * (n_levels - 1) * kappa
        return HierarchyBound(loss=loss, bound=bound, kappa=kappa, ell=ell)

    def _require_levels(self) -> None:
        if not self.levels:
            raise InputError("the hierarchy has no levels; add one with extended()")

    def _compute_top_level_codes(self) -> Codes:
        codes = np.arange(self.mdp.n_states, dtype=np.int32)
        for stacked_options, _ in self.levels:
            codes = stacked_options.blocks.codes[codes]
        return codes


def _convert_to_ground_policy(levels: tuple[tuple[StackedOptions, MDP], ...], policy: Floats) -> Floats:
    for stacked_options, _ in reversed(levels):
        policy = np.einsum("sk,ksa->sa", policy[stacked_options.blocks.codes], stacked_options.policies)
    return policy
