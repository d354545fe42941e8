"""Every function and test that docs/papers.md names exists."""

import ast
import pkgutil
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "papers.md").read_text(encoding="utf-8")


def find_cited_names(prefix):
    names = sorted(set(re.findall(f"`({re.escape(prefix)}[^`]*)`", PAGE)))
    assert names
    return names


@pytest.mark.parametrize("name", find_cited_names("markovrep."))
def test_cited_name_resolves(name):
    assert pkgutil.resolve_name(name) is not None


@pytest.mark.parametrize("name", find_cited_names("tests/"))
def test_cited_test_exists(name):
    path, test_name = name.split("::")
    module = ast.parse((ROOT / path).read_text(encoding="utf-8"))
    assert test_name.startswith("test_")
    assert test_name in {node.name for node in module.body if isinstance(node, ast.FunctionDef)}
