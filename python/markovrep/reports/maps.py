"""Plots of blocks, values and policies on a grid map."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markovrep.abstraction.exact_values import convert_to_policy_table
from markovrep.domains import Problem
from markovrep.domains.grid import ACTION_OFFSETS
from markovrep.errors import InputError
from markovrep.processes import MDP, Blocks, Option
from markovrep.processes.mdp.blocks import BlocksLike
from markovrep.processes.policies.options import build_ground_policy, check_option
from markovrep.reports.plots import FigurePath, create_axes, escape_mathtext, save_figure
from markovrep.support import checks
from markovrep.support.arrays import Array

BLOCK_COLOR_COUNT = 20  # size of the "tab20" colormap
MAX_ARROWS = 5000


def plot_map(
    problem: Problem,
    path: FigurePath = None,
    *,
    blocks: BlocksLike | None = None,
    values: ArrayLike | None = None,
    policy: Option | ArrayLike | None = None,
    title: str = "",
    axes: Any = None,
) -> Any:
    """Plot the blocks or state values of a grid problem, and optionally a policy. Stars mark the goal.

    Args:
        problem: A problem whose states are the cells of a map, such as one from `domains.rooms`.
        path: A .png, .svg or .pdf file to save the figure to. By default it is not saved.
        blocks: The partition that colors the cells if `values` is None. Defaults to `problem.blocks`. Up to 20 blocks
            have a legend; with more, the colors repeat.
        values: One number per state, shape (S,), to plot as a heat map.
        policy: An `Option`, action indices of shape (S,), or action probabilities of shape (S, A). An arrow shows the
            mean direction of its actions in each cell. Large maps are subsampled to about 5,000 arrows.
        title: Title of the plot.
        axes: Matplotlib axes to draw on. Defaults to those of a new figure.

    Returns:
        The Matplotlib figure.

    Raises:
        InputError: If `problem` has no map, if `blocks`, `values` or `policy` does not match its states, or if `path`
            has another suffix or cannot be written.
        ModuleNotFoundError: If Matplotlib, from the `plots` extra, is not installed.

    Examples:
        >>> import markovrep as mr
        >>> problem = mr.domains.rooms("aabG", goal="G")
        >>> solution = mr.solve(problem.mdp, discount=0.9)
        >>> figure = mr.plot_map(problem, "map.png", values=solution.values, policy=solution.policy)
    """
    if not isinstance(problem, Problem) or problem.grid is None:
        found = "a Problem without a grid" if isinstance(problem, Problem) else type(problem).__name__
        raise InputError(
            f"problem must be a Problem whose states are the cells of a map, such as domains.rooms(...); got {found}"
        )
    mdp = problem.mdp
    grid = problem.grid
    partition = Blocks.from_partition(mdp, problem.blocks if blocks is None else blocks)
    if values is None:
        color_values = partition.codes % BLOCK_COLOR_COUNT
    else:
        color_values = checks.check_array("values", values, np.float64)
    if color_values.shape != (mdp.n_states,):
        raise InputError(f"values must have shape ({mdp.n_states},), one per state; got {color_values.shape}")
    if axes is None:
        height, width = grid.cells.shape
        (axes,) = create_axes(panel_size=(8, min(8, 1 + 6.5 * height / width)))
    axes.set(xticks=[], yticks=[], title=escape_mathtext(title), facecolor="0.2")
    pixels = np.where(grid.cells < 0, np.nan, color_values[grid.cells])
    if values is None:
        image = axes.imshow(pixels, "tab20", vmin=-0.5, vmax=BLOCK_COLOR_COUNT - 0.5, interpolation="nearest")
        if len(partition) <= BLOCK_COLOR_COUNT:
            _add_block_legend(axes, image, partition)
    else:
        image = axes.imshow(pixels, "YlGnBu_r", interpolation="nearest")
        axes.figure.colorbar(image, ax=axes, shrink=0.7)
    if policy is not None:
        _draw_arrows(axes, grid.positions, _compute_mean_offsets(mdp, policy))
    axes.plot(*grid.positions[mdp.labels["goal"]].T, "*", color="gold", markeredgecolor="black")
    return save_figure(axes.figure, path)


def _add_block_legend(axes: Any, image: Any, blocks: Blocks) -> None:
    from matplotlib.patches import Patch

    patches = [Patch(color=image.to_rgba(code)) for code in range(len(blocks))]
    labels = list(map(escape_mathtext, blocks.labels))
    axes.legend(patches, labels, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)


def _compute_mean_offsets(mdp: MDP, policy: Option | ArrayLike) -> Array:
    """Return the expected (column, row) offset of the policy's action, shape (S, 2). It is 0 in terminal states."""
    if isinstance(policy, Option):
        probabilities = build_ground_policy(mdp, [check_option(mdp, policy)])
    else:
        probabilities = convert_to_policy_table(mdp, policy)
    action_offsets = np.array([ACTION_OFFSETS[str(action)] for action in mdp.actions])
    mean_offsets: Array = np.where(mdp.terminal[:, None], 0, probabilities) @ action_offsets
    return mean_offsets


def _draw_arrows(axes: Any, positions: Array, offsets: Array) -> None:
    """Draw the nonzero `offsets` at `positions`, with a stride that leaves about `MAX_ARROWS` at most."""
    is_nonzero = offsets.any(axis=1)
    stride = int(np.ceil(np.sqrt(max(int(is_nonzero.sum()), 1) / MAX_ARROWS)))
    is_drawn = is_nonzero & (positions % stride == 0).all(axis=1)
    if is_drawn.any():
        x, y = positions[is_drawn].T
        dx, dy = offsets[is_drawn].T
        axes.quiver(x, y, dx, dy, angles="xy", scale_units="xy", scale=1.4 / stride, pivot="middle")
