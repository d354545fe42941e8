"""Tests of Algorithm 3.1 against the steps that an independent implementation needs for 95% of the optimal value."""

import gymnasium
import numpy as np
import pytest

import markovrep as mr
from markovrep.agents import DelayedQ, DoubleQ, Linear, PerVisit, QLearning, RMax
from markovrep.domains import eight_rooms, four_rooms, two_rooms
from markovrep.domains.rooms import FOUR_ROOMS_LAYOUT
from markovrep.integrations.envs import MdpEnv
from oracles import sparse_mdps
from oracles.learners import ReferenceQLearner

FOUR_ROOMS = four_rooms()
EIGHT_ROOMS = eight_rooms()
POTENTIALS = [eight_rooms(faults=false_door_count).potential for false_door_count in range(3)]
FAST_DECAY_AGENT = QLearning(Linear(0.1, 0.02), Linear(1, 0))


def measure_kilosteps(agent, steps, problem=EIGHT_ROOMS, time_limit=None, **arguments):
    """Return, for each seed, the thousands of steps until 95% of the optimal value, or infinity."""
    runs = mr.train_seeds(
        agent,
        problem.mdp,
        steps=steps,
        discount=0.98,
        time_limit=time_limit or problem.time_limit,
        every=1000,
        **arguments,
    )
    return runs.curve().first_reaching(0.95 * mr.solve(problem.mdp, discount=0.98).value) / 1000


def test_shaping_accelerates_eight_rooms_with_published_schedule():
    agent = QLearning(Linear(0.05, 0.01), Linear(1, 0.1, 200_000))
    shaped = measure_kilosteps(agent, 290_000, potential=EIGHT_ROOMS.potential, invariant=False)
    invariant = measure_kilosteps(agent, 290_000, potential=EIGHT_ROOMS.potential, invariant=True)
    assert np.isfinite(measure_kilosteps(agent, 300_000)).sum() <= 2
    assert np.isfinite(shaped).all()
    assert 75 <= np.median(shaped) <= 105
    assert max(95, np.median(shaped)) < np.median(invariant) <= 150
    assert 150 <= np.median(measure_kilosteps(DelayedQ(15, 0.0001, 1), 300_000)) <= 230


def test_shaping_accelerates_eight_rooms_with_constant_rates():
    correct, one_false_door, two_false_doors = (
        measure_kilosteps(QLearning(), 290_000, potential=potential) for potential in POTENTIALS
    )
    assert np.isfinite(measure_kilosteps(QLearning(), 290_000)).sum() <= 2
    assert np.isfinite([correct, one_false_door, two_false_doors]).all()
    assert np.median(correct) <= 12
    assert np.median(correct) < np.median(one_false_door) < np.median(two_false_doors) <= 45
    invariant = measure_kilosteps(QLearning(), 290_000, potential=EIGHT_ROOMS.potential, invariant=True)
    assert 15 <= np.median(invariant) <= 70


@pytest.mark.parametrize("false_door_count", range(3))
def test_shaping_converges_with_false_doors_and_published_schedule(false_door_count):
    agent = QLearning(Linear(0.05, 0.01), Linear(1, 0.1, 300_000))
    kilosteps = measure_kilosteps(agent, 400_000, time_limit=100, potential=POTENTIALS[false_door_count])
    assert np.isfinite(kilosteps).all()
    assert np.median(kilosteps) <= 140


def test_shaping_and_delayed_q_converge_in_four_rooms():
    assert np.median(measure_kilosteps(FAST_DECAY_AGENT, 50_000, FOUR_ROOMS, potential=FOUR_ROOMS.potential)) <= 12
    assert np.median(measure_kilosteps(DelayedQ(15, 0.0002, 1), 60_000, FOUR_ROOMS)) <= 30


def test_delayed_q_with_published_initial_value_fails_with_terminal_goals():
    assert not np.isfinite(measure_kilosteps(DelayedQ(15, 0.005, 50), 300_000, seeds=4)).any()


