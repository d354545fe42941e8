"""The register search learns the memory that each problem requires, and no spurious memory."""

import numpy as np
import pytest

import markovrep as mr
from markovrep import domains
from oracles.logs import (
    create_cue_log,
    create_delayed_copy_log,
    get_final_actions,
    select_epsilon_greedy_actions,
    simulate_gaussian_bandit,
)


def compute_normalized_score(rdp, policy):
    """Return the value of `policy`, scaled so that the uniform policy scores 0 and the optimal policy 1."""
    uniform_value = mr.evaluate(rdp).value
    return (mr.evaluate(rdp, policy).value - uniform_value) / (mr.solve(rdp).value - uniform_value)


@pytest.mark.parametrize(
    ("rdp", "episode_count"),
    [(domains.corridor(), 50), (domains.cheese(), 500), (domains.random_rdp(), 1000), (domains.cheese(), 20_000)],
)
def test_learned_policy_is_near_optimal_on_builtin_domains(rdp, episode_count):
    assert compute_normalized_score(rdp, mr.learn(rdp.simulate(episode_count, seed=1)).policy) > 0.95


@pytest.mark.parametrize("episode_count", [60, 20_000])
def test_cue_is_retained_across_noisy_observations(episode_count):
    assert get_final_actions(
        mr.learn(create_cue_log(episode_count, length=15, corridor_observation_count=4)).policy, 15
    ) == [0, 1]


@pytest.mark.parametrize("episode_count", [1500, 40_000])
def test_parity_of_three_observations_is_learned(episode_count):
    rng = np.random.default_rng(0)
    observations = rng.integers(2, size=(episode_count, 6))
    actions = rng.integers(2, size=(episode_count, 5))
    rewards = np.zeros((episode_count, 5))
    rewards[:, -1] = actions[:, -1] == observations[:, [0, 2, 3]].sum(1) % 2
    agent = mr.learn(mr.Episodes.from_arrays(observations, actions, rewards)).policy.agent()
    for bits in observations[:50].tolist():
        agent.reset(bits[0])
        assert [agent.step(bit, 0) for bit in bits[1:5]][-1] == (bits[0] + bits[2] + bits[3]) % 2


@pytest.mark.parametrize("seed", range(4))
def test_independent_noise_yields_memoryless_automaton(seed):
    rng = np.random.default_rng(seed)
    episodes = mr.Episodes.from_arrays(
        rng.integers(3, size=(200, 9)), rng.integers(2, size=(200, 8)), rng.normal(size=(200, 8))
    )
    assert not mr.learn_automaton(episodes).has_memory


def test_time_dependent_reward_yields_single_state_automaton():
    actions = np.random.default_rng(0).integers(2, size=(200, 6))
    expected_actions = [0, 1, 1, 0, 1, 0]
    result = mr.learn(mr.Episodes.from_arrays(None, actions, actions == expected_actions))
    agent = result.policy.agent()
    assert [agent.reset(), *(agent.step(reward=1) for _ in range(5))] == expected_actions
    assert result.automaton.n_states == 1


def test_bandit_policy_conditions_on_past_rewards():
    logged_actions, logged_rewards = simulate_gaussian_bandit(select_epsilon_greedy_actions, 900, seed=0)
    policy = mr.learn(mr.Episodes.from_arrays(None, logged_actions, logged_rewards)).policy
    memories = [policy.start(None)] * 4000

    def select_learned_actions(actions, rewards, rng):
        if actions.size:
            last_steps = zip(actions[:, -1].tolist(), rewards[:, -1].tolist(), strict=True)
            for index, (action, reward) in enumerate(last_steps):
                memories[index] = policy.update(memories[index], action, None, reward)
        return [policy.action(memory) for memory in memories]

    def compute_mean_return(select_actions):
        _, rewards = simulate_gaussian_bandit(select_actions, len(memories), seed=1)
        return rewards.sum(1).mean()

    def get_state_after(reward):
        return policy.update(policy.start(None), 0, None, reward).state

    assert compute_mean_return(select_learned_actions) > compute_mean_return(select_epsilon_greedy_actions)
    assert get_state_after(1e6) == get_state_after(40) != get_state_after(-40) == get_state_after(-1e6 + 0.5)


def test_switching_bandit_policy_changes_arm_after_repeated_zero_rewards():
    """The MAP automaton often lacks this rule: uniform actions rarely yield a long run of zero rewards on one arm."""
    success_count = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        best_arms = (rng.integers(2, size=(50, 1)) + (rng.random((50, 10)) < 0.1).cumsum(1)) % 2
        actions = rng.integers(2, size=(50, 10))
        rewards = (actions == best_arms) ^ (rng.random((50, 10)) < 0.15)
        agent = mr.learn(mr.Episodes.from_arrays(None, actions, rewards)).policy.agent()
        agent.reset()
        success_count += np.count_nonzero(np.diff([agent.step(reward=0) for _ in range(6)])) >= 2
    assert success_count >= 17


