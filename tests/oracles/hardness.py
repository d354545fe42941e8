"""Distinguishability and concentrability of a `ReferenceRdp`, computed from their definitions."""

import math
from collections import Counter, defaultdict
from functools import lru_cache
from itertools import combinations, product

from markovrep import END
from oracles.histories import compute_action_values, compute_visit_probabilities, iter_episodes, iter_trajectories
from oracles.reference_rdps import create_random_policy, create_uniform_policy


@lru_cache(4096)
def compute_state_signature(rdp, step, state):
    """Return the tree of future outcomes under all actions. It is equal for states that the minimal RDP merges."""
    if step == rdp.horizon:
        return "horizon"
    if state is END:
        return "terminated"
    probabilities = Counter()
    for action, outcomes in rdp.table[state].items():
        for probability, next_state, observation, reward in outcomes:
            signature = compute_state_signature(rdp, step + 1, next_state)
            probabilities[action, reward, observation, signature] += probability
    return frozenset(probabilities.items())


def create_regular_policy(rdp, seed):
    return create_random_policy(rdp, seed, key=lambda step, state: compute_state_signature(rdp, step, state))


def find_minimal_states(rdp, policy):
    """Return, for each step that `policy` reaches, one representative of each reachable equivalence class."""
    layers = defaultdict(dict)
    for step, state, _ in compute_visit_probabilities(rdp, policy):
        layers[step].setdefault(compute_state_signature(rdp, step, state), state)
    return [list(layers[step].values()) for step in range(len(layers))]


def compute_suffix_distribution(rdp, policy, step, state):
    """Return the probability of each suffix, a tuple of `(action, reward, observation, terminated early)`."""
    distribution = Counter()
    for probability, steps in iter_trajectories(rdp, policy, state, step):
        suffix = tuple(
            (action, reward, observation, next_state is END and time < rdp.horizon)
            for time, (_, action, reward, observation, next_state) in enumerate(steps, step + 1)
        )
        distribution[suffix] += probability
    return distribution


def compute_probability_gaps(first, second, length=None):
    """Return the absolute difference in probability of each word, or of each prefix of `length` symbols."""
    differences = Counter()
    for sign, distribution in ((1, first), (-1, second)):
        for word, probability in distribution.items():
            differences[word[:length]] += sign * probability
    return [abs(difference) for difference in differences.values()]


def find_matching_languages(word, max_fixed_fields, max_patterns):
    """Return every sequence of patterns that a subsequence of `word` matches."""
    masks = [mask for size in range(1, max_fixed_fields + 1) for mask in combinations(range(3), size)]
    patterns_by_step = [[tuple((field, symbol[field]) for field in mask) for mask in masks] for symbol in word]
    return {
        language
        for length in range(1, max_patterns + 1)
        for subsequence in combinations(patterns_by_step, length)
        for language in product(*subsequence)
    }


def compute_distance(first, second, metric, family=None):
    lengths = range(1, max(map(len, [*first, *second])) + 1)
    if metric == "linf":
        return max(compute_probability_gaps(first, second))
    if metric == "linf-prefix":
        return max(max(compute_probability_gaps(first, second, length)) for length in lengths)
    if metric == "l1-prefix":
        return max(sum(compute_probability_gaps(first, second, length)) for length in lengths)
    differences = Counter()
    for word in first.keys() | second.keys():
        gap = float(first[word] - second[word])
        for language in find_matching_languages(word, *family):
            differences[language] += gap
    return max(map(abs, differences.values()))


def compute_min_distances(rdp, policy, metric, family=None):
    """Return, for each step, the minimum distance between two equivalence classes."""
    min_distances = []
    for step, states in enumerate(find_minimal_states(rdp, policy)):
        distributions = [compute_suffix_distribution(rdp, policy, step, state) for state in states]
        distances = (compute_distance(*pair, metric, family) for pair in combinations(distributions, 2))
        min_distances.append(float(min(distances, default=math.inf)))
    return min_distances


def has_reward_dependent_transitions(rdp):
    next_signatures = defaultdict(set)
    for step, state, action in compute_visit_probabilities(rdp, create_uniform_policy(rdp)):
        for _, next_state, observation, _ in rdp.table[state][action]:
            if next_state is not END:
                next_signatures[step, state, action, observation].add(
                    compute_state_signature(rdp, step + 1, next_state)
                )
    return any(len(signatures) > 1 for signatures in next_signatures.values())


def compute_min_occupancy(rdp, policy):
    """Return the minimum positive probability of a transition of the minimal RDP under `policy`."""
    occupancy = Counter()
    reads_rewards = has_reward_dependent_transitions(rdp)
    for probability, first_observation, steps in iter_episodes(rdp, policy):
        occupancy["initial", first_observation] += probability
        for step, (state, action, reward, observation, next_state) in enumerate(steps):
            signature = compute_state_signature(rdp, step, state)
            terminated = compute_state_signature(rdp, step + 1, next_state) == "terminated"
            occupancy[step, signature, action, observation, reward if reads_rewards else 0, terminated] += probability
    return float(min(occupancy.values()))


def compute_concentrabilities(rdp, behavior_policy):
    """Return the single-policy concentrability of each deterministic optimal policy of the minimal RDP."""

    def compute_occupancy(policy):
        occupancy = Counter()
        for (step, state, action), probability in compute_visit_probabilities(rdp, policy).items():
            occupancy[compute_state_signature(rdp, step, state), step, action] += probability
        return occupancy

    optimal_actions = {}
    for step, states in enumerate(find_minimal_states(rdp, create_uniform_policy(rdp))):
        for state in states:
            values = compute_action_values(rdp, state, step)
            signature = compute_state_signature(rdp, step, state)
            optimal_actions[step, signature] = [action for action in values if values[action] == max(values.values())]

    behavior_occupancy = compute_occupancy(behavior_policy)
    concentrabilities = []
    for actions in product(*optimal_actions.values()):
        action_by_class = dict(zip(optimal_actions, actions, strict=True))
        optimal_policy = {
            (step, state): {action_by_class.get((step, compute_state_signature(rdp, step, state))): 1}
            for step, state in behavior_policy
        }
        ratios = [
            float(probability / behavior_occupancy[key]) if behavior_occupancy[key] else math.inf
            for key, probability in compute_occupancy(optimal_policy).items()
        ]
        concentrabilities.append(max(ratios))
    return concentrabilities
