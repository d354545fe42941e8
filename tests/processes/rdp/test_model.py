import copy
import math
import pickle

import numpy as np
import pytest

import markovrep as mr
from markovrep import END, RDP, InputError, LimitError
from oracles.histories import compute_episode_distribution
from oracles.reference_rdps import ReferenceRdp, create_random_reference_rdp, create_uniform_policy, parametrize_seeds

INITIAL_OUTCOMES = [(1.0, "hall", "dark")]
SELF_LOOP_OUTCOMES = [(1.0, "hall", "dark", 0.0)]
TABLES = {
    "transitions": [[[0, 1], [1, 1]], [[1, 0], [0, 0]]],
    "observations": [[[0.25, 0.75], [1, 0]], [[0.5, 0.5], [0, 0]]],
    "rewards": [[[0.5, 0.5], [0, 1]], [[1, 0], [1, 0]]],
    "reward_values": [-1, 3],
    "first_observations": [0.2, 0.8],
    "first_states": [1, 0],
    "horizon": 2,
}


def compute_uniform_policy_distribution(reference):
    distribution = compute_episode_distribution(reference, create_uniform_policy(reference))
    return {episode: float(probability) for episode, probability in distribution.items()}


@parametrize_seeds(30)
def test_explore_and_unroll_preserve_episode_distribution(seed):
    reference = create_random_reference_rdp(seed)
    rdp = reference.to_rdp()
    expected = pytest.approx(compute_uniform_policy_distribution(reference))
    unrolled = rdp.unroll()
    assert compute_uniform_policy_distribution(ReferenceRdp.from_rdp(rdp)) == expected
    assert compute_uniform_policy_distribution(ReferenceRdp.from_rdp(unrolled)) == expected
    for edge in unrolled.automaton.transitions():
        assert unrolled.states[edge.target][0] == (0 if edge.action is None else unrolled.states[edge.source][0] + 1)


def test_explore_stops_at_horizon_and_raises_above_max_states():
    def iter_counter_outcomes(state, _):
        yield 1.0, state + 1, "tick", 1.0
        yield 0.0, "impossible", "never", 0.0

    rdp = RDP.explore([(1, 0, "tick")], iter_counter_outcomes, ["wait"], 3, max_states=4)
    assert (rdp.states.labels, rdp.observations.labels) == ((0, 1, 2, 3), ("tick",))
    assert repr(rdp) == "RDP(4 states, 1 actions, 1 observations, horizon 3)"
    with pytest.raises(LimitError, match="max_states=3"):
        RDP.explore([(1, 0, "tick")], iter_counter_outcomes, ["wait"], 3, max_states=3)


def test_from_tables_yields_independent_rewards_and_observations():
    rdp = RDP.from_tables(**TABLES)
    assert rdp.starts() == [(0.2, 1, 0), (0.8, 0, 1)]
    assert rdp.outcomes_of(0, 0) == [(0.125, 0, 0, -1), (0.125, 0, 0, 3), (0.375, 1, 1, -1), (0.375, 1, 1, 3)]
    assert rdp.to_mdp().rewards.tolist() == [[1, 3], [-1, -math.inf]]
    assert rdp.to_mdp().initial.tolist() == [0.8, 0.2]


def test_automaton_reads_rewards_only_if_next_state_depends_on_them():
    def build_automaton(state_after_reward):
        outcomes = [(0.5, "hall", "dark", 0.0), (0.5, state_after_reward, "dark", 1.0)]
        return RDP.explore(INITIAL_OUTCOMES, lambda *_: outcomes, ["bet"], 2).automaton

    assert build_automaton("hall").reward_bins is None
    assert [build_automaton("vault").step(0, "bet", "dark", reward) for reward in (0, 1)] == [0, 1]


def test_end_sentinel_preserves_identity_when_copied():
    assert pickle.loads(pickle.dumps(END)) is END
    assert copy.deepcopy(END) is END


def test_validated_arrays_are_read_only():
    rdp = RDP.from_tables(**TABLES)
    arrays = rdp.available, rdp.outcomes.rows, rdp.outcomes.targets, rdp.to_mdp().successors
    assert not any(array.flags.writeable for array in arrays)


