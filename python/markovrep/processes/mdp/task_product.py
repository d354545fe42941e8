"""The product of a labelled MDP and a task, which is a reward machine or a DFA."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from markovrep import _core
from markovrep.automata import DFA, RewardMachine
from markovrep.automata.transition_table import NO_TRANSITION, TransitionTable
from markovrep.errors import InputError
from markovrep.processes.mdp.model import MDP, assemble_mdp
from markovrep.support import checks
from markovrep.support.arrays import Array, Codes, Floats, Ints, factorize_rows
from markovrep.symbols import Alphabet, Label

ACCEPTED_LABEL = "accepted"


def build_task_product(mdp: MDP, task: RewardMachine | DFA, inputs: Iterable[Label] | None, max_states: int) -> MDP:
    initial_states = np.flatnonzero(mdp.initial).astype(np.int32)
    if isinstance(task, RewardMachine) and inputs is None:
        input_codes, task_transitions, task_rewards = _tabulate_reward_machine(mdp, task)
        task_state_names = [*task.states, None]
        is_final = np.arange(len(task_transitions)) == task.n_states
        initial_task_states = np.zeros(len(initial_states), np.int32)
    elif isinstance(task, DFA):
        dfa = task.complete()
        input_codes = _encode_label_inputs(mdp, dfa) if inputs is None else _encode_explicit_inputs(mdp, dfa, inputs)
        # The extra input `dfa.n_inputs`, for states without an input, is a self-loop.
        task_transitions = np.column_stack([dfa.transitions, np.arange(dfa.n_states, dtype=np.int32)])
        task_rewards = dfa.output_codes[task_transitions].astype(np.float64)
        task_state_names = list(dfa.states)
        is_final = dfa.accepting | ~_core.find_live_states(dfa.table).view(np.bool_)
        initial_task_states = task_transitions[dfa.start, input_codes[initial_states]]
    else:
        raise InputError(f"expected a RewardMachine without inputs=, or a DFA; got {type(task).__name__}")
    max_states = checks.check_integer("max_states", max_states, 1, 2**31 - 1)
    extended_mdp, original_states = _add_terminal_copies(mdp)
    states, task_states, row_offsets, successors, probabilities, rewards = _core.build_task_product(
        extended_mdp,
        TransitionTable(task_transitions),
        task_rewards,
        input_codes[original_states],
        is_final,
        initial_states,
        initial_task_states,
        max_states,
    )

    labels = {name: mask[original_states[states]] for name, mask in mdp.labels.items()}
    if isinstance(task, DFA):
        labels[ACCEPTED_LABEL] = dfa.accepting[task_states]
    copy_names = [("ended", mdp.names.get_state_name(state)) for state in original_states[mdp.n_states :]]
    state_names = [*mdp.states, *copy_names]
    pair_names = zip(
        map(state_names.__getitem__, states.tolist()),
        map(task_state_names.__getitem__, task_states.tolist()),
        strict=True,
    )
    choice_codes = None if mdp.names.choice_codes is None else mdp.names.choice_codes[original_states[states]]
    return MDP(
        row_offsets=row_offsets,
        successors=successors,
        probabilities=probabilities,
        rewards=rewards.reshape(len(states), -1),
        initial=np.pad(mdp.initial[initial_states], (0, len(states) - len(initial_states))),
        names=replace(mdp.names, states=Alphabet(tuple(pair_names)), labels=labels, choice_codes=choice_codes),
        exploration_depth=mdp.exploration_depth,
    )


def _tabulate_reward_machine(mdp: MDP, machine: RewardMachine) -> tuple[Codes, Codes, Floats]:
    """Return each state's input code, and the transition and reward tables. An input is a truth assignment."""
    if missing := [name for name in machine.propositions if name not in mdp.labels]:
        raise InputError(f"the MDP has no label {missing[0]!r}, which the reward machine reads; add it, even if empty")
    masks = {name: mdp.labels[name] for name in machine.propositions}
    representatives, input_codes = factorize_rows(np.zeros(mdp.n_states, np.int64), *masks.values())
    assignments = {name: mask[representatives] for name, mask in masks.items()}
    transitions, rewards = machine.build_tables(assignments, len(representatives))
    return input_codes.astype(np.int32), transitions, rewards


def _encode_label_inputs(mdp: MDP, dfa: DFA) -> Codes:
    """Return each state's input code, or `dfa.n_inputs` if none of its labels is an input."""
    input_codes = np.full(mdp.n_states, dfa.n_inputs, np.int32)
    for code, symbol in enumerate(dfa.inputs):
        mask = mdp.labels.get(str(symbol))
        if mask is None:
            raise InputError(f"the MDP has no label {symbol!r}; add it, or pass each state's input as inputs=")
        has_conflict = mask & (input_codes < code)
        if has_conflict.any():
            state = int(np.argmax(has_conflict))
            raise InputError(
                f"state {mdp.names.get_state_name(state)!r} has the labels {dfa.inputs[input_codes[state]]!r} and "
                f"{symbol!r}, but a DFA reads one input per step; pass each state's input as inputs="
            )
        input_codes[mask] = code
    return input_codes


def _encode_explicit_inputs(mdp: MDP, dfa: DFA, inputs: Iterable[Label]) -> Codes:
    symbols = list(inputs)
    if len(symbols) != mdp.n_states:
        raise InputError(f"inputs must have {mdp.n_states:,} entries, one per state; got {len(symbols):,}")
    codes = np.array([dfa.n_inputs if symbol is None else dfa.encode_input(symbol) for symbol in symbols], np.int32)
    if codes.min() == NO_TRANSITION:
        raise InputError(f"{symbols[codes.argmin()]!r} is not one of the DFA's inputs")
    return codes


def _add_terminal_copies(mdp: MDP) -> tuple[MDP, Ints]:
    """Make `terminal_transitions` explicit, so that the task reads the labels of their targets.

    A target that is not terminal is replaced by a terminal copy.

    Returns:
        The extended MDP, and for each of its states the index of the original state.
    """
    if mdp.terminal_transitions is None:
        return mdp, np.arange(mdp.n_states)
    rows, targets, probabilities = mdp.terminal_transitions
    copied_states = np.unique(targets[~mdp.terminal[targets]])
    n_copies = len(copied_states)
    target_indices: Array = np.arange(mdp.n_states)
    target_indices[copied_states] = mdp.n_states + np.arange(n_copies)
    extended_mdp = assemble_mdp(
        rows=np.concatenate([mdp.compute_entry_rows(), rows]),
        successors=np.concatenate([mdp.successors, target_indices[targets]]),
        probabilities=np.concatenate([mdp.probabilities, probabilities]),
        rewards=np.pad(mdp.rewards, ((0, n_copies), (0, 0))),
        initial=np.pad(mdp.initial, (0, n_copies)),
    )
    return extended_mdp, np.concatenate([np.arange(mdp.n_states), copied_states])
