"""Conversion of a learned automaton or policy to a Moore machine."""

import numpy as np

from markovrep.automata import START, Automaton, Moore
from markovrep.automata.automaton import Transition
from markovrep.automata.transition_table import MAX_TRANSITION_ENTRIES, create_empty_transitions, to_symbol_array
from markovrep.errors import LimitError
from markovrep.processes.policies.policy import Policy
from markovrep.support.arrays import Array, factorize_rows
from markovrep.symbols import Alphabet, Label

MAX_UNROLLED_TRANSITIONS = MAX_TRANSITION_ENTRIES // 8


def convert_automaton_to_moore(automaton: Automaton) -> Moore:
    """Return a machine that outputs the automaton's state.

    It reads the first observation and then `(action, observation)`, extended by the reward bin if `automaton` has bins.
    """
    edges = automaton.edges
    transitions = list(automaton.transitions())
    representatives, inverse = factorize_rows(edges.sources != START, edges.actions, edges.observations, edges.rewards)
    symbols = [_get_input_symbol(transitions[index]) for index in representatives.tolist()]
    inputs = Alphabet(tuple(dict.fromkeys(symbols)))  # a compound first observation may equal an (action, observation)
    table = create_empty_transitions(automaton.n_states + 1, len(inputs))
    table[edges.sources, inputs.encode_labels(symbols)[inverse]] = edges.targets
    outputs = to_symbol_array([*range(automaton.n_states), "start"])
    return Moore.from_codes(table, np.arange(len(table)), outputs, inputs, start=automaton.n_states)


def _get_input_symbol(transition: Transition) -> Label:
    if transition.source == START:
        return transition.observation
    if transition.reward:
        return transition.action, transition.observation, transition.reward
    return transition.action, transition.observation


def convert_policy_to_moore(policy: Policy) -> Moore:
    """Return the minimal machine that reads observations, or `(observation, reward bin)`, and outputs the action."""
    automaton = policy.automaton
    bins = automaton.reward_bins
    observation_codes, reward_codes = np.indices((len(automaton.observations), len(bins) if bins else 1)).reshape(2, -1)
    inputs: list[Label] = [
        (automaton.observations[observation], bins.names[reward]) if bins else automaton.observations[observation]
        for observation, reward in zip(observation_codes, reward_codes, strict=True)
    ]
    # Breadth-first search over nodes (step, state, action). `states` and `actions` hold the frontier.
    node_indices: dict[tuple[int, int, int], int] = {}
    layers: list[Array] = []
    step = 0
    states = np.array([START])
    actions = np.array([0])
    while len(states):
        n_visited = len(node_indices)
        if (n_visited + 1) * len(inputs) > MAX_UNROLLED_TRANSITIONS:
            raise LimitError(f"the policy unrolls to over {MAX_UNROLLED_TRANSITIONS:,} transitions; export it as JSON")
        columns = np.broadcast_arrays(states[:, None], actions[:, None], reward_codes, observation_codes)
        sources, previous_actions, rewards, observations = map(np.ravel, columns)
        next_states = automaton.compute_next_states(sources, previous_actions, rewards, observations)
        next_actions = policy.select_action_codes(step, next_states, observations)
        representatives, inverse = factorize_rows(next_states, next_actions)
        next_states = next_states[representatives]
        next_actions = next_actions[representatives]
        pairs = zip(next_states.tolist(), next_actions.tolist(), strict=True)
        nodes = np.array([node_indices.setdefault((step, *pair), len(node_indices)) for pair in pairs])
        layers.append(1 + nodes[inverse].reshape(len(states), -1))  # machine state 0 precedes the first observation
        step = min(step + 1, policy.schedule.stationary_from_step)
        states = next_states[nodes >= n_visited]
        actions = next_actions[nodes >= n_visited]
    output_codes = np.array([len(automaton.actions), *(action for _, _, action in node_indices)])
    outputs = to_symbol_array([*automaton.actions, None])
    return Moore.from_codes(np.concatenate(layers), output_codes, outputs, Alphabet(tuple(inputs))).minimize()
