"""How a pipeline that ends with a stage turns its raw boxes into results, chosen on held-out images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from relaxdet.data.dataset import Dataset, Sample
from relaxdet.detections import Detections
from relaxdet.evaluation.matching import match
from relaxdet.evaluation.metrics import average_precision, count_objects, score
from relaxdet.localization.voting import suppress_and_vote
from relaxdet.pipeline.calibration import Calibration, calibrate
from relaxdet.pipeline.rescoring import Rescoring, evidence, fit_weights
from relaxdet.pipeline.settings import SuppressionSettings

_OVERLAPS = (0.4, 0.3, 0.5, 0.6)
_MOST_IMAGES_TO_CHOOSE = 1300
_FEWEST_TO_RESCORE = 100


@dataclass(frozen=True, eq=False)
class Decision:
    overlap: float
    voting: bool
    calibration: Calibration
    rescoring: Rescoring | None = None

    def ranked(self, found: Detections, settings: SuppressionSettings) -> Detections:
        """One box an object and class, with probabilities, best first."""
        voting = self.voting if settings.voting is None else settings.voting
        kept, support = suppress_and_vote(found, settings.overlap or self.overlap, voting)
        scores = self.rescoring.scores(kept, support) if self.rescoring else kept.scores
        return replace(kept, scores=self.calibration.probabilities(scores, kept.class_ids)).best()

    @property
    def raw_calibration(self) -> Calibration:
        """Of the scores before rescoring."""
        return (self.rescoring or self).calibration

    def raw_scores_at(self, chance: float) -> np.ndarray:
        """The detector's score at which a detection of each class is right with this probability."""
        slopes, intercepts = self.raw_calibration.lines.T
        return (np.log(chance / (1 - chance)) - intercepts) / slopes


def fit_decision(
    samples: Sequence[Sample],
    found: Sequence[Detections],
    folds: np.ndarray,
    classes: tuple[str, ...],
    settings: SuppressionSettings,
) -> tuple[Decision, dict[str, float]]:
    """The decision, and the AP at IoU 0.5 that it gives each class."""
    step = len(samples) // _MOST_IMAGES_TO_CHOOSE + 1
    overlap, voting = _choose_suppression(
        Dataset(tuple(samples[::step]), classes, classes), found[::step], settings
    )
    finished = [suppress_and_vote(raw, overlap, voting) for raw in found]
    outcomes = np.concatenate(
        [match(kept, sample) for (kept, _), sample in zip(finished, samples, strict=True)]
    )
    judged = outcomes >= 0
    pooled, true = Detections.join([kept for kept, _ in finished])[judged], outcomes[judged] == 1
    objects = count_objects(samples, len(classes))

    def precisions(scores: np.ndarray) -> dict[str, float]:
        rows = {class_id: pooled.class_ids == class_id for class_id in np.flatnonzero(objects)}
        return {
            classes[c]: average_precision(scores[own], outcomes[judged][own], objects[c])
            for c, own in rows.items()
        }

    plain, held_out = calibrate(pooled.scores, pooled.class_ids, true, objects), precisions(pooled.scores)
    if settings.rescoring is False or true.sum() < _FEWEST_TO_RESCORE:
        return Decision(overlap, voting, plain), held_out
    table = np.vstack([evidence(plain, *pair) for pair in finished])[judged]
    folds = folds if len(set(folds)) > 1 else np.arange(len(folds)) * 4 // len(folds)
    row_folds, scores = np.repeat(folds, [len(kept) for kept, _ in finished])[judged], np.empty(len(pooled))
    members = []
    for fold in np.unique(folds):
        own = row_folds == fold
        members.append(fit_weights(table[~own], pooled.class_ids[~own], true[~own], len(classes)))
        scores[own] = (table[own] * members[-1][pooled.class_ids[own]]).sum(axis=1)
    rescored = precisions(scores)
    if not settings.rescoring and fmean(rescored.values()) < fmean(held_out.values()) + clear_gain(objects):
        return Decision(overlap, voting, plain), held_out
    calibration = calibrate(scores, pooled.class_ids, true, objects)
    return Decision(overlap, voting, calibration, Rescoring(plain, np.mean(members, axis=0))), rescored


def clear_gain(objects: np.ndarray) -> float:
    """A difference in mAP that is unlikely to be luck with these numbers of objects."""
    return 0.15 / np.sqrt(max(objects.sum(), 1))


def _choose_suppression(
    dataset: Dataset, found: Sequence[Detections], settings: SuppressionSettings
) -> tuple[float, bool]:
    """The usual overlap and voting, unless the held-out images clearly ask for others."""

    def merit(overlap: float, voting: bool) -> float:
        kept = [replace(suppress_and_vote(raw, overlap, voting)[0], classes=dataset.classes) for raw in found]
        return 0.8 * score(dataset, kept, "voc", 0.5).map + 0.2 * score(dataset, kept, "voc", 0.75).map

    overlaps = (settings.overlap,) if settings.overlap else _OVERLAPS
    voting = settings.voting is not False
    margin = clear_gain(count_objects(dataset.samples, len(dataset.classes)))
    merits = [merit(overlap, voting) - margin * (overlap != overlaps[0]) for overlap in overlaps]
    overlap = overlaps[int(np.argmax(merits))]
    if settings.voting is None:
        voting = merit(overlap, False) <= max(merits) + margin
    return overlap, voting
