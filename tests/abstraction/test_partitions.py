"""Tests of state aggregation, spectral clustering and eigenoptions."""

import numpy as np
import pytest
from scipy import sparse

import markovrep as mr
from markovrep.abstraction import bisimulation, eigenoptions, entry_sets, q_similarity, spectral_blocks
from markovrep.domains import classic_four_rooms, room_layout, rooms
from oracles import sparse_mdps
from oracles.partitioned_mdps import create_random_case
from oracles.reference_rdps import parametrize_seeds


def compute_coarsest_bisimulation(transitions, rewards):
    n_states = len(transitions)
    codes = np.zeros(n_states, int)
    for _ in range(n_states):
        block_transitions = transitions @ np.eye(n_states)[codes]
        signatures = np.column_stack([rewards, block_transitions.reshape(n_states, -1)])
        codes = np.unique(signatures.round(9), axis=0, return_inverse=True)[1]
    return codes


def build_equivalence_matrix(codes):
    return codes[:, None] == codes


@parametrize_seeds(60)
def test_bisimulation_matches_naive_partition_refinement(seed):
    case = create_random_case(seed)
    n_originals = len(case.blocks)
    originals = np.append(np.arange(n_originals), case.rng.integers(n_originals, size=12))
    n_states = len(originals)
    weights = case.rng.random((n_states, case.mdp.n_actions, n_states)) + 0.01
    weight_totals = weights @ build_equivalence_matrix(originals)
    transitions = case.transitions[originals][:, :, originals] * weights / weight_totals
    rewards = (case.rewards > 0.85)[originals].astype(float)
    blocks = bisimulation(mr.MDP.from_sparse(transitions.reshape(-1, n_states), rewards))
    expected_codes = compute_coarsest_bisimulation(transitions, rewards)
    assert np.array_equal(build_equivalence_matrix(blocks.codes), build_equivalence_matrix(expected_codes))


@parametrize_seeds(40)
def test_approximate_blocks_satisfy_tolerances(seed):
    case = create_random_case(seed, max_states=30)
    codes = bisimulation(case.mdp, reward=0.7, transition=0.8).codes
    block_transitions = case.transitions @ np.eye(codes.max() + 1)[codes]
    for code in set(codes):
        assert np.ptp(block_transitions[codes == code], 0).max() <= 0.8 + 1e-9
        assert np.ptp(case.rewards[codes == code], 0).max() <= 0.7
    codes = q_similarity(case.mdp, 0.5, discount=case.discount).codes
    q_values = case.rewards + case.discount * case.transitions @ case.compute_optimal_policy()[1]
    for code in set(codes):
        assert np.ptp(q_values[codes == code], 0).max() <= 0.5 + 1e-8


def test_perturbed_copies_merge_only_with_tolerance():
    case = create_random_case(0)
    n_states = len(case.blocks)
    reward_noise = 1e-4 * case.rng.random(case.rewards.shape)
    perturbed_transitions = 0.9999 * case.transitions + 0.0001 / n_states
    matrices = [sparse.coo_array(table.reshape(-1, n_states)) for table in (case.transitions, perturbed_transitions)]
    mdp = mr.MDP.from_sparse(sparse.block_diag(matrices), np.vstack([case.rewards, case.rewards + reward_noise]))
    assert len(bisimulation(mdp)) == len(q_similarity(mdp, discount=0.5)) == 2 * n_states
    for blocks in (bisimulation(mdp, reward=1e-3, transition=1e-3), q_similarity(mdp, 1e-3, discount=0.5)):
        assert blocks.codes.tolist() == [*range(n_states)] * 2


def test_aggregation_handles_long_chain_and_unavailable_actions():
    chain = mr.MDP.from_sparse(sparse.eye_array(200_000, k=1), np.ones((200_000, 1)), may_end=True)
    assert len(bisimulation(chain)) == 200_000
    masked = mr.MDP.from_sparse(np.repeat(np.eye(3), 2, 0), [[1, -np.inf], [1, 1], [1, -np.inf]])
    assert bisimulation(masked).codes.tolist() == q_similarity(masked, discount=0.9).codes.tolist() == [0, 1, 0]


@pytest.mark.parametrize(("rooms_per_side", "room_size"), [(2, 5), (4, 10)])
def test_spectral_blocks_recover_rooms(rooms_per_side, room_size):
    problem = rooms(room_layout(rooms_per_side, rooms_per_side, room_size), goal=(1, 1))
    blocks = spectral_blocks(problem.mdp, rooms_per_side**2)
    assert np.mean(build_equivalence_matrix(blocks.codes) == build_equivalence_matrix(problem.blocks.codes)) > 0.97
    entries = entry_sets(problem.mdp, blocks)
    assert max(len(states) for (previous, _), states in entries.items() if previous is not None) == 1


def test_isolated_goal_states_do_not_form_spectral_blocks():
    problem = mr.domains.eight_rooms()
    codes = spectral_blocks(problem.mdp, 7).codes
    assert len({np.bincount(codes[problem.blocks.get_states_by_label(room)]).argmax() for room in "gbrypoB"}) == 7
    assert all(len(option.states) == 143 for option in eigenoptions(problem.mdp))


def test_spectral_blocks_recover_weakly_connected_random_graphs():
    components = sparse.block_diag([sparse_mdps.create_random_model(seed, 600, 2)[0] for seed in range(3)], "csr")
    self_loops = sparse.csr_array((np.ones(3600), (range(3600), np.arange(3600) // 2)))
    transitions = sparse.lil_array(0.99 * components + 0.01 * self_loops)
    for row, next_state in ((0, 600), (1300, 1200)):
        transitions[row] = np.eye(1, 1800, next_state)
    blocks = spectral_blocks(mr.MDP.from_sparse(transitions, np.zeros((1800, 2))), 3)
    assert blocks.codes.tolist() == np.repeat(range(3), 600).tolist()


def test_eigenoptions_follow_shortest_path_between_eigenvector_extrema():
    mdp = classic_four_rooms().mdp
    transitions = mdp.to_sparse().toarray().reshape(104, 4, 104)
    edges = transitions.any(1)
    adjacency = (edges | edges.T) & ~np.eye(104, dtype=bool)
    degrees = adjacency.sum(1)
    eigenvectors = np.linalg.eigh(np.eye(104) - adjacency / np.sqrt(np.outer(degrees, degrees)))[1].T[1:]
    distances = sparse.csgraph.shortest_path(edges)
    for option, eigenvector in zip(eigenoptions(mdp, anywhere=False), eigenvectors, strict=False):
        (state,) = option.starts
        (target,) = np.setdiff1d(range(104), option.states)
        assert sorted(eigenvector[[state, target]]) == pytest.approx([eigenvector.min(), eigenvector.max()])
        for _ in range(int(distances[state, target])):
            state = transitions[state, option.policy[option.states == state].argmax()].argmax()
        assert state == target
