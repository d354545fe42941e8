"""Learning curves, with confidence intervals over seeds."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from markovrep.support import checks
from markovrep.support.arrays import Floats, Ints, divide_or_default

MEASURES = {
    "value": "value of the greedy policy",
    "return": "return of a training episode",
    "shaped-return": "discounted shaped return",
    "length": "steps in a training episode",
    "terminated": "fraction of episodes that terminate",
    "reward": "cumulative reward",
}
"""The axis label of each measure that a learning curve can show."""


@dataclass(frozen=True, eq=False)
class Curve:
    """A learning curve: one measure at each checkpoint, for one or more seeds.

    Attributes:
        measure: A key of `MEASURES`.
        unit: The unit of `times`: "steps" or "episodes".
        times: The time of each checkpoint.
        samples: The measure, of shape (seeds, checkpoints). It is NaN where no episode finished since the previous
            checkpoint or, for "value", where the policy's return diverges.
        confidence: The confidence level of `lower` and `upper`, in (0, 1).
    """

    measure: str
    unit: str
    times: Ints = field(repr=False)
    samples: Floats = field(repr=False)
    confidence: float = 0.95

    def __post_init__(self) -> None:
        checks.check_range("confidence", self.confidence, 0, 1)

    @staticmethod
    def concatenate_seeds(curves: Sequence[Curve], confidence: float = 0.95) -> Curve:
        """Combine the seeds of several curves.

        Args:
            curves: Curves of one measure, with equal `times`.
            confidence: The confidence level of the result's interval.

        Returns:
            A curve whose `samples` are those of `curves`, stacked in order.
        """
        return replace(curves[0], samples=np.vstack([curve.samples for curve in curves]), confidence=confidence)

    @property
    def mean(self) -> Floats:
        """The mean at each checkpoint over the seeds that have a value; NaN if none has."""
        return divide_or_default(np.nansum(self.samples, 0), np.isfinite(self.samples).sum(0), np.nan)

    @property
    def lower(self) -> Floats:
        """The lower bound of Student's t interval for `mean`; NaN where fewer than two seeds have a value."""
        return self.mean - self._compute_half_width()

    @property
    def upper(self) -> Floats:
        """The upper bound of Student's t interval for `mean`; NaN where fewer than two seeds have a value."""
        return self.mean + self._compute_half_width()

    def first_reaching(self, level: float) -> Floats:
        """Find the first checkpoint at which each seed reaches a threshold.

        Args:
            level: The threshold.

        Returns:
            For each seed, the first of `times` at which the measure is at least `level`, or infinity if there is none.
        """
        times: Floats = np.where(self.samples >= level, self.times, np.inf).min(1)
        return times

    def _compute_half_width(self) -> Floats:
        from scipy.special import stdtrit

        counts = np.isfinite(self.samples).sum(0)
        sum_of_squares = np.nansum((self.samples - self.mean) ** 2, 0)
        standard_error = np.sqrt(divide_or_default(sum_of_squares, counts * (counts - 1), np.nan))
        half_width: Floats = stdtrit(np.maximum(counts - 1.0, 1), (1 + self.confidence) / 2) * standard_error
        return half_width
