"""A benchmark MDP with its standard settings."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from markovrep.abstraction import potential
from markovrep.domains.grid import Grid
from markovrep.errors import InputError
from markovrep.planning import solve
from markovrep.processes import MDP, Blocks
from markovrep.support import checks
from markovrep.support.arrays import Floats


@dataclass(frozen=True, eq=False)
class Problem:
    """A benchmark MDP with its standard state abstraction, discount factor and time limit.

    Attributes:
        mdp: The ground MDP.
        blocks: The standard partition of its states.
        discount: Discount factor in [0, 1].
        time_limit: The number of steps after which an episode is truncated, if any.
        grid: The layout, if each state is a cell.
        abstract_problem_factory: Builds `abstract`, if the problem has an abstract MDP.
    """

    mdp: MDP
    blocks: Blocks
    discount: float
    time_limit: int | None
    grid: Grid | None = field(default=None, repr=False)
    abstract_problem_factory: Callable[[], Problem] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        checks.check_unit_interval("discount", self.discount)
        if self.time_limit is not None:
            checks.check_integer("time_limit", self.time_limit)

    @cached_property
    def abstract(self) -> Problem:
        """The abstract problem, whose states are the blocks. Raises `InputError` if there is none."""
        if self.abstract_problem_factory is None:
            raise InputError(
                "this problem has no abstract MDP; only rooms(), four_rooms(), eight_rooms() and two_rooms() define one"
            )
        return self.abstract_problem_factory()

    @cached_property
    def potential(self) -> Floats:
        """The shaping potential of each state: the optimal value of its block in `abstract`."""
        solution = solve(self.abstract.mdp, discount=self.abstract.discount, tol=1e-9)
        values = potential(self.mdp, self.blocks, solution)
        values.flags.writeable = False
        return values
