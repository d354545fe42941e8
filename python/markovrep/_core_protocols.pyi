"""The attributes that `cpp/bindings` reads by name, and the keys of the dictionaries that it returns.

Each name here equals a string literal in the bindings, so rename both together. The bindings do not convert arrays:
each must be C-contiguous and have exactly the declared dtype. This module exists only for the type checker.
"""

from collections.abc import Callable, Sized
from typing import Any, Protocol, TypedDict

import numpy as np
from numpy.typing import NDArray

from markovrep._core import TransitionFunction, TransitionSampler
from markovrep.support.arrays import Bools, Codes, Floats, Ints

type UnsignedCodes = NDArray[np.uint32]

class AutomatonEdges(Protocol):
    """The edges of a learned automaton, one array per column."""

    @property
    def sources(self) -> Codes: ...
    @property
    def actions(self) -> Codes: ...
    @property
    def rewards(self) -> Codes: ...
    @property
    def observations(self) -> Codes: ...
    @property
    def targets(self) -> Codes: ...
    @property
    def visits(self) -> Ints: ...

class TransitionTable(Protocol):
    """A finite-state machine."""

    @property
    def targets(self) -> Codes: ...
    @property
    def edge_outputs(self) -> Codes: ...
    @property
    def state_outputs(self) -> Codes: ...
    @property
    def start(self) -> int: ...
    @property
    def offsets(self) -> Ints: ...

class ColumnLayout(Protocol):
    """The row indices of each episode in the input columns."""

    @property
    def first_observation_rows(self) -> Ints: ...
    @property
    def first_step_rows(self) -> Ints: ...
    @property
    def offsets(self) -> Ints: ...
    @property
    def has_final_observation(self) -> Bools: ...

class RewardTable(Protocol):
    """The reward of each distinct step."""

    @property
    def rewards(self) -> Floats: ...

class EpisodeArrays(Protocol):
    """A batch of episodes whose `steps` index into `table`."""

    @property
    def offsets(self) -> Ints: ...
    @property
    def first_observations(self) -> Codes: ...
    @property
    def terminated(self) -> Bools: ...
    @property
    def steps(self) -> UnsignedCodes: ...
    @property
    def table(self) -> RewardTable: ...

class SparseMDP(Protocol):
    """An MDP in CSR form, with one row per state-action pair."""

    @property
    def n_states(self) -> int: ...
    @property
    def n_actions(self) -> int: ...
    @property
    def row_offsets(self) -> Ints: ...
    @property
    def successors(self) -> Codes: ...
    @property
    def probabilities(self) -> Floats: ...
    @property
    def rewards(self) -> Floats: ...
    @property
    def max_row_nnz(self) -> int: ...
    @property
    def may_end(self) -> bool: ...

class SparseTransitions(Protocol):
    """Next-state distributions in CSR form."""

    @property
    def row_offsets(self) -> Ints: ...
    @property
    def probabilities(self) -> Floats: ...
    @property
    def targets(self) -> Codes: ...

class SparseOutcomes(SparseTransitions, Protocol):
    """Transitions with the observation and reward of each entry."""

    @property
    def observations(self) -> Codes: ...
    @property
    def rewards(self) -> Floats: ...

class SimulatedProcess(Protocol):
    """A process from which episodes are sampled."""

    @property
    def outcomes(self) -> SparseTransitions: ...

class PartiallyObservableProcess(Protocol):
    """A process over whose states beliefs are computed."""

    @property
    def states(self) -> Sized: ...
    @property
    def actions(self) -> Sized: ...
    @property
    def observations(self) -> Sized: ...
    @property
    def outcomes(self) -> SparseOutcomes: ...

class TransitionCodebook(Protocol):
    """The distinct (action, reward bin, next observation) transitions."""

    @property
    def actions(self) -> Codes: ...
    @property
    def rewards(self) -> Codes: ...
    @property
    def observations(self) -> Codes: ...
    @property
    def n_actions(self) -> int: ...
    @property
    def n_rewards(self) -> int: ...
    @property
    def n_observations(self) -> int: ...

class EncodedBatch(Protocol):
    """A batch of episodes with each step's index into a codebook."""

    @property
    def codebook(self) -> TransitionCodebook: ...
    @property
    def episodes(self) -> EpisodeArrays: ...
    @property
    def first_observations(self) -> Codes: ...
    @property
    def transition_index_by_row(self) -> UnsignedCodes: ...

