"""Model-based policy evaluation (the direct method), with the occupancy and the influence of each outcome."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from markovrep import _core
from markovrep.learning.tabular.model import TabularModel
from markovrep.planning.objective import Objective
from markovrep.processes import HistoryPolicy
from markovrep.processes.policies.vectorized import VectorizedPolicy, vectorize_policy
from markovrep.processes.product import expand_product_nodes
from markovrep.support.arrays import Array, Bools, Codes, Floats, Ints, sum_by_group

# Past this many transitions, the rest of the horizon is extrapolated from the later half of the steps so far.
MAX_TRANSITIONS = 30_000_000
STEP_OVERHEAD = 200  # the cost of one step, in transitions


@dataclass(frozen=True, eq=False)
class ModelEvaluation:
    """A policy's expected return in a model, and its sensitivity to the model's parameters.

    Attributes:
        visits: For each row of the model, the expected discounted number of visits.
        next_value_range: For each row, the range of the next states' values, summed over those visits.
        influence: For each entry of the outcome distributions, the first-order change in `value` if its row always
            had that outcome.
        out_of_support_steps: The expected number of steps that follow an action whose outcome the data lack.
        occupancy: The visits by (time index, state, action). It may have more time indices than the model.
    """

    value: float
    value_by_first_observation: Floats
    visits: Floats
    next_value_range: Floats
    influence: Floats
    out_of_support_steps: float
    occupancy: Floats


@dataclass(frozen=True, eq=False)
class _Layer:
    """The transitions from one step's (state, memory) nodes.

    Attributes:
        nodes: The nodes whose action is in the model's support. `rows` and `lacks_successor` are parallel to them.
        entries: Their entries of the outcome distributions. `source_indices` and `successors` are parallel to them.
        source_indices: Indices into `nodes`.
        successors: Indices into `next_states` and `next_memories`, or the length of those for termination.
    """

    nodes: Ints
    rows: Ints
    lacks_successor: Bools
    entries: Ints
    source_indices: Ints
    successors: Ints
    next_states: Array
    next_memories: Array


def evaluate_in_model(
    model: TabularModel,
    policy: HistoryPolicy,
    objective: Objective,
    out_of_support_reward: float | None = None,
    time_index_count: int = 1,
) -> ModelEvaluation:
    """Evaluate `policy` by one forward and one backward pass over its product with `model`.

    Args:
        model: The model to evaluate in.
        policy: The target policy.
        objective: The return to evaluate.
        out_of_support_reward: The reward of each step outside the support. Defaults to the model's pessimistic one.
        time_index_count: The minimum number of time indices in the occupancy.
    """
    if out_of_support_reward is None:
        out_of_support_reward = model.pessimistic_reward
    time_index_count = max(time_index_count, model.time_index_count)
    first_observations, _, initial = model.get_initial_distribution()
    vectorized = vectorize_policy(policy, model.automaton.observations, model.automaton.actions)
    layers, sequence = _unroll_layers(model, vectorized, objective)
    probabilities = model.outcome_distributions.probabilities
    masses, supported, unsupported, dead_ends = _core.run_forward_pass(layers, sequence, probabilities, initial)
    out_of_support = np.cumsum(unsupported + dead_ends) - dead_ends
    weights = objective.compute_step_weights(supported + out_of_support)
    values, occupancy, next_value_range, influence = _core.run_backward_pass(
        layers,
        sequence,
        probabilities,
        masses,
        model.rewards.ravel(),
        weights,
        out_of_support_reward,
        model.rewards[0].size,
        time_index_count,
    )
    occupancy = occupancy.reshape(time_index_count, *model.rewards.shape[1:])
    return ModelEvaluation(
        value=float((initial * values).sum()),
        value_by_first_observation=sum_by_group(first_observations, values, len(model.automaton.observations)),
        visits=np.add.reduceat(occupancy, np.arange(model.time_index_count)).ravel(),
        next_value_range=next_value_range,
        influence=influence,
        out_of_support_steps=float((out_of_support * weights).sum()),
        occupancy=occupancy,
    )


def _unroll_layers(model: TabularModel, policy: VectorizedPolicy, objective: Objective) -> tuple[list[_Layer], Codes]:
    """Return the distinct layers, and each step's index into them."""
    horizon = objective.effective_horizon
    observations, states, _ = model.get_initial_distribution()
    memories = policy.initialize_memories(observations)
    change_steps = [*policy.change_steps, horizon]
    layers: list[_Layer] = []
    layer_indices: dict[tuple[int, bytes], int] = {}
    first_steps: dict[tuple[int, int], int] = {}
    sequence: list[int] = []
    previous_action_key = None
    operation_count = 0
    while len(sequence) < horizon and (operation_count < MAX_TRANSITIONS or len(sequence) < model.time_index_count):
        step = len(sequence)
        next_change = min(change_steps[bisect_right(change_steps, step, hi=len(change_steps) - 1)], horizon)
        action_key = next_change, memories.tobytes()
        if action_key != previous_action_key:
            actions = policy.select_actions(step, memories)
            previous_action_key = action_key
        layer_key = min(step, model.time_index_count - 1), np.concatenate([states, memories, actions]).tobytes()
        index = layer_indices.setdefault(layer_key, len(layers))
        if index == len(layers):
            layers.append(_build_layer(model, policy, step, states, memories, actions))

        # Until the policy next changes, a layer that recurs starts a cycle.
        first_step = first_steps.setdefault((next_change, index), step)
        period = sequence[first_step:] or [index]
        step_cost = STEP_OVERHEAD + sum(len(layers[i].entries) for i in period) // len(period)
        step_count = 1
        if first_step < step:
            step_count = min(next_change - step, (MAX_TRANSITIONS - operation_count) // step_cost + 1)
        sequence.extend(islice(cycle(period), step_count))
        operation_count += step_count * step_cost
        states = layers[sequence[-1]].next_states
        memories = layers[sequence[-1]].next_memories
    return layers, np.array(sequence, np.int32)


def _build_layer(
    model: TabularModel, policy: VectorizedPolicy, step: int, states: Array, memories: Array, actions: Array
) -> _Layer:
    rows = model.compute_row_indices(step, states, np.maximum(actions, 0))
    nodes = np.flatnonzero((actions >= 0) & ~np.isnan(model.rewards.ravel()[rows]))
    transitions = expand_product_nodes(model.outcome_table, policy, rows[nodes], memories[nodes], actions[nodes])
    return _Layer(
        nodes=nodes,
        rows=rows[nodes],
        lacks_successor=np.bincount(transitions.sources, minlength=len(nodes)) == 0,
        entries=transitions.entries,
        source_indices=transitions.sources,
        successors=transitions.successors,
        next_states=transitions.next_states,
        next_memories=transitions.next_memories,
    )
