"""Prioritized experience replay, in its proportional variant."""

from typing import Any

import numpy as np

from markovrep.support.arrays import Array, Ints

PRIORITY_EXPONENT = 0.6  # alpha: priority = (abs(TD error) + PRIORITY_OFFSET) ** alpha
PRIORITY_OFFSET = 1e-4
INITIAL_IMPORTANCE_EXPONENT = 0.4  # beta, which is annealed linearly to 1
PRIORITY_PAGE_SIZE = 256


class PrioritizedReplayBuffer:
    """A ring buffer of transitions. Priorities are summed by page, so that sampling does not scan all of them."""

    def __init__(self, capacity: int, n_features: int, rng: np.random.Generator) -> None:
        self._columns: list[Array] = [
            np.zeros((capacity, n_features), np.float32),  # features
            np.zeros(capacity, np.int64),  # head
            np.zeros(capacity, np.int64),  # action
            np.zeros(capacity, np.float32),  # reward
            np.zeros((capacity, n_features), np.float32),  # next features
            np.zeros(capacity, np.int64),  # next head
            np.zeros(capacity, np.float32),  # discount
        ]
        n_pages = -(-capacity // PRIORITY_PAGE_SIZE)
        self._priorities = np.zeros((n_pages, PRIORITY_PAGE_SIZE))
        self._page_sums = np.zeros(n_pages)
        self._capacity = capacity
        self._rng = rng
        self._n_added = 0
        self._max_priority = 1.0

    def add_transition(self, *transition: Any) -> None:
        """Store (features, head, action, reward, next features, next head, discount) with the maximum priority."""
        index = self._n_added % self._capacity
        self._n_added += 1
        for column, value in zip(self._columns, transition, strict=True):
            column[index] = value
        self._priorities.flat[index] = self._max_priority
        page = index // PRIORITY_PAGE_SIZE
        self._page_sums[page] = self._priorities[page].sum()

    def sample_batch(self, size: int, progress: float) -> tuple[Ints, Array, list[Array]]:
        """Sample `size` transitions with replacement, in proportion to their priorities.

        Args:
            size: The batch size.
            progress: The completed fraction of training, which sets the importance-sampling exponent.

        Returns:
            The buffer indices, the importance weights divided by their maximum, and one array per transition field.
        """
        page_draws, offset_draws = 1 - self._rng.random((2, size))  # in (0, 1], so a zero priority is never selected
        cumulative_page_sums = self._page_sums.cumsum()
        pages = np.searchsorted(cumulative_page_sums, page_draws * cumulative_page_sums[-1])
        cumulative_priorities = self._priorities[pages].cumsum(1)
        offsets = (cumulative_priorities < offset_draws[:, None] * cumulative_priorities[:, -1:]).sum(1)
        indices = pages * PRIORITY_PAGE_SIZE + offsets
        exponent = INITIAL_IMPORTANCE_EXPONENT + (1 - INITIAL_IMPORTANCE_EXPONENT) * progress
        weights = self._priorities.flat[indices] ** -exponent
        return indices, (weights / weights.max()).astype(np.float32), [column[indices] for column in self._columns]

    def update_priorities(self, indices: Ints, td_errors: Array) -> None:
        priorities = (np.abs(td_errors) + PRIORITY_OFFSET) ** PRIORITY_EXPONENT
        self._priorities.flat[indices] = priorities
        pages = indices // PRIORITY_PAGE_SIZE
        self._page_sums[pages] = self._priorities[pages].sum(1)
        self._max_priority = max(self._max_priority, float(priorities.max()))
