"""MDP decomposition: from a partition to options, an abstract MDP, its solution and a ground policy."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from markovrep import _core
from markovrep.abstraction.exact_values import check_abstraction_discount, compute_policy_values
from markovrep.errors import InputError
from markovrep.planning.mdp.stationary import EMPTY_VALUES, SolverOptions, compute_reward_scale, run_stationary_solver
from markovrep.planning.solution import compute_start_value
from markovrep.processes import MDP, Blocks, Option
from markovrep.processes.mdp.blocks import BlocksLike
from markovrep.processes.mdp.goals import add_terminal_transitions, build_goal_mdp, find_terminating_rows
from markovrep.processes.mdp.model import validate_exploration_depth
from markovrep.processes.mdp.name_table import StateSet
from markovrep.support import checks
from markovrep.support.arrays import Bools, Codes, Floats, freeze_arrays
from markovrep.support.execution import resolve_thread_count
from markovrep.symbols import Label

DEFAULT_RELATIVE_LOSS = 1e-6  # relative to the largest absolute value
ABSTRACT_SOLVER_TOLERANCE = 1e-11  # relative to the reward scale
RELATIVE_ROUNDING_ERROR = 1e-13  # relative to the largest absolute value
MAX_STALLED_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Realization:
    """A ground policy that realizes the solution of an `Abstraction`.

    Attributes:
        policy: The action index in each ground state.
        abstraction: The abstraction that it was derived from.
    """

    policy: Codes = field(repr=False)
    abstraction: Abstraction = field(repr=False)

    @cached_property
    def values(self) -> Floats:
        """The exact value of `policy` in each ground state, computed on first access."""
        return compute_policy_values(self.abstraction.mdp, self.policy, self.abstraction.discount)

    @property
    def value(self) -> float:
        """The exact value of `policy` under the initial distribution."""
        return compute_start_value(self.abstraction.mdp, self.values)

    @property
    def loss_bound(self) -> float:
        """An upper bound on the optimal value minus `values`, in every state."""
        return self.abstraction.loss_bound

    def __repr__(self) -> str:
        return f"Realization(value={self.value:.6g}, loss_bound={self.loss_bound:.2g})"


class Abstraction:
    """Options for each block, and the optimal policy over them. Create one with `abstract`.

    Attributes:
        blocks: The partition of the ground states.
        discount: The discount factor.
        model: The abstract MDP, with a uniform initial distribution. Action k is the block's kth option. The option's
            duration is folded into the transition probabilities, so that `discount` applies once per abstract step.
        nodes: The ground entry state that each state of `model` represents.
        values: The value of the optimal policy over options in each ground state.
        rounds: The number of rounds in which the options were refined.
    """

    def __init__(
        self,
        ground_mdp: MDP,
        blocks: Blocks,
        *,
        discount: float,
        goal_mask: Bools | None,
        decomposition: _core.BlockDecomposition,
        thread_count: int,
        rebuild: Callable[[], Abstraction],
    ) -> None:
        """Solve the abstract MDP of `decomposition`.

        Args:
            ground_mdp: The ground MDP, with explicit transitions into its terminal states.
            blocks: A partition of its states.
            discount: The discount factor.
            goal_mask: The goal states that replace the rewards of `ground_mdp`, if any.
            decomposition: The options and their multi-step models.
            thread_count: The number of threads.
            rebuild: Recomputes this abstraction from its inputs. It is pickled instead of the results.
        """
        self.blocks = blocks
        self.discount = discount
        self.nodes = decomposition.get_nodes()
        self.rounds = 0
        self._ground_mdp = ground_mdp
        self._goal_mask = goal_mask
        self._decomposition = decomposition
        self._thread_count = thread_count
        self._rebuild = rebuild
        self._solve_abstract_mdp(EMPTY_VALUES)

    @cached_property
    def mdp(self) -> MDP:
        """The ground MDP; after `for_goal`, the goal MDP of that task."""
        return self._ground_mdp if self._goal_mask is None else build_goal_mdp(self._ground_mdp, self._goal_mask)

    @property
    def value(self) -> float:
        """The expectation of `values` under the ground initial distribution."""
        return compute_start_value(self._ground_mdp, self.values)

    @property
    def loss_bound(self) -> float:
        """An upper bound, in every state, on the optimal value minus `values`, or minus the realized policy's value."""
        bellman_residuals, max_policy_residual = self._residuals
        return (max(0.0, float(bellman_residuals.max())) + max_policy_residual) / (1 - self.discount)

    def realize(self) -> Realization:
        """Return the ground policy that takes the first action of each state's best option.

        Its value is at least `values` in every state.
        """
        return Realization(self._policy, self)

    def for_goal(self, goal: StateSet, *, loss: float | None = None, max_rounds: int | None = None) -> Abstraction:
        """Plan for a goal-reaching task with the same dynamics, reusing the options.

        Args:
            goal: The goal states. Entering one yields reward 1 and terminates the episode; all other rewards are 0.
            loss: The target for `loss_bound`, as in `abstract`.
            max_rounds: The maximum number of refinement rounds. With 0, only the blocks that contain a goal state and
                the abstract MDP are solved again.

        Returns:
            A new abstraction, whose `mdp` is the goal MDP.

        Raises:
            InputError: If `goal` is empty, or `loss` or `max_rounds` is out of range.
        """
        loss, max_rounds = _check_stopping_criteria(loss, max_rounds)
        goal_mask = self._ground_mdp.select_states(goal)
        if not goal_mask.any():
            raise InputError("goal must select at least one state; got none")
        decomposition = self._decomposition.specialize_to_goals(
            np.flatnonzero(goal_mask).astype(np.int32),
            *find_terminating_rows(self._ground_mdp, goal_mask),
            self._thread_count,
        )
        abstraction = Abstraction(
            self._ground_mdp,
            self.blocks,
            discount=self.discount,
            goal_mask=goal_mask,
            decomposition=decomposition,
            thread_count=self._thread_count,
            rebuild=partial(self.for_goal, goal_mask, loss=loss, max_rounds=max_rounds),
        )
        abstraction._refine_options(loss, max_rounds)
        return abstraction

    @cached_property
    def options(self) -> dict[Label, list[Option]]:
        """Each block's options, in the order of the actions of `model`.

        A flat block, which is too large to abstract, has only the realized policy.
        """
        one_hot = np.eye(self._ground_mdp.n_actions)
        options = {}
        for code, label in enumerate(self.blocks.labels):
            states = self.blocks.get_states(code)
            policies = [actions for _, actions in self._decomposition.get_block_options(code)] or [self._policy[states]]
            options[label] = [Option(states, one_hot[actions], states) for actions in policies]
        return options

    @cached_property
    def targets(self) -> dict[Label, list[Label | None]]:
        """The target block of each option, or `None` for the task-specific option. A flat block has an empty list."""
        labels = self.blocks.labels
        return {
            label: [None if target < 0 else labels[target] for target, _ in self._decomposition.get_block_options(code)]
            for code, label in enumerate(labels)
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return self._rebuild, ()

    def __repr__(self) -> str:
        sizes = f"{len(self.blocks):,} blocks, {len(self.nodes):,} abstract states"
        return f"Abstraction({sizes}, value={self.value:.6g}, loss_bound={self.loss_bound:.2g})"

    def _solve_abstract_mdp(self, initial_values: Floats) -> None:
        row_offsets, successors, probabilities, rewards = self._decomposition.build_abstract_model()
        n_nodes = len(self.nodes)
        uniform = np.full(n_nodes, 1 / n_nodes)
        self.model = MDP(
            row_offsets, successors, probabilities, rewards.reshape(n_nodes, -1), uniform, discount=self.discount
        )
        tolerance = ABSTRACT_SOLVER_TOLERANCE * compute_reward_scale(self.model)
        solver_options = SolverOptions(tolerance, threads=self._thread_count)
        solution = run_stationary_solver(self.model, self.discount, solver_options, initial_values)
        self.values, self._policy = self._decomposition.compute_ground_solution(
            solution.values, solution.actions, self._ground_mdp.n_states, self._thread_count
        )
        if self._goal_mask is not None:
            self.values[self._goal_mask] = 0
        vars(self).pop("_residuals", None)
        freeze_arrays(self)

    @cached_property
    def _residuals(self) -> tuple[Floats, float]:
        """The Bellman residual of `values` in each state, and the largest `values - Q` under the realized policy."""
        q_values = self.mdp.rewards + self.discount * self.mdp.expected(self.values)
        policy_q_values = np.take_along_axis(q_values, self._policy[:, None], 1)[:, 0]
        return q_values.max(1) - self.values, max(0.0, float((self.values - policy_q_values).max()))

    def _refine_options(self, loss: float | None, max_rounds: int | None) -> None:
        """Run block policy iteration: solve each block with a large residual again, given its current exit values."""
        stalled_rounds = 0
        while self.rounds != max_rounds:
            target_loss = DEFAULT_RELATIVE_LOSS * float(np.abs(self.values).max()) if loss is None else loss
            if self.loss_bound <= target_loss:
                break
            if stalled_rounds == MAX_STALLED_ROUNDS:
                warnings.warn(
                    f"rounding error limits loss_bound to {self.loss_bound:.2g}, above loss={target_loss:.2g}",
                    stacklevel=3,
                )
                break
            max_residual = target_loss * (1 - self.discount) / 2
            previous_values = self.values
            improvable_blocks = np.unique(self.blocks.codes[self._residuals[0] > max_residual])
            self._decomposition.optimize_options(
                improvable_blocks, previous_values, max_residual / 2, self._thread_count
            )
            self._solve_abstract_mdp(previous_values[self.nodes])
            self.rounds += 1
            min_improvement = max(max_residual / 2, RELATIVE_ROUNDING_ERROR * np.abs(previous_values).max())
            if (self.values - previous_values).max() <= min_improvement:
                stalled_rounds += 1


def _check_stopping_criteria(loss: float | None, max_rounds: int | None) -> tuple[float | None, int | None]:
    return (
        None if loss is None else checks.check_range("loss", loss),
        None if max_rounds is None else checks.check_integer("max_rounds", max_rounds, 0),
    )


def abstract(
    mdp: MDP,
    blocks: BlocksLike,
    *,
    discount: float | None = None,
    loss: float | None = None,
    max_rounds: int | None = None,
    threads: int | None = None,
) -> Abstraction:
    """Build options for each block of `mdp`, and plan over them.

    Each block gets one option per adjacent block, and a task-specific one for its own rewards. Block policy iteration
    then refines the options until the Bellman residual bounds the value loss by `loss` in every state. It warns if
    rounding error prevents that.

    Args:
        mdp: The ground MDP.
        blocks: A partition of its states: one label per state, a dict, a function of the state, or a `Blocks`.
        discount: Discount factor in (0, 1). Defaults to `mdp.discount`.
        loss: The target for `loss_bound`. Defaults to 1e-6 times the largest absolute value.
        max_rounds: The maximum number of refinement rounds. Defaults to no limit.
        threads: The number of threads. It does not affect the result.

    Returns:
        The options, the abstract MDP and its solution. Its `loss_bound` bounds the remaining value loss.

    Raises:
        InputError: If `blocks` is not a partition of the states, or a parameter is out of range.

    Examples:
        >>> import markovrep as mr
        >>> problem = mr.domains.eight_rooms()
        >>> abstraction = mr.abstract(problem.mdp, problem.blocks, discount=0.98)
        >>> round(abstraction.realize().value, 4)
        0.5892
    """
    partition = Blocks.from_partition(mdp, blocks)
    discount = check_abstraction_discount(mdp.discount if discount is None else discount)
    loss, max_rounds = _check_stopping_criteria(loss, max_rounds)
    validate_exploration_depth(mdp, None)
    ground_mdp = add_terminal_transitions(mdp)
    thread_count = resolve_thread_count(threads)
    abstraction = Abstraction(
        ground_mdp,
        partition,
        discount=discount,
        goal_mask=None,
        decomposition=_core.BlockDecomposition(ground_mdp, partition.codes, len(partition), discount, thread_count),
        thread_count=thread_count,
        rebuild=partial(abstract, mdp, partition, discount=discount, loss=loss, max_rounds=max_rounds, threads=threads),
    )
    abstraction._refine_options(loss, max_rounds)
    return abstraction
