"""Decision processes that are Markov of order k."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from markovrep.errors import InputError
from markovrep.processes.process import Outcome
from markovrep.processes.rdp.model import RDP
from markovrep.support import checks
from markovrep.symbols import Label, to_builtin_label

Window = tuple[tuple[Any, Any], ...]


@dataclass(frozen=True, eq=False)
class KMDP:
    """A process whose next observation and reward depend only on the last `k` observations and actions.

    Attributes:
        k: The order, at least 1.
        first: A dict from first observations to their probabilities.
        step: `step(window)` returns tuples `(probability, observation, reward)`. The window is the last `k` pairs
            `(observation, subsequent action)`, oldest first, and is shorter at the start of an episode.
        actions: The action labels.

    Raises:
        InputError: If `k` is not a positive integer or `first` is not a mapping.

    Examples:
        >>> import markovrep as mr
        >>> def list_outcomes(window):
        ...     return [(0.5, observation, float(window[0][0] == window[-1][1])) for observation in "ab"]
        >>> mr.solve(mr.KMDP(2, {"a": 1}, list_outcomes, "ab").to_rdp(), horizon=5).value
        5.0
    """

    k: int
    first: Mapping[Any, float]
    step: Callable[[Window], Iterable[tuple[float, Label, float]]]
    actions: Sequence[Label]

    def __post_init__(self) -> None:
        checks.check_integer("k", self.k)
        if not isinstance(self.first, Mapping):
            raise InputError(f"first must be a dict from observations to probabilities; got {self.first!r}")

    def to_rdp(self, horizon: int | None = None, *, max_states: int = 2_000_000) -> RDP:
        """Build the equivalent RDP (Proposition 5.2).

        Args:
            horizon: The number of actions in an episode. Defaults to infinite.
            max_states: The maximum number of reachable states.

        Returns:
            The RDP, whose states are the last `k - 1` pairs and the observation after them.

        Raises:
            InputError: If `first` or a result of `step` is invalid.
            LimitError: If more than `max_states` states are reachable.
        """

        def list_outcomes(state: tuple[Window, Label], action: Label) -> list[Outcome]:
            previous_pairs, last_observation = state
            window = (*previous_pairs, (last_observation, action))
            next_pairs = window[1:] if len(window) == self.k else window
            outcomes = list(self.step(window))
            if not all(isinstance(outcome, Sequence) and len(outcome) == 3 for outcome in outcomes):
                raise InputError(f"the outcomes of the window {window} must list (probability, observation, reward)")
            return [
                (probability, (next_pairs, to_builtin_label(observation)), observation, reward)
                for probability, observation, reward in outcomes
            ]

        starts = [(probability, ((), observation), observation) for observation, probability in self.first.items()]
        return RDP.explore(starts, list_outcomes, self.actions, horizon, max_states=max_states)
