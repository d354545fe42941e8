"""How episodes end: by termination, by truncation, or at a time limit."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from markovrep.episodes import PartitionedEpisodes
from markovrep.episodes.statistics import EpisodeStatistics
from markovrep.errors import InputError
from markovrep.learning.automaton_statistics import MAX_TIME_INDICES
from markovrep.learning.dataset import EncodedDataset
from markovrep.learning.distributions import ConditionalDistributions
from markovrep.learning.encoding import EncodedBatch
from markovrep.planning.objective import Objective
from markovrep.support.arrays import Array, Bools, Ints, factorize_rows, sum_by_group

TERMINATION_EVIDENCE_THRESHOLD = 6.0  # in nats
MIN_DETERMINISTIC_TERMINATIONS = 5


def encode_dataset(episodes: PartitionedEpisodes, objective: Objective | None = None) -> EncodedDataset:
    """Encode the episodes that have a step, and decide which of them terminated.

    `objective` must be a result of `limit_objective`.
    """
    dataset = EncodedDataset.from_episodes(episodes)
    if not dataset.episode_statistics.lengths.all():
        dataset = dataset.transform_batches(_drop_empty_episodes)
    if not episodes.has_termination_flags:
        return _infer_terminations(dataset)
    # The objective does not extend past a time limit, so a termination there is a truncation. If other episodes
    # terminate earlier, a time-dependent model learns both causes instead.
    statistics = dataset.episode_statistics
    is_time_dependent = objective is None or objective.has_horizon
    if _has_time_limit(statistics) and (len(statistics.lengths) == 1 or not is_time_dependent):
        return dataset.transform_batches(partial(_truncate_at_length, length=statistics.horizon))
    return dataset


def limit_objective(objective: Objective, episodes: PartitionedEpisodes) -> Objective:
    """Return the objective to plan for, if episodes terminate at a fixed step before `objective` ends.

    At a time limit, that step is the horizon. Otherwise a finite horizon lets the model depend on the step.

    Raises:
        InputError: If the flags at a time limit may mean truncation.
    """
    statistics = episodes.episode_statistics
    max_length = statistics.horizon
    if max_length < objective.effective_horizon and _has_time_limit(statistics):
        if episodes.ends_ambiguous:
            raise InputError(
                f"the end flag is set in every episode that reaches step {max_length}, and the {objective} depends "
                "on what follows. If the task ends there, name the flag's column with terminated=. If only the "
                f"recording ends there, pass time_limit={max_length}"
            )
        return Objective(max_length, objective.discount)
    if not objective.has_horizon and statistics.n_terminated:
        length = int(statistics.lengths[np.argmax(statistics.counts * statistics.terminated)])
        if length < min(max_length, objective.effective_horizon) and _is_fixed_termination_step(statistics, length):
            return Objective(objective.effective_horizon, objective.discount)
    return objective


def _infer_terminations(dataset: EncodedDataset) -> EncodedDataset:
    """Mark the episodes that are shorter than the longest as terminated, if their last steps predict their ends.

    Truncation is independent of the step. An end that follows a particular action, reward or observation is part of
    the task, and treating it as truncation would plan for rewards that do not exist. If some transitions always end an
    episode and the other ends are unpredictable, only the former are marked. Every episode must have a step.
    """
    max_length = dataset.episode_statistics.horizon
    if dataset.episode_statistics.lengths.min() == max_length:
        return dataset
    all_marked = dataset.transform_batches(partial(_terminate_before_length, length=max_length))
    test = _TerminationTest(all_marked)
    if not test.is_predictable(np.ones(len(test.counts), np.bool_)):
        return dataset
    is_deterministic = test.find_deterministic_ends()
    if is_deterministic.any() and not test.is_predictable(~is_deterministic):
        step_keys = np.unique(test.step_keys[is_deterministic])
        return dataset.transform_batches(partial(_terminate_after_steps, step_keys=step_keys))
    return all_marked


def _has_time_limit(statistics: EpisodeStatistics) -> bool:
    """Return whether all of the longest episodes terminate, and are significantly many."""
    is_longest = statistics.lengths == statistics.horizon
    all_terminate = bool(statistics.terminated[is_longest].all())
    return all_terminate and (bool(is_longest.all()) or _is_fixed_termination_step(statistics, statistics.horizon))


def _is_fixed_termination_step(statistics: EpisodeStatistics, length: int) -> bool:
    """Test by likelihood ratio whether the hazard at step `length` exceeds the hazard at the other steps."""
    count = int(statistics.counts[statistics.terminated & (statistics.lengths == length)].sum())
    at_risk = int(statistics.counts[statistics.lengths >= length].sum())
    hazard = (statistics.n_terminated - count + 1) / (statistics.n_steps - at_risk + 2)
    is_dominant = length == statistics.horizon or 2 * count > statistics.n_terminated
    if count < 2 or not is_dominant or count <= hazard * at_risk:
        return False
    outcomes = (count, hazard), (at_risk - count, 1 - hazard)
    evidence = sum(n * math.log(n / (at_risk * probability)) for n, probability in outcomes if n)
    return evidence > TERMINATION_EVIDENCE_THRESHOLD


def _drop_empty_episodes(batch: EncodedBatch) -> EncodedBatch:
    return batch.truncate_episodes(batch.episodes.lengths)


def _truncate_at_length(batch: EncodedBatch, length: int) -> EncodedBatch:
    return _set_terminated(batch, batch.episodes.terminated & (batch.episodes.lengths < length))


def _terminate_before_length(batch: EncodedBatch, length: int) -> EncodedBatch:
    return _set_terminated(batch, batch.episodes.lengths < length)


def _terminate_after_steps(batch: EncodedBatch, step_keys: Ints) -> EncodedBatch:
    episodes = batch.episodes
    last_steps = episodes.offsets[1:] - 1
    observations = episodes.table.observations[episodes.steps[last_steps - 1]]
    observations = np.where(episodes.lengths > 1, observations, episodes.first_observations)
    last_keys = _pack_step_keys(observations, batch.transition_index_by_row[episodes.steps[last_steps]])
    return _set_terminated(batch, np.isin(last_keys, step_keys))


def _set_terminated(batch: EncodedBatch, terminated: Bools) -> EncodedBatch:
    return replace(batch, episodes=replace(batch.episodes, terminated=terminated))


def _pack_step_keys(observations: Array, transition_indices: Array) -> Ints:
    keys: Ints = (observations.astype(np.int64) << 32) + transition_indices
    return keys


class _TerminationTest:
    """Tests whether the fields of a step predict that it is the last of its episode."""

    def __init__(self, dataset: EncodedDataset) -> None:
        codebook = dataset.codebook
        max_length = dataset.episode_statistics.horizon
        counts = dataset.count_transitions(None, min(max_length, MAX_TIME_INDICES))
        # At the longest episode's last step, termination cannot be distinguished from truncation.
        self.counts = counts.counts * (counts.times < max_length - 1)
        self.ends = counts.terminated.astype(np.int64)
        self.times = counts.times.astype(np.int64)
        self.step_keys = _pack_step_keys(counts.observations, counts.transition_indices)
        actions = codebook.get_actions(counts)
        self.predictors: list[tuple[Array, ...]] = [
            (actions,),
            (codebook.get_reward_bins(counts),),
            (counts.observations,),
            (counts.observations, actions),
        ]
        # A missing final observation would reveal every end.
        next_observations = codebook.get_next_observations(counts)
        if (next_observations >= 0).all():
            self.predictors.append((next_observations,))

    def is_predictable(self, mask: Bools) -> bool:
        """Return whether some predictor explains the ends among the entries in `mask` better than time alone."""
        mask = mask & (self.counts > 0)
        times = self.times[mask]
        ends = self.ends[mask]
        counts = self.counts[mask]
        hazards = ConditionalDistributions.from_weights(int(self.times.max()) + 1, times, ends, counts)
        for predictor in self.predictors if mask.any() else ():
            representatives, children = factorize_rows(times, *(column[mask] for column in predictor))
            evidence = hazards.compute_difference_evidence(times[representatives], children, ends, counts)
            if evidence > TERMINATION_EVIDENCE_THRESHOLD:
                return True
        return False

    def find_deterministic_ends(self) -> Bools:
        """Return the entries for which some predictor's value always ends the episode."""
        is_deterministic = np.zeros(len(self.counts), np.bool_)
        for predictor in self.predictors:
            representatives, groups = factorize_rows(*predictor)
            totals = sum_by_group(groups, self.counts, len(representatives))
            end_counts = sum_by_group(groups, self.counts * self.ends, len(representatives))
            is_deterministic |= ((end_counts == totals) & (totals >= MIN_DETERMINISTIC_TERMINATIONS))[groups]
        return is_deterministic
