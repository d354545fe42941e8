"""Checks of the manual. Each page's Python and console examples run, in order, in an empty directory."""

import inspect
import pkgutil
import re
import shlex
import tomllib
from pathlib import Path

import pytest

import markovrep as mr
from markovrep.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_examples(page):
    return re.findall(r"^```(python|console)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if extract_examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, text in extract_examples(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), namespace)
            continue
        for line in text.splitlines():
            assert line.startswith("$ markovrep ")
            assert main(shlex.split(line)[2:]) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_and_anchors_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        text = (page.parent / (target or page.name)).read_text(encoding="utf-8")
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
        assert not anchor or anchor in anchors


def test_ci_runs_readme_test_command():
    (command,) = (
        line for line in (ROOT / "README.md").read_text(encoding="utf-8").splitlines() if "bin/pytest" in line
    )
    assert command in (ROOT / ".ci" / "run").read_text(encoding="utf-8")


def test_navigation_and_readme_list_every_page():
    sections = tomllib.loads((ROOT / "zensical.toml").read_text(encoding="utf-8"))["project"]["nav"]
    navigation_pages = set()
    for section in sections:
        (entries,) = section.values()
        navigation_pages.update(page for entry in entries for page in entry.values())
    readme_pages = set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text(encoding="utf-8")))
    assert navigation_pages == readme_pages | {"index.md"} == {page.name for page in PAGES[1:]}


def test_reference_lists_every_public_name():
    names = re.findall(r"^::: (.*)", (ROOT / "docs" / "reference.md").read_text(encoding="utf-8"), re.MULTILINE)
    documented_objects = list(map(pkgutil.resolve_name, names))
    modules = mr, mr.offline, mr.planning, mr.agents, mr.abstraction, mr.theory, mr.domains, mr.experiments
    for member in (getattr(module, name) for module in modules for name in module.__all__):
        if inspect.isclass(member) or inspect.isfunction(member):
            assert member in documented_objects
            methods = [method for _, method in inspect.getmembers(member, inspect.isfunction)]
            for function in filter(inspect.isfunction, [member, *methods]):
                assert inspect.signature(function)  # raises if an annotation does not resolve
