"""Samplers that simulate a process one transition at a time."""

import numpy as np

from markovrep import _core
from markovrep.errors import InputError
from markovrep.processes.mdp.goals import add_terminal_transitions
from markovrep.processes.mdp.model import MDP
from markovrep.processes.process import Process
from markovrep.processes.rdp.model import RDP
from markovrep.processes.state_index import END_CODE
from markovrep.support.arrays import Array, Bools, compute_offsets


def build_mdp_dynamics(mdp: MDP, goals: Bools | None = None) -> _core.TransitionSampler:
    """Build a sampler whose initial state is never terminal.

    A transition's reward is that of its state-action pair or, if `goals` is given, 1 for entering a goal state.
    """
    mdp = add_terminal_transitions(mdp)
    pair_rewards = mdp.rewards.ravel()
    row_lengths = np.diff(mdp.row_offsets)
    successors = mdp.successors
    probabilities = mdp.probabilities
    terminated = mdp.terminal[successors]
    rewards = np.repeat(pair_rewards, row_lengths) if goals is None else goals[successors].astype(np.float64)
    if mdp.may_end:
        # A substochastic row gets a terminating self-loop with the missing probability.
        termination_probabilities = mdp.shortfalls().ravel()
        rows = np.flatnonzero(termination_probabilities)
        row_ends = mdp.row_offsets[rows + 1]
        successors = np.insert(successors, row_ends, rows // mdp.n_actions)
        probabilities = np.insert(probabilities, row_ends, termination_probabilities[rows])
        rewards = np.insert(rewards, row_ends, pair_rewards[rows] if goals is None else 0)
        terminated = np.insert(terminated, row_ends, True)
        row_lengths[rows] += 1
    initial_states = np.flatnonzero((mdp.initial > 0) & ~mdp.terminal).astype(np.int32)
    n_initial = len(initial_states)
    if n_initial == 0:
        raise InputError("every episode starts in a terminal state; initial must include a non-terminal state")
    return _core.TransitionSampler(
        mdp.n_actions,
        compute_offsets(np.append(row_lengths, [n_initial])),
        np.append(probabilities, mdp.initial[initial_states]),
        np.append(successors, initial_states),
        np.append(rewards, np.zeros(n_initial)),
        np.append(terminated, np.zeros(n_initial, np.bool_)),
    )


def build_rdp_dynamics(rdp: RDP, terminal: Bools) -> _core.TransitionSampler:
    """Build a sampler over the automaton's states, which samples rewards instead of using their means."""
    outcomes = rdp.outcomes
    is_end = outcomes.targets == END_CODE
    successors: Array = np.where(is_end, outcomes.rows // rdp.n_actions, outcomes.targets).astype(np.int32)
    terminated = is_end | terminal[successors]
    return _core.TransitionSampler(
        rdp.n_actions, outcomes.row_offsets, outcomes.probabilities, successors, outcomes.rewards, terminated
    )


def build_outcome_dynamics(process: Process) -> _core.TransitionSampler:
    """Build a sampler that returns an index into `process.outcomes`, and so the observation, instead of a state."""
    outcomes = process.outcomes
    indices = np.arange(len(outcomes.targets), dtype=np.int32)
    terminated = outcomes.targets == END_CODE
    return _core.TransitionSampler(
        process.n_actions, outcomes.row_offsets, outcomes.probabilities, indices, outcomes.rewards, terminated
    )
