"""The sample-complexity bounds of chapter 6, as functions of scalar parameters.

Each bound is rounded up, and is infinite if no sample size suffices or if it overflows a float. The computation is in
log space, because (ARO)^H overflows at moderate horizons. `epsilon` assumes rewards in [0, 1].
"""

import math
import sys
from dataclasses import dataclass

from markovrep.errors import InputError
from markovrep.support import checks
from markovrep.theory.distances.language_metric import (
    DEFAULT_LANGUAGE_FAMILY,
    LanguageFamily,
    check_language_family,
    count_languages,
)

MAX_FLOAT_LOG = math.log(sys.float_info.max)


@dataclass(frozen=True, kw_only=True)
class Sizes:
    """The dimensions of an RDP that appear in the sample-complexity bounds.

    Attributes:
        horizon: H, the number of steps.
        n_actions: A, the number of actions.
        n_observations: O, the number of observations.
        n_rewards: R, the number of distinct rewards.
        n_states: Q, the number of states of the minimal acyclic RDP, including the one before the first observation
            and the final one. None selects the worst case, 2(AO)^H.

    Raises:
        InputError: If a dimension is not a positive integer.
    """

    horizon: int
    n_actions: int
    n_observations: int
    n_rewards: int
    n_states: int | None = None

    def __post_init__(self) -> None:
        for name, size in list(vars(self).items()):
            if size is not None or name != "n_states":
                object.__setattr__(self, name, checks.check_integer(name, size))

    @property
    def log_alphabet_size(self) -> float:
        """The natural logarithm of AO."""
        return math.log(self.n_actions * self.n_observations)

    @property
    def log_states(self) -> float:
        """The natural logarithm of Q."""
        return math.log(2) + self.horizon * self.log_alphabet_size if self.n_states is None else math.log(self.n_states)


def prefix_suffixes(sizes: Sizes, *, mu: float, delta: float = 0.05) -> float:
    """Compute the number of suffixes per state for one prefix test to detect a distance of `mu` (Lemma 6.14).

    Args:
        sizes: Dimensions of the RDP.
        mu: Distinguishability in L∞ prefix distance.
        delta: Failure probability, in (0, 1).

    Returns:
        8 ln(8(ARO)^H / delta) / mu², rounded up. It is infinite if `mu` is 0.

    Raises:
        InputError: If an argument has the wrong type or is out of range.
    """
    return _to_sample_count(_compute_log_suffix_count(_compute_log_prefix_events(sizes), mu, _compute_log_delta(delta)))


def language_suffixes(
    sizes: Sizes, *, mu: float, delta: float = 0.05, family: LanguageFamily = DEFAULT_LANGUAGE_FAMILY
) -> float:
    """Compute the number of suffixes per state for one language test to detect a distance of `mu`.

    Args:
        sizes: Dimensions of the RDP.
        mu: Distinguishability in the language metric of `family`.
        delta: Failure probability, in (0, 1).
        family: The (i, j) of the language family; see `distinguishability`.

    Returns:
        The Hoeffding bound 8 ln(2|X| / delta) / mu² for a family of |X| languages, rounded up. It is infinite if `mu`
        is 0.

    Raises:
        InputError: If an argument has the wrong type or is out of range.
    """
    log_events = _compute_log_language_events(sizes, family)
    return _to_sample_count(_compute_log_suffix_count(log_events, mu, _compute_log_delta(delta)))


def adact_h_episodes(sizes: Sizes, *, mu: float, d_min: float, delta: float = 0.05) -> float:
    """Compute the number of episodes for AdaCT-H to identify the minimal RDP (Theorem 6.6, corrected).

    Args:
        sizes: Dimensions of the RDP.
        mu: Distinguishability in L∞ prefix distance.
        d_min: Minimum positive occupancy of the behavior policy, in [0, 1].
        delta: Failure probability, in (0, 1).

    Returns:
        The bound, rounded up. It is infinite if `mu` or `d_min` is 0.

    Raises:
        InputError: If an argument has the wrong type or is out of range.

    Examples:
        >>> import markovrep as mr
        >>> sizes = mr.theory.Sizes(horizon=2, n_actions=2, n_observations=2, n_rewards=2, n_states=5)
        >>> mr.theory.adact_h_episodes(sizes, mu=0.5, d_min=0.01, delta=0.1)
        88572.0
    """
    log_events = _compute_log_prefix_events(sizes)
    return _count_merging_episodes(sizes, log_events, _compute_log_d_min(d_min), mu=mu, delta=delta)


