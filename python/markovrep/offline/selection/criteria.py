"""Model-based comparisons of policies."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from markovrep.estimation.model_evaluation import ModelEvaluation, evaluate_in_model
from markovrep.learning.automaton_statistics import AutomatonStatistics
from markovrep.learning.family import Candidate, FittedModel
from markovrep.learning.tabular.mdp import compute_penalized_rewards
from markovrep.planning.objective import Objective
from markovrep.processes import Policy
from markovrep.support.arrays import Floats

# As fractions of the policy's gain over the behavior policy:
MEMORY_MARGIN = 0.005  # the value that memory must always add
MAX_INSIGNIFICANT_GAP = 0.05  # below this, that value must also exceed Z_THRESHOLD standard errors
ALTERNATIVE_MODEL_MARGIN = 0.02  # the regret that an alternative model must save
Z_THRESHOLD = 2

HALF_WEIGHT_LOG_GAP = 32.0  # in nats: the log posterior gap at which a model's regret has weight 1/2
MAX_REGRET_HORIZON = 32
MAX_REGRET_OPERATIONS = 200_000


def select_minimax_regret(candidate: Candidate, objective: Objective) -> FittedModel:
    """Return the model whose policy has the least weighted maximum regret under the nearly as probable models.

    A planned policy exploits the errors of its own model, so the most probable model need not have the best one.
    """
    if not candidate.alternatives:
        return candidate.model
    objective = Objective(min(objective.effective_horizon, MAX_REGRET_HORIZON), objective.discount)
    statistics = candidate.model.statistics
    if objective.effective_horizon * len(statistics.model.outcome_distributions.outcomes) > MAX_REGRET_OPERATIONS:
        return candidate.model
    models = [candidate.model, *(model for model, _ in candidate.alternatives)]
    weights = [1.0, *(HALF_WEIGHT_LOG_GAP / (HALF_WEIGHT_LOG_GAP + max(gap, 0)) for _, gap in candidate.alternatives)]
    evaluators = [_create_evaluator(model.statistics, objective) for model in models]
    optimal_values = [evaluate(model.policy).value for evaluate, model in zip(evaluators, models, strict=True)]

    def compute_max_regret(model: FittedModel, cutoff: float) -> float:
        regret = 0.0
        for weight, evaluate, optimal_value in zip(weights, evaluators, optimal_values, strict=True):
            if regret < cutoff:
                regret = max(regret, weight * (optimal_value - evaluate(model.policy).value))
        return regret

    best = candidate.model
    margin = ALTERNATIVE_MODEL_MARGIN * _approximate_gain(optimal_values[0], statistics, objective)
    cutoff = compute_max_regret(best, math.inf) - margin
    for model in models[1:]:
        regret = compute_max_regret(model, cutoff)
        if regret < cutoff:
            best = model
            cutoff = regret
    return best


def is_memoryless_sufficient(memoryless: FittedModel, model: FittedModel, objective: Objective) -> bool:
    """Return whether the memoryless policy is no worse than that of `model`, by the states of `model`.

    A small gap does not count if it is insignificant, and the memoryless value has the lower standard error.
    """
    evaluate = _create_evaluator(model.statistics, objective)
    with_memory = evaluate(model.policy)
    without_memory = evaluate(memoryless.policy)
    value_gap = with_memory.value - without_memory.value
    gain = _approximate_gain(with_memory.value, model.statistics, objective)
    tabular = model.statistics.model
    distributions = tabular.outcome_distributions
    weights = distributions.probabilities / (tabular.counts.ravel()[distributions.groups] + 1)

    def compute_standard_error(influence: Floats) -> float:
        return math.sqrt((weights * influence**2).sum())

    noise = Z_THRESHOLD * compute_standard_error(with_memory.influence - without_memory.influence)
    has_lower_error = compute_standard_error(without_memory.influence) <= compute_standard_error(with_memory.influence)
    is_insignificant = has_lower_error and value_gap <= min(noise, MAX_INSIGNIFICANT_GAP * gain)
    return value_gap <= MEMORY_MARGIN * gain or is_insignificant


def _create_evaluator(statistics: AutomatonStatistics, objective: Objective) -> Callable[[Policy], ModelEvaluation]:
    """Return a function that evaluates a policy with the penalized rewards that the planner maximizes."""
    model = replace(statistics.model, rewards=compute_penalized_rewards(statistics.model))
    return cache(lambda policy: evaluate_in_model(model, policy, objective))


def _approximate_gain(value: float, statistics: AutomatonStatistics, objective: Objective) -> float:
    """Return the distance of `value` from the logged return, which only sets a scale and so need not be exact."""
    episodes = statistics.dataset.episode_statistics
    mean_length = episodes.n_steps / episodes.n_episodes if episodes.n_terminated else objective.total_weight
    mean_reward = statistics.transition_counts.reward_sums.sum() / episodes.n_steps
    return float(abs(value - mean_reward * min(mean_length, objective.total_weight)))
