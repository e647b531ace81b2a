"""Train and run object detectors on an ordinary CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from relaxdet.errors import RelaxdetError, UsageError

if TYPE_CHECKING:
    from relaxdet.api import evaluate, load, train
    from relaxdet.detections import Detections

__version__ = "0.2.0"
__all__ = ["Detections", "RelaxdetError", "UsageError", "__version__", "evaluate", "load", "train"]

# Imported on first use, so that `relaxdet --help` does not wait for numpy, numba and OpenCV.
_HOMES = {"Detections": "detections", "evaluate": "api", "load": "api", "train": "api"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'relaxdet' has no attribute {name!r}")
    return getattr(import_module(f"relaxdet.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
