"""Controllers for POMDPs in which the last observation determines the available actions, as in Storm and PRISM."""

from dataclasses import replace

import numpy as np

from markovrep.automata import START, Automaton, Edges
from markovrep.planning.objective import Objective
from markovrep.planning.pomdp.controllers import Controller, search_controller
from markovrep.processes import POMDP, Policy, Schedule
from markovrep.processes.process import OutcomeTable
from markovrep.support.arrays import (
    Array,
    Bools,
    compute_offsets,
    factorize_rows,
    select_group_members,
)


def find_action_masks(pomdp: POMDP) -> Bools | None:
    """Return the (O, A) mask of actions available after each observation, or None if it depends on the hidden state."""
    outcomes = pomdp.joint.outcomes
    representatives, _ = factorize_rows(outcomes.observations, outcomes.targets)
    observations = outcomes.observations[representatives]
    available = pomdp.joint.available[outcomes.targets[representatives]]
    masks = np.ones((len(pomdp.joint.observations), pomdp.n_actions), np.bool_)
    masks[observations] = available
    return masks if (masks[observations] == available).all() else None


def search_masked_controller(
    pomdp: POMDP, masks: Bools, objective: Objective, gap: float, max_states: int | None
) -> Controller:
    """Search the value-equivalent POMDP in which each unavailable action duplicates the first available one."""
    joint = pomdp.joint
    outcomes = joint.outcomes
    rows = _substitute_actions(joint.available) + np.arange(pomdp.n_states)[:, None] * pomdp.n_actions
    entries, counts = outcomes.get_row_entries(np.append(rows, joint.available.size))
    columns: tuple[Array, ...] = outcomes.probabilities, outcomes.targets, outcomes.observations, outcomes.rewards
    padded = replace(joint, outcomes=OutcomeTable(compute_offsets(counts), *(column[entries] for column in columns)))
    controller = search_controller(replace(pomdp, joint=padded), objective, gap, max_states)
    return replace(controller, policy=_restrict_policy(controller.policy, _substitute_actions(masks)))


def _substitute_actions(available: Bools) -> Array:
    """Map each available action to itself, and each other action to the first available action of its row."""
    return np.where(available, np.arange(available.shape[1]), available.argmax(1)[:, None])


def _restrict_policy(policy: Policy, substitutes: Array) -> Policy:
    """Split each node by the action that it takes after each observation, `substitutes[observation, action]`."""
    automaton = policy.automaton
    edges = automaton.edges
    target_actions = substitutes[edges.observations, policy.schedule.get_actions(0, edges.targets)]
    representatives, targets = factorize_rows(edges.targets, target_actions)
    # Row 0 is START, and row i + 1 is new node i.
    original_rows = np.insert(edges.targets[representatives], 0, START) - START
    actions = np.insert(target_actions[representatives], 0, 0).astype(np.int32)
    edge_indices, out_degrees = select_group_members(edges.sources - START, original_rows, automaton.n_states + 1)
    split_edges = Edges(
        sources=np.arange(START, len(representatives), dtype=np.int32).repeat(out_degrees),
        actions=actions.repeat(out_degrees),
        rewards=edges.rewards[edge_indices],
        observations=edges.observations[edge_indices],
        targets=targets[edge_indices].astype(np.int32),
        visits=edges.visits[edge_indices],
    )
    split_automaton = Automaton(len(representatives), split_edges, automaton.observations, automaton.actions)
    return Policy(split_automaton, Schedule.from_stationary_actions(actions[1:]))
