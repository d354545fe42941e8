import pickle

import numpy as np
import pytest

import markovrep as mr
from markovrep import DFA, InputError, LimitError, Mealy, Moore
from oracles.machines import count_equivalence_classes, create_random_machine, list_words, run_machine
from oracles.reference_rdps import parametrize_seeds

parametrize_machine_classes = pytest.mark.parametrize("machine_class", [DFA, Moore, Mealy])
parametrize_transducer_classes = pytest.mark.parametrize("machine_class", [Moore, Mealy])
WORDS = list_words("ab", 5)


def compute_oracle_runs(machine, words=WORDS):
    return [run_machine(machine, word) for word in words]


@parametrize_machine_classes
@parametrize_seeds(40)
def test_runs_match_oracle_after_each_transformation(machine_class, seed):
    machine = create_random_machine(machine_class, seed)
    expected = compute_oracle_runs(machine)
    assert machine.run_batch(WORDS) == expected == [machine.run(word) for word in WORDS]
    for transformed in (
        machine.trim(),
        machine.minimize(),
        machine.with_inputs("ba"),
        pickle.loads(pickle.dumps(machine)),
    ):
        assert (type(transformed), compute_oracle_runs(transformed)) == (machine_class, expected)
    rows = machine.run_batch(np.array(WORDS[-32:])).tolist()
    assert [[output for output in row if output is not None] for row in rows] == expected[-32:]
    if machine_class is Mealy:
        assert compute_oracle_runs(machine.to_moore("x")) == [["x", *run] for run in expected]
    else:
        assert compute_oracle_runs(machine.to_moore()) == expected
        assert compute_oracle_runs(machine.to_mealy()) == [run[1:] for run in expected]


@parametrize_transducer_classes
@parametrize_seeds(60)
def test_minimize_matches_moore_algorithm(machine_class, seed):
    machine = create_random_machine(machine_class, seed, 60, "ab"[: 1 + seed % 2])
    assert machine.minimize().n_states == count_equivalence_classes(machine)


@parametrize_transducer_classes
@parametrize_seeds(20)
def test_minimize_merges_copies_of_a_long_cycle(machine_class, seed):
    rng = np.random.default_rng(seed)
    n_states = rng.integers(30, 80)
    n_copies = rng.integers(1, 5)
    states = np.arange(n_states)
    table = np.stack([(states + 1) % n_states, np.where(rng.random(n_states) < 0.02, -1, 0)], axis=1)
    cycle_outputs = (states % rng.choice([n_states, 17, 25]) == 16).astype(int)
    copy_offsets = n_states * rng.integers(n_copies, size=(n_copies, n_states, 2))
    transitions = np.where(table < 0, -1, table + copy_offsets).reshape(-1, 2)
    outputs = np.tile(cycle_outputs, n_copies)
    machine = machine_class(
        transitions, outputs if machine_class is Moore else np.stack([outputs, np.zeros_like(outputs)], axis=1)
    )
    minimized = machine.minimize()
    assert (minimized.n_states, minimized.counterexample(machine)) == (count_equivalence_classes(machine), None)


@parametrize_seeds(60)
def test_minimal_dfa_has_one_state_per_residual_language(seed):
    dfa = create_random_machine(DFA, seed, 5)
    prefixes = list_words("ab", 4)
    residuals = {tuple(run_machine(dfa, prefix + word)[-1] for word in prefixes) for prefix in prefixes}
    assert dfa.complete().minimize().n_states >= len(residuals)
    minimized = dfa.minimize()
    n_live_states = max(1, sum(map(any, residuals)))
    assert minimized.n_states == (minimized.complete().minimize().n_states if minimized.is_complete else n_live_states)


@parametrize_machine_classes
@parametrize_seeds(80)
def test_counterexample_is_a_shortest_distinguishing_word(machine_class, seed):
    machine = create_random_machine(machine_class, seed, 4)
    table = machine.transitions.copy()
    table.flat[seed % table.size] = seed % (machine.n_states + 1) - 1
    mutated = machine_class(table, machine.outputs, inputs="ab", start=machine.start)
    for other in (mutated, create_random_machine(machine_class, seed + 1, 3, "bc"), machine.minimize()):
        inputs = dict.fromkeys([*machine.inputs, *other.inputs])
        distinguishing_words = (
            word
            for word in list_words(inputs, 7 if len(inputs) == 2 else 5)
            if run_machine(machine, word) != run_machine(other, word)
        )
        actual = machine.counterexample(other)
        shortest = next(distinguishing_words, None)
        assert (actual is None) == (shortest is None) == machine.equivalent(other)
        assert actual is None or (
            len(actual) == len(shortest) and run_machine(machine, actual) != run_machine(other, actual)
        )


@parametrize_seeds(40)
def test_union_intersection_and_complement_match_oracle(seed):
    machine = create_random_machine(DFA, seed)
    other = create_random_machine(DFA, seed + 1, inputs="cb")
    words = list_words("abc", 4)
    machine_accepts = np.array([run[-1] for run in compute_oracle_runs(machine, words)])
    other_accepts = np.array([run[-1] for run in compute_oracle_runs(other, words)])
    assert np.array_equal(machine.union(other).accepts_batch(words), machine_accepts | other_accepts)
    assert np.array_equal(machine.intersection(other).accepts_batch(words), machine_accepts & other_accepts)
    assert [machine.complement().accepts(word) for word in WORDS] == [
        not run[-1] for run in compute_oracle_runs(machine)
    ]


