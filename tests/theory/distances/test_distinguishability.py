import math

import numpy as np
import pytest

from markovrep import RDP, InputError, LimitError, domains, theory
from oracles import hardness
from oracles.reference_rdps import (
    ReferenceRdp,
    create_random_reference_rdp,
    create_uniform_policy,
    parametrize_seeds,
    to_policy_array,
)

METRICS = ["linf", "linf-prefix", "l1-prefix", "language"]
FAMILIES = [(1, 1), (2, 1), (3, 1), (1, 3), (3, 2)]
DISTANCES = [(metric, None) for metric in METRICS[:3]] + [("language", family) for family in FAMILIES]


def build_two_state_rdp(horizon=1):
    """Return an RDP whose two states differ only in the reward for knocking."""
    starts = [(0.5, side, side) for side in ("left", "right")]

    def list_outcomes(state, action):
        return [(1, state, "o", (state, action) == ("left", "knock"))]

    return RDP.explore(starts, list_outcomes, ["wait", "knock"], horizon)


@pytest.mark.parametrize(("metric", "family"), DISTANCES, ids=str)
@parametrize_seeds(60)
def test_each_metric_matches_suffix_enumeration(metric, family, seed):
    reference = create_random_reference_rdp(seed, horizon=3)
    rdp = reference.to_rdp()
    policy = hardness.create_regular_policy(reference, seed) if seed % 3 else create_uniform_policy(reference)
    result = theory.distinguishability(rdp, to_policy_array(rdp, policy), metric, family=family)
    expected = hardness.compute_min_distances(reference, policy, metric, family)
    assert result.per_step == pytest.approx(expected, abs=1e-12)
    assert float(result) == min(result.per_step)
    if result.states is not None:
        distributions = [
            hardness.compute_suffix_distribution(reference, policy, result.step, state) for state in result.states
        ]
        assert float(hardness.compute_distance(*distributions, metric, family)) == pytest.approx(
            result.value, abs=1e-12
        )


@pytest.mark.parametrize("metric", METRICS[:3])
@pytest.mark.parametrize("seed", range(4))
def test_dense_rdp_with_long_suffixes_matches_enumeration(metric, seed):
    rdp = domains.random_rdp(3, 1, 2, horizon=5, seed=seed)
    reference = ReferenceRdp.from_rdp(rdp)
    expected = hardness.compute_min_distances(reference, create_uniform_policy(reference), metric)
    assert theory.distinguishability(rdp, metric=metric).per_step == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("length", [3, 8, 40])
def test_t_maze_noise_reduces_prefix_distance_but_not_language_distance(length):
    rdp = domains.t_maze(length, noise=2)
    behavior_policy = domains.t_maze_logger(rdp)
    assert theory.distinguishability(rdp, behavior_policy).value == pytest.approx(2.0**-length, rel=1e-9, abs=0)
    assert theory.distinguishability(rdp, behavior_policy, "language", family=(2, 1)).value == pytest.approx(0.5)
    assert theory.distinguishability(rdp, behavior_policy, "language", family=(1, 1)).value == 0


@pytest.mark.parametrize("metric", METRICS)
def test_difference_outside_behavior_support_has_zero_distance(metric):
    result = theory.distinguishability(build_two_state_rdp(3), [0, 0], metric)
    assert (result.value, result.step, result.states) == (0, 0, ("left", "right"))


def test_states_equal_up_to_rounding_are_merged():
    distributions = {"a": [(0.1, 1), (0.2, 1), (0.7, 0)], "b": [(0.3, 1), (0.7, 0)]}

    def list_outcomes(state, _):
        return [(probability, state, "o", reward) for probability, reward in distributions[state]]

    rdp = RDP.explore([(0.5, state, state) for state in distributions], list_outcomes, ["go"], 2)
    assert theory.distinguishability(rdp) == theory.Distinguishability(math.inf, None, None, (math.inf, math.inf))


def test_non_regular_behavior_policy_raises_input_error():
    rdp = RDP.explore([(0.5, state, state) for state in "ab"], lambda state, _: [(1, state, "o", 0)], [0, 1], 1)
    with pytest.raises(InputError, match=r"not regular.*step 0, states 'a' and 'b'"):
        theory.distinguishability(rdp, [0, 1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rdp": "maze"}, "expected an RDP; got str"),
        ({"policy": np.ones((2, 2))}, "policy in state 0"),
        ({"metric": "l2"}, "got 'l2'"),
        ({"family": (3, 1)}, "family applies only"),
        ({"metric": "language", "family": 3}, "family must be a pair"),
        ({"metric": "language", "family": (4, 1)}, "family's i must be at most 3"),
        ({"metric": "language", "family": (1, 0)}, "family's j"),
    ],
)
def test_invalid_arguments_raise_input_error(options, message):
    with pytest.raises(InputError, match=message):
        theory.distinguishability(**{"rdp": build_two_state_rdp()} | options)


@pytest.mark.parametrize("metric", METRICS)
def test_too_many_state_pairs_raise_limit_error(metric):
    with pytest.raises(LimitError, match="needs more than"):
        theory.distinguishability(domains.random_rdp(5000, horizon=10), metric=metric)


def test_too_many_languages_or_steps_raise_limit_error():
    with pytest.raises(LimitError, match="language metric"):
        theory.distinguishability(domains.cheese(), metric="language", family=(3, 6))
    with pytest.raises(LimitError, match="acyclic form"):
        theory.distinguishability(build_two_state_rdp(10**9))
