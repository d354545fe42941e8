"""Conditions under which a covering RDP approximates its POMDP (section 5.3.3)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from markovrep.errors import LimitError
from markovrep.processes import POMDP
from markovrep.processes.covers import Cover
from markovrep.support import checks
from markovrep.support.arrays import Floats, expand_csr_offsets

MAX_OBSERVABILITY_STATES = 14  # each sign pattern needs a linear program
SIGN_PATTERN_BATCH_SIZE = 64
MAX_MIXING_COMPARISONS = 2 * 10**9


@dataclass(frozen=True)
class Guarantee:
    """Upper bounds on the approximation error of a covering RDP.

    Attributes:
        xi: Observability ξ of the POMDP, or NaN if it exceeds the limits of `observability`.
        rho: Mixing rate of the POMDP.
        from_observability: The ε of Theorem 5.11, or infinity if the theorem does not apply.
        from_mixing: The ε of Theorem 5.13, or infinity if the theorem does not apply.
    """

    xi: float
    rho: float
    from_observability: float
    from_mixing: float

    @property
    def epsilon(self) -> float:
        """The tighter of the two bounds."""
        return min(self.from_observability, self.from_mixing)

    @property
    def is_vacuous(self) -> bool:
        """Whether `epsilon` is at least 1, which trivially bounds the error of any probability."""
        return self.epsilon >= 1

    def __str__(self) -> str:
        text = (
            f"Theorem 5.11 gives ε = {self.from_observability:.4g}, and Theorem 5.13 gives ε = {self.from_mixing:.4g}."
        )
        if self.is_vacuous:
            text += " Both bounds are vacuous: compute the error with approximation_error."
        return text


def observability(pomdp: POMDP) -> float:
    """Compute the observability ξ (Definition 5.9) over the entire belief simplex.

    Args:
        pomdp: The model. If its sensor depends on the action, the result is the minimum over actions.

    Returns:
        The minimum ratio of the L1 distance between two observation distributions to that between their beliefs.

    Raises:
        LimitError: If ξ requires linear programming and `pomdp` has more than 14 states, or if HiGHS fails.
    """
    sensors = np.unique(pomdp.sensor, axis=0)
    if any(np.linalg.matrix_rank(sensor) < pomdp.n_states for sensor in sensors):
        return 0.0
    if (np.count_nonzero(sensors, axis=1) <= 1).all():  # each observation identifies its state
        return 1.0
    if pomdp.n_states > MAX_OBSERVABILITY_STATES:
        raise LimitError(
            "observability solves a linear program for each subset of states, so it supports at most "
            f"{MAX_OBSERVABILITY_STATES} states; got {pomdp.n_states:,}"
        )
    return min(map(_compute_sensor_observability, sensors))


def mixing_rate(pomdp: POMDP) -> float:
    """Compute the minimal mixing rate rho (Definition 5.11), which is 1 minus the Dobrushin coefficient.

    Args:
        pomdp: The model.

    Returns:
        The minimum overlap of the next-state distributions of two states under the same action.

    Raises:
        LimitError: If comparing all pairs of states takes more than 2,000,000,000 operations.
    """
    matrix = pomdp.to_mdp().to_sparse()
    matrix.sum_duplicates()
    min_overlap = 1.0
    comparison_count = 0
    for action in range(pomdp.n_actions):
        transitions = matrix[action + pomdp.n_actions * np.flatnonzero(pomdp.joint.available[:, action])]
        row_indices = expand_csr_offsets(transitions.indptr)
        for row in range(transitions.shape[0]):
            overlaps = np.minimum(transitions.data, transitions[[row]].toarray()[0, transitions.indices])
            min_overlap = min(min_overlap, float(np.bincount(row_indices, overlaps).min()))
            if min_overlap == 0:
                return 0.0
            comparison_count += transitions.nnz
            if comparison_count > MAX_MIXING_COMPARISONS:
                raise LimitError(
                    f"mixing_rate needs more than {MAX_MIXING_COMPARISONS:,} comparisons for {pomdp.n_states:,} states"
                )
    return min_overlap


def cover_guarantee(cover: Cover) -> Guarantee:
    """Compute the bounds of Theorems 5.11 and 5.13 on the approximation error of a covering RDP.

    Args:
        cover: A result of `POMDP.cover`.

    Returns:
        Both bounds, with the observability and the mixing rate from which they follow.

    Raises:
        LimitError: If the POMDP is too large for `mixing_rate`.
    """
    try:
        xi = observability(cover.pomdp)
    except LimitError:
        xi = math.nan
    rho = mixing_rate(cover.pomdp)
    eta = cover.eta
    nu = cover.nu
    return Guarantee(
        xi=xi,
        rho=rho,
        from_observability=math.sqrt(4 * eta / (xi**2 * nu)) if xi > 0 and nu > 0 else math.inf,
        from_mixing=math.sqrt(2 * eta / rho) if rho > 0 else math.inf,
    )


def resolution_for(pomdp: POMDP, epsilon: float) -> int:
    """Compute the minimum grid resolution for which Theorem 5.13 bounds the approximation error by `epsilon`.

    Args:
        pomdp: The model.
        epsilon: Target approximation error, above 0.

    Returns:
        The `resolution` to pass to `POMDP.cover`.

    Raises:
        InputError: If `epsilon` is not a positive finite number.
        LimitError: If the mixing rate is 0, or the POMDP is too large for `mixing_rate`.
    """
    eta = mixing_rate(pomdp) * checks.check_range("epsilon", epsilon) ** 2 / 2
    if eta == 0:
        raise LimitError("the mixing rate of pomdp is 0, so Theorem 5.13 is vacuous at every resolution")
    return max(math.ceil(pomdp.n_states / -math.expm1(-eta)), pomdp.n_states + 1)


def _compute_sensor_observability(sensor: Floats) -> float:
    """Minimize ‖Oᵀd‖₁ subject to Σd = 0 and ‖d‖₁ = 1, which is a linear program for each sign pattern of d."""
    from scipy import sparse
    from scipy.optimize import linprog

    n_states, n_observations = sensor.shape
    sign_patterns = 1 - 2 * (np.arange(1, 2 ** (n_states - 1))[:, None] >> np.arange(n_states) & 1)
    # The variables are |d|, then one upper bound on each entry of |Oᵀd|.
    costs = np.append(np.zeros(n_states), np.ones(n_observations))
    bound_columns = -np.eye(n_observations)
    minimum = 1.0
    for start in range(0, len(sign_patterns), SIGN_PATTERN_BATCH_SIZE):
        batch = sign_patterns[start : start + SIGN_PATTERN_BATCH_SIZE]
        inequality_blocks = [
            np.block([[sensor.T * signs, bound_columns], [-sensor.T * signs, bound_columns]]) for signs in batch
        ]
        equality_blocks = [np.pad([np.ones(n_states), signs], ((0, 0), (0, n_observations))) for signs in batch]
        inequalities: Any = sparse.block_diag([sparse.coo_array(block) for block in inequality_blocks])
        equalities: Any = sparse.block_diag([sparse.coo_array(block) for block in equality_blocks])
        result = linprog(
            np.tile(costs, len(batch)),
            A_ub=inequalities,
            b_ub=np.zeros(inequalities.shape[0]),
            A_eq=equalities,
            b_eq=np.tile([1.0, 0], len(batch)),
        )
        if result.x is None:
            raise LimitError(f"HiGHS did not solve the linear program: {result.message}")
        minimum = min(minimum, float((result.x.reshape(len(batch), -1) * costs).sum(1).min()))
    return minimum
