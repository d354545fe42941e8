"""Mapping between an environment's observations and actions, and the labels in logs and policies."""

from collections.abc import Iterable
from typing import Any

from markovrep.agents.environments import list_space_actions
from markovrep.automata import Automaton
from markovrep.errors import InputError
from markovrep.symbols import Alphabet, Label, to_builtin_label
from markovrep.symbols.fields import find_field_names


class EnvLabelMapper:
    """A mapping between members of an environment's spaces and labels.

    The labels of a `HiddenEnv` are those of its process. In other environments they are the members as builtin values.
    """

    def __init__(self, env: Any) -> None:
        is_vector = hasattr(env, "num_envs")
        observation_space = env.single_observation_space if is_vector else env.observation_space
        self.action_space = env.single_action_space if is_vector else env.action_space
        self.actions = list_space_actions(self.action_space)
        self._observation_labels, process_actions = find_process_labels(env, observation_space, self.action_space)
        builtin_actions = tuple(map(to_builtin_label, self.actions))
        self._action_labels = builtin_actions if process_actions is None else process_actions.labels
        self._action_alphabet = Alphabet(self._action_labels, columns=find_field_names(self._action_labels))
        self._label_by_action = dict(zip(builtin_actions, self._action_labels, strict=True))

    def get_observation_label(self, observation: Any) -> Label:
        if self._observation_labels is None:
            return to_builtin_label(observation)
        return self._observation_labels[observation]

    def get_action_label(self, action: Any) -> Label:
        builtin_action = to_builtin_label(action)
        if builtin_action not in self._label_by_action:
            raise InputError(f"action {action!r} is not in the action space {self.action_space}")
        return self._label_by_action[builtin_action]

    def get_env_action(self, label: Any) -> Any:
        index = self._action_alphabet.match_label(label)
        if index < 0:
            raise InputError(
                f"the policy's action {label!r} is not an action of the environment, whose first labels are "
                f"{self._action_labels[:8]}"
            )
        return self.actions[index]


def find_process_labels(env: Any, observation_space: Any, action_space: Any) -> tuple[Alphabet | None, Alphabet | None]:
    """Return the observation and action labels of a `HiddenEnv`, each only if no wrapper has changed its space."""
    base_env = getattr(env, "unwrapped", env)
    if hasattr(base_env, "num_envs"):
        # Reading a missing attribute would shut down the workers of an asynchronous environment.
        has_process = base_env.call("has_wrapper_attr", "hidden_process") if hasattr(base_env, "call") else ()
        if not any(has_process):
            return None, None
        processes = base_env.get_attr("hidden_process") if all(has_process) else []
    elif hasattr(base_env, "hidden_process"):
        processes = [base_env.hidden_process]
    else:
        return None, None
    if len({(process.observations.labels, process.actions.labels) for process in processes}) != 1:
        raise InputError(
            "the sub-environments have different observation or action labels; call collect on each separately"
        )
    from gymnasium.spaces import Discrete

    observations = processes[0].observations
    actions = processes[0].actions
    return (
        observations if observation_space == Discrete(len(observations)) else None,
        actions if action_space == Discrete(len(actions)) else None,
    )


def require_known_observation(automaton: Automaton, observations: Iterable[Label]) -> None:
    """Raise if none of `observations` is in the automaton's alphabet, since it would run on them without an error."""
    labels = list(observations)
    if all(automaton.observations.match_label(label) < 0 for label in labels):
        raise InputError(
            "the automaton knows none of the environment's observations: expected labels such as "
            f"{automaton.observations[0]!r}, got {labels[0]!r}. Apply the wrappers under which its log was collected"
        )
