"""The doubly robust estimator: a model's value for a policy, corrected by the model's residuals on logged steps."""

from dataclasses import dataclass, replace

import numpy as np

from markovrep.estimation.cluster_statistics import FirstObservationCounts
from markovrep.estimation.model_evaluation import ModelEvaluation, evaluate_in_model
from markovrep.estimation.replay import MATCH_LENGTHS
from markovrep.learning.clusters import Clusters
from markovrep.learning.dataset import EncodedDataset
from markovrep.learning.distributions import ConditionalDistributions
from markovrep.learning.tabular.model import TabularModel, encode_outcomes
from markovrep.learning.transition_counts import TransitionCounts
from markovrep.planning.objective import Objective
from markovrep.processes import HistoryPolicy
from markovrep.support.arrays import Bools, Floats, Ints, divide_or_default, sum_by_group

# After n visits to a state and action, an unobserved outcome is allowed the probability coefficient / (n + 1). The
# first coefficient applies to every state and action, and the second in addition to the one with the largest effect.
UNIFORM_RISK_COEFFICIENT = 0.15
WORST_CASE_RISK_COEFFICIENT = 2.0


@dataclass(frozen=True, eq=False)
class DoublyRobustEstimate:
    """One estimate for each level of `MATCH_LENGTHS`.

    Attributes:
        cluster_residuals: (levels, clusters). Each cluster's term in the estimate's error.
        bias_allowance: The margin for outcomes and steps that the data do not cover.
    """

    means: Floats
    cluster_residuals: Floats
    bias_allowance: Floats

    def __add__(self, other: DoublyRobustEstimate) -> DoublyRobustEstimate:
        return DoublyRobustEstimate(
            self.means + other.means,
            self.cluster_residuals + other.cluster_residuals,
            self.bias_allowance + other.bias_allowance,
        )

    def __sub__(self, other: DoublyRobustEstimate) -> DoublyRobustEstimate:
        return self + DoublyRobustEstimate(-other.means, -other.cluster_residuals, other.bias_allowance)


@dataclass(frozen=True, eq=False)
class DoublyRobustEstimator:
    """Corrects with marginalized importance weights: the policy's visits to a row, over the logged ones.

    Attributes:
        time_index_count: The minimum number of time indices in each evaluation's occupancy.
    """

    dataset: EncodedDataset
    objective: Objective
    clusters: Clusters
    first_observation_counts: FirstObservationCounts
    time_index_count: int = 1

    def estimate_value(
        self, model: TabularModel, policy: HistoryPolicy, counts: TransitionCounts, cluster_mask: Bools | None = None
    ) -> tuple[DoublyRobustEstimate, ModelEvaluation]:
        """Return the part of the estimate that belongs to the clusters in `cluster_mask`, by default all.

        `counts` must come from `count_by_cluster_and_level`, for `policy` and the automaton of `model`.
        """
        dataset = self.dataset
        statistics = dataset.episode_statistics
        cluster_count = len(self.clusters)
        if cluster_mask is None:
            cluster_mask = np.ones(cluster_count, np.bool_)
        clusters, levels = np.divmod(counts.groups, len(MATCH_LENGTHS))
        rows = model.compute_row_indices(counts.times, counts.states, dataset.codebook.get_actions(counts))
        outcomes = encode_outcomes(dataset.codebook, counts, len(model.bin_means))
        model = _extend_support(model, rows, outcomes)
        mean_reward = float(counts.reward_sums.sum()) / statistics.n_steps
        evaluation = evaluate_in_model(model, policy, self.objective, mean_reward, self.time_index_count)

        entries = model.outcome_distributions.find_entries(rows, outcomes)
        outcome_residuals = np.append(evaluation.influence, 0)[entries] * counts.counts
        predicted_sums = counts.counts * np.nan_to_num(model.rewards.ravel()[rows])
        reward_residuals = evaluation.visits[rows] * (counts.reward_sums - predicted_sums)
        initial = self.first_observation_counts
        deviations = evaluation.value_by_first_observation[initial.observations] - evaluation.value
        initial_state_residuals = sum_by_group(initial.clusters, initial.counts * deviations, cluster_count)
        initial_state_residuals /= statistics.n_episodes
        max_value_change = evaluation.visits * dataset.reward_spread + evaluation.next_value_range
        out_of_support_allowance = evaluation.out_of_support_steps * np.ptp(dataset.reward_range)

        corrections = []
        allowances = []
        for level in range(len(MATCH_LENGTHS)):
            level_counts = counts.counts * (levels >= level)
            reward_counts = sum_by_group(rows, level_counts, model.rewards.size)
            outcome_counts = sum_by_group(rows, level_counts * (outcomes >= 0), model.rewards.size)
            residuals = divide_or_default(reward_residuals, reward_counts[rows])
            residuals += divide_or_default(outcome_residuals, outcome_counts[rows])
            corrections.append(sum_by_group(clusters, residuals * (level_counts > 0), cluster_count) * cluster_mask)
            # A state and action have the same support at every time index, so all of their steps are evidence.
            shape = model.time_index_count, -1
            risks = max_value_change.reshape(shape).sum(0) / (reward_counts.reshape(shape).sum(0) + 1)
            outcome_allowance = UNIFORM_RISK_COEFFICIENT * risks.sum() + WORST_CASE_RISK_COEFFICIENT * risks.max()
            allowances.append(outcome_allowance + out_of_support_allowance)
        fraction = float(cluster_mask.mean())
        estimate = DoublyRobustEstimate(
            means=fraction * evaluation.value + np.sum(corrections, 1),
            cluster_residuals=np.array(corrections) + initial_state_residuals * cluster_mask,
            bias_allowance=fraction * np.array(allowances),
        )
        return estimate, evaluation


def _extend_support(model: TabularModel, rows: Ints, outcomes: Ints) -> TabularModel:
    """Add a negligible probability for each logged outcome that `model` excludes, so that it gets an influence."""
    distributions = model.outcome_distributions
    is_excluded = (outcomes >= 0) & (distributions.find_entries(rows, outcomes) < 0)
    if not is_excluded.any():
        return model
    extended = ConditionalDistributions.from_weights(
        model.rewards.size,
        np.append(distributions.groups, rows[is_excluded]),
        np.append(distributions.outcomes, outcomes[is_excluded]),
        np.append(distributions.probabilities, np.full(int(is_excluded.sum()), 1e-12)),
    )
    return replace(model, outcome_distributions=extended)
