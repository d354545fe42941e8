"""Times minimization and intersection against OpenFst, and reading and running machines against AALpy.

markovrep's times include constructing the machine from arrays. OpenFst's do not.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pywrapfst as fst
from aalpy.utils import load_automaton_from_file

import markovrep as mr
from reporting import print_header, print_row
from timing import Job, measure_best_time, measure_best_times, measure_call, set_core_count

INPUT_COUNT = 4
WORD_LENGTH = 20
MINIMAL_STATE_COUNT = 100

type MachineArrays = tuple[np.ndarray, np.ndarray]
"""Next states (states, inputs), and binary outputs: per transition for a Mealy machine, per state for a DFA."""


def build_random_arrays(n_states: int, is_mealy: bool, seed: int = 1) -> MachineArrays:
    rng = np.random.default_rng(seed)
    transitions = rng.integers(n_states, size=(n_states, INPUT_COUNT))
    outputs = rng.integers(2, size=transitions.shape if is_mealy else n_states)
    return transitions, outputs


def build_chain_arrays(n_states: int, is_mealy: bool) -> MachineArrays:
    """The inputs increment, keep, decrement and reset the state. Only the last state has output 1."""
    states = np.arange(n_states)
    last_state = n_states - 1
    transitions = np.column_stack(
        [np.minimum(states + 1, last_state), states, np.maximum(states - 1, 0), np.zeros_like(states)]
    )
    outputs = (transitions if is_mealy else states) == last_state
    return transitions, outputs.astype(int)


def build_redundant_arrays(n_states: int, is_mealy: bool) -> MachineArrays:
    """Copies of a random machine with `MINIMAL_STATE_COUNT` states. Each transition enters a random copy."""
    transitions, outputs = build_random_arrays(MINIMAL_STATE_COUNT, is_mealy)
    copy_indices = np.random.default_rng(2).integers(n_states // MINIMAL_STATE_COUNT, size=(n_states, INPUT_COUNT))
    original_states = np.arange(n_states) % MINIMAL_STATE_COUNT
    return transitions[original_states] + MINIMAL_STATE_COUNT * copy_indices, outputs[original_states]


ARRAY_BUILDERS = {"random": build_random_arrays, "chain": build_chain_arrays, "redundant": build_redundant_arrays}


def build_acceptor(transitions: np.ndarray, outputs: np.ndarray) -> fst.VectorFst:
    """Return the equivalent OpenFst acceptor. A Mealy machine's output is encoded in the arc's label."""
    is_mealy = outputs.ndim == 2
    unit_weight = fst.Weight.one("tropical")
    labels = 1 + 2 * np.arange(INPUT_COUNT) + (outputs if is_mealy else np.zeros_like(transitions))
    acceptor = fst.VectorFst()
    acceptor.add_states(len(transitions))
    acceptor.set_start(0)
    for state, arcs in enumerate(np.stack([labels, transitions], axis=2).tolist()):
        for label, next_state in arcs:
            acceptor.add_arc(state, fst.Arc(label, label, unit_weight, next_state))
        if is_mealy or outputs[state]:
            acceptor.set_final(state)
    return acceptor.arcsort()


def run_on_cores(core_count: int, job: Job) -> None:
    set_core_count(core_count)
    job()


def print_comparison(operation: str, size: str, baseline_seconds: float, job: Job) -> None:
    """Time `job` on one and two cores, and print the times and the speedups relative to `baseline_seconds`."""
    times = measure_best_times([partial(run_on_cores, core_count, job) for core_count in (1, 2)], repeat_count=5)
    print_row(
        operation,
        size,
        *(f"{1000 * seconds:,.1f}" for seconds in (baseline_seconds, *times)),
        *(f"{baseline_seconds / seconds:.1f}" for seconds in times),
    )


def benchmark_minimization(structure: str, n_states: int, machine_type: type[mr.DFA | mr.Mealy]) -> None:
    arrays = ARRAY_BUILDERS[structure](n_states, is_mealy=machine_type is mr.Mealy)
    original_acceptor = build_acceptor(*arrays)
    baseline_times = []
    for _ in range(1 if n_states > 10**5 else 3):
        acceptor = original_acceptor.copy().set_properties(fst.I_LABEL_SORTED, fst.I_LABEL_SORTED)
        acceptor.set_start(0)  # Triggers the copy-on-write outside the timed call.
        _, seconds = measure_call(acceptor.minimize)
        baseline_times.append(seconds)

    def minimize_machine() -> mr.DFA | mr.Mealy:
        return machine_type(*arrays).minimize()

    assert acceptor.num_states() == minimize_machine().n_states
    print_comparison(f"{structure} {machine_type.__name__}", f"{n_states:,}", min(baseline_times), minimize_machine)


def benchmark_intersection(n_states: int) -> None:
    left_arrays = build_random_arrays(n_states, is_mealy=False, seed=1)
    right_arrays = build_random_arrays(n_states, is_mealy=False, seed=2)
    baseline_job = partial(fst.intersect, build_acceptor(*left_arrays), build_acceptor(*right_arrays), connect=False)

    def intersect_machines() -> mr.DFA:
        return mr.DFA(*left_arrays).intersection(mr.DFA(*right_arrays))

    assert baseline_job().num_states() == intersect_machines().n_states
    baseline_seconds = measure_best_time(baseline_job, repeat_count=3)
    print_comparison("intersection", f"{n_states:,} by {n_states:,}", baseline_seconds, intersect_machines)


def compare_with_aalpy(n_states: int, dot_path: Path) -> None:
    """Time reading a Mealy machine of `n_states` states from `dot_path`, and running it on `n_states` words."""
    size = f"{n_states:,}"
    machine = mr.Mealy(*build_random_arrays(n_states, is_mealy=True))
    machine.write_dot(dot_path)
    load_aalpy_machine = partial(load_automaton_from_file, dot_path, "mealy")
    load_seconds = measure_best_time(load_aalpy_machine, repeat_count=3)
    print_comparison("read .dot", size, load_seconds, lambda: mr.read_dot(dot_path))

    aalpy_machine = load_aalpy_machine()
    word_array = np.random.default_rng(0).integers(INPUT_COUNT, size=(n_states, WORD_LENGTH))
    words = word_array.tolist()
    run_seconds = measure_best_time(
        lambda: [aalpy_machine.execute_sequence(aalpy_machine.initial_state, word) for word in words], repeat_count=3
    )
    jobs = {
        "as an array": lambda: machine.run_batch(word_array),
        "as lists": lambda: machine.run_batch(words),
        "one by one": lambda: [machine.run(word) for word in words],
    }
    for input_format, job in jobs.items():
        print_comparison(f"run {size} words, {input_format}", size, run_seconds, job)


def run_benchmark() -> None:
    print_header("Operation", "States", "Baseline, ms", "1 thread", "2 threads", "Ratio, 1", "Ratio, 2")
    with tempfile.TemporaryDirectory() as directory:
        for n_states in (100, 20_000):
            compare_with_aalpy(n_states, Path(directory) / "machine.dot")
    benchmark_intersection(n_states=1000)
    for n_states in (10**4, 10**5, 10**6):
        for structure in ARRAY_BUILDERS:
            for machine_type in (mr.DFA, mr.Mealy):
                benchmark_minimization(structure, n_states, machine_type)


if __name__ == "__main__":
    run_benchmark()
