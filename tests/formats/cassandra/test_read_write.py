"""Reading and writing Cassandra's `.POMDP` and `.MDP` files."""

import json
import re
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import markovrep as mr
from markovrep import InputError, LimitError, domains
from markovrep.cli import main
from oracles import dense_mdps
from oracles.pomdps import create_random_dense_pomdp
from oracles.shared_data import SHARED_DATA_DIRECTORY, requires_shared_data

POMDP_TEXT = """discount: 0.5  values: cost  states: a b-2 c_  actions: go  observations: x y
start exclude: c_
T: go identity   T: go : b-2 reset   # a comment
O: * uniform
R: * : * : * : * 1   R: go : b-2 : * : * 5
"""


def write_model_file(tmp_path, text, name="model.POMDP"):
    path = tmp_path / name
    path.write_bytes(text.encode(errors="surrogateescape"))
    return path


def get_dense_transitions(pomdp):
    return dense_mdps.to_dense_transitions(pomdp.to_mdp()).transpose(1, 0, 2)


@requires_shared_data
def test_published_pomdp_values_match_reference_values():
    lines = (SHARED_DATA_DIRECTORY / "SOURCES.md").read_text().splitlines()
    rows = [line.split("|")[1:] for line in lines if ".POMDP |" in line]
    assert len(rows) == 14
    for name, sizes, discount, one_step, three_steps, three_steps_discounted, horizon, *horizon_values in rows:
        pomdp = mr.read_pomdp(SHARED_DATA_DIRECTORY / "pomdp" / name.strip())
        assert f" {pomdp.n_states}/{pomdp.n_actions}/{pomdp.n_observations} " == sizes
        assert pomdp.discount == float(discount)
        cases = [
            (1, 1, one_step),
            (3, 1, three_steps),
            (3, discount, three_steps_discounted),
            (horizon, 1, horizon_values[0]),
            (horizon, discount, horizon_values[1]),
        ]
        for steps, case_discount, expected in cases:
            solution = mr.solve(pomdp.to_rdp(horizon=int(steps)), horizon=int(steps), discount=float(case_discount))
            assert solution.value == pytest.approx(float(expected), abs=1e-6)
    corner = mr.solve(mr.read_mdp(SHARED_DATA_DIRECTORY / "pomdp" / "corner.MDP"))
    assert corner.values == pytest.approx([0, -80 / 81, -80 / 81, 0], abs=1e-6)


@pytest.mark.parametrize(
    "transform",
    [
        str,
        lambda text: "\ufeff" + text.replace("\n", "\r\n").replace(" : ", ":"),
        lambda text: text.replace("# a comment", "").replace(" ", "\n\t"),
        lambda text: text.replace("discount", "Discount").replace("uniform", "UNIFORM").replace("cost", "costs"),
        lambda text: text.replace("exclude: c_", ": a b-2"),
        lambda text: text.replace("exclude: c_", "include: 0 b-2"),
        lambda text: text.replace("exclude: c_", ": .499999 0.5 0e0"),
        lambda text: text.replace("cost", "reward").replace("* 1", "* - 1").replace("* 5", "* -5"),
        lambda text: text.replace("cost", "reward").replace(" : ", ":").replace("* 1", "*-1").replace("* 5", "*-5"),
        lambda text: text.replace("* 1", "*1").replace("* 5", "*+.5e+1"),
        lambda text: text.replace("cost", "reward").replace("* 1", "*- 1").replace(": * 5", "-5-50e-1"),
        lambda text: text.replace("cost", "reward").replace("* 1", "* -1").replace("* 5", "0-5 R:0:1:*:1-5"),
        lambda text: text.replace("b-2", "0-10").replace("c_", "A*1"),
        lambda text: text.replace("a comment", "Fran\udce7ais"),
        lambda text: text.replace(": * : * 5", "5 5 5 5 5 5"),
        lambda text: text.replace(": * : * 5", ": * 5 +5.0"),
    ],
)
def test_syntax_variants_yield_same_model(transform, tmp_path):
    pomdp = mr.read_pomdp(write_model_file(tmp_path, transform(POMDP_TEXT)))
    assert [*get_dense_transitions(pomdp)[0, 1], *pomdp.initial] == pytest.approx([0.5, 0.5, 0] * 2, abs=1e-6)
    assert [mr.solve(pomdp, horizon=steps, discount=1).value for steps in (1, 2)] == pytest.approx([-3, -5], abs=1e-4)
    assert mr.solve(pomdp, horizon=2).value == pytest.approx(-4, abs=1e-4)


