"""Baseline solvers for discounted MDPs. Each `prepare_*` function loads a model and returns the call to be timed."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import mdpsolver
import numpy as np
import stormpy
from quantecon.markov import DiscreteDP
from scipy import sparse
from scipy.sparse.linalg import spsolve

from models import MDPArrays

type Solver = Callable[[], object]
"""Returns the state values, or a function that extracts them, which is not timed."""

TOLERANCE = 1e-6
MAX_ITERATIONS = 10**6


def prepare_scipy(model: MDPArrays, discount: float, sweep_count: int | None) -> Solver:
    """Use modified policy iteration with a span stopping criterion.

    Each Bellman backup is followed by `sweep_count` policy evaluation sweeps, or by a linear solve if it is None.
    """
    transitions = model.transitions
    n_states, n_actions = model.rewards.shape
    rewards = model.rewards.ravel()
    span_factor = discount / (1 - discount)

    def evaluate_greedy_policy(q_values: np.ndarray, values: np.ndarray) -> np.ndarray:
        rows = np.arange(n_states) * n_actions + q_values.reshape(n_states, n_actions).argmax(1)
        discounted_transitions = discount * transitions[rows]
        policy_rewards = rewards[rows]
        if sweep_count is None:
            return spsolve((sparse.identity(n_states) - discounted_transitions).tocsc(), policy_rewards)
        for _ in range(sweep_count):
            values = policy_rewards + discounted_transitions @ values
        return values

    def solve_model() -> np.ndarray:
        values = np.zeros(n_states)
        while True:
            q_values = rewards + discount * (transitions @ values)
            next_values = q_values[0::n_actions].copy()
            for action in range(1, n_actions):
                np.maximum(next_values, q_values[action::n_actions], out=next_values)
            residuals = next_values - values
            min_residual = residuals.min()
            max_residual = residuals.max()
            if (max_residual - min_residual) * span_factor < 2 * TOLERANCE:
                return next_values + span_factor * (min_residual + max_residual) / 2
            values = next_values if sweep_count == 0 else evaluate_greedy_policy(q_values, next_values)

    return solve_model


def prepare_quantecon(model: MDPArrays, discount: float, sweep_count: int | None) -> Solver:
    """Use modified policy iteration with `sweep_count` evaluation sweeps, or policy iteration if it is None."""
    states, actions = np.divmod(np.arange(model.rewards.size), model.rewards.shape[1])
    problem = DiscreteDP(model.rewards.ravel(), model.transitions, discount, s_indices=states, a_indices=actions)
    if sweep_count is None:
        return lambda: problem.solve("pi", max_iter=MAX_ITERATIONS).v
    return lambda: problem.solve("mpi", epsilon=2 * TOLERANCE, max_iter=MAX_ITERATIONS, k=sweep_count).v


def prepare_mdpsolver(model: MDPArrays, discount: float, update: str, sweep_count: int, parallel: bool) -> Solver:
    """Use modified policy iteration. `update` is "standard" or "gs" (Gauss-Seidel)."""
    n_actions = model.rewards.shape[1]
    row_offsets = model.transitions.indptr.tolist()

    def nest_entries(entries: np.ndarray) -> list[list[list]]:
        """Split a CSR array into lists indexed by state and then by action."""
        entry_list = entries.tolist()
        rows = [entry_list[start:stop] for start, stop in pairwise(row_offsets)]
        return [rows[start : start + n_actions] for start in range(0, len(rows), n_actions)]

    solver = mdpsolver.model()
    solver.mdp(
        discount,
        model.rewards.tolist(),
        tranMatProbs=nest_entries(model.transitions.data),
        tranMatColumns=nest_entries(model.transitions.indices),
    )

    def solve_model() -> list[float]:
        solver.solve(algorithm="mpi", update=update, tolerance=TOLERANCE, parIterLim=sweep_count, parallel=parallel)
        return solver.getValueVector()

    return solve_model


def build_storm_model(transitions: sparse.csr_matrix, rewards: np.ndarray, n_actions: int) -> object:
    """Return a Storm MDP with one reward per row. The first state has the label "init", and the last "end"."""
    row_count, n_states = transitions.shape
    transitions.sort_indices()
    entries = transitions.tocoo()
    builder = stormpy.datastructures.SparseMatrixBuilder[float](
        rows=row_count, columns=n_states, entries=transitions.nnz, has_custom_row_grouping=True, row_groups=n_states
    )
    row_group_offsets = list(range(0, row_count, n_actions))
    builder.add_next_values(entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), row_group_offsets)
    labeling = stormpy.models.StateLabeling(n_states)
    for label, state in (("init", 0), ("end", n_states - 1)):
        labeling.add_label(label)
        labeling.add_label_to_state(label, state)
    reward_model = stormpy.models.SparseRewardModel[float](optional_state_action_reward_vector=rewards.tolist())
    components = stormpy.models.SparseModelComponents[float](
        transition_matrix=builder.build(), state_labeling=labeling, reward_models={"": reward_model}
    )
    return stormpy.models.SparseMdp[float](components)


def prepare_storm_check(storm_model: object, formula: str, method: str, precision: float) -> Solver:
    """Return a call that checks `formula` with `method`, a `MinMaxMethod` name, to the absolute `precision`."""
    environment = stormpy.Environment()
    settings = environment.solver().min_max()
    settings.method = getattr(stormpy.environments.MinMaxMethod, method)
    settings.precision = stormpy.Rational(precision)
    settings.relative_termination_criterion = False
    (storm_property,) = stormpy.parse_properties(formula)
    return lambda: stormpy.model_checking(storm_model, storm_property, environment=environment)


def prepare_storm(model: MDPArrays, discount: float, method: str) -> Solver:
    """Use Storm, with the rewards shifted to be non-negative, as it requires.

    Methods other than value iteration solve the equivalent MDP with a termination probability of 1 - `discount`.
    """
    transitions = model.transitions
    n_states, n_actions = model.rewards.shape
    reward_offset = min(model.rewards.min(), 0)
    rewards = model.rewards.ravel() - reward_offset
    formula = f"Rmax=? [Cdiscount={discount}]"
    if method != "VALUE_ITERATION":
        termination_column = sparse.csr_matrix(np.full((n_states * n_actions, 1), 1 - discount))
        terminal_loop = sparse.csr_matrix([[1.0]])
        transitions = sparse.bmat([[discount * transitions, termination_column], [None, terminal_loop]]).tocsr()
        rewards = np.append(rewards, 0)
        formula = 'Rmax=? [F "end"]'
    precision = 1e-8 if method == "POLICY_ITERATION" else TOLERANCE
    check_formula = prepare_storm_check(build_storm_model(transitions, rewards, n_actions), formula, method, precision)

    def extract_values(result: object) -> np.ndarray:
        return np.array([result.get_value(state) for state in range(n_states)]) + reward_offset / (1 - discount)

    return lambda: partial(extract_values, check_formula())


# Each baseline's label, in which k is the number of evaluation sweeps, and its function of (model, discount).
BASELINES: dict[str, Callable[[MDPArrays, float], Solver]] = {
    "Storm, value iteration": partial(prepare_storm, method="VALUE_ITERATION"),
    "scipy, k = 5": partial(prepare_scipy, sweep_count=5),
    "scipy, value iteration": partial(prepare_scipy, sweep_count=0),
    **{f"scipy, k = {count}": partial(prepare_scipy, sweep_count=count) for count in (20, 100)},
    "scipy, exact evaluation": partial(prepare_scipy, sweep_count=None),
    "QuantEcon, policy iteration": partial(prepare_quantecon, sweep_count=None),
    **{f"QuantEcon, k = {count}": partial(prepare_quantecon, sweep_count=count) for count in (5, 20, 50, 200)},
    "Storm, optimistic value iteration": partial(prepare_storm, method="OPTIMISTIC_VALUE_ITERATION"),
    "Storm, policy iteration": partial(prepare_storm, method="POLICY_ITERATION"),
    "mdpsolver, k = 5": partial(prepare_mdpsolver, update="standard", sweep_count=5, parallel=True),
    "mdpsolver, k = 20": partial(prepare_mdpsolver, update="standard", sweep_count=20, parallel=True),
    "mdpsolver, Gauss-Seidel": partial(prepare_mdpsolver, update="gs", sweep_count=5, parallel=False),
}
