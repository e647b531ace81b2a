"""Scored, labelled boxes in one image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Detections:
    xyxy: np.ndarray
    """(n, 4) float32 boxes on 0-based pixel edges."""
    scores: np.ndarray
    """(n,) float64. Probabilities when they come from a model; raw scores between its stages."""
    class_ids: np.ndarray
    """(n,) indices into `classes`."""
    classes: tuple[str, ...] = ()

    @property
    def labels(self) -> list[str]:
        """The class name of each box."""
        return [self.classes[class_id] for class_id in self.class_ids]

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: np.ndarray | slice) -> "Detections":
        return replace(self, xyxy=self.xyxy[rows], scores=self.scores[rows], class_ids=self.class_ids[rows])

    def best(self, count: int | None = None) -> "Detections":
        """The `count` highest scores, best first."""
        return self[np.argsort(-self.scores, kind="stable")[:count]]

    @classmethod
    def empty(cls, classes: tuple[str, ...] = ()) -> "Detections":
        return cls(np.empty((0, 4), np.float32), np.empty(0), np.empty(0, np.int64), classes)

    @classmethod
    def join(cls, parts: Sequence["Detections"]) -> "Detections":
        """One list from one or more that share their classes."""
        return cls(
            np.concatenate([part.xyxy for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.class_ids for part in parts]),
            parts[0].classes,
        )
