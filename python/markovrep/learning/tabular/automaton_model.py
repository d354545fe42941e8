"""The `FittedModel` of any family that learns an automaton and leaves its distributions tabular."""

from dataclasses import dataclass
from functools import cached_property

from markovrep.learning.automaton_statistics import AutomatonStatistics
from markovrep.learning.tabular.likelihood import compute_log_likelihood
from markovrep.learning.tabular.mdp import build_labeled_mdp
from markovrep.learning.tabular.model import TabularModel
from markovrep.learning.tabular.planning import plan_policy
from markovrep.planning.objective import Objective
from markovrep.processes import MDP, Policy


@dataclass(frozen=True, eq=False)
class AutomatonModel:
    """Plans exactly in the tabular model of `statistics`.

    Attributes:
        fallback_statistics: The memoryless statistics of the same steps, if they are not `statistics.memoryless`.
    """

    statistics: AutomatonStatistics
    objective: Objective
    fallback_statistics: AutomatonStatistics | None = None

    @cached_property
    def policy(self) -> Policy:
        return plan_policy(self.statistics.model, self.objective, self._fallback_model)

    def refit_without_fold(self, fold: int) -> AutomatonModel:
        # The fallback keeps the whole dataset's states, so that it has one for every held-out observation.
        is_layered = self.statistics.automaton.is_layered
        fallback = self.statistics.memoryless.training_folds[fold] if is_layered else None
        return AutomatonModel(self.statistics.training_folds[fold], self.objective, fallback)

    def score_held_out_fold(self, fold: int) -> float:
        training = self.statistics.training_folds[fold]
        counts = self.statistics.transition_counts.cap_times(training.max_time_index)
        return compute_log_likelihood(training, counts.subtract_counts(training.transition_counts))[0]

    def to_mdp(self) -> MDP:
        return build_labeled_mdp(self.statistics.model, self._fallback_model)

    @property
    def _fallback_model(self) -> TabularModel | None:
        if not self.statistics.automaton.is_layered:
            return None
        return (self.fallback_statistics or self.statistics.memoryless).model
