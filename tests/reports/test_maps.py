"""Plots of values, blocks and policies on a grid map."""

import numpy as np
import pytest

import markovrep as mr

PROBLEM = mr.domains.rooms("aa#\n#bG", goal="G", noise=0)


def test_map_plots_values_and_policy_arrows(tmp_path):
    solution = mr.solve(PROBLEM.mdp, discount=0.5)
    axes = mr.plot_map(PROBLEM, tmp_path / "map.pdf", values=solution.values, policy=solution.policy).axes[0]
    assert axes.images[0].get_array().filled(-1) == pytest.approx(np.array([[0.25, 0.5, -1], [-1, 1, 0]]))
    (arrows,) = axes.collections
    assert np.column_stack([arrows.X, arrows.Y, arrows.U, arrows.V]).tolist() == [
        [0, 0, 1, 0],
        [1, 0, 0, 1],
        [1, 1, 1, 0],
    ]
    assert (tmp_path / "map.pdf").read_bytes().startswith(b"%PDF")


def test_map_plots_block_legend_and_option_arrows(tmp_path):
    option = mr.Option.of(PROBLEM.mdp, [2, 3], [(0, 0), (1, 0)])
    axes = mr.plot_map(PROBLEM, tmp_path / "map.png", blocks=["$\\a$", "$\\a$", "_b", "c"], policy=option).axes[0]
    assert (len(axes.get_legend().texts), len(axes.collections[0].X)) == (3, 2)
    with pytest.raises(mr.InputError, match="cells of a map"):
        mr.plot_map(mr.domains.hanoi())
