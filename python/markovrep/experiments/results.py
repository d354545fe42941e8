"""The result of an experiment."""

from dataclasses import dataclass, field
from typing import Any

from markovrep.agents import Curve
from markovrep.errors import InputError
from markovrep.reports.plots import FigurePath, create_axes, plot_curves, save_figure


@dataclass(frozen=True)
class CurvePanel:
    title: str
    curves: dict[str, Curve]
    optimum: float | None = None


@dataclass(frozen=True, eq=False)
class Findings:
    """The table and the learning curves of an experiment. `str()` formats the table.

    Attributes:
        rows: The table, as one dict per row.
        panels: The learning curves of each panel of the figure.
    """

    rows: list[dict[str, Any]]
    panels: list[CurvePanel] = field(default_factory=list, repr=False)

    def plot(self, path: FigurePath = None) -> Any:
        """Plot the learning curves.

        Args:
            path: The file to save the figure to, if any.

        Returns:
            The Matplotlib figure.

        Raises:
            InputError: If the experiment has no learning curves.
        """
        if not self.panels:
            raise InputError("this experiment has only a table, and no learning curves to plot")
        for axes, panel in zip(create_axes(len(self.panels)), self.panels, strict=True):
            figure = plot_curves(panel.curves, optimum=panel.optimum, title=panel.title, axes=axes)
        return save_figure(figure, path)

    def __str__(self) -> str:
        header = list(self.rows[0])
        lines = [header, *([_format_cell(value) for value in row.values()] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines)


def _format_cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
