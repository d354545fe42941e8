"""Symbols as the text of `.dot` labels.

Characters that are special to Graphviz or to the label syntax are written as character references, such as `&#47;`,
which Graphviz renders as the character. A text that is the `repr` of a number or a tuple is decoded as that value.
"""

import ast
import re
import sys
import warnings
from html.entities import name2codepoint

from markovrep.errors import InputError
from markovrep.symbols import Label, to_builtin_label

MAX_LITERAL_LENGTH = 10_000
_LITERAL_PATTERN = re.compile(r"-?[0-9][0-9.e+-]*|\(.*\)|True|False|None")
_SPECIAL_CHARACTERS = (
    r"""["<>{}]|&(?=\S)|^\s|\s$|(?<=_)_(?=start)|(?<=double)c(?=ircle)|[^\x20-\x7e\xa1-\ud7ff\ue000-\U0010ffff]"""
)
_REFERENCE_PATTERN = re.compile(r"&#([0-9]{1,7});|&#x([0-9a-fA-F]{1,6});|&(\w+);")


def encode_symbol(symbol: Label, delimiters: str) -> str:
    """Return a text that contains none of the `delimiters` and that `decode_symbol` converts back to `symbol`."""
    symbol = to_builtin_label(symbol)
    text = symbol if isinstance(symbol, str) else repr(symbol)
    if not isinstance(symbol, str) and _parse_literal(text) != symbol:
        raise InputError(f"{symbol!r} cannot be written to a .dot file; use numbers, strings and tuples of these")
    pattern = _SPECIAL_CHARACTERS + "".join(f"|[{delimiter}]" for delimiter in delimiters)
    escaped = re.sub(pattern, lambda match: f"&#{ord(match[0])};", text)
    if isinstance(symbol, str) and not isinstance(_parse_literal(text), str):
        escaped = f"&#{ord(text[0])};{escaped[1:]}"  # a leading reference marks the text as a string
    return escaped.replace("\\", "\\\\") or " "  # AALpy cannot read an empty label


def decode_symbol(text: str, is_html: bool = False) -> Label:
    text = text.strip()
    if "&" not in text and "\\" not in text:
        return _parse_literal(text)
    unescaped = text if is_html else re.sub(r"\\(\n)|\\([^\w\n])", r"\2", text)
    decoded = _REFERENCE_PATTERN.sub(_decode_reference, unescaped)
    return decoded if text.startswith("&#") else _parse_literal(decoded)


def _decode_reference(match: re.Match[str]) -> str:
    decimal_digits, hex_digits, entity_name = match.groups()
    if entity_name:
        code_point = name2codepoint.get(entity_name, -1)
    elif decimal_digits:
        code_point = int(decimal_digits)
    else:
        code_point = int(hex_digits, 16)
    return chr(code_point) if 0 <= code_point <= sys.maxunicode else match[0]


def _parse_literal(text: str) -> Label:
    """Return the hashable value whose `repr` is `text`, or `text` itself if there is none."""
    if len(text) > MAX_LITERAL_LENGTH or not _LITERAL_PATTERN.fullmatch(text):
        return text
    try:
        if text.isdigit():
            return int(text) if text[0] != "0" or text == "0" else text
        with warnings.catch_warnings(action="ignore"):
            value: Label = ast.literal_eval(text)
        hash(value)
        return value if repr(value) == text else text
    except SyntaxError, ValueError, TypeError, MemoryError, RecursionError:
        return text
