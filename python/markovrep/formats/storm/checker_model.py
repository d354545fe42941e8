"""A model from Storm's or PRISM's files, as an MDP or as a POMDP."""

import re
from dataclasses import dataclass

import numpy as np

from markovrep.errors import InputError, LimitError
from markovrep.processes import MDP, POMDP
from markovrep.processes.pomdp.construction import LatentTransitions, assemble_pomdp, validate_sensor_size
from markovrep.support.arrays import Array, Bools, Ints, select_csr_rows
from markovrep.support.text_files import FilePath
from markovrep.symbols import Alphabet, Label


@dataclass(frozen=True)
class CheckerModel:
    """A model checker's model, with what is needed to interpret it as a POMDP.

    Attributes:
        path: The source file, for error messages.
        mdp: The underlying MDP, whose actions are each state's choice indices.
        deadlocks: The states that have no transition in the file, and a self-loop in `mdp`.
        observations: Each state's observation, or `None` if the state is fully observed.
        choice_name_codes: Indices into `choice_names` with shape (S, A), or -1 for an unnamed choice.
        choice_names: The distinct names of choices, which are the actions of the POMDP.
    """

    path: FilePath
    mdp: MDP
    deadlocks: Ints
    observations: Ints | None = None
    choice_name_codes: Array | None = None
    choice_names: tuple[str, ...] = ()

    def build_pomdp(self) -> POMDP:
        """Return the POMDP, in which the initial state is observed too, as in Storm and PRISM."""
        mdp = self.mdp
        state_observations = np.arange(mdp.n_states) if self.observations is None else self.observations
        observation_labels, observations = np.unique(state_observations, return_inverse=True)
        actions, choices = self._map_actions(observations)
        try:
            validate_sensor_size(1, mdp.n_states, len(observation_labels))
            sensor = (observations[:, None] == np.arange(len(observation_labels)))[None].astype(np.float64)
            (rows,) = np.nonzero(choices.ravel() >= 0)
            mdp_rows = rows // len(actions) * mdp.n_actions + choices.ravel()[rows]
            entries, counts = select_csr_rows(mdp.row_offsets, mdp_rows)
            transitions = LatentTransitions(
                rows=rows.repeat(counts),
                targets=mdp.successors[entries],
                probabilities=mdp.probabilities[entries],
                rewards=mdp.rewards.ravel()[mdp_rows].repeat(counts),
            )
            alphabets = Alphabet(tuple(mdp.states)), actions, Alphabet(tuple(observation_labels.tolist()))
            return assemble_pomdp(transitions, sensor, mdp.initial, observed_start=True, names=alphabets)
        except LimitError as error:
            raise LimitError(f"{self.path}: {error}") from None

    def _map_actions(self, observations: Ints) -> tuple[Alphabet, Array]:
        """Return the actions, and (S, actions) choice indices with -1 where the action is unavailable.

        Choice indices are local to a state, which the policy does not observe, so choices are matched by name.
        Unnamed choices are numbered in their order within the state.
        """
        is_defined: Bools = self.mdp.available
        is_defined[self.deadlocks] = False
        states, choices = np.nonzero(is_defined)
        name_codes = np.full(is_defined.shape, -1) if self.choice_name_codes is None else self.choice_name_codes
        unnamed_ranks = np.cumsum(is_defined & (name_codes < 0), 1) - 1
        keys = np.where(name_codes < 0, len(self.choice_names) + unnamed_ranks, name_codes)[states, choices]
        distinct_keys, inverse = np.unique(keys, return_inverse=True)
        texts = [
            self.choice_names[key] if key < len(self.choice_names) else str(key - len(self.choice_names))
            for key in distinct_keys
        ]
        is_numbered = all(re.fullmatch("0|[1-9][0-9]{0,17}", text) for text in texts)
        labels: list[Label] = [int(text) if is_numbered else text for text in texts]
        actions = Alphabet.from_unordered_labels(labels) if is_numbered else Alphabet(tuple(dict.fromkeys(labels)))
        columns = actions.encode_labels(labels)[inverse]

        validate_sensor_size(len(actions), self.mdp.n_states, 1)
        table = np.full((self.mdp.n_states, len(actions)), -1)
        table[states, columns] = choices
        is_duplicate = table[states, columns] != choices
        if is_duplicate.any():
            index = np.argmax(is_duplicate)
            raise InputError(
                f"{self.path}: state {states[index]} has two choices named {actions[columns[index]]!r}; "
                "a POMDP's policy selects choices by name, so the names must be distinct"
            )
        # The policy cannot distinguish a deadlock from other states with its observation, so it gets their actions.
        is_available = np.zeros((observations.max() + 1, len(actions)), np.bool_)
        is_available[observations[states], columns] = True
        is_available[~is_available.any(1), 0] = True
        table[self.deadlocks] = np.where(is_available[observations[self.deadlocks]], 0, -1)
        return actions, table
