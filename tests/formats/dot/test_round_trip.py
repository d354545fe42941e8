"""Writing and reading `.dot` files."""

import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from aalpy.utils import load_automaton_from_file

import markovrep as mr
from markovrep import DFA, InputError, Mealy, Moore
from oracles.machines import create_random_machine, list_words
from oracles.shared_data import SHARED_DATA_DIRECTORY, requires_shared_data

SPECIAL_LABELS = [
    *["a/b", "a|b", "x:0.5", "a,b", "<x>", '"q"', " padded ", "back\\slash\\"],
    *["{r}", "&amp;", "a & b", "two\nlines", ""],
    *["a -> b", "__start0", "doublecircle", "é☃", "=1+1", "\\N", "7", "None", "(1, 2)", "&#47;", "-", "#", "//", ";]"],
    *[7, -3, 0.25, (1, "a/b"), (), None],
]


def write_dot_file(tmp_path, text):
    path = tmp_path / "machine.dot"
    path.write_text(text, encoding="utf-8")
    return path


def create_machine_with_special_labels(machine_class):
    size = len(SPECIAL_LABELS)
    transitions = (np.arange(size)[:, None] + np.arange(size)) % size
    rotations = [SPECIAL_LABELS[shift:] + SPECIAL_LABELS[:shift] for shift in range(size)]
    outputs = {DFA: np.arange(size) % 3 == 0, Moore: SPECIAL_LABELS, Mealy: rotations}[machine_class]
    return machine_class(transitions, outputs, inputs=SPECIAL_LABELS, states=SPECIAL_LABELS[::-1], start=2)


@requires_shared_data
@pytest.mark.parametrize(
    ("name", "machine_class", "sizes", "word", "outputs"),
    [
        ("Angluin_Mealy", Mealy, (4, 2, 2, 4), "aab", [0, 1, 0]),
        ("Angluin_Moore", Moore, (4, 2, 2, 4), "aab", [1, 0, 1, 0]),
        ("coffee_mealy", Mealy, (2, 2, 3, 2), ["button", "coin", "button"], ["init", "beep", "coffee"]),
        ("coffee_moore", Moore, (3, 2, 3, 2), ["button", "coin", "button"], ["init", "init", "beep", "coffee"]),
        ("mooreModel", Moore, (9, 2, 2, 9), [0, 1, 0, 1, 1], [0, 0, 0, 0, 1, 1]),
        ("car_alarm", Moore, (6, 2, 2, 5), "ddl", ["N", "A", "A", "N"]),
        ("tomita_3", DFA, (5, 2, 2, None), "010", [True, True, True, False]),
        ("CC2650", Mealy, (5, 9, 9, 5), ["connection_req", "scan_req"], ["BTLE|BTLE_DATA", "Adv"]),
        (
            "mosquitto__two_client_will_retain",
            Mealy,
            (18, 9, 21, 18),
            ["ConnectC1WithWill"],
            ["c1_ConnAck__c2_ConnectionClosed"],
        ),
        ("tcp_server_ubuntu_trans", Mealy, (57, 12, 9, 57), ["ACCEPT", "ACK(V,V,0)"], ["TIMEOUT", "RST(ZERO,ZERO,0)"]),
        (
            "OpenSSL_1.0.2_server_regular",
            Mealy,
            (7, 7, 7, 7),
            ["ClientHelloRSA"],
            ["ServerHello & Certificate & ServerHelloDone"],
        ),
        (
            "JSSE_1.8.0_25_server_regular",
            Mealy,
            (9, 8, 10, 9),
            ["ClientHelloRSA"],
            ["ServerHello / Certificate / ServerHelloDone"],
        ),
    ],
)
def test_published_models_have_expected_outputs_and_round_trip(name, machine_class, sizes, word, outputs, tmp_path):
    machine = mr.read_dot(SHARED_DATA_DIRECTORY / "dot" / f"{name}.dot")
    assert (type(machine), machine.is_complete, machine.run(word)) == (machine_class, True, outputs)
    n_mealy_states = None if machine_class is DFA else machine.to_mealy().minimize().n_states
    assert (machine.minimize().n_states, machine.n_inputs, len(machine.output_labels), n_mealy_states) == sizes
    machine.write_dot(path := tmp_path / "copy.dot")
    assert mr.read_dot(path).equivalent(machine)
    aalpy_machine = load_automaton_from_file(path, machine_class.__name__.lower())
    for word in np.random.default_rng(0).choice(np.array(machine.inputs.labels, object), (20, 8)).tolist():
        assert aalpy_machine.execute_sequence(aalpy_machine.initial_state, word) == machine.run(word)[-8:]


@pytest.mark.parametrize("machine_class", [DFA, Moore, Mealy])
def test_partial_machines_round_trip(machine_class, tmp_path):
    for seed in range(20):
        machine = create_random_machine(machine_class, seed)
        machine.write_dot(path := tmp_path / "machine.dot")
        assert mr.read_dot(path).run_batch(list_words("ab", 4)) == machine.run_batch(list_words("ab", 4))


