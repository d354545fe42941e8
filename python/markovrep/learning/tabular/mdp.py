"""The MDP on which a tabular model is planned."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from markovrep.automata import LOST, Automaton
from markovrep.learning.tabular.model import TERMINATED, TabularModel
from markovrep.processes import MDP
from markovrep.processes.mdp.model import assemble_mdp
from markovrep.processes.mdp.name_table import NameTable
from markovrep.support.arrays import Array, Floats, Ints, sum_by_group
from markovrep.symbols import Alphabet, Label

PESSIMISM_COEFFICIENT = 0.15
"""The penalty on an action with no logged step in a state, as a fraction of the range of expected rewards.

It decays with the square of the count, so it only breaks near-ties toward actions that the data cover.
"""

DEAD_END_THRESHOLD = 3  # logged arrivals at a state that no step leaves


class _Rows(NamedTuple):
    """A model's transitions, in the indices of the MDP."""

    rows: Ints
    successors: Ints
    probabilities: Floats
    rewards: Floats


def compute_penalized_rewards(model: TabularModel) -> Floats:
    """Return the rewards with a count-based pessimism penalty."""
    reward_range = np.ptp(model.rewards[model.is_supported])
    rewards: Floats = model.rewards - PESSIMISM_COEFFICIENT * reward_range / (model.counts.sum(0) + 1) ** 2
    return rewards


def map_observations_to_states(memoryless: Automaton) -> Ints:
    """Return the state after each observation, and last the most visited state, for an unknown observation."""
    edges = memoryless.edges
    most_visited = np.argmax(sum_by_group(edges.targets, edges.visits, memoryless.n_states))
    states = np.full(len(memoryless.observations) + 1, most_visited)
    states[edges.observations] = edges.targets
    return states


def build_mdp(model: TabularModel, fallback: TabularModel | None = None) -> MDP:
    """Return the MDP over (time index, state), with penalized rewards and without names or an initial distribution.

    A layered automaton needs a memoryless `fallback`. Its states follow the automaton's, and take over wherever that
    has no state or no data.
    """
    if fallback is None:
        tables = [_build_rows(model, model.entry_successors, 0)]
    else:
        offset = model.automaton.n_states
        successors = _redirect_to_fallback(model, fallback, model.entry_targets, model.entry_observations)
        targets = fallback.entry_targets
        fallback_successors = np.where(targets == TERMINATED, TERMINATED, offset + targets)
        tables = [_build_rows(model, successors, 0), _build_rows(fallback, fallback_successors, offset)]
    rows, successors, probabilities, rewards = map(np.concatenate, zip(*tables, strict=True))
    return assemble_mdp(rows, successors, probabilities, rewards, np.zeros(len(rewards)))


def build_labeled_mdp(model: TabularModel, fallback: TabularModel | None = None) -> MDP:
    """Return the MDP of `build_mdp` with its initial distribution, names and observation labels."""
    mdp = build_mdp(model, fallback)
    automaton = model.automaton
    observations, initial_states, probabilities = model.get_initial_distribution()
    automata = [automaton] * model.time_index_count
    state_names: tuple[Label, ...] | None = None
    if fallback is not None:
        initial_states = _redirect_to_fallback(model, fallback, initial_states, observations)
        automata.append(fallback.automaton)
        fallback_names = (("memoryless", state) for state in range(fallback.automaton.n_states))
        state_names = (*range(automaton.n_states), *fallback_names)
    elif model.time_index_count > 1:
        state_names = tuple(np.ndindex(model.time_index_count, automaton.n_states))

    labels = {}
    observations_by_automaton = {each: each.state_observations for each in set(automata)}
    if len(automaton.observations) > 1 and all(codes is not None for codes in observations_by_automaton.values()):
        state_observations = np.concatenate([observations_by_automaton[each] for each in automata])
        labels = {f"sees {label}": state_observations == code for code, label in enumerate(automaton.observations)}
    names = NameTable(Alphabet(state_names) if state_names else None, automaton.actions, labels)
    return replace(mdp, initial=sum_by_group(initial_states, probabilities, mdp.n_states), names=names)


def _redirect_to_fallback(model: TabularModel, fallback: TabularModel, states: Array, observations: Array) -> Array:
    has_data = model.is_supported[0].any(1)
    is_redirected = (states == LOST) | ((states >= 0) & ~has_data[states])
    fallback_states = model.automaton.n_states + map_observations_to_states(fallback.automaton)
    return np.where(is_redirected, fallback_states[observations], states)


def _build_rows(model: TabularModel, successors: Array, state_offset: int) -> _Rows:
    """Return the rows of `model`, whose states begin at `state_offset` in the MDP.

    A state with no supported action loops with the most frequent one. Its reward is 0 if episodes repeatedly end there,
    and otherwise the pessimistic reward, so that the policy stays within the support.
    """
    automaton = model.automaton
    distributions = model.outcome_distributions
    time_index_count, state_count, action_count = model.rewards.shape
    is_supported = model.is_supported
    is_kept = (successors != TERMINATED) & is_supported.ravel()[distributions.groups]
    rewards = np.where(is_supported, compute_penalized_rewards(model), -np.inf).reshape(-1, action_count)

    dead_ends = np.flatnonzero(~is_supported.reshape(-1, action_count).any(1))
    arrivals = sum_by_group(automaton.edges.targets, automaton.edges.visits, state_count)[dead_ends % state_count]
    default_action = int(np.argmax(model.counts.sum((0, 1))))
    rewards[dead_ends, default_action] = np.where(arrivals >= DEAD_END_THRESHOLD, 0, model.pessimistic_reward)
    if automaton.is_layered:
        dead_ends = dead_ends[:0]  # redirected to the fallback, so never entered
    loop_targets = np.where(dead_ends < (time_index_count - 1) * state_count, dead_ends + state_count, dead_ends)

    rows = np.concatenate([distributions.groups[is_kept], dead_ends * action_count + default_action])
    return _Rows(
        rows=state_offset * action_count + rows,
        successors=np.concatenate([successors[is_kept], state_offset + loop_targets]),
        probabilities=np.concatenate([distributions.probabilities[is_kept], np.ones(len(dead_ends))]),
        rewards=rewards,
    )
