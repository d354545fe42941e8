"""Times abstractions and flat planning in the same run."""

import argparse
import ctypes
from functools import partial

import numpy as np

import markovrep as mr
import models
from markovrep.domains import room_layout, rooms
from process_memory import read_resident_bytes
from reporting import print_header, print_row
from timing import measure_best_time, measure_best_times, measure_call

MAPS = {
    "400 rooms": {"layout": room_layout(20, 20, 25)},
    "four actions, noise 0.2": {"layout": room_layout(20, 20, 25, seed=1), "noise": 0.2, "moves_only": True},
    "no noise": {"layout": room_layout(20, 20, 25, seed=2), "noise": 0, "moves_only": True},
    "doors of 3 cells": {"layout": room_layout(20, 20, 25, door=3, seed=3)},
    "100 rooms of 50 by 50": {"layout": room_layout(10, 10, 50, seed=4)},
    "25 rooms": {"layout": room_layout(5, 5, 25, seed=5)},
    "1,600 rooms": {"layout": room_layout(40, 40, 25, seed=6)},
}
ROOMS_DISCOUNT = 0.999
PARTITION_DISCOUNT = 0.99
GOAL_COUNT = 8


def benchmark_map(name: str, threads: int) -> None:
    """Print the times to build an abstraction of the map `name`, and to plan for `GOAL_COUNT` random goals."""
    problem = rooms(goal=(3, 3), **MAPS[name])
    mdp = problem.mdp
    solve_flat = partial(mr.solve, discount=ROOMS_DISCOUNT, threads=threads)
    build_abstraction = partial(mr.abstract, mdp, problem.blocks.codes, discount=ROOMS_DISCOUNT, threads=threads)
    flat_seconds, build_seconds = measure_best_times(
        [partial(solve_flat, mdp), lambda: build_abstraction().realize().value], repeat_count=2
    )
    abstraction = build_abstraction()

    def measure_goal(state: int) -> tuple[float, float, float]:
        """Return the seconds of flat and of abstract planning for the goal `state`, and the relative value loss."""
        plan_for_goal = partial(abstraction.for_goal, [mdp.states[state]], max_rounds=0)
        goal_mdp = plan_for_goal().mdp
        jobs = [partial(solve_flat, goal_mdp), lambda: plan_for_goal().realize().policy]
        flat_time, abstract_time = measure_best_times(jobs, repeat_count=2)
        relative_loss = 1 - plan_for_goal().realize().values.mean() / solve_flat(goal_mdp).values.mean()
        return flat_time, abstract_time, relative_loss

    goal_states = np.random.default_rng(1).integers(mdp.n_states, size=GOAL_COUNT)
    flat_times, abstract_times, losses = np.transpose([measure_goal(state) for state in goal_states])
    speedups = flat_times / abstract_times
    print_row(
        name,
        f"{mdp.n_states:,}",
        f"{flat_seconds:.3f}",
        f"{build_seconds:.2f}",
        f"{build_seconds / flat_seconds:.1f}",
        abstraction.rounds,
        f"{np.median(flat_times) * 1e3:.0f}",
        f"{np.median(abstract_times) * 1e3:.1f}",
        f"{np.median(speedups):.0f} ({speedups.min():.0f})",
        f"{losses.max():.1e}",
    )


def benchmark_partition(name: str, mdp: mr.MDP, blocks: np.ndarray, threads: int) -> None:
    """Print the time to build the abstraction of `mdp` by `blocks`, its size, and its value loss."""
    settings = {"discount": PARTITION_DISCOUNT, "threads": threads}
    flat_seconds = measure_best_time(partial(mr.solve, mdp, **settings), repeat_count=2)
    abstraction, build_seconds = measure_call(partial(mr.abstract, mdp, blocks, **settings))
    unabstracted_block_count = sum(not targets for targets in abstraction.targets.values())
    optimal_values = mr.solve(mdp, discount=PARTITION_DISCOUNT, tol=1e-9).values
    max_loss = (optimal_values - abstraction.realize().values).max()
    print_row(
        name,
        f"{mdp.n_states:,}",
        f"{len(abstraction.nodes):,}",
        unabstracted_block_count,
        f"{flat_seconds:.3f}",
        f"{build_seconds:.2f}",
        abstraction.rounds,
        f"{abstraction.loss_bound:.0e}",
        f"{max_loss:.0e}",
    )


def benchmark_unstructured_partitions(threads: int) -> None:
    """Benchmark partitions whose blocks are not separated by bottleneck states."""
    rng = np.random.default_rng(0)
    for side, block_side in ((100, 10), (200, 25), (500, 25)):
        grid = models.build_grid(side, goal="centre")
        state_rewards = rng.random((side**2, 1)) ** 20
        mdp = mr.MDP.from_sparse(grid.transitions, np.repeat(state_rewards, grid.rewards.shape[1], axis=1))
        rows, columns = np.divmod(np.arange(side**2), side)
        blocks = rows // block_side * side + columns // block_side
        benchmark_partition(f"open grid, dense rewards, blocks of {block_side}", mdp, blocks, threads)
    for n_states in (1000, 100_000):
        mdp = mr.MDP.from_sparse(*models.build_garnet(n_states, seed=0))
        benchmark_partition("random model, 10 random blocks", mdp, rng.integers(10, size=n_states), threads)


def measure_live_bytes() -> int:
    """Return the resident set size, after returning freed heap memory to the operating system."""
    ctypes.CDLL(None).malloc_trim(0)
    return read_resident_bytes()


def benchmark_memory(rooms_per_side: int) -> None:
    """Print the size of a map's MDP, and the memory that its abstraction retains."""
    problem = rooms(room_layout(rooms_per_side, rooms_per_side, 25), goal=(3, 3))
    mdp = problem.mdp
    model_bytes = sum(array.nbytes for array in (mdp.row_offsets, mdp.successors, mdp.probabilities, mdp.rewards))
    initial_bytes = measure_live_bytes()
    abstraction = mr.abstract(mdp, problem.blocks, discount=ROOMS_DISCOUNT)
    added_bytes = measure_live_bytes() - initial_bytes
    room_count = len(abstraction.blocks) - 1
    print(f"{room_count:,} rooms: model {model_bytes / 1e6:.0f} MB, abstraction {added_bytes / 1e6:.0f} MB")


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--maps", nargs="*", choices=MAPS, default=list(MAPS))
    parser.add_argument("--memory", type=int, metavar="ROOMS_PER_SIDE", help="measure only the memory usage")
    arguments = parser.parse_args()
    if arguments.memory:
        benchmark_memory(arguments.memory)
        return
    print_header(
        "Map",
        "States",
        "Flat, s",
        "Building, s",
        "Building, in flat solves",
        "Rounds",
        "Flat solve, ms",
        "New goal, ms",
        "Speedup (minimum)",
        "Loss",
    )
    for name in arguments.maps:
        benchmark_map(name, arguments.threads)
    print()
    print_header(
        "Model", "States", "Abstract states", "Unabstracted blocks", "Flat, s", "Building, s", "Rounds", "Bound", "Loss"
    )
    benchmark_unstructured_partitions(arguments.threads)


if __name__ == "__main__":
    run_benchmark()
