"""Where a detector fails at one threshold: errors by kind, and which classes it confuses."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from relaxdet import boxes
from relaxdet.data.dataset import Dataset, Sample
from relaxdet.detections import Detections
from relaxdet.evaluation.matching import FALSE, TRUE, assign

KINDS = ("localization", "wrong class", "background", "duplicate", "missed")
_LOCALIZATION, _WRONG_CLASS, _BACKGROUND, _DUPLICATE, _MISSED = range(len(KINDS))
LEAST_OVERLAP = 0.1
"""A false detection that overlaps no object of its class this much is not a badly placed box."""
NONE = -1

_MISTAKE = np.dtype(
    [
        ("kind", np.int8),
        ("image", np.int32),
        ("detection", np.int32),  # A row of the image's detections, or NONE.
        ("label", np.int32),  # A row of the sample's boxes, or NONE.
        ("overlap", np.float32),  # The IoU of the two, or a missed object's best with any detection.
        ("weight", np.float64),  # The detection's score, or the missed object's area.
    ]
)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    mistakes: dict[str, np.ndarray]
    """A record for each false detection and each object not found, by kind and worst first."""
    confusion: Counter[tuple[int, int]]
    """By (labelled, detected) class id, either of which may be NONE. Each box counts once."""


def diagnose(dataset: Dataset, decided: Sequence[Detections], iou: float) -> Diagnosis:
    parts = [np.empty(0, _MISTAKE)]
    confusion: Counter[tuple[int, int]] = Counter()
    for image, (sample, found) in enumerate(zip(dataset.samples, decided, strict=True)):
        outcomes, partners = (table[:, 0] for table in assign(found, sample, [iou]))
        overlaps = boxes.iou(found.xyxy, sample.boxes)
        unfound = ~sample.ignored
        unfound[partners[outcomes == TRUE]] = False
        false = _false_detections(sample, found, np.flatnonzero(outcomes == FALSE), overlaps, unfound, iou)
        missed = _missed_objects(sample, np.flatnonzero(unfound), overlaps)
        false["image"] = missed["image"] = image
        parts += [false, missed]
        confusion.update((hit, hit) for hit in found.class_ids[outcomes == TRUE].tolist())
        confusion.update(_confusions(sample, found, false, missed))

    every = np.concatenate(parts)
    # The worst are the most confident false detections, and the largest objects that nothing came near.
    nearly_found = (every["kind"] == _MISSED) & (every["overlap"] >= LEAST_OVERLAP)
    every = every[np.lexsort((-every["weight"], nearly_found))]
    return Diagnosis({kind: every[every["kind"] == code] for code, kind in enumerate(KINDS)}, confusion)


def _false_detections(
    sample: Sample, found: Detections, rows: np.ndarray, overlaps: np.ndarray, unfound: np.ndarray, iou: float
) -> np.ndarray:
    """Best score first."""
    rows = rows[np.argsort(-found.scores[rows], kind="stable")]
    false = np.zeros(len(rows), _MISTAKE)
    false["kind"], false["label"] = _BACKGROUND, NONE
    false["detection"], false["weight"] = rows, found.scores[rows]
    overlaps, same_class = overlaps[rows], found.class_ids[rows, None] == sample.class_ids
    # Where several kinds fit, the last one wins.
    for kind, candidates in (
        (_LOCALIZATION, same_class & (overlaps >= LEAST_OVERLAP)),
        (_WRONG_CLASS, ~same_class & (overlaps >= iou)),
        (_WRONG_CLASS, ~same_class & (overlaps >= iou) & unfound),
        (_DUPLICATE, same_class & (overlaps >= iou)),
    ):
        if len(fits := np.flatnonzero(candidates.any(axis=1))):
            labels = (overlaps[fits] * candidates[fits]).argmax(axis=1)
            false["kind"][fits], false["label"][fits] = kind, labels
            false["overlap"][fits] = overlaps[fits, labels]
    return false


def _missed_objects(sample: Sample, rows: np.ndarray, overlaps: np.ndarray) -> np.ndarray:
    missed = np.zeros(len(rows), _MISTAKE)
    missed["kind"], missed["detection"], missed["label"] = _MISSED, NONE, rows
    missed["overlap"] = overlaps[:, rows].max(axis=0, initial=0)
    missed["weight"] = boxes.areas(sample.boxes[rows])
    return missed


def _confusions(
    sample: Sample, found: Detections, false: np.ndarray, missed: np.ndarray
) -> Iterator[tuple[int, int]]:
    """The cells off the diagonal. An object not found takes the class of the best detection on it."""
    labelled = dict(zip(missed["label"].tolist(), sample.class_ids[missed["label"]].tolist(), strict=True))
    labels = np.where(false["kind"] == _WRONG_CLASS, false["label"], NONE)
    for label, detected in zip(labels.tolist(), found.class_ids[false["detection"]].tolist(), strict=True):
        yield labelled.pop(label, NONE), detected
    for class_id in labelled.values():
        yield class_id, NONE
