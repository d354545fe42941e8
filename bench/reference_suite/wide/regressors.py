"""Q-function regressors. Each builder preprocesses the inputs once, and returns a function that fits given targets."""

from collections.abc import Callable

import numpy as np

type Predictor = Callable[[np.ndarray], np.ndarray]  # from (N, F) features to (N, A) Q-values
type Fitter = Callable[[np.ndarray], Predictor]  # from (N,) targets to a fitted predictor

BOOSTING_ROUNDS = 50
LIGHTGBM_PARAMETERS = {
    "num_leaves": 15,
    "learning_rate": 0.15,
    "min_data_in_leaf": 30,
    "max_bin": 31,
    "num_threads": 1,
    "verbose": -1,
}
SHARED_PENALTY = 10
ACTION_PENALTY = 50
INTERCEPT_PENALTY_FACTOR = 1e-4


def build_tree_fitter(features: np.ndarray, actions: np.ndarray, action_count: int) -> Fitter:
    """Use LightGBM's gradient-boosted trees on `features` and the one-hot encoding of `actions`."""
    import lightgbm

    inputs = np.column_stack([features, np.eye(action_count)[actions]])
    dataset = lightgbm.Dataset(inputs, label=np.zeros(len(actions)), params=LIGHTGBM_PARAMETERS)
    dataset.construct()

    def fit_targets(targets: np.ndarray) -> Predictor:
        booster = lightgbm.train(LIGHTGBM_PARAMETERS, dataset.set_label(targets), BOOSTING_ROUNDS)

        def predict_q_values(rows: np.ndarray) -> np.ndarray:
            q_values = []
            for one_hot in np.eye(action_count, dtype=np.float32):
                action_inputs = np.column_stack([rows, np.tile(one_hot, (len(rows), 1))])
                q_values.append(booster.predict(action_inputs, num_threads=1))
            return np.column_stack(q_values)

        return predict_q_values

    return fit_targets


def build_ridge_fitter(features: np.ndarray, actions: np.ndarray, action_count: int) -> Fitter:
    """Use ridge regression with weights shared by all actions, plus more strongly penalized weights per action."""
    design_matrix = np.column_stack([features, np.ones(len(features))])
    column_count = design_matrix.shape[1]
    gram_matrix = np.zeros((action_count + 1, column_count, action_count + 1, column_count))
    for action in range(action_count):
        block = design_matrix[actions == action].T @ design_matrix[actions == action]
        gram_matrix[0, :, 0] += block
        gram_matrix[0, :, action + 1] = block
        gram_matrix[action + 1, :, 0] = block
        gram_matrix[action + 1, :, action + 1] = block
    block_penalties = [SHARED_PENALTY] + [ACTION_PENALTY] * action_count
    column_factors = [1] * (column_count - 1) + [INTERCEPT_PENALTY_FACTOR]
    penalties = np.outer(block_penalties, column_factors).ravel()
    inverse = np.linalg.inv(gram_matrix.reshape(len(penalties), -1) + np.diag(penalties))

    def fit_targets(targets: np.ndarray) -> Predictor:
        moments = (np.eye(action_count)[actions] * targets[:, None]).T @ design_matrix
        coefficients = (inverse @ np.vstack([moments.sum(0), moments]).ravel()).reshape(-1, column_count)
        weights = coefficients[0] + coefficients[1:]
        return lambda rows: rows @ weights[:, :-1].T + weights[:, -1]

    return fit_targets


FITTER_BUILDERS = {"trees": build_tree_fitter, "ridge": build_ridge_fitter}
