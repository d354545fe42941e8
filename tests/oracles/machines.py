"""Reference simulation and minimization of DFAs and of Moore and Mealy machines."""

from itertools import product

import numpy as np

import markovrep as mr


def create_random_machine(machine_class, seed, max_states=6, inputs="ab", outputs=("x", "y")):
    """Create a machine whose transition function is partial for about half of the seeds."""
    rng = np.random.default_rng(seed)
    n_states = rng.integers(1, max_states + 1)
    transitions = rng.integers(n_states, size=(n_states, len(inputs)))
    transitions[rng.random(transitions.shape) < rng.choice([0, 0.2])] = -1
    output_shape = transitions.shape if machine_class is mr.Mealy else n_states
    output_indices = (rng.random(output_shape) < 0.3).astype(int)
    output_table = output_indices if machine_class is mr.DFA else np.array(outputs)[output_indices]
    return machine_class(transitions, output_table, inputs=inputs, start=int(rng.integers(n_states)))


def list_words(inputs, max_length):
    return [word for length in range(max_length + 1) for word in product(inputs, repeat=length)]


def run_machine(machine, word, state=None):
    """Return the outputs along `word`. After an undefined transition, a transducer stops and a DFA rejects."""
    state = machine.start if state is None else state
    transitions = machine.transitions.tolist()
    output_table = machine.outputs.tolist()
    inputs = list(machine.inputs)
    is_mealy = isinstance(machine, mr.Mealy)
    outputs = [] if is_mealy else [output_table[state]]
    for symbol in word:
        if symbol not in inputs:
            break
        input_index = inputs.index(symbol)
        next_state = transitions[state][input_index]
        if next_state < 0:
            break
        outputs.append(output_table[state][input_index] if is_mealy else output_table[next_state])
        state = next_state
    if isinstance(machine, mr.DFA):
        outputs += [False] * (len(word) + 1 - len(outputs))
    return outputs


def count_equivalence_classes(machine):
    """Run Moore's partition refinement on the reachable states of a transducer."""
    transitions = machine.transitions.tolist()
    outputs = machine.outputs.tolist()
    states = [machine.start]
    visited = {-1, machine.start}
    for state in states:
        new_states = set(transitions[state]) - visited
        states += new_states
        visited |= new_states

    classes = {-1: None} | dict.fromkeys(states, 0)
    while True:
        class_by_signature = {}
        refined = {-1: None}
        for state in states:
            signature = str(outputs[state]), *(classes[next_state] for next_state in transitions[state])
            refined[state] = class_by_signature.setdefault(signature, len(class_by_signature))
        if len(class_by_signature) == len(set(classes.values())) - 1:
            return len(class_by_signature)
        classes = refined
