"""The HTML report and the SVG diagram of an automaton."""

from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np

import markovrep as mr
from oracles.logs import create_cue_log

SVG_NAMESPACE = "{http://www.w3.org/2000/svg}"


class ParsedPage(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags = set()
        self.attributes = []
        self.text = ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def write_and_parse_report(result, directory):
    result.report(directory / "report.html")
    return ParsedPage((directory / "report.html").read_text(encoding="utf-8"))


def test_report_is_complete_and_self_contained(tmp_path):
    result = mr.learn(create_cue_log(300))
    page = write_and_parse_report(result, tmp_path)
    for sentence in (*result.findings(), str(result.likelihood), str(result.learning_curve), str(result.value.logged)):
        assert sentence in page.text
    ids = {f"#{value}" for name, value in page.attributes if name == "id"}
    assert {value for name, value in page.attributes if name in ("href", "src")} == ids
    assert len(ids) == result.automaton.n_states


def test_report_escapes_labels(tmp_path):
    unsafe_label = '"><script>alert(1)</script>&\x00\x1b'
    episode = [(unsafe_label, unsafe_label, 1.0), ("</svg><img src=x>", "b", 0.0), (unsafe_label,)]
    result = mr.learn(mr.Episodes.from_steps([episode] * 5))
    for page in (write_and_parse_report(result, tmp_path), ParsedPage(result._repr_html_())):
        assert not page.tags & {"script", "img"}
        assert "<script>alert(1)</script>&\\x00\\x1b" in page.text
    assert ElementTree.fromstring(result.draw()).tag == f"{SVG_NAMESPACE}svg"
    assert "\x1b" not in result.summary()


def test_svg_escapes_labels():
    result = mr.learn(mr.Episodes.from_steps([[("<script>", "a", 1.0), ("=1+1", "b", 0.0), ("<script>",)]] * 5))
    svg = ElementTree.fromstring(result.draw())
    assert not list(svg.iter(f"{SVG_NAMESPACE}script"))
    svg_text = " ".join(text.text or "" for text in svg.iter(f"{SVG_NAMESPACE}text"))
    assert "<script>" in svg_text
    assert "=1+1" in svg_text


def test_fractional_actions_are_not_rounded(tmp_path):
    result = mr.learn(mr.Episodes.from_steps([[("a", 0.25, 1.0), ("b", 0.125, 0.0), ("a",)]] * 5))
    text = write_and_parse_report(result, tmp_path).text
    assert "0.25 (5 logged)" in text
    assert "0.125 (5 logged)" in text


def test_svg_contains_each_state_and_visited_edge():
    automaton = mr.learn(create_cue_log(300, corridor_observation_count=2)).automaton
    svg = ElementTree.fromstring(automaton._repr_svg_())
    state_indices = [int(text.text) for text in svg.iter(f"{SVG_NAMESPACE}text") if text.get("font-weight")]
    assert sorted(state_indices) == list(range(automaton.n_states))
    arrows = {(edge.source, edge.target) for edge in automaton.transitions() if edge.visits}
    assert len(list(svg.iter(f"{SVG_NAMESPACE}path"))) == len(arrows)


def test_large_svg_reports_omitted_states():
    observations = np.arange(1200).reshape(600, 2) % 450
    episodes = mr.Episodes.from_arrays(observations, np.zeros((600, 1)), np.zeros((600, 1)))
    svg = mr.learn(episodes).draw()
    assert "Not shown" in svg
    assert svg.count('font-weight="bold"') <= 400