@pytest.mark.parametrize(
    ("agent", "invariant"),
    [
        (QLearning(PerVisit(), 0.5), False),
        (QLearning(PerVisit(), 0.5), True),
        (DoubleQ(PerVisit(), 0.5), False),
        (DoubleQ(PerVisit(), 0.5), True),
        (RMax(5000), False),
    ],
)
def test_misleading_potential_preserves_convergence_to_optimal_values(agent, invariant):
    model = sparse_mdps.create_random_model(3, 8, 3)
    optimal_values = sparse_mdps.compute_optimal_values(model, 0.8)
    run = mr.train(
        agent,
        mr.MDP.from_sparse(*model),
        steps=10**6,
        discount=0.8,
        time_limit=4,
        potential=-3 * optimal_values,
        invariant=invariant,
    )
    assert run.q.max(1) == pytest.approx(optimal_values, abs=0.1)


@pytest.mark.parametrize(
    ("time_limit", "invariant", "expected_rewards", "expected_return"),
    [(2, False, [0.5, 1], 1), (2, True, [0.5, 0], 0.5), (9, False, [0.5, 1, -2], 0.5)],
)
def test_only_behavior_learner_receives_shaped_rewards(time_limit, invariant, expected_rewards, expected_return):
    mdp = mr.MDP.explore(0, lambda state, _: [(1, min(state + 1, 3), [0, 1, 0, 0][state])], ["go"])
    learners = []

    def create_learner(task):
        learners.append(ReferenceQLearner(task))
        return learners[-1]

    run = mr.train(
        create_learner,
        mdp,
        episodes=1,
        discount=0.5,
        time_limit=time_limit,
        potential=[0, 1, 2, 7],
        invariant=invariant,
    )
    target_learner, behavior_learner = learners
    assert run.learner is target_learner
    assert [step[2:] for step in target_learner.transitions] == [(0, 1, 0.5), (1, 2, 0.5), (0, 3, 0)][:time_limit]
    assert [step[2] for step in behavior_learner.transitions] == expected_rewards
    assert run.curve("shaped-return").mean == [expected_return]


@pytest.mark.parametrize("use_environments", [False, True])
@pytest.mark.parametrize("agent", [QLearning(), ReferenceQLearner], ids=["built-in", "python"])
def test_two_levels_learn_near_optimal_policy(agent, use_environments):
    ground_process = EIGHT_ROOMS.mdp
    abstract_process = EIGHT_ROOMS.abstract.mdp
    blocks = EIGHT_ROOMS.blocks
    if use_environments:
        ground_process = MdpEnv(ground_process)
        abstract_process = MdpEnv(abstract_process)
        blocks = blocks.codes.__getitem__
    levels = [
        mr.Level(ground_process, agent, steps=15_000, discount=0.98, time_limit=70, blocks=blocks),
        mr.Level(abstract_process, FAST_DECAY_AGENT, steps=10_000, discount=0.9, time_limit=30),
    ]
    run, _ = mr.train_levels(levels, seed=1)
    assert mr.evaluate(EIGHT_ROOMS.mdp, run.policy, discount=0.98).value > 0.95 * 0.589186
    assert run.curve().times[-1] == 25_000


def test_three_levels_use_learned_policy_values_as_potentials():
    top_mdp = mr.MDP.explore(2, lambda region, _: [(1, max(region - 1, 0), region == 1)], ["on"])
    region_by_room = dict(zip("gbrypoBG", [2, 2, 2, 2, 1, 1, 1, 0], strict=True))
    room_mdp = EIGHT_ROOMS.abstract.mdp
    settings = {"steps": 9000, "discount": 0.98, "time_limit": 70}
    levels = [
        mr.Level(EIGHT_ROOMS.mdp, QLearning(), blocks=EIGHT_ROOMS.blocks, **settings),
        mr.Level(room_mdp, FAST_DECAY_AGENT, steps=500, discount=0.9, time_limit=30, blocks=region_by_room),
        mr.Level(top_mdp, discount=0.5),
    ]
    ground_runs, room_runs, top_solution = mr.train_levels(levels, seeds=[4, 5])
    assert top_solution.value == pytest.approx(0.5)
    for ground_run, room_run in zip(ground_runs, room_runs, strict=True):
        potential = mr.evaluate(room_mdp, room_run.policy, discount=0.9).values[EIGHT_ROOMS.blocks.codes]
        expected = mr.train(QLearning(), EIGHT_ROOMS.mdp, seed=ground_run.seed, potential=potential, **settings)
        assert np.array_equal(ground_run.q, expected.q)


