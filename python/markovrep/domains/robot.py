"""The kinematics of a wheeled robot: the continuous level of the two-rooms task."""

import math
from typing import Any, NamedTuple

from markovrep.domains.doors import BLOCK_BY_CELL, START_CELL, TASK_STATES
from markovrep.domains.grid import Cell

CONTROLS = {
    "left": (40, 0),
    "accelerate": (0, 1),
    "right": (-40, 0),
    "brake": (0, -1),
    "interact": (0, 0),
    "wait": (0, 0),
}
"""Each control's change of heading, in degrees, and of speed level."""
SPEED_PER_LEVEL = 0.2  # cells per step
MAX_SPEED_LEVEL = 3
NOISE = 0.03
DISCOUNT = 0.99
TIME_LIMIT = 200


class Pose(NamedTuple):
    x: float = START_CELL[0]
    y: float = START_CELL[1]
    heading: int = 90
    speed_level: int = 0

    @property
    def cell(self) -> Cell:
        return round(self.x), round(self.y)

    def apply_control(self, control: str) -> Pose:
        """Apply `control`, then move at the resulting speed. A collision keeps the position and sets the speed to 0."""
        heading_change, speed_change = CONTROLS[control]
        heading = (self.heading + heading_change) % 360
        speed_level = min(max(self.speed_level + speed_change, 0), MAX_SPEED_LEVEL)
        speed = SPEED_PER_LEVEL * speed_level
        angle = math.radians(heading)
        next_pose = Pose(self.x + speed * math.cos(angle), self.y - speed * math.sin(angle), heading, speed_level)
        return next_pose if next_pose.cell in BLOCK_BY_CELL else Pose(self.x, self.y, heading, speed_level=0)

    def compute_features(self) -> tuple[float, ...]:
        angle = math.radians(self.heading)
        cosine = math.cos(angle)
        sine = math.sin(angle)
        speed = SPEED_PER_LEVEL * self.speed_level
        return self.x, self.y, cosine, sine, speed * cosine, speed * sine


def robot_to_grid(observation: tuple[Any, int]) -> tuple[Cell, str]:
    """Map an observation of the `TwoRoomsRobot` environment to a state of `two_rooms`.

    Args:
        observation: (feature array, task state index).

    Returns:
        (nearest cell, task state).
    """
    features, task_state_index = observation
    return Pose(*features[:2].tolist()).cell, TASK_STATES[task_state_index]
