"""Potential-based reward shaping from a hierarchy of abstractions: Algorithm 3.1 of Cipollone's thesis."""

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, overload

import numpy as np

from markovrep.agents import Run, Runs
from markovrep.agents.environments import TrainingEnvironment
from markovrep.agents.potentials import Potential
from markovrep.agents.protocol import LearnerFactory
from markovrep.agents.tabular import TabularAgent
from markovrep.agents.training import TrainingSettings, normalize_seeds, prepare_training, train_runs
from markovrep.agents.training_config import TrainingConfig
from markovrep.errors import InputError
from markovrep.planning import Solution, solve
from markovrep.processes import MDP, Blocks
from markovrep.processes.mdp.blocks import BlocksLike
from markovrep.support.arrays import Floats

LevelResult = Solution | Run


def potential(mdp: MDP, blocks: BlocksLike, solved: LevelResult) -> Floats:
    """Compute the shaping potential of Definition 3.1: the abstract value of each state's block.

    Args:
        mdp: The ground MDP.
        blocks: A partition of its states, whose labels are states of the abstract MDP.
        solved: The solution of the abstract MDP, or a training run in it.

    Returns:
        The potential of each ground state.

    Raises:
        InputError: If `solved` has another type, or a block label is not an abstract state.
    """
    if not isinstance(solved, Solution | Run):
        raise InputError(f"solved must be a Solution or a Run of the abstract MDP; got {type(solved).__name__}")
    partition = Blocks.from_partition(mdp, blocks)
    try:
        return np.array([solved.value_of(label) for label in partition.labels])[partition.codes]
    except InputError as error:
        raise InputError(f"each label in blocks must be a state of the abstract MDP: {error}") from None


@dataclass(frozen=True, eq=False)
class Level:
    """One level of the hierarchy for `train_levels`, with its training settings as in `train`.

    Attributes:
        process: An MDP or a Gymnasium environment.
        agent: The learning agent. If `None`, `process` must be an MDP, which is solved exactly.
        discount: The discount factor.
        steps: The training budget in steps. An agent requires either this or `episodes`.
        episodes: The training budget in episodes.
        time_limit: The number of steps after which an episode is truncated.
        every: The checkpoint interval of the learning curves, in the unit of the budget.
        blocks: The map to the states of the next level: a partition for an MDP, or a function of the observation for
            an environment. `None` for the last level.
    """

    process: Any
    agent: TabularAgent | LearnerFactory | None = None
    _: KW_ONLY
    discount: float
    steps: int | None = None
    episodes: int | None = None
    time_limit: int | None = None
    every: int | None = None
    blocks: BlocksLike | None = None


