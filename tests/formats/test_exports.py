"""Exported files, verified with the tools that consume them."""

import json
from bisect import bisect_right
from typing import NamedTuple

import numpy as np
import pytest
from aalpy.utils import load_automaton_from_file

import markovrep as mr
from markovrep import InputError
from markovrep.cli import main

SPECIAL_CHARACTER_LABELS = ["<script>alert(1)</script>", "=1+1", 'a"];\nb [c', "x y:z/w|v", "init", "x_y_z_w_v"]


def create_reward_dependent_log():
    """Return episodes in which the optimal action depends on the previous reward."""
    rng = np.random.default_rng(0)
    actions = rng.integers(2, size=(400, 6))
    return mr.Episodes.from_arrays(None, actions, actions == rng.integers(2, size=(400, 1)))


@pytest.fixture(scope="module", params=["time_dependent", "stationary", "layered", "rewards"])
def episodes_and_result(request):
    episodes = (
        create_reward_dependent_log() if request.param == "rewards" else mr.domains.cheese(6).simulate(600, seed=1)
    )
    settings = {"layered": {"method": "language"}, "stationary": {"discount": 0.9, "effort": 0.1}}
    return episodes, mr.learn(episodes, **settings.get(request.param, {"effort": 0.1}))


class HistoryStep(NamedTuple):
    previous_action: object
    observation: object
    reward: int
    selected_action: object


def sample_histories(episodes, policy, extra_observations=(), on_policy=True):
    """Yield random histories, mostly outside the support of `episodes`, with the actions that `policy` selects."""
    rng = np.random.default_rng(1)
    observations = [*episodes.observation_labels, *extra_observations]
    actions = episodes.action_labels
    for _ in range(60):
        agent = policy.agent()
        observation = observations[rng.integers(len(observations))]
        history = [HistoryStep(None, observation, 0, agent.reset(observation))]
        for _ in range(9):
            action = history[-1].selected_action if on_policy else actions[rng.integers(len(actions))]
            observation = observations[rng.integers(len(observations))]
            reward = int(rng.integers(2))
            history.append(HistoryStep(action, observation, reward, agent.step(observation, reward, action=action)))
        yield history


def test_json_policy_selects_same_actions_as_agent(episodes_and_result, tmp_path):
    episodes, result = episodes_and_result
    mr.export(result, tmp_path / "policy.json")
    policy = json.loads((tmp_path / "policy.json").read_text())
    edges = {tuple(edge[:4]): edge[4] for edge in policy["edges"]}
    labels = policy["observations"]
    unknown_observations = [] if labels == [None] else ["new"]
    for history in sample_histories(episodes, result.policy, unknown_observations, on_policy=False):
        for step, (previous_action, observation, reward, expected) in enumerate(history):
            observation_index = labels.index(observation) if observation in labels else len(labels)
            if step == 0:
                state = policy["start"][observation_index]
            elif state is not None:
                reward_bin = bisect_right(policy["reward_edges"], reward)
                key = state, policy["actions"].index(previous_action), reward_bin, observation_index
                state = edges.get(key, policy["otherwise"][state][observation_index])
            plan = [] if state is None else policy["plans"][state]
            fallback_index = len(policy["otherwise"]) + observation_index
            fallback_plan = policy["plans"][fallback_index] if fallback_index < len(policy["plans"]) else []
            entries = [*plan, *fallback_plan]
            actual = next(action for last_step, action in entries if last_step is None or step <= last_step)
            assert policy["actions"][actual] == expected


def test_aalpy_policy_selects_same_actions_as_agent(episodes_and_result, tmp_path):
    episodes, result = episodes_and_result
    machine = mr.to_aalpy(result)
    bins = result.automaton.reward_bins
    mr.export(result.policy, tmp_path / "policy.dot")
    copy = mr.read_dot(tmp_path / "policy.dot")
    assert load_automaton_from_file(tmp_path / "policy.dot", "moore").size == machine.size == copy.n_states
    assert machine.is_minimal()
    for history in sample_histories(episodes, result.policy):
        word = [
            (step.observation, bins.names[bins.find_bin(step.reward)]) if bins else step.observation for step in history
        ]
        expected = [step.selected_action for step in history]
        assert machine.execute_sequence(machine.initial_state, word) == expected
        assert copy.run(word)[1:] == expected


def test_aalpy_automaton_states_match_markov_transform(episodes_and_result):
    episodes, result = episodes_and_result
    machine = mr.to_aalpy(result.automaton)
    bins = result.automaton.reward_bins
    for episode, transformed in zip(episodes[:40], mr.markov_transform(episodes[:40], result.automaton), strict=True):
        word = [episode.observations[0] or "None"]
        for action, observation, reward in zip(episode.actions, episode.observations[1:], episode.rewards, strict=True):
            word.append((action, observation, bins.names[bins.find_bin(reward)]) if bins else (action, observation))
        assert machine.execute_sequence(machine.initial_state, word) == transformed.observations


