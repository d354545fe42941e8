"""The five problems on which Abel et al. measure the value loss of options."""

from dataclasses import replace
from itertools import permutations, product
from typing import Any

import numpy as np

from markovrep.domains.grid import ACTION_OFFSETS, MOVE_ACTIONS, Cell, Grid
from markovrep.domains.problem import Problem
from markovrep.errors import InputError
from markovrep.processes import MDP, Blocks
from markovrep.processes.mdp.construction import parse_initial_distribution
from markovrep.processes.mdp.model import assemble_mdp
from markovrep.support import checks

CLASSIC_FOUR_ROOMS_LAYOUTS = {
    9: """
        cccc#dddd
        cccccdddd
        cccc#dddd
        cccc#dddd
        #a###dddd
        aaaa###d#
        aaaa#bbbb
        aaaabbbbb
        aaaa#bbbb
    """,
    11: """
        ccccc#ddddd
        ccccc#ddddd
        ccccccddddd
        ccccc#ddddd
        ccccc#ddddd
        ##a###ddddd
        aaaaa###d##
        aaaaa#bbbbb
        aaaaabbbbbb
        aaaaa#bbbbb
        aaaaa#bbbbb
    """,
}
LAVA_MAZE_LAYOUT = """
    ..G......
    ####L###.
    .........
    .########
    .........
    ####L###.
    .S.......
"""
TAXI_GRID_SIZE = 4
TAXI_START = (1, 1)
PASSENGER_START = (3, 2)
DESTINATION = (2, 3)
ABOARD = "aboard"
LEHMER_MULTIPLIER = 48271
LEHMER_MODULUS = 2**31 - 1


def classic_four_rooms(size: int = 11, *, slip: float = 0.0, goal: Cell | None = None) -> Problem:
    """Create Abel et al.'s Four Rooms, which starts in the bottom-left cell.

    Args:
        size: The side length, 9 or 11.
        slip: The probability that a move is replaced by a perpendicular one. A move into the goal never slips.
        goal: The goal cell, as (column, row). Defaults to the top-right cell.

    Returns:
        A problem whose blocks are the rooms. The goal belongs to its room's block.

    Raises:
        InputError: If `size` or `slip` is out of range, or `goal` is not an open cell.
    """
    if size not in CLASSIC_FOUR_ROOMS_LAYOUTS:
        raise InputError(f"size must be 9 or 11; got {size!r}")
    grid = Grid.from_layout(CLASSIC_FOUR_ROOMS_LAYOUTS[size])
    slip = checks.check_unit_interval("slip", slip)
    goal_mask = np.arange(len(grid.cell_labels)) == grid.get_state_index(goal or (size - 1, 0))
    identity = np.eye(len(MOVE_ACTIONS))
    perpendicular_slips = (1 - slip) * identity + slip / 2 * (np.roll(identity, 1, 1) + np.roll(identity, -1, 1))
    enters_goal = goal_mask[grid.compute_successors(MOVE_ACTIONS)]
    slip_matrix = np.where(enters_goal[..., None], identity, perpendicular_slips)
    mdp = grid.build_mdp(MOVE_ACTIONS, slip_matrix, start=(0, size - 1), goal_mask=goal_mask)
    return Problem(mdp, Blocks.from_labels(grid.cell_labels), discount=0.95, time_limit=75, grid=grid)


