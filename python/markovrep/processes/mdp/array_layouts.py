"""Conversion from the array layouts of pymdptoolbox and QuantEcon to that of `MDP.from_sparse`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from markovrep.errors import InputError
from markovrep.processes.mdp.construction import to_csr_matrix
from markovrep.processes.mdp.model import validate_mdp_size
from markovrep.support import checks
from markovrep.support.arrays import Floats

ARRAY_LAYOUTS = ("pymdptoolbox", "quantecon")


def convert_array_layout(
    transitions: Any, rewards: Any, *, layout: str, s_indices: ArrayLike | None, a_indices: ArrayLike | None
) -> tuple[Any, Floats]:
    """Return the (S * A, S) transition matrix and the (S, A) mean rewards."""
    is_action_major = checks.check_choice("layout", layout, ARRAY_LAYOUTS) == "pymdptoolbox"
    if s_indices is None and a_indices is None:
        if is_action_major:
            return _convert_action_major_layout(transitions, rewards)
        return _convert_state_major_layout(transitions, rewards)
    if is_action_major or s_indices is None or a_indices is None:
        raise InputError("s_indices and a_indices must be passed together, and only with layout='quantecon'")
    return _convert_pair_layout(transitions, rewards, s_indices, a_indices)


def _interleave_matrices(name: str, matrices: Any) -> Any:
    """Combine one (S, S) matrix per action into an (S * A, S) matrix."""
    per_action = [to_csr_matrix(f"each of the {name}", matrix) for matrix in matrices] if np.iterable(matrices) else []
    shapes = [matrix.shape for matrix in per_action]
    if not shapes or any(shape != (shapes[0][0],) * 2 for shape in shapes):
        raise InputError(f"layout='pymdptoolbox' expects {name} (A, S, S); got the shapes {shapes}")
    stacked = sparse.csr_array(sparse.vstack(per_action, format="csr"))
    return stacked[np.arange(stacked.shape[0]).reshape(len(per_action), -1).T.ravel()]


def _convert_action_major_layout(transitions: Any, rewards: Any) -> tuple[Any, Floats]:
    matrix = _interleave_matrices("transitions", transitions)
    n_rows, n_states = matrix.shape
    shape = (n_states, n_rows // max(n_states, 1))
    if isinstance(rewards, sparse.sparray | sparse.spmatrix):
        rewards = to_csr_matrix("rewards", rewards).toarray()
    if np.iterable(rewards) and np.ndim(next(iter(rewards), 0)) == 2:
        transition_rewards = _interleave_matrices("rewards", rewards)
        if transition_rewards.shape != matrix.shape:
            raise InputError(f"per-transition rewards must have the shape of transitions, {(*shape[::-1], n_states)}")
        return matrix, matrix.multiply(transition_rewards).sum(1).reshape(shape)
    mean_rewards = checks.check_array("rewards", rewards, np.float64)
    if mean_rewards.shape not in (shape, (n_states,)):
        raise InputError(
            f"layout='pymdptoolbox' expects rewards {shape}, ({n_states},) or (A, S, S); got {mean_rewards.shape}"
        )
    return matrix, np.broadcast_to(mean_rewards.reshape(n_states, -1), shape)


def _convert_state_major_layout(transitions: Any, rewards: Any) -> tuple[Any, Floats]:
    rewards = checks.check_array("rewards", rewards, np.float64)
    tensor: Any = transitions
    if not sparse.issparse(transitions):
        tensor = checks.check_array("transitions", transitions, np.float64)
    if rewards.ndim != 2 or tensor.shape != (*rewards.shape, len(rewards)):
        raise InputError(
            "without s_indices and a_indices, layout='quantecon' expects transitions (S, A, S) and rewards (S, A); "
            f"got {tensor.shape} and {rewards.shape}"
        )
    return tensor.reshape(rewards.size, len(rewards)), rewards


def _convert_pair_layout(
    transitions: Any, rewards: Any, s_indices: ArrayLike, a_indices: ArrayLike
) -> tuple[Any, Floats]:
    entries = to_csr_matrix("transitions", transitions).tocoo()
    pair_rewards = checks.check_array("rewards", rewards, np.float64)
    states = checks.check_array("s_indices", s_indices)
    actions = checks.check_array("a_indices", a_indices)
    n_pairs, n_states = entries.shape
    if not pair_rewards.shape == states.shape == actions.shape == (n_pairs,) or n_pairs == 0:
        raise InputError(
            f"rewards, s_indices and a_indices must each have {n_pairs:,} entries, one per row of transitions; "
            f"got the shapes {pair_rewards.shape}, {states.shape} and {actions.shape}"
        )
    is_integer = states.dtype.kind in "iu" and actions.dtype.kind in "iu"
    if not is_integer or states.min() < 0 or actions.min() < 0 or int(states.max()) >= n_states:
        raise InputError(f"s_indices must be integers from 0 to {n_states - 1:,}, and a_indices non-negative integers")
    n_actions = int(actions.max()) + 1
    validate_mdp_size(n_states, n_actions)
    rows = states.astype(np.int64) * n_actions + actions.astype(np.int64)
    row_counts = np.bincount(rows)
    if row_counts.max() > 1:
        state, action = divmod(int(row_counts.argmax()), n_actions)
        raise InputError(f"state {state}, action {action} is listed twice in s_indices and a_indices")
    mean_rewards = np.full((n_states, n_actions), -np.inf)
    mean_rewards.flat[rows] = pair_rewards
    matrix = sparse.coo_array((entries.data, (rows[entries.row], entries.col)), shape=(mean_rewards.size, n_states))
    return matrix, mean_rewards
