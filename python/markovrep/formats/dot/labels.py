"""The syntax of `.dot` labels: lines, HTML markup, and the delimiter between an input and an output."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from markovrep.errors import InputError
from markovrep.formats.dot.symbols import decode_symbol
from markovrep.symbols import Label

SPACED_SLASH = " / "
ESCAPED_SLASH = "&#47;"
LINE_BREAK = re.compile(r"\\[nlr]|\n")
HTML_BREAK = re.compile(r"(?i)<br\b[^<>]*>")
HTML_STYLE_TAG = re.compile(r"(?i)</?(?:font|b|i|u|o|s|sub|sup)\b[^<>]*>")
HTML_TABLE_TAG = re.compile(r"(?i)</?(?:table|tr|td|hr|vr)\b[^<>]*>")
HTML_ROW_END = re.compile(r"(?i)</tr\s*>")
HTML_CELL_END = re.compile(r"(?i)</td\s*>")


class LabelText(NamedTuple):
    """The source text of a label, with escapes not yet decoded."""

    text: str
    is_html: bool

    def parse_symbol(self) -> Label:
        if self.is_html and "<" in self.text:
            raise InputError(f"cannot read the HTML markup in {self.text[:80]!r}; write the label as a quoted string")
        return decode_symbol(self.text, self.is_html)

    def split_at_delimiter(self, delimiter: str, max_splits: int = 1) -> list[LabelText]:
        """Split at each `delimiter` that no backslash escapes. A `max_splits` of 0 means no limit."""
        if self.is_html or "\\" not in self.text:
            return [LabelText(part, self.is_html) for part in self.text.split(delimiter, max_splits or -1)]
        return self.split_at_pattern(re.escape(delimiter), max_splits)

    def split_at_pattern(self, pattern: str, max_splits: int = 0) -> list[LabelText]:
        matches = [match for match in re.finditer(rf"(?s)({pattern})|\\.", self.text) if match[1]]
        bounds = [0, *(bound for match in matches[: max_splits or None] for bound in match.span()), len(self.text)]
        spans = zip(bounds[::2], bounds[1::2], strict=True)
        return [LabelText(self.text[begin:end], self.is_html) for begin, end in spans]


def parse_text(token: str) -> LabelText:
    """Convert an entry of the parser's string table, dropping HTML tags that only set the style."""
    if token[0] == "<":
        return LabelText(HTML_STYLE_TAG.sub("", token[1:-1]), is_html=True)
    return LabelText(token[1:], is_html=False)


def split_transitions(label: LabelText, has_outputs: bool) -> list[LabelText]:
    """Return one label for each transition that an edge lists, on separate lines or in table rows."""
    if not label.is_html:
        if not LINE_BREAK.search(label.text):
            return [label]
        lines = [line for line in label.split_at_pattern(LINE_BREAK.pattern) if line.text.strip()]
        # As in AALpy, lines that have no slash continue the output.
        has_slash = ["/" in line.text for line in lines]
        is_single_output = has_outputs and len(lines) > 1 and has_slash[0] and not any(has_slash[1:])
        return [label] if is_single_output or not lines else lines
    if HTML_TABLE_TAG.search(label.text):
        return [LabelText(_join_cells(row), is_html=True) for row in HTML_ROW_END.split(label.text)[:-1]] or [label]
    texts = [text for text in HTML_BREAK.split(label.text) if text.strip()] or [""]
    if has_outputs and len(texts) == 2 and not all(SPACED_SLASH in text for text in texts):
        if all("/" in text for text in texts):
            raise InputError(
                f"{label.text[:80]!r} may be two transitions, or one input above its output; "
                f"write each transition as 'input / output', and a slash in a symbol as {ESCAPED_SLASH}"
            )
        texts = [_join_input_output(*texts)]
    return [LabelText(text, is_html=True) for text in texts]


def infer_delimiter(labels: Iterable[LabelText]) -> str:
    """Return " / " if every label has it, as in LearnLib's files, so that inputs may contain slashes; else "/"."""
    texts = [label.text for label in labels]
    if not all(SPACED_SLASH in text for text in texts):
        return "/"
    if texts and all(re.match(r"[^/]*[^\s/]/", text) for text in texts):
        raise InputError(_format_slash_error(texts[0]))
    return SPACED_SLASH


def split_input_output(label: LabelText, delimiter: str) -> tuple[LabelText, LabelText]:
    parts = label.split_at_delimiter(delimiter)
    if len(parts) < 2:
        raise InputError(f"expected the label input/output; got {label.text!r}")
    # In "GET /index/200" and "/index/200", the first slash begins a path.
    if delimiter == "/" and "/" in parts[1].text and re.match(r"/|[^/]*[^\s/]\s+/\S", label.text):
        raise InputError(_format_slash_error(label.text))
    return parts[0], parts[1]


def _format_slash_error(text: str) -> str:
    return f"the input/output delimiter in {text[:80]!r} is ambiguous; write every other slash as {ESCAPED_SLASH}"


def _join_input_output(input_text: str, output_text: str) -> str:
    return SPACED_SLASH.join(text.replace("/", ESCAPED_SLASH) for text in (input_text, output_text))


def _join_cells(row: str) -> str:
    match [HTML_TABLE_TAG.sub("", cell).strip() for cell in HTML_CELL_END.split(row)[:-1]]:
        case [text]:
            return text
        case [input_text, "/", output_text]:
            return _join_input_output(input_text, output_text)
    raise InputError("a table row in an edge label must have one cell, or the three cells input, '/' and output")
