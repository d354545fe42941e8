import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import markovrep as mr
from markovrep import domains
from markovrep.cli import main
from oracles.pomdps import create_random_dense_pomdp
from oracles.reference_rdps import parametrize_seeds
from oracles.shared_data import SHARED_DATA_DIRECTORY, requires_shared_data


@parametrize_seeds(30)
def test_finite_horizon_value_matches_history_enumeration(seed):
    dense = create_random_dense_pomdp(seed)
    controller = mr.solve(dense.to_pomdp(), horizon=4, discount=0.9)
    expected = dense.compute_optimal_value(4, 0.9)
    policy_value = dense.compute_policy_value(controller.policy, 4, 0.9)
    assert (controller.value, controller.upper_bound, policy_value) == pytest.approx([expected] * 3)
    assert mr.evaluate(dense.to_pomdp(), controller.policy, horizon=4, discount=0.9).value == pytest.approx(expected)


@pytest.mark.parametrize("options", [{}, {"max_states": 1}, {"gap": 0, "max_states": 40}])
@parametrize_seeds(30)
def test_controller_value_is_exact_and_upper_bound_is_valid(options, seed):
    dense = create_random_dense_pomdp(seed)
    pomdp = dense.to_pomdp(discount=0.5)
    controller = mr.solve(pomdp, **options)
    assert controller.value == pytest.approx(dense.compute_policy_value(controller.policy, 45, 0.5), abs=1e-10)
    assert mr.evaluate(pomdp, controller.policy).value == pytest.approx(controller.value, abs=1e-10)
    # Rewards are nonnegative, so the 7-step optimum followed by the minimum reward is a lower bound on the optimum.
    min_reward = (dense.reward_distributions @ [0, 0.5, 1]).min()
    assert controller.upper_bound >= mr.solve(pomdp, horizon=7).value + min_reward * 0.5**6 - 1e-12
    assert options or controller.error_bound <= 0.01 * controller.upper_bound


def test_tiger_controller_opens_door_at_observation_difference_of_two():
    controller = mr.solve(domains.tiger())
    assert (controller.policy.automaton.n_states, controller.value) == (5, pytest.approx(19.37137, abs=1e-5))
    agent = controller.policy.agent()
    observations = ["hear-left", "hear-right", "hear-left", "hear-left"]
    assert [agent.reset(), *map(agent.step, observations)] == ["listen"] * 4 + ["open-right"]


def test_gap_converges_at_discount_near_one():
    controller = mr.solve(domains.tiger(discount=0.999))
    assert controller.error_bound <= 0.01 * controller.upper_bound


def test_underflowing_outcomes_are_dropped():
    pomdp = mr.POMDP.from_arrays([[[1, 1e-200], [1, 0]]], [[1, 0], [1, 1e-200]], [[1], [0]], 0, discount=0.9)
    assert mr.solve(pomdp).value == pytest.approx(10)


def test_pomdp_with_unavailable_actions_is_solved_exactly():
    def list_outcomes(door, action):
        return [(1, 1 - door, door)] if action == door else []

    assert mr.solve(mr.POMDP.explore(0, list_outcomes, int, [0, 1], discount=0.5)).value == pytest.approx(2 / 3)


@requires_shared_data
@pytest.mark.parametrize(
    "name", ["tiger.95", "cheese.95", "4x3.95", "4x4.95", "shuttle.95", "paint.95", "network", "mini-hall2", "tmaze5"]
)
def test_benchmark_pomdps_are_solved_to_one_percent_gap(name):
    pomdp = mr.read_pomdp(SHARED_DATA_DIRECTORY / "pomdp" / f"{name}.POMDP")
    controller = mr.solve(pomdp)
    assert controller.error_bound <= 0.01 * controller.upper_bound
    assert mr.evaluate(pomdp, controller.policy).value == pytest.approx(controller.value)


def test_cli_saved_controller_keeps_its_value(tmp_path, capsys):
    tiger = domains.tiger()
    path = tmp_path / "tiger.pomdp"
    tiger.write(path)
    archive_path = tmp_path / "tiger.mrep"
    assert main(["solve", str(path), "-o", str(archive_path)]) == main(["show", str(archive_path)]) == 0
    output = capsys.readouterr().out
    assert output.count("The controller has 5 states. Its expected return at discount 0.95 is 19.37137") == 2
    loaded = mr.load(archive_path)
    assert mr.evaluate(tiger, loaded.policy).value == pytest.approx(loaded.value)
    assert main(["solve", str(path), "--horizon", "3", "--discount", "1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["value"] == pytest.approx(2.72)
    assert main(["solve", str(path), "--reach", "left"]) == 1


def test_version_1_controller_archive_loads():
    loaded = mr.load(Path(__file__).parents[2] / "formats" / "archive" / "controller-1.mrep")
    assert mr.evaluate(domains.tiger(), loaded.policy).value == pytest.approx(loaded.value)
    assert loaded.value == pytest.approx(19.37137)


def test_example_script_learns_optimal_pomdp_policy_from_episodes(tmp_path, monkeypatch, capsys):
    path = tmp_path / "tiger.POMDP"
    domains.tiger().write(path)
    monkeypatch.setattr(sys, "argv", ["", str(path), "--horizon", "3", "--episodes", "10", "20000"])
    runpy.run_path(str(Path(__file__).parents[3] / "examples" / "learn_a_pomdp.py"), run_name="__main__")
    small_sample_row, large_sample_row = np.loadtxt(capsys.readouterr().out.splitlines()[-2:])
    assert small_sample_row[1] < large_sample_row[1] == pytest.approx(large_sample_row[2]) == 2.72
