"""Qualitative analysis of an MDP's transition graph. Sets of actions are (S, A) boolean masks."""

import numpy as np

from markovrep import _core
from markovrep.processes import MDP
from markovrep.support.arrays import Bools, Codes


def compute_attractor_policy(mdp: MDP, allowed: Bools, exits: Bools) -> Codes:
    """Return for each state an `allowed` action that leads to one of `exits` with positive probability, or -1."""
    return _core.compute_attractor_actions(mdp, _broadcast_mask(mdp, allowed), _broadcast_mask(mdp, exits))


def find_states_reaching(mdp: MDP, allowed: Bools, exits: Bools) -> Bools:
    """Return the mask of states from which one of `exits` is reachable through `allowed` actions."""
    return compute_attractor_policy(mdp, allowed, exits) >= 0


def find_almost_sure_actions(mdp: MDP, allowed: Bools, exits: Bools) -> Bools:
    """Return the `allowed` actions after which some policy almost surely keeps taking `exits` until termination."""
    rows = _core.find_almost_sure_rows(mdp, _broadcast_mask(mdp, allowed), _broadcast_mask(mdp, exits))
    return rows.view(np.bool_).reshape(mdp.rewards.shape)


def find_safe_actions(mdp: MDP, allowed: Bools) -> Bools:
    """Return the maximal invariant subset of `allowed`: the actions after which a policy can stay within `allowed`."""
    return _core.find_invariant_rows(mdp, _broadcast_mask(mdp, allowed)).view(np.bool_).reshape(mdp.rewards.shape)


def find_end_components(mdp: MDP, allowed: Bools) -> tuple[Bools, Codes]:
    """Compute the maximal end component decomposition under the `allowed` actions.

    Returns:
        The actions that a policy can take infinitely often, and the representative state of each state's component.
    """
    rows, representatives = _core.find_end_components(mdp, _broadcast_mask(mdp, allowed))
    return rows.view(np.bool_).reshape(mdp.rewards.shape), representatives


def _broadcast_mask(mdp: MDP, mask: Bools) -> Bools:
    """Return `mask` as a contiguous (S, A) array. An (S, 1) mask selects every action of its states."""
    return np.ascontiguousarray(np.broadcast_to(mask, mdp.rewards.shape))
