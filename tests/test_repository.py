"""The repository's root holds only known entries."""

import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ROOT_ENTRIES = {
    ".ci",
    ".clang-format",
    ".gitattributes",
    ".github",
    ".gitignore",
    ".python-version",
    "CHANGELOG.md",
    "CMakeLists.txt",
    "LICENSE",
    "README.md",
    "bench",
    "cpp",
    "docs",
    "examples",
    "pyproject.toml",
    "python",
    "tests",
    "zensical.toml",
}

pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a Git checkout")


def find_unknown_entries(repository):
    paths = subprocess.check_output(["git", "ls-files", "-z"], cwd=repository, encoding="utf-8").split("\0")[:-1]
    return {path.partition("/")[0] for path in paths} - ROOT_ENTRIES


def test_root_has_no_unknown_entry():
    assert find_unknown_entries(ROOT) == set()


def test_unknown_files_and_directories_are_found(tmp_path):
    for name in ("README.md", "docs/index.md", "b.jsonl", "tmp123/0.parquet"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    for command in (["init", "--quiet"], ["add", "--force", "."]):
        subprocess.run(["git", *command], cwd=tmp_path, check=True)
    assert find_unknown_entries(tmp_path) == {"b.jsonl", "tmp123"}
