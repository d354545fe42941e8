"""Arguments and help texts that several commands use."""

from argparse import ArgumentParser

EXPORT_FORMATS_HELP = "as .json, as .dot for AALpy and Graphviz, or as .drn for Storm"
THREADS_HELP = "number of threads (default: one per available CPU)"


def add_output_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--report", metavar="FILE.html", help="write a self-contained HTML report")
    add_json_argument(parser)


def add_json_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of the summary")
