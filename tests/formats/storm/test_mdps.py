"""Storm's and PRISM's files, read in Python and solved on the command line."""

import csv
import json

import pytest

import markovrep as mr
from markovrep import InputError, LimitError
from markovrep.cli import main
from oracles.shared_data import SHARED_DATA_DIRECTORY, requires_shared_data

STORM_FILES = {
    "m.tra": "mdp\n0 0 0 0.5\n0 0 1 0.5\n0 1 1 1\n1 0 1 1\n",
    "m.lab": "#DECLARATION\ninit done\n#END\n0 init\n1 done\n",
    "m.trans.rew": "0 0 0 1\n0 0 1 1\n0 1 1 3\n",
}
PRISM_FILES = {
    "m.tra": "# Transitions\n2 3 4\n0 0 0 1/2 toss\n0 0 1 1/2 toss\n0 1 1 1 =pay\n1 0 1 1\n",
    "m.lab": '# Labels\n0="init" 1="deadlock" 2="done"\n0: 0\n1: 2\n',
    "m.srew": "# State rewards\n2 1\n0 1\n",
    "m.trew": "2 3 1\n0 1 1 2\n",
}
DRN_FILES = {
    "m.drn": "// a comment\n@type: MDP\n@value_type: rational\n@parameters\n\n@reward_models\n \n"
    "@nr_states\n2\n@nr_choices\n3\n"
    "@model\nstate 0 [1] init\n//[x=0]\n\taction toss [0]\n\t\t0 : 1/2\n\t\t1 : 0.5\n\taction 1 [2]\n\t\t1 : 1\n"
    'state 1 [0] done "all over"\n\taction __NOLABEL__ [0]\n\t\t1 : 1\n'
}


def write_model_files(directory, files, transform=str):
    """Write each of `files` after applying `transform` to its text, and return the path of the first."""
    for name, text in files.items():
        (directory / name).write_bytes(transform(text).encode())
    return directory / next(iter(files))


@requires_shared_data
@pytest.mark.parametrize(
    ("name", "sizes", "objective", "value"),
    [
        *[
            ("storm/two_dice.tra", (169, 254, 436), objective, value)
            for objective, value in [
                ({"reach": "two", "minimize": True}, 1 / 36),
                ({"reach": "seven"}, 1 / 6),
                ({"until": "done"}, 22 / 3),
                ({"until": "done", "minimize": True}, 22 / 3),
                ({"reach": "done", "horizon": 6}, 0.5625),
            ]
        ],
        ("storm/maze.drn", (15, 54, 66), {"until": "goal", "minimize": True}, 79 / 13),
        ("prism/robot.prism.tra", (6, 10, 16), {"reach": "goal1"}, 0.5),
        ("prism/robot.prism.tra", (6, 10, 16), {"reach": "goal2"}, 1),
        ("prism/robot.prism.tra", (6, 10, 16), {"until": "goal2", "minimize": True}, 19 / 15),
    ],
)
def test_published_models_have_expected_sizes_and_values(name, sizes, objective, value):
    mdp = mr.read_mdp(SHARED_DATA_DIRECTORY / name)
    assert (mdp.n_states, mdp.available.sum(), len(mdp.successors)) == sizes
    if "maze" in name:
        mdp = mdp.with_rewards(1)
    assert mr.solve(mdp, **objective).value == pytest.approx(value, abs=1e-12)


@pytest.mark.parametrize("files", [STORM_FILES, PRISM_FILES, DRN_FILES])
@pytest.mark.parametrize(
    "transform",
    [
        str,
        lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n"),
        lambda text: text.replace(" ", "\t").replace("mdp", "MDP").rstrip(),
        lambda text: text.replace(" ", "   "),
        lambda text: text.replace(" ", "  \t"),
        lambda text: text.replace(" ", "\t  "),
    ],
)
def test_formats_accept_bom_crlf_and_whitespace_variants(files, transform, tmp_path):
    mdp = mr.read_mdp(write_model_files(tmp_path, files, transform))
    minimum = mr.solve(mdp, until="done", minimize=True)
    maximum = mr.solve(mdp, until="done", minimize=False)
    assert (minimum.value, maximum.value) == pytest.approx((2, 3))
    assert minimum.action_of(0) == (0 if files is STORM_FILES else "toss")


@pytest.mark.parametrize("header", ["dtmc", "2 3"])
def test_dtmc_rows_are_read_in_any_order(header, tmp_path):
    mdp = mr.read_mdp(write_model_files(tmp_path, {"chain.tra": f"{header}\n1 1 1\n0 1 0.25\n0 0 0.75"}))
    assert mr.solve(mdp.with_rewards(1), until=[1]).value == pytest.approx(4)


