"""Planning in the MDP of an RDP that was explored only up to its horizon."""

import pytest

import markovrep as mr


def explore_cycle(length, horizon):
    return mr.RDP.explore([(1, 0, "tick")], lambda state, _: [(1, (state + 1) % length, "tick", 1)], ["wait"], horizon)


@pytest.mark.parametrize(
    "rdp", [explore_cycle(9, 3), explore_cycle(9, 3).minimize(), mr.domains.tiger().to_rdp(horizon=3)], ids=repr
)
def test_planning_beyond_the_explored_states_raises(rdp):
    mdp = rdp.to_mdp()
    for function in (mr.solve, mr.evaluate, mr.occupancy):
        for objective in ({"discount": 0.9}, {"horizon": 4}):
            with pytest.raises(mr.InputError, match="explored only to step 3"):
                function(mdp, **objective)
    with pytest.raises(mr.InputError, match="explored only to step 3"):
        mr.abstract(mdp, range(mdp.n_states), discount=0.9)
    with pytest.raises(mr.InputError, match="explored only to step 3"):
        mr.solve_constrained(mdp, [], discount=0.9)
    assert mr.solve(mdp, horizon=3).value == mr.solve(rdp).value


def test_unrolled_rdp_ends_at_its_horizon():
    assert mr.solve(explore_cycle(9, 3).unroll().to_mdp(), discount=0.9).value == pytest.approx(2.71)


def test_fully_explored_rdp_allows_any_horizon():
    assert mr.solve(explore_cycle(3, 3).to_mdp(), discount=0.9).value == pytest.approx(10)
