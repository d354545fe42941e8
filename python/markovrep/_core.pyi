from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovrep._core_protocols import (
    AutomatonEdges,
    AutomatonEdgesDict,
    ColumnLayout,
    CompiledAutomaton,
    EncodedBatch,
    EpisodeArrays,
    MergeTestConfig,
    PartiallyObservableProcess,
    PythonEnvironment,
    PythonLearner,
    RegisterRules,
    RegisterRulesDict,
    SimulatedProcess,
    SparseMDP,
    StepGrouping,
    TabularEnvironment,
    TrainingConfig,
    TransitionCodebook,
    TransitionCounts,
    TransitionCountsDict,
    TransitionTable,
    UnrolledLayer,
)
from markovrep.support.arrays import Array, Bools, Codes, Floats, Ints
from markovrep.support.execution import ProgressCallback

_Rows = NDArray[np.uint32]
_Flags = NDArray[np.uint8]

MAX_SAMPLE_STEPS: float

class TransitionFunction:
    def __init__(self, edges: AutomatonEdges, groups: Codes, layered: bool, reads_rewards: bool) -> None: ...
    def step(self, state: int, action: int, reward: int, observation: int) -> tuple[int, bool]: ...
    def get_targets(self, states: Array, actions: Array, rewards: Array, observations: Array) -> Codes: ...

class WordRunner:
    def __init__(self, table: TransitionTable, codes: dict[Any, int], symbols: list[Any]) -> None: ...
    def run_words(self, words: Iterable[Any], encode_input: Callable[[Any], int]) -> list[list[Any]]: ...

