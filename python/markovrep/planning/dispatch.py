"""The `solve` entry point, which dispatches on the type of process."""

from typing import overload

from markovrep.errors import InputError, LimitError
from markovrep.planning.mdp.solvers import solve_mdp
from markovrep.planning.objective import Objective
from markovrep.planning.pomdp.controllers import Controller, search_controller
from markovrep.planning.pomdp.masked_controllers import find_action_masks, search_masked_controller
from markovrep.planning.solution import Solution
from markovrep.processes import MDP, POMDP, RDP, Policy
from markovrep.processes.mdp.name_table import StateSet
from markovrep.processes.pomdp.model import resolve_horizon_and_discount
from markovrep.support import checks

DEFAULT_GAP = 0.01
MAX_EXACT_BELIEFS = 100_000  # above this, a POMDP with action masks is solved by heuristic search


@overload
def solve(
    process: MDP | RDP,
    *,
    horizon: int | None = ...,
    discount: float | None = ...,
    reach: StateSet | None = ...,
    until: StateSet | None = ...,
    minimize: bool = ...,
    tol: float | None = ...,
    method: str = ...,
    max_sweeps: int | None = ...,
    threads: int | None = ...,
) -> Solution: ...
@overload
def solve(
    process: POMDP,
    *,
    horizon: int | None = ...,
    discount: float | None = ...,
    gap: float | None = ...,
    max_states: int | None = ...,
) -> Controller: ...
def solve(
    process: MDP | RDP | POMDP,
    *,
    horizon: int | None = None,
    discount: float | None = None,
    reach: StateSet | None = None,
    until: StateSet | None = None,
    minimize: bool = False,
    tol: float | None = None,
    method: str = "auto",
    max_sweeps: int | None = None,
    threads: int | None = None,
    gap: float | None = None,
    max_states: int | None = None,
) -> Solution | Controller:
    """Compute the optimal expected return of `process`, and a policy that attains it.

    The return is the sum of rewards, with the reward of step t = 0, 1, ... weighted by `discount ** t`. With a horizon,
    the result is exact up to rounding. Without one, the values of an MDP or RDP are certified to within `tol`, and the
    optimal value of a POMDP is bounded from both sides.

    `reach`, `until`, `minimize`, `tol`, `method`, `max_sweeps` and `threads` apply only to an MDP or an RDP.
    `gap` and `max_states` apply only to a POMDP.

    Args:
        process: The model to plan in.
        horizon: Number of actions in the return. Defaults to the horizon of an RDP or POMDP, which it must not exceed,
            and otherwise to infinite.
        discount: Discount factor in [0, 1]. Defaults to 1 with `reach` or `until`, and otherwise to the discount of
            the MDP or POMDP. If there is none, it defaults to 1 with a horizon, and is required without one.
        reach: Target states, as a label, a list of states or one boolean per state. The objective becomes the
            probability of reaching them.
        until: Target states, in the same forms. The return ends on reaching them.
        minimize: Whether to minimize the objective instead of maximizing it.
        tol: Maximum absolute error of the infinite-horizon values. The default scales with the values, and is 1e-6
            for magnitudes from 0.1 to 1e8.
        method: "auto", or one of "value-iteration", "gauss-seidel", "policy-iteration", "modified-policy-iteration",
            "lp" and "dual-lp" for an infinite horizon, or "backward-induction" for a finite one.
        max_sweeps: Maximum number of sweeps in one run of an infinite-horizon solver. Defaults to unlimited.
        threads: Number of threads, which does not affect the result. Defaults to the number of available cores.
        gap: Relative gap between the bounds, in [0, 1], at which the infinite-horizon search stops. Defaults to 0.01.
        max_states: Maximum number of beliefs that the search expands, or that the exact belief RDP contains.
            By default, the search stops after a fixed number of operations.

    Returns:
        A `Solution` for an MDP or an RDP, or a `Controller` for a POMDP.

    Raises:
        InputError: If an argument is invalid or does not apply to `process`, or if the total reward diverges.
        LimitError: If `tol` cannot be certified, `max_sweeps` is exceeded, or the exact belief RDP is too large.

    Examples:
        >>> import markovrep as mr
        >>> mdp = mr.MDP.from_sparse([[1], [1]], [[1, 2]])  # one state, two actions
        >>> solution = mr.solve(mdp, discount=0.5)
        >>> round(solution.value, 5), solution.policy.tolist()
        (4.0, [1])
        >>> round(mr.solve(mr.domains.tiger()).value, 2)
        19.37
    """
    if isinstance(process, POMDP):
        _reject_arguments(
            "does not apply to a POMDP",
            max_sweeps=max_sweeps,
            method=None if method == "auto" else method,
            minimize=minimize or None,
            reach=reach,
            threads=threads,
            tol=tol,
            until=until,
        )
        return _solve_pomdp(process, horizon=horizon, discount=discount, gap=gap, max_states=max_states)
    _reject_arguments("applies only to a POMDP", gap=gap, max_states=max_states)
    return solve_mdp(
        process,
        horizon=horizon,
        discount=discount,
        reach=reach,
        until=until,
        minimize=minimize,
        tol=tol,
        method=method,
        max_sweeps=max_sweeps,
        threads=threads,
    )


def _reject_arguments(reason: str, **arguments: object) -> None:
    """Raise `InputError` for the first of `arguments` that is not None."""
    for name, value in arguments.items():
        if value is not None:
            raise InputError(f"{name} {reason}")


def _solve_pomdp(
    pomdp: POMDP, *, horizon: int | None, discount: float | None, gap: float | None, max_states: int | None
) -> Controller:
    horizon, discount = resolve_horizon_and_discount(pomdp, horizon, discount)
    gap = DEFAULT_GAP if gap is None else checks.check_unit_interval("gap", gap)
    if horizon is None and discount in (None, 1):
        raise InputError(
            f"a POMDP requires a horizon or a discount below 1 to bound its return; got horizon=None, {discount=}"
        )
    objective = Objective.from_arguments(horizon, discount)
    if horizon is None and pomdp.joint.available.all():
        return search_controller(pomdp, objective, gap, max_states)
    masks = find_action_masks(pomdp) if horizon is None else None
    if masks is None:
        rdp = pomdp.to_rdp(horizon) if max_states is None else pomdp.to_rdp(horizon, max_states=max_states)
    else:
        try:
            rdp = pomdp.to_rdp(max_states=MAX_EXACT_BELIEFS if max_states is None else max_states)
        except LimitError:
            return search_masked_controller(pomdp, masks, objective, gap, max_states)
    solution = solve_mdp(rdp, discount=discount)
    policy = Policy(rdp.automaton, solution.schedule.extend_past_horizon())
    return Controller(policy, solution.value, solution.value + solution.error_bound, objective)
