"""Models in the form that AALpy and Storm require: one initial state, and transition probabilities that sum to 1."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from markovrep.automata import DFA, Machine, Mealy
from markovrep.automata.transition_table import NO_TRANSITION
from markovrep.errors import InputError
from markovrep.processes import MDP, POMDP
from markovrep.processes.mdp.model import assemble_mdp
from markovrep.processes.mdp.name_table import NameTable
from markovrep.processes.state_index import END_CODE
from markovrep.support.arrays import Array, Bools, Floats, Ints, expand_row_lengths, factorize_rows, sum_by_group
from markovrep.symbols import Alphabet, Label

START_NAME = "start"
END_NAME = "end"


@dataclass(frozen=True)
class ChoiceGraph:
    """An MDP as a list of choices (state-action pairs) and a list of entries (transitions).

    Choices are sorted by `choice_states`, and entries by `entry_choices`. Every state has at least one choice.
    """

    states: list[Label]
    labels: dict[str, Bools]
    start: int
    choice_states: Ints
    actions: Ints  # per choice, an index into `action_names`
    action_names: list[Label]
    rewards: Floats  # per choice
    entry_choices: Ints
    successors: Ints
    probabilities: Floats
    observations: list[Label] | None = None  # per state, in a POMDP

    def iter_transitions(self) -> Iterator[tuple[int, int, int, float]]:
        """Yield each entry's state, action, successor and probability, for tools that identify choices by name."""
        distinct_choices, _ = factorize_rows(self.choice_states, self.actions)
        if len(distinct_choices) < len(self.choice_states):
            raise InputError("a state has two choices with the same name, which only .json and .drn can represent")
        columns = (
            self.choice_states[self.entry_choices],
            self.actions[self.entry_choices],
            self.successors,
            self.probabilities,
        )
        return zip(*(column.tolist() for column in columns), strict=True)


def build_mdp_graph(mdp: MDP) -> ChoiceGraph:
    """Convert `mdp`, appending up to two states that have one choice each.

    If episodes can terminate, an absorbing end state receives the termination probability. If there are several initial
    states, a start state comes last, and its transition is the initial distribution.
    """
    names = mdp.names
    choice_rows = np.flatnonzero(mdp.available)
    choice_states, actions = np.divmod(choice_rows, mdp.n_actions)
    action_names = [*mdp.actions, *names.choice_names, END_NAME, START_NAME]
    added_action_indices = {END_NAME: len(action_names) - 2, START_NAME: len(action_names) - 1}
    if names.choice_codes is not None:
        name_codes = names.choice_codes.ravel()[choice_rows]
        actions = np.where(name_codes >= 0, mdp.n_actions + name_codes, actions)

    entry_rows = mdp.compute_entry_rows()
    is_available = mdp.available.ravel()[entry_rows]
    entry_choices = np.searchsorted(choice_rows, entry_rows[is_available])
    entry_blocks: list[tuple[Array, ...]] = [
        (entry_choices, mdp.successors[is_available], mdp.probabilities[is_available])
    ]
    added_states: list[str] = []
    end_state = mdp.n_states
    if mdp.may_end:
        # The appended 1 is the end state's self-loop.
        end_probabilities = np.append(mdp.shortfalls().ravel()[choice_rows], 1)
        (end_choices,) = np.nonzero(end_probabilities)
        entry_blocks.append((end_choices, np.full_like(end_choices, end_state), end_probabilities[end_choices]))
        added_states.append(END_NAME)
    (initial_states,) = np.nonzero(mdp.initial)
    if len(initial_states) > 1:
        start_choice = len(choice_rows) + len(added_states)
        entry_blocks.append((np.full_like(initial_states, start_choice), initial_states, mdp.initial[initial_states]))
        added_states.append(START_NAME)
    entry_choices, successors, probabilities = map(np.concatenate, zip(*entry_blocks, strict=True))
    representatives, inverse = factorize_rows(entry_choices, successors)

    n_states = mdp.n_states + len(added_states)
    padding = (0, len(added_states))
    labels = {name: np.pad(mask, padding) for name, mask in mdp.labels.items() if name != "init"}
    if mdp.may_end:
        labels.setdefault(END_NAME, np.arange(n_states) == end_state)
    return ChoiceGraph(
        states=[*mdp.states, *added_states],
        labels=labels,
        start=int(initial_states[0]) if len(initial_states) == 1 else n_states - 1,
        choice_states=np.append(choice_states, np.arange(mdp.n_states, n_states)),
        actions=np.append(actions, np.array([added_action_indices[name] for name in added_states], np.int64)),
        action_names=action_names,
        rewards=np.pad(mdp.rewards.ravel()[choice_rows], padding),
        entry_choices=entry_choices[representatives],
        successors=successors[representatives].astype(np.int64),
        probabilities=sum_by_group(inverse, probabilities, len(representatives)),
    )


