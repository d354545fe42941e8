"""The parity-and-bandit instance of Theorem 6.9."""

from itertools import product

import pytest

import markovrep as mr
from markovrep import domains, theory
from oracles import hardness
from oracles.reference_rdps import ReferenceRdp, create_uniform_policy


@pytest.mark.parametrize(("code", "horizon"), [("1", 2), ("101", 5), ("0110", 9)])
@pytest.mark.parametrize("best_arm", [0, 1])
def test_optimal_value_matches_equation_6_91(code, horizon, best_arm):
    rdp = domains.parity_bandit(code, horizon, xi=0.3, eta=0.2, best_arm=best_arm)
    assert mr.solve(rdp).value == pytest.approx((horizon - len(code)) / 4 * (2 + 0.3 + 0.2 * best_arm))


def test_optimal_action_is_parity_of_selected_bits():
    agent = mr.solve(domains.parity_bandit("1101", 5)).controller.agent()
    for bits in product((0, 1), repeat=4):
        agent.reset(str(bits[0]))
        actions = [agent.step(str(bit)) for bit in bits[1:]]
        assert actions[-1] == (bits[0] + bits[1] + bits[3]) % 2


def test_state_count_matches_thesis():
    assert theory.analyze(domains.parity_bandit("101", 5)).sizes.n_states == 2 + 3 * 3 + 2 * 2


@pytest.mark.parametrize(("xi", "eta"), [(0.1, 0.9), (0.5, 0.25), (0.2, 0.2)])
def test_bandit_to_parity_distance_can_be_below_two_xi(xi, eta):
    rdp = domains.parity_bandit("101", 5, xi, eta)
    reference = ReferenceRdp.from_rdp(rdp)
    result = theory.distinguishability(rdp, metric="l1-prefix")
    expected = hardness.compute_min_distances(reference, create_uniform_policy(reference), "l1-prefix")
    assert result.per_step == pytest.approx(expected)
    assert result.per_step[0] == pytest.approx(2 * xi)
    assert result.value == pytest.approx(min(2 * xi, (xi + abs(xi - eta)) / 2))


def test_linf_and_linf_prefix_distances_differ():
    rdp = domains.parity_bandit("101", 5)
    assert [theory.distinguishability(rdp, metric=metric).value for metric in ("linf", "linf-prefix")] == [2**-8, 2**-6]


def test_concentrability_equals_rarity_only_if_rare_arm_is_optimal_and_dominates():
    def compute_concentrability(rarity, best_arm):
        rdp = domains.parity_bandit(xi=0.5, eta=0.25, best_arm=best_arm)
        return theory.concentrability(rdp, domains.parity_bandit_logger(rdp, rarity))

    assert compute_concentrability(10, 1) == pytest.approx(10)
    # Otherwise the rewarded state determines C*: an optimal policy visits it more often, and takes 1 of 2 actions.
    assert compute_concentrability(2, 1) == pytest.approx(2 * 0.6875 / 0.53125)
    assert compute_concentrability(10, 0) == pytest.approx(2 * 0.625 / 0.49375)
