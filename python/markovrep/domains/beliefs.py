"""The belief RDP of a hidden-state environment. Beliefs are exact fractions, so that equal ones are one state."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any

from markovrep.processes import RDP
from markovrep.processes.process import Outcome
from markovrep.symbols import Label

Belief = tuple[tuple[Any, Fraction], ...]
"""`(hidden state, probability)` pairs, sorted by hidden state."""

HiddenStateTransition = tuple[Sequence[Any], float]
"""The equally likely next hidden states, and the reward."""


def build_belief_rdp(
    initial_states: Sequence[Any],
    apply_action: Callable[[Any, Any], HiddenStateTransition],
    get_observation: Callable[[Any], Label],
    actions: Iterable[Label],
    horizon: int,
) -> RDP:
    """Enumerate the beliefs reachable from the uniform one over `initial_states`. Hidden states must be sortable."""

    def compute_posteriors(weighted_transitions: Iterable[tuple[Fraction, HiddenStateTransition]]) -> list[Outcome]:
        joint: dict[tuple[Label, float], dict[Any, Fraction]] = defaultdict(lambda: defaultdict(Fraction))
        for probability, (next_states, reward) in weighted_transitions:
            for state in next_states:
                joint[get_observation(state), reward][state] += probability / len(next_states)
        outcomes: list[Outcome] = []
        for (observation, reward), masses in joint.items():
            total = sum(masses.values())
            posterior = tuple((state, masses[state] / total) for state in sorted(masses))
            outcomes.append((float(total), posterior, observation, reward))
        return outcomes

    def list_outcomes(belief: Belief, action: Label) -> list[Outcome]:
        return compute_posteriors((probability, apply_action(state, action)) for state, probability in belief)

    initial_outcomes = [outcome[:3] for outcome in compute_posteriors([(Fraction(1), (initial_states, 0.0))])]
    return RDP.explore(initial_outcomes, list_outcomes, actions, horizon)
