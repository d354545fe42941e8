"""Online training of an agent in an MDP, an RDP or a Gymnasium environment."""

import reprlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import is_dataclass, replace
from functools import partial
from typing import Any, TypedDict

import numpy as np

from markovrep import _core
from markovrep.agents.environments import (
    GymnasiumEnvironment,
    TabularEnvironment,
    TrainingEnvironment,
    create_training_environment,
)
from markovrep.agents.option_table import OptionTable
from markovrep.agents.potentials import Potential, build_potential_function, build_potential_table
from markovrep.agents.protocol import Learner, LearnerFactory, Task
from markovrep.agents.run import Run, Runs
from markovrep.agents.tabular import TABULAR_AGENT_TYPES, DelayedQ, RMax, Sarsa, TabularAgent
from markovrep.agents.training_config import TrainingConfig
from markovrep.errors import InputError, LimitError
from markovrep.processes import MDP, Blocks, Option
from markovrep.processes.mdp.blocks import BlocksLike
from markovrep.processes.policies.options import OptionSets
from markovrep.processes.policies.schedule import MAX_TABLE_ENTRIES
from markovrep.support import checks
from markovrep.support.execution import ProgressCallback, open_progress_bar, resolve_thread_count

MAX_SEEDS = 100_000
MAX_RESULT_ENTRIES = 2 * MAX_TABLE_ENTRIES  # action values and checkpoint policies, over all seeds
BEHAVIOR_SEED_MASK = 0x9E3779B9  # XORed into the seed, so that the two learners of a shaped run have distinct streams


class TrainingSettings(TypedDict, total=False):
    """The keyword arguments of `train` that determine the environment and the `TrainingConfig`."""

    steps: int | None
    episodes: int | None
    discount: float | None
    time_limit: int | None
    every: int | None
    invariant: bool
    options: OptionSets | Iterable[Option] | None
    blocks: BlocksLike | None
    primitives: bool


def train(
    agent: TabularAgent | LearnerFactory,
    process: Any,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    discount: float | None = None,
    time_limit: int | None = None,
    every: int | None = None,
    seed: int = 0,
    potential: Potential | None = None,
    invariant: bool = False,
    options: OptionSets | Iterable[Option] | None = None,
    blocks: BlocksLike | None = None,
    primitives: bool = False,
    threads: int | None = None,
    progress: bool = False,
) -> Run:
    """Train an agent online, with one seed.

    With a `potential` this is one level of Algorithm 3.1. A behavior learner selects the actions and learns from shaped
    rewards. A passive learner learns off-policy from the same transitions with unshaped rewards, and is the result.

    Args:
        agent: A built-in agent such as `QLearning()`, or a callable that takes a `Task` and returns a `Learner`.
        process: An MDP, an RDP, or a single Gymnasium environment with discrete actions.
        steps: The budget in steps. Exactly one of `steps` and `episodes` is required.
        episodes: The budget in episodes. Schedules and checkpoints use the unit of the budget.
        discount: The discount factor, in [0, 1]. Defaults to 1 for an RDP with a horizon, and otherwise to the MDP's
            own discount. It is required if there is neither.
        time_limit: The number of steps after which an episode is truncated. The learner bootstraps after truncation,
            but not after termination. It is required with `episodes` or `options` in a model without a horizon.
        every: The time between checkpoints of the learning curves. By default there are 100, or fewer in a large model.
        seed: The seed of the learner and the environment.
        potential: The potential for reward shaping: one value per state, or a function of a state's name or an
            observation. It counts as 0 after termination.
        invariant: Whether shaping is return-invariant, so that the potential also counts as 0 after truncation.
        options: The options that replace an MDP's actions: a dict keyed by block if `blocks` is given, and otherwise a
            list of `Option`.
        blocks: A partition of the states, for `options`. The agent then observes only the block.
        primitives: Whether the primitive actions are available too, after the options.
        threads: As in `train_seeds`. One seed runs on one thread.
        progress: Whether to show a progress bar.

    Returns:
        The learned values, the greedy policy and the learning curves.

    Raises:
        InputError: If an argument is invalid, the agent does not support the requested shaping, or the environment
            returns an invalid observation or reward.
        LimitError: If the tables or checkpoints exceed their size limits, or the values overflow.

    Examples:
        >>> import markovrep as mr
        >>> rooms = mr.domains.four_rooms()
        >>> run = mr.train(mr.agents.QLearning(), rooms.mdp, steps=100_000, discount=0.98, time_limit=50)
        >>> run.value > 0.9 * mr.solve(rooms.mdp, discount=0.98).value
        True
    """
    runs = train_seeds(
        agent,
        process,
        steps=steps,
        episodes=episodes,
        discount=discount,
        time_limit=time_limit,
        every=every,
        seeds=[seed],
        potential=potential,
        invariant=invariant,
        options=options,
        blocks=blocks,
        primitives=primitives,
        threads=threads,
        progress=progress,
    )
    return runs[0]