def test_large_sparse_rdp_is_not_densified():
    n_states = 100_000  # a dense table of transitions would take 80 GB
    ones = np.ones((n_states, 1, 1))
    successors = np.roll(np.arange(n_states), -1).reshape(n_states, 1, 1)
    cycle = RDP.from_tables(successors, ones, ones, [2], first_observations=[1], first_states=[0], horizon=3)
    assert mr.solve(cycle).value == 6


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        ([(0.9, "hall", "dark", 0)], "sum to 0.9"),
        ([(0, "hall", "dark", 0)], "sum to 0"),
        ([(1.5, "hall", "dark", 0), (-0.5, "hall", "lit", 0)], "positive probabilities"),
        ([(math.nan, "hall", "dark", 0)], "positive probabilities"),
        ([(1, "hall", "dark", math.inf)], "finite rewards"),
        ([(0.5, "hall", "dark", 0), (0.5, "attic", "dark", 0)], "'dark' leads to two states"),
        ([(1, "hall", "dark")], "must list"),
        ([(1, "hall", "dark", None)], "must list"),
        ([("likely", "hall", "dark", 0)], "must list"),
        ([(1, ["hall"], "dark", 0)], "unhashable"),
        ([(1, "hall", {"dark"}, 0)], "a label must be"),
        (None, "must list"),
    ],
)
def test_invalid_outcome_error_names_state_and_action(outcomes, message):
    with pytest.raises(InputError, match=f"state 'hall', action 'left'.*{message}"):
        RDP.explore(
            INITIAL_OUTCOMES,
            lambda *pair: outcomes if pair == ("hall", "left") else SELF_LOOP_OUTCOMES,
            ["wait", "left"],
            2,
        )


def test_step_function_exception_propagates_unchanged():
    def iter_outcomes(state, _):
        yield 1.0, state + 1, "dark", 0.0

    with pytest.raises(TypeError, match="concatenate"):
        RDP.explore(INITIAL_OUTCOMES, iter_outcomes, ["wait"], 2)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"starts": []}, "at least one state"),
        ({"starts": None}, "starts must list"),
        ({"starts": [(1, END, "dark")]}, "not END"),
        ({"starts": [(1, "hall")]}, "starts must list"),
        ({"starts": [(0.5, "hall", "dark")]}, "the initial distribution sum to 0.5"),
        ({"starts": [(0.5, "hall", "dark"), (0.5, "attic", "dark")]}, "the initial distribution, observation 'dark'"),
        ({"step": lambda *_: []}, "state 'hall' has no action"),
        ({"actions": []}, "actions must be"),
        ({"actions": 2}, "actions must be"),
        ({"actions": [1, 1.0]}, "distinct labels"),
        ({"horizon": 0}, "horizon"),
        ({"horizon": 2**62}, "horizon must be at most"),
        ({"max_states": -1}, "max_states"),
    ],
)
def test_explore_rejects_invalid_arguments(overrides, message):
    with pytest.raises(InputError, match=message):
        RDP.explore(
            **{"starts": INITIAL_OUTCOMES, "step": lambda *_: SELF_LOOP_OUTCOMES, "actions": ["wait"], "horizon": 2}
            | overrides
        )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"transitions": np.full((2, 2, 2), 2)}, "transitions must hold state indices from 0 to 1"),
        ({"transitions": np.full((2, 2, 2), 0.5)}, "transitions must hold"),
        ({"transitions": [[[0, 1], [1]]]}, "transitions must be a rectangular"),
        ({"first_states": [0, -1]}, "first_states must hold"),
        ({"reward_values": [1, 2, 3]}, r"got .*\(3,\)"),
        ({"reward_values": ["low", "high"]}, "reward_values must be"),
        ({"reward_values": [0, math.nan]}, "state 0, action 0 need .* finite rewards"),
        ({"rewards": np.zeros((2, 2, 2))}, "rewards of state 0, action 0"),
        ({"observations": np.ones((2, 2, 2)), "rewards": np.full((2, 2, 2), 0.25)}, "observations of state 0"),
        ({"observations": np.full((2, 2, 2), -0.5), "rewards": np.full((2, 2, 2), -0.5)}, "observations of state 0"),
        ({"first_observations": [0, 0]}, "the initial distribution sum to 0"),
        ({"horizon": 1.5}, "horizon"),
    ],
)
def test_from_tables_rejects_invalid_arguments(overrides, message):
    with pytest.raises(InputError, match=message):
        RDP.from_tables(**TABLES | overrides)


def test_outcomes_of_rejects_unknown_state_and_action():
    rdp = RDP.from_tables(**TABLES)
    with pytest.raises(InputError, match="'jump' is not one of the actions"):
        rdp.outcomes_of(0, "jump")
    with pytest.raises(InputError, match="state must be at most 1; got 2"):
        rdp.outcomes_of(2, 0)
