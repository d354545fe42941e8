"""Reduction of `--reach`, `--until` and `--minimize` to reward maximization, the POMDP solver's only objective."""

import numpy as np

from markovrep.errors import InputError
from markovrep.processes import MDP, POMDP
from markovrep.processes.mdp.model import assemble_mdp
from markovrep.processes.pomdp.model import replace_outcome_rewards


def make_target_absorbing(mdp: MDP, *, reach: str | None, until: str | None, discount: float) -> MDP:
    """Return `mdp` with the states labeled `reach` or `until` made absorbing, with reward 0.

    With `reach`, the only reward is `discount` on entering such a state. With neither label, `mdp` is unchanged.
    """
    label = until if reach is None else reach
    if label is None:
        return mdp
    is_target = mdp.select_states(label)
    if reach is not None and mdp.initial[is_target].any():
        raise InputError(
            f"an initial state has the label {reach!r}; on a POMDP, --reach requires a label that no initial state has"
        )
    rewards = mdp.rewards if reach is None else discount * mdp.expected(is_target)
    rewards = np.where(is_target[:, None], 0, rewards)
    rewards = np.where(mdp.available, rewards, -np.inf)
    rows = mdp.compute_entry_rows()
    sources = rows // mdp.n_actions
    successors = np.where(is_target[sources], sources, mdp.successors)
    return assemble_mdp(rows, successors, mdp.probabilities, rewards, mdp.initial, rows_sum_to_one=True)


def negate_rewards(pomdp: POMDP) -> POMDP:
    return replace_outcome_rewards(pomdp, 0 - pomdp.joint.outcomes.rewards)  # unlike -x, avoids -0.0
