import pickle
import tracemalloc

import gymnasium
import numpy as np
import pytest
from scipy import sparse

import markovrep as mr
from markovrep import END, MDP, InputError, LimitError
from oracles import dense_mdps

# The forest-management example: action 0 (wait) risks a fire, and action 1 (cut) resets the age.
FOREST = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
REWARDS = np.array([[0.0, 0], [0, 1], [4, 2]])
ROWS = FOREST.transpose(1, 0, 2).reshape(6, 3)
PAIR_ORDER = np.array([5, 0, 2, 1, 4, 3])


def list_forest_outcomes(age, action):
    return [(probability, next_age, REWARDS[age, action]) for next_age, probability in enumerate(FOREST[action, age])]


CONSTRUCTORS = {
    **{
        name: lambda name=name: MDP.from_sparse(sparse.csr_matrix(ROWS).asformat(name), REWARDS)
        for name in ("csr", "csc", "coo", "lil", "dok")
    },
    "single precision": lambda: MDP.from_sparse(sparse.csr_array(ROWS, dtype=np.float32), REWARDS.tolist()),
    "dense rows": lambda: MDP.from_sparse(ROWS, np.asfortranarray(REWARDS)),
    "pymdptoolbox": lambda: MDP.from_arrays(FOREST, REWARDS, layout="pymdptoolbox"),
    "pymdptoolbox, sparse": lambda: MDP.from_arrays([*map(sparse.csr_matrix, FOREST)], REWARDS, layout="pymdptoolbox"),
    "rewards on transitions": lambda: MDP.from_arrays(FOREST, REWARDS.T[..., None] + 0 * FOREST, layout="pymdptoolbox"),
    "sparse rewards": lambda: MDP.from_arrays(
        FOREST, [sparse.csr_array(np.tile(column, (3, 1)).T) for column in REWARDS.T], layout="pymdptoolbox"
    ),
    "quantecon": lambda: MDP.from_arrays(FOREST.transpose(1, 0, 2), REWARDS, layout="quantecon"),
    "quantecon, unsorted pairs": lambda: MDP.from_arrays(
        sparse.csr_array(ROWS[PAIR_ORDER]),
        REWARDS.ravel()[PAIR_ORDER],
        layout="quantecon",
        s_indices=PAIR_ORDER // 2,
        a_indices=PAIR_ORDER % 2,
    ),
    "explored": lambda: MDP.explore(0, list_forest_outcomes, [0, 1]),
    "pickled": lambda: pickle.loads(pickle.dumps(MDP.from_sparse(ROWS, REWARDS))),
    "round trip": lambda: MDP.from_sparse(MDP.from_sparse(ROWS, REWARDS).to_sparse(), REWARDS),
}


@pytest.mark.parametrize("constructor", CONSTRUCTORS)
def test_every_constructor_yields_reference_forest_values(constructor):
    mdp = CONSTRUCTORS[constructor]()
    solution = mr.solve(mdp, discount=0.9)
    assert solution.values == pytest.approx([26.244, 29.484, 33.484], abs=2e-6)
    assert solution.policy.tolist() == [0, 0, 0]
    assert mr.solve(mdp, horizon=3, discount=0.9).values == pytest.approx([2.6973, 5.9373, 9.9373])


def test_per_state_rewards_broadcast_and_unlisted_pairs_are_unavailable():
    assert MDP.from_arrays(FOREST, [1, 2, 3], layout="pymdptoolbox").rewards.tolist() == [[1, 1], [2, 2], [3, 3]]
    mdp = MDP.from_arrays(
        ROWS[1:], REWARDS.ravel()[1:], layout="quantecon", s_indices=[0, 1, 1, 2, 2], a_indices=[1, 0, 1, 0, 1]
    )
    assert mdp.available.ravel().tolist() == [False] + [True] * 5


def test_sparse_input_is_not_densified_even_if_invalid():
    n_states = 200_000
    matrix = sparse.eye_array(n_states, format="csr")
    tracemalloc.start()
    value = mr.solve(MDP.from_arrays([matrix], np.ones(n_states), layout="pymdptoolbox"), discount=0.5).value
    assert value == pytest.approx(2)
    matrix.data[-1] = 0.5
    with pytest.raises(InputError, match=r"state 199999, action 0 sum to 0\.5;"):
        MDP.from_sparse(matrix, np.ones((n_states, 1)))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 300 * n_states


