"""Reference implementations of tabular online learners, and stub environments."""

from collections import defaultdict

import gymnasium
import numpy as np


class ReferenceQLearner:
    """Q-learning that implements the protocol for user-defined learners."""

    def __init__(self, task, alpha=0.1, epsilon=0.1):
        self.q = defaultdict(lambda: np.zeros(task.n_actions))
        self.rng = np.random.default_rng(task.seed)
        self.alpha = alpha
        self.epsilon = epsilon
        self.transitions = []

    def act(self, state, time):
        values = self.q[state]
        candidates = np.flatnonzero((values == values.max()) | (self.rng.random() < self.epsilon))
        return candidates[self.rng.integers(len(candidates))]

    def update(self, state, action, reward, next_state, discount):
        self.transitions.append((state, action, reward, next_state, discount))
        self.q[state][action] += self.alpha * (reward + discount * self.q[next_state].max() - self.q[state][action])

    def best_action(self, state):
        return int(self.q[state].argmax())

    def value(self, state):
        return self.q[state].max()


class StepRecorder(gymnasium.Wrapper):
    """Records each step as (state, action, reward, next state, terminated, truncated)."""

    def __init__(self, env):
        super().__init__(env)
        self.steps = []

    def reset(self, **options):
        self.state, info = self.env.reset(**options)
        return self.state, info

    def step(self, action):
        state, reward, terminated, truncated, info = self.env.step(action)
        self.steps.append((self.state, action, reward, state, terminated, truncated))
        self.state = state
        return state, reward, terminated, truncated, info


class ScriptedEnv(gymnasium.Env):
    """Returns observation `first` from `reset`, and `result` from every `step`."""

    def __init__(self, result, first=0, observation_space=None, action_space=None):
        self.result = result
        self.initial_observation = first
        self.received_actions = []
        self.observation_space = gymnasium.spaces.Discrete(2) if observation_space is None else observation_space
        self.action_space = gymnasium.spaces.Discrete(1) if action_space is None else action_space

    def reset(self, *, seed=None, options=None):
        return self.initial_observation, {}

    def step(self, action):
        self.received_actions.append(action)
        return self.result


def run_q_learning(steps, shape, discount, alpha):
    """Return the Q-table after `steps`. `alpha(time, update_count)` is the learning rate."""
    q = np.zeros(shape)
    update_counts = np.zeros(shape)
    for time, (state, action, reward, next_state, terminated, _) in enumerate(steps):
        pair = state, action
        update_counts[pair] += 1
        target = reward if terminated else reward + discount * q[next_state].max()
        q[pair] += alpha(time, update_counts[pair]) * (target - q[pair])
    return q


def run_delayed_q(steps, shape, discount, m, margin, initial):
    """Return the Q-table of Delayed Q-learning, which attempts an update after every `m` samples of a pair."""
    q = np.full(shape, initial)
    target_sums = np.zeros(shape)
    counts = np.zeros(shape)
    last_attempt_times = np.zeros(shape)
    is_learning = np.ones(shape, bool)
    last_update_time = 0
    for time, (state, action, reward, next_state, terminated, _) in enumerate(steps, 1):
        pair = state, action
        if not is_learning[pair]:
            is_learning[pair] = last_attempt_times[pair] < last_update_time
            continue
        target_sums[pair] += reward if terminated else reward + discount * q[next_state].max()
        counts[pair] += 1
        if counts[pair] == m:
            if q[pair] - target_sums[pair] / m >= 2 * margin:
                q[pair] = target_sums[pair] / m + margin
                last_update_time = time
            elif last_attempt_times[pair] >= last_update_time:
                is_learning[pair] = False
            last_attempt_times[pair] = time
            target_sums[pair] = 0
            counts[pair] = 0
    return q


def run_r_max(steps, shape, discount, m, initial):
    """Return the Q-table of R-max. A pair with fewer than `m` samples has the value `initial`."""
    counts = np.zeros(shape)
    rewards = np.zeros(shape)
    transitions = np.zeros((*shape, shape[0]))
    for state, action, reward, next_state, terminated, _ in steps:
        if counts[state, action] < m:
            counts[state, action] += 1
            rewards[state, action] += reward / m
            if not terminated:
                transitions[state, action, next_state] += 1 / m
    q = np.full(shape, initial)
    for _ in range(500):
        q = np.where(counts == m, rewards + discount * transitions @ q.max(1), initial)
    return q
