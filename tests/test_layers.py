"""Checks of the layers contract in pyproject.toml that `lint-imports` does not make."""

import ast
import re
import tomllib
from importlib.util import resolve_name
from pathlib import Path

import markovrep

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "python" / "markovrep"
PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
CONTRACTS = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["importlinter"]["contracts"]
LAYERS = [set(layer.split(" | ")) for layer in reversed(CONTRACTS[0]["layers"])]
LAYER_INDEX = {package_name: index for index, layer in enumerate(LAYERS) for package_name in layer}


def is_import_allowed(importer, imported):
    return imported == importer or LAYER_INDEX[imported] < LAYER_INDEX[importer]


def find_eager_imports(node, package):
    """Yield the absolute name of each import that is outside every function. `package` resolves relative imports."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import):
            yield from (alias.name for alias in child.names)
        elif isinstance(child, ast.ImportFrom):
            module = resolve_name("." * child.level + (child.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in child.names)
        elif not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            yield from find_eager_imports(child, package)


def test_upward_imports_are_inside_functions():
    paths = list(PACKAGE.glob("*/**/*.py"))
    assert paths
    for path in paths:
        package_parts = path.parent.relative_to(PACKAGE.parent).parts
        for name in find_eager_imports(ast.parse(path.read_text(encoding="utf-8")), ".".join(package_parts)):
            match name.split("."):
                case ["markovrep", package_name, *_] if package_name in LAYER_INDEX:
                    assert is_import_allowed(package_parts[1], package_name), f"{path} imports {name}"


def test_each_public_name_loads():
    assert len(markovrep.__all__) > 50
    assert all(getattr(markovrep, name) is not None for name in markovrep.__all__)


def test_cpp_core_follows_layers_and_excludes_pybind11():
    core_directory = ROOT / "cpp" / "markovrep"
    paths = list(core_directory.rglob("*.[ch]pp"))
    assert paths
    for path in paths:
        package_name = path.relative_to(core_directory).parts[0]
        text = path.read_text(encoding="utf-8")
        assert "pybind11" not in text
        for included_package in re.findall(r'#include "markovrep/(\w+)/', text):
            assert is_import_allowed(package_name, included_package), path


def test_architecture_page_lists_the_contract_layers():
    rows = re.findall(r"^\| \d+ \| (.*?) \|", PAGE, re.MULTILINE)
    assert [set(re.findall(r"\w+", row)) for row in rows] == LAYERS


def test_architecture_page_names_only_existing_files():
    names = re.findall(r"`((?:\w+/)+\w+\.py)`", PAGE)
    assert names
    assert [name for name in names if not (PACKAGE / name).exists() and not (ROOT / name).exists()] == []
