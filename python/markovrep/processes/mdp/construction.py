"""Construction of an MDP from a sparse matrix or a successor function."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from markovrep.errors import InputError, LimitError
from markovrep.processes.mdp.model import MDP, TerminalTransitions, assemble_mdp, validate_mdp_size
from markovrep.processes.mdp.name_table import NameTable, StateSet
from markovrep.processes.mdp.validation import ROW_SUM_TOLERANCE, is_nearly_one
from markovrep.processes.state_index import END, END_CODE, StateIndex
from markovrep.support import checks
from markovrep.support.arrays import Array, Bools, Floats, compute_offsets, expand_row_lengths, sum_by_group
from markovrep.symbols import Alphabet, Label


class EnumeratedOutcomes(NamedTuple):
    """The arguments of `build_mdp_from_outcomes`."""

    counts: Array
    probabilities: Floats
    targets: Array
    rewards: Floats
    initial: Floats
    names: NameTable


def to_csr_matrix(name: str, matrix: Any) -> Any:
    from scipy import sparse

    matrix = matrix if sparse.issparse(matrix) else checks.check_array(name, matrix, np.float64)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} must be a matrix of real numbers; got shape {matrix.shape} and dtype {matrix.dtype}")
    return matrix if getattr(matrix, "format", "") == "csr" else sparse.csr_array(matrix)


def build_mdp_from_sparse(
    transitions: Any,
    rewards: ArrayLike,
    initial: Any,
    *,
    states: Iterable[Label] | None,
    actions: Iterable[Label] | None,
    labels: Mapping[str, StateSet] | None,
    available: ArrayLike | None,
    terminal: StateSet | None,
    may_end: bool,
    copy: bool,
) -> MDP:
    matrix = to_csr_matrix("transitions", transitions)
    rewards = checks.check_array("rewards", rewards, np.float64)
    if rewards.ndim != 2 or matrix.shape != (rewards.size, len(rewards)):
        raise InputError(f"expected transitions (S * A, S) and rewards (S, A); got {matrix.shape} and {rewards.shape}")
    n_states, n_actions = rewards.shape
    validate_mdp_size(n_states, n_actions)
    names = NameTable(
        states=None if states is None else Alphabet.from_user_labels("states", states, n_states),
        actions=None if actions is None else Alphabet.from_user_labels("actions", actions, n_actions),
    )
    if labels:
        if not isinstance(labels, Mapping) or not all(isinstance(name, str) for name in labels):
            raise InputError("labels must be a dict from strings to sets of states")
        names = replace(names, labels={name: names.select_states(subset, n_states) for name, subset in labels.items()})
    rewards = rewards.copy()
    if available is not None:
        action_mask = checks.check_array("available", available, np.bool_)
        if action_mask.shape != rewards.shape:
            raise InputError(f"available must have the shape {rewards.shape}; got {action_mask.shape}")
        rewards[~action_mask] = -np.inf
    if terminal is not None:
        is_terminal = names.select_states(terminal, n_states)
        matrix = _make_states_absorbing(matrix, is_terminal)
        rewards[is_terminal] = 0
    nnz = matrix.indptr[-1]
    mdp = MDP(
        row_offsets=matrix.indptr.astype(np.int64),
        successors=_cast_indices(matrix.indices[:nnz]),
        probabilities=np.ascontiguousarray(matrix.data[:nnz], np.float64),
        rewards=rewards,
        initial=parse_initial_distribution(initial, names, n_states),
        names=names,
        rows_sum_to_one=not may_end,
        copy_entries=copy,
    )
    for source, stored in ((matrix.indices, mdp.successors), (matrix.data, mdp.probabilities)):
        if not copy and np.may_share_memory(source, stored):
            source.flags.writeable = False
    return mdp


def parse_initial_distribution(initial: Any, names: NameTable, n_states: int) -> Floats:
    """Convert `None` (uniform), one state, a dict from states to probabilities, or S probabilities to an array."""
    if initial is None:
        return np.full(n_states, 1 / n_states)
    is_tuple_state = isinstance(initial, tuple) and (len(initial) != n_states or initial in (names.states or ()))
    if np.isscalar(initial) or is_tuple_state:
        initial = {initial: 1}
    if isinstance(initial, Mapping):
        states = np.array([names.get_state_index(state, n_states) for state in initial], np.int64)
        probabilities = checks.check_array("initial", list(initial.values()), np.float64)
        distribution = sum_by_group(states, probabilities, n_states)
    else:
        distribution = checks.check_array("initial", initial, np.float64)
    if distribution.shape != (n_states,):
        raise InputError(f"initial must be a state or {n_states:,} probabilities; got the shape {distribution.shape}")
    total = distribution.sum()
    if not (distribution.min() >= 0 and is_nearly_one(total)):
        raise InputError(f"the start's probabilities sum to {total:.10g}; expected non-negative values that sum to 1")
    normalized: Floats = distribution / total
    return normalized


def explore_mdp(
    start: Hashable | Mapping[Any, float],
    step: Callable[[Any, Any], Iterable[tuple[float, Hashable, float]]],
    actions: Iterable[Label],
    labels: Mapping[str, Callable[[Any], object] | StateSet],
    max_states: int,
) -> MDP:
    outcomes = enumerate_outcomes(start, step, actions, max_states)
    names = outcomes.names
    states = names.states or ()
    label_masks = {}
    for name, definition in labels.items():
        if callable(definition):
            label_masks[name] = np.array([bool(definition(state)) for state in states])
        else:
            label_masks[name] = names.select_states(definition, len(states))
    return build_mdp_from_outcomes(*outcomes._replace(names=replace(names, labels=label_masks)))


def enumerate_outcomes(
    start: Hashable | Mapping[Any, float],
    step: Callable[[Any, Any], Iterable[tuple[float, Hashable, float]]],
    actions: Iterable[Label],
    max_states: int,
) -> EnumeratedOutcomes:
    """Call `step` for every reachable state and every action, in breadth-first order."""
    actions = Alphabet.from_user_labels("actions", actions)
    state_index = StateIndex(max_states)
    if not isinstance(start, Hashable | Mapping):
        raise InputError(f"start must be a hashable state, or a dict from states to probabilities; got {start!r}")
    start_distribution = start if isinstance(start, Mapping) else {start: 1}
    initial = {state_index[state]: probability for state, probability in start_distribution.items() if probability}
    if not initial or END_CODE in initial:
        raise InputError(f"start must have at least one state, and not {END}")
    counts: list[int] = []
    entries: list[float] = []
    for state in state_index.states:
        for action in actions:
            outcomes = step(state, action)
            if isinstance(outcomes, Iterable):
                outcomes = list(outcomes)  # outside the `try`, so that a generator's exceptions propagate unchanged
            elif outcomes is None:
                outcomes = []
            try:
                for probability, target, reward in outcomes:
                    entries += (float(probability), state_index[target] if probability else END_CODE, float(reward))
            except LimitError:
                raise
            except (TypeError, ValueError) as error:
                raise InputError(
                    f"the outcomes of state {state!r}, action {action!r} must list "
                    f"(probability, hashable next state, reward): {error}"
                ) from None
            counts.append(len(outcomes))
    probabilities, targets, rewards = np.array(entries).reshape(-1, 3).T
    return EnumeratedOutcomes(
        counts=np.array(counts).reshape(-1, len(actions)),
        probabilities=probabilities,
        targets=targets.astype(np.int64),
        rewards=rewards,
        initial=parse_initial_distribution(initial, NameTable(), len(state_index.states)),
        names=NameTable(Alphabet(tuple(state_index.states)), actions),
    )


def build_mdp_from_outcomes(
    counts: Array,
    probabilities: Floats,
    targets: Array,
    rewards: Floats,
    initial: Floats,
    names: NameTable,
    terminated: Bools | None = None,
) -> MDP:
    """Build an MDP from parallel arrays of outcomes, sorted by state and action.

    `counts` (S, A) is the number of outcomes of each pair, 0 for an unavailable action. An outcome terminates the
    episode if its target is `END_CODE` or, if `terminated` is given, in its target if it is flagged there.
    """
    n_actions = counts.shape[1]
    rows = expand_row_lengths(counts.ravel())
    is_invalid = ~(probabilities >= 0) | ~np.isfinite(rewards)
    if is_invalid.any():
        index = int(np.argmax(is_invalid))
        pair = names.format_state_action(*divmod(int(rows[index]), n_actions))
        raise InputError(
            f"the outcomes of {pair} need non-negative probabilities and finite rewards; "
            f"got probability {probabilities[index]} and reward {rewards[index]}"
        )
    row_sums = sum_by_group(rows, probabilities, counts.size)
    is_unnormalized = (counts.ravel() > 0) & ~is_nearly_one(row_sums)
    if is_unnormalized.any():
        row = int(np.argmax(is_unnormalized))
        pair = names.format_state_action(*divmod(row, n_actions))
        raise InputError(f"the outcomes of {pair} sum to {row_sums[row]:.10g}; expected 1 within {ROW_SUM_TOLERANCE}")
    probabilities = probabilities / row_sums[rows]
    mean_rewards = sum_by_group(rows, probabilities * rewards, counts.size).reshape(counts.shape)
    is_continuing = targets != END_CODE if terminated is None else ~terminated
    terminal_transitions = None
    if terminated is not None and terminated.any():
        terminal_transitions = TerminalTransitions(rows[terminated], targets[terminated], probabilities[terminated])
    return assemble_mdp(
        rows=rows[is_continuing],
        successors=targets[is_continuing],
        probabilities=probabilities[is_continuing],
        rewards=np.where(counts > 0, mean_rewards, -np.inf),
        initial=initial,
        names=names,
        terminal_transitions=terminal_transitions,
    )


def _cast_indices(indices: Array) -> Array:
    """Cast to int32 with saturation, so that an out-of-range index cannot overflow into a valid one."""
    return np.ascontiguousarray(indices if indices.dtype == np.int32 else indices.clip(-1, 2**31 - 1), np.int32)


def _make_states_absorbing(matrix: Any, is_terminal: Bools) -> Any:
    """Return a copy of the CSR `matrix` in which each row of a terminal state is a self-loop."""
    n_actions = matrix.shape[0] // len(is_terminal)
    row_lengths = np.diff(matrix.indptr)
    is_terminal_row = np.repeat(is_terminal, n_actions)
    terminal_rows = np.flatnonzero(is_terminal_row)
    is_retained = np.repeat(~is_terminal_row, row_lengths)
    nnz = len(is_retained)
    insertion_indices = compute_offsets(np.where(is_terminal_row, 0, row_lengths))[terminal_rows]
    data = np.insert(matrix.data[:nnz][is_retained], insertion_indices, 1)
    indices = np.insert(matrix.indices[:nnz][is_retained], insertion_indices, terminal_rows // n_actions)
    row_offsets = compute_offsets(np.where(is_terminal_row, 1, row_lengths))
    return type(matrix)((data, indices, row_offsets), shape=matrix.shape)
