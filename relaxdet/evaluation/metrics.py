"""The benchmark protocols: PASCAL VOC, COCO, pedestrian miss rate and proposal recall."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from statistics import fmean

import numpy as np

from relaxdet import boxes
from relaxdet.data.dataset import Dataset, Sample
from relaxdet.detections import Detections
from relaxdet.errors import UsageError
from relaxdet.evaluation.curves import Curve
from relaxdet.evaluation.matching import FALSE, IGNORED, assign

# The recalls at which each metric samples precision; None is all of them.
_RECALL_POINTS = {"voc07": 11, "voc": None, "coco": 101, "miss-rate": None}
METRICS = tuple(_RECALL_POINTS)

_COCO_IOUS = np.linspace(0.5, 0.95, 10)
_COCO_MOST_A_CLASS = 100
_COCO_AREAS = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}
_PEDESTRIAN_ASPECT = 0.41

_Pairs = list[tuple[Sample, Detections]]


@dataclass(frozen=True, eq=False)
class Score:
    """Figures from 0 to 1 by class name. A class with no object to find has none and is in no mean."""

    metric: str
    ious: tuple[float, ...]
    images: int
    ap_by_iou: dict[str, list[float]]
    curves: dict[str, Curve]
    """At the first of `ious`."""
    miss_rates: dict[str, float] = field(default_factory=dict)

    @property
    def ap(self) -> dict[str, float]:
        return {name: fmean(values) for name, values in self.ap_by_iou.items()}

    @property
    def map(self) -> float:
        return fmean(self.ap.values() or [0])

    @property
    def miss_rate(self) -> float:
        """The mean of the classes' log-average miss rates. Only the metric `miss-rate` has it."""
        return fmean(self.miss_rates.values())

    def map_at(self, iou: float) -> float:
        level = int(np.flatnonzero(np.isclose(self.ious, iou))[0])
        return fmean([values[level] for values in self.ap_by_iou.values()] or [0])


def average_precision(
    scores: np.ndarray, outcomes: np.ndarray, positives: int, eleven_point: bool = False
) -> float:
    """VOC's AP of one class, from its detections in any order. It is 0 when there is nothing to find."""
    curve = Curve.from_ranked(outcomes[np.argsort(-scores, kind="stable")], positives)
    return curve.average_precision(11 if eleven_point else None)


def overlap_thresholds(metric: str, iou: float | None) -> tuple[float, ...]:
    """The IoUs that a metric averages over: `iou` alone if it is given. Checks both arguments."""
    if metric not in METRICS:
        raise UsageError(f"Unknown metric {metric!r}. Choose one of {', '.join(METRICS)}.")
    if iou is None:
        return tuple(_COCO_IOUS.tolist()) if metric == "coco" else (0.5,)
    if not 0 < iou <= 1:
        raise UsageError(f"The IoU threshold must be above 0 and at most 1, such as 0.5; got {iou:g}.")
    return (iou,)


def score(
    dataset: Dataset,
    detections_per_image: Iterable[Detections],
    metric: str = "voc",
    iou: float | None = None,
) -> Score:
    """Score one ranked list for each sample, whose class ids index `dataset.classes`."""
    ious = overlap_thresholds(metric, iou)
    pairs = list(zip(dataset.samples, detections_per_image, strict=True))
    if metric == "coco":
        pairs = _for_coco(pairs)
    elif metric == "miss-rate":
        pairs = _for_miss_rate(pairs)
    next_best = metric in ("coco", "miss-rate")
    outcomes = [assign(found, sample, ious, next_best)[0] for sample, found in pairs]
    curves = _curves(pairs, outcomes, dataset.classes)
    first = {name: levels[0] for name, levels in curves.items()}
    points = _RECALL_POINTS[metric]
    ap = {name: [curve.average_precision(points) for curve in levels] for name, levels in curves.items()}
    if metric != "miss-rate":
        return Score(metric, ious, len(pairs), ap, first)
    miss_rates = {name: curve.log_average_miss_rate(len(pairs)) for name, curve in first.items()}
    return Score(metric, ious, len(pairs), ap, first, miss_rates)


