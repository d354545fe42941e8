"""The register search updates its score incrementally. The result must equal the score computed from scratch."""

import numpy as np
import pytest

import markovrep as mr
from markovrep import _core
from markovrep.learning.dataset import EncodedDataset

N_MOVES = 150


def generate_episodes(seed, n_episodes=100, n_steps=8):
    """Return episodes whose reward depends on the first observation, the action and the time step."""
    rng = np.random.default_rng(seed)
    observations = rng.integers(3, size=(n_episodes, n_steps + 1))
    actions = rng.integers(2, size=(n_episodes, n_steps))
    matches_first_observation = actions == observations[:, :1] % 2
    is_flipped = rng.random(actions.shape) < 0.1
    rewards = (matches_first_observation ^ is_flipped) + 2.0 * (np.arange(n_steps) % 2)
    return mr.Episodes.from_arrays(observations, actions, rewards)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_time_dependent", [False, True])
@pytest.mark.parametrize("conditions_on_observation", [False, True])
def test_incremental_score_matches_score_from_scratch(conditions_on_observation, is_time_dependent, seed):
    batch = EncodedDataset.from_episodes(
        mr.PartitionedEpisodes.from_episodes(generate_episodes(seed))
    ).collect_batches()

    score_pairs = _core.trace_incremental_scores(batch, conditions_on_observation, is_time_dependent, seed, N_MOVES)

    incremental_scores, expected_scores = np.transpose(score_pairs)
    assert len(np.unique(expected_scores.round(3))) > N_MOVES // 5, "too few moves changed the score"
    np.testing.assert_allclose(incremental_scores, expected_scores, rtol=0, atol=1e-7, equal_nan=False)
