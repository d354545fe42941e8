"""The protocols through which selection, evaluation and saving use a model family."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from markovrep.learning.automaton_statistics import AutomatonStatistics
from markovrep.learning.clusters import Clusters
from markovrep.learning.dataset import EncodedDataset
from markovrep.planning.objective import Objective
from markovrep.processes import MDP, Policy
from markovrep.support import checks
from markovrep.support.execution import resolve_thread_count

MAX_STATE_LIMIT = 2**40


@dataclass(frozen=True)
class FitOptions:
    """The settings of `learn` that apply to every family."""

    seed: int = 0
    max_states: int | None = None
    threads: int | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        checks.check_seed(self.seed)
        resolve_thread_count(self.threads)
        if self.max_states is not None:
            checks.check_integer("max_states", self.max_states, 1, MAX_STATE_LIMIT)


class FittedModel(Protocol):
    """A model of one dataset, with its plan for one objective. Folds are those of `Clusters.from_dataset`."""

    @property
    def statistics(self) -> AutomatonStatistics:
        """The automaton that tracks the model's state along a history, with the dataset counted by its states.

        Off-policy evaluation fits its nuisance models to these, so it needs none of the model's parameters.
        """

    @property
    def policy(self) -> Policy:
        """The planned policy. Its automaton is that of `statistics`."""

    def refit_without_fold(self, fold: int) -> FittedModel:
        """Return the model with the same structure, and parameters that are fitted to the other folds."""

    def score_held_out_fold(self, fold: int) -> float:
        """Return the log-likelihood of the reward bins and next observations of `fold`, fitted without it."""

    def to_mdp(self) -> MDP:
        """Return the MDP on which `policy` was planned."""

    def __hash__(self) -> int:
        """Return any hash, such as the default one. Selection caches its scores by model."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A family's best model, with what `select_policy` may choose instead.

    Attributes:
        model: The most probable model.
        alternatives: Nearly as probable models, each with its deficit in log posterior, in nats.
        restrictions: Functions that fit simpler models, from the simplest up. They run if `model` is misspecified.
        is_final: Whether `model` must be planned with as it is, as a published algorithm prescribes.
    """

    model: FittedModel
    alternatives: Sequence[tuple[FittedModel, float]] = ()
    restrictions: Sequence[Callable[[], FittedModel]] = ()
    is_final: bool = False


class ModelFamily(Protocol):
    """A class of models with its learning algorithm. The parameters of its constructor are its settings."""

    def fit_candidate(self, dataset: EncodedDataset, objective: Objective, options: FitOptions) -> Candidate: ...


def cross_validate_likelihood(model: FittedModel) -> float:
    fold_count = Clusters.from_dataset(model.statistics.dataset).fold_count
    return sum(map(model.score_held_out_fold, range(fold_count)))


def select_best_predictor(candidates: Sequence[Candidate]) -> Candidate:
    """Return the candidate with the highest cross-validated likelihood, and the first of those that tie."""
    if len(candidates) == 1:
        return candidates[0]
    return max(candidates, key=lambda candidate: cross_validate_likelihood(candidate.model))
