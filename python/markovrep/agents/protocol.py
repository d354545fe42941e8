"""The interface of a learner that is implemented in Python."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, runtime_checkable

from markovrep.agents.rates import Rate, to_core_rate
from markovrep.support.arrays import Bools


@runtime_checkable
class Learner(Protocol):
    """The methods that `train` calls on a user-defined learner.

    A state is an index in an MDP or an RDP, and the observation in a Gymnasium environment. Actions are indices from 0.
    """

    def act(self, state: Any, time: int) -> int:
        """Select an action with the exploration policy.

        Args:
            state: The current state.
            time: The steps or episodes completed so far, in the unit of the budget.

        Returns:
            The index of an available action.
        """

    def update(self, state: Any, action: int, reward: float, next_state: Any, discount: float) -> None:
        """Learn from one transition, whose target is `reward + discount * value(next_state)`.

        Args:
            state: The state in which `action` was taken.
            action: The index of the action or option.
            reward: The reward, or an option's discounted sum of rewards.
            next_state: The resulting state.
            discount: The discount over the steps of this transition. It is 0 if the episode terminated.
        """

    def best_action(self, state: Any) -> int:
        """Select the greedy action.

        Args:
            state: The state.

        Returns:
            The index of the available action with the highest estimated value.
        """


@dataclass(frozen=True)
class Task:
    """The problem description that `train` passes to the constructor of a user-defined learner.

    Attributes:
        n_actions: The number of actions, or of options and actions together.
        available: The (states, actions) mask of available actions in an MDP or an RDP; otherwise None.
        observation_space: The observation space of a Gymnasium environment; otherwise None.
        discount: The discount factor.
        budget: The length of the run, in `unit`.
        seed: The seed for this learner's random numbers.
        watches: Whether the learner is passive: it is updated off-policy and `act` is never called. Under reward
            shaping this is the unshaped learner of Algorithm 3.1.
        unit: The unit of `budget` and of the `time` passed to `act`: "steps" or "episodes".
    """

    n_actions: int
    available: Bools | None
    observation_space: Any
    discount: float
    budget: int
    seed: int
    watches: bool = False
    unit: str = "steps"

    def schedule(self, rate: Rate) -> Callable[[int], float]:
        """Bind a rate schedule to this task's budget.

        Args:
            rate: A constant in [0, 1], `Linear` or `Exponential`.

        Returns:
            A function from the time to the rate at that time.

        Raises:
            InputError: If `rate` is none of those.
        """
        to_core_rate("rate", rate, self.budget)  # validates; the core's schedule is not kept, as it cannot be pickled
        return partial(_evaluate_rate, rate, self.budget)


def _evaluate_rate(rate: Rate, budget: int, time: int) -> float:
    return to_core_rate("rate", rate, budget).get_rate(time)


LearnerFactory = Callable[[Task], Learner]
