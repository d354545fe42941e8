"""History-dependent policies, whose memory is the state of an automaton."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from markovrep.automata import LOST, START, Automaton
from markovrep.errors import InputError
from markovrep.processes.policies.schedule import NO_ACTION, Schedule
from markovrep.support.arrays import Array, Codes, is_within_range
from markovrep.symbols import Label


@runtime_checkable
class HistoryPolicy(Protocol):
    """Any deterministic policy whose memory is a hashable value."""

    def start(self, observation: Any) -> Hashable: ...
    def action(self, memory: Any) -> Any: ...
    def update(self, memory: Any, action: Any, observation: Any, reward: float) -> Hashable: ...


class Memory(NamedTuple):
    """The per-episode state of a `Policy`. The list produced by a JSON round trip is accepted too.

    Attributes:
        step: The time step, capped where the policy becomes stationary.
        state: The automaton's state.
        action_code: The index of the action to take next.
        is_in_support: Whether every transition so far is an edge of the automaton.
    """

    step: int
    state: int
    action_code: int
    is_in_support: bool


@dataclass(frozen=True, eq=False, repr=False)
class Policy:
    """An immutable, deterministic policy, defined on every history, including those with unknown labels.

    The caller holds the memory: call `start`, then alternate `action` and `update`. `agent` returns a stateful wrapper.

    Attributes:
        automaton: Maps each history to a state.
        schedule: The action for each automaton state and step. A layered automaton can reach its sink state, so its
            schedule has further rows for a memoryless fallback: one per observation, and one for unknown observations.

    Raises:
        InputError: If `schedule` is inconsistent with `automaton`.

    Examples:
        >>> import markovrep as mr
        >>> policy = mr.solve(mr.domains.t_maze(1)).controller
        >>> memory = policy.start("goal north")
        >>> policy.action(memory)
        'east'
        >>> policy.action(policy.update(memory, "east", "junction", 0.0))
        'north'
    """

    automaton: Automaton
    schedule: Schedule

    def __post_init__(self) -> None:
        automaton = self.automaton
        schedule = self.schedule
        n_rows = count_schedule_rows(automaton)
        first_complete_row = automaton.n_states if automaton.is_layered else 0
        if (
            schedule.n_states != n_rows
            or not is_within_range(schedule.actions, 0, len(automaton.actions))
            or not schedule.covers_all_steps(first_complete_row)
        ):
            raise InputError(
                f"the policy's schedule does not fit its automaton: expected {n_rows:,} rows of action codes below "
                f"{len(automaton.actions):,}, with an action for every step from row {first_complete_row:,} on"
            )

    def start(self, observation: object) -> Memory:
        """Return the memory after an episode's first observation.

        Args:
            observation: The first observation, or `None` if the log had no observations. An observation of several
                columns is a tuple in the order of `observation=`, or a mapping by column name.

        Raises:
            InputError: If `observation` lacks a column, has the wrong length, or matches several labels.
        """
        return self._advance_memory(0, START, observation)

    def action(self, memory: Sequence[int]) -> Label:
        """Return the action to take next.

        Args:
            memory: A result of `start` or `update`.

        Raises:
            InputError: If `memory` is not a valid memory of this policy.
        """
        return self.automaton.actions.named_labels[self._check_memory(memory).action_code]

    def update(self, memory: Sequence[int], action: object, observation: object, reward: float | None = None) -> Memory:
        """Return the memory after one step.

        Args:
            memory: The memory before the step.
            action: The action taken, which may differ from the policy's.
            observation: The observation that followed `action`, in the same form as for `start`.
            reward: The reward that followed `action`. Required only if the automaton reads rewards.

        Raises:
            InputError: If `memory` is invalid, a required `reward` is missing, or `action` or `observation` is
                malformed.
        """
        step, state, _, is_in_support = self._check_memory(memory)
        return self._advance_memory(
            min(step + 1, self.schedule.stationary_from_step),
            state,
            observation,
            action_code=self.automaton.actions.match_label(action),
            reward_bin=self.automaton.encode_reward(reward),
            is_in_support=is_in_support,
        )

    def has_left_data(self, memory: Sequence[int]) -> bool:
        """Return whether the episode has taken a transition that the log does not contain from the same state.

        Args:
            memory: A result of `start` or `update`.

        Raises:
            InputError: If `memory` is not a valid memory of this policy.
        """
        return not self._check_memory(memory).is_in_support

    def agent(self) -> Agent:
        """Return a new `Agent`, which stores the memory of one episode at a time."""
        return Agent(self)

    def select_action_codes(self, steps: int | Array, states: Array, observations: Array) -> Codes:
        """Select actions for arrays of indices, which broadcast together.

        Args:
            steps: Time steps, from 0.
            states: Automaton states.
            observations: Indices of the last observations, for the fallback of a layered automaton.

        Returns:
            Indices into `automaton.actions`.
        """
        actions = self.schedule.get_actions(steps, np.maximum(states, 0))
        if not self.automaton.is_layered:
            return actions
        fallback_actions = self.schedule.get_actions(steps, get_fallback_rows(self.automaton, observations))
        return np.where((states == LOST) | (actions == NO_ACTION), fallback_actions, actions)

    def __repr__(self) -> str:
        return f"Policy({self.automaton.n_states:,} states, {len(self.automaton.actions):,} actions)"

    def _advance_memory(
        self,
        step: int,
        state: int,
        observation: object,
        action_code: int = 0,
        reward_bin: int = 0,
        is_in_support: bool = True,
    ) -> Memory:
        observation_code = self.automaton.observations.match_label(observation)
        next_state, has_edge = self.automaton.core.step(state, action_code, reward_bin, observation_code)
        next_action = NO_ACTION if next_state == LOST else self.schedule.get_action(step, next_state)
        if next_action == NO_ACTION:
            fallback_row = int(get_fallback_rows(self.automaton, np.array(observation_code)))
            next_action = self.schedule.get_action(step, fallback_row)
        return Memory(step, next_state, next_action, is_in_support and has_edge)

    def _check_memory(self, memory: Sequence[int]) -> Memory:
        if not isinstance(memory, Memory):
            return self._restore_memory(memory)
        automaton = self.automaton
        if not LOST <= memory.state < automaton.n_states or not 0 <= memory.action_code < len(automaton.actions):
            raise _create_memory_error(memory)
        return memory

    def _restore_memory(self, stored: object) -> Memory:
        """Validate every field of a deserialized memory, which may be corrupt or belong to another policy."""
        if not isinstance(stored, list | tuple) or list(map(type, stored)) != [int, int, int, bool]:
            raise _create_memory_error(stored)
        memory = Memory(*stored)
        automaton = self.automaton
        is_valid_state = 0 <= memory.state < automaton.n_states or (memory.state == LOST and automaton.is_layered)
        if not is_valid_state or not 0 <= memory.step <= self.schedule.stationary_from_step:
            raise _create_memory_error(stored)
        scheduled_action = NO_ACTION if memory.state == LOST else self.schedule.get_action(memory.step, memory.state)
        # A fallback action depends on the last observation, which is not stored, so only its range can be checked.
        is_valid_action = 0 <= memory.action_code < len(automaton.actions)
        if not is_valid_action or scheduled_action not in (memory.action_code, NO_ACTION):
            raise _create_memory_error(stored)
        return memory


def _create_memory_error(memory: object) -> InputError:
    return InputError(
        f"expected a memory from this policy's start() or update(), or its json.loads(json.dumps(...)); got {memory!r}"
    )


def count_schedule_rows(automaton: Automaton) -> int:
    """Return the number of rows in the schedule of a policy on `automaton`, including fallback rows."""
    return automaton.n_states + (len(automaton.observations) + 1 if automaton.is_layered else 0)


def get_fallback_rows(automaton: Automaton, observations: Array) -> Array:
    """Return the schedule rows of a layered automaton's memoryless fallback for the codes `observations`."""
    return automaton.n_states + np.where(observations < 0, len(automaton.observations), observations)


