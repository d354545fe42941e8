"""Tests of the RDP domains and their behavior policies."""

import math

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

import markovrep as mr
from markovrep import END, InputError, LimitError, domains
from oracles.dense_mdps import to_dense_transitions
from oracles.maze_search import compute_optimal_maze_return

CHEESE_SUCCESSORS = [
    [0, 1, 2, 3, 4, 0, 2, 4, 5, 7],
    [5, 1, 6, 3, 7, 8, 10, 9, 8, 9],
    [1, 2, 3, 4, 4, 5, 6, 7, 8, 9],
    [0, 0, 1, 2, 3, 5, 6, 7, 8, 9],
]
HALL_SUCCESSORS = [
    [0, 1, 6, 3, 0, 9, 6, 7, 8, 9, 12, 7],
    [1, 2, 3, 0, 5, 6, 7, 4, 9, 10, 11, 8],
    [3, 0, 1, 2, 7, 4, 5, 6, 11, 8, 9, 10],
]


@pytest.mark.parametrize("top_probability", [1, 0.7, 0.5, 0.1])
def test_corridor_optimal_policy_always_selects_lower_risk_row(top_probability):
    rdp = domains.corridor(6, top_probability)
    assert mr.solve(rdp).value == pytest.approx(6 * max(top_probability, 1 - top_probability))
    assert mr.evaluate(rdp).value == pytest.approx(3)


def test_corridor_encounter_swaps_enemy_row():
    rdp = domains.corridor(3)
    (episode,) = rdp.simulate(1, np.zeros(rdp.n_states))
    assert episode.observations[1:] == [("top", 1, "enemy"), ("top", 2, "clear"), ("top", 3, "clear")]
    assert episode.rewards == [0, 1, 1]


@pytest.mark.parametrize(("length", "noise"), [(1, 1), (4, 1), (30, 3)])
def test_t_maze_optimal_and_behavior_policies_match_reference(length, noise):
    rdp = domains.t_maze(length, noise)
    behavior_policy = domains.t_maze_logger(rdp)
    assert mr.solve(rdp).value == pytest.approx(4)
    assert mr.evaluate(rdp, behavior_policy).value == pytest.approx(1.5)
    log = rdp.simulate(100, behavior_policy)
    assert {tuple(episode.actions) for episode in log} == {("east",) * length + (turn,) for turn in ("north", "south")}
    assert log.terminated.all()
    assert len(log.observation_labels) == (4 + noise if length > 1 else 4)


def test_t_maze_uses_custom_rewards():
    rdp = domains.t_maze(1, horizon=3, win=1, loss=0, bump=-0.5)
    start, junction = (rdp.states.encode_label(("north", distance)) for distance in (1, 0))
    assert rdp.outcomes_of(start, "south") == [(1, start, "goal north", -0.5)]
    assert [rdp.outcomes_of(junction, action) for action in rdp.actions] == [
        [(1, END, "exit", 1)],
        [(1, END, "exit", 0)],
        [(1, junction, "junction", -0.5)],
        [(1, start, "goal north", 0)],
    ]


@pytest.mark.parametrize(("discount", "value"), [(0.9, 1.143965), (0.95, 2.576276)])
def test_cookie_value_matches_partially_observable_reference(discount, value):
    rdp = domains.cookie(horizon=1000)
    assert rdp.n_states == 14
    assert mr.solve(rdp, discount=discount).values[rdp.automaton.start("white")] == pytest.approx(value, abs=1e-6)


def test_cookie_behavior_policy_takes_only_effective_actions():
    rdp = domains.cookie()
    log = rdp.simulate(500, domains.cookie_logger(rdp))
    observed_pairs = {pair for episode in log for pair in zip(episode.observations, episode.actions, strict=False)}
    assert observed_pairs == {
        *(("white", door) for door in ("left", "right", "up")),
        *(("red", action) for action in ("down", "press")),
        *(("blue" + suffix, "right") for suffix in ("", " with cookie")),
        *(("green" + suffix, "left") for suffix in ("", " with cookie")),
        *((f"{room} with cookie", "eat") for room in ("blue", "green")),
    }


@pytest.mark.parametrize(
    ("maze", "successors", "observations", "horizon"),
    [(domains.cheese, CHEESE_SUCCESSORS, "01213444556", 6), (domains.mini_hall, HALL_SUCCESSORS, "0123453131456", 8)],
    ids=["cheese", "mini-hall"],
)
def test_maze_value_matches_exhaustive_search_over_histories(maze, successors, observations, horizon):
    assert mr.solve(maze(horizon)).value == pytest.approx(
        compute_optimal_maze_return(successors, observations, horizon)
    )


@pytest.mark.parametrize("seed", range(5))
def test_random_rdp_is_strongly_connected(seed):
    mdp = domains.random_rdp(12, 1, 2, seed=seed).to_mdp()
    assert connected_components(to_dense_transitions(mdp).sum(1), connection="strong")[0] == 1


def test_layered_random_rdp_advances_one_layer_per_step():
    rdp = domains.random_rdp(horizon=4, layered=True)
    steps = np.array([step for step, _ in rdp.states])
    assert ((mr.occupancy(rdp).sum(2) > 0) == (steps == np.arange(4)[:, None])).all()


@pytest.mark.parametrize("layered", [False, True])
def test_random_rdp_is_determined_by_seed(layered):
    values = [mr.solve(domains.random_rdp(seed=seed, layered=layered)).value for seed in (1, 1, 2)]
    assert values[0] == values[1] != values[2]


@pytest.mark.parametrize(
    ("domain", "name", "value"),
    [
        (domains.corridor, "length", 0),
        (domains.corridor, "top_probability", 1.5),
        (domains.t_maze, "length", 10**9),
        (domains.t_maze, "noise", 0),
        (domains.t_maze, "win", math.nan),
        (domains.t_maze, "horizon", 0),
        (domains.cookie, "horizon", 0.5),
        (domains.cheese, "horizon", -1),
        (domains.mini_hall, "horizon", 2.5),
        (domains.parity_bandit, "code", "102"),
        (domains.parity_bandit, "code", 101),
        (domains.parity_bandit, "horizon", 3),
        (domains.parity_bandit, "xi", 2),
        (domains.parity_bandit, "best_arm", 2),
        (domains.random_rdp, "n_states", 0),
        (domains.random_rdp, "seed", -1),
    ],
)
def test_invalid_parameter_error_names_parameter_and_value(domain, name, value):
    with pytest.raises(InputError, match=f"{name} must be .*got {value!r}"):
        domain(**{name: value})


def test_oversized_random_rdp_raises_limit_error():
    with pytest.raises(LimitError, match="at most"):
        domains.random_rdp(10**9)


@pytest.mark.parametrize("name", ["cookie", "t_maze", "parity_bandit"])
def test_behavior_policy_rejects_rdp_of_other_domain(name):
    for other in (domains.cheese(), getattr(domains, name)().unroll(), None):
        with pytest.raises(InputError, match=f"made by {name}"):
            getattr(domains, f"{name}_logger")(other)
