"""Script that runs a job above each size limit, under a 2 GB memory limit, and prints each outcome."""

import resource
import zipfile
from pathlib import Path

import numpy as np

import markovrep as mr


def write_file(name, text):
    Path(name).write_text(text)
    return name


def write_oversized_archive():
    """Write an archive whose member declares an uncompressed size of 1 TiB."""
    with zipfile.ZipFile("oversized.mrep", "w") as archive:
        archive.writestr("model.json", "{}")
        archive.getinfo("model.json").file_size = 2**40
    return "oversized.mrep"


def write_sparse_workbook():
    """Write a sheet with cells in the last column and the last row."""
    import openpyxl

    workbook = openpyxl.Workbook()
    workbook.active.append(["episode", "action", "reward"])
    workbook.active["XFD2"] = workbook.active["A1048576"] = 1
    workbook.save("sparse.xlsx")
    return "sparse.xlsx"


def create_cyclic_counter(n_states):
    return mr.Moore(np.roll(np.arange(n_states), 1)[:, None], np.arange(n_states))


maze = mr.domains.cheese(12)
maze_mdp = mr.domains.cheese(12).to_mdp()
dot_self_loops = "".join(f's{k} -> s{k} [label="i{k}/o"]\n' for k in range(20_000))
JOBS = {
    "episodes": lambda: maze.simulate(10**10),
    "steps": lambda: maze.with_horizon(10**6).simulate(10**6),
    "states of a .POMDP": lambda: mr.read_pomdp(
        write_file("m.POMDP", "states: 2000000000 actions: 9 observations: 9 T: * uniform")
    ),
    "entries of a .POMDP": lambda: mr.read_pomdp(
        write_file("m.POMDP", "states: 60000 actions: 9 observations: 9 T: * uniform O: * uniform")
    ),
    "states of a .tra": lambda: mr.read_mdp(write_file("m.tra", "2000000000 1 1\n0 0 0 1")),
    "choices of a .tra": lambda: mr.read_mdp(write_file("m.tra", "mdp\n0 2000000000 0 1")),
    "cells of a .dot": lambda: mr.read_dot(write_file("m.dot", "digraph { __start0 -> s0\n" + dot_self_loops + "}")),
    "nesting of a .dot": lambda: mr.read_dot(write_file("m.dot", "digraph " + "{" * 10**6)),
    "nesting of JSON": lambda: mr.read_episodes(write_file("m.jsonl", '{"action": ' + "[" * 10**6)),
    "word length of an Abbadingo file": lambda: mr.read_abbadingo(write_file("m.dat", "1 2\n1 2000000000 0")),
    "cells of a sheet": lambda: mr.read_episodes(write_sparse_workbook()),
    "a saved model": lambda: mr.load(write_oversized_archive()),
    "a product": lambda: create_cyclic_counter(50_021).product(create_cyclic_counter(50_023), max_states=10**7),
    "a horizon": lambda: mr.solve(maze_mdp, horizon=2**40),
    "an occupancy table": lambda: mr.occupancy(maze_mdp, horizon=2**31 - 1),
    "checkpoints": lambda: mr.train_seeds(mr.agents.QLearning(), maze_mdp, seeds=10**9, steps=10, discount=0.9),
    "bins": lambda: mr.Episodes.from_arrays([[0.5]], [[0]], [[0]], bins=10**10),
    "exploration": lambda: mr.MDP.explore(0, lambda state, action: [(1, state + 1, 0)], [0], max_states=10**5),
}
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9, 2 * 10**9))
for name, job in JOBS.items():
    try:
        job()
        print(name, "raised no error")
    except mr.MarkovrepError:
        print("rejected")
    except MemoryError:
        print(name, "ran out of memory")
