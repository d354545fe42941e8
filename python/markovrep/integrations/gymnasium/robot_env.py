"""The continuous robot as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from markovrep.domains import robot
from markovrep.domains.doors import (
    ACCEPT_TASK_STATE,
    BLOCK_BY_CELL,
    SINK_TASK_STATE,
    TASK_STATES,
    TWO_ROOMS_GRID,
    get_next_task_states,
)
from markovrep.errors import InputError
from markovrep.integrations.envs import Info, check_action_index
from markovrep.support import checks

TERMINAL_TASK_STATES = (ACCEPT_TASK_STATE, SINK_TASK_STATE)


class RobotEnv(gymnasium.Env[Any, Any]):
    """The continuous ground level of the two-rooms task.

    An observation is the array (x, y, cos θ, sin θ, v cos θ, v sin θ), and the index of the task automaton's state.

    Args:
        noise: The probability that the selected control is replaced by a uniformly random one.
        render_mode: Must be None.
    """

    def __init__(self, noise: float = robot.NOISE, render_mode: None = None) -> None:
        if render_mode is not None:
            raise InputError(f"render_mode must be None, since RobotEnv does not render; got {render_mode!r}")
        self.noise = checks.check_unit_interval("noise", noise)
        height, width = TWO_ROOMS_GRID.cells.shape
        feature_space = spaces.Box(
            np.array([0, 0, -1, -1, -1, -1]), np.array([width - 1, height - 1, 1, 1, 1, 1]), dtype=np.float64
        )
        self.observation_space = spaces.Tuple((feature_space, spaces.Discrete(len(TASK_STATES))))
        self.action_space = spaces.Discrete(len(robot.CONTROLS))
        self._controls = tuple(robot.CONTROLS)
        self.pose = robot.Pose()
        self.task_state = TASK_STATES[0]

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[tuple[Any, int], Info]:
        super().reset(seed=seed)
        self.pose = robot.Pose()
        self.task_state = TASK_STATES[0]
        return self._build_observation(), {}

    def step(self, action: int) -> tuple[tuple[Any, int], float, bool, bool, Info]:
        if self.task_state in TERMINAL_TASK_STATES:
            return self._build_observation(), 0.0, True, False, {}
        n_controls = len(self._controls)
        selected_control = self._controls[check_action_index(action, n_controls)]
        noise_draw, control_draw, task_draw = self.np_random.random(3)
        control = self._controls[int(control_draw * n_controls)] if noise_draw < self.noise else selected_control
        self.pose = self.pose.apply_control(control)
        block = BLOCK_BY_CELL[self.pose.cell]
        next_task_states = get_next_task_states(self.task_state, block, selected_control == "interact")
        self.task_state = next_task_states[int(task_draw * len(next_task_states))]
        reward = float(self.task_state == ACCEPT_TASK_STATE)
        return self._build_observation(), reward, self.task_state in TERMINAL_TASK_STATES, False, {}

    def _build_observation(self) -> tuple[Any, int]:
        return np.array(self.pose.compute_features(), np.float64), TASK_STATES.index(self.task_state)
