"""Classes match by name, never by index."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from relaxdet.detections import Detections
from relaxdet.errors import UsageError


class Relabelling:
    """Moves detections to another list of classes by name, and drops those that it lacks."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        self.classes = tuple(new)
        self.places = np.array([new.index(name) if name in new else -1 for name in old], np.int64)

    def __call__(self, detections: Detections) -> Detections:
        class_ids = self.places[detections.class_ids]
        return replace(detections, class_ids=class_ids, classes=self.classes)[class_ids >= 0]


def wanted_classes(trained: Sequence[str], wanted: Sequence[str] | None) -> tuple[str, ...]:
    """Those of a model's classes that a user named, or all of them."""
    if unknown := [name for name in wanted or () if name not in trained]:
        raise UsageError(f"The model has no class {unknown[0]!r}. Its classes are {', '.join(trained)}.")
    return tuple(dict.fromkeys(wanted or trained))
