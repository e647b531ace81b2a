"""The Regionlets detector: a cascade over the features of proposed boxes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relaxdet.boxes import strongest_rows
from relaxdet.detections import Detections
from relaxdet.detectors.regionlets.cascade import Cascade
from relaxdet.features.pools import Descriptor
from relaxdet.features.scene import Scene

_UNSCREENED = 3000
_SCREEN_RATIO = 6
_BATCH_BYTES = 1 << 21
"""Features are read a batch at a time, so that they stay in the CPU's cache."""


@dataclass(frozen=True, eq=False)
class RegionletsDetector:
    descriptor: Descriptor
    cascade: Cascade
    screen_learners: int = 0
    """This many first learners read only the descriptor's head, and thin out a long list of boxes."""

    @cached_property
    def _screen(self) -> "RegionletsDetector":
        return RegionletsDetector(self.descriptor.head, self.cascade.first(self.screen_learners))

    def score_table(self, scene: Scene, boxes: np.ndarray, member: int | None = None) -> np.ndarray:
        """(boxes, classes) scores; -inf where the cascade rejects a box."""
        rows = np.arange(len(boxes))
        if self.screen_learners and len(boxes) > _UNSCREENED:
            promise = self._screen.score_table(scene, boxes, member).max(axis=1)
            rows = strongest_rows(promise, max(_UNSCREENED, len(boxes) // _SCREEN_RATIO))
        scores = np.full((len(boxes), len(self.cascade.votes)), -np.inf, np.float32)
        step = _BATCH_BYTES // self.descriptor.width
        for start in range(0, len(rows), step):
            batch = rows[start : start + step]
            scores[batch] = self.cascade.scores(
                self.descriptor.read(scene, boxes.take(batch, axis=0)), member
            )
        return scores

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
