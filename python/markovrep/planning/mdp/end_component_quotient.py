"""The quotient of an MDP by its zero-reward end components.

All states of such a component are mutually reachable at no cost, so the component acts as one state with the exit
actions of all its members. To bound the number of actions per state, the members with exit actions form a binary tree:
transitions into the component lead to the root, and two additional actions descend to a child.
"""

import numpy as np

from markovrep.planning.mdp import graph_analysis
from markovrep.processes import MDP
from markovrep.support.arrays import Bools, Codes, Ints, compute_offsets


class EndComponentQuotient:
    """The quotient MDP, and the mapping of its policies to the original MDP.

    Args:
        mdp: The original MDP.
        allowed: (S, A) mask of the actions to keep.
        internal_actions: (S, A) mask of the actions inside zero-reward end components.
        representatives: Representative state of each state's component.
        may_stay: Whether remaining in a component indefinitely becomes a terminating action with reward 0.
    """

    def __init__(
        self, mdp: MDP, allowed: Bools, internal_actions: Bools, representatives: Codes, *, may_stay: bool
    ) -> None:
        self.original_mdp = mdp
        self.internal_actions = internal_actions
        exit_actions = allowed & ~internal_actions
        self.root_states, self.child_states = _build_binary_trees(representatives, np.asarray(exit_actions.any(1)))
        rewards = np.where(exit_actions | (internal_actions & may_stay), mdp.rewards, -np.inf)
        row_lengths = np.diff(mdp.row_offsets).reshape(exit_actions.shape)
        entry_mask = np.repeat(exit_actions.ravel(), row_lengths.ravel())
        successors = self.root_states[mdp.successors[entry_mask]]
        probabilities = mdp.probabilities[entry_mask]
        row_lengths = row_lengths * exit_actions
        has_child = self.child_states >= 0
        if has_child.any():
            insertion_indices = np.repeat(np.cumsum(row_lengths.sum(1)), has_child.sum(1))
            successors = np.insert(successors, insertion_indices, self.child_states[has_child])
            probabilities = np.insert(probabilities, insertion_indices, 1)
            rewards = np.hstack([rewards, np.where(has_child, 0, -np.inf)])
            row_lengths = np.hstack([row_lengths, has_child])
        rewards[rewards.max(1) == -np.inf, 0] = 0  # these states are unreachable, but need an available action
        row_offsets = compute_offsets(row_lengths.ravel())
        self.mdp = MDP(row_offsets, successors.astype(np.int32), probabilities, rewards, mdp.initial)

    def lift_policy(self, actions: Codes) -> Codes:
        """Return the original MDP's policy that moves to the exit state that `actions` select in each component."""
        n_actions = self.original_mdp.n_actions
        exit_states = self.root_states.copy()
        while (is_descending := actions[exit_states] >= n_actions).any():
            parents = exit_states[is_descending]
            exit_states[is_descending] = self.child_states[parents, actions[parents] - n_actions]
        exits = np.zeros_like(self.internal_actions)
        exits[exit_states, actions[exit_states]] = True
        return graph_analysis.compute_attractor_policy(self.original_mdp, self.internal_actions | exits, exits)


def _build_binary_trees(representatives: Codes, has_exit: Bools) -> tuple[Ints, Ints]:
    """Return each state's root (S,) and children (S, 2), or -1 for no child. Each tree is laid out as a binary heap."""
    n_states = len(representatives)
    order = np.argsort(2 * representatives.astype(np.int64) + ~has_exit, kind="stable")  # by component, exits first
    component_offsets = compute_offsets(np.bincount(representatives, minlength=n_states))[representatives]
    ranks = np.empty_like(order)
    ranks[order] = np.arange(n_states)
    child_indices = 2 * (ranks - component_offsets)[:, None] + [1, 2]
    tree_sizes = np.bincount(representatives[has_exit], minlength=n_states)[representatives, None]
    has_child = child_indices < tree_sizes
    child_ranks = np.where(has_child, component_offsets[:, None] + child_indices, 0)
    return order[component_offsets], np.where(has_child, order[child_ranks], -1)
