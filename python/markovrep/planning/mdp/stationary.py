"""Infinite-horizon solvers: the interface to the C++ core, and the discounted objective."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from markovrep import _core
from markovrep.errors import LimitError
from markovrep.planning.mdp.linear_program import LP_METHODS, solve_linear_program
from markovrep.planning.mdp.tolerance import compute_default_tolerance
from markovrep.processes import MDP
from markovrep.processes.mdp.model import replace_rewards
from markovrep.support.arrays import Codes, Floats

SWEEP_METHODS = ("value-iteration", "gauss-seidel", "modified-policy-iteration")
STATIONARY_METHODS = ("auto", *SWEEP_METHODS, "policy-iteration", *LP_METHODS)
MACHINE_EPSILON = float(np.finfo(np.float64).eps)
EMPTY_VALUES = np.zeros(0)
EMPTY_POLICY = np.zeros(0, np.int32)


@dataclass(frozen=True)
class SolverOptions:
    """Options of an infinite-horizon solver. `tol` is absolute; None selects a default that scales with the values."""

    tol: float | None = None
    method: str = "auto"
    max_sweeps: int = 2**62
    threads: int = 1

    def compute_tolerance(self, value_scale: float) -> float:
        return compute_default_tolerance(value_scale) if self.tol is None else self.tol


class SolverResult(NamedTuple):
    values: Floats
    actions: Codes
    error_bound: float
    sweeps: int
    method: str
    cycling_state: int = -1  # at discount 1, a state from which the greedy policy never terminates; -1 if none


def run_stationary_solver(
    mdp: MDP,
    discount: float,
    options: SolverOptions,
    initial_values: Floats = EMPTY_VALUES,
    proper_policy: Codes = EMPTY_POLICY,
) -> SolverResult:
    """Run one solver until it reaches `options.tol` or rounding error prevents further progress.

    At discount 1, the tolerance and the error bound refer to the Bellman residual, and `proper_policy` is a policy
    that terminates almost surely.
    """
    if options.method in LP_METHODS:
        lp_values = solve_linear_program(mdp, discount, dual=options.method == "dual-lp")
        certified = run_stationary_solver(mdp, discount, replace(options, method="auto"), lp_values, proper_policy)
        return certified._replace(method=options.method) if len(lp_values) else certified
    assert options.tol is not None
    fields = _core.solve_infinite_horizon(
        mdp, discount, options.tol, options.max_sweeps, options.threads, options.method, initial_values, proper_policy
    )
    return SolverResult(*fields)


def compute_reward_scale(mdp: MDP) -> float:
    """Return the maximum magnitude of a state's best reward, which is between `1 - discount` and 2 times that of V*.

    If that is 0, so is V*. The result is then the minimum nonzero reward magnitude: the scale at which actions differ.
    """
    # NumPy reduces a short last axis ten times more slowly than it combines columns.
    best_rewards = reduce(np.maximum, mdp.rewards.T) if mdp.n_actions <= 8 else mdp.rewards.max(1)
    scale = float(np.abs(best_rewards).max())
    if scale:
        return scale
    penalties = mdp.rewards[mdp.available & (mdp.rewards < 0)]
    return float(-penalties.max()) if len(penalties) else 1.0


def compute_advantages(mdp: MDP, values: Floats, discount: float) -> Floats:
    """Return the (S, A) advantages under `values`. With these as rewards, the optimal values are V* - `values`."""
    return _core.compute_advantages(mdp, values, discount).reshape(mdp.rewards.shape)


def solve_discounted(
    mdp: MDP, discount: float, options: SolverOptions, initial_values: Floats = EMPTY_VALUES
) -> SolverResult:
    """Solve a discounted MDP, with iterative refinement if rounding error stops the first run above the tolerance."""
    min_scale = compute_reward_scale(mdp)
    initial_options = replace(options, tol=options.compute_tolerance(min_scale))
    result = run_stationary_solver(mdp, discount, initial_options, initial_values)
    while True:
        scale = float(np.abs(result.values).max())
        tol = options.compute_tolerance(max(scale, min_scale))
        if result.error_bound <= tol:
            return result
        rounding_error = MACHINE_EPSILON * scale
        if rounding_error > tol / 2:
            raise _create_accuracy_error(2 * rounding_error, tol)
        residual_mdp = replace_rewards(mdp, compute_advantages(mdp, result.values, discount))
        residual_options = replace(options, tol=tol / 2, method="auto")
        correction = run_stationary_solver(residual_mdp, discount, residual_options, np.zeros_like(result.values))
        if correction.error_bound > result.error_bound / 2:
            raise _create_accuracy_error(result.error_bound, tol)
        result = SolverResult(
            values=result.values + correction.values,
            actions=correction.actions,
            error_bound=correction.error_bound + rounding_error,
            sweeps=result.sweeps + correction.sweeps,
            method=result.method,
        )


def _create_accuracy_error(min_error: float, tol: float) -> LimitError:
    return LimitError(f"rounding limits the accuracy to {min_error:.2g} for these values; tol is {tol:g}")
