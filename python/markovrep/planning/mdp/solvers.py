"""Optimal policies of MDPs and RDPs."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from markovrep import _core
from markovrep.errors import InputError, LimitError
from markovrep.planning.mdp.stationary import (
    EMPTY_VALUES,
    STATIONARY_METHODS,
    SolverOptions,
    SolverResult,
    solve_discounted,
)
from markovrep.planning.mdp.target_set import TargetSet
from markovrep.planning.mdp.tolerance import compute_start_tolerance
from markovrep.planning.mdp.total_reward import DivergentReturnError, solve_total_reward
from markovrep.planning.objective import Objective, resolve_problem
from markovrep.planning.solution import ScheduleEntries, Solution, compute_start_value
from markovrep.processes import MDP, RDP, Schedule
from markovrep.processes.mdp.model import replace_rewards
from markovrep.processes.mdp.name_table import StateSet
from markovrep.support import checks
from markovrep.support.arrays import Bools, Floats, Ints
from markovrep.support.execution import resolve_thread_count

BACKWARD_INDUCTION = "backward-induction"
METHODS = (*STATIONARY_METHODS, BACKWARD_INDUCTION)
NO_LAYERS = np.zeros(1, np.int64)


@dataclass(frozen=True)
class PessimismPenalty:
    """VI-LCB's Bernstein penalty on a pair with n samples: `min(H, sqrt(scale * variance / n) + scale * H / n)`."""

    counts: Floats
    scale: float


NO_PESSIMISM = PessimismPenalty(np.zeros(0), 0)


def solve_mdp(
    process: MDP | RDP,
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
) -> Solution:
    """Solve a fully observable process. The parameters are those of `solve`."""
    mdp, objective = resolve_problem(process, horizon, discount, has_target=reach is not None or until is not None)
    options = SolverOptions(
        tol=None if tol is None else checks.check_range("tol", tol),
        method=checks.check_choice("method", method, METHODS),
        max_sweeps=SolverOptions.max_sweeps if max_sweeps is None else checks.check_integer("max_sweeps", max_sweeps),
        threads=resolve_thread_count(threads),
    )
    if method == BACKWARD_INDUCTION and not objective.has_horizon:
        raise InputError(f"{method=} requires a finite horizon; pass horizon, or use method='auto'")
    if method not in ("auto", BACKWARD_INDUCTION) and objective.has_horizon:
        raise InputError(
            f"{method=} requires an infinite horizon; for horizon={objective.horizon}, use {BACKWARD_INDUCTION!r}"
        )
    target = TargetSet.from_arguments(mdp, reach, until)
    schedule_entries = None
    if target is None:
        result, schedule_entries = _optimize_return(mdp, objective, options, minimize=minimize)
    elif target.is_reachability and objective.is_total_reward:
        result = _optimize_reach_probability(target, options, minimize=minimize)
    else:
        stopped = target.build_stopped_mdp(objective.discount)
        allowed = target.find_almost_sure_actions(stopped) if objective.is_total_reward else None
        result, schedule_entries = _optimize_return(stopped, objective, options, minimize=minimize, allowed=allowed)
        result = result._replace(values=target.to_objective_values(result.values))
    value = compute_start_value(mdp, result.values)
    if target is None and not np.isfinite(value):
        state = mdp.names.get_state_name(int(np.argmax(np.isinf(result.values) & (mdp.initial > 0))))
        raise DivergentReturnError(f"from state {state!r} the total reward of every policy diverges to {value}")
    return Solution(
        value=value,
        error_bound=result.error_bound,
        method=result.method,
        sweeps=result.sweeps,
        values=result.values,
        policy=result.actions,
        mdp=mdp,
        schedule_entries=schedule_entries,
        rdp=process if isinstance(process, RDP) else None,
    )


