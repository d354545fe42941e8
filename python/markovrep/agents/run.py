"""The results of training: greedy policies, learning curves and evaluation rollouts."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, overload

import numpy as np

from markovrep import _core
from markovrep.agents.curves import MEASURES, Curve
from markovrep.agents.environments import GymnasiumEnvironment, TabularEnvironment, TrainingEnvironment
from markovrep.agents.protocol import Learner
from markovrep.agents.training_config import TrainingConfig
from markovrep.errors import InputError
from markovrep.planning import Evaluation, evaluate
from markovrep.planning.mdp.total_reward import DivergentReturnError
from markovrep.processes import MDP, Policy, Schedule
from markovrep.processes.policies.schedule import UNBOUNDED_STEP
from markovrep.support import checks
from markovrep.support.arrays import Codes, Floats, divide_or_default, freeze_arrays

# The sums that the core records for each checkpoint interval, in its order.
CHECKPOINT_FIELDS = ("steps", "reward", "episodes", "length", "return", "shaped-return", "terminated")
MAX_STEPS_WITHOUT_TIME_LIMIT = 100_000


class Trial(NamedTuple):
    """The statistics of the evaluation episodes of `Run.play`.

    Attributes:
        mean_return: The mean undiscounted return.
        mean_length: The mean number of steps.
        terminated: The fraction of episodes that terminated, as opposed to being truncated.
    """

    mean_return: float
    mean_length: float
    terminated: float


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """The result of training with one seed.

    Attributes:
        seed: The seed.
        environment: The MDP, RDP or Gymnasium environment, as adapted for training.
        config: The budget, checkpoint interval, time limit and discount.
        checkpoint_sums: The sums of steps, rewards and episode statistics in each checkpoint interval, flattened.
        checkpoint_choices: The greedy choices, of shape (checkpoints, states). Empty for a Python learner in a
            Gymnasium environment.
        q: A built-in agent's action values, of shape (states, actions), with `-inf` for unavailable actions.
            None for a Python learner.
        learner: The Python learner, if any. Under reward shaping it is the passive one, trained on unshaped rewards.
        guide: Under reward shaping, the Python learner that selected the actions and was trained on shaped rewards.
        time_offset: The time that `train_levels` spent on coarser levels. It is added to the times of each curve.
    """

    seed: int
    environment: TrainingEnvironment
    config: TrainingConfig
    checkpoint_sums: Floats
    checkpoint_choices: Codes
    q: Floats | None
    learner: Learner | None = None
    guide: Learner | None = None
    time_offset: int = 0

    def __post_init__(self) -> None:
        freeze_arrays(self)

    @property
    def choices(self) -> Codes:
        """The index of the greedy action or option in each observed state. Ties are broken by the lowest index."""
        if len(self.checkpoint_choices):
            final_choices: Codes = self.checkpoint_choices[-1]
            return final_choices
        assert isinstance(self.environment, GymnasiumEnvironment)
        observations = self.environment.require_state_enumeration().iter_members()
        return np.array(list(map(self._select_greedy_action, observations)), np.int32)

    @cached_property
    def policy(self) -> Codes | Floats | Policy:
        """The greedy policy, in a form that `evaluate` accepts.

        It is an action index per state; (states, actions) probabilities with options; or a `Policy` for an RDP.
        """
        if isinstance(self.environment, TabularEnvironment) and self.environment.rdp is not None:
            return Policy(self.environment.rdp.automaton, Schedule.from_stationary_actions(self.choices))
        return self._build_policy_table(self.choices)

    @property
    def value(self) -> float:
        """The exact value of `policy` under the initial distribution, with no time limit. Requires an MDP or an RDP."""
        return self.evaluation.value

    @cached_property
    def evaluation(self) -> Evaluation:
        """The exact evaluation of `policy` at the training discount. Requires an MDP or an RDP."""
        return self._evaluate_choices(self.choices)

    def action(self, observation: Any) -> Any:
        """Select the greedy action.

        Args:
            observation: An observation of the Gymnasium environment, or a state of the MDP.

        Returns:
            A member of the environment's action space, or the name of the MDP's action.

        Raises:
            InputError: If the run used options or an RDP, or `observation` is not a valid state.
        """
        environment = self.environment
        if isinstance(environment, GymnasiumEnvironment):
            return environment.actions[self._select_greedy_action(observation)]
        if environment.options is not None or environment.rdp is not None:
            raise InputError("run.action is not available for a run with options or on an RDP; use run.policy")
        state = environment.mdp.names.get_state_index(observation, environment.mdp.n_states)
        return environment.mdp.names.get_action_name(state, self.choices[state])

    def value_of(self, observation: Any) -> float:
        """Get the value of one state.

        Args:
            observation: An observation of the Gymnasium environment, or a state of the model. For an RDP with a
                horizon it is a state of `rdp.unroll()`.

        Returns:
            The exact value of the greedy policy in an MDP or an RDP, and the learner's estimate in an environment.

        Raises:
            InputError: If `observation` is not a valid state, or if a Python learner in an environment has no `value`
                method.
        """
        if isinstance(self.environment, TabularEnvironment):
            mdp = self.environment.mdp
            values = self.evaluation.values
            assert values is not None
            return float(values[mdp.names.get_state_index(observation, mdp.n_states)])
        if self.q is not None:
            return float(self.q[self.environment.get_state_index(observation)].max())
        if not hasattr(self.learner, "value"):
            raise InputError(f"run.value_of requires a method value(state), which {type(self.learner).__name__} lacks")
        return float(self.learner.value(observation))  # type: ignore[union-attr]

    def play(self, episodes: int = 100, *, seed: int = 0, time_limit: int | None = None) -> Trial:
        """Run evaluation episodes with the greedy policy, without learning.

        Args:
            episodes: The number of episodes.
            seed: The seed of the environment.
            time_limit: The number of steps after which an episode is truncated. Defaults to that of training.

        Returns:
            The mean return, the mean length and the fraction of episodes that terminated.

        Raises:
            InputError: If there is no time limit, and either the process is a model without a horizon or an episode
                exceeds 100,000 steps.
        """
        environment = self.environment
        if time_limit is None and self.config.time_limit != UNBOUNDED_STEP:
            time_limit = self.config.time_limit
        config = TrainingConfig.from_arguments(
            environment, episodes=episodes, every=episodes, discount=self.config.discount, time_limit=time_limit
        )
        is_gymnasium = isinstance(environment, GymnasiumEnvironment)
        actor = _GreedyActor(
            self._select_greedy_action if is_gymnasium else self.choices.tolist().__getitem__,
            max_episode_steps=MAX_STEPS_WITHOUT_TIME_LIMIT if time_limit is None else UNBOUNDED_STEP,
        )
        checkpoint_sums, _, _ = _core.train_python_learner(
            actor, None, environment, config, environment.action_mask, checks.check_seed(seed), None, None
        )
        sums = dict(zip(CHECKPOINT_FIELDS, checkpoint_sums.tolist(), strict=True))
        return Trial(*(sums[name] / episodes for name in ("return", "length", "terminated")))

    def curve(self, measure: str | None = None) -> Curve:
        """Compute a learning curve.

        Args:
            measure: "value" is the exact value of the greedy policy, and "reward" the cumulative reward. "return"
                (undiscounted), "shaped-return" (discounted), "length" and "terminated" are means over the training
                episodes that finished since the previous checkpoint. Defaults to "value" where that is defined, and
                otherwise to "return".

        Returns:
            The measure at each checkpoint.

        Raises:
            InputError: If `measure` is unknown, is "shaped-return" in a run without a potential, or is "value" in a
                Gymnasium environment or with options that have no blocks.
        """
        if measure is None:
            measure = "value" if self._has_exact_value() else "return"
        checks.check_choice("measure", measure, MEASURES)
        if measure == "shaped-return" and not self.config.is_shaped:
            raise InputError("measure='shaped-return' requires a run that was trained with potential=")
        sums = self._get_checkpoint_columns()
        if measure == "value":
            samples = self._checkpoint_values
        elif measure == "reward":
            samples = sums["reward"].cumsum()
        else:
            samples = divide_or_default(sums[measure], sums["episodes"], np.nan)
        return Curve(measure, self.config.unit, self.time_offset + self.config.checkpoints, samples[None])

    def __repr__(self) -> str:
        sums = self._get_checkpoint_columns()
        return f"Run(seed {self.seed}, {sums['steps'].sum():,.0f} steps, {sums['episodes'].sum():,.0f} episodes)"

    def _get_checkpoint_columns(self) -> dict[str, Floats]:
        return dict(zip(CHECKPOINT_FIELDS, self.checkpoint_sums.reshape(-1, len(CHECKPOINT_FIELDS)).T, strict=True))

    def _has_exact_value(self) -> bool:
        if not isinstance(self.environment, TabularEnvironment):
            return False
        return self.environment.options is None or self.environment.options.is_markov

    def _select_greedy_action(self, observation: Any) -> int:
        assert isinstance(self.environment, GymnasiumEnvironment)
        if self.learner is None:
            return int(self.checkpoint_choices[-1, self.environment.get_state_index(observation)])
        action = self.learner.best_action(observation)
        return checks.check_integer("the result of best_action", action, 0, len(self.environment.actions) - 1)

    def _build_policy_table(self, choices: Codes) -> Codes | Floats:
        options = self.environment.options if isinstance(self.environment, TabularEnvironment) else None
        return choices if options is None else options.build_ground_policy(choices)

    def _require_mdp(self) -> MDP:
        if not isinstance(self.environment, TabularEnvironment):
            raise InputError(
                "an exact value requires an MDP or an RDP; for a Gymnasium environment, use run.play() or "
                "run.curve('return')"
            )
        return self.environment.mdp

    def _evaluate_choices(self, choices: Codes) -> Evaluation:
        return evaluate(self._require_mdp(), self._build_policy_table(choices), discount=self.config.discount)

    @cached_property
    def _checkpoint_values(self) -> Floats:
        """The exact value at each checkpoint. A policy is evaluated again only if it has changed."""
        self._require_mdp()
        has_changed = np.append(True, (self.checkpoint_choices[1:] != self.checkpoint_choices[:-1]).any(1))
        distinct_values = np.array([self._compute_value(choices) for choices in self.checkpoint_choices[has_changed]])
        values: Floats = distinct_values[has_changed.cumsum() - 1]
        return values

    def _compute_value(self, choices: Codes) -> float:
        try:
            return self._evaluate_choices(choices).value
        except DivergentReturnError:  # at discount 1, the return of an early policy may diverge
            return np.nan


class Runs(Sequence[Run]):
    """A sequence of runs with one configuration and different seeds.

    Args:
        runs: One or more runs with equal `config`.

    Raises:
        InputError: If `runs` is empty, or the configurations differ.
    """

    def __init__(self, runs: Iterable[Run]) -> None:
        self._runs = tuple(runs)
        if not self._runs or any(run.config != self._runs[0].config for run in self._runs):
            raise InputError(
                "runs must be one or more runs with the same budget, checkpoints, time limit, discount and shaping mode"
            )

    @overload
    def __getitem__(self, index: int) -> Run: ...
    @overload
    def __getitem__(self, index: slice) -> Runs: ...
    def __getitem__(self, index: int | slice) -> Run | Runs:
        return Runs(self._runs[index]) if isinstance(index, slice) else self._runs[index]

    def __len__(self) -> int:
        return len(self._runs)

    def curve(self, measure: str | None = None, *, confidence: float = 0.95) -> Curve:
        """Compute a learning curve over all seeds.

        Args:
            measure: As in `Run.curve`.
            confidence: The confidence level of the interval for the mean, in (0, 1).

        Returns:
            A curve with one row of samples per run.

        Raises:
            InputError: If `measure` is not available for these runs, or `confidence` is out of range.
        """
        return Curve.concatenate_seeds([run.curve(measure) for run in self], confidence)

    def __repr__(self) -> str:
        return f"Runs({len(self):,} seeds, {self[0].config.budget:,} {self[0].config.unit} each)"


class _GreedyActor:
    """A `Learner` that follows a fixed policy, under a budget of episodes."""

    def __init__(self, select_action: Callable[[Any], int], max_episode_steps: int) -> None:
        self.best_action = select_action
        self._max_episode_steps = max_episode_steps
        self._episode_index = 0
        self._step_count = 0

    def act(self, state: Any, time: int) -> int:
        if time != self._episode_index:
            self._episode_index = time
            self._step_count = 0
        self._step_count += 1
        if self._step_count > self._max_episode_steps:
            raise InputError(f"an episode did not end within {self._max_episode_steps:,} steps; pass time_limit=")
        return self.best_action(state)

    def update(self, *transition: Any) -> None:
        """Ignore the transition."""