def test_two_rooms_is_solved_only_with_shaping():
    problem = two_rooms()
    agent = QLearning(Linear(0.1, 0.05), Linear(1, 0.1, 90_000))
    settings = {"steps": 120_000, "discount": 0.98, "time_limit": 70}
    assert mr.train(agent, problem.mdp, potential=problem.potential, **settings).value > 0.55
    assert mr.train(agent, problem.mdp, **settings).value < 0.1


def test_invalid_levels_raise_input_error():
    ground_level = mr.Level(EIGHT_ROOMS.mdp, FAST_DECAY_AGENT, steps=9, discount=0.9, blocks=EIGHT_ROOMS.blocks)
    abstract_level = mr.Level(FOUR_ROOMS.abstract.mdp, discount=0.9)
    with pytest.raises(mr.InputError, match="ground level comes first"):
        mr.train_levels([abstract_level, ground_level])
    with pytest.raises(mr.InputError, match="must be a state of the abstract MDP: 'B'"):
        mr.train_levels([ground_level, abstract_level])
    with pytest.raises(mr.InputError, match="an agent and steps"):
        mr.train_levels([mr.Level(EIGHT_ROOMS.mdp, FAST_DECAY_AGENT, discount=0.9)])
    learner = ReferenceQLearner(mr.agents.Task(6, None, None, 0.9, 1, 0))
    with pytest.raises(mr.InputError, match="two learners"):
        mr.train(lambda task: learner, EIGHT_ROOMS.mdp, steps=9, discount=0.9, potential=EIGHT_ROOMS.potential)


@pytest.mark.parametrize("invariant", [False, True])
@pytest.mark.parametrize("agent_type", [QLearning, DoubleQ])
def test_shaping_converges_with_negative_rewards(agent_type, invariant):
    cliff_env = gymnasium.make("CliffWalking-v1")
    cliff_mdp = mr.MDP.from_gymnasium(cliff_env)
    cliff_process = cliff_env if agent_type is QLearning else cliff_mdp
    rooms_mdp = EIGHT_ROOMS.mdp.with_rewards(-1)
    for process, mdp, steps in ((cliff_process, cliff_mdp, 30_000), (rooms_mdp, rooms_mdp, 600_000)):
        solution = mr.solve(mdp, discount=0.98)
        run = mr.train(
            agent_type(),
            process,
            steps=steps,
            discount=0.98,
            time_limit=100,
            potential=solution.values,
            invariant=invariant,
        )
        assert mr.evaluate(mdp, run.policy, discount=0.98).value == pytest.approx(solution.value, rel=0.3)


def test_negative_potential_does_not_trap_agent_in_self_loop():
    potential = -np.abs(FOUR_ROOMS.grid.positions - [7, 2]).sum(1) / 20
    assert np.median(measure_kilosteps(QLearning(), 100_000, FOUR_ROOMS, potential=potential)) < 50


def test_goal_cell_forms_separate_block():
    problem = mr.domains.rooms(FOUR_ROOMS_LAYOUT, start=(1, 9), goal=(9, 1), time_limit=100)
    assert problem.blocks.get_states_by_label("goal").tolist() == [problem.grid.get_state_index((9, 1))]
    assert np.median(measure_kilosteps(QLearning(), 50_000, problem, potential=problem.potential)) < 25
