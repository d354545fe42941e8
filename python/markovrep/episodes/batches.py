"""A partitioned collection with lazy transforms, for logs that are processed one batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from markovrep.support.workers import BatchExecutor

BatchTransform = tuple[Callable[..., Any], tuple[Sequence[Any], ...]]


@dataclass(frozen=True, eq=False)
class Batches[T]:
    """A sequence of batches, in memory or persisted by an executor.

    Attributes:
        partitions: The batches, or their handles if there is an `executor`.
        executor: Stores the batches and runs functions on them. None if they are in memory.
        pending_transforms: Functions, with their per-batch arguments, that are applied whenever a batch is loaded.
    """

    partitions: tuple[Any, ...]
    executor: BatchExecutor | None = None
    pending_transforms: tuple[BatchTransform, ...] = ()

    def __len__(self) -> int:
        return len(self.partitions)

    def map_batches[R](self, function: Callable[..., R], *arguments: Sequence[Any]) -> Iterator[R]:
        """Call `function` with each batch and, as `map` does, one element of each sequence in `arguments`."""
        if self.executor is None:
            return map(function, self.partitions, *arguments, strict=True)
        stages = (*self.pending_transforms, (function, arguments))
        stage_functions, stage_arguments = zip(*stages, strict=True)
        jobs = [
            ([handle], tuple([sequence[index] for sequence in sequences] for sequences in stage_arguments))
            for index, handle in enumerate(self.partitions)
        ]
        return self.executor.run_jobs(partial(_run_pipeline, stage_functions), jobs)

    def transform_batches[R](self, function: Callable[..., R], *arguments: Sequence[Any]) -> Batches[R]:
        """Return the results of `map_batches` as batches. With an executor, they are computed lazily."""
        if self.executor is None:
            return Batches(tuple(self.map_batches(function, *arguments)))
        return Batches(self.partitions, self.executor, (*self.pending_transforms, (function, arguments)))


def _run_pipeline(functions: Sequence[Callable[..., Any]], batches: list[Any], *stage_arguments: list[Any]) -> Any:
    (value,) = batches
    for function, arguments in zip(functions, stage_arguments, strict=True):
        value = function(value, *arguments)
    return value
