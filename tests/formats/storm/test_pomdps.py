"""POMDPs in Storm's and PRISM's files."""

import json

import numpy as np
import pytest

import markovrep as mr
from markovrep import InputError
from markovrep.cli import main
from oracles.shared_data import SHARED_DATA_DIRECTORY, requires_shared_data

# The result of a coin toss is unobserved, and a correct guess has reward 1. State 2 lists its choices in reverse order.
COIN_TRA = """# Transitions (POMDP)
5 5 6 4
- - 0 - 0
0 0 1 0.25 1 toss
0 0 2 0.75 1 toss
1 0 3 1 2 heads
1 1 4 1 3 tails
2 0 3 1 2 tails
2 1 4 1 3 heads
"""
COIN_DRN = """@type: POMDP
@reward_models
gain
@model
state 0 {0} init
action toss
1 : 0.25
2 : 0.75
state 1 {1}
action heads [1]
3 : 1
action tails
4 : 1
state 2 [0] {1}
action tails [1]
3 : 1
action heads
4 : 1
state 3 {2} won
state 4 {3}
"""


@pytest.fixture(params=["coin.tra", "coin.drn"])
def coin_path(request, tmp_path):
    (tmp_path / "coin.tra").write_text(COIN_TRA)
    (tmp_path / "coin.trew").write_text("5 5 2\n1 0 3 1\n2 0 3 1\n")
    (tmp_path / "coin.lab").write_text('0="init" 1="won"\n0: 0\n3: 1\n')
    (tmp_path / "coin.drn").write_text(COIN_DRN)
    return tmp_path / request.param


def run_solve(capsys, path, flags):
    assert main(["solve", str(path), "--json", *flags.split()]) == 0
    return json.loads(capsys.readouterr().out)


def test_choices_are_matched_by_name(coin_path):
    controller = mr.solve(mr.read_pomdp(coin_path), horizon=2)
    agent = controller.policy.agent()
    assert (controller.value, agent.reset(0), agent.step(1)) == (0.75, "toss", "tails")
    assert mr.solve(mr.read_mdp(coin_path), horizon=2).value == 1


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--horizon 5", 0.75),
        ("--discount 0.5", 0.375),
        ("--horizon 5 --minimize", 0.25),
        ("--horizon 5 --reach won", 0.75),
        ("--horizon 1 --reach won", 0),
        ("--discount 0.5 --reach won", 0.1875),
        ("--horizon 5 --until won --steps --minimize", 2),
        ("--reach won --fully-observed", 1),
    ],
)
def test_command_line_solves_the_pomdp(flags, expected, coin_path, capsys):
    assert run_solve(capsys, coin_path, flags)["value"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("flags", "message"),
    [("--reach won", "give --horizon or a --discount"), ("--reach init --horizon 2", "an initial state has the label")],
)
def test_unsupported_objective_is_reported(flags, message, coin_path, capsys):
    assert main(["solve", str(coin_path), *flags.split()]) == 1
    assert message in capsys.readouterr().err


def test_exported_tiger_keeps_its_value(tmp_path, capsys):
    mr.export(mr.domains.tiger(), path := tmp_path / "tiger.drn")
    assert run_solve(capsys, path, "--horizon 4")["value"] == pytest.approx(2.72)
    result = run_solve(capsys, path, f"--discount 0.95 -o {tmp_path / 'tiger.mrep'}")
    assert result["value"] == pytest.approx(0.95 * 19.37137)  # the added start state takes one step
    policy = mr.load(tmp_path / "tiger.mrep").policy
    assert mr.evaluate(mr.read_pomdp(path), policy, discount=0.95).value == pytest.approx(result["value"])


@pytest.mark.parametrize("seed", range(4))
def test_controller_takes_only_available_actions(seed):
    rng = np.random.default_rng(seed)
    observations = np.arange(6) % 3
    masks = np.array([[1, 1, 0], [0, 1, 1], [1, 0, 1]], bool)
    rewards = np.where(masks[observations], rng.normal(size=(6, 3)) - 2, -np.inf)
    transitions = rng.dirichlet(np.ones(6), (3, 6))
    pomdp = mr.POMDP.from_arrays(transitions, np.eye(3)[observations], rewards, observed_start=True, discount=0.3)
    controller = mr.solve(pomdp, max_states=200)
    finite_value = mr.solve(pomdp, horizon=6).value
    assert mr.evaluate(pomdp, controller.policy).value == pytest.approx(controller.value)
    assert controller.value == pytest.approx(finite_value, rel=0.011)


def test_prism_counts_may_include_the_initial_line(tmp_path):
    path = tmp_path / "coin.tra"
    path.write_text(COIN_TRA.replace("5 5 6 4", "5 5 7 4"))
    assert mr.read_pomdp(path).n_observations == 4


def test_initial_state_without_observation_line_gets_extra_observation(tmp_path):
    path = tmp_path / "coin.tra"
    path.write_text(COIN_TRA.replace("- - 0 - 0\n", ""))
    assert mr.read_pomdp(path).sensor[0].argmax(1).tolist() == [3, 0, 0, 1, 2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2 0 3 1 2", "2 0 3 1 1", "line 8: an earlier line assigns the successor a different observation"),
        ("2 0 3 1 2", "2 0 3 1 4", "line 8: expected an observation below 4"),
        ("- - 0", "- - 5", "line 3: expected '- - state - observation'"),
        ("3 heads", "3 tails", "state 2 has two choices named 'tails'"),
    ],
)
def test_malformed_prism_pomdp_raises(old, new, message, tmp_path):
    path = tmp_path / "coin.tra"
    path.write_text(COIN_TRA.replace(old, new))
    with pytest.raises(InputError, match=message):
        mr.read_pomdp(path)


@requires_shared_data
def test_maze_value_matches_storm(tmp_path, capsys):
    stormpy = pytest.importorskip("stormpy")
    storm_pomdp = pytest.importorskip("stormpy.pomdp")
    text = (SHARED_DATA_DIRECTORY / "storm" / "maze.drn").read_text()
    text = text.replace("@reward_models\n", "@reward_models\nsteps ")
    path = tmp_path / "maze.drn"
    path.write_text(text.replace("} ", "} [1] "))
    options = stormpy.io.DirectEncodingParserOptions()
    options.build_choice_labeling = True
    model = stormpy.build_model_from_drn(path, options=options)
    (formula,) = stormpy.parse_properties('Rmin=? [F "goal"]')
    expected = storm_pomdp.verify_with_belief_unfolding(model, formula).value
    assert run_solve(capsys, path, "--until goal --minimize --horizon 50")["value"] == pytest.approx(expected)
