"""Small dense MDPs with partitions and options, and reference computations from the definitions."""

import itertools
from typing import NamedTuple

import numpy as np

import markovrep as mr


class PartitionedMdpCase(NamedTuple):
    transitions: np.ndarray  # (S, A, S)
    rewards: np.ndarray
    blocks: np.ndarray
    discount: float
    mdp: mr.MDP
    rng: np.random.Generator

    def build_markov_chain(self, policy):
        return np.einsum("sa,sat->st", policy, self.transitions), (policy * self.rewards).sum(1)

    def compute_policy_values(self, policy):
        chain, rewards = self.build_markov_chain(policy)
        return np.linalg.solve(np.eye(len(chain)) - self.discount * chain, rewards)

    def compute_optimal_policy(self):
        values = np.zeros(len(self.blocks))
        for _ in range(60):
            q_values = self.rewards + self.discount * self.transitions @ values
            policy = np.eye(self.rewards.shape[1])[q_values.argmax(1)]
            values = self.compute_policy_values(policy)
        return policy, values

    def sample_policy(self):
        """Return an (S, A) policy, which is deterministic with probability 1/2."""
        n_states, n_actions = self.rewards.shape
        policy = self.rng.dirichlet(np.ones(n_actions), n_states)
        return policy if self.rng.random() < 0.5 else np.eye(n_actions)[policy.argmax(1)]

    def sample_options(self, max_options=3):
        return {
            block: [self.sample_policy() for _ in range(self.rng.integers(1, max_options + 1))]
            for block in set(self.blocks.tolist())
        }

    def iter_option_policies(self, options):
        for block_policies in itertools.product(*(options[block] for block in sorted(options))):
            yield np.array([block_policies[block][state] for state, block in enumerate(self.blocks)])

    def find_entry_states(self, source, target):
        return np.flatnonzero((self.transitions[self.blocks == source] > 0).any((0, 1)) & (self.blocks == target))

    def compute_exit_distributions(self, policy, n_steps=150):
        """Return the probability of first exiting the block, indexed by step, initial state and exit state."""
        chain, _ = self.build_markov_chain(policy)
        same_block = self.blocks[:, None] == self.blocks
        distributions = [chain * ~same_block]
        for _ in range(n_steps):
            distributions.append((chain * same_block) @ distributions[-1])
        return np.array(distributions)

    def compute_option_model(self, policy):
        """Return each state's discounted reward within its block, and its discounted exit distribution."""
        chain, rewards = self.build_markov_chain(policy)
        same_block = self.blocks[:, None] == self.blocks
        occupancy = np.linalg.inv(np.eye(len(chain)) - self.discount * chain * same_block)
        return occupancy @ rewards, self.discount * occupancy @ (chain * ~same_block)


def create_random_case(seed, *, goal=False, max_states=9, max_blocks=4):
    """Create a partitioned MDP. If `goal` is true, the last state is an absorbing goal in a block of its own."""
    rng = np.random.default_rng(seed)
    n_states = rng.integers(4, max_states + 1)
    n_actions = rng.integers(2, 4)
    identity = np.eye(n_states)
    transitions = np.zeros((n_states, n_actions, n_states))
    for state, action in np.ndindex(n_states, n_actions):
        successor_count = rng.integers(1, 4)
        probabilities = rng.dirichlet(np.ones(successor_count))
        transitions[state, action, rng.choice(n_states, successor_count, replace=False)] = probabilities
    rewards = rng.random((n_states, n_actions))
    blocks = rng.integers(max_blocks - 1 if goal else max_blocks, size=n_states)
    if goal:
        transitions[0, 0] = (transitions[0, 0] + identity[-1]) / 2
        transitions[-1] = identity[-1]
        blocks[-1] = max_blocks
        rewards = transitions[:, :, -1] * (np.arange(n_states) < n_states - 1)[:, None]
    initial = identity[0] if rng.random() < 0.5 else rng.dirichlet(np.ones(n_states))
    return PartitionedMdpCase(
        transitions=transitions,
        rewards=rewards,
        blocks=np.unique(blocks, return_inverse=True)[1],
        discount=rng.choice([0.3, 0.6, 0.9]),
        mdp=mr.MDP.from_sparse(transitions.reshape(-1, n_states), rewards, initial),
        rng=rng,
    )
