"""The actions that a target policy would have taken on logged histories."""

from functools import partial

import numpy as np

from markovrep.automata import Automaton
from markovrep.episodes import Episodes
from markovrep.learning.clusters import Clusters
from markovrep.learning.encoding import EncodedBatch, VisitedStateIndex
from markovrep.learning.transition_counts import StepGrouping, TransitionCounts
from markovrep.processes import HistoryPolicy, Policy
from markovrep.processes.policies.vectorized import CallbackAdapter
from markovrep.support.arrays import Codes, Ints

MATCH_LENGTHS = (0, 1, 2, 4, 8, 16)
"""At level k, a logged step counts only if the `MATCH_LENGTHS[k]` actions before it were the target policy's."""


def replay_policy(policy: Policy, episodes: Episodes) -> tuple[VisitedStateIndex, Codes]:
    """Return the keys that `episodes` visit in the policy's automaton, and its action at each, in its own codes."""
    batch = EncodedBatch.encode_for_automaton(episodes, policy.automaton)
    visited = batch.index_visited_states(policy.automaton, policy.schedule.stationary_from_step)
    return visited, policy.select_action_codes(visited.times, visited.states, visited.observations)


def compute_target_actions(policy: HistoryPolicy, batch: EncodedBatch) -> Codes:
    """Return the action of `policy` at each step of `batch`, or a negative code if the dataset lacks that action."""
    codebook = batch.codebook
    if not isinstance(policy, Policy):
        adapter = CallbackAdapter(policy, codebook.observation_labels, codebook.action_labels)
        return adapter.replay_episodes(batch.episodes)
    visited, actions = replay_policy(policy, batch.episodes)
    return codebook.action_labels.encode_labels(policy.automaton.actions)[actions].take(visited.step_indices)


def count_by_cluster_and_level(
    clusters: Clusters, automaton: Automaton, max_time_index: int, policy: HistoryPolicy | None = None
) -> TransitionCounts:
    """Count steps in the groups `cluster * len(MATCH_LENGTHS) + level`, with each step's highest level for `policy`."""
    count_batch = partial(_count_batch, automaton=automaton, max_time_index=max_time_index, policy=policy)
    return TransitionCounts.merge_counts(clusters.map_batches(count_batch))


def _count_batch(
    batch: EncodedBatch,
    segment_ends: Ints,
    segment_clusters: Codes,
    automaton: Automaton,
    max_time_index: int,
    policy: HistoryPolicy | None,
) -> TransitionCounts:
    segment_groups = segment_clusters * len(MATCH_LENGTHS)
    if policy is None:
        grouping = StepGrouping(segment_ends, segment_groups)
    else:
        levels = np.searchsorted(MATCH_LENGTHS, np.arange(MATCH_LENGTHS[-1] + 1), "right") - 1
        target_actions = compute_target_actions(policy, batch)
        grouping = StepGrouping(segment_ends, segment_groups, target_actions, levels.astype(np.int32))
    return batch.count_transitions(automaton, max_time_index, grouping=grouping)