@pytest.mark.parametrize(("episode_count", "length"), [(1, 1_000_000), (3, 300)])
def test_delayed_copy_is_learned_from_few_long_episodes(episode_count, length):
    result = mr.learn(create_delayed_copy_log(episode_count, length), discount=0.9)
    agent = result.policy.agent()
    observations = np.random.default_rng(1).integers(2, size=30).tolist()
    agent.reset(observations[0])
    assert [agent.step(observation, 1) for observation in observations[1:]] == observations[:-1]
    assert agent.memory.step == 0
    assert result.value.lower <= 9 <= result.value.upper or result.value.lower <= 10 <= result.value.upper


def test_policy_is_optimal_with_many_observations_and_actions():
    rng = np.random.default_rng(0)
    observations = rng.integers(500, size=(10_000, 11))
    actions = rng.integers(20, size=(10_000, 10))
    policy = mr.learn(mr.Episodes.from_arrays(observations, actions, actions == observations[:, :-1] % 20)).policy
    is_optimal = [policy.action(policy.start(observation)) == observation % 20 for observation in range(500)]
    assert np.mean(is_optimal) > 0.99


def test_weak_observation_effect_is_detected_on_full_dataset():
    rng = np.random.default_rng(0)
    observations = rng.integers(50, size=(200_000, 1))
    actions = rng.integers(2, size=(200_000, 1))
    rewards = rng.random(actions.shape) < np.where(actions == observations % 2, 0.54, 0.46)
    policy = mr.learn(mr.Episodes.from_arrays(observations, actions, rewards), effort=0.01).policy
    assert [policy.action(policy.start(observation)) for observation in range(50)] == [0, 1] * 25


def test_sparse_state_action_counts_yield_memoryless_automaton():
    rng = np.random.default_rng(0)
    successors = rng.integers(200, size=(200, 10, 3))
    actions = rng.integers(10, size=(1000, 10))
    observations = np.zeros((1000, 11), int)
    for step in range(10):
        observations[:, step + 1] = successors[observations[:, step], actions[:, step], rng.integers(3, size=1000)]
    assert not mr.learn_automaton(mr.Episodes.from_arrays(observations, actions, actions % 2)).has_memory


@pytest.mark.parametrize("episode_count", [150, 8000])
def test_saved_model_is_independent_of_thread_count(episode_count, tmp_path):
    episodes = domains.cheese().simulate(episode_count)
    for threads in (1, 3):
        mr.learn(episodes, threads=threads, seed=4).save(tmp_path / str(threads))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


@pytest.mark.parametrize("max_states", [1, 2, 7, 12])
def test_max_states_bounds_state_count(max_states):
    assert mr.learn(domains.cheese().simulate(200), max_states=max_states).automaton.n_states <= max_states


@pytest.mark.parametrize("seed", range(3))
def test_corrupt_episodes_keep_state_count_bounded(seed):
    rng = np.random.default_rng(0)
    steps = [
        [*zip(episode.observations, episode.actions, episode.rewards, strict=False), (episode.observations[-1],)]
        for episode in create_cue_log(300)
    ]
    steps += [[(int(rng.integers(4)), int(rng.integers(2)), int(rng.integers(2))) for _ in range(4)] for _ in range(6)]
    result = mr.learn(mr.Episodes.from_steps(steps), seed=seed)
    assert get_final_actions(result.policy) == [0, 1]
    assert result.automaton.n_states <= 24  # automata with 18 to 23 states have similar posterior probability


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"method": "best"}, "method must be one of"),
        ({"delta": 0.1}, "has no setting 'delta'"),
        ({"method": "language", "effort": 2}, "has no setting 'effort'"),
        ({"effort": 0}, "effort"),
        ({"horizon": 0}, "horizon"),
        ({"discount": 1.5}, "discount"),
        ({"seed": -1}, "seed"),
    ],
)
def test_invalid_settings_raise_input_error(keywords, message):
    with pytest.raises(mr.InputError, match=message):
        mr.learn(create_cue_log(5), **keywords)


@pytest.mark.parametrize(("n_symbols", "delay"), [(4, 3), (2, 5)])
def test_long_observation_delay_is_learned(n_symbols, delay):
    """The rewarded action is the observation `delay` steps earlier, so all later observations must be stored."""
    rng = np.random.default_rng(delay)
    observations, actions = rng.integers(n_symbols, size=(2, 1000, 30))
    rewards = np.pad(actions[:, delay:] == observations[:, :-delay], ((0, 0), (delay, 0)))
    agent = mr.learn(mr.Episodes.from_arrays(observations, actions, rewards), effort=0.5).policy.agent()
    for sequence in rng.integers(n_symbols, size=(20, 30)).tolist():
        selected_actions = [agent.reset(sequence[0]), *(agent.step(symbol, 0) for symbol in sequence[1:])]
        assert selected_actions[delay:] == sequence[:-delay]
