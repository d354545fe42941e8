"""`markovrep learn`."""

import sys
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

import markovrep as mr
from markovrep.cli.arguments import EXPORT_FORMATS_HELP, THREADS_HELP, add_output_arguments
from markovrep.cli.printing import render_result
from markovrep.errors import InputError
from markovrep.formats.exports import get_export_suffix
from markovrep.learning import METHODS

COLUMN_OPTIONS = {
    "episode": "episode ID; with no column, only the terminated and truncated flags delimit episodes",
    "step": "sort key within an episode; with no column, file order is used",
    "observation": "observation; with no column, the log is treated as a bandit problem",
    "action": "action that followed the observation",
    "terminated": "flag for a step that ended the episode in a terminal state",
    "truncated": "flag for a step at which the episode was truncated, for example by a time limit",
}
LEARNING_OPTIONS = {
    "horizon": (int, "planning horizon in steps (default: the length of the longest episode)"),
    "discount": (float, "discount factor, to plan for a continuing task"),
    "max_states": (int, "maximum number of automaton states"),
    "effort": (float, "multiplier of the search budget of --method auto (default: 1)"),
    "delta": (float, "failure probability of the published methods (default: 0.05)"),
    "seed": (int, "random seed (default: 0)"),
    "threads": (int, THREADS_HELP),
}
ALL_COLUMNS = ""  # the column name that `_parse_bins` returns for a bare N


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "log",
        metavar="LOG",
        nargs="+",
        help="CSV, Parquet, JSON Lines or xlsx files with one row per step, or a directory of them",
    )
    column_group = parser.add_argument_group(
        "columns", "Each option defaults to the column of the same name. Several columns form a composite value."
    )
    for role, help_text in COLUMN_OPTIONS.items():
        column_group.add_argument(f"--{role}", nargs="*", action="extend", metavar="COL", help=help_text)
    column_group.add_argument("--reward", metavar="COL", help="reward that followed the action")
    column_group.add_argument(
        "--bins",
        nargs="+",
        action="extend",
        type=_parse_bins,
        metavar="[COL=]N",
        help="discretize the continuous observation columns, or the named ones, into N bins",
    )
    parser.add_argument(
        "--time-limit", type=int, metavar="N", help="maximum episode length; a flag on step N is truncation"
    )
    parser.add_argument("--encoding", metavar="CODEC", help="encoding of text files, such as cp1252 (default: utf-8)")
    batch_group = parser.add_argument_group("large logs", "Parquet is read in batches, and need not fit in memory.")
    batch_group.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
    batch_group.add_argument("--batch-rows", type=int, metavar="N", help="rows per batch (default: 2,000,000)")
    add_learning_arguments(parser)


def add_learning_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("learning")
    group.add_argument("--method", choices=METHODS, default="auto", help="learning method (default: auto)")
    for name, (value_type, help_text) in LEARNING_OPTIONS.items():
        flag = f"--{name.replace('_', '-')}"
        metavar = "N" if value_type is int else "X"
        group.add_argument(flag, type=value_type, default=SUPPRESS, metavar=metavar, help=help_text)
    parser.add_argument("-o", "--output", metavar="MODEL", help="save the model")
    parser.add_argument("--mdp", metavar="FILE", help=f"export the learned MDP, {EXPORT_FORMATS_HELP}")
    add_output_arguments(parser)


def run_command(arguments: Namespace) -> str:
    source = arguments.log[0] if len(arguments.log) == 1 else arguments.log
    result = learn_and_save(source, arguments, **_build_read_options(arguments))
    return render_result(result, arguments)


def learn_and_save(source: object, arguments: Namespace, **read_options: Any) -> mr.Result:
    """Learn from `source`, and write the files that `--output` and `--mdp` name."""
    if arguments.mdp:
        get_export_suffix(arguments.mdp)  # validates the format before learning
    learning_options = {name: value for name, value in vars(arguments).items() if name in LEARNING_OPTIONS}
    result = mr.learn(source, arguments.method, progress=sys.stderr.isatty(), **learning_options, **read_options)
    if arguments.output:
        result.save(arguments.output)
    if arguments.mdp:
        mr.export(result.to_mdp(), arguments.mdp)
    return result


def _build_read_options(arguments: Namespace) -> dict[str, Any]:
    bin_counts = dict(arguments.bins or ())
    if ALL_COLUMNS in bin_counts and len(arguments.bins) > 1:
        raise InputError(
            "--bins takes either one N for all continuous columns, or COL=N for each column; "
            f"got a bare N among {len(arguments.bins)} values"
        )
    columns = {role: getattr(arguments, role) for role in (*COLUMN_OPTIONS, "reward")}
    return columns | {
        "bins": bin_counts.get(ALL_COLUMNS, bin_counts or None),
        "time_limit": arguments.time_limit,
        "encoding": arguments.encoding,
        "client": arguments.scheduler,
        "batch_rows": arguments.batch_rows,
    }


def _parse_bins(text: str) -> tuple[str, int]:
    """Parse `[COL=]N` into the column name and the bin count."""
    column, _, bin_count = text.rpartition("=")
    if not bin_count.isdecimal():
        raise ArgumentTypeError(f"expected a bin count N, or COL=N; got {text!r}")
    return column, int(bin_count)
