"""The jobs that features.py times. A `prepare_*` function takes a size and does the untimed setup."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import openpyxl
import polars as pl
import stormpy
from aalpy.learning_algs import run_Alergia
from aalpy.utils import save_automaton_to_file

import feature_inputs as inputs
import markovrep as mr
from feature_inputs import HORIZON, MAZE
from markovrep.integrations.envs import HiddenEnv
from markovrep.integrations.wrappers import ShapedRewards, WithMemory
from timing import Job

type JobFactory = Callable[[int], list[Job]]
"""From a size to markovrep's job, followed by the baseline's job if there is one."""

DATASET_IDS = count()
TRAINING_ROOM_COUNT = 8


def bind_input[Input](build_input: Callable[[int], Input], *functions: Callable[[Input], object]) -> JobFactory:
    """Return a factory whose jobs call each of `functions` on `build_input(size)`."""

    def prepare_jobs(size: int) -> list[Job]:
        job_input = build_input(size)
        return [partial(function, job_input) for function in functions]

    return prepare_jobs


def read_and_sort_csv(path: str) -> pl.DataFrame:
    return pl.read_csv(path).sort("episode", "step")


def read_csv_directory(directory: str) -> pl.DataFrame:
    return pl.read_csv(f"{directory}/*")


def read_excel_rows(path: str) -> list[tuple]:
    return list(openpyxl.load_workbook(path, read_only=True).active.values)


def prepare_simulation(n_steps: int) -> list[Job]:
    return [partial(MAZE.simulate, n_steps // HORIZON)]


def prepare_alergia_comparison(n_steps: int) -> list[Job]:
    episodes = inputs.simulate_log(n_steps)
    traces = []
    for episode in episodes:
        first_observation, *next_observations = episode.observations
        traces.append(["start", ("go", first_observation), *zip(episode.actions, next_observations, strict=True)])
    return [partial(mr.learn, episodes), partial(run_Alergia, traces, "mdp")]


def estimate_value(pickled_result: bytes) -> object:
    return pickle.loads(pickled_result).value


def write_report(pickled_result: bytes) -> None:
    pickle.loads(pickled_result).report("report.html")


def evaluate_reference_policy(episodes: mr.Episodes) -> object:
    return mr.evaluate_offline(inputs.learn_result().policy, episodes)


def transform_episodes(episodes: mr.Episodes) -> object:
    return mr.markov_transform(episodes, inputs.learn_result().automaton)


def prepare_agent_steps(n_steps: int) -> list[Job]:
    agent = inputs.learn_result().policy.agent()

    def run_agent() -> None:
        agent.reset("NW")
        for _ in range(n_steps):
            agent.step("NS", 0)

    return [run_agent]


def add_memory(env: gymnasium.Env) -> gymnasium.Env:
    return WithMemory(env, inputs.learn_result().automaton)


def add_shaping(env: gymnasium.Env) -> gymnasium.Env:
    return ShapedRewards(env, float, discount=0.9)


def prepare_collection(n_steps: int, wrap_env: Callable[[gymnasium.Env], gymnasium.Env] | None = None) -> list[Job]:
    env = HiddenEnv(MAZE)
    return [partial(mr.collect, wrap_env(env) if wrap_env else env, n_steps // HORIZON)]


def convert_through_minari(episodes: mr.Episodes) -> mr.Episodes:
    """Write `episodes` as a new Minari dataset, and read it back."""
    os.environ["MINARI_DATASETS_PATH"] = str(Path("minari").absolute())
    metadata = dict.fromkeys(["author", "author_email", "code_permalink", "description", "algorithm_name"], "bench")
    dataset_id = f"log{next(DATASET_IDS)}-v0"
    dataset = episodes.to_minari(dataset_id, observations=MAZE.observations, actions=MAZE.actions, **metadata)
    return mr.Episodes.from_minari(dataset)


def prepare_exploration(n_states: int) -> list[Job]:
    def get_outcomes(state: int, action: int) -> list[tuple[int, int, int]]:
        return [(1, (state + action) % n_states, 0)]

    return [partial(mr.MDP.explore, 0, get_outcomes, [1, 7])]


def prepare_storm_comparison(n_states: int, formula: str, **objective: Any) -> list[Job]:
    """Solve the unit-cost grid with `mr.solve(**objective)`, and with Storm's equivalent `formula`."""
    (storm_property,) = stormpy.parse_properties(formula)
    return [
        partial(mr.solve, inputs.build_unit_cost_mdp(n_states), **objective),
        partial(stormpy.model_checking, inputs.load_storm_model(n_states), storm_property),
    ]


