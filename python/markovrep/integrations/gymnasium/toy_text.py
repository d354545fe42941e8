"""Conversion of the transition table of a Gymnasium toy-text environment to an MDP."""

from typing import Any

import numpy as np

from markovrep.errors import InputError
from markovrep.processes import MDP
from markovrep.processes.mdp.construction import build_mdp_from_outcomes, parse_initial_distribution
from markovrep.processes.mdp.name_table import NameTable
from markovrep.symbols import Alphabet

# These wrappers change no transition, reward or initial state. A time limit is not part of the MDP.
NEUTRAL_WRAPPERS = (
    "Autoreset",
    "HumanRendering",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
)


def read_toy_text_mdp(env: Any) -> MDP:
    """Implement `MDP.from_gymnasium`."""
    base_env = getattr(env, "unwrapped", env)
    env_name = type(base_env).__name__
    if not hasattr(base_env, "P") or not hasattr(base_env, "initial_state_distrib"):
        raise InputError(f"{env_name} has no transition table: the attributes P and initial_state_distrib are required")
    if getattr(base_env, "fickle_passenger", False):
        raise InputError("fickle_passenger=True is not supported, because Taxi's transition table does not include it")
    _validate_wrappers(env, base_env)
    _validate_subclass(base_env)
    try:
        states = _get_member_range(base_env.observation_space)
        actions = _get_member_range(base_env.action_space)
        outcome_lists = [base_env.P[state][action] for state in states for action in actions]
        table = np.array([outcome for outcomes in outcome_lists for outcome in outcomes], np.float64)
        probabilities, targets, rewards, terminated = table.T
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{env_name} must have Discrete spaces, and lists of (probability, next state, reward, terminated) in P: "
            f"{error!r}"
        ) from None
    if not np.isin(targets, states).all():
        invalid_state = np.setdiff1d(targets, states)[0]
        raise InputError(f"{env_name}.P has the next state {invalid_state:g}, which is outside the observation space")
    names = NameTable(_build_labels(states), _build_labels(actions))
    outcome_counts = np.array([len(outcomes) for outcomes in outcome_lists]).reshape(len(states), len(actions))
    next_states = targets.astype(np.int64) - states.start
    initial = parse_initial_distribution(np.asarray(base_env.initial_state_distrib), names, len(states))
    return build_mdp_from_outcomes(outcome_counts, probabilities, next_states, rewards, initial, names, terminated != 0)


def _get_member_range(space: Any) -> range:
    return range(int(space.start), int(space.start) + int(space.n))


def _build_labels(members: range) -> Alphabet | None:
    """Return `members` as labels, or None if they equal their indices."""
    return Alphabet(tuple(members)) if members.start else None


def _validate_wrappers(env: Any, base_env: Any) -> None:
    while env is not base_env:
        from gymnasium import Wrapper, wrappers

        neutral_types = (Wrapper, *(getattr(wrappers, name) for name in NEUTRAL_WRAPPERS))
        if not any(_has_same_dynamics(env, neutral_type) for neutral_type in neutral_types):
            raise InputError(
                f"the wrapper {type(env).__name__} may change rewards, observations or actions, and the transition "
                "table does not include it. Pass env.unwrapped to ignore it; to change rewards, use mdp.with_rewards()"
            )
        env = env.env


def _validate_subclass(base_env: Any) -> None:
    """Raise if a subclass of a toy-text environment overrides `step` or `reset`, which need not follow the table."""
    for base_type in type(base_env).__mro__:
        if base_type.__module__.startswith("gymnasium.envs.toy_text.") and not _has_same_dynamics(base_env, base_type):
            raise InputError(
                f"{type(base_env).__name__} overrides step() or reset(), so its dynamics may differ from the "
                f"transition table. Modify P and initial_state_distrib of a {base_type.__name__}, or use MDP.explore"
            )


def _has_same_dynamics(env: Any, env_type: Any) -> bool:
    return type(env).step is env_type.step and type(env).reset is env_type.reset
