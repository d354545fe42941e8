"""The Corridor and T-maze domains, which require one bit of memory."""

import math

from markovrep.domains.behavior_policies import build_uniform_policy, require_domain
from markovrep.processes import END, RDP
from markovrep.processes.process import Outcome
from markovrep.support import checks
from markovrep.support.arrays import Floats

ROWS = ("top", "bottom")
GOALS = ("north", "south")
T_MAZE_ACTIONS = (*GOALS, "east", "west")
MAX_CORRIDOR_LENGTH = 100_000
MAX_OUTCOME_COUNT = 1_000_000


def corridor(length: int = 5, top_probability: float = 1.0) -> RDP:
    """Create the Corridor domain, a grid of two rows with an enemy in each column.

    Each action selects the row of the next column, and yields reward 1 if the enemy is not there. Each encounter swaps
    the enemy's probabilities for the two rows.

    Args:
        length: The number of columns, which is also the horizon.
        top_probability: The probability that the enemy is in the top row, before any encounter.

    Returns:
        An RDP whose observations are `(row, column, "enemy" or "clear")`.
    """
    length = checks.check_integer("length", length, 1, MAX_CORRIDOR_LENGTH)
    top_probability = checks.check_unit_interval("top_probability", top_probability)

    def list_outcomes(state: tuple[int, bool], row: str) -> list[Outcome]:
        column, is_swapped = state
        enemy_probability = top_probability if (row == "top") != is_swapped else 1 - top_probability
        return [
            (enemy_probability, (column + 1, not is_swapped), (row, column + 1, "enemy"), 0.0),
            (1 - enemy_probability, (column + 1, is_swapped), (row, column + 1, "clear"), 1.0),
        ]

    return RDP.explore([(0.5, (0, False), (row, 0, "clear")) for row in ROWS], list_outcomes, ROWS, length)


def t_maze(
    length: int = 4,
    noise: int = 1,
    *,
    horizon: int | None = None,
    win: float = 4.0,
    loss: float = -1.0,
    bump: float = -1.0,
) -> RDP:
    """Create the T-maze, in which the first cell's observation tells whether the goal is north or south of a junction.

    A turn at the junction terminates the episode.

    Args:
        length: The number of moves east from the first cell to the junction.
        noise: The number of corridor observations. Each cell in between emits one uniformly at random.
        horizon: The maximum number of steps. Defaults to `length + 1`, the length of the shortest path.
        win: The reward for turning toward the goal.
        loss: The reward for turning away from it.
        bump: The reward for moving into a wall.

    Returns:
        An RDP whose states are (goal, distance to the junction).

    Examples:
        >>> import markovrep as mr
        >>> mr.solve(mr.domains.t_maze(length=10)).value
        4.0
    """
    length = checks.check_integer("length", length, 1, MAX_CORRIDOR_LENGTH)
    noise = checks.check_integer("noise", noise, 1, MAX_OUTCOME_COUNT // length)
    win = checks.check_range("win", win, -math.inf)
    loss = checks.check_range("loss", loss, -math.inf)
    bump = checks.check_range("bump", bump, -math.inf)
    corridor_observations = ["corridor"] if noise == 1 else [f"corridor {index}" for index in range(noise)]

    def list_observations(goal: str, distance: int) -> list[str]:
        if distance == length:
            return [f"goal {goal}"]
        return corridor_observations if distance > 0 else ["junction"]

    def list_outcomes(state: tuple[str, int], action: str) -> list[Outcome]:
        goal, distance = state
        if distance == 0 and action in GOALS:
            return [(1.0, END, "exit", win if action == goal else loss)]
        offset = {"west": 1, "east": -1}.get(action, 0)
        next_distance = min(max(distance + offset, 0), length)
        reward = bump if next_distance == distance else 0.0
        observations = list_observations(goal, next_distance)
        return [(1 / len(observations), (goal, next_distance), observation, reward) for observation in observations]

    initial_outcomes = [(0.5, (goal, length), f"goal {goal}") for goal in GOALS]
    return RDP.explore(initial_outcomes, list_outcomes, T_MAZE_ACTIONS, length + 1 if horizon is None else horizon)


def t_maze_logger(rdp: RDP) -> Floats:
    """Create the behavior policy that moves east to the junction, then turns north or south uniformly at random.

    Args:
        rdp: An RDP from `t_maze`.

    Returns:
        The (S, A) action probabilities.

    Raises:
        InputError: If `rdp` is from another domain.
    """
    require_domain(rdp, "t_maze", T_MAZE_ACTIONS, lambda state: len(state) == 2 and state[0] in GOALS)
    return build_uniform_policy(rdp, lambda state: GOALS if state[1] == 0 else ["east"])
