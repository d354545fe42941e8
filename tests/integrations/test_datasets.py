"""Import and export of datasets, tested against the Minari and d3rlpy libraries."""

import warnings

import gymnasium
import minari
import numpy as np
import pytest
import torch
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer

import markovrep as mr
from markovrep.integrations.envs import HiddenEnv
from markovrep.integrations.wrappers import WithMemory
from oracles.learners import ScriptedEnv, StepRecorder

pytestmark = pytest.mark.filterwarnings("ignore:.*is (set to )?None:UserWarning")


@pytest.fixture(autouse=True)
def _temporary_dataset_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def d3rlpy():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return pytest.importorskip("d3rlpy")


def create_dict_dataset(z_values, a_values):
    space = spaces.Dict([("z", spaces.Discrete(2)), ("a", spaces.Discrete(3))])
    steps = {"actions": np.array([1, 0]), "rewards": [0, 1], "terminations": [False, True], "truncations": [False] * 2}
    buffer = EpisodeBuffer(observations={"z": np.array(z_values), "a": np.array(a_values)}, **steps)
    return minari.create_dataset_from_buffers(
        "case-v0", [buffer], observation_space=space, action_space=spaces.Discrete(2)
    )


def test_minari_dict_observation_is_read_in_key_order():
    create_dict_dataset([0, 1, 1], [2, 0, 1])
    (episode,) = mr.Episodes.from_minari("case-v0")
    assert (episode.observations, episode.actions, episode.rewards) == ([(2, 0), (0, 1), (1, 1)], [1, 0], [0, 1])
    assert episode.terminated
    (trimmed,) = mr.Episodes.from_minari("case-v0", drop_last=True)
    assert (trimmed.observations, trimmed.actions) == ([(2, 0), (0, 1)], [1])


def test_minari_episode_without_final_observation_is_read():
    (episode,) = mr.Episodes.from_minari(create_dict_dataset([0, 1], [2, 0]))
    assert (episode.observations, episode.rewards) == ([(2, 0), (0, 1)], [0, 1])


def test_inconsistent_or_missing_minari_dataset_raises():
    with pytest.raises(mr.InputError, match="1 observations, 2 actions"):
        mr.Episodes.from_minari(create_dict_dataset([0], [2]))
    with pytest.raises(mr.InputError, match="cannot load"):
        mr.Episodes.from_minari("absent-v0")


def test_minari_round_trip_returns_the_same_episodes():
    log = mr.collect(gymnasium.make("FrozenLake-v1"), 30, time_limit=6)
    with pytest.raises(mr.InputError, match="Minari rejected"):
        log.to_minari("lake-v0", data_format="unknown")
    dataset = log.to_minari("lake-v0", env="FrozenLake-v1")
    assert dataset.observation_space.n == 16
    assert list(mr.Episodes.from_minari("lake-v0")) == list(log)
    assert [episode.truncations.sum() for episode in dataset] == (~log.terminated).tolist()
    with pytest.raises(mr.InputError, match="already exists"):
        log.to_minari("lake-v0")


def test_minari_export_of_non_integer_labels_requires_their_order():
    (episode,) = mr.Episodes.from_steps([[("y", "go", 0), ("x", "stop", 1)]], True).to_minari(
        "words-v0", observations="xy", actions=["stop", "go"]
    )
    assert (episode.observations.tolist(), episode.actions.tolist()) == ([1, 0, 2], [1, 0])
    with pytest.raises(mr.InputError, match="environment's order"):
        mr.domains.cheese().simulate(3).to_minari("cheese-v0")


def test_d3rlpy_import_splits_episodes_at_terminals_and_timeouts(d3rlpy):
    terminals = np.array([0, 1, 0, 0, 0])
    timeouts = np.array([0, 0, 0, 1, 0])
    dataset = d3rlpy.dataset.MDPDataset(
        np.arange(5.0)[:, None], np.array([1, 0, 1, 1, 0]), np.arange(5.0), terminals, timeouts
    )
    actual = [
        (episode.observations, episode.actions, episode.rewards, episode.terminated)
        for episode in mr.Episodes.from_d3rlpy(dataset)
    ]
    assert actual == [([0, 1], [1, 0], [0, 1], True), ([2, 3], [1, 1], [2, 3], False)]


