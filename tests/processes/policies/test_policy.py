import json
import pickle
from decimal import Decimal
from itertools import product

import numpy as np
import pytest

import markovrep as mr
from markovrep import END, RDP, Automaton, InputError, Policy, domains
from markovrep.automata import LOST, START, Edges
from markovrep.processes import Memory, Schedule
from markovrep.processes.policies.schedule import NO_ACTION, UNBOUNDED_STEP
from markovrep.symbols import Alphabet


def build_schedule(n_states, *entries):
    """Build a schedule from entries `(state, last step, action)`."""
    return Schedule.from_entries(n_states, *np.array(entries).T)


def create_reward_dependent_agent():
    """Return an agent whose second action is "a" after reward 0 and "b" after reward 1."""

    def list_outcomes(state, action):
        return [(0.5, "a", None, 0), (0.5, "b", None, 1)] if state == "new" else [(1, END, None, action == state)]

    return mr.solve(RDP.explore([(1, "new", None)], list_outcomes, "ab", 2)).controller.agent()


@pytest.fixture(scope="module")
def maze_policy():
    return mr.solve(domains.t_maze(2)).controller


@pytest.fixture(scope="module")
def layered_policy():
    """Transitions: "x" to state 0, then "y" to 1. Rows 2 to 4 are the fallback for "x", "y" and unknown labels."""
    columns = np.array([(START, 0, 0, 0, 0), (0, 0, 0, 1, 1)], np.int32).T.copy()
    edges = Edges(*columns, np.ones(2, np.int64))
    layers = np.array([0, 1], np.int32)
    automaton = Automaton(2, edges, Alphabet(("x", "y")), Alphabet((0, 2, 3, 5, 8)), layers=layers)
    return Policy(
        automaton, build_schedule(5, (0, 0, 0), (1, 1, 1), *((row, UNBOUNDED_STEP, row) for row in (2, 3, 4)))
    )


@pytest.mark.parametrize("goal", ["north", "south"])
def test_agent_remembers_first_observation_until_junction(maze_policy, goal):
    agent = maze_policy.agent()
    assert [agent.reset(f"goal {goal}"), agent.step("corridor"), agent.step("junction")] == ["east", "east", goal]
    assert not agent.has_left_data


def test_memory_is_hashable_and_update_is_pure(maze_policy):
    north = maze_policy.start("goal north")
    south = maze_policy.start("goal south")
    updated = maze_policy.update(north, "east", "corridor", 0)
    assert len({north, south, updated, maze_policy.start("goal north")}) == 3
    assert maze_policy.update(north, "east", "corridor", 0) == updated


def test_agent_accepts_action_override():
    agent = mr.solve(domains.t_maze(1, horizon=5)).controller.agent()
    agent.reset("goal south")
    assert agent.step("goal south", action="west") == "east"
    assert not agent.has_left_data
    assert agent.step("junction") == "south"


def test_out_of_support_flag_persists_until_reset(maze_policy):
    agent = maze_policy.agent()
    agent.reset("goal south")
    agent.step("fog")
    assert agent.has_left_data
    assert [agent.step("corridor"), agent.step("junction"), agent.has_left_data] == ["east", "south", True]
    agent.reset("goal south")
    assert not agent.has_left_data


def test_policy_repeats_first_step_action_past_horizon():
    def list_outcomes(state, action):
        return [(1, "poor", "poor", 5)] if state == "rich" else [(1, action, action, action == "poor")]

    policy = mr.solve(RDP.explore([(1, "poor", "poor")], list_outcomes, ["poor", "rich"], 2)).controller
    memories = [policy.start("poor")]
    for _ in range(5):
        memories.append(policy.update(memories[-1], "poor", "poor", 1))
    assert [policy.action(memory) for memory in memories] == ["rich", "poor", "rich", "rich", "rich", "rich"]
    assert memories[-1] == memories[-2]


def test_layered_policy_uses_memoryless_fallback_in_sink_state(layered_policy):
    agent = layered_policy.agent()
    assert [agent.reset("x"), agent.step("y")] == [0, 2]
    assert [agent.step("x"), agent.step("y"), agent.step("new")] == [3, 5, 8]
    assert agent.memory.state == LOST


