"""A `BatchExecutor` that runs jobs on a Dask cluster."""

import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from operator import getitem
from typing import Any

import polars as pl

from markovrep import __version__
from markovrep.episodes import Episodes
from markovrep.errors import InputError, LimitError
from markovrep.support.extras import require_library
from markovrep.support.workers import Jobs

GATHER_CHUNK_SIZE = 16
CONNECT_TIMEOUT_SECONDS = 30


class DaskCluster:
    """An executor whose persisted results are futures, which Dask recomputes from the input files if a worker dies.

    Args:
        client: A `distributed.Client`, or the address of a scheduler.
    """

    is_remote = True

    def __init__(self, client: Any) -> None:
        require_library("distributed")
        self._distributed = import_module("distributed")
        if isinstance(client, str):
            try:
                client = self._distributed.Client(client, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                raise InputError(f"cannot connect to a Dask scheduler at {client}: {error}") from None
            weakref.finalize(self, client.close)
        if not isinstance(client, self._distributed.Client):
            raise InputError(f"client must be a Dask Client or a scheduler's address; got {type(client).__name__}")
        self._client = client

    def run_jobs[R](self, work: Callable[..., R], jobs: Jobs) -> Iterator[R]:
        return self._gather_results(self._submit_jobs(work, jobs))

    def persist_results(self, work: Callable[..., dict[int, Any]], jobs: Jobs) -> Iterator[dict[int, Any]]:
        futures = self._submit_jobs(work, jobs)
        for keys in self._gather_results([self._client.submit(sorted, future) for future in futures]):
            future = futures.pop(0)  # released, so that the workers keep only the dict's values
            yield {key: self._client.submit(getitem, future, key) for key in keys}

    def _submit_jobs(self, function: Callable[..., Any], jobs: Jobs) -> list[Any]:
        if self._client.status != "running":
            raise InputError("the Dask client that holds this log's batches has been closed")
        # As a future, the function is transferred once per worker instead of once per job.
        function_future = self._client.submit(_unwrap_value, _OpaqueValue(function), pure=False)
        versions = _format_versions()
        return [
            self._client.submit(_run_job, versions, function_future, list(handles), _OpaqueValue(arguments), pure=False)
            for handles, arguments in jobs
        ]

    def _gather_results(self, futures: list[Any]) -> Iterator[Any]:
        """Yield the results in order, consuming `futures` in chunks so that the client never holds all of them."""
        while futures:
            with self._translate_errors():
                results = self._client.gather(futures[:GATHER_CHUNK_SIZE])
            del futures[:GATHER_CHUNK_SIZE]
            yield from results

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except self._distributed.KilledWorker as error:
            raise LimitError(
                "several Dask workers died while processing one batch; increase their memory, or reduce batch_rows"
            ) from error
        except CancelledError as error:
            raise InputError(f"the Dask cluster cancelled a job: {error}") from error


class _OpaqueValue:
    """A wrapper that prevents Dask from traversing a value in search of tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _unwrap_value(wrapper: _OpaqueValue) -> Any:
    return wrapper.value


def _format_versions() -> str:
    return f"markovrep {__version__} and polars {pl.__version__}"


def _run_job[R](client_versions: str, function: Callable[..., R], inputs: list[Any], arguments: _OpaqueValue) -> R:
    # Another version may hash differently, which would distribute one episode's rows over several buckets.
    if client_versions != _format_versions():
        raise InputError(
            f"a Dask worker has {_format_versions()}, but the client has {client_versions}. Install the same versions"
        )
    _register_size_estimators()
    return function(list(inputs), *arguments.value)


@cache
def _register_size_estimators() -> None:
    """Register the memory estimates by which a worker decides when to spill batches to disk."""
    sizeof = import_module("dask.sizeof").sizeof

    def estimate_episodes_size(episodes: Episodes) -> int:
        return sum(map(sizeof, [*vars(episodes).values(), *vars(episodes.table).values()]))

    sizeof.register(pl.DataFrame, pl.DataFrame.estimated_size)
    sizeof.register(Episodes, estimate_episodes_size)
