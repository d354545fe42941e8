"""Runs one part of the reference benchmark suite.

python bench/reference.py small auto                       episodes that markovrep's default learner requires
python bench/reference.py small window:2 cheese-6          the same for a baseline, in one environment
python bench/reference.py wide ridge:traces --seed 100     a baseline's scores on wide logs, with other samples
python bench/reference.py clinical --data-directory DIR    true and estimated values in two sepsis models
"""

import argparse
from pathlib import Path

from data_files import require_data_files
from reference_suite.clinical import runner as clinical_runner
from reference_suite.clinical.cases import CASES
from reference_suite.small import runner as small_runner
from reference_suite.small.environments import ENVIRONMENTS as SMALL_ENVIRONMENTS
from reference_suite.wide import runner as wide_runner
from reference_suite.wide.environments import ENVIRONMENTS as WIDE_ENVIRONMENTS

CLINICAL_SOURCE = "see 'Clinical models' in docs/benchmarks.md"


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    subparsers = parser.add_subparsers(dest="part", required=True)

    small_parser = subparsers.add_parser("small", description=small_runner.__doc__)
    small_parser.add_argument(
        "learner", help="a method of markovrep.learn, oracle, memoryless, window:K or alergia:EPS"
    )
    small_parser.add_argument("environments", nargs="*", choices=SMALL_ENVIRONMENTS, help="default: all")
    small_parser.add_argument("--max-episodes", type=int, default=small_runner.DEFAULT_MAX_EPISODES)

    wide_parser = subparsers.add_parser("wide", description=wide_runner.__doc__)
    wide_parser.add_argument("learner", help="a method of markovrep.learn, or {trees,ridge}:{last,stack,traces}")
    wide_parser.add_argument("environments", nargs="*", choices=WIDE_ENVIRONMENTS, help="default: all")

    clinical_parser = subparsers.add_parser("clinical", description=clinical_runner.__doc__)
    clinical_parser.add_argument("cases", nargs="*", choices=CASES, help="default: all")
    clinical_parser.add_argument("--data-directory", type=Path, help="the directory that contains the .npz models")

    for subparser in (small_parser, wide_parser, clinical_parser):
        subparser.add_argument("--seed", type=int, default=0, help="selects the sampled logs")
    return parser


def run_benchmark() -> None:
    arguments = build_parser().parse_args()
    match arguments.part:
        case "small":
            names = arguments.environments or SMALL_ENVIRONMENTS
            small_runner.print_results(
                arguments.learner, names, max_episodes=arguments.max_episodes, seed=arguments.seed
            )
        case "wide":
            names = arguments.environments or WIDE_ENVIRONMENTS
            wide_runner.print_results(arguments.learner, names, seed=arguments.seed)
        case "clinical":
            names = arguments.cases or CASES
            require_data_files(arguments.data_directory, (CASES[name].file_name for name in names), CLINICAL_SOURCE)
            clinical_runner.print_results(names, data_directory=arguments.data_directory, seed=arguments.seed)


if __name__ == "__main__":
    run_benchmark()