def train_seeds(
    agent: TabularAgent | LearnerFactory,
    process: Any,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    discount: float | None = None,
    time_limit: int | None = None,
    every: int | None = None,
    seeds: int | Iterable[int] = 10,
    potential: Potential | None = None,
    invariant: bool = False,
    options: OptionSets | Iterable[Option] | None = None,
    blocks: BlocksLike | None = None,
    primitives: bool = False,
    threads: int | None = None,
    progress: bool = False,
) -> Runs:
    """Train an agent once for each of several seeds. `train` describes the common parameters in full.

    Args:
        agent: A built-in agent, or a callable that takes a `Task` and returns a `Learner`.
        process: An MDP, an RDP or a Gymnasium environment.
        steps: The budget of each seed in steps. Exactly one of `steps` and `episodes` is required.
        episodes: The budget of each seed in episodes.
        discount: The discount factor, in [0, 1].
        time_limit: The number of steps after which an episode is truncated.
        every: The time between checkpoints.
        seeds: Distinct seeds, or a count n for the seeds 0 to n - 1.
        potential: The potential for reward shaping.
        invariant: Whether the potential counts as 0 after truncation.
        options: The options that replace an MDP's actions.
        blocks: The partition of the states by which `options` is keyed.
        primitives: Whether the primitive actions are available too, after the options.
        threads: The number of seeds that a built-in agent runs in parallel in an MDP or an RDP. Defaults to the number
            of available cores, and does not affect the results. In all other cases the seeds run sequentially.
        progress: Whether to show a progress bar.

    Returns:
        One run per seed, in the order of `seeds`.

    Raises:
        InputError: If `seeds` is empty or has duplicates, and as in `train`.
        LimitError: As in `train`.

    Examples:
        >>> import markovrep as mr
        >>> mdp = mr.domains.four_rooms().mdp
        >>> runs = mr.train_seeds(mr.agents.QLearning(), mdp, seeds=3, steps=2000, discount=0.98, every=500)
        >>> runs.curve().samples.shape
        (3, 4)
    """
    seed_list = normalize_seeds(seeds)
    settings = TrainingSettings(
        steps=steps,
        episodes=episodes,
        discount=discount,
        time_limit=time_limit,
        every=every,
        invariant=invariant,
        options=options,
        blocks=blocks,
        primitives=primitives,
    )
    environment, config = prepare_training(
        agent, process, n_seeds=len(seed_list), is_shaped=potential is not None, settings=settings
    )
    potentials = [potential] * len(seed_list)
    return train_runs(agent, environment, config, seed_list, potentials, threads=threads, shows_progress=progress)


