import math

import pytest

from markovrep import END, RDP, domains, theory
from oracles import hardness
from oracles.reference_rdps import (
    create_random_reference_rdp,
    create_uniform_policy,
    parametrize_seeds,
    to_policy_array,
)


def build_bandit(*rewards):
    return RDP.explore([(1, 0, None)], lambda _, arm: [(1, 0, None, rewards[arm])], range(len(rewards)), 1)


@parametrize_seeds(120)
def test_min_occupancy_matches_history_enumeration(seed):
    reference = create_random_reference_rdp(seed)
    rdp = reference.to_rdp()
    policy = hardness.create_regular_policy(reference, seed)
    expected = hardness.compute_min_occupancy(reference, policy)
    assert theory.min_occupancy(rdp, to_policy_array(rdp, policy)) == pytest.approx(expected)


@parametrize_seeds(120)
def test_concentrability_matches_an_optimal_policy_and_is_finite_if_any_is_covered(seed):
    reference = create_random_reference_rdp(seed)
    rdp = reference.to_rdp()
    policy = hardness.create_regular_policy(reference, seed)
    ratios = hardness.compute_concentrabilities(reference, policy)
    concentrability = theory.concentrability(rdp, to_policy_array(rdp, policy))
    assert pytest.approx(concentrability) in ratios
    assert math.isinf(concentrability) == math.isinf(min(ratios))


@parametrize_seeds(60)
def test_minimal_rdp_has_one_state_per_equivalence_class(seed):
    reference = create_random_reference_rdp(seed)
    layers = hardness.find_minimal_states(reference, create_uniform_policy(reference))
    assert theory.analyze(reference.to_rdp()).sizes.n_states == sum(map(len, layers)) + 2


def test_concentrability_breaks_ties_by_behavior_probability():
    assert theory.concentrability(build_bandit(1, 1, 0), [[0.1, 0.25, 0.65]]) == pytest.approx(4)
    assert theory.concentrability(build_bandit(1, 1, 0), [[0, 0, 1]]) == math.inf
    assert theory.concentrability(build_bandit(1, 1, 0), [0]) == 1


def test_concentrability_skips_tied_action_with_uncovered_continuation():
    def list_outcomes(state, action):
        return [(1, action, action, 0)] if state == "start" else [(1, END, state, action == "left")]

    rdp = RDP.explore([(1, "start", "start")], list_outcomes, ["left", "right"], 2)
    assert theory.concentrability(rdp, [[0.9, 0.1], [0, 1], [0.5, 0.5]]) == pytest.approx(20)


def test_t_maze_coverage_matches_closed_form():
    rdp = domains.t_maze(4)
    behavior_policy = domains.t_maze_logger(rdp)
    assert (theory.min_occupancy(rdp, behavior_policy), theory.concentrability(rdp, behavior_policy)) == (0.25, 2)
    assert (theory.min_occupancy(rdp), theory.concentrability(rdp)) == (0.5 * 4**-5, 4**5)
