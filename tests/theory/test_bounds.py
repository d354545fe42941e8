import math
from dataclasses import replace

import pytest

from markovrep import InputError, theory

SMALL_SIZES = theory.Sizes(horizon=2, n_actions=2, n_observations=2, n_rewards=2, n_states=5)
MU_AND_DELTA = {"mu": 0.5, "delta": 0.1}


def test_suffix_counts_match_closed_form():
    assert theory.prefix_suffixes(SMALL_SIZES, **MU_AND_DELTA) == 274  # 32 (ln 128 + ln 40) = 273.3
    assert theory.language_suffixes(SMALL_SIZES, **MU_AND_DELTA) == 201  # 32 ln(2 * 26 / 0.1) = 200.1


def test_automaton_learning_bounds_match_closed_form():
    # Each test may fail with probability 0.1 / 200, so M = 32 (ln 128 + ln 8000) = 442.855.
    assert theory.adact_h_episodes(SMALL_SIZES, d_min=0.01, **MU_AND_DELTA) == 88_572
    n_episodes = theory.adact_h_a_episodes(SMALL_SIZES, concentrability=2, epsilon=0.5, **MU_AND_DELTA)
    assert n_episodes == 1_133_710  # 2 M * 1280
    assert theory.language_episodes(SMALL_SIZES, d_min=0.01, **MU_AND_DELTA) == 73_934  # 6400 ln(52 * 2000)


def test_infinite_distinguishability_leaves_coverage_term():
    assert theory.adact_h_episodes(SMALL_SIZES, mu=math.inf, d_min=0.01, delta=0.1) == 4794  # 800 ln 400


@pytest.mark.parametrize(
    ("family", "n_languages"), [((1, 1), 9), ((2, 1), 35), ((3, 1), 59), ((1, 2), 90), ((1, 5), 9 + 81 + 729)]
)
def test_language_count_matches_family_size(family, n_languages):
    sizes = theory.Sizes(horizon=3, n_actions=2, n_observations=4, n_rewards=3)
    expected = math.ceil(8e4 * math.log(2 * n_languages / 0.05))
    assert theory.language_suffixes(sizes, mu=0.01, family=family) == expected


def test_long_horizon_with_worst_case_state_count_does_not_overflow():
    sizes = theory.Sizes(horizon=1000, n_actions=4, n_observations=10, n_rewards=3)
    alphabet_size = sizes.n_actions * sizes.n_observations
    n_states = 2 * alphabet_size**sizes.horizon
    n_words = 2 * (alphabet_size * sizes.n_rewards) ** sizes.horizon
    n_suffixes = 32 * (math.log(n_words) + math.log(4 * 2 * n_states**2 * alphabet_size * 10))
    assert theory.adact_h_episodes(sizes, d_min=0.01, **MU_AND_DELTA) == math.ceil(200 * n_suffixes)
    assert theory.offline_rl_episodes(sizes, concentrability=1, epsilon=1) == math.inf


@pytest.mark.parametrize(("constant", "epsilon"), [(1, 0.5), (16, 0.01), (0.002, 1)])
def test_offline_rl_bound_is_minimum_solution_of_inequality(constant, epsilon):
    def is_sufficient(n_episodes):
        return n_episodes >= constant * 2**3 * 5 * 3 * math.log(2 * 2 * n_episodes / 0.1) / epsilon**2

    n_episodes = theory.offline_rl_episodes(
        SMALL_SIZES, concentrability=3, epsilon=epsilon, delta=0.1, constant=constant
    )
    assert is_sufficient(n_episodes)
    assert n_episodes == 1 or not is_sufficient(n_episodes - 1)


def test_regorl_bound_is_twice_larger_phase_bound():
    parameters = {"mu": 0.5, "d_min": 0.01, "concentrability": 1, "delta": 0.2}
    assert theory.regorl_episodes(SMALL_SIZES, epsilon=1, **parameters) == 2 * 88_572
    planning_episodes = theory.offline_rl_episodes(SMALL_SIZES, concentrability=1, epsilon=0.01, delta=0.2)
    assert theory.regorl_episodes(SMALL_SIZES, epsilon=0.01, **parameters) == 2 * planning_episodes


def test_lower_bound_matches_closed_form():
    assert theory.lower_bound(10, mu=0.5, concentrability=2, epsilon=0.5) == 20 + 800


def test_bound_is_infinite_without_distinguishability_or_coverage():
    assert theory.adact_h_episodes(SMALL_SIZES, mu=0, d_min=0.1) == math.inf
    assert theory.adact_h_episodes(SMALL_SIZES, mu=1, d_min=0) == math.inf
    assert theory.adact_h_a_episodes(SMALL_SIZES, mu=1, concentrability=math.inf, epsilon=1) == math.inf
    assert theory.offline_rl_episodes(SMALL_SIZES, concentrability=math.inf, epsilon=1) == math.inf


def test_large_epsilon_bound_is_at_least_suffix_count():
    assert theory.adact_h_a_episodes(SMALL_SIZES, concentrability=1, epsilon=1e9, **MU_AND_DELTA) == 886


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("mu", -0.1),
        ("mu", math.nan),
        ("d_min", 2),
        ("concentrability", 0.5),
        ("epsilon", 0),
        ("delta", 1),
        ("constant", "big"),
    ],
)
def test_invalid_parameter_error_names_parameter_and_value(name, value):
    with pytest.raises(InputError, match=f"{name} must be .* got {value!r}"):
        theory.regorl_episodes(
            SMALL_SIZES, **{"mu": 0.5, "d_min": 0.1, "concentrability": 2, "epsilon": 1, name: value}
        )


def test_invalid_sizes_raise_input_error():
    with pytest.raises(InputError, match="n_rewards"):
        replace(SMALL_SIZES, n_rewards=None)
    with pytest.raises(InputError, match="sizes must be a Sizes instance; got tuple"):
        theory.prefix_suffixes((2, 2, 2, 2), mu=0.5)
