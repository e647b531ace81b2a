"""The Regionlets detector: a cascade over the features of proposed boxes."""

from dataclasses import dataclass

import numpy as np

from relaxdet.detections import Detections
from relaxdet.detectors.regionlets.cascade import Cascade
from relaxdet.features.pools import Descriptor
from relaxdet.features.scene import Scene

_BATCH_BYTES = 1 << 21
"""Features are read a batch at a time, so that they stay in the CPU's cache."""


@dataclass(frozen=True, eq=False)
class RegionletsDetector:
    descriptor: Descriptor
    cascade: Cascade

    def score_table(self, scene: Scene, boxes: np.ndarray, member: int | None = None) -> np.ndarray:
        """(boxes, classes) scores; -inf where the cascade rejects a box."""
        batches = np.array_split(boxes, len(boxes) * self.descriptor.width // _BATCH_BYTES + 1)
        return np.vstack([self.cascade.scores(self.descriptor.read(scene, b), member) for b in batches])

    def classify(self, scene: Scene, boxes: np.ndarray, member: int | None = None) -> Detections:
        """Every pair of a box and a class that passes the cascade."""
        scores = self.score_table(scene, boxes, member)
        rows, class_ids = np.nonzero(scores > -np.inf)
        return Detections(boxes[rows], scores[rows, class_ids].astype(np.float64), class_ids)

    def score(
        self, scene: Scene, boxes: np.ndarray, class_ids: np.ndarray, member: int | None = None
    ) -> np.ndarray:
        """Each box's score for its own class; -inf where the cascade rejects it."""
        return self.cascade.scores(self.descriptor.read(scene, boxes), member, class_ids).astype(np.float64)
