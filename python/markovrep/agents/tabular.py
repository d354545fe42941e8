"""The built-in tabular agents. Each holds only hyperparameters: `train` returns the learned values in a `Run`."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from markovrep import _core
from markovrep.agents.environments import TrainingEnvironment
from markovrep.agents.rates import PerVisit, Rate, to_core_rate
from markovrep.agents.training_config import TrainingConfig
from markovrep.errors import InputError
from markovrep.support import checks
from markovrep.support.arrays import Floats


@dataclass(frozen=True)
class EpsilonGreedy:
    """The base of the temporal-difference agents, which explore ε-greedily."""

    alpha: Rate | PerVisit = 0.1
    epsilon: Rate = 0.1
    initial: float | None = None

    core_algorithm: ClassVar[str]  # selects the learner in `_core.train_tabular_learners`

    def __post_init__(self) -> None:
        for name in ("alpha", "epsilon"):
            to_core_rate(name, getattr(self, name), budget=1)
        _check_initial_value(self.initial)

    def build_core_settings(
        self, environment: TrainingEnvironment, config: TrainingConfig, potential: Floats | None = None
    ) -> _core.TemporalDifferenceConfig:
        """Resolve the defaults and the schedules for one run.

        Shaping is equivalent to adding the potential to the initial values. Where that sum is below the value of
        remaining in a state, the greedy policy would remain there. So the default initial value is raised until the sum
        reaches a lower bound on the optimal values.

        Args:
            environment: The training environment.
            config: The budget and the discount.
            potential: The potential of each state, if the settings are for the learner that receives shaped rewards.

        Returns:
            The hyperparameters in the core's form.
        """
        initial = self.initial
        if initial is None and potential is not None:
            initial = max(0, environment.compute_value_lower_bound(config.discount) - potential.min())
        alpha = to_core_rate("alpha", self.alpha, config.budget)
        epsilon = to_core_rate("epsilon", self.epsilon, config.budget)
        return _core.TemporalDifferenceConfig(alpha, epsilon, 0 if initial is None else initial)

    def to_passive_learner(self) -> Self:
        """Return a copy with `initial` at most 0, since a learner that never acts cannot correct optimistic values."""
        return replace(self, initial=min(self.initial or 0, 0))


class QLearning(EpsilonGreedy):
    """Q-learning with ε-greedy exploration. Ties between greedy actions are broken at random.

    Each step moves Q(s, a) a fraction `alpha` of the way to the reward plus the discounted maximum next value.

    Attributes:
        alpha: The step size: a constant in [0, 1], `Linear`, `Exponential` or `PerVisit`.
        epsilon: The probability of a uniformly random action: a constant in [0, 1], `Linear` or `Exponential`.
        initial: The initial action value. Defaults to 0, or higher for a shaped learner with a negative potential.
    """

    core_algorithm = "QLearning"


class DoubleQ(EpsilonGreedy):
    """Double Q-learning: one table selects the next action and the other evaluates it.

    It acts ε-greedily on the mean of the two tables.

    Attributes:
        alpha: The step size: a constant in [0, 1], `Linear`, `Exponential` or `PerVisit`.
        epsilon: The probability of a uniformly random action: a constant in [0, 1], `Linear` or `Exponential`.
        initial: The initial action value. Defaults to 0, or higher for a shaped learner with a negative potential.
    """

    core_algorithm = "DoubleQ"


class Sarsa(EpsilonGreedy):
    """SARSA with ε-greedy exploration: the target uses the value of the next action taken.

    It is on-policy, so it does not support reward shaping.

    Attributes:
        alpha: The step size: a constant in [0, 1], `Linear`, `Exponential` or `PerVisit`.
        epsilon: The probability of a uniformly random action: a constant in [0, 1], `Linear` or `Exponential`.
        initial: The initial action value. Defaults to 0.
    """

    core_algorithm = "Sarsa"


@dataclass(frozen=True)
class OptimisticLearner:
    """The base of the agents that explore by optimistic initialization."""

    samples: int = 15
    margin: float | None = None
    initial: float | None = None

    core_algorithm: ClassVar[str]  # selects the learner in `_core.train_tabular_learners`
    _default_relative_margin: ClassVar[float]  # as a fraction of (1 - discount) * abs(initial)

    def __post_init__(self) -> None:
        checks.check_integer("samples", self.samples, 1, 2**31 - 1)
        if self.margin is not None:
            checks.check_range("margin", self.margin)
        _check_initial_value(self.initial)

    def build_core_settings(
        self, environment: TrainingEnvironment, config: TrainingConfig, potential: Floats | None = None
    ) -> _core.OptimisticConfig:
        """Resolve the defaults for one run.

        Shaping subtracts the potential from the values, so a negative potential raises the initial value to keep it
        optimistic.

        Args:
            environment: The training environment.
            config: The budget and the discount.
            potential: The potential of each state, if the settings are for the learner that receives shaped rewards.

        Returns:
            The hyperparameters in the core's form.

        Raises:
            InputError: If the discount is 1, or `initial` is None in a Gymnasium environment.
        """
        agent_name = type(self).__name__
        discount = config.discount
        if discount == 1:
            raise InputError(f"{agent_name} requires a discount below 1; got discount=1")
        initial = environment.compute_value_upper_bound(discount) if self.initial is None else self.initial
        if initial is None:
            raise InputError(f"{agent_name} requires initial= in a Gymnasium environment: an upper bound on the return")
        margin = self.margin or self._default_relative_margin * (1 - discount) * (abs(initial) or 1)
        min_potential = 0 if potential is None else potential.min(initial=0)
        return _core.OptimisticConfig(self.samples, margin, initial - min_potential)

    def to_passive_learner(self) -> Self:
        """Return this agent unchanged, since its update rule requires optimistic initial values."""
        return self


class DelayedQ(OptimisticLearner):
    """Delayed Q-learning (Strehl et al., 2006). It requires a discount below 1.

    It sets Q(s, a) to the mean of `samples` targets plus `margin`, if that lowers Q(s, a) by at least `margin`.

    Attributes:
        samples: The number of targets in one attempted update: m in the paper.
        margin: The bonus and the minimum decrease: ε₁ in the paper. Defaults to 1% of `(1 - discount) * abs(initial)`.
        initial: The initial action value, at least every optimal value. In a model it defaults to an upper bound on the
            return. In a Gymnasium environment it is required.
    """

    core_algorithm = "DelayedQ"
    _default_relative_margin = 0.01


class RMax(OptimisticLearner):
    """R-MAX: planning in the empirical model of each state-action pair's first `samples` outcomes.

    It requires a discount below 1. After the first five million backups it performs 16 per step on average, so in a
    large model the values may lag behind the empirical model.

    Attributes:
        samples: The number of outcomes after which a pair is known.
        margin: Planning stops once no value changes by this much. Defaults to 0.01% of `(1 - discount) * abs(initial)`.
        initial: The value of an unknown pair, at least every optimal value. In a model it defaults to an upper bound on
            the return. In a Gymnasium environment it is required.
    """

    core_algorithm = "RMax"
    _default_relative_margin = 1e-4


def _check_initial_value(initial: float | None) -> None:
    if initial is not None:
        checks.check_range("initial", initial, -math.inf)


TabularAgent = QLearning | DoubleQ | Sarsa | DelayedQ | RMax
TABULAR_AGENT_TYPES = (QLearning, DoubleQ, Sarsa, DelayedQ, RMax)