def test_vectorized_action_selection_matches_scalar_updates(layered_policy):
    for observations in product(["x", "y", "new"], repeat=3):
        memories = [layered_policy.start(observations[0])]
        for observation in observations[1:]:
            memories.append(layered_policy.update(memories[-1], 0, observation))
        _, states, action_codes, _ = np.array(memories).T
        codes = layered_policy.automaton.observations.encode_labels(observations)
        assert layered_policy.select_action_codes(np.arange(3), states, codes).tolist() == action_codes.tolist()


def test_reward_dependent_policy_requires_reward():
    agent = create_reward_dependent_agent()
    for reward, expected in ((0, "a"), (1, "b")):
        agent.reset()
        assert agent.step(reward=reward) == expected
    with pytest.raises(InputError, match="reads rewards"):
        agent.step()


def test_pickle_round_trip_preserves_memory_updates(maze_policy):
    restored = pickle.loads(pickle.dumps(maze_policy))
    for first, action, observation in product(["goal north", "fog"], ["east", "fly"], ["corridor", "junction", 3]):
        expected = maze_policy.update(maze_policy.start(first), action, observation)
        assert restored.update(restored.start(first), action, observation) == expected


def test_schedule_is_run_length_encoded():
    schedule = build_schedule(3, (0, 4, 1), (0, 1, 0), (0, 0, 0), (2, UNBOUNDED_STEP, 2))
    expected = [[0, 0, 1, 1, 1, NO_ACTION], [NO_ACTION] * 6, [2] * 6]
    assert len(schedule.actions) == 3
    assert [[schedule.get_action(step, state) for step in range(6)] for state in range(3)] == expected
    assert schedule.get_actions(np.arange(6), np.arange(3)[:, None]).tolist() == expected


def test_invalid_policy_usage_raises_descriptive_error(maze_policy):
    with pytest.raises(InputError, match="call reset"):
        maze_policy.agent().step("corridor")
    with pytest.raises(InputError, match="got 'corridor'"):
        maze_policy.action("corridor")
    with pytest.raises(InputError, match="state=99"):
        maze_policy.update(Memory(0, 99, 0, True), "east", "corridor")
    with pytest.raises(InputError, match="does not fit its automaton"):
        Policy(maze_policy.automaton, build_schedule(1, (0, UNBOUNDED_STEP, 0)))


def test_memory_is_valid_after_json_round_trip(maze_policy, layered_policy):
    for policy, observations in ((maze_policy, ["goal south", "corridor", "junction"]), (layered_policy, "xyx?")):
        memory = policy.start(observations[0])
        agent = policy.agent()
        for observation in observations[1:]:
            agent.memory = json.loads(json.dumps(memory))
            memory = policy.update(memory, policy.action(memory), observation)
            assert (agent.step(observation), agent.memory) == (policy.action(memory), memory)
        assert policy.action(json.loads(json.dumps(memory))) == policy.action(memory)


@pytest.mark.parametrize(
    "overrides",
    [{"step": -1}, {"step": 10**6}, {"state": LOST}, {"state": "0"}, {"action_code": 3}, {"is_in_support": 1}],
)
def test_invalid_stored_memory_raises(maze_policy, overrides):
    with pytest.raises(InputError, match="expected a memory"):
        maze_policy.action(list(maze_policy.start("goal south")._replace(**overrides)))


@pytest.mark.parametrize("reward", [np.array(0.8), np.array([0.8]), np.float32(0.8), Decimal("0.8"), np.array(True)])
def test_reward_accepts_any_scalar_type(reward):
    agent = create_reward_dependent_agent()
    agent.reset()
    assert agent.step(reward=reward) == "b"
    episodes = mr.Episodes.from_steps([[(0, 0, reward), (0, 0, 1)]])
    assert episodes.returns(np.array(1), discount=np.array(0.5)) == pytest.approx(np.ravel(reward).astype(float))
