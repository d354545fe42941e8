"""Argument parsing, dispatch and error reporting.

Each command is a module with `add_arguments` and `run_command`. Only the selected one is imported, to shorten startup.
"""

import io
import os
import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

from markovrep import __version__
from markovrep.errors import InputError, MarkovrepError

COMMAND_DESCRIPTIONS = {
    "learn": "learn a policy from a log, and estimate its expected return",
    "demo": "simulate a log, learn from it, and compare with the true optimum",
    "show": "describe a saved model",
    "export": "write a saved policy, or convert a model, for other tools",
    "solve": "compute the optimal values and policy of a known model",
    "reproduce": "run one of the papers' experiments, and plot its figure",
}
INPUT_ARGUMENTS = ("log", "model", "labels", "rewards")
OUTPUT_ARGUMENTS = ("output", "report", "mdp")
EXIT_FAILURE = 1
EXIT_INTERRUPTED = 130  # 128 + SIGINT


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv` (default: `sys.argv[1:]`) and return its exit code."""
    try:
        arguments = _parse_arguments(sys.argv[1:] if argv is None else argv)
        # Validate the paths first, so that a mistyped one does not discard a long computation.
        _check_distinct_paths(arguments)
        _check_output_paths(arguments)
        with warnings.catch_warnings():
            warnings.simplefilter("default")
            warnings.showwarning = lambda message, *_: print(f"markovrep: warning: {message}", file=sys.stderr)
            text = arguments.run_command(arguments)
        _write_output(f"{text}\n")
    except (MarkovrepError, MemoryError, ModuleNotFoundError) as error:
        message = "out of memory" if isinstance(error, MemoryError) else error
        print(f"markovrep: error: {message}", file=sys.stderr)
        return EXIT_FAILURE
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    return 0


def _write_output(text: str) -> None:
    """Write `text` to standard output. A broken pipe is not an error."""
    if sys.stdout is None:
        raise InputError("cannot write to standard output: it is closed")
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # otherwise the flush at exit fails again
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"cannot write to standard output: {error.strerror or error}") from error


def _parse_arguments(argv: Sequence[str]) -> Namespace:
    parser = ArgumentParser(prog="markovrep", description="Learn an automaton and a policy from logged episodes.")
    parser.add_argument("--version", action="version", version=f"markovrep {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, description in COMMAND_DESCRIPTIONS.items():
        subparser = subparsers.add_parser(name, help=description, description=f"{description.capitalize()}.")
        if name in argv[:1]:
            module = import_module(f"markovrep.cli.{name}")
            module.add_arguments(subparser)
            subparser.set_defaults(run_command=module.run_command)
    # argparse ignores a failure to write --help or --version, so capture that output and write it here.
    captured_output = io.StringIO()
    try:
        with redirect_stdout(captured_output):
            return parser.parse_args(argv)
    finally:
        if captured_output.getvalue():
            _write_output(captured_output.getvalue())


def _get_paths(arguments: Namespace, name: str) -> list[str]:
    """Return the paths in the argument `name`, which may be absent, one path or a list."""
    value = getattr(arguments, name, None) or []
    return [value] if isinstance(value, str) else value


def _check_distinct_paths(arguments: Namespace) -> None:
    """Raise `InputError` if two arguments resolve to the same file, so that no output overwrites an input."""
    name_by_path: dict[str, str] = {}
    for name in (*INPUT_ARGUMENTS, *OUTPUT_ARGUMENTS):
        for path in _get_paths(arguments, name):
            first_name = name_by_path.setdefault(os.path.realpath(path), name)
            if first_name != name:
                raise InputError(f"{path} is both the {first_name} and the {name}; pass a different path for each")


def _check_output_paths(arguments: Namespace) -> None:
    for name in OUTPUT_ARGUMENTS:
        for path in map(Path, _get_paths(arguments, name)):
            if path.is_dir():
                raise InputError(f"cannot write {path}: it is a directory")
            if not path.parent.is_dir():
                raise InputError(f"cannot write {path}: no such directory: {path.parent}")
