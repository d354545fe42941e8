"""Times `RDP.simulate` against a vectorized NumPy sampler. Both store episodes. Run: python bench/simulation.py"""

from collections.abc import Callable
from functools import partial

import numpy as np

import markovrep as mr
from reporting import print_header, print_row
from timing import measure_best_times

ENVIRONMENTS = {
    "cheese": mr.domains.cheese(12),
    "mini-hall": mr.domains.mini_hall(),
    "random, 20 states": mr.domains.random_rdp(20, 4, 4, 20),
}
EPISODE_COUNTS = (1_000, 100_000, 1_000_000)


def build_outcome_table(rdp: mr.RDP) -> np.ndarray:
    """Return the probabilities, next states, observation codes and rewards, as a (4, rows, outcomes) array.

    Row `state * n_actions + action` has the outcomes of that pair, and the last row has the initial distribution.
    """
    rows = [rdp.outcomes_of(state, action) for state in range(rdp.n_states) for action in rdp.actions]
    rows.append([(*start, 0.0) for start in rdp.starts()])
    table = np.zeros((4, len(rows), max(map(len, rows))))
    for row_index, outcomes in enumerate(rows):
        for outcome_index, (probability, next_state, observation, reward) in enumerate(outcomes):
            table[:, row_index, outcome_index] = probability, next_state, rdp.observations.code(observation), reward
    return table


def build_numpy_sampler(rdp: mr.RDP) -> Callable[[int], tuple[np.ndarray, ...]]:
    """Return a function that samples episodes of the uniform policy by inverse transform, one step of all at a time."""
    table = build_outcome_table(rdp)
    _, row_count, max_outcome_count = table.shape
    cdf_columns = np.ascontiguousarray(table[0].cumsum(1)[:, :-1].T, np.float32)
    entry_states = table[1].astype(np.int32).ravel()
    entry_observations = table[2].astype(np.int32).ravel()
    entry_rewards = table[3].ravel()

    def sample_entries(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        thresholds = rng.random(len(rows), np.float32)
        entries = rows * max_outcome_count
        for cdf_column in cdf_columns:
            entries += thresholds >= cdf_column.take(rows)
        return entries

    def sample_episodes(episode_count: int) -> tuple[np.ndarray, ...]:
        rng = np.random.default_rng(0)
        actions = rng.integers(rdp.n_actions, size=(rdp.horizon, episode_count), dtype=np.int32)
        observations = np.empty((rdp.horizon + 1, episode_count), np.int32)
        rewards = np.empty((rdp.horizon, episode_count))
        entries = sample_entries(np.full(episode_count, row_count - 1), rng)
        observations[0] = entry_observations.take(entries)
        for step in range(rdp.horizon):
            entries = sample_entries(entry_states.take(entries) * rdp.n_actions + actions[step], rng)
            observations[step + 1] = entry_observations.take(entries)
            rewards[step] = entry_rewards.take(entries)
        return observations, actions, rewards

    return sample_episodes


def run_benchmark() -> None:
    print_header("Environment", "Episodes", "NumPy (ms)", "Speedup, 1 thread", "Speedup, all threads")
    for name, rdp in ENVIRONMENTS.items():
        for episode_count in EPISODE_COUNTS:
            jobs = [
                partial(build_numpy_sampler(rdp), episode_count),
                partial(rdp.simulate, episode_count, threads=1),
                partial(rdp.simulate, episode_count),
            ]
            numpy_seconds, serial_seconds, parallel_seconds = measure_best_times(jobs, repeat_count=3)
            print_row(
                name,
                f"{episode_count:,}",
                f"{numpy_seconds * 1e3:,.1f}",
                f"{numpy_seconds / serial_seconds:.1f}",
                f"{numpy_seconds / parallel_seconds:.1f}",
            )


if __name__ == "__main__":
    run_benchmark()
