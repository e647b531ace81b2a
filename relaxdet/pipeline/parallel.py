"""The one ordered map that all per-image work runs through."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Self, TypeVar

from tqdm import tqdm

from relaxdet.errors import RelaxdetError
from relaxdet.pipeline.threads import limit_openmp_here, one_native_thread, usable_cores

if TYPE_CHECKING:
    from relaxdet.pipeline.cluster import Cluster

Item = TypeVar("Item")
Result = TypeVar("Result")

AHEAD = 4
"""Items in flight for each thread: enough to hide a slow one, few enough to keep memory flat."""
LOG_SECONDS = 10.0


class _Bar(tqdm):
    monitor_interval = 0  # No watchdog thread.


class Workers:
    """A context in which BLAS and OpenCV run on one thread and `map` spreads the work."""

    def __init__(
        self, threads: int | None = None, progress: bool = False, scheduler: str | None = None
    ) -> None:
        self.threads = threads or usable_cores()
        self.progress = progress
        self.scheduler = scheduler
        self._cluster: Cluster | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(one_native_thread())
            self._pool = ThreadPoolExecutor(self.threads, initializer=limit_openmp_here)
            stack.callback(self._pool.shutdown, cancel_futures=True)
            if self.scheduler:
                self._cluster = _connect(self.scheduler)
                stack.callback(self._cluster.close)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item], title: str, total: int | None = None
    ) -> Iterator[Result]:
        """Per-image work, in order and streaming. The function and the items can be pickled.

        `total` is the number of items, for the progress bar, when they have no length.
        """
        if self._cluster is None:
            return self.map_here(function, items, title, total)
        return self._tracked(self._on_cluster(self._cluster, function, items), items, title, total)

    def map_here(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        title: str,
        total: int | None = None,
        at_once: int | None = None,
    ) -> Iterator[Result]:
        """The same on this machine's threads, for work on arrays that are too large to send."""
        if self.threads == 1:
            return self._tracked(map(function, items), items, title, total)
        ahead = min(at_once or sys.maxsize, AHEAD * self.threads)
        results = _in_order(lambda item: self._pool.submit(function, item), items, ahead)
        return self._tracked(results, items, title, total)

    def share(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """The parts of one task, done by the caller and any idle thread. A task of a map may call it."""
        # Only this queue holds `function`, so a helper that never starts keeps no arrays alive.
        waiting = deque(enumerate(partial(function, item) for item in items))
        count, results = len(waiting), dict[int, Result]()

        def work() -> None:
            while True:
                try:
                    index, part = waiting.popleft()
                except IndexError:
                    return
                results[index] = part()

        helpers = [self._pool.submit(work) for _ in range(min(self.threads, count) - 1)]
        try:
            work()
        finally:
            waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return [results.pop(index) for index in range(count)]

    @staticmethod
    def _on_cluster(
        cluster: "Cluster", function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        with cluster.running(function) as submit:
            yield from _in_order(submit, items, AHEAD * cluster.threads())

    def _tracked(
        self, results: Iterator[Result], items: Iterable[object], title: str, total: int | None
    ) -> Iterator[Result]:
        total = len(items) if isinstance(items, Sized) else total
        if not self.progress:
            yield from results
        elif sys.stderr.isatty():
            yield from _Bar(results, title, total, leave=False, miniters=1)
        else:
            yield from _logged(results, title, total)


def _logged(results: Iterator[Result], title: str, total: int | None) -> Iterator[Result]:
    """In a log, progress is an occasional whole line."""
    started = logged = time.monotonic()
    for done, result in enumerate(results, 1):
        yield result
        if time.monotonic() - logged >= LOG_SECONDS:
            logged = time.monotonic()
            print(
                tqdm.format_meter(done, total or 0, logged - started, prefix=title, ascii=True),
                file=sys.stderr,
            )


def _in_order(
    submit: Callable[[Item], Future[Result]], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(submit(item))
        if len(pending) >= ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _connect(address: str) -> "Cluster":
    try:
        from relaxdet.pipeline.cluster import Cluster
    except ModuleNotFoundError as error:
        raise RelaxdetError(
            '--scheduler needs Dask. In a checkout of relaxdet, run: pip install ".[cluster]"'
        ) from error
    return Cluster(address)
