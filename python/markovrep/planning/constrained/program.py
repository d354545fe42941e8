"""A constrained MDP as arrays over its available state-action pairs."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from markovrep.planning.evaluation import occupancy
from markovrep.planning.mdp.stationary import (
    MACHINE_EPSILON,
    SolverOptions,
    compute_advantages,
    compute_reward_scale,
    run_stationary_solver,
)
from markovrep.processes import MDP
from markovrep.processes.mdp.model import replace_rewards
from markovrep.processes.policies.schedule import encode_one_hot
from markovrep.support.arrays import Codes, Floats, divide_or_default

FEASIBILITY_TOLERANCE = 1e-9  # relative to a limit plus the magnitude of the policy's own return


class ProgramSolution(NamedTuple):
    """An optimum or, if `slack` > 0 and the limits may not be relaxed, the minimum-slack infeasible point."""

    occupancy: Floats
    slack: float
    multipliers: Floats
    actions: Codes  # optimal under the multipliers; for states with occupancy 0


@dataclass(frozen=True, eq=False)
class ConstrainedProgram:
    """Maximize `rewards[0] @ x` over normalized occupancies x, subject to `rewards[1:] @ x >= limits`."""

    mdp: MDP
    discount: float
    rewards: Floats
    limits: Floats

    @property
    def rounding_error(self) -> float:
        """The relative error of a computed return."""
        return 16 * MACHINE_EPSILON / (1 - self.discount)

    def compute_limit_scales(self) -> Floats:
        """Return each limit's magnitude or, for a limit of 0, that of the constraint's smallest nonzero reward."""
        magnitudes = np.abs(self.rewards[1:])
        min_nonzero = magnitudes.min(1, initial=np.inf, where=magnitudes > 0)
        zero_limit_scales = np.where(np.isfinite(min_nonzero), min_nonzero, 1)
        return np.where(self.limits != 0, np.abs(self.limits), zero_limit_scales)

    def loosen_limits(self, tolerance: float, slack: float = 0) -> ConstrainedProgram:
        """Lower the limits by `slack`, and allow a relative error of `tolerance` in each limit and each reward.

        A large reward thus widens the tolerance only for the policies that incur it.
        """
        rewards = np.vstack([self.rewards[:1], self.rewards[1:] + tolerance * np.abs(self.rewards[1:])])
        return replace(self, rewards=rewards, limits=self.limits - slack - tolerance * (np.abs(self.limits) + slack))

    def apply_feasibility_tolerance(self) -> ConstrainedProgram:
        """Return the program loosened by `FEASIBILITY_TOLERANCE`. Only its infeasibility is reported."""
        loosened = self.loosen_limits(max(FEASIBILITY_TOLERANCE, self.rounding_error))
        zero_limit_slack = FEASIBILITY_TOLERANCE * self.compute_limit_scales() * (self.limits == 0)
        return replace(loosened, limits=loosened.limits - zero_limit_slack)

    def plan_actions(self, weights: Floats, tolerance: float) -> Codes:
        """Return a policy that maximizes `weights @ compute_returns(x)` to within `tolerance`."""
        # Rounding must not favor an action whose large rewards cancel.
        bias = 2 * MACHINE_EPSILON * np.einsum("k,kp->p", weights, np.abs(self.rewards))
        rewards = self.mdp.rewards.copy()
        rewards[self.mdp.available] = np.einsum("k,kp->p", weights, self.rewards) - bias
        mdp = replace_rewards(self.mdp, rewards)
        min_tolerance = MACHINE_EPSILON**2 * compute_reward_scale(mdp)
        options = SolverOptions(tol=max(tolerance, min_tolerance) / (1 - self.discount))
        optimum = run_stationary_solver(mdp, self.discount, options)
        if optimum.error_bound > tolerance / (1 - self.discount):
            # Iterative refinement: rounding errors of large values exceed the differences between small ones.
            residual_mdp = replace_rewards(mdp, compute_advantages(mdp, optimum.values, self.discount))
            optimum = run_stationary_solver(residual_mdp, self.discount, options, np.zeros(mdp.n_states))
        return optimum.actions

    def compute_occupancy(self, policy: Codes | Floats) -> Floats:
        return occupancy(self.mdp, policy, discount=self.discount)[self.mdp.available]

    def compute_returns(self, pair_occupancy: Floats) -> Floats:
        """Return the normalized return of the objective and of each constraint."""
        # einsum avoids BLAS, whose threading overhead exceeds the cost of a product with so few rows.
        returns: Floats = np.einsum("kp,p->k", self.rewards, pair_occupancy)
        return returns

    def compute_magnitudes(self, pair_occupancy: Floats) -> Floats:
        """Compute the returns of the absolute rewards, to which rounding errors are proportional."""
        magnitudes: Floats = np.einsum("kp,p->k", np.abs(self.rewards), pair_occupancy)
        return magnitudes

    def expand_occupancy(self, pair_occupancy: Floats) -> Floats:
        """Scatter the occupancy of the available pairs into an (S, A) table."""
        table = np.zeros(self.mdp.rewards.shape)
        table[self.mdp.available] = pair_occupancy.clip(0)
        return table

    def build_policy(self, pair_occupancy: Floats, default_actions: Codes) -> Floats:
        table = self.expand_occupancy(pair_occupancy)
        default_policy = encode_one_hot(default_actions, self.mdp.n_actions)
        return divide_or_default(table, table.sum(1, keepdims=True), default_policy)
