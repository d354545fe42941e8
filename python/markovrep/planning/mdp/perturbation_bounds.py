"""Certified total rewards, for an MDP that has a proper policy and no zero-reward end component.

At discount 1 the Bellman operator is not a contraction, so the residual does not bound the error. Instead, the MDP is
solved with every reward perturbed by -ε, and again by +ε. Values with a Bellman residual below ε in the first problem
are a lower bound on the value of their greedy policy. Such values in the second are an upper bound on V*.
"""

from dataclasses import replace

import numpy as np

from markovrep import _core
from markovrep.errors import LimitError
from markovrep.planning.mdp import graph_analysis
from markovrep.planning.mdp.stationary import (
    EMPTY_VALUES,
    MACHINE_EPSILON,
    SolverOptions,
    SolverResult,
    compute_advantages,
    compute_reward_scale,
    run_stationary_solver,
)
from markovrep.processes import MDP
from markovrep.processes.mdp.model import replace_rewards
from markovrep.processes.policies.schedule import encode_one_hot
from markovrep.support.arrays import Bools, Floats

INITIAL_PERTURBATION_RATIO = 1e-5  # ε / tol; small enough for episodes of tens of thousands of steps
MAX_ATTEMPTS = 4
MAX_EXACT_EVALUATION_STATES = 5000


class CycleError(LimitError):
    """Under the perturbed rewards, the optimal policy never terminates from `state`."""

    def __init__(self, state: int) -> None:
        super().__init__(
            "the total reward cannot be certified: the cost of a cycle is below the rounding error of the values"
        )
        self.state = state


class PerturbationBoundSolver:
    """Iterative refinement of a lower bound on V*, certified by an upper bound.

    Attributes:
        values: The current estimate of V*.
        residual_mdp: The MDP whose optimal values are V* - `values`.
        policy: The current proper policy.
        perturbation: The reward perturbation ε.
    """

    def __init__(self, mdp: MDP, options: SolverOptions) -> None:
        self.options = options
        self.min_scale = compute_reward_scale(mdp)
        self.sweeps = 0
        self.perturbation = options.compute_tolerance(self.min_scale) * INITIAL_PERTURBATION_RATIO
        self.residual_mdp = mdp
        self.values = np.zeros(mdp.n_states)
        self.terminating_actions = mdp.shortfalls() > 0
        self.policy = graph_analysis.compute_attractor_policy(mdp, mdp.available, self.terminating_actions)

    def compute_optimum(self, upper_bounds: Floats) -> SolverResult:
        """Return certified optimal values, given a priori `upper_bounds` on them."""
        terminal = self.residual_mdp.terminal
        initial = self._solve_with_rewards(self.residual_mdp.rewards - self.perturbation, method=self.options.method)
        self._apply_correction(initial)
        scale = float(np.abs(self.values).max())
        tol = self.options.compute_tolerance(max(scale, self.min_scale))
        value_rounding = (MAX_ATTEMPTS + 2) * MACHINE_EPSILON * scale / 2
        # The perturbation must exceed the Bellman residual plus this rounding error of the residual rewards.
        reward_rounding = ((self.residual_mdp.max_row_nnz + 4) * MACHINE_EPSILON) ** 2 * scale
        n_attempts = MAX_ATTEMPTS if value_rounding <= tol / 2 else 0
        for _ in range(n_attempts):
            lower = self._solve_with_rewards(self.residual_mdp.rewards - self.perturbation)
            self._apply_correction(lower)
            reward_rounding += 4 * MACHINE_EPSILON * float(np.abs(lower.values).max())
            if lower.error_bound + reward_rounding > self.perturbation:
                continue
            # A state that is already near its upper bound becomes terminal, with the difference as its reward.
            bound_gaps = (upper_bounds - self.values)[:, None]
            is_tight = bound_gaps <= tol / 4
            upper_rewards = np.where(is_tight, bound_gaps, self.residual_mdp.rewards) + self.perturbation
            upper = self._solve_with_rewards(upper_rewards, terminal_mask=is_tight)
            is_certified = upper.error_bound + reward_rounding <= self.perturbation
            gap = float(np.abs(upper.values).max()) if is_certified else np.inf
            if gap + value_rounding <= tol:
                bias = self._compute_perturbation_bias().clip(0, upper.values)
                error_bound = float(np.maximum(upper.values - bias, bias).max()) + value_rounding
                values = np.where(terminal, 0, self.values + bias)
                return SolverResult(values, self.policy, error_bound, self.sweeps, initial.method)
            self.perturbation *= max(tol / gap / 16, 1e-4)
        raise LimitError(
            f"the total reward cannot be certified to within tol={tol:g}: the values are too large, or near-optimal "
            "episodes too long, for floating point. Increase tol, or pass a discount below 1"
        )

    def _solve_with_rewards(
        self, rewards: Floats, *, terminal_mask: Bools | None = None, method: str = "auto"
    ) -> SolverResult:
        """Solve `residual_mdp` with other `rewards`. The result's `error_bound` refers to the Bellman residual."""
        result = run_stationary_solver(
            replace_rewards(self.residual_mdp, rewards, terminal_mask),
            discount=1,
            options=replace(self.options, tol=self.perturbation / 2, method=method),
            initial_values=np.zeros_like(self.values) if self.sweeps else EMPTY_VALUES,
            proper_policy=self.policy,
        )
        self.sweeps += result.sweeps
        if result.cycling_state >= 0:
            raise CycleError(result.cycling_state)
        return result

    def _apply_correction(self, correction: SolverResult) -> None:
        """Add `correction` to `values`, which reduces both the residual and its rounding error."""
        self.values = self.values + correction.values
        advantages = compute_advantages(self.residual_mdp, correction.values, discount=1)
        self.residual_mdp = replace_rewards(self.residual_mdp, advantages)
        greedy_actions = encode_one_hot(correction.actions, self.residual_mdp.n_actions) > 0
        can_terminate = graph_analysis.find_states_reaching(self.residual_mdp, greedy_actions, self.terminating_actions)
        self.policy = np.where(can_terminate, correction.actions, self.policy)

    def _compute_perturbation_bias(self) -> Floats:
        """Return the exact values of `policy` minus `values`, or 0 for a large model: the error bound covers it."""
        if self.residual_mdp.n_states > MAX_EXACT_EVALUATION_STATES:
            return np.zeros_like(self.values)
        policy_table = encode_one_hot(self.policy, self.residual_mdp.n_actions)[None]
        bias, _ = _core.evaluate_infinite_horizon(self.residual_mdp, policy_table, 1)
        return bias
