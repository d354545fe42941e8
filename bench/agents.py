"""Times online learning, in million steps per second on one thread, against a numba loop and simple_rl."""

# ruff: noqa: NPY002  (the legacy np.random functions are the fastest ones under numba)

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium
import numba
import numpy as np

import markovrep as mr
import models
from markovrep.agents import DelayedQ, DoubleQ, QLearning, RMax, Sarsa
from markovrep.domains import room_layout, rooms
from reporting import print_header, print_row
from timing import Job, measure_best_times

DISCOUNT = 0.99
EPSILON = 0.1
LEARNING_RATE = 0.1
NO_STATE = -1
GYMNASIUM_IDS = ("FrozenLake8x8-v1", "Taxi-v4", "CliffWalking-v1", "Blackjack-v1", "markovrep/EightRooms-v0")


@numba.njit
def run_q_learning(
    row_offsets: np.ndarray,
    transition_cdf: np.ndarray,
    successors: np.ndarray,
    rewards: np.ndarray,
    is_terminal: np.ndarray,
    initial_cdf: np.ndarray,
    step_count: int,
    time_limit: int,
) -> np.ndarray:
    """Return the Q-values after `step_count` steps of epsilon-greedy Q-learning in an MDP in CSR form."""
    n_actions = rewards.shape[1]
    q_values = np.zeros(rewards.shape)
    state = NO_STATE
    episode_length = 0
    for _ in range(step_count):
        if state < 0:
            state = np.searchsorted(initial_cdf, np.random.random())
            episode_length = 0

        if np.random.random() < EPSILON:
            action = int(np.random.random() * n_actions)
        else:
            # Reservoir sampling breaks ties uniformly.
            action = 0
            tie_count = 1
            for candidate in range(1, n_actions):
                if q_values[state, candidate] > q_values[state, action]:
                    action = candidate
                    tie_count = 1
                elif q_values[state, candidate] == q_values[state, action]:
                    tie_count += 1
                    if np.random.random() * tie_count < 1:
                        action = candidate

        row = state * n_actions + action
        threshold = np.random.random()
        entry = row_offsets[row]
        while entry < row_offsets[row + 1] and transition_cdf[entry] < threshold:
            entry += 1
        terminated = entry == row_offsets[row + 1] or is_terminal[successors[entry]]

        next_value = 0.0
        if not terminated:
            next_value = q_values[successors[entry], 0]
            for candidate in range(1, n_actions):
                next_value = max(next_value, q_values[successors[entry], candidate])
        td_error = rewards[state, action] + DISCOUNT * next_value - q_values[state, action]
        q_values[state, action] += LEARNING_RATE * td_error
        episode_length += 1
        state = NO_STATE if terminated or episode_length == time_limit else successors[entry]
    return q_values


def prepare_numba_job(mdp: mr.MDP, step_count: int, time_limit: int) -> Job:
    """Build the sampling tables and compile `run_q_learning`, so that neither is timed. `mr.train` times its tables."""
    transitions = mdp.to_sparse()
    cumulative_sums = np.append(0, transitions.data.cumsum())
    row_start_sums = np.repeat(cumulative_sums[transitions.indptr[:-1]], np.diff(transitions.indptr))
    run_steps = partial(
        run_q_learning,
        row_offsets=transitions.indptr.astype(np.int64),
        transition_cdf=cumulative_sums[1:] - row_start_sums,
        successors=transitions.indices.astype(np.int32),
        rewards=mdp.rewards,
        is_terminal=mdp.terminal,
        initial_cdf=mdp.initial.cumsum(),
        time_limit=time_limit,
    )
    run_steps(step_count=1)
    return partial(run_steps, step_count=step_count)


def generate_mdps() -> Iterator[tuple[str, mr.MDP, int]]:
    """Yield each case's name, MDP and time limit."""
    for name in ("FrozenLake8x8-v1", "Taxi-v4"):
        yield name, mr.MDP.from_gymnasium(gymnasium.make(name)), 200
    yield "2 by 4 rooms", rooms(room_layout(2, 4, 5), goal=7, start=(0, 0), noise=0.2, moves_only=True).mdp, 1000
    yield "8-rooms", mr.domains.eight_rooms().mdp, 70
    build_garnet = partial(models.build_garnet, seed=7)
    yield "random, 500 states", mr.MDP.from_sparse(*build_garnet(500)), 200
    yield "random, 30 actions", mr.MDP.from_sparse(*build_garnet(200, n_actions=30, successor_count=3)), 200
    yield "random, 100,000 states", mr.MDP.from_sparse(*build_garnet(100_000)), 200