def normalize_seeds(seeds: int | Iterable[int]) -> list[int]:
    """Return validated seeds, given either the seeds or their count."""
    if not isinstance(seeds, Iterable):
        return list(range(checks.check_integer("seeds", seeds, 1, MAX_SEEDS)))
    seed_list = list(map(checks.check_seed, seeds))
    if not seed_list or len(set(seed_list)) < len(seed_list):
        raise InputError(f"seeds must be one or more distinct integers; got {reprlib.repr(seed_list)}")
    return seed_list


def prepare_training(
    agent: object, process: Any, n_seeds: int, is_shaped: bool, settings: TrainingSettings
) -> tuple[TrainingEnvironment, TrainingConfig]:
    """Build the environment and the configuration, and perform every check that is possible before training."""
    invariant = bool(settings.get("invariant"))
    _validate_agent(agent, is_shaped=is_shaped, invariant=invariant)
    environment = _attach_options(create_training_environment(process), process, settings)
    has_table = isinstance(agent, TABULAR_AGENT_TYPES) or isinstance(environment, TabularEnvironment)
    n_states, n_choices = environment.available.shape if has_table else (0, 0)
    n_pairs = n_states * n_choices
    config = TrainingConfig.from_arguments(
        environment,
        steps=settings.get("steps"),
        episodes=settings.get("episodes"),
        discount=settings.get("discount"),
        time_limit=settings.get("time_limit"),
        every=settings.get("every"),
        invariant=invariant,
        is_shaped=is_shaped,
        n_pairs=n_pairs,
    )
    if n_seeds * (n_pairs + config.n_checkpoints * n_states) > MAX_RESULT_ENTRIES:
        raise LimitError(
            f"the results of {n_seeds:,} seeds with {config.n_checkpoints:,} checkpoints of {n_states:,} states exceed "
            f"the limit of {MAX_RESULT_ENTRIES:,} entries; increase every=, or use fewer seeds"
        )
    if isinstance(agent, TABULAR_AGENT_TYPES):
        agent.build_core_settings(environment, config)  # raises if the agent cannot run with this configuration
    return environment, config


def train_runs(
    agent: TabularAgent | LearnerFactory,
    environment: TrainingEnvironment,
    config: TrainingConfig,
    seeds: Sequence[int],
    potentials: Sequence[Potential | None],
    threads: int | None,
    shows_progress: bool,
) -> Runs:
    """Train one run per seed, each with its own potential. `environment` and `config` come from `prepare_training`."""
    with open_progress_bar("training", shows_progress) as progress:
        if isinstance(agent, TABULAR_AGENT_TYPES):
            n_threads = resolve_thread_count(threads)
            return _train_tabular_agent(
                agent, environment, config, seeds=seeds, potentials=potentials, threads=n_threads, progress=progress
            )
        runs = []
        for index, (seed, potential) in enumerate(zip(seeds, potentials, strict=True)):
            run_progress = None if progress is None else partial(_report_run_progress, progress, index, len(seeds))
            run = _train_python_agent(agent, environment, config, seed=seed, potential=potential, progress=run_progress)
            runs.append(run)
        return Runs(runs)


def _validate_agent(agent: object, *, is_shaped: bool, invariant: bool) -> None:
    # The class QLearning is callable, but it is not a learner factory.
    is_agent_class = isinstance(agent, type) and is_dataclass(agent) and not hasattr(agent, "act")
    if not isinstance(agent, TABULAR_AGENT_TYPES) and (is_agent_class or not callable(agent)):
        raise InputError(
            f"agent must be an instance such as QLearning(), or a callable that returns a learner; got {agent!r}"
        )
    if invariant and not is_shaped:
        raise InputError("invariant=True applies to reward shaping, and requires potential=")
    if is_shaped and isinstance(agent, Sarsa | DelayedQ):
        raise InputError(
            f"potential= requires an off-policy learner such as QLearning; got {type(agent).__name__}, which must "
            "select its own actions"
        )
    if invariant and isinstance(agent, RMax):
        raise InputError(
            "invariant=True is not supported with RMax, because its model would include the shaping reward at "
            "truncation. Pass invariant=False, or use QLearning"
        )


