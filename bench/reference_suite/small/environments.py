"""The small environments. Each requires a different kind of memory."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from reference_suite.small.pomdp import TERMINAL_STATE, FinitePOMDP, Outcome

type Cell = tuple[int, int]  # row, column

MOVE_OFFSETS = [(-1, 0), (0, 1), (1, 0), (0, -1)]


def build_t_maze(length: int, corridor_observation_count: int = 1) -> FinitePOMDP:
    """The first observation is the rewarded last action. Observations in the corridor are uniformly random."""
    junction_observation = 2

    def get_outcomes(state: tuple[int, int], action: int) -> list[Outcome]:
        goal, position = state
        if position > length:
            return [(1.0, state, junction_observation, float(action == goal))]
        next_state = goal, position + 1
        if position == length:
            return [(1.0, next_state, junction_observation, 0.0)]
        probability = 1 / corridor_observation_count
        return [(probability, next_state, 3 + index, 0.0) for index in range(corridor_observation_count)]

    return FinitePOMDP(
        horizon=length + 2,
        action_count=2,
        initial_outcomes=[(0.5, (goal, 0), goal) for goal in (0, 1)],
        get_outcomes=get_outcomes,
    )


def build_cookie(horizon: int) -> FinitePOMDP:
    """A button in room 2 puts a cookie in room 0 or 1. Actions 0 to 2 enter or leave a room; 3 presses or eats."""
    button_room = 2
    hall = 3

    def get_outcomes(state: tuple[int, int | None], action: int) -> list[Outcome]:
        room, cookie_room = state
        if action < 3:
            next_room = action if room == hall else hall
            observation = 4 + next_room if next_room == cookie_room else next_room
            return [(1.0, (next_room, cookie_room), observation, 0.0)]
        if room == button_room:
            return [(0.5, (room, next_cookie_room), room, 0.0) for next_cookie_room in (0, 1)]
        if room == cookie_room:
            return [(1.0, (room, None), room, 1.0)]
        return [(1.0, state, room, 0.0)]

    return FinitePOMDP(horizon, action_count=4, initial_outcomes=[(1.0, (hall, None), hall)], get_outcomes=get_outcomes)


def build_maze(layout: list[str], horizon: int) -> FinitePOMDP:
    """The observation encodes the adjacent walls (#). Entering G has reward 1; the next step resets the position."""
    symbols = {
        (row, column): symbol for row, line in enumerate(layout) for column, symbol in enumerate(line) if symbol != "#"
    }

    def get_neighbors(cell: Cell) -> list[Cell]:
        return [(cell[0] + row_offset, cell[1] + column_offset) for row_offset, column_offset in MOVE_OFFSETS]

    patterns = {cell: (*(neighbor in symbols for neighbor in get_neighbors(cell)), symbols[cell]) for cell in symbols}
    distinct_patterns = sorted(set(patterns.values()))
    observations = {cell: distinct_patterns.index(pattern) for cell, pattern in patterns.items()}
    start_cells = [cell for cell, symbol in symbols.items() if symbol != "G"]
    initial_outcomes = [(1 / len(start_cells), cell, observations[cell]) for cell in start_cells]

    def get_outcomes(cell: Cell, action: int) -> list[Outcome]:
        if symbols[cell] == "G":
            return [(*outcome, 0.0) for outcome in initial_outcomes]
        neighbor = get_neighbors(cell)[action]
        next_cell = neighbor if neighbor in symbols else cell
        return [(1.0, next_cell, observations[next_cell], float(symbols[next_cell] == "G"))]

    return FinitePOMDP(horizon, action_count=4, initial_outcomes=initial_outcomes, get_outcomes=get_outcomes)


def build_cheese_maze(horizon: int) -> FinitePOMDP:
    return build_maze([".....", ".#.#.", ".#G#."], horizon)


def build_tiger(horizon: int, accuracy: float = 0.85) -> FinitePOMDP:
    """Action 0 observes the tiger's side with probability `accuracy`. Actions 1 and 2 open a door and resample it."""
    initial_outcomes = [(0.5, side, 2) for side in (0, 1)]

    def get_outcomes(side: int, action: int) -> list[Outcome]:
        if action == 0:
            return [(accuracy, side, side, -1.0), (1 - accuracy, side, 1 - side, -1.0)]
        reward = -100.0 if action - 1 == side else 10.0
        return [(*outcome, reward) for outcome in initial_outcomes]

    return FinitePOMDP(horizon, action_count=3, initial_outcomes=initial_outcomes, get_outcomes=get_outcomes)


def build_parity(mask: str, accuracy: float = 0.9) -> FinitePOMDP:
    """Observations are random bits. The last action is rewarded for equaling the parity of those selected by `mask`."""

    def get_outcomes(state: tuple[int, int], action: int) -> list[Outcome]:
        position, parity = state
        if position == len(mask):
            reward_probability = accuracy if action == parity else 1 - accuracy
            return [(reward_probability, state, 2, 1.0), (1 - reward_probability, state, 2, 0.0)]
        return [(0.5, (position + 1, parity ^ (bit & int(mask[position]))), bit, 0.0) for bit in (0, 1)]

    return FinitePOMDP(len(mask) + 1, action_count=2, initial_outcomes=[(1.0, (0, 0), 2)], get_outcomes=get_outcomes)


def build_rotating_bandit(arm_count: int, horizon: int) -> FinitePOMDP:
    """Each reward increments the index of the best arm, modulo `arm_count`."""

    def get_outcomes(best_arm: int, action: int) -> list[Outcome]:
        reward_probability = 0.9 if action == best_arm else 0.2
        return [(reward_probability, (best_arm + 1) % arm_count, 1, 1.0), (1 - reward_probability, best_arm, 0, 0.0)]

    return FinitePOMDP(horizon, action_count=arm_count, initial_outcomes=[(1.0, 0, 0)], get_outcomes=get_outcomes)


def build_reversal_bandit(
    horizon: int, switch_probability: float = 0.1, best_arm_probability: float = 0.85
) -> FinitePOMDP:
    """The best arm switches at random. The observation is constant, so only rewards carry information."""

    def get_outcomes(best_arm: int, action: int) -> list[Outcome]:
        success_probability = best_arm_probability if action == best_arm else 1 - best_arm_probability
        arm_distribution = {best_arm: 1 - switch_probability, 1 - best_arm: switch_probability}
        reward_distribution = {1.0: success_probability, 0.0: 1 - success_probability}
        return [
            (arm_probability * reward_probability, next_arm, 0, reward)
            for next_arm, arm_probability in arm_distribution.items()
            for reward, reward_probability in reward_distribution.items()
        ]

    initial_outcomes = [(0.5, arm, 0) for arm in (0, 1)]
    return FinitePOMDP(horizon, action_count=2, initial_outcomes=initial_outcomes, get_outcomes=get_outcomes)


def build_random_rdp(
    *, state_count: int, action_count: int, observation_count: int, horizon: int, seed: int
) -> FinitePOMDP:
    """A random automaton over (action, observation), with Dirichlet observations and Bernoulli rewards."""
    rng = np.random.default_rng(seed)
    next_states = rng.integers(state_count, size=(state_count, action_count, observation_count))
    observation_probabilities = rng.dirichlet(np.ones(observation_count), size=(state_count, action_count))
    mean_rewards = rng.beta(0.5, 0.5, size=(state_count, action_count))

    def get_outcomes(state: int, action: int) -> Iterator[Outcome]:
        reward_distribution = {1.0: mean_rewards[state, action], 0.0: 1 - mean_rewards[state, action]}
        for observation, observation_probability in enumerate(observation_probabilities[state, action]):
            next_state = int(next_states[state, action, observation])
            for reward, reward_probability in reward_distribution.items():
                yield observation_probability * reward_probability, next_state, observation, reward

    return FinitePOMDP(horizon, action_count, initial_outcomes=[(1.0, 0, 0)], get_outcomes=get_outcomes)


def build_markov_grid(side: int, horizon: int) -> FinitePOMDP:
    """A fully observable grid with noisy moves, in which a memoryless policy is optimal."""

    def get_outcomes(cell: Cell, action: int) -> Iterator[Outcome]:
        for move, (row_offset, column_offset) in enumerate(MOVE_OFFSETS):
            row = min(max(cell[0] + row_offset, 0), side - 1)
            column = min(max(cell[1] + column_offset, 0), side - 1)
            probability = 0.85 if move == action else 0.05
            yield probability, (row, column), row * side + column, float(row == column == side - 1)

    return FinitePOMDP(horizon, action_count=4, initial_outcomes=[(1.0, (0, 0), 0)], get_outcomes=get_outcomes)


def build_key_door(length: int, horizon: int) -> FinitePOMDP:
    """A corridor with a key at position 0 and a terminal exit at `length`. Possession of the key is not observed.

    The behavior policy moves toward the key, and then toward the exit, with probability 0.75.
    """

    def get_outcomes(state: tuple[int, bool], action: int) -> list[Outcome]:
        position, has_key = state
        next_position = max(position + (1 if action else -1), 0)
        if next_position == length:
            return [(1.0, TERMINAL_STATE, next_position, 1.0 if has_key else 0.2)]
        return [(1.0, (next_position, has_key or next_position == 0), next_position, -0.01)]

    def get_behavior_probabilities(state: tuple[int, bool]) -> tuple[float, float]:
        _, has_key = state
        return (0.25, 0.75) if has_key else (0.75, 0.25)

    start_position = length // 2
    return FinitePOMDP(
        horizon,
        action_count=2,
        initial_outcomes=[(1.0, (start_position, False), start_position)],
        get_outcomes=get_outcomes,
        get_behavior_probabilities=get_behavior_probabilities,
    )


ENVIRONMENTS: dict[str, Callable[[], FinitePOMDP]] = {
    "t-maze-10": partial(build_t_maze, length=10),
    "t-maze-20-noisy": partial(build_t_maze, length=20, corridor_observation_count=3),
    "cookie-9": partial(build_cookie, horizon=9),
    "cheese-6": partial(build_cheese_maze, horizon=6),
    "cheese-12": partial(build_cheese_maze, horizon=12),
    "tiger-6": partial(build_tiger, horizon=6),
    "parity-8": partial(build_parity, mask="10110101"),
    "rotating-3": partial(build_rotating_bandit, arm_count=3, horizon=10),
    "reversal-10": partial(build_reversal_bandit, horizon=10),
    "random-8": partial(build_random_rdp, state_count=8, action_count=3, observation_count=3, horizon=10, seed=1),
    "random-20": partial(build_random_rdp, state_count=20, action_count=4, observation_count=4, horizon=20, seed=2),
    "markov-grid": partial(build_markov_grid, side=4, horizon=12),
    "key-door": partial(build_key_door, length=8, horizon=20),
}

# The target number of episodes for markovrep's default learner in each environment.
EPISODE_BUDGETS = {
    "t-maze-10": 25,
    "t-maze-20-noisy": 50,
    "cookie-9": 800,
    "cheese-6": 200,
    "cheese-12": 100,
    "tiger-6": 3200,
    "parity-8": 3200,
    "rotating-3": 25,
    "reversal-10": 50,
    "random-8": 400,
    "random-20": 3200,
    "markov-grid": 200,
    "key-door": 200,
}
