import math
import pickle
from itertools import product

import numpy as np
import pytest

from markovrep import Automaton, InputError
from markovrep.automata import LOST, START, Edges, Transition
from markovrep.symbols import Alphabet, Bins

ACTIONS = Alphabet(("a", "b", "c"))
OBSERVATIONS = Alphabet(("x", "y", "z"))


def build_automaton(n_states, edges, layers=(), reward_bins=None):
    """An edge is `(source, action, reward bin, observation, target, visits)`, in codes."""
    *codes, visits = np.array(edges).T
    columns = Edges(*(column.astype(np.int32) for column in codes), visits.astype(np.int64))
    return Automaton(n_states, columns, OBSERVATIONS, ACTIONS, reward_bins, np.array(layers, np.int32))


CYCLIC = build_automaton(
    4,
    [
        (START, 0, 0, 0, 0, 2),
        (START, 0, 0, 1, 1, 9),
        (0, 0, 0, 0, 1, 3),
        (0, 1, 0, 0, 2, 5),
        (1, 0, 0, 0, 3, 6),
        (1, 0, 0, 2, 2, 4),
        (2, 0, 0, 2, 3, 3),
        (3, 0, 0, 2, 3, 3),
    ],
)
LAYERED = build_automaton(
    5,
    [(START, 0, 0, 0, 0, 4), (START, 0, 0, 1, 1, 6), (0, 0, 0, 0, 2, 4), (1, 0, 0, 1, 3, 6), (2, 0, 0, 0, 4, 9)],
    layers=[0, 0, 1, 1, 2],
)


@pytest.mark.parametrize(
    ("state", "action", "observation", "target"),
    [
        pytest.param(0, "a", "x", 1, id="a known edge"),
        pytest.param(0, "c", "x", 2, id="action without an edge: most visited edge with that observation"),
        pytest.param(0, "unknown", "x", 2, id="unknown action: most visited edge with that observation"),
        pytest.param(0, "a", "z", 3, id="observation new to the state: its most frequent target overall"),
        pytest.param(2, "a", "unknown", 2, id="an unknown observation: no change"),
    ],
)
def test_cyclic_automaton_falls_back_on_missing_edges(state, action, observation, target):
    assert CYCLIC.step(state, action, observation) == target


@pytest.mark.parametrize(
    ("state", "observation", "target"),
    [
        pytest.param(1, "x", 2, id="most frequent target of the observation in the next layer"),
        pytest.param(0, "unknown", 2, id="an unknown observation: most frequent successor"),
        pytest.param(2, "y", LOST, id="a known observation that the next layer lacks"),
        pytest.param(4, "x", LOST, id="past the last layer"),
        pytest.param(LOST, "x", LOST, id="the sink state is absorbing"),
    ],
)
def test_layered_automaton_advances_one_layer_or_enters_sink(state, observation, target):
    assert LAYERED.step(state, "a", observation) == target


def test_start_maps_first_observation_to_state():
    assert [CYCLIC.start(observation) for observation in ("x", "y", "z", "unknown")] == [0, 1, 3, 1]
    assert [LAYERED.start(observation) for observation in ("x", "y", "z", "unknown")] == [0, 1, LOST, 1]


def test_step_discretizes_rewards():
    automaton = build_automaton(
        2, [(START, 0, 0, 0, 0, 1), (0, 0, 0, 0, 0, 1), (0, 0, 1, 0, 1, 1)], reward_bins=Bins((0.5,))
    )
    assert [automaton.step(0, "a", "x", reward) for reward in (-9, 0.4, 0.5, np.True_)] == [0, 0, 1, 1]
    assert list(automaton.transitions())[::2] == [
        Transition(START, None, None, "x", 0, 1),
        Transition(0, "a", "[0.5, inf)", "x", 1, 1),
    ]
    for reward in (None, math.nan, "1"):
        with pytest.raises(InputError, match=f"reads rewards.*got {reward!r}"):
            automaton.step(0, "a", "x", reward)


@pytest.mark.parametrize("automaton", [CYCLIC, LAYERED], ids=repr)
def test_vectorized_and_unpickled_automata_match_step(automaton):
    steps = list(product(range(automaton.n_states), [*ACTIONS, "unknown"], [*OBSERVATIONS, "unknown"]))
    expected = [automaton.step(*step) for step in steps]
    states, actions, observations = zip(*steps, strict=True)
    codes = (
        np.array(states),
        ACTIONS.encode_labels(actions),
        np.zeros(len(steps), int),
        OBSERVATIONS.encode_labels(observations),
    )
    assert automaton.compute_next_states(*codes).tolist() == expected
    restored = pickle.loads(pickle.dumps(automaton))
    assert [restored.step(*step) for step in steps] == expected


@pytest.mark.parametrize(
    ("edge", "column"),
    [
        ((2, 0, 0, 0, 0, 1), "sources"),
        ((0, 3, 0, 0, 0, 1), "actions"),
        ((0, 0, 1, 0, 0, 1), "rewards"),
        ((0, 0, 0, -1, 0, 1), "observations"),
        ((0, 0, 0, 0, 2, 1), "targets"),
        ((0, 0, 0, 0, 0, -1), "visits"),
    ],
)
def test_out_of_range_edge_error_names_the_column(edge, column):
    with pytest.raises(InputError, match=f"edge {column} are out of range"):
        build_automaton(2, [(START, 0, 0, 0, 0, 1), edge])


def test_invalid_automaton_or_state_raises_input_error():
    with pytest.raises(InputError, match="needs a start edge"):
        build_automaton(1, [(0, 0, 0, 0, 0, 1)])
    with pytest.raises(InputError, match=r"layers must be empty or have shape \(2,\); got \(1,\)"):
        build_automaton(2, [(START, 0, 0, 0, 0, 1)], layers=[0])
    with pytest.raises(InputError, match="two edges for one step"):
        build_automaton(2, [(START, 0, 0, 0, 0, 1), (START, 0, 0, 0, 1, 1)]).start("x")
    with pytest.raises(InputError, match="state must be at most 3; got 4"):
        CYCLIC.step(4, "a", "x")
