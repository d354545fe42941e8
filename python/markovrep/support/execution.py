"""Thread counts, interruption and progress reporting for long computations."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from markovrep.support.checks import check_integer

ProgressCallback = Callable[[float], None] | None


def resolve_thread_count(threads: int | None = None) -> int:
    """Validate and return `threads`, which defaults to the number of CPUs available to this process."""
    if threads is not None:
        return check_integer("threads", threads, 1, 4096)
    return os.process_cpu_count() or 1


def run_interruptible_call[R](function: Callable[[], R]) -> R:
    """Call `function` on a daemon thread, so that Ctrl-C works during a library call that does not check signals.

    After a `KeyboardInterrupt`, the call continues in the background and its result is discarded.
    """
    future: Future[R] = Future()

    def resolve_future() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    thread = threading.Thread(target=resolve_future, daemon=True)
    thread.start()
    while thread.is_alive():
        thread.join(0.1)
    return future.result()


@contextmanager
def open_progress_bar(description: str, enabled: bool) -> Iterator[ProgressCallback]:
    """Yield a callback that takes the completed fraction, or None unless `enabled`. The bar appears after 0.5 s."""
    if not enabled:
        yield None
        return
    from tqdm import tqdm

    with tqdm(total=1.0, desc=description, delay=0.5, leave=False, bar_format="{l_bar}{bar}| {elapsed}") as bar:

        def update_progress(completed_fraction: float) -> None:
            bar.update(max(0.0, min(completed_fraction, 1.0) - bar.n))

        yield update_progress
