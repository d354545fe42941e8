"""The optimal policy of a tabular model."""

import numpy as np

from markovrep.automata import Automaton
from markovrep.learning.tabular.mdp import build_mdp, map_observations_to_states
from markovrep.learning.tabular.model import TabularModel
from markovrep.planning.mdp.solvers import compute_optimal_schedule
from markovrep.planning.objective import Objective
from markovrep.processes import MDP, Policy, Schedule
from markovrep.processes.policies.policy import count_schedule_rows, get_fallback_rows
from markovrep.support.arrays import Array, Ints, compute_offsets

RELATIVE_TOLERANCE = 1e-7


def plan_policy(model: TabularModel, objective: Objective, fallback: TabularModel | None = None) -> Policy:
    """Return the optimal policy of `build_mdp(model, fallback)`."""
    automaton = model.automaton
    mdp = build_mdp(model, fallback)
    if fallback is not None:
        schedule = _solve_mdp(mdp, objective, compute_offsets(np.bincount(automaton.layers)))
        return build_policy_with_fallback(automaton, schedule, model.is_supported[0].any(1), fallback.automaton)

    last_time_index = model.time_index_count - 1
    layer_count = min(last_time_index, objective.horizon or 0)
    schedule = _solve_mdp(mdp, objective, np.arange(layer_count + 1) * automaton.n_states)
    # The last time index applies from its own step on, and each earlier one only at its step.
    times, states = np.divmod(schedule.entry_states, automaton.n_states)
    is_used = (times < layer_count) | ((times == last_time_index) & (schedule.last_steps >= times))
    merged = Schedule.from_entries(
        automaton.n_states, states[is_used], schedule.last_steps[is_used], schedule.actions[is_used]
    )
    return Policy(automaton, merged.extend_past_horizon())


def build_policy_with_fallback(
    automaton: Automaton, schedule: Schedule, is_decided: Array, memoryless: Automaton
) -> Policy:
    """Return a layered policy that acts by the last observation outside the states that are `is_decided`.

    `schedule` has the states of `automaton`, followed by those of `memoryless`.
    """
    states = schedule.entry_states
    entries = np.flatnonzero(states < automaton.n_states)
    entries = entries[is_decided[states[entries]]]
    fallback_states = automaton.n_states + map_observations_to_states(memoryless)
    fallback = schedule.extend_past_horizon().select_states(fallback_states)
    combined = Schedule.from_entries(
        count_schedule_rows(automaton),
        np.concatenate([states[entries], get_fallback_rows(automaton, fallback.entry_states)]),
        np.concatenate([schedule.last_steps[entries], fallback.last_steps]),
        np.concatenate([schedule.actions[entries], fallback.actions]),
    )
    return Policy(automaton, combined)


def _solve_mdp(mdp: MDP, objective: Objective, layer_offsets: Ints) -> Schedule:
    tolerance = None
    if objective.horizon is None:
        reward_scale = float(np.abs(mdp.rewards[mdp.available]).max()) or 1.0
        tolerance = RELATIVE_TOLERANCE * reward_scale / (1 - objective.discount)
    return compute_optimal_schedule(mdp, objective, tol=tolerance, layer_offsets=layer_offsets)
