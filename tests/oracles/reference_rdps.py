"""Small RDPs as dictionaries of exact fractions, and policies for them."""

from dataclasses import dataclass
from fractions import Fraction
from random import Random

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from markovrep import END, RDP


@dataclass(frozen=True, eq=False)
class ReferenceRdp:
    """`table[state][action]` lists `(probability, next state or END, observation, reward)`."""

    starts: list
    table: dict
    actions: tuple
    horizon: int

    @classmethod
    def from_rdp(cls, rdp):
        """Convert `rdp`, with its labels as states. The probabilities remain floats."""

        def get_label(state):
            return END if state is END else rdp.states[state]

        table = {get_label(state): {} for state in range(rdp.n_states)}
        for state in range(rdp.n_states):
            for action in rdp.actions:
                outcomes = [
                    (probability, get_label(next_state), observation, reward)
                    for probability, next_state, observation, reward in rdp.outcomes_of(state, action)
                ]
                if outcomes:
                    table[get_label(state)][action] = outcomes
        starts = [(probability, get_label(state), observation) for probability, state, observation in rdp.starts()]
        return cls(starts, table, rdp.actions.labels, rdp.horizon)

    def to_rdp(self):
        def get_outcomes(state, action):
            return self.table[state].get(action, [])

        return RDP.explore(self.starts, get_outcomes, self.actions, self.horizon)


def sample_distribution(rng, values):
    """Return a distribution on a subset of `values`. Small integer weights make ties frequent."""
    weights = [rng.choice((0, 1, 1, 2, 3)) for _ in values]
    weights[rng.randrange(len(values))] += 1
    return {value: Fraction(weight, sum(weights)) for value, weight in zip(values, weights, strict=True) if weight}


def create_random_reference_rdp(seed, horizon=None):
    """Create an RDP that may have early termination, action masks, reward-dependent transitions or equal outputs."""
    rng = Random(seed)
    has_termination, has_action_masks, reads_rewards, has_equal_outputs = (rng.random() < 0.4 for _ in range(4))
    states = "pqrs"[: rng.randint(2, 4)]
    actions = "go", 2
    observations = "x", ("y", 1)
    outputs = [
        (observation, reward) for observation in observations for reward in rng.choice(((0, 1), (-1, 2), (-3, -1)))
    ]

    def sample_output_distributions():
        available_actions = [rng.choice(actions)] if has_action_masks and rng.random() < 0.4 else actions
        return {action: sample_distribution(rng, rng.sample(outputs, 3)) for action in available_actions}

    def sample_outcomes(output_distribution):
        next_states = {}
        outcomes = []
        for (observation, reward), probability in output_distribution.items():
            next_state = next_states.setdefault((observation, reward if reads_rewards else 0), rng.choice(states))
            end_probability = rng.choice((0, 0, 0, probability / 2, probability)) if has_termination else 0
            if end_probability < probability:
                outcomes.append((probability - end_probability, next_state, observation, reward))
            if end_probability:
                outcomes.append((end_probability, END, observation, reward))
        return outcomes

    common_distributions = sample_output_distributions()
    distributions = {
        state: common_distributions if has_equal_outputs and state != "p" else sample_output_distributions()
        for state in states
    }
    table = {
        state: {action: sample_outcomes(distribution) for action, distribution in distributions[state].items()}
        for state in states
    }
    starts = [
        (probability, rng.choice(states), observation)
        for observation, probability in sample_distribution(rng, observations).items()
    ]
    return ReferenceRdp(starts, table, actions, horizon or rng.randint(1, 3))


def create_random_policy(rdp, seed, key=lambda step, state: (step, state)):
    """Return an action distribution for each `(step, state)`. Pairs with equal `key` have the same distribution."""
    rng = Random(seed)
    distributions = {}
    return {
        (step, state): distributions.setdefault(key(step, state), sample_distribution(rng, list(actions)))
        for step in range(rdp.horizon)
        for state, actions in rdp.table.items()
    }


def create_uniform_policy(rdp):
    return {
        (step, state): dict.fromkeys(actions, Fraction(1, len(actions)))
        for step in range(rdp.horizon)
        for state, actions in rdp.table.items()
    }


def to_policy_array(rdp, policy):
    """Return `policy` as the (H, S, A) array of probabilities that the library accepts."""
    probabilities = [
        [[policy[step, state].get(action, 0) for action in rdp.actions] for state in rdp.states]
        for step in range(rdp.horizon)
    ]
    return np.array(probabilities, float)


def parametrize_seeds(n_examples):
    """Return a decorator that runs a property test on a fixed sequence of `n_examples` values of `seed`."""
    deterministic = settings(max_examples=n_examples, derandomize=True, database=None, deadline=None)
    return lambda test: deterministic(given(seed=st.integers(0, 2**32))(test))
