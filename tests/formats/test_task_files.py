"""Reward machines and Abbadingo traces."""

from collections import Counter

import pytest

import markovrep as mr
from markovrep import InputError
from oracles.shared_data import SHARED_DATA_DIRECTORY, requires_shared_data

REWARD_MACHINE_TEXT = """5 # start
[7, 8]

(5,5,'!f&!n',ConstantRewardFunction(0))
( 5, 1, "f & !n", ConstantRewardFunction(0) )
(1,1,'!g&!n',ConstantRewardFunction(0))
(1,7,'n',ConstantRewardFunction(-9))
(1,8,'g&!n',ConstantRewardFunction(1.5))
(7,5,'True',ConstantRewardFunction(3))"""


def write_task_file(tmp_path, text):
    path = tmp_path / "task.txt"
    path.write_bytes(text.encode())
    return path


@requires_shared_data
@pytest.mark.parametrize(
    ("name", "sizes", "propositions", "n_unguarded", "n_overlapping", "accepted_events"),
    [
        ("office-t1", (2, 4), "fgn", 8, 0, "fg"),
        ("office-t3", (4, 9), "efgn", 32, 0, "efg"),
        ("office-t4", (4, 8), "abcdn", 64, 0, "abcd"),
        ("craft-t10", (7, 16), "abcfh", 0, 16, "acfbh"),
        ("water-t10", (3, 6), "abcdef", 186, 0, "def"),
    ],
)
def test_published_reward_machines_have_expected_sizes_and_rewards(
    name, sizes, propositions, n_unguarded, n_overlapping, accepted_events
):
    machine = mr.read_reward_machine(SHARED_DATA_DIRECTORY / "reward-machines" / f"{name}.txt")
    assert (machine.n_states, len(machine.edges)) == sizes
    assert "".join(machine.propositions) == propositions
    assert machine.run([{event} for event in accepted_events]) == [0] * (len(accepted_events) - 1) + [1]
    mealy = machine.to_mealy()
    assert (mealy.n_inputs, mealy.minimize().n_states) == (2 ** len(propositions), machine.n_states + 1)

    def is_satisfied(guard, true_propositions):
        return any(
            all((name in true_propositions) == polarity for name, polarity in clause) for clause in guard.clauses
        )

    counts = Counter(
        min(2, sum(is_satisfied(edge.guard, true_propositions) for edge in machine.edges if edge.source == state))
        for state in machine.states
        for true_propositions in mealy.inputs
    )
    assert (counts[0], counts[2]) == (n_unguarded, n_overlapping)


@requires_shared_data
def test_simulator_dependent_reward_raises():
    with pytest.raises(InputError, match=r"line 3: RewardControl\(\) depends on a simulator"):
        mr.read_reward_machine(SHARED_DATA_DIRECTORY / "reward-machines" / "cheetah-t1.txt")


def test_terminal_states_are_merged_and_later_edge_replaces_earlier_edge(tmp_path):
    machine = mr.read_reward_machine(write_task_file(tmp_path, REWARD_MACHINE_TEXT.replace("\n", "\r\n")))
    assert machine.run([{"f"}, set(), {"g"}, {"g"}]) == [0, 0, 1.5]
    assert machine.run([{"f"}, {"n"}, {"g"}]) == [0, 0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("5 # start", "five", "line 1: expected the initial state"),
        ("5 # start", "9", "line 1: no edge leaves the start"),
        ("[7, 8]", "7", "line 2: expected the terminal states"),
        ("'n'", "'(n)'", "line 7: the guard"),
        ("(-9)", "(open('ran', 'w'))", "line 7: the reward must be a finite number"),
        ("(1,7,", "__import__('os') or (1,7,", r"line 7: expected \(from,to"),
        (REWARD_MACHINE_TEXT, "", "line 1: expected the initial state"),
    ],
)
def test_malformed_reward_machine_raises_with_line_number(old, new, message, tmp_path):
    with pytest.raises(InputError, match=message):
        mr.read_reward_machine(write_task_file(tmp_path, REWARD_MACHINE_TEXT.replace(old, new)))


@requires_shared_data
@pytest.mark.parametrize(
    ("name", "expected_counts"),
    [
        (1, (10, 6, 10, 0, 2, 80, 61)),
        (16, (810, 326, 245, 167, 2, 7694, 2013)),
        (59, (753, 351, 304, 0, 10, 4149, 1264)),
    ],
)
def test_published_abbadingo_samples_have_expected_counts(name, expected_counts):
    sample = mr.read_abbadingo(SHARED_DATA_DIRECTORY / "abbadingo" / f"{name}_training.txt.dat")
    words = sample.words
    counts = (
        len(sample),
        sum(sample.labels),
        len(set(words)),
        words.count(()),
        sample.alphabet_size,
        sum(map(len, words)),
    )
    assert (*counts, sample.prefix_tree().n_states) == expected_counts
    assert sample.to_dfa().minimize().accepts_batch(words).tolist() == list(sample.labels)


def test_dfa_rejects_declared_symbol_absent_from_sample(tmp_path):
    assert not mr.read_abbadingo(write_task_file(tmp_path, "1 3\n1 1 0")).to_dfa().accepts([2])


@pytest.mark.parametrize(
    ("text", "words", "labels"),
    [
        ("3 2\n1 0\n0 2 0 1\n1 1 0\n", ((), (0, 1), (0,)), (1, 0, 1)),
        ("2 11\r\n2 10 1\r\n0\r\n\r\n", ((10, 1), ()), (None, None)),
        ("1 2:1\nspam 2\tup:1.5 down:2/out", (("up", "down"),), ("spam",)),
    ],
)
def test_abbadingo_dialects_yield_expected_words_and_labels(text, words, labels, tmp_path):
    sample = mr.read_abbadingo(write_task_file(tmp_path, text))
    assert (sample.words, sample.labels) == (words, labels)
    assert [sample.prefix_tree().run(word)[-1] for word in words] == list(labels)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: expected the number of traces"),
        ("2 2\n1 1 0\n1 3 0 1", "line 3: expected a label, a length"),
        ("3 2\n1 1 0", "line 1: the header declares 3 traces, but the file has 1"),
        ("2 2\n1 1 0\n0 1 0", r"the word \(0,\) has the labels 1 and 0"),
    ],
)
def test_malformed_abbadingo_file_raises(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        mr.read_abbadingo(write_task_file(tmp_path, text)).prefix_tree()


def test_ambiguous_abbadingo_layout_requires_labelled_argument(tmp_path):
    path = tmp_path / "traces.txt"
    path.write_text("2 2\n1 0\n2 1 0\n")
    with pytest.raises(InputError, match="pass labelled=True or labelled=False"):
        mr.read_abbadingo(path)
    sample = mr.read_abbadingo(path, labelled=False)
    assert sample.words == ((0,), (1, 0))
    with pytest.raises(InputError, match="no trace has the label 0 or 1"):
        sample.to_dfa()
