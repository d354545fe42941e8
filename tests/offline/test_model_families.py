"""A model family needs only its registry entry to go through selection, evaluation and saving."""

from collections import Counter

import numpy as np
import pytest

import markovrep as mr
from markovrep import _core
from markovrep.automata import START
from markovrep.learning import METHODS
from markovrep.learning.registers.family import RegisterFamily
from markovrep.offline.evaluation import _is_learned_from
from oracles.estimation import encode_episodes
from oracles.toy_family import FirstObservationFamily, GreedyModel

SHAPE = 1000, 6


def sample_cue_episodes(*, is_cue_relevant=True):
    """The first observation is the cue. Each matching action has reward 1 with probability 0.8, and others 0.2."""
    rng = np.random.default_rng(0)
    cues = rng.integers(2, size=(SHAPE[0], 1))
    actions = rng.integers(2, size=SHAPE)
    rewards = rng.random(SHAPE) < np.where(actions == cues * is_cue_relevant, 0.8, 0.2)
    return mr.Episodes.from_arrays(np.hstack([cues, np.full(SHAPE, 2)]), actions, rewards)


@pytest.fixture
def search_calls(monkeypatch):
    calls = []
    search_rules = _core.search_register_rules
    monkeypatch.setattr(_core, "search_register_rules", lambda *args: calls.append(args) or search_rules(*args))
    return calls


@pytest.mark.parametrize("method", ["auto", "first-observation"])
def test_new_family_is_selected_evaluated_and_saved(method, monkeypatch, tmp_path, search_calls):
    monkeypatch.setitem(METHODS, method, (FirstObservationFamily,))
    result = mr.learn(sample_cue_episodes(), method)
    assert result.uses_memory
    assert result.value.lower < 0.8 * SHAPE[1] < result.value.upper < 5.3
    assert result.value.beats_log
    assert mr.solve(result.to_mdp(), horizon=SHAPE[1]).values == pytest.approx(0.8 * SHAPE[1], abs=0.2)
    assert result.likelihood.with_memory > result.likelihood.without_memory
    assert bool(search_calls) == (method != "auto")  # the default method supplies the evaluation model

    result.save(tmp_path / "model.mrep")
    loaded = mr.load(tmp_path / "model.mrep")
    assert (loaded.method, loaded.value, loaded.states) == (method, result.value, result.states)
    for cue in (0, 1):
        agent = loaded.policy.agent()
        assert [agent.reset(cue), agent.step(2), agent.step(2)] == [cue] * 3


def test_automaton_from_a_table_has_the_visit_counts_of_its_dataset(monkeypatch):
    monkeypatch.setitem(METHODS, "auto", (FirstObservationFamily,))
    episodes = sample_cue_episodes()
    policy = mr.learn(episodes).policy
    expected = Counter()
    for episode in episodes:
        cue = episode.observations[0]
        expected[START, None, cue] += 1
        expected.update((cue, action, 2) for action in episode.actions)
    edges = policy.automaton.transitions()
    assert {(edge.source, edge.action, edge.observation): edge.visits for edge in edges if edge.visits} == expected
    assert _is_learned_from(policy, encode_episodes(episodes))


def test_selection_drops_the_useless_memory_of_a_new_family(monkeypatch):
    monkeypatch.setitem(METHODS, "auto", (FirstObservationFamily,))
    assert not mr.learn(sample_cue_episodes(is_cue_relevant=False)).uses_memory


@pytest.mark.parametrize("order", [1, -1])
def test_family_with_the_higher_held_out_likelihood_is_selected(order, monkeypatch):
    monkeypatch.setitem(METHODS, "auto", (RegisterFamily, FirstObservationFamily)[::order])
    limited = mr.learn(sample_cue_episodes(), max_states=1)  # only the toy family ignores the limit
    assert limited.uses_memory
    maze = mr.domains.cheese(8)
    result = mr.learn(maze.simulate(1000), effort=0.2)
    assert not isinstance(result._analysis.selection.evaluation_model, GreedyModel)


@pytest.mark.parametrize(("max_states", "expected_count"), [(None, 1), (100, 1), (2, 2)])
def test_value_searches_again_only_if_max_states_restricted_the_search(max_states, expected_count, search_calls):
    result = mr.learn(sample_cue_episodes(), max_states=max_states)
    assert len(search_calls) == 1
    assert result.value.lower < result.value.upper
    assert len(search_calls) == expected_count


@pytest.mark.parametrize("settings", [{}, {"discount": 0.9}, {"method": "adact-h"}, {"method": "language"}])
@pytest.mark.parametrize("episode_count", [30, 300])
def test_policy_is_optimal_in_to_mdp(settings, episode_count):
    """With few episodes, the pessimism penalty and the dead ends decide many actions."""
    result = mr.learn(mr.domains.cheese(6).simulate(episode_count, seed=1), **settings)
    mdp = result.to_mdp()
    objective = {"horizon": result.objective.horizon, "discount": result.objective.discount}
    state_count = result.automaton.n_states
    if result.automaton.is_layered:
        steps = result.automaton.layers
        assert mdp.states[state_count] == ("memoryless", 0)
    else:
        steps = np.zeros(state_count, int)
    checked_count = 0
    for state, step in enumerate(steps.tolist()):
        action = result.policy.schedule.get_action(step, state)
        remaining = None if objective["horizon"] is None else objective["horizon"] - step - 1
        if action >= 0 and (remaining is None or remaining > 0):
            next_values = mr.solve(mdp, **objective | {"horizon": remaining}).values
            transitions = mdp.to_sparse()[state * mdp.n_actions : (state + 1) * mdp.n_actions]
            q_values = mdp.rewards[state] + objective["discount"] * transitions @ next_values
            assert q_values[action] == pytest.approx(q_values.max(), abs=1e-5)
            checked_count += 1
    assert checked_count > 2
