"""The hard instance of the sample complexity lower bound: section 6.8.7 of Cipollone's thesis."""

from collections.abc import Iterable

from markovrep.domains.behavior_policies import build_uniform_policy, require_domain
from markovrep.errors import InputError
from markovrep.processes import RDP
from markovrep.processes.process import Outcome
from markovrep.support import checks
from markovrep.support.arrays import Floats

ARMS = (0, 1)
PARITIES = ("even", "odd")
BRANCHES = (*PARITIES, "bandit", "won", "lost")
MAX_HORIZON = 100_000

ParityState = tuple[str, int]  # the branch, and the number of observations so far


def parity_bandit(
    code: str | Iterable[int] = "101", horizon: int = 5, xi: float = 0.5, eta: float = 0.25, best_arm: int = 1
) -> RDP:
    """Create an RDP in which each episode is, with equal probability, a noisy parity problem or a two-armed bandit.

    A parity episode emits L = `len(code)` random bits, and a bandit episode emits `"+"` L times. The next action
    decides the episode: a win yields reward 1 on each of the remaining `horizon - L` steps.

    Args:
        code: The mask of the bits that count toward the parity.
        horizon: The number of steps in an episode, at least L + 1.
        xi: The action that equals the parity wins with probability `(1 + xi) / 2`, and the other with `(1 - xi) / 2`.
        eta: Arm 0 wins with probability 1/2. Arm 1 wins with `(1 + eta) / 2` if it is `best_arm`, and otherwise with
            `(1 - eta) / 2`.
        best_arm: The better arm, 0 or 1.

    Returns:
        An RDP whose states are (branch, number of observations).

    Raises:
        InputError: If `code` is not a non-empty sequence of bits, or another parameter is out of range.
    """
    bits = _parse_bits(code)
    horizon = checks.check_integer("horizon", horizon, len(bits) + 1, MAX_HORIZON)
    xi = checks.check_unit_interval("xi", xi)
    eta = checks.check_unit_interval("eta", eta)
    best_arm = checks.check_integer("best_arm", best_arm, 0, 1)
    win_biases = {"even": (xi, -xi), "odd": (-xi, xi), "bandit": (0.0, eta if best_arm == 1 else -eta)}

    def list_bit_outcomes(parity: int, time: int) -> list[Outcome]:
        return [(0.5, (PARITIES[parity ^ (bit & bits[time])], time + 1), str(bit), 0.0) for bit in (0, 1)]

    def list_outcomes(state: ParityState, arm: int) -> list[Outcome]:
        branch, time = state
        if time > len(bits):
            return [(1.0, (branch, time + 1), "+" if branch == "won" else "-", float(branch == "won"))]
        if time < len(bits):
            if branch == "bandit":
                return [(1.0, (branch, time + 1), "+", 0.0)]
            return list_bit_outcomes(PARITIES.index(branch), time)
        bias = win_biases[branch][arm]
        return [((1 + bias) / 2, ("won", time + 1), "+", 0.0), ((1 - bias) / 2, ("lost", time + 1), "-", 0.0)]

    parity_outcomes = [
        (probability / 2, state, observation) for probability, state, observation, _ in list_bit_outcomes(0, 0)
    ]
    return RDP.explore([*parity_outcomes, (0.5, ("bandit", 1), "+")], list_outcomes, ARMS, horizon)


def parity_bandit_logger(rdp: RDP, rarity: float = 2.0) -> Floats:
    """Create the behavior policy that is uniform except at the bandit's decision step.

    Args:
        rdp: An RDP from `parity_bandit`.
        rarity: The reciprocal of the probability of pulling arm 1 at that step. Must exceed 1.

    Returns:
        The (S, A) action probabilities.

    Raises:
        InputError: If `rdp` is from another domain, or `rarity` is out of range.
    """
    require_domain(rdp, "parity_bandit", ARMS, lambda state: len(state) == 2 and state[0] in BRANCHES)
    probability = 1 / checks.check_range("rarity", rarity, 1)
    policy = build_uniform_policy(rdp, lambda _: ARMS)
    # States are indexed in breadth-first order, so the branch's last state is its decision step.
    decision_state = max(
        index for index, state in enumerate(rdp.states) if isinstance(state, tuple) and state[0] == "bandit"
    )
    policy[decision_state] = 1 - probability, probability
    return policy


def _parse_bits(code: str | Iterable[int]) -> list[int]:
    digits = [str(digit) for digit in code] if isinstance(code, Iterable) else []
    if not digits or not set(digits) <= {"0", "1"}:
        raise InputError(f"code must be one or more bits, such as '101'; got {code!r}")
    return [int(digit) for digit in digits]