@overload
def train_levels(
    levels: Sequence[Level], *, seed: int = ..., invariant: bool = ..., threads: int | None = ..., progress: bool = ...
) -> list[LevelResult]: ...
@overload
def train_levels(
    levels: Sequence[Level],
    *,
    seeds: int | Iterable[int],
    invariant: bool = ...,
    threads: int | None = ...,
    progress: bool = ...,
) -> list[Solution | Runs]: ...
def train_levels(
    levels: Sequence[Level],
    *,
    seed: int | None = None,
    seeds: int | Iterable[int] | None = None,
    invariant: bool = False,
    threads: int | None = None,
    progress: bool = False,
) -> Sequence[LevelResult | Runs]:
    """Train from the last level to the first, shaping each level's rewards with the next one's values (Algorithm 3.1).

    Args:
        levels: The hierarchy, with the ground level first.
        seed: The random seed of a single run. Defaults to 0.
        seeds: The seeds of several runs, or their number. Mutually exclusive with `seed`.
        invariant: Whether to use return-invariant shaping, in which the potential is 0 after truncation too.
        threads: The number of threads.
        progress: Whether to show a progress bar.

    Returns:
        For each level, its `Solution` if it has no agent; otherwise its `Run`, or its `Runs` if `seeds` is given.

    Raises:
        InputError: If both `seed` and `seeds` are given, or a level's settings are invalid.

    Examples:
        >>> import markovrep as mr
        >>> problem = mr.domains.four_rooms()
        >>> agent = mr.agents.QLearning()
        >>> levels = [
        ...     mr.Level(problem.mdp, agent, blocks=problem.blocks, steps=20_000, discount=0.98, time_limit=50),
        ...     mr.Level(problem.abstract.mdp, discount=0.9),
        ... ]
        >>> run, abstract_solution = mr.train_levels(levels, seed=0)
        >>> round(run.value, 1)
        0.8
    """
    if seed is not None and seeds is not None:
        raise InputError(f"pass either seed= or seeds=, not both; got seed={seed!r}, seeds={seeds!r}")
    seed_list = normalize_seeds([seed or 0] if seeds is None else seeds)
    n_seeds = len(seed_list)
    _validate_levels(levels)
    # Prepare every level first, so that invalid settings raise before any training.
    setups = {level: _prepare_level(level, n_seeds, invariant) for level in levels if level.agent is not None}
    results: list[Solution | Runs] = []
    elapsed_by_unit = {"steps": 0, "episodes": 0}
    for level in reversed(levels):
        if level.agent is None:
            results.append(solve(level.process, discount=level.discount))
            continue
        potentials: list[Potential | None] = [None] * n_seeds
        abstract_result = results[-1] if results else None
        if isinstance(abstract_result, Solution):
            potentials = [_build_level_potential(level, abstract_result)] * n_seeds
        elif abstract_result is not None:
            potentials = [_build_level_potential(level, run) for run in abstract_result]
        environment, config = setups[level]
        runs = train_runs(level.agent, environment, config, seed_list, potentials, threads, progress)
        results.append(Runs(replace(run, time_offset=elapsed_by_unit[config.unit]) for run in runs))
        elapsed_by_unit[config.unit] += config.budget
    return [result[0] if isinstance(result, Runs) and seeds is None else result for result in reversed(results)]


def _validate_levels(levels: Sequence[Level]) -> None:
    if not isinstance(levels, Sequence) or not levels or not all(isinstance(level, Level) for level in levels):
        raise InputError("levels must be a non-empty list of Level objects, with the ground level first")
    for index, level in enumerate(levels):
        is_mdp = isinstance(level.process, MDP)
        is_last = index == len(levels) - 1
        has_agent = level.agent is not None
        has_budget = level.steps is not None or level.episodes is not None
        if (level.blocks is None) != is_last:
            raise InputError(
                f"level {index}: blocks must be set on every level except the last, and the ground level comes first"
            )
        if has_agent != has_budget or not (has_agent or is_mdp):
            raise InputError(
                f"level {index} requires an agent and steps= or episodes=; omit both only to solve an MDP exactly"
            )
        if len(levels) > 1 and not is_mdp and not hasattr(level.process, "observation_space"):
            raise InputError(f"level {index}: process must be an MDP or an environment; for an RDP, pass its to_mdp()")
        if level.blocks is not None and not is_mdp and not callable(level.blocks):
            raise InputError(f"level {index} is an environment, so its blocks must be a function of the observation")


def _prepare_level(level: Level, n_seeds: int, invariant: bool) -> tuple[TrainingEnvironment, TrainingConfig]:
    is_shaped = level.blocks is not None
    settings = TrainingSettings(
        steps=level.steps,
        episodes=level.episodes,
        every=level.every,
        discount=level.discount,
        time_limit=level.time_limit,
        invariant=invariant and is_shaped,
    )
    return prepare_training(level.agent, level.process, n_seeds, is_shaped, settings)


def _build_level_potential(level: Level, abstract_result: LevelResult) -> Potential:
    blocks = level.blocks
    if callable(blocks) and not isinstance(level.process, MDP):
        return lambda observation: abstract_result.value_of(blocks(observation))
    assert blocks is not None
    return potential(level.process, blocks, abstract_result)
