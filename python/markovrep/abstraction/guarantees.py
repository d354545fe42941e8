"""Value guarantees of a realizable abstraction: section 4.4 and Assumption 4.1 of Cipollone's thesis."""

import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markovrep.abstraction.boundaries import remove_cross_block_transitions
from markovrep.abstraction.exact_values import (
    RELATIVE_VALUE_TOLERANCE,
    compute_optimal_policy,
    compute_policy_values,
    compute_value_scale,
    require_unit_rewards,
)
from markovrep.abstraction.option_models import build_occupancy_mdp
from markovrep.abstraction.realization import Realizability, RealizationContext
from markovrep.abstraction.stacked_options import compute_block_transitions, stack_options
from markovrep.abstraction.two_mdp import BlockPair, TwoMDP, require_two_mdp
from markovrep.errors import InputError
from markovrep.planning.solution import compute_start_value
from markovrep.processes import END, MDP, Blocks, Option
from markovrep.processes.mdp.blocks import BlocksLike
from markovrep.processes.mdp.goals import add_terminal_transitions
from markovrep.processes.mdp.model import replace_rewards
from markovrep.processes.policies.options import OptionSets, build_relative_option
from markovrep.support import checks
from markovrep.support.arrays import Floats
from markovrep.symbols import Label


@dataclass(frozen=True, eq=False)
class Certificate:
    """The bound of Theorem 4.1 and Corollary 4.2, with the exact values that it bounds.

    Attributes:
        abstract_value: The optimal value of the abstract model.
        value: The exact ground value of the policy of `options`.
        loss: The optimal ground value minus `value`.
        bound: An upper bound on `abstract_value - value` (Theorem 4.1), and on `loss` if `is_admissible`
            (Corollary 4.2).
        is_admissible: Whether `abstract_value` is at least the optimal ground value.
        start_gap: The largest difference between the abstract and the ground initial probability of a block.
        realizability: The smallest alpha and beta for the options.
        options: The option that the policy takes in each (previous block, block).
    """

    abstract_value: float
    value: float
    loss: float
    bound: float
    is_admissible: bool
    start_gap: float
    realizability: Realizability
    options: dict[BlockPair, Option] = field(repr=False)


@dataclass(frozen=True)
class Homomorphism:
    """The errors of an approximate MDP homomorphism (equations 4.2 and 4.3).

    Attributes:
        transition_error: The largest error in the probability of a next block.
        reward_error: The largest error in a reward.
        transition_at: The ground (state index, action index) that attains `transition_error`.
        reward_at: The ground (state index, action index) that attains `reward_error`.
    """

    transition_error: float
    reward_error: float
    transition_at: tuple[int, int]
    reward_at: tuple[int, int]

    @property
    def is_exact(self) -> bool:
        """Whether both errors are at most 1e-9."""
        return max(self.transition_error, self.reward_error) <= 1e-9


def certify(
    mdp: MDP, blocks: BlocksLike, model: TwoMDP, options: Mapping[Any, Any] | None = None, *, discount: float
) -> Certificate:
    """Realize the optimal policy of `model` in `mdp`, and bound its value loss.

    Args:
        mdp: The ground MDP, with rewards in [0, 1].
        blocks: A partition of its states.
        model: The abstract model, with rewards in [0, 1].
        options: The options that realize the abstract actions, as in `realizability`.
        discount: The ground discount factor, in (0, 1) and at least `model.discount`.

    Returns:
        The bound of Theorem 4.1, with the exact values and loss.

    Raises:
        InputError: If a reward is outside [0, 1], or `model.discount` exceeds `discount`.
    """
    context = RealizationContext(mdp, blocks, discount)
    partition = context.blocks
    require_two_mdp(model)
    require_unit_rewards(mdp, "Theorem 4.1")
    for key, row in model.rows.items():
        if not 0 <= row.reward <= 1 + 1e-9:
            raise InputError(f"Theorem 4.1 requires abstract rewards in [0, 1]; row {key!r} has {row.reward:g}")
    if model.discount > discount:
        raise InputError(f"Theorem 4.1 requires model.discount <= discount; got {model.discount:g} > {discount:g}")
    fit = context.measure_realizability(model, options, averaged=False)
    abstract_value, abstract_policy = model.solve()
    # The bound does not depend on the option of a pair that is unreachable in the model, so any option is valid there.
    selected_options = {
        pair: build_relative_option(context.mdp, partition, partition.code(pair[1]), None)
        for pair in context.entry_sets
    }
    for (previous, block, action), option in fit.options.items():
        if abstract_policy.get((previous, block), action) == action:
            selected_options[previous, block] = option
    value = _evaluate_option_policy(context, selected_options)
    optimal_value = compute_start_value(mdp, compute_optimal_policy(mdp, discount)[1])
    abstract_initial = np.array([model.initial.get(block, 0) for block in partition.labels])
    start_gap = float(np.abs(abstract_initial - np.bincount(partition.codes, mdp.initial)).max())
    realization_term = (fit.beta + fit.alpha * len(partition) / (1 - model.discount)) / (1 - discount) ** 2
    return Certificate(
        abstract_value=abstract_value,
        value=value,
        loss=max(0.0, optimal_value - value),
        bound=realization_term + start_gap * len(partition) / (1 - model.discount),
        is_admissible=_is_optimistic(abstract_value, optimal_value, mdp, discount),
        start_gap=start_gap,
        realizability=fit,
        options=selected_options,
    )


