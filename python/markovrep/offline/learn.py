"""From a log to a policy."""

from inspect import signature
from typing import Any, Unpack

from markovrep.episodes import Episodes, PartitionedEpisodes
from markovrep.errors import InputError
from markovrep.learning.family import FitOptions
from markovrep.learning.methods import LearningMethod, Method
from markovrep.learning.termination import encode_dataset, limit_objective
from markovrep.logs.options import ScanOptions
from markovrep.logs.scan import scan_episodes
from markovrep.offline.diagnostics.analysis import PolicyAnalysis
from markovrep.offline.diagnostics.assumptions import describe_assumptions
from markovrep.offline.pipeline import Pipeline
from markovrep.offline.result import Result
from markovrep.planning.objective import Objective


def learn(
    episodes: Episodes | PartitionedEpisodes | Any,
    method: Method = "auto",
    horizon: int | None = None,
    seed: int = 0,
    *,
    discount: float | None = None,
    max_states: int | None = None,
    threads: int | None = None,
    progress: bool = False,
    effort: float | None = None,
    delta: float | None = None,
    reads_rewards: bool | None = None,
    epsilon: float | None = None,
    concentrability: float | None = None,
    family: tuple[int, int] | None = None,
    sketch_error: float | None = None,
    **read_options: Unpack[ScanOptions],
) -> Result:
    """Learn what must be remembered of the history, and plan a policy with that memory.

    The default method searches for the register automaton with the highest posterior probability, estimates its
    distributions by empirical Bayes, and plans exactly. It keeps a memory only if that raises the return.

    Args:
        episodes: The logged episodes, or any source that `scan_episodes` reads, such as a path or a data frame.
        method: "auto", or a published learner: "adact-h", "adact-h-a", "language" or "sketch".
        horizon: The number of steps in the return. Defaults to the longest episode's length, or to infinite if
            `discount` is below 1; the policy is then stationary.
        seed: The random seed. The same log and seed give the same result on any number of threads.
        discount: The discount factor, in [0, 1]. Defaults to 1.
        max_states: The maximum number of automaton states. By default there is no limit.
        threads: The number of threads for learning. Defaults to every core.
        progress: Whether to show a progress bar.
        effort: For "auto", multiplies the search's sample sizes and operation budget. Defaults to 1.
        delta: For the published learners, the failure probability. Defaults to 0.05.
        reads_rewards: For the published learners, whether transitions depend on the reward. Defaults to false.
        epsilon: For "adact-h-a", the target accuracy. Defaults to 0.1.
        concentrability: For "adact-h-a", a bound on the concentrability coefficient. Defaults to 1.
        family: For "language", the indices (i, j) of the language family. Defaults to (3, 1).
        sketch_error: For "sketch", the additive error of the Count-Min sketch. Defaults to 0.01.
        **read_options: How to read a source, as in `scan_episodes`: the columns `episode`, `step`, `observation`,
            `action`, `reward`, `terminated` and `truncated`; `time_limit`, `bins` and `encoding`; and, for large
            logs, `batch_rows` and a Dask `client`.

    Returns:
        The policy, with its estimated value and diagnostics, which are computed on first use.

    Raises:
        InputError: If the log is malformed or has no steps, or a setting is out of range or does not apply.
        LimitError: If a published learner exceeds `max_states`, or the log exceeds a size limit.

    Examples:
        >>> import markovrep as mr
        >>> maze = mr.domains.t_maze(length=3)
        >>> result = mr.learn(maze.simulate(200, mr.domains.t_maze_logger(maze)))
        >>> result.uses_memory, result.value.beats_log
        (True, True)
    """
    if unknown := sorted(read_options.keys() - ScanOptions.__optional_keys__):
        names = [*list(signature(learn).parameters)[:-1], *ScanOptions.__annotations__]
        raise InputError(f"learn has no setting {unknown[0]!r}; it has {', '.join(names)}")
    learning_method = LearningMethod.from_settings(
        method,
        FitOptions(seed=seed, max_states=max_states, threads=threads, progress=progress),
        effort=effort,
        delta=delta,
        reads_rewards=reads_rewards,
        epsilon=epsilon,
        concentrability=concentrability,
        family=family,
        sketch_error=sketch_error,
    )
    Objective.from_max_episode_length(1, horizon, discount)  # validates both before the log is read
    source = _open_episodes(episodes, read_options, progress)
    requested_objective = Objective.from_max_episode_length(source.horizon, horizon, discount)
    objective = limit_objective(requested_objective, source)
    dataset = encode_dataset(source, objective)
    pipeline = Pipeline(learning_method, objective)
    selection = pipeline.select_model(dataset)
    model = selection.model

    notes = describe_assumptions(source, dataset, objective)
    if objective.effective_horizon < requested_objective.effective_horizon:
        notes.append(
            f"Every episode that reaches step {objective.effective_horizon:,} terminates there, "
            "so the return ends there too."
        )
    if selection.evaluation_model.statistics.automaton.has_memory and not model.statistics.automaton.has_memory:
        notes.append("The past helps to predict this log, but the log shows no gain in expected return from memory.")
    analysis = PolicyAnalysis(model.policy, pipeline.create_target_policy(model), model, pipeline, selection)
    if source.batches.executor and source.batches.executor.is_remote:
        _ = analysis.value, analysis.states  # the cluster may be closed before their first use
    return Result(
        policy=model.policy,
        method=method,
        objective=requested_objective,
        log=source.summary(),
        notes=tuple(notes),
        _analysis=analysis,
    )


def _open_episodes(source: object, read_options: ScanOptions, progress: bool) -> PartitionedEpisodes:
    options: dict[str, Any] = {name: value for name, value in read_options.items() if value is not None}
    if not isinstance(source, Episodes | PartitionedEpisodes):
        source = scan_episodes(source, progress=progress, **options)
    elif options:
        raise InputError(f"{next(iter(options))}= goes with a path, and these episodes have been read already")
    return PartitionedEpisodes.from_episodes(source)
