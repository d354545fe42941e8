"""`markovrep export`."""

from argparse import ArgumentParser, Namespace

import markovrep as mr
from markovrep.cli.arguments import EXPORT_FORMATS_HELP
from markovrep.errors import InputError
from markovrep.formats.cassandra.reader import CassandraFile
from markovrep.formats.dot.reader import DOT_MODEL_KINDS
from markovrep.formats.exports import get_export_suffix
from markovrep.formats.model_files import CASSANDRA_SUFFIXES, CHECKER_SUFFIXES, read_checker_model
from markovrep.support.text_files import get_format_suffix


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a saved model, a .dot file, or any file that solve reads")
    parser.add_argument("output", metavar="FILE", help=f"output file, {EXPORT_FORMATS_HELP}")
    parser.add_argument("--automaton", action="store_true", help="export a saved model's automaton without its policy")
    parser.add_argument("--kind", choices=DOT_MODEL_KINDS, help="model type of a .dot file (default: inferred)")
    parser.add_argument("--start", metavar="NODE", help="initial node of a .dot file (default: the marked node)")
    parser.add_argument(
        "--rewards",
        nargs="+",
        metavar="SOURCE",
        help="reward files (default: those next to MODEL), or the name of a reward model in a .drn file",
    )


def run_command(arguments: Namespace) -> str:
    get_export_suffix(arguments.output)  # validates the format before the model is read
    model = _read_model(arguments)
    if arguments.automaton:
        if not isinstance(model, mr.Policy):
            raise InputError(f"--automaton requires a saved model, such as model.mrep; got {arguments.model}")
        model = model.automaton
    mr.export(model, arguments.output)
    return f"Wrote {model!r} to {arguments.output}."


def _read_model(arguments: Namespace) -> object:
    path = arguments.model
    suffix = get_format_suffix(path)
    if arguments.rewards and suffix not in CHECKER_SUFFIXES:
        raise InputError(f"--rewards requires a .tra or .drn file; got {path}")
    if suffix in (".dot", ".gv"):
        return mr.read_dot(path, arguments.kind, start=arguments.start)
    if arguments.kind is not None or arguments.start is not None:
        raise InputError(f"--kind and --start require a .dot file; got {path}")
    if suffix in CASSANDRA_SUFFIXES:
        file = CassandraFile(path)
        return file.build_mdp() if file.is_mdp else file.build_pomdp()
    if suffix in CHECKER_SUFFIXES:
        model = read_checker_model(path, None, arguments.rewards)
        return model.mdp if model.observations is None else model.build_pomdp()
    return mr.load(path).policy
