"""The tiger problem, and the POMDPs of chapter 5 of Cipollone's thesis."""

import math

import numpy as np

from markovrep.domains import cookies
from markovrep.processes import POMDP, RDP
from markovrep.processes.process import Outcome
from markovrep.support import checks

StepOutcomes = list[tuple[float, object, float]]


def tiger(accuracy: float = 0.85, discount: float = 0.95) -> POMDP:
    """Create the tiger problem.

    Listening yields reward -1 and a noisy observation of the tiger's side. Opening the tiger's door yields -100, and
    opening the other yields 10. Opening either resets the problem.

    Args:
        accuracy: The probability that listening reports the correct side.
        discount: The discount factor.

    Returns:
        A POMDP with two hidden states.
    """
    accuracy = checks.check_unit_interval("accuracy", accuracy)
    uniform = np.full((2, 2), 0.5)
    return POMDP.from_arrays(
        [np.eye(2), uniform, uniform],
        np.array([[[accuracy, 1 - accuracy], [1 - accuracy, accuracy]], uniform, uniform]),
        [[-1, -100, 10], [-1, 10, -100]],
        discount=discount,
        states=["left", "right"],
        actions=["listen", "open-left", "open-right"],
        observations=["hear-left", "hear-right"],
    )


def cookie_pomdp(discount: float = 0.95) -> POMDP:
    """Create the `cookie` domain with an infinite horizon, starting in the white room.

    Args:
        discount: The discount factor.

    Returns:
        A POMDP whose hidden states are (the agent's room, the cookie's room).
    """

    def list_outcomes(state: cookies.CookieState, action: str) -> StepOutcomes:
        next_states, reward = cookies.apply_action(state, action)
        return [(1 / len(next_states), next_state, reward) for next_state in next_states]

    initial_state = "white", "nowhere"
    return POMDP.explore(initial_state, list_outcomes, cookies.get_observation, cookies.ACTIONS, discount=discount)


def combination_lock(horizon: int = 4, n_actions: int = 2, epsilon: float = 0.25, seed: int = 0) -> POMDP:
    """Create a combination lock, in which only the time step is observed.

    The last step yields reward 1 with probability 1/2, or `1/2 + epsilon` after one secret sequence of actions.

    Args:
        horizon: The number of steps in an episode, which is the length of the secret sequence.
        n_actions: The number of actions.
        epsilon: The advantage of the secret sequence, in [0, 0.5].
        seed: The random seed for the secret sequence.

    Returns:
        A POMDP whose hidden states are (time step, whether all actions so far were correct).
    """
    horizon = checks.check_integer("horizon", horizon, 1, 5000)
    epsilon = checks.check_range("epsilon", epsilon, 0, 0.5, closed=True)
    rng = np.random.default_rng(checks.check_seed(seed))
    secret_actions = rng.integers(checks.check_integer("n_actions", n_actions), size=horizon)

    def list_outcomes(state: tuple[int, bool], action: int) -> StepOutcomes:
        time, is_correct = state
        if time == horizon:
            return [(1, state, 0)]
        is_correct = is_correct and bool(action == secret_actions[time])
        next_state = time + 1, is_correct
        reward_probability = 0.0
        if time + 1 == horizon:
            reward_probability = 0.5 + epsilon if is_correct else 0.5
        return [(reward_probability, next_state, 1), (1 - reward_probability, next_state, 0)]

    return POMDP.explore((0, True), list_outcomes, lambda state: state[0], range(n_actions), horizon=horizon)


def p1(chance: float = 0.1) -> POMDP:
    """Create the POMDP of Theorem 5.4, which has no equivalent RDP.

    Action 0 may cause an unobserved transition from state 0 to state 1. Action 1 reveals whether it occurred.

    Args:
        chance: The probability of that transition.

    Returns:
        A POMDP with three hidden states and no rewards.
    """
    probability = checks.check_unit_interval("chance", chance)
    return POMDP.from_arrays(
        [[[1 - probability, probability, 0], [0, 1, 0], [0, 0, 1]], [[1, 0, 0], [0, 0, 1], [0, 0, 1]]],
        [[1, 0], [1, 0], [0, 1]],
        np.zeros((3, 2)),
        0,
        observed_start=True,
        observations=["bottom", "top"],
    )


def p1_approximation(chance: float = 0.1, epsilon: float = 0.01) -> RDP:
    """Create the ε-approximation of `p1` from Proposition 5.10.

    Args:
        chance: The transition probability, as in `p1`.
        epsilon: The maximum approximation error.

    Returns:
        An RDP that counts consecutive uses of action 0, up to a limit that depends on both parameters.
    """
    stay_probability = 1 - checks.check_unit_interval("chance", chance)
    epsilon = checks.check_range("epsilon", epsilon)
    max_count = 1
    if 0 < stay_probability < 1:
        max_count = max(1, math.ceil(math.log(epsilon / 2) / math.log(stay_probability)))

    def list_outcomes(count: int | str, action: int) -> list[Outcome]:
        if isinstance(count, str):
            return [(1, "fired", "top", 0)]
        if action == 0:
            return [(1, min(count + 1, max_count), "bottom", 0)]
        return [(stay_probability**count, 0, "bottom", 0), (1 - stay_probability**count, "fired", "top", 0)]

    return RDP.explore([(1, 0, "bottom")], list_outcomes, [0, 1], None)


def p3(xi: float = 0.4, discount: float = 0.95) -> POMDP:
    """Create the POMDP of Proposition 5.5.

    Action 0 emits a noisy observation of a hidden sign. Action 1 guesses plus, and action 2 guesses minus. After a
    correct guess, every step yields reward 1.

    Args:
        xi: An observation equals the sign with probability `(1 + xi) / 2`.
        discount: The discount factor.

    Returns:
        A POMDP with five hidden states.
    """
    accuracy = (1 + checks.check_unit_interval("xi", xi)) / 2

    def list_outcomes(state: str, action: int) -> StepOutcomes:
        if state == "start":
            return [(0.5, "+", 0), (0.5, "-", 0)]
        if state in ("won", "lost") or action == 0:
            return [(1, state, float(state == "won"))]
        return [(1, "won" if state == "+-"[action - 1] else "lost", 0)]

    def get_observation_distribution(state: str) -> str | dict[str, float]:
        if state not in ("+", "-"):
            return state
        return {sign: accuracy if sign == state else 1 - accuracy for sign in "+-"}

    return POMDP.explore("start", list_outcomes, get_observation_distribution, range(3), discount=discount)
