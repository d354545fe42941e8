"""The Cookie domain: a button in one room puts a cookie in one of two others."""

from markovrep.domains.behavior_policies import build_uniform_policy, require_domain
from markovrep.domains.beliefs import Belief, HiddenStateTransition, build_belief_rdp
from markovrep.processes import RDP
from markovrep.support.arrays import Floats

ACTIONS = ("left", "right", "up", "down", "press", "eat")
ROOMS = ("white", "blue", "green", "red")
NEXT_ROOM = {
    ("white", "left"): "blue",
    ("white", "right"): "green",
    ("white", "up"): "red",
    ("blue", "right"): "white",
    ("green", "left"): "white",
    ("red", "down"): "white",
}

CookieState = tuple[str, str]  # the agent's room, and the cookie's room or "nowhere"


def cookie(horizon: int = 9) -> RDP:
    """Create the Cookie domain.

    The white room has the blue room to its left, the green one to its right and the red one above. The initial room is
    uniformly random. Pressing the button in the red room puts the only cookie in the blue or the green room, and it is
    observable only there. Eating it yields reward 1.

    Args:
        horizon: The number of steps in an episode.

    Returns:
        An RDP whose states are beliefs over (the agent's room, the cookie's room).
    """
    return build_belief_rdp([(room, "nowhere") for room in ROOMS], apply_action, get_observation, ACTIONS, horizon)


def cookie_logger(rdp: RDP) -> Floats:
    """Create the behavior policy that is uniform over the actions that change the hidden state.

    These are passing a door, pressing the button and eating an observed cookie.

    Args:
        rdp: An RDP from `cookie`.

    Returns:
        The (S, A) action probabilities.

    Raises:
        InputError: If `rdp` is from another domain.
    """

    def list_effective_actions(belief: Belief) -> list[str]:
        state = belief[0][0]  # all states of a belief agree on the room, and on whether the cookie is in it
        return [action for action in ACTIONS if apply_action(state, action)[0] != [state]]

    require_domain(rdp, "cookie", ACTIONS, lambda belief: all(isinstance(pair, tuple) for pair in belief))
    return build_uniform_policy(rdp, list_effective_actions)


def apply_action(state: CookieState, action: str) -> HiddenStateTransition:
    room, cookie_room = state
    if action == "press" and room == "red":
        return [(room, "blue"), (room, "green")], 0.0
    if action == "eat" and room == cookie_room:
        return [(room, "nowhere")], 1.0
    return [(NEXT_ROOM.get((room, action), room), cookie_room)], 0.0


def get_observation(state: CookieState) -> str:
    room, cookie_room = state
    return f"{room} with cookie" if room == cookie_room else room
