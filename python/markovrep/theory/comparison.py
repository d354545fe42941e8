"""Equivalence and approximation error of two processes (Definitions 5.4 and 5.7).

Histories contain only observations and actions. The marginal distributions of the next observation and of the reward
are compared separately.
"""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from markovrep.errors import InputError, LimitError
from markovrep.processes import KMDP, POMDP, RDP, MooreRDP
from markovrep.processes.marginals import MAX_MARGINAL_ENTRIES
from markovrep.processes.process import resolve_common_horizon
from markovrep.support import checks
from markovrep.support.arrays import Floats
from markovrep.symbols import Label
from markovrep.theory.synchronous_product import JointAlphabet, SynchronousProduct

AnyProcess = POMDP | RDP | KMDP | MooreRDP
EQUIVALENCE_TOLERANCE = 1e-9
MAX_BASIS_SEARCH_STATES = 1500  # hidden states of both processes; the basis search terminates without a horizon


def witness(one: AnyProcess, other: AnyProcess, *, horizon: int | None = None) -> tuple[Label, ...] | None:
    """Find a shortest history after which two processes differ (Definition 5.4).

    They differ if the marginal probability of a next observation or of a reward differs by more than 1e-9.

    Args:
        one: A POMDP, an RDP, a k-MDP or a Moore RDP.
        other: The process to compare with `one`.
        horizon: Number of steps to compare. Defaults to the shorter horizon of the two, or to infinite if neither has
            one.

    Returns:
        The history `(observation, action, ..., action)`, which is empty if the distributions of the first observation
        differ, or None if the processes are equivalent.

    Raises:
        InputError: If a process has an unsupported type, or `horizon` exceeds its horizon.
        LimitError: If the comparison requires enumerating beliefs, and there are too many.

    Examples:
        >>> import markovrep as mr
        >>> mr.theory.witness(mr.domains.tiger(), mr.domains.tiger(accuracy=0.8))
        ('start', 'listen', 'hear-left', 'listen')
    """
    first = _convert_to_pomdp(one)
    second = _convert_to_pomdp(other)
    horizon = resolve_common_horizon(first.horizon, second.horizon, horizon)
    # The basis search requires every action to be available, because availability is not linear in the belief.
    if (
        first.n_states + second.n_states <= MAX_BASIS_SEARCH_STATES
        and first.joint.available.all()
        and second.joint.available.all()
    ):
        return _find_witness_by_basis_search(first, second, horizon)
    product = SynchronousProduct(first.to_rdp(horizon), second.to_rdp(horizon), horizon)
    return product.find_shortest_difference(EQUIVALENCE_TOLERANCE)


def equivalent(one: AnyProcess, other: AnyProcess, *, horizon: int | None = None) -> bool:
    """Return whether two processes have equal observation and reward marginals after every history.

    Args:
        one: A POMDP, an RDP, a k-MDP or a Moore RDP.
        other: The process to compare with `one`.
        horizon: Number of steps to compare, with the same default as in `witness`.

    Raises:
        InputError: If a process has an unsupported type, or `horizon` exceeds its horizon.
        LimitError: If the comparison requires enumerating beliefs, and there are too many.
    """
    return witness(one, other, horizon=horizon) is None


def approximation_error(
    approximation: AnyProcess, truth: AnyProcess, *, horizon: int | None = None, reactive: bool = True
) -> float:
    """Compute the smallest ε for which `approximation` is an ε-approximation of `truth`.

    Args:
        approximation: A POMDP, an RDP, a k-MDP or a Moore RDP.
        truth: The process that generates the histories.
        horizon: Number of steps. Defaults to the shorter horizon of the two processes.
        reactive: Whether to maximize over all policies. If false, only over open-loop action sequences, as in
            Definition 5.7.

    Returns:
        The maximum, over policies, steps and symbols, of the expected absolute error in the probability of one
        observation or reward.

    Raises:
        InputError: If a process has an unsupported type, or there is no valid finite horizon.
        LimitError: If there are too many beliefs, state pairs or action sequences to enumerate.
    """
    approximate_pomdp = _convert_to_pomdp(approximation)
    true_pomdp = _convert_to_pomdp(truth)
    horizon = resolve_common_horizon(approximate_pomdp.horizon, true_pomdp.horizon, horizon)
    if horizon is None:
        raise InputError("horizon is required, because neither approximation nor truth has a finite horizon")
    product = SynchronousProduct(approximate_pomdp.to_rdp(horizon), true_pomdp.to_rdp(horizon), horizon)
    compute_error = _compute_closed_loop_error if reactive else _compute_open_loop_error
    return max(compute_error(product, horizon), float(product.initial_errors.max()))


def loss_bound(
    epsilon: float, discount: float, *, n_observations: int, n_rewards: int, reward_range: float = 1
) -> float:
    """Bound the suboptimality, in the true process, of an approximation's optimal policy (Proposition 5.9, corrected).

    Args:
        epsilon: Approximation error. It must hold for every policy and at every step of an infinite horizon.
        discount: Discount factor in (0, 1).
        n_observations: Number of observations.
        n_rewards: Number of distinct rewards.
        reward_range: Difference between the maximum and the minimum reward.

    Returns:
        The upper bound on the loss in expected discounted return.

    Raises:
        InputError: If an argument has the wrong type or is out of range.
    """
    effective_horizon = 1 / (1 - checks.check_range("discount", discount, 0, 1))
    n_rewards = checks.check_integer("n_rewards", n_rewards)
    n_observations = checks.check_integer("n_observations", n_observations)
    epsilon = checks.check_range("epsilon", epsilon, closed=True)
    reward_range = checks.check_range("reward_range", reward_range, closed=True)
    return 2 * (epsilon * reward_range) * effective_horizon * (n_rewards + n_observations * effective_horizon)


