"""Measures the number of logged episodes that a learner requires for a near-optimal policy."""

import time
from collections.abc import Callable, Iterable
from functools import partial

import markovrep as mr
from reference_suite.small import baselines
from reference_suite.small.environments import ENVIRONMENTS
from reference_suite.small.pomdp import FinitePOMDP, Log, Policy

type Learner = Callable[[FinitePOMDP, Log], Policy]

SCORE_THRESHOLD = 0.95
MIN_EPISODES = 25
DEFAULT_MAX_EPISODES = 25_600


def convert_to_episodes(log: Log) -> mr.Episodes:
    return mr.Episodes.from_arrays(
        log.observations, log.actions, log.rewards, lengths=log.lengths, terminated=log.terminated
    )


def learn_with_markovrep(environment: FinitePOMDP, log: Log, method: str) -> Policy:
    return mr.learn(convert_to_episodes(log), method=method, horizon=environment.horizon).policy


def build_learner(name: str) -> Learner:
    """Parse `name`: "oracle", "memoryless", "window:LENGTH", "alergia:EPS", or a method of `markovrep.learn`."""
    match name.split(":"):
        case ["oracle"]:
            return baselines.learn_with_oracle
        case ["memoryless"]:
            return baselines.learn_memoryless
        case ["window", length]:
            return partial(baselines.learn_with_window, window_length=int(length))
        case ["alergia", eps]:
            return partial(baselines.learn_with_alergia, eps=eps if eps == "auto" else float(eps))
        case _:
            return partial(learn_with_markovrep, method=name)


def reaches_threshold(learner: Learner, environment: FinitePOMDP, episode_count: int, seed: int = 0) -> bool:
    """Return whether the mean score over independent logs of `episode_count` episodes reaches `SCORE_THRESHOLD`."""
    log_count = 5 if episode_count < 20_000 else 3 if episode_count < 200_000 else 1
    remaining_loss = (1 - SCORE_THRESHOLD) * log_count
    for log_index in range(log_count):
        log = environment.sample_log(episode_count, seed=100 * seed + log_index)
        remaining_loss -= 1 - environment.score_policy(learner(environment, log))
        if remaining_loss < 0:
            return False
    return True


def find_required_episodes(learner: Learner, environment: FinitePOMDP, max_episodes: int, seed: int = 0) -> int | None:
    """Return the first of 25, 50, 100, ... episodes that reaches the threshold, or None beyond `max_episodes`."""
    episode_count = MIN_EPISODES
    while episode_count <= max_episodes:
        if reaches_threshold(learner, environment, episode_count, seed):
            return episode_count
        episode_count *= 2
    return None


def print_results(learner_name: str, environment_names: Iterable[str], *, max_episodes: int, seed: int) -> None:
    """Print the required episodes and the elapsed seconds for each environment."""
    learner = build_learner(learner_name)
    for name in environment_names:
        start_time = time.perf_counter()
        episode_count = find_required_episodes(learner, ENVIRONMENTS[name](), max_episodes, seed)
        seconds = time.perf_counter() - start_time
        count_text = episode_count or f"> {max_episodes}"
        print(f"{name:18}{count_text:>10}{seconds:8.1f} s", flush=True)