def adact_h_a_episodes(
    sizes: Sizes, *, mu: float, concentrability: float, epsilon: float, delta: float = 0.05
) -> float:
    """Compute the number of episodes for AdaCT-H-A to find an `epsilon / 2` approximation (Theorem 6.8, corrected).

    Args:
        sizes: Dimensions of the RDP.
        mu: Distinguishability in L∞ prefix distance.
        concentrability: Single-policy concentrability coefficient C*, at least 1.
        epsilon: Target suboptimality, for rewards in [0, 1].
        delta: Failure probability, in (0, 1).

    Returns:
        The bound, rounded up. It is infinite if `mu` is 0 or `concentrability` is infinite.

    Raises:
        InputError: If an argument has the wrong type or is out of range.
    """
    log_events = _compute_log_prefix_events(sizes)
    log_scale = math.log(8 * sizes.horizon) + sizes.log_states + sizes.log_alphabet_size
    log_half_threshold = _compute_log_epsilon(epsilon) - log_scale - _compute_log_concentrability(concentrability)
    return _count_merging_episodes(sizes, log_events, min(log_half_threshold, 0.0), mu=mu, delta=delta)


def language_episodes(
    sizes: Sizes, *, mu: float, d_min: float, delta: float = 0.05, family: LanguageFamily = DEFAULT_LANGUAGE_FAMILY
) -> float:
    """Compute the number of episodes for AdaCT-H with the language test to identify the minimal RDP.

    Args:
        sizes: Dimensions of the RDP.
        mu: Distinguishability in the language metric of `family`.
        d_min: Minimum positive occupancy of the behavior policy, in [0, 1].
        delta: Failure probability, in (0, 1).
        family: The (i, j) of the language family; see `distinguishability`.

    Returns:
        The bound, rounded up. It is infinite if `mu` or `d_min` is 0.

    Raises:
        InputError: If an argument has the wrong type or is out of range.
    """
    log_events = _compute_log_language_events(sizes, family)
    return _count_merging_episodes(sizes, log_events, _compute_log_d_min(d_min), mu=mu, delta=delta)


def offline_rl_episodes(
    sizes: Sizes, *, concentrability: float, epsilon: float, delta: float = 0.05, constant: float = 1.0
) -> float:
    """Compute the number of episodes for offline RL to find an `epsilon`-optimal policy, given the automaton.

    Args:
        sizes: Dimensions of the RDP.
        concentrability: Single-policy concentrability coefficient C*, at least 1.
        epsilon: Target suboptimality, for rewards in [0, 1].
        delta: Failure probability, in (0, 1).
        constant: The constant factor, which the theorem leaves unspecified.

    Returns:
        The minimum N such that n >= constant H³ Q C* ln(2Hn / delta) / epsilon² for all n >= N (equation 6.7). It is
        infinite if `concentrability` is infinite or N overflows a float.

    Raises:
        InputError: If an argument has the wrong type or is out of range.
    """
    log_factor = math.log(checks.check_range("constant", constant)) + 3 * math.log(_check_sizes(sizes).horizon)
    log_factor += sizes.log_states + _compute_log_concentrability(concentrability) - 2 * _compute_log_epsilon(epsilon)
    offset = math.log(2 * sizes.horizon) - _compute_log_delta(delta) + log_factor
    if offset == math.inf:
        return math.inf
    if offset <= 1:
        return 1.0
    # Substituting N = factor * y yields y = offset + ln y. Newton's method decreases monotonically to the larger root.
    root = 2 * offset
    while True:
        next_root = root - (root - offset - math.log(root)) / (1 - 1 / root)
        if not 1 < next_root < root:
            return _to_sample_count(log_factor + math.log(root))
        root = next_root


def regorl_episodes(
    sizes: Sizes,
    *,
    mu: float,
    d_min: float,
    concentrability: float,
    epsilon: float,
    delta: float = 0.05,
    constant: float = 1.0,
) -> float:
    """Compute the number of episodes for RegORL to find an `epsilon`-optimal policy (Theorem 6.7).

    Args:
        sizes: Dimensions of the RDP.
        mu: Distinguishability in L∞ prefix distance.
        d_min: Minimum positive occupancy of the behavior policy, in [0, 1].
        concentrability: Single-policy concentrability coefficient C*, at least 1.
        epsilon: Target suboptimality, for rewards in [0, 1].
        delta: Failure probability, in (0, 1).
        constant: The unspecified constant factor of `offline_rl_episodes`.

    Returns:
        Twice the larger of `adact_h_episodes` at `delta / 2` and `offline_rl_episodes`, because each phase uses half
        of the episodes.

    Raises:
        InputError: If an argument has the wrong type or is out of range.
    """
    planning_episodes = offline_rl_episodes(
        sizes, concentrability=concentrability, epsilon=epsilon, delta=delta, constant=constant
    )
    return 2 * max(adact_h_episodes(sizes, mu=mu, d_min=d_min, delta=delta / 2), planning_episodes)


