"""HTML and SVG generation that escapes all text by default."""

from collections.abc import Iterable
from html import escape

from markovrep.symbols import format_label


class Markup(str):
    """A string that is already valid markup, and is not escaped again."""


def render_tag(name: str, *content: object, **attributes: object) -> Markup:
    """Render an element. In attribute names, a trailing underscore is dropped and the others become hyphens."""
    attribute_text = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_format_attribute_value(value)}"' for key, value in attributes.items()
    )
    return Markup(f"<{name}{attribute_text}>{join_markup(content)}</{name}>")


def join_markup(content: Iterable[object]) -> Markup:
    """Concatenate `content`, flattening nested lists and escaping each item that is not `Markup`."""
    return Markup("".join(join_markup(item) if isinstance(item, list) else _escape_text(item) for item in content))


def render_svg(width: float, height: float, description: str, *content: object) -> Markup:
    return render_tag(
        "svg",
        *content,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width:.0f} {height:.0f}",
        width=round(width),
        height=round(height),
        role="img",
        aria_label=description,
        font_family="system-ui, sans-serif",
        font_size=12,
    )


def _format_attribute_value(value: object) -> str:
    """Round a float, which is a coordinate in an attribute. In element content it may be a label, and is kept."""
    return f"{value:.1f}" if isinstance(value, float) else _escape_text(value)


def _escape_text(value: object) -> str:
    if isinstance(value, Markup):
        return value
    return "\n".join(escape(format_label(line)) for line in str(value).split("\n"))
