"""Optimal values and policy values, accurate enough to compare a value loss with its bound."""

from numpy.typing import ArrayLike

from markovrep.errors import InputError
from markovrep.planning import evaluate, solve
from markovrep.planning.mdp.stationary import compute_reward_scale
from markovrep.processes import MDP
from markovrep.processes.mdp.model import check_mdp
from markovrep.processes.policies.schedule import build_policy_table
from markovrep.support import checks
from markovrep.support.arrays import Floats

RELATIVE_VALUE_TOLERANCE = 1e-11  # relative to `compute_value_scale`


def check_abstraction_discount(discount: float | None) -> float:
    return checks.check_range("an abstraction's discount", discount, 0, 1)


def compute_value_scale(mdp: MDP, discount: float) -> float:
    """Return Vmax, an upper bound on the absolute optimal values."""
    return compute_reward_scale(mdp) / (1 - discount)


def compute_optimal_policy(mdp: MDP, discount: float) -> tuple[Floats, Floats]:
    """Return the (S, A) action probabilities of an optimal policy, and V*."""
    tolerance = RELATIVE_VALUE_TOLERANCE * compute_value_scale(check_mdp(mdp), check_abstraction_discount(discount))
    solution = solve(mdp, discount=discount, tol=tolerance)
    return convert_to_policy_table(mdp, solution.policy), solution.values


def convert_to_policy_table(mdp: MDP, policy: ArrayLike | None) -> Floats:
    """Return the (S, A) action probabilities of `policy`. `None` is the uniform policy."""
    table: Floats = build_policy_table(policy, mdp.available, None)[0]
    return table


def compute_policy_values(mdp: MDP, policy: ArrayLike | None, discount: float) -> Floats:
    values = evaluate(mdp, policy, discount=discount).values
    assert values is not None
    return values


def require_unit_rewards(mdp: MDP, method_name: str) -> None:
    min_reward = mdp.rewards[mdp.available].min()
    max_reward = mdp.rewards.max()
    if min_reward < 0 or max_reward > 1 + 1e-9:
        raise InputError(
            f"{method_name} requires rewards in [0, 1]; mdp has rewards from {min_reward:g} to {max_reward:g}. "
            "Shift and scale them."
        )
