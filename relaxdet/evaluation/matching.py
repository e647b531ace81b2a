"""Which detections of one image are right. Detections and labels share one class list."""

from collections.abc import Sequence

import numpy as np

from relaxdet.data.dataset import Sample
from relaxdet.detections import Detections
from relaxdet.jit import kernel

TRUE, FALSE, IGNORED = 1, 0, -1


def match(detections: Detections, sample: Sample, iou: float = 0.5) -> np.ndarray:
    """(n,) int8 in the detections' order, by PASCAL VOC's rules: 1 true, 0 false, -1 ignored."""
    return assign(detections, sample, [iou])[0][:, 0]


def assign(
    detections: Detections, sample: Sample, ious: Sequence[float] | np.ndarray, next_best: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Greedy matching, best score first, at each of t overlap thresholds.

    Returns (n, t) outcomes and the (n, t) index of the labelled box that each true detection found, or -1.
    VOC judges a detection by the box that it overlaps most, even one that is taken; with `next_best` it
    goes to the best free box, as in COCO and the Caltech protocol. A detection inside a crowd of its
    class is ignored, as is one on a difficult object (with `next_best`, only the first).
    """
    return _assign(
        _own(detections.xyxy, np.float64).reshape(-1, 4),
        _own(detections.class_ids, np.int64),
        np.argsort(-detections.scores, kind="stable"),
        _own(sample.boxes, np.float64).reshape(-1, 4),
        _own(sample.class_ids, np.int64),
        _own(sample.ignored, np.bool_),
        _own(sample.crowd, np.bool_),
        _own(ious, np.float64),
        next_best,
    )


def _own(values: object, dtype: type) -> np.ndarray:
    """A writable, contiguous copy, so that the kernel has one signature."""
    return np.array(values, dtype, order="C")


@kernel
def _assign(
    boxes: np.ndarray,
    class_ids: np.ndarray,
    order: np.ndarray,
    truth: np.ndarray,
    truth_class_ids: np.ndarray,
    ignored: np.ndarray,
    crowd: np.ndarray,
    ious: np.ndarray,
    next_best: bool,
) -> tuple[np.ndarray, np.ndarray]:
    outcomes = np.empty((len(boxes), len(ious)), np.int8)
    partners = np.empty((len(boxes), len(ious)), np.int64)
    taken = np.empty((len(truth), len(ious)), np.int8)
    for label in range(len(truth)):
        for level in range(len(ious)):
            taken[label, level] = 0
    touched = np.empty(len(truth), np.int64)
    overlaps = np.empty(len(truth), np.float64)
    for row in order:
        left, top, right, bottom = boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]
        area = (right - left) * (bottom - top)
        count = 0
        for label in range(len(truth)):
            if truth_class_ids[label] != class_ids[row]:
                continue
            width = min(right, truth[label, 2]) - max(left, truth[label, 0])
            height = min(bottom, truth[label, 3]) - max(top, truth[label, 1])
            if width <= 0 or height <= 0:
                continue
            # Doubles, unlike `boxes.iou`: an overlap of exactly 0.55 must fall where pycocotools puts it.
            shared = width * height
            label_area = (truth[label, 2] - truth[label, 0]) * (truth[label, 3] - truth[label, 1])
            touched[count] = label
            overlaps[count] = shared / (area if crowd[label] else area + label_area - shared)
            count += 1
        for level in range(len(ious)):
            best, most, excuse, most_excused = -1, ious[level], -1, ious[level]
            for index in range(count):
                label, overlap = touched[index], overlaps[index]
                if next_best and taken[label, level] and not crowd[label]:
                    continue
                if crowd[label] or (next_best and ignored[label]):
                    if overlap >= most_excused:
                        excuse, most_excused = label, overlap
                # Of two equal overlaps VOC keeps the first and COCO the last.
                elif overlap > most or (overlap == most and (next_best or best < 0)):
                    best, most = label, overlap
            outcomes[row, level], partners[row, level] = FALSE, -1
            if best >= 0 and ignored[best]:
                outcomes[row, level] = IGNORED
            elif best >= 0 and not taken[best, level]:
                outcomes[row, level], partners[row, level], taken[best, level] = TRUE, best, 1
            elif excuse >= 0:
                outcomes[row, level], taken[excuse, level] = IGNORED, 1
    return outcomes, partners
