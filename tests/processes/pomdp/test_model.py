import pickle
from collections import Counter

import numpy as np
import pytest

import markovrep as mr
from markovrep import END, KMDP, POMDP, RDP, InputError, LimitError, MooreRDP, domains
from oracles.pomdps import compute_history_distributions, create_random_dense_pomdp, find_mismatched_histories
from oracles.reference_rdps import create_random_reference_rdp, parametrize_seeds

NOISY_BIT = POMDP.from_arrays([np.eye(2)], [[0.8, 0.2], [0.2, 0.8]], [[0], [0]], observed_start=True)
ALTERNATING_BIT = POMDP.from_arrays([[[0, 1], [1, 0]]], [[1], [1]], [[1], [0]], 0, observed_start=True)


class WinStayLoseShiftPolicy:
    """Repeats an action with a non-zero reward and otherwise switches, so its memory depends on rewards."""

    def start(self, observation):
        return 0

    def action(self, memory):
        return memory

    def update(self, memory, action, observation, reward):
        return action if reward else 1 - action


@parametrize_seeds(40)
def test_conversions_preserve_observation_and_reward_distributions(seed):
    dense = create_random_dense_pomdp(seed)
    pomdp = pickle.loads(pickle.dumps(dense.to_pomdp()))
    expected = dense.compute_history_distributions(3)
    rdp = pomdp.to_rdp(3)
    rdp.validate_distributions()
    for process in (pomdp, rdp, rdp.minimize(), rdp.to_pomdp(), rdp.to_moore().to_rdp(), rdp.to_pomdp().to_rdp()):
        assert find_mismatched_histories(compute_history_distributions(process, 3), expected) == []


@parametrize_seeds(30)
def test_rdp_to_pomdp_conversion_preserves_values(seed):
    rdp = create_random_reference_rdp(seed).to_rdp()
    pomdp = rdp.to_pomdp()
    assert mr.evaluate(pomdp.to_mdp(), horizon=rdp.horizon).value == pytest.approx(mr.evaluate(rdp).value)
    if rdp.automaton.reward_bins is None:
        assert mr.solve(pomdp).value == pytest.approx(mr.solve(rdp).value)


@parametrize_seeds(20)
def test_k_mdp_distributions_depend_on_last_k_steps(seed):
    def sample_marginals(window):
        rng = np.random.default_rng([seed, len(window), *np.ravel(window).tolist()])
        return rng.dirichlet(np.ones(3)), rng.dirichlet(np.ones(2))  # errata 5-4: three observations, two rewards

    def list_outcomes(window):
        joint = np.outer(*sample_marginals(window))
        return [(probability, observation, reward) for (observation, reward), probability in np.ndenumerate(joint)]

    k = 1 + seed % 2
    rdp = KMDP(k, {0: 0.25, 2: 0.75}, list_outcomes, [0, 1]).to_rdp()
    assert (rdp.horizon, rdp.to_moore().observation_laws.shape[1], rdp.to_moore().reward_laws.shape[1]) == (None, 3, 2)
    for history, marginals in compute_history_distributions(rdp, 3).items():
        if history:
            window = tuple(zip(history[::2], history[1::2], strict=True))[-k:]
            expected_observations, expected_rewards = sample_marginals(window)
            assert [marginals["o", observation] for observation in range(3)] == pytest.approx(expected_observations)
            assert [marginals["r", reward] for reward in range(2)] == pytest.approx(expected_rewards)


def test_belief_update_conditions_on_first_observation():
    for rdp in (NOISY_BIT.to_rdp(2), NOISY_BIT.cover(max_states=3).to_rdp(), NOISY_BIT.to_rdp(2).to_moore().to_rdp()):
        assert compute_history_distributions(rdp, 1)[1, 0]["o", 1] == pytest.approx(0.68)


def test_reward_depends_on_state_before_transition():
    for process in (
        ALTERNATING_BIT,
        ALTERNATING_BIT.to_rdp(),
        ALTERNATING_BIT.cover(max_states=3).to_rdp(),
        ALTERNATING_BIT.to_rdp().to_moore().to_rdp(),
    ):
        distributions = compute_history_distributions(process, 4)
        assert [distributions[(0, 0) * steps]["r", 1] for steps in range(1, 5)] == [1, 0, 1, 0]


