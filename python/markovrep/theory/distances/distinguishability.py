"""Distinguishability: the minimum distance between the suffix distributions of two states under a behavior policy."""

import math
from dataclasses import dataclass, field
from typing import Literal, get_args

from markovrep.errors import InputError
from markovrep.processes import RDP
from markovrep.processes.policies.schedule import StatePolicy
from markovrep.support import checks
from markovrep.symbols import Label
from markovrep.theory.behavior_rdp import BehaviorRdp
from markovrep.theory.distances.l1_distance import find_closest_pairs_by_l1
from markovrep.theory.distances.language_metric import (
    DEFAULT_LANGUAGE_FAMILY,
    LanguageFamily,
    check_language_family,
    find_closest_pairs_by_language,
)
from markovrep.theory.distances.linf_distance import find_closest_pairs_by_linf
from markovrep.theory.distances.suffix_distributions import compute_step_distributions

DistanceMetric = Literal["linf", "linf-prefix", "l1-prefix", "language"]


@dataclass(frozen=True)
class Distinguishability:
    """The distinguishability μ0 of an RDP, and a pair of states that attains it. `float()` returns `value`.

    Attributes:
        value: μ0, the minimum of `per_step`.
        step: The step at which `value` is attained, or None if it is infinite.
        states: Labels of the two closest states at `step`, or None if `value` is infinite.
        per_step: Minimum distance at each step that the policy reaches. It is infinite where only one state is reached.
    """

    value: float
    step: int | None
    states: tuple[Label, Label] | None
    per_step: tuple[float, ...] = field(repr=False)

    def __float__(self) -> float:
        return self.value


def distinguishability(
    rdp: RDP,
    policy: StatePolicy = None,
    metric: DistanceMetric = "linf-prefix",
    *,
    family: LanguageFamily | None = None,
) -> Distinguishability:
    """Compute the exact minimum distance between the suffix distributions of two states at the same step.

    The states are those of the minimal RDP that `policy` reaches. The distance is 0 if two states differ only outside
    the support of `policy`.

    Args:
        rdp: An RDP with a finite horizon.
        policy: The behavior policy, as action indices (S,), action probabilities (S, A) or (steps, S, A), or a
            `Schedule`. It must be equal on equivalent states. Defaults to uniform over the available actions.
        metric: "linf" is the maximum difference in the probability of a complete suffix, and "linf-prefix" of a prefix
            of one. "l1-prefix" is the L1 distance over prefixes of one length, maximized over lengths. "language" is
            the maximum difference in the probability of a language in `family`.
        family: The (i, j) of the language family X_{i,j}, for `metric="language"` only. A language matches up to j
            patterns in order, each of which fixes up to i of a step's action, reward and observation.
            Defaults to (3, 1).

    Returns:
        μ0, with the step and the states that attain it.

    Raises:
        InputError: If an argument is invalid, or `policy` differs between equivalent states.
        LimitError: If the computation would exceed a fixed operation budget.

    Examples:
        >>> import markovrep as mr
        >>> maze = mr.domains.t_maze(3, noise=2)
        >>> mr.theory.distinguishability(maze, mr.domains.t_maze_logger(maze)).value
        0.125
    """
    checks.check_choice("metric", metric, get_args(DistanceMetric))
    if family is not None and metric != "language":
        raise InputError(f"family applies only to metric='language'; got metric={metric!r}")
    family = DEFAULT_LANGUAGE_FAMILY if family is None else check_language_family(family)
    return compute_distinguishability(BehaviorRdp.from_policy(rdp, policy), metric, family)


def compute_distinguishability(
    behavior: BehaviorRdp, metric: DistanceMetric, family: LanguageFamily
) -> Distinguishability:
    distributions = compute_step_distributions(behavior)
    if metric == "language":
        closest_pairs = find_closest_pairs_by_language(distributions, family)
    elif metric == "l1-prefix":
        closest_pairs = find_closest_pairs_by_l1(distributions)
    else:
        closest_pairs = find_closest_pairs_by_linf(distributions, include_prefixes=metric == "linf-prefix")
    per_step = tuple(distance for distance, _, _ in closest_pairs)
    step = per_step.index(min(per_step))
    value, first, second = closest_pairs[step]
    if value == math.inf:
        return Distinguishability(value, step=None, states=None, per_step=per_step)
    labels = behavior.rdp.states
    representatives = distributions[step].representative_states
    return Distinguishability(value, step, (labels[representatives[first]], labels[representatives[second]]), per_step)