def find_reachable_states(table: TransitionTable) -> tuple[Codes, Codes]: ...
def minimize_machine(table: TransitionTable, threads: int) -> tuple[Codes, Codes]: ...
def find_equivalent_states(table: TransitionTable) -> tuple[Codes, Codes]: ...
def find_live_states(table: TransitionTable) -> _Flags: ...
def run_words(table: TransitionTable, offsets: Ints, inputs: Codes, threads: int) -> Codes: ...
def build_machine_product(
    table: TransitionTable, other: TransitionTable, input_by_output: Codes, max_states: int
) -> tuple[Codes, Codes, Codes]: ...
def find_shortest_counterexample(table: TransitionTable, other: TransitionTable) -> list[int] | None: ...
def build_task_product(
    mdp: SparseMDP,
    table: TransitionTable,
    edge_rewards: Floats,
    input_symbols: Codes,
    is_final: Bools,
    states: Codes,
    memories: Codes,
    max_states: int,
) -> tuple[Codes, Codes, Ints, Codes, Floats, Floats]: ...
def parse_dot(
    text: str,
) -> tuple[str, int, list[str], tuple[Codes, Codes, Codes, Codes, Codes], tuple[Codes, Codes, Codes, Codes]]: ...
def encode_steps(
    observations: Array, actions: Array, rewards: Floats, layout: ColumnLayout, threads: int
) -> tuple[_Rows, Codes, Codes, Floats, Codes, Ints, Ints]: ...
def mark_used_rows(steps: _Rows, used: Bools) -> None: ...
def compute_episode_returns(episodes: EpisodeArrays, horizon: int, discount: float) -> Floats: ...
def simulate_episodes(
    rdp: SimulatedProcess,
    emissions: _Rows,
    policy: Floats,
    n_episodes: int,
    horizon: int,
    seed: int,
    max_steps: int,
    threads: int,
) -> tuple[Ints, Codes, Bools, _Rows]: ...
def inspect_mdp(
    row_offsets: Ints, successors: Codes, probabilities: Floats, rewards: Floats, copies: bool, threads: int
) -> tuple[Codes, Floats, bool, bool, bool, int]: ...
def compute_expected_values(mdp: SparseMDP, values: Floats) -> Floats: ...
def compute_termination_probabilities(mdp: SparseMDP) -> Floats: ...
def run_backward_induction(
    mdp: SparseMDP, horizon: int, discount: float, layer_offsets: Ints, counts: Floats, scale: float, threads: int
) -> tuple[Floats, Codes, float, int, tuple[Codes, Ints, Codes]]: ...
def solve_infinite_horizon(
    mdp: SparseMDP,
    discount: float,
    tolerance: float,
    max_sweeps: int,
    threads: int,
    method: str,
    start: Floats,
    proper_policy: Codes,
) -> tuple[Floats, Codes, float, int, str, int]: ...
def enumerate_reachable_beliefs(
    process: PartiallyObservableProcess,
    input_symbols: Codes,
    observation_by_symbol: Codes,
    horizon: int,
    max_states: int,
    max_entries: int,
) -> tuple[tuple[Ints, Floats, Codes, Codes], tuple[Floats, Codes, Ints]]: ...
def propagate_beliefs(
    process: PartiallyObservableProcess, beliefs: Floats, actions: Codes, observations: Codes, threads: int
) -> Floats: ...
def search_controller(
    process: PartiallyObservableProcess, discount: float, gap: float, max_beliefs: int, operation_budget: int
) -> tuple[tuple[Codes, Codes, Codes], float, float]: ...
def compute_advantages(mdp: SparseMDP, values: Floats, discount: float) -> Floats: ...
def evaluate_finite_horizon(mdp: SparseMDP, policy: Floats, horizon: int, discount: float) -> tuple[Floats, float]: ...
def evaluate_infinite_horizon(mdp: SparseMDP, policy: Floats, discount: float) -> tuple[Floats, float]: ...
def compute_finite_horizon_occupancy(mdp: SparseMDP, policy: Floats, initial: Floats, horizon: int) -> Floats: ...
def compute_infinite_horizon_occupancy(mdp: SparseMDP, policy: Floats, initial: Floats, discount: float) -> Floats: ...
def compute_attractor_actions(mdp: SparseMDP, allowed: Bools, exits: Bools) -> Codes: ...
def find_almost_sure_rows(mdp: SparseMDP, allowed: Bools, exits: Bools) -> _Flags: ...
def find_invariant_rows(mdp: SparseMDP, allowed: Bools) -> _Flags: ...
def find_end_components(mdp: SparseMDP, allowed: Bools) -> tuple[_Flags, Codes]: ...
def compute_max_reachable_scores(mdp: SparseMDP, scores: Floats) -> Floats: ...
def merge_layers(
    batch: EncodedBatch,
    test: MergeTestConfig,
    reads_rewards: bool,
    side_state_threshold: float,
    max_states: int,
    progress: ProgressCallback,
) -> tuple[AutomatonEdgesDict, Codes] | None: ...
def compare_suffixes(batch: EncodedBatch, test: MergeTestConfig, first: _Rows, second: _Rows) -> tuple[float, bool]: ...
def search_register_rules(
    batch: EncodedBatch,
    bin_counts: Ints,
    seed: int,
    effort: float,
    max_states: int,
    requires_observation: bool,
    max_time_index: int,
    threads: int,
    progress: ProgressCallback,
    action_free_registers: int,
) -> list[RegisterRulesDict]: ...
def build_automaton(
    rules: RegisterRules | None, codebook: TransitionCodebook, counts: TransitionCounts, first_observation_counts: Ints
) -> tuple[AutomatonEdgesDict, Codes, Codes, bool, TransitionCountsDict]: ...
def shrink_to_parents(
    parents: Ints, children: Ints, counts: Floats, parent_probabilities: Floats
) -> tuple[Floats, float]: ...
def count_transitions(
    state_function: CompiledAutomaton | RegisterRules | None,
    batch: EncodedBatch,
    max_time_index: int,
    grouping: StepGrouping,
    threads: int,
) -> TransitionCountsDict: ...
def merge_transition_counts(summands: Iterable[TransitionCounts]) -> TransitionCountsDict: ...
def index_visited_states(
    automaton: TransitionFunction, batch: EncodedBatch, max_time_index: int
) -> tuple[Codes, Codes, Codes, Codes, Codes]: ...
def run_forward_pass(
    layers: Sequence[UnrolledLayer], sequence: Codes, probabilities: Floats, initial: Floats
) -> tuple[Floats, Floats, Floats, Floats]: ...
def run_backward_pass(
    layers: Sequence[UnrolledLayer],
    sequence: Codes,
    probabilities: Floats,
    masses: Floats,
    rewards: Floats,
    weights: Floats,
    out_of_support_reward: float,
    state_action_count: int,
    time_index_count: int,
) -> tuple[Floats, Floats, Floats, Floats]: ...
def compute_contrasts(
    *,
    offsets: Ints,
    terminated: Bools,
    rewards: Floats,
    control_variates: Floats,
    weights: Floats,
    covariates: Floats,
    strata: Ints,
    stratum_count: int,
    clusters: Ints,
    cluster_count: int,
    lag_edges: Ints,
    discount: float,
    horizon: int,
) -> tuple[Floats, Floats, Floats]: ...

