"""AdaCT-H and its variants against brute-force computations."""

import math
from collections import Counter
from itertools import product

import numpy as np
import pytest

import markovrep as mr
from markovrep import _core
from markovrep.learning.dataset import EncodedDataset
from markovrep.learning.state_merging.families import StateEquivalenceTest
from oracles.logs import create_cue_log, get_final_actions
from oracles.reference_rdps import parametrize_seeds

PUBLISHED_METHODS = ["adact-h", "adact-h-a", "language", "sketch"]


def encode_batch(episodes):
    return EncodedDataset.from_episodes(mr.PartitionedEpisodes.from_episodes(episodes)).collect_batches()


def sample_two_groups(seed):
    """Return episodes, their steps as words, and the episode indices of two groups with different distributions."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 400, size=2)
    horizon = rng.integers(1, 5)
    probabilities = np.repeat(rng.random((2, horizon, 3)) ** 2, sizes, axis=0)
    steps = (rng.random(probabilities.shape) < probabilities).astype(int)
    observations = np.column_stack([np.zeros(len(steps), int), steps[..., 2]])
    episodes = mr.Episodes.from_arrays(observations, steps[..., 0], steps[..., 1])
    words = [tuple(map(tuple, episode)) for episode in steps.tolist()]
    return episodes, words, np.split(np.arange(len(words), dtype=np.uint32), sizes[:1])


def compute_max_frequency_gap(words, groups, get_events):
    first, second = (Counter(event for index in group for event in get_events(words[index])) for group in groups)
    return max(abs(first[event] / len(groups[0]) - second[event] / len(groups[1])) for event in first | second)


def get_prefixes(word):
    return {word[:length] for length in range(1, len(word) + 1)}


@parametrize_seeds(60)
def test_prefix_distance_and_threshold_match_published_definitions(seed):
    episodes, words, groups = sample_two_groups(seed)
    batch = encode_batch(episodes)
    distance, is_distinct = _core.compare_suffixes(batch, StateEquivalenceTest("prefix", math.log(0.05)), *groups)
    codebook = batch.codebook
    suffix_count = (codebook.n_actions * codebook.n_rewards * codebook.n_observations) ** episodes.horizon
    threshold = math.sqrt(2 * math.log(8 * suffix_count / 0.05) / min(map(len, groups)))
    assert distance == pytest.approx(compute_max_frequency_gap(words, groups, get_prefixes), abs=1e-12)
    assert is_distinct == (distance >= threshold)


@pytest.mark.parametrize("family", [(1, 1), (3, 1), (2, 2), (1, 3)])
@parametrize_seeds(8)
def test_language_metric_matches_brute_force(family, seed):
    patterns = [pattern for pattern in product((None, 0, 1), repeat=3) if 1 <= 3 - pattern.count(None) <= family[0]]
    languages = [sequence for length in range(1, family[1] + 1) for sequence in product(patterns, repeat=length)]

    def match_pattern(pattern, step):
        return all(expected in (None, actual) for expected, actual in zip(pattern, step, strict=True))

    def contains_word(language, word):
        steps = iter(word)  # one iterator for all patterns, so they must match in order
        return all(any(match_pattern(pattern, step) for step in steps) for pattern in language)

    episodes, words, groups = sample_two_groups(seed)
    memberships = {word: [language for language in languages if contains_word(language, word)] for word in set(words)}
    distance, _ = _core.compare_suffixes(encode_batch(episodes), StateEquivalenceTest("language", -3, family), *groups)
    assert distance == pytest.approx(compute_max_frequency_gap(words, groups, memberships.get), abs=1e-12)


@parametrize_seeds(20)
def test_sketch_distance_is_within_sketch_error(seed):
    episodes, words, groups = sample_two_groups(seed)
    equivalence_test = StateEquivalenceTest("sketch", -3, sketch_error=0.02)
    distance, _ = _core.compare_suffixes(encode_batch(episodes), equivalence_test, *groups)
    assert distance == pytest.approx(compute_max_frequency_gap(words, groups, get_prefixes), abs=0.02)


def create_layered_rdp(seed, n_states=3, horizon=3):
    """Return `(starts, get_outcomes, horizon)`. With so few outputs, states are equivalent or well separated."""
    rng = np.random.default_rng(seed)
    successors = rng.integers(n_states, size=(horizon, n_states, 2, 2))
    rewards = rng.integers(2, size=(horizon, n_states, 2))
    is_deterministic = rng.random((horizon, n_states, 2)) < 0.2

    def get_outcomes(state, action):
        observations = [0] if is_deterministic[*state, action] else [0, 1]
        probability = 1 / len(observations)
        return [
            (probability, (state[0] + 1, successors[*state, action, observation]), observation, rewards[*state, action])
            for observation in observations
        ]

    return [(0.5, (0, observation), observation) for observation in (0, 1)], get_outcomes, horizon


@pytest.mark.parametrize("method", ["adact-h", "adact-h-a"])
@pytest.mark.parametrize("seed", range(12))
def test_large_sample_yields_minimal_transition_function(seed, method):
    starts, get_outcomes, horizon = create_layered_rdp(seed)
    rdp = mr.RDP.explore(starts, get_outcomes, (0, 1), horizon)
    automaton = mr.learn_automaton(rdp.simulate(400_000, seed=seed), method)

    def compute_signature(state):
        """Return a value that is equal for two states if and only if they are equivalent."""
        if state[0] == horizon:
            return ()
        return tuple(
            (probability, action, observation, reward, compute_signature(next_state))
            for action in (0, 1)
            for probability, next_state, observation, reward in get_outcomes(state, action)
        )

    frontier = {(state, automaton.start(observation)) for _, state, observation in starts}
    state_pairs = set(frontier)
    for _ in range(horizon):
        frontier = {
            (next_state, automaton.step(learned_state, action, observation))
            for state, learned_state in frontier
            for action in (0, 1)
            for _, next_state, observation, _ in get_outcomes(state, action)
        }
        state_pairs |= frontier
    relation = {(compute_signature(state), learned_state) for state, learned_state in state_pairs}
    signatures, learned_states = map(set, zip(*relation, strict=True))
    assert len(relation) == len(signatures) == len(learned_states) == automaton.n_states  # a bijection


@pytest.mark.parametrize("method", PUBLISHED_METHODS)
def test_duplicate_episodes_count_with_multiplicity(method):
    """Without multiplicities, the 32 distinct episodes are too few for any distance to exceed the threshold."""
    episodes = create_cue_log(100_000)
    result = mr.learn(episodes, method)
    assert get_final_actions(result.policy) == [0, 1]
    assert result.automaton.edges.visits.sum() == episodes.n_steps + len(episodes)


@pytest.mark.parametrize("method", PUBLISHED_METHODS)
def test_small_sample_yields_one_state_per_layer(method):
    result = mr.learn(create_cue_log(10), method)
    assert result.automaton.n_states <= 2 * 5
    assert not result.uses_memory


def test_adact_h_a_raises_above_state_bound_and_doubles_default_bound():
    episodes = mr.domains.random_rdp(12, 2, 3, 4, layered=True).simulate(500_000)
    n_states = mr.learn_automaton(episodes, "adact-h-a").n_states
    assert n_states > 2 * 5
    with pytest.raises(mr.StateBoundError, match="max_states=10"):
        mr.learn_automaton(episodes, "adact-h-a", max_states=10)
    with pytest.raises(mr.LimitError, match="max_states=10"):
        mr.learn_automaton(episodes, "adact-h", max_states=10)


def test_rare_histories_map_to_absorbing_side_state():
    observations = np.array([[0, 0, 0]] * 1000 + [[1, 0, 0], [2, 0, 0]])
    episodes = mr.Episodes.from_arrays(observations, np.zeros((1002, 2), int), np.zeros((1002, 2)))
    automaton = mr.learn_automaton(episodes, "adact-h-a", epsilon=5, max_states=8)
    frequent_state = automaton.start(0)
    side_state = automaton.start(1)
    assert frequent_state != side_state == automaton.start(2)
    assert automaton.step(frequent_state, 0, 0) != automaton.step(side_state, 0, 0)
    assert mr.learn_automaton(episodes, "adact-h").n_states == 3


def test_markov_transform_replaces_observations_with_states():
    episodes = create_cue_log(300, corridor_observation_count=2)
    automaton = mr.learn_automaton(episodes)
    held_out = create_cue_log(20, corridor_observation_count=3, seed=1)
    for original, transformed in zip(held_out, mr.markov_transform(held_out, automaton), strict=True):
        states = [automaton.start(original.observations[0])]
        for step in zip(original.actions, original.observations[1:], original.rewards, strict=True):
            states.append(automaton.step(states[-1], *step))
        assert (transformed.observations, transformed.actions, transformed.rewards) == (
            states,
            original.actions,
            original.rewards,
        )
