"""Tests of `abstract` against flat planning."""

import pickle

import gymnasium
import numpy as np
import pytest

import markovrep as mr
from markovrep.abstraction import option_model
from markovrep.domains import eight_rooms, room_layout, rooms
from oracles import sparse_mdps
from oracles.partitioned_mdps import create_random_case
from oracles.reference_rdps import parametrize_seeds


def test_eight_rooms_is_optimal_without_refinement():
    problem = eight_rooms()
    abstraction = mr.abstract(problem.mdp, problem.blocks, discount=0.98, max_rounds=0)
    assert [abstraction.value, abstraction.realize().value] == pytest.approx([0.589186] * 2, abs=1e-6)
    assert abstraction.targets["p"] == ["B", "o", "y"]
    assert abstraction.targets["G"] == [None]


@parametrize_seeds(60)
def test_loss_bound_holds_after_each_round_and_converges(seed):
    case = create_random_case(seed, goal=seed % 3 == 0, max_states=25)
    optimal_values = case.compute_optimal_policy()[1]
    previous_values = -np.inf
    for max_rounds in (0, 1, None):
        abstraction = mr.abstract(case.mdp, case.blocks, discount=case.discount, max_rounds=max_rounds)
        policy_values = case.compute_policy_values(np.eye(case.mdp.n_actions)[abstraction.realize().policy])
        assert (previous_values - 1e-9 <= abstraction.values).all()
        assert (abstraction.values <= policy_values + 1e-9).all()
        assert (optimal_values - abstraction.values).max() <= abstraction.loss_bound + 1e-9
        assert abstraction.realize().value == pytest.approx(case.mdp.initial @ policy_values)
        previous_values = abstraction.values
    assert abstraction.loss_bound <= 1e-6 * optimal_values.max()


@parametrize_seeds(20)
def test_abstract_mdp_matches_option_models(seed):
    case = create_random_case(seed, max_states=15)
    abstraction = mr.abstract(case.mdp, case.blocks, discount=case.discount)
    model = abstraction.model
    transitions = model.to_sparse().toarray().reshape(*model.rewards.shape, -1)
    for node, state in enumerate(abstraction.nodes):
        for action, option in enumerate(abstraction.options[case.blocks[state]]):
            policy = case.sample_policy()
            policy[option.states] = option.policy
            rewards, exit_probabilities = case.compute_option_model(policy)
            assert model.rewards[node, action] == pytest.approx(rewards[state])
            expected = exit_probabilities[state, abstraction.nodes]
            assert case.discount * transitions[node, action] == pytest.approx(expected, abs=1e-12)
    assert mr.solve(model, tol=1e-9).values == pytest.approx(abstraction.values[abstraction.nodes], abs=1e-8)


@pytest.mark.parametrize(
    ("model", "n_blocks"),
    [
        (sparse_mdps.create_random_model(0, 300, mask_probability=0.3, absorbing_probability=0.05), 7),
        (sparse_mdps.create_random_model(1, 30), 1),
        (sparse_mdps.create_random_model(2, 30), 1000),
        (sparse_mdps.create_random_model(3, 1500), 1),
        (sparse_mdps.create_grid_model(4, step_reward=-1, n_pits=5), 5),
        (sparse_mdps.create_queue_model(), 3),
    ],
    ids=["masked", "one block", "single states", "large block", "costs", "queue"],
)
def test_random_partition_yields_optimal_values(model, n_blocks):
    blocks = np.random.default_rng(0).integers(n_blocks, size=len(model[1]))
    abstraction = mr.abstract(mr.MDP.from_sparse(*model), blocks, discount=0.95, loss=1e-7)
    assert abstraction.realize().values == pytest.approx(sparse_mdps.compute_optimal_values(model, 0.95), abs=1e-7)
    assert abstraction.loss_bound <= 1e-7


