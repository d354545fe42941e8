"""The wide environments' dynamics that have a finite hidden state."""

import numpy as np

from reference_suite.sampling import compute_softmax
from reference_suite.wide.latent import LatentDynamics


def build_maintenance() -> LatentDynamics:
    """States 0 to 3 are wear levels and 4 is failure. The actions run, service or replace the machine."""
    failed_state = 4
    transitions = np.zeros((3, 5, 5))
    for wear in range(5):
        transitions[0, wear, wear] += 0.8
        transitions[0, wear, min(wear + 1, failed_state)] += 0.2
        transitions[1, wear, wear if wear == failed_state else max(wear - 2, 0)] = 1
    transitions[2, :, 0] = 1
    reward_means = np.zeros((3, 5, 5))
    reward_means[0] = np.array([1, 1, 0.9, 0.7, -1])[:, None]
    reward_means[1] = -1
    reward_means[2] = -5

    def get_behavior_probabilities(observations: np.ndarray, step: int) -> np.ndarray:
        return compute_softmax(np.nan_to_num(observations[:, :1]) * [0, 0.4, 0.5] + [0, -2.0, -3.0])

    return LatentDynamics(
        horizon=30,
        initial_probabilities=np.array([0.5, 0.3, 0.2, 0, 0]),
        transitions=transitions,
        reward_means=reward_means,
        reward_stds=np.array([1.0, 0.3, 0.3]),
        sensor_means=np.tile(np.arange(5)[:, None] * [0.5, 0.4, -0.4], (4, 1, 1)),
        is_terminal=np.zeros(5, bool),
        missing_rate=0.15,
        get_behavior_probabilities=get_behavior_probabilities,
    )


def build_tutor() -> LatentDynamics:
    """The state counts the skills learned, in order. Actions 0 to 3 practice a skill; action 4 is a terminal exam."""
    exam_action = 4
    terminal_state = 5
    transitions = np.zeros((5, 6, 6))
    sensor_means = np.zeros((6, 6, 2))
    for skill in range(4):
        transitions[skill] = np.eye(6)
        transitions[skill, skill, skill : skill + 2] = 0.5
        sensor_means[skill, skill + 1 :] = [1.6, -1.0]  # the exercise's score and response time
    transitions[exam_action, :, terminal_state] = 1
    reward_means = np.zeros((5, 6, 6))
    reward_means[:exam_action] = -0.25
    reward_means[exam_action, :terminal_state, terminal_state] = 2.5 * np.arange(5)

    def get_behavior_probabilities(observations: np.ndarray, step: int) -> np.ndarray:
        practice_weights = np.exp(-0.7 * np.abs(np.arange(4) - min(step / 3, 3)))
        exam_probability = 0.02 if step < 8 else 0.25
        practice_probabilities = (1 - exam_probability) * practice_weights / practice_weights.sum()
        return np.tile([*practice_probabilities, exam_probability], (len(observations), 1))

    return LatentDynamics(
        horizon=20,
        initial_probabilities=np.array([0.4, 0.3, 0.2, 0.1, 0, 0]),
        transitions=transitions,
        reward_means=reward_means,
        reward_stds=np.array([0, 0, 0, 0, 1.0]),
        sensor_means=sensor_means,
        is_terminal=np.arange(6) == terminal_state,
        missing_rate=0.0,
        get_behavior_probabilities=get_behavior_probabilities,
    )


def build_treatment() -> LatentDynamics:
    """Five severities and two patient types, each responding to one drug. Discharge has reward 1, and death -1."""
    discharge_state = 10
    death_state = 11
    transitions = np.zeros((3, 12, 12))
    for action, patient_type, severity in np.ndindex(3, 2, 5):
        if action == 0:
            improvement_probability = 0.15
            decline_probability = 0.2
        elif action == patient_type + 1:
            improvement_probability = 0.45
            decline_probability = 0.1
        else:
            improvement_probability = 0.05
            decline_probability = 0.4
        state = 5 * patient_type + severity
        transitions[action, state, discharge_state if severity == 0 else state - 1] = improvement_probability
        transitions[action, state, death_state if severity == 4 else state + 1] = decline_probability
        transitions[action, state, state] = 1 - improvement_probability - decline_probability
    transitions[:, discharge_state, discharge_state] = 1
    transitions[:, death_state, death_state] = 1
    reward_means = np.zeros((3, 12, 12))
    reward_means[:, :discharge_state, discharge_state] = 1
    reward_means[:, :discharge_state, death_state] = -1
    severities = np.r_[0:5, 0:5, -1, 5]
    type_signs = np.r_[[-1] * 5, [1] * 5, 0, 0]
    sensor_means = np.column_stack([np.outer(severities, [0.9, -0.7, 0.7, 0.5]), 0.3 * type_signs])

    def get_behavior_probabilities(observations: np.ndarray, step: int) -> np.ndarray:
        return compute_softmax(np.nan_to_num(observations[:, :1]) * [0, 0.3, 0.3])

    return LatentDynamics(
        horizon=15,
        initial_probabilities=np.r_[[0, 0.15, 0.2, 0.15, 0] * 2, 0, 0],
        transitions=transitions,
        reward_means=reward_means,
        reward_stds=np.zeros(3),
        sensor_means=np.tile(sensor_means, (4, 1, 1)),
        is_terminal=np.arange(12) >= discharge_state,
        missing_rate=0.3,
        get_behavior_probabilities=get_behavior_probabilities,
    )


def build_regimes() -> LatentDynamics:
    """Three persistent regimes, each with its own optimal action, observed through rewards and four weak sensors."""
    sensor_means = 0.3 * np.array([[1, 1, 0, -1], [-1, 0, 1, 1], [0, -1, -1, 0]])

    def get_behavior_probabilities(observations: np.ndarray, step: int) -> np.ndarray:
        return np.full((len(observations), 3), 1 / 3)

    return LatentDynamics(
        horizon=30,
        initial_probabilities=np.full(3, 1 / 3),
        transitions=np.tile(0.9 * np.eye(3) + 0.1 / 3, (3, 1, 1)),
        reward_means=np.repeat((1.2 * np.eye(3) - 0.4)[:, :, None], 3, axis=2),
        reward_stds=np.full(3, 1.2),
        sensor_means=np.tile(sensor_means, (4, 1, 1)),
        is_terminal=np.zeros(3, bool),
        missing_rate=0.0,
        get_behavior_probabilities=get_behavior_probabilities,
    )
