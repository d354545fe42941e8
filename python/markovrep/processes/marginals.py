"""The marginal distributions of observations and of rewards, by which chapter 5 compares processes."""

import numpy as np

from markovrep.errors import LimitError
from markovrep.processes.process import Process
from markovrep.processes.rdp.model import RDP
from markovrep.support.arrays import Array, Floats, Ints, sum_by_group
from markovrep.symbols import Alphabet

MAX_MARGINAL_ENTRIES = 2**27


def compute_row_marginals(process: Process, codes: Array, n_codes: int) -> Floats:
    """Return the distribution of the outcomes' `codes` in each row, (S * A + 1, n_codes). The initial row is last."""
    outcomes = process.outcomes
    n_rows = process.n_states * process.n_actions + 1
    if n_rows * n_codes > MAX_MARGINAL_ENTRIES:
        raise LimitError(
            f"a table of {n_rows:,} state-action pairs by {n_codes:,} symbols exceeds {MAX_MARGINAL_ENTRIES:,} entries"
        )
    marginals = sum_by_group(outcomes.rows * n_codes + codes, outcomes.probabilities, n_rows * n_codes)
    return marginals.reshape(n_rows, n_codes)


def build_successor_table(rdp: RDP, observations: Alphabet) -> Ints:
    """Return the next state, or -1, for each row and observation. It must not depend on the reward."""
    outcomes = rdp.outcomes
    successors = np.full((rdp.n_states * rdp.n_actions + 1, len(observations)), -1)
    successors[outcomes.rows, observations.encode_labels(rdp.observations)[outcomes.observations]] = outcomes.targets
    return successors


def to_reward_independent_rdp(rdp: RDP) -> RDP:
    """Return an RDP with the same distributions conditioned on observations and actions only.

    Termination becomes an absorbing state with reward 0.
    """
    if rdp.automaton.reward_bins is None and rdp.outcomes.targets.min() >= 0:
        return rdp
    try:
        return rdp.to_pomdp().to_rdp()
    except LimitError:
        raise LimitError(
            "observations and actions do not determine this RDP's state or termination, and too many beliefs are "
            "reachable; set a short horizon with with_horizon()"
        ) from None
