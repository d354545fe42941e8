"""MDPs, RDPs and POMDPs as Gymnasium environments. Importing this module registers the built-in domains."""

from markovrep.support.extras import require_library

require_library("gymnasium")

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from markovrep import domains
from markovrep.agents.environments import TabularEnvironment
from markovrep.domains import robot
from markovrep.domains.grid import WALL_SYMBOL, Grid
from markovrep.errors import InputError
from markovrep.processes import MDP, POMDP, RDP
from markovrep.processes.dynamics import build_outcome_dynamics
from markovrep.processes.process import resolve_horizon
from markovrep.processes.state_index import END_CODE
from markovrep.support import checks

NAMESPACE = "markovrep"
Info = dict[str, Any]


class MdpEnv(gymnasium.Env[Any, Any]):
    """An MDP as a Gymnasium environment, whose observations and actions are state and action indices.

    If any action is unavailable in any state, `info["action_mask"]` has one flag per action. Episodes are never
    truncated.

    Args:
        mdp: The MDP.
        grid: The layout of the states, for rendering.
        render_mode: "ansi" to render as text, or None.

    Raises:
        InputError: If `mdp` is not an MDP.

    Examples:
        >>> import markovrep as mr
        >>> from markovrep.integrations.envs import MdpEnv
        >>> env = MdpEnv(mr.domains.four_rooms().mdp)
        >>> int(env.observation_space.n)
        68
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, mdp: MDP, grid: Grid | None = None, render_mode: str | None = None) -> None:
        if not isinstance(mdp, MDP):
            raise InputError(f"mdp must be an MDP; got {type(mdp).__name__}")
        self.mdp = mdp
        self.grid = grid
        self.render_mode = render_mode
        self.observation_space = spaces.Discrete(mdp.n_states)
        self.action_space = spaces.Discrete(mdp.n_actions)
        self._model = TabularEnvironment.from_mdp(mdp)
        self._action_masks = None if mdp.available.all() else mdp.available.astype(np.int8)
        self._state: int | None = None

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[int, Info]:
        """Start an episode in a non-terminal state, sampled from the initial distribution.

        Args:
            seed: If given, reseeds the environment.
            options: Ignored.

        Returns:
            The state's index, and the info.
        """
        super().reset(seed=seed)
        self._state = self._model.dynamics.sample_initial_state(_draw_random_bits(self))
        return self._state, self._build_info()

    def step(self, action: int) -> tuple[int, float, bool, bool, Info]:
        """Sample one transition.

        Args:
            action: The index of an available action.

        Returns:
            (next state, reward, terminated, False, info). The reward is the MDP's mean for the state and action, except
            in a goal MDP, where it is 1 on entering a goal.

        Raises:
            InputError: If `reset` has not been called, or `action` is out of range or unavailable.
        """
        if self._state is None:
            raise InputError("call reset() before step()")
        action = check_action_index(action, self.mdp.n_actions)
        if self._action_masks is not None and not self._action_masks[self._state, action]:
            state_name = self.mdp.names.get_state_name(self._state)
            raise InputError(
                f'action {action} is not available in state {state_name!r}; follow info["action_mask"], or pass the '
                "MDP itself to train"
            )
        random_bits = _draw_random_bits(self)
        self._state, reward, terminated = self._model.dynamics.sample_transition(self._state, action, random_bits)
        return self._state, reward, terminated, False, self._build_info()

    def render(self) -> Any:
        """Render the current state as text.

        Returns:
            The grid with "@" at the agent's cell, or the state's name if there is no grid. None before `reset`, or if
            `render_mode` is None.
        """
        if self.render_mode is None or self._state is None:
            return None
        if self.grid is None:
            return str(self.mdp.names.get_state_name(self._state))
        cells = self.grid.cells
        has_text_labels = self.grid.cell_labels.dtype.kind == "U"
        state_symbols = self.grid.cell_labels if has_text_labels else np.full(self.mdp.n_states, ".")
        background = np.where(cells < 0, WALL_SYMBOL, state_symbols[cells])
        return "\n".join(map("".join, np.where(cells == self._state, "@", background)))

    def _build_info(self) -> Info:
        return {} if self._action_masks is None else {"action_mask": self._action_masks[self._state].copy()}


class HiddenEnv(gymnasium.Env[Any, Any]):
    """An RDP or a POMDP as a partially observable Gymnasium environment.

    Observations and actions are indices into the process's alphabets.

    Args:
        process: An RDP or a POMDP in which every action is available in every state.
        horizon: The number of steps after which an episode is truncated. Defaults to the horizon of `process`, and may
            not exceed it.

    Raises:
        InputError: If `process` has another type or an unavailable action, or `horizon` is out of range.

    Examples:
        >>> import markovrep as mr
        >>> from markovrep.integrations.envs import HiddenEnv
        >>> maze = mr.domains.t_maze(3)
        >>> mr.collect(HiddenEnv(maze), 3, mr.solve(maze).controller).returns().tolist()
        [4.0, 4.0, 4.0]
    """

    def __init__(self, process: RDP | POMDP, horizon: int | None = None) -> None:
        if not isinstance(process, RDP | POMDP):
            raise InputError(f"process must be an RDP or a POMDP; got {type(process).__name__}")
        self.hidden_process = process.joint if isinstance(process, POMDP) else process
        if not self.hidden_process.available.all():
            raise InputError("every action of process must be available in every state, since the state is unobserved")
        self.horizon = resolve_horizon(process.horizon, horizon)
        self.observation_space = spaces.Discrete(len(self.hidden_process.observations))
        self.action_space = spaces.Discrete(self.hidden_process.n_actions)
        self._dynamics = build_outcome_dynamics(self.hidden_process)
        self._state = END_CODE
        self._step_count = 0

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[int, Info]:
        """Start an episode.

        Args:
            seed: If given, reseeds the environment.
            options: Ignored.

        Returns:
            The index of the first observation, and an empty info.
        """
        super().reset(seed=seed)
        self._step_count = 0
        return self._apply_outcome(self._dynamics.sample_initial_state(_draw_random_bits(self))), {}

    def step(self, action: int) -> tuple[int, float, bool, bool, Info]:
        """Sample one transition.

        Args:
            action: The index of an action.

        Returns:
            (observation index, reward, terminated, truncated, empty info).

        Raises:
            InputError: If no episode is in progress, or `action` is out of range.
        """
        if self._state == END_CODE:
            raise InputError("call reset() before the first step(), and after an episode terminates")
        action = check_action_index(action, self.hidden_process.n_actions)
        self._step_count += 1
        outcome, reward, terminated = self._dynamics.sample_transition(self._state, action, _draw_random_bits(self))
        truncated = self.horizon is not None and self._step_count >= self.horizon
        return self._apply_outcome(outcome), reward, terminated, truncated, {}

    def _apply_outcome(self, outcome: int) -> int:
        """Move to the target state of `outcome`, and return its observation."""
        self._state = int(self.hidden_process.outcomes.targets[outcome])
        return int(self.hidden_process.outcomes.observations[outcome])


class ProblemEnv(MdpEnv):
    """The entry `name` of `domains.PROBLEMS` as an environment."""

    def __init__(self, name: str, render_mode: str | None = None) -> None:
        create_problem, _ = domains.PROBLEMS[checks.check_choice("name", name, domains.PROBLEMS)]
        problem = create_problem()
        super().__init__(problem.mdp, problem.grid, render_mode)


def _draw_random_bits(env: gymnasium.Env[Any, Any]) -> int:
    return env.np_random.bit_generator.random_raw()


def check_action_index(action: Any, n_actions: int) -> int:
    return checks.check_integer("action", action[()] if isinstance(action, np.ndarray) else action, 0, n_actions - 1)


def _register_environment(name: str, entry_point: str, time_limit: int | None, arguments: dict[str, Any]) -> str:
    env_id = f"{NAMESPACE}/{name}-v0"
    gymnasium.register(env_id, f"markovrep.integrations.{entry_point}", max_episode_steps=time_limit, kwargs=arguments)
    return env_id


def _register_environments() -> list[str]:
    problem_ids = [
        _register_environment(name, "envs:ProblemEnv", time_limit, {"name": name})
        for name, (_, time_limit) in domains.PROBLEMS.items()
    ]
    return [*problem_ids, _register_environment("TwoRoomsRobot", "gymnasium.robot_env:RobotEnv", robot.TIME_LIMIT, {})]


ENVIRONMENT_IDS = _register_environments()
