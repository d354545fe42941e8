"""Observations and actions are matched to a policy's columns by name."""

import json
import pickle
from collections import namedtuple

import gymnasium
import numpy as np
import pandas as pd
import polars as pl
import pytest
from gymnasium import spaces

import markovrep as mr
from markovrep.integrations.wrappers import WithMemory
from oracles.tables import create_shop_frame

FRAME = create_shop_frame()
Visit = namedtuple("Visit", ["cart", "keys", "page"])


def read_shop_episodes(*columns, frame=FRAME, **options):
    return mr.read_episodes(frame, observation=list(columns), **options)


@pytest.fixture(scope="module")
def result():
    return mr.learn(read_shop_episodes("page", "cart"))


class ShopEnv(gymnasium.Env):
    observation_space = spaces.Dict(page=spaces.Discrete(2), cart=spaces.Discrete(2))

    def __init__(self, action_space):
        self.action_space = action_space

    def reset(self, *, seed=None, options=None):
        return {"page": 1, "cart": 0}, {}

    def step(self, action):
        return {"page": 0, "cart": 1}, float(action in (1, {"size": 1, "color": 0})), True, False, {}


@pytest.mark.parametrize(
    "observation",
    [
        {"page": 1, "cart": 0},
        {"cart": 0, "user": {"unhashable"}, "Page": np.int8(1)},
        pd.Series({"cart": 0, "page": 1}),
        Visit(cart=0, keys=5, page=1),
        [1, 0],
        np.array([1, 0]),
    ],
)
def test_observation_is_matched_by_name_before_and_after_saving(result, observation, tmp_path):
    result.save(tmp_path / "model.mrep")
    expected = result.policy.start((1, 0))
    for policy in (result.policy, mr.load(tmp_path / "model.mrep").policy, pickle.loads(pickle.dumps(result.policy))):
        assert policy.start(observation) == expected
        assert policy.agent().reset(observation) == 1
        assert policy.update(expected, 1, observation, 1) == policy.update(expected, 1, (1, 0), 1)


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        ((1, 0, 0), r"tuple of length 2 for the columns \['page', 'cart'\]"),
        ((1,), "tuple of length 2"),
        (1, "tuple of length 2"),
        ({"page": 1, "basket": 0}, "one value for the column 'cart'"),
        ({"a": 1, "b": 0}, "one value for the column 'page'"),
        ({"Page": 1, "PAGE": 0, "cart": 0}, "one value for the column 'page'"),
    ],
)
def test_wrong_length_or_missing_key_raises(result, observation, message):
    with pytest.raises(mr.InputError, match=message):
        result.policy.start(observation)
    with pytest.raises(mr.InputError, match=message):
        result.automaton.step(0, 1, observation, 0)


def test_single_column_accepts_scalar_tuple_and_mapping():
    policy = mr.learn(read_shop_episodes("page")).policy
    assert policy.start(1) == policy.start((1,)) == policy.start({"cart": 0, "page": 1}) != policy.start(0)
    with pytest.raises(mr.InputError, match="expected a single value"):
        policy.start((1, 0))


def test_single_field_accepts_tuple_value():
    labels = mr.Episodes.from_steps([[({"position": [5]}, 0, 0)]]).observation_labels
    assert labels.match_label({"position": [5]}) == 0


def test_selected_and_scanned_episodes_preserve_column_names(tmp_path):
    FRAME.write_parquet(tmp_path / "log.parquet")
    scanned = mr.scan_episodes(tmp_path / "log.parquet", observation=["page", "cart"], batch_rows=150)
    for episodes in (scanned, read_shop_episodes("page", "cart").split()[0]):
        assert (episodes.observation_labels.columns, episodes.action_labels.columns) == (("page", "cart"), ("action",))


def test_mapping_keys_become_columns(tmp_path):
    frame = FRAME.select("episode", "action", "reward", observation=pl.struct("page", "cart"))
    frame.write_ndjson(tmp_path / "log.jsonl")
    steps = [[(row["observation"], row["action"], row["reward"])] for row in frame.to_dicts()]
    sources = frame, pd.DataFrame(frame.to_dicts()), tmp_path / "log.jsonl"
    for episodes in (*map(mr.read_episodes, sources), mr.Episodes.from_steps(steps)):
        labels = episodes.observation_labels
        assert labels.columns == ("cart", "page")
        assert labels[labels.match_label({"page": 1, "cart": 0})] == (0, 1)


