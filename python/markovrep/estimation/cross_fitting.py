"""The gain of policies that were learned without the steps on which they are evaluated."""

from collections.abc import Callable

from markovrep.estimation.gain import GainEstimate, estimate_gains
from markovrep.estimation.importance_weights import NuisanceModels, choose_time_index_count
from markovrep.estimation.model_evaluation import evaluate_in_model
from markovrep.learning.automaton_statistics import AutomatonStatistics
from markovrep.learning.clusters import Clusters
from markovrep.learning.dataset import EncodedDataset
from markovrep.learning.family import FittedModel
from markovrep.learning.transition_counts import TransitionCounts
from markovrep.planning.objective import Objective
from markovrep.processes import Policy

RelearnFunction = Callable[[EncodedDataset], tuple[Policy, FittedModel]]
"""Learns a policy from part of the dataset, with the model by whose states to evaluate it."""


def cross_fit_parameters(model: FittedModel, objective: Objective) -> GainEstimate:
    """Estimate the gain of the policy of `model`, keeping its structure and refitting it without each fold."""
    statistics = model.statistics
    time_index_count = choose_time_index_count(statistics, objective)
    folds = [
        _fit_nuisance_models(
            training, model.refit_without_fold(fold).policy, objective, statistics.transition_counts, time_index_count
        )
        for fold, training in enumerate(statistics.training_folds)
    ]
    return estimate_gains(Clusters.from_dataset(statistics.dataset), folds, objective)[0]


def cross_fit_structure(
    clusters: Clusters, relearn: RelearnFunction, statistics: AutomatonStatistics, objective: Objective
) -> GainEstimate:
    """Estimate the gain of the whole learner, repeating its search for a memory without each fold."""
    time_index_count = choose_time_index_count(statistics, objective)
    folds = []
    for fold in range(clusters.fold_count):
        policy, model = relearn(clusters.select_training_data(fold))
        counts = statistics.dataset.count_transitions(model.statistics.automaton, statistics.max_time_index)
        folds.append(_fit_nuisance_models(model.statistics, policy, objective, counts, time_index_count))
    return estimate_gains(clusters, folds, objective)[0]


def _fit_nuisance_models(
    training: AutomatonStatistics,
    policy: Policy,
    objective: Objective,
    dataset_counts: TransitionCounts,
    time_index_count: int,
) -> NuisanceModels:
    model = training.get_model(with_rewards=policy.automaton.reward_bins is not None)
    occupancy = evaluate_in_model(model, policy, objective, time_index_count=time_index_count).occupancy
    return NuisanceModels.from_training_fold(training, model, objective, dataset_counts, [occupancy])
