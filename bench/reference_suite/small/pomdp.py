"""A finite-horizon POMDP with sampling, exact planning and exact policy evaluation."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Protocol

import numpy as np

from reference_suite.sampling import sample_from_cdf

TERMINAL_STATE = "end"
TERMINAL_INDEX = 0
BELIEF_DECIMALS = 10

type InitialOutcome = tuple[float, Hashable, int]  # probability, state, observation
type Outcome = tuple[float, Hashable, int, float]  # probability, next state, observation, reward
type Belief = tuple[tuple[int, float], ...]  # (state index, probability) pairs
type Posteriors[Signal] = dict[Signal, tuple[float, Belief]]  # each signal's probability and posterior belief


class Policy(Protocol):
    """A deterministic policy with hashable memory. The method names are those of markovrep's policies."""

    def start(self, observation: int) -> Hashable: ...
    def action(self, memory: Hashable) -> int: ...
    def update(self, memory: Hashable, action: int, observation: int, reward: float) -> Hashable: ...


@dataclass(frozen=True)
class Log:
    """N episodes of at most H steps. Entries past an episode's length are zero."""

    observations: np.ndarray  # (N, H + 1)
    actions: np.ndarray  # (N, H)
    rewards: np.ndarray  # (N, H)
    lengths: np.ndarray  # (N,)
    terminated: np.ndarray  # (N,): True if the episode reached TERMINAL_STATE, False if it was truncated


