"""Sampling episodes from an RDP or a POMDP."""

import numpy as np

from markovrep import _core
from markovrep.episodes.episodes import MAX_STEPS, Episodes, StepTable, drop_unused_labels
from markovrep.errors import LimitError
from markovrep.processes.policies.policy import HistoryPolicy
from markovrep.processes.policies.schedule import StatePolicy, build_policy_table
from markovrep.processes.process import Process
from markovrep.processes.product import build_policy_product
from markovrep.processes.state_index import END_CODE
from markovrep.support import checks
from markovrep.support.arrays import factorize_rows
from markovrep.support.execution import resolve_thread_count

MAX_SIMULATED_EPISODES = 500_000_000


def simulate_episodes(
    process: Process,
    policy: StatePolicy | HistoryPolicy,
    *,
    n_episodes: int,
    horizon: int,
    seed: int,
    threads: int | None,
) -> Episodes:
    n_episodes = checks.check_integer("n_episodes", n_episodes, 1, MAX_SIMULATED_EPISODES)
    seed = checks.check_seed(seed)
    if isinstance(policy, HistoryPolicy):
        process = build_policy_product(process, policy, horizon)
        policy = None  # each product state has one available action
    outcomes = process.outcomes
    n_transitions = outcomes.n_transitions
    # The core checks this too, but only after allocating a length for every episode.
    if n_episodes * horizon > MAX_STEPS and not (outcomes.targets == END_CODE).any():
        raise LimitError(
            f"{n_episodes:,} episodes of {horizon:,} steps exceed {MAX_STEPS:,} steps; lower n_episodes or the horizon"
        )
    actions = (outcomes.rows[:n_transitions] % process.n_actions).astype(np.int32)
    _, reward_codes = np.unique(outcomes.rewards[:n_transitions], return_inverse=True)
    representatives, step_codes = factorize_rows(actions, reward_codes, outcomes.observations[:n_transitions])
    emissions = np.concatenate([step_codes, outcomes.observations[outcomes.initial_entries]]).astype(np.uint32)
    policy_table = build_policy_table(policy, process.available, horizon)
    offsets, first_observations, terminated, steps = _core.simulate_episodes(
        process, emissions, policy_table, n_episodes, horizon, seed, MAX_STEPS, resolve_thread_count(threads)
    )
    episodes = Episodes(
        offsets=offsets,
        first_observations=first_observations,
        terminated=terminated,
        steps=steps,
        table=StepTable(
            actions=actions[representatives],
            rewards=outcomes.rewards[representatives],
            observations=outcomes.observations[representatives],
        ),
        observation_labels=process.observations,
        action_labels=process.actions,
    )
    return drop_unused_labels(episodes)
