"""Import and export of Minari datasets."""

import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from markovrep.agents.spaces import enumerate_space
from markovrep.automata import LOST
from markovrep.episodes import Episodes
from markovrep.episodes.episodes import UNSEEN, LabelIndexing, require_steps
from markovrep.errors import InputError
from markovrep.integrations.datasets.columns import (
    build_steps,
    compute_label_indices,
    convert_column_to_labels,
    iter_episode_rows,
)
from markovrep.integrations.gymnasium.labels import find_process_labels
from markovrep.support import checks
from markovrep.support.extras import require_library
from markovrep.symbols import Alphabet, Label, to_builtin_label

DATASET_ID_PATTERN = r"([-\w]+/)*[-\w]+-v[0-9]+"


def from_minari(dataset: Any, drop_last: bool, bins: int | None) -> Episodes:
    """Implement `Episodes.from_minari`."""
    if isinstance(dataset, str):
        dataset = _load_dataset(dataset)
    if not hasattr(dataset, "iterate_episodes"):
        raise InputError(f"dataset must be a Minari dataset or the ID of a local one; got {type(dataset).__name__}")
    episode_steps = []
    terminated = []
    for episode in dataset.iterate_episodes():
        observations = convert_column_to_labels(episode.observations)
        actions = convert_column_to_labels(episode.actions)
        n_steps = len(episode.rewards)
        if len(actions) != n_steps or len(observations) not in (n_steps, n_steps + 1):
            raise InputError(
                f"Minari episode {episode.id} has {len(observations)} observations, {len(actions)} actions and "
                f"{n_steps} rewards; expected {n_steps} actions, and {n_steps} or {n_steps + 1} observations"
            )
        if drop_last:
            n_steps = max(0, n_steps - 1)
        episode_steps.append(build_steps(observations[: n_steps + 1], actions[:n_steps], episode.rewards[:n_steps]))
        terminated.append(bool(np.any(episode.terminations)))
    return Episodes.from_steps(episode_steps, terminated, bins=bins)


def _load_dataset(dataset_id: str) -> Any:
    require_library("minari")
    try:
        return import_module("minari").load_dataset(dataset_id)
    except (FileNotFoundError, ValueError) as error:
        reason = "it is not stored locally" if isinstance(error, FileNotFoundError) else error
        raise InputError(f"cannot load the Minari dataset {dataset_id!r}: {reason}") from None


def to_minari(
    episodes: Episodes, dataset_id: str, observations: LabelIndexing, actions: LabelIndexing, details: Mapping[str, Any]
) -> Any:
    """Implement `Episodes.to_minari`. `details` holds the keyword arguments for Minari."""
    require_library("minari")
    import gymnasium

    from markovrep.integrations.gymnasium.space_members import stack_members

    minari = import_module("minari")
    table = require_steps(episodes).table
    env = details.get("env")
    if isinstance(env, str | gymnasium.envs.registration.EnvSpec):
        env = gymnasium.make(env)
    observation_space = _get_space("observation_space", details, env)
    action_space = _get_space("action_space", details, env)
    lacks_final_observation = bool((table.observations[episodes.steps] == UNSEEN).any())
    if lacks_final_observation and observation_space is not None:
        raise InputError(
            f"Minari requires each episode's final observation, and no member of {observation_space} can represent "
            "those missing from this log. Omit env= and observation_space= to encode them as one additional integer"
        )
    if episodes.observation_labels.bins and observation_space is not None and observations is None:
        raise InputError(
            f"binned observations are not members of {observation_space}. Omit env= and observation_space=, and pass "
            "observations=episodes.observation_labels"
        )

    env_observations, env_actions = find_process_labels(env, observation_space, action_space)
    observations = env_observations if observations is None else observations
    actions = env_actions if actions is None else actions
    observation_space, observation_members = _map_labels_to_members(
        "observations", episodes.observation_labels, observations, observation_space
    )
    action_space, action_members = _map_labels_to_members("actions", episodes.action_labels, actions, action_space)
    if lacks_final_observation:  # UNSEEN is -1, so it indexes the appended member
        observation_members.append(observation_space.n)
        observation_space = gymnasium.spaces.Discrete(observation_space.n + 1)

    buffers = []
    for index, rows in iter_episode_rows(episodes):
        observation_codes = (episodes.first_observations[index], *table.observations[rows])
        is_last_step = np.arange(len(rows)) == len(rows) - 1
        buffer = minari.data_collector.EpisodeBuffer(
            observations=stack_members(observation_space, [observation_members[code] for code in observation_codes]),
            actions=stack_members(action_space, [action_members[code] for code in table.actions[rows]]),
            rewards=table.rewards[rows],
            terminations=is_last_step & episodes.terminated[index],
            truncations=is_last_step & ~episodes.terminated[index],
        )
        buffers.append(buffer)
    metadata = {**details, "observation_space": observation_space, "action_space": action_space}
    return _create_dataset(minari, dataset_id, buffers, metadata)


def _get_space(name: str, details: Mapping[str, Any], env: Any) -> Any:
    """Return the space passed as the keyword `name`, or else that of `env`, or None."""
    return getattr(env, name, None) if details.get(name) is None else details[name]


def _create_dataset(minari: Any, dataset_id: str, buffers: list[Any], metadata: Mapping[str, Any]) -> Any:
    if not isinstance(dataset_id, str) or not re.fullmatch(DATASET_ID_PATTERN, dataset_id):
        raise InputError(f"dataset_id must be a name and a version, such as 'maze/random-v0'; got {dataset_id!r}")
    directory = Path(minari.storage.get_dataset_path(dataset_id))
    if directory.exists():
        raise InputError(f"the Minari dataset {dataset_id!r} already exists")
    try:
        return minari.create_dataset_from_buffers(dataset_id, buffers, **metadata)
    except (AssertionError, TypeError, ValueError) as error:
        shutil.rmtree(directory, ignore_errors=True)  # a partially written dataset would block its ID
        raise InputError(f"Minari rejected the dataset {dataset_id!r} or its keyword arguments: {error!r}") from error


def _map_labels_to_members(name: str, alphabet: Alphabet, indexing: LabelIndexing, space: Any) -> tuple[Any, list[Any]]:
    """Return `space`, or a new `Discrete` if it is None, and the member that represents each label of `alphabet`."""
    from gymnasium.spaces import Discrete

    from markovrep.integrations.gymnasium.space_members import find_member

    if space is None:
        indices, size = compute_label_indices(name, alphabet, indexing)
        return Discrete(size), indices.tolist()
    labels: Sequence[Label] = alphabet.labels
    if isinstance(indexing, Iterable):
        indices, size = compute_label_indices(name, alphabet, indexing)
        enumeration = enumerate_space(space)
        if enumeration is None or enumeration.size < size:
            raise InputError(
                f"{name}= lists {size:,} labels, which requires a discrete space of at least that size; got {space}"
            )
        ordered_members = list(islice(enumeration.iter_members(), size))
        labels = [to_builtin_label(ordered_members[index]) for index in indices]
    elif indexing is not None and name == "observations" and find_member(space, LOST) is None:
        labels = [checks.check_integer(name, indexing) - 1 if label == LOST else label for label in labels]
    members = [find_member(space, label) for label in labels]
    for label, member in zip(labels, members, strict=True):
        if member is None:
            raise InputError(
                f"label {label!r} is not a member of {space}. Pass the env= in which the log was collected, or "
                f"{name}= with all labels in the order of the space's members"
            )
    return space, members
