"""Executors that store the batches of a large dataset and run functions on them."""

import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, Protocol

from markovrep.errors import LimitError

Jobs = Sequence[tuple[Sequence[Any], tuple[Any, ...]]]
"""For each call: handles of persisted values, passed as a list in the first argument, and the other arguments."""


class BatchExecutor(Protocol):
    is_remote: bool

    def run_jobs[R](self, function: Callable[..., R], jobs: Jobs) -> Iterator[R]:
        """Call `function` for each job, and yield the results in job order."""

    def persist_results(self, function: Callable[..., dict[int, Any]], jobs: Jobs) -> Iterator[dict[int, Any]]:
        """Run the jobs, persist the values of each result on the workers, and yield the results with handles."""


class LocalExecutor:
    """Runs jobs sequentially, and persists values in a temporary file. A handle is an offset in that file.

    The file is anonymous, so only this object accesses the pickled values.
    """

    is_remote = False

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def run_jobs[R](self, function: Callable[..., R], jobs: Jobs) -> Iterator[R]:
        return (function(list(map(self._load_value, handles)), *arguments) for handles, arguments in jobs)

    def persist_results(self, function: Callable[..., dict[int, Any]], jobs: Jobs) -> Iterator[dict[int, Any]]:
        results = self.run_jobs(function, jobs)
        return ({key: self._store_value(value) for key, value in result.items()} for result in results)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a partitioned log, or a result that references one, cannot be pickled; use result.save")

    def _store_value(self, value: object) -> int:
        try:
            with self._lock:
                offset = self._file.seek(0, os.SEEK_END)
                pickle.dump(value, self._file, protocol=5)
                self._file.flush()
        except OSError as error:
            raise LimitError(
                f"cannot store the log's batches in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a directory with more free disk space"
            ) from error
        return offset

    def _load_value(self, offset: int) -> Any:
        with self._lock:
            self._file.seek(offset)
            return pickle.load(self._file)
