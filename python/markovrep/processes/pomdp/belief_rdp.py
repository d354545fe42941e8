"""The RDP whose states are a POMDP's reachable beliefs (Theorem 5.7 and Corollary 5.8)."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from markovrep import _core
from markovrep.errors import InputError, LimitError
from markovrep.processes.process import OutcomeTable, Process
from markovrep.processes.rdp.model import RDP
from markovrep.support import checks
from markovrep.support.arrays import Codes, Floats, Ints, factorize_rows
from markovrep.symbols import Alphabet, Label

MAX_BELIEF_ENTRIES = 100_000_000  # belief entries plus outcomes, at about 20 bytes each


class BeliefTable(NamedTuple):
    """Beliefs in compressed sparse row form."""

    probabilities: Floats
    states: Codes
    offsets: Ints
    state_names: Alphabet


@dataclass(frozen=True, eq=False, repr=False)
class BeliefRDP(RDP):
    """An RDP whose states index `beliefs`. With a horizon, the last may be a placeholder for all beliefs beyond it."""

    beliefs: BeliefTable = field(kw_only=True)

    def belief(self, state: int) -> dict[Label, float]:
        """Return the belief of `state` as a dict over its support, which is empty beyond the horizon."""
        state = checks.check_integer("state", state, 0, self.n_states - 1)
        probabilities, hidden_states, offsets, state_names = self.beliefs
        entries = slice(offsets[state], offsets[state + 1])
        names = map(state_names.__getitem__, hidden_states[entries].tolist())
        return dict(zip(names, probabilities[entries].tolist(), strict=True))


def build_belief_rdp(pomdp: Process, horizon: int | None, max_states: int) -> BeliefRDP:
    max_states = checks.check_integer("max_states", max_states, 1, 2**30)
    # An emission is a distinct pair of observation and reward.
    _, reward_codes = np.unique(pomdp.outcomes.rewards, return_inverse=True)
    representatives, emission_codes = factorize_rows(pomdp.outcomes.observations, reward_codes)
    emission_observations = pomdp.outcomes.observations[representatives]
    emission_rewards = pomdp.outcomes.rewards[representatives]
    try:
        (row_offsets, probabilities, targets, emissions), belief_arrays = _core.enumerate_reachable_beliefs(
            pomdp, emission_codes.astype(np.int32), emission_observations, horizon or -1, max_states, MAX_BELIEF_ENTRIES
        )
    except LimitError as error:
        remedy = "Pass a shorter horizon" if horizon else "Pass a horizon"
        if pomdp.available.all():
            remedy += (
                ", or approximate: solve(pomdp, discount=) returns a controller, "
                "and pomdp.cover(max_states=).to_rdp() an RDP"
            )
        raise LimitError(f"{error}. {remedy}") from None
    beliefs = BeliefTable(*belief_arrays, pomdp.states)
    has_placeholder = beliefs.offsets[-1] == beliefs.offsets[-2]  # an empty belief is beyond the horizon
    rdp = BeliefRDP(
        states=Alphabet(tuple(range(len(beliefs.offsets) - 1))),
        actions=pomdp.actions,
        observations=pomdp.observations,
        outcomes=OutcomeTable(
            row_offsets=row_offsets,
            probabilities=probabilities,
            targets=targets,
            observations=emission_observations.take(emissions),
            rewards=emission_rewards.take(emissions),
        ),
        horizon=horizon,
        trusted=True,
        beliefs=beliefs,
        exploration_depth=horizon if has_placeholder else None,
    )
    if not pomdp.available.all():
        has_action = rdp.available.any(1)
        if not has_action.all():
            support = list(rdp.belief(int(np.argmin(has_action))))
            raise InputError(f"no action is available in all of the states {support}, which one belief contains")
    return rdp
