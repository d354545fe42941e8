"""The published experiments, by name."""

from collections.abc import Callable, Mapping
from inspect import signature
from types import MappingProxyType

from markovrep.errors import InputError
from markovrep.experiments import options, shaping
from markovrep.experiments.results import Findings
from markovrep.experiments.robot import run_robot_experiment
from markovrep.support import checks

EXPERIMENTS: Mapping[str, Callable[..., Findings]] = MappingProxyType(
    {
        "navigation": shaping.run_navigation_experiment,
        "invariance": shaping.run_invariance_experiment,
        "faults": shaping.run_faults_experiment,
        "constant-rates": shaping.run_constant_rates_experiment,
        "doors": shaping.run_doors_experiment,
        "robot": run_robot_experiment,
        "option-sets": options.run_option_sets_experiment,
        "learners": options.run_learners_experiment,
        "single-task": options.run_single_task_experiment,
        "multitask": options.run_multitask_experiment,
        "value-loss": options.run_value_loss_experiment,
    }
)
MIN_SIZES = {"seeds": 1, "steps": 2, "episodes": 1}  # a shaped run needs one step in each of its two levels


def reproduce(
    name: str, *, seeds: int | None = None, steps: int | None = None, episodes: int | None = None
) -> Findings:
    """Run a published experiment. Each size defaults to the published one.

    Args:
        name: A key of `EXPERIMENTS`.
        seeds: The number of independent runs.
        steps: The training steps per run, for the reward shaping experiments and the robot.
        episodes: The training episodes per run, for the experiments on learning with options.

    Returns:
        The result table and the learning curves.

    Raises:
        InputError: If `name` is unknown, or a size is out of range or does not apply to the experiment.

    Examples:
        >>> import markovrep as mr
        >>> result = mr.experiments.reproduce("constant-rates", seeds=2, steps=2000)
        >>> [row["method"] for row in result.rows[:2]]
        ['Q-learning', 'shaped']
    """
    run_experiment = EXPERIMENTS[checks.check_choice("the experiment", name, EXPERIMENTS)]
    parameters = signature(run_experiment).parameters
    arguments = {"seeds": seeds, "steps": steps, "episodes": episodes}
    sizes = {key: size for key, size in arguments.items() if size is not None}
    unsupported = sizes.keys() - parameters.keys()
    if unsupported:
        accepted = " and ".join(parameters) or "no parameters"
        raise InputError(f"experiment {name!r} takes {accepted}; got {min(unsupported)}")
    return run_experiment(**{key: checks.check_integer(key, size, MIN_SIZES[key]) for key, size in sizes.items()})


__all__ = ["EXPERIMENTS", "Findings", "reproduce"]
