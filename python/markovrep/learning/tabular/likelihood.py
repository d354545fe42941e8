"""The likelihood of held-out steps under a tabular model."""

import numpy as np

from markovrep.learning.automaton_statistics import AutomatonStatistics
from markovrep.learning.tabular.model import encode_outcomes
from markovrep.learning.transition_counts import TransitionCounts


def compute_log_likelihood(training: AutomatonStatistics, held_out: TransitionCounts) -> tuple[float, int]:
    """Return the log-likelihood of the outcomes in `held_out` under the model of `training`, and their number.

    Outcomes that the model excludes divide the probability of one training step among them.
    """
    model = training.model_with_rewards
    codebook = training.dataset.codebook
    outcomes = encode_outcomes(codebook, held_out, codebook.n_rewards)
    rows = model.compute_row_indices(held_out.times, np.maximum(held_out.states, 0), codebook.get_actions(held_out))
    probabilities = model.outcome_distributions.get_probabilities(rows, outcomes) * (held_out.states >= 0)
    smoothing = 1 / (model.counts.sum() + 1)
    outcome_count = codebook.n_rewards * (codebook.n_observations + 1)
    log_probabilities = np.log((1 - smoothing) * probabilities + smoothing / outcome_count)
    counts = held_out.counts * (outcomes >= 0)
    return float((log_probabilities * counts).sum()), int(counts.sum())
