"""LearnLib, AALpy and handwritten `.dot` files, compared with Graphviz and AALpy where those define the result."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from aalpy.utils import load_automaton_from_file, mdp_2_prism_format

import markovrep as mr
from markovrep import InputError
from markovrep.cli import main
from markovrep.formats.dot.graph import DotGraph


@pytest.fixture
def write_graph(tmp_path):
    def write_file(body, marker="__start0 -> s0"):
        path = tmp_path / "machine.dot"
        path.write_text(f"digraph g {{\n{body}\n{marker}\n}}\n", encoding="utf-8")
        return path

    return write_file


@pytest.mark.parametrize("template", ['"{} / {}"', '"s{}/{}"', '"s{} | {}"', "<<b>{}</b> / {}>"])
def test_moore_label_separates_state_from_output(template, write_graph):
    outputs = ["off", "on/up", "off"]
    nodes = " ".join(f"s{index} [label={template.format(index, output)}]" for index, output in enumerate(outputs))
    machine = mr.read_dot(write_graph(f"{nodes} edge [label=press] s0 -> s1 -> s2 -> s1"))
    assert machine.run(["press"] * 2) == outputs
    assert machine.minimize().n_states == 2


def test_moore_label_with_unknown_state_name_raises(write_graph):
    path = write_graph('s0 [label="200 / OK"] s1 [label="404 / Not Found"] s0 -> s1 [label=get]')
    with pytest.raises(InputError, match="line 2: '200 / OK' may be an output"):
        mr.read_dot(path, "moore")


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        (r'"ping / pong\nquit / bye"', {"ping": "pong", "quit": "bye"}),
        (r'"ping/pong\lquit/bye\l"', {"ping": "pong", "quit": "bye"}),
        ('"ping/pong\nquit/bye"', {"ping": "pong", "quit": "bye"}),
        ("<ping / pong<br/>quit / bye>", {"ping": "pong", "quit": "bye"}),
        ("<<table><tr><td>ping</td><td>/</td><td>pong</td></tr></table>>", {"ping": "pong"}),
        (
            '<<TABLE border="0"><TR><TD>a/b</TD><TD>/</TD><TD><b>1</b></TD></TR><TR><TD>c / d</TD></TR></TABLE>>',
            {"a/b": 1, "c": "d"},
        ),
        ('<<font color="red">ping</font>/pong>', {"ping": "pong"}),
        ('<a | b<br align="left"/>x / y>', {"a": "x / y", "b": "x / y"}),
        ('"GET /index / 200"', {"GET /index": 200}),
        (r'"a/b / x\nc / y / z"', {"a/b": "x", "c": "y / z"}),
        (r'"a/x / y\nb/z"', {"a": "x / y", "b": "z"}),
        (r'"a/x\\ny"', {"a": r"x\ny"}),
        (r'"a/x\ny"', {"a": r"x\ny"}),
        ('"ACK(V,V,0)/RST(V,0)"', {"ACK(V,V,0)": "RST(V,0)"}),
    ],
)
def test_mealy_edge_label_yields_expected_symbols(label, expected, write_graph):
    machine = mr.read_dot(write_graph(f"s0 -> s0 [label={label}]"))
    assert {symbol: machine.run([symbol])[0] for symbol in machine.inputs} == expected


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ('"GET /index/200"', "delimiter in .* is ambiguous"),
        ('"/index/200"', "delimiter in .* is ambiguous"),
        ('"text/html / 200"', "delimiter in .* is ambiguous"),
        (r'"a\nb / x"', "expected the label input/output"),
        ("<GET /a<br/>text/html>", "may be two transitions"),
        ("<<table><tr><td>a</td><td>x</td></tr></table>>", "a table row"),
        ('<a / <img src="a.png"/>>', "HTML markup"),
        ('"a/x, b/y"] s1 -> s0 [label="b/y"', "includes the input 'b'"),
        ('"a, b/x"] s1 -> s0 [label="b/y"', "includes the input 'b'"),
    ],
)
def test_ambiguous_edge_label_raises(label, message, write_graph):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        mr.read_dot(write_graph(f"s0 -> s0 [label={label}]"), "mealy")


def test_dfa_edge_lists_inputs_on_lines_but_not_with_commas(write_graph):
    body = 's1 [shape=doublecircle] s0 -> s1 [label="0{}1"] s1 -> s0 [label=0]'
    assert mr.read_dot(write_graph(body.format(r"\n"))).accepts([1])
    with pytest.raises(InputError, match="includes the input 0"):
        mr.read_dot(write_graph(body.format(",")))
    assert mr.read_dot(write_graph('graph [inputs="0,1/0"] ' + body.format(","))).accepts(["0,1"])


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ("s1, s2 [shape=doublecircle]", {"s1", "s2"}),
        ("node [peripheries=2] s0 s1 [peripheries=1] s2", {"s0", "s2"}),
        ("s1 [peripheries=2] s1 [shape=circle]", {"s1"}),
        ("s1 [shape=doublecircle, peripheries=1] s2 [peripheries=3]", {"s2"}),
        ("s1 [shape=doubleoctagon]", {"s1"}),
        ("subgraph final { node [shape=doublecircle] } s1 subgraph final { s2 }", {"s2"}),
        ("<s1> [shape=doublecircle]", {"s1"}),
        (r'node [label="\N"]', set()),
    ],
)
def test_accepting_states_have_several_outlines(nodes, expected, write_graph):
    machine = mr.read_dot(write_graph(f"{nodes} s0 -> s1 -> s2 [label=a]"))
    assert {
        state for state, is_accepting in zip(machine.states, machine.accepting, strict=True) if is_accepting
    } == expected


def test_subgraph_as_edge_source_expands_to_its_nodes(write_graph):
    machine = mr.read_dot(write_graph("s2 [shape=doublecircle] s0 -> s1 [label=a] {s0 s1} -> s2 [label=b]"))
    assert machine.accepts_batch(["b", "ab", "a"]).tolist() == [True, True, False]


@pytest.mark.skipif(not shutil.which("gvpr"), reason="Graphviz is not installed")
@pytest.mark.parametrize(
    "body",
    [
        "a, s0 -> {c d; {e -> f [label=inner]}} -> g:n [label=x]",
        "subgraph S {h} subgraph S {i} -> s0 [label=y]",
        "s0 -> {a a} -> {} -> b, c [label=z] {edge [label=w] b -> c} -> a [label=v]",
        "subgraph S { subgraph T {a} } subgraph T {b} -> s0 [label=x]",
    ],
)
def test_edges_match_graphviz(body, write_graph):
    path = write_graph(body)
    program = 'E [tail.name != "__start0"] { print(tail.name, " ", head.name, " ", label) }'
    expected = subprocess.run(["gvpr", program, path], capture_output=True, text=True, check=True).stdout.splitlines()
    graph = DotGraph(path)
    edges = zip(graph.sources, graph.targets, graph.edge_labels.codes, strict=True)
    actual = [
        f"{graph.node_ids[source]} {graph.node_ids[target]} {graph.edge_labels.values[code].text}"
        for source, target, code in edges
    ]
    assert sorted(actual) == sorted(expected)


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_accepts_a_long_input_declaration(tmp_path):
    machine = mr.DFA(np.full((1, 5000), -1), [True])
    machine.write_dot(path := tmp_path / "machine.dot")
    assert subprocess.run(["dot", "-Tsvg", path], capture_output=True, check=True).stderr == b""
    assert mr.read_dot(path).inputs == machine.inputs


def test_subgraph_expansion_is_bounded(write_graph):
    nodes = "{" + " ".join(f"s{index}" for index in range(5000)) + "}"
    with pytest.raises(InputError, match="expand to more than"):
        mr.read_dot(write_graph(f"{nodes} -> {nodes} [label=a]"))


def test_start_argument_replaces_the_marker(write_graph, tmp_path):
    body = 's1 [label=opened] s0 -> s1 [label="open/ok"] s1 -> s1 [label="open/error"]'
    assert mr.read_dot(write_graph(body), start="opened").run(["open"]) == ["error"]
    path = write_graph(body, marker="")
    assert mr.read_dot(path, start="s0").run(["open"] * 2) == ["ok", "error"]
    with pytest.raises(InputError, match="name it with start="):
        mr.read_dot(path)
    with pytest.raises(InputError, match="start='s9' must be the ID"):
        mr.read_dot(path, start="s9")
    assert main(["export", str(path), str(tmp_path / "copy.dot"), "--start", "s1", "--kind", "mealy"]) == 0
    assert mr.read_dot(tmp_path / "copy.dot").run(["open"]) == ["error"]


@pytest.mark.parametrize(
    "body",
    [
        's1 [label=goal] s0 -> s0 [label="go:0.5"] s0 -> s1 [label="go:0.5"]',
        's0 -> s0 [label="go/wait:0.5"] s0 -> s1 [label="go/goal__done:.5"]',
        r's1 [label=goal] s0 -> {s0 s1} [label="go:0.5\nrun:5e-1"]',
    ],
)
def test_stochastic_state_without_edges_is_terminal(body, write_graph):
    mdp = mr.read_dot(write_graph(body))
    assert mdp.terminal.tolist() == mdp.labels["goal"].tolist()
    assert mr.solve(mdp.with_rewards(1), discount=1).value == pytest.approx(2)


def test_joined_outputs_are_split_as_in_aalpy(write_graph):
    path = write_graph('s0 [label="a__b"];\ns1 [label="b"];\ns0 -> s1 [label="x:1.0"];\ns1 -> s1 [label="x:1.0"];')
    prism = mdp_2_prism_format(load_automaton_from_file(path, "mdp"), "model")
    expected = {
        name: list(map(int, re.findall(r"\d", states))) for name, states in re.findall('label "(.*)"(.*)', prism)
    }
    actual = {name: np.flatnonzero(mask).tolist() for name, mask in mr.read_dot(path).labels.items()}
    assert actual == expected == {"a": [0], "b": [0, 1]}


def test_exported_mdp_keeps_its_labels(tmp_path):
    labels = {"a__b": [0], "a_": [0, 1], "_c": [1], "start0": [0, 1], "none": [2]}
    mr.export(mr.MDP.from_sparse(np.eye(4), np.zeros((4, 1)), 0, labels=labels), path := tmp_path / "model.dot")
    copy = mr.read_dot(path)
    assert {name: np.flatnonzero(copy.labels[name]).tolist() for name in labels} == labels
    assert load_automaton_from_file(path, "mdp").size == 4


@pytest.mark.parametrize("machine_class", [mr.DFA, mr.Moore, mr.Mealy])
@pytest.mark.parametrize("transitions", [[[-1, 0, -1, 0]], [[-1] * 4]])
def test_written_machine_keeps_unused_inputs(machine_class, transitions, tmp_path):
    outputs = {mr.DFA: [False], mr.Moore: ["x / y"], mr.Mealy: [["x / y"] * 4]}[machine_class]
    machine = machine_class(transitions, outputs, inputs=["label/a", "a,b", "a", 7], states=["s0 / z"])
    machine.write_dot(path := tmp_path / "machine.dot")
    copy = mr.read_dot(path)
    assert (copy.inputs, copy.states) == (machine.inputs, machine.states)
    assert copy.equivalent(machine)
    assert machine_class is not mr.DFA or copy.complement().accepts(["a"])
    assert load_automaton_from_file(path, machine_class.__name__.lower()).size == 1