class Agent:
    """A stateful wrapper that stores a policy's memory. Call `reset`, then `step` after each action.

    Args:
        policy: The policy to run.

    Attributes:
        policy: The policy.
        memory: The current memory, or `None` before the first `reset`.

    Examples:
        >>> import markovrep as mr
        >>> agent = mr.solve(mr.domains.t_maze(1)).controller.agent()
        >>> agent.reset("goal south"), agent.step("junction")
        ('east', 'south')
    """

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.memory: Sequence[int] | None = None

    def reset(self, observation: object = None) -> Label:
        """Start an episode.

        Args:
            observation: The first observation, as for `Policy.start`.

        Returns:
            The first action.

        Raises:
            InputError: If `observation` is malformed.
        """
        self.memory = self.policy.start(observation)
        return self.policy.action(self.memory)

    def step(self, observation: object = None, reward: float | None = None, *, action: object = None) -> Label:
        """Update the memory with the result of the last action.

        Args:
            observation: The observation that followed the last action.
            reward: The reward that followed it. Required only if the automaton reads rewards.
            action: The last action, if it differs from the one that the agent returned.

        Returns:
            The next action.

        Raises:
            InputError: If `reset` has not been called, or as for `Policy.update`.
        """
        if self.memory is None:
            raise InputError("call reset(observation) to start an episode before step()")
        if action is None:
            action = self.policy.action(self.memory)
        self.memory = self.policy.update(self.memory, action, observation, reward)
        return self.policy.action(self.memory)

    @property
    def has_left_data(self) -> bool:
        """Whether the current episode has taken a transition that the log does not contain from the same state."""
        return self.memory is not None and self.policy.has_left_data(self.memory)