def test_from_sparse_copies_input_unless_copy_is_false():
    matrix = sparse.csr_array(ROWS)
    rewards = REWARDS.copy()
    mdp = MDP.from_sparse(matrix, rewards)
    matrix.data[:] = 9
    matrix.indices[:] = 99
    rewards[:] = 9
    assert mr.solve(mdp, discount=0.9).values[0] == pytest.approx(26.244)
    matrix = sparse.csr_array(ROWS)
    assert np.shares_memory(MDP.from_sparse(matrix, REWARDS, copy=False).probabilities, matrix.data)
    with pytest.raises(ValueError, match="read-only"):
        matrix.data[0] = 1


def test_from_sparse_applies_names_masks_terminal_states_and_initial_distribution():
    names = {"states": ["young", "grown", ("very", "old")], "actions": ["wait", "cut"]}
    available = np.array([[1, 1], [0, 1], [1, 1]], bool)
    mdp = MDP.from_sparse(
        ROWS, REWARDS, "grown", **names, available=available, terminal=["young"], labels={"new": ["young"]}
    )
    solution = mr.solve(mdp, discount=1)
    assert (solution.value, solution.action_of("grown")) == (pytest.approx(1), "cut")
    assert solution.value_of(("very", "old")) == pytest.approx(40)
    assert mdp.terminal.tolist() == mdp.labels["new"].tolist() == [True, False, False]
    for start, expected in [
        (None, [1 / 3] * 3),
        (("very", "old"), [0, 0, 1]),
        ({"young": 0.5, "grown": 0.5}, [0.5, 0.5, 0]),
    ]:
        assert MDP.from_sparse(ROWS, REWARDS, start, **names).initial == pytest.approx(expected)
    with pytest.raises(InputError, match="'old' is not a state"):
        solution.value_of("old")


def test_solution_uses_state_names_regardless_of_discovery_order():
    def list_outcomes(state, action):
        return [(1, state - action or END, -1)] if action <= state else []

    mdp = MDP.explore(5, list_outcomes, [1, 2], labels={"odd": lambda state: state % 2})
    solution = mr.solve(mdp, discount=1)
    assert [solution.value_of(state) for state in range(1, 6)] == pytest.approx([-1, -1, -2, -2, -3])
    assert (solution.action_of(4), solution.action_of(1)) == (2, 1)
    assert [state for state, odd in zip(mdp.states, mdp.labels["odd"], strict=True) if odd] == [5, 3, 1]


def test_full_length_binary_list_is_parsed_as_mask():
    mdp = MDP.from_sparse(ROWS, REWARDS, (0.5, 0.5, 0), labels={"old": np.array([0, 0, 1]), "others": [0, 1]})
    assert (mdp.labels["old"].tolist(), mdp.labels["others"].tolist()) == ([False, False, True], [True, True, False])
    with pytest.raises(InputError, match="ambiguous between state indices and a mask"):
        MDP.from_sparse(np.eye(2), [[0], [0]], terminal=[0, 1])


def test_rounded_rows_are_normalized_and_may_end_allows_substochastic_rows():
    rounded = MDP.from_sparse(ROWS * (1 - 9e-6), REWARDS)
    assert dense_mdps.to_dense_transitions(rounded).sum(2) == pytest.approx(1, abs=1e-15)
    substochastic = MDP.from_sparse(ROWS * 0.9, REWARDS, may_end=True)
    assert mr.solve(substochastic, discount=1).values == pytest.approx([26.244, 29.484, 33.484])


@pytest.mark.parametrize("total", [0.99999, 1.00001])
def test_row_sum_at_tolerance_boundary_is_accepted(total):
    for mdp in (MDP.from_sparse([[total]], [[0]], [total]), MDP.explore(0, lambda *_: [(total, 0, 0)], ["go"])):
        assert mdp.probabilities.tolist() == mdp.initial.tolist() == [1]


