"""Distributions and values of a `ReferenceRdp`, by enumeration of all histories."""

from collections import Counter

from markovrep import END


def iter_trajectories(rdp, policy, state, step=0):
    """Yield `(probability, steps)`. A step is `(state, action, reward, observation, next state)`."""
    if state is END or step == rdp.horizon:
        yield 1, ()
        return
    for action, action_probability in policy[step, state].items():
        for outcome_probability, next_state, observation, reward in rdp.table[state][action]:
            for suffix_probability, suffix in iter_trajectories(rdp, policy, next_state, step + 1):
                probability = action_probability * outcome_probability * suffix_probability
                yield probability, ((state, action, reward, observation, next_state), *suffix)


def iter_episodes(rdp, policy):
    """Yield `(probability, first observation, steps)`."""
    for initial_probability, state, observation in rdp.starts:
        for probability, steps in iter_trajectories(rdp, policy, state):
            yield initial_probability * probability, observation, steps


def compute_episode_distribution(rdp, policy):
    """Return the probability of each `(observations, actions, rewards, terminated)`."""
    distribution = Counter()
    for probability, first_observation, steps in iter_episodes(rdp, policy):
        _, actions, rewards, observations, next_states = zip(*steps, strict=True)
        distribution[(first_observation, *observations), actions, rewards, next_states[-1] is END] += probability
    return distribution


def compute_expected_return(rdp, policy, discount=1):
    return sum(
        probability * discount**step * reward
        for probability, _, steps in iter_episodes(rdp, policy)
        for step, (_, _, reward, _, _) in enumerate(steps)
    )


def compute_visit_probabilities(rdp, policy):
    """Return the probability of each `(step, state, action)`."""
    probabilities = Counter()
    for probability, _, steps in iter_episodes(rdp, policy):
        for step, (state, action, *_) in enumerate(steps):
            probabilities[step, state, action] += probability
    return probabilities


def compute_action_values(rdp, state, step, discount=1):
    """Return the optimal Q-values by expectimax without memoization, so each history is optimized independently."""

    def compute_next_value(next_state):
        if next_state is END or step + 1 == rdp.horizon:
            return 0
        return max(compute_action_values(rdp, next_state, step + 1, discount).values())

    return {
        action: sum(
            probability * (reward + discount * compute_next_value(next_state))
            for probability, next_state, _, reward in outcomes
        )
        for action, outcomes in rdp.table[state].items()
    }


def compute_optimal_return(rdp, discount=1):
    return sum(
        probability * max(compute_action_values(rdp, state, 0, discount).values())
        for probability, state, _ in rdp.starts
    )


def compute_history_policy_return(rdp, policy, discount=1):
    """Return the expected return of a `policy` with `start`, `action` and `update` methods."""

    def compute_value(state, memory, step):
        action = policy.action(memory)
        value = 0
        for probability, next_state, observation, reward in rdp.table[state][action]:
            value += probability * reward
            if next_state is not END and step + 1 < rdp.horizon:
                next_memory = policy.update(memory, action, observation, reward)
                value += probability * discount * compute_value(next_state, next_memory, step + 1)
        return value

    return sum(
        probability * compute_value(state, policy.start(observation), 0)
        for probability, state, observation in rdp.starts
    )
