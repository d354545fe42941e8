"""Compressed model files."""

import bz2
import gzip
import lzma

import pytest

import markovrep as mr
from markovrep import InputError
from markovrep.cli import main
from oracles.shared_data import SHARED_DATA_DIRECTORY, requires_shared_data

COMPRESSORS = {".gz": gzip.compress, ".GZ": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
CASSANDRA_TEMPLATE = "discount: 0.5 states: 1 actions: 1 {} T: * identity R: * : * : * : * 3"
MODEL_FILES = [
    {"m.MDP": CASSANDRA_TEMPLATE.format("")},
    {"m.pomdp": CASSANDRA_TEMPLATE.format("observations: 1 O: * uniform")},
    {"m.drn": "@type: MDP\r\n@reward_models\r\nr\r\n@model\r\nstate 0 [3]\r\naction a\r\n0 : 1\r\n"},
    {"m.tra": "2 2\n0 0 1\n1 1 1\n", "m.lab": '0="init"\n1: 0\n', "m1.srew": "2 1\n1 3\n"},
]


@pytest.mark.parametrize("suffix", COMPRESSORS)
@pytest.mark.parametrize("files", MODEL_FILES)
def test_compressed_model_is_read_with_its_sidecar_files(files, suffix, tmp_path):
    for name, text in files.items():
        (tmp_path / (name + suffix)).write_bytes(COMPRESSORS[suffix](text.encode()))
    path = tmp_path / (next(iter(files)) + suffix)
    assert [mr.solve(read(path), discount=0.5).value for read in (mr.read_mdp, mr.read_pomdp)] == pytest.approx([6, 6])
    assert main(["solve", str(path), "--discount", "0.5"]) == main(["export", str(path), str(tmp_path / "m.json")]) == 0


def test_reward_file_and_its_compressed_copy_count_once(tmp_path):
    (tmp_path / "m.tra").write_text("dtmc\n0 0 1\n")
    (tmp_path / "m.srew").write_text("0 3\n")
    (tmp_path / "m.srew.gz").write_bytes(gzip.compress(b"0 5\n"))
    assert mr.read_mdp(tmp_path / "m.tra").rewards.tolist() == [[3]]


def test_compressed_task_files_are_read(tmp_path):
    path = tmp_path / "traces.txt.gz"
    path.write_bytes(gzip.compress(b"1 2\n1 2 0 1\n"))
    assert mr.read_abbadingo(path).words == ((0, 1),)
    path.write_bytes(gzip.compress(b"0\n[1]\n(0,1,'a',ConstantRewardFunction(2))\n"))
    assert mr.read_reward_machine(path).run([{"a"}]) == [2]


def test_writers_compress_by_suffix(tmp_path):
    mr.domains.tiger().write(path := tmp_path / "tiger.POMDP.gz")
    assert gzip.decompress(path.read_bytes()).startswith(b"discount: 0.95")
    machine = mr.DFA([[0]], [True])
    machine.write_dot(path := tmp_path / "machine.dot.xz")
    assert mr.read_dot(path).equivalent(machine)


@pytest.mark.parametrize("suffix", COMPRESSORS)
@pytest.mark.parametrize("corrupt", [lambda data: data[:-9], lambda data: data[:12] + bytes(9) + data[21:], bytes.hex])
def test_corrupt_archive_raises_input_error(suffix, corrupt, tmp_path):
    content = corrupt(COMPRESSORS[suffix](CASSANDRA_TEMPLATE.encode()))
    path = tmp_path / f"m.MDP{suffix}"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(InputError, match="cannot read"):
        mr.read_mdp(path)


@requires_shared_data
@pytest.mark.parametrize(("name", "expected"), [("hallway2", (92, 5, 17)), ("TagAvoid", (870, 5, 30))])
def test_published_compressed_pomdps_have_expected_sizes(name, expected):
    pomdp = mr.read_pomdp(SHARED_DATA_DIRECTORY / "pomdp-large" / f"{name}.pomdp.gz")
    assert (pomdp.n_states, pomdp.n_actions, pomdp.n_observations) == expected
