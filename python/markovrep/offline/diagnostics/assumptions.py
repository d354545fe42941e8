"""The notes that tell a user what was assumed about a log."""

from markovrep.episodes import PartitionedEpisodes
from markovrep.episodes.summary import format_count
from markovrep.estimation.return_range import get_reward_scale
from markovrep.learning.dataset import EncodedDataset
from markovrep.planning.objective import Objective

REPORTING_THRESHOLD = 0.05
TERMINATION_REMEDY = "Give a terminated column to say otherwise."


def describe_assumptions(source: PartitionedEpisodes, dataset: EncodedDataset, objective: Objective) -> list[str]:
    """Return the notes for `dataset`, which is the encoding of `source`."""
    statistics = dataset.episode_statistics
    logged_horizon = min(statistics.horizon, objective.effective_horizon)
    notes = []
    if statistics.n_episodes < len(source):
        omitted = format_count(len(source) - statistics.n_episodes, "episode")
        notes.append(f"The estimates leave out {omitted} with no step.")
    if not source.has_termination_flags and statistics.n_terminated:
        terminated = format_count(statistics.n_terminated, "episode")
        notes.append(
            f"The last steps predict where episodes stop, so {terminated} count as terminated. {TERMINATION_REMEDY}"
        )
    missing_steps = (logged_horizon - statistics.lengths).clip(0) * ~statistics.terminated
    if (
        not source.has_termination_flags
        and missing_steps @ statistics.counts > REPORTING_THRESHOLD * statistics.n_steps
    ):
        truncated = format_count(int(statistics.counts[missing_steps > 0].sum()), "episode")
        notes.append(
            f"Nothing explains why {truncated} stopped early, so they count as truncated: each estimate, "
            f"the log's too, includes their expected remaining return. {TERMINATION_REMEDY}"
        )
    logged_weight = Objective(logged_horizon, objective.discount).total_weight
    if logged_weight < (1 - REPORTING_THRESHOLD) * objective.total_weight and not statistics.terminated.all():
        notes.append(
            f"The return reaches past the longest logged episode ({format_count(statistics.horizon, 'step')}), so the "
            "estimates assume that later steps follow the same distributions as earlier ones."
        )
    if not dataset.reward_spread:
        notes.append(
            f"Every logged reward is {dataset.bin_max_rewards.max():g}, so the log does not show how far a rare one "
            f"could differ. The intervals allow for a difference of {get_reward_scale(dataset):g}."
        )
    return notes
