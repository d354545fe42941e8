"""The undiscounted total-reward objective, including stochastic shortest paths."""

import numpy as np

from markovrep import _core
from markovrep.errors import InputError
from markovrep.planning.mdp import graph_analysis
from markovrep.planning.mdp.end_component_quotient import EndComponentQuotient
from markovrep.planning.mdp.perturbation_bounds import CycleError, PerturbationBoundSolver
from markovrep.planning.mdp.stationary import MACHINE_EPSILON, SWEEP_METHODS, SolverOptions, SolverResult
from markovrep.processes import MDP
from markovrep.support.arrays import Bools, Floats


class DivergentReturnError(InputError):
    """The undiscounted total reward is infinite or undefined."""

    def __init__(self, message: str) -> None:
        super().__init__(
            f"{message}. At discount 1 the total reward must be finite: pass a horizon or a discount below 1, "
            "or use until="
        )


def solve_total_reward(mdp: MDP, options: SolverOptions, allowed: Bools | None = None) -> SolverResult:
    """Maximize the total reward. A state from which every policy's total diverges downward has the value `-inf`.

    Args:
        mdp: The model.
        options: Tolerance, method and limits.
        allowed: (S, A) mask of the actions to consider. If given, only proper policies are considered: those that
            terminate almost surely. Otherwise a policy may also remain in a zero-reward end component.
    """
    may_stay = allowed is None
    zero_reward_actions = mdp.rewards == 0
    if allowed is not None:
        zero_reward_actions &= allowed
    internal_actions, representatives = graph_analysis.find_end_components(mdp, zero_reward_actions)
    if allowed is None:
        allowed = graph_analysis.find_almost_sure_actions(mdp, mdp.available, internal_actions | (mdp.shortfalls() > 0))
    divergent = ~np.asarray(allowed.any(1))
    has_mixed_cycle = _check_cycles(mdp, mdp.available if may_stay else allowed, divergent, options.method)
    quotient = EndComponentQuotient(mdp, allowed, internal_actions, representatives, may_stay=may_stay)
    try:
        result = PerturbationBoundSolver(quotient.mdp, options).compute_optimum(_compute_value_upper_bounds(mdp))
    except CycleError as error:
        if not has_mixed_cycle:
            raise
        state = mdp.names.get_state_name(error.state)
        raise DivergentReturnError(
            f"from state {state!r} a policy can repeat a cycle indefinitely without worsening its total reward"
        ) from None
    values = np.where(divergent, -np.inf, result.values[quotient.root_states])
    actions = np.where(divergent, mdp.rewards.argmax(1), quotient.lift_policy(result.actions)).astype(np.int32)
    return result._replace(values=values, actions=actions)


def _check_cycles(mdp: MDP, allowed: Bools, divergent: Bools, method: str) -> bool:
    """Return whether an end component has rewards of both signs, so that only policy iteration can detect divergence.

    Raises:
        DivergentReturnError: If a positive reward can recur without negative ones, or in a `divergent` state.
        InputError: If the signs are mixed and `method` is one of `SWEEP_METHODS`.
    """
    positive = allowed & (mdp.rewards > 0)
    if not positive.any():
        return False
    recurrent_actions, _ = graph_analysis.find_end_components(mdp, allowed)
    recurrent_positive = positive & recurrent_actions
    if not recurrent_positive.any():
        return False
    recurrent_nonnegative, _ = graph_analysis.find_end_components(mdp, allowed & (mdp.rewards >= 0))
    unbounded = recurrent_positive & (divergent[:, None] | recurrent_nonnegative)
    if unbounded.any():
        pair = mdp.names.format_state_action(*np.argwhere(unbounded)[0])
        raise DivergentReturnError(f"a policy can improve its total reward without bound by repeating {pair}")
    if method in SWEEP_METHODS:
        pair = mdp.names.format_state_action(*np.argwhere(recurrent_positive)[0])
        raise InputError(
            f"{pair} improves the total reward on a cycle, so {method=} may not converge at discount 1; "
            "use method='auto'"
        )
    return True


def _compute_value_upper_bounds(mdp: MDP) -> Floats:
    """Bound each value: an action with reward r > 0 and termination probability p yields at most r / p in total.

    Where a value attains its bound, near-optimal episodes can be so long that reward perturbation cannot certify it.
    """
    termination_probabilities = mdp.shortfalls() + mdp.expected(mdp.terminal)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        state_bounds = np.where(mdp.rewards > 0, mdp.rewards / termination_probabilities, 0).max(1)
    rounding_factor = 1 + 2 * (mdp.max_row_nnz + 2) * MACHINE_EPSILON
    return _core.compute_max_reachable_scores(mdp, state_bounds * rounding_factor)