class TransitionSampler:
    def __init__(
        self, n_actions: int, row_offsets: Ints, probabilities: Floats, states: Codes, rewards: Floats, ends: Bools
    ) -> None: ...
    def sample_initial_state(self, random_bits: int) -> int: ...
    def sample_transition(self, state: int, action: int, random_bits: int) -> tuple[int, float, bool]: ...

class RateSchedule:
    def __init__(self, start: float, end: float, span: int, is_geometric: bool, visit_power: float) -> None: ...
    def get_rate(self, clock: int) -> float: ...

class TemporalDifferenceConfig:
    def __init__(self, alpha: RateSchedule, epsilon: RateSchedule, initial: float) -> None: ...

class OptimisticConfig:
    def __init__(self, samples: int, margin: float, initial: float) -> None: ...

def compute_shaped_reward(
    reward: float, before: float, after: float, weight: float, forfeits_potential: bool
) -> float: ...
def train_tabular_learners(
    algorithm: str,
    settings: TemporalDifferenceConfig | OptimisticConfig,
    environment: TabularEnvironment | PythonEnvironment,
    config: TrainingConfig,
    available: Bools,
    seeds: Array,
    shapings: list[tuple[TemporalDifferenceConfig | OptimisticConfig, Floats] | None],
    threads: int,
    progress: ProgressCallback,
) -> list[tuple[Floats, Codes, Floats]]: ...
def train_python_learner(
    learner: PythonLearner,
    behavior_learner: PythonLearner | None,
    environment: TabularEnvironment | PythonEnvironment,
    config: TrainingConfig,
    available: Bools,
    seed: int,
    potential: Callable[[Any], float] | None,
    progress: ProgressCallback,
) -> tuple[Floats, Codes, Floats]: ...

class BlockDecomposition:
    def __init__(self, mdp: SparseMDP, blocks: Codes, n_blocks: int, discount: float, threads: int) -> None: ...
    def specialize_to_goals(
        self, goals: Codes, terminal_rows: Ints, terminal_probabilities: Floats, threads: int
    ) -> BlockDecomposition: ...
    def optimize_options(self, blocks: Codes, values: Floats, tolerance: float, threads: int) -> None: ...
    def build_abstract_model(self) -> tuple[Ints, Codes, Floats, Floats]: ...
    def compute_ground_solution(
        self, node_values: Floats, node_choices: Codes, n_states: int, threads: int
    ) -> tuple[Floats, Codes]: ...
    def get_nodes(self) -> Codes: ...
    def get_block_options(self, block: int) -> list[tuple[int, Codes]]: ...

def compute_option_model(mdp: SparseMDP, states: Codes, policy: Floats, discount: float) -> tuple[Codes, Floats]: ...
def aggregate_states(mdp: SparseMDP, scores: Floats, score_range: float, probability_range: float) -> Codes: ...
def trace_incremental_scores(
    batch: EncodedBatch, conditions_on_observation: bool, is_time_dependent: bool, seed: int, n_moves: int
) -> list[tuple[float, float]]: ...
