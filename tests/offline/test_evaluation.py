"""Off-policy estimates against exact values."""

import numpy as np
import pytest

import markovrep as mr
from markovrep import domains
from markovrep.estimation.evaluator import TargetPolicy
from markovrep.offline.evaluation import estimate_policy_value
from markovrep.planning.objective import Objective
from oracles.estimation import encode_episodes, fit_register_candidate
from oracles.logs import create_cue_log, create_delayed_copy_log


class FirstObservationPolicy:
    """Selects `select_action(first observation)` at every step."""

    def __init__(self, select_action):
        self.action = select_action

    def start(self, observation):
        return observation

    def update(self, memory, action, observation, reward):
        return memory


class PolicyWrapper:
    """Exposes only `start`, `action` and `update`, which disables the fast path for `mr.Policy`."""

    def __init__(self, policy):
        self.start = policy.start
        self.action = policy.action
        self.update = policy.update


def contains_value(estimate, true_value):
    return estimate.lower - 1e-9 <= true_value <= estimate.upper + 1e-9


@pytest.mark.parametrize("max_states", [None, 1])
def test_interval_covers_true_value_under_misspecification(max_states):
    policy_coverage = []
    behavior_coverage = []
    for seed in range(30):
        rdp = domains.random_rdp(4, 2, 2, 5, seed=seed)
        result = mr.learn(rdp.simulate(25 * 2 ** (seed % 5), seed=seed), max_states=max_states, effort=0.2)
        policy_coverage.append(contains_value(result.value, mr.evaluate(rdp, result.policy).value))
        behavior_coverage.append(contains_value(result.value.logged, mr.evaluate(rdp).value))
    assert min(sum(policy_coverage), sum(behavior_coverage)) >= 27


def test_large_sample_yields_narrow_interval():
    rdp = domains.random_rdp()
    episodes = rdp.simulate(12_800)
    result = mr.learn(episodes)
    assert contains_value(result.value, mr.evaluate(rdp, result.policy).value)
    assert result.value.upper - result.value.lower < (mr.solve(rdp).value - mr.evaluate(rdp).value) / 4
    assert result.value.logged.mean == pytest.approx(episodes.returns().mean())
    assert result.value.beats_log
    assert not result.value.contradicted


def test_selection_among_equal_actions_has_no_optimism_bias():
    values = []
    reevaluated = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        episodes = mr.Episodes.from_arrays(
            rng.integers(8, size=(300, 5)), rng.integers(6, size=(300, 4)), rng.normal(size=(300, 4))
        )
        result = mr.learn(episodes, effort=0.1)
        values.append(result.value)
        reevaluated.append(mr.evaluate_offline(result.policy, episodes, effort=0.1))
    assert sum(value.beats_log for value in values) <= 1
    assert abs(np.mean([value.mean for value in values])) < 0.25
    assert [value.mean for value in reevaluated] == pytest.approx([value.mean for value in values])


def test_memoryless_model_is_detected_as_misspecified():
    """The reward is 1 if the action differs from the previous action."""
    actions = np.random.default_rng(0).integers(2, size=(3000, 6))
    episodes = mr.Episodes.from_arrays(None, actions, np.diff(actions, prepend=0) != 0)
    memoryless_model = fit_register_candidate(encode_episodes(episodes), Objective(6), max_states=1).model
    value = estimate_policy_value(TargetPolicy(FirstObservationPolicy(lambda _: 0)), memoryless_model, Objective(6))
    assert value.contradicted
    assert contains_value(value, 0)
    assert "contradict" in str(value)


@pytest.mark.parametrize(
    ("select_action", "true_value"), [(lambda cue: cue, 1), (lambda cue: 1 - cue, 0), (lambda cue: 0, 0.5)]
)
def test_interval_of_user_defined_policy_covers_true_value(select_action, true_value):
    value = mr.evaluate_offline(
        FirstObservationPolicy(select_action), create_cue_log(4000, corridor_observation_count=2)
    )
    assert contains_value(value, true_value)
    assert value.upper - value.lower < 0.15
    assert contains_value(value.memoryless, 0.5)
    assert (value.beats_log, value.gain.upper < 0) == (true_value > 0.5, true_value < 0.5)


@pytest.mark.parametrize("method", ["auto", "language"])
def test_native_and_wrapped_policy_have_equal_estimates(method):
    rdp = domains.cheese()
    policy = mr.learn(rdp.simulate(3000, seed=1), method).policy
    episodes = rdp.simulate(300, seed=2)
    native, wrapped = (mr.evaluate_offline(target, episodes) for target in (policy, PolicyWrapper(policy)))
    assert native.mean == pytest.approx(wrapped.mean, abs=0.02)
    assert contains_value(native, mr.evaluate(rdp, policy).value)


def test_out_of_support_action_widens_interval_to_return_range():
    value = mr.evaluate_offline(FirstObservationPolicy(lambda cue: "jump" if cue else 0), create_cue_log(2000))
    assert value.unknown_share == pytest.approx(0.5, abs=0.05)
    assert (value.lower, value.upper) == (0, 1)  # only the last step has a nonzero reward
    assert "The log lacks some" in str(value)
    with pytest.raises(mr.InputError, match="none of the policy's actions, such as 'a'; it has 0, 1"):
        mr.evaluate_offline(FirstObservationPolicy(lambda cue: "a"), create_cue_log(20))


