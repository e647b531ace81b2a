"""Keeps native libraries on one thread: their own pools change results and compete with `Workers`."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

POOL_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
"""What BLAS and OpenMP libraries read when they load."""

_lock = threading.Lock()
_holders = 0
_limits = ExitStack()


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def one_native_thread() -> Iterator[None]:
    """The limits are the whole process's, so they last until the last overlapping holder leaves."""
    global _holders
    with _lock:
        if _holders == 0:
            _limits.enter_context(_limited())
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _limits.close()


def limit_openmp_here() -> None:
    """OpenMP keeps its limit thread by thread, so each new thread sets its own."""
    ThreadpoolController().limit(limits=1, user_api="openmp")


@contextmanager
def _limited() -> Iterator[None]:
    import cv2  # Not at the top: the CLI reads POOL_VARIABLES before anything loads BLAS.

    loaded = ThreadpoolController()
    before = {library["filepath"]: library["num_threads"] for library in loaded.info()}
    variables = {name: os.environ.get(name) for name in POOL_VARIABLES}
    opencv_threads = cv2.getNumThreads()
    os.environ.update(dict.fromkeys(POOL_VARIABLES, "1"))
    loaded.limit(limits=1)
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(opencv_threads)
        for name, value in variables.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
        # A library that loaded meanwhile gets as many threads as the caller gave the others.
        usual = max(before.values(), default=1)
        for library in ThreadpoolController().lib_controllers:
            library.set_num_threads(before.get(library.filepath, usual))
