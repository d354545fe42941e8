"""The two-rooms task with doors, as the product of a grid and a task automaton."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from markovrep.domains.grid import ACTION_OFFSETS, Cell, Grid, build_uniform_slip_matrix
from markovrep.domains.problem import Problem
from markovrep.domains.rooms import ABSTRACT_SUCCESS_PROBABILITY, create_abstract_problem
from markovrep.processes import MDP, Blocks
from markovrep.processes.mdp.construction import parse_initial_distribution
from markovrep.symbols import Label

TWO_ROOMS_GRID = Grid.from_layout("""
    #####################
    #gggggg#GGGGG#yyyyyy#
    #gggggg#GGGGG#yyyyyy#
    #gggggg#GGGGG#yyyyyy#
    ####rr####GG####bb###
    #GGGrrGGGGGGGGGGbbGG#
    #GGGGGGGGGGGGGGGGGGG#
    #GGGGGGGGGGGGGGGGGGG#
    #GGGGGGGGGGGGGGGGGGG#
    #GGGGGGGGGGGGGGGGGGG#
    #####################
""")
BLOCK_BY_CELL = dict(zip(TWO_ROOMS_GRID.names, TWO_ROOMS_GRID.cell_labels.tolist(), strict=True))
START_CELL = (16, 6)
ADJACENT_BLOCKS = {"G": "rb", "r": "Gg", "b": "Gy", "g": "r", "y": "b"}
DOOR_AND_ROOM_BLOCKS = {"1": ("r", "g"), "2": ("b", "y")}
ACCEPT_TASK_STATE = "accept"
SINK_TASK_STATE = "sink"
TASK_STATES = ("W1", "E1", "P1", "N1", "W2", "E2", "P2", "N2", ACCEPT_TASK_STATE, SINK_TASK_STATE)
"""The automaton's states. For room 1 or 2: Walk to its door, Enter it, a Person is there, or Nobody is."""


def get_next_task_states(task_state: str, block: str, interacts: bool) -> tuple[str, ...]:
    """Return the equally likely next task states.

    Whether a door is closed, or a person is present, is sampled when it is first observed.
    """
    phase = task_state[0]
    room = task_state[1]
    door_block, room_block = DOOR_AND_ROOM_BLOCKS[room]
    completed_state = "W2" if room == "1" else ACCEPT_TASK_STATE
    if phase == "W":
        return (completed_state, f"E{room}") if block == door_block else (task_state,)
    if phase == "E":
        return (f"P{room}", f"N{room}") if block == room_block else (task_state,)
    return (completed_state if interacts == (phase == "P") else SINK_TASK_STATE,)


def two_rooms(start: Cell = START_CELL) -> Problem:
    """Create the grid level of the two-rooms task.

    The agent must visit each door in turn. If it is open, the agent must enter, and interact if and only if a person
    is there. Completing the task yields reward 1.

    Args:
        start: The initial cell, as (column, row).

    Returns:
        A problem whose states are (cell, task state). Those of its abstract MDP are (block, task state).

    Raises:
        InputError: If `start` is not an open cell.
    """
    TWO_ROOMS_GRID.get_state_index(start)  # validates `start`
    cells = TWO_ROOMS_GRID.names
    actions = tuple(ACTION_OFFSETS)
    successors = TWO_ROOMS_GRID.compute_successors(actions).tolist()
    slip_matrix = build_uniform_slip_matrix(len(actions), 0.04).tolist()

    def list_next_cells(cell: Cell, action: str) -> Iterable[tuple[float, Label]]:
        next_cells = [cells[index] for index in successors[cells.encode_label(cell)]]
        return zip(slip_matrix[actions.index(action)], next_cells, strict=True)

    mdp = _build_task_product(cells.labels, tuple(start), actions, list_next_cells, get_block=BLOCK_BY_CELL.__getitem__)
    blocks = Blocks.from_partition(mdp, lambda state: (BLOCK_BY_CELL[state[0]], state[1]))
    return Problem(mdp, blocks, discount=0.98, time_limit=70, abstract_problem_factory=_build_abstract_two_rooms)


def _build_abstract_two_rooms() -> Problem:
    def list_next_blocks(block: str, action: str) -> list[tuple[float, Label]]:
        if action not in ADJACENT_BLOCKS[block]:
            return [(1.0, block)]
        return [(1 - ABSTRACT_SUCCESS_PROBABILITY, block), (ABSTRACT_SUCCESS_PROBABILITY, action)]

    blocks = tuple(ADJACENT_BLOCKS)
    mdp = _build_task_product(blocks, "G", (*blocks, "interact"), list_next_blocks, get_block=str)
    return create_abstract_problem(mdp)


def _build_task_product(
    locations: Sequence[Label],
    start: Label,
    actions: Sequence[str],
    list_next_locations: Callable[[Any, str], Iterable[tuple[float, Label]]],
    *,
    get_block: Callable[[Any], str],
) -> MDP:
    """Return the MDP on (location, task state). It includes unreachable pairs, because a lower level may visit them."""

    def iter_outcomes(state: tuple[Label, str], action: str) -> Iterable[tuple[float, Label, float]]:
        location, task_state = state
        if task_state in (ACCEPT_TASK_STATE, SINK_TASK_STATE):
            yield 1, state, 0
            return
        for probability, next_location in list_next_locations(location, action):
            next_task_states = get_next_task_states(task_state, get_block(next_location), action == "interact")
            for next_task_state in next_task_states:
                reward = next_task_state == ACCEPT_TASK_STATE
                yield probability / len(next_task_states), (next_location, next_task_state), reward

    uniform = dict.fromkeys(product(locations, TASK_STATES), 1 / (len(locations) * len(TASK_STATES)))
    mdp = MDP.explore(uniform, iter_outcomes, actions, labels={"goal": lambda state: state[1] == ACCEPT_TASK_STATE})
    return replace(mdp, initial=parse_initial_distribution({(start, TASK_STATES[0]): 1}, mdp.names, mdp.n_states))