def replace_entry(array, index, value):
    array = array.copy()
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"transitions": replace_entry(ROWS, (2, 0), 0)}, "state 1, action 0 sum to 0.9; expected 1 within 1e-05"),
        ({"transitions": replace_entry(ROWS, (2, 0), 0.2), "may_end": True}, "state 1, action 0 sum to 1.1"),
        ({"transitions": replace_entry(ROWS, 3, 0)}, "state 1, action 1 has no transition"),
        ({"transitions": replace_entry(ROWS, 3, [1.5, -0.5, 0])}, "state 1, action 1 has the probability -0.5"),
        ({"transitions": replace_entry(ROWS, (3, 1), np.nan)}, "state 1, action 1 has the probability nan"),
        ({"transitions": ROWS.T}, r"expected transitions \(S \* A, S\)"),
        ({"transitions": FOREST}, "must be a matrix"),
        ({"transitions": "forest"}, "rectangular array"),
        ({"transitions": np.zeros((0, 0)), "rewards": np.zeros((0, 2))}, "at least one state"),
        (
            {"transitions": sparse.csr_array((np.ones(6), [0, 0, 0, 0, 0, 2**32], np.arange(7)), shape=(6, 3))},
            "do not fit",
        ),
        ({"rewards": replace_entry(REWARDS, (2, 1), np.nan)}, "reward of state 2, action 1 is nan"),
        ({"rewards": replace_entry(REWARDS, (2, 1), np.inf)}, "reward of state 2, action 1 is inf"),
        ({"rewards": replace_entry(REWARDS, 1, -np.inf), "states": "abc"}, "state 'b' has no action"),
        ({"initial": [0.5, 0.4, 0]}, "sum to 0.9"),
        ({"initial": [1, 0]}, "a state or 3 probabilities"),
        ({"initial": 3}, "3 is not a state; expected an integer from 0 to 2"),
        ({"states": "aab"}, "states must be 3 distinct labels"),
        ({"available": [True, False]}, r"available must have the shape \(3, 2\)"),
        ({"labels": {"old": [True, False]}}, "expected 3 booleans"),
        ({"terminal": 2}, "expected a label, a list of states"),
    ],
)
def test_from_sparse_rejects_invalid_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        MDP.from_sparse(**{"transitions": ROWS, "rewards": REWARDS} | arguments)


@pytest.mark.parametrize(
    ("transitions", "rewards", "options", "message"),
    [
        (FOREST, REWARDS, {"layout": "quantecon"}, r"transitions \(S, A, S\)"),
        (FOREST.transpose(1, 0, 2), REWARDS, {"layout": "pymdptoolbox"}, r"transitions \(A, S, S\)"),
        (FOREST, REWARDS.T, {"layout": "pymdptoolbox"}, r"rewards \(3, 2\)"),
        (FOREST, REWARDS, {"layout": "guess"}, "layout must be one of"),
        (ROWS, REWARDS.ravel(), {"layout": "quantecon", "s_indices": PAIR_ORDER // 2}, "must be passed together"),
        (
            ROWS,
            REWARDS.ravel(),
            {"layout": "quantecon", "s_indices": PAIR_ORDER // 2, "a_indices": 0 * PAIR_ORDER},
            "listed twice",
        ),
        (
            ROWS,
            REWARDS.ravel(),
            {"layout": "quantecon", "s_indices": PAIR_ORDER, "a_indices": PAIR_ORDER},
            "from 0 to 2",
        ),
    ],
)
def test_from_arrays_rejects_invalid_layout(transitions, rewards, options, message):
    with pytest.raises(InputError, match=message):
        MDP.from_arrays(transitions, rewards, **options)


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        ([(0.5, 0, 0)], "state 0, action 'go' sum to 0.5"),
        ([(1, 0)], "must list"),
        ([(1, [0], 0)], "must list"),
        (3, "must list"),
        ([(1, 0, np.nan)], "finite rewards"),
        ([], "state 0 has no action"),
    ],
)
def test_explore_rejects_invalid_outcomes(outcomes, message):
    with pytest.raises(InputError, match=message):
        MDP.explore(0, lambda *_: outcomes, ["go"])


def test_explore_raises_above_max_states():
    with pytest.raises(LimitError, match="max_states=100 "):
        MDP.explore(0, lambda state, _: [(1, state + 1, 0)], ["go"], max_states=100)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("Taxi-v4", 1.729930),
        ("CliffWalking-v1", -9.733158),
        ("CliffWalkingSlippery-v1", -18.756831),
        ("FrozenLake-v1", 0.180472),
        ("FrozenLake8x8-v1", 0.048250),
    ],
)
def test_gymnasium_table_yields_reference_value(name, value):
    mdp = MDP.from_gymnasium(gymnasium.make(name))
    assert mr.solve(mdp, discount=0.95, tol=1e-8).value == pytest.approx(value, abs=6e-7)


def test_target_of_terminating_transition_counts_as_reached():
    lake = MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"))
    cliff = MDP.from_gymnasium(gymnasium.make("CliffWalking-v1"))
    assert mr.solve(lake, reach=[15]).value == pytest.approx(14 / 17) == mr.solve(lake, discount=1).value
    assert mr.solve(cliff, until=[47]).value == pytest.approx(-13)
    assert [mr.solve(cliff, reach=[47], horizon=steps).value for steps in (12, 13)] == [0, 1]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [("Blackjack-v1", {}, "no transition table"), ("Taxi-v4", {"fickle_passenger": True}, "fickle_passenger")],
)
def test_from_gymnasium_rejects_environment_without_exact_table(name, options, message):
    with pytest.raises(InputError, match=message):
        MDP.from_gymnasium(gymnasium.make(name, **options))