def is_admissible(mdp: MDP, model: TwoMDP, *, discount: float) -> bool:
    """Check whether `model` is an admissible (optimistic) abstraction of `mdp`, by Definition 4.4.

    Args:
        mdp: The ground MDP.
        model: The abstract model.
        discount: The ground discount factor, in (0, 1).

    Returns:
        Whether the abstract optimal value is at least the ground one, each under its own initial distribution.
    """
    optimal_value = compute_start_value(mdp, compute_optimal_policy(mdp, discount)[1])
    return _is_optimistic(require_two_mdp(model).solve().value, optimal_value, mdp, discount)


def _is_optimistic(abstract_value: float, optimal_value: float, mdp: MDP, discount: float) -> bool:
    return abstract_value >= optimal_value - 10 * RELATIVE_VALUE_TOLERANCE * compute_value_scale(mdp, discount)


def options_value(
    mdp: MDP, blocks: BlocksLike, options: Mapping[BlockPair, Option | ArrayLike], *, discount: float
) -> float:
    """Evaluate a policy of options exactly.

    Args:
        mdp: The ground MDP.
        blocks: A partition of its states.
        options: The option, or its policy, for each reachable (previous block, block).
        discount: Discount factor in (0, 1).

    Returns:
        The expected discounted return under the initial distribution.

    Raises:
        InputError: If a reachable pair of blocks has no option.
    """
    return _evaluate_option_policy(RealizationContext(mdp, blocks, discount), options)


def _evaluate_option_policy(context: RealizationContext, options: Mapping[BlockPair, Any]) -> float:
    """Evaluate the Markov chain on (previous block, entry state) whose steps are entire options."""
    mdp = context.mdp
    blocks = context.blocks
    option_models = {}

    def list_outcomes(chain_state: tuple[Label, int], _: Label) -> list[tuple[float, Any, float]]:
        previous, state = chain_state
        block = blocks.get_label(state)
        if (previous, block) not in options:
            raise InputError(f"options has no option for block {block!r}, entered from {previous!r}")
        if (previous, block) not in option_models:
            option = build_relative_option(mdp, blocks, blocks.code(block), options[previous, block])
            option_models[previous, block] = context.compute_option_model(option)
        model = option_models[previous, block]
        row = np.searchsorted(model.states, state)
        probabilities = model.transitions[row] / context.discount
        reward = model.rewards[row]
        exit_outcomes = [
            (probability, (block, exit_state), reward)
            for probability, exit_state in zip(probabilities.tolist(), model.exits.tolist(), strict=True)
        ]
        return [(max(0, 1 - probabilities.sum()), END, reward), *exit_outcomes]

    initial = {(None, state): mdp.initial[state] for state in np.flatnonzero(mdp.initial).tolist()}
    chain = MDP.explore(initial, list_outcomes, [0])
    return compute_start_value(chain, compute_policy_values(chain, None, context.discount))