def build_pomdp_graph(pomdp: POMDP) -> ChoiceGraph:
    """Convert `pomdp` to a graph on (latent state, observation) pairs, so that observations are deterministic."""
    joint = pomdp.joint
    outcomes = joint.outcomes
    (nonterminal,) = np.nonzero(outcomes.targets != END_CODE)
    representatives, inverse = factorize_rows(outcomes.targets[nonterminal], outcomes.observations[nonterminal])
    latent_states = outcomes.targets[nonterminal[representatives]]
    observations = outcomes.observations[nonterminal[representatives]].astype(np.int64)
    outcome_nodes = np.full(len(outcomes.targets), -1)
    outcome_nodes[nonterminal] = inverse

    joint_rows = latent_states[:, None] * joint.n_actions + np.arange(joint.n_actions)
    entries, entry_counts = outcomes.get_row_entries(joint_rows.ravel())
    rows = expand_row_lengths(entry_counts)
    has_successor = outcome_nodes[entries] >= 0
    initial_entries = outcomes.initial_entries
    node_names = tuple(
        (joint.states[state], joint.observations[observation])
        for state, observation in zip(latent_states, observations, strict=True)
    )
    mdp = assemble_mdp(
        rows=rows[has_successor],
        successors=outcome_nodes[entries[has_successor]],
        probabilities=outcomes.probabilities[entries[has_successor]],
        rewards=joint.to_mdp().rewards[latent_states],
        initial=sum_by_group(outcome_nodes[initial_entries], outcomes.probabilities[initial_entries], len(node_names)),
        names=NameTable(Alphabet(node_names), joint.actions),
    )
    graph = build_mdp_graph(mdp)
    node_observations = [joint.observations[observation] for observation in observations]
    added_observations = [f"({name})" for name in graph.states[len(node_names) :]]
    return replace(graph, observations=[*node_observations, *added_observations])


def build_machine_graph(machine: Machine) -> ChoiceGraph:
    """Convert inputs to deterministic choices and outputs to labels. A state with no transition is terminal."""
    moore = machine.to_moore() if isinstance(machine, Mealy) else machine
    transitions = moore.transitions
    is_undefined = transitions == NO_TRANSITION
    rewards = np.where(is_undefined, -np.inf, 0)
    rewards[is_undefined.all(1), 0] = 0
    if isinstance(moore, DFA):
        labels = {"accepting": moore.accepting}
    else:
        outputs = enumerate(moore.output_symbols.tolist())
        labels = {f"output {symbol}": moore.output_codes == code for code, symbol in outputs if symbol is not None}
    rows = np.flatnonzero(~is_undefined)
    mdp = assemble_mdp(
        rows=rows,
        successors=transitions.ravel()[rows],
        probabilities=np.ones(len(rows)),
        rewards=rewards,
        initial=(np.arange(moore.n_states) == moore.start).astype(np.float64),
        names=NameTable(actions=moore.inputs, labels=labels),
    )
    return build_mdp_graph(mdp)


def list_outputs(graph: ChoiceGraph) -> list[list[Label]]:
    """Return the parts of each state's output in AALpy: its observation, its labels or, without labels, its name."""
    if graph.observations is not None:
        return [[observation] for observation in graph.observations]
    if graph.labels.keys() <= {END_NAME}:
        return [[state] for state in graph.states]
    state_labels: list[list[Label]] = [[] for _ in graph.states]
    for name, mask in graph.labels.items():
        for state in np.flatnonzero(mask).tolist():
            state_labels[state].append(name)
    placeholder = "none"
    while placeholder in graph.labels:
        placeholder += "_0"
    return [names or [placeholder] for names in state_labels]
