"""Adapters that run a policy on arrays of codes, with integer memories."""

from collections.abc import Hashable, Sequence
from typing import Protocol

import numpy as np

from markovrep.automata import LOST, START
from markovrep.episodes import Episodes
from markovrep.errors import InputError, LimitError
from markovrep.processes.policies.policy import HistoryPolicy, Policy
from markovrep.processes.policies.schedule import NO_ACTION
from markovrep.support.arrays import Array, Codes, Floats, factorize_rows
from markovrep.symbols import Alphabet

MAX_MEMORIES = 500_000
MIN_DEDUPLICATED_INPUTS = 256  # below this, looking up each input is faster than finding the distinct ones


class VectorizedPolicy(Protocol):
    """A policy in the codes of two given alphabets. An action that they lack gets a negative code.

    Attributes:
        change_steps: The sorted steps at which `select_actions` may differ from the step before.
        stationary_from_step: The step from which `select_actions` no longer depends on the step.
    """

    reads_rewards: bool
    change_steps: Sequence[int]
    stationary_from_step: int

    def initialize_memories(self, observations: Array) -> Array: ...
    def select_actions(self, step: int, memories: Array) -> Array: ...
    def update_memories(self, memories: Array, actions: Array, rewards: Floats, observations: Array) -> Array: ...
    def get_action_label(self, step: int, memory: int) -> object: ...


def vectorize_policy(
    policy: HistoryPolicy, observations: Alphabet, actions: Alphabet, max_memories: int = MAX_MEMORIES
) -> VectorizedPolicy:
    if isinstance(policy, Policy):
        return _AutomatonAdapter(policy, observations, actions)
    return CallbackAdapter(policy, observations, actions, max_memories)


class _AutomatonAdapter:
    """A memory packs the state with the last observation, where a layered policy falls back on that."""

    def __init__(self, policy: Policy, observations: Alphabet, actions: Alphabet) -> None:
        automaton = policy.automaton
        self.reads_rewards = automaton.reward_bins is not None
        self.change_steps: Sequence[int] = (np.unique(policy.schedule.last_steps) + 1).tolist()
        self.stationary_from_step = policy.schedule.stationary_from_step
        self._policy = policy
        self._automaton = automaton
        self._policy_observations = automaton.observations.encode_labels(observations)
        self._policy_actions = automaton.actions.encode_labels(actions)
        self._external_actions = actions.encode_labels(automaton.actions)
        self._radix = len(observations) if automaton.is_layered else 1
        self._uses_fallback = np.ones(automaton.n_states - LOST, np.bool_)  # indexed by state - LOST
        if automaton.is_layered:
            own_actions = policy.schedule.get_actions(automaton.layers, np.arange(automaton.n_states))
            self._uses_fallback[-LOST:] = own_actions == NO_ACTION

    def initialize_memories(self, observations: Array) -> Array:
        zeros = np.zeros(len(observations), np.int32)
        return self._advance_states(zeros + START, zeros, zeros, observations)

    def select_actions(self, step: int, memories: Array) -> Array:
        return self._external_actions[self._select_policy_actions(step, memories)]

    def update_memories(self, memories: Array, actions: Array, rewards: Floats, observations: Array) -> Array:
        states = memories // self._radix + LOST
        reward_bins = self._automaton.encode_rewards(rewards)
        return self._advance_states(states, self._policy_actions[actions], reward_bins, observations)

    def get_action_label(self, step: int, memory: int) -> object:
        return self._automaton.actions[self._select_policy_actions(step, np.array([memory]))[0]]

    def _select_policy_actions(self, step: int, memories: Array) -> Codes:
        states, observations = np.divmod(memories, self._radix)
        return self._policy.select_action_codes(step, states + LOST, self._policy_observations[observations])

    def _advance_states(self, states: Array, actions: Array, reward_bins: Array, observations: Array) -> Array:
        policy_observations = self._policy_observations[observations]
        targets = self._automaton.compute_next_states(states, actions, reward_bins, policy_observations)
        indices = targets.astype(np.int64) - LOST
        memories: Array = indices * self._radix + observations % self._radix * self._uses_fallback[indices]
        return memories