def lower_bound(horizon: int, *, mu: float, concentrability: float, epsilon: float) -> float:
    """Compute the order of the minimax lower bound on the number of episodes (equation 6.8).

    It omits the constant factor, and applies to the hardest RDP with these parameters, not to every such RDP.

    Args:
        horizon: H, the number of steps.
        mu: Distinguishability in L1 prefix distance.
        concentrability: Single-policy concentrability coefficient C*, at least 1.
        epsilon: Target suboptimality, for rewards in [0, 1].

    Returns:
        H / mu + C* H² / epsilon², rounded up. It is infinite if `mu` is 0 or `concentrability` is infinite.

    Raises:
        InputError: If an argument has the wrong type or is out of range.
    """
    log_horizon = math.log(checks.check_integer("horizon", horizon))
    log_bandit_term = _compute_log_concentrability(concentrability) + 2 * (log_horizon - _compute_log_epsilon(epsilon))
    log_parity_term = log_horizon - _compute_log_mu(mu)
    return _round_up_count(_compute_safe_exp(log_parity_term) + _compute_safe_exp(log_bandit_term))


def _count_merging_episodes(sizes: Sizes, log_events: float, log_occupancy: float, *, mu: float, delta: float) -> float:
    """Return the number of episodes for every candidate state to receive enough suffixes for its tests.

    By a Chernoff bound, each candidate receives at least half of its expected count.
    """
    log_candidate_delta = _compute_log_delta(delta) - math.log(2) - sizes.log_states - sizes.log_alphabet_size
    log_suffixes = _compute_log_suffix_count(log_events, mu, log_candidate_delta - sizes.log_states)
    return _to_sample_count(max(math.log(2) + log_suffixes, math.log(-8 * log_candidate_delta)) - log_occupancy)


def _compute_log_suffix_count(log_events: float, mu: float, log_delta: float) -> float:
    """Return the logarithm of Hoeffding's sample size, with a union bound over `exp(log_events)` events."""
    return math.log(8 * (log_events - log_delta)) - 2 * _compute_log_mu(mu)


def _compute_log_prefix_events(sizes: Sizes) -> float:
    return math.log(8) + _check_sizes(sizes).horizon * (sizes.log_alphabet_size + math.log(sizes.n_rewards))


def _compute_log_language_events(sizes: Sizes, family: LanguageFamily) -> float:
    alphabet_sizes = _check_sizes(sizes).n_actions, sizes.n_rewards, sizes.n_observations
    return math.log(2 * count_languages(check_language_family(family), alphabet_sizes, sizes.horizon))


def _check_sizes(sizes: Sizes) -> Sizes:
    if not isinstance(sizes, Sizes):
        raise InputError(f"sizes must be a Sizes instance; got {type(sizes).__name__}")
    return sizes


def _compute_log_delta(delta: float) -> float:
    return math.log(checks.check_range("delta", delta, 0, 1))


def _compute_log_epsilon(epsilon: float) -> float:
    return math.log(checks.check_range("epsilon", epsilon))


def _compute_log_concentrability(concentrability: float) -> float:
    return math.log(checks.check_range("concentrability", concentrability, 1, closed=True))


def _compute_log_mu(mu: float) -> float:
    return _compute_safe_log(checks.check_range("mu", mu, closed=True))


def _compute_log_d_min(d_min: float) -> float:
    return _compute_safe_log(checks.check_unit_interval("d_min", d_min))


def _compute_safe_log(value: float) -> float:
    return math.log(value) if value > 0 else -math.inf


def _compute_safe_exp(exponent: float) -> float:
    return math.exp(exponent) if exponent < MAX_FLOAT_LOG else math.inf


def _to_sample_count(log_count: float) -> float:
    return _round_up_count(_compute_safe_exp(log_count))


def _round_up_count(count: float) -> float:
    # The tolerance prevents an integer n from rounding to n + 1 because exp(log(n)) is inexact.
    return count if count == math.inf else float(math.ceil(count * (1 - 1e-14)))
