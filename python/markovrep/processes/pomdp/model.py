"""Partially observable Markov decision processes."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from markovrep.errors import InputError
from markovrep.processes.mdp.model import MDP
from markovrep.processes.policies.policy import HistoryPolicy
from markovrep.processes.pomdp.belief_rdp import BeliefRDP, build_belief_rdp
from markovrep.processes.pomdp.filtering import condition_beliefs, predict_beliefs, update_beliefs
from markovrep.processes.process import Process, check_horizon, resolve_horizon
from markovrep.processes.simulation import simulate_episodes
from markovrep.support import checks
from markovrep.support.arrays import Floats, freeze_arrays
from markovrep.symbols import Alphabet, Label

if TYPE_CHECKING:
    from markovrep.episodes import Episodes
    from markovrep.processes.covers import Cover


@dataclass(frozen=True, eq=False, repr=False)
class POMDP:
    """An immutable partially observable MDP with S hidden states, A actions and O observations.

    The policy receives an observation of each state reached, and does not observe rewards. Build one with
    `from_arrays`, `explore` or `read_pomdp`.

    Attributes:
        joint: The joint distribution of next state, observation and reward. Unless `observed_start` is true, its
            initial outcomes emit one extra observation, "start" or -1.
        sensor: The observation distribution for each action and resulting state, (A, S, O).
        discount: The default discount factor for planning, in [0, 1].
        horizon: The number of actions in an episode, or `None` for an infinite horizon.

    Examples:
        >>> import markovrep as mr
        >>> tiger = mr.domains.tiger()
        >>> tiger.update(tiger.initial, "listen", "hear-left").round(2).tolist()
        [0.85, 0.15]
    """

    joint: Process
    sensor: Floats
    discount: float | None = None
    horizon: int | None = None

    def __post_init__(self) -> None:
        freeze_arrays(self)
        check_horizon(self.horizon)
        if self.discount is not None:
            checks.check_unit_interval("discount", self.discount)

    @staticmethod
    def from_arrays(
        transitions: Any,
        sensor: ArrayLike,
        rewards: ArrayLike,
        initial: Any = None,
        *,
        reward_values: ArrayLike | None = None,
        observed_start: bool = False,
        discount: float | None = None,
        horizon: int | None = None,
        states: Iterable[Label] | None = None,
        actions: Iterable[Label] | None = None,
        observations: Iterable[Label] | None = None,
    ) -> POMDP:
        """Build a POMDP from arrays.

        Args:
            transitions: The transition probabilities, as an (A, S, S) array or A sparse matrices.
            sensor: The observation distribution in the state reached, (S, O) or (A, S, O).
            rewards: The reward for each action in the state before the transition, (S, A), with `-inf` for an
                unavailable action. With `reward_values`, the reward distributions (S, A, R).
            initial: A state, a dict from states to probabilities, or S probabilities. Defaults to uniform.
            reward_values: The support of the reward distributions, (R,).
            observed_start: Whether the initial state is observed too, as in the thesis. If so, `sensor` must be
                independent of the action.
            discount: The default discount factor for planning.
            horizon: The number of actions in an episode. Defaults to infinite.
            states: The state names, in order. Defaults to the indices.
            actions: The action names, likewise.
            observations: The observation names, likewise.

        Returns:
            The POMDP.

        Raises:
            InputError: If a shape, name or distribution is invalid.
            LimitError: If there are more than 50,000,000 joint outcomes.
        """
        from markovrep.processes.pomdp.construction import build_pomdp_from_arrays

        pomdp = build_pomdp_from_arrays(
            transitions,
            sensor,
            rewards,
            initial,
            reward_values=reward_values,
            observed_start=observed_start,
            states=states,
            actions=actions,
            observations=observations,
        )
        return replace(pomdp, discount=discount, horizon=horizon)

    @staticmethod
    def explore(
        start: Hashable | Mapping[Any, float],
        step: Callable[[Any, Any], Iterable[tuple[float, Hashable, float]]],
        observe: Callable[[Any], Label | Mapping[Any, float]],
        actions: Iterable[Label],
        *,
        discount: float | None = None,
        horizon: int | None = None,
        max_states: int = 2_000_000,
    ) -> POMDP:
        """Build a POMDP by breadth-first search over a successor function. The initial state is observed too.

        Args:
            start: A hashable state, or a dict from states to probabilities.
            step: `step(state, action)` returns tuples `(probability, next state, reward)`, or none if the action is
                unavailable. `END` is not allowed.
            observe: `observe(state)` returns an observation, or a dict from observations to probabilities.
            actions: The action labels.
            discount: The default discount factor for planning.
            horizon: The number of actions in an episode. Defaults to infinite, and does not limit the search.
            max_states: The maximum number of reachable states.

        Returns:
            The POMDP on the reachable states, indexed in order of discovery.

        Raises:
            InputError: If `start` or a result of `step` or `observe` is invalid.
            LimitError: If there are more than `max_states` states, or 50,000,000 sensor entries or joint outcomes.
        """
        from markovrep.processes.pomdp.construction import explore_pomdp

        return replace(explore_pomdp(start, step, observe, actions, max_states), discount=discount, horizon=horizon)

    @property
    def states(self) -> Alphabet:
        """The labels of the hidden states."""
        return self.joint.states

    @property
    def actions(self) -> Alphabet:
        """The action labels."""
        return self.joint.actions

    @property
    def observations(self) -> Alphabet:
        """The observation labels, excluding the extra initial observation."""
        return Alphabet(self.joint.observations.labels[: self.n_observations])

    @property
    def n_states(self) -> int:
        """The number of hidden states, S."""
        return self.joint.n_states

    @property
    def n_actions(self) -> int:
        """The number of actions, A."""
        return self.joint.n_actions

    @property
    def n_observations(self) -> int:
        """The number of observations, O."""
        return int(self.sensor.shape[2])

    @property
    def observed_start(self) -> bool:
        """Whether the initial state is observed through the sensor."""
        return len(self.joint.observations) == self.n_observations

    @property
    def initial(self) -> Floats:
        """The initial state distribution before any observation, (S,)."""
        return self.joint.initial

    def update(self, beliefs: ArrayLike, actions: Any, observations: Any) -> Floats:
        """Apply one step of the Bayes filter: an action, then an observation.

        Args:
            beliefs: Distributions over the hidden states, (S,) or (N, S).
            actions: One action, or a list or array with one per belief.
            observations: One observation, or a list or array with one per belief.

        Returns:
            The posteriors, in the shape of `beliefs`.

        Raises:
            InputError: If a belief or label is invalid, an action is unavailable, or an observation has probability 0.
        """
        return update_beliefs(self, beliefs, actions, observations)

    def predict(self, beliefs: ArrayLike, actions: Any) -> Floats:
        """Apply the prediction step of the Bayes filter.

        Args:
            beliefs: Distributions over the hidden states, (S,) or (N, S).
            actions: One action, or a list or array with one per belief.

        Returns:
            The priors: the distributions of the next state before it is observed, in the shape of `beliefs`.

        Raises:
            InputError: If a belief or label is invalid, or an action is unavailable.
        """
        return predict_beliefs(self, beliefs, actions)

    def condition(self, priors: ArrayLike, observations: Any, *, after: Any = None) -> Floats:
        """Apply the correction step of the Bayes filter.

        Args:
            priors: Distributions over the hidden states, (S,) or (N, S).
            observations: One observation, or a list or array with one per prior.
            after: The action or actions that led to `priors`. Required if the sensor depends on the action.

        Returns:
            The posteriors, in the shape of `priors`.

        Raises:
            InputError: If a prior or label is invalid, `after` is missing, or an observation has probability 0.
        """
        return condition_beliefs(self, priors, observations, after)

    def update_prior(self, priors: ArrayLike, observations: Any, actions: Any, *, after: Any = None) -> Floats:
        """Apply `condition`, then `predict`.

        Args:
            priors: Distributions over the hidden states, (S,) or (N, S).
            observations: As in `condition`.
            actions: The action or actions taken after `observations`, as in `predict`.
            after: As in `condition`.

        Returns:
            The next priors, in the shape of `priors`.

        Raises:
            InputError: As in `condition` and `predict`.
        """
        return self.predict(self.condition(priors, observations, after=after), actions)

    def simulate(
        self,
        n_episodes: int,
        policy: ArrayLike | HistoryPolicy | None = None,
        *,
        horizon: int | None = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> Episodes:
        """Sample episodes.

        Args:
            n_episodes: The number of episodes.
            policy: A policy with `start`, `action` and `update` methods, or one action distribution (A,). Defaults to
                uniform.
            horizon: The number of actions in an episode. Defaults to the POMDP's horizon, and must not exceed it.
            seed: The random seed. The result is independent of `threads`.
            threads: The number of threads. Defaults to all available cores.

        Returns:
            The episodes.

        Raises:
            InputError: If there is no finite horizon, or `policy` is invalid or takes an unavailable action.
            LimitError: If the episodes would have 2**32 steps or more.
        """
        if not isinstance(policy, HistoryPolicy):
            policy = build_state_independent_policy(self, policy)
        horizon = self.resolve_finite_horizon(horizon)
        return simulate_episodes(self.joint, policy, n_episodes=n_episodes, horizon=horizon, seed=seed, threads=threads)

    def to_mdp(self) -> MDP:
        """Return the underlying fully observable MDP, with the same discount and no horizon."""
        return replace(self.joint.to_mdp(), discount=self.discount)

    def to_rdp(self, horizon: int | None = None, *, max_states: int = 5_000_000) -> BeliefRDP:
        """Build the equivalent RDP, whose states are the reachable beliefs. Its policies do not observe rewards.

        Args:
            horizon: The number of actions in an episode. Defaults to the POMDP's horizon, and must not exceed it. With
                an infinite horizon, the set of reachable beliefs must be finite.
            max_states: The maximum number of beliefs.

        Returns:
            The RDP. Its `belief(state)` is a dict from hidden states to probabilities.

        Raises:
            InputError: If `horizon` is invalid, or no action is available in the entire support of some belief.
            LimitError: If the beliefs exceed `max_states` or about 2 GB.
        """
        return build_belief_rdp(self.joint, resolve_horizon(self.horizon, horizon), max_states)

    def cover(self, *, resolution: int | None = None, max_states: int | None = None) -> Cover:
        """Build a finite set of priors that approximates the reachable ones. Pass exactly one argument.

        Args:
            resolution: Use the simplex grid of positive multiples of `1 / resolution`. Must exceed S.
            max_states: Use the uniform prior and reachable priors, up to this many in total.

        Returns:
            The cover, whose `to_rdp()` is the covering RDP.

        Raises:
            InputError: If both or neither argument is passed, or an action is unavailable in some state.
            LimitError: If the successors of `max_states` priors would exhaust memory.
        """
        from markovrep.processes.covers import build_cover

        return build_cover(self, resolution, max_states)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write the POMDP in Cassandra's `.POMDP` format, with the horizon in a comment that `read_pomdp` parses.

        Args:
            path: The output file, which is compressed if its name ends in `.gz`, `.bz2` or `.xz`.

        Raises:
            InputError: If an action is unavailable or the first observation varies, which the format cannot represent.
        """
        from markovrep.formats.cassandra.writer import write_pomdp

        write_pomdp(self, path)

    def resolve_finite_horizon(self, horizon: int | None = None) -> int:
        """Return the number of actions in an episode.

        Args:
            horizon: The requested horizon. Defaults to the POMDP's.

        Raises:
            InputError: If `horizon` exceeds the POMDP's, or both are `None`.
        """
        horizon = resolve_horizon(self.horizon, horizon)
        if horizon is None:
            raise InputError("this POMDP has an infinite horizon; pass a horizon")
        return horizon

    def __repr__(self) -> str:
        return f"POMDP({self.n_states:,} states, {self.n_actions:,} actions, {self.n_observations:,} observations)"


