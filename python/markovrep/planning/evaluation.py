"""Exact policy evaluation and occupancy measures."""

from dataclasses import dataclass, field, replace

import numpy as np

from markovrep import _core
from markovrep.errors import InputError, LimitError
from markovrep.planning.mdp import graph_analysis
from markovrep.planning.mdp.target_set import TargetSet
from markovrep.planning.mdp.total_reward import DivergentReturnError
from markovrep.planning.objective import resolve_problem
from markovrep.planning.solution import compute_start_value
from markovrep.processes import MDP, POMDP, RDP, HistoryPolicy
from markovrep.processes.mdp.name_table import StateSet
from markovrep.processes.policies.schedule import MAX_TABLE_ENTRIES, StatePolicy, build_policy_table
from markovrep.processes.pomdp.model import build_state_independent_policy, resolve_horizon_and_discount
from markovrep.processes.process import resolve_horizon
from markovrep.processes.product import build_policy_product
from markovrep.support.arrays import Bools, Floats


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The result of exact policy evaluation.

    Attributes:
        value: Expected return from the initial distribution.
        error_bound: Upper bound on the absolute numerical error of each value.
        values: Value of each state, shape (S,), or None for a history-dependent policy. At discount 1, it is NaN
            where the total reward is undefined.
    """

    value: float
    error_bound: float
    values: Floats | None = field(repr=False)


def evaluate(
    process: MDP | RDP | POMDP,
    policy: StatePolicy | HistoryPolicy = None,
    *,
    horizon: int | None = None,
    discount: float | None = None,
    reach: StateSet | None = None,
    until: StateSet | None = None,
) -> Evaluation:
    """Compute the exact value of `policy` in a known model, for any objective of `solve`.

    Args:
        process: The model.
        policy: Action indices (S,), action probabilities (S, A) or (steps, S, A), or a `Schedule`. For a POMDP, one
            action distribution (A,) instead. For an RDP or a POMDP, also a history-dependent policy with `start`,
            `action` and `update` methods. Defaults to the uniform policy.
        horizon: Number of actions in the return, with the same default as in `solve`.
        discount: Discount factor in [0, 1], with the same default as in `solve`.
        reach: Target states. The value becomes the probability of reaching them.
        until: Target states at which the return ends.

    Returns:
        The expected return from the initial distribution and from each state, with an error bound.

    Raises:
        InputError: If an argument is invalid, a history-dependent policy is combined with an MDP or a target, or the
            total reward is undefined in an initial state.
        LimitError: If the policy table, or the product of `process` and `policy`, is too large.

    Examples:
        >>> import markovrep as mr
        >>> mdp = mr.MDP.from_sparse([[1], [1]], [[1, 2]])  # one state, two actions
        >>> mr.evaluate(mdp, [[0.5, 0.5]], horizon=4).value
        6.0
    """
    has_target = reach is not None or until is not None
    if isinstance(process, POMDP):
        horizon, discount = resolve_horizon_and_discount(process, horizon, discount)
    if isinstance(policy, HistoryPolicy):
        if not isinstance(process, RDP | POMDP):
            raise InputError(f"a history-dependent policy requires an RDP or a POMDP; got {type(process).__name__}")
        if has_target:
            raise InputError("reach and until are not supported with a history-dependent policy")
        horizon = resolve_horizon(process.horizon, horizon)
        product = build_policy_product(process.joint if isinstance(process, POMDP) else process, policy, horizon)
        return replace(evaluate(product.to_mdp(), horizon=horizon, discount=discount), values=None)
    if isinstance(process, POMDP):
        policy = build_state_independent_policy(process, policy)
        process = process.to_mdp()
    mdp, objective = resolve_problem(process, horizon, discount, has_target=has_target)
    table = build_policy_table(policy, mdp.available, objective.horizon)
    target = TargetSet.from_arguments(mdp, reach, until)
    model = mdp if target is None else target.build_stopped_mdp(objective.discount)
    if objective.horizon is not None:
        values, error_bound = _core.evaluate_finite_horizon(model, table, objective.horizon, objective.discount)
    elif objective.is_total_reward:
        values, error_bound = _evaluate_total_reward(model, table[0], target)
    else:
        values, error_bound = _core.evaluate_infinite_horizon(model, table, objective.discount)
    if target is not None:
        values = target.to_objective_values(values)
    return Evaluation(compute_start_value(mdp, values), error_bound, values)


def occupancy(
    process: MDP | RDP, policy: StatePolicy = None, *, horizon: int | None = None, discount: float | None = None
) -> Floats:
    """Compute the state-action occupancy measure of `policy` from the initial distribution.

    Args:
        process: The model.
        policy: Action indices (S,), action probabilities (S, A) or (steps, S, A), or a `Schedule`. Defaults to uniform
            over the available actions.
        horizon: Number of steps, with the same default as in `solve`.
        discount: Discount factor in [0, 1], with the same default as in `solve`.

    Returns:
        With a horizon H, shape (H, S, A): the probability of each pair at each step, times `discount ** step`.
        Without one, shape (S, A): the sum of that over all steps, times `1 - discount`. At discount 1, it is instead
        the expected number of visits to each pair, and 0 in terminal states.

    Raises:
        InputError: If `process` is a POMDP, an argument is invalid, or an undiscounted episode may never terminate.
        LimitError: If the finite-horizon table is too large.
    """
    if isinstance(process, POMDP):
        raise InputError("occupancy requires an MDP or an RDP; for the hidden states of a POMDP, pass its to_mdp()")
    mdp, objective = resolve_problem(process, horizon, discount)
    table = build_policy_table(policy, mdp.available, objective.horizon)
    if objective.is_total_reward:
        terminating_actions = mdp.terminal[:, None] | (mdp.shortfalls() > 0)
        nonterminating = _find_improper_states(mdp, table[0] > 0, terminating_actions)
        _reject_initial_states(mdp, nonterminating, "may never terminate")
        table = table * ~(nonterminating | mdp.terminal)[:, None]
    if objective.horizon is None:
        visits = _core.compute_infinite_horizon_occupancy(mdp, table, mdp.initial, objective.discount).clip(0)
        normalizer = 1 if objective.is_total_reward else 1 - objective.discount
        pair_occupancy: Floats = normalizer * visits[:, None] * table[0]
        return pair_occupancy
    if objective.horizon * mdp.rewards.size > MAX_TABLE_ENTRIES:
        raise LimitError(
            f"an occupancy table of {objective.horizon:,} steps by {mdp.n_states:,} states by {mdp.n_actions:,} "
            f"actions exceeds {MAX_TABLE_ENTRIES:,} entries; reduce horizon"
        )
    steps = np.arange(objective.horizon)
    state_probabilities = _core.compute_finite_horizon_occupancy(mdp, table, mdp.initial, objective.horizon)
    discounted = (objective.discount**steps)[:, None, None] * state_probabilities.reshape(objective.horizon, -1, 1)
    step_occupancy: Floats = discounted * table[np.minimum(steps, len(table) - 1)]
    return step_occupancy


def _evaluate_total_reward(mdp: MDP, policy: Floats, target: TargetSet | None) -> tuple[Floats, float]:
    """Return the undiscounted values of an (S, A) `policy`, with NaN where undefined, and their error bound."""
    support = policy > 0
    reward_free = ~graph_analysis.find_states_reaching(mdp, support, mdp.rewards != 0)
    if target is None or target.is_reachability:
        undefined = _find_improper_states(mdp, support, reward_free[:, None] | (mdp.shortfalls() > 0))
        _reject_initial_states(mdp, undefined, "may receive nonzero rewards infinitely often")
    else:
        undefined = _find_improper_states(mdp, support, target.reaching_actions)
        undefined |= graph_analysis.find_states_reaching(mdp, support, target.failing_actions)
        _reject_initial_states(mdp, undefined, "may never reach the target")
    transient_policy = policy * ~(reward_free | undefined)[:, None]
    values, error_bound = _core.evaluate_infinite_horizon(mdp, transient_policy[None], 1)
    return np.where(undefined, np.nan, values), error_bound


def _find_improper_states(mdp: MDP, support: Bools, exits: Bools) -> Bools:
    """Return the states from which a policy with this `support` may reach a state where `exits` are unreachable."""
    cannot_exit = ~graph_analysis.find_states_reaching(mdp, support, exits)
    return graph_analysis.find_states_reaching(mdp, support, cannot_exit[:, None])


def _reject_initial_states(mdp: MDP, divergent: Bools, reason: str) -> None:
    """Raise `DivergentReturnError` if a `divergent` state has positive initial probability."""
    divergent_initial = divergent & (mdp.initial > 0)
    if divergent_initial.any():
        state = mdp.names.get_state_name(int(np.argmax(divergent_initial)))
        raise DivergentReturnError(f"from state {state!r} the policy {reason}")
