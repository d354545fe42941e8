"""Plots of learning curves, and Matplotlib utilities."""

import math
import os
from collections.abc import Mapping
from itertools import cycle
from pathlib import Path
from typing import Any

from markovrep.agents import MEASURES, Curve, Run, Runs
from markovrep.errors import InputError
from markovrep.support import checks
from markovrep.support.atomic_files import open_atomic_writer
from markovrep.support.extras import require_library
from markovrep.symbols import format_label

FIGURE_FORMATS = ("png", "svg", "pdf")
LINE_STYLES = ("-", "--", "-.", ":")
FigurePath = str | os.PathLike[str] | None


def plot_curves(
    curves: Mapping[str, Run | Runs | Curve],
    path: FigurePath = None,
    *,
    measure: str | None = None,
    optimum: float | None = None,
    title: str = "",
    axes: Any = None,
) -> Any:
    """Plot learning curves, each as its mean over seeds with a confidence band.

    Args:
        curves: Training runs or curves, by legend label.
        path: A .png, .svg or .pdf file to save the figure to. By default it is not saved.
        measure: The measure to plot for each `Run` or `Runs`, with the same choices and default as in `Run.curve`.
            A `Curve` keeps its own measure.
        optimum: A value to mark with a horizontal line.
        title: Title of the plot.
        axes: Matplotlib axes to draw on. Defaults to those of a new figure.

    Returns:
        The Matplotlib figure.

    Raises:
        InputError: If `curves` is empty or has a value of another type, if the curves differ in measure or in unit
            (steps or episodes), or if `path` has another suffix or cannot be written.
        ModuleNotFoundError: If Matplotlib, from the `plots` extra, is not installed.

    Examples:
        >>> import markovrep as mr
        >>> mdp = mr.domains.rooms("abG", goal="G").mdp
        >>> runs = mr.train_seeds(mr.agents.QLearning(), mdp, seeds=2, steps=200, discount=0.9)
        >>> figure = mr.plot_curves({"Q-learning": runs}, "curves.png", measure="reward")
    """
    resolved_curves = _resolve_curves(curves, measure)
    if axes is None:
        (axes,) = create_axes()
    lines = []
    labels = list(map(escape_mathtext, curves))
    for curve, line_style in zip(resolved_curves, cycle(LINE_STYLES)):
        (line,) = axes.plot(curve.times, curve.mean, line_style)
        axes.fill_between(curve.times, curve.lower, curve.upper, color=line.get_color(), alpha=0.2, linewidth=0)
        lines.append(line)
    if optimum is not None:
        lines.append(axes.axhline(checks.check_range("optimum", optimum, -math.inf), color="grey", linewidth=0.8))
        labels.append("optimum")
    first_curve = resolved_curves[0]
    axes.set(xlabel=first_curve.unit, ylabel=MEASURES[first_curve.measure], title=escape_mathtext(title))
    axes.legend(lines, labels, fontsize="small")
    return save_figure(axes.figure, path)


def _resolve_curves(curves: Mapping[str, Run | Runs | Curve], measure: str | None) -> list[Curve]:
    """Convert the values of `curves` to `Curve` objects, and check that they can be plotted on the same axes."""
    if not isinstance(curves, Mapping) or not curves:
        found = "an empty one" if isinstance(curves, Mapping) else type(curves).__name__
        raise InputError(f"curves must be a non-empty dict from names to runs or curves; got {found}")
    for name, value in curves.items():
        if not isinstance(value, Run | Runs | Curve):
            raise InputError(f"curves[{name!r}] must be a Run, Runs or Curve; got {type(value).__name__}")
    resolved_curves = [value if isinstance(value, Curve) else value.curve(measure) for value in curves.values()]
    axis_pairs = {(curve.measure, curve.unit) for curve in resolved_curves}
    if len(axis_pairs) > 1:
        raise InputError(f"all curves must have the same measure and unit; got {sorted(axis_pairs)}")
    return resolved_curves


def create_axes(panel_count: int = 1, panel_size: tuple[float, float] = (6, 4)) -> list[Any]:
    """Return the axes of a new figure with up to three panels per row. `panel_size` is (width, height) in inches."""
    require_library("matplotlib")
    from matplotlib.figure import Figure

    column_count = 2 if panel_count == 4 else min(panel_count, 3)
    row_count = math.ceil(panel_count / column_count)
    width, height = panel_size
    figure = Figure((width * column_count, height * row_count), layout="constrained")
    return [figure.add_subplot(row_count, column_count, index + 1) for index in range(panel_count)]


def escape_mathtext(label: object) -> str:
    """Escape dollar signs, which Matplotlib would parse as the delimiters of a formula."""
    return format_label(label).replace("$", r"\$")


def get_figure_format(path: str | os.PathLike[str]) -> str:
    """Return the format that the suffix of `path` names. Raise `InputError` if it is not in `FIGURE_FORMATS`."""
    return checks.check_choice("the figure's file suffix", Path(path).suffix[1:].lower(), FIGURE_FORMATS)


def save_figure(figure: Any, path: FigurePath) -> Any:
    """Write `figure` atomically to `path`, unless `path` is None, and return `figure`."""
    if path is not None:
        figure_format = get_figure_format(path)
        with open_atomic_writer(path) as file:
            figure.savefig(file, format=figure_format, dpi=130)
    return figure
