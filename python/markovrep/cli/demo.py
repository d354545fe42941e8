"""`markovrep demo`."""

from argparse import ArgumentParser, Namespace

import markovrep as mr
from markovrep.cli.learn import add_learning_arguments, learn_and_save
from markovrep.cli.printing import render_result
from markovrep.domains import DOMAINS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "domain", nargs="?", choices=list(DOMAINS), default="cheese", help="domain to simulate (default: cheese)"
    )
    parser.add_argument("--episodes", type=int, default=1000, metavar="N", help="number of episodes (default: 1000)")
    parser.add_argument("--log", metavar="FILE", help="also write the simulated log, as CSV or Parquet")
    add_learning_arguments(parser)


def run_command(arguments: Namespace) -> str:
    process = DOMAINS[arguments.domain]()
    episodes = process.simulate(arguments.episodes, seed=getattr(arguments, "seed", 0))
    arguments.horizon = getattr(arguments, "horizon", process.horizon)
    objective = {"horizon": arguments.horizon, "discount": getattr(arguments, "discount", None)}
    optimal_value = mr.solve(process, **objective).value
    behavior_value = mr.evaluate(process, **objective).value
    result = learn_and_save(episodes, arguments)
    if arguments.log:
        episodes.write(arguments.log)
    policy_value = mr.evaluate(process, result.policy, **objective).value
    true_values = {"policy": policy_value, "optimum": optimal_value, "log": behavior_value}
    text = render_result(result, arguments, extra_keys={"truth": true_values})
    if arguments.json:
        return text
    return (
        f"Logged a random policy in the {arguments.domain} domain, and learned from the log alone.\n\n{text}\n\n"
        f"True expected returns, unknown to the learner: this policy {policy_value:.4g}, "
        f"the optimum {optimal_value:.4g} and the random policy {behavior_value:.4g}."
    )
