"""Offline solvers for a log whose observations are the states of a layered automaton."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from markovrep.automata import LOST
from markovrep.episodes import UNSEEN, Episodes
from markovrep.planning.mdp.solvers import NO_PESSIMISM, PessimismPenalty, compute_optimal_schedule
from markovrep.planning.objective import Objective
from markovrep.processes.mdp.model import assemble_mdp
from markovrep.support import checks
from markovrep.support.arrays import Bools, compute_offsets, divide_or_default, factorize_rows, sum_by_group
from markovrep.symbols import Label

Solver = Callable[[Episodes, float, float], Mapping[Label, Label]]
"""Takes the Markov-transformed episodes, epsilon and delta. Returns an action for each state that it can decide."""


@dataclass(frozen=True)
class PlugIn:
    """The plug-in solver, which plans on the empirical model."""

    def __call__(self, episodes: Episodes, epsilon: float, delta: float) -> dict[Label, Label]:
        return _plan_on_samples(episodes, np.ones(episodes.n_steps, np.bool_), penalty_scale=0)


@dataclass(frozen=True)
class VILCB:
    """Value iteration with lower confidence bounds.

    With rewards scaled to [0, 1] and L = ln(NH / delta), a state and action with n samples has the Bernstein penalty
    `min(H, sqrt(c L variance / n) + c H L / n)`.

    Attributes:
        c: The constant in the penalty.
    """

    c: float = 1.0

    def __post_init__(self) -> None:
        checks.check_range("c", self.c, 0, 1e12, closed=True)

    def __call__(self, episodes: Episodes, epsilon: float, delta: float) -> dict[Label, Label]:
        penalty_scale = self.c * math.log(len(episodes) * episodes.horizon / delta)
        return _plan_on_samples(episodes, self._select_samples(episodes, delta), penalty_scale)

    def _select_samples(self, episodes: Episodes, delta: float) -> Bools:
        return np.ones(episodes.n_steps, np.bool_)


@dataclass(frozen=True)
class SubsampledVILCB(VILCB):
    """VI-LCB with two-fold subsampling, on half of the episodes.

    Attributes:
        c: The constant in the penalty.
        trim: Of a state that the other half visits n times, at most `n - trim * sqrt(n ln(HS / delta))` samples count.
    """

    trim: float = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.check_range("trim", self.trim, 0, 1e12, closed=True)

    def _select_samples(self, episodes: Episodes, delta: float) -> Bools:
        states = episodes.current_observations
        state_count = len(episodes.observation_labels)
        is_main_half = np.repeat(np.arange(len(episodes)) % 2 == 0, episodes.lengths)
        auxiliary_counts = np.bincount(states[~is_main_half], minlength=state_count)
        deviations = np.sqrt(auxiliary_counts * math.log(episodes.horizon * state_count / delta))
        max_samples = auxiliary_counts - self.trim * deviations
        steps = np.flatnonzero(is_main_half)
        steps = steps[np.argsort(states[steps], kind="stable")]
        offsets = compute_offsets(np.bincount(states[steps], minlength=state_count))
        ranks = np.arange(len(steps)) - offsets[states[steps]]
        is_selected = np.zeros(episodes.n_steps, np.bool_)
        is_selected[steps[ranks + 1 <= max_samples[states[steps]]]] = True
        return is_selected


SOLVERS: dict[str, Solver] = {"subsampled-vi-lcb": SubsampledVILCB(), "vi-lcb": VILCB(), "plug-in": PlugIn()}


def _plan_on_samples(episodes: Episodes, step_mask: Bools, penalty_scale: float) -> dict[Label, Label]:
    """Plan on the empirical model of the steps in `step_mask`. A state without samples has the minimum value."""
    table = episodes.table
    horizon = episodes.horizon
    labels = episodes.observation_labels
    step_mask = step_mask & (episodes.current_observations != labels.encode_label(LOST))
    if not step_mask.any():
        return {}
    times = episodes.times[step_mask]
    states = episodes.current_observations[step_mask]
    steps = episodes.steps[step_mask]
    terminated = episodes.is_terminal_step[step_mask]
    next_states = table.observations[steps]
    min_reward = float(table.rewards.min(initial=0 if terminated.any() else np.inf))
    max_reward = float(table.rewards.max(initial=0 if terminated.any() else -np.inf))
    # The steps after a termination have reward 0, which is no longer 0 once rewards are scaled.
    shifted_rewards = table.rewards[steps] - min_reward * (1 + terminated * (horizon - 1 - times))
    rewards = shifted_rewards / (max_reward - min_reward or 1.0)

    representatives, nodes = factorize_rows(times, states)
    node_times = times[representatives]
    node_states = states[representatives]
    node_count = len(representatives)
    node_by_state = np.full(len(labels) + 1, -1)
    node_by_state[node_states] = np.arange(node_count)
    rows = nodes * len(episodes.action_labels) + table.actions[steps]
    row_count = node_count * len(episodes.action_labels)
    counts = np.bincount(rows, minlength=row_count)
    outcome_counts = sum_by_group(rows, terminated | (next_states != UNSEEN), row_count)
    continues = ~terminated & (node_by_state[next_states] >= 0)
    mean_rewards = divide_or_default(sum_by_group(rows, rewards, row_count), counts, -np.inf)
    mdp = assemble_mdp(
        rows[continues],
        node_by_state[next_states[continues]],
        1 / outcome_counts[rows[continues]],
        mean_rewards.reshape(node_count, -1),
        np.zeros(node_count),
    )
    schedule = compute_optimal_schedule(
        mdp,
        Objective(horizon),
        layer_offsets=compute_offsets(np.bincount(node_times, minlength=horizon)),
        pessimism=PessimismPenalty(counts.astype(np.float64), penalty_scale) if penalty_scale else NO_PESSIMISM,
    )
    actions = schedule.get_actions(node_times, np.arange(node_count))
    return {labels[state]: episodes.action_labels[action] for state, action in zip(node_states, actions, strict=True)}
