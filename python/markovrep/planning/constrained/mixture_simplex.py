"""The master problem of column generation, solved in exact arithmetic.

A floating-point solver applies one tolerance to a whole row, so a large coefficient hides the small ones. This problem
has only one row per constraint, so a fraction-free revised simplex method on Python integers is fast enough.
"""

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from markovrep.support.arrays import Floats

SLACK_COLUMN = 0


class MixtureSimplex:
    """Two-phase simplex over convex combinations of return vectors: minimize the slack, then maximize the value.

    A return vector is the value followed by one return per constraint. Constraint k is
    `return[k] + slack * slack_weights[k] >= limits[k]`. The columns are the slack, one surplus variable per
    constraint, and the return vectors. The last row makes the weights sum to 1.
    """

    def __init__(self, limits: Floats, slack_weights: Floats, initial_returns: Floats) -> None:
        self._limits = list(map(Fraction, limits))
        row_count = len(limits) + 1
        identity = np.eye(row_count, dtype=np.int64).astype(object)
        # Each column is scaled to integers by its denominator, and starts with its objective coefficient.
        self._columns = np.zeros((0, row_count + 1), object)
        self._denominators: list[int] = []
        self._append_column(map(Fraction, [0, *-slack_weights, 0]))
        for row in identity[:-1]:
            self._append_column(map(Fraction, [0, *row]))
        self._basis = list(range(1, row_count + 1))
        # The inverse of the basis matrix is `_adjugate / _determinant`.
        self._adjugate = identity
        self._determinant = 1
        self._append_returns(initial_returns)
        self._pivot_basis(row_count, row_count - 1)
        surpluses = [
            Fraction(row[-1]) / Fraction(weight) for row, weight in zip(self._adjugate, slack_weights, strict=False)
        ]
        if min(surpluses, default=0) < 0:
            self._pivot_basis(SLACK_COLUMN, surpluses.index(min(surpluses)))

    @property
    def is_feasible(self) -> bool:
        return SLACK_COLUMN not in self._basis

    def add_returns(self, returns: Floats) -> float:
        """Add a return vector, reoptimize, and return the vector's reduced cost before it was added."""
        self._append_returns(returns)
        reduced_cost = float(self._compute_reduced_costs()[-1] / (self._determinant * self._denominators[-1]))
        is_degenerate = False
        while True:
            costs = self._compute_reduced_costs()
            candidates = np.flatnonzero(costs > 0).tolist()
            if not candidates:
                return reduced_cost
            # Bland's rule prevents cycling. Dantzig's rule needs fewer pivots, and is safe after a nondegenerate one.
            if is_degenerate:
                column = candidates[0]
            else:
                column = max(candidates, key=lambda index: costs[index] // self._denominators[index])
            direction = self._adjugate @ self._columns[column, 1:]
            # Ratio test. Ties go to the lowest column index, so the slack leaves the basis as soon as it is 0.
            step, _, row = min(
                (Fraction(self._adjugate[row, -1], entry), self._basis[row], row)
                for row, entry in enumerate(direction)
                if entry > 0
            )
            is_degenerate = step == 0
            self._pivot_basis(column, row)

    def compute_solution(self) -> tuple[float, Floats]:
        """Return the slack, and the weight of each return vector."""
        variables = np.zeros(len(self._columns))
        for column, numerator in zip(self._basis, self._adjugate[:, -1], strict=True):
            if not 0 < column < len(self._basis):
                variables[column] = numerator * self._denominators[column] / self._determinant
        return float(variables[SLACK_COLUMN]), variables[len(self._basis) :]

    def compute_multipliers(self) -> Floats:
        return np.array(self._compute_duals()[:-1] / self._determinant, np.float64)

    def _append_returns(self, returns: Floats) -> None:
        value, *constraint_returns = map(Fraction, returns)
        violations = (limit - result for limit, result in zip(self._limits, constraint_returns, strict=True))
        self._append_column([value, *violations, Fraction(1)])

    def _append_column(self, entries: Iterable[Fraction]) -> None:
        fractions = list(entries)
        denominator = math.lcm(*(entry.denominator for entry in fractions))
        self._denominators.append(denominator)
        self._columns = np.vstack([self._columns, np.array([int(entry * denominator) for entry in fractions], object)])

    def _compute_duals(self) -> np.ndarray:
        """Return the dual variables times `_determinant`."""
        if self.is_feasible:
            return np.asarray(self._columns[self._basis, 0] @ self._adjugate)
        return np.asarray(-self._denominators[SLACK_COLUMN] * self._adjugate[self._basis.index(SLACK_COLUMN)])

    def _compute_reduced_costs(self) -> np.ndarray:
        """Return the reduced costs times `_determinant` and each column's denominator."""
        objective = self._columns[:, 0] * (self._determinant if self.is_feasible else 0)
        costs: np.ndarray = objective - self._columns[:, 1:] @ self._compute_duals()
        costs[SLACK_COLUMN] = 0  # the slack never re-enters the basis
        return costs

    def _pivot_basis(self, column: int, row: int) -> None:
        direction = self._adjugate @ self._columns[column, 1:]
        pivot_row = self._adjugate[row]
        adjugate = (self._adjugate * direction[row] - np.outer(direction, pivot_row)) // self._determinant
        adjugate[row] = pivot_row
        self._adjugate = adjugate if direction[row] > 0 else -adjugate
        self._determinant = abs(direction[row])
        self._basis[row] = column
