"""Held-out test environments. Do not use them to design or tune the default learner."""

from collections.abc import Callable, Iterator
from functools import partial

from reference_suite.small.environments import build_maze, build_random_rdp
from reference_suite.small.pomdp import TERMINAL_STATE, FinitePOMDP, Outcome


def build_two_cues() -> FinitePOMDP:
    """Two cue bits occur among random observations. A later query selects the cue that the last action must equal."""

    def get_outcomes(state: tuple[int, int, int, int], action: int) -> list[Outcome]:
        step, first_cue, second_cue, query = state
        if step == 1:
            return [(0.5, (2, first_cue, cue, 0), 2 + cue, 0.0) for cue in (0, 1)]
        if step == 4:
            return [(0.5, (5, first_cue, second_cue, cue_index), 7 + cue_index, 0.0) for cue_index in (0, 1)]
        if step == 5:
            return [(1.0, TERMINAL_STATE, 9, float(action == (first_cue, second_cue)[query]))]
        return [(1 / 3, (step + 1, first_cue, second_cue, 0), 4 + index, 0.0) for index in range(3)]

    initial_outcomes = [(0.5, (0, cue, 0, 0), cue) for cue in (0, 1)]
    return FinitePOMDP(horizon=6, action_count=2, initial_outcomes=initial_outcomes, get_outcomes=get_outcomes)


def build_unseen_stock() -> FinitePOMDP:
    """Action 0 buys an item, up to an unobserved stock of 3. Action 1 sells one at a price set by the buyer's type."""
    buyer_distribution = {0: 0.7, 1: 0.3}

    def get_outcomes(state: tuple[int, int], action: int) -> list[Outcome]:
        stock, buyer_type = state
        reward = 0.0
        if action == 0:
            reward = -1.0
            stock = min(3, stock + 1)
        elif action == 1:
            reward = 2.0 + 3 * buyer_type if stock else -2.0
            stock = max(0, stock - 1)
        return [
            (probability, (stock, next_type), next_type, reward)
            for next_type, probability in buyer_distribution.items()
        ]

    return FinitePOMDP(horizon=10, action_count=3, initial_outcomes=[(1.0, (0, 0), 0)], get_outcomes=get_outcomes)


def build_annoyed_customer() -> FinitePOMDP:
    """A message (action 1) raises the probability of a sale. A third consecutive message may terminate the episode."""

    def get_outcomes(message_count: int, action: int) -> list[Outcome]:
        if action == 0:
            return [(0.1, 0, 1, 1.0), (0.9, 0, 0, 0.0)]
        if message_count == 2:
            return [(0.7, TERMINAL_STATE, 2, 0.0), (0.3, 2, 0, 0.0)]
        return [(0.5, message_count + 1, 1, 1.0), (0.5, message_count + 1, 0, 0.0)]

    return FinitePOMDP(horizon=12, action_count=2, initial_outcomes=[(1.0, 0, 0)], get_outcomes=get_outcomes)


def build_ring() -> FinitePOMDP:
    """A cycle of six cells, of which only cell 0 has a distinct observation. Action 2 in cell 3 has reward 1."""
    move_offsets = (1, -1, 2)

    def get_outcomes(cell: int, action: int) -> list[Outcome]:
        next_cell = (cell + move_offsets[action]) % 6
        return [(1.0, next_cell, int(next_cell == 0), float(action == 2 and cell == 3))]

    return FinitePOMDP(horizon=12, action_count=3, initial_outcomes=[(1.0, 0, 1)], get_outcomes=get_outcomes)


def build_patterned_opponent() -> FinitePOMDP:
    """Rock, paper, scissors. With probability 0.8 the opponent plays the best response to the action two steps ago."""
    rewards = (0.0, 1.0, -1.0)

    def get_outcomes(state: tuple[int, int], action: int) -> Iterator[Outcome]:
        second_last_action, last_action = state
        for opponent_action in range(3):
            probability = 0.8 if opponent_action == (second_last_action + 1) % 3 else 0.1
            yield probability, (last_action, action), opponent_action, rewards[(action - opponent_action) % 3]

    return FinitePOMDP(horizon=10, action_count=3, initial_outcomes=[(1.0, (0, 0), 3)], get_outcomes=get_outcomes)


def build_wearing_machine() -> FinitePOMDP:
    """Action 0 runs a machine whose failure is observed only through rewards. Action 1 repairs it at a cost of 1."""

    def get_outcomes(has_failed: bool, action: int) -> list[Outcome]:
        if action == 1:
            return [(1.0, False, 0, -1.0)]
        success_probability = 0.1 if has_failed else 0.95
        failure_probability = 1.0 if has_failed else 0.2
        reward_distribution = {2.0: success_probability, 0.0: 1 - success_probability}
        state_distribution = {True: failure_probability, False: 1 - failure_probability}
        return [
            (reward_probability * state_probability, next_state, 0, reward)
            for reward, reward_probability in reward_distribution.items()
            for next_state, state_probability in state_distribution.items()
        ]

    return FinitePOMDP(horizon=10, action_count=2, initial_outcomes=[(1.0, False, 0)], get_outcomes=get_outcomes)


HELD_OUT_ENVIRONMENTS: dict[str, Callable[[], FinitePOMDP]] = {
    "two-cues": build_two_cues,
    "unseen-stock": build_unseen_stock,
    "annoyed-customer": build_annoyed_customer,
    "ring": build_ring,
    "patterned-opponent": build_patterned_opponent,
    "wearing-machine": build_wearing_machine,
    "crooked-maze": partial(build_maze, ["...#", ".#..", ".#G#"], horizon=10),
    "random-10": partial(build_random_rdp, state_count=10, action_count=2, observation_count=4, horizon=12, seed=31),
}
