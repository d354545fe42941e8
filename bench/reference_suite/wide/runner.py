"""Measures a learner's score in the wide environments at three log sizes."""

import time
from collections.abc import Callable, Hashable, Iterable
from functools import partial

import numpy as np

import markovrep as mr
from reference_suite.wide.baselines import FittedQPolicy
from reference_suite.wide.environments import ENVIRONMENTS
from reference_suite.wide.policies import BatchPolicy
from reference_suite.wide.simulation import Log, WideEnvironment
from reference_suite.wide.tables import convert_to_frame, convert_to_rows, get_observation_columns

type Learner = Callable[[WideEnvironment, Log], BatchPolicy]

LOG_COUNTS_BY_SIZE = {200: 3, 1000: 2, 5000: 1}


class MarkovrepPolicy:
    """Adapts a markovrep policy to `BatchPolicy`, calling `start`, `action` and `update` once per episode."""

    def __init__(self, environment: WideEnvironment, policy: mr.Policy) -> None:
        self._environment = environment
        self._policy = policy

    def create_memory(self, observations: np.ndarray) -> list[Hashable]:
        return list(map(self._policy.start, convert_to_rows(self._environment, observations)))

    def select_actions(self, memory: list[Hashable], step: int) -> np.ndarray:
        return np.array(list(map(self._policy.action, memory)))

    def update_memory(
        self, memory: list[Hashable], actions: np.ndarray, observations: np.ndarray, rewards: np.ndarray
    ) -> list[Hashable]:
        rows = convert_to_rows(self._environment, observations)
        return list(map(self._policy.update, memory, actions.tolist(), rows, rewards.tolist(), strict=True))


def convert_to_episodes(environment: WideEnvironment, log: Log) -> mr.Episodes:
    return mr.read_episodes(convert_to_frame(environment, log), observation=get_observation_columns(environment))


def learn_with_markovrep(environment: WideEnvironment, log: Log, method: str) -> MarkovrepPolicy:
    result = mr.learn(convert_to_episodes(environment, log), method=method, horizon=environment.horizon)
    return MarkovrepPolicy(environment, result.policy)


def build_learner(name: str) -> Learner:
    """Parse `name`: "REGRESSOR:HISTORY" for `FittedQPolicy`, or a method of `markovrep.learn`."""
    regressor, separator, history = name.partition(":")
    if separator:
        return partial(FittedQPolicy, regressor=regressor, history=history)
    return partial(learn_with_markovrep, method=name)


def measure_scores(learner: Learner, environment: WideEnvironment, seed: int = 0) -> list[float]:
    """Return the mean score over independent logs, for each size in `LOG_COUNTS_BY_SIZE`."""
    mean_scores = []
    for episode_count, log_count in LOG_COUNTS_BY_SIZE.items():
        scores = []
        for log_index in range(log_count):
            log = environment.sample_log(episode_count, seed=100 * seed + episode_count + log_index)
            scores.append(environment.score_policy(learner(environment, log)))
        mean_scores.append(float(np.mean(scores)))
    return mean_scores


def format_scores(label: str, scores: Iterable[float]) -> str:
    return f"{label:16}" + "".join(f"{score:8.2f}" for score in scores)


def print_results(learner_name: str, environment_names: Iterable[str], *, seed: int) -> None:
    """Print the scores and the elapsed seconds for each environment, and then the mean scores."""
    learner = build_learner(learner_name)
    print(f"{'episodes':16}" + "".join(f"{episode_count:8}" for episode_count in LOG_COUNTS_BY_SIZE))
    score_table = []
    for name in environment_names:
        start_time = time.perf_counter()
        scores = measure_scores(learner, ENVIRONMENTS[name](), seed)
        seconds = time.perf_counter() - start_time
        score_table.append(scores)
        print(f"{format_scores(name, scores)}{seconds:8.0f} s", flush=True)
    print(format_scores("mean", np.mean(score_table, axis=0)))
