"""How a pipeline that ends with a stage turns its raw boxes into results, chosen on held-out images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from relaxdet.data.dataset import Dataset, Sample
from relaxdet.detections import Detections
from relaxdet.evaluation.matching import match
from relaxdet.evaluation.metrics import count_objects, score
from relaxdet.localization.voting import suppress_and_vote
from relaxdet.pipeline.calibration import Calibration, calibrate
from relaxdet.pipeline.settings import SuppressionSettings

_OVERLAPS = (0.4, 0.3, 0.5, 0.6)
_CLEAR_GAIN = 0.002
_MOST_IMAGES_TO_CHOOSE = 1500


@dataclass(frozen=True, eq=False)
class Decision:
    overlap: float
    voting: bool
    calibration: Calibration

    def ranked(self, found: Detections, settings: SuppressionSettings) -> Detections:
        """One box an object and class, with probabilities, best first."""
        voting = self.voting if settings.voting is None else settings.voting
        kept = suppress_and_vote(found, settings.overlap or self.overlap, voting)
        return replace(kept, scores=self.calibration.probabilities(kept.scores, kept.class_ids)).best()


def fit_decision(
    samples: Sequence[Sample],
    found: Sequence[Detections],
    classes: tuple[str, ...],
    settings: SuppressionSettings,
) -> tuple[Decision, dict[str, float]]:
    """The decision, and the AP at IoU 0.5 that it gives each class."""

    def finish(overlap: float, voting: bool, step: int) -> tuple[Dataset, list[Detections]]:
        kept = [replace(suppress_and_vote(raw, overlap, voting), classes=classes) for raw in found[::step]]
        return Dataset(tuple(samples[::step]), classes, classes), kept

    def merit(overlap: float, voting: bool) -> float:
        finished = finish(overlap, voting, len(samples) // _MOST_IMAGES_TO_CHOOSE + 1)
        return 0.8 * score(*finished, "voc", 0.5).map + 0.2 * score(*finished, "voc", 0.75).map

    overlaps = (settings.overlap,) if settings.overlap else _OVERLAPS
    voting = settings.voting is not False
    merits = [merit(overlap, voting) - _CLEAR_GAIN * (overlap != overlaps[0]) for overlap in overlaps]
    overlap = overlaps[int(np.argmax(merits))]
    if settings.voting is None:
        voting = merit(overlap, False) <= max(merits) + _CLEAR_GAIN
    dataset, kept = finish(overlap, voting, 1)
    outcomes = np.concatenate([match(boxes, sample) for boxes, sample in zip(kept, samples, strict=True)])
    judged = Detections.join(kept)[outcomes >= 0]
    objects = count_objects(samples, len(classes))
    calibration = calibrate(judged.scores, judged.class_ids, outcomes[outcomes >= 0] == 1, objects)
    return Decision(overlap, voting, calibration), score(dataset, kept, "voc", 0.5).ap
