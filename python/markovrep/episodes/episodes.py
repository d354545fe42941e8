"""The in-memory dataset of episodes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovrep import _core
from markovrep.episodes.summary import Summary
from markovrep.errors import InputError
from markovrep.support import checks
from markovrep.support.arrays import (
    Array,
    Bools,
    Codes,
    Floats,
    Ints,
    compute_offsets,
    concatenate_ranges,
    freeze_arrays,
)
from markovrep.symbols import Alphabet, Label

if TYPE_CHECKING:
    import polars as pl

UNSEEN = -1
"""The code of a missing final observation: the log does not record what followed the episode's last action."""

MAX_STEPS = 2**32 - 1
NO_STEPS_MESSAGE = "the log is empty: no episode has a step"

LabelIndexing = Iterable[Label] | int | None


class MinariOptions(TypedDict, total=False):
    """The keyword parameters of `minari.create_dataset_from_buffers`. Gymnasium is optional, so its types are `Any`."""

    env: Any
    eval_env: Any
    observation_space: Any
    action_space: Any
    algorithm_name: str | None
    author: str | set[str] | None
    author_email: str | set[str] | None
    code_permalink: str | None
    description: str | None
    requirements: list[str] | None
    ref_min_score: float | None
    ref_max_score: float | None
    expert_policy: Callable[[Any], Any] | None
    num_episodes_average_score: int
    data_format: str | None
    jpeg_encoding: bool


@dataclass(frozen=True)
class Episode:
    """One episode, decoded to the user's labels.

    Attributes:
        observations: One per action, followed by the final observation if that was logged.
        actions: `actions[t]` was taken on `observations[t]`.
        rewards: `rewards[t]` followed `actions[t]`.
        terminated: Whether the episode terminated. Otherwise it was truncated.
    """

    observations: list[Label]
    actions: list[Label]
    rewards: list[float]
    terminated: bool


@dataclass(frozen=True, eq=False)
class StepTable:
    """The dictionary of steps: each row holds an action, and the reward and observation that followed it."""

    actions: Codes
    rewards: Floats
    observations: Codes

    def __post_init__(self) -> None:
        freeze_arrays(self)


