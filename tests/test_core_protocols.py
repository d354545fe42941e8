"""mypy compares the Python classes with `_core_protocols.pyi`; these tests compare that stub with the bindings."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
STUB = ast.parse((ROOT / "python" / "markovrep" / "_core_protocols.pyi").read_text(encoding="utf-8"))
BINDINGS = "\n".join(path.read_text(encoding="utf-8") for path in (ROOT / "cpp" / "bindings").rglob("*.[ch]pp"))
ATTRIBUTE_READ = re.compile(r'(?=(?:(?<!module)\.attr\(|\bsize\(|(?:field<\w+>|hasattr|getattr)\([^,]+,\s*)"(\w+)")')
STANDARD_LIBRARY_ATTRIBUTES = {"deepcopy"}


def test_protocols_declare_exactly_the_attributes_that_bindings_read():
    declared = {node.name for node in ast.walk(STUB) if isinstance(node, ast.FunctionDef)}
    assert declared == set(ATTRIBUTE_READ.findall(BINDINGS)) - STANDARD_LIBRARY_ATTRIBUTES


def test_typed_dicts_declare_exactly_the_keys_that_bindings_return():
    declared = {node.target.id for node in ast.walk(STUB) if isinstance(node, ast.AnnAssign)}
    assert declared == set(re.findall(r'"(\w+)"_a =', BINDINGS))
