"""Loads the pipeline as quickly as a process of our own allows."""

import gc
import sys
from functools import cache
from importlib import import_module
from typing import Any

from relaxdet.cli.console import say

_BLAS = "scipy.linalg.cython_blas"


@cache
def load_pipeline() -> None:
    # Imports make many objects and no garbage, so collecting now, later or at exit is wasted on them.
    gc.disable()
    _load_numba()
    import_module("relaxdet.pipeline.commands")
    gc.freeze()
    gc.enable()
    _announce_compiling()


def _load_numba() -> None:
    """numba imports scipy's BLAS only to learn whether it exists. That is slow, and no kernel uses it."""
    modules: dict[str, Any] = sys.modules
    modules.setdefault(_BLAS, None)
    import_module("numba.np.arraymath")
    if modules[_BLAS] is None:
        del modules[_BLAS]


def _announce_compiling() -> None:
    """Say so, once, if numba finds a kernel missing from its cache."""
    from numba.core import event

    class Notice(event.Listener):
        said = False

        def on_start(self, started: event.Event) -> None:
            if not self.said:
                self.said = True
                say("Compiling for this processor, as on any first run. This takes some seconds.")

        def on_end(self, ended: event.Event) -> None:
            pass

    event.register("numba:compile", Notice())
