"""Collection of episodes from single and vector Gymnasium environments."""

import reprlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from markovrep.agents.environments import is_environment
from markovrep.agents.run import MAX_STEPS_WITHOUT_TIME_LIMIT
from markovrep.episodes import Episodes
from markovrep.errors import InputError
from markovrep.integrations.gymnasium.action_masks import ActionSampler, get_action_mask
from markovrep.integrations.gymnasium.env_results import read_reward
from markovrep.integrations.gymnasium.labels import EnvLabelMapper, require_known_observation
from markovrep.processes import HistoryPolicy, Policy
from markovrep.support import checks

LEGACY_GYM_HINT = "If it implements the legacy Gym API, convert it with Shimmy"


class EnvEvent(NamedTuple):
    """The result of a step in one sub-environment or, if `reward` is None, of a reset."""

    env_index: int
    observation: Any
    action_mask: Any
    reward: float | None = None
    terminated: bool = False
    is_done: bool = False  # terminated or truncated


def collect(
    env: Any,
    n_episodes: int,
    policy: HistoryPolicy | Callable[[Any], Any] | None = None,
    *,
    seed: int = 0,
    time_limit: int | None = None,
    bins: int | None = None,
) -> Episodes:
    """Collect episodes from a Gymnasium environment.

    Args:
        env: A single or vector environment with discrete actions. Episode `i` comes from sub-environment
            `i % num_envs`, so that the sample is not biased toward short episodes.
        n_episodes: The number of episodes.
        policy: A policy such as `result.policy`, or a function from an observation to a member of the action space.
            By default actions are uniform over those that `info["action_mask"]` allows, or over all without a mask.
        seed: The seed of the first reset and of the uniform policy.
        time_limit: The number of steps after which an episode is truncated. Not supported for a vector environment:
            set `max_episode_steps` on its sub-environments.
        bins: The number of bins for continuous observations, as in `Episodes.from_arrays`. By default a learned
            `policy` applies its own bins.

    Returns:
        The episodes, each with its final observation and termination flag.

    Raises:
        InputError: If `env` does not follow the Gymnasium API, `policy` returns an invalid action, none of the
            observations is in a learned policy's alphabet, or an episode exceeds 100,000 steps without `time_limit`.

    Examples:
        >>> import gymnasium
        >>> import markovrep as mr
        >>> episodes = mr.collect(gymnasium.make("CliffWalking-v1"), 3, time_limit=5)
        >>> episodes.lengths.tolist()
        [5, 5, 5]
    """
    is_vector = hasattr(env, "num_envs")
    if not is_environment(env) or (is_vector and not _is_gymnasium_vector_env(env)):
        raise InputError(f"env must be a Gymnasium environment; got {type(env).__name__} from {type(env).__module__}")
    history_policy = policy if isinstance(policy, HistoryPolicy) else None  # this check is too slow for the step loop
    policy_function = policy if callable(policy) else None
    if policy is not None and history_policy is None and policy_function is None:
        raise InputError(f"policy must be a policy such as result.policy, or a function; got {type(policy).__name__}")
    n_episodes = checks.check_integer("n_episodes", n_episodes)
    seed = checks.check_seed(seed)
    label_mapper = EnvLabelMapper(env)
    sampler = ActionSampler(label_mapper.action_space, label_mapper.actions, seed)
    if time_limit is not None:
        time_limit = checks.check_integer("time_limit", time_limit)
        if is_vector:
            raise InputError(
                "time_limit= is not supported for a vector environment; set max_episode_steps= on its sub-environments"
            )

    n_envs = env.num_envs if is_vector else 1
    actions = [label_mapper.actions[0]] * n_envs
    memories: dict[int, Any] = {}
    episode_indices = list(range(n_envs))  # of the episode in progress in each sub-environment
    episode_steps: list[list[tuple[Any, ...]]] = [[] for _ in range(n_episodes)]
    terminated = np.zeros(n_episodes, np.bool_)
    n_remaining = n_episodes
    events = _iter_vector_events(env, actions, seed) if is_vector else _iter_events(env, actions, seed, time_limit)
    for env_index, observation, action_mask, reward, is_terminated, is_done in events:
        episode_index = episode_indices[env_index]
        if episode_index >= n_episodes:
            if action_mask is not None and not is_done:  # this sub-environment keeps stepping until the others finish
                actions[env_index] = sampler.sample_action(action_mask)
            continue
        steps = episode_steps[episode_index]
        observation_label = label_mapper.get_observation_label(observation)
        action_label = label_mapper.get_action_label(actions[env_index])
        if isinstance(policy, Policy) and bins is None:
            observation_label = policy.automaton.observations.bin_label(observation_label)
        if reward is not None:
            steps[-1] += (action_label, reward)
        steps.append((observation_label,))
        if is_done:
            terminated[episode_index] = is_terminated
            episode_indices[env_index] += n_envs
            n_remaining -= 1
            if n_remaining == 0:
                break
        elif time_limit is None and len(steps) > MAX_STEPS_WITHOUT_TIME_LIMIT:
            raise InputError(f"an episode did not end within {MAX_STEPS_WITHOUT_TIME_LIMIT:,} steps; pass time_limit=")
        elif history_policy is not None:
            if reward is None:
                memory = history_policy.start(observation_label)
            else:
                memory = history_policy.update(memories[env_index], action_label, observation_label, reward)
            memories[env_index] = memory
            actions[env_index] = label_mapper.get_env_action(history_policy.action(memory))
        else:
            action = sampler.sample_action(action_mask) if policy_function is None else policy_function(observation)
            label_mapper.get_action_label(action)  # raises for an invalid action before the environment receives it
            actions[env_index] = action
    if isinstance(policy, Policy):
        require_known_observation(policy.automaton, {step[0] for steps in episode_steps for step in steps})
    return Episodes.from_steps(episode_steps, terminated, bins=bins)


