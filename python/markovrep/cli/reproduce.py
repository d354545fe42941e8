"""`markovrep reproduce`."""

import json
from argparse import SUPPRESS, ArgumentParser, Namespace, RawDescriptionHelpFormatter

from markovrep.cli.arguments import add_json_argument
from markovrep.experiments import EXPERIMENTS, reproduce
from markovrep.reports.plots import get_figure_format
from markovrep.support.extras import require_library

SIZE_OPTIONS = ("seeds", "steps", "episodes")


def add_arguments(parser: ArgumentParser) -> None:
    parser.formatter_class = RawDescriptionHelpFormatter
    parser.epilog = "\n".join(f"{name:<16}{experiment.__doc__}" for name, experiment in EXPERIMENTS.items())
    parser.add_argument("experiment", choices=list(EXPERIMENTS))
    for name in SIZE_OPTIONS:
        help_text = f"number of {name} (default: as in the paper)"
        parser.add_argument(f"--{name}", type=int, default=SUPPRESS, metavar="N", help=help_text)
    parser.add_argument("-o", "--output", metavar="FIGURE", help="save the figure, as .png, .svg or .pdf")
    add_json_argument(parser)


def run_command(arguments: Namespace) -> str:
    if arguments.output:  # fail before the experiment runs if the figure cannot be plotted
        get_figure_format(arguments.output)
        require_library("matplotlib")
    sizes = {name: size for name, size in vars(arguments).items() if name in SIZE_OPTIONS}
    result = reproduce(arguments.experiment, **sizes)
    if arguments.output:
        result.plot(arguments.output)
    return json.dumps(result.rows, indent=2) if arguments.json else str(result)