@pytest.mark.parametrize("seed", range(25))
def test_later_entry_overrides_earlier_entry_with_any_wildcards(seed, tmp_path):
    rng = np.random.default_rng(seed)
    tables = {"T": np.zeros((2, 3, 3)), "O": np.zeros((2, 3, 2)), "R": np.zeros((2, 3, 3, 2))}
    lines = ["states: 3 actions: 2 observations: 2"]

    def add_entry(keyword, index, values):
        tables[keyword][tuple(slice(None) if coordinate == "*" else coordinate for coordinate in index)] = values
        lines.append(f"{keyword}: {' : '.join(map(str, index))} {' '.join(map(str, np.ravel(values)))}")

    for keyword in rng.choice(list(tables), 25):
        shape = tables[keyword].shape
        index = ["*" if rng.random() < 0.4 else rng.integers(size) for size in shape[: len(shape) - rng.integers(3)]]
        add_entry(keyword, index, rng.choice([0, 0.125, 0.25], shape[len(index) :]))
    for keyword in "TO":
        for action, state in np.ndindex(2, 3):
            add_entry(keyword, [action, state, 0], 1 - tables[keyword][action, state, 1:].sum())
    pomdp = mr.read_pomdp(write_model_file(tmp_path, "\n".join(lines)))
    assert (get_dense_transitions(pomdp), pomdp.sensor) == (pytest.approx(tables["T"]), pytest.approx(tables["O"]))
    assert pomdp.to_mdp().rewards == pytest.approx(np.einsum("ast,ato,asto->sa", *tables.values()))


