"""The primal-dual method for constrained MDPs: column generation over deterministic policies."""

import numpy as np

from markovrep.errors import LimitError
from markovrep.planning.constrained.mixture_simplex import MixtureSimplex
from markovrep.planning.constrained.program import ConstrainedProgram, ProgramSolution
from markovrep.support.arrays import Floats

MAX_POLICIES = 2000
COARSE_TOLERANCE = 1e-8  # relative; enough to find an improving policy until the mixture is nearly optimal


def solve_by_column_generation(program: ConstrainedProgram, relax: bool) -> ProgramSolution:
    """Return the optimum or, if `program` is infeasible and `relax` is false, the policy with minimum slack."""
    slack_weights = np.ones(len(program.limits)) if relax else program.compute_limit_scales()
    initial_actions = program.plan_actions(np.eye(len(program.rewards))[0], np.inf)
    occupancies = [program.compute_occupancy(initial_actions)]
    # Without this tolerance, rounding would decide which policies satisfy a constraint that is tight for all of them.
    strict = _generate_columns(program.loosen_limits(program.rounding_error), slack_weights, occupancies)
    if strict.slack == 0:
        return strict
    tolerant = _generate_columns(program.apply_feasibility_tolerance(), slack_weights, occupancies)
    if tolerant.slack == 0 or not relax:
        return tolerant
    relaxed = program.loosen_limits(2 * program.rounding_error, strict.slack)
    return _generate_columns(relaxed, slack_weights, occupancies)._replace(slack=strict.slack)


def _generate_columns(program: ConstrainedProgram, slack_weights: Floats, occupancies: list[Floats]) -> ProgramSolution:
    """Alternate between the restricted master problem and pricing, appending each new column to `occupancies`."""
    initial_returns, *other_returns = map(program.compute_returns, occupancies)
    master = MixtureSimplex(program.limits, slack_weights, initial_returns)
    for returns in other_returns:
        master.add_returns(returns)
    magnitudes = list(map(program.compute_magnitudes, occupancies))
    relative_tolerance = max(COARSE_TOLERANCE, program.rounding_error)
    while len(occupancies) < MAX_POLICIES:
        slack, mixture = master.compute_solution()
        multipliers = master.compute_multipliers()
        weights = np.append(float(master.is_feasible), multipliers)
        tolerance = relative_tolerance * float(mixture @ np.array(magnitudes) @ weights)
        actions = program.plan_actions(weights, tolerance / 4)
        occupancies.append(program.compute_occupancy(actions))
        magnitudes.append(program.compute_magnitudes(occupancies[-1]))
        reduced_cost = master.add_returns(program.compute_returns(occupancies[-1]))
        if reduced_cost > tolerance:
            continue
        if relative_tolerance == program.rounding_error:
            pair_occupancy = np.sum([mixture[k] * occupancies[k] for k in np.flatnonzero(mixture)], 0)
            return ProgramSolution(pair_occupancy, slack, multipliers, actions)
        relative_tolerance = program.rounding_error
    raise LimitError(f"method='primal-dual' did not converge within {MAX_POLICIES:,} policies; try method='lp'")
