"""Saved models."""

import json
import re
import zipfile
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest

import markovrep as mr
from oracles.logs import create_cue_log, get_final_actions
from oracles.tables import create_shop_frame

LABELS = ['a,b/c|d:<x> "q"\n', ("pair", 1.5, (None, True)), date(2024, 1, 31), datetime(2024, 1, 31, 5), b"\xff"]
LABELS += [timedelta(days=3), Decimal("1.10"), 2**70, "\ud800", "7", 7]


@pytest.fixture
def model_path(tmp_path):
    mr.learn(create_cue_log(100)).save(tmp_path / "model.mrep")
    return tmp_path / "model.mrep"


def trace_policy(policy, observations):
    """Return the action and the memory at each step of a fixed random history."""
    rng = np.random.default_rng(0)
    agent = policy.agent()
    agent.reset(observations[0])
    return [(agent.step(observations[rng.integers(len(observations))], rng.normal()), agent.memory) for _ in range(99)]


@pytest.mark.parametrize("settings", [{}, {"method": "language", "reads_rewards": True}, {"discount": 0.9}])
def test_saved_model_round_trips(settings, tmp_path):
    rng = np.random.default_rng(0)
    steps = []
    for _ in range(99):
        pairs = rng.integers(len(LABELS), size=(4, 2))
        steps.append(
            [(LABELS[observation], LABELS[action], float(action == observation)) for observation, action in pairs]
        )
    result = mr.learn(mr.Episodes.from_steps(steps), **settings)
    result.save(tmp_path / "first")
    loaded = mr.load(tmp_path / "first")
    assert trace_policy(loaded.policy, [*LABELS, "new"]) == trace_policy(result.policy, [*LABELS, "new"])
    assert (loaded.summary(), loaded.value, loaded.states) == (result.summary(), result.value, result.states)
    loaded.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_loaded_policy_bins_numeric_observations(tmp_path):
    rng = np.random.default_rng(0)
    observations = rng.normal(size=(400, 1))
    actions = rng.integers(2, size=(400, 1))
    episodes = mr.Episodes.from_arrays(observations, actions, actions == (observations > 0), bins=4)
    mr.learn(episodes).save(tmp_path / "m")
    agent = mr.load(tmp_path / "m").policy.agent()
    assert [agent.reset(-9.5), agent.reset(9.5)] == [0, 1]


def test_format_version_1_loads():
    result = mr.load(Path(__file__).parent / "version-1.mrep")
    assert get_final_actions(result.policy) == [0, 1]
    assert (result.log.n_episodes, result.value.beats_log) == (100, True)


def test_truncated_file_raises(model_path):
    content = model_path.read_bytes()
    for size in range(0, len(content), 13):
        model_path.write_bytes(content[:size])
        with pytest.raises(mr.InputError, match=r"model\.mrep is truncated"):
            mr.load(model_path)


def test_corrupted_byte_raises_or_leaves_states_unchanged(model_path):
    content = model_path.read_bytes()
    expected = mr.load(model_path).states
    for position in range(0, len(content), 3):
        model_path.write_bytes(content[:position] + bytes([content[position] ^ 0x55]) + content[position + 1 :])
        try:
            states = mr.load(model_path).states
        except mr.MarkovrepError:
            continue
        assert states == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "upgrade markovrep"),
        ({"format": "other"}, "its format is 'other'"),
        ({"n_states": 10**12}, "it has actions for"),
        ({"value": {"mean": "high"}}, "expected float"),
        ({"actions": {"labels": [], "bins": [], "columns": []}}, "out of range"),
        ({"reward_bins": {"edges": [1, 0], "precision": 4}}, "increasing edges"),
        ({"reward_bins": {"edges": [0], "precision": 99}}, "increasing edges"),
        ({"edges.targets": b"\x7f" * 8}, "out of range"),
        ({"schedule.offsets": b""}, "not a valid"),
    ],
)
def test_invalid_content_raises(model_path, change, message):
    with zipfile.ZipFile(model_path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    if change.keys() <= members.keys():
        members |= change
    else:
        members["model.json"] = json.dumps(json.loads(members["model.json"]) | change)
    with zipfile.ZipFile(model_path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    with pytest.raises(mr.MarkovrepError, match=message):
        mr.load(model_path)


def test_failed_save_preserves_existing_file(model_path):
    before = model_path.read_bytes()
    with pytest.raises(mr.InputError, match="cannot save the label"):
        mr.learn(mr.Episodes.from_steps([[(frozenset("a"), 0, 1.0)]])).save(model_path)
    assert model_path.read_bytes() == before
    assert list(model_path.parent.iterdir()) == [model_path]


def test_loaded_model_raises_when_training_data_is_required(model_path):
    with pytest.raises(mr.InputError, match="does not hold its log"):
        _ = mr.load(model_path).likelihood


@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (2, 1), (3, 2)])
@pytest.mark.parametrize("reward_scale", [0, 1, 1e100])
def test_minimal_dataset_saves_only_finite_numbers(shape, reward_scale, tmp_path):
    rewards = reward_scale * np.random.default_rng(0).uniform(-1, 1, shape)
    result = mr.learn(mr.Episodes.from_arrays(None, np.zeros(shape, int), rewards), effort=0.01)
    result.save(tmp_path / "model.mrep")
    assert mr.load(tmp_path / "model.mrep").value == result.value


@pytest.mark.parametrize("number", ["NaN", "Infinity", "1" + "0" * 400])
def test_non_finite_number_raises(number, tmp_path):
    with (
        zipfile.ZipFile(Path(__file__).with_name("version-1.mrep")) as old,
        zipfile.ZipFile(tmp_path / "m", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, re.sub(rb'(?<="lower": )[^,]*', number.encode(), old.read(name)))
    with pytest.raises(mr.InputError, match="not a valid markovrep model"):
        mr.load(tmp_path / "m")


@pytest.mark.parametrize(
    ("name", "columns"), [("version-1-binned.mrep", ()), ("version-2.mrep", ("page", "cart", "age"))]
)
def test_each_format_version_keeps_bins_and_recognizes_its_training_log(name, columns, tmp_path):
    episodes = mr.read_episodes(create_shop_frame(), observation=["page", "cart", "age"], bins=2)
    mr.load(Path(__file__).with_name(name)).save(tmp_path / "copy.mrep")
    result = mr.load(tmp_path / "copy.mrep")
    agent = result.policy.agent()
    assert result.automaton.observations.columns == columns
    assert [agent.reset((1, 0, 20.5)), agent.reset((0, 1, 80)), agent.has_left_data] == [1, 0, False]
    assert mr.evaluate_offline(result.policy, episodes) == mr.evaluate_offline(mr.learn(episodes).policy, episodes)


def test_version_1_orders_a_mapping_by_key():
    policy = mr.load(Path(__file__).with_name("version-1-binned.mrep")).policy
    assert policy.start({"c": 20.5, "a": 1, "b": 0}) == policy.start((1, 0, 20.5))


def test_controller_format_version_2_loads():
    controller = mr.load(Path(__file__).with_name("controller-2.mrep"))
    assert mr.evaluate(mr.domains.tiger(), controller.policy).value == pytest.approx(controller.value, abs=0.1)
