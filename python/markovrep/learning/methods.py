"""The registry of learning methods."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from inspect import signature

from markovrep.automata import Automaton
from markovrep.episodes import Episodes, PartitionedEpisodes
from markovrep.errors import InputError
from markovrep.learning.dataset import EncodedDataset
from markovrep.learning.family import Candidate, FitOptions, ModelFamily, select_best_predictor
from markovrep.learning.registers.family import RegisterFamily
from markovrep.learning.state_merging.families import (
    AdactFamily,
    ApproximateAdactFamily,
    LanguageMetricFamily,
    SketchFamily,
)
from markovrep.learning.termination import encode_dataset
from markovrep.planning.objective import Objective
from markovrep.support import checks

Method = str
DEFAULT_METHOD = "auto"

METHODS: dict[Method, tuple[Callable[..., ModelFamily], ...]] = {
    DEFAULT_METHOD: (RegisterFamily,),
    "adact-h": (AdactFamily,),
    "adact-h-a": (ApproximateAdactFamily,),
    "language": (LanguageMetricFamily,),
    "sketch": (SketchFamily,),
}
"""The model families that each method fits and selects among."""


@dataclass(frozen=True)
class LearningMethod:
    """A method's families, with their settings applied."""

    name: Method
    families: tuple[ModelFamily, ...]
    options: FitOptions

    @classmethod
    def from_settings(cls, name: Method, options: FitOptions, **settings: object) -> LearningMethod:
        """Pass each setting that is not `None` to the families that have it.

        Raises:
            InputError: If `name` is not registered, or none of its families has one of the `settings`.
        """
        family_types = METHODS[checks.check_choice("method", name, METHODS)]
        settings = {key: value for key, value in settings.items() if value is not None}
        parameters = [signature(family_type).parameters.keys() for family_type in family_types]
        allowed = set(signature(FitOptions).parameters).union(*parameters)
        if unknown := sorted(settings.keys() - allowed):
            raise InputError(f"method {name!r} has no setting {unknown[0]!r}; it has {', '.join(sorted(allowed))}")
        families = (
            family_type(**{key: settings[key] for key in keys & settings.keys()})
            for family_type, keys in zip(family_types, parameters, strict=True)
        )
        return cls(name, tuple(families), options)

    @property
    def is_default(self) -> bool:
        return self.name == DEFAULT_METHOD

    def remove_state_limit(self) -> LearningMethod:
        return replace(self, options=replace(self.options, max_states=None))

    def to_default_method(self) -> LearningMethod:
        """Return the default method with no state limit, keeping every setting that applies to it."""
        method = self if self.is_default else LearningMethod.from_settings(DEFAULT_METHOD, self.options)
        return method.remove_state_limit()

    def fit_candidates(self, dataset: EncodedDataset, objective: Objective) -> list[Candidate]:
        return [family.fit_candidate(dataset, objective, self.options) for family in self.families]


def learn_automaton(
    episodes: Episodes | PartitionedEpisodes,
    method: Method = "auto",
    *,
    seed: int = 0,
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
) -> Automaton:
    """Learn the automaton that best predicts `episodes`, without planning.

    This is the first phase of `learn`, which may go on to choose a simpler automaton for its policy.

    Args:
        episodes: The logged episodes.
        method: "auto" for the register search, or a published learner: "adact-h", "adact-h-a", "language", "sketch".
        seed: The random seed.
        max_states: The maximum number of states. By default there is no limit.
        threads: The number of threads. Defaults to every core.
        progress: Whether to show a progress bar.
        effort: For "auto", multiplies the search's sample sizes and operation budget. Defaults to 1.
        delta: For the published learners, the failure probability. Defaults to 0.05.
        reads_rewards: For the published learners, whether transitions depend on the reward. Defaults to false.
        epsilon: For "adact-h-a", the target accuracy. Defaults to 0.1.
        concentrability: For "adact-h-a", a bound on the concentrability coefficient. Defaults to 1.
        family: For "language", the indices (i, j) of the language family. Defaults to (3, 1).
        sketch_error: For "sketch", the additive error of the Count-Min sketch. Defaults to 0.01.

    Returns:
        A cyclic automaton from "auto", and a layered one from the published learners.

    Raises:
        InputError: If `episodes` has no steps, or a setting is out of range or does not apply to `method`.
        LimitError: If a published learner exceeds `max_states`.

    Examples:
        >>> import markovrep as mr
        >>> maze = mr.domains.t_maze(length=3)
        >>> automaton = mr.learn_automaton(maze.simulate(200, mr.domains.t_maze_logger(maze)))
        >>> automaton.has_memory
        True
    """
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
    dataset = encode_dataset(PartitionedEpisodes.from_episodes(episodes))
    candidates = learning_method.fit_candidates(dataset, Objective(dataset.episode_statistics.horizon))
    return select_best_predictor(candidates).model.statistics.automaton