def test_moore_rdp_emits_reward_on_state_entry():
    moore = MooreRDP([[[1]], [[1]]], [[1], [1]], [[1, 0], [0, 1]], [0, 1])
    assert compute_history_distributions(moore.to_rdp().to_pomdp(), 1)[0, 0] == {("o", 0): 1, ("r", 1): 1}


@parametrize_seeds(20)
def test_batched_updates_follow_bayes_rule(seed):
    dense = create_random_dense_pomdp(seed, density=1)
    pomdp = dense.to_pomdp()
    n_actions, n_states, n_observations = dense.sensor.shape
    rng = np.random.default_rng(seed)
    beliefs = rng.dirichlet(np.ones(n_states), 7)
    actions = rng.integers(n_actions, size=7)
    observations = rng.integers(n_observations, size=7)
    priors = np.einsum("ns,nst->nt", beliefs, dense.transitions[actions])
    posteriors = priors * dense.sensor[actions, :, observations]
    posteriors /= posteriors.sum(1, keepdims=True)
    assert pomdp.predict(beliefs, actions) == pytest.approx(priors)
    assert pomdp.update(beliefs, actions.tolist(), observations) == pytest.approx(posteriors)
    assert pomdp.update(beliefs[0], actions[0], observations[0]) == pytest.approx(posteriors[0])
    assert pomdp.update_prior(priors, observations, 1, after=actions) == pytest.approx(
        posteriors @ dense.transitions[1]
    )


def test_opposite_observations_cancel_in_posterior():
    pomdp = domains.p3(xi=0.4)
    belief = pomdp.initial
    for observation in "++-":
        belief = pomdp.update(belief, 0, observation)
    assert belief[pomdp.states.encode_label("+")] == pytest.approx(0.7)


@pytest.mark.parametrize(("discount", "threshold"), [(0.9, 1), (0.95, 2), (0.99, 4)])
def test_p3_policy_bets_after_discount_dependent_evidence_threshold(discount, threshold):
    agent = mr.solve(domains.p3(0.4, discount), gap=1e-7, max_states=300).policy.agent()
    agent.reset("start")
    assert [agent.step("+") for _ in range(threshold)] == [0] * (threshold - 1) + [1]


@pytest.mark.parametrize(("discount", "value"), [(0.9, 1.143965), (0.95, 2.576276)])
def test_cookie_pomdp_matches_reference_sizes_and_values(discount, value):
    cookie = domains.cookie_pomdp(discount)
    rdp = cookie.to_rdp()
    assert (cookie.n_states, rdp.n_states, rdp.to_moore().n_states) == (12, 14, 18)
    assert len(cookie.cover(max_states=99).points) == 1 + 16  # the uniform prior and the reachable ones
    assert mr.solve(rdp, discount=discount, tol=1e-8).value == pytest.approx(value, abs=6e-7)
    assert mr.solve(cookie, gap=0).value == pytest.approx(value, abs=6e-7)
    assert mr.solve(cookie.to_mdp()).value == pytest.approx(discount**4 / (1 - discount**6), abs=1e-6)
    assert rdp.belief(0) == {("white", "nowhere"): 1}


def test_combination_lock_matches_reference_values():
    lock = domains.combination_lock()
    assert mr.solve(lock).value == 0.75
    assert mr.evaluate(lock).value == 0.515625
    assert POMDP(lock.joint, lock.sensor).to_rdp().n_states == 9
    long_lock = domains.combination_lock(60, seed=1)
    assert mr.solve(POMDP(long_lock.joint, long_lock.sensor), discount=0.99).value == pytest.approx(0.75 * 0.99**59)


def test_p1_has_no_finite_belief_rdp():
    history = ("bottom", 0) * 3 + ("bottom", 1)
    assert compute_history_distributions(domains.p1(0.1), 4)[history]["o", "top"] == pytest.approx(0.271)
    for options in ({}, {"max_states": 50}):
        with pytest.raises(LimitError, match=r"beliefs .* approximate: solve"):
            domains.p1(0.1).to_rdp(**options)


