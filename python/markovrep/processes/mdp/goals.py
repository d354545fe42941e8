"""Goal MDPs (Definition 3.2), whose reward is 1 for entering a goal state and 0 otherwise."""

from dataclasses import replace

import numpy as np

from markovrep.processes.mdp.model import (
    MDP,
    TerminalTransitions,
    assemble_mdp,
    check_mdp,
    replace_rewards,
    set_mdp_fields,
)
from markovrep.support.arrays import Bools, Floats, Ints, sum_by_group

GOAL_REWARD_TOLERANCE = 1e-9


def add_terminal_transitions(mdp: MDP) -> MDP:
    """Return an equivalent MDP in which each termination in a terminal state is an explicit transition into it."""
    check_mdp(mdp)
    if mdp.terminal_transitions is None:
        return mdp
    rows, targets, probabilities = mdp.terminal_transitions
    is_added = mdp.terminal[targets]
    if not is_added.any():
        return mdp
    remaining = TerminalTransitions(rows[~is_added], targets[~is_added], probabilities[~is_added])
    return assemble_mdp(
        rows=np.append(mdp.compute_entry_rows(), rows[is_added]),
        successors=np.append(mdp.successors, targets[is_added]),
        probabilities=np.append(mdp.probabilities, probabilities[is_added]),
        rewards=mdp.rewards,
        initial=mdp.initial,
        names=mdp.names,
        terminal_transitions=None if is_added.all() else remaining,
        discount=mdp.discount,
    )


def goal_states(mdp: MDP) -> Bools | None:
    """Find the goal states of a goal MDP.

    These are terminal states such that the reward of each available action in a non-terminal state equals its
    probability of entering one of them. Where the rewards are ambiguous, the label "goal" is tried too.

    Args:
        mdp: The MDP to inspect.

    Returns:
        The (S,) mask of goal states, or `None` if `mdp` is not a goal MDP.

    Raises:
        InputError: If `mdp` is not an `MDP`.
    """
    terminal = check_mdp(mdp).terminal
    if not terminal.any() or not 0 < mdp.rewards.max() <= 1 + GOAL_REWARD_TOLERANCE:
        return None
    tolerance = GOAL_REWARD_TOLERANCE * mdp.rewards.max()
    mdp = add_terminal_transitions(mdp)
    entries = np.flatnonzero(terminal[mdp.successors])
    rows = np.searchsorted(mdp.row_offsets, entries, "right") - 1
    exceeds_reward = mdp.probabilities[entries] > mdp.rewards.ravel()[rows] + tolerance
    candidates = terminal.copy()
    candidates[mdp.successors[entries[exceeds_reward & ~terminal[rows // mdp.n_actions]]]] = False
    # A non-goal terminal state remains a candidate if every row that enters it enters a goal with higher probability.
    for goals in (candidates, candidates & mdp.labels.get("goal", False)):
        errors = np.abs(mdp.expected(goals) - mdp.rewards)
        if (errors[mdp.available & ~terminal[:, None]] <= tolerance).all():
            return goals
    return None


def compute_termination_probabilities(mdp: MDP, states: Bools) -> Floats:
    """Return the (S, A) probabilities of terminating in `states` through one of `mdp.terminal_transitions`."""
    if mdp.terminal_transitions is None:
        return np.zeros(mdp.rewards.shape)
    rows, targets, probabilities = mdp.terminal_transitions
    return sum_by_group(rows, probabilities * states[targets], mdp.rewards.size).reshape(mdp.rewards.shape)


def find_terminating_rows(mdp: MDP, goals: Bools) -> tuple[Ints, Floats]:
    """Return the rows with a positive probability of terminating in `goals`, and those probabilities."""
    if mdp.terminal_transitions is None:
        return np.zeros(0, np.int64), np.zeros(0)
    probabilities = compute_termination_probabilities(mdp, goals).ravel()
    return np.flatnonzero(probabilities), probabilities[probabilities > 0]


def build_goal_mdp(mdp: MDP, goals: Bools) -> MDP:
    """Return the MDP with the same dynamics in which entering `goals` terminates with reward 1, the only reward."""
    entry_probabilities = mdp.expected(goals) + compute_termination_probabilities(mdp, goals)
    entry_probabilities[goals] = 0
    rewards = np.where(mdp.available, entry_probabilities, -np.inf)
    goal_mdp = replace_rewards(mdp, rewards, terminal_mask=goals[:, None])
    names = replace(mdp.names, labels=mdp.names.labels | {"goal": goals})
    set_mdp_fields(goal_mdp, terminal_transitions=None, names=names)
    return goal_mdp
