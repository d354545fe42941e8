"""2-MDPs, whose transitions may depend on the previous block, and AbstractOne, which fits their rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from markovrep.abstraction.exact_values import check_abstraction_discount, compute_optimal_policy
from markovrep.errors import InputError
from markovrep.planning.solution import compute_start_value
from markovrep.processes import END, MDP
from markovrep.processes.mdp.goals import add_terminal_transitions
from markovrep.support import checks
from markovrep.symbols import Label

TOLERANCE = 1e-9

BlockPair = tuple[Label, Label]
RowKey = tuple[Label, Label, Label]
"""(previous block, block, action). The previous block is `None` at the start of an episode."""


class Row(NamedTuple):
    """The transition of a `TwoMDP` for one (previous block, block, action).

    Attributes:
        moves: The probability of each next block. With the remaining probability the episode terminates.
        reward: The expected reward.
    """

    moves: Mapping[Any, float]
    reward: float = 0.0


class Targets(NamedTuple):
    """What an option must achieve to realize an abstract action.

    Attributes:
        occupancy: The normalized discounted occupancy of each other block.
        value: The block value.
    """

    occupancy: Mapping[Any, float]
    value: float


class AbstractPlan(NamedTuple):
    """The solution of a `TwoMDP`.

    Attributes:
        value: The optimal value under the initial distribution.
        policy: For each reachable (previous block, block), the action to repeat until the block changes.
    """

    value: float
    policy: dict[BlockPair, Label]


@dataclass(frozen=True, eq=False, repr=False)
class TwoMDP:
    """A second-order MDP over blocks: the abstract model of chapter 4 of Cipollone's thesis.

    Attributes:
        rows: The `Row` of each (previous block, block, action). An action without a row is unavailable. The previous
            block is `None` at the start of an episode.
        initial: The probability of each initial block.
        discount: Discount factor in (0, 1).
        requested: The targets that were passed to `abstract_one`.
        shortfalls: The amount by which a row's block value is below its requested target, where it is.
    """

    rows: Mapping[RowKey, Row]
    initial: Mapping[Any, float]
    discount: float
    requested: Mapping[RowKey, Targets] = field(default_factory=dict, kw_only=True)
    shortfalls: Mapping[RowKey, float] = field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        check_abstraction_discount(self.discount)
        if not isinstance(self.rows, Mapping):
            raise InputError(f"rows must be a dict; got {type(self.rows).__name__}")
        if not _is_subdistribution(self.initial) or sum(self.initial.values()) < 1 - TOLERANCE:
            raise InputError(f"initial must be a dict of block probabilities that sum to 1; got {self.initial!r}")
        rows = {}
        for key, row in self.rows.items():
            if not (_is_tuple(key, length=3) and _is_tuple(row, length=2) and _is_subdistribution(row[0])):
                raise InputError(
                    f"rows must map (previous, block, action) to (dict of probabilities, reward); got {key!r}: {row!r}"
                )
            transitions = {block: probability for block, probability in row[0].items() if probability > 0}
            rows[key] = Row(transitions, checks.check_range(f"the reward of {key}", row[1], -np.inf))
        for key, row in rows.items():
            _, block, action = key
            loop_key = block, block, action
            if block in row.moves and loop_key not in rows:
                raise InputError(f"row {key} can stay in its block, so rows must include the self-loop row {loop_key}")
        object.__setattr__(self, "rows", rows)

    @staticmethod
    def from_mdp(mdp: MDP, *, discount: float) -> TwoMDP:
        """Convert an MDP into a 2-MDP whose rows do not depend on the previous block.

        Args:
            mdp: An MDP whose states are the blocks.
            discount: Discount factor in (0, 1).

        Returns:
            The equivalent 2-MDP.
        """
        mdp = add_terminal_transitions(mdp)
        states = mdp.states
        rows_by_state: dict[Label, dict[Label, Row]] = {state: {} for state in states}
        for row_index in np.flatnonzero(mdp.available).tolist():
            state_index, action_index = divmod(row_index, mdp.n_actions)
            entries = slice(*mdp.row_offsets[row_index : row_index + 2])
            transitions: dict[Label, float] = {}
            for successor, probability in zip(
                mdp.successors[entries].tolist(), mdp.probabilities[entries].tolist(), strict=True
            ):
                transitions[states[successor]] = transitions.get(states[successor], 0) + probability
            reward = float(mdp.rewards.flat[row_index])
            rows_by_state[states[state_index]][mdp.actions[action_index]] = Row(transitions, reward)
        pairs = [(previous, state) for state in states for previous in (None, state)]
        for state, state_rows in rows_by_state.items():
            pairs += [(state, next_state) for row in state_rows.values() for next_state in row.moves]
        rows = {(*pair, action): row for pair in dict.fromkeys(pairs) for action, row in rows_by_state[pair[1]].items()}
        initial = {
            state: probability for state, probability in zip(states, mdp.initial.tolist(), strict=True) if probability
        }
        return TwoMDP(rows, initial, discount)

    def targets(self, key: RowKey, *, ground_discount: float) -> Targets:
        """Compute the targets of repeating an action until the block changes (equations 4.5 and 4.6).

        Args:
            key: (previous block, block, action), with two different blocks.
            ground_discount: The discount factor of the ground MDP.

        Returns:
            The occupancy of each other block, and the block value.

        Raises:
            InputError: If `key` is not in `rows`, or is a self-loop row.
        """
        transitions, value = self._eliminate_self_loop(key)
        scale = (1 - check_abstraction_discount(ground_discount)) * self.discount
        return Targets({block: scale * probability for block, probability in transitions.items()}, value)

    def to_mdp(self, *, holds: bool = True) -> MDP:
        """Convert the model into an ordinary MDP.

        Args:
            holds: Whether one step repeats its action until the block changes.

        Returns:
            The MDP whose states are the reachable pairs (previous block, block).
        """

        def list_outcomes(pair: BlockPair, action: Label) -> list[tuple[float, Any, float]]:
            key = (*pair, action)
            if key not in self.rows:
                return []
            transitions, reward = self._eliminate_self_loop(key) if holds else self.rows[key]
            outcomes = [(probability, (pair[1], block), reward) for block, probability in transitions.items()]
            return [(max(0.0, 1 - sum(transitions.values())), END, reward), *outcomes]

        initial = {(None, block): probability for block, probability in self.initial.items()}
        actions = dict.fromkeys(action for _, _, action in self.rows)
        return replace(MDP.explore(initial, list_outcomes, actions), discount=self.discount)

    def solve(self) -> AbstractPlan:
        """Find the best policy that repeats its action until the block changes. Theorem 4.1 holds only for these.

        Returns:
            The optimal `value`, and the `policy` as a dict from (previous block, block) to action.
        """
        mdp = self.to_mdp()
        policy, values = compute_optimal_policy(mdp, self.discount)
        pairs: Any = mdp.states
        actions = {pair: mdp.actions[index] for pair, index in zip(pairs, policy.argmax(1), strict=True)}
        return AbstractPlan(compute_start_value(mdp, values), actions)

    def __repr__(self) -> str:
        n_blocks = len({key[1] for key in self.rows})
        return f"TwoMDP({n_blocks:,} blocks, {len(self.rows):,} rows, discount {self.discount:g})"

    def _eliminate_self_loop(self, key: RowKey) -> Row:
        """Return the discounted multi-step row for repeating the action of `key` until the block changes."""
        if key not in self.rows or key[0] == key[1]:
            raise InputError(f"key must be a row (previous, block, action) with previous != block; got {key!r}")
        _, block, action = key
        first = self.rows[key]
        loop = self.rows.get((block, block, action), Row({}))
        loop_weight = self.discount * first.moves.get(block, 0) / (1 - self.discount * loop.moves.get(block, 0))
        transitions = {
            target: first.moves.get(target, 0) + loop_weight * loop.moves.get(target, 0)
            for target in {**first.moves, **loop.moves}
            if target != block
        }
        return Row(transitions, first.reward + loop_weight * loop.reward)


def require_two_mdp(model: TwoMDP) -> TwoMDP:
    if not isinstance(model, TwoMDP):
        raise InputError(f"model must be a TwoMDP, such as TwoMDP.from_mdp(...); got {type(model).__name__}")
    return model


def abstract_one(
    model: TwoMDP, key: RowKey, targets: Targets, *, ground_discount: float, predecessors: Iterable[Label] | None = None
) -> TwoMDP:
    """Set the targets of one row while preserving those of the other predecessors (Algorithm 4.1, corrected).

    All occupancies are met exactly. The predecessors have one self-loop reward in common, so a block value can be
    below its target, but never above it.

    Args:
        model: The 2-MDP to update.
        key: (previous block, block, action), with two different blocks.
        targets: The occupancies and the block value for `key`.
        ground_discount: The discount factor of the ground MDP.
        predecessors: The previous blocks whose targets are preserved. Defaults to all that have a row for this block
            and action.

    Returns:
        A new 2-MDP. Its `shortfalls` lists the block values that are below their targets.

    Raises:
        InputError: If `key` or `targets` is invalid, or `model.discount` is too small for the targets.
    """
    if not _is_tuple(key, length=3) or key[0] == key[1]:
        raise InputError(f"key must be (previous, block, action), with another block or None as previous; got {key!r}")
    if not (_is_tuple(targets, length=2) and _is_subdistribution(targets[0])):
        raise InputError(f"targets must be (dict of occupancies, block value); got {targets!r}")
    checks.check_range("the block value", targets[1], -np.inf)
    require_two_mdp(model)
    previous, block, action = key
    if predecessors is None:
        predecessors = [row_key[0] for row_key in model.rows if row_key[1:] == (block, action)]
    other_keys = [(other, block, action) for other in predecessors if other not in (previous, block)]
    targets_by_key = {
        other_key: model.requested.get(other_key) or model.targets(other_key, ground_discount=ground_discount)
        for other_key in other_keys
    }
    targets_by_key[key] = Targets(*targets)
    rows, shortfalls = fit_abstract_rows(targets_by_key, model.discount, check_abstraction_discount(ground_discount))
    other_shortfalls = {row_key: amount for row_key, amount in model.shortfalls.items() if row_key not in rows}
    return replace(
        model,
        rows={**model.rows, **rows},
        requested={**model.requested, **targets_by_key},
        shortfalls=other_shortfalls | shortfalls,
    )


def fit_abstract_rows(
    targets_by_key: Mapping[RowKey, Targets], discount: float, ground_discount: float
) -> tuple[dict[RowKey, Row], dict[RowKey, float]]:
    """Return the rows of one block and action, including the self-loop row, and their shortfalls in block value."""
    _, block, action = next(iter(targets_by_key))
    transitions = {}
    loop_weights = {}
    for key, (occupancy, value) in targets_by_key.items():
        exit_probabilities = {
            target: amount / ((1 - ground_discount) * discount)
            for target, amount in occupancy.items()
            if target != block
        }
        stay_probability = 1 - sum(exit_probabilities.values())
        if value < -TOLERANCE:
            raise InputError(f"AbstractOne requires rewards in [0, 1], but the block value of {key!r} is {value:.6g}")
        if stay_probability < -TOLERANCE or (stay_probability <= 0 and value > 1 + TOLERANCE):
            raise InputError(
                f"the abstract discount {discount:g} is too small for {key!r}; see least_abstract_discount"
            )
        stay_probability = max(stay_probability, 0)
        transitions[key] = exit_probabilities | {block: stay_probability}
        loop_weights[key] = discount * stay_probability / (1 - discount)
    # A block value is first_reward + loop_weight * loop_reward, with both rewards in [0, 1]. Take the smallest loop
    # reward that meets every target, capped so that no block value exceeds its target.
    loop_terms = [(targets_by_key[key].value, weight) for key, weight in loop_weights.items() if weight > 0]
    required_reward = max([0, *((value - 1) / weight for value, weight in loop_terms)])
    loop_reward = max(0, min([required_reward, 1, *(value / weight for value, weight in loop_terms)]))
    first_rewards = {key: targets_by_key[key].value - weight * loop_reward for key, weight in loop_weights.items()}
    rows = {key: Row(transitions[key], min(1, max(0, reward))) for key, reward in first_rewards.items()}
    rows[block, block, action] = Row({block: 1}, loop_reward)
    return rows, {key: reward - 1 for key, reward in first_rewards.items() if reward > 1 + TOLERANCE}


def _is_tuple(value: object, *, length: int) -> bool:
    return isinstance(value, tuple) and len(value) == length


def _is_subdistribution(probabilities: Any) -> bool:
    """Return whether `probabilities` is a mapping whose values are non-negative and sum to at most 1."""
    try:
        values = probabilities.values()
        return all(value >= 0 for value in values) and bool(sum(values) <= 1 + 2 * TOLERANCE)
    except AttributeError, TypeError:
        return False
