"""Episodic regular decision processes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import InitVar, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from markovrep.automata import START, Automaton, Edges
from markovrep.errors import InputError
from markovrep.processes.process import InitialOutcome, Outcome, Process, check_horizon, resolve_horizon
from markovrep.processes.state_index import END_CODE
from markovrep.support.arrays import factorize_rows
from markovrep.symbols import Bins, Label

if TYPE_CHECKING:
    from markovrep.episodes import Episodes
    from markovrep.processes.policies.policy import HistoryPolicy
    from markovrep.processes.policies.schedule import StatePolicy
    from markovrep.processes.pomdp.model import POMDP
    from markovrep.processes.rdp.moore_rdp import MooreRDP


@dataclass(frozen=True, eq=False, repr=False)
class RDP(Process):
    """An immutable regular decision process.

    It is a Moore machine whose states output, for each action, a joint distribution of the reward and the next
    observation. The state, action, observation and reward determine the next state. The machine may have cycles;
    `unroll` returns the acyclic form used in the thesis. Build one with `explore` or `from_tables`.

    Attributes:
        states: The state labels.
        actions: The action labels.
        observations: The observation labels.
        outcomes: The outcomes of each state-action pair and the initial outcomes, in compressed sparse row form.
        horizon: The maximum number of actions in an episode, or `None` for an infinite horizon.
        exploration_depth: If not `None`, the states first reached at this step have placeholder outcomes.
        trusted: Constructor only: whether to skip validating the distributions and the determinism of the machine.
    """

    horizon: int | None
    trusted: InitVar[bool] = False

    def __post_init__(self, trusted: bool) -> None:
        object.__setattr__(self, "horizon", check_horizon(self.horizon))
        if not trusted:
            self.validate_distributions()
            _ = self.automaton  # raises InputError if the machine is nondeterministic

    @staticmethod
    def explore(
        starts: Iterable[InitialOutcome],
        step: Callable[[Any, Any], Iterable[Outcome]],
        actions: Iterable[Label],
        horizon: int | None,
        *,
        max_states: int = 2_000_000,
    ) -> RDP:
        """Build an RDP by breadth-first search over a successor function.

        A state first reached at the horizon is not expanded: each of its actions terminates with reward 0.

        Args:
            starts: Tuples `(probability, state, observation)`. States are any hashable values.
            step: `step(state, action)` returns tuples `(probability, next state or END, observation, reward)`, or none
                if the action is unavailable.
            actions: The action labels.
            horizon: The maximum number of actions in an episode, or `None` for an infinite horizon.
            max_states: The maximum number of reachable states.

        Returns:
            The RDP on the states reachable within `horizon` steps, indexed in order of discovery.

        Raises:
            InputError: If an outcome is malformed, probabilities do not sum to 1 within 1e-9, a state has no available
                action, or the observation and reward do not determine the next state.
            LimitError: If more than `max_states` states are reachable.

        Examples:
            >>> import markovrep as mr
            >>> def list_outcomes(last_action, action):
            ...     return [(1.0, action, "blank", float(action != last_action))]
            >>> rdp = mr.RDP.explore([(1.0, "a", "blank")], list_outcomes, ["a", "b"], horizon=3)
            >>> mr.solve(rdp).value
            3.0
        """
        from markovrep.processes.rdp.construction import explore_process

        process = explore_process(starts, step, actions, horizon, max_states)
        return RDP(
            states=process.states,
            actions=process.actions,
            observations=process.observations,
            outcomes=process.outcomes,
            horizon=horizon,
            exploration_depth=process.exploration_depth,
        )

    @staticmethod
    def from_tables(
        transitions: ArrayLike,
        observations: ArrayLike,
        rewards: ArrayLike,
        reward_values: ArrayLike,
        *,
        first_observations: ArrayLike,
        first_states: ArrayLike,
        horizon: int | None,
    ) -> RDP:
        """Build an RDP in the thesis's form, where observation and reward are independent given state and action.

        Args:
            transitions: The next state for each state, action and observation, (Q, A, O).
            observations: The observation distributions, (Q, A, O). A row of zeros makes an action unavailable.
            rewards: The reward distributions, (Q, A, R).
            reward_values: The support of the reward distributions, (R,).
            first_observations: The distribution of the first observation, (O,).
            first_states: The initial state for each first observation, (O,).
            horizon: The number of actions in an episode, or `None` for an infinite horizon.

        Returns:
            The RDP, whose state, action and observation labels are the indices.

        Raises:
            InputError: If a shape, state index or distribution is invalid.
        """
        from markovrep.processes.rdp.construction import build_rdp_from_tables

        return build_rdp_from_tables(
            transitions,
            observations,
            rewards,
            reward_values,
            first_observations=first_observations,
            first_states=first_states,
            horizon=horizon,
        )

    def with_horizon(self, horizon: int) -> RDP:
        """Return the same machine with a different horizon.

        Args:
            horizon: The maximum number of actions in an episode.

        Raises:
            InputError: If `horizon` is not a positive integer, or exceeds the RDP's.
        """
        return replace(self, horizon=self.resolve_finite_horizon(horizon), trusted=True)

    def resolve_finite_horizon(self, horizon: int | None = None) -> int:
        """Return the maximum number of actions in an episode.

        Args:
            horizon: The requested horizon. Defaults to the RDP's.

        Raises:
            InputError: If `horizon` exceeds the RDP's, or both are `None`.
        """
        horizon = resolve_horizon(self.horizon, horizon)
        if horizon is None:
            raise InputError("this RDP has an infinite horizon; set a finite one with with_horizon()")
        return horizon

    def to_pomdp(self) -> POMDP:
        """Return the equivalent POMDP (Proposition 5.3), whose states are `(state, last observation)`.

        Termination becomes the absorbing state `(END, last observation)`, with reward 0.

        Raises:
            LimitError: If the POMDP has more than 50,000,000 sensor entries or joint outcomes.
        """
        from markovrep.processes.pomdp.construction import convert_rdp_to_pomdp

        return convert_rdp_to_pomdp(self)

    def to_moore(self) -> MooreRDP:
        """Return the minimal machine in chapter 5's form, which has only the marginals of observations and rewards.

        Raises:
            LimitError: If the machine is too large. Where the state depends on rewards or episodes terminate, it
                tracks beliefs, and may need a finite horizon.
        """
        from markovrep.processes.rdp.moore_rdp import convert_rdp_to_moore

        return convert_rdp_to_moore(self)

    def unroll(self) -> RDP:
        """Return the equivalent acyclic RDP, whose states are `(step, state index)`.

        Raises:
            InputError: If the horizon is infinite.
            LimitError: If the result has more than 2,000,000 states.
        """
        from markovrep.processes.rdp.construction import unroll_rdp

        return unroll_rdp(self)

    def minimize(self) -> RDP:
        """Return the RDP without unreachable states, merging those with equal distributions after every history."""
        from markovrep.processes.rdp.equivalence import minimize_rdp

        return minimize_rdp(self)

    def counterexample(self, other: RDP, *, horizon: int | None = None) -> tuple[Label, ...] | None:
        """Find a shortest history after which the joint distributions of reward, observation and termination differ.

        Args:
            other: The RDP to compare with. Probabilities within a relative tolerance of 1e-12 are equal.
            horizon: The number of steps to compare. Defaults to the shorter of the two horizons.

        Returns:
            The history `(observation, action, reward, observation, ..., action)`, which is empty if the initial
            distributions differ; or `None` if the RDPs are equivalent.

        Raises:
            InputError: If `other` is not an RDP, or `horizon` exceeds the horizon of either RDP.
        """
        from markovrep.processes.rdp.equivalence import find_counterexample

        return find_counterexample(self, other, horizon)

    def equivalent(self, other: RDP, *, horizon: int | None = None) -> bool:
        """Return whether two RDPs have equal joint distributions after every history.

        Args:
            other: The RDP to compare with.
            horizon: The number of steps to compare. Defaults to the shorter of the two horizons.

        Raises:
            InputError: As in `counterexample`.
        """
        return self.counterexample(other, horizon=horizon) is None

    def simulate(
        self, n_episodes: int, policy: StatePolicy | HistoryPolicy = None, *, seed: int = 0, threads: int | None = None
    ) -> Episodes:
        """Sample episodes. An episode that reaches `END` is terminated; one that reaches only the horizon is truncated.

        Args:
            n_episodes: The number of episodes.
            policy: An action index per state (S,), probabilities (S, A) or (T, S, A), a solution's `schedule`, or an
                object with `start`, `action` and `update` methods. Defaults to uniform over the available actions.
            seed: The random seed. The result is independent of `threads`.
            threads: The number of threads. Defaults to all available cores.

        Returns:
            The episodes.

        Raises:
            InputError: If the horizon is infinite, or `policy` is invalid or takes an unavailable action.
            LimitError: If the episodes would have 2**32 steps or more.
        """
        from markovrep.processes.simulation import simulate_episodes

        horizon = self.resolve_finite_horizon()
        return simulate_episodes(self, policy, n_episodes=n_episodes, horizon=horizon, seed=seed, threads=threads)

    @cached_property
    def automaton(self) -> Automaton:
        """The transition function, without outputs. It reads rewards only if the next state depends on them."""
        outcomes = self.outcomes
        is_continuing = outcomes.targets != END_CODE
        rows = outcomes.rows[is_continuing]
        observations = outcomes.observations[is_continuing]
        targets = outcomes.targets[is_continuing]
        sources, actions = (column.astype(np.int32) for column in np.divmod(rows, self.n_actions))
        is_initial = sources == self.n_states
        sources[is_initial] = START
        for bins in (None, Bins.from_distinct_values(outcomes.rewards[: outcomes.n_transitions])):
            reward_bins = (bins or Bins()).find_bins(outcomes.rewards[is_continuing]) * ~is_initial
            representatives, inverse = factorize_rows(rows, reward_bins, observations)
            has_conflict = targets != targets[representatives][inverse]
            if not has_conflict.any():
                edges = Edges(
                    sources=sources[representatives],
                    actions=actions[representatives],
                    rewards=reward_bins[representatives],
                    observations=observations[representatives],
                    targets=targets[representatives],
                    visits=np.ones(len(representatives), np.int64),
                )
                return Automaton(self.n_states, edges, self.observations, self.actions, reward_bins=bins)
        index = int(np.argmax(has_conflict))
        raise InputError(
            f"in {self._format_row(int(rows[index]))}, observation {self.observations[observations[index]]!r} leads to "
            "two states; in an RDP, the observation and reward must determine the next state"
        )

    def __repr__(self) -> str:
        sizes = f"{self.n_states:,} states, {self.n_actions:,} actions, {len(self.observations):,} observations"
        horizon = "no horizon" if self.horizon is None else f"horizon {self.horizon:,}"
        return f"RDP({sizes}, {horizon})"
