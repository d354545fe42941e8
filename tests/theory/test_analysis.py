import math

import pytest

from markovrep import RDP, InputError, domains, theory


def test_corridor_sizes_match_published_eleven_states():
    sizes = theory.Sizes(horizon=5, n_actions=2, n_observations=20, n_rewards=2, n_states=11)
    assert theory.analyze(domains.corridor()).sizes == sizes


def test_analysis_passes_matching_parameters_to_each_bound():
    rdp = domains.t_maze(3, noise=2)
    analysis = theory.analyze(rdp, domains.t_maze_logger(rdp), delta=0.2, epsilon=0.5, family=(2, 1), constant=3)
    assert (analysis.d_min, analysis.concentrability, analysis.takes_every_action) == (0.25, 2, False)
    assert (analysis.mu_linf, analysis.mu_linf_prefix, analysis.mu_l1_prefix, analysis.mu_language) == (
        0.125,
        0.125,
        2,
        0.5,
    )
    # Rewards range from -1 to 4, so epsilon=0.5 corresponds to 0.1 for rewards in [0, 1].
    sizes = analysis.sizes
    merging = {"d_min": 0.25, "delta": 0.2}
    planning = {"concentrability": 2, "epsilon": 0.1}
    assert analysis.adact_h_episodes == theory.adact_h_episodes(sizes, mu=0.125, **merging)
    assert analysis.adact_h_a_episodes == theory.adact_h_a_episodes(sizes, mu=0.125, delta=0.2, **planning)
    assert analysis.language_episodes == theory.language_episodes(sizes, mu=0.5, family=(2, 1), **merging)
    assert analysis.offline_rl_episodes == theory.offline_rl_episodes(sizes, delta=0.2, constant=3, **planning)
    assert analysis.regorl_episodes == theory.regorl_episodes(sizes, mu=0.125, constant=3, **merging, **planning)
    assert analysis.lower_bound == 4 / 2 + 2 * 16 * 100
    assert "lacks full action support" in str(analysis)


def test_reward_dependent_transitions_count_rewards_as_observations():
    def list_outcomes(state, _):
        if state == "initial":
            return [(0.5, "rewarded", "o", 1), (0.5, "unrewarded", "o", 0)]
        return [(1, state, "o", state == "rewarded")]

    analysis = theory.analyze(RDP.explore([(1, "initial", "o")], list_outcomes, ["go"], 2))
    assert (analysis.sizes.n_observations, analysis.d_min, analysis.takes_every_action) == (2, 0.5, True)


def test_exceeded_budget_omits_only_dependent_fields():
    analysis = theory.analyze(domains.cheese(), family=(3, 6))
    assert (analysis.mu_language, analysis.language_episodes) == (None, None)
    assert analysis.adact_h_episodes < math.inf
    assert str(analysis).count("too costly") == 2


@pytest.mark.parametrize("name", ["delta", "epsilon", "constant", "family"])
def test_invalid_parameter_error_names_parameter(name):
    with pytest.raises(InputError, match=f"{name} must be"):
        theory.analyze(domains.corridor(), **{name: 0})
