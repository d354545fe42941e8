import numpy as np
import pytest

import markovrep as mr
from markovrep import END, RDP, InputError, LimitError, domains
from oracles.histories import compute_episode_distribution
from oracles.reference_rdps import (
    create_random_policy,
    create_random_reference_rdp,
    create_uniform_policy,
    to_policy_array,
)
from oracles.sampling import count_episodes, find_outlier_outcomes


class WinStayLoseShiftPolicy:
    """Starts in the observed row, repeats an action with a non-zero reward, and otherwise switches rows."""

    def start(self, observation):
        return observation[0]

    def action(self, memory):
        return memory

    def update(self, memory, action, observation, reward):
        return action if reward else {"top": "bottom", "bottom": "top"}[action]


def serialize_episodes(episodes):
    arrays = episodes.offsets, episodes.first_observations, episodes.terminated, episodes.steps
    return [array.tobytes() for array in arrays]


@pytest.mark.parametrize("seed", range(12))
def test_sampled_episodes_match_exact_distribution(seed):
    reference = create_random_reference_rdp(seed)
    rdp = reference.to_rdp()
    policy = create_random_policy(reference, seed)
    sample = count_episodes(rdp.simulate(4000, to_policy_array(rdp, policy), seed=seed, threads=1))
    assert find_outlier_outcomes(sample, compute_episode_distribution(reference, policy)) == []


def test_default_policy_is_uniform_and_small_deviation_is_detected():
    reference = create_random_reference_rdp(0, horizon=1)
    rdp = reference.to_rdp()
    expected = compute_episode_distribution(reference, create_uniform_policy(reference))
    biased_policy = rdp.available * [0.4, 0.6]
    biased_policy /= biased_policy.sum(1, keepdims=True)
    assert find_outlier_outcomes(count_episodes(rdp.simulate(8000)), expected) == []
    assert find_outlier_outcomes(count_episodes(rdp.simulate(8000, biased_policy)), expected) != []


@pytest.mark.parametrize(
    "rdp", [domains.cheese(), domains.t_maze(1, horizon=12)], ids=["full length", "early termination"]
)
def test_episodes_are_independent_of_thread_count(rdp):
    n_episodes = 30_001  # several work chunks, the last one partial
    expected = serialize_episodes(rdp.simulate(n_episodes, seed=7, threads=1))
    for threads in (2, 5, None):
        assert serialize_episodes(rdp.simulate(n_episodes, seed=7, threads=threads)) == expected
    assert serialize_episodes(rdp.simulate(n_episodes, seed=8, threads=1)) != expected


def test_simulation_follows_user_defined_history_policy():
    episodes = list(domains.corridor(4, 0.7).simulate(200, WinStayLoseShiftPolicy()))
    for episode in episodes:
        memory = WinStayLoseShiftPolicy().start(episode.observations[0])
        for action, observation, reward in zip(episode.actions, episode.observations[1:], episode.rewards, strict=True):
            assert action == memory
            memory = WinStayLoseShiftPolicy().update(memory, action, observation, reward)
    assert len({tuple(episode.actions) for episode in episodes}) == 16


def test_schedule_controller_and_policy_attain_optimal_return():
    rdp = domains.t_maze(3, noise=2, horizon=6)
    solution = mr.solve(rdp)
    for policy in (solution.schedule, solution.controller, solution.policy):
        assert set(rdp.simulate(50, policy).returns()) == {4}


def test_termination_is_distinguished_from_truncation():
    rdp = RDP.explore([(1, 0, "on")], lambda *_: [(0.5, 0, "on", 1), (0.5, END, "off", 1)], ["go"], 3)
    outcomes = {(len(episode.actions), episode.observations[-1], episode.terminated) for episode in rdp.simulate(200)}
    assert outcomes == {(1, "off", True), (2, "off", True), (3, "off", True), (3, "on", False)}


def test_episodes_contain_only_sampled_labels():
    rdp = RDP.explore([(1, 0, "o")], lambda _, action: [(1, 0, action, 0)], [3, 0, 2, 7], 1)
    episodes = rdp.simulate(100, [[0.4, 0.3, 0.3, 0]])
    assert (episodes.action_labels.labels, episodes.observation_labels.labels) == ((0, 2, 3), (0, 2, 3, "o"))
    assert all(episode.observations[1] == episode.actions[0] for episode in episodes)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"n_episodes": 0}, "n_episodes"),
        ({"n_episodes": 10**12}, "n_episodes must be at most"),
        ({"seed": -1}, "seed"),
        ({"threads": 0}, "threads"),
        ({"policy": np.ones((3, 3))}, r"a policy must be \(11,\)"),
        ({"policy": "greedy"}, "'greedy'"),
    ],
)
def test_simulate_rejects_invalid_arguments(overrides, message):
    with pytest.raises(InputError, match=message):
        domains.corridor().simulate(**{"n_episodes": 5} | overrides)


def test_unavailable_or_unknown_policy_action_raises():
    def list_outcomes(state, action):
        return [(1, state, "o", 0)] if action == "bottom" else []

    def create_rdp(actions):
        return RDP.explore([(1, "hall", ("top",))], list_outcomes, actions, horizon=2)

    with pytest.raises(InputError, match="takes 'top' in state 'hall', where it is unavailable"):
        create_rdp(["top", "bottom"]).simulate(1, WinStayLoseShiftPolicy())
    with pytest.raises(InputError, match="'top' is not one of the actions"):
        create_rdp(["bottom"]).simulate(1, WinStayLoseShiftPolicy())


def test_step_count_above_limit_raises():
    with pytest.raises(LimitError, match="1,000 episodes of 1,000,000,000 steps"):
        domains.cheese(10**9).simulate(1000)
