"""A description of each state of a learned automaton."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from markovrep.automata import START, Automaton
from markovrep.estimation.model_evaluation import evaluate_in_model
from markovrep.estimation.replay import replay_policy
from markovrep.learning.automaton_statistics import AutomatonStatistics
from markovrep.learning.encoding import EncodedBatch
from markovrep.learning.tabular.model import TERMINATED, TabularModel
from markovrep.planning.objective import Objective
from markovrep.processes import Policy
from markovrep.support.arrays import Floats, compute_offsets, divide_or_default, factorize_rows, sum_by_group
from markovrep.symbols import Label, format_label

History = tuple[Label, ...]
"""Alternating observations and actions. If the automaton reads rewards, each action includes its reward bin."""

MAX_HISTORIES = 3
MAX_FORMATTED_OBSERVATIONS = 12
MAX_PREDICTED_OBSERVATIONS = 4
MIN_LISTED_PROBABILITY = 0.005


@dataclass(frozen=True)
class Prediction:
    """The model's prediction for one action in one state.

    Attributes:
        action: The action.
        n_logged: The number of logged steps that took it in this state.
        reward: The expected reward.
        observations: The most probable next observations, each with its probability.
        termination: The probability that the episode terminates.
    """

    action: Label
    n_logged: int
    reward: float
    observations: tuple[tuple[Label, float], ...]
    termination: float


@dataclass(frozen=True)
class State:
    """One state of a learned automaton.

    Attributes:
        number: The state's index.
        histories: The shortest histories that reach it, as alternating observations and actions.
        observations: The observations that lead to it.
        visits: The number of logged steps from it.
        actions: The policy's actions, most frequent first. There are several if the remaining steps matter, and none
            if episodes only end here.
        predictions: One for each action that the data support.
    """

    number: int
    histories: tuple[History, ...]
    observations: tuple[Label, ...]
    visits: int
    actions: tuple[Label, ...]
    predictions: tuple[Prediction, ...]


def describe_states(policy: Policy, statistics: AutomatonStatistics, objective: Objective) -> tuple[State, ...]:
    automaton = policy.automaton
    edges = automaton.edges
    shape = automaton.n_states, len(automaton.actions)
    batch_counts = statistics.dataset.batches.map_batches(partial(_count_policy_actions, policy=policy))
    action_counts = sum(batch_counts, np.zeros(1)).reshape(shape)
    visits = action_counts.sum(1)
    if not automaton.is_layered:
        # The data also visit a state at steps that the policy never would, and at which no action matters any more.
        occupancy = evaluate_in_model(statistics.model, policy, objective).visits.reshape(-1, *shape).sum(0)
        action_counts = np.where(occupancy.any(1, keepdims=True), occupancy, action_counts)
    is_listed = action_counts > MIN_LISTED_PROBABILITY * action_counts.sum(1, keepdims=True)
    rankings = np.argsort(-action_counts, axis=1, kind="stable")

    observations: list[list[Label]] = [[] for _ in range(automaton.n_states)]
    for edge in factorize_rows(edges.targets, edges.observations)[0].tolist():
        observations[edges.targets[edge]].append(automaton.observations[edges.observations[edge]])
    predictions = _compute_predictions(statistics.model)
    histories = find_shortest_histories(automaton, MAX_HISTORIES)
    return tuple(
        State(
            number=state,
            histories=tuple(histories[state]),
            observations=tuple(observations[state]),
            visits=int(visits[state]),
            actions=tuple(automaton.actions[action] for action in rankings[state] if is_listed[state, action]),
            predictions=tuple(predictions[state]),
        )
        for state in range(automaton.n_states)
    )


def format_observations(state: State) -> str:
    listed = state.observations[:MAX_FORMATTED_OBSERVATIONS]
    words = ["none" if observation is None else format_label(observation) for observation in listed]
    if len(state.observations) > len(listed):
        words.append(f"and {len(state.observations) - len(listed):,} more")
    return "; ".join(words)


def select_most_visited(states: Sequence[State], max_count: int) -> list[State]:
    """Return the `max_count` most visited states, in the order of their indices."""
    return sorted(sorted(states, key=lambda state: -state.visits)[:max_count], key=lambda state: state.number)


def find_shortest_histories(automaton: Automaton, max_count: int) -> list[list[History]]:
    """Return for each state up to `max_count` histories with distinct last edges, by breadth-first search.

    Of equally short histories, the one with the more visited edge comes first.
    """
    edges = automaton.edges
    order = np.lexsort((-edges.visits, edges.sources))
    offsets = compute_offsets(np.bincount(edges.sources - START, minlength=automaton.n_states + 1)).tolist()
    bin_names = automaton.reward_bins.names if automaton.reward_bins else ()
    histories: list[list[History]] = [[] for _ in range(automaton.n_states)]
    queue = [START]
    # Edges that no logged step took come second, and only for states that nothing else reaches.
    for is_logged, limit in ((True, max_count), (False, 1)):
        for source in queue:
            outgoing = order[offsets[source - START] : offsets[source - START + 1]]
            outgoing = outgoing[(edges.visits[outgoing] > 0) == is_logged]
            for edge, target in zip(outgoing.tolist(), edges.targets[outgoing].tolist(), strict=True):
                if len(histories[target]) >= limit:
                    continue
                if not histories[target]:
                    queue.append(target)
                action = automaton.actions[edges.actions[edge]]
                if bin_names:
                    action = f"{action}, reward {bin_names[edges.rewards[edge]]}"
                prefix = () if source == START else (*histories[source][0], action)
                histories[target].append((*prefix, automaton.observations[edges.observations[edge]]))
    return histories


def _count_policy_actions(batch: EncodedBatch, policy: Policy) -> Floats:
    """Return for each (state, action) the number of logged steps at which `policy` would take it."""
    visited, actions = replay_policy(policy, batch.episodes)
    action_count = len(policy.automaton.actions)
    has_state = visited.states >= 0
    visits = np.bincount(visited.step_indices, minlength=len(actions))
    state_actions = visited.states.astype(np.int64) * action_count + actions
    return sum_by_group(state_actions[has_state], visits[has_state], policy.automaton.n_states * action_count)


def _compute_predictions(model: TabularModel) -> list[list[Prediction]]:
    """Average the model over time, weighting each time index by its logged steps."""
    automaton = model.automaton
    distributions = model.outcome_distributions
    totals = model.counts.sum(0)
    time_weights = divide_or_default(model.counts, totals, 1 / model.time_index_count)
    rewards = (time_weights * model.rewards).sum(0)
    state_actions = distributions.groups % totals.size
    representatives, inverse = factorize_rows(state_actions, model.entry_observations)
    entry_weights = time_weights.ravel()[distributions.groups] * distributions.probabilities
    probabilities = sum_by_group(inverse, entry_weights, len(representatives))
    state_actions = state_actions[representatives]
    observations = model.entry_observations[representatives]
    terminations = sum_by_group(state_actions, probabilities * (observations == TERMINATED), totals.size)

    most_probable: list[list[tuple[Label, float]]] = [[] for _ in range(totals.size)]
    entries = np.flatnonzero((observations != TERMINATED) & (probabilities >= MIN_LISTED_PROBABILITY))
    for entry in entries[np.argsort(-probabilities[entries], kind="stable")].tolist():
        listed = most_probable[state_actions[entry]]
        if len(listed) < MAX_PREDICTED_OBSERVATIONS:
            listed.append((automaton.observations[observations[entry]], float(probabilities[entry])))

    predictions: list[list[Prediction]] = [[] for _ in range(automaton.n_states)]
    for state_action in np.flatnonzero(~np.isnan(rewards)).tolist():
        state, action = divmod(state_action, len(automaton.actions))
        prediction = Prediction(
            action=automaton.actions[action],
            n_logged=int(totals[state, action]),
            reward=float(rewards[state, action]),
            observations=tuple(most_probable[state_action]),
            termination=float(terminations[state_action]),
        )
        predictions[state].append(prediction)
    return predictions
