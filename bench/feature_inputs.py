"""The inputs of the jobs that features.py times, as functions of a size. Files go to the working directory."""

import pickle
from functools import cache
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import stormpy

import markovrep as mr
import models

HORIZON = 10
MAZE = mr.domains.cheese(HORIZON)
REFERENCE_STEP_COUNT = 10_000


@cache
def simulate_log(n_steps: int) -> mr.Episodes:
    return MAZE.simulate(n_steps // HORIZON, seed=n_steps)


@cache
def learn_result(n_steps: int = REFERENCE_STEP_COUNT) -> mr.Result:
    return mr.learn(simulate_log(n_steps))


def pickle_new_result(n_steps: int) -> bytes:
    """Return a pickled result whose lazy attributes are not computed, so that each unpickled copy computes them."""
    return pickle.dumps(mr.learn(simulate_log(n_steps)))


def save_result(n_steps: int) -> str:
    path = f"model{n_steps}.mrep"
    learn_result(n_steps).save(path)
    return path


def sample_arrays(n_steps: int) -> np.ndarray:
    """Return random observations, actions and rewards, as a (3, episodes, steps) array."""
    return np.random.default_rng(1).integers(5, size=(3, n_steps // HORIZON, HORIZON))


def sample_step_lists(n_steps: int) -> list[list[list[int]]]:
    return sample_arrays(n_steps).transpose(1, 2, 0).tolist()


def sample_words(n_steps: int) -> np.ndarray:
    return sample_arrays(n_steps)[0] % 4


def build_log_frame(n_steps: int) -> pl.DataFrame:
    return simulate_log(n_steps).to_frame()


@cache
def write_log(n_steps: int, suffix: str) -> str:
    """Write a log as ".csv", ".jsonl" or ".parquet", and return its path."""
    frame = build_log_frame(n_steps)
    path = f"log{n_steps}{suffix}"
    writers = {".csv": frame.write_csv, ".jsonl": frame.write_ndjson, ".parquet": frame.write_parquet}
    writers[suffix](path)
    return path


def write_csv_log(n_steps: int) -> str:
    return write_log(n_steps, ".csv")


def write_jsonl_log(n_steps: int) -> str:
    return write_log(n_steps, ".jsonl")


def write_parquet_log(n_steps: int) -> str:
    return write_log(n_steps, ".parquet")


@cache
def write_shuffled_log(n_steps: int) -> str:
    path = f"log{n_steps}-shuffled.csv"
    build_log_frame(n_steps).sample(fraction=1, shuffle=True, seed=0).write_csv(path)
    return path


@cache
def write_excel_log(n_steps: int) -> str:
    frame = build_log_frame(n_steps)
    path = f"log{n_steps}.xlsx"
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in (frame.columns, *frame.iter_rows()):
        sheet.append(row)
    workbook.save(path)
    return path


@cache
def write_episode_files(n_steps: int) -> str:
    """Write one CSV file per episode, and return their directory."""
    directory = f"log{n_steps}"
    Path(directory).mkdir()
    for (episode,), rows in build_log_frame(n_steps).group_by("episode"):
        rows.write_csv(f"{directory}/{episode}.csv")
    return directory


@cache
def build_grid_mdp(n_states: int) -> mr.MDP:
    side = round(n_states**0.5)
    grid = models.build_grid(side, goal="last", step_cost=True)
    return mr.MDP.from_sparse(*grid, initial=0, labels={"goal": [side * side - 1]})


def build_unit_cost_mdp(n_states: int) -> mr.MDP:
    return build_grid_mdp(n_states).with_rewards(1)


def build_garnet_arrays(n_states: int) -> models.MDPArrays:
    return models.build_garnet(n_states, seed=5)


@cache
def build_garnet_mdp(n_states: int) -> mr.MDP:
    return mr.MDP.from_sparse(*build_garnet_arrays(n_states))


@cache
def write_drn_model(n_states: int) -> str:
    path = f"grid{n_states}.drn"
    mr.export(build_unit_cost_mdp(n_states), path)
    return path


@cache
def write_cassandra_model(n_states: int) -> str:
    path = f"grid{n_states}.MDP"
    build_unit_cost_mdp(n_states).write(path)
    return path


@cache
def write_explicit_model(n_states: int) -> str:
    """Write the grid as Storm's .tra and .lab files, and return the .tra path."""
    mdp = build_unit_cost_mdp(n_states)
    path = Path(f"grid{n_states}.tra")
    entries = mdp.to_sparse().tocoo()
    states, actions = np.divmod(entries.row, mdp.n_actions)
    rows = pl.DataFrame([states, actions, entries.col, entries.data])
    path.write_text("mdp\n" + rows.write_csv(include_header=False, separator=" "))
    path.with_suffix(".lab").write_text(f"#DECLARATION\ninit goal\n#END\n0 init\n{mdp.n_states - 1} goal\n")
    return str(path)


@cache
def load_storm_model(n_states: int) -> object:
    return stormpy.build_model_from_drn(write_drn_model(n_states))


@cache
def build_machine(n_states: int, seed: int = 0) -> mr.Mealy:
    rng = np.random.default_rng(seed)
    transitions = rng.integers(n_states, size=(n_states, 4))
    outputs = rng.integers(2, size=(n_states, 4))
    return mr.Mealy(transitions, outputs)


@cache
def write_dot_file(n_states: int) -> str:
    path = f"machine{n_states}.dot"
    build_machine(n_states).write_dot(path)
    return path


def write_abbadingo_file(word_count: int) -> str:
    """Write random binary words of length 20, each labeled by its first symbol, and return the path."""
    path = "words.txt"
    words = np.random.default_rng(0).integers(2, size=(word_count, 20)).tolist()
    lines = [f"{word[0]} {len(word)} {' '.join(map(str, word))}\n" for word in words]
    Path(path).write_text(f"{word_count} 2\n" + "".join(lines))
    return path


def write_reward_machine(n_states: int) -> str:
    """Write a reward machine that is a chain of `n_states` states with self-loops, and return the path."""
    path = "task.txt"
    lines = ["0", f"[{n_states}]"]
    for state in range(n_states):
        lines.append(f"({state},{state + 1},'a&!b',ConstantRewardFunction(1))")
        lines.append(f"({state},{state},'True',ConstantRewardFunction(0))")
    Path(path).write_text("\n".join(lines) + "\n")
    return path


@cache
def build_pomdp(n_states: int) -> mr.POMDP:
    rng = np.random.default_rng(2)
    transitions = rng.dirichlet(np.full(n_states, 2 / n_states), (3, n_states))
    sensor = rng.dirichlet(np.full(4, 0.3), n_states)
    rewards = rng.random((n_states, 3))
    return mr.POMDP.from_arrays(transitions, sensor, rewards, discount=0.9)


@cache
def write_pomdp_file(n_states: int) -> str:
    path = f"random{n_states}.POMDP"
    build_pomdp(n_states).write(path)
    return path


@cache
def build_rdp(n_states: int) -> mr.RDP:
    return mr.domains.random_rdp(n_states)


@cache
def build_rooms(room_count: int) -> mr.domains.Problem:
    return mr.domains.rooms(mr.domains.room_layout(2, room_count // 2, 10), goal=(3, 3))


def build_abstraction(room_count: int) -> mr.abstraction.Abstraction:
    rooms = build_rooms(room_count)
    return mr.abstract(rooms.mdp, rooms.blocks, discount=0.99)


def build_rooms_with_options(room_count: int) -> tuple[mr.MDP, mr.Blocks, dict]:
    rooms = build_rooms(room_count)
    return rooms.mdp, rooms.blocks, mr.abstraction.noisy_options(rooms.mdp, rooms.blocks, discount=0.99)