@parametrize_machine_classes
@parametrize_seeds(30)
def test_product_outputs_pairs_of_both_runs(machine_class, seed):
    machine = create_random_machine(machine_class, seed)
    other = create_random_machine(machine_class, seed + 1, inputs="ba", outputs=(0.5, 2))
    expected = [
        list(zip(*pair, strict=False))
        for pair in zip(compute_oracle_runs(machine), compute_oracle_runs(other), strict=True)
    ]
    assert compute_oracle_runs(machine.product(other)) == expected


@pytest.mark.parametrize("second_class", [DFA, Moore, Mealy])
@parametrize_transducer_classes
@parametrize_seeds(30)
def test_compose_runs_second_machine_on_outputs_of_first(machine_class, second_class, seed):
    first = create_random_machine(machine_class, seed)
    second = create_random_machine(second_class, seed + 1, inputs="yx", outputs=(1, 2))
    n_skipped = int(machine_class is Moore and second_class is not Mealy)
    expected = [run_machine(second, run)[n_skipped:] for run in compute_oracle_runs(first)]
    if machine_class is Moore and not expected[0]:
        with pytest.raises(InputError, match="halts on the first output"):
            first.compose(second)
    elif second_class is DFA:
        # A DFA continues to reject after the first machine has halted.
        actual = compute_oracle_runs(first.compose(second))
        assert [run[: len(prefix)] for run, prefix in zip(actual, expected, strict=True)] == expected
    else:
        assert compute_oracle_runs(first.compose(second)) == expected


def test_large_product_uses_hash_table_and_respects_max_states():
    n_states = 5000
    cycle = DFA((np.arange(n_states)[:, None] + 1) % n_states, np.arange(n_states) == 0)
    assert cycle.intersection(cycle).n_states == n_states
    with pytest.raises(LimitError, match="more than 10 states"):
        cycle.union(cycle, max_states=10)


@pytest.mark.parametrize(
    "outputs",
    [
        [1, "1"],
        [(1, "a"), None],
        [True, False],
        np.array([-(10**12), 3]),
        np.array([0.5, -0.0]),
        np.array([7, 200], np.uint8),
    ],
)
def test_output_labels_round_trip(outputs):
    machine = Moore([[1], [0]], outputs, states=["on", "off"], start=1).minimize()
    assert (machine.run([0]), machine.states) == (list(outputs)[::-1], ("off", "on"))


def test_integer_input_matches_its_string_unless_alphabet_has_both():
    integer_only = Mealy([[0]], [["x"]], inputs=[1])
    mixed = Mealy([[0, 0]], [["x", "x"]], inputs=[1, "1"])
    assert integer_only.equivalent(Mealy([[0]], [["x"]], inputs="1", states="q", start="q"))
    assert integer_only.counterexample(mixed) == mixed.counterexample(integer_only) == ("1",)


def test_machine_is_immutable_and_accepts_empty_input():
    table = np.array([[0, 0]], np.int32)
    machine = Mealy(table, table)
    table[:] = 7
    assert machine.run([0, 1]) == [0, 0]
    assert machine.run_batch([]) == machine.run([]) == []
    assert machine.run_batch(np.zeros((2, 0), int)).shape == (2, 0)
    with pytest.raises(AttributeError):
        machine.start = 7


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Moore([[0, 2], [0, 0]], [0, 1]), "state 0, input 1 leads to 2"),
        (lambda: Moore([[-2]], [0]), "leads to -2"),
        (lambda: Moore([[0.5]], [0]), "must be integers"),
        (lambda: Moore([[0], []], [0]), "rectangular"),
        (lambda: Moore([[0]], [0, 1]), r"shape \(1,\)"),
        (lambda: Moore([[0]], np.zeros((1, 1), int)).run([1]), "1 is not one of the inputs"),
        (lambda: Mealy([[0, 0]], [0, 1]), r"shape \(1, 2\)"),
        (lambda: Mealy([[0]], [[0]], start=1), "start must be at most 0"),
        (lambda: Mealy([[0, 0]], [[0, 0]], inputs="aa"), "2 distinct labels"),
        (lambda: Mealy([[0]], [[0]]).run(3), "sequence of inputs"),
        (lambda: Mealy([[0]], [[0]]).run_batch(np.array([[0, -1]])), "-1 is not one of the inputs"),
        (lambda: Mealy([[0]], [[0]]).equivalent(Moore([[0]], [0])), "convert one"),
        (lambda: Mealy([[0]], [["x"]]).compose(Mealy([[0]], [[0]])), "none of the first machine's outputs"),
        (lambda: DFA([[0], [1], [2]], [0, 2, 1]), "one boolean for each state"),
        (lambda: Moore([[0]], ["ok"]).to_dfa("OK"), "no state has the output"),
        (lambda: mr.RewardMachine([(0, 0, "a", 1)]).run(["bar"]), "one proposition or several"),
        (lambda: DFA([[0]], [1]).union(Moore([[0]], [1])), "expected a DFA"),
        (lambda: mr.RewardMachine([(0, 1, "(a)", 1)]), "no brackets"),
        (lambda: mr.RewardMachine([(0, 1, "a")]), "an edge must be"),
        (lambda: mr.RewardMachine([(1, 0, "a", 1)]), "no edge leaves the start"),
    ],
)
def test_invalid_arguments_raise_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call()