def _is_gymnasium_vector_env(env: Any) -> bool:
    """Return False for the vector environments of legacy Gym and Stable-Baselines3, whose autoreset rules differ."""
    from gymnasium import Space

    return isinstance(getattr(env, "single_action_space", None), Space)


def _reset_env(env: Any, seed: int | None) -> Any:
    try:
        result = env.reset(seed=seed)
    except TypeError as error:
        if "keyword argument 'seed'" not in str(error):
            raise
        raise InputError(f"env.reset() must accept seed=. {LEGACY_GYM_HINT}") from None
    return _check_result_fields(result, "reset", ("observation", "info"))


def _check_result_fields(result: Any, method_name: str, field_names: tuple[str, ...]) -> Any:
    if not isinstance(result, tuple | list) or len(result) != len(field_names):
        raise InputError(
            f"env.{method_name}() must return ({', '.join(field_names)}); got {reprlib.repr(result)}. {LEGACY_GYM_HINT}"
        )
    return result


def _iter_events(env: Any, actions: list[Any], seed: int | None, time_limit: int | None) -> Iterator[EnvEvent]:
    """Run a single environment indefinitely. The caller writes the next action to `actions[0]` after each event."""
    while True:
        observation, info = _reset_env(env, seed)
        yield EnvEvent(0, observation, get_action_mask(info))
        seed = None
        step_count = 0
        is_done = False
        while not is_done:
            observation, reward, terminated, truncated, info = _check_result_fields(
                env.step(actions[0]), "step", ("observation", "reward", "terminated", "truncated", "info")
            )
            step_count += 1
            is_done = bool(step_count == time_limit or terminated or truncated)
            yield EnvEvent(0, observation, get_action_mask(info), read_reward(reward), bool(terminated), is_done)


def _iter_vector_events(env: Any, actions: list[Any], seed: int) -> Iterator[EnvEvent]:
    """Run a vector environment indefinitely, in any autoreset mode. The caller updates `actions` after each event."""
    from gymnasium.vector import AutoresetMode, utils

    from markovrep.integrations.gymnasium.space_members import stack_members

    def split_batch(batch: Any) -> list[Any]:
        return list(utils.iterate(env.observation_space, batch))

    mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
    action_space = env.single_action_space
    batch, info = env.reset(seed=seed)
    for env_index, observation in enumerate(split_batch(batch)):
        yield EnvEvent(env_index, observation, get_action_mask(info, env_index))
    is_done = np.zeros(env.num_envs, np.bool_)
    while True:
        batch, rewards, terminated, truncated, info = env.step(stack_members(action_space, actions))
        is_reset_instead_of_step = is_done & (mode == AutoresetMode.NEXT_STEP)
        is_done = terminated | truncated
        for env_index, observation in enumerate(split_batch(batch)):
            is_reset_after_step = is_done[env_index] and mode == AutoresetMode.SAME_STEP
            action_mask = get_action_mask(info, env_index)
            if not is_reset_instead_of_step[env_index]:
                yield EnvEvent(
                    env_index,
                    _get_final_observation(info, env_index) if is_reset_after_step else observation,
                    action_mask,
                    reward=read_reward(rewards[env_index]),
                    terminated=bool(terminated[env_index]),
                    is_done=bool(is_done[env_index]),
                )
            if is_reset_instead_of_step[env_index] or is_reset_after_step:
                yield EnvEvent(env_index, observation, action_mask)
        if mode == AutoresetMode.DISABLED and is_done.any():
            batch, info = env.reset(options={"reset_mask": is_done})
            initial_observations = split_batch(batch)
            for env_index in np.flatnonzero(is_done).tolist():
                yield EnvEvent(env_index, initial_observations[env_index], get_action_mask(info, env_index))


def _get_final_observation(info: Any, env_index: int) -> Any:
    # Under the wrapper DictInfoToList, info is a list with one dict per sub-environment.
    return info[env_index]["final_obs"] if isinstance(info, list) else info["final_obs"][env_index]