def benchmark_mdp(name: str, mdp: mr.MDP, step_count: int, time_limit: int) -> None:
    """Print the throughput of the numba baseline and of each agent in `mdp`."""
    train_agent = partial(mr.train, process=mdp, steps=step_count, discount=DISCOUNT, time_limit=time_limit)
    jobs = [
        prepare_numba_job(mdp, step_count, time_limit),
        *(partial(train_agent, agent) for agent in (QLearning(), DoubleQ(), Sarsa(), DelayedQ(), RMax())),
        partial(train_agent, QLearning(), potential=mr.solve(mdp, discount=DISCOUNT).values),
    ]
    times = measure_best_times(jobs, repeat_count=3 if step_count > 10**6 else 7)
    numba_rate, q_learning_rate, *other_rates = step_count / 1e6 / np.array(times)
    figures = numba_rate, q_learning_rate, q_learning_rate / numba_rate, *other_rates
    print_row(name, f"{step_count:,}", *(f"{figure:.1f}" for figure in figures))


def benchmark_mdps() -> None:
    print_header(
        "Environment", "Steps", "numba", "Q-learning", "Ratio", "Double Q", "SARSA", "Delayed Q", "R-MAX", "Shaped Q"
    )
    for name, mdp, time_limit in generate_mdps():
        for step_count in (100_000, 10_000_000):
            benchmark_mdp(name, mdp, step_count, time_limit)


def benchmark_simple_rl(step_count: int = 50_000) -> None:
    from simple_rl.agents import QLearningAgent
    from simple_rl.tasks import FourRoomMDP

    task = FourRoomMDP(width=15, height=15, goal_locs=[(15, 15)], slip_prob=0.2)
    agent = QLearningAgent(task.get_actions())
    state = task.get_init_state()
    reward = 0
    start_time = time.perf_counter()
    for step in range(step_count):
        reward, state = task.execute_agent_action(agent.act(state, reward))
        if state.is_terminal() or step % 1000 == 999:
            task.reset()
            agent.end_of_episode()
            state = task.get_init_state()
            reward = 0
    seconds = time.perf_counter() - start_time
    print(f"\nsimple_rl, four rooms: {step_count / 1e6 / seconds:.3f}\n")


class ActionRecorder(gymnasium.Wrapper):
    """Appends each action to `actions`."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self.actions: list[int] = []

    def step(self, action: int) -> tuple[Any, ...]:
        self.actions.append(action)
        return self.env.step(action)


def replay_actions(env: gymnasium.Env, actions: list[int]) -> None:
    env.reset(seed=0)
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()


def benchmark_gymnasium(step_count: int = 50_000) -> None:
    """Print the time per step of Q-learning, and of the environment alone with the same actions."""
    import markovrep.integrations.envs  # noqa: F401  (registers markovrep's environments)

    train_agent = partial(mr.train, QLearning(), steps=step_count, discount=DISCOUNT)
    print_header("Environment", "Alone, µs per step", "With learning", "Overhead")
    for name in GYMNASIUM_IDS:
        env = gymnasium.make(name)
        recorder = ActionRecorder(env)
        train_agent(recorder)
        jobs = [partial(replay_actions, env, recorder.actions), partial(train_agent, env)]
        replay_time, training_time = np.array(measure_best_times(jobs, repeat_count=5)) * 1e6 / step_count
        print_row(name, f"{replay_time:.1f}", f"{training_time:.1f}", f"{training_time / replay_time - 1:.0%}")


def benchmark_seeds() -> None:
    mdp = mr.domains.eight_rooms().mdp
    train_seeds = partial(mr.train_seeds, QLearning(), mdp, seeds=100, steps=300_000, discount=0.98, time_limit=70)
    jobs = [partial(train_seeds, threads=threads) for threads in (1, 2)]
    serial_seconds, parallel_seconds = measure_best_times(jobs, repeat_count=3)
    print(f"\n100 seeds of 300,000 steps: {serial_seconds:.2f} s on one thread, {parallel_seconds:.2f} s on two")


if __name__ == "__main__":
    benchmark_mdps()
    benchmark_simple_rl()
    benchmark_gymnasium()
    benchmark_seeds()
