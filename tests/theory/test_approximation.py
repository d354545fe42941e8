"""Chapter 5: equivalence, covers, and their approximation bounds."""

import math
from collections import defaultdict
from itertools import product

import numpy as np
import pytest

import markovrep as mr
from markovrep import POMDP, RDP, domains, theory
from markovrep.theory import comparison
from oracles.pomdps import compute_history_distributions, create_random_dense_pomdp, find_mismatched_histories
from oracles.reference_rdps import parametrize_seeds


def build_static_pomdp(sensor):
    n_states = len(sensor)
    return POMDP.from_arrays([np.eye(n_states)], sensor, np.zeros((n_states, 1)), observed_start=True)


def perturb_transitions(dense, seed):
    transitions = dense.transitions.copy()
    transitions[seed % 2, -1] = transitions[seed % 2, 0]
    return dense._replace(transitions=transitions)


@pytest.mark.parametrize(
    ("sensor", "xi"),
    [
        ([[0.8, 0.2], [0.2, 0.8]], 0.6),
        ([[1, 0], [0, 1], [0.5, 0.5]], 0),
        ([[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.4, 0.4, 0.2]], 0.1),
        (np.eye(20), 1),
        (0.7 * np.eye(8) + 0.3 / 8, 0.7),
    ],
)
def test_observability_matches_closed_form(sensor, xi):
    assert theory.observability(build_static_pomdp(sensor)) == pytest.approx(xi)


@parametrize_seeds(20)
def test_mixing_rate_equals_minimum_overlap(seed):
    dense = create_random_dense_pomdp(seed, density=0.9)
    overlaps = np.minimum(dense.transitions[:, :, None], dense.transitions[:, None]).sum(3)
    assert theory.mixing_rate(dense.to_pomdp()) == pytest.approx(overlaps.min())


def test_grid_projection_minimizes_divergence_within_eta():
    cover = build_static_pomdp(np.eye(3)).cover(resolution=20)
    priors = np.random.default_rng(0).dirichlet([0.3] * 3, 300)
    priors = np.vstack([priors, np.eye(3)])
    grid = np.array([counts for counts in product(range(1, 19), repeat=3) if sum(counts) == 20]) / 20
    ratios = (priors / cover.project_priors(priors)).max(1)
    assert ratios == pytest.approx((priors[:, None] / grid).max(2).min(1))
    assert np.log(ratios).max() <= cover.eta == pytest.approx(0.162519, abs=1e-6)
    assert cover.nu == 0.05


@pytest.mark.parametrize(("resolution", "min_epsilon"), [(10, 3.4215), (100, 3.3417), (10_000, 3.3334)])
def test_observability_bound_is_vacuous_near_simplex_vertex(resolution, min_epsilon):
    cover = build_static_pomdp([[0.8, 0.2], [0.2, 0.8]]).cover(resolution=resolution)
    min_eta = -np.log(cover.project_priors([1, 0])[0, 0])
    assert math.sqrt(4 * min_eta / (0.6**2 * cover.nu)) == pytest.approx(min_epsilon, abs=1e-4)
    guarantee = theory.cover_guarantee(cover)
    assert guarantee.from_observability > min_epsilon
    assert guarantee.from_mixing == math.inf
    assert guarantee.is_vacuous
    assert "Both bounds are vacuous" in str(guarantee)


@parametrize_seeds(10)
def test_mixing_bound_holds_for_grid_cover(seed):
    pomdp = create_random_dense_pomdp(seed, density=1).to_pomdp()
    cover = pomdp.cover(resolution=theory.resolution_for(pomdp, 0.5))
    assert theory.approximation_error(cover.to_rdp(), pomdp, horizon=4) <= theory.cover_guarantee(cover).epsilon <= 0.5


@parametrize_seeds(10)
def test_larger_reachable_cover_has_lower_error(seed):
    pomdp = create_random_dense_pomdp(seed).to_pomdp()
    small, large = (pomdp.cover(max_states=size) for size in (2, 120))
    large.to_rdp().validate_distributions()
    errors = [theory.approximation_error(cover.to_rdp(), pomdp, horizon=4) for cover in (small, large)]
    assert len(large.points) <= 120
    assert errors[1] <= errors[0] / 3 + 1e-12


def test_cover_of_all_reachable_priors_is_exact():
    cookie = domains.cookie_pomdp()
    cover = cookie.cover(max_states=100)
    assert theory.equivalent(cover.to_rdp(), cookie)
    assert theory.equivalent(cookie.to_rdp().to_moore(), cookie)