def test_multiple_reward_structures_require_explicit_selection(tmp_path):
    path = write_model_files(tmp_path, PRISM_FILES | {"m2.tra": "", "m2.srew": "another model's", "more.srew": ""})
    assert mr.read_mdp(path).rewards[0].tolist() == [1, 3]
    write_model_files(tmp_path, {"m1.srew": "2 1\n0 7"})
    with pytest.raises(InputError, match=r"several reward structures.*m1\.srew"):
        mr.read_mdp(path)
    assert mr.read_mdp(path, rewards=tmp_path / "m1.srew").rewards[0].tolist() == [7, 7]
    path = write_model_files(
        tmp_path, DRN_FILES, lambda text: text.replace("\n \n", "\ntime cost\n").replace("]", ", 5]")
    )
    with pytest.raises(InputError, match=r"reward models \['time', 'cost'\]"):
        mr.read_mdp(path)
    assert mr.read_mdp(path, rewards="cost").rewards[0].tolist() == [10, 10]
    path = write_model_files(tmp_path, DRN_FILES, lambda text: text.replace("\n \n", "\ntime  \n").replace("]", ", 5]"))
    assert [mr.read_mdp(path, rewards=name).rewards[0, 0] for name in ("time", "")] == [1, 10]


@pytest.mark.parametrize(
    ("files", "name", "old", "new", "message"),
    [
        (STORM_FILES, "m.tra", "mdp", "ctmc", "line 1: expected Storm's"),
        (STORM_FILES, "m.tra", "0 0 1 0.5", "0 0 1 0.4", "line 2: the transitions of state 0, action 0 sum to 0.9"),
        (STORM_FILES, "m.tra", "0 0 1 0.5", "0 0 1 0,5", "line 3: the probability"),
        (STORM_FILES, "m.tra", "0 0 1 0.5", "0 0 1 -0.5", "line 3: a probability cannot be negative"),
        (STORM_FILES, "m.tra", "0 1 1 1", "0 1 1", "line 4: expected 'state choice successor probability'"),
        (STORM_FILES, "m.tra", "0 1 1 1", "0 x 1 1", "line 4: expected"),
        (STORM_FILES, "m.tra", STORM_FILES["m.tra"], "", "line 1: expected Storm's"),
        (STORM_FILES, "m.tra", STORM_FILES["m.tra"], "mdp", "line 1: the model has no transitions"),
        (STORM_FILES, "m.lab", "1 done", "1 dome", "line 5: the label 'dome' is not declared"),
        (STORM_FILES, "m.lab", "1 done", "2 done", "line 5: expected a state below 2"),
        (STORM_FILES, "m.lab", "#END", "", "line 1: #DECLARATION has no #END"),
        (STORM_FILES, "m.trans.rew", "0 1 1 3", "0 1 0 3", "line 3: the model has no such transition"),
        (STORM_FILES, "m.trans.rew", "0 1 1 3", "0 0 1 3", "line 3: an earlier line already defines this reward"),
        (STORM_FILES, "m.trans.rew", "0 1 1 3", "0 1 1 nan", "line 3: the reward must be"),
        (PRISM_FILES, "m.tra", "2 3 4", "2 3 5", "line 2: the header declares 5 transitions"),
        (PRISM_FILES, "m.tra", "2 3 4", "2 4 4", "line 2: the header declares 4 choices"),
        (PRISM_FILES, "m.tra", "Transitions", "Transitions (CTMC)", "line 1: .*got 'CTMC'; export its embedded"),
        (PRISM_FILES, "m.tra", "Transitions", "Transitions (IMDP)", "line 1: the model type must be"),
        (PRISM_FILES, "m.tra", "Transitions", "Transitions (POMDP)", "line 1: the comment declares the type POMDP"),
        (PRISM_FILES, "m.tra", "1 0 1 1\n", "1 0 1 1 0 stay\n", "line 6: the row has too many numbers"),
        (STORM_FILES, "m.tra", "mdp", "dtmc", "line 2: the row has too many numbers for the model type DTMC"),
        (STORM_FILES, "m.trans.rew", "0 1 1 3", "0 1 1 3 4", "line 3: the row has too many numbers"),
        (DRN_FILES, "m.drn", "[1] init", "init [1]", "line 13: the observation and the rewards must precede"),
        (DRN_FILES, "m.drn", "[1] init", "[1] init {0}", "line 13: the observation and the rewards must precede"),
        (DRN_FILES, "m.drn", "[1] init", "{0} [1] init", "line 13: a model with observations requires @type: POMDP"),
        (DRN_FILES, "m.drn", "MDP", "POMDP", "line 13: expected the state's observation"),
        (DRN_FILES, "m.drn", "MDP", "DTMC", "line 18: a state of a DTMC has one action"),
        (PRISM_FILES, "m.tra", "1 1/2", "1 1/0", "line 4: the probability"),
        (PRISM_FILES, "m.lab", "1: 2", "1: 3", "line 4: the label '3' is not declared"),
        (PRISM_FILES, "m.srew", "2 1\n", "", "line 2: expected a line of counts"),
        (DRN_FILES, "m.drn", "MDP", "CTMC", "line 2: @type must be"),
        (DRN_FILES, "m.drn", "@parameters\n", "@parameters\np", "line 5: a model with parameters"),
        (DRN_FILES, "m.drn", "@nr_states\n2", "@nr_states\n3", "line 9: @nr_states is '3', but the file has 2"),
        (DRN_FILES, "m.drn", "@model\n", "", "line 12: expected one of"),
        (DRN_FILES, "m.drn", "state 1", "state 5", "line 20: states must be listed in order"),
        (DRN_FILES, "m.drn", "1 : 0.5", "2 : 0.5", "line 17: expected 'successor : probability'"),
        (DRN_FILES, "m.drn", "1 : 0.5", "1 : 0.6", "line 16: the transitions of state 0, action 'toss' sum to 1.1"),
        (DRN_FILES, "m.drn", "[2]", "[2, 3]", "line 18: expected 1 reward"),
        (DRN_FILES, "m.drn", "[2]\n\t\t1 : 1", "[2]", "line 18: the action has no transition"),
    ],
)
def test_malformed_file_raises_with_line_number(files, name, old, new, message, tmp_path):
    with pytest.raises(InputError, match=f"{name}, .*{message}"):
        mr.read_mdp(write_model_files(tmp_path, files | {name: files[name].replace(old, new)}))


