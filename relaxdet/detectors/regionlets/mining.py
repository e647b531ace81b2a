"""Training samples for the detector: positives around the labels, and the negatives that it gets wrong."""

from collections.abc import Iterable
from dataclasses import dataclass
from tempfile import TemporaryFile

import numpy as np

from relaxdet.boxes import clip, from_centres, perturb, share_inside, sizes, strongest_rows, suppress
from relaxdet.detectors.regionlets.cascade import Cascade
from relaxdet.detectors.regionlets.detector import RegionletsDetector
from relaxdet.features.pools import Descriptor
from relaxdet.labelled import Labelled


@dataclass(frozen=True, eq=False)
class Samples:
    features: np.ndarray
    verdicts: np.ndarray
    """int8 (samples, classes): 1 positive, -1 negative, 0 neither."""
    fold: int


@dataclass(frozen=True, eq=False)
class Quota:
    """What to take from each view. A fraction is a probability."""

    positives: np.ndarray
    """Of each object, by class."""
    negatives: float
    """For each pixel."""
    positive_iou: float
    negative_iou: float
    bystanders: bool = False
    """Images with labels may hold unlabelled objects, so their negatives must touch a label."""


def draw_counts(expected: np.ndarray | float, rng: np.random.Generator) -> np.ndarray:
    """Whole numbers with the given expectation."""
    return np.floor(expected + rng.random(np.shape(expected))).astype(np.int64)


def jittered(labelled: Labelled, per_object: np.ndarray, spread: float) -> tuple[np.ndarray, np.ndarray]:
    """Boxes around the targets, from exact to `spread`, and the index of each one's target."""
    targets, class_ids = labelled.targets
    owners = np.repeat(np.arange(len(targets)), draw_counts(per_object[class_ids], labelled.rng))
    boxes = perturb(targets[owners], labelled.rng.uniform(0, spread, (len(owners), 1)), labelled.rng)
    return clip(boxes, labelled.scene.width, labelled.scene.height), owners


def mine(
    labelled: Labelled,
    proposals: np.ndarray,
    descriptor: Descriptor,
    detector: RegionletsDetector | None,
    quota: Quota,
) -> Samples:
    """One view's samples. Before there is a detector, negatives are drawn at random."""
    scene, rng = labelled.scene, labelled.rng

    def judge(boxes: np.ndarray) -> np.ndarray:
        return labelled.verdicts(boxes, len(quota.positives), quota.positive_iou, quota.negative_iou)

    wanted = int(draw_counts(quota.negatives * scene.width * scene.height, rng))
    positives, _ = jittered(labelled, quota.positives, (1 - quota.positive_iou) ** 2 * 0.6)
    near_misses = perturb(np.repeat(labelled.targets[0], 3, axis=0), 0.28, rng)
    # Background in the shapes of the labels, or a shape that proposals lack would be proof of an object.
    shapes = np.repeat(sizes(labelled.targets[0]), 6, axis=0)
    decoys = from_centres(
        shapes / 2 + rng.random(shapes.shape) * ([scene.width, scene.height] - shapes), shapes
    )
    candidates = np.vstack([proposals, clip(np.vstack([near_misses, decoys]), scene.width, scene.height)])
    if detector is None:
        scores = rng.random((len(candidates), 1))
    else:
        scores = detector.score_table(scene, candidates, labelled.member)
    # Only the strongest are compared with the labels, as there may be 100,000 candidates.
    strongest = strongest_rows(scores.max(axis=1), 1000 + 20 * wanted + 100 * len(labelled.boxes))
    candidates = candidates[strongest]
    hardness = np.where(judge(candidates) == -1, scores[strongest], -np.inf).max(axis=1)
    if quota.bystanders and len(labelled.boxes):
        hardness[share_inside(candidates, labelled.boxes).max(axis=1) < 0.6] = -np.inf
    wrong = np.flatnonzero(hardness > -np.inf)
    wrong = wrong[suppress(candidates[wrong], hardness[wrong], 0.6, limit=wanted)]
    boxes = np.vstack([positives, candidates[wrong]])
    return Samples(descriptor.read(scene, boxes), judge(boxes), labelled.fold)


class Bank:
    """The samples of all rounds and all classes, in one block that is committed as it fills."""

    def __init__(self, capacity: int, width: int, classes: int, on_disk: bool = False) -> None:
        if on_disk:
            with TemporaryFile() as file:
                self._features = np.asarray(np.memmap(file, np.uint8, "w+", shape=(capacity, width)))
        else:
            self._features = np.empty((capacity, width), np.uint8)
        self._verdicts = np.empty((capacity, classes), np.int8)
        self._folds = np.empty(capacity, np.int64)
        self.count = 0

    @property
    def features(self) -> np.ndarray:
        return self._features[: self.count]

    @property
    def verdicts(self) -> np.ndarray:
        return self._verdicts[: self.count]

    @property
    def folds(self) -> np.ndarray:
        return self._folds[: self.count]

    def extend(self, found: Iterable[Samples]) -> None:
        for samples in found:
            taken = min(len(samples.features), len(self._features) - self.count)
            rows = slice(self.count, self.count + taken)
            self._features[rows], self._verdicts[rows] = samples.features[:taken], samples.verdicts[:taken]
            self._folds[rows] = samples.fold
            self.count += taken

    def working_set(
        self, class_id: int, cascade: Cascade | None, limit: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Rows for one class: its positives and the hardest negatives, about `limit` of them."""
        positives = rng.permutation(np.flatnonzero(self.verdicts[:, class_id] == 1))[: limit // 2]
        negatives = np.flatnonzero(self.verdicts[:, class_id] == -1)
        limit += 2 * len(positives)
        if len(negatives) > limit:
            hardness = rng.random(len(negatives))
            if cascade is not None:
                scores = cascade.scores(self.features, None, np.full(self.count, class_id))[negatives]
                # A share stays random, so that easy negatives are not forgotten.
                hardness = np.where(
                    hardness < limit / 5 / len(negatives), 1e9, np.maximum(scores, hardness - 1e3)
                )
            negatives = negatives[np.argsort(-hardness, kind="stable")[:limit]]
        return np.sort(np.concatenate([positives, negatives]))
