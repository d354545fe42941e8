"""The validated budget, checkpoint interval, time limit and discount of a training run."""

from dataclasses import dataclass

import numpy as np

from markovrep.agents.environments import TabularEnvironment, TrainingEnvironment
from markovrep.errors import InputError, LimitError
from markovrep.processes.policies.schedule import UNBOUNDED_STEP
from markovrep.support import checks
from markovrep.support.arrays import Ints

DEFAULT_CHECKPOINT_COUNT = 100
MAX_CHECKPOINTS = 1_000_000
MAX_BUDGET = 2**53
MAX_PAIR_READS_PER_STEP = 16  # bounds the amortized cost of the default checkpoints, each of which reads every pair


@dataclass(frozen=True)
class TrainingConfig:
    """The settings of the rollout loop.

    Attributes:
        budget: The length of the run.
        counts_episodes: Whether `budget` and `checkpoint_interval` count episodes rather than steps.
        checkpoint_interval: The time between checkpoints.
        time_limit: The number of steps after which an episode is truncated, or `UNBOUNDED_STEP`.
        discount: The discount factor.
        invariant: Whether the potential counts as 0 after truncation.
        is_shaped: Whether the run has a potential.
    """

    budget: int
    counts_episodes: bool
    checkpoint_interval: int
    time_limit: int
    discount: float
    invariant: bool = False
    is_shaped: bool = False

    @staticmethod
    def from_arguments(
        environment: TrainingEnvironment,
        *,
        steps: int | None = None,
        episodes: int | None = None,
        discount: float | None = None,
        time_limit: int | None = None,
        every: int | None = None,
        invariant: bool = False,
        is_shaped: bool = False,
        n_pairs: int = 0,
    ) -> TrainingConfig:
        """Validate the arguments of `train` and apply its defaults. A checkpoint reads `n_pairs` action values."""
        if (steps is None) == (episodes is None):
            raise InputError(f"pass exactly one of steps= and episodes=; got steps={steps!r}, episodes={episodes!r}")
        counts_episodes = episodes is not None
        if counts_episodes:
            budget = checks.check_integer("episodes", episodes, 1, MAX_BUDGET)
        else:
            budget = checks.check_integer("steps", steps, 1, MAX_BUDGET)

        requires_time_limit = False
        if isinstance(environment, TabularEnvironment):
            has_horizon = environment.original_states is not None
            requires_time_limit = not has_horizon and (counts_episodes or environment.options is not None)
            if discount is None:
                discount = 1 if has_horizon else environment.mdp.discount
        if discount is None:
            raise InputError("discount= is required, because the process has no default discount")
        if time_limit is None and requires_time_limit:
            raise InputError("time_limit= is required, because an episode or an option in this model might never end")

        if every is None:
            min_interval = 1 if counts_episodes else n_pairs // MAX_PAIR_READS_PER_STEP
            checkpoint_interval = max(-(-budget // DEFAULT_CHECKPOINT_COUNT), min_interval)
        else:
            checkpoint_interval = checks.check_integer("every", every, 1, MAX_BUDGET)
        config = TrainingConfig(
            budget=budget,
            counts_episodes=counts_episodes,
            checkpoint_interval=checkpoint_interval,
            time_limit=UNBOUNDED_STEP if time_limit is None else checks.check_integer("time_limit", time_limit),
            discount=checks.check_unit_interval("discount", discount),
            invariant=invariant,
            is_shaped=is_shaped,
        )
        if config.n_checkpoints > MAX_CHECKPOINTS:
            raise LimitError(
                f"{config.n_checkpoints:,} checkpoints exceed the limit of {MAX_CHECKPOINTS:,}; increase every="
            )
        return config

    @property
    def unit(self) -> str:
        return "episodes" if self.counts_episodes else "steps"

    @property
    def n_checkpoints(self) -> int:
        return -(-self.budget // self.checkpoint_interval)

    @property
    def checkpoints(self) -> Ints:
        """The time of each checkpoint. The last is `budget`."""
        return np.minimum(np.arange(1, self.n_checkpoints + 1) * self.checkpoint_interval, self.budget)
