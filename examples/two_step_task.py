"""Reads a log with two decisions per row, and tests whether a learned policy improves on the participants' return.

    python examples/two_step_task.py DATA_DIRECTORY

DATA_DIRECTORY contains one *_game.csv file per participant in the magic carpet task of Feher da Silva and Hare (2020):
see results/magic_carpet/choices in github.com/carolfs/muddled_models.
"""

from argparse import ArgumentParser
from pathlib import Path

import polars as pl

import markovrep as mr

TRIAL_COLUMNS = ["trial", "choice1", "final_state", "choice2", "reward", "slow"]


def read_two_step_log(paths: list[Path]) -> mr.Episodes:
    """Return one episode per file in `paths`, with two steps for each trial that did not time out (`slow` is 0)."""
    frames = [pl.read_csv(path, columns=TRIAL_COLUMNS).with_columns(episode=pl.lit(path.stem)) for path in paths]
    trials = pl.concat(frames).filter(slow=0)
    first_steps = trials.select("episode", "trial", stage=1, observation=pl.lit("start"), action="choice1", reward=0.0)
    second_steps = trials.select(
        "episode",
        "trial",
        stage=2,
        observation=pl.format("mountain {}", "final_state"),
        action="choice2",
        reward=pl.col("reward").cast(float),
    )
    return mr.read_episodes(pl.concat([first_steps, second_steps]), step=["trial", "stage"])


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    data_directory = parser.parse_args().data_directory
    participant_paths = sorted(data_directory.glob("*_game.csv"))
    if not participant_paths:
        parser.error(f"data_directory '{data_directory}' contains no *_game.csv file")
    result = mr.learn(read_two_step_log(participant_paths))
    print(result)
    print(result.likelihood)
