"""Runs the map's work on a Dask cluster whose workers have relaxdet and see the same files."""

import io
import pickle
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, get_worker
from distributed.comm import CommClosedError

import relaxdet
from relaxdet.errors import RelaxdetError
from relaxdet.pipeline.threads import one_native_thread

CONNECT_SECONDS = 10
FIRST_WORKER_SECONDS = 120
SEND_RETRIES = 2


class Cluster:
    def __init__(self, address: str) -> None:
        self.address = address
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise RelaxdetError(
                f"Cannot reach a Dask scheduler at {address}: {error}. "
                "Start one with `dask scheduler`, or leave out --scheduler."
            ) from error

    def close(self) -> None:
        self._client.close()

    def threads(self) -> int:
        try:
            self._client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        except TimeoutError as error:
            raise RelaxdetError(
                f"The scheduler has no workers. Start some with `dask worker {self.address}`."
            ) from error
        return max(1, sum(self._client.nthreads().values()))

    @contextmanager
    def running(self, function: Callable[[Any], Any]) -> Iterator[Callable[[Any], Any]]:
        """Send `function` to each worker once, and give a way to submit one item to it."""
        name = f"relaxdet-{uuid.uuid4().hex}"

        def submit(item: object) -> Any:
            return self._client.submit(_call, name, _pickled(item), pure=False)

        try:
            self._send(_Function(_pickled(function)), name)
            yield submit
        except KilledWorker as error:
            raise RelaxdetError(
                "One item killed several Dask workers in turn. Give the workers more memory."
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise RelaxdetError(
                f"Lost the Dask scheduler at {self.address}. Run the command again once it is back."
            ) from error
        except ModuleNotFoundError as error:
            raise RelaxdetError(f"A Dask worker lacks {error.name}. Install relaxdet on each.") from error
        finally:
            if self._client.status == "running":
                with suppress(OSError, ValueError, KeyError):  # A worker may have come or gone meanwhile.
                    self._client.unregister_worker_plugin(name)

    def _send(self, plugin: WorkerPlugin, name: str) -> None:
        """Sending fails if any one worker dies meanwhile, so it is tried again."""
        for _ in range(SEND_RETRIES):
            with suppress(OSError):
                self._client.register_plugin(plugin, name=name)
                return
        self._client.register_plugin(plugin, name=name)


class _Function(WorkerPlugin):
    """A plugin reaches the workers that join or restart later too, which scattered data does not."""

    def __init__(self, pickled: bytes) -> None:
        self.pickled = pickled
        self.version = relaxdet.__version__

    def setup(self, worker: Any) -> None:
        self._lock, self._limits = Lock(), ExitStack()
        self._function: Callable[[Any], Any] | None = None

    def teardown(self, worker: Any) -> None:
        self._limits.close()

    def loaded(self) -> Callable[[Any], Any]:
        """Called by tasks, because slow imports in `setup` would stall the worker's event loop."""
        if self.version != relaxdet.__version__:
            raise RelaxdetError(
                f"The Dask worker at {get_worker().address} has relaxdet {relaxdet.__version__}. "
                f"Install {self.version} there."
            )
        with self._lock:
            if self._function is None:
                self._limits.enter_context(one_native_thread())
                self._function = pickle.loads(self.pickled)
            return self._function


def _call(name: str, pickled_item: bytes) -> Any:
    plugin: Any = get_worker().plugins[name]
    return plugin.loaded()(pickle.loads(pickled_item))


class _AbsolutePaths(pickle.Pickler):
    """Workers start in other folders, so relative paths must not reach them."""

    def reducer_override(self, value: object) -> Any:
        return (Path, (str(value.absolute()),)) if isinstance(value, Path) else NotImplemented


def _pickled(value: object) -> bytes:
    stream = io.BytesIO()
    _AbsolutePaths(stream, pickle.HIGHEST_PROTOCOL).dump(value)
    return stream.getvalue()
