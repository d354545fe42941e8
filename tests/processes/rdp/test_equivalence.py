from collections import Counter

import pytest

import markovrep as mr
from markovrep import END, RDP, domains
from oracles.reference_rdps import create_random_reference_rdp, parametrize_seeds


def compute_outcome_distributions(rdp, horizon):
    """Map each history that ends in an action to its distribution of (reward, observation, terminated)."""
    distributions = {(): Counter()}
    for probability, _, observation in rdp.starts():
        distributions[()][0, observation, False] += probability
    queue = [((observation,), state) for _, state, observation in rdp.starts()]
    for history, state in queue:
        for action in rdp.actions:
            distribution = distributions[(*history, action)] = Counter()
            for probability, target, observation, reward in rdp.outcomes_of(state, action):
                distribution[reward, observation, target is END] += probability
                if target is not END and len(history) // 3 + 1 < horizon:
                    queue.append(((*history, action, reward, observation), target))
    return {
        history: {outcome: round(probability, 11) for outcome, probability in distribution.items()}
        for history, distribution in distributions.items()
        if distribution
    }


def create_counter_rdp(period, rewarded_residue=0, reward_probability=0.5):
    def list_outcomes(count, action):
        reward = float(count % 3 == rewarded_residue and action == "b")
        probability = reward_probability if reward else 0.5
        return [(probability, (count + 1) % period, "x", reward), (1 - probability, count, "y", 0)]

    return RDP.explore([(1, 0, "x")], list_outcomes, "ab", horizon=20)


@parametrize_seeds(40)
def test_minimization_preserves_outcome_distributions(seed):
    rdp = create_random_reference_rdp(seed).to_rdp()
    expected = compute_outcome_distributions(rdp, rdp.horizon)
    for minimized in (rdp.minimize(), rdp.unroll().minimize()):
        assert compute_outcome_distributions(minimized, rdp.horizon) == expected
        assert minimized.equivalent(rdp)
    assert rdp.minimize().minimize().n_states == rdp.minimize().n_states <= rdp.n_states


@parametrize_seeds(40)
def test_counterexample_is_shortest_distinguishing_history(seed):
    reference = create_random_reference_rdp(seed)
    original = reference.to_rdp()
    state = list(reference.table)[seed % len(reference.table)]
    outcomes_by_action = reference.table[state]
    action = list(outcomes_by_action)[seed % len(outcomes_by_action)]
    shifted_outcomes = [(*fields, reward + 0.125) for *fields, reward in outcomes_by_action[action]]
    reference.table[state] = outcomes_by_action | {action: shifted_outcomes}
    perturbed = reference.to_rdp()
    before = compute_outcome_distributions(original, original.horizon)
    after = compute_outcome_distributions(perturbed, original.horizon)
    distinguishing = [history for history in before if before[history] != after.get(history)]
    actual = original.counterexample(perturbed)
    assert (actual is None) == (not distinguishing)
    assert actual is None or (actual in distinguishing and len(actual) == min(map(len, distinguishing)))


def test_minimization_reduces_counter_to_its_shortest_period():
    minimized = create_counter_rdp(12).minimize()
    assert minimized.states.labels == (0, 1, 2)
    assert mr.solve(minimized).value == pytest.approx(mr.solve(create_counter_rdp(3)).value)
    with_rounding_error = create_counter_rdp(12, reward_probability=0.1 + 0.2)
    assert with_rounding_error.equivalent(create_counter_rdp(3, reward_probability=0.3))


def test_equivalence_ignores_differences_beyond_horizon():
    original = create_counter_rdp(3, rewarded_residue=2)
    perturbed = create_counter_rdp(3, rewarded_residue=2, reward_probability=0.51)
    assert original.counterexample(perturbed) == ("x", "a", 0, "x", "a", 0, "x", "b")
    assert original.equivalent(perturbed, horizon=2)
    assert original.counterexample(domains.cheese()) == ()