class FinitePOMDP:
    """The states reachable from `initial_outcomes`, indexed in breadth-first order.

    Args:
        horizon: Maximum number of steps in an episode.
        action_count: Number of actions.
        initial_outcomes: The joint distribution of the initial state and observation.
        get_outcomes: Returns the outcomes of a state and an action. `TERMINAL_STATE` terminates the episode.
        get_behavior_probabilities: Returns the behavior policy's action distribution in a state. Defaults to uniform.
    """

    def __init__(
        self,
        horizon: int,
        action_count: int,
        initial_outcomes: Iterable[InitialOutcome],
        get_outcomes: Callable[[Hashable, int], Iterable[Outcome]],
        get_behavior_probabilities: Callable[[Hashable], Iterable[float]] | None = None,
    ) -> None:
        self.horizon = horizon
        self.action_count = action_count
        self._canonical_beliefs: dict[Belief, Belief] = {}  # the first belief computed for each rounded belief
        self._posterior_cache: dict[tuple[Belief, int], Posteriors[tuple[int, float]]] = {}
        states: list[Hashable] = [TERMINAL_STATE]
        state_indices: dict[Hashable, int] = {TERMINAL_STATE: TERMINAL_INDEX}

        def intern_state(state: Hashable) -> int:
            if state not in state_indices:
                state_indices[state] = len(states)
                states.append(state)
            return state_indices[state]

        def index_outcomes(state: Hashable, action: int) -> list[tuple[float, int, int, float]]:
            return [
                (probability, intern_state(next_state), observation, reward)
                for probability, next_state, observation, reward in get_outcomes(state, action)
                if probability > 0
            ]

        self.initial_outcomes = [
            (probability, intern_state(state), observation) for probability, state, observation in initial_outcomes
        ]
        self.outcomes = [[[(1.0, TERMINAL_INDEX, 0, 0.0)]] * action_count]  # indexed by state, then by action
        while len(self.outcomes) < len(states):
            state = states[len(self.outcomes)]
            self.outcomes.append([index_outcomes(state, action) for action in range(action_count)])
        self.behavior_policy = np.full((len(states), action_count), 1 / action_count)
        if get_behavior_probabilities is not None:
            self.behavior_policy[1:] = [list(get_behavior_probabilities(state)) for state in states[1:]]

    def sample_log(self, episode_count: int, seed: int) -> Log:
        """Sample `episode_count` episodes of the behavior policy."""
        rng = np.random.default_rng(seed)
        outcome_table = self._build_outcome_table()
        outcome_cdf = outcome_table[..., 0].cumsum(-1)
        action_cdf = self.behavior_policy.cumsum(-1)
        observations = np.zeros((episode_count, self.horizon + 1), np.int32)
        actions = np.zeros((episode_count, self.horizon), np.int32)
        rewards = np.zeros((episode_count, self.horizon))
        lengths = np.zeros(episode_count, np.int32)

        initial_table = np.array(self.initial_outcomes)
        initial_cdf = np.broadcast_to(initial_table[:, 0].cumsum(), (episode_count, len(initial_table)))
        states, observations[:, 0] = initial_table[sample_from_cdf(initial_cdf, rng), 1:].astype(int).T
        for step in range(self.horizon):
            is_active = states != TERMINAL_INDEX
            lengths += is_active
            step_actions = sample_from_cdf(action_cdf[states], rng) * is_active
            outcome_indices = sample_from_cdf(outcome_cdf[states, step_actions], rng)
            outcomes = outcome_table[states, step_actions, outcome_indices]
            actions[:, step] = step_actions
            states = outcomes[:, 1].astype(int)
            observations[:, step + 1] = outcomes[:, 2]
            rewards[:, step] = outcomes[:, 3]
        return Log(observations, actions, rewards, lengths, terminated=states == TERMINAL_INDEX)

    @cached_property
    def initial_posteriors(self) -> Posteriors[int]:
        """The probability and posterior belief of each initial observation."""
        return self._condition_on_signals(
            (observation, state, probability) for probability, state, observation in self.initial_outcomes
        )

    def compute_posteriors(self, belief: Belief, action: int) -> Posteriors[tuple[int, float]]:
        """Return the probability and posterior belief of each (observation, reward) after `action` in `belief`."""
        key = belief, action
        if key not in self._posterior_cache:
            self._posterior_cache[key] = self._condition_on_signals(
                ((observation, reward), next_state, state_probability * probability)
                for state, state_probability in belief
                for probability, next_state, observation, reward in self.outcomes[state][action]
            )
        return self._posterior_cache[key]

    @cached_property
    def optimal_value(self) -> float:
        """The maximum expected return over policies that condition on past actions, observations and rewards."""

        def compute_action_value(belief: Belief, action: int, remaining_steps: int) -> float:
            return sum(
                probability * (reward + compute_belief_value(posterior, remaining_steps - 1))
                for (_, reward), (probability, posterior) in self.compute_posteriors(belief, action).items()
            )

        @cache
        def compute_belief_value(belief: Belief, remaining_steps: int) -> float:
            if remaining_steps == 0:
                return 0.0
            return max(compute_action_value(belief, action, remaining_steps) for action in range(self.action_count))

        return sum(
            probability * compute_belief_value(belief, self.horizon)
            for probability, belief in self.initial_posteriors.values()
        )

    @cached_property
    def trivial_value(self) -> float:
        """The maximum expected return over the behavior policy and the constant-action policies."""
        return max(map(self.evaluate_state_policy, [self.behavior_policy, *np.eye(self.action_count)]))

    def evaluate_state_policy(self, action_probabilities: np.ndarray) -> float:
        """Return the exact expected return of `action_probabilities`, of shape (states, actions) or (actions,)."""

        def compute_q_value(outcomes: list[tuple[float, int, int, float]], values: np.ndarray) -> float:
            return sum(probability * (reward + values[next_state]) for probability, next_state, _, reward in outcomes)

        values = np.zeros(len(self.outcomes))
        for _ in range(self.horizon):
            q_values = [[compute_q_value(outcomes, values) for outcomes in by_action] for by_action in self.outcomes]
            values = (action_probabilities * q_values).sum(1)
        return float(sum(probability * values[state] for probability, state, _ in self.initial_outcomes))

    def evaluate_policy(self, policy: Policy) -> float:
        """Return the exact expected return of `policy`, by propagating the distribution of (state, memory)."""
        distribution: dict[tuple[int, Hashable], float] = defaultdict(float)
        for probability, state, observation in self.initial_outcomes:
            distribution[state, policy.start(observation)] += probability
        expected_return = 0.0
        for step in range(self.horizon):
            next_distribution: dict[tuple[int, Hashable], float] = defaultdict(float)
            for (state, memory), weight in distribution.items():
                action = policy.action(memory)
                for probability, next_state, observation, reward in self.outcomes[state][action]:
                    expected_return += weight * probability * reward
                    if next_state != TERMINAL_INDEX and step + 1 < self.horizon:
                        next_memory = policy.update(memory, action, observation, reward)
                        next_distribution[next_state, next_memory] += weight * probability
            distribution = next_distribution
        return expected_return

    def score_policy(self, policy: Policy) -> float:
        """Return the value of `policy`, scaled so that `trivial_value` is 0 and `optimal_value` is 1."""
        return (self.evaluate_policy(policy) - self.trivial_value) / (self.optimal_value - self.trivial_value)

    def _build_outcome_table(self) -> np.ndarray:
        """Return `outcomes` as a zero-padded array of shape (states, actions, outcomes, 4)."""
        max_outcome_count = max(len(outcomes) for by_action in self.outcomes for outcomes in by_action)
        table = np.zeros((len(self.outcomes), self.action_count, max_outcome_count, 4))
        for state, by_action in enumerate(self.outcomes):
            for action, outcomes in enumerate(by_action):
                table[state, action, : len(outcomes)] = outcomes
        return table

    def _condition_on_signals[Signal](self, joint: Iterable[tuple[Signal, int, float]]) -> Posteriors[Signal]:
        """Condition `joint`, a sequence of (signal, state, probability), on each signal.

        Beliefs that are equal to `BELIEF_DECIMALS` decimal places are merged.
        """
        weights_by_signal: dict[Signal, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for signal, state, probability in joint:
            weights_by_signal[signal][state] += probability
        posteriors = {}
        for signal, weights in weights_by_signal.items():
            signal_probability = sum(weights.values())
            belief = tuple((state, weight / signal_probability) for state, weight in sorted(weights.items()))
            rounded_belief = tuple((state, round(probability, BELIEF_DECIMALS)) for state, probability in belief)
            posteriors[signal] = signal_probability, self._canonical_beliefs.setdefault(rounded_belief, belief)
        return posteriors
