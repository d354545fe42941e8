"""`markovrep solve`."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import Any

import markovrep as mr
from markovrep.cli.arguments import THREADS_HELP, add_json_argument
from markovrep.cli.pomdp_objectives import make_target_absorbing, negate_rewards
from markovrep.cli.solution_output import format_controller, format_solution_json, format_solution_text
from markovrep.errors import InputError
from markovrep.formats.model_files import CASSANDRA_SUFFIXES, read_cassandra_file, read_checker_model
from markovrep.planning import METHODS
from markovrep.support.text_files import get_format_suffix
from markovrep.symbols import format_label

OBJECTIVE_OPTIONS = ("horizon", "discount", "reach", "until")
SOLVER_OPTIONS = (*OBJECTIVE_OPTIONS, "minimize", "tol", "method", "threads", "gap", "max_states")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="FILE", help="a .POMDP or .MDP file, Storm's or PRISM's .tra, or Storm's .drn")
    parser.add_argument("--labels", metavar="FILE", help="state label file (default: the .lab file next to FILE)")
    reward_group = parser.add_mutually_exclusive_group()
    reward_group.add_argument(
        "--rewards",
        nargs="+",
        metavar="SOURCE",
        help="reward files (default: those next to FILE), or the name of a reward model in a .drn file",
    )
    reward_group.add_argument("--steps", action="store_true", help="use a reward of 1 per step")
    objective_group = parser.add_argument_group("objective")
    objective_group.add_argument("--discount", type=float, metavar="X", help="discount factor; 1 for the total reward")
    objective_group.add_argument("--horizon", type=int, metavar="N", help="finite horizon, in steps")
    target_group = objective_group.add_mutually_exclusive_group()
    target_group.add_argument("--reach", metavar="LABEL", help="probability of reaching a state with this label")
    target_group.add_argument("--until", metavar="LABEL", help="expected reward until a state with this label")
    objective_group.add_argument("--minimize", action="store_true", help="minimize the value instead of maximizing it")
    parser.add_argument(
        "--tol", type=float, metavar="X", help="maximum absolute error (default: scales with the values)"
    )
    parser.add_argument("--method", choices=METHODS, help="solution method (default: auto)")
    parser.add_argument("--threads", type=int, metavar="N", help=THREADS_HELP)
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="write each state's value and action as CSV, or save a POMDP controller"
    )
    pomdp_group = parser.add_argument_group("POMDPs")
    pomdp_group.add_argument(
        "--gap", type=float, metavar="X", help="stop at this relative gap between the bounds (default: 0.01)"
    )
    pomdp_group.add_argument(
        "--max-states", type=int, metavar="N", help="number of beliefs to expand, regardless of running time"
    )
    pomdp_group.add_argument("--fully-observed", action="store_true", help="solve the underlying, fully observable MDP")
    add_json_argument(parser)


def run_command(arguments: Namespace) -> str:
    values = {name: getattr(arguments, name) for name in SOLVER_OPTIONS}
    # Compare by identity, because an explicit 0 equals False.
    options = {name: value for name, value in values.items() if value is not None and value is not False}
    if get_format_suffix(arguments.model) in CASSANDRA_SUFFIXES:
        return _solve_cassandra_file(options, arguments)
    return _solve_checker_file(options, arguments)


def _solve_checker_file(options: dict[str, Any], arguments: Namespace) -> str:
    """Solve a model in a format of the model checkers Storm and PRISM."""
    ignores_rewards = arguments.steps or arguments.reach is not None
    model = read_checker_model(arguments.model, arguments.labels, [] if ignores_rewards else arguments.rewards)
    mdp = model.mdp.with_rewards(1) if arguments.steps else model.mdp
    if model.observations is None or arguments.fully_observed:
        return _solve_mdp(mdp, options, arguments)
    if arguments.horizon is None and arguments.discount in (None, 1):
        raise InputError(
            f"{arguments.model} is a POMDP: give --horizon or a --discount below 1, "
            "or --fully-observed to solve its underlying MDP"
        )
    _require_rewards(mdp, arguments)
    reach = options.pop("reach", None)
    until = options.pop("until", None)
    mdp = make_target_absorbing(mdp, reach=reach, until=until, discount=options.get("discount", 1))
    return _solve_pomdp(replace(model, mdp=mdp).build_pomdp(), options, arguments)


def _solve_cassandra_file(options: dict[str, Any], arguments: Namespace) -> str:
    """Solve a .POMDP or .MDP file.

    The reader negates costs. `--minimize` refers to the numbers in the file, so it restores their sign.
    """
    file = read_cassandra_file(arguments.model, arguments.labels, arguments.rewards)
    has_costs = file.is_cost and not arguments.steps
    restores_costs = has_costs and arguments.minimize
    reward_name = "cost" if restores_costs else "reward"
    if file.is_mdp or arguments.fully_observed:
        mdp = file.build_mdp()
        if arguments.steps:
            mdp = mdp.with_rewards(1)
        elif restores_costs:
            mdp = mdp.with_rewards(0 - mdp.rewards)
        file_horizon = file.annotations.parse_horizon()
        if file_horizon is not None:
            arguments.horizon = options.setdefault("horizon", file_horizon)
        text = _solve_mdp(mdp, options, arguments, reward_name)
    elif arguments.steps:
        raise InputError("--steps does not apply to a POMDP in Cassandra's format; omit it, or add --fully-observed")
    else:
        pomdp = file.build_pomdp()
        if restores_costs:
            pomdp = negate_rewards(pomdp)
        text = _solve_pomdp(pomdp, options, arguments, reward_name)
    if has_costs and not restores_costs and not arguments.json:
        text += "\nThe file has costs, so these values are their negatives. --minimize shows the costs."
    return text


def _solve_pomdp(pomdp: mr.POMDP, options: dict[str, Any], arguments: Namespace, reward_name: str = "reward") -> str:
    if str(arguments.output).lower().endswith(".csv"):
        raise InputError(
            f"cannot write {arguments.output}: a POMDP controller is saved as a model, not as CSV; "
            "pass -o a name such as policy.mrep"
        )
    if options.pop("minimize", False):
        pomdp = negate_rewards(pomdp)
    controller = mr.solve(pomdp, **options)
    if arguments.output:
        controller.save(arguments.output)
    arguments.horizon = controller.objective.horizon
    arguments.discount = controller.objective.discount
    is_return = not (arguments.minimize or arguments.steps) and arguments.reach is None and arguments.until is None
    quantity = "" if is_return else _describe_objective(arguments, reward_name)
    return format_controller(controller, as_json=arguments.json, quantity=quantity, is_negated=arguments.minimize)


def _solve_mdp(mdp: mr.MDP, options: dict[str, Any], arguments: Namespace, reward_name: str = "reward") -> str:
    if arguments.discount is None and arguments.reach is None and arguments.until is None:
        arguments.discount = mdp.discount
    if mdp.discount is None and options.keys().isdisjoint(OBJECTIVE_OPTIONS):
        label_hint = f" Its labels are {', '.join(map(format_label, mdp.labels))}." if mdp.labels else ""
        raise InputError(
            f"{arguments.model} specifies no objective: pass --discount, --horizon, --reach or --until.{label_hint}"
        )
    _require_rewards(mdp, arguments)
    solution = mr.solve(mdp, **options)
    if arguments.output:
        solution.write(arguments.output)
    if arguments.json:
        return format_solution_json(solution)
    quantity = _describe_objective(arguments, reward_name)
    return format_solution_text(solution, quantity=quantity, minimize=arguments.minimize)


def _require_rewards(mdp: mr.MDP, arguments: Namespace) -> None:
    if arguments.reach is None and mdp.discount is None and not mdp.rewards[mdp.available].any():
        raise InputError(f"{arguments.model}: every reward is 0; pass --rewards, or --steps for a reward of 1 per step")


def _describe_objective(arguments: Namespace, reward_name: str) -> str:
    """Return the name of the optimized quantity, such as "expected cost until done within 5 steps"."""
    if arguments.reach is not None:
        phrases = [f"probability of reaching {format_label(arguments.reach)}"]
    else:
        phrases = ["expected number of steps" if arguments.steps else f"expected {reward_name}"]
        if arguments.until is not None:
            phrases.append(f"until {format_label(arguments.until)}")
    if arguments.horizon is not None:
        phrases.append(f"within {arguments.horizon:,} steps")
    if arguments.discount not in (None, 1):
        phrases.append(f"at discount {arguments.discount:g}")
    return " ".join(phrases)
