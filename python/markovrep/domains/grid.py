"""Gridworld layouts and their MDPs."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from markovrep.errors import InputError
from markovrep.processes import MDP
from markovrep.processes.mdp.construction import parse_initial_distribution
from markovrep.processes.mdp.model import assemble_mdp
from markovrep.processes.mdp.name_table import NameTable
from markovrep.support import checks
from markovrep.support.arrays import Array, Bools, Floats, Ints
from markovrep.symbols import Alphabet

WALL_SYMBOL = "#"
ACTION_OFFSETS = {"left": (-1, 0), "up": (0, -1), "right": (1, 0), "down": (0, 1), "interact": (0, 0), "wait": (0, 0)}
MOVE_ACTIONS = tuple(ACTION_OFFSETS)[:4]

Cell = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Grid:
    """A rectangular gridworld layout. A cell is (column, row), counted from 0 at the top left.

    Attributes:
        cells: `cells[row, column]` is the state index of that cell, or -1 for a wall.
        cell_labels: The layout's character or integer for each state.
    """

    cells: Ints
    cell_labels: Array

    @staticmethod
    def from_layout(layout: str | ArrayLike) -> Grid:
        """Parse a layout.

        Args:
            layout: Lines of text, in which `#` is a wall; or a two-dimensional integer array, in which a negative
                entry is a wall.

        Returns:
            The grid, with its open cells indexed in row-major order.

        Raises:
            InputError: If `layout` is not rectangular, has another type, or has only walls.
        """
        if isinstance(layout, list | tuple) and layout and all(isinstance(row, str) for row in layout):
            layout = "\n".join(map(str, layout))
        if isinstance(layout, str):
            rows = [line.strip() for line in layout.splitlines() if line.strip()]
            for index, row in enumerate(rows):
                if len(row) != len(rows[0]):
                    raise InputError(f"row {index} of layout has {len(row)} cells, but row 0 has {len(rows[0])}")
            layout = [list(row) for row in rows]
        labels = checks.check_array("layout", layout)
        if labels.ndim != 2 or labels.dtype.kind not in "iuU":
            raise InputError(
                "layout must be lines of text or a two-dimensional integer array; "
                f"got shape {labels.shape} and dtype {labels.dtype}"
            )
        is_open = labels != WALL_SYMBOL if labels.dtype.kind == "U" else labels >= 0
        if not is_open.any():
            raise InputError("layout must have an open cell; got only walls")
        return Grid(np.where(is_open, is_open.cumsum().reshape(is_open.shape) - 1, -1), labels[is_open])

    @cached_property
    def positions(self) -> Ints:
        """The (S, 2) column and row of each state."""
        return np.argwhere(self.cells >= 0)[:, ::-1]

    @cached_property
    def names(self) -> Alphabet:
        """The name of each state, which is its (column, row)."""
        return Alphabet(tuple(zip(*self.positions.T.tolist(), strict=True)))

    def get_state_index(self, cell: Cell) -> int:
        """Return the state index of `cell`.

        Args:
            cell: (column, row).

        Raises:
            InputError: If `cell` is a wall or is outside the grid.
        """
        position = np.asarray(cell)
        is_in_bounds = (
            position.shape == (2,)
            and position.dtype.kind in "iu"
            and ((position >= 0) & (position < self.cells.shape[::-1])).all()
        )
        if not is_in_bounds or self.cells[cell[1], cell[0]] < 0:
            raise InputError(f"{cell!r} is not an open cell (column, row) of the grid, counted from 0 at the top left")
        return int(self.cells[cell[1], cell[0]])

    def compute_successors(self, actions: Iterable[str]) -> Ints:
        """Compute the deterministic transitions. A move into a wall or off the grid leaves the state unchanged.

        Args:
            actions: Any of `"left"`, `"up"`, `"right"`, `"down"`, `"interact"` and `"wait"`.

        Returns:
            The (S, A) next state indices.
        """
        padded_cells = np.pad(self.cells, 1, constant_values=-1)
        columns, rows = self.positions.T + 1
        offsets = [ACTION_OFFSETS[action] for action in actions]
        successors = np.stack([padded_cells[rows + dy, columns + dx] for dx, dy in offsets], 1)
        return np.where(successors < 0, np.arange(len(successors))[:, None], successors)

    def build_mdp(
        self,
        actions: tuple[str, ...],
        slip_matrix: Floats,
        *,
        start: Cell | None,
        goal_mask: Bools,
        failure_mask: Bools | bool = False,
    ) -> MDP:
        """Build the goal MDP of this grid.

        Args:
            actions: The action names, as in `compute_successors`.
            slip_matrix: (A, A) or (S, A, A). `slip_matrix[..., a, b]` is the probability that action b is executed
                when action a is selected.
            start: The initial cell. If `None`, the initial distribution is uniform over the non-terminal states.
            goal_mask: The terminal states that yield reward 1 on entry.
            failure_mask: The terminal states that yield reward 0.

        Returns:
            The MDP, with `goal_mask` as its label `"goal"`.

        Raises:
            InputError: If every state is terminal, or `start` is not an open cell.
        """
        n_states = len(self.cell_labels)
        is_terminal = goal_mask | failure_mask
        if is_terminal.all():
            raise InputError("every cell of the layout is terminal; at least one must be non-terminal")
        successors = np.where(is_terminal[:, None], np.arange(n_states)[:, None], self.compute_successors(actions))
        probabilities = np.broadcast_to(slip_matrix, (n_states, len(actions), len(actions)))
        rewards = np.einsum("sab,sb->sa", probabilities, goal_mask[successors] & ~is_terminal[:, None])
        if start is None:
            initial = ~is_terminal / (~is_terminal).sum()
        else:
            initial = parse_initial_distribution(self.get_state_index(start), NameTable(), n_states)
        states, selected_actions, executed_actions = np.nonzero(probabilities)
        return assemble_mdp(
            states * len(actions) + selected_actions,
            successors[states, executed_actions],
            probabilities[states, selected_actions, executed_actions],
            rewards,
            initial,
            names=NameTable(self.names, Alphabet(actions), {"goal": goal_mask}),
        )


def build_uniform_slip_matrix(n_actions: int, noise: float) -> Floats:
    """Return the slip matrix that replaces an action by a uniformly random one with probability `noise`."""
    slip_matrix: Floats = (1 - noise) * np.eye(n_actions) + noise / n_actions
    return slip_matrix
