"""What a user gets at one threshold: precision, recall and counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relaxdet.data.dataset import Dataset
from relaxdet.detections import Detections
from relaxdet.evaluation.matching import FALSE, TRUE, match
from relaxdet.evaluation.metrics import count_objects


@dataclass(frozen=True)
class OperatingPoint:
    """Figures for one class or for all. One that would divide by zero is None."""

    objects: int
    true_positives: int
    false_positives: int
    precision: float | None
    recall: float | None
    count_error: float | None
    """The mean, over images, of the absolute difference between the boxes detected and labelled."""
    false_alarms_per_empty_image: float | None


def operating_points(
    dataset: Dataset, decided: Sequence[Detections], iou: float
) -> tuple[OperatingPoint, dict[str, OperatingPoint]]:
    """All classes together, and each one. Ignored objects and the detections on them are in no count."""
    class_count = len(dataset.classes)
    objects, true, false = np.zeros((3, len(decided), class_count), np.int64)
    for index, (sample, found) in enumerate(zip(dataset.samples, decided, strict=True)):
        outcomes = match(found, sample, iou)
        objects[index] = count_objects([sample], class_count)
        true[index] = np.bincount(found.class_ids[outcomes == TRUE], minlength=class_count)
        false[index] = np.bincount(found.class_ids[outcomes == FALSE], minlength=class_count)
    empty = np.array([not len(sample.boxes) for sample in dataset.samples], bool)
    return _point(objects.sum(axis=1), true.sum(axis=1), false.sum(axis=1), empty), {
        name: _point(objects[:, column], true[:, column], false[:, column], empty)
        for column, name in enumerate(dataset.classes)
    }


def _point(objects: np.ndarray, true: np.ndarray, false: np.ndarray, empty: np.ndarray) -> OperatingPoint:
    """From counts for each image."""
    return OperatingPoint(
        int(objects.sum()),
        int(true.sum()),
        int(false.sum()),
        _ratio(true.sum(), true.sum() + false.sum()),
        _ratio(true.sum(), objects.sum()),
        _ratio(abs(true + false - objects).sum(), len(objects)),
        _ratio(false[empty].sum(), empty.sum()),
    )


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