@dataclass(frozen=True, eq=False, repr=False)
class Episodes:
    """An immutable log of episodes.

    Create one with `from_arrays`, `from_steps`, `from_frame` or `markovrep.read_episodes`. `len`, iteration and
    indexing operate on episodes. Steps are dictionary-encoded, in four bytes each.

    Attributes:
        offsets: Shape (N + 1,). The steps of episode e are `steps[offsets[e]:offsets[e + 1]]`.
        first_observations: Shape (N,). The code of each episode's first observation.
        terminated: Shape (N,). False means that the episode was truncated: its remaining return is unknown, not 0.
        steps: For each step, its row in `table`.
        table: The (action code, reward, next observation code) rows that `steps` indexes.
        observation_labels: The label of each observation code.
        action_labels: The label of each action code.
        has_termination_flags: Whether the source specified which episodes terminated.
        ends_ambiguous: Whether `terminated` is from a column, such as `done`, that may also mark truncation.
    """

    offsets: Ints
    first_observations: Codes
    terminated: Bools
    steps: NDArray[np.uint32]
    table: StepTable
    observation_labels: Alphabet
    action_labels: Alphabet
    has_termination_flags: bool = True
    ends_ambiguous: bool = False

    def __post_init__(self) -> None:
        freeze_arrays(self)

    @staticmethod
    def from_arrays(
        observations: ArrayLike | None,
        actions: ArrayLike,
        rewards: ArrayLike,
        lengths: ArrayLike | None = None,
        terminated: ArrayLike | None = None,
        *,
        bins: int | None = None,
    ) -> Episodes:
        """Create a log from N episodes that are padded to H steps.

        Args:
            observations: Shape (N, H + 1), or (N, H) if the final observations were not logged, or `None` for a
                bandit. A third axis makes each label a tuple.
            actions: Shape (N, H). A third axis makes each label a tuple.
            rewards: Shape (N, H). `rewards[:, t]` follows `actions[:, t]`.
            lengths: Shape (N,). The number of steps in each episode, by default H. Padding is ignored.
            terminated: Shape (N,), or one boolean for all episodes. By default, termination is unspecified.
            bins: Number of quantile bins for each observation field that has fractional values.

        Returns:
            The encoded episodes.

        Raises:
            InputError: If the shapes are inconsistent, a value is missing or invalid, or the observations are
                continuous and `bins` is not given.
            LimitError: If there are 2**32 or more steps.

        Examples:
            >>> import markovrep as mr
            >>> episodes = mr.Episodes.from_arrays([["home", "cart", "exit"]], [["wait", "send"]], [[0, 5]])
            >>> episodes[0].actions, episodes[0].rewards
            (['wait', 'send'], [0.0, 5.0])
        """
        from markovrep.episodes.sources import convert_arrays_to_episodes

        return convert_arrays_to_episodes(observations, actions, rewards, lengths, terminated, bins)

    @staticmethod
    def from_steps(
        episodes: Iterable[Iterable[Sequence[Any]]], terminated: ArrayLike | None = None, *, bins: int | None = None
    ) -> Episodes:
        """Create a log from lists of steps.

        Args:
            episodes: For each episode, its `(observation, action, reward)` steps, optionally followed by
                `(final_observation,)`. If every observation is `None`, the log is that of a bandit.
            terminated: One boolean per episode, or one for all. By default, termination is unspecified.
            bins: Number of quantile bins for each observation field that has fractional values.

        Returns:
            The encoded episodes.

        Raises:
            InputError: If a step is malformed, a value is missing or invalid, or the observations are continuous and
                `bins` is not given.

        Examples:
            >>> import markovrep as mr
            >>> mr.Episodes.from_steps([[("home", "wait", 0), ("cart", "send", 5), ("exit",)]], terminated=True)
            Episodes(1 episodes, 2 steps, 3 observations, 2 actions)
        """
        from markovrep.episodes.sources import convert_steps_to_episodes

        return convert_steps_to_episodes(episodes, terminated, bins)

    @staticmethod
    def from_frame(
        frame: Any,
        *,
        episode: str | Sequence[str] | None = None,
        step: str | Sequence[str] | None = None,
        observation: str | Sequence[str] | None = None,
        action: str | Sequence[str] | None = None,
        reward: str | None = None,
        terminated: str | Sequence[str] | None = None,
        truncated: str | Sequence[str] | None = None,
        time_limit: int | None = None,
        bins: int | Mapping[str, int] | None = None,
    ) -> Episodes:
        """Create a log from a data frame, as `markovrep.read_episodes` does.

        Each column keyword defaults to the column of the same name. A list of names makes a compound value.

        Args:
            frame: A polars or pandas data frame with one row per step.
            episode: The episode ID column. With `[]`, the rows are split only at termination and truncation flags.
            step: The column that orders an episode's rows. With `[]`, the row order is used.
            observation: The column of the observation that preceded the action. `[]` reads a bandit.
            action: The action column.
            reward: The column of the reward that followed the action.
            terminated: The termination flag column. With `[]`, termination is unspecified.
            truncated: The truncation flag column.
            time_limit: Maximum number of steps in an episode. A flag on that step means truncation.
            bins: Number of quantile bins for each observation column that has fractional values, or a mapping from
                column name to number of bins.

        Returns:
            The encoded episodes.

        Raises:
            InputError: If a column is missing, or a cell is invalid.
        """
        from markovrep.logs.read import read_episodes

        return read_episodes(
            frame,
            episode=episode,
            step=step,
            observation=observation,
            action=action,
            reward=reward,
            terminated=terminated,
            truncated=truncated,
            time_limit=time_limit,
            bins=bins,
        )

    @staticmethod
    def from_minari(dataset: Any, *, drop_last: bool = False, bins: int | None = None) -> Episodes:
        """Create a log from a Minari dataset.

        Args:
            dataset: A Minari dataset, or the ID of a local one.
            drop_last: Whether to discard each episode's last step as padding.
            bins: Number of quantile bins for each observation field that has fractional values.

        Returns:
            The encoded episodes.

        Raises:
            InputError: If the dataset cannot be loaded, or its contents are invalid as in `from_steps`.
        """
        from markovrep.integrations.datasets import from_minari

        return from_minari(dataset, drop_last, bins)

    @staticmethod
    def from_d3rlpy(dataset: Any, *, bins: int | None = None) -> Episodes:
        """Create a log from a d3rlpy dataset. That format does not store final observations.

        Args:
            dataset: A d3rlpy dataset.
            bins: Number of quantile bins for each observation field that has fractional values.

        Returns:
            The encoded episodes.

        Raises:
            InputError: If `dataset` is not a d3rlpy dataset, or its contents are invalid as in `from_steps`.
        """
        from markovrep.integrations.datasets import from_d3rlpy

        return from_d3rlpy(dataset, bins)

    def to_minari(
        self,
        dataset_id: str,
        *,
        observations: LabelIndexing = None,
        actions: LabelIndexing = None,
        **details: Unpack[MinariOptions],
    ) -> Any:
        """Write the log as a new local Minari dataset. Episodes without steps are omitted.

        Args:
            dataset_id: A name and a version, such as "maze/random-v0".
            observations: All observation labels, in index order. Integer labels are their own indices, so for them
                this may be omitted, or be the size of the space.
            actions: The same, for the action labels.
            **details: Passed to `minari.create_dataset_from_buffers`, for example `author` or `env`.

        Returns:
            The `minari.MinariDataset`.

        Raises:
            InputError: If the log has no steps, a label has no index or is not in the given space, `dataset_id` is
                malformed or exists, or Minari rejects the dataset.
        """
        from markovrep.integrations.datasets import to_minari

        return to_minari(self, dataset_id, observations, actions, details)

    def to_d3rlpy(self, *, observations: LabelIndexing = None, actions: LabelIndexing = None) -> Any:
        """Convert the log to a d3rlpy dataset with one-hot observations.

        Args:
            observations: The observation labels in index order, or their number, as in `to_minari`.
            actions: The same, for the action labels.

        Returns:
            A `d3rlpy.dataset.ReplayBuffer`.

        Raises:
            InputError: If a label has no index, or the log has no transition that d3rlpy can use.
            LimitError: If the one-hot observations would have more than 2**30 entries.
        """
        from markovrep.integrations.datasets import to_d3rlpy

        return to_d3rlpy(self, observations, actions)

    def to_frame(self) -> "pl.DataFrame":  # noqa: UP037  (inspect.signature would evaluate the name)
        """Return a polars data frame with one row per step, and one for each final observation."""
        from markovrep.logs.write import convert_episodes_to_frame

        return convert_episodes_to_frame(self)

    def write(self, path: str | PathLike[str]) -> None:
        """Write the log as a table that `markovrep.read_episodes` reads.

        Args:
            path: The output file. Its suffix selects the format: `.csv`, `.tsv` or `.parquet`.

        Raises:
            InputError: If the suffix is unsupported, the format cannot represent a label, or the write fails.
        """
        from markovrep.logs.write import write_episodes

        write_episodes(self, path)

    def summary(self) -> Summary:
        """Return the log's sizes, range of episode lengths, range of rewards and mean return.

        Raises:
            InputError: If the log has no steps.
        """
        from markovrep.episodes.partitioned import PartitionedEpisodes

        return PartitionedEpisodes.from_episodes(self).summary()

    @property
    def n_steps(self) -> int:
        """The total number of steps."""
        return len(self.steps)

    @property
    def lengths(self) -> Ints:
        """The number of steps in each episode."""
        return np.diff(self.offsets)

    @cached_property
    def horizon(self) -> int:
        """The number of steps in the longest episode."""
        return int(self.lengths.max(initial=0))

    @property
    def last_observations(self) -> Codes:
        """The code of each episode's final observation, or `UNSEEN` if it was not logged."""
        codes = self.first_observations.copy()
        has_steps = self.lengths > 0
        last_step_indices = self.offsets[1:][has_steps] - 1
        codes[has_steps] = self.table.observations[self.steps[last_step_indices]]
        return codes

    @property
    def times(self) -> Ints:
        """Each step's index within its episode."""
        return concatenate_ranges(np.zeros(len(self), np.int64), self.lengths)

    @property
    def current_observations(self) -> Codes:
        """For each step, the code of the observation that preceded its action."""
        codes = np.roll(self.table.observations[self.steps], 1)
        has_steps = self.lengths > 0
        codes[self.offsets[:-1][has_steps]] = self.first_observations[has_steps]
        return codes

    @property
    def is_terminal_step(self) -> Bools:
        """For each step, whether it terminated its episode."""
        is_terminal = np.zeros(self.n_steps, np.bool_)
        is_terminal[self.offsets[1:][self.terminated & (self.lengths > 0)] - 1] = True
        return is_terminal

    def returns(self, horizon: int | None = None, discount: float = 1.0) -> Floats:
        """Compute each episode's discounted return.

        Args:
            horizon: Maximum number of rewards in a return. By default, all are included.
            discount: Discount factor in [0, 1]. The first reward is not discounted.

        Returns:
            An array with one return per episode.

        Raises:
            InputError: If `horizon` or `discount` is out of range.
        """
        horizon = self.horizon if horizon is None else checks.check_integer("horizon", horizon, 0)
        discount = checks.check_unit_interval("discount", discount)
        return _core.compute_episode_returns(self, horizon, discount)

    def split(self, share: float = 0.5, *, seed: int = 0) -> tuple[Episodes, Episodes]:
        """Partition the episodes at random into two logs.

        Args:
            share: Fraction of the episodes in the first log, in [0, 1].
            seed: Random seed.

        Returns:
            The two logs. Each preserves the order of its episodes.

        Raises:
            InputError: If `share` or `seed` is out of range.
        """
        permutation = np.random.default_rng(checks.check_seed(seed)).permutation(len(self))
        split_index = round(checks.check_unit_interval("share", share) * len(self))
        return self[np.sort(permutation[:split_index])], self[np.sort(permutation[split_index:])]

    def truncate(self, n_steps: int) -> Episodes:
        """Limit the length of every episode.

        Args:
            n_steps: Maximum number of steps per episode.

        Returns:
            A log of each episode's first `n_steps` steps. A shortened episode is truncated, not terminated.

        Raises:
            InputError: If `n_steps` is not a non-negative integer.
        """
        lengths = np.minimum(self.lengths, checks.check_integer("n_steps", n_steps, 0))
        return drop_unused_labels(self.select_prefixes(np.arange(len(self)), lengths))

    def __len__(self) -> int:
        return len(self.first_observations)

    def __iter__(self) -> Iterator[Episode]:
        return map(self._decode_episode, range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Episode: ...
    @overload
    def __getitem__(self, index: slice | Sequence[int] | Array) -> Episodes: ...
    def __getitem__(self, index: int | slice | Sequence[int] | Array) -> Episode | Episodes:
        """Return one `Episode`, or the `Episodes` selected by a slice, a list of indices or a boolean mask."""
        if isinstance(index, int | np.integer):
            return self._decode_episode(range(len(self))[index])
        indices = np.arange(len(self))[index if isinstance(index, slice | np.ndarray) else list(index)]
        return drop_unused_labels(self.select_prefixes(indices, self.lengths[indices]))

    def __repr__(self) -> str:
        return (
            f"Episodes({len(self):,} episodes, {self.n_steps:,} steps, "
            f"{len(self.observation_labels):,} observations, {len(self.action_labels):,} actions)"
        )

    def _decode_episode(self, index: int) -> Episode:
        rows = self.steps[self.offsets[index] : self.offsets[index + 1]]
        observation_codes = [int(self.first_observations[index]), *self.table.observations[rows].tolist()]
        return Episode(
            observations=[self.observation_labels[code] for code in observation_codes if code != UNSEEN],
            actions=[self.action_labels[code] for code in self.table.actions[rows].tolist()],
            rewards=self.table.rewards[rows].tolist(),
            terminated=bool(self.terminated[index]),
        )

    def select_prefixes(self, indices: Ints, lengths: Ints) -> Episodes:
        """Select a prefix of each given episode. Unlike indexing, this preserves every label and its code.

        Args:
            indices: The indices of the episodes.
            lengths: For each index, the number of steps to select, at most that episode's length.

        Returns:
            The log of prefixes. A proper prefix is truncated, not terminated.
        """
        return replace(
            self,
            offsets=compute_offsets(lengths),
            first_observations=self.first_observations[indices],
            terminated=self.terminated[indices] & (lengths == self.lengths[indices]),
            steps=self.steps[concatenate_ranges(self.offsets[indices], lengths)],
        )


def drop_unused_labels(episodes: Episodes) -> Episodes:
    """Remove the table rows and labels that no episode uses, so that the alphabets describe only this log."""
    table = episodes.table
    steps = episodes.steps
    is_used = np.zeros(len(table.actions), np.bool_)
    _core.mark_used_rows(steps, is_used)
    if not is_used.all():
        steps = (np.cumsum(is_used) - 1).astype(np.uint32)[steps]
    table = StepTable(table.actions[is_used], table.rewards[is_used], table.observations[is_used])
    next_observations = table.observations[table.observations != UNSEEN]
    return relabel_episodes(
        replace(episodes, steps=steps, table=table),
        observations=_restrict_alphabet(episodes.observation_labels, episodes.first_observations, next_observations),
        actions=_restrict_alphabet(episodes.action_labels, table.actions),
    )


def relabel_episodes(episodes: Episodes, observations: Alphabet, actions: Alphabet) -> Episodes:
    """Re-encode `episodes` in the given alphabets, which must contain every label in use."""
    # UNSEEN is -1, so it indexes the appended entry.
    observation_codes = np.append(observations.encode_labels(episodes.observation_labels), np.int32(UNSEEN))
    action_codes = actions.encode_labels(episodes.action_labels)
    table = episodes.table
    return replace(
        episodes,
        first_observations=observation_codes[episodes.first_observations],
        table=StepTable(action_codes[table.actions], table.rewards, observation_codes[table.observations]),
        observation_labels=observations,
        action_labels=actions,
    )


def _restrict_alphabet(alphabet: Alphabet, *code_arrays: Codes) -> Alphabet:
    """Return the sorted alphabet of the labels whose codes occur in `code_arrays`."""
    is_used = np.zeros(len(alphabet), np.bool_)
    for codes in code_arrays:
        is_used[codes] = True
    labels = (alphabet[code] for code in np.flatnonzero(is_used).tolist())
    return Alphabet.from_unordered_labels(labels, alphabet.bins, alphabet.columns)


def require_steps(episodes: object) -> Episodes:
    """Return `episodes`, or raise `InputError` unless it is an `Episodes` with at least one step."""
    if not isinstance(episodes, Episodes):
        path_hint = ", or scan a path with scan_episodes" if isinstance(episodes, str | PathLike) else ""
        raise InputError(
            f"expected Episodes, got {type(episodes).__name__}; "
            f"build them with read_episodes or Episodes.from_arrays{path_hint}"
        )
    if episodes.n_steps == 0:
        raise InputError(NO_STEPS_MESSAGE)
    return episodes
