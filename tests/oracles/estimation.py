"""Logs of a known, fully observed MDP, and fitted models as dense arrays."""

from dataclasses import dataclass

import numpy as np

import markovrep as mr
from markovrep.episodes import PartitionedEpisodes
from markovrep.learning.automaton_statistics import AutomatonStatistics
from markovrep.learning.dataset import EncodedDataset
from markovrep.learning.family import FitOptions
from markovrep.learning.registers.family import RegisterFamily
from markovrep.learning.termination import encode_dataset
from markovrep.processes.mdp.model import assemble_mdp

N_STATES = 3
N_ACTIONS = 2
HORIZON = 5
TERMINAL = N_STATES
TARGET_ACTIONS = np.array([1, 0, 1])


class TargetPolicy:
    """A memoryless policy that selects `TARGET_ACTIONS[observation]`."""

    def start(self, observation):
        return observation

    def action(self, memory):
        return int(TARGET_ACTIONS[memory])

    def update(self, memory, action, observation, reward):
        return observation


@dataclass(frozen=True)
class DenseMDP:
    """`transitions` is (S, A, S + 1), with termination last. `rewards` holds the means, and is (S, A)."""

    initial: np.ndarray
    transitions: np.ndarray
    rewards: np.ndarray

    def compute_values(self, discount):
        """Return the value of `TargetPolicy` by step and state, with zeros for `HORIZON` and `TERMINAL`."""
        rows = np.arange(N_STATES), TARGET_ACTIONS
        values = np.zeros((HORIZON + 1, N_STATES + 1))
        for step in reversed(range(HORIZON)):
            values[step, :TERMINAL] = self.rewards[rows] + discount * self.transitions[rows] @ values[step + 1]
        return values


def create_random_mdp(seed):
    rng = np.random.default_rng(seed)
    return DenseMDP(
        initial=rng.dirichlet(np.full(N_STATES, 5)),
        transitions=rng.dirichlet([2] * N_STATES + [1], (N_STATES, N_ACTIONS)),
        rewards=rng.uniform(0.1, 0.9, (N_STATES, N_ACTIONS)),
    )


def sample_episodes(mdp, episode_count, seed, *, inverted_step=None):
    """Sample uniform actions and Bernoulli rewards. At `inverted_step`, reward r is replaced by 1 - r."""
    rng = np.random.default_rng(seed)
    states = np.zeros((episode_count, HORIZON + 1), int)
    states[:, 0] = rng.choice(N_STATES, episode_count, p=mdp.initial)
    actions = rng.integers(N_ACTIONS, size=(episode_count, HORIZON))
    rewards = np.zeros((episode_count, HORIZON))
    terminations = np.zeros((episode_count, HORIZON), bool)
    for step in range(HORIZON):
        rows = states[:, step], actions[:, step]
        rewards[:, step] = (rng.random(episode_count) < mdp.rewards[rows]) ^ (step == inverted_step)
        successors = rng.multinomial(1, mdp.transitions[rows]).argmax(1)
        terminations[:, step] = successors == TERMINAL
        states[:, step + 1] = successors % N_STATES
    terminated = terminations.any(1)
    lengths = np.where(terminated, terminations.argmax(1) + 1, HORIZON)
    return mr.Episodes.from_arrays(states, actions, rewards, lengths=lengths, terminated=terminated)


def iterate_transitions(episode):
    """Yield (state, action, reward, next state or `TERMINAL`) for each step."""
    successors = episode.observations[1 : len(episode.actions) + 1]
    if episode.terminated:
        successors = [*successors[: len(episode.actions) - 1], TERMINAL]
    yield from zip(episode.observations, episode.actions, episode.rewards, successors, strict=False)


def count_by_observation(episodes, max_time_index=0):
    """Return the statistics of the automaton whose state index equals the last observation."""
    dataset = EncodedDataset.from_episodes(PartitionedEpisodes.from_episodes(episodes))
    counts = dataset.count_transitions(None, max_time_index)
    statistics = AutomatonStatistics.from_rules(None, dataset, counts, max_time_index)
    assert statistics.automaton.state_observations.tolist() == list(range(N_STATES))
    return statistics


def encode_episodes(episodes, objective=None):
    return encode_dataset(PartitionedEpisodes.from_episodes(episodes), objective)


def fit_register_candidate(dataset, objective, effort=1.0, max_states=None):
    return RegisterFamily(effort).fit_candidate(dataset, objective, FitOptions(max_states=max_states))


def convert_to_sparse(model):
    """Return the MDP over (time index, state) with the rewards of `model`, which must support every action."""
    distributions = model.outcome_distributions
    continues = model.entry_targets >= 0
    rewards = model.rewards.reshape(-1, model.rewards.shape[2])
    _, initial_states, probabilities = model.get_initial_distribution()
    return assemble_mdp(
        distributions.groups[continues],
        model.entry_successors[continues],
        distributions.probabilities[continues],
        rewards,
        np.bincount(initial_states, probabilities, len(rewards)),
    )


def convert_to_dense(model):
    """Return the `DenseMDP` of a time-independent model that was fitted to `count_by_observation`."""
    transitions = np.zeros((N_STATES * N_ACTIONS, N_STATES + 1))
    successors = np.where(model.entry_targets < 0, TERMINAL, model.entry_targets)
    np.add.at(transitions, (model.outcome_distributions.groups, successors), model.outcome_distributions.probabilities)
    _, initial_states, probabilities = model.get_initial_distribution()
    return DenseMDP(
        initial=np.bincount(initial_states, probabilities, N_STATES),
        transitions=transitions.reshape(N_STATES, N_ACTIONS, -1),
        rewards=model.rewards[0],
    )