@pytest.mark.parametrize("machine_class", [DFA, Moore, Mealy])
def test_special_labels_round_trip_and_aalpy_reads_same_structure(machine_class, tmp_path):
    machine = create_machine_with_special_labels(machine_class)
    machine.write_dot(path := tmp_path / "machine.dot")
    copy = mr.read_dot(path)
    assert (copy.inputs, copy.start, copy.outputs.tolist()) == (machine.inputs, 2, machine.outputs.tolist())
    assert np.array_equal(copy.transitions, machine.transitions)
    aalpy_machine = load_automaton_from_file(path, machine_class.__name__.lower())
    assert [len(state.transitions) for state in aalpy_machine.states] == [len(SPECIAL_LABELS)] * len(SPECIAL_LABELS)
    assert (
        machine_class is not DFA or [state.is_accepting for state in aalpy_machine.states] == machine.accepting.tolist()
    )


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
@pytest.mark.parametrize("machine_class", [DFA, Moore, Mealy])
def test_graphviz_renders_special_labels_verbatim(machine_class, tmp_path):
    create_machine_with_special_labels(machine_class).write_dot(path := tmp_path / "machine.dot")
    process = subprocess.run(["dot", "-Kosage", "-Tsvg", path], capture_output=True, encoding="utf-8", check=True)
    assert process.stderr == ""
    texts = {element.text for element in ElementTree.fromstring(process.stdout).iterfind(".//{*}text")}
    assert {"<x>", "a|b", "back\\slash\\", "\\N", "{r}", '"q"', "&amp;"} <= texts


@pytest.mark.parametrize("attributes", ["shape=doublecircle", "peripheries=2, shape=box"])
def test_accepting_state_implies_dfa_despite_slash_in_input(attributes, tmp_path):
    machine = mr.read_dot(
        write_dot_file(tmp_path, f'digraph {{ a [{attributes}] a -> a [label="GET /a"] __start0 -> a }}')
    )
    assert machine.accepts(["GET /a"])


def test_reader_accepts_comments_defaults_ports_and_edge_chains(tmp_path):
    text = """\ufeff/* a comment */ strict DiGraph "the door" {\r
      rankdir=LR; graph [size="8,5"]  // another
      node [shape=doublecircle] shut; node [shape=circle]
      subgraph cluster { "wide open":n -> shut [color=red][label="pu" + "sh"] }
      edge [label=pull]
      __start0 -> shut
      shut -> "wide open" -> "wide open"
    }"""
    machine = mr.read_dot(write_dot_file(tmp_path, text))
    assert (machine.states, machine.run(["pull", "pull", "push"])) == (
        ("shut", "wide open"),
        [True, False, False, True],
    )


@pytest.mark.parametrize(
    ("nodes", "label", "states"),
    [
        ("a [label=heads] b [label=won]", "{0}:{2}", ("a", "b")),
        ("", "{0}/{1}:{2}", (("a", "lost"), ("a", None), ("b", "won"))),
    ],
)
def test_edges_with_probabilities_yield_mdp(nodes, label, states, tmp_path):
    edges = [("a -> a", "toss", "lost", 0.75), ("a -> b", "toss", "won", 0.25), ("b -> b", "rest", "won", 1.0)]
    body = " ".join(f'{endpoints} [label="{label.format(*parts)}"]' for endpoints, *parts in edges)
    mdp = mr.read_dot(write_dot_file(tmp_path, f"digraph {{ {nodes} {body} __start0 -> a }}"))
    assert (mdp.states, mr.solve(mdp, reach="won", horizon=2).value) == (states, 7 / 16)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('a -> a [label="x/1]', "line 3: unterminated quoted string"),
        ("a -> a [label=<x]", "line 3: unterminated HTML string"),
        ("/* a", "line 3: unterminated comment"),
        ("a -- a", "line 3: expected a node, an edge or '}'; found '--'"),
        ("a -> [label=x]", "line 3: expected a name"),
        ("a -> a [label]", "line 3: expected '='"),
        ("a -> a", "line 3: the edge has no label"),
        ('a -> a [label="x/1"]\na -> a [label="y"]', "line 4: expected the label input/output"),
        ('a -> a [label="x/1"]\na -> a [label="x/2"]', "line 4: state 'a' has a second, different transition on 'x'"),
        ("a -> a [label=x]\n\na -> b [label=x]", "line 5: state 'a' has a second"),
        ('a [label="a|1"]\na -> b [label=x]', "line 4: the state has no label"),
        ('a -> a [label="x:0.5"]', "line 3: the transitions of state 'a', action 'x' sum to 0.5"),
        ("__start0 -> b", "line 3: a second state is marked"),
        ("} digraph {", "line 3: expected the end"),
        ("{" * 2000, "line 3: subgraphs are nested"),
        ("a [label=hot] b [label=cold] a -> b [label=x]", "pass kind="),
        ("a [label=0] b [label=1] a -> b [label=x]", "pass kind='moore' or kind='dfa'"),
        ('a -> a [label="x:1"]', "kind='mdp'"),
        ('a -> a [label="1.00"]', "Markov chain"),
        ("", "no transitions"),
    ],
)
def test_malformed_file_raises_with_line_number(body, message, tmp_path):
    with pytest.raises(InputError, match=rf"machine\.dot.*{message}"):
        mr.read_dot(write_dot_file(tmp_path, f"digraph {{\n__start0 -> a\n{body}\n}}"))


@pytest.mark.parametrize(
    ("text", "message"), [("", "line 1: expected 'digraph'"), ("digraph {\na -> a\n}", "line 3: no edge from")]
)
def test_missing_graph_or_start_marker_raises(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        mr.read_dot(write_dot_file(tmp_path, text))
