"""The ranking of proposals: a small cascade that asks only whether a box holds any labelled object."""

from dataclasses import dataclass

import numpy as np

from relaxdet.boxes import strongest_rows, suppress
from relaxdet.detectors.regionlets.detector import RegionletsDetector
from relaxdet.features.scene import Scene
from relaxdet.localization.descent import Descent

OVERLAP = 0.7
_REJECTED = -6.0
_ORDER_WEIGHT = 1.0
_SHORTLIST = 4
"""Boxes that are moved and compared, for each one kept."""


@dataclass(frozen=True, eq=False)
class Ranker:
    objectness: RegionletsDetector
    nudge: Descent | None = None
    """One step toward the nearest object, as prior boxes only come close."""

    def sort_segments(self, scene: Scene, boxes: np.ndarray, member: int | None) -> np.ndarray:
        """Segmentation's boxes by their score and their own order. They follow edges, so they stay put."""
        scores = np.maximum(self.objectness.score_table(scene, boxes, member)[:, 0], _REJECTED)
        return boxes[np.argsort(_ORDER_WEIGHT * np.log(np.arange(len(boxes)) + 50) - scores, kind="stable")]

    def best_priors(self, scene: Scene, boxes: np.ndarray, top: int, member: int | None) -> np.ndarray:
        """At most `top` boxes that pass the cascade, best first."""
        scores = self.objectness.score_table(scene, boxes, member)[:, 0]
        rows = strongest_rows(scores, _SHORTLIST * top)
        boxes, scores = boxes[rows], scores[rows]
        if self.nudge:
            boxes = self.nudge.descend(scene, boxes, np.zeros(len(boxes), np.int64), member)
            moved_scores = self.objectness.score_table(scene, boxes, member)[:, 0]
            scores = np.maximum(moved_scores, scores - 1) + scores
        return boxes[suppress(boxes, scores, OVERLAP, limit=top)]
