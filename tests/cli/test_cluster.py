"""`--scheduler` on a real Dask scheduler with two worker processes, one of which is killed."""

import os
import socket
from collections import Counter
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin

import relaxdet
from relaxdet.pipeline import cluster as cluster_module
from relaxdet.pipeline.parallel import Workers

LOOPBACK = "127.0.0.1"


class Killer(SchedulerPlugin):
    """Kills the worker that ends the task with this number."""

    name = "killer"

    def __init__(self, cluster, fatal_task):
        self.cluster, self.fatal_task = cluster, fatal_task
        self.done, self.killed, self.lost = Counter(), None, []

    def transition(self, key, start, finish, *arguments, worker=None, **options):
        if (start, finish) == ("processing", "memory"):
            self.done[worker] += 1
            if self.done.total() == self.fatal_task:
                (nanny,) = (one for one in self.cluster.workers.values() if one.worker_address == worker)
                psutil.Process(nanny.pid).kill()
                self.killed = worker

    def remove_worker(self, scheduler, worker, **options):
        self.lost.append(worker)


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host=LOOPBACK,
        dashboard_address=f"{LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
    ) as started:
        yield started


@pytest.fixture
def losing_a_worker(cluster, cli):
    """Runs a command on the cluster, and kills a worker after so many of its tasks."""

    def run(*arguments, after):
        cluster.wait_for_workers(2, timeout=60)
        killer = Killer(cluster, after)
        cluster.scheduler.add_plugin(killer)
        try:
            ran = cli(*arguments, "--scheduler", cluster.scheduler_address)
        finally:
            cluster.scheduler.remove_plugin(killer.name)
        assert killer.lost == [killer.killed]
        assert len(killer.done) >= 2 and killer.done.total() > after
        assert not any(name.startswith("relaxdet") for name in cluster.scheduler.worker_plugins)
        return ran

    return run


def test_detect_equals_a_local_run(cli, losing_a_worker, scenes, tiny_model):
    # The workers started in another folder, so they cannot follow this path as it is.
    Path("photos").symlink_to(scenes / "JPEGImages")
    command = "detect", "--model", tiny_model, "photos", "--min-score", 0
    assert losing_a_worker(*command, after=21).out == cli(*command).out


def test_eval_equals_a_local_run(cli, losing_a_worker, scenes, tiny_model):
    command = "eval", "--model", tiny_model, "--data", scenes, "--split", "train", "--stages", "--json"
    losing_a_worker(*command, "cluster.json", after=16)
    cli(*command, "local.json")
    assert Path("cluster.json").read_text() == Path("local.json").read_text()


def test_training_equals_a_local_run(cli, losing_a_worker, scenes, tiny_config):
    command = "train", "--data", scenes, "--split", "test", "--config", tiny_config, "--model"
    losing_a_worker(*command, "cluster", after=60)
    cli(*command, "local")
    assert relaxdet.load("cluster").fingerprint == relaxdet.load("local").fingerprint


def test_a_worker_may_die_while_it_receives_the_function(cluster):
    def die_at_the_next_plugin(dask_worker):
        dask_worker.handlers["plugin-add"] = lambda **message: os._exit(1)

    cluster.wait_for_workers(2, timeout=60)
    victim = next(iter(cluster.scheduler.workers))
    with Client(cluster) as client:
        client.run(die_at_the_next_plugin, workers=[victim])
    with Workers(scheduler=cluster.scheduler_address) as workers:
        assert list(workers.map(abs, [-1, -2, -3], "numbers")) == [1, 2, 3]
    assert victim not in cluster.scheduler.workers


def test_the_function_is_pickled_once(cluster):
    pickled = []

    class Absolute:
        def __reduce__(self):
            pickled.append(self)
            return getattr, (int, "__abs__")

    with Workers(scheduler=cluster.scheduler_address) as workers:
        assert list(workers.map(Absolute(), range(0, -20, -1), "numbers")) == list(range(20))
    assert len(pickled) == 1


def test_a_worker_with_another_version_is_named(cluster, detect, photos, monkeypatch):
    monkeypatch.setattr(relaxdet, "__version__", "0.0.0")
    assert "Install 0.0.0" in detect(photos, "--scheduler", cluster.scheduler_address, status=1).err


def test_an_address_without_a_scheduler_is_named(detect, photos, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind((LOOPBACK, 0))
        address = f"tcp://{LOOPBACK}:{closed.getsockname()[1]}"
        assert (
            f"Cannot reach a Dask scheduler at {address}"
            in detect(photos, "--scheduler", address, status=1).err
        )
