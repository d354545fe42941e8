"""Abel et al.'s four value-preserving option classes: measuring the errors of an option set, and constructing one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from markovrep.abstraction.boundaries import remove_cross_block_transitions
from markovrep.abstraction.exact_values import (
    check_abstraction_discount,
    compute_optimal_policy,
    compute_policy_values,
    compute_value_scale,
    convert_to_policy_table,
)
from markovrep.abstraction.option_models import OptionModel, compute_option_model
from markovrep.abstraction.shaping_quality import compute_max_exit_probability_gaps, require_goal_blocks
from markovrep.abstraction.stacked_options import (
    StackedOptions,
    build_averaged_mdp,
    compute_block_transitions,
    stack_options,
)
from markovrep.errors import InfeasibleError, InputError
from markovrep.planning.mdp.stationary import compute_reward_scale
from markovrep.processes import MDP, Blocks, Option
from markovrep.processes.mdp.blocks import BlocksLike
from markovrep.processes.mdp.goals import add_terminal_transitions
from markovrep.processes.mdp.model import replace_rewards
from markovrep.processes.policies.options import OptionSets
from markovrep.support import checks
from markovrep.support.arrays import Floats, sum_by_group
from markovrep.symbols import Label

BISECTION_STEPS = 20
ROUNDING_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Fit:
    """The errors with which an option set belongs to a class, and the resulting bound on the value loss.

    Attributes:
        errors: The class's errors by name, each maximized over the blocks.
        bound: The bound of Abel et al.'s Theorem 1.
        bound_by_block: The bound that each block's errors alone imply.
    """

    errors: dict[str, float]
    bound: float
    bound_by_block: dict[Label, float] = field(repr=False)


class ReferenceSolution:
    """A partitioned MDP with its optimal policy and values.

    Each `compute_*_gaps` method takes (S, A) action probabilities and returns an array of shape (blocks, errors).
    """

    def __init__(self, mdp: MDP, blocks: BlocksLike, discount: float, weights: ArrayLike | None = None) -> None:
        self.blocks = Blocks.from_partition(mdp, blocks)
        self.mdp = add_terminal_transitions(mdp)
        self.discount = check_abstraction_discount(discount)
        self.weights = weights
        self.policy, self.values = compute_optimal_policy(self.mdp, discount)

    def compute_block_maxima(self, state_values: Floats) -> Floats:
        """Return the maximum over each block's states, along the first axis."""
        maxima: Floats = np.maximum.reduceat(state_values[self.blocks.sorted_states], self.blocks.offsets[:-1])
        return maxima

    def compute_value_gaps(self, policy: Floats) -> Floats:
        option_q_values = compute_policy_values(self._exit_value_mdp, policy, self.discount)
        return self.compute_block_maxima(self.values - option_q_values).clip(0)[:, None]

    def compute_model_gaps(self, policy: Floats) -> Floats:
        gaps = []
        for model, optimal_model in zip(self._compute_option_models(policy), self._optimal_models, strict=True):
            reward_gap = np.abs(model.rewards - optimal_model.rewards).max()
            transition_gap = np.abs(model.transitions - optimal_model.transitions).max(initial=0)
            gaps.append((reward_gap, transition_gap))
        return np.array(gaps)

    def compute_duration_gaps(self, policy: Floats) -> Floats:
        from scipy import sparse

        require_goal_blocks(self.mdp, self.blocks)
        identity = sparse.eye_array(self.mdp.n_states)
        return compute_max_exit_probability_gaps(self.mdp, self.blocks, self.policy, policy, identity)[:, None]

    def compute_homomorphism_gaps(self, policy: Floats) -> Floats:
        """Evaluate equations 75 and 74 over all ground actions. Termination counts as one more block."""
        mdp = self.mdp
        codes = self.blocks.codes
        single_option = StackedOptions(self.blocks, policy[None], np.ones((len(self.blocks), 1), np.bool_))
        abstract_mdp = build_averaged_mdp(mdp, single_option, self.weights)
        transitions = compute_block_transitions(mdp, codes, len(self.blocks)).tocoo()
        if transitions.nnz:
            source_codes = codes[transitions.row // mdp.n_actions]
            abstract_probabilities = np.ravel(abstract_mdp.to_sparse()[source_codes, transitions.col])
        else:
            abstract_probabilities = transitions.data
        # The L1 distance is the abstract row's sum, plus a correction for each non-zero entry of the ground row.
        corrections = np.abs(transitions.data - abstract_probabilities) - abstract_probabilities
        row_corrections = sum_by_group(transitions.row, corrections, mdp.rewards.size).reshape(mdp.rewards.shape)
        abstract_termination = abstract_mdp.shortfalls()[codes]
        transition_gaps = row_corrections + 1 - abstract_termination + np.abs(mdp.shortfalls() - abstract_termination)
        reward_gaps = np.abs(mdp.rewards - abstract_mdp.rewards[codes])
        return self.compute_block_maxima(np.where(mdp.available, (reward_gaps, transition_gaps), 0).max(2).T)

    def build_options(self, policy: Floats) -> list[Option]:
        """Restrict `policy` to each block."""
        return [
            Option(states, policy[states], states) for states in map(self.blocks.get_states, range(len(self.blocks)))
        ]

    def _compute_option_models(self, policy: Floats) -> list[OptionModel]:
        return [compute_option_model(self.mdp, option, self.discount) for option in self.build_options(policy)]

    @cached_property
    def _optimal_models(self) -> list[OptionModel]:
        return self._compute_option_models(self.policy)

    @cached_property
    def _exit_value_mdp(self) -> MDP:
        """The MDP in which leaving a block terminates with the exit state's V*, so that policy values are Q*(s, o)."""
        within_block_mdp = remove_cross_block_transitions(self.mdp, self.blocks)
        exit_values = self.mdp.expected(self.values) - within_block_mdp.expected(self.values)
        return replace_rewards(within_block_mdp, within_block_mdp.rewards + self.discount * exit_values)


class OptionClass(NamedTuple):
    """An option class. The bound of Theorem 1 is the dot product of its coefficients and errors over `1 - discount`."""

    error_names: tuple[str, ...]
    compute_gaps: Callable[[ReferenceSolution, Floats], Floats]
    compute_coefficients: Callable[[MDP, float], list[float]]


def _compute_reward_range(mdp: MDP) -> float:
    return float(np.ptp(np.append(mdp.rewards[mdp.available], 0)))


HOMOMORPHISM = "homomorphism"
OPTION_CLASSES = {
    "value": OptionClass(("value",), ReferenceSolution.compute_value_gaps, lambda mdp, discount: [1]),
    "model": OptionClass(
        ("reward", "transition"),
        ReferenceSolution.compute_model_gaps,
        lambda mdp, discount: [1, mdp.n_states * compute_value_scale(mdp, discount)],
    ),
    "duration": OptionClass(
        ("transition",), ReferenceSolution.compute_duration_gaps, lambda mdp, discount: [mdp.n_states / (1 - discount)]
    ),
    HOMOMORPHISM: OptionClass(
        ("reward", "transition"),
        ReferenceSolution.compute_homomorphism_gaps,
        lambda mdp, discount: [2, discount * _compute_reward_range(mdp) / (1 - discount)],
    ),
}


def option_fit(
    mdp: MDP,
    blocks: BlocksLike,
    options: OptionSets,
    kind: str = "value",
    *,
    discount: float,
    weights: ArrayLike | None = None,
) -> Fit:
    """Measure the errors with which `options` belongs to one of Abel et al.'s classes.

    Args:
        mdp: The ground MDP.
        blocks: A partition of its states.
        options: A list for each block, of `Option` objects or their policies.
        kind: `"value"`, `"model"` or `"duration"`, which measure the best option of each block against the optimal
            policy; or `"homomorphism"`, which measures all options.
        discount: Discount factor in (0, 1).
        weights: For `"homomorphism"`, the weight of each state in its block's average. Defaults to uniform.

    Returns:
        The errors, and the bound of Theorem 1 on the value loss.

    Raises:
        InputError: If `kind` is unknown; or is `"duration"`, and `mdp` is not a goal MDP with separate goal blocks.
    """
    option_class = OPTION_CLASSES[checks.check_choice("kind", kind, OPTION_CLASSES)]
    reference = ReferenceSolution(mdp, blocks, discount, weights)
    policies = stack_options(reference.mdp, reference.blocks, options).policies
    coefficients = np.array(option_class.compute_coefficients(mdp, discount)) / (1 - discount)
    gaps = np.array([option_class.compute_gaps(reference, policy) for policy in policies])
    if kind == HOMOMORPHISM:
        block_errors = gaps.max(0)
    else:
        best_options = (gaps @ coefficients).argmin(0)
        block_errors = gaps[best_options, np.arange(gaps.shape[1])]
    errors = block_errors.max(0)
    return Fit(
        errors=dict(zip(option_class.error_names, errors.tolist(), strict=True)),
        bound=float(errors @ coefficients),
        bound_by_block=dict(zip(reference.blocks.labels, (block_errors @ coefficients).tolist(), strict=True)),
    )


def noisy_options(
    mdp: MDP, blocks: BlocksLike, *, discount: float, noise: float = 0.05, decoys: int = 0
) -> dict[Label, list[Option]]:
    """Build the options of Abel et al.'s experiments.

    Args:
        mdp: The ground MDP.
        blocks: A partition of its states.
        discount: Discount factor in (0, 1).
        noise: The probability that the first option takes a uniformly random action instead of the optimal one.
        decoys: The number of additional options, which act uniformly at random. At most 1,000.

    Returns:
        `1 + decoys` options for each block.
    """
    reference = ReferenceSolution(mdp, blocks, discount)
    noise = checks.check_unit_interval("noise", noise)
    noisy_policy = _mix_with_uniform_policy(reference, np.full(len(reference.blocks), noise))
    uniform_policies = [convert_to_policy_table(mdp, None)] * checks.check_integer("decoys", decoys, 0, 1000)
    return _build_option_sets(reference, [noisy_policy, *uniform_policies])


def class_options(
    mdp: MDP,
    blocks: BlocksLike,
    kind: str = "value",
    *,
    discount: float,
    weights: ArrayLike | None = None,
    value: float | None = None,
    reward: float | None = None,
    transition: float | None = None,
) -> dict[Label, list[Option]]:
    """Construct options that belong to one of Abel et al.'s classes, with given maximum errors.

    For `"value"`, `"model"` and `"duration"`, each block gets the optimal policy mixed with the uniform one, at the
    largest noise level that bisection finds within the errors. For `"homomorphism"`, it gets every candidate within
    the errors, of the optimal policy, the uniform policy and each constant action.

    Args:
        mdp: The ground MDP.
        blocks: A partition of its states.
        kind: The class, as in `option_fit`.
        discount: Discount factor in (0, 1).
        weights: For `"homomorphism"`, the weight of each state in its block's average. Defaults to uniform.
        value: The maximum gap in Q*. Required for `"value"`.
        reward: The maximum reward error. Required for `"model"` and `"homomorphism"`.
        transition: The maximum transition error. Required for `"model"`, `"duration"` and `"homomorphism"`.

    Returns:
        A list of options for each block.

    Raises:
        InputError: If the given errors are not exactly those of `kind`.
        InfeasibleError: If `kind` is `"homomorphism"`, and a block has no candidate within the errors.
    """
    option_class = OPTION_CLASSES[checks.check_choice("kind", kind, OPTION_CLASSES)]
    arguments = {"value": value, "reward": reward, "transition": transition}
    errors = {name: error for name, error in arguments.items() if error is not None}
    if set(errors) != set(option_class.error_names):
        expected = " and ".join(f"{name}=" for name in option_class.error_names)
        raise InputError(f"kind={kind!r} requires exactly {expected}; got {', '.join(errors) or 'no errors'}")
    reference = ReferenceSolution(mdp, blocks, discount, weights)
    max_errors = np.array(
        [checks.check_range(name, errors[name], 0, np.inf, closed=True) for name in option_class.error_names]
    )
    if kind == HOMOMORPHISM:
        rounding_errors = ROUNDING_TOLERANCE * np.array([compute_reward_scale(mdp), 1])
        return _select_homomorphic_options(reference, max_errors + rounding_errors)
    noise = np.zeros(len(reference.blocks))
    for iteration in range(BISECTION_STEPS):
        candidate_noise = np.minimum(noise + 0.5**iteration, 1)
        gaps = option_class.compute_gaps(reference, _mix_with_uniform_policy(reference, candidate_noise))
        noise = np.where((gaps <= max_errors).all(1), candidate_noise, noise)
    return _build_option_sets(reference, [_mix_with_uniform_policy(reference, noise)])


def _select_homomorphic_options(reference: ReferenceSolution, max_errors: Floats) -> dict[Label, list[Option]]:
    mdp = reference.mdp
    constant_policies = [
        np.where(mdp.available[:, [action]], one_hot, reference.policy)
        for action, one_hot in enumerate(np.eye(mdp.n_actions))
    ]
    policies = [reference.policy, convert_to_policy_table(mdp, None), *constant_policies]
    gaps = np.array([reference.compute_homomorphism_gaps(policy) for policy in policies])
    option_sets = {}
    for code, (label, candidates) in enumerate(_build_option_sets(reference, policies).items()):
        block_gaps = gaps[:, code]
        feasible = [option for option, gap in zip(candidates, block_gaps, strict=True) if (gap <= max_errors).all()]
        if not feasible:
            reward_gap, transition_gap = block_gaps[(block_gaps - max_errors).max(1).argmin()]
            raise InfeasibleError(
                f"no candidate option for block {label!r} is within the given errors; the closest has "
                f"reward={reward_gap:.3g}, transition={transition_gap:.3g}",
                (label,),
            )
        option_sets[label] = list({option.policy.tobytes(): option for option in feasible}.values())
    return option_sets


def _mix_with_uniform_policy(reference: ReferenceSolution, block_noise: Floats) -> Floats:
    noise = block_noise[reference.blocks.codes, None]
    return (1 - noise) * reference.policy + noise * convert_to_policy_table(reference.mdp, None)


def _build_option_sets(reference: ReferenceSolution, policies: list[Floats]) -> dict[Label, list[Option]]:
    options_by_policy = [reference.build_options(policy) for policy in policies]
    return {
        label: [options[code] for options in options_by_policy] for code, label in enumerate(reference.blocks.labels)
    }
