"""Tests of `markovrep reproduce`."""

import json
import sys

import pytest

from markovrep.cli import main

SHAPING_KEYS = ["domain", "method", "seeds reaching 95%", "median steps", "final value", "optimum"]
ROBOT_KEYS = ["method", "seed", "successes in training", "success rate, last 5%", "success rate, greedy"]
VALUE_LOSS_KEYS = ["domain", "optimum", "with options", "value loss", "bound"]
OPTION_LEARNING_KEYS = ["setting", "choices", "total reward", "95% within"]


@pytest.mark.parametrize(
    ("name", "size", "n_rows", "expected_keys"),
    [
        ("navigation", "--steps=4000", 6, SHAPING_KEYS),
        ("invariance", "--steps=4000", 2, SHAPING_KEYS),
        ("faults", "--steps=4000", 3, SHAPING_KEYS),
        ("doors", "--steps=4000", 2, SHAPING_KEYS),
        ("constant-rates", "--steps=4000", 5, SHAPING_KEYS),
        ("robot", "--steps=400", 2, ROBOT_KEYS),
        ("option-sets", "--episodes=20", 6, OPTION_LEARNING_KEYS),
        ("learners", "--episodes=20", 10, OPTION_LEARNING_KEYS),
        ("single-task", "--episodes=20", 12, OPTION_LEARNING_KEYS),
        ("multitask", "--episodes=20", 12, OPTION_LEARNING_KEYS),
    ],
)
def test_short_run_prints_table_and_saves_figure(name, size, n_rows, expected_keys, tmp_path, capsys):
    figure_path = tmp_path / "figure.png"
    seeds = "1" if name == "robot" else "2"
    assert main(["reproduce", name, "--seeds", seeds, size, "--json", "-o", str(figure_path)]) == 0
    assert [list(row) for row in json.loads(capsys.readouterr().out)] == [expected_keys] * n_rows
    assert figure_path.read_bytes().startswith(b"\x89PNG")


def test_value_loss_prints_expected_keys(capsys):
    assert main(["reproduce", "value-loss", "--json"]) == 0
    assert list(json.loads(capsys.readouterr().out)[0]) == VALUE_LOSS_KEYS


@pytest.mark.parametrize(
    ("arguments", "message"), [(["--episodes", "3"], "takes seeds and steps"), (["-o", "figure.doc"], "suffix")]
)
def test_invalid_arguments_fail_before_training(arguments, message, capsys):
    assert main(["reproduce", "robot", *arguments]) == 1
    assert message in capsys.readouterr().err


def test_missing_library_error_names_extra(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert main(["reproduce", "robot"]) == 1
    assert "markovrep[torch]" in capsys.readouterr().err