def lava_maze() -> Problem:
    """Create a maze with a shortest path of 35 steps, and lava cells that terminate the episode with reward 0.

    Returns:
        A problem in which each block is two rows.
    """
    grid = Grid.from_layout(LAVA_MAZE_LAYOUT)
    mdp = grid.build_mdp(
        MOVE_ACTIONS,
        np.eye(len(MOVE_ACTIONS)),
        start=tuple(grid.positions[grid.cell_labels == "S"][0]),
        goal_mask=grid.cell_labels == "G",
        failure_mask=grid.cell_labels == "L",
    )
    return Problem(mdp, Blocks.from_labels(grid.positions[:, 1] // 2), discount=0.99, time_limit=100, grid=grid)


def taxi() -> Problem:
    """Create the Taxi problem with one passenger on a 4 by 4 grid. Delivery yields reward 1.

    Returns:
        A problem whose states are (the taxi's cell, the passenger's cell or `"aboard"`), and whose blocks are
        `"waiting"`, `"aboard"` and `"delivered"`.
    """
    cells = list(product(range(1, TAXI_GRID_SIZE + 1), repeat=2))

    def list_outcomes(state: tuple[Cell, Any], action: str) -> list[tuple[float, Any, float]]:
        taxi_cell, passenger = state
        if passenger == DESTINATION:
            return [(1, state, 0)]
        if action in MOVE_ACTIONS:
            dx, dy = ACTION_OFFSETS[action]
            next_cell = taxi_cell[0] + dx, taxi_cell[1] - dy
            return [(1, (next_cell if next_cell in cells else taxi_cell, passenger), 0)]
        if action == "pick up" and passenger == taxi_cell:
            passenger = ABOARD
        elif action == "drop off" and passenger == ABOARD:
            passenger = taxi_cell
        return [(1, (taxi_cell, passenger), passenger == DESTINATION)]

    states = list(product(cells, [*cells, ABOARD]))
    mdp = MDP.explore(dict.fromkeys(states, 1 / len(states)), list_outcomes, (*MOVE_ACTIONS, "pick up", "drop off"))
    mdp = replace(mdp, initial=parse_initial_distribution({(TAXI_START, PASSENGER_START): 1}, mdp.names, mdp.n_states))
    block_by_passenger: dict[Any, str] = {ABOARD: ABOARD, DESTINATION: "delivered"}
    blocks = Blocks.from_partition(mdp, lambda state: block_by_passenger.get(state[1], "waiting"))
    return Problem(mdp, blocks, discount=0.99, time_limit=50)


def hanoi(discs: int = 3) -> Problem:
    """Create the Tower of Hanoi. Moving the tower from peg 0 to either other peg yields reward 1.

    Args:
        discs: The number of discs, at most 12.

    Returns:
        A problem whose states list each disc's peg, smallest disc first, and whose actions are (source peg, target
        peg). A state's block is the peg of the largest disc.
    """

    def is_solved(pegs: tuple[int, ...]) -> bool:
        return len(set(pegs)) == 1 and pegs[0] != 0

    def find_top_disc(pegs: tuple[int, ...], peg: int) -> int:
        return pegs.index(peg) if peg in pegs else len(pegs)

    def list_outcomes(pegs: tuple[int, ...], action: tuple[int, int]) -> list[tuple[float, Any, float]]:
        source_peg, target_peg = action
        disc = find_top_disc(pegs, source_peg)
        if is_solved(pegs) or disc >= find_top_disc(pegs, target_peg):
            return [(1, pegs, 0)]
        next_pegs = (*pegs[:disc], target_peg, *pegs[disc + 1 :])
        return [(1, next_pegs, is_solved(next_pegs))]

    initial_state = (0,) * checks.check_integer("discs", discs, 1, 12)
    mdp = MDP.explore(initial_state, list_outcomes, list(permutations(range(3), 2)))
    return Problem(mdp, Blocks.from_partition(mdp, lambda pegs: pegs[-1]), discount=0.95, time_limit=50)


def random_graph(n_states: int = 50, *, seed: int = 1) -> Problem:
    """Create a random MDP with three actions, each with two equally likely successors and a reward in [0, 1).

    Args:
        n_states: The number of states.
        seed: The seed of the Lehmer random number generator, at least 1.

    Returns:
        A continuing problem that starts in state 0. Each block is ten consecutive states.
    """
    n_states = checks.check_integer("n_states", n_states, 1, 10**6)
    generator_state = checks.check_integer("seed", seed, 1, LEHMER_MODULUS - 1)
    samples = []
    for _ in range(9 * n_states):
        generator_state = generator_state * LEHMER_MULTIPLIER % LEHMER_MODULUS
        samples.append(generator_state)
    table = np.array(samples).reshape(-1, 3)  # two successors and a reward for each state and action
    rows = np.arange(2 * len(table)) // 2
    successors = table[:, :2].ravel() % n_states
    rewards = (table[:, 2] % 1000 / 1000).reshape(n_states, 3)
    mdp = assemble_mdp(rows, successors, np.full(len(rows), 0.5), rewards, np.eye(1, n_states)[0])
    return Problem(mdp, Blocks.from_labels(np.arange(n_states) // 10), discount=0.99, time_limit=25)
