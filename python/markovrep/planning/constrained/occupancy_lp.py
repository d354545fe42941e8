"""Constrained MDPs as the linear program over occupancies (equation 4.24), on HiGHS."""

from dataclasses import replace
from functools import partial

import numpy as np

from markovrep.planning.constrained.program import ConstrainedProgram, ProgramSolution
from markovrep.planning.mdp.linear_program import build_bellman_matrix
from markovrep.planning.mdp.stationary import compute_reward_scale
from markovrep.support.arrays import Codes, Floats
from markovrep.support.execution import run_interruptible_call

HIGHS_OPTIONS = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
MAX_RELATIVE_GAP = 1e-7  # between the primal and dual objectives


def solve_occupancy_lp(program: ConstrainedProgram, relax: bool) -> ProgramSolution | None:
    """Return the same result as `solve_by_column_generation`, or None if HiGHS's solution fails a duality check.

    The check is needed because HiGHS's tolerances are absolute: it ignores coefficients far below their row's maximum.
    """
    slack_weights = np.ones(len(program.limits)) if relax else program.compute_limit_scales()
    slack = 0.0
    solution = _run_highs(program, slack_weights=None)
    if solution is None:
        min_slack_solution = _run_highs(program, slack_weights)
        if min_slack_solution is None:
            return None
        pair_occupancy, multipliers = min_slack_solution
        violations = program.limits - program.compute_returns(pair_occupancy)[1:]
        slack = float((violations / slack_weights).max(initial=0))
        weights = np.append(0, multipliers)
        # The multipliers are a Farkas certificate of infeasibility only if this maximum is negative.
        tolerant_bound, _ = _maximize_lagrangian(program.apply_feasibility_tolerance(), weights)
        if tolerant_bound >= 0:
            return None
        dual_bound, actions = _maximize_lagrangian(program, weights)
        if not relax:
            return ProgramSolution(pair_occupancy, slack, multipliers, actions) if slack > 0 else None
        if not np.isclose(-dual_bound, slack * multipliers.sum(), rtol=MAX_RELATIVE_GAP, atol=0):
            return None
        program = replace(program, limits=program.limits - slack)
        solution = _run_highs(program, slack_weights=None)
        if solution is None:
            return None
    pair_occupancy, multipliers = solution
    dual_bound, actions = _maximize_lagrangian(program, np.append(1, multipliers))
    pair_occupancy = program.compute_occupancy(program.build_policy(pair_occupancy, actions))
    tolerant = program.apply_feasibility_tolerance()
    returns = tolerant.compute_returns(pair_occupancy)
    value_scale = program.compute_magnitudes(pair_occupancy)[0]
    if (returns[1:] < tolerant.limits).any() or abs(dual_bound - returns[0]) > MAX_RELATIVE_GAP * value_scale:
        return None
    return ProgramSolution(pair_occupancy, slack, multipliers, actions)


def _maximize_lagrangian(program: ConstrainedProgram, weights: Floats) -> tuple[float, Codes]:
    """Return the maximum over policies of the weighted value and surpluses, and a policy that attains it."""
    actions = program.plan_actions(weights, tolerance=0)
    surpluses = program.compute_returns(program.compute_occupancy(actions)) - np.append(0, program.limits)
    return float(weights @ surpluses), actions


def _run_highs(program: ConstrainedProgram, slack_weights: Floats | None) -> tuple[Floats, Floats] | None:
    """Maximize the value or, given `slack_weights`, minimize the slack.

    Returns:
        The occupancy and the Lagrange multipliers, or None if HiGHS finds no solution.
    """
    from scipy import sparse
    from scipy.optimize import linprog

    value_scale = compute_reward_scale(program.mdp)
    row_scales = np.abs(program.rewards[1:]).max(1)
    row_scales[row_scales == 0] = 1
    if slack_weights is None:
        objective = np.append(-program.rewards[0] / value_scale, 0)
        slack_column = np.zeros(len(row_scales))
    else:
        objective = np.append(np.zeros_like(program.rewards[0]), 1)
        slack_column = slack_weights / row_scales
        slack_column /= slack_column.max(initial=0)
    flow_matrix = build_bellman_matrix(program.mdp, program.discount).T
    result = run_interruptible_call(
        partial(
            linprog,
            objective,
            A_ub=-np.column_stack([program.rewards[1:] / row_scales[:, None], slack_column]),
            b_ub=-program.limits / row_scales,
            A_eq=sparse.hstack([flow_matrix, sparse.csr_array((program.mdp.n_states, 1))]),
            b_eq=(1 - program.discount) * program.mdp.initial,
            options=HIGHS_OPTIONS,
        )
    )
    if not result.success or result.x is None:
        return None
    return result.x[:-1], np.abs(result.ineqlin.marginals) * value_scale / row_scales
