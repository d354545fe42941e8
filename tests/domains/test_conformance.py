"""Conformance tests for every registered domain."""

import pickle
from collections import Counter, defaultdict

import numpy as np
import pytest

import markovrep as mr
from markovrep.domains import DOMAINS
from oracles.sampling import find_outlier_outcomes


@pytest.fixture(params=DOMAINS)
def domain_name(request):
    return request.param


def test_outcome_probabilities_sum_to_one(domain_name):
    rdp = DOMAINS[domain_name]()
    rows = [rdp.starts(), *(rdp.outcomes_of(state, action) for state in range(rdp.n_states) for action in rdp.actions)]
    assert [sum(outcome[0] for outcome in row) for row in rows] == pytest.approx([1] * len(rows), abs=1e-12)


def test_simulated_frequencies_match_outcome_probabilities(domain_name):
    rdp = DOMAINS[domain_name]()
    automaton = rdp.automaton
    initial_counts = Counter()
    counts_by_state = defaultdict(Counter)
    for episode in rdp.simulate(1500, seed=3, threads=1):
        initial_counts[episode.observations[0]] += 1
        state = automaton.start(episode.observations[0])
        for action, observation, reward in zip(episode.actions, episode.observations[1:], episode.rewards, strict=True):
            counts_by_state[state][action, observation, reward] += 1
            state = automaton.step(state, action, observation, reward)
    initial_distribution = {observation: probability for probability, _, observation in rdp.starts()}
    assert find_outlier_outcomes(initial_counts, initial_distribution) == []
    for state, counts in counts_by_state.items():
        distribution = {
            (action, observation, reward): probability / rdp.n_actions
            for action in rdp.actions
            for probability, _, observation, reward in rdp.outcomes_of(state, action)
        }
        assert find_outlier_outcomes(counts, distribution) == []


def test_optimal_policy_attains_its_value_and_exceeds_uniform_policy(domain_name):
    rdp = DOMAINS[domain_name]()
    solution = mr.solve(rdp)
    returns = rdp.simulate(4000, solution.controller, threads=1).returns()
    assert returns.mean() == pytest.approx(solution.value, abs=5 * returns.std() / np.sqrt(4000) + 1e-12)
    assert solution.value > mr.evaluate(rdp).value


def test_simulation_is_determined_by_seed(domain_name):
    logs = [list(DOMAINS[domain_name]().simulate(30, seed=seed)) for seed in (1, 1, 2)]
    assert logs[0] == logs[1] != logs[2]


def test_pickling_preserves_simulated_episodes(domain_name):
    rdp = pickle.loads(pickle.dumps(DOMAINS[domain_name]))()
    controller = mr.solve(rdp).controller
    copy, copied_controller = pickle.loads(pickle.dumps((rdp, controller)))
    assert list(copy.simulate(30)) == list(rdp.simulate(30))
    assert list(copy.simulate(30, copied_controller)) == list(rdp.simulate(30, controller))
