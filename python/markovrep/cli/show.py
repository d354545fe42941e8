"""`markovrep show`."""

from argparse import ArgumentParser, Namespace

import markovrep as mr
from markovrep.cli.arguments import add_output_arguments
from markovrep.cli.printing import render_result
from markovrep.cli.solution_output import format_controller
from markovrep.errors import InputError
from markovrep.formats.model_files import CASSANDRA_SUFFIXES
from markovrep.planning import Controller
from markovrep.support.text_files import get_format_suffix


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a saved model or POMDP controller")
    add_output_arguments(parser)


def run_command(arguments: Namespace) -> str:
    if get_format_suffix(arguments.model) in CASSANDRA_SUFFIXES:
        raise InputError(f"show reads only saved models; for this file, use markovrep solve {arguments.model}")
    model = mr.load(arguments.model)
    if not isinstance(model, Controller):
        return render_result(model, arguments)
    if arguments.report:
        raise InputError(f"--report requires a model learned from a log, but {arguments.model} is a POMDP controller")
    return format_controller(model, as_json=arguments.json)