def least_abstract_discount(
    mdp: MDP, blocks: BlocksLike, options: OptionSets | None = None, *, discount: float
) -> float:
    """Compute the smallest abstract discount factor that satisfies Assumption 4.1.

    Args:
        mdp: The ground MDP, with rewards in [0, 1].
        blocks: A partition of its states.
        options: A list of options for each block. Defaults to all possible options.
        discount: The ground discount factor, in (0, 1).

    Returns:
        The abstract discount factor, which is at most `discount`.

    Raises:
        InputError: If a reward is outside [0, 1].
    """
    context = RealizationContext(mdp, blocks, discount)
    require_unit_rewards(mdp, "Assumption 4.1")
    within_block_mdp = remove_cross_block_transitions(context.mdp, context.blocks)
    occupancy_mdp = build_occupancy_mdp(within_block_mdp, discount)
    entry_states = np.concatenate(list(context.entry_sets.values()))

    def compute_min_ratio(policy: Floats) -> float:
        """Return the minimum over entry states of block occupancy / max(block value, 1)."""
        occupancy = compute_policy_values(occupancy_mdp, policy, discount)[entry_states]
        values = compute_policy_values(within_block_mdp, policy, discount)[entry_states]
        return float((occupancy / np.maximum(values, 1)).min())

    def solve_parametric_problem(ratio: float) -> Floats:
        """Return the policy that maximizes `ratio` * block value - block occupancy."""
        rewards = ratio * np.nan_to_num(within_block_mdp.rewards, neginf=0) - (1 - discount)
        parametric_mdp = replace_rewards(within_block_mdp, np.where(within_block_mdp.available, rewards, -np.inf))
        return compute_optimal_policy(parametric_mdp, discount)[0]

    if options is not None:
        policies = stack_options(context.mdp, context.blocks, options).policies
        return min(discount, 1 - min(map(compute_min_ratio, policies)))
    # Minimize the ratio over all policies by Dinkelbach's method.
    min_ratio = compute_min_ratio(solve_parametric_problem(0))
    while True:
        next_ratio = compute_min_ratio(solve_parametric_problem(min_ratio))
        if not next_ratio < min_ratio * (1 - 1e-9):
            return min(discount, 1 - min_ratio)
        min_ratio = next_ratio


def homomorphism(mdp: MDP, blocks: BlocksLike, abstract: MDP, actions: ArrayLike | None = None) -> Homomorphism:
    """Measure how far `blocks` and `actions` are from an MDP homomorphism of `mdp` onto `abstract`.

    Args:
        mdp: The ground MDP.
        blocks: A partition of its states.
        abstract: An MDP whose state names are the block labels.
        actions: The (S, A) abstract action index of each ground state and action. Defaults to the identity.

    Returns:
        The largest errors in the transition probabilities and rewards, and where they occur.

    Raises:
        InputError: If `actions` is invalid, or does not map a state's available actions onto those of its block.
    """
    partition = Blocks.from_partition(mdp, blocks)
    mdp = add_terminal_transitions(mdp)
    abstract = add_terminal_transitions(abstract)
    block_indices = np.array([abstract.names.get_state_index(label, abstract.n_states) for label in partition.labels])
    state_map = block_indices[partition.codes]
    if actions is None:
        action_map = np.tile(np.arange(mdp.n_actions), (mdp.n_states, 1))
    else:
        action_map = checks.check_array("actions", actions)
    states, ground_actions = np.nonzero(mdp.available)
    if (
        action_map.shape != mdp.rewards.shape
        or action_map.dtype.kind not in "iu"
        or not np.isin(action_map[states, ground_actions], range(abstract.n_actions)).all()
    ):
        raise InputError(
            f"actions must be an array of shape {mdp.rewards.shape} with integers in [0, {abstract.n_actions}); "
            f"got {reprlib.repr(action_map.tolist())}"
        )
    abstract_actions = action_map[states, ground_actions]
    is_covered = np.zeros((mdp.n_states, abstract.n_actions), np.bool_)
    is_covered[states, abstract_actions] = True
    has_mismatch = (is_covered != abstract.available[state_map]).any(1)
    if has_mismatch.any():
        state_name = mdp.names.get_state_name(int(has_mismatch.argmax()))
        raise InputError(f"actions must map the available actions of state {state_name!r} onto those of its block")
    ground_rows = states * mdp.n_actions + ground_actions
    abstract_rows = state_map[states] * abstract.n_actions + abstract_actions
    block_transitions = compute_block_transitions(mdp, state_map, abstract.n_states)
    differences = block_transitions[ground_rows] - abstract.to_sparse()[abstract_rows]
    transition_errors = abs(differences).max(axis=1).toarray().ravel()
    reward_errors = np.abs(mdp.rewards[states, ground_actions] - abstract.rewards.ravel()[abstract_rows])

    def locate_maximum(errors: Floats) -> tuple[int, int]:
        index = errors.argmax()
        return int(states[index]), int(ground_actions[index])

    return Homomorphism(
        transition_error=float(transition_errors.max()),
        reward_error=float(reward_errors.max()),
        transition_at=locate_maximum(transition_errors),
        reward_at=locate_maximum(reward_errors),
    )