def solve_with_constraint(mdp: mr.MDP) -> object:
    constraint = mr.Constraint(np.arange(mdp.n_states) % 3 == 0, at_most=6)
    return mr.solve_constrained(mdp, [constraint], discount=0.95, relax=True)


def load_storm_explicit_model(transition_path: str) -> object:
    return stormpy.build_model_from_explicit(transition_path, str(Path(transition_path).with_suffix(".lab")))


def prepare_drn_export(n_states: int) -> list[Job]:
    return [
        partial(mr.export, inputs.build_grid_mdp(n_states), "markovrep.drn"),
        partial(stormpy.io.export_to_drn, inputs.load_storm_model(n_states), "storm.drn"),
    ]


def prepare_dot_export(n_states: int) -> list[Job]:
    machine = inputs.build_machine(n_states)
    return [partial(machine.write_dot, "markovrep.dot"), partial(save_automaton_to_file, mr.to_aalpy(machine), "aalpy")]


def build_machine_product(machine: mr.Mealy) -> object:
    return machine.product(inputs.build_machine(300, seed=1))


def run_words(words: np.ndarray) -> object:
    return inputs.build_machine(1000).run_batch(words)


def build_task_product(mdp: mr.MDP) -> object:
    return mdp.product(mr.DFA([[1], [1]], [0, 1], inputs=["goal"]))


def prepare_cover(point_count: int) -> list[Job]:
    return [lambda: inputs.build_pomdp(10).cover(max_states=point_count).to_rdp()]


def analyze_t_maze(maze: mr.RDP) -> object:
    return mr.theory.analyze(maze, mr.domains.t_maze_logger(maze))


def prepare_training(n_steps: int, agent: object, **settings: Any) -> list[Job]:
    mdp = inputs.build_rooms(TRAINING_ROOM_COUNT).mdp
    return [partial(mr.train, agent, mdp, steps=n_steps, discount=0.98, time_limit=200, **settings)]


def prepare_dqn_training(n_steps: int) -> list[Job]:
    import torch

    from markovrep.integrations.dqn import DuelingDQN

    torch.set_num_threads(1)
    return [partial(mr.train, DuelingDQN(warm_up=100), gymnasium.make("CartPole-v1"), steps=n_steps, discount=0.99)]


def prepare_seed_training(seed_count: int) -> list[Job]:
    mdp = inputs.build_rooms(TRAINING_ROOM_COUNT).mdp
    return [partial(mr.train_seeds, mr.agents.QLearning(), mdp, seeds=seed_count, steps=10**5, discount=0.98)]


def realize_abstraction(rooms: mr.domains.Problem) -> float:
    return mr.abstract(rooms.mdp, rooms.blocks, discount=0.99).realize().value


def plan_for_goal(abstraction: mr.abstraction.Abstraction) -> object:
    return abstraction.for_goal(abstraction.mdp.states[:1], max_rounds=0).realize()


def run_command(*arguments: object) -> None:
    """Run `markovrep` with `arguments` in a subprocess."""
    subprocess.run([sys.executable, "-m", "markovrep", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def prepare_command(size: int, arguments: list[str]) -> list[Job]:
    """Run `markovrep` with `size` appended to `arguments`."""
    return [partial(run_command, *arguments, size)]


def run_solve_command(path: str) -> None:
    run_command("solve", path, "--until", "goal", "--minimize")


def run_storm_command(path: str) -> None:
    """Solve the same problem as `run_solve_command` with Storm, in a subprocess."""
    program = f"""import stormpy
model = stormpy.build_model_from_drn({path!r})
stormpy.model_checking(model, stormpy.parse_properties('Rmin=? [F "goal"]')[0])"""
    subprocess.run([sys.executable, "-c", program], check=True)
