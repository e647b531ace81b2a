import itertools
import json
import os
import re
import subprocess
import sys
import threading

import cv2
import pytest

from relaxdet.pipeline import parallel
from relaxdet.pipeline.parallel import AHEAD, Workers
from relaxdet.pipeline.threads import POOL_VARIABLES, usable_cores


def test_results_keep_their_order_when_a_later_item_ends_first():
    second_ended = threading.Event()

    def work(item):
        if item == 0:
            assert second_ended.wait(10)
        second_ended.set()
        return item * item

    with Workers(2) as workers:
        assert list(workers.map(work, range(30), "squares")) == [item * item for item in range(30)]


@pytest.mark.parametrize("threads", [1, 3])
def test_only_a_few_items_are_read_ahead(threads):
    source = itertools.count()
    with Workers(threads) as workers:
        assert list(itertools.islice(workers.map(abs, source, "endless"), 5)) == [0, 1, 2, 3, 4]
    assert next(source) <= 5 + AHEAD * threads


def test_one_thread_is_the_calling_thread():
    with Workers(1) as workers:
        assert set(workers.map(lambda _: threading.get_ident(), range(5), "ids")) == {threading.get_ident()}


def test_an_error_in_the_work_reaches_the_caller():
    with Workers(2) as workers, pytest.raises(ZeroDivisionError):
        list(workers.map(lambda item: 1 / item, [1, 0], "inverses"))


def test_cores_are_counted_on_systems_without_affinity(monkeypatch):
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 7)
    assert usable_cores() == 7


def test_limits_last_until_the_last_context_ends(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    before = cv2.getNumThreads()
    first, second = Workers(1).__enter__(), Workers(1).__enter__()
    first.__exit__()
    assert (cv2.getNumThreads(), os.environ["OMP_NUM_THREADS"]) == (1, "1")
    second.__exit__()
    assert (cv2.getNumThreads(), os.environ["OMP_NUM_THREADS"]) == (before, "3")


LOADS_SCIPY_LATE = """
import json, numpy
from threadpoolctl import threadpool_info, threadpool_limits
from relaxdet.pipeline import parallel
from relaxdet.pipeline.parallel import Workers

def blas_threads():
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]

threadpool_limits(2)
with Workers(2):
    import scipy.linalg
    inside = blas_threads()
print(json.dumps([inside, blas_threads()]))
"""


def test_a_blas_that_loads_later_is_limited_and_then_released():
    environment = {name: value for name, value in os.environ.items() if name not in POOL_VARIABLES}
    output = subprocess.check_output([sys.executable, "-c", LOADS_SCIPY_LATE], env=environment)
    inside, after = json.loads(output)
    if not inside:
        pytest.skip("This BLAS does not tell its thread count.")
    assert set(inside) == {1}
    assert max(after) == 2


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_tells_the_time_left_on_standard_error(capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(parallel, "LOG_SECONDS", 0)
    with Workers(1, progress=True) as workers:
        list(workers.map(abs, iter(range(3)), "numbers", total=3))
    out, err = capsys.readouterr()
    assert re.search(r"numbers: .* \d/3 \[\d\d:\d\d<", err)
    assert (out, "\r" in err) == ("", terminal)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_the_tasks_of_a_map_can_share_out_their_parts(threads):
    with Workers(threads) as workers:
        rows = workers.map_here(
            lambda row: workers.share(lambda column: row * column, range(4)), range(7), ""
        )
        assert list(rows) == [[row * column for column in range(4)] for row in range(7)]


def test_an_idle_thread_takes_a_part_and_its_error_reaches_the_caller():
    both, caller = threading.Barrier(2, timeout=30), threading.get_ident()

    def part(_):
        both.wait()
        if threading.get_ident() != caller:
            raise IndexError("from the helper")

    with Workers(2) as workers, pytest.raises(IndexError, match="from the helper"):
        workers.share(part, range(2))


def test_no_more_items_are_started_than_may_run_at_once():
    started = []
    with Workers(4) as workers:
        for done, _ in enumerate(workers.map_here(started.append, range(9), "", at_once=2)):
            assert len(started) <= done + 2
