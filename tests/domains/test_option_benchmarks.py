"""Tests of Abel et al.'s problems against reference values."""

import pytest

import markovrep as mr
from markovrep.abstraction import noisy_options
from markovrep.domains import classic_four_rooms, hanoi, lava_maze, random_graph, taxi


@pytest.mark.parametrize(
    ("problem", "n_states", "discount", "optimal_value", "option_value"),
    [
        (classic_four_rooms(9), 68, 0.95, 0.463291, 0.4428),
        (classic_four_rooms(9), 68, 0.99, 0.860058, 0.8522),
        (classic_four_rooms(), 104, 0.95, 0.377354, 0.3570),
        (classic_four_rooms(), 104, 0.99, 0.826169, 0.8169),
        (classic_four_rooms(slip=0.05), 104, 0.95, 0.357784, 0.3384),
        (classic_four_rooms(slip=0.05), 104, 0.99, 0.817268, 0.8081),
        (taxi(), 272, 0.99, 0.941480, 0.9373),
        (hanoi(), 27, 0.95, 0.735092, 0.7218),
        (lava_maze(), 41, 0.99, 0.710553, 0.6625),
        (random_graph(), 50, 0.99, 76.424946, 75.0421),
    ],
)
def test_optimal_and_option_values_match_reference(problem, n_states, discount, optimal_value, option_value):
    mdp = problem.mdp
    options = noisy_options(mdp, problem.blocks, discount=discount, decoys=2)
    assert mdp.n_states == n_states
    assert mr.solve(mdp, discount=discount, tol=1e-8).value == pytest.approx(optimal_value, abs=1e-6)
    policy = mr.value_loss(mdp, problem.blocks, options, discount=discount).policy
    assert mr.evaluate(mdp, policy, discount=discount).value == pytest.approx(option_value, abs=0.005)


def test_random_graph_first_row_matches_lehmer_sequence():
    mdp = random_graph().mdp
    assert (mdp.successors[:2].tolist(), mdp.rewards[0, 0]) == ([21, 44], 0.886)
