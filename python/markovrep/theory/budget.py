"""Limits on computations whose cost can grow exponentially."""

from markovrep.errors import LimitError


class OperationBudget:
    """A counter that is charged before each computation, so that a limit is independent of machine speed."""

    def __init__(self, description: str, limit: int, unit: str) -> None:
        self._remaining = limit
        self._error_message = f"{description} needs more than {limit:,} {unit}; use a shorter horizon or a smaller RDP"

    def consume_units(self, amount: int) -> None:
        """Subtract `amount` from the budget, and raise `LimitError` if that exceeds the limit."""
        self._remaining -= amount
        if self._remaining < 0:
            raise LimitError(self._error_message)
