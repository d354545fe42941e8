"""Gridworlds of rooms joined by doorways, with abstract MDPs that have one state per room."""

from collections.abc import Iterable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from markovrep.abstraction.boundaries import EntrySets
from markovrep.domains.grid import ACTION_OFFSETS, MOVE_ACTIONS, Cell, Grid, build_uniform_slip_matrix
from markovrep.domains.problem import Problem
from markovrep.processes import MDP, Blocks
from markovrep.processes.mdp.model import assemble_mdp
from markovrep.processes.mdp.name_table import NameTable
from markovrep.support import checks
from markovrep.support.arrays import Bools, Ints, sum_by_group
from markovrep.symbols import Label

FOUR_ROOMS_LAYOUT = """
    ###########
    #gggg#yyyy#
    #gggggyyyy#
    #gggg#yyyy#
    #gggg#yyyy#
    ##g###yyyy#
    #rrrr###b##
    #rrrrbbbbb#
    #rrrr#bbbb#
    #rrrr#bbbb#
    ###########
"""
EIGHT_ROOMS_LAYOUT = """
    #########################
    #gggg#bbbb######ooooo####
    #gggggbbbb#pppppooooo####
    #gggg#bbbb#pppp#ooooo####
    #gggg#bbbb#pppp#ooooo####
    ###r#######pppp#o########
    #rrrr#yyyy#pppp#BBBBB#GG#
    #rrrrryyyy#ppppBBBBBBBGG#
    #rrrr#yyyyypppp#BBBBB####
    #rrrr#yyyy######BBBBB####
    #########################
"""
FALSE_DOORS = (("p", "G"), ("b", "p"))
ABSTRACT_SUCCESS_PROBABILITY = 0.9
ABSTRACT_DISCOUNT = 0.9
ABSTRACT_TIME_LIMIT = 30
MAX_ABSTRACT_STATES = 4000
MAX_CELL_COUNT = 10**8


def rooms(
    layout: str | ArrayLike,
    *,
    goal: Label,
    start: Cell | None = None,
    noise: float = 0.04,
    moves_only: bool = False,
    discount: float = 0.98,
    time_limit: int | None = None,
    false_doors: Iterable[tuple[Label, Label]] = (),
) -> Problem:
    """Create a gridworld in which entering the goal yields reward 1 and terminates the episode.

    Args:
        layout: Lines of text or an integer array, as in `Grid.from_layout`. Each open cell's symbol is its block.
        goal: A block label; or a cell, which becomes a new block. That block's label is `"goal"` in a text layout,
            and the largest label plus 1 in an integer layout.
        start: The initial cell. Defaults to uniform over the cells outside the goal.
        noise: The probability that an action is replaced by a uniformly random one.
        moves_only: Whether the actions are only left, up, right and down, without interact and wait.
        discount: The discount factor.
        time_limit: The number of steps after which an episode is truncated, if any.
        false_doors: Additional pairs of blocks that are adjacent in the abstract MDP.

    Returns:
        A problem whose states are (column, row), counted from 0 at the top left.

    Raises:
        InputError: If `layout` is invalid, or does not contain a given block or open cell.

    Examples:
        >>> import markovrep as mr
        >>> problem = mr.domains.rooms(["aabG"], goal="G", start=(0, 0), noise=0)
        >>> round(mr.solve(problem.mdp, discount=0.5).value, 4)
        0.25
    """
    grid = Grid.from_layout(layout)
    actions = MOVE_ACTIONS if moves_only else tuple(ACTION_OFFSETS)
    slip_matrix = build_uniform_slip_matrix(len(actions), checks.check_unit_interval("noise", noise))
    labels = grid.cell_labels
    if isinstance(goal, tuple):
        # A goal's block has potential 0, so shaping would penalize entering a room that is in the same block.
        is_goal = np.arange(len(labels)) == grid.get_state_index(goal)
        goal = "goal" if labels.dtype.kind == "U" else int(labels.max()) + 1
        labels = np.where(is_goal, goal, labels)
    blocks = Blocks.from_labels(labels)
    mdp = grid.build_mdp(actions, slip_matrix, start=start, goal_mask=blocks.codes == blocks.code(goal))
    false_door_codes = [(blocks.code(first), blocks.code(second)) for first, second in false_doors]
    return Problem(
        mdp,
        blocks,
        discount=discount,
        time_limit=time_limit,
        grid=grid,
        abstract_problem_factory=partial(_build_abstract_rooms, mdp, blocks, false_door_codes),
    )


