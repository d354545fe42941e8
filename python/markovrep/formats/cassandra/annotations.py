"""Comments of the form `# markovrep KEY: JSON`, for what Cassandra's grammar cannot express.

The keys are `horizon`, `start` (an MDP's initial distribution), and `states 3` and the like for the label of an index.
"""

import json
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from markovrep.errors import InputError
from markovrep.processes.mdp.construction import parse_initial_distribution
from markovrep.processes.mdp.name_table import NameTable
from markovrep.processes.process import check_horizon
from markovrep.support import checks
from markovrep.support.arrays import Floats
from markovrep.support.text_files import FilePath
from markovrep.symbols import Alphabet, Label

ANNOTATION_PATTERN = re.compile(r"# markovrep (horizon|start|states|actions|observations)(?: ([0-9]{1,18}))?: (.*)")
JSON_ENCODER = json.JSONEncoder(default=repr)


def format_annotation(key: str, value: object) -> str:
    return f"# markovrep {key}: {JSON_ENCODER.encode(value)}"


class Annotations:
    def __init__(self, path: FilePath, text: str) -> None:
        self._path = path
        self._entries: dict[str, dict[int, str]] = {}
        for key, index, value in ANNOTATION_PATTERN.findall(text):
            self._entries.setdefault(key, {})[int(index or 0)] = value

    def parse_horizon(self) -> int | None:
        return self._parse_annotation("horizon", lambda values: check_horizon(values.get(0)))

    def parse_start(self, n_states: int) -> Floats:
        """Return the annotated distribution, or else the uniform one."""

        def convert_start(values: dict[int, Any]) -> Floats:
            probabilities = checks.check_array("start", values[0], np.float64) if 0 in values else None
            return parse_initial_distribution(probabilities, NameTable(), n_states)

        return self._parse_annotation("start", convert_start)

    def parse_labels(self, set_name: str, size: int) -> tuple[Label, ...]:
        """Return the annotated label of each index, or else the index."""
        if set_name not in self._entries:
            return tuple(range(size))

        def convert_labels(values: dict[int, Any]) -> tuple[Label, ...]:
            return Alphabet.from_user_labels(set_name, [values.get(index, index) for index in range(size)]).labels

        return self._parse_annotation(set_name, convert_labels)

    def _parse_annotation[Value](self, key: str, convert: Callable[[dict[int, Any]], Value]) -> Value:
        entries = self._entries.get(key, {})
        try:
            values = json.loads(f"[{','.join(entries.values())}]")
            return convert(dict(zip(entries, values, strict=True)))
        except (InputError, ValueError, RecursionError) as error:
            raise InputError(f"{self._path}: correct or delete the comment '# markovrep {key}': {error}") from None
