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
LEAST_OVERLAP = 0.1
"""A false detection that overlaps no object of its class this much is not a badly placed box."""


@dataclass(frozen=True, slots=True)
class Mistake:
    kind: str
    image: int
    detection: int | None
    """A row of the image's detections. A missed object has none."""
    label: int | None
    """A row of the sample's boxes. A detection on background has none."""
    overlap: float
    """The IoU of the two, or a missed object's best IoU with any detection."""


@dataclass(frozen=True, eq=False)
class Diagnosis:
    mistakes: dict[str, list[Mistake]]
    """By kind, worst first. There is one for each false detection and each object not found."""
    confusion: Counter[tuple[int | None, int | None]]
    """By (labelled, detected) class id, with None for nothing. Each object and detection counts once."""


def diagnose(dataset: Dataset, decided: Sequence[Detections], iou: float) -> Diagnosis:
    diagnosis = Diagnosis({kind: [] for kind in KINDS}, Counter())
    for image, (sample, found) in enumerate(zip(dataset.samples, decided, strict=True)):
        outcomes, partners = (table[:, 0] for table in assign(found, sample, [iou]))
        overlaps = boxes.iou(found.xyxy, sample.boxes)
        unfound = ~sample.ignored
        unfound[partners[outcomes == TRUE]] = False
        false = [
            _explain(image, row, overlaps[row], sample.class_ids == found.class_ids[row], unfound, iou)
            for row in np.argsort(-found.scores, kind="stable").tolist()
            if outcomes[row] == FALSE
        ]
        missed = [
            Mistake("missed", image, None, label, float(overlaps[:, label].max(initial=0)))
            for label in np.flatnonzero(unfound).tolist()
        ]
        for mistake in false + missed:
            diagnosis.mistakes[mistake.kind].append(mistake)
        diagnosis.confusion.update((hit, hit) for hit in found.class_ids[outcomes == TRUE].tolist())
        diagnosis.confusion.update(_confusions(sample, found, false, unfound))

    def severity(mistake: Mistake) -> tuple[bool, float]:
        """The most confident false detections, and the largest objects that nothing came near."""
        if mistake.detection is not None:
            return True, decided[mistake.image].scores[mistake.detection]
        area = boxes.areas(dataset.samples[mistake.image].boxes)[mistake.label]
        return mistake.overlap < LEAST_OVERLAP, float(area)

    for mistakes in diagnosis.mistakes.values():
        mistakes.sort(key=severity, reverse=True)
    return diagnosis


def _explain(
    image: int, row: int, overlaps: np.ndarray, same_class: np.ndarray, unfound: np.ndarray, iou: float
) -> Mistake:
    """The first kind that fits a false detection."""
    for kind, candidates in (
        ("duplicate", same_class & (overlaps >= iou)),
        ("wrong class", ~same_class & unfound & (overlaps >= iou)),
        ("wrong class", ~same_class & (overlaps >= iou)),
        ("localization", same_class & (overlaps >= LEAST_OVERLAP)),
    ):
        if candidates.any():
            label = int((overlaps * candidates).argmax())
            return Mistake(kind, image, row, label, float(overlaps[label]))
    return Mistake("background", image, row, None, 0)


def _confusions(
    sample: Sample, found: Detections, false: list[Mistake], unfound: np.ndarray
) -> Iterator[tuple[int | None, int | None]]:
    """The cells off the diagonal. An object not found takes the class of the best detection on it."""
    labelled: dict[int | None, int] = dict(
        zip(np.flatnonzero(unfound).tolist(), sample.class_ids[unfound].tolist(), strict=True)
    )
    for mistake in false:
        taken_for = labelled.pop(mistake.label, None) if mistake.kind == "wrong class" else None
        yield taken_for, int(found.class_ids[mistake.detection])
    for class_id in labelled.values():
        yield class_id, None
