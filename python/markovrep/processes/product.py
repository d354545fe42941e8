"""The product of a process with a policy that has its own memory."""

from typing import NamedTuple

import numpy as np

from markovrep.errors import InputError, LimitError
from markovrep.processes.policies.policy import HistoryPolicy
from markovrep.processes.policies.vectorized import VectorizedPolicy, vectorize_policy
from markovrep.processes.process import OutcomeTable, Process
from markovrep.processes.state_index import END_CODE, StateIndex
from markovrep.support.arrays import Array, Codes, Ints, compute_offsets, expand_row_lengths, factorize_rows
from markovrep.symbols import Alphabet

MAX_POLICY_PRODUCT_STATES = 2_000_000
MAX_POLICY_PRODUCT_OUTCOMES = 100_000_000


class ProductTransitions(NamedTuple):
    """One step from a set of (state, memory) nodes. The first three arrays have one element for each outcome.

    Attributes:
        entries: Indices into the outcome table.
        sources: Indices into the given nodes.
        successors: Indices into `next_states` and `next_memories`, or the length of those for termination.
    """

    entries: Ints
    sources: Ints
    successors: Ints
    next_states: Array
    next_memories: Array


def expand_product_nodes(
    outcomes: OutcomeTable, policy: VectorizedPolicy, rows: Ints, memories: Array, actions: Array
) -> ProductTransitions:
    """Follow every outcome of each node's row, and update the node's memory with it."""
    entries, row_lengths = outcomes.get_row_entries(rows)
    sources = expand_row_lengths(row_lengths)
    continues = outcomes.targets[entries] != END_CODE
    live_entries = entries[continues]
    live_sources = sources[continues]
    states = outcomes.targets[live_entries]
    memories = policy.update_memories(
        memories[live_sources],
        actions[live_sources],
        outcomes.rewards[live_entries],
        outcomes.observations[live_entries],
    )
    representatives, next_nodes = factorize_rows(states, memories)
    successors = np.full(len(entries), len(representatives))
    successors[continues] = next_nodes
    return ProductTransitions(entries, sources, successors, states[representatives], memories[representatives])


def build_policy_product(process: Process, policy: HistoryPolicy, horizon: int | None) -> Process:
    """Build the reachable (state, memory, step) nodes breadth first. Each has only the policy's action available."""
    outcomes = process.outcomes
    vectorized = vectorize_policy(policy, process.observations, process.actions, MAX_POLICY_PRODUCT_STATES)
    nodes = StateIndex(MAX_POLICY_PRODUCT_STATES)

    def index_nodes(states: Array, memories: Array, step: int) -> Codes:
        step = min(step, vectorized.stationary_from_step)
        return np.array([nodes[key, step] for key in (memories * process.n_states + states).tolist()], np.int32)

    initial_entries = np.arange(outcomes.n_transitions, len(outcomes.targets))
    initial_memories = vectorized.initialize_memories(outcomes.observations[initial_entries])
    initial_targets = index_nodes(outcomes.targets[initial_entries], initial_memories, 0)
    layers: list[tuple[Array, Array, Array]] = []
    expanded_count = 0
    outcome_count = 0
    while expanded_count < len(nodes.states):
        step = len(layers)
        memories, states = np.divmod(np.array(nodes.states[expanded_count:])[:, 0], process.n_states)
        expanded_count = len(nodes.states)
        actions = vectorized.select_actions(step, memories)
        is_unavailable = (actions < 0) | ~process.available[states, actions.clip(0)]
        if is_unavailable.any():
            action = vectorized.get_action_label(step, int(memories[is_unavailable][0]))
            if actions[is_unavailable][0] < 0:
                raise InputError(f"the policy's {action!r} is not one of the actions {process.actions.labels}")
            state = process.states[states[is_unavailable][0]]
            raise InputError(f"the policy takes {action!r} in state {state!r}, where it is unavailable")

        rows = states * process.n_actions + actions
        row_lengths = outcomes.row_offsets[rows + 1] - outcomes.row_offsets[rows]
        outcome_count += int(row_lengths.sum())
        if outcome_count > MAX_POLICY_PRODUCT_OUTCOMES:
            raise LimitError(
                f"the product of the process and the policy's memory has over {MAX_POLICY_PRODUCT_OUTCOMES:,} outcomes"
            )
        if step + 1 == horizon:  # no action follows, so node 0 can represent every successor
            entries, _ = outcomes.get_row_entries(rows)
            targets = np.minimum(outcomes.targets[entries], 0)
        else:
            transitions = expand_product_nodes(outcomes, vectorized, rows, memories, actions)
            next_nodes = index_nodes(transitions.next_states, transitions.next_memories, step + 1)
            entries = transitions.entries
            targets = np.append(next_nodes, np.int32(END_CODE))[transitions.successors]
        row_sizes = row_lengths[:, None] * (actions[:, None] == np.arange(process.n_actions))
        layers.append((entries, targets, row_sizes.ravel()))

    layers.append((initial_entries, initial_targets, np.array([len(initial_entries)])))
    entries, targets, row_sizes = map(np.concatenate, zip(*layers, strict=True))
    product = OutcomeTable(
        row_offsets=compute_offsets(row_sizes),
        probabilities=outcomes.probabilities[entries],
        targets=targets,
        observations=outcomes.observations[entries],
        rewards=outcomes.rewards[entries],
    )
    return Process(Alphabet(tuple(nodes.states)), process.actions, process.observations, product)
