"""Migrations of the JSON document of a saved model or controller, in place and one format version at a time."""

from collections.abc import Callable
from typing import Any

Document = dict[str, Any]


def _upgrade_version_1(document: Document) -> None:
    """Add column names, gain diagnostics and the bin precision, which is four significant digits in version 1."""
    if isinstance(document["value"], dict):  # a controller's value is a number
        document["value"] |= {"has_drift": False, "assumed_lag": None}
    alphabets = document["observations"], document["actions"]
    for alphabet in alphabets:
        alphabet["columns"] = []
    for bins in (document["reward_bins"], *(bins for alphabet in alphabets for bins in alphabet["bins"])):
        if bins is not None:
            bins["precision"] = 4


MIGRATIONS: dict[int, Callable[[Document], None]] = {1: _upgrade_version_1}
"""For each earlier version, the function that upgrades it to the next."""