def test_simulated_observations_match_model_distribution():
    dense = create_random_dense_pomdp(3)
    n_episodes = 40_000
    episodes = dense.to_pomdp().simulate(n_episodes, horizon=1, seed=1)
    distributions = dense.compute_history_distributions(1)
    counts = Counter((episode.observations[0], episode.actions[0], episode.observations[1]) for episode in episodes)
    for (first, action, second), count in counts.items():
        expected = distributions[()]["o", first] / 2 * distributions[first, action]["o", second]
        assert count / n_episodes == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("policy", [WinStayLoseShiftPolicy(), None, [0.9, 0.1]])
def test_exact_values_match_simulated_returns(policy):
    pomdp = create_random_dense_pomdp(4).to_pomdp(horizon=5)
    returns = [sum(episode.rewards) for episode in pomdp.simulate(20_000, policy)]
    assert mr.evaluate(pomdp, policy).value == pytest.approx(np.mean(returns), abs=0.03)


def test_infinite_horizon_rdp_requires_horizon_only_for_episodic_operations():
    rdp = RDP.explore([(1, 0, "o")], lambda *_: [(0.5, 0, "o", 1), (0.5, END, "o", 2)], ["go"], None)
    assert mr.solve(rdp, discount=1).value == pytest.approx(3)
    assert rdp.with_horizon(1).simulate(5).n_steps == 5
    for call in (lambda: rdp.simulate(5), rdp.unroll, lambda: mr.theory.analyze(rdp)):
        with pytest.raises(InputError, match="with_horizon"):
            call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: POMDP.from_arrays([np.eye(2)], [[1], [0.9]], [[0], [0]]), "in state 1 after action 0 sum to 0.9"),
        (lambda: POMDP.from_arrays([np.eye(2)], [[1]] * 3, [[0], [0]]), r"sensor must have shape \(2, O\)"),
        (lambda: POMDP.from_arrays([np.eye(2)], [1, 1], [[0], [0]]), "expected a sensor"),
        (lambda: POMDP.from_arrays([np.eye(2)], [[1], [1]], [[[1]], [[2]]], reward_values=[5]), "state 1, action 0"),
        (lambda: POMDP.explore(0, lambda *_: [(1, END, 0)], str, "a"), "has no END"),
        (lambda: NOISY_BIT.update([0.5, 0.6], 0, 0), "belief 0 is"),
        (lambda: NOISY_BIT.update([1, 0, 0], 0, 0), r"beliefs must be \(2,\)"),
        (lambda: NOISY_BIT.update([[1, 0]] * 3, [0, 0], 0), "each of the 3 beliefs"),
        (lambda: NOISY_BIT.update([1, 0], 0, "x"), "'x' is not one of the observations"),
        (lambda: domains.p1().update([1, 0, 0], 0, "top"), "'top' is impossible under belief 0"),
        (lambda: domains.tiger().condition([0.5, 0.5], "hear-left"), "after="),
        (lambda: NOISY_BIT.simulate(5), "pass a horizon"),
        (lambda: NOISY_BIT.simulate(5, [[1], [1]], horizon=2), "cannot depend on the hidden state"),
        (lambda: mr.occupancy(NOISY_BIT, horizon=2), "pass its to_mdp"),
        (lambda: mr.solve(NOISY_BIT), "a horizon or a discount below 1"),
        (lambda: mr.solve(NOISY_BIT, discount=0.5, minimize=True), "minimize does not apply to a POMDP"),
        (lambda: mr.solve(NOISY_BIT.to_mdp(), discount=0.5, gap=0), "gap applies only to a POMDP"),
        (
            lambda: mr.evaluate(POMDP.from_arrays([np.eye(2)] * 2, [[1], [1]], [[1, -np.inf], [0, 1]]), horizon=2),
            "available",
        ),
        (lambda: mr.solve(NOISY_BIT.to_rdp(3).to_pomdp(), horizon=10), "at most 3"),
        (lambda: NOISY_BIT.cover(resolution=10**9).project_priors([0, 0]), "belief 0 is"),
        (lambda: NOISY_BIT.cover(), "either resolution"),
        (lambda: NOISY_BIT.cover(resolution=2), "at least 3"),
        (lambda: MooreRDP([[[0]]], [[0.5]], [[1]], [0]), "observation_laws of state 0"),
        (lambda: KMDP(1, {0: 1}, lambda _: [(1, 0)], "a").to_rdp(), "must list"),
    ],
)
def test_invalid_input_raises(call, message):
    with pytest.raises(InputError, match=message):
        call()
