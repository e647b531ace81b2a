"""What the training stages see of one view of one image."""

from dataclasses import dataclass

import numpy as np

from relaxdet.boxes import clip, iou, perturb, share_inside
from relaxdet.features.scene import Scene


def draw_counts(expected: np.ndarray | float, rng: np.random.Generator) -> np.ndarray:
    """Whole numbers with the given expectation."""
    return np.floor(expected + rng.random(np.shape(expected))).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Labelled:
    scene: Scene
    boxes: np.ndarray
    class_ids: np.ndarray
    ignored: np.ndarray
    """Objects that are neither positives nor negatives: difficult, crowd, or cut by a tile's edge."""
    crowd: np.ndarray
    fold: int
    member: int | None
    """The member that never trains on this image, if there is one."""
    rng: np.random.Generator
    augmented: bool = False

    @property
    def targets(self) -> tuple[np.ndarray, np.ndarray]:
        """The boxes and classes of the objects to learn."""
        return self.boxes[~self.ignored], self.class_ids[~self.ignored]

    def jittered(self, per_object: np.ndarray, spread: float) -> tuple[np.ndarray, np.ndarray]:
        """Boxes around the targets, from exact to `spread`, and the index of each one's target."""
        targets, class_ids = self.targets
        owners = np.repeat(np.arange(len(targets)), draw_counts(per_object[class_ids], self.rng))
        boxes = perturb(targets[owners], self.rng.uniform(0, spread, (len(owners), 1)), self.rng)
        return clip(boxes, self.scene.width, self.scene.height), owners

    def overlaps(self, boxes: np.ndarray) -> np.ndarray:
        """(boxes, objects) IoU; for a crowd, the share of the box that lies inside it."""
        table = iou(boxes, self.boxes)
        if self.crowd.any():
            table[:, self.crowd] = share_inside(boxes, self.boxes[self.crowd])
        return table

    def verdicts(
        self, boxes: np.ndarray, classes: int, positive_iou: float, negative_iou: float
    ) -> np.ndarray:
        """int8 (boxes, classes): 1 positive, -1 negative, 0 neither."""
        table = self.overlaps(boxes)
        verdicts = np.full((len(boxes), classes), -1, np.int8)
        for class_id in np.unique(self.class_ids):
            own = self.class_ids == class_id
            verdicts[table[:, own].max(axis=1) >= negative_iou, class_id] = 0
            verdicts[table[:, own & ~self.ignored].max(axis=1, initial=0) >= positive_iou, class_id] = 1
        return verdicts

    def nearest(self, boxes: np.ndarray, class_ids: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """For each box, the best-overlapping target (of its class, if given) and that overlap."""
        targets, target_ids = self.targets
        if len(targets) == 0:
            return boxes, np.zeros(len(boxes), np.float32)
        table = iou(boxes, targets)
        if class_ids is not None:
            table *= class_ids[:, None] == target_ids
        return targets[table.argmax(axis=1)], table.max(axis=1)