def iter_single_action_cases(rng):
    """Yield `(observations, rewards, keywords of from_arrays, keywords of learn, true value)`."""
    lengths = np.append(rng.geometric(0.3, 300).clip(max=15), 15)
    yield None, rng.random((301, 15)) < 0.2, {"lengths": lengths, "terminated": False}, {}, 3
    yield None, rng.normal(size=(100, 100)), {"lengths": [100] + [3] * 99}, {}, 0
    yield None, -np.ones((100, 4)), {"terminated": True}, {"discount": 0.9}, -3.439
    yield None, np.ones((100, 3)), {"terminated": True}, {"horizon": 10}, 3
    step_indices = np.tile(np.minimum(np.arange(101), 5), (15, 1))
    yield step_indices, step_indices[:, :-1] < 5, {}, {"horizon": 5}, 5
    step_indices = np.tile(np.minimum(np.arange(6), 4), (300, 1))
    yield step_indices, step_indices[:, :-1] == 4, {}, {"discount": 0.95}, 0.95**4 / 0.05
    observations = rng.integers(2, size=(300, 1))
    yield observations, observations * 100, {}, {}, 50
    yield observations, observations, {}, {"discount": 0.9}, 5


@pytest.mark.parametrize("case", range(8))
def test_single_action_gain_interval_contains_zero(case):
    coverage_count = 0
    for seed in range(6):
        cases = list(iter_single_action_cases(np.random.default_rng(seed)))
        observations, rewards, episode_options, keywords, true_value = cases[case]
        episodes = mr.Episodes.from_arrays(observations, np.zeros(rewards.shape), rewards, **episode_options)
        value = mr.learn(episodes, effort=0.3, **keywords).value
        assert contains_value(value.gain, 0)
        coverage_count += all(
            estimate.lower - 0.01 <= true_value <= estimate.upper + 0.01 for estimate in (value, value.logged)
        )
    assert coverage_count >= 5


@pytest.mark.parametrize("terminated", [False, True])
def test_gain_is_invariant_to_reward_shift(terminated):
    rng = np.random.default_rng(1)
    observations = rng.integers(2, size=(300, 5))
    actions = rng.integers(2, size=(300, 4))
    rewards = actions == observations[:, :1]
    unshifted, shifted = (
        mr.learn(mr.Episodes.from_arrays(observations, actions, rewards + shift, terminated=terminated)).value
        for shift in (0, 1e4)
    )
    assert unshifted.beats_log
    assert shifted.gain.lower == pytest.approx(unshifted.gain.lower, abs=0.05)


def test_policy_for_other_horizon_is_evaluated_without_replanning():
    def get_outcomes(state, action):
        return [(1.0, 0, 0, 1.0)] if action == "take" else [(1.0, 1 - state, 1 - state, 6.0 * state)]

    episodes = mr.RDP.explore([(1.0, 0, 0)], get_outcomes, ("take", "wait"), 6).simulate(500)
    value = mr.evaluate_offline(mr.learn(episodes, horizon=1).policy, episodes)
    assert 5 < value.lower <= 6 <= value.upper < 7


def test_low_coverage_pairs_are_reported():
    steps = [[("usual", index % 2, index % 2)] for index in range(40)] + [[("rare", "bold", 1.0)]] * 4
    value = mr.learn(mr.Episodes.from_steps(steps)).value
    assert [(pair.history, pair.action, pair.n_logged) for pair in value.thin] == [(("rare",), "bold", 4)]
    assert value.thin_share == pytest.approx(4 / 44)


@pytest.mark.parametrize(
    ("keywords", "true_value"),
    [({}, 4999), ({"discount": 0.999}, 999), ({"horizon": 100_000}, 99_999), ({"horizon": 8}, 7)],
)
def test_estimates_match_true_value_at_long_horizons(keywords, true_value):
    value = mr.learn(create_delayed_copy_log(4, 5000), **keywords).value
    assert value.mean == pytest.approx(true_value, rel=0.01, abs=1)
    assert value.logged.mean == pytest.approx(true_value / 2, rel=0.03, abs=0.6)


def test_interval_covers_true_value_with_early_termination():
    outcomes = [(0.999, 0, 0, 1.0), (0.001, mr.END, 0, 1.0)]
    rdp = mr.RDP.explore([(1.0, 0, 0)], lambda state, action: outcomes, [0], 20_000)
    episodes = rdp.simulate(400)
    value = mr.learn(episodes).value
    assert contains_value(value, mr.evaluate(rdp).value)
    assert value.mean == pytest.approx(episodes.returns().mean(), rel=0.05)


def test_memoryless_baseline_finds_time_dependent_optimum():
    """Alternating by step index has return 5 in 6 steps, but a memoryless model assigns equal value to both actions."""
    actions = np.random.default_rng(0).integers(2, size=(3000, 6))
    rewards = np.diff(actions, prepend=actions[:, :1]) != 0
    assert mr.learn(mr.Episodes.from_arrays(None, actions, rewards)).value.memoryless.mean > 4.9


@pytest.mark.parametrize(("policy", "message"), [(3, "needs start"), (FirstObservationPolicy(len), "must be hashable")])
def test_invalid_policy_raises_input_error(policy, message):
    if isinstance(policy, FirstObservationPolicy):
        policy.start = lambda observation: [observation]
    with pytest.raises(mr.InputError, match=message):
        mr.evaluate_offline(policy, create_cue_log(10))


def test_estimate_on_chunked_log_is_independent_of_thread_count():
    episodes = mr.domains.t_maze(2).simulate(200_000)
    serial, parallel = (mr.learn(episodes, effort=0.02, threads=threads) for threads in (1, 2))
    assert episodes.n_steps > 2**19
    assert serial.value == parallel.value
    assert contains_value(serial.value, mr.evaluate(mr.domains.t_maze(2), serial.policy).value)