def _attach_options(environment: TrainingEnvironment, process: Any, settings: TrainingSettings) -> TrainingEnvironment:
    options = settings.get("options")
    blocks = settings.get("blocks")
    primitives = bool(settings.get("primitives"))
    if options is None:
        if blocks is not None or primitives:
            raise InputError("blocks= and primitives= require options=; to shape rewards by block, pass potential=")
        return environment
    if not isinstance(process, MDP) or not isinstance(environment, TabularEnvironment):
        raise InputError(f"options= requires an MDP; got {type(process).__name__}")
    partition = None if blocks is None else Blocks.from_partition(process, blocks)
    return replace(environment, options=OptionTable.from_options(process, options, partition, primitives=primitives))


def _report_run_progress(progress: Callable[[float], None], run_index: int, n_runs: int, fraction: float) -> None:
    progress((run_index + fraction) / n_runs)


def _train_tabular_agent(
    agent: TabularAgent,
    environment: TrainingEnvironment,
    config: TrainingConfig,
    *,
    seeds: Sequence[int],
    potentials: Sequence[Potential | None],
    threads: int,
    progress: ProgressCallback,
) -> Runs:
    # Seeds usually have the same potential object, which is tabulated only once.
    shaping_by_id = {}
    for potential in potentials:
        if potential is not None and id(potential) not in shaping_by_id:
            table = build_potential_table(environment, potential)
            shaping_by_id[id(potential)] = (agent.build_core_settings(environment, config, table), table)
    shapings = [shaping_by_id.get(id(potential)) for potential in potentials]
    target_agent = agent.to_passive_learner() if shaping_by_id else agent
    core_settings = target_agent.build_core_settings(environment, config)
    available = environment.available
    seed_array = np.array(seeds, np.uint64)
    results = _core.train_tabular_learners(
        agent.core_algorithm, core_settings, environment, config, available, seed_array, shapings, threads, progress
    )
    return Runs(
        Run(
            seed,
            environment,
            config,
            checkpoint_sums=checkpoint_sums,
            checkpoint_choices=choices.reshape(-1, len(available)),
            q=q.reshape(available.shape),
        )
        for seed, (checkpoint_sums, choices, q) in zip(seeds, results, strict=True)
    )


def _train_python_agent(
    factory: LearnerFactory,
    environment: TrainingEnvironment,
    config: TrainingConfig,
    *,
    seed: int,
    potential: Potential | None,
    progress: ProgressCallback,
) -> Run:
    action_mask = environment.action_mask
    task = Task(
        n_actions=action_mask.shape[1],
        available=action_mask.copy() if isinstance(environment, TabularEnvironment) else None,
        observation_space=environment.env.observation_space if isinstance(environment, GymnasiumEnvironment) else None,
        discount=config.discount,
        budget=config.budget,
        seed=seed,
        unit=config.unit,
    )
    potential_function = None if potential is None else build_potential_function(environment, potential)
    learner = _create_learner(factory, replace(task, watches=potential is not None))
    behavior_learner = None
    if potential is not None:
        behavior_learner = _create_learner(factory, replace(task, seed=seed ^ BEHAVIOR_SEED_MASK))
    if behavior_learner is learner:
        raise InputError("reward shaping requires two learners, so agent must return a new object on each call")
    checkpoint_sums, choices, _ = _core.train_python_learner(
        learner, behavior_learner, environment, config, action_mask, seed, potential_function, progress
    )
    return Run(
        seed,
        environment,
        config,
        checkpoint_sums=checkpoint_sums,
        checkpoint_choices=choices.reshape(-1, len(action_mask)),
        q=None,
        learner=learner,
        guide=behavior_learner,
    )


def _create_learner(factory: LearnerFactory, task: Task) -> Learner:
    learner = factory(task)
    if not isinstance(learner, Learner):
        raise InputError(f"agent must return a learner with the methods act, update and best_action; got {learner!r}")
    return learner