def _convert_to_pomdp(process: AnyProcess) -> POMDP:
    if not isinstance(process, AnyProcess):
        raise InputError(f"expected a POMDP, an RDP or a k-MDP; got {type(process).__name__}")
    if isinstance(process, POMDP):
        return process
    rdp = process if isinstance(process, RDP) else process.to_rdp()
    return rdp.to_pomdp()


def _compute_closed_loop_error(product: SynchronousProduct, horizon: int) -> float:
    """Maximize the expected error over all policies, by backward induction."""
    # After k iterations: for each state pair and symbol, the maximum expected error k steps later.
    expected_errors = product.errors.max(1)
    max_error = 0.0
    for _ in range(horizon):
        max_error = max(max_error, float((product.initial_distribution[:, None] * expected_errors).sum(0).max()))
        expected_errors = (product.transition_matrix @ expected_errors).reshape(product.errors.shape).max(1)
    return max_error


def _compute_open_loop_error(product: SynchronousProduct, horizon: int) -> float:
    """Maximize the expected error over action sequences, by enumerating the distinct state-pair distributions."""
    n_actions = product.errors.shape[1]
    distributions = product.initial_distribution[None]
    max_error = 0.0
    for step in range(horizon):
        max_error = max(max_error, float(np.einsum("np,pay->nay", distributions, product.errors).max()))
        if step + 1 < horizon:
            if distributions.size * n_actions > MAX_MARGINAL_ENTRIES:
                raise LimitError(f"there are too many action sequences of length {step + 1}; use reactive=True")
            successors = [distributions @ product.transition_matrix[action::n_actions] for action in range(n_actions)]
            distributions = np.unique(np.vstack(successors), axis=0)
    return max_error


def _find_witness_by_basis_search(first: POMDP, second: POMDP, horizon: int | None) -> tuple[Label, ...] | None:
    """Run Tzeng's equivalence algorithm for probabilistic automata: breadth-first search for a basis of the beliefs.

    Each symbol probability is linear in the concatenation of the two beliefs. A history whose vector is in the span of
    earlier vectors cannot reveal a new difference, so at most one history per hidden state is expanded.
    """
    from scipy import sparse

    alphabet = JointAlphabet(first.joint, second.joint)
    n_states = first.n_states + second.n_states
    first_distributions, first_initial = alphabet.compute_symbol_distributions(first.joint)
    second_distributions, second_initial = alphabet.compute_symbol_distributions(second.joint)
    if np.abs(first_initial - second_initial).max() > EQUIVALENCE_TOLERANCE:
        return ()
    difference_matrix = np.concatenate([first_distributions, -second_distributions]).reshape(n_states, -1)
    matrices = [alphabet.build_transition_matrix(pomdp.joint) for pomdp in (first, second)]
    transition_matrix: Any = sparse.block_diag([matrix[:-1] for matrix in matrices], format="csr")
    shape = len(alphabet.actions), len(alphabet.observations), -1

    def iter_successors(masses: Floats) -> Iterator[tuple[Label, Label, Floats]]:
        """Yield each possible action and observation with the concatenated beliefs, normalized to sum to 2."""
        first_masses, second_masses = np.split(masses, [matrices[0].shape[1]])
        table = np.concatenate([first_masses.reshape(shape), second_masses.reshape(shape)], 2)
        for action, observation in np.argwhere(table.any(2)).tolist():
            vector = table[action, observation]
            yield alphabet.actions[action], alphabet.observations[observation], 2 * vector / vector.sum()

    initial_masses = np.concatenate([matrix[[-1]].toarray()[0] for matrix in matrices])
    queue: deque[tuple[tuple[Label, ...], Floats]] = deque(
        ((observation,), beliefs) for _, observation, beliefs in iter_successors(initial_masses)
    )
    basis = np.zeros((0, n_states))
    while queue:
        history, beliefs = queue.popleft()
        residual = beliefs
        for _ in range(2):  # Gram-Schmidt with reorthogonalization, for numerical stability
            residual = residual - (basis @ residual) @ basis
        residual_norm = np.linalg.norm(residual)
        if residual_norm <= EQUIVALENCE_TOLERANCE / 10:
            continue
        basis = np.vstack([basis, residual / residual_norm])
        differences = np.abs(beliefs @ difference_matrix).reshape(len(alphabet.actions), -1).max(1)
        if differences.max() > EQUIVALENCE_TOLERANCE:
            return (*history, alphabet.actions[int(np.argmax(differences > EQUIVALENCE_TOLERANCE))])
        if horizon is None or len(history) // 2 + 1 < horizon:
            for action, observation, next_beliefs in iter_successors(beliefs @ transition_matrix):
                queue.append(((*history, action, observation), next_beliefs))
    return None