def test_d3rlpy_export_keeps_every_transition(d3rlpy):
    log = mr.collect(gymnasium.make("FrozenLake-v1"), 30, time_limit=6)
    dataset = log.to_d3rlpy()
    assert dataset.transition_count == log.n_steps
    for episode, exported in zip(log, dataset.episodes, strict=True):
        for index, action in enumerate(episode.actions):
            step = dataset.transition_picker(exported, index)
            assert (step.observation.argmax(), step.action[0]) == (episode.observations[index], action)
            assert step.terminal == (episode.terminated and index == len(episode.actions) - 1)
            assert step.terminal or step.next_observation.argmax() == episode.observations[index + 1]


@pytest.mark.filterwarnings("ignore")
def test_d3rlpy_agent_solves_t_maze_on_the_markov_transformed_dataset(d3rlpy):
    torch.set_num_threads(1)
    maze = mr.domains.t_maze(2)
    env = HiddenEnv(maze)
    log = maze.simulate(2000)
    automaton = mr.learn(log).automaton
    dataset = mr.markov_transform(log, automaton).to_d3rlpy(observations=automaton.n_states + 1, actions=maze.actions)
    one_hot = np.eye(automaton.n_states + 1)
    d3rlpy.seed(0)
    agent = d3rlpy.algos.DQNConfig(batch_size=128, gamma=0.8, learning_rate=1e-3, target_update_interval=50).create()
    agent.fit(dataset, 600, 600, logger_adapter=d3rlpy.logging.NoopAdapterFactory(), show_progress=False)

    def select_action(observation):
        return agent.predict(one_hot[[observation["memory"]]])[0]

    assert mr.collect(WithMemory(env, automaton), 30, select_action).returns().mean() == 4


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=-1),
        spaces.Discrete(3, start=5, dtype=np.uint8),
        spaces.MultiDiscrete([2, 3]),
        spaces.Box(-1, 1, (2, 2)),
        spaces.Text(3),
        spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3, start=1)]),
        spaces.Dict([("z", spaces.Discrete(2)), ("a", spaces.Tuple([spaces.MultiBinary(2), spaces.Discrete(3)]))]),
    ],
    ids=str,
)
def test_minari_export_holds_members_of_the_environment_spaces(space):
    space.seed(0)
    initial_observation = space.sample()
    next_observation = space.sample()
    env = ScriptedEnv((next_observation, 1, False, False, {}), initial_observation, space, spaces.Discrete(3, start=-1))
    log = mr.collect(env, 4, time_limit=2)
    dataset = log.to_minari("members-v0", observation_space=space, action_space=env.action_space)
    assert (dataset.observation_space, dataset.action_space) == (space, env.action_space)
    assert [action for episode in dataset for action in episode.actions] == env.received_actions
    assert list(mr.Episodes.from_minari(dataset)) == list(log)


def test_minari_export_of_tuple_observations_takes_the_space_from_env():
    log = mr.collect(gymnasium.make("Blackjack-v1"), 10)
    dataset = log.to_minari("blackjack-v0", env="Blackjack-v1")
    assert list(zip(*dataset[0].observations, strict=True)) == log[0].observations
    assert list(mr.Episodes.from_minari(dataset)) == list(log)


def test_minari_export_maps_listed_labels_to_members_in_order():
    env = ScriptedEnv(None, observation_space=spaces.Discrete(3, start=-1), action_space=spaces.Discrete(2, start=5))
    log = mr.Episodes.from_steps([[("low", "go", 0), ("high",)]], True)
    (episode,) = log.to_minari("listed-v0", env=env, observations=["low", "middle", "high"], actions=["stop", "go"])
    assert (episode.observations.tolist(), episode.actions.tolist()) == ([-1, 1], [6])


