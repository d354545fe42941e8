"""Fitting and selection, as `learn`, the learning curve and cross-fitting all run them."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from markovrep.estimation.evaluator import TargetPolicy
from markovrep.learning.dataset import EncodedDataset
from markovrep.learning.family import FittedModel
from markovrep.learning.methods import LearningMethod
from markovrep.offline.selection.policy_selection import Selection, select_policy
from markovrep.planning.objective import Objective
from markovrep.processes import Policy

MIN_STATE_HEADROOM = 4
"""`max_states` counts as inactive if it allows this many times the memory values that were found."""


@dataclass(frozen=True)
class Pipeline:
    method: LearningMethod
    objective: Objective

    def select_model(self, dataset: EncodedDataset) -> Selection:
        candidates = self.method.fit_candidates(dataset, self.objective)
        return select_policy(candidates, self.objective, self.method.options.max_states)

    def fit_evaluation_model(self, dataset: EncodedDataset, selection: Selection | None = None) -> FittedModel:
        """Return the unrestricted default method's evaluation model. If `selection` has that, nothing is searched.

        Every policy is evaluated by these states, since a restricted automaton may omit what predicts rewards.
        """
        if selection is not None and self.method.is_default and not self._is_state_limit_active(selection):
            return selection.evaluation_model
        return Pipeline(self.method.to_default_method(), self.objective).select_model(dataset).evaluation_model

    def create_target_policy(self, model: FittedModel) -> TargetPolicy:
        """Return the policy of `model`, with the functions that learn it again for cross-fitting."""
        return TargetPolicy(
            policy=model.policy,
            replan=partial(_plan_without_fold, model),
            relearn=self._relearn_policy if model.statistics.automaton.has_memory else None,
        )

    def _relearn_policy(self, dataset: EncodedDataset) -> tuple[Policy, FittedModel]:
        selection = self.select_model(dataset)
        return selection.model.policy, self.fit_evaluation_model(dataset, selection)

    def _is_state_limit_active(self, selection: Selection) -> bool:
        max_states = self.method.options.max_states
        if max_states is None:
            return False
        automaton = selection.evaluation_model.statistics.automaton
        memory_count = len(np.unique(automaton.memories)) or automaton.n_states
        return max_states < MIN_STATE_HEADROOM * memory_count * len(automaton.observations)


def _plan_without_fold(model: FittedModel, fold: int) -> Policy:
    return model.refit_without_fold(fold).policy
