"""Plots of learning curves, and the escaping of labels in figures."""

from xml.etree import ElementTree

import matplotlib
import pytest

import markovrep as mr

PROBLEM = mr.domains.rooms("abG", goal="G")
RUNS = mr.train_seeds(mr.agents.QLearning(), PROBLEM.mdp, seeds=2, steps=200, discount=0.9)


def test_curve_plots_mean_over_seeds():
    figure = mr.plot_curves({"one": RUNS}, measure="reward")
    assert figure.axes[0].lines[0].get_ydata().tolist() == RUNS.curve("reward").mean.tolist()


@pytest.mark.parametrize("label", ["_<script>", "=1+1", "$1 or $2", r"$\x$", r"\$a\$"])
def test_labels_are_rendered_literally(label, tmp_path):
    path = tmp_path / "figure.svg"

    def read_svg_texts():
        return [text.text for text in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]

    with matplotlib.rc_context({"svg.fonttype": "none"}):  # writes text elements instead of glyph outlines
        mr.plot_curves({label: RUNS}, path, measure="reward", title=label)
        assert read_svg_texts().count(label) == 2
        mr.plot_map(PROBLEM, path, blocks=[label, "b", "c"], title=label)
        assert read_svg_texts().count(label) == 2