def coco_map_by_size(dataset: Dataset, detections_per_image: Iterable[Detections]) -> dict[str, float]:
    """COCO's mAP for small, medium and large objects, of those sizes that the data has."""
    pairs = _for_coco(list(zip(dataset.samples, detections_per_image, strict=True)))
    by_size = {}
    for size, (least, most) in _COCO_AREAS.items():
        sized, outcomes = [], []
        for sample, found in pairs:
            areas = boxes.areas(sample.boxes) if sample.areas is None else sample.areas
            sized.append(
                (replace(sample, difficult=sample.difficult | (areas < least) | (areas > most)), found)
            )
            judged = assign(found, sized[-1][0], _COCO_IOUS, next_best=True)[0]
            areas = boxes.areas(found.xyxy)[:, None]
            judged[((areas < least) | (areas > most)) & (judged == FALSE)] = IGNORED
            outcomes.append(judged)
        if curves := list(chain(*_curves(sized, outcomes, dataset.classes).values())):
            by_size[size] = fmean(curve.average_precision(_RECALL_POINTS["coco"]) for curve in curves)
    return by_size


def count_objects(samples: Iterable[Sample], class_count: int) -> np.ndarray:
    """The number of objects to find in each class."""
    class_ids = [sample.class_ids[~sample.ignored] for sample in samples]
    return np.bincount(np.concatenate([np.empty(0, np.int64), *class_ids]), minlength=class_count)


def proposal_recall(
    samples: Iterable[Sample], proposals_per_image: Iterable[np.ndarray], ious: Sequence[float] = (0.5, 0.7)
) -> dict[float, float]:
    """For each IoU, the share of objects that some box overlaps that much, whatever their class."""
    best = np.concatenate(
        [np.empty(0, np.float32)]
        + [
            boxes.iou(sample.boxes[~sample.ignored], proposals).max(axis=1, initial=0)
            for sample, proposals in zip(samples, proposals_per_image, strict=True)
        ]
    )
    return {iou: float((best >= iou).sum() / max(len(best), 1)) for iou in ious}


def _curves(pairs: _Pairs, by_image: list[np.ndarray], classes: Sequence[str]) -> dict[str, list[Curve]]:
    """For each class that has objects, a curve for each column of the images' outcomes."""
    if not pairs:
        return {}
    outcomes = np.concatenate(by_image)
    scores = np.concatenate([found.scores for _, found in pairs])
    class_ids = np.concatenate([found.class_ids for _, found in pairs])
    positives = count_objects((sample for sample, _ in pairs), len(classes))
    curves = {}
    for class_id in np.flatnonzero(positives).tolist():
        rows = np.flatnonzero(class_ids == class_id)
        ranked = outcomes[rows[np.argsort(-scores[rows], kind="stable")]]
        curves[classes[class_id]] = [Curve.from_ranked(level, int(positives[class_id])) for level in ranked.T]
    return curves


def _for_coco(pairs: _Pairs) -> _Pairs:
    """In the order of image ids, by which pycocotools breaks ties of score."""
    ordered = sorted(pairs, key=lambda pair: (isinstance(pair[0].image_id, str), pair[0].image_id))
    return [(sample, _best_of_each_class(found, _COCO_MOST_A_CLASS)) for sample, found in ordered]


def _best_of_each_class(detections: Detections, most: int) -> Detections:
    if len(detections) <= most or np.bincount(detections.class_ids).max() <= most:
        return detections
    ranked = detections[np.lexsort((-detections.scores, detections.class_ids))]
    places = np.arange(len(ranked)) - np.searchsorted(ranked.class_ids, ranked.class_ids)
    return ranked[places < most]


def _for_miss_rate(pairs: _Pairs) -> _Pairs:
    """Only the images with boxes. Ignored boxes keep their shape and excuse whatever lies inside them."""
    reshaped = []
    for sample, found in pairs:
        if len(sample.boxes):
            truth = np.where(sample.ignored[:, None], sample.boxes, _as_pedestrians(sample.boxes))
            reshaped.append(
                (
                    replace(sample, boxes=truth, crowd=sample.ignored),
                    replace(found, xyxy=_as_pedestrians(found.xyxy)),
                )
            )
    return reshaped


def _as_pedestrians(xyxy: np.ndarray) -> np.ndarray:
    """Boxes of one aspect, with their own heights and centres."""
    return boxes.from_centres(boxes.centres(xyxy), boxes.sizes(xyxy)[:, 1:] * [_PEDESTRIAN_ASPECT, 1])
