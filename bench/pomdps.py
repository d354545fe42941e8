"""Times exact RDP construction against a NumPy belief tree, and controllers against Storm's belief unfolding.

python bench/pomdps.py --data-directory DIRECTORY
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import stormpy
import stormpy.pomdp

import markovrep as mr
from data_files import require_data_files
from reporting import print_header, print_row
from timing import measure_best_time, measure_best_times, measure_call

DATA_SOURCE = "Anthony Cassandra's collection of POMDP files"
TREE_HORIZONS = {
    "tiger.95": 10,
    "4x3.95": 6,
    "4x4.95": 10,
    "shuttle.95": 10,
    "paint.95": 10,
    "network": 6,
    "hallway": 3,
    "ejs2": 8,
}
CONTROLLER_MODELS = ["tiger.95", "cheese.95", "4x3.95", "4x4.95", "shuttle.95", "paint.95", "network", "mini-hall2"]
SIZE_LIMITS = [round(1.5**exponent) for exponent in range(1, 34)]
TIMEOUT_SECONDS = 5


def get_dense_transitions(pomdp: mr.POMDP) -> np.ndarray:
    """Return the transition probabilities as a contiguous (A, S, S) array."""
    transitions = pomdp.to_mdp().to_sparse().toarray()
    return transitions.reshape(pomdp.n_states, pomdp.n_actions, -1).transpose(1, 0, 2).copy()


def build_belief_tree(pomdp: mr.POMDP, transitions: np.ndarray, horizon: int) -> list:
    """Return the edges of the belief tree. Like `to_rdp`, this merges equal beliefs and omits the final posteriors."""
    belief_indices: dict[bytes, int] = {}
    layer = [pomdp.initial]
    edges = []
    for _ in range(horizon - 1):
        next_layer = []
        for belief in layer:
            for action in range(pomdp.n_actions):
                joint = (belief @ transitions[action])[:, None] * pomdp.sensor[action]
                for probability, weights in zip(joint.sum(0), joint.T, strict=True):
                    if probability > 0:
                        posterior = weights / probability
                        key = posterior.round(13).tobytes()
                        if key not in belief_indices:
                            belief_indices[key] = len(belief_indices)
                            next_layer.append(posterior)
                        edges.append((belief_indices[key], probability))
        layer = next_layer
    final_observation_distributions = [
        belief @ transitions[action] @ pomdp.sensor[action] for belief in layer for action in range(pomdp.n_actions)
    ]
    return edges + final_observation_distributions


def format_drn(pomdp: mr.POMDP, reward_offset: float) -> str:
    """Return `pomdp` in Storm's DRN format, with `reward_offset` subtracted from each reward.

    Storm's observations are deterministic, so its states are (state, observation) pairs, with an initial and a
    terminal state added. Each step terminates with probability 1 - `pomdp.discount`.
    """
    transitions = get_dense_transitions(pomdp)
    rewards = pomdp.to_mdp().rewards
    pairs = [tuple(pair) for pair in np.argwhere(pomdp.sensor.any(0)).tolist()]
    terminal_index = len(pairs) + 1
    point_beliefs = np.eye(pomdp.n_states)
    storm_states = [(pomdp.initial, 0), *((point_beliefs[state], observation + 1) for state, observation in pairs)]
    lines = [
        "@type: POMDP",
        "@parameters\n",
        "@reward_models\nreward",
        f"@nr_states\n{terminal_index + 1}",
        f"@nr_choices\n{terminal_index * pomdp.n_actions + 1}",
        "@model",
    ]
    for index, (belief, observation) in enumerate(storm_states):
        label = " init" if index == 0 else ""
        lines.append(f"state {index} {{{observation}}} [0]{label}")
        for action in range(pomdp.n_actions):
            joint = pomdp.discount * (belief @ transitions[action])[:, None] * pomdp.sensor[action]
            reward = float(belief @ rewards[:, action] - reward_offset)
            lines.append(f"\taction a{action} [{reward!r}]")
            for next_index, pair in enumerate(pairs, start=1):
                if joint[pair] > 0:
                    lines.append(f"\t\t{next_index} : {float(joint[pair])!r}")
            lines.append(f"\t\t{terminal_index} : {1 - pomdp.discount!r}")
    lines.append(f"state {terminal_index} {{{pomdp.n_observations + 1}}} [0] end")
    lines.append("\taction done [0]")
    lines.append(f"\t\t{terminal_index} : 1")
    return "\n".join(lines) + "\n"


def build_storm_pomdp(pomdp: mr.POMDP) -> tuple[object, float]:
    """Return a Storm model with non-negative rewards, and the offset that converts its values to those of `pomdp`."""
    reward_offset = min(pomdp.to_mdp().rewards.min(), 0)
    options = stormpy.io.DirectEncodingParserOptions()
    options.build_choice_labeling = True
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "model.drn"
        path.write_text(format_drn(pomdp, reward_offset))
        storm_model = stormpy.build_model_from_drn(str(path), options=options)
    return storm_model, reward_offset / (1 - pomdp.discount)


def measure_time_to_value(compute_value: Callable[[int], float], target_value: float) -> tuple[float, float]:
    """Return the seconds and the value at the first size limit that reaches `target_value`, or at the last one run."""
    for size_limit in SIZE_LIMITS:
        job = partial(compute_value, size_limit)
        value, seconds = measure_call(job)
        if value >= target_value:
            return measure_best_time(job, repeat_count=7), value
        if seconds > TIMEOUT_SECONDS:
            break
    return seconds, value


def compare_controllers(name: str, pomdp: mr.POMDP) -> None:
    """Print the default solution, and the times that markovrep and Storm take to reach 1% of the best known value."""
    solution = mr.solve(pomdp)
    best_value = max(solution.value, mr.solve(pomdp, gap=0, max_states=200).value)
    target_value = best_value - 0.01 * abs(best_value)
    storm_model, value_offset = build_storm_pomdp(pomdp)
    (storm_property,) = stormpy.parse_properties('Rmax=? [F "end"]')

    def compute_storm_value(size_limit: int) -> float:
        result = stormpy.pomdp.verify_with_belief_unfolding(
            storm_model, storm_property, max_exploration_size=size_limit, generate_policy=True
        )
        return result.value + value_offset

    def compute_markovrep_value(size_limit: int) -> float:
        return mr.solve(pomdp, max_states=size_limit).value

    storm_seconds, storm_value = measure_time_to_value(compute_storm_value, target_value)
    markovrep_seconds, _ = measure_time_to_value(compute_markovrep_value, target_value)
    default_seconds = measure_best_time(partial(mr.solve, pomdp), repeat_count=3)
    bound_prefix = "" if storm_value >= target_value else "over "
    print_row(
        name,
        solution.policy.automaton.n_states,
        f"{solution.value:.4f}",
        f"{solution.upper_bound:.4f}",
        f"{1000 * default_seconds:.3g}",
        f"{1000 * markovrep_seconds:.3g}",
        f"{bound_prefix}{1000 * storm_seconds:,.1f}",
        f"{storm_value:.4f}",
        f"{bound_prefix}{storm_seconds / markovrep_seconds:,.1f}",
    )


def compare_belief_trees(name: str, pomdp: mr.POMDP, horizon: int) -> None:
    jobs = [partial(build_belief_tree, pomdp, get_dense_transitions(pomdp), horizon), partial(pomdp.to_rdp, horizon)]
    numpy_seconds, markovrep_seconds = measure_best_times(jobs, repeat_count=5)
    print_row(
        name,
        horizon,
        f"{pomdp.to_rdp(horizon).n_states:,}",
        f"{1000 * numpy_seconds:.3g}",
        f"{1000 * markovrep_seconds:.3g}",
        f"{numpy_seconds / markovrep_seconds:.0f}",
    )


def benchmark_controller_size(pomdp: mr.POMDP, max_states: int | None) -> None:
    solution, seconds = measure_call(partial(mr.solve, pomdp, max_states=max_states))
    print_row(
        max_states or "default",
        solution.policy.automaton.n_states,
        f"{solution.value:.4f}",
        f"{solution.upper_bound:.4f}",
        f"{seconds:.2f}",
    )


def run_benchmark() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-directory", type=Path, help="the directory that contains the .POMDP files")
    data_directory = parser.parse_args().data_directory
    file_names = {name: f"{name}.POMDP" for name in (*TREE_HORIZONS, *CONTROLLER_MODELS)}
    require_data_files(data_directory, file_names.values(), DATA_SOURCE)

    def read_model(name: str) -> mr.POMDP:
        return mr.read_pomdp(data_directory / file_names[name])

    print_header("Model", "Horizon", "Beliefs", "numpy, ms", "markovrep, ms", "Ratio")
    for name, horizon in TREE_HORIZONS.items():
        compare_belief_trees(name, read_model(name), horizon)
    print()
    print_header(
        "Model",
        "States",
        "Value",
        "Upper bound",
        "Default, ms",
        "To 1%, ms",
        "Storm to 1%, ms",
        "Storm's value",
        "Ratio",
    )
    for name in CONTROLLER_MODELS:
        compare_controllers(name, read_model(name))
    print()
    print_header("max_states", "States", "Value", "Upper bound", "Seconds")
    hallway = read_model("hallway")
    for max_states in (10, 30, 100, None, 300, 1000):
        benchmark_controller_size(hallway, max_states)


if __name__ == "__main__":
    run_benchmark()
