"""The paths of descents that start near an object, for Figs. 4 and 5."""

from dataclasses import dataclass

import numpy as np

from relaxdet.boxes import centres, iou
from relaxdet.data.dataset import Sample
from relaxdet.data.images import read_image
from relaxdet.pipeline.model import Model
from voc2007_paper.variants import whole_scene

START_IOUS = 0.3, 0.6


@dataclass(frozen=True, eq=False)
class Trace:
    sample: Sample
    label: str
    target: np.ndarray
    """(4,) the object's box."""
    path: np.ndarray
    """(steps + 1, 4) boxes."""
    score: float
    """Of the coarse detection."""

    @property
    def distances(self) -> np.ndarray:
        """From the box's centre to the object's, in pixels."""
        return np.linalg.norm(centres(self.path) - centres(self.target[None]), axis=1)


def traces(model: Model, sample: Sample) -> list[Trace]:
    """For each object, its best-scoring loose detection. How the descent ends plays no part in the choice."""
    scene, descent = whole_scene(model, read_image(sample.image)), model.chain.parts.descent
    assert descent
    coarse, found = model.chain.run("detector", scene, None), []
    objects = sample.keep(~sample.ignored)
    for target, class_id in zip(objects.boxes, objects.class_ids, strict=True):
        overlaps = iou(target, coarse.xyxy)[0]
        loose = (overlaps >= START_IOUS[0]) & (overlaps < START_IOUS[1])
        if start := coarse[loose & (coarse.class_ids == class_id)].best(1):
            path = np.vstack(descent.path(scene, start.xyxy, start.class_ids, None))
            found.append(Trace(sample, model.classes[class_id], target, path, start.scores[0]))
    return found