def test_huge_choice_index_raises_before_allocating(tmp_path):
    with pytest.raises(LimitError, match="1,000,000,001 choices"):
        mr.read_mdp(write_model_files(tmp_path, {"m.tra": "mdp\n0 1000000000 0 1"}))


@pytest.mark.parametrize("text", ["mdp\n0 0 2000000000 1", "1000000000000 1 1\n0 0 0 1"])
def test_huge_state_count_raises_before_allocating(text, tmp_path):
    with pytest.raises(LimitError, match="number the states consecutively"):
        mr.read_mdp(write_model_files(tmp_path, {"m.tra": text}))


@pytest.mark.parametrize(
    "files",
    [
        {"m.tra": "2 1 1\n0 0 1 1 go\n"},
        {"m.tra": "# Transitions (DTMC)\n2 1\n0 1 1\n"},
        {"m.tra": "mdp\n0 0 1 1\n"},
        {"m.drn": "@type: MDP\n@model\nstate 0 init\naction go\n1 : 1\nstate 1\n"},
    ],
)
def test_state_without_transitions_is_terminal(files, tmp_path):
    mdp = mr.read_mdp(write_model_files(tmp_path, files))
    assert mdp.terminal.tolist() == [False, True]
    assert mr.solve(mdp.with_rewards(1), discount=1).value == pytest.approx(1)


def test_deadlock_keeps_its_state_reward(tmp_path):
    path = write_model_files(tmp_path, {"m.tra": "2 1 1\n0 0 1 1\n", "m.srew": "2 1\n1 5\n"})
    assert mr.solve(mr.read_mdp(path), horizon=3).value == 10


def test_one_based_states_require_init_label(tmp_path):
    path = write_model_files(tmp_path, {"m.tra": "dtmc\n1 2 1\n2 2 1\n"})
    with pytest.raises(InputError, match="number the states from 0"):
        mr.read_mdp(path)
    write_model_files(tmp_path, {"m.lab": "#DECLARATION\ninit\n#END\n1 init\n"})
    assert mr.read_mdp(path).initial.tolist() == [0, 1, 0]


def test_quoted_drn_label_may_contain_brackets(tmp_path):
    path = write_model_files(tmp_path, DRN_FILES, lambda text: text.replace("all over", "x[0] = 1"))
    assert list(mr.read_mdp(path).labels) == ["init", "done", "x[0] = 1"]


def test_solve_command_reports_expected_values(tmp_path, capsys):
    path = str(write_model_files(tmp_path, PRISM_FILES))
    output_path = tmp_path / "policy.csv"
    assert main(["solve", path, "--until", "done", "-o", str(output_path)]) == 0
    assert "The greatest expected reward until done is 3 from the start" in capsys.readouterr().out
    assert list(csv.reader(output_path.read_text().splitlines()))[1] == ["0", "3.0", "1", "'=pay"]
    for flags, value in [
        ("--until done --minimize --steps", 1),
        ("--reach done --horizon 2 --minimize", 0.75),
        ("--discount 0.5 --minimize --method lp", 4 / 3),
        ("--until deadlock", None),
    ]:
        assert main(["solve", path, "--json", *flags.split()]) == 0
        assert json.loads(capsys.readouterr().out)["value"] == pytest.approx(value)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("m.drn", "Its labels are init, done, all over"),
        ("m.drn --reach goal", "no label 'goal'"),
        ("m.tra --discount 0.5", "every reward is 0"),
        ("m.drn --discount 0.5 -o m.drn", "is both"),
        ("missing.tra --discount 0.5", "cannot read missing.tra"),
        ("m.txt --discount 0.5", "expected a .tra"),
    ],
)
def test_solve_command_reports_invalid_input(flags, message, tmp_path, capsys, monkeypatch):
    write_model_files(tmp_path, DRN_FILES | {"m.tra": STORM_FILES["m.tra"]})
    monkeypatch.chdir(tmp_path)
    assert main(["solve", *flags.split()]) == 1
    assert message in capsys.readouterr().err
