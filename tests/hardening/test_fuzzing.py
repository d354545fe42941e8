"""Mutation fuzzing: a corrupted file is either accepted or raises a markovrep error.

The environment variables FUZZ_ROUNDS and FUZZ_SEED set the number of rounds and the random seed.
"""

import io
import os
import random
import re
import warnings
import zipfile
from pathlib import Path

import pytest

import markovrep as mr

ROUND_COUNT = int(os.environ.get("FUZZ_ROUNDS", "150"))
SEED = os.environ.get("FUZZ_SEED", "0")
ARCHIVE_DIRECTORY = Path(__file__).parents[1] / "formats" / "archive"
JSON_SCALAR = re.compile(rb'(?<=[ \[])(-?[\d.e-]+|"[^"]*"|null|true|false)(?=[,\]}])')
EDGE_CASE_TOKENS = [
    *(b"", b"0", b"-1", b"1e999", b"nan", b"0.5", b"1/0", b"2147483648", b"9" * 30, b"9" * 5000, b"\xff", b"\0"),
    *(
        b"null",
        b"true",
        b"[]",
        b"{}",
        b'""',
        "\u0663".encode(),
        "\u00b2".encode(),
        b"(" * 3000,
        b"\\ud800",
        b"&#55296;",
    ),
    *(bytes([code]) for code in b"\"'\\*:;,[]{}<>()#/|&!-\n\r\t"),
]
POMDP_TEXT = """discount: 0.9\nvalues: cost\nstates: a b c\nactions: go 2x\nobservations: 2\nstart include: a b
T: go identity\nT: 1 uniform\nT: go : b reset\nT: 1 : c\n0.5 0.5 0\nO: * uniform\nR: * : * : * : * 1\nR: go : b : * 5 2\n"""
DOT_TEXT = """digraph g { node [shape=circle]; s0 [label="a|0" shape=doublecircle]; /* x */ s1 [label=<<i>b</i>|1>]
s0 -> s1 [label="x/1"]; s1 -> s0 -> s0 [label="(1, 'y')/&#47;"]; subgraph { __start0 -> s0 } }"""
DRN_TEXT = """@type: MDP\n@parameters\n\n@reward_models\nr \n@nr_states\n2\n@nr_choices\n3\n@model\nstate 0 [1] init
action a [2]\n0 : 1/2\n1 : 0.5\naction b [0]\n1 : 1\nstate 1 [0] "the goal"\naction a [0]\n1 : 1\n"""
STORM_FILES = {
    "m.tra": "mdp\n0 0 0 0.5\n0 0 1 0.5\n0 1 1 1\n1 0 1 1\n",
    "m.lab": "#DECLARATION\ninit goal\n#END\n0 init\n1 goal\n",
    "m.trew": "0 0 0 1\n0 1 1 3\n",
}
PRISM_FILES = {
    "m.tra": "2 2 3\n0 0 0 2/5 go\n0 0 1 3/5 go\n1 0 1 1\n",
    "m.lab": '0="init" 1="goal"\n0: 0\n1: 1\n',
    "m.srew": "2 1\n0 1.5\n",
}
CSV_TEXT = 'A title\nepisode,step,obs,action,reward,done\n1,2024-01-02 10:00,"a,b",0,0.5,no\n1,2024-01-02 11:00,c,1,-1,yes\n2,2024-01-03,c,1,2,0\n2,2024-01-04,d,,,\n'
JSON_LINES_TEXT = '{"episode": 1, "t": 0, "obs": "a", "action": 0, "reward": 1.5}\n{"episode": 1, "t": 1, "obs": "b", "action": 1, "reward": 0}\n'


def read_and_minimize_machine(path):
    machine = mr.read_dot(path)
    if not isinstance(machine, mr.MDP):
        machine.minimize().write_dot(path)


def read_and_solve_mdp(path):
    mr.solve(mr.read_mdp(path), horizon=2)


def read_and_summarize_log(path):
    episodes = mr.read_episodes(path)
    list(episodes)
    episodes.summary()


