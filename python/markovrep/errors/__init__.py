"""The exceptions that markovrep raises. Each is a `ValueError`."""


class MarkovrepError(ValueError):
    """Base class of every markovrep error."""


class InputError(MarkovrepError):
    """A dataset, file or argument is invalid. The message names the location and the cause."""


class LimitError(MarkovrepError):
    """The computation exceeds a documented limit on size or accuracy."""


class StateBoundError(LimitError):
    """The automaton exceeded the given bound on its number of states. This is AdaCT-H-A's `Failure` result."""


class InfeasibleError(MarkovrepError):
    """No policy satisfies the constraints.

    Args:
        message: The error message.
        failing: The conflicting constraints, stored as the attribute `failing`. `solve_constrained` reports indices.
    """

    def __init__(self, message: str, failing: tuple[object, ...] = ()) -> None:
        super().__init__(message)
        self.failing = failing
