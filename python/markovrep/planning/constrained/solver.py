"""Constrained MDPs: maximizing a discounted return subject to bounds on other discounted returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markovrep.errors import InfeasibleError, InputError
from markovrep.planning.constrained.column_generation import solve_by_column_generation
from markovrep.planning.constrained.occupancy_lp import solve_occupancy_lp
from markovrep.planning.constrained.program import ConstrainedProgram
from markovrep.planning.mdp.linear_program import build_bellman_matrix
from markovrep.processes import MDP
from markovrep.processes.mdp.goals import add_terminal_transitions
from markovrep.support import checks
from markovrep.support.arrays import Floats

MAX_PRIMAL_DUAL_CONSTRAINTS = 12  # for method="auto"; column generation needs more policies with each constraint
CONSTRAINED_METHODS = ("auto", "lp", "primal-dual")


@dataclass(frozen=True, eq=False)
class Constraint:
    """A lower or upper bound on the expected discounted return of an auxiliary reward function.

    Attributes:
        rewards: Reward or cost of each state-action pair (S, A), or of each state (S,).
        at_least: Lower bound on the return.
        at_most: Upper bound on the return.
        name: Name of the constraint in error messages.

    Raises:
        InputError: Unless exactly one of `at_least` and `at_most` is set, and is finite.
    """

    rewards: ArrayLike = field(repr=False)
    at_least: float | None = field(default=None, kw_only=True)
    at_most: float | None = field(default=None, kw_only=True)
    name: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if (self.at_least is None) == (self.at_most is None):
            raise InputError("a Constraint requires either at_least or at_most; for both bounds, use two constraints")
        checks.check_range("at_most" if self.at_least is None else "at_least", self.limit, -np.inf)

    @property
    def limit(self) -> Any:
        """The value of `at_least` or `at_most`, whichever is set."""
        return self.at_most if self.at_least is None else self.at_least

    @property
    def sign(self) -> int:
        """1 for a lower bound, or -1 for an upper bound."""
        return -1 if self.at_least is None else 1


@dataclass(frozen=True, eq=False)
class ConstrainedSolution:
    """The optimal policy of a constrained MDP.

    Attributes:
        value: Expected discounted return from the initial distribution.
        returns: Expected discounted return of each constraint's rewards.
        multipliers: Lagrange multiplier of each constraint: the decrease in `value` per unit by which its limit is
            tightened.
        slack: Amount by which every limit was relaxed. It is 0 if the constraints are feasible.
        policy: Action probabilities, shape (S, A).
        occupancy: Discounted occupancy measure of `policy`, normalized by `1 - discount`, shape (S, A).
    """

    value: float
    returns: Floats
    multipliers: Floats
    slack: float
    policy: Floats = field(repr=False)
    occupancy: Floats = field(repr=False)


def solve_constrained(
    mdp: MDP, constraints: Iterable[Constraint], *, discount: float, method: str = "auto", relax: bool = False
) -> ConstrainedSolution:
    """Maximize the expected discounted return from the initial distribution, subject to `constraints`.

    Args:
        mdp: The model.
        constraints: Bounds on the discounted returns of auxiliary rewards.
        discount: Discount factor in (0, 1), for the objective and the constraints.
        method: "lp" solves the occupancy linear program with HiGHS, and falls back to "primal-dual" if the solution
            fails a duality check. "primal-dual" is column generation over deterministic policies. "auto" selects it
            for up to 12 constraints, and "lp" for more.
        relax: Whether to loosen all limits by the minimum slack that makes them feasible, instead of raising.

    Returns:
        The optimal policy, which may be stochastic, with its returns and Lagrange multipliers.

    Raises:
        InputError: If an argument is invalid.
        InfeasibleError: If no policy satisfies the constraints and `relax` is false. Its `failing` attribute holds the
            indices of the conflicting constraints.
        LimitError: If column generation does not converge.

    Examples:
        >>> import markovrep as mr
        >>> mdp = mr.MDP.from_sparse([[1], [1]], [[1, 2]])  # one state, two actions
        >>> budget = mr.Constraint([[0, 1]], at_most=0.5)
        >>> solution = mr.solve_constrained(mdp, [budget], discount=0.5)
        >>> round(solution.value, 6), solution.policy.round(6).tolist()
        (2.5, [[0.75, 0.25]])
    """
    constraints = list(constraints) if isinstance(constraints, Iterable) else [constraints]
    discount = checks.check_range("discount", discount, 0, 1)
    for constraint in constraints:
        if not isinstance(constraint, Constraint):
            raise InputError(f"constraints must be a list of Constraint; got an item of {type(constraint).__name__}")
    mdp = add_terminal_transitions(mdp)
    if checks.check_choice("method", method, CONSTRAINED_METHODS) == "auto":
        method = "primal-dual" if len(constraints) <= MAX_PRIMAL_DUAL_CONSTRAINTS else "lp"
    signs = np.array([constraint.sign for constraint in constraints])
    limits = (1 - discount) * signs * np.array([constraint.limit for constraint in constraints], np.float64)
    program = ConstrainedProgram(mdp, discount, _build_reward_matrix(mdp, constraints), limits)
    solution = solve_occupancy_lp(program, relax) if method == "lp" else None
    if solution is None:
        solution = solve_by_column_generation(program, relax)
    value, *signed_returns = program.compute_returns(solution.occupancy) / (1 - discount)
    returns = signs * signed_returns
    if solution.slack > 0 and not relax:
        raise _create_infeasible_error(constraints, solution.multipliers, returns)
    return ConstrainedSolution(
        value=float(value),
        returns=returns,
        multipliers=solution.multipliers,
        slack=solution.slack / (1 - discount),
        policy=program.build_policy(solution.occupancy, solution.actions),
        occupancy=program.expand_occupancy(solution.occupancy),
    )


def lagrangian(
    mdp: MDP,
    constraints: Iterable[Constraint],
    visits: ArrayLike,
    values: ArrayLike,
    multipliers: ArrayLike,
    *,
    discount: float,
) -> float:
    """Evaluate the Lagrangian of the occupancy linear program (Cipollone 2024, equation 4.27).

    Args:
        mdp: The model.
        constraints: Bounds on the discounted returns of auxiliary rewards.
        visits: Normalized occupancy measure, shape (S, A).
        values: Multipliers of the Bellman flow constraints, shape (S,).
        multipliers: One multiplier for each of `constraints`.
        discount: Discount factor.

    Returns:
        The Lagrangian. At the saddle point, it equals `1 - discount` times the optimal value.

    Raises:
        InputError: If `visits` is not numeric, or a constraint's rewards are not finite or have the wrong shape.
    """
    mdp = add_terminal_transitions(mdp)
    constraints = list(constraints)
    pair_occupancy = checks.check_array("visits", visits, np.float64)[mdp.available]
    returns = _build_reward_matrix(mdp, constraints) @ pair_occupancy
    limits = [(1 - discount) * constraint.sign * constraint.limit for constraint in constraints]
    flow_residuals = (1 - discount) * mdp.initial - build_bellman_matrix(mdp, discount).T @ pair_occupancy
    return float(returns[0] + flow_residuals @ np.asarray(values) + (returns[1:] - limits) @ np.asarray(multipliers))


def _build_reward_matrix(mdp: MDP, constraints: list[Constraint]) -> Floats:
    """Return the rewards of the available pairs: one row for the objective, then one per constraint in >= form."""
    rows = [mdp.rewards[mdp.available]]
    for index, constraint in enumerate(constraints):
        name = f"constraints[{index}].rewards"
        rewards = checks.check_array(name, constraint.rewards, np.float64)
        if rewards.shape not in (mdp.rewards.shape, (mdp.n_states,)):
            raise InputError(f"{name} must have shape {mdp.rewards.shape} or ({mdp.n_states},); got {rewards.shape}")
        pair_rewards = np.broadcast_to(rewards.reshape(mdp.n_states, -1), mdp.rewards.shape)[mdp.available]
        is_finite = np.isfinite(pair_rewards)
        if not is_finite.all():
            raise InputError(f"{name} must be finite for available actions; got {pair_rewards[~is_finite][0]}")
        rows.append(constraint.sign * pair_rewards)
    return np.array(rows)


def _create_infeasible_error(constraints: list[Constraint], multipliers: Floats, returns: Floats) -> InfeasibleError:
    """Describe the conflicting constraints, which are those with nonzero `multipliers` at minimum slack."""
    conflicting = np.flatnonzero(multipliers).tolist()
    violations = []
    for index in conflicting:
        constraint = constraints[index]
        name = constraint.name or f"constraint {index}"
        relation = "at least" if constraint.sign > 0 else "at most"
        violations.append(f"{name} must be {relation} {constraint.limit:.6g} but is {returns[index]:.6g}")
    infeasible = "jointly infeasible" if len(conflicting) > 1 else "infeasible"
    return InfeasibleError(
        f"the constraints are {infeasible}; under the minimum-slack policy, {'; '.join(violations)}", tuple(conflicting)
    )
