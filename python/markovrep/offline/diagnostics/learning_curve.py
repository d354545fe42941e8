"""Holdout validation on subsamples of growing size."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from markovrep.estimation.model_evaluation import evaluate_in_model
from markovrep.learning.automaton_statistics import AutomatonStatistics
from markovrep.learning.clusters import Clusters
from markovrep.learning.dataset import EncodedDataset
from markovrep.learning.encoding import EncodedBatch
from markovrep.learning.tabular.likelihood import compute_log_likelihood
from markovrep.offline.pipeline import Pipeline
from markovrep.offline.value import Value
from markovrep.support.arrays import compute_offsets

TRAINING_FRACTION = 0.8
POINT_COUNT = 5
MIN_POINT_STEPS = 20
# As fractions of the distance between the policy's value and the behavior policy's.
IMPROVEMENT_THRESHOLD = 0.02
WIDTH_THRESHOLD = 0.5


@dataclass(frozen=True)
class Likelihood:
    """The mean log-probability of the reward bin and next observation on held-out steps.

    Attributes:
        with_memory: In nats, under the learned automaton.
        without_memory: In nats, given only the last observation.
        n_steps: The number of held-out steps.
    """

    with_memory: float
    without_memory: float
    n_steps: int

    def __str__(self) -> str:
        return (
            f"Held-out log-likelihood per step: {self.with_memory:z.3f} with the learned memory, "
            f"{self.without_memory:z.3f} with none (higher is better; {self.n_steps:,} steps)."
        )


@dataclass(frozen=True)
class CurvePoint:
    """The result of learning from one subsample.

    Attributes:
        n_episodes: The number of episodes in the subsample.
        n_steps: The number of steps in the subsample.
        n_states: The size of the learned automaton.
        likelihood: Its fit to the held-out steps.
        value: The learned policy's expected return in the model of the whole log.
    """

    n_episodes: int
    n_steps: int
    n_states: int
    likelihood: Likelihood
    value: float


@dataclass(frozen=True)
class LearningCurve:
    """How the policy changes with the amount of data.

    Attributes:
        points: Each has twice the data of the one before.
        still_rising: Whether the last doubling improved the policy.
        uncertain: Whether the value's interval is wide relative to the gain over the behavior policy.
    """

    points: tuple[CurvePoint, ...]
    still_rising: bool
    uncertain: bool

    @property
    def more_data_would_help(self) -> bool:
        """Whether the policy is still improving, or its value is still uncertain."""
        return self.still_rising or self.uncertain

    def __str__(self) -> str:
        if len(self.points) < 2:
            return "The log is too small for a learning curve; more data would help."
        if self.still_rising:
            return "The policy was still improving as the data grew, so more data would probably help."
        if self.uncertain:
            return "The policy has stopped improving, but its value is still uncertain, so more data would help."
        return (
            "The last doubling of the data did not improve the policy, so more of the same would probably not help, "
            "unless it reveals a memory that is still out of reach."
        )


class HoldoutValidator:
    """Holds out a fifth of the episodes or, if there are only a few long ones, the last fifth of each."""

    def __init__(self, pipeline: Pipeline, evaluation_statistics: AutomatonStatistics) -> None:
        self._pipeline = pipeline
        self._evaluation_statistics = evaluation_statistics
        self._dataset = evaluation_statistics.dataset

    @cached_property
    def largest_sample_point(self) -> CurvePoint | None:
        return self._compute_point(self._training_data, min_steps=1)

    def compute_learning_curve(self, value: Value) -> LearningCurve:
        samples = (self._sample_dataset(TRAINING_FRACTION / 2**k) for k in range(POINT_COUNT - 1, 0, -1))
        smaller_points = [self._compute_point(sample, MIN_POINT_STEPS) for sample in samples]
        points = tuple(filter(None, [*smaller_points, self.largest_sample_point]))
        if len(points) < 2:
            return LearningCurve(points, still_rising=True, uncertain=True)
        last_value = points[-1].value
        min_improvement = IMPROVEMENT_THRESHOLD * abs(last_value - value.logged.mean) + 1e-9 * abs(last_value)
        return LearningCurve(
            points,
            still_rising=last_value - points[-2].value > min_improvement,
            uncertain=value.upper - value.lower > WIDTH_THRESHOLD * abs(value.gain.mean),
        )

    @cached_property
    def _training_data(self) -> EncodedDataset:
        return self._sample_dataset(TRAINING_FRACTION)

    def _sample_dataset(self, fraction: float) -> EncodedDataset:
        """Return a subsample that contains every smaller one."""
        dataset = self._dataset
        has_step_blocks = Clusters.from_dataset(dataset).has_step_blocks
        batch_offsets = compute_offsets(dataset.episode_statistics.episodes_by_batch)
        quotas = np.diff((batch_offsets * fraction).astype(np.int64)).tolist()
        seed = self._pipeline.method.options.seed
        sample_batch = partial(_sample_batch, fraction=fraction, has_step_blocks=has_step_blocks)
        return dataset.transform_batches(sample_batch, quotas, range(seed, seed + len(quotas)))

    def _compute_point(self, sample: EncodedDataset, min_steps: int) -> CurvePoint | None:
        if sample.episode_statistics.n_steps < min_steps:
            return None
        model = self._pipeline.select_model(sample).model
        with_memory, step_count = self._score_held_out_steps(model.statistics)
        without_memory, _ = self._score_held_out_steps(model.statistics.memoryless)
        full_model = self._evaluation_statistics.model_with_rewards
        return CurvePoint(
            n_episodes=sample.episode_statistics.n_episodes,
            n_steps=sample.episode_statistics.n_steps,
            n_states=model.statistics.automaton.n_states,
            likelihood=Likelihood(with_memory / max(step_count, 1), without_memory / max(step_count, 1), step_count),
            value=evaluate_in_model(full_model, model.policy, self._pipeline.objective).value,
        )

    def _score_held_out_steps(self, statistics: AutomatonStatistics) -> tuple[float, int]:
        max_time_index = statistics.model_with_rewards.time_index_count - 1
        all_counts = self._dataset.count_transitions(statistics.automaton, max_time_index)
        training_counts = self._training_data.count_transitions(statistics.automaton, max_time_index)
        return compute_log_likelihood(statistics, all_counts.subtract_counts(training_counts))


def _sample_batch(batch: EncodedBatch, quota: int, seed: int, fraction: float, has_step_blocks: bool) -> EncodedBatch:
    lengths = batch.episodes.lengths
    if has_step_blocks:
        return batch.truncate_episodes((lengths * fraction).astype(np.int64))
    is_sampled = np.random.default_rng(seed).permutation(len(lengths)) < quota
    return batch.truncate_episodes(np.where(is_sampled, lengths, 0))
