"""The keys of saved files, exports and `--json` output. Renaming a field in the code must not change them."""

import json
import zipfile
from pathlib import Path

import pytest

import markovrep as mr
from markovrep.cli import main
from oracles.logs import create_cue_log
from oracles.tables import create_shop_frame


def join_keys(prefix, keys):
    return {f"{prefix}.{key}" for key in keys.split()}


ARCHIVE_MEMBERS = {
    "model.json",
    "layers",
    "memories",
    *join_keys("edges", "sources actions rewards observations targets visits"),
    *join_keys("schedule", "offsets last_steps actions"),
}
HEADER_KEYS = {
    "format",
    "version",
    "n_states",
    *join_keys("observations", "labels columns"),
    *join_keys("actions", "labels bins columns"),
    *join_keys("objective", "horizon discount"),
}
RESULT_KEYS = {
    "method",
    *join_keys("log", "n_episodes n_steps shortest longest n_terminated n_observations n_actions n_rewards"),
    *join_keys("log", "lowest_reward highest_reward mean_return"),
    *join_keys("value", "mean lower upper thin_share unknown_share contradicted has_drift assumed_lag"),
    *join_keys("value.logged", "mean lower upper"),
    *join_keys("value.memoryless", "mean lower upper"),
    *join_keys("value.gain", "mean lower upper"),
    *join_keys("value.thin", "history action share n_logged"),
    *join_keys("states", "number histories observations visits actions"),
    *join_keys("states.predictions", "action n_logged reward observations termination"),
}
PRINTED_RESULT_KEYS = RESULT_KEYS | {"horizon", "discount", "n_states", "uses_memory", "value.beats_log", "findings"}
PRINTED_CONTROLLER_KEYS = {"value", "error_bound", "horizon", "discount", "n_states"}


def collect_keys(value, path=()):
    """Return the dotted path of each key whose value contains no further key. List indices are omitted."""
    if isinstance(value, dict):
        keys = set()
        for key, item in value.items():
            keys |= collect_keys(item, (*path, key)) or {".".join((*path, key))}
        return keys
    if isinstance(value, list):
        return {leaf for item in value for leaf in collect_keys(item, path)}
    return set()


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    episodes = create_cue_log(12)  # small enough that `value.thin` has entries
    episodes.write(directory / "log.csv")
    mr.learn(episodes).save(directory / "model.mrep")
    mr.domains.tiger().write(directory / "tiger.pomdp")
    mr.solve(mr.domains.tiger(), horizon=2).save(directory / "controller.mrep")
    return directory


def test_saved_model_has_expected_keys(tmp_path):
    episodes = mr.read_episodes(create_shop_frame(), observation=["page", "cart", "age"], bins=2)
    mr.learn(episodes[:20], method="language", reads_rewards=True).save(tmp_path / "model.mrep")
    members = read_members(tmp_path / "model.mrep")
    bin_keys = join_keys("observations.bins", "edges precision") | join_keys("reward_bins", "edges precision")
    assert members.keys() == ARCHIVE_MEMBERS
    assert collect_keys(json.loads(members["model.json"])) == HEADER_KEYS | RESULT_KEYS | bin_keys | {"notes"}


def test_saved_controller_has_expected_keys(input_directory):
    members = read_members(input_directory / "controller.mrep")
    expected = HEADER_KEYS | {"observations.bins", "reward_bins", "value", "upper_bound"}
    assert members.keys() == ARCHIVE_MEMBERS
    assert collect_keys(json.loads(members["model.json"])) == expected


@pytest.mark.parametrize("name", ["version-2.mrep", "controller-2.mrep"])
def test_saving_a_loaded_file_reproduces_its_members(name, tmp_path):
    original = Path(__file__).with_name(name)
    mr.load(original).save(tmp_path / name)
    assert list(read_members(tmp_path / name).items()) == list(read_members(original).items())


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("learn log.csv", PRINTED_RESULT_KEYS),
        ("show model.mrep", PRINTED_RESULT_KEYS),
        ("demo --episodes 12", PRINTED_RESULT_KEYS | join_keys("truth", "policy optimum log")),
        ("show controller.mrep", PRINTED_CONTROLLER_KEYS | {"upper_bound"}),
        ("solve tiger.pomdp --horizon 2", PRINTED_CONTROLLER_KEYS | {"upper_bound"}),
        ("solve tiger.pomdp --horizon 2 --minimize", PRINTED_CONTROLLER_KEYS | {"lower_bound"}),
        ("solve tiger.pomdp --fully-observed", {"value", "error_bound", "method", "n_states", "values", "policy"}),
    ],
)
def test_json_output_has_expected_keys(command, expected, input_directory, monkeypatch, capsys):
    monkeypatch.chdir(input_directory)
    assert main([*command.split(), "--json"]) == 0
    assert collect_keys(json.loads(capsys.readouterr().out)) == expected


def test_exported_pomdp_has_expected_keys(tmp_path):
    mr.export(mr.domains.tiger(), tmp_path / "tiger.json")
    expected = {"version", "kind", "states", "actions", "observations", "horizon", "discount"}
    expected |= join_keys("outcomes", "row_offsets probabilities targets observations rewards")
    assert collect_keys(json.loads((tmp_path / "tiger.json").read_text(encoding="utf-8"))) == expected
