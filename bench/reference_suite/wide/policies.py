"""The interface of policies that run many episodes at once, and two generic implementations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np


class BatchPolicy(Protocol):
    """A policy that runs N episodes at once. Observations are (N, D) floats, with NaN for a missing cell."""

    def create_memory(self, observations: np.ndarray) -> Any: ...
    def select_actions(self, memory: Any, step: int) -> np.ndarray: ...
    def update_memory(self, memory: Any, actions: np.ndarray, observations: np.ndarray, rewards: np.ndarray) -> Any: ...


@dataclass(frozen=True)
class FunctionPolicy:
    """A `BatchPolicy` whose methods are given as functions."""

    create_memory: Callable[[np.ndarray], Any]
    select_actions: Callable[[Any, int], np.ndarray]
    update_memory: Callable[[Any, np.ndarray, np.ndarray, np.ndarray], Any]


def build_constant_policy(action: int) -> FunctionPolicy:
    """Return the policy that always selects `action`. Its memory is the number of episodes."""
    return FunctionPolicy(
        create_memory=len,
        select_actions=lambda episode_count, step: np.full(episode_count, action),
        update_memory=lambda episode_count, actions, observations, rewards: episode_count,
    )
