"""The properties of a worksheet that fastexcel does not expose: its extent, its error values and its formulas."""

import io
import re
from collections.abc import Iterator
from xml.etree import ElementTree
from zipfile import ZipFile

from markovrep.errors import InputError


def iter_worksheets(content: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield the name and XML of each worksheet in the xlsx file `content`. Chart sheets are skipped."""
    with ZipFile(io.BytesIO(content)) as archive:
        relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        relationship_by_id = {element.attrib["Id"]: element.attrib for element in relationships}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
            (relationship,) = (relationship_by_id[value] for key, value in sheet.items() if key.endswith("}id"))
            if relationship["Type"].endswith("/worksheet"):
                target = relationship["Target"]
                yield sheet.attrib["name"], archive.read(target[1:] if target.startswith("/") else f"xl/{target}")


def measure_extent(xml: bytes) -> tuple[int, int]:
    """Return the numbers of rows and columns from A1 to the last nonempty cell, or an upper bound on them."""
    references = re.findall(rb"""\sr=["']([A-Z]+[0-9]+)["'][^>/]*>""", xml)
    if references:
        columns = {reference.rstrip(b"0123456789") for reference in references}
        row_count = max(int(reference.lstrip(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ")) for reference in references)
        return row_count, max(_parse_column_index(column.decode()) for column in columns) + 1
    rows = xml.split(b"row>")  # references are optional: cells are then consecutive within a row
    row_numbers = map(int, re.findall(rb"""\sr=["']([0-9]+)["']""", xml))
    return max(len(rows), *row_numbers, 0), max(len(re.findall(rb"[<:]c[\s/>]", row)) for row in rows)


def find_error_cells(xml: bytes) -> list[tuple[int, int, str]]:
    """Return the row index, column index and text of each error value, such as #DIV/0!.

    Raises:
        InputError: If a formula has no saved value.
    """
    if not re.search(rb"""[<:]f[\s/>]|\st=["']e["']""", xml):
        return []
    error_cells = []
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        if not element.tag.endswith("}row"):
            continue
        for cell in element:
            reference = cell.get("r", "a cell")
            value = cell.findtext("{*}v")
            # A formula that evaluates to empty text has the type "str".
            if not value and cell.find("{*}f") is not None and cell.get("t") != "str":
                raise InputError(f"the formula in {reference} has no saved value; open and save the workbook")
            if value and cell.get("t") == "e":
                match = re.fullmatch("([A-Z]+)([0-9]+)", reference)
                if match is None:
                    raise InputError(f"{reference} has the error value {value}")
                error_cells.append((int(match[2]) - 1, _parse_column_index(match[1]), value))
        element.clear()
    return error_cells


def _parse_column_index(name: str) -> int:
    """Return 0 for "A", and 26 for "AA"."""
    number = 0
    for character in name:
        number = 26 * number + ord(character) - ord("A") + 1
    return number - 1
