"""The lazily computed diagnostics of a learned policy."""

from dataclasses import dataclass, replace
from functools import cached_property

from markovrep.errors import InputError
from markovrep.estimation.evaluator import TargetPolicy
from markovrep.learning.family import FittedModel
from markovrep.offline.diagnostics.learning_curve import HoldoutValidator, LearningCurve, Likelihood
from markovrep.offline.diagnostics.states import State, describe_states
from markovrep.offline.evaluation import estimate_policy_value
from markovrep.offline.pipeline import Pipeline
from markovrep.offline.selection.policy_selection import Selection
from markovrep.offline.value import Value
from markovrep.processes import Policy


@dataclass(frozen=True, eq=False)
class PolicyAnalysis:
    """Computes each diagnostic from the dataset on first use.

    Attributes:
        model: A model with the automaton of `policy`.
        selection: The result of `pipeline` on the dataset of `model`, if it has run.
    """

    policy: Policy
    target_policy: TargetPolicy
    model: FittedModel
    pipeline: Pipeline
    selection: Selection | None = None

    @cached_property
    def value(self) -> Value:
        return estimate_policy_value(self.target_policy, self._evaluation_model, self.pipeline.objective)

    @cached_property
    def states(self) -> tuple[State, ...]:
        return describe_states(self.policy, self.model.statistics, self.pipeline.objective)

    @property
    def likelihood(self) -> Likelihood:
        if self._validator.largest_sample_point is None:
            raise InputError("the log is too small to hold any of it out")
        return self._validator.largest_sample_point.likelihood

    @cached_property
    def learning_curve(self) -> LearningCurve:
        return self._validator.compute_learning_curve(self.value)

    @cached_property
    def _evaluation_model(self) -> FittedModel:
        return self.pipeline.fit_evaluation_model(self.model.statistics.dataset, self.selection)

    @cached_property
    def _validator(self) -> HoldoutValidator:
        method = self.pipeline.method
        if not method.is_default:  # a published learner may exceed `max_states` on a sample, and would raise
            method = method.remove_state_limit()
        return HoldoutValidator(replace(self.pipeline, method=method), self._evaluation_model.statistics)


@dataclass(frozen=True, eq=False)
class SavedAnalysis:
    """The diagnostics that a model file stores."""

    value: Value
    states: tuple[State, ...]
