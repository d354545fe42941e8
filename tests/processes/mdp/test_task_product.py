from functools import cache

import gymnasium
import numpy as np
import pytest

import markovrep as mr
from markovrep import DFA, MDP, InputError, RewardMachine
from oracles import dense_mdps, sparse_mdps
from oracles.machines import create_random_machine, run_machine
from oracles.reference_rdps import parametrize_seeds

KEY_DOOR_MACHINE = RewardMachine(
    [(0, 0, "!key&!lava", 0), (0, 1, "key", 0.5), (1, 2, "door&!lava|key&door", 2), (1, 1, "!lava", -0.25)],
    terminal=[2],
)


def create_labelled_mdp(seed, names, exclusive=False):
    rng = np.random.default_rng(seed)
    label_codes = rng.integers(len(names) + 1, size=5)
    labels = {name: label_codes == code if exclusive else rng.random(5) < 0.35 for code, name in enumerate(names)}
    return MDP.from_sparse(*sparse_mdps.create_random_model(seed, 5, 2, 2, mask_probability=0.3), labels=labels)


def compute_optimal_value(mdp, horizon, score_path):
    """Maximize the expectation of `score_path`, a function of a path's label sets, by exhaustive search."""
    transitions = dense_mdps.to_dense_transitions(mdp)

    @cache
    def compute_value(path):
        if len(path) > horizon:
            return score_path([{name for name, mask in mdp.labels.items() if mask[state]} for state in path])
        rows = transitions[path[-1]][mdp.available[path[-1]]]
        return max(sum(p * compute_value((*path, successor)) for successor, p in enumerate(row) if p) for row in rows)

    return sum(p * compute_value((state,)) for state, p in enumerate(mdp.initial))


def test_reward_machine_takes_first_matching_edge_and_terminates_without_one():
    assert KEY_DOOR_MACHINE.run([set(), {"key", "lava"}, {"other"}, {"door"}, {"key"}]) == [0, 0.5, -0.25, 2]
    assert KEY_DOOR_MACHINE.run(["lava", "key"]) == KEY_DOOR_MACHINE.run([{"lava": True, "key": False}, "key"]) == [0]
    assert RewardMachine([("on", "done", "true", 1), ("done", "on", "a", 5)], "on", "done").run(["a", "a"]) == [1]
    assert RewardMachine([(0, 0, "False|!True", 5), (0, 0, "True&!False", 1)]).run([(), ()]) == [1, 1]


@parametrize_seeds(25)
def test_reward_machine_product_reads_labels_of_entered_states(seed):
    mdp = create_labelled_mdp(seed, ["key", "door", "lava"])
    expected = compute_optimal_value(mdp, 3, lambda labels: sum(KEY_DOOR_MACHINE.run(labels[1:])))
    assert mr.solve(mdp.product(KEY_DOOR_MACHINE), horizon=3).value == pytest.approx(expected)


@parametrize_seeds(40)
def test_dfa_product_yields_maximum_acceptance_probability(seed):
    mdp = create_labelled_mdp(seed, "ab", exclusive=True)
    dfa = create_random_machine(DFA, seed, 4)

    def is_accepted(labels):
        return any(run_machine(dfa, [name for names in labels for name in names])[len(labels[0]) :])

    inputs = [next((name for name in "ab" if mdp.labels[name][state]), None) for state in range(5)]
    expected = compute_optimal_value(mdp, 4, is_accepted)
    for product in (mdp.product(dfa), mdp.product(dfa, inputs=inputs)):
        assert mr.solve(product, reach="accepted", horizon=4).value == pytest.approx(expected)


def test_product_reads_target_of_terminating_transition():
    cliff = MDP.from_gymnasium(gymnasium.make("CliffWalking-v1"))
    corner_then_goal = DFA([[1, 0], [1, 2], [2, 2]], [0, 0, 1], inputs=["corner", "goal"])
    product = cliff.product(corner_then_goal, inputs=[{0: "corner", 47: "goal"}.get(state) for state in range(48)])
    solution = mr.solve(product.with_rewards(1), until="accepted", minimize=True)
    assert (solution.value, solution.value_of((0, 1))) == pytest.approx((17, 14))


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        (KEY_DOOR_MACHINE, {}, "no label 'door'"),
        (DFA([[0]], [0], inputs=["c"]), {}, "no label 'c'"),
        (DFA([[0, 0]], [0], inputs="ab"), {}, "state 0 has the labels 'a' and 'b'"),
        (DFA([[0]], [0]), {"inputs": [0, 0]}, "1 entries"),
        (DFA([[0]], [0]), {"inputs": [5]}, "5 is not one of"),
        ("task", {}, "expected a RewardMachine"),
    ],
)
def test_product_rejects_incompatible_task(task, options, message):
    with pytest.raises(InputError, match=message):
        MDP.from_sparse([[1]], [[0]], labels={"a": [0], "b": [0]}).product(task, **options)


def test_product_preserves_exploration_depth():
    mdp = mr.RDP.explore([(1, 0, "tick")], lambda state, _: [(1, state + 1, "tick", 0)], ["wait"], horizon=3).to_mdp()
    accept_sixth_input = DFA([[min(state + 1, 6)] for state in range(7)], [0] * 6 + [1])
    product = mdp.product(accept_sixth_input, inputs=[0] * mdp.n_states)
    assert mr.solve(product, horizon=3).value == 0
    with pytest.raises(InputError, match="explored only to step 3"):
        mr.solve(product, horizon=5)
