"""The choice of one policy among fitted models."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial

from markovrep.estimation.cross_fitting import cross_fit_parameters
from markovrep.estimation.misspecification import is_misspecified
from markovrep.learning.family import Candidate, FittedModel, cross_validate_likelihood, select_best_predictor
from markovrep.learning.tabular.automaton_model import AutomatonModel
from markovrep.offline.selection.criteria import is_memoryless_sufficient, select_minimax_regret
from markovrep.planning.objective import Objective

# The gain that a more complex policy must add, in 95% margins. A search selects transitions that read actions partly
# for their spurious correlation with later rewards, which cross-fitting with a fixed structure inherits.
MEMORY_GAIN_THRESHOLD = 1.0
ACTION_MEMORY_GAIN_THRESHOLD = 2.0


@dataclass(frozen=True, eq=False)
class Selection:
    """The result of `select_policy`.

    Attributes:
        model: The model whose policy is selected.
        evaluation_model: The model by whose states to evaluate it, which may remember more than the policy needs.
    """

    model: FittedModel
    evaluation_model: FittedModel


def select_policy(candidates: Sequence[Candidate], objective: Objective, max_states: int | None = None) -> Selection:
    """Select the best predictor's policy, or a simpler one unless the evidence shows that it has a lower return."""
    candidate = select_best_predictor(candidates)
    model = select_minimax_regret(candidate, objective)
    if candidate.is_final or not model.statistics.automaton.has_memory:
        return Selection(model, candidate.model)
    statistics = candidate.model.statistics
    memoryless = None
    if max_states is None or statistics.dataset.codebook.n_observations <= max_states:
        memoryless = AutomatonModel(statistics.memoryless, objective)
    if is_misspecified(statistics, objective):
        return _select_by_gain(candidate, model, memoryless, objective)
    if memoryless and is_memoryless_sufficient(memoryless, model, objective):
        return Selection(memoryless, candidate.model)
    return Selection(model, candidate.model)


def _select_by_gain(
    candidate: Candidate, model: FittedModel, memoryless: FittedModel | None, objective: Objective
) -> Selection:
    """Select by cross-fitted gain, from the simplest model upward, since a misspecified one cannot compare policies."""
    estimate_gain = cache(partial(cross_fit_parameters, objective=objective))
    compute_likelihood = cache(cross_validate_likelihood)
    min_likelihood = compute_likelihood(memoryless) if memoryless else -math.inf

    def is_better_model(challenger: FittedModel, incumbent: FittedModel) -> bool:
        if compute_likelihood(challenger) <= min_likelihood:
            return False
        difference = estimate_gain(challenger).subtract_estimate(estimate_gain(incumbent))
        terms = difference.cluster_terms[difference.find_shortest_window()]
        threshold = ACTION_MEMORY_GAIN_THRESHOLD if challenger.statistics.reads_actions else MEMORY_GAIN_THRESHOLD
        return bool(terms.sum() > threshold * difference.compute_margin(terms))

    best = Selection(memoryless, candidate.model) if memoryless else None
    for index, fit_restricted_model in enumerate(candidate.restrictions):
        restricted = fit_restricted_model()
        if best is None or is_better_model(restricted, best.model):
            best = Selection(restricted, restricted)
        elif index == 0:
            best = Selection(best.model, restricted)
        # If the unrestricted model adds nothing, no model between the two is fitted.
        if not is_better_model(model, best.model):
            return best
    if best is None or is_better_model(model, best.model):
        return Selection(model, candidate.model)
    return best
