"""The planning objective: a horizon and a discount factor."""

import math
from dataclasses import dataclass

import numpy as np

from markovrep.errors import InputError
from markovrep.processes import MDP, RDP
from markovrep.processes.mdp.model import validate_exploration_depth
from markovrep.processes.process import check_horizon, resolve_horizon
from markovrep.support import checks
from markovrep.support.arrays import Floats

MAX_TAIL_WEIGHT = 1e-4  # fraction of the total discount weight beyond the effective horizon


@dataclass(frozen=True)
class Objective:
    """The sum of rewards over `horizon` steps, with step t weighted by `discount ** t`.

    Attributes:
        horizon: Number of steps, or None for an infinite horizon.
        discount: Discount factor in [0, 1].
    """

    horizon: int | None
    discount: float = 1.0

    @classmethod
    def from_arguments(cls, horizon: int | None, discount: float | None) -> Objective:
        """Validate the arguments. At least one is required, and `discount` defaults to 1."""
        horizon = check_horizon(horizon)
        if horizon is None and discount is None:
            raise InputError(
                "a horizon or a discount is required; pass discount=1 for the total reward until termination"
            )
        return cls(horizon, 1.0 if discount is None else checks.check_unit_interval("discount", discount))

    @classmethod
    def from_max_episode_length(cls, max_length: int, horizon: int | None, discount: float | None) -> Objective:
        """Validate the arguments. `horizon` defaults to `max_length` unless `discount` is below 1."""
        if horizon is None and discount in (None, 1):
            horizon = max_length
        return cls.from_arguments(horizon, discount)

    @property
    def has_horizon(self) -> bool:
        return self.horizon is not None

    @property
    def is_total_reward(self) -> bool:
        return self.horizon is None and self.discount == 1

    @property
    def effective_horizon(self) -> int:
        """The horizon or, if it is infinite, the first step t at which `discount ** t` < `MAX_TAIL_WEIGHT`."""
        return self.horizon or 1 + int(math.log(MAX_TAIL_WEIGHT) / math.log(max(self.discount, 1e-300)))

    @property
    def total_weight(self) -> float:
        """The sum of `discount ** t` over the horizon."""
        return _sum_geometric_series(self.discount, self.horizon or math.inf)

    def compute_step_weights(self, survival: Floats) -> Floats:
        """Return the weights of the first `len(survival)` steps, where `survival[t]` is P(episode reaches step t).

        If the horizon is longer, survival is extrapolated geometrically from the second half of these steps, and the
        weight of the remaining steps is distributed over that half.
        """
        n_steps = len(survival)
        half = n_steps // 2
        weights = np.cumprod(np.append(1.0, np.full(n_steps - 1, self.discount)))
        last_weight = weights[-1] * survival[-1]
        if n_steps != self.horizon and last_weight > 0:
            survival_rate = min(1.0, survival[-1] / survival[half]) ** (1 / max(n_steps - 1 - half, 1))
            decay = self.discount * survival_rate
            tail_weight = last_weight * decay * _sum_geometric_series(decay, (self.horizon or math.inf) - n_steps)
            weights[half:] *= 1 + tail_weight / (weights * survival)[half:].sum()
        return weights

    def __str__(self) -> str:
        text = "return"
        if self.horizon is not None:
            text += " over 1 step" if self.horizon == 1 else f" over {self.horizon:,} steps"
        if self.discount != 1:
            text += f" at discount {self.discount:g}"
        return text


def _sum_geometric_series(ratio: float, n_terms: float) -> float:
    return float(n_terms if ratio > 1 - 1e-14 else (1 - ratio**n_terms) / (1 - ratio))


def resolve_problem(
    process: MDP | RDP, horizon: int | None, discount: float | None, *, has_target: bool = False
) -> tuple[MDP, Objective]:
    """Return `process` as an MDP, and the validated objective. An RDP's horizon is the default and the maximum."""
    if isinstance(process, MDP):
        if discount is None:
            discount = 1 if has_target else process.discount
        objective = Objective.from_arguments(horizon, discount)
        validate_exploration_depth(process, objective.horizon)
        return process, objective
    if not isinstance(process, RDP):
        raise InputError(f"expected an MDP, an RDP or a POMDP; got {type(process).__name__}")
    horizon = resolve_horizon(process.horizon, horizon)
    return resolve_problem(process.to_mdp(), horizon, discount, has_target=has_target)
