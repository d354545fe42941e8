"""Tests of the thesis's gridworlds and robot against reference values."""

import pickle

import numpy as np
import pytest

import markovrep as mr
from markovrep.domains import eight_rooms, four_rooms, room_layout, rooms, two_rooms
from markovrep.domains.doors import BLOCK_BY_CELL, get_next_task_states
from markovrep.domains.robot import CONTROLS, Pose


def compute_optimal_value(problem):
    return mr.solve(problem.mdp, discount=problem.discount, tol=1e-9).value


@pytest.mark.parametrize(
    ("create_problem", "n_states", "path_length", "expected_values"),
    [(four_rooms, 68, 11, [0.809306, 0.809145, 0.817073]), (eight_rooms, 144, 26, [0.589186, 0.588519, 0.603465])],
)
def test_ground_values_match_reference(create_problem, n_states, path_length, expected_values):
    assert create_problem().mdp.n_states == n_states
    problems = [create_problem(), create_problem(moves_only=True), create_problem(noise=0)]
    assert [compute_optimal_value(problem) for problem in problems] == pytest.approx(expected_values, abs=1e-6)
    unit_cost_mdp = create_problem(noise=0).mdp.with_rewards(1)
    assert mr.solve(unit_cost_mdp, until="goal", minimize=True).value == pytest.approx(path_length)


@pytest.mark.parametrize(
    ("problem", "blocks", "values"),
    [
        (four_rooms(), "gbry", [0.989011, 0.989011, 0.880328, 0]),
        (eight_rooms(), "gbrypoBG", [0.620834, 0.552611, 0.697480, 0.783589, 0.880328, 0.880328, 0.989011, 0]),
        (eight_rooms(faults=1), "gbrypoBG", [0.697480, 0.620834, 0.783589, 0.880328, 0.989011, 0.880328, 0.989011, 0]),
        (eight_rooms(faults=2), "gbrypoBG", [0.783589, 0.880328, 0.783589, 0.880328, 0.989011, 0.880328, 0.989011, 0]),
    ],
)
def test_potentials_match_reference_after_pickling(problem, blocks, values):
    copy = pickle.loads(pickle.dumps(problem))
    for block, expected in zip(blocks, values, strict=True):
        assert copy.potential[copy.blocks.get_states_by_label(block)] == pytest.approx(expected, abs=1e-6)


def test_two_rooms_values_match_reference():
    problem = two_rooms()
    assert problem.mdp.n_states == 152 * 10
    values = [compute_optimal_value(variant) for variant in (problem.abstract, problem, two_rooms((4, 6)))]
    assert values == pytest.approx([0.618399, 0.581117, 0.717545], abs=1e-6)


def test_robot_accelerates_turns_and_stops_at_wall():
    pose = Pose()
    path = []
    for control in ("accelerate", "accelerate", "accelerate", "left", "wait"):
        pose = pose.apply_control(control)
        path.append((pose.x, pose.y))
    assert np.array(path) == pytest.approx(np.array([(16, 5.8), (16, 5.4), (16, 4.8), *[(15.614327, 4.340373)] * 2]))
    assert pose.speed_level == 0


@pytest.mark.parametrize(
    ("outcome_index", "control_initials", "expected_steps"),
    [
        (0, "lalaalaraaaaaaaaaarllllllaaaaaaaaaaaaaaa", 40),
        (-1, "llaalwaraaaaaaaaaaaaaaaarrrrrrallaaarlaaarlrallrlll", 51),
    ],
    ids=["closed", "open"],
)
def test_robot_completes_task_along_shortest_known_path(outcome_index, control_initials, expected_steps):
    control_by_initial = {name[0]: name for name in CONTROLS}
    pose = Pose()
    task_states = ["W1"]
    for initial in control_initials:
        pose = pose.apply_control(control_by_initial[initial])
        outcomes = get_next_task_states(task_states[-1], BLOCK_BY_CELL[pose.cell], interacts=False)
        task_states.append(outcomes[outcome_index])
    assert task_states.index("accept") == expected_steps


def test_generated_layout_has_expected_size_and_potential():
    problem = rooms(room_layout(2, 3, 4, door=2), goal=5, start=(0, 0))
    assert (len(problem.blocks), problem.mdp.n_states) == (6, 6 * 16 + 7 * 2)
    assert problem.potential[0] == pytest.approx(0.9 / 0.91 * (0.81 / 0.91) ** 2)


@pytest.mark.parametrize(
    ("layout", "arguments", "message"),
    [
        ("aa\na#G", {}, "row 1 of layout has 3 cells"),
        ("aaH", {}, "'G' is not one of the blocks"),
        ("a#G", {"start": (1, 0)}, "not an open cell"),
        ("a#G", {"start": (-1, 0)}, "not an open cell"),
        ("GG", {}, "every cell"),
        ("", {}, "lines of text"),
    ],
)
def test_invalid_layout_raises_input_error(layout, arguments, message):
    with pytest.raises(mr.InputError, match=message):
        rooms(layout, goal="G", **arguments)