def compute_storm_value(path, formula):
    stormpy = pytest.importorskip("stormpy")
    model = stormpy.build_model_from_drn(str(path))
    return stormpy.model_checking(model, stormpy.parse_properties(formula)[0]).get_value(model.initial_states[0])


def test_learned_mdp_value_matches_storm(episodes_and_result, tmp_path):
    _, result = episodes_and_result
    mdp = result.to_mdp()
    mr.export(mdp, tmp_path / "model.drn")
    value = mr.solve(mdp, horizon=6).value
    steps = 7 if np.count_nonzero(mdp.initial) > 1 else 6  # an added start state takes one step
    assert compute_storm_value(tmp_path / "model.drn", f"Rmax=? [C<={steps}]") == pytest.approx(value)
    assert mr.solve(mr.read_mdp(tmp_path / "model.drn"), horizon=steps).value == pytest.approx(value)
    if result.objective.horizon and result.method == "auto":
        assert result.value.lower - 1e-9 <= value <= result.value.upper + 1e-9


def create_random_mdp(seed):
    rng = np.random.default_rng(seed)
    transitions = rng.dirichlet(np.ones(6), (6, 6)) * (rng.random((6, 6, 6)) < 0.8)
    rewards = np.where(rng.random((6, 6)) < 0.3, -np.inf, rng.random((6, 6)))
    rewards[:, seed % 6] = 1e-7
    return mr.MDP.from_arrays(
        0.9 * transitions,
        rewards,
        None if seed % 2 else SPECIAL_CHARACTER_LABELS[2],
        layout="quantecon",
        states=SPECIAL_CHARACTER_LABELS,
        actions=SPECIAL_CHARACTER_LABELS,
        labels={name: [name] for name in SPECIAL_CHARACTER_LABELS},
        may_end=True,
    )


@pytest.mark.parametrize("seed", range(4))
def test_exported_mdp_and_solution_values_match_storm(seed, tmp_path):
    mdp = create_random_mdp(seed)
    path = tmp_path / "model.drn"
    mr.export(mdp, path)
    solution = mr.solve(mdp, discount=1)
    assert compute_storm_value(path, 'Rmax=? [F "end"]') == pytest.approx(solution.value, rel=1e-4)
    assert compute_storm_value(path, 'Pmax=? [F "_1_1"]') == pytest.approx(mr.solve(mdp, reach="=1+1").value, rel=1e-4)
    mr.export(solution, path)
    assert compute_storm_value(path, 'Rmin=? [F "end"]') == pytest.approx(solution.value, rel=1e-4)


