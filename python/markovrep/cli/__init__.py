"""The `markovrep` command."""

from markovrep.cli.commands import main

__all__ = ["main"]