def test_minari_export_uses_the_labels_of_a_hidden_environment():
    env = StepRecorder(HiddenEnv(mr.domains.t_maze(2)))
    (episode,) = mr.collect(env, 1).to_minari("maze-v0", env=env)
    assert list(zip(episode.observations, episode.actions, strict=False)) == [step[:2] for step in env.steps]


@pytest.mark.parametrize(
    ("steps", "options", "message"),
    [
        ([(0, 0, 0)], {}, "final observation"),
        ([(16, 0, 0), (0,)], {}, r"label 16 is not a member of Discrete\(16\)"),
        ([(0, 4, 0), (0,)], {}, r"label 4 is not a member of Discrete\(4\)"),
        ([(0.5, 0, 0), (0,)], {}, "label 0.5 is not a member"),
        ([((0, 1), 0, 0), ((0, 1),)], {}, "is not a member"),
        ([(0, "a", 0), (0,)], {"actions": "abcde"}, "lists 5 labels"),
    ],
)
def test_minari_export_raises_for_labels_outside_the_spaces(steps, options, message):
    with pytest.raises(mr.InputError, match=message):
        mr.Episodes.from_steps([steps], True).to_minari("invalid-v0", env="FrozenLake-v1", **options)
    assert minari.list_local_datasets() == {}


def test_minari_export_of_binned_observations_with_env_raises():
    with pytest.raises(mr.InputError, match="binned observations"):
        mr.collect(gymnasium.make("CartPole-v1"), 3, bins=2).to_minari("binned-v0", env="CartPole-v1")


@pytest.fixture
def mixed_episodes():
    """Terminated and truncated episodes, each with and without a final observation."""
    steps = [("x", "go", 0.1), ("y", "stop", 0)]
    return mr.Episodes.from_steps([[*steps, ("x",)], steps] * 2, [True, True, False, False])


def test_d3rlpy_round_trip_returns_the_same_episodes(d3rlpy, mixed_episodes):
    dataset = mixed_episodes.to_d3rlpy(observations="xy", actions=["stop", "go"])
    assert list(mr.Episodes.from_d3rlpy(dataset)) == list(mixed_episodes)
    subset = d3rlpy.dataset.create_infinite_replay_buffer(dataset.episodes[2:])
    assert list(mr.Episodes.from_d3rlpy(subset)) == list(mixed_episodes[2:])
    dataset.episodes[0].rewards[:] = 7
    assert mr.Episodes.from_d3rlpy(dataset)[0].rewards == [7, 7]


def test_d3rlpy_round_trip_through_a_file_adds_no_step(d3rlpy, mixed_episodes, tmp_path):
    with (tmp_path / "dataset.h5").open("w+b") as file:
        mixed_episodes.to_d3rlpy(observations="xy", actions=["stop", "go"]).dump(file)
        dataset = d3rlpy.dataset.ReplayBuffer.load(file, d3rlpy.dataset.InfiniteBuffer())
    loaded = mr.Episodes.from_d3rlpy(dataset)
    assert [episode.actions for episode in loaded] == [[1, 0]] * 4
    assert loaded[2].observations == [(1, 0), (0, 1), (1, 0)]
    assert loaded.terminated.tolist() == [True, True, False, False]
    assert (
        dataset.sample_transition_batch(99).actions.min() == dataset.sample_trajectory_batch(99, 3).actions.min() == 0
    )


def test_negative_d3rlpy_action_is_not_treated_as_padding(d3rlpy):
    episode = d3rlpy.dataset.Episode(np.zeros((3, 1)), np.array([[-1], [1], [-1]]), np.zeros((3, 1)), False)
    assert mr.Episodes.from_d3rlpy(d3rlpy.dataset.create_infinite_replay_buffer([episode]))[0].actions == [-1, 1, -1]
