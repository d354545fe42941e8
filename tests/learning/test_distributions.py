"""Sparse conditional distributions and their shrinkage, against dense NumPy and SciPy."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import dirichlet_multinomial, multinomial

from markovrep import _core
from markovrep.learning.distributions import ConditionalDistributions

OUTCOME_COUNT = 5
CONCENTRATIONS = np.array([0.1, 0.7, 3, 12, 60, 500])  # the core's grid, which also includes infinity
PRIOR_PSEUDOCOUNT = 0.2


def convert_to_sparse(weights):
    groups, outcomes = np.nonzero(weights)
    return ConditionalDistributions.from_weights(len(weights), groups, outcomes, weights[groups, outcomes])


def convert_to_dense(distributions):
    dense = np.zeros((len(distributions.offsets) - 1, OUTCOME_COUNT))
    dense[distributions.groups, distributions.outcomes] = distributions.probabilities
    return dense


def sample_hierarchy(seed, concentration):
    """Return 12 parent distributions, the parent index of 240 children, and each child's outcome counts."""
    rng = np.random.default_rng(seed)
    priors = rng.dirichlet(np.full(OUTCOME_COUNT, 8), 12)
    parents = np.arange(240) % len(priors)
    distributions = priors[parents]
    if np.isfinite(concentration):
        distributions = np.array([rng.dirichlet(concentration * prior) for prior in distributions])
    return priors, parents, rng.multinomial(rng.integers(1, 60, len(parents)), distributions)


def run_shrinkage(priors, parents, counts):
    children, outcomes = np.nonzero(counts)
    inherited = priors[parents[children], outcomes]
    return _core.shrink_to_parents(parents, children.copy(), counts[children, outcomes].astype(float), inherited)


def maximize_marginal_likelihood(priors, parents, counts):
    """Return each child's weight on its parent and the log Bayes factor, at the MAP prior over concentrations."""
    totals = counts.sum(1)
    baseline = multinomial.logpmf(counts, totals, priors[parents])
    log_ratios = [
        dirichlet_multinomial.logpmf(counts, concentration * priors[parents], totals) - baseline
        for concentration in CONCENTRATIONS
    ]
    ratios = np.exp([np.bincount(parents, row) for row in [*log_ratios, np.zeros_like(baseline)]]).T

    def compute_loss(logits):
        mixture = softmax(logits)
        return -np.log(ratios @ mixture).sum() - PRIOR_PSEUDOCOUNT * np.log(mixture).sum()

    mixture = softmax(minimize(compute_loss, np.zeros(ratios.shape[1]), jac="3-point").x)
    posterior = ratios * mixture / (ratios @ mixture)[:, None]
    weights = np.column_stack([CONCENTRATIONS / (CONCENTRATIONS + totals[:, None]), np.ones(len(totals))])
    return (posterior[parents] * weights).sum(1), np.log(ratios @ mixture).sum()


@pytest.mark.parametrize("seed", range(3))
def test_construction_and_lookup_match_dense_arrays(seed):
    rng = np.random.default_rng(seed)
    groups = rng.choice([0, 2, 3, 5], 20)  # groups 1, 4 and 6 are empty
    outcomes = rng.integers(OUTCOME_COUNT, size=20)
    weights = rng.random(20)
    expected = np.zeros((7, OUTCOME_COUNT))
    np.add.at(expected, (groups, outcomes), weights)
    expected /= np.maximum(expected.sum(1, keepdims=True), 1e-300)

    distributions = ConditionalDistributions.from_weights(7, groups, outcomes, weights)
    assert convert_to_dense(distributions) == pytest.approx(expected)

    entry_indices = {pair: index for index, pair in enumerate(zip(*np.nonzero(expected), strict=True))}
    queries = [(group, outcome) for group in range(7) for outcome in range(-1, OUTCOME_COUNT + 2)]
    expected_indices = [entry_indices.get(query, -1) for query in queries]
    assert distributions.find_entries(*np.array(queries).T).tolist() == expected_indices

    selected = np.array([5, 1, 0, 5, 6])
    assert convert_to_dense(distributions.select_groups(selected)) == pytest.approx(expected[selected])


@pytest.mark.parametrize("concentration", [0.7, 12, 60, np.inf])
def test_shrinkage_matches_direct_maximization(concentration):
    hierarchy = sample_hierarchy(0, concentration)
    weights, evidence = run_shrinkage(*hierarchy)
    expected_weights, expected_evidence = maximize_marginal_likelihood(*hierarchy)
    assert weights == pytest.approx(expected_weights, abs=0.005)  # the core stops after 20 EM iterations
    assert evidence == pytest.approx(expected_evidence, abs=0.05)


@pytest.mark.parametrize("concentration", [0.7, 12, np.inf])
def test_children_interpolate_between_parent_and_empirical_distribution(concentration):
    priors, parents, counts = sample_hierarchy(1, concentration)
    counts[0] = 0  # a child without data equals its parent
    weights, evidence = run_shrinkage(priors, parents, counts)
    frequencies = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    expected = weights[:, None] * priors[parents] + (1 - weights[:, None]) * frequencies
    expected[(counts == 0) & (expected < 1e-3)] = 0  # negligible unobserved outcomes are pruned
    expected /= expected.sum(1, keepdims=True)

    distributions = convert_to_sparse(priors)
    arguments = parents, *np.nonzero(counts), counts[counts > 0]
    children = convert_to_dense(distributions.shrink_children(*arguments))
    assert children == pytest.approx(expected)
    assert children[0] == pytest.approx(priors[0])
    assert distributions.compute_difference_evidence(*arguments) == pytest.approx(evidence)