# For each format: the seed files, of which the first is opened, and the fuzz target.
TEXT_FORMATS = {
    "pomdp": ({"m.POMDP": POMDP_TEXT.replace("2x", "stop")}, lambda path: mr.read_pomdp(path).simulate(2, horizon=2)),
    "mdp": ({"m.MDP": "states: 2\nactions: 1\nstart: 1\nT: 0\n0 1\n1 0\nR: 0 : 1 : * 2\n"}, read_and_solve_mdp),
    "moore": ({"m.dot": DOT_TEXT}, read_and_minimize_machine),
    "mealy": ({"m.dot": DOT_TEXT.replace("digraph g", "digraph Mealy")}, read_and_minimize_machine),
    "stochastic": ({"m.dot": 'digraph { a -> b [label="x:0.5"] a -> a [label="x:0.5"] b -> b [label="x:1"] __start0 -> a }'}, read_and_minimize_machine),
    "drn": ({"m.drn": DRN_TEXT}, read_and_solve_mdp),
    "storm": (STORM_FILES, read_and_solve_mdp),
    "prism": (PRISM_FILES, read_and_solve_mdp),
    "reward machine": (
        {"m.txt": "0 # start\n[2]\n(0,1,'f&!n|g',ConstantRewardFunction(0))\n(1,2,'True',ConstantRewardFunction(-1.5))\n"},
        lambda path: mr.read_reward_machine(path).run([{"f"}, set()]),
    ),
    "abbadingo": ({"m.dat": "3 2\n1 0\n0 2 0 1\n1 1 0\n"}, lambda path: mr.read_abbadingo(path).prefix_tree()),
    "csv": ({"m.csv": CSV_TEXT}, read_and_summarize_log),
    "json": ({"m.jsonl": JSON_LINES_TEXT}, read_and_summarize_log),
    "nested json": ({"m.jsonl": JSON_LINES_TEXT.replace('"a"', '[1, {"k": 2}]')}, read_and_summarize_log),
}  # fmt: skip


def mutate_tokens(data, rng):
    """Replace a few random token ranges of `data` with an edge-case token or with a copy of another range."""
    tokens = re.findall(rb"[\w.]+|.", data, re.DOTALL) or [b""]
    for _ in range(rng.choice([1, 1, 2, 4])):
        start = rng.randrange(len(tokens) + 1)
        copy_start = rng.randrange(len(tokens) + 1)
        candidates = [
            [rng.choice(EDGE_CASE_TOKENS)],
            [rng.choice(EDGE_CASE_TOKENS)],
            tokens[copy_start : copy_start + rng.choice([1, 1, 9])],
        ]
        replacement = rng.choice(candidates)
        length = rng.choice([0, 1, 1, 1, 5, len(tokens)])
        tokens[start : start + length] = replacement
    return b"".join(tokens)


def is_input_accepted(fuzz_target, path, context):
    """Return False if `fuzz_target(path)` raises a markovrep error. Other exceptions propagate with `context` noted."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            fuzz_target(path)
    except mr.MarkovrepError:
        return False
    except BaseException as error:
        error.add_note(repr(context)[:1500])
        raise
    return True


@pytest.mark.parametrize("format_name", TEXT_FORMATS)
def test_mutated_text_raises_only_markovrep_errors(format_name, tmp_path):
    files, fuzz_target = TEXT_FORMATS[format_name]
    rng = random.Random(SEED + format_name)
    outcomes = set()
    for round_index in range(ROUND_COUNT):
        contents = {name: text.encode() for name, text in files.items()}
        if round_index > 0:  # round 0 checks that the unmodified files are accepted
            name = rng.choice(list(files))
            contents[name] = mutate_tokens(contents[name], rng)
        for name, data in contents.items():
            (tmp_path / name).write_bytes(data)
        outcomes.add(is_input_accepted(fuzz_target, tmp_path / next(iter(files)), contents))
        assert True in outcomes
    assert False in outcomes


def load_and_run_model(path):
    model = mr.load(path)
    agent = model.policy.agent()
    agent.reset(None)
    for observation in model.policy.automaton.observations.labels[:6]:
        agent.step(observation, 0)
    mr.export(model, path.with_suffix(".json"))
    if isinstance(model, mr.Result):
        str(model)
        model.report(path.with_suffix(".html"))


def mutate_member(name, content, rng):
    data = bytearray(content)
    if name == "model.json" and rng.random() < 0.8:
        # Replace one scalar, so that the JSON usually still parses and reaches the validation after the parser.
        scalar = rng.choice(list(JSON_SCALAR.finditer(content)))
        replacements = [*EDGE_CASE_TOKENS[1:17], b"NaN", b"-Infinity", b"1e308", b'"\\ud800"']
        data[scalar.start() : scalar.end()] = rng.choice(replacements)
    elif data and rng.random() < 0.8:
        data[rng.randrange(len(data))] = rng.choice([0, 1, 2, 127, 128, 255])
    else:
        return mutate_tokens(content, rng)
    return bytes(data)


def build_archive(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize("path", sorted(ARCHIVE_DIRECTORY.glob("*.mrep")), ids=lambda path: path.name)
def test_mutated_archive_raises_only_markovrep_errors(path, tmp_path):
    rng = random.Random(SEED + path.name)
    outcomes = set()
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for _ in range(ROUND_COUNT):
        name = rng.choice([*members, *["model.json"] * len(members)])
        data = build_archive(members | {name: mutate_member(name, members[name], rng)})
        if rng.random() < 0.1:
            data = mutate_tokens(data, rng)
        (tmp_path / "m.mrep").write_bytes(data)
        outcomes.add(is_input_accepted(load_and_run_model, tmp_path / "m.mrep", name))
    assert outcomes == {False, True}
