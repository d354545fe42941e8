"""Cheese and Mini-hall: mazes with perceptual aliasing."""

from collections.abc import Mapping, Sequence

from markovrep.domains.beliefs import HiddenStateTransition, build_belief_rdp
from markovrep.processes import RDP

CHEESE_OBSERVATIONS = ("NW", "NS", "N", "NS", "NE", "EW", "EW", "EW", "SEW", "SEW", "cheese")
CHEESE_EAST_SUCCESSORS = {0: 1, 1: 2, 2: 3, 3: 4}
CHEESE_SOUTH_SUCCESSORS = {0: 5, 2: 6, 4: 7, 5: 8, 6: 10, 7: 9}

HALL_OBSERVATIONS = (*(f"view {index}" for index in (0, 1, 2, 3, 4, 5, 3, 1, 3, 1, 4, 5)), "goal")
HALL_FORWARD_SUCCESSORS = {2: 6, 4: 0, 5: 9, 10: 12, 11: 7}


def cheese(horizon: int = 6) -> RDP:
    """Create the Cheese maze, in which the agent observes only the adjacent walls, such as `"NW"`.

    The cheese is in cell 10:

        0  1  2  3  4
        5     6     7
        8    10     9

    Reaching it yields reward 1. The next step, like the start of an episode, leads to a uniformly random other cell.

    Args:
        horizon: The number of steps in an episode.

    Returns:
        An RDP whose states are beliefs over the cells.
    """
    successors = {
        "north": {south: north for north, south in CHEESE_SOUTH_SUCCESSORS.items()},
        "south": CHEESE_SOUTH_SUCCESSORS,
        "east": CHEESE_EAST_SUCCESSORS,
        "west": {east: west for west, east in CHEESE_EAST_SUCCESSORS.items()},
    }
    return _build_restarting_maze(successors, CHEESE_OBSERVATIONS, horizon)


def mini_hall(horizon: int = 15) -> RDP:
    """Create the Mini-hall maze, whose three rooms and four headings have only six distinct observations.

    A hidden state is `4 * room + heading`. Reaching the goal, state 12, yields reward 1. The next step, like the start
    of an episode, leads to a uniformly random other state.

    Args:
        horizon: The number of steps in an episode.

    Returns:
        An RDP whose states are beliefs over the hidden states.
    """

    def build_rotation(offset: int) -> dict[int, int]:
        return {4 * room + heading: 4 * room + (heading + offset) % 4 for room in range(3) for heading in range(4)}

    successors = {"forward": HALL_FORWARD_SUCCESSORS, "right": build_rotation(1), "left": build_rotation(-1)}
    return _build_restarting_maze(successors, HALL_OBSERVATIONS, horizon)


def _build_restarting_maze(
    successors: Mapping[str, Mapping[int, int]], observations: Sequence[str], horizon: int
) -> RDP:
    """Build a maze whose last state is the goal. An action has no effect in a state missing from its `successors`."""
    goal = len(observations) - 1

    def apply_action(state: int, action: str) -> HiddenStateTransition:
        if state == goal:
            return range(goal), 0.0
        next_state = successors[action].get(state, state)
        return [next_state], float(next_state == goal)

    return build_belief_rdp(range(goal), apply_action, observations.__getitem__, tuple(successors), horizon)
