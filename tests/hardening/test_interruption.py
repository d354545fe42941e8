"""Ctrl-C during a computation, and process termination during a write."""

import signal
import subprocess
import sys
import threading
from _thread import interrupt_main

import numpy as np
import pytest

import markovrep as mr


def create_random_episodes(n_episodes, horizon):
    rng = np.random.default_rng(0)
    return mr.Episodes.from_arrays(*rng.integers(4, size=(3, n_episodes, horizon)))


def create_cycle_mdp(n_states):
    from scipy.sparse import csr_array

    states = np.arange(n_states)
    transitions = csr_array((np.ones(n_states), (states, np.roll(states, 1))))
    return mr.MDP.from_sparse(transitions, np.eye(n_states, 1))


def create_random_pomdp():
    rng = np.random.default_rng(0)
    transition_probabilities = rng.dirichlet(np.full(30, 0.05), (4, 30))
    observation_probabilities = rng.dirichlet(np.ones(8), (4, 30))
    return mr.POMDP.from_arrays(transition_probabilities, observation_probabilities, rng.random((30, 4)))


# Factories of (function, argument, options). Each call would run far longer than the test timeout.
LONG_RUNNING_CALLS = {
    "learn": lambda: (mr.learn, create_random_episodes(500, 60), {"effort": 1000}),
    "induction": lambda: (mr.solve, create_cycle_mdp(5000), {"horizon": 2**31 - 1}),
    "evaluation": lambda: (mr.evaluate, create_cycle_mdp(5000), {"horizon": 2**31 - 1}),
    "controller": lambda: (mr.solve, create_random_pomdp(), {"discount": 0.99, "gap": 1e-9, "max_states": 10**8}),
}


@pytest.mark.parametrize("name", LONG_RUNNING_CALLS)
def test_ctrl_c_interrupts_long_computation(name, request):
    function, argument, options = LONG_RUNNING_CALLS[name]()
    # A background job starts with SIGINT ignored.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous_handler))
    timer = threading.Timer(0.5, interrupt_main)
    timer.start()
    request.addfinalizer(timer.cancel)
    with pytest.raises(KeyboardInterrupt):
        function(argument, **options)


KILLED_WRITER_SCRIPT = """
import os, resource, signal, sys
import markovrep as mr
maze = mr.domains.cheese(4)
path = sys.argv[1]
suffix = path.rpartition(".")[2]
log = maze.simulate(50)
result = mr.learn(log, effort=0.01)
writers = {"mrep": result.save, "html": result.report, "csv": log.write, "parquet": log.write}
writers["MDP"] = maze.to_mdp().write
write_file = writers.get(suffix, lambda path: mr.export(maze, path))
write_file(f"{path}.first.{suffix}")  # completes the lazy imports before the size limit applies
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # the kernel then kills the process when a file exceeds 100 bytes
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
write_file(path)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs RLIMIT_FSIZE")
@pytest.mark.parametrize("suffix", ["mrep", "html", "csv", "parquet", "MDP", "json", "dot", "drn"])
def test_kill_during_write_preserves_existing_file(suffix, tmp_path):
    path = tmp_path / f"existing.{suffix}"
    path.write_text("the old contents")
    process = subprocess.run([sys.executable, "-c", KILLED_WRITER_SCRIPT, path], check=False)
    assert process.returncode == -signal.SIGXFSZ
    assert path.read_text() == "the old contents"
    assert [temporary_file.stat().st_size for temporary_file in tmp_path.glob(".*.part")] == [100]
