"""Model selection criteria against direct computations."""

import numpy as np

import markovrep as mr
from markovrep.offline.selection import criteria
from markovrep.planning.objective import Objective
from oracles.estimation import encode_episodes, fit_register_candidate


def test_minimax_regret_selection_matches_full_regret_matrix():
    maze = mr.domains.cheese(6)
    objective = Objective(6, 1.0)
    selected_indices = []
    for seed in range(12):
        dataset = encode_episodes(maze.simulate(80, seed=seed), objective)
        candidate = fit_register_candidate(dataset, objective, effort=0.2)
        models, gaps = zip((candidate.model, 0), *candidate.alternatives, strict=True)
        evaluators = [criteria._create_evaluator(model.statistics, objective) for model in models]
        values = np.array([[evaluate(model.policy).value for model in models] for evaluate in evaluators])
        weights = criteria.HALF_WEIGHT_LOG_GAP / (criteria.HALF_WEIGHT_LOG_GAP + np.maximum(gaps, 0))
        regrets = (weights[:, None] * (values.diagonal()[:, None] - values)).max(0)
        gain = criteria._approximate_gain(values[0, 0], candidate.model.statistics, objective)
        expected = regrets.argmin() if regrets[0] - regrets.min() > criteria.ALTERNATIVE_MODEL_MARGIN * gain else 0
        assert criteria.select_minimax_regret(candidate, objective) is models[expected]
        selected_indices.append(expected)
    assert 0 < np.count_nonzero(selected_indices) < len(selected_indices)