class CallbackAdapter:
    """Calls the methods of a user-defined policy once for each distinct input, and indexes its memories."""

    reads_rewards = True
    change_steps: Sequence[int] = ()
    stationary_from_step = 0

    def __init__(
        self, policy: HistoryPolicy, observations: Alphabet, actions: Alphabet, max_memories: int = MAX_MEMORIES
    ) -> None:
        if not isinstance(policy, HistoryPolicy):
            raise InputError(
                "a policy needs start(observation), action(memory) and update(memory, action, observation, reward), "
                f"as result.policy has; got {type(policy).__name__}"
            )
        self._policy = policy
        self._observations = observations
        self._actions = actions
        self._max_memories = max_memories
        self._index_by_memory: dict[Hashable, int] = {}
        self._memories: list[Hashable] = []
        self._selected_actions: list[object] = []
        self._action_codes: list[int] = []
        self._transitions: dict[tuple[int, int, float, int], int] = {}

    def initialize_memories(self, observations: Array) -> Array:
        distinct, inverse = np.unique(observations, return_inverse=True)
        memories = [self._index_memory(self._policy.start(self._observations[code])) for code in distinct.tolist()]
        return np.array(memories, np.int64)[inverse]

    def select_actions(self, step: int, memories: Array) -> Array:
        return np.array([self._action_codes[memory] for memory in memories.tolist()], np.int64)

    def update_memories(self, memories: Array, actions: Array, rewards: Floats, observations: Array) -> Array:
        rows: Array | slice = slice(None)
        inverse = rows
        if len(memories) >= MIN_DEDUPLICATED_INPUTS:
            rows, inverse = factorize_rows(memories, actions, np.unique(rewards, return_inverse=True)[1], observations)
        inputs = zip(*(column[rows].tolist() for column in (memories, actions, rewards, observations)), strict=True)
        return np.array(list(map(self._apply_transition, inputs)), np.int64)[inverse]

    def get_action_label(self, step: int, memory: int) -> object:
        return self._selected_actions[memory]

    def replay_episodes(self, episodes: Episodes) -> Codes:
        """Return the action that the policy would have taken at each step of `episodes`."""
        table = episodes.table
        rows = list(zip(table.actions.tolist(), table.rewards.tolist(), table.observations.tolist(), strict=True))
        memories = np.zeros(episodes.n_steps, np.int64)
        initial_memories = self.initialize_memories(episodes.first_observations).tolist()
        for memory, start, end in zip(initial_memories, episodes.offsets[:-1], episodes.offsets[1:], strict=True):
            if start < end:
                path = [memory]
                for row in episodes.steps[start : end - 1].tolist():
                    path.append(self._apply_transition((path[-1], *rows[row])))
                memories[start:end] = path
        return np.array(self._action_codes, np.int32)[memories]

    def _apply_transition(self, inputs: tuple[int, int, float, int]) -> int:
        target = self._transitions.get(inputs)
        if target is None:
            memory, action, reward, observation = inputs
            # The policy gets its own action back as the object that it returned, which may be an enum member.
            label = self._selected_actions[memory] if action == self._action_codes[memory] else self._actions[action]
            updated = self._policy.update(self._memories[memory], label, self._observations[observation], reward)
            target = self._transitions[inputs] = self._index_memory(updated)
        return target

    def _index_memory(self, memory: Hashable) -> int:
        try:
            index = self._index_by_memory.setdefault(memory, len(self._memories))
        except TypeError:
            raise InputError(f"a policy's memory must be hashable, such as a tuple; got {memory!r}") from None
        if index == self._max_memories:
            raise LimitError(
                f"the policy reaches more than {self._max_memories:,} memories; store only what its actions depend on"
            )
        if index == len(self._memories):
            self._memories.append(memory)
            self._selected_actions.append(self._policy.action(memory))
            self._action_codes.append(self._actions.match_label(self._selected_actions[-1]))
        return index
