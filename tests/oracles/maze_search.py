"""The optimal return of a partially observable maze, by exhaustive search over histories."""

from collections import Counter, defaultdict


def compute_optimal_maze_return(next_states, observations, horizon):
    """Return the optimal expected return over `horizon` steps from a uniformly random non-goal state.

    `next_states` is indexed by action and state, and `observations` by state. The last state is the goal: it has
    reward 1, and is followed by a uniformly random non-goal state.
    """
    goal = len(observations) - 1

    def create_restart_belief(mass):
        return dict.fromkeys(range(goal), mass / goal)

    def propagate_belief(belief, successors):
        next_belief = Counter()
        for state, mass in belief.items():
            next_belief.update(create_restart_belief(mass) if state == goal else {successors[state]: mass})
        return next_belief

    def compute_value(belief, remaining_steps):
        """`belief` is unnormalized, so the value is weighted by the probability of the history."""
        reward = belief.get(goal, 0)
        if remaining_steps == 0:
            return reward
        posteriors = defaultdict(dict)
        for state, mass in belief.items():
            posteriors[observations[state]][state] = mass
        return reward + sum(
            max(compute_value(propagate_belief(posterior, row), remaining_steps - 1) for row in next_states)
            for posterior in posteriors.values()
        )

    return compute_value(create_restart_belief(1), horizon)