def replace_outcome_rewards(pomdp: POMDP, rewards: Floats) -> POMDP:
    """Return a copy with `rewards`, which has one value per joint outcome, including the initial ones."""
    outcomes = replace(pomdp.joint.outcomes, rewards=rewards)
    return replace(pomdp, joint=replace(pomdp.joint, outcomes=outcomes))


def resolve_horizon_and_discount(
    pomdp: POMDP, horizon: int | None, discount: float | None
) -> tuple[int | None, float | None]:
    """Return `horizon` and `discount`, each defaulting to the POMDP's."""
    return resolve_horizon(pomdp.horizon, horizon), pomdp.discount if discount is None else discount


def build_state_independent_policy(pomdp: POMDP, distribution: Any) -> Floats:
    """Repeat one action `distribution`, by default uniform, for every hidden state."""
    if distribution is None:
        distribution = np.full(pomdp.n_actions, 1 / pomdp.n_actions)
    if np.asarray(distribution, object).shape != (pomdp.n_actions,):
        raise InputError(
            f"a POMDP's policy cannot depend on the hidden state: pass {pomdp.n_actions} action probabilities, "
            "or a policy with memory, such as solve(pomdp).policy"
        )
    return np.tile(np.asarray(distribution), (pomdp.n_states, 1))
