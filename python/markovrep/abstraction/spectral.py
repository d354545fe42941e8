"""Spectral clustering and eigenoptions, from the Laplacian of an MDP's state graph."""

from typing import Any

import numpy as np

from markovrep.abstraction.exact_values import convert_to_policy_table
from markovrep.abstraction.partitions import build_canonical_blocks
from markovrep.errors import InputError
from markovrep.planning import solve
from markovrep.processes import MDP, Blocks, Option
from markovrep.processes.mdp.goals import add_terminal_transitions
from markovrep.support import checks
from markovrep.support.arrays import Floats, Ints
from markovrep.support.execution import run_interruptible_call

MAX_DENSE_STATES = 1000
MAX_EIGENVECTOR_ENTRIES = 2**27  # summed over all eigenvectors
EIGENVALUE_SHIFT = -1e-8  # for shift-invert mode: just below the smallest eigenvalue, 0
EIGENOPTION_DISCOUNT = 0.99  # below 1, so that an eigenoption takes a shortest path


def spectral_blocks(mdp: MDP, n_blocks: int) -> Blocks:
    """Partition the states by spectral clustering, so that few transitions cross between blocks.

    The entry states of the blocks are the bottlenecks. An isolated state, with no transition to or from another one,
    joins the block of the next state by index.

    Args:
        mdp: The MDP.
        n_blocks: The maximum number of blocks.

    Returns:
        The blocks, labelled from 0 in the order of their first states.

    Raises:
        InputError: If `n_blocks` is out of range, or every state is isolated.
    """
    from scipy.linalg import qr, svd

    states, graph = _build_state_graph(mdp)
    max_eigenvectors = min(len(states), MAX_EIGENVECTOR_ENTRIES // len(states))
    eigenvectors = _compute_laplacian_eigenvectors(
        graph, checks.check_integer("n_blocks", n_blocks, 1, max_eigenvectors)
    )
    # Assign clusters by column-pivoted QR: the pivots are the states whose embeddings differ most.
    pivots = qr(eigenvectors.T, mode="r", pivoting=True)[1][:n_blocks]
    left_vectors, _, right_vectors = svd(eigenvectors[pivots].T)
    clusters = np.abs(eigenvectors @ left_vectors @ right_vectors).argmax(1)
    return build_canonical_blocks(clusters[np.searchsorted(states[:-1], np.arange(mdp.n_states))])


def eigenoptions(mdp: MDP, n_options: int = 4, *, anywhere: bool = True) -> list[Option]:
    """Build options that take a shortest path to the minimum of an eigenvector of the graph Laplacian.

    Args:
        mdp: The MDP.
        n_options: The number of options.
        anywhere: Whether an option can start in any other state, or only at its eigenvector's maximum.

    Returns:
        One option for each of the `n_options` smallest non-zero eigenvalues.

    Raises:
        InputError: If `n_options` is out of range, or no transition joins two states.
    """
    from scipy.sparse.csgraph import connected_components

    graph_states, graph = _build_state_graph(mdp)
    n_components = connected_components(graph)[0]  # the multiplicity of the eigenvalue 0
    max_eigenvectors = min(len(graph_states), MAX_EIGENVECTOR_ENTRIES // len(graph_states))
    n_options = checks.check_integer("n_options", n_options, 1, max(0, max_eigenvectors - n_components))
    eigenvectors = _compute_laplacian_eigenvectors(graph, n_components + n_options)
    options = []
    for eigenvector in eigenvectors.T[n_components:].round(9):  # so that rounding error decides neither ties nor sign
        oriented = eigenvector * np.sign(eigenvector[np.abs(eigenvector).argmax()])
        is_target = np.arange(mdp.n_states) == graph_states[oriented.argmin()]
        states = np.flatnonzero(~is_target)
        policy = solve(mdp, reach=is_target, discount=EIGENOPTION_DISCOUNT, tol=1e-11).policy
        initiation_set = states if anywhere else graph_states[[oriented.argmax()]]
        options.append(Option(states, convert_to_policy_table(mdp, policy)[states], initiation_set))
    return options


def _build_state_graph(mdp: MDP) -> tuple[Ints, Any]:
    """Return the non-isolated states, and their symmetric sparse adjacency matrix without self-loops."""
    from scipy import sparse

    mdp = add_terminal_transitions(mdp)
    sources = mdp.compute_entry_rows() // mdp.n_actions
    is_edge = sources != mdp.successors
    if not is_edge.any():
        raise InputError("mdp has no transition between distinct states, so its state graph has no edges")
    coordinates = sources[is_edge], mdp.successors[is_edge]
    edges = sparse.csr_array((is_edge[is_edge], coordinates), shape=(mdp.n_states, mdp.n_states))
    graph = (edges + edges.T).astype(np.float64)
    states = np.flatnonzero(np.diff(graph.indptr))
    return states, graph[states][:, states]


def _compute_laplacian_eigenvectors(graph: Any, n_vectors: int) -> Floats:
    """Return, as columns, the eigenvectors of the normalized Laplacian with the smallest eigenvalues."""
    from scipy.linalg import eigh
    from scipy.sparse.csgraph import laplacian
    from scipy.sparse.linalg import eigsh

    matrix: Any = laplacian(graph, normed=True)
    n_states = graph.shape[0]
    if n_states <= max(MAX_DENSE_STATES, 2 * n_vectors):
        return np.asarray(eigh(matrix.toarray(), subset_by_index=(0, n_vectors - 1))[1], np.float64)
    initial_vector = np.random.default_rng(0).random(n_states)
    if _has_small_bandwidth(graph):
        eigenvalues, eigenvectors = run_interruptible_call(
            lambda: eigsh(matrix.tocsc(), n_vectors, sigma=EIGENVALUE_SHIFT, v0=initial_vector)
        )
    else:  # the LU factors would be dense, but in such a graph the smallest eigenvalues are well separated
        eigenvalues, eigenvectors = eigsh(matrix.tocsr(), n_vectors, which="SA", v0=initial_vector, tol=1e-8)
    return np.asarray(eigenvectors[:, eigenvalues.argsort()], np.float64)


def _has_small_bandwidth(graph: Any) -> bool:
    """Return whether the mean edge length in reverse Cuthill-McKee order is about that of a two-dimensional grid."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    ranks = reverse_cuthill_mckee(graph, symmetric_mode=True).argsort()
    edges = graph.tocoo()
    return bool(np.abs(ranks[edges.row] - ranks[edges.col]).sum() <= 4 * np.sqrt(len(ranks)) * edges.nnz)