def test_blocks_over_size_limit_remain_flat():
    mdp = mr.MDP.from_sparse(*sparse_mdps.create_random_model(0, 8000))
    states = np.arange(8000)
    blocks = np.where(states > 4000, 5, np.minimum(states // 20, 4))
    abstraction = mr.abstract(mdp, blocks, discount=0.9)
    assert [bool(targets) for targets in abstraction.targets.values()] == [True] * 4 + [False] * 2
    assert abstraction.value == pytest.approx(mr.solve(mdp, discount=0.9).value, abs=1e-5)
    goal_abstraction = abstraction.for_goal([5, 7000], loss=1e-9)
    expected = mr.solve(goal_abstraction.mdp, discount=0.9, tol=1e-10).values
    assert goal_abstraction.realize().values == pytest.approx(expected, abs=1e-8)


def test_terminating_transitions_yield_optimal_value():
    mdp = mr.MDP.from_gymnasium(gymnasium.make("Taxi-v4"))
    abstraction = mr.abstract(mdp, np.arange(500) % 20, discount=0.95)
    assert [abstraction.value, abstraction.realize().value] == pytest.approx([1.729930] * 2, abs=1e-6)


@pytest.mark.parametrize("door_width", [1, 3])
def test_for_goal_is_near_optimal_in_rooms_without_refinement(door_width):
    problem = rooms(room_layout(3, 3, 7, door=door_width), goal=(0, 0))
    abstraction = mr.abstract(problem.mdp, problem.blocks, discount=0.999)
    other_goal_values = abstraction.for_goal([(9, 9)], max_rounds=0).values
    for state in (abstraction.nodes[3], 100, 400):
        goal = [problem.mdp.states[state]]
        unrefined = abstraction.for_goal(goal, max_rounds=0)
        optimal_values = mr.solve(problem.mdp, reach=goal, discount=0.999, tol=1e-9).values / 0.999
        optimal_values[state] = 0
        assert unrefined.realize().value >= unrefined.value - 1e-9 > 0.99 * problem.mdp.initial @ optimal_values
        assert (optimal_values - unrefined.values).max() <= unrefined.loss_bound + 1e-8
        assert unrefined.for_goal([(9, 9)], max_rounds=0).values == pytest.approx(other_goal_values)
        assert abstraction.for_goal(goal, loss=1e-7).values == pytest.approx(optimal_values, abs=1e-7)
        assert abstraction.for_goal([(9, 9)], max_rounds=0).values == pytest.approx(other_goal_values)


@parametrize_seeds(30)
def test_for_goal_matches_flat_solution_in_random_mdp(seed):
    case = create_random_case(seed, max_states=20)
    goal_mask = np.arange(len(case.blocks)) % 5 == 1
    goal_case = case._replace(
        transitions=case.transitions * ~goal_mask[:, None, None],
        rewards=case.transitions @ goal_mask * ~goal_mask[:, None],
    )
    abstraction = mr.abstract(case.mdp, case.blocks, discount=case.discount)
    unrefined = abstraction.for_goal(goal_mask, max_rounds=0)
    policy_values = goal_case.compute_policy_values(np.eye(case.mdp.n_actions)[unrefined.realize().policy])
    assert (policy_values >= unrefined.values - 1e-9).all()
    optimal_values = goal_case.compute_optimal_policy()[1]
    assert abstraction.for_goal(goal_mask).values == pytest.approx(optimal_values, abs=1e-6)
    assert abstraction.for_goal(goal_mask, loss=1e-9).values == pytest.approx(optimal_values, abs=1e-8)


def test_result_is_independent_of_thread_count_and_pickling():
    problem = rooms(room_layout(4, 4, 6, door=2), goal=3)
    serial, parallel = (
        mr.abstract(problem.mdp, problem.blocks, discount=0.99, threads=threads).for_goal([(0, 0)])
        for threads in (1, 2)
    )
    assert np.array_equal(serial.values, parallel.values)
    assert np.array_equal(pickle.loads(pickle.dumps(parallel.realize())).values, serial.realize().values)


def test_loss_below_rounding_error_warns():
    case = create_random_case(1, max_states=25)
    with pytest.warns(UserWarning, match="rounding error limits loss_bound"):
        assert mr.abstract(case.mdp, case.blocks, discount=0.9, loss=1e-30).loss_bound < 1e-9


def test_option_model_matches_dense_solve_on_large_random_graph():
    matrix, rewards = sparse_mdps.create_random_model(0, 2000)
    mdp = mr.MDP.from_sparse(matrix, rewards)
    model = option_model(mdp, mr.Option.of(mdp, np.zeros(2000), range(2, 2000)), discount=0.9)
    discounted_transitions = 0.9 * matrix[::3].toarray()[2:]
    right_hand_sides = np.column_stack([rewards[2:, 0], discounted_transitions[:, :2]])
    expected = np.linalg.solve(np.eye(1998) - discounted_transitions[:, 2:], right_hand_sides)
    assert np.column_stack([model.rewards, model.transitions]) == pytest.approx(expected, abs=1e-10)


def test_partition_accepts_list_dict_and_function():
    mdp = eight_rooms().mdp
    labels = [(x // 5, "north" if y < 5 else "south") for x, y in mdp.states]
    label_by_state = dict(zip(mdp.states, labels, strict=True))
    for partition in (labels, label_by_state, label_by_state.get):
        blocks = mr.Blocks.from_partition(mdp, partition)
        assert [blocks.get_label(state) for state in range(144)] == labels


@pytest.mark.parametrize(
    ("blocks", "arguments", "message"),
    [
        ([0, 1], {}, "144 labels"),
        ({"g": [0, 1]}, {}, "no label for state"),
        (np.full(144, np.nan), {}, "is nan"),
        (3, {}, "one label per state"),
        (range(144), {"discount": 1}, "discount must be"),
        (range(144), {"loss": -1}, "loss must be"),
    ],
)
def test_invalid_arguments_raise_input_error(blocks, arguments, message):
    with pytest.raises(mr.InputError, match=message):
        mr.abstract(eight_rooms().mdp, blocks, **{"discount": 0.9} | arguments)


@pytest.mark.parametrize(("name", "goal"), [("CliffWalking-v1", 47), ("Taxi-v4", 0), ("FrozenLake8x8-v1", 19)])
def test_for_goal_rewards_terminating_transitions_into_goal(name, goal):
    mdp = mr.MDP.from_gymnasium(gymnasium.make(name))
    abstraction = mr.abstract(mdp, np.arange(mdp.n_states) // 12, discount=0.95).for_goal([goal], loss=1e-8)
    expected = mr.solve(mdp, reach=[goal], discount=0.95, tol=1e-9).value / 0.95
    assert [abstraction.value, abstraction.realize().value] == pytest.approx([expected] * 2, abs=1e-7)


@pytest.mark.parametrize("codes", [[0, 0], [-1, 1], [0, 2], [0.5, 1]])
def test_blocks_constructor_rejects_invalid_codes(codes):
    with pytest.raises(mr.InputError, match="codes must number"):
        mr.Blocks(mr.Blocks.from_labels("ab").labels, codes)


def test_large_penalty_on_unused_action_does_not_affect_results():
    problem = eight_rooms()
    blocks = problem.blocks
    optimal_options = mr.abstraction.noisy_options(problem.mdp, blocks, discount=0.98, noise=0)
    options = {block: [0.95 * option.policy + 0.05 * np.eye(6)[4]] for block, (option,) in optimal_options.items()}
    constraints = [mr.Constraint(blocks.codes == blocks.code("p"), at_most=3)]

    def compute_results(penalty):
        penalties = penalty * np.outer(~problem.mdp.terminal, np.arange(6) == 5)
        mdp = problem.mdp.with_rewards(problem.mdp.rewards - penalties)
        return [
            mr.abstract(mdp, blocks, discount=0.98).value,
            mr.value_loss(mdp, blocks, options, discount=0.98).upper,
            mr.solve_constrained(mdp, constraints, discount=0.98, method="lp").value,
            mr.solve_constrained(mdp, constraints, discount=0.98, method="primal-dual").value,
            len(mr.abstraction.q_similarity(mdp, discount=0.98)),
            len(mr.abstraction.bisimulation(mdp)),
        ]

    assert compute_results(1e9) == pytest.approx(compute_results(1), abs=1e-7)


def test_new_goal_is_optimal_by_default_where_entry_states_differ():
    taxi = mr.MDP.from_gymnasium(gymnasium.make("Taxi-v4"))
    abstraction = mr.abstract(taxi, np.arange(500) // 100, discount=0.95)
    for goal in range(1, 500, 49):
        expected = mr.solve(taxi, reach=[goal], discount=0.95, tol=1e-9).values / 0.95
        expected[goal] = 0
        assert abstraction.for_goal([goal]).realize().values == pytest.approx(expected, abs=2e-6)
