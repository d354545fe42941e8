"""The memory of a policy: a deterministic automaton over steps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from markovrep import _core
from markovrep.errors import InputError
from markovrep.support import checks
from markovrep.support.arrays import Array, Codes, Floats, Ints, factorize_rows, freeze_arrays, is_within_range
from markovrep.symbols import Alphabet, Bins, Label

START = -1
"""The source state of the edges that read an episode's first observation. It is not counted as a state."""

LOST = -2
"""The sink state, which a layered automaton enters when it has no state for a history."""


@dataclass(frozen=True, eq=False)
class Edges:
    """Parallel arrays of codes. `rewards` are bin indices; `visits` counts the logged steps that took each edge."""

    sources: Codes
    actions: Codes
    rewards: Codes
    observations: Codes
    targets: Codes
    visits: Ints

    def __post_init__(self) -> None:
        freeze_arrays(self)


class Transition(NamedTuple):
    """An edge in the user's labels.

    On an edge from `START`, `action` and `reward` are `None`. Otherwise `reward` is the name of a bin, or `None` if the
    automaton does not read rewards.
    """

    source: int
    action: Label
    reward: str | None
    observation: Label
    target: int
    visits: int


@dataclass(frozen=True, eq=False, repr=False)
class Automaton:
    """A deterministic automaton that maps each history to a state.

    It reads the first observation, then each step's action and next observation, and the reward's bin if it has
    `reward_bins`. A missing edge falls back to the most frequent target for the same observation. On an unknown
    observation, a cyclic automaton stays in its state, and a layered one moves to the most frequent successor.

    Attributes:
        n_states: Number of states, which are indexed from 0.
        edges: The transitions, as parallel arrays of codes.
        observations: The observation alphabet.
        actions: The action alphabet.
        reward_bins: The discretization of rewards, or `None` if transitions do not depend on rewards.
        layers: The time index of each state of a layered automaton. Empty for a cyclic one.
        memories: Optional, for a cyclic automaton: a group index per state, which is equal for states that differ only
            in the last observation.

    Raises:
        InputError: If a code is out of range, no edge leaves `START`, or `layers` or `memories` has the wrong length.
    """

    n_states: int
    edges: Edges
    observations: Alphabet
    actions: Alphabet
    reward_bins: Bins | None = None
    layers: Codes = field(default_factory=lambda: np.zeros(0, np.int32))
    memories: Codes = field(default_factory=lambda: np.zeros(0, np.int32))

    def __post_init__(self) -> None:
        freeze_arrays(self)
        edges = self.edges
        for name, low, high in (
            ("sources", START, self.n_states),
            ("targets", 0, self.n_states),
            ("actions", 0, len(self.actions)),
            ("observations", 0, len(self.observations)),
            ("rewards", 0, len(self.reward_bins or Bins())),
            ("visits", 0, math.inf),
        ):
            column = getattr(edges, name)
            if column.shape != (len(edges.sources),) or not is_within_range(column, low, high):
                raise InputError(f"the automaton's edge {name} are out of range")
        if is_within_range(edges.sources, 0, math.inf):
            raise InputError(f"the automaton needs a start edge: one whose source is START ({START})")
        for name, array in (("layers", self.layers), ("memories", self.memories)):
            if array.shape not in ((0,), (self.n_states,)):
                raise InputError(
                    f"the automaton's {name} must be empty or have shape ({self.n_states},); got {array.shape}"
                )

    @property
    def is_layered(self) -> bool:
        """Whether each state belongs to one time step."""
        return len(self.layers) > 0

    @property
    def state_observations(self) -> Codes | None:
        """The code of the observation that leads to each state, or `None` if several lead to one state."""
        codes = np.zeros(self.n_states, np.int32)
        codes[self.edges.targets] = self.edges.observations
        return codes if (codes[self.edges.targets] == self.edges.observations).all() else None

    @property
    def has_memory(self) -> bool:
        """Whether the state depends on more than the last observation and, if layered, the time index."""
        edges = self.edges
        layers = self.layers[edges.targets] if self.is_layered else np.zeros_like(edges.targets)
        representative_indices, inverse_indices = factorize_rows(layers, edges.observations)
        return bool((edges.targets != edges.targets[representative_indices][inverse_indices]).any())

    def start(self, observation: object) -> int:
        """Compute the initial state of an episode.

        Args:
            observation: The episode's first observation.

        Returns:
            The state, or `LOST` if a layered automaton has none for `observation`.

        Raises:
            InputError: If `observation` lacks a column, has the wrong length, or matches several labels.
        """
        return self.core.step(START, 0, 0, self.observations.match_label(observation))[0]

    def step(self, state: int, action: object, observation: object, reward: float | None = None) -> int:
        """Compute the next state.

        Args:
            state: The current state.
            action: The action taken in `state`.
            observation: The observation that followed `action`.
            reward: The reward that followed `action`. Required only if the automaton has `reward_bins`.

        Returns:
            The next state, or `LOST` if a layered automaton has none for this history.

        Raises:
            InputError: If `state` is out of range, a required `reward` is missing, or a label is malformed.
        """
        state = checks.check_integer("state", state, LOST, self.n_states - 1)
        action_code = self.actions.match_label(action)
        reward_code = self.encode_reward(reward)
        observation_code = self.observations.match_label(observation)
        return self.core.step(state, action_code, reward_code, observation_code)[0]

    def encode_reward(self, reward: float | None) -> int:
        """Discretize one reward.

        Args:
            reward: A number, or a one-element array or tensor. Ignored if there are no `reward_bins`.

        Returns:
            The bin index, or 0 if there are no `reward_bins`.

        Raises:
            InputError: If there are `reward_bins`, and `reward` is NaN or not a number.
        """
        if self.reward_bins is None:
            return 0
        value = checks.to_float(reward)
        if math.isnan(value):
            raise InputError(f"this automaton reads rewards, so reward must be a number; got {reward!r}")
        return self.reward_bins.find_bin(value)

    def encode_rewards(self, rewards: Floats) -> Codes:
        """Discretize an array of rewards.

        Args:
            rewards: The rewards, in any shape.

        Returns:
            The bin index of each reward, or zeros if there are no `reward_bins`.
        """
        return (self.reward_bins or Bins()).find_bins(rewards)

    def compute_next_states(self, states: Array, actions: Array, rewards: Array, observations: Array) -> Codes:
        """Apply `step` to arrays of codes, which are broadcast together.

        Args:
            states: The current states.
            actions: The action codes.
            rewards: The reward bin indices.
            observations: The codes of the next observations.

        Returns:
            The next states, in the broadcast shape.

        Raises:
            InputError: If a state is out of range.
        """
        columns = np.broadcast_arrays(states, actions, rewards, observations)
        if not is_within_range(states.ravel(), LOST, self.n_states):
            raise InputError(
                f"the automaton's states are 0 to {self.n_states - 1:,}; "
                f"got states from {states.min()} to {states.max()}"
            )
        return self.core.get_targets(*columns).reshape(columns[0].shape)

    def transitions(self) -> Iterator[Transition]:
        """Iterate over the edges, decoded to the user's labels.

        Yields:
            A named tuple `(source, action, reward, observation, target, visits)` for each edge.
        """
        bin_names = self.reward_bins.names if self.reward_bins else [None]
        columns = (getattr(self.edges, column.name).tolist() for column in fields(Edges))
        for source, action_code, reward_code, observation_code, target, visits in zip(*columns, strict=True):
            action = None if source == START else self.actions[action_code]
            reward = None if source == START else bin_names[reward_code]
            yield Transition(source, action, reward, self.observations[observation_code], target, visits)

    @cached_property
    def core(self) -> _core.TransitionFunction:
        """The transition function of the C++ core, which operates on codes and includes the fallbacks."""
        if self.is_layered:
            groups = self.layers
        elif len(self.memories):
            groups = self.memories
        else:
            groups = np.zeros(self.n_states, np.int32)
        return _core.TransitionFunction(self.edges, groups, self.is_layered, self.reward_bins is not None)

    def _repr_svg_(self) -> str:
        from markovrep.reports.automaton_svg import render_automaton

        return render_automaton(self)

    def __getstate__(self) -> dict[str, Any]:
        return {column.name: getattr(self, column.name) for column in fields(self)}

    def __repr__(self) -> str:
        topology = "layered" if self.is_layered else "cyclic"
        return f"Automaton({self.n_states:,} states, {len(self.edges.sources):,} edges, {topology})"
