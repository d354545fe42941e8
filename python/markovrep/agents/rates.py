"""Schedules for the step size and the exploration rate. Time is in the unit of the budget: steps or episodes."""

from dataclasses import dataclass

from markovrep import _core
from markovrep.support import checks

MIN_EXPONENTIAL_RATE = 1e-300


@dataclass(frozen=True)
class Decay:
    """The fields that `Linear` and `Exponential` have in common."""

    start: float
    end: float
    over: int | None = None

    def __post_init__(self) -> None:
        for name in ("start", "end"):
            checks.check_unit_interval(name, getattr(self, name))
        if self.over is not None:
            checks.check_integer("over", self.over)


class Linear(Decay):
    """A rate that is interpolated linearly from `start` to `end`, and then stays at `end`.

    Attributes:
        start: The initial rate, in [0, 1].
        end: The final rate, in [0, 1].
        over: The duration of the change, in the unit of the budget. Defaults to the whole run.
    """


class Exponential(Decay):
    """A rate that is interpolated geometrically from `start` to `end`, and then stays at `end`.

    Attributes:
        start: The initial rate, in (0, 1].
        end: The final rate, in (0, 1].
        over: The duration of the change, in the unit of the budget. Defaults to the whole run.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("start", "end"):
            checks.check_range(name, getattr(self, name), MIN_EXPONENTIAL_RATE, 1, closed=True)


@dataclass(frozen=True)
class PerVisit:
    """The polynomial step size `start / n ** power` for the nth update of a state-action pair. Valid only as `alpha`.

    Attributes:
        power: The exponent, in [0, 1]. Above 0.5 it meets the Robbins-Monro conditions for Q-learning to converge.
        start: The step size of the first update, in [0, 1].
    """

    power: float = 0.7
    start: float = 1.0

    def __post_init__(self) -> None:
        for name in ("power", "start"):
            checks.check_unit_interval(name, getattr(self, name))


Rate = float | Linear | Exponential


def to_core_rate(name: str, rate: Rate | PerVisit, budget: int) -> _core.RateSchedule:
    """Validate `rate`, the value of the parameter `name`, and convert it to the core's schedule."""
    if isinstance(rate, Decay):
        return _core.RateSchedule(rate.start, rate.end, rate.over or budget, isinstance(rate, Exponential), 0)
    if isinstance(rate, PerVisit) and name == "alpha":
        return _core.RateSchedule(rate.start, rate.start, 0, False, rate.power)
    constant = checks.check_unit_interval(name, rate)
    return _core.RateSchedule(constant, constant, 0, False, 0)