@pytest.mark.parametrize("rewards", ["R: 0 : 0 : 1 4", "R: 0 : 0 : 1 : * 4", "R: 0 : 0 0 4", "R: 0 0 4 0 0"])
def test_mdp_reward_syntax_variants_yield_same_value(rewards, tmp_path, capsys):
    path = write_model_file(
        tmp_path, f"discount: 0.5 states: 2 actions: 1 start: 0 T: 0 0.5 0.5 0 1 {rewards}", "chain.mdp"
    )
    assert mr.solve(mr.read_mdp(path)).value == pytest.approx(8 / 3) == mr.solve(mr.read_pomdp(path)).value
    assert main(["solve", str(path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["value"] == pytest.approx(8 / 3)


@pytest.mark.parametrize("seed", range(0, 20, 2))
def test_written_pomdp_round_trips(seed, tmp_path):
    pomdp = create_random_dense_pomdp(seed).to_pomdp(
        discount=0.9, actions=["go", "a b\nT: 0 uniform"] if seed % 4 else ["go", "on"]
    )
    pomdp.write(path := tmp_path / "model.POMDP")
    copy = mr.read_pomdp(path)
    assert (copy.discount, copy.actions.labels) == (0.9, pomdp.actions.labels)
    assert get_dense_transitions(copy) == pytest.approx(get_dense_transitions(pomdp), abs=1e-15)
    assert copy.sensor == pytest.approx(pomdp.sensor, abs=1e-15)
    assert copy.initial == pytest.approx(pomdp.initial, abs=1e-15)
    assert copy.to_mdp().rewards == pytest.approx(pomdp.to_mdp().rewards, abs=1e-15)


def test_terminating_mdp_is_written_with_absorbing_state(tmp_path):
    mdp = mr.MDP.explore("here", lambda *_: [(1 - 1e-7, "here", 1), (1e-7, mr.END, 1)], ["go"])
    mdp.write(path := tmp_path / "model.MDP")
    assert mr.solve(mr.read_mdp(path), tol=1).value == pytest.approx(1e7)


def test_written_pomdp_keeps_its_horizon(tmp_path):
    pomdp = replace(domains.tiger(), horizon=3)
    pomdp.write(path := tmp_path / "model.POMDP")
    assert mr.read_pomdp(path).horizon == 3
    assert mr.solve(mr.read_pomdp(path)).value == pytest.approx(2.3098)


@pytest.mark.parametrize("labels", [(1, 0), (1, 2), ("0", "a b"), ((0, "x"), (1, None)), ("start", "# é\n")])
def test_written_pomdp_keeps_labels_outside_the_grammar(labels, tmp_path):
    names = {"states": labels, "actions": labels, "observations": labels}
    mr.POMDP.from_arrays([np.eye(2)] * 2, np.eye(2), np.eye(2), **names).write(path := tmp_path / "model.POMDP")
    copy = mr.read_pomdp(path)
    assert copy.states.labels == copy.actions.labels == copy.observations.labels == labels


@pytest.mark.parametrize(
    ("initial", "expected_lines"),
    [([1, 0], ["start: 0"]), ([0, 1], ["start: 1"]), ([0.5, 0.5], []), ([0.25, 0.75], [])],
)
def test_written_mdp_has_at_most_one_start_state(initial, expected_lines, tmp_path):
    """pomdp-solve's grammar allows no distribution after `start:` in an MDP."""
    mr.MDP.from_sparse(np.eye(2), [[1], [2]], initial).write(path := tmp_path / "model.MDP")
    assert [line for line in path.read_text().splitlines() if line.startswith("start")] == expected_lines
    assert mr.read_mdp(path).initial.tolist() == initial


def test_written_probabilities_are_at_most_one(tmp_path):
    sensor = np.random.default_rng(0).dirichlet(np.ones(9), 40)
    mr.POMDP.from_arrays([np.eye(40)], sensor, np.zeros((40, 1))).write(path := tmp_path / "model.POMDP")
    assert max(float(line.split()[-1]) for line in path.read_text().splitlines() if line.startswith("T:")) == 1


@pytest.mark.parametrize("comment", ["horizon: 0", "horizon: three", "start: [1]", "states 0: 1", "states 0: 5, 6"])
def test_invalid_annotation_raises(comment, tmp_path):
    with pytest.raises(InputError, match="correct or delete the comment"):
        mr.read_pomdp(write_model_file(tmp_path, f"# markovrep {comment}\nstates: 2 actions: 1 T: * identity"))


@pytest.mark.parametrize("observations", ["", "observations: 1 O: * uniform"])
def test_minimize_on_cost_file_reports_minimum_cost(observations, tmp_path, capsys):
    preamble = f"discount: 0.5 values: cost states: home actions: low_cost high_cost {observations}"
    path = str(
        write_model_file(tmp_path, f"{preamble} T: * identity R: low_cost : * : * : * 1 R: high_cost : * : * : * 5")
    )
    for flags, expected in (([], -2), (["--minimize"], 2)):
        assert main(["solve", path, "--json", *flags]) == 0
        assert json.loads(capsys.readouterr().out)["value"] == pytest.approx(expected)
    assert main(["solve", path, "--minimize"]) == 0
    text = capsys.readouterr().out
    assert "expected cost at discount 0.5 is 2" in text
    assert "low_cost" in text
    assert "negatives" not in text


def test_writing_unrepresentable_model_raises(tmp_path):
    with pytest.raises(InputError, match="possible initial observations"):
        domains.cheese().to_pomdp().write(tmp_path / "model.POMDP")
    with pytest.raises(InputError, match="cannot represent unavailable actions, such as state 0, action 1"):
        mr.MDP.from_sparse([[1], [1]], [[0, -np.inf]]).write(tmp_path / "model.MDP")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("b-2 reset", "b-2 0.5 0.6 0", "line 3: the transitions of state 'b-2', action 'go' sum to 1.1"),
        ("b-2 reset", "b-2 0.5 0.49998 0", "line 3: the transitions of state 'b-2', action 'go' sum to 0.99998"),
        ("b-2 reset", "b-2 1.5 -0.5 0", "line 3: .*probability -0.5"),
        ("b-2 reset", "b-2 0.5 0.5", "line 4: expected 3 numbers, but there are 2; found 'O'"),
        ("b-2 reset", "b-2 0.5 0.5 0 0", "line 3: expected an entry .* not another number"),
        ("T: go identity", "", "state 'a', action 'go' has no transition"),
        (
            "* uniform",
            "* uniform\nO: go : c_ : y 0.6",
            "line 5: the observations in state 'c_' after action 'go' sum to 1.1",
        ),
        ("go : b-2 reset", "go : d reset", "line 3: expected one of the 3 states, or '\\*'; found 'd'"),
        ("go : b-2 reset", "go : 3 reset", "line 3: expected one of the 3 states"),
        ("* 5", "* nan", "line 5: expected a number"),
        ("* 5", "* 1e999", "line 5: expected a number"),
        ("* 5", "*", "line 5: expected a number; found the end"),
        ("* 5", "* 5 states: 4", "line 5: 'states:' must occur at most once"),
        ("0.5 ", "1.5", "line 1: the discount must be from 0 to 1"),
        ("cost", "price", "line 1: expected 'reward' or 'cost'"),
        ("a b-2", "a a", "line 1: expected the number of states, or a distinct name"),
        ("actions: go", "actions go", "line 1: expected ':'; found 'go'"),
        ("actions: go", "", "line 3: expected 'actions:'"),
        ("observations: x y", "", "line 4: 'O:' requires a preceding 'observations:'"),
        ("exclude: c_", "exclude: *", "line 2: the start's probabilities sum to 0"),
        (POMDP_TEXT, "", "line 1: expected 'states:'"),
    ],
)
def test_malformed_file_raises_with_line_number(old, new, message, tmp_path):
    with pytest.raises(InputError, match=message):
        mr.read_pomdp(write_model_file(tmp_path, POMDP_TEXT.replace(old, new)))


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("states: 1000000000 actions: 2 observations: 2 T: * identity", LimitError),
        (f"states: {'9' * 5000}", LimitError),
        ("states: 100000 actions: 100000", LimitError),
        ("states: 1000000 actions: 2 observations: 2 T: * uniform", LimitError),
        ("states: 1000000 actions: 2 observations: 2 T: 0 0.5 0.5", InputError),
        ("states: 10000000 actions: 2 observations: 2 T: 0 : 0 : 0 1", InputError),
    ],
)
def test_huge_declared_size_raises_without_allocating(text, error, tmp_path):
    path = write_model_file(tmp_path, text)
    tracemalloc.start()
    with pytest.raises(error, match=r"model\.POMDP"):
        mr.read_pomdp(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000


def test_fuzzed_file_yields_valid_model_or_markovrep_error(tmp_path):
    rng = np.random.default_rng(0)
    n_valid = 0
    tokens = re.findall(r"[^\s:]+|:", POMDP_TEXT.replace("# a comment", "O: go 1 0 0 1 .5 .5 T: * : c_ : 2 1"))
    edge_case_tokens = ["-1", "0", "2", "1e308", "9" * 20, "0.5", "inf", "\x00", "٣", "²", "include", "#", "1_0"]
    replacements = [*tokens, *edge_case_tokens]
    for _ in range(2500):
        mutant = list(tokens)
        for index in rng.integers(len(tokens), size=rng.integers(1, 3)):
            mutant[index : index + rng.integers(4)] = rng.choice(replacements, rng.integers(3)).tolist()
        try:
            pomdp = mr.read_pomdp(write_model_file(tmp_path, " ".join(mutant)))
        except mr.MarkovrepError as error:
            assert "model.POMDP" in str(error)  # noqa: PT017
        else:
            pomdp.joint.validate_distributions()
            n_valid += 1
    assert 50 < n_valid < 2000


@pytest.mark.parametrize("seed", range(6))
def test_batched_parsing_matches_entry_by_entry_parsing(seed, tmp_path):
    """Only entries with an uppercase keyword are batched, so the same file in lowercase is parsed entry by entry."""
    rng = np.random.default_rng(seed)
    path = tmp_path / "model.MDP"
    fields = rng.choice(["a", "b", "0", "2", "c", "*"], (700, 3), p=[0.2, 0.2, 0.2, 0.2, 0.19, 0.01])
    lines = [f"R: {' : '.join(row)} {rng.normal()}" for row in fields]
    lines[rng.integers(700)] = "R: a : b 1 2 3"
    reward_tables = []
    for convert_case in (str, str.lower):
        path.write_text("states: a b c actions: a b c\nT: * uniform\n" + convert_case("\n".join(lines)))
        reward_tables.append(mr.read_mdp(path).rewards.tolist())
    assert reward_tables[0] == reward_tables[1]
    lines[400] = ["R: a : d : a 1", "R: a : 3 : a 1", "R: a : a : a nan"][seed % 3]
    path.write_text("states: a b c actions: a b c\nT: * uniform\n" + "\n".join(lines))
    with pytest.raises(mr.InputError, match="line 403"):
        mr.read_mdp(path)
