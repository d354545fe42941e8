"""SVG charts for the HTML report."""

import math
from collections.abc import Mapping, Sequence

from markovrep.offline.value import Estimate
from markovrep.reports.markup import Markup, render_svg, render_tag

PRIMARY_COLOR = "#1b62b0"
BASELINE_COLOR = "#8a8a94"
GRID_COLOR = "#e3e3e8"


class _LinearScale:
    """Linear map from values to pixels, with ticks that enclose `values` and are 1, 2 or 5 times 10**k apart."""

    def __init__(self, values: Sequence[float], *, start_pixel: float, end_pixel: float) -> None:
        low = min(values)
        high = max(values)
        span = max(high - low, 1e-3 * max(abs(low), abs(high))) or 1.0
        magnitude = 10.0 ** math.floor(math.log10(span / 4))
        spacing = next(magnitude * factor for factor in (1, 2, 5, 10) if magnitude * factor >= span / 5)
        first_index = math.floor(low / spacing)
        last_index = max(math.ceil(high / spacing), first_index + 1)
        self.ticks = [spacing * index for index in range(first_index, last_index + 1)]
        self._start_pixel = start_pixel
        self._pixel_span = end_pixel - start_pixel

    def to_pixel(self, value: float) -> float:
        return self._start_pixel + self._pixel_span * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


def render_interval_chart(estimates: Mapping[str, Estimate]) -> Markup:
    """Render each estimate's mean and confidence interval in one row. The first row is highlighted."""
    bottom = 30 * len(estimates) + 8
    bounds = [bound for estimate in estimates.values() for bound in (estimate.lower, estimate.upper)]
    scale = _LinearScale(bounds, start_pixel=150, end_pixel=590)
    elements = []
    for tick in scale.ticks:
        x = scale.to_pixel(tick)
        elements.append(render_tag("line", x1=x, x2=x, y1=4, y2=bottom, stroke=GRID_COLOR))
        elements.append(render_tag("text", f"{tick:z.6g}", x=x, y=bottom + 15, text_anchor="middle"))
    for row, (name, estimate) in enumerate(estimates.items()):
        y = 22 + 30 * row
        color = _get_series_color(row)
        left = scale.to_pixel(estimate.lower)
        right = scale.to_pixel(estimate.upper)
        elements.append(render_tag("text", name, x=0, y=y + 4))
        elements.append(render_tag("line", x1=left, x2=right, y1=y, y2=y, stroke=color, stroke_width=3))
        elements.append(render_tag("circle", cx=scale.to_pixel(estimate.mean), cy=y, r=5, fill=color))
    return render_svg(630, bottom + 22, "Estimated returns with their 95% intervals", elements)


def render_line_chart(title: str, sample_sizes: Sequence[int], series: Mapping[str, Sequence[float]]) -> Markup:
    """Render each series against `sample_sizes`, which double, so that even spacing is a logarithmic axis."""
    scale = _LinearScale([value for values in series.values() for value in values], start_pixel=200, end_pixel=50)
    x_positions = [80 + 320 * index / max(len(sample_sizes) - 1, 1) for index in range(len(sample_sizes))]
    elements = [render_tag("text", title, x=0, y=14, font_weight="bold")]
    for tick in scale.ticks:
        y = scale.to_pixel(tick)
        elements.append(render_tag("line", x1=66, x2=414, y1=y, y2=y, stroke=GRID_COLOR))
        elements.append(render_tag("text", f"{tick:z.6g}", x=60, y=y + 4, text_anchor="end"))
    for x, size in zip(x_positions, sample_sizes, strict=True):
        elements.append(render_tag("text", f"{size:,}", x=x, y=218, text_anchor="middle"))
    elements.append(render_tag("text", "steps learned from", x=240, y=236, text_anchor="middle", fill="#556"))
    for index, (name, values) in reversed(list(enumerate(series.items()))):  # the first series is painted on top
        color = _get_series_color(index)
        points = list(zip(x_positions, map(scale.to_pixel, values), strict=True))
        coordinates = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        elements.append(render_tag("polyline", points=coordinates, fill="none", stroke=color, stroke_width=2))
        elements += [render_tag("circle", cx=x, cy=y, r=3, fill=color) for x, y in points]
        elements.append(render_tag("text", f"● {name}", x=66 + 150 * index, y=36, fill=color))
    return render_svg(440, 244, title, elements)


def _get_series_color(index: int) -> str:
    return PRIMARY_COLOR if index == 0 else BASELINE_COLOR
