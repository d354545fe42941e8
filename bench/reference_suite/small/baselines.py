"""Baselines that plan in an empirical MDP. They differ in the function that maps a history to a state."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from reference_suite.small.pomdp import Belief, FinitePOMDP, Log

TERMINAL_INDEX = -1  # the last entry of the value vector, which stays 0

type TransitionCounts = Counter[tuple[int, int, float, int]]  # by (state, action, reward, next state)


class PlugInPolicy:
    """The optimal policy of the time-homogeneous empirical MDP over a given state function.

    Actions with no samples in a state have the minimum value. In a state that is not in `log`, the action is 0.

    Args:
        environment: Supplies the horizon and the number of actions.
        log: The training episodes.
        get_initial_state: Maps the first observation to a state.
        get_next_state: Maps (state, action, observation, reward) to the next state.
    """

    def __init__(
        self,
        environment: FinitePOMDP,
        log: Log,
        get_initial_state: Callable[[int], Hashable],
        get_next_state: Callable[[Any, int, int, float], Hashable],
    ) -> None:
        self._get_initial_state = get_initial_state
        self._get_next_state = get_next_state
        self._state_indices: dict[Hashable, int] = defaultdict(lambda: len(self._state_indices))
        counts = self._count_transitions(log)
        self._actions_by_step = self._plan_actions(counts, environment.horizon, environment.action_count)

    def start(self, observation: int) -> tuple[int, Hashable]:
        return 0, self._get_initial_state(observation)

    def action(self, memory: tuple[int, Hashable]) -> int:
        step, state = memory
        if state not in self._state_indices:
            return 0
        return int(self._actions_by_step[step][self._state_indices[state]])

    def update(
        self, memory: tuple[int, Hashable], action: int, observation: int, reward: float
    ) -> tuple[int, Hashable]:
        step, state = memory
        return step + 1, self._get_next_state(state, action, observation, reward)

    def _count_transitions(self, log: Log) -> TransitionCounts:
        counts: TransitionCounts = Counter()
        arrays = log.observations, log.actions, log.rewards, log.lengths, log.terminated
        episodes = zip(*(array.tolist() for array in arrays), strict=True)
        for observations, actions, rewards, length, terminated in episodes:
            state = self._get_initial_state(observations[0])
            for step in range(length):
                state_index = self._state_indices[state]
                state = self._get_next_state(state, actions[step], observations[step + 1], rewards[step])
                is_terminal = terminated and step + 1 == length
                next_index = TERMINAL_INDEX if is_terminal else self._state_indices[state]
                counts[state_index, actions[step], rewards[step], next_index] += 1
        return counts

    def _plan_actions(self, counts: TransitionCounts, horizon: int, action_count: int) -> list[np.ndarray]:
        """Return each step's greedy action by state index, computed by backward induction."""
        states, actions, rewards, next_states = map(np.array, zip(*counts, strict=True))
        weights = np.array(list(counts.values()))
        state_actions = states * action_count + actions
        state_action_count = len(self._state_indices) * action_count
        visit_counts = np.bincount(state_actions, weights, state_action_count)
        values = np.zeros(len(self._state_indices) + 1)
        actions_by_step: list[np.ndarray] = []
        for remaining_steps in range(1, horizon + 1):
            return_sums = np.bincount(state_actions, weights * (rewards + values[next_states]), state_action_count)
            value_lower_bound = min(rewards.min(), 0) * remaining_steps - 1e-9
            q_values = np.where(visit_counts > 0, return_sums / np.maximum(visit_counts, 1), value_lower_bound)
            q_values = q_values.reshape(-1, action_count)
            values[:-1] = q_values.max(1)
            actions_by_step.insert(0, q_values.argmax(1))
        return actions_by_step


def learn_memoryless(environment: FinitePOMDP, log: Log) -> PlugInPolicy:
    """Use the last observation as the state."""
    return PlugInPolicy(
        environment,
        log,
        get_initial_state=lambda observation: observation,
        get_next_state=lambda state, action, observation, reward: observation,
    )


def learn_with_oracle(environment: FinitePOMDP, log: Log) -> PlugInPolicy:
    """Use the exact belief as the state, and estimate only the transition probabilities from `log`."""

    def get_initial_belief(observation: int) -> Belief:
        _, belief = environment.initial_posteriors[observation]
        return belief

    def get_next_belief(belief: Belief, action: int, observation: int, reward: float) -> Belief:
        _, posterior = environment.compute_posteriors(belief, action)[observation, reward]
        return posterior

    return PlugInPolicy(environment, log, get_initial_belief, get_next_belief)


def learn_with_window(environment: FinitePOMDP, log: Log, window_length: int) -> PlugInPolicy:
    """Use the last `window_length` (action, observation, reward) steps as the state (frame stacking)."""

    def create_window(observation: int) -> tuple:
        return ((None, observation, None),)

    def shift_window(window: tuple, action: int, observation: int, reward: float) -> tuple:
        return (*window, (action, observation, reward))[-window_length:]

    return PlugInPolicy(environment, log, create_window, shift_window)


def build_alergia_traces(log: Log) -> list[list]:
    """Convert `log` to AALpy's MDP traces. A dummy root with input -1 precedes the first observation."""
    arrays = log.observations, log.actions, log.rewards, log.lengths
    traces = []
    for observations, actions, rewards, length in zip(*(array.tolist() for array in arrays), strict=True):
        steps = ((actions[step], (observations[step + 1], rewards[step])) for step in range(length))
        traces.append(["root", (-1, (observations[0], 0.0)), *steps])
    return traces


def plan_with_alergia_model(environment: FinitePOMDP, log: Log, model: Any) -> PlugInPolicy:
    """Use the states of `model`, an AALpy MDP. An undefined transition leads to the first state with its output."""
    transitions = {
        (state, action, next_state.output): next_state
        for state in model.states
        for action, successors in state.transitions.items()
        for next_state, _ in successors
    }
    first_state_by_output = {state.output: state for state in reversed(model.states)}

    def get_next_state(state: Hashable, action: int, observation: int, reward: float) -> Hashable:
        output = observation, reward
        return transitions.get((state, action, output)) or first_state_by_output.get(output)

    def get_initial_state(observation: int) -> Hashable:
        return get_next_state(model.initial_state, -1, observation, 0.0)

    return PlugInPolicy(environment, log, get_initial_state, get_next_state)


def learn_with_alergia(environment: FinitePOMDP, log: Log, eps: float | str) -> PlugInPolicy:
    """Learn the states with AALpy's IOAlergia. `eps` is its significance level, or "auto"."""
    from aalpy.learning_algs import run_Alergia

    model = run_Alergia(build_alergia_traces(log), "mdp", eps=eps)
    return plan_with_alergia_model(environment, log, model)
