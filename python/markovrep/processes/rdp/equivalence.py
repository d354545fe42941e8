"""Minimization and equivalence checking of RDPs, by reduction to automata whose input symbols are outcomes."""

from typing import NamedTuple

import numpy as np

from markovrep import _core
from markovrep.automata.transition_table import TransitionTable
from markovrep.errors import InputError
from markovrep.processes.process import OutcomeTable, resolve_common_horizon
from markovrep.processes.rdp.model import RDP
from markovrep.processes.state_index import END_CODE
from markovrep.support.arrays import (
    Array,
    Codes,
    Floats,
    Ints,
    compute_offsets,
    expand_row_lengths,
    factorize_rows,
    select_csr_rows,
    sum_by_group,
)
from markovrep.symbols import Alphabet, Label

PROBABILITY_RELATIVE_TOLERANCE = 1e-12


class CanonicalOutcomes(NamedTuple):
    """Outcomes sorted within each source, with duplicates summed.

    Two outcomes have equal `outcome_codes` if and only if their events and probabilities are equal.
    """

    representative_indices: Ints
    sources: Ints
    probabilities: Floats
    outcome_codes: Codes


def merge_close_probabilities(probabilities: Floats) -> Floats:
    """Replace each cluster of probabilities that differ only by rounding error with its minimum."""
    unique_values, ranks = np.unique(probabilities, return_inverse=True)
    is_cluster_start = np.append(True, np.diff(unique_values) > PROBABILITY_RELATIVE_TOLERANCE * unique_values[1:])
    merged: Floats = unique_values[is_cluster_start][np.cumsum(is_cluster_start) - 1][ranks]
    return merged


def canonicalize_outcomes(
    sources: Array, probabilities: Floats, rewards: Floats, actions: Array, *event_columns: Array
) -> CanonicalOutcomes:
    """Merge the outcomes of a source that have the same event: action, reward and integer `event_columns`."""
    _, reward_codes = np.unique(rewards, return_inverse=True)
    _, event_codes = factorize_rows(actions, reward_codes, *event_columns)
    representatives, inverse = factorize_rows(sources, event_codes)
    probabilities = merge_close_probabilities(sum_by_group(inverse, probabilities, len(representatives)))
    _, probability_codes = np.unique(probabilities, return_inverse=True)
    _, outcome_codes = factorize_rows(event_codes[representatives], probability_codes)
    return CanonicalOutcomes(representatives, sources[representatives], probabilities, outcome_codes.astype(np.int32))


def minimize_rdp(rdp: RDP) -> RDP:
    outcomes = rdp.outcomes
    canonical, table = _build_transition_table([rdp], rdp.actions, rdp.observations)
    states, targets = _core.minimize_machine(table._replace(start=rdp.n_states), 1)
    # The machine's start state is first, whereas an RDP's initial row is last.
    edges, edge_counts = select_csr_rows(table.offsets, states)
    order = np.roll(np.arange(len(targets)), -edge_counts[0])
    edges = edges[order]
    sources = expand_row_lengths(edge_counts)[order]
    entries = canonical.representative_indices[edges]
    initial_row = (len(states) - 1) * rdp.n_actions
    rows = np.where(sources == 0, initial_row, (sources - 1) * rdp.n_actions + outcomes.rows[entries] % rdp.n_actions)
    return RDP(
        states=Alphabet(tuple(rdp.states[state] for state in states[1:].tolist())),
        actions=rdp.actions,
        observations=rdp.observations,
        outcomes=OutcomeTable(
            row_offsets=compute_offsets(np.bincount(rows, minlength=initial_row + 1)),
            probabilities=canonical.probabilities[edges],
            targets=np.maximum(targets[order] - 1, END_CODE),
            observations=outcomes.observations[entries],
            rewards=outcomes.rewards[entries],
        ),
        horizon=rdp.horizon,
        exploration_depth=rdp.exploration_depth,
    )


def find_counterexample(first: RDP, second: RDP, horizon: int | None) -> tuple[Label, ...] | None:
    if not isinstance(second, RDP):
        raise InputError(f"expected an RDP; got {type(second).__name__}")
    horizon = resolve_common_horizon(first.horizon, second.horizon, horizon)
    actions = Alphabet.from_unordered_labels([*first.actions, *second.actions])
    observations = Alphabet.from_unordered_labels([*first.observations, *second.observations])
    canonical, table = _build_transition_table([first, second], actions, observations)
    states = np.array([first.n_states, first.n_states + 1 + second.n_states])  # the two start states
    path = _core.find_shortest_counterexample(*(table._replace(start=int(state)) for state in states))
    if path is None or (horizon is not None and len(path) > horizon + 1):
        return None

    def decode_edge(edge: int) -> tuple[Label, float, Label]:
        rdp = first
        index = int(canonical.representative_indices[edge])
        if index >= len(first.outcomes.targets):
            rdp = second
            index -= len(first.outcomes.targets)
        action = rdp.actions[rdp.outcomes.rows[index] % rdp.n_actions]
        return action, float(rdp.outcomes.rewards[index]), rdp.observations[rdp.outcomes.observations[index]]

    history: list[Label] = []
    for edge_offset in path[:-1]:
        edges = table.offsets[states] + edge_offset
        history += decode_edge(edges[0])
        states = table.targets[edges]
    if not history:
        return ()
    # Outcomes are sorted by action, so the distributions differ for the lower of the two edges' actions.
    edges = table.offsets[states] + path[-1]
    last_actions = [decode_edge(edge)[0] for edge in edges[edges < table.offsets[states + 1]]]
    return (*history[2:], min(last_actions, key=actions.encode_label))  # the initial outcome has no action or reward


def _build_transition_table(
    rdps: list[RDP], actions: Alphabet, observations: Alphabet
) -> tuple[CanonicalOutcomes, TransitionTable]:
    """Build the disjoint union of `rdps`. The states of each are followed by a start state for its initial row."""
    columns_by_rdp = []
    n_states = 0
    for rdp in rdps:
        outcomes = rdp.outcomes
        sources, action_codes = np.divmod(outcomes.rows, rdp.n_actions)
        columns_by_rdp.append(
            (
                n_states + sources,
                outcomes.probabilities,
                outcomes.rewards,
                np.where(sources == rdp.n_states, -1, actions.encode_labels(rdp.actions)[action_codes]),
                observations.encode_labels(rdp.observations)[outcomes.observations],
                np.where(outcomes.targets == END_CODE, END_CODE, n_states + outcomes.targets),
            )
        )
        n_states += rdp.n_states + 1
    columns = map(np.concatenate, zip(*columns_by_rdp, strict=True))
    sources, probabilities, rewards, action_codes, observation_codes, targets = columns
    is_end = targets == END_CODE
    canonical = canonicalize_outcomes(sources, probabilities, rewards, action_codes, observation_codes, is_end)
    offsets = compute_offsets(np.bincount(canonical.sources, minlength=n_states))
    edge_targets = targets[canonical.representative_indices].astype(np.int32)
    return canonical, TransitionTable(edge_targets, canonical.outcome_codes, offsets=offsets)
