"""All hardness parameters and sample-complexity bounds for one RDP and behavior policy."""

from dataclasses import dataclass

import numpy as np

from markovrep.errors import LimitError
from markovrep.processes import RDP
from markovrep.processes.policies.schedule import StatePolicy
from markovrep.support import checks
from markovrep.theory import bounds, coverage
from markovrep.theory.behavior_rdp import BehaviorRdp
from markovrep.theory.distances.distinguishability import DistanceMetric, compute_distinguishability
from markovrep.theory.distances.language_metric import DEFAULT_LANGUAGE_FAMILY, LanguageFamily, check_language_family


@dataclass(frozen=True)
class Analysis:
    """The hardness parameters and sample-complexity bounds of an RDP under a behavior policy.

    A distinguishability whose computation exceeds the operation budget is None, as are the bounds that depend on it.

    Attributes:
        sizes: Dimensions of the minimal acyclic RDP.
        delta: Failure probability of the bounds.
        epsilon: Target suboptimality, in the RDP's units of return.
        family: The (i, j) of the language family.
        takes_every_action: Whether the behavior policy assigns positive probability to every available action in every
            state of the minimal RDP (Assumption 6.1).
        d_min: Minimum positive occupancy; see `min_occupancy`.
        concentrability: Single-policy concentrability coefficient C*.
        mu_linf: Distinguishability in L∞ distance over complete suffixes.
        mu_linf_prefix: Distinguishability in L∞ prefix distance.
        mu_l1_prefix: Distinguishability in L1 prefix distance.
        mu_language: Distinguishability in the language metric of `family`.
        adact_h_episodes: Sample complexity of AdaCT-H.
        adact_h_a_episodes: Sample complexity of AdaCT-H-A.
        language_episodes: Sample complexity of AdaCT-H with the language test.
        offline_rl_episodes: Sample complexity of offline RL, given the automaton.
        regorl_episodes: Sample complexity of RegORL.
        lower_bound: Order of the minimax lower bound on the number of episodes.
    """

    sizes: bounds.Sizes
    delta: float
    epsilon: float
    family: LanguageFamily
    takes_every_action: bool
    d_min: float
    concentrability: float
    mu_linf: float | None
    mu_linf_prefix: float | None
    mu_l1_prefix: float | None
    mu_language: float | None
    adact_h_episodes: float | None
    adact_h_a_episodes: float | None
    language_episodes: float | None
    offline_rl_episodes: float
    regorl_episodes: float | None
    lower_bound: float | None

    def __str__(self) -> str:
        sizes = self.sizes
        sections: dict[str, dict[str, float | None]] = {
            "Logging policy": {
                "least occupancy": self.d_min,
                "concentrability": self.concentrability,
            },
            "Distinguishability": {
                "L-infinity": self.mu_linf,
                "L-infinity, prefixes": self.mu_linf_prefix,
                "L1, prefixes": self.mu_l1_prefix,
                f"languages {self.family}": self.mu_language,
            },
            f"Episodes, for delta {self.delta:g} and epsilon {self.epsilon:g}": {
                "AdaCT-H": self.adact_h_episodes,
                "AdaCT-H-A": self.adact_h_a_episodes,
                "language test": self.language_episodes,
                "offline RL": self.offline_rl_episodes,
                "RegORL": self.regorl_episodes,
                "lower bound's order": self.lower_bound,
            },
        }
        lines = [
            f"Minimal RDP: {sizes.n_states:,} states, {sizes.n_actions:,} actions, "
            f"{sizes.n_observations:,} observations, {sizes.n_rewards:,} rewards, horizon {sizes.horizon:,}"
        ]
        for title, rows in sections.items():
            lines.append(title)
            for name, value in rows.items():
                formatted_value = "too costly" if value is None else f"{value:.4g}"
                lines.append(f"  {name:<22}{formatted_value}")
        if not self.takes_every_action:
            lines.append(
                "The policy lacks full action support, so only the part of the RDP that it reaches is learnable."
            )
        return "\n".join(lines)


