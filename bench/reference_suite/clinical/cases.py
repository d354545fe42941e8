"""The clinical cases: a model file, a log size and a choice of observation columns."""

from typing import NamedTuple

import numpy as np

from reference_suite.clinical.model import ObservationFunction, TabularModel

ICU_FILE_NAME = "icu-sepsis.npz"  # Choudhary et al. 2024
DIABETES_FILE_NAME = "sepsis-diabetes.npz"  # Oberst and Sontag 2019


class Case(NamedTuple):
    file_name: str
    episode_count: int
    get_observations: ObservationFunction


def get_state_indices(model: TabularModel, states: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    return states[:, None]


def get_all_features(model: TabularModel, states: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    return model.features[states]


def get_observed_features(model: TabularModel, states: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """Return every feature of the diabetes model except column 0, the diabetes indicator."""
    return model.features[states, 1:]


def get_features_and_covariates(model: TabularModel, states: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    return np.hstack([get_observed_features(model, states, covariates), covariates])


CASES = {
    "icu-states": Case(ICU_FILE_NAME, 17_000, get_state_indices),
    "icu-measurements": Case(ICU_FILE_NAME, 17_000, get_all_features),
    "diabetes-hidden": Case(DIABETES_FILE_NAME, 1000, get_observed_features),
    "diabetes-covariates": Case(DIABETES_FILE_NAME, 1000, get_features_and_covariates),
    "diabetes-large": Case(DIABETES_FILE_NAME, 20_000, get_observed_features),
}
