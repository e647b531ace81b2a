"""The trained coarse-to-fine detector."""

from dataclasses import dataclass

import numpy as np

from relaxdet.boxes import clip, iou, share_inside, suppress
from relaxdet.detections import Detections
from relaxdet.detectors.coarse_to_fine.pyramid import Layout
from relaxdet.detectors.coarse_to_fine.scan import Filter, Hypotheses, scan
from relaxdet.detectors.coarse_to_fine.window import Window
from relaxdet.features.scene import Scene

_DUPLICATE_OVERLAP = 0.6
_SAME_OBJECT = 0.5
_MOST_FOUND = 300
_MOST_RIVALS = 50


@dataclass(frozen=True, eq=False)
class Level:
    """One resolution's SVMs, with their PCA folded in."""

    weights: np.ndarray
    """(members, rows, columns, values) float32, on HOG values from 0 to 1."""
    biases: np.ndarray
    """(members,)"""

    def filter(self, member: int | None = None) -> Filter:
        """One member's, or the average of all."""
        chosen = slice(None) if member is None else slice(member, member + 1)
        return Filter(self.weights[chosen].mean(axis=0), float(self.biases[chosen].mean()))


@dataclass(frozen=True, eq=False)
class Template:
    """All that is known of one class."""

    window: Window
    levels: tuple[Level, ...]
    """Finest first."""


@dataclass(frozen=True, eq=False)
class CoarseToFineDetector:
    classes: tuple[str, ...]
    templates: tuple[Template, ...]
    layout: Layout
    delta: int
    keep: float
    nested: float

    def scan(self, scene: Scene, class_id: int, member: int | None = None) -> list[Hypotheses]:
        """One class's hypotheses at each level, finest first."""
        template = self.templates[class_id]
        filters = [level.filter(member) for level in template.levels]
        return scan(self.layout.of(scene), template.window, filters, self.delta, self.keep)

    def find(self, scene: Scene, member: int | None = None) -> Detections:
        """The best object boxes with raw scores, less near-duplicates and parts of better boxes."""
        parts, limit = [], max(_MOST_FOUND // len(self.classes), _MOST_FOUND // 3)
        for class_id, template in enumerate(self.templates):
            best, window = self.scan(scene, class_id, member)[0].best(10 * limit), template.window
            boxes = window.boxes(*self.layout.of(scene).locate(best.places, window.cells))
            boxes = clip(boxes, scene.width, scene.height)
            found = Detections(boxes, best.scores, np.full(len(boxes), class_id), self.classes)
            found = found[suppress(boxes, found.scores, _DUPLICATE_OVERLAP, limit=limit)]
            parts.append(found[~_nested(found, self.nested)])
        return Detections.join(parts).best()

    def score(
        self, scene: Scene, boxes: np.ndarray, class_ids: np.ndarray, member: int | None = None
    ) -> np.ndarray:
        """(n,) responses of the finest level to windows centred on any boxes and scaled to them."""
        scores = np.empty(len(boxes))
        for class_id in np.unique(class_ids):
            chosen, template = class_ids == class_id, self.templates[class_id]
            window = template.window
            features = self.layout.of(scene).windows(*window.around(boxes[chosen]), window.cells)
            scores[chosen] = template.levels[0].filter(member).score(features)
        return scores


def _nested(found: Detections, share: float) -> np.ndarray:
    """Boxes that lie in or around a better one, yet overlap it too little for suppression: legs, mostly."""
    rival_rows = suppress(found.xyxy, found.scores, _SAME_OBJECT, limit=_MOST_RIVALS)
    rivals = found[rival_rows]
    inside = (
        np.maximum(share_inside(found.xyxy, rivals.xyxy), share_inside(rivals.xyxy, found.xyxy).T) > share
    )
    nested = inside & (iou(found.xyxy, rivals.xyxy) < _SAME_OBJECT) & (found.scores[:, None] < rivals.scores)
    # A rival that is itself nested beats nothing.
    beaten = np.zeros(len(found), bool)
    for rival, row in enumerate(rival_rows):
        if not beaten[row]:
            beaten |= nested[:, rival]
    return beaten
