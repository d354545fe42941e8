"""Fitted models against the frequencies in their logs."""

import numpy as np
import pytest

from oracles.estimation import (
    HORIZON,
    N_ACTIONS,
    N_STATES,
    convert_to_dense,
    count_by_observation,
    create_random_mdp,
    iterate_transitions,
    sample_episodes,
)


@pytest.mark.parametrize("episode_count", [10, 1000])
@pytest.mark.parametrize("with_rewards", [False, True])
@pytest.mark.parametrize("inverted_step", [None, 1])
def test_distributions_sum_to_one(episode_count, with_rewards, inverted_step):
    episodes = sample_episodes(create_random_mdp(0), episode_count, seed=0, inverted_step=inverted_step)
    model = count_by_observation(episodes, HORIZON - 1).get_model(with_rewards=with_rewards)
    distributions = model.outcome_distributions
    totals = np.bincount(distributions.groups, distributions.probabilities, model.rewards.size)
    assert model.is_supported.any()
    assert totals[model.is_supported.ravel()] == pytest.approx(1)
    assert (distributions.probabilities > 0).all()


@pytest.mark.parametrize("with_rewards", [False, True])
def test_model_approaches_empirical_frequencies(with_rewards):
    episodes = sample_episodes(create_random_mdp(1), 8000, seed=1)
    counts = np.zeros((N_STATES, N_ACTIONS, N_STATES + 1))
    reward_sums = np.zeros((N_STATES, N_ACTIONS))
    for episode in episodes:
        for state, action, reward, successor in iterate_transitions(episode):
            counts[state, action, successor] += 1
            reward_sums[state, action] += reward

    model = count_by_observation(episodes).get_model(with_rewards=with_rewards)
    dense = convert_to_dense(model)
    assert np.array_equal(model.counts[0], counts.sum(2))
    assert dense.transitions == pytest.approx(counts / counts.sum(2, keepdims=True), abs=0.01)
    assert dense.rewards == pytest.approx(reward_sums / counts.sum(2), abs=0.01)


def test_model_is_time_dependent_only_if_the_process_is():
    mdp = create_random_mdp(2)
    stationary = count_by_observation(sample_episodes(mdp, 30_000, seed=2), HORIZON - 1).model
    assert stationary.time_index_count == 1

    model = count_by_observation(sample_episodes(mdp, 30_000, seed=2, inverted_step=1), HORIZON - 1).model
    expected = np.array([1 - mdp.rewards if step == 1 else mdp.rewards for step in range(HORIZON)])
    assert model.rewards == pytest.approx(expected, abs=0.04)
