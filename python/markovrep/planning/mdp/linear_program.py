"""The linear programming formulation of an MDP, solved with HiGHS."""

from functools import partial
from typing import Any

import numpy as np

from markovrep.errors import LimitError
from markovrep.processes import MDP
from markovrep.support.arrays import Floats
from markovrep.support.execution import run_interruptible_call

LP_METHODS = ("lp", "dual-lp")
STATUS_INFEASIBLE = 2  # status codes of scipy.optimize.linprog
STATUS_UNBOUNDED = 3


def build_bellman_matrix(mdp: MDP, discount: float) -> Any:
    """Return the sparse matrix with the coefficients of `v[s] - discount * E[v[next]]` for each available (s, a)."""
    from scipy import sparse

    rows = np.flatnonzero(mdp.available)
    source_indicators = sparse.csr_array(
        (np.ones(len(rows)), rows // mdp.n_actions, np.arange(len(rows) + 1)), shape=(len(rows), mdp.n_states)
    )
    return source_indicators - discount * mdp.to_sparse()[rows]


def solve_linear_program(mdp: MDP, discount: float, *, dual: bool) -> Floats:
    """Return the optimal values, or an empty array if they are unbounded.

    The primal minimizes the values subject to the Bellman inequalities. The dual maximizes the reward over occupancy
    measures with unit initial mass in every state, and its multipliers are the values.
    """
    from scipy.optimize import linprog

    matrix = build_bellman_matrix(mdp, discount)
    rewards = mdp.rewards[mdp.available]
    ones = np.ones(mdp.n_states)
    scale = float(np.abs(rewards).max()) or 1.0  # HiGHS's tolerances are absolute
    if dual:
        program = partial(linprog, -rewards / scale, A_eq=matrix.T, b_eq=ones, method="highs")
    else:
        program = partial(linprog, ones, A_ub=-matrix, b_ub=-rewards / scale, bounds=(None, None), method="highs")
    result = run_interruptible_call(program)
    if discount == 1 and result.status in (STATUS_INFEASIBLE, STATUS_UNBOUNDED):
        return np.zeros(0)
    if not result.success:
        raise LimitError(f"HiGHS did not solve the linear program: {result.message} Try method='auto'")
    return scale * np.asarray(-result["eqlin"]["marginals"] if dual else result.x, np.float64)
