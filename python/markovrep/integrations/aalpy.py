"""Conversion of automata, policies and models to AALpy objects."""

from importlib import import_module
from typing import Any

from markovrep.automata import DFA, Machine
from markovrep.automata.transition_table import NO_TRANSITION
from markovrep.formats.exports import to_machine_or_graph
from markovrep.formats.graphs import ChoiceGraph, list_outputs
from markovrep.support.extras import require_library


def to_aalpy(thing: object) -> Any:
    """Convert an automaton, a machine, a policy or a model to an AALpy automaton, with the original labels.

    Args:
        thing: Any object that `export` accepts.

    Returns:
        AALpy's `Dfa`, `MooreMachine`, `MealyMachine` or `Mdp`, with states named "s0", "s1" and so on. A machine's
        input symbol `None` becomes the string "None".

    Raises:
        InputError: If `export` does not support the object.
        ModuleNotFoundError: If AALpy is not installed.
    """
    require_library("aalpy")
    source = to_machine_or_graph(thing)
    aalpy_automata = import_module("aalpy.automata")
    if isinstance(source, Machine):
        return _convert_machine(source, aalpy_automata)
    return _convert_mdp(source, aalpy_automata)


def _convert_machine(machine: Machine, aalpy_automata: Any) -> Any:
    outputs = machine.output_symbols[machine.output_codes].tolist()
    inputs = ["None" if symbol is None else symbol for symbol in machine.inputs]  # AALpy reads None as "no step"
    if machine.has_edge_outputs:
        machine_type = aalpy_automata.MealyMachine
        states = [aalpy_automata.MealyState(f"s{index}") for index in range(machine.n_states)]
    else:
        machine_type = aalpy_automata.Dfa if isinstance(machine, DFA) else aalpy_automata.MooreMachine
        state_type = aalpy_automata.DfaState if isinstance(machine, DFA) else aalpy_automata.MooreState
        states = [state_type(f"s{index}", output) for index, output in enumerate(outputs)]
    for state, targets, edge_outputs in zip(states, machine.transitions.tolist(), outputs, strict=True):
        for column, (symbol, target) in enumerate(zip(inputs, targets, strict=True)):
            if target != NO_TRANSITION:
                state.transitions[symbol] = states[target]
                if machine.has_edge_outputs:
                    state.output_fun[symbol] = edge_outputs[column]
    return machine_type(states[machine.start], states)


def _convert_mdp(graph: ChoiceGraph, aalpy_automata: Any) -> Any:
    outputs = (fields[0] if len(fields) == 1 else "__".join(map(str, fields)) for fields in list_outputs(graph))
    states = [aalpy_automata.MdpState(f"s{index}", output) for index, output in enumerate(outputs)]
    for source, action, target, probability in graph.iter_transitions():
        states[source].transitions[graph.action_names[action]].append((states[target], probability))
    return aalpy_automata.Mdp(states[graph.start], states)
