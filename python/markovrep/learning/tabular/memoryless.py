"""Coordinate ascent on a policy that depends only on the step and the last observation."""

import numpy as np

from markovrep.learning.tabular.mdp import map_observations_to_states
from markovrep.learning.tabular.model import TERMINATED, TabularModel
from markovrep.learning.tabular.planning import plan_policy
from markovrep.planning.objective import Objective
from markovrep.processes import Policy, Schedule
from markovrep.support.arrays import Array, Floats, factorize_rows, sum_by_group

MAX_SWEEPS = 4
MAX_HORIZON = 256
MAX_SWEEP_OPERATIONS = 5_000_000


def improve_memoryless_policy(policy: Policy, model: TabularModel, objective: Objective) -> Policy:
    """Improve a memoryless `policy` in a `model` with memory, one step's actions at a time.

    A memoryless model can mislead its own planner, which would overstate the benefit of memory. The exact problem is
    NP-hard, so the result is a local optimum. Past `MAX_HORIZON` or `MAX_SWEEP_OPERATIONS`, it is `policy` itself.
    """
    horizon = objective.horizon
    if horizon is None or horizon > MAX_HORIZON:
        return policy
    if horizon * len(model.entry_targets) > MAX_SWEEP_OPERATIONS * model.time_index_count:
        return policy
    policy_state_count = policy.automaton.n_states
    steps, policy_states = np.divmod(np.arange(horizon * policy_state_count), policy_state_count)
    table = policy.schedule.get_actions(steps, policy_states).reshape(horizon, policy_state_count)
    optimizer = _MemorylessPolicyOptimizer(model, map_observations_to_states(policy.automaton), objective.discount)
    # One run starts from the occupancy of `policy`, and one from that of the optimal policy with memory.
    optimal_schedule = plan_policy(model, objective).schedule
    reference_policies = (
        table[:, optimizer.policy_states],
        optimal_schedule.get_actions(np.arange(horizon)[:, None], optimizer.model_states),
    )
    runs = [optimizer.optimize_table(table.copy(), reference) for reference in reference_policies]
    _, table = max(runs, key=lambda run: run[0])
    schedule = Schedule.from_entries(policy_state_count, policy_states, steps, table.ravel())
    return Policy(policy.automaton, schedule.extend_past_horizon())


class _MemorylessPolicyOptimizer:
    """A node is a state of the model with a state of the policy. The index after the last node is termination."""

    def __init__(self, model: TabularModel, policy_state_by_observation: Array, discount: float) -> None:
        self.model = model
        self.discount = discount
        first_observations, first_states, probabilities = model.get_initial_distribution()
        continues = model.entry_targets != TERMINATED
        model_states = np.append(first_states, model.entry_targets[continues])
        policy_states = policy_state_by_observation[np.append(first_observations, model.entry_observations[continues])]
        representatives, nodes = factorize_rows(model_states, policy_states)
        self.model_states = model_states[representatives]
        self.policy_states = policy_states[representatives]
        self.initial = sum_by_group(nodes[: len(first_states)], probabilities, len(representatives))
        self.successors = np.full(len(continues), len(representatives))
        self.successors[continues] = nodes[len(first_states) :]
        self.rewards = np.nan_to_num(model.rewards, nan=model.pessimistic_reward)

    def optimize_table(self, table: Array, reference_policy: Array) -> tuple[float, Array]:
        """Return the value and the improved `table`, (steps, policy states). `reference_policy` is (steps, nodes)."""
        value = self._run_sweep(table, reference_policy)
        for _ in range(MAX_SWEEPS):
            previous_value = value
            value = self._run_sweep(table, table[:, self.policy_states])
            if value <= previous_value:
                break
        return value, table

    def _run_sweep(self, table: Array, reference_policy: Array) -> float:
        """From the last step backward, choose the actions that are best under the occupancy of `reference_policy`."""
        distributions = self.model.outcome_distributions
        node_count = len(self.model_states)
        occupancies = [self.initial]
        for step, actions in enumerate(reference_policy[:-1]):
            rows = self.model.compute_row_indices(step, self.model_states, actions)
            entries, sources = distributions.get_group_entries(rows)
            flows = occupancies[-1][sources] * distributions.probabilities[entries]
            occupancies.append(sum_by_group(self.successors[entries], flows, node_count + 1)[:-1])

        values = np.zeros(node_count)
        policy_states = np.arange(table.shape[1])
        for step in reversed(range(len(table))):
            q_values = self._compute_q_values(step, values)[self.model_states]
            totals = np.zeros((len(policy_states), q_values.shape[1]))
            np.add.at(totals, self.policy_states, occupancies[step][:, None] * q_values)
            improves = totals.max(1) > totals[policy_states, table[step]]
            table[step] = np.where(improves, totals.argmax(1), table[step])
            values = q_values[np.arange(node_count), table[step][self.policy_states]]
        return float((self.initial * values).sum())

    def _compute_q_values(self, step: int, next_values: Floats) -> Floats:
        time_index = min(step, self.model.time_index_count - 1)
        rewards = self.rewards[time_index]
        distributions = self.model.outcome_distributions
        entries, rows = distributions.get_group_entries(time_index * rewards.size + np.arange(rewards.size))
        terms = distributions.probabilities[entries] * np.append(next_values, 0)[self.successors[entries]]
        q_values: Floats = rewards + self.discount * sum_by_group(rows, terms, rewards.size).reshape(rewards.shape)
        return q_values
