"""Summary statistics of a log."""

from dataclasses import dataclass

MAX_LISTED_REWARDS = 1000


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class Summary:
    """Summary statistics of a log.

    Attributes:
        n_episodes: Number of episodes.
        n_steps: Total number of steps.
        shortest: Minimum episode length, in steps.
        longest: Maximum episode length, in steps.
        n_terminated: Number of episodes flagged as terminated.
        n_observations: Number of distinct observations.
        n_actions: Number of distinct actions.
        n_rewards: Number of distinct rewards. Above 1,000, it is a lower bound if the log has several batches.
        lowest_reward: Minimum reward.
        highest_reward: Maximum reward.
        mean_return: Mean undiscounted return per episode.
    """

    n_episodes: int
    n_steps: int
    shortest: int
    longest: int
    n_terminated: int
    n_observations: int
    n_actions: int
    n_rewards: int
    lowest_reward: float
    highest_reward: float
    mean_return: float

    def __str__(self) -> str:
        lengths = str(self.longest) if self.shortest == self.longest else f"{self.shortest} to {self.longest}"
        n_rewards = f"{self.n_rewards:,}" if self.n_rewards <= MAX_LISTED_REWARDS else f"over {MAX_LISTED_REWARDS:,}"
        if self.n_rewards > 1:
            rewards = f"{n_rewards} reward values from {self.lowest_reward:.10g} to {self.highest_reward:.10g}"
        else:
            rewards = f"every reward {self.lowest_reward:.10g}"
        return (
            f"{format_count(self.n_episodes, 'episode')} of length {lengths} "
            f"({format_count(self.n_steps, 'step')}; {self.n_terminated:,} terminated)\n"
            f"{format_count(self.n_observations, 'observation')}, {format_count(self.n_actions, 'action')}, {rewards}"
        )
