"""Export of automata, policies and models in the formats of other tools."""

from os import PathLike
from pathlib import Path

import numpy as np

from markovrep.automata import Automaton, Machine
from markovrep.errors import InputError
from markovrep.formats import graphs
from markovrep.formats.dot.writer import write_dot, write_stochastic_dot
from markovrep.formats.json_export import Exportable, write_json
from markovrep.offline import Result
from markovrep.planning import Controller, Solution
from markovrep.processes import MDP, POMDP, Policy
from markovrep.processes.mdp.model import replace_rewards
from markovrep.processes.policies.moore_conversion import convert_automaton_to_moore, convert_policy_to_moore
from markovrep.support.text_files import FilePath

EXPORT_SUFFIXES = (".json", ".dot", ".drn")


def export(thing: object, path: FilePath) -> None:
    """Write an automaton, a policy or a model as JSON, as DOT for AALpy and Graphviz, or as DRN for Storm.

    The file is replaced atomically. docs/export.md specifies each format.

    Args:
        thing: An `Automaton`, `Machine`, `Policy`, `Solution`, `MDP`, `RDP` or `POMDP`. For a `Result` or a
            `Controller`, its policy is exported.
        path: The output file. Its suffix, `.json`, `.dot` or `.drn`, selects the format.

    Raises:
        InputError: If the type of `thing` or the suffix of `path` is unsupported, if the format cannot represent
            `thing`, or if the file cannot be written.
        LimitError: If the conversion of `thing` exceeds a size limit.

    Examples:
        >>> import markovrep as mr
        >>> mr.export(mr.domains.tiger(), "tiger.drn")
        >>> mr.read_pomdp("tiger.drn").actions.labels[0]
        'listen'
    """
    suffix = get_export_suffix(path)
    if suffix == ".json":
        write_json(_unwrap_exportable(thing), path)
        return
    model = to_machine_or_graph(thing)
    if suffix == ".drn":
        from markovrep.formats.storm.drn_writer import write_drn  # imports polars, which is slow to load

        write_drn(graphs.build_machine_graph(model) if isinstance(model, Machine) else model, path)
    elif isinstance(model, Machine):
        write_dot(model, path)
    else:
        write_stochastic_dot(model, path)


def get_export_suffix(path: FilePath) -> str:
    if not isinstance(path, str | PathLike):
        raise InputError(f"export takes the object and then its path; got {type(path).__name__} for the path")
    suffix = Path(path).suffix.lower()
    if suffix not in EXPORT_SUFFIXES:
        raise InputError(f"cannot export to {path}: the file name must end in {', '.join(EXPORT_SUFFIXES)}")
    return suffix


def to_machine_or_graph(source: object) -> Machine | graphs.ChoiceGraph:
    """Convert `source` to one of the two model types that AALpy and Storm can represent."""
    model = _unwrap_exportable(source)
    if isinstance(model, Policy):
        return convert_policy_to_moore(model)
    if isinstance(model, Automaton):
        return convert_automaton_to_moore(model)
    if isinstance(model, Machine):
        return model
    if isinstance(model, POMDP):
        return graphs.build_pomdp_graph(model)
    if isinstance(model, Solution):
        if model.controller:
            return convert_policy_to_moore(model.controller)
        return graphs.build_mdp_graph(_restrict_to_policy(model))
    return graphs.build_mdp_graph(model if isinstance(model, MDP) else model.to_mdp())


def _unwrap_exportable(source: object) -> Exportable:
    model = source.policy if isinstance(source, Result | Controller) else source
    if not isinstance(model, Exportable):
        hint = "; export its to_mealy()" if hasattr(model, "to_mealy") else ""
        raise InputError(f"expected an automaton, a machine, a policy or a model; got {type(model).__name__}{hint}")
    return model


def _restrict_to_policy(solution: Solution) -> MDP:
    """Return the Markov chain that the solution's policy induces, as an MDP with one available action per state."""
    mdp = solution.mdp
    schedule = solution.schedule
    if (schedule.actions != solution.policy[schedule.entry_states]).any():
        raise InputError("the solution's policy is time-dependent, which .dot and .drn cannot represent; use .json")
    is_selected = np.arange(mdp.n_actions) == solution.policy[:, None]
    return replace_rewards(mdp, np.where(is_selected, mdp.rewards, -np.inf))