@pytest.mark.parametrize("seed", range(2))
def test_dot_aalpy_and_json_exports_preserve_mdp(seed, tmp_path):
    mdp = create_random_mdp(seed)
    mr.export(mdp, tmp_path / "model.dot")
    expected = mr.solve(mdp, reach="=1+1").value
    assert mr.solve(mr.read_dot(tmp_path / "model.dot"), reach="=1+1").value == pytest.approx(expected, abs=1e-5)
    for model in (mr.to_aalpy(mdp), load_automaton_from_file(tmp_path / "model.dot", "mdp")):
        values = dict.fromkeys(model.states, 0)
        for _ in range(200):
            values = {
                state: state.output == "=1+1"
                or max(
                    sum(probability * values[successor] for successor, probability in distribution)
                    for distribution in state.transitions.values()
                )
                for state in model.states
            }
        assert values[model.initial_state] == pytest.approx(expected, abs=1e-5)
    mr.export(mdp, tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text()
    assert "<" not in text + (tmp_path / "model.dot").read_text()
    document = json.loads(text)
    assert document["states"] == document["actions"] == SPECIAL_CHARACTER_LABELS
    assert np.array_equal(np.nan_to_num(np.array(document["rewards"], float), nan=-np.inf, neginf=-np.inf), mdp.rewards)
    assert document["probabilities"] == mdp.probabilities.tolist()


def test_exported_labels_are_valid_storm_identifiers(tmp_path):
    labels = {"2nd": [1], "a b": [2], "a_b": [3]}
    rows = np.vstack([[0, 0.125, 0.25, 0.625], np.eye(4)[1:]])
    mr.export(mr.MDP.from_sparse(rows, np.zeros((4, 1)), 0, labels=labels), path := tmp_path / "model.drn")
    assert [compute_storm_value(path, f'Pmax=? [F "{name}"]') for name in ("_2nd", "a_b")] == pytest.approx(
        [0.125, 0.625]
    )


def test_drn_and_json_exports_preserve_pomdp(tmp_path):
    stormpy = pytest.importorskip("stormpy")
    pomdp = mr.domains.cheese(6).to_pomdp()
    path = tmp_path / "model.drn"
    mr.export(pomdp, path)
    model = stormpy.build_model_from_drn(str(path))
    assert model.is_partially_observable
    assert model.nr_observations == pomdp.n_observations + 1
    fully_observed_value = mr.solve(pomdp.to_mdp(), horizon=6).value
    assert mr.solve(mr.read_mdp(path), horizon=7).value == pytest.approx(fully_observed_value)
    mr.export(pomdp, tmp_path / "model.json")
    document = json.loads((tmp_path / "model.json").read_text())
    assert document["observations"] == list(pomdp.joint.observations)
    assert document["outcomes"]["targets"] == pomdp.joint.outcomes.targets.tolist()


@pytest.mark.parametrize("machine_class", [mr.Mealy, mr.Moore, mr.DFA])
def test_aalpy_drn_and_json_exports_preserve_machine_outputs(machine_class, tmp_path):
    rng = np.random.default_rng(3)
    outputs = rng.integers(2, size=(9, 3) if machine_class is mr.Mealy else 9)
    machine = machine_class(
        rng.integers(9, size=(9, 3)),
        outputs > 0 if machine_class is mr.DFA else outputs,
        inputs=SPECIAL_CHARACTER_LABELS[:3],
        start=4,
    )
    aalpy_machine = mr.to_aalpy(machine)
    word = [SPECIAL_CHARACTER_LABELS[index] for index in rng.integers(3, size=50)]
    assert aalpy_machine.execute_sequence(aalpy_machine.initial_state, word) == machine.run(word)[-50:]
    mr.export(machine, tmp_path / "machine.drn")
    label = "accepting" if machine_class is mr.DFA else "output_1"
    assert compute_storm_value(tmp_path / "machine.drn", f'Pmax=? [F "{label}"]') == 1
    mr.export(machine, tmp_path / "machine.json")
    document = json.loads((tmp_path / "machine.json").read_text())
    assert np.array_equal(np.array(document["symbols"])[document["outputs"]], machine.outputs)


def test_export_command_converts_files_and_rejects_invalid_arguments(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo", "--episodes", "100", "--effort", "0.05", "-o", "model.mrep", "--mdp", "learned.drn"]) == 0
    assert main(["export", "model.mrep", "memory.dot", "--automaton"]) == 0
    assert mr.read_dot("memory.dot").n_states == mr.load("model.mrep").automaton.n_states + 1
    assert main(["export", "learned.drn", "learned.json"]) == 0
    assert main(["export", "model.mrep", "policy.txt"]) == 1
    assert "must end in .json" in capsys.readouterr().err
    with pytest.raises(InputError, match="does not hold its log"):
        mr.load("model.mrep").to_mdp()
    with pytest.raises(InputError, match="got str"):
        mr.export("model.mrep", "policy.json")
    with pytest.raises(InputError, match="then its path"):
        mr.export("policy.json", mr.load("model.mrep"))
    mr.export(mr.domains.tiger(), "tiger.drn")
    assert main(["export", "tiger.drn", "tiger.json"]) == 0
    assert json.loads((tmp_path / "tiger.json").read_text())["kind"] == "pomdp"


def test_json_lists_bin_names_in_edge_order(tmp_path):
    rng = np.random.default_rng(0)
    episodes = mr.Episodes.from_arrays(rng.normal(size=(200, 2)), *rng.integers(2, size=(2, 200, 2)), bins=4)
    automaton = mr.learn_automaton(episodes, "language")
    mr.export(automaton, tmp_path / "memory.json")
    document = json.loads((tmp_path / "memory.json").read_text())
    for observation in (-3, -0.3, 0.3, 3):
        name = document["observation_bins"][0][bisect_right(document["observation_edges"][0], observation)]
        assert document["observations"].index(name) == automaton.observations.encode_label(observation)


@pytest.mark.parametrize(
    ("base_class", "outputs", "expected"),
    [(mr.DFA, [True], "dfa"), (mr.Moore, [0], "moore"), (mr.Mealy, [[0]], "mealy")],
)
def test_json_machine_kind_is_independent_of_class_name(base_class, outputs, expected, tmp_path):
    class CustomMachine(base_class):
        pass

    for machine_class in (base_class, CustomMachine):
        mr.export(machine_class([[0]], outputs), tmp_path / "machine.json")
        assert json.loads((tmp_path / "machine.json").read_text())["kind"] == expected
