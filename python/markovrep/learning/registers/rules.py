"""The result of the register search."""

from dataclasses import dataclass

from markovrep.support.arrays import Ints


@dataclass(frozen=True, eq=False)
class RegisterRules:
    """The update rules of each memory register.

    Attributes:
        conditions_on_observation: Whether the state includes the last observation.
        may_condition_on_observation: Whether the state limit would allow it to.
        log_posterior_gap: The deficit against the best rules found, in nats.
        bin_counts: The number of steps in each reward bin. Rules identify a bin by its rank under these counts.
    """

    registers: list[list[list[int]]]
    conditions_on_observation: bool
    may_condition_on_observation: bool
    log_posterior_gap: float
    bin_counts: Ints
