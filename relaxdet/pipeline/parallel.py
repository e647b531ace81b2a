"""The one ordered map that all per-image work runs through."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Self, TypeVar

import cv2
from threadpoolctl import threadpool_limits
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers:
    """A context in which BLAS and OpenCV run on one thread and `map` spreads the work."""

    def __init__(self, threads: int | None = None, progress: bool = False) -> None:
        self.threads = threads or len(os.sched_getaffinity(0))
        self.progress = progress
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._stack.enter_context(threadpool_limits(1))
        self._stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        self._pool = ThreadPoolExecutor(self.threads)
        self._stack.callback(self._pool.shutdown, cancel_futures=True)
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()

    def map(self, function: Callable[[Item], Result], items: Iterable[Item], title: str) -> Iterator[Result]:
        """Per-image work, in order and streaming. The function and the items can be pickled."""
        return self.map_here(function, items, title)

    def map_here(
        self, function: Callable[[Item], Result], items: Iterable[Item], title: str
    ) -> Iterator[Result]:
        """The same on this machine's threads, for work on arrays that are too large to send."""
        total = len(items) if isinstance(items, Sized) else None
        yield from tqdm(self._run(function, items), title, total, leave=False, disable=not self.progress)

    def _run(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(self._pool.submit(function, item))
            if len(pending) >= 4 * self.threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
