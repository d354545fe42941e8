"""Deep reinforcement learning on the continuous robot, with and without reward shaping."""

import math
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from multiprocessing import get_context

import numpy as np

from markovrep.abstraction import Level, train_levels
from markovrep.agents import Curve, Run
from markovrep.domains import robot_to_grid, two_rooms
from markovrep.domains.robot import DISCOUNT, TIME_LIMIT
from markovrep.experiments.results import CurvePanel, Findings
from markovrep.support.execution import resolve_thread_count
from markovrep.support.extras import require_library

MAX_TEST_EPISODES = 200
TEST_SEED = 10**6
CHECKPOINT_COUNT = 20
METHODS = ("Dueling DQN", "shaped")
PANEL_TITLES = {"return": "success rate of training episodes", "length": "training episodes"}


def run_robot_experiment(seeds: int = 5, steps: int = 800_000) -> Findings:
    """Train Dueling DQN with and without shaping by the grid level's values (figure 3.10). It takes hours."""
    require_library("torch")
    jobs = list(product(reversed(METHODS), range(seeds)))
    with ProcessPoolExecutor(min(resolve_thread_count(), len(jobs)), get_context("spawn")) as pool:
        results = dict(zip(jobs, pool.map(partial(_run_training_job, steps), jobs), strict=True))
    rows = [{"method": method, "seed": seed} | row for (method, seed), (row, _) in results.items()]

    def concatenate_curves(method: str, measure: str) -> Curve:
        return Curve.concatenate_seeds([results[method, seed][1][measure] for seed in range(seeds)])

    panels = [
        CurvePanel(title, {method: concatenate_curves(method, measure) for method in METHODS})
        for measure, title in PANEL_TITLES.items()
    ]
    return Findings(rows, panels)


def _run_training_job(steps: int, job: tuple[str, int]) -> tuple[dict[str, float | None], dict[str, Curve]]:
    import gymnasium
    import torch

    from markovrep.integrations import dqn, envs

    torch.set_num_threads(1)  # each run has its own process
    method, seed = job
    env = gymnasium.make(f"{envs.NAMESPACE}/TwoRoomsRobot-v0")
    checkpoint_interval = math.ceil(steps / CHECKPOINT_COUNT)
    levels = [Level(env, dqn.DuelingDQN(), steps=steps, discount=DISCOUNT, every=checkpoint_interval)]
    if method == "shaped":
        grid_problem = two_rooms()
        levels = [replace(levels[0], blocks=robot_to_grid), Level(grid_problem.mdp, discount=grid_problem.discount)]
    run = train_levels(levels, seed=seed)[0]
    assert isinstance(run, Run)
    curves = {measure: run.curve(measure) for measure in PANEL_TITLES}
    final_success_rate = float(curves["return"].mean[-1])
    test_episodes = min(MAX_TEST_EPISODES, math.ceil(steps / TIME_LIMIT))
    row = {
        "successes in training": int(run.curve("reward").mean[-1]),
        "success rate, last 5%": final_success_rate if np.isfinite(final_success_rate) else None,
        "success rate, greedy": run.play(test_episodes, seed=TEST_SEED).mean_return,
    }
    return row, curves
