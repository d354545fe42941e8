"""Adapters that present an MDP, an RDP or a Gymnasium environment to the core's rollout loop."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from markovrep import _core
from markovrep.agents.option_table import OptionTable
from markovrep.agents.spaces import INVALID_MEMBER_INDEX, SpaceEnumeration, enumerate_space
from markovrep.errors import InputError, LimitError
from markovrep.processes import MDP, POMDP, RDP
from markovrep.processes.dynamics import build_mdp_dynamics, build_rdp_dynamics
from markovrep.processes.mdp.goals import goal_states
from markovrep.support.arrays import Bools, Ints

MAX_STATE_ACTION_PAIRS = 2**27
MAX_ACTIONS = 2**16


@dataclass(frozen=True, eq=False)
class TabularEnvironment:
    """An MDP, or an RDP whose automaton state is observed.

    Attributes:
        mdp: The MDP, or that of `rdp`.
        goal_mask: The goal states, if `mdp` is a goal MDP.
        rdp: The RDP. One with a horizon is unrolled, so that its states are (step, state) pairs.
        original_states: For each state of an unrolled RDP, the state of the RDP before unrolling.
        n_original_states: The number of states before unrolling.
        options: The options that replace the actions of `mdp`.
    """

    mdp: MDP
    goal_mask: Bools | None = None
    rdp: RDP | None = None
    original_states: Ints | None = None
    n_original_states: int = 0
    options: OptionTable | None = None

    @staticmethod
    def from_mdp(mdp: MDP) -> TabularEnvironment:
        return TabularEnvironment(mdp, goal_mask=goal_states(mdp))

    @staticmethod
    def from_rdp(rdp: RDP) -> TabularEnvironment:
        unrolled = rdp if rdp.horizon is None else rdp.unroll()
        original_states = None if unrolled is rdp else np.array(unrolled.states.labels)[:, 1]
        return TabularEnvironment(
            unrolled.to_mdp(), rdp=unrolled, original_states=original_states, n_original_states=rdp.n_states
        )

    @cached_property
    def dynamics(self) -> _core.TransitionSampler:
        if self.rdp is None:
            return build_mdp_dynamics(self.mdp, self.goal_mask)
        return build_rdp_dynamics(self.rdp, self.mdp.terminal)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "dynamics"}

    @property
    def available(self) -> Bools:
        """The mask of available actions or options, with one row per observed state."""
        return self.mdp.available if self.options is None else self.options.available

    @property
    def action_mask(self) -> Bools:
        return self.available

    def compute_value_upper_bound(self, discount: float) -> float:
        """Return an upper bound on every return, for `discount` < 1."""
        if self.goal_mask is not None:
            return 1.0
        max_reward = float(self.mdp.rewards.max())
        return max(max_reward, max_reward / (1 - discount))

    def compute_value_lower_bound(self, discount: float) -> float:
        """Return a lower bound, of at most 0, on the optimal value of every state."""
        guaranteed_reward = min(0.0, float(self.mdp.rewards.max(1).min()))
        if discount < 1:
            return guaranteed_reward / (1 - discount)
        return -math.inf if guaranteed_reward < 0 else 0.0


@dataclass(frozen=True, eq=False)
class GymnasiumEnvironment:
    """A Gymnasium environment, and the members of its action space in index order."""

    env: Any
    actions: tuple[Any, ...] = ()

    @cached_property
    def state_enumeration(self) -> SpaceEnumeration | None:
        """The indexing of the observation space, or None if that is not discrete."""
        return enumerate_space(self.env.observation_space)

    def __getstate__(self) -> dict[str, Any]:
        return {"env": self.env, "actions": self.actions}

    @property
    def n_states(self) -> int:
        return min(self.state_enumeration.size, MAX_STATE_ACTION_PAIRS) if self.state_enumeration else 0

    @property
    def first_state(self) -> int:
        """The offset that the core subtracts from an observation of a `Discrete` space."""
        return int(self.env.observation_space.start) if self.observation_encoder is None else 0

    @property
    def observation_encoder(self) -> Callable[[Any], int] | None:
        """The map from observation to state index, or None for a `Discrete` space, which the core reads directly."""
        return None if type(self.env.observation_space).__name__ == "Discrete" else self.get_state_index

    def get_state_index(self, observation: Any) -> int:
        states = self.require_state_enumeration()
        try:
            index = states.get_member_index(observation)
        except TypeError, ValueError, LookupError, AttributeError:
            index = INVALID_MEMBER_INDEX
        if index < 0:
            raise InputError(
                f"observation {observation!r} is outside the observation space {self.env.observation_space}"
            )
        return index

    def require_state_enumeration(self) -> SpaceEnumeration:
        if self.state_enumeration is None:
            raise InputError(
                f"a table over states requires discrete observations; got {self.env.observation_space}. Discretize "
                "them, or use an agent such as DuelingDQN, with a function as potential= and run.action as the policy"
            )
        return self.state_enumeration

    @property
    def available(self) -> Bools:
        """An all-true mask of shape (states, actions), for a tabular learner."""
        n_states = self.require_state_enumeration().size
        n_actions = len(self.actions)
        if n_states * n_actions > MAX_STATE_ACTION_PAIRS:
            raise LimitError(
                f"{n_states:.3g} observations and {n_actions} actions exceed the limit of {MAX_STATE_ACTION_PAIRS:,} "
                "state-action pairs"
            )
        return np.ones((n_states, n_actions), np.bool_)

    @property
    def action_mask(self) -> Bools:
        """An all-true mask of shape (1, actions), for a learner that does not enumerate the states."""
        return np.ones((1, len(self.actions)), np.bool_)

    def compute_value_upper_bound(self, discount: float) -> None:
        """Return None, because the rewards are unknown before training."""

    def compute_value_lower_bound(self, discount: float) -> float:
        """Return 0. The rewards are unknown, and assuming them non-negative can only cause extra exploration."""
        return 0.0


TrainingEnvironment = TabularEnvironment | GymnasiumEnvironment


def create_training_environment(process: Any) -> TrainingEnvironment:
    if isinstance(process, MDP):
        return TabularEnvironment.from_mdp(process)
    if isinstance(process, RDP):
        return TabularEnvironment.from_rdp(process)
    if isinstance(process, POMDP):
        raise InputError("process is a POMDP, whose state is not observable; pass pomdp.to_rdp()")
    if not is_environment(process):
        hint = ". Pass its mdp attribute" if hasattr(process, "mdp") else ""
        raise InputError(
            f"process must be an MDP, an RDP or a Gymnasium environment; got {type(process).__name__}{hint}"
        )
    if hasattr(process, "num_envs"):
        raise InputError(f"process must be a single environment; got the vector environment {type(process).__name__}")
    return GymnasiumEnvironment(process, list_space_actions(process.action_space))


def is_environment(candidate: Any) -> bool:
    return all(hasattr(candidate, name) for name in ("reset", "step", "observation_space", "action_space"))


def list_space_actions(space: Any) -> tuple[Any, ...]:
    actions = enumerate_space(space)
    if actions is None or actions.size > MAX_ACTIONS:
        raise InputError(f"the action space must be discrete, with at most {MAX_ACTIONS:,} actions; got {space}")
    return tuple(actions.iter_members())