class MergeTestConfig(Protocol):
    """The statistical test of state merging."""

    @property
    def name(self) -> str: ...
    @property
    def log_delta(self) -> float: ...
    @property
    def sketch_error(self) -> float: ...
    @property
    def family(self) -> tuple[int, int]: ...
    @property
    def seed(self) -> int: ...

class TransitionCounts(Protocol):
    """Step counts and reward sums by time, state, observation, transition code and group."""

    @property
    def times(self) -> Codes: ...
    @property
    def states(self) -> Codes: ...
    @property
    def observations(self) -> Codes: ...
    @property
    def transition_codes(self) -> UnsignedCodes: ...
    @property
    def counts(self) -> Ints: ...
    @property
    def reward_sums(self) -> Floats: ...
    @property
    def groups(self) -> Codes: ...

class RegisterRules(Protocol):
    """The update rules of each memory register."""

    @property
    def registers(self) -> list[list[list[int]]]: ...
    @property
    def conditions_on_observation(self) -> bool: ...
    @property
    def may_condition_on_observation(self) -> bool: ...
    @property
    def bin_counts(self) -> Ints: ...

class CompiledAutomaton(Protocol):
    """An automaton that holds its C++ counterpart."""

    @property
    def core(self) -> TransitionFunction: ...

class StepGrouping(Protocol):
    """The assignment of steps to the groups of `TransitionCounts`."""

    @property
    def segment_ends(self) -> Ints: ...
    @property
    def segment_groups(self) -> Codes: ...
    @property
    def target_actions(self) -> Codes: ...
    @property
    def level_by_match_length(self) -> Codes: ...

class UnrolledLayer(Protocol):
    """One time step of the product of a model and a policy."""

    @property
    def nodes(self) -> Ints: ...
    @property
    def rows(self) -> Ints: ...
    @property
    def lacks_successor(self) -> Bools: ...
    @property
    def entries(self) -> Ints: ...
    @property
    def source_indices(self) -> Ints: ...
    @property
    def successors(self) -> Ints: ...
    @property
    def next_states(self) -> Sized: ...

class TrainingConfig(Protocol):
    """The budget, discount and limits of a training run."""

    @property
    def budget(self) -> int: ...
    @property
    def checkpoint_interval(self) -> int: ...
    @property
    def time_limit(self) -> int: ...
    @property
    def counts_episodes(self) -> bool: ...
    @property
    def invariant(self) -> bool: ...
    @property
    def discount(self) -> float: ...

class OptionArrays(Protocol):
    """The options that replace an environment's actions."""

    @property
    def observed_states(self) -> Codes: ...
    @property
    def option_ids(self) -> Codes: ...
    @property
    def policies(self) -> Floats: ...

class TabularEnvironment(Protocol):
    """The bindings identify this type by the presence of `mdp`, and read `options` only if it is present."""

    @property
    def mdp(self) -> object: ...
    @property
    def dynamics(self) -> TransitionSampler: ...
    @property
    def options(self) -> OptionArrays | None: ...

class GymnasiumEnv(Protocol):
    """The methods of `gymnasium.Env` that the rollout loop calls."""

    @property
    def reset(self) -> Callable[..., object]: ...
    @property
    def step(self) -> Callable[[Any], object]: ...

class PythonEnvironment(Protocol):
    """A Gymnasium environment with its action list and state indexing."""

    @property
    def env(self) -> GymnasiumEnv: ...
    @property
    def observation_encoder(self) -> Callable[[Any], int] | None: ...
    @property
    def actions(self) -> tuple[Any, ...]: ...
    @property
    def first_state(self) -> int: ...
    @property
    def n_states(self) -> int: ...

class PythonLearner(Protocol):
    """A learner that is implemented in Python."""

    @property
    def act(self) -> Callable[[Any, int], int]: ...
    @property
    def update(self) -> Callable[[Any, int, float, Any, float], object]: ...
    @property
    def best_action(self) -> Callable[[Any], int]: ...

class AutomatonEdgesDict(TypedDict):
    sources: Codes
    actions: Codes
    rewards: Codes
    observations: Codes
    targets: Codes
    visits: Ints

class TransitionCountsDict(TypedDict):
    times: Codes
    states: Codes
    observations: Codes
    transition_codes: UnsignedCodes
    counts: Ints
    reward_sums: Floats
    groups: Codes

class RegisterRulesDict(TypedDict):
    registers: list[list[list[int]]]
    conditions_on_observation: bool
    may_condition_on_observation: bool
    log_posterior_gap: float