def four_rooms(*, noise: float = 0.04, moves_only: bool = False) -> Problem:
    """Create the 4-rooms problem of Cipollone's thesis.

    Args:
        noise: The probability that an action is replaced by a uniformly random one.
        moves_only: Whether to omit the actions interact and wait.

    Returns:
        A problem with 68 states and a time limit of 50.
    """
    return rooms(FOUR_ROOMS_LAYOUT, start=(1, 9), goal="y", noise=noise, moves_only=moves_only, time_limit=50)


def eight_rooms(*, faults: int = 0, noise: float = 0.04, moves_only: bool = False) -> Problem:
    """Create the 8-rooms problem of Cipollone's thesis.

    Args:
        faults: The number of false doors in the abstract MDP. The first joins blocks p and G, the second b and p.
        noise: The probability that an action is replaced by a uniformly random one.
        moves_only: Whether to omit the actions interact and wait.

    Returns:
        A problem with 144 states and a time limit of 70.
    """
    return rooms(
        EIGHT_ROOMS_LAYOUT,
        start=(2, 3),
        goal="G",
        noise=noise,
        moves_only=moves_only,
        time_limit=70,
        false_doors=FALSE_DOORS[: checks.check_integer("faults", faults, 0, len(FALSE_DOORS))],
    )


def room_layout(rows: int, columns: int, side: int, *, door: int = 1, seed: int = 0) -> Ints:
    """Generate a layout of square rooms for `rooms`, with one doorway between each two adjacent rooms.

    Args:
        rows: The number of rows of rooms.
        columns: The number of columns of rooms.
        side: The side length of a room, in cells.
        door: The width of a doorway, in cells.
        seed: The random seed for the positions of the doorways.

    Returns:
        A two-dimensional array of room indices, in row-major order, with -1 for walls.
    """
    rows = checks.check_integer("rows", rows)
    columns = checks.check_integer("columns", columns)
    side = checks.check_integer("side", side)
    checks.check_integer("the number of cells", rows * columns * side**2, 1, MAX_CELL_COUNT)
    door = checks.check_integer("door", door, 1, side)
    rng = np.random.default_rng(checks.check_seed(seed))
    layout = np.full((rows, side + 1, columns, side + 1), -1)
    layout[:, :side, :, :side] = np.arange(rows * columns).reshape(rows, 1, columns, 1)
    for room, (row, column) in enumerate(np.ndindex(rows, columns)):
        east_offset, south_offset = rng.integers(side - door + 1, size=2)
        layout[row, east_offset : east_offset + door, column, side] = room
        layout[row, side, column, south_offset : south_offset + door] = room
    return layout.reshape(rows * (side + 1), -1)[:-1, :-1]


def create_abstract_problem(mdp: MDP) -> Problem:
    return Problem(mdp, Blocks.from_labels(mdp.states), discount=ABSTRACT_DISCOUNT, time_limit=ABSTRACT_TIME_LIMIT)


def _build_abstract_rooms(mdp: MDP, blocks: Blocks, false_doors: list[tuple[int, int]]) -> Problem:
    """Build the abstract problem in which action k attempts to enter block k, and has no effect unless adjacent."""
    n_blocks = checks.check_integer("the number of blocks in an abstract MDP", len(blocks), 1, MAX_ABSTRACT_STATES)
    entries = EntrySets.from_blocks(mdp, blocks)
    goal_mask: Bools = np.bincount(blocks.codes, mdp.labels["goal"]) > 0
    success_probabilities = np.zeros((n_blocks, n_blocks))
    success_probabilities[entries.sources, entries.targets] = ABSTRACT_SUCCESS_PROBABILITY
    for first, second in false_doors:
        success_probabilities[first, second] = success_probabilities[second, first] = ABSTRACT_SUCCESS_PROBABILITY
    success_probabilities[goal_mask] = 0
    all_rows = np.arange(n_blocks * n_blocks)
    adjacent_rows = np.flatnonzero(success_probabilities)
    abstract_mdp = assemble_mdp(
        np.append(all_rows, adjacent_rows),
        np.append(all_rows // n_blocks, adjacent_rows % n_blocks),
        np.append(1 - success_probabilities, success_probabilities.flat[adjacent_rows]),
        success_probabilities * goal_mask,
        sum_by_group(blocks.codes, mdp.initial, n_blocks),
        names=NameTable(blocks.labels, blocks.labels, {"goal": goal_mask}),
    )
    return create_abstract_problem(abstract_mdp)