def test_mappings_with_different_keys_raise():
    observations = [{"door": 1}, {"key": 1}]
    with pytest.raises(mr.InputError, match="the same keys"):
        mr.Episodes.from_steps([[(observation, 0, 0) for observation in observations]])
    with pytest.raises(mr.InputError, match="the same keys"):
        mr.read_episodes(pd.DataFrame({"episode": 0, "observation": observations, "action": 0, "reward": 0}))


def test_mapping_is_not_matched_to_unnamed_fields():
    policy = mr.learn(mr.Episodes.from_arrays([[[1, 0]], [[0, 1]]], [[0], [1]], [[1], [1]])).policy
    with pytest.raises(mr.InputError, match="'observation_0'"):
        policy.start({"page": 1, "cart": 0})


@pytest.mark.parametrize("seed", [0, 1], ids=["training log", "independent log"])
def test_offline_value_is_independent_of_column_order_and_type(result, seed):
    frame = create_shop_frame(seed=seed)
    expected = mr.evaluate_offline(result.policy, read_shop_episodes("page", "cart", frame=frame))
    assert expected.mean == pytest.approx(1, abs=0.05)
    for variant in (frame, frame.cast({"page": pl.String})):
        assert mr.evaluate_offline(result.policy, read_shop_episodes("cart", "page", frame=variant)) == expected


def test_offline_evaluation_selects_the_policy_columns(result):
    frame = create_shop_frame(seed=1)
    value = mr.evaluate_offline(result.policy, read_shop_episodes("cart", "age", "page", frame=frame, bins=2))
    assert value.mean == pytest.approx(1, abs=0.05)
    with pytest.raises(mr.InputError, match="column 'page'"):
        mr.evaluate_offline(result.policy, read_shop_episodes("cart", "age", frame=frame, bins=2))


def test_offline_evaluation_requires_compatible_bins():
    frame = FRAME.with_columns(reward=pl.col("action") == (pl.col("age") > pl.col("age").median()))
    policy = mr.learn(read_shop_episodes("age", frame=frame, bins=2)).policy
    assert mr.evaluate_offline(policy, read_shop_episodes("age", frame=frame, bins=4)).mean == pytest.approx(
        1, abs=0.05
    )
    with pytest.raises(mr.InputError, match="binned separately"):
        mr.evaluate_offline(policy, read_shop_episodes("age", frame=frame, bins=3))


def test_dict_environment_is_matched_by_name(result):
    env = ShopEnv(spaces.Discrete(2))
    assert WithMemory(env, result.automaton).reset()[0]["memory"] == result.automaton.start((1, 0))
    assert result.automaton.start((1, 0)) != result.automaton.start((0, 1))
    assert mr.collect(env, 3, result.policy).returns().tolist() == [1, 1, 1]


def test_environment_with_no_known_observation_raises():
    policy = mr.learn(read_shop_episodes("page", "cart", frame=FRAME.with_columns(pl.col("page") + 10))).policy
    with pytest.raises(mr.InputError, match="knows none"):
        mr.collect(ShopEnv(spaces.Discrete(2)), 3, policy)


def test_compound_action_is_matched_by_name():
    frame = FRAME.with_columns(size=pl.col("action"), color=1 - pl.col("action"))
    policy = mr.learn(read_shop_episodes("page", "cart", frame=frame, action=["size", "color"])).policy
    actions = policy.automaton.actions
    assert actions[actions.match_label({"color": 0, "size": 1})] == policy.agent().reset((1, 0)) == (1, 0)
    env = ShopEnv(spaces.Dict(color=spaces.Discrete(2), size=spaces.Discrete(2)))
    assert mr.collect(env, 3, policy).returns().tolist() == [1, 1, 1]
    with pytest.raises(mr.InputError, match="tuple of length 2"):
        policy.update(policy.start((1, 0)), (1, 0, 0), (1, 0), 0)


def test_json_export_has_column_names(result, tmp_path):
    mr.export(result, tmp_path / "policy.json")
    document = json.loads((tmp_path / "policy.json").read_text())
    assert (document["observation_columns"], document["action_columns"]) == (["page", "cart"], ["action"])
