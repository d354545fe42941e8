"""Benchmark problems with exactly known optimal values, and their behavior policies."""

from collections.abc import Callable, Mapping
from functools import partial
from types import MappingProxyType

from markovrep.domains.cookies import cookie, cookie_logger
from markovrep.domains.corridors import corridor, t_maze, t_maze_logger
from markovrep.domains.doors import two_rooms
from markovrep.domains.grid import Grid
from markovrep.domains.mazes import cheese, mini_hall
from markovrep.domains.option_benchmarks import classic_four_rooms, hanoi, lava_maze, random_graph, taxi
from markovrep.domains.parity import parity_bandit, parity_bandit_logger
from markovrep.domains.pomdps import combination_lock, cookie_pomdp, p1, p1_approximation, p3, tiger
from markovrep.domains.problem import Problem
from markovrep.domains.random_rdps import random_rdp
from markovrep.domains.robot import robot_to_grid
from markovrep.domains.rooms import ABSTRACT_TIME_LIMIT, eight_rooms, four_rooms, room_layout, rooms
from markovrep.processes import RDP

DOMAINS: Mapping[str, Callable[[], RDP]] = MappingProxyType(
    {
        "corridor": corridor,
        "t-maze": t_maze,
        "noisy-t-maze": partial(t_maze, noise=2),
        "cookie": cookie,
        "cheese": cheese,
        "mini-hall": mini_hall,
        "parity-bandit": parity_bandit,
        "random": random_rdp,
        "random-layered": partial(random_rdp, layered=True),
    }
)
"""A factory for each RDP domain at its default size, by name."""

PROBLEMS: Mapping[str, tuple[Callable[[], Problem], int]] = MappingProxyType(
    {
        "FourRooms": (four_rooms, 50),
        "FourRoomsAbstract": (lambda: four_rooms().abstract, ABSTRACT_TIME_LIMIT),
        "EightRooms": (eight_rooms, 70),
        "EightRoomsAbstract": (lambda: eight_rooms().abstract, ABSTRACT_TIME_LIMIT),
        "EightRoomsOneFault": (lambda: eight_rooms(faults=1).abstract, ABSTRACT_TIME_LIMIT),
        "EightRoomsTwoFaults": (lambda: eight_rooms(faults=2).abstract, ABSTRACT_TIME_LIMIT),
        "ClassicFourRooms": (classic_four_rooms, 75),
        "LavaMaze": (lava_maze, 100),
        "Taxi": (taxi, 50),
        "Hanoi": (hanoi, 50),
        "RandomGraph": (random_graph, 25),
        "TwoRooms": (two_rooms, 70),
        "TwoRoomsAbstract": (lambda: two_rooms().abstract, ABSTRACT_TIME_LIMIT),
    }
)
"""The factory and time limit of each Gymnasium environment, so that registration need not build its MDP."""

__all__ = [
    "DOMAINS",
    "PROBLEMS",
    "Grid",
    "Problem",
    "cheese",
    "classic_four_rooms",
    "combination_lock",
    "cookie",
    "cookie_logger",
    "cookie_pomdp",
    "corridor",
    "eight_rooms",
    "four_rooms",
    "hanoi",
    "lava_maze",
    "mini_hall",
    "p1",
    "p1_approximation",
    "p3",
    "parity_bandit",
    "parity_bandit_logger",
    "random_graph",
    "random_rdp",
    "robot_to_grid",
    "room_layout",
    "rooms",
    "t_maze",
    "t_maze_logger",
    "taxi",
    "tiger",
    "two_rooms",
]
