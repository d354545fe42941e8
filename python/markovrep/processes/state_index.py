"""The termination sentinel, and the state index of a breadth-first search over a successor function."""

from collections.abc import Hashable

from markovrep.errors import LimitError
from markovrep.support import checks


class _End:
    def __repr__(self) -> str:
        return "END"

    def __reduce__(self) -> str:
        return "END"  # the sentinel is compared by identity, so copying and unpickling must return the singleton


END = _End()
"""The next state of an outcome that terminates the episode."""

END_CODE = -1  # the state index of END


class StateIndex(dict[Hashable, int]):
    """Assigns each state the next index on its first lookup. A loop over `states` also visits those added during it."""

    def __init__(self, max_states: int) -> None:
        super().__init__({END: END_CODE})
        self.max_states = checks.check_integer("max_states", max_states)
        self.states: list[Hashable] = []

    def __missing__(self, state: Hashable) -> int:
        index = len(self.states)
        if index == self.max_states:
            raise LimitError(f"the process has more than max_states={self.max_states:,} states")
        self[state] = index
        self.states.append(state)
        return index