@pytest.mark.parametrize("max_basis_states", [0, 1500])
@parametrize_seeds(40)
def test_witness_is_shortest_distinguishing_history(max_basis_states, seed):
    first = create_random_dense_pomdp(seed)
    second = perturb_transitions(first, seed)
    mismatches = find_mismatched_histories(
        first.compute_history_distributions(3), second.compute_history_distributions(3)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(comparison, "MAX_BASIS_SEARCH_STATES", max_basis_states)
        witness = theory.witness(first.to_pomdp(), second.to_pomdp(), horizon=3)
        assert theory.equivalent(first.to_pomdp(), first.to_pomdp().to_rdp(3))
    assert (witness is None) == (not mismatches)
    assert witness is None or (witness in mismatches and len(witness) == min(map(len, mismatches)))


def test_equivalence_handles_partial_action_availability_and_rounded_rewards():
    first, second = (
        POMDP.from_arrays([np.eye(2)] * 2, [[0.8, 0.2], [0, 1]], [[reward, 0], [0, -np.inf]])
        for reward in (0.3, 0.1 + 0.2)
    )
    assert theory.equivalent(first, second.to_rdp(3))


def test_infinite_horizon_equivalence_supports_infinite_beliefs_and_compares_marginals():
    split = POMDP.from_arrays(
        [[[0.9, 0.03, 0.07, 0], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 1]], np.eye(4)[[0, 3, 3, 3]]],
        [[1, 0]] * 3 + [[0, 1]],
        np.zeros((4, 2)),
        0,
        observed_start=True,
        observations=["bottom", "top"],
    )
    assert theory.equivalent(split, domains.p1(0.1))
    assert theory.witness(domains.p1_approximation(), domains.p1()) == ("bottom", 0) * 52 + ("bottom", 1)
    correlated, anticorrelated = (
        RDP.explore([(1, 0, 0)], lambda *_, flip=flip: [(0.5, 0, o, o ^ flip) for o in (0, 1)], "a", None)
        for flip in (0, 1)
    )
    assert theory.equivalent(correlated, anticorrelated)
    assert not correlated.equivalent(anticorrelated)


@parametrize_seeds(20)
def test_open_loop_error_matches_definition(seed):
    truth = create_random_dense_pomdp(seed, density=1)
    approximation = perturb_transitions(truth, seed)
    true_distributions = truth.compute_history_distributions(3)
    approximate_distributions = approximation.compute_history_distributions(3)
    errors = defaultdict(float)
    for history in filter(None, true_distributions):
        history_probability = math.prod(
            true_distributions[history[:t]]["o", history[t]] for t in range(0, len(history), 2)
        )
        actions = history[1::2]
        for symbol, probability in true_distributions[history].items():
            errors[actions, symbol] += history_probability * abs(
                probability - approximate_distributions[history][symbol]
            )
    pair = approximation.to_pomdp(), truth.to_pomdp()
    assert theory.approximation_error(*pair, horizon=3, reactive=False) == pytest.approx(max(errors.values()))
    assert theory.approximation_error(*pair, horizon=3) >= max(errors.values()) - 1e-12


def test_loss_bound_requires_closed_loop_error():
    def build_echo_rdp(rewarded_action):
        def list_outcomes(state, action):
            count, bit = state
            next_count = count + 1 if action == bit else -1
            if count in (-1, 12):  # absorbing
                next_count = count
            return [(0.5, (next_count, o), o, float(count == 12 and action == rewarded_action)) for o in (0, 1)]

        return RDP.explore([(0.5, (0, o), o) for o in (0, 1)], list_outcomes, [0, 1], None)

    approximation = build_echo_rdp(1)
    truth = build_echo_rdp(0)
    open_loop_error = theory.approximation_error(approximation, truth, horizon=14, reactive=False)
    closed_loop_error = theory.approximation_error(approximation, truth, horizon=14, reactive=True)
    optimal_value = mr.solve(truth, discount=0.9, tol=1e-8).value
    loss = optimal_value - mr.evaluate(truth, mr.solve(approximation, discount=0.9).controller, discount=0.9).value
    assert (open_loop_error, closed_loop_error, loss) == pytest.approx((2**-12, 1, 2.824295))
    assert theory.loss_bound(open_loop_error, 0.9, n_observations=2, n_rewards=2) == pytest.approx(2**-12 * 440)
    assert theory.loss_bound(closed_loop_error, 0.9, n_observations=2, n_rewards=2) > loss


@pytest.mark.parametrize(("probability", "max_attempts"), [(0.1, 51), (0, 1), (1, 1)])
def test_p1_counter_approximation_is_within_epsilon(probability, max_attempts):
    rdp = domains.p1_approximation(probability, 0.01)
    assert max(state for state in rdp.states if state != "fired") == max_attempts
    assert theory.approximation_error(rdp, domains.p1(probability), horizon=150) <= 0.01
    expected = compute_history_distributions(domains.p1(probability), 5)
    assert find_mismatched_histories(compute_history_distributions(rdp, 5), expected) == []
