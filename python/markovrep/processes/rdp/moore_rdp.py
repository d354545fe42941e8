"""Chapter 5's form of RDP: a Moore machine that reads (observation, action) and outputs two marginal distributions."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from markovrep.automata import Moore
from markovrep.automata.transition_table import NO_TRANSITION
from markovrep.errors import InputError, LimitError
from markovrep.processes.marginals import (
    MAX_MARGINAL_ENTRIES,
    build_successor_table,
    compute_row_marginals,
    to_reward_independent_rdp,
)
from markovrep.processes.process import SUM_TOLERANCE, Outcome
from markovrep.processes.rdp.equivalence import merge_close_probabilities
from markovrep.processes.rdp.model import RDP
from markovrep.support import checks
from markovrep.support.arrays import Array, Floats, freeze_arrays
from markovrep.symbols import Alphabet, Label


@dataclass(frozen=True, eq=False, repr=False)
class _MooreRdpFields:
    """The validated fields of `MooreRDP`, whose constructor accepts wider types."""

    transitions: Array
    observation_laws: Floats
    reward_laws: Floats
    reward_values: Floats
    observations: Alphabet
    actions: Alphabet
    horizon: int | None


@dataclass(frozen=True, eq=False, repr=False, init=False)
class MooreRDP(_MooreRdpFields):
    """An RDP in chapter 5's form: a Moore machine that reads `(observation, action)`, from initial state 0.

    Each state outputs independent distributions of the next observation and of the reward that accompanies it. The
    arguments are stored as attributes of the same names.

    Args:
        transitions: The next state, (Q, O, A), with -1 for an impossible observation or an unavailable action.
        observation_laws: The observation distribution of each state, (Q, O).
        reward_laws: The distribution of the reward for entering each state, (Q, R).
        reward_values: The support of the reward distributions, (R,).
        observations: The observation labels, in order. Defaults to the indices.
        actions: The action labels, likewise.
        horizon: The number of actions in an episode. Defaults to infinite.

    Raises:
        InputError: If a shape, state index, label or distribution is invalid.
    """

    def __init__(
        self,
        transitions: ArrayLike,
        observation_laws: ArrayLike,
        reward_laws: ArrayLike,
        reward_values: ArrayLike,
        *,
        observations: Iterable[Label] | None = None,
        actions: Iterable[Label] | None = None,
        horizon: int | None = None,
    ) -> None:
        transitions = checks.check_array("transitions", transitions).copy()
        observation_laws = checks.check_array("observation_laws", observation_laws, np.float64).copy()
        reward_laws = checks.check_array("reward_laws", reward_laws, np.float64).copy()
        reward_values = checks.check_array("reward_values", reward_values, np.float64).copy()
        if (
            transitions.ndim != 3
            or observation_laws.shape != transitions.shape[:2]
            or reward_laws.shape != (len(transitions), reward_values.size)
            or reward_values.ndim != 1
        ):
            raise InputError(
                "expected transitions (Q, O, A), observation_laws (Q, O), reward_laws (Q, R) and reward_values (R,); "
                f"got {transitions.shape}, {observation_laws.shape}, {reward_laws.shape} and {reward_values.shape}"
            )
        n_states, n_observations, n_actions = transitions.shape
        if (
            transitions.dtype.kind not in "iu"
            or 0 in transitions.shape
            or not NO_TRANSITION <= transitions.min() <= transitions.max() < n_states
        ):
            raise InputError(f"transitions must hold state indices from 0 to {n_states - 1}, or -1")
        _validate_distributions("observation_laws", observation_laws)
        _validate_distributions("reward_laws", reward_laws)
        observations = range(n_observations) if observations is None else observations
        actions = range(n_actions) if actions is None else actions
        super().__init__(
            transitions=transitions,
            observation_laws=observation_laws,
            reward_laws=reward_laws,
            reward_values=reward_values,
            observations=Alphabet.from_user_labels("observations", observations, n_observations),
            actions=Alphabet.from_user_labels("actions", actions, n_actions),
            horizon=horizon,
        )
        freeze_arrays(self)

    @property
    def n_states(self) -> int:
        """The number of states, Q."""
        return len(self.transitions)

    def to_rdp(self) -> RDP:
        """Return the equivalent RDP in chapter 6's form, whose states are `(state, observation index)`.

        Raises:
            InputError: If no action is available after a reachable observation.
            LimitError: If the result has more than 2,000,000 states.
        """

        def list_observations(state: int) -> list[tuple[float, tuple[int, int], Label]]:
            return [
                (probability, (state, code), self.observations[code])
                for code, probability in enumerate(self.observation_laws[state].tolist())
                if probability
            ]

        def list_outcomes(state_observation: tuple[int, int], action: Label) -> list[Outcome]:
            next_state = int(self.transitions[state_observation][self.actions.encode_label(action)])
            if next_state == NO_TRANSITION:
                return []
            reward_distribution = list(zip(self.reward_laws[next_state], self.reward_values, strict=True))
            return [
                (observation_probability * reward_probability, target, observation, reward)
                for observation_probability, target, observation in list_observations(next_state)
                for reward_probability, reward in reward_distribution
            ]

        return RDP.explore(list_observations(0), list_outcomes, self.actions, self.horizon)

    def __repr__(self) -> str:
        return "MooreRDP({:,} states, {:,} observations, {:,} actions)".format(*self.transitions.shape)


def _validate_distributions(name: str, distributions: Floats) -> None:
    is_invalid = ~(np.abs(distributions.sum(1) - 1) <= SUM_TOLERANCE / 2) | (distributions < 0).any(1)
    if is_invalid.any():
        state = int(np.argmax(is_invalid))
        raise InputError(f"{name} of state {state} is {distributions[state]}; expected probabilities that sum to 1")


def convert_rdp_to_moore(rdp: RDP) -> MooreRDP:
    """Minimize the machine that has one state per outcome row: each state-action pair, and the initial row."""
    rdp = to_reward_independent_rdp(rdp)
    n_actions = rdp.n_actions
    reward_values, reward_codes = np.unique(rdp.outcomes.rewards, return_inverse=True)
    observation_marginals = compute_row_marginals(rdp, rdp.outcomes.observations, len(rdp.observations))
    reward_marginals = compute_row_marginals(rdp, reward_codes, len(reward_values))
    n_rows, n_observations = observation_marginals.shape
    if n_rows * n_observations * n_actions > MAX_MARGINAL_ENTRIES:
        raise LimitError(
            f"a transition table of shape {(n_rows, n_observations, n_actions)} exceeds "
            f"{MAX_MARGINAL_ENTRIES:,} entries"
        )
    successors = build_successor_table(rdp, rdp.observations)
    is_defined = (successors[..., None] >= 0) & rdp.available[successors]
    transitions = np.where(is_defined, successors[..., None] * n_actions + np.arange(n_actions), NO_TRANSITION)
    marginals = np.hstack([observation_marginals, reward_marginals])
    marginals = merge_close_probabilities(marginals.ravel()).reshape(marginals.shape)
    _, output_codes = np.unique(marginals, axis=0, return_inverse=True)
    machine = Moore(transitions.reshape(n_rows, -1), output_codes.ravel(), states=range(n_rows), start=n_rows - 1)
    machine = machine.minimize()
    rows = np.array(machine.states)
    return MooreRDP(
        transitions=machine.transitions.reshape(len(rows), -1, n_actions),
        observation_laws=observation_marginals[rows],
        reward_laws=reward_marginals[rows],
        reward_values=reward_values,
        observations=rdp.observations,
        actions=rdp.actions,
        horizon=rdp.horizon,
    )