def compute_optimal_schedule(
    mdp: MDP,
    objective: Objective,
    *,
    tol: float | None = None,
    layer_offsets: Ints = NO_LAYERS,
    pessimism: PessimismPenalty = NO_PESSIMISM,
) -> Schedule:
    """Return an optimal policy for a finite-horizon or discounted `objective`.

    Args:
        mdp: The model.
        objective: The horizon and discount.
        tol: Absolute tolerance, for an infinite horizon.
        layer_offsets: States `layer_offsets[t]` to `layer_offsets[t + 1]` occur only at step t, so backward induction
            updates them only at that step.
        pessimism: Penalty on each backup, for a finite horizon.
    """
    if objective.horizon is None:
        return Schedule.from_stationary_actions(solve_discounted(mdp, objective.discount, SolverOptions(tol)).actions)
    _, schedule_entries = _run_backward_induction(
        mdp, objective.horizon, objective.discount, layer_offsets=layer_offsets, pessimism=pessimism
    )
    return Schedule.from_entries(mdp.n_states, *schedule_entries)


def _optimize_return(
    mdp: MDP, objective: Objective, options: SolverOptions, *, minimize: bool, allowed: Bools | None = None
) -> tuple[SolverResult, ScheduleEntries | None]:
    """Return the optimum and, for a finite horizon, the time-dependent policy. `solve_total_reward` uses `allowed`."""
    if minimize:
        negated = replace_rewards(mdp, np.where(mdp.available, -mdp.rewards, -np.inf))
        result, schedule_entries = _optimize_return(negated, objective, options, minimize=False, allowed=allowed)
        return result._replace(values=0 - result.values), schedule_entries  # unary minus would produce -0.0
    if objective.horizon is not None:
        return _run_backward_induction(mdp, objective.horizon, objective.discount, threads=options.threads)
    result = _solve_infinite_horizon(mdp, objective, options, allowed)
    if options.tol is None:
        tol = compute_start_tolerance(compute_start_value(mdp, result.values), result.error_bound, result.values)
        if 0 < tol < result.error_bound and not mdp.terminal[mdp.initial > 0].all():
            with suppress(LimitError, DivergentReturnError):  # the first result keeps its certified error_bound
                refined = _solve_infinite_horizon(mdp, objective, replace(options, tol=tol), allowed, result.values)
                result = refined._replace(sweeps=result.sweeps + refined.sweeps)
    return result, None


def _solve_infinite_horizon(
    mdp: MDP, objective: Objective, options: SolverOptions, allowed: Bools | None, initial_values: Floats = EMPTY_VALUES
) -> SolverResult:
    if objective.is_total_reward:
        return solve_total_reward(mdp, options, allowed)
    return solve_discounted(mdp, objective.discount, options, initial_values)


def _optimize_reach_probability(target: TargetSet, options: SolverOptions, *, minimize: bool) -> SolverResult:
    """Find the states with probability 0 or 1 by graph analysis, and solve numerically for the others."""
    probability_one, probability_zero, actions = target.solve_qualitative_reachability(minimize)
    if (probability_one | probability_zero).all():
        actions = np.where(actions >= 0, actions, target.mdp.available.argmax(1)).astype(np.int32)
        return SolverResult(probability_one.astype(np.float64), actions, error_bound=0.0, sweeps=0, method="graph")
    stopped = target.build_stopped_mdp(1, probability_one, probability_zero)
    result, _ = _optimize_return(stopped, Objective(horizon=None), options, minimize=minimize)
    return result._replace(
        values=target.to_objective_values(result.values, probability_one),
        actions=np.where(actions >= 0, actions, result.actions),
    )


def _run_backward_induction(
    mdp: MDP,
    horizon: int,
    discount: float,
    *,
    threads: int = 1,
    layer_offsets: Ints = NO_LAYERS,
    pessimism: PessimismPenalty = NO_PESSIMISM,
) -> tuple[SolverResult, ScheduleEntries]:
    values, actions, error_bound, sweeps, schedule_entries = _core.run_backward_induction(
        mdp, horizon, discount, layer_offsets, pessimism.counts, pessimism.scale, threads
    )
    if not np.isfinite(error_bound):
        raise LimitError("the values are too large for floating point; scale the rewards down")
    return SolverResult(values, actions, error_bound, sweeps, BACKWARD_INDUCTION), schedule_entries
