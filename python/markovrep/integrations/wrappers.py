"""Gymnasium wrappers for potential-based reward shaping and for a learned automaton's state."""

from markovrep.support.extras import require_library

require_library("gymnasium")

from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import spaces

from markovrep import _core
from markovrep.agents.environments import GymnasiumEnvironment
from markovrep.agents.potentials import Potential, build_potential_function
from markovrep.automata import LOST, Automaton
from markovrep.errors import InputError
from markovrep.integrations.gymnasium.env_results import read_reward
from markovrep.integrations.gymnasium.labels import EnvLabelMapper, require_known_observation
from markovrep.support import checks
from markovrep.symbols import Label

VALIDATION_SAMPLE_SIZE = 100  # at least one of the first so many observations must be in the automaton's alphabet
Info = dict[str, Any]


class ShapedRewards(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Potential-based reward shaping: adds `discount * potential(next) - potential(current)` to each reward.

    Apply it outside any time limit, so that it receives truncation.

    Args:
        env: The environment.
        potential: A function of the observation or, for a discrete observation space, one value per observation. It
            counts as 0 after termination.
        discount: The agent's discount factor, in [0, 1].
        invariant: Whether the potential also counts as 0 after truncation.

    Raises:
        InputError: If `discount` is out of range, or `potential` is not one finite value per observation.

    Examples:
        >>> import gymnasium
        >>> from markovrep.integrations.wrappers import ShapedRewards
        >>> env = ShapedRewards(gymnasium.make("FrozenLake-v1", is_slippery=False), range(16), discount=0.5)
        >>> _ = env.reset(seed=0)
        >>> observation, reward, _, _, info = env.step(1)
        >>> observation, reward, float(info["unshaped_reward"])
        (4, 2.0, 0.0)
    """

    def __init__(
        self, env: gymnasium.Env[Any, Any], potential: Potential, *, discount: float, invariant: bool = False
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, potential=potential, discount=discount, invariant=invariant
        )
        super().__init__(env)
        self.discount = checks.check_unit_interval("discount", discount)
        self.invariant = bool(invariant)
        self._potential_function = build_potential_function(GymnasiumEnvironment(env), potential)
        self._current_potential = 0.0

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """Reset the environment.

        Args:
            seed: Passed to the wrapped environment.
            options: Passed to the wrapped environment.

        Returns:
            The wrapped environment's observation and info.

        Raises:
            InputError: If the observation's potential is not a finite number.
        """
        observation, info = self.env.reset(seed=seed, options=options)
        self._current_potential = self._evaluate_potential(observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, Info]:
        """Take one step, and shape its reward.

        Args:
            action: A member of the action space.

        Returns:
            (observation, shaped reward, terminated, truncated, info). `info["unshaped_reward"]` is the original reward.

        Raises:
            InputError: If the reward or the potential is not a finite number.
        """
        observation, reward, terminated, truncated, info = self.env.step(action)
        next_potential = 0.0 if terminated else self._evaluate_potential(observation)
        omits_next_potential = bool(truncated and self.invariant)
        shaped_reward = _core.compute_shaped_reward(
            read_reward(reward), self._current_potential, next_potential, self.discount, omits_next_potential
        )
        self._current_potential = next_potential
        return observation, shaped_reward, terminated, truncated, {**info, "unshaped_reward": reward}

    def _evaluate_potential(self, observation: Any) -> float:
        return checks.check_range("potential", np.asarray(self._potential_function(observation))[()], -np.inf)


class WithMemory(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Adds an automaton's state to each observation, so that a memoryless agent can condition on it.

    The observation space becomes a `Dict` with the keys "observation" and "memory"; a `Dict` space only gains "memory".
    That is a `Discrete(automaton.n_states + 1)`, whose last value means that a layered automaton has no state for the
    history.

    Args:
        env: An environment with discrete actions.
        automaton: The automaton, such as `result.automaton` from `learn`.

    Raises:
        InputError: If `automaton` is not an `Automaton` or has an action that `env` lacks, or the observation space
            already has the key "memory".
    """

    def __init__(self, env: gymnasium.Env[Any, Any], automaton: Automaton) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, automaton=automaton, _disable_deepcopy=True)
        super().__init__(env)
        if not isinstance(automaton, Automaton):
            raise InputError(
                f"automaton must be an Automaton, such as result.automaton; got {type(automaton).__name__}"
            )
        self.automaton = automaton
        self._label_mapper = EnvLabelMapper(env)
        self._state = LOST
        self._validation_sample: list[Label] = []
        for action in automaton.actions.named_labels:
            self._label_mapper.get_env_action(action)  # raises if the environment lacks the action
        space = env.observation_space
        self._is_dict_space = isinstance(space, spaces.Dict)
        subspaces = dict(space.spaces) if isinstance(space, spaces.Dict) else {"observation": space}
        if "memory" in subspaces:
            raise InputError('the observation space already has the key "memory"')
        self.observation_space = spaces.Dict(subspaces | {"memory": spaces.Discrete(automaton.n_states + 1)})

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """Reset the environment and the automaton.

        Args:
            seed: Passed to the wrapped environment.
            options: Passed to the wrapped environment.

        Returns:
            The observation with the automaton's state, and the info.
        """
        observation, info = self.env.reset(seed=seed, options=options)
        self._state = self.automaton.start(self._get_observation_label(observation))
        return self._add_memory(observation), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, Info]:
        """Advance the environment and the automaton by one step.

        Args:
            action: A member of the action space.

        Returns:
            (observation with the automaton's state, reward, terminated, truncated, info).

        Raises:
            InputError: If `action` or the reward is invalid, or none of the first 100 observations is in the
                automaton's alphabet.
        """
        action_label = self._label_mapper.get_action_label(action)
        observation, reward, terminated, truncated, info = self.env.step(action)
        observation_label = self._get_observation_label(observation)
        self._state = self.automaton.step(self._state, action_label, observation_label, read_reward(reward))
        return self._add_memory(observation), reward, terminated, truncated, info

    def _get_observation_label(self, observation: Any) -> Label:
        label = self._label_mapper.get_observation_label(observation)
        if len(self._validation_sample) < VALIDATION_SAMPLE_SIZE:
            self._validation_sample.append(label)
            if len(self._validation_sample) == VALIDATION_SAMPLE_SIZE:
                require_known_observation(self.automaton, self._validation_sample)
        return label

    def _add_memory(self, observation: Any) -> dict[str, Any]:
        memory = self.automaton.n_states if self._state == LOST else self._state
        components = observation if self._is_dict_space else {"observation": observation}
        return {**components, "memory": memory}