def analyze(
    rdp: RDP,
    policy: StatePolicy = None,
    *,
    delta: float = 0.05,
    epsilon: float = 0.1,
    family: LanguageFamily = DEFAULT_LANGUAGE_FAMILY,
    constant: float = 1.0,
) -> Analysis:
    """Compute every hardness parameter and sample-complexity bound of `rdp` under a behavior policy.

    Args:
        rdp: An RDP with a finite horizon.
        policy: The behavior policy, as action indices (S,), action probabilities (S, A) or (steps, S, A), or a
            `Schedule`. It must be equal on equivalent states. Defaults to uniform over the available actions.
        delta: Failure probability of the bounds, in (0, 1).
        epsilon: Target suboptimality, in the RDP's units of return.
        family: The (i, j) of the language family; see `distinguishability`.
        constant: The unspecified constant factor of `offline_rl_episodes`.

    Returns:
        The parameters and bounds. `str()` formats them as a report.

    Raises:
        InputError: If an argument is invalid, or `policy` differs between equivalent states.
        LimitError: If the unrolled RDP is too large.

    Examples:
        >>> import markovrep as mr
        >>> maze = mr.domains.t_maze(3, noise=2)
        >>> analysis = mr.theory.analyze(maze, mr.domains.t_maze_logger(maze))
        >>> analysis.d_min, analysis.concentrability, analysis.mu_linf_prefix
        (0.25, 2.0, 0.125)
    """
    delta = checks.check_range("delta", delta, 0, 1)
    epsilon = checks.check_range("epsilon", epsilon)
    family = check_language_family(family)
    constant = checks.check_range("constant", constant)
    behavior = BehaviorRdp.from_policy(rdp, policy)
    rewards = np.unique(np.concatenate([layer.rewards for layer in behavior.layers]))
    n_observations = len(rdp.observations)
    if coverage.has_reward_dependent_transitions(behavior):
        n_observations *= len(rewards)
    sizes = bounds.Sizes(
        horizon=rdp.resolve_finite_horizon(),
        n_actions=rdp.n_actions,
        n_observations=n_observations,
        n_rewards=len(rewards),
        n_states=sum(layer.n_states for layer in behavior.layers) + 2,  # including the initial and the final state
    )
    d_min = coverage.compute_min_occupancy(behavior)
    concentrability = coverage.compute_concentrability(behavior)
    # The theorems assume rewards in [0, 1]. The range includes 0, which is the reward after termination.
    reward_range = float(rewards.max(initial=0) - rewards.min(initial=0))
    accuracy_arguments = {"concentrability": concentrability, "epsilon": epsilon / max(1.0, reward_range)}

    def compute_mu(metric: DistanceMetric) -> float | None:
        try:
            return compute_distinguishability(behavior, metric, family).value
        except LimitError:
            return None

    mu_linf_prefix = compute_mu("linf-prefix")
    mu_l1_prefix = compute_mu("l1-prefix")
    mu_language = compute_mu("language")
    adact_h_episodes = adact_h_a_episodes = regorl_episodes = language_episodes = lower_bound = None
    if mu_linf_prefix is not None:
        adact_h_episodes = bounds.adact_h_episodes(sizes, mu=mu_linf_prefix, d_min=d_min, delta=delta)
        adact_h_a_episodes = bounds.adact_h_a_episodes(sizes, mu=mu_linf_prefix, delta=delta, **accuracy_arguments)
        regorl_episodes = bounds.regorl_episodes(
            sizes, mu=mu_linf_prefix, d_min=d_min, delta=delta, constant=constant, **accuracy_arguments
        )
    if mu_language is not None:
        language_episodes = bounds.language_episodes(sizes, mu=mu_language, d_min=d_min, delta=delta, family=family)
    if mu_l1_prefix is not None:
        lower_bound = bounds.lower_bound(sizes.horizon, mu=mu_l1_prefix, **accuracy_arguments)
    return Analysis(
        sizes=sizes,
        delta=delta,
        epsilon=epsilon,
        family=family,
        takes_every_action=coverage.has_full_action_support(behavior),
        d_min=d_min,
        concentrability=concentrability,
        mu_linf=compute_mu("linf"),
        mu_linf_prefix=mu_linf_prefix,
        mu_l1_prefix=mu_l1_prefix,
        mu_language=mu_language,
        adact_h_episodes=adact_h_episodes,
        adact_h_a_episodes=adact_h_a_episodes,
        language_episodes=language_episodes,
        offline_rl_episodes=bounds.offline_rl_episodes(sizes, delta=delta, constant=constant, **accuracy_arguments),
        regorl_episodes=regorl_episodes,
        lower_bound=lower_bound,
    )
