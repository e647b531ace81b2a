"""Training samples for the detector: positives around the labels, and the negatives that it gets wrong.

Negatives are drawn by hardness rather than taken from the top, and weighted back by the square root of
their rarity. Where objects and background really look alike, the very hardest negatives alone would push
those boxes down to the level of plain background, and the ranking would collapse.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from tempfile import TemporaryFile

import numpy as np

from relaxdet.boxes import clip, from_centres, perturb, share_inside, sizes, strongest_rows
from relaxdet.detectors.regionlets.cascade import Cascade
from relaxdet.detectors.regionlets.detector import RegionletsDetector
from relaxdet.features.pools import Descriptor
from relaxdet.labelled import Labelled

_EVEN_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Samples:
    features: np.ndarray
    verdicts: np.ndarray
    """int8 (samples, classes): 1 positive, -1 negative, 0 neither."""
    rarity: np.ndarray
    """1 / the probability with which each was drawn."""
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


def draw_by_hardness(
    hardness: np.ndarray, count: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """About `count` indices and their rarities. A share is drawn evenly, so that no kind is forgotten."""
    shares = _EVEN_SHARE / max(len(hardness), 1) + (1 - _EVEN_SHARE) * hardness / max(hardness.sum(), 1e-30)
    chances = np.minimum(count * shares, 1)
    rows = np.flatnonzero(rng.random(len(chances)) < chances)
    return rows, 1 / chances[rows]


def _hardness(scores: np.ndarray) -> np.ndarray:
    """From 0 to 1, for a negative with this score."""
    return 1 / (1 + np.exp(1 - np.maximum(scores, -30)))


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

    wanted = quota.negatives * scene.width * scene.height
    positives, _ = labelled.jittered(quota.positives, (1 - quota.positive_iou) ** 2 * 0.6)
    near_misses = perturb(np.repeat(labelled.targets[0], 3, axis=0), 0.28, rng)
    # Background in the shapes of the labels, or a shape that proposals lack would be proof of an object.
    shapes = np.repeat(sizes(labelled.targets[0]), 6, axis=0)
    decoys = from_centres(
        shapes / 2 + rng.random(shapes.shape) * ([scene.width, scene.height] - shapes), shapes
    )
    candidates = np.vstack([proposals, clip(np.vstack([near_misses, decoys]), scene.width, scene.height)])
    if quota.bystanders and len(labelled.boxes):
        candidates = candidates[share_inside(candidates, labelled.boxes).max(axis=1) >= 0.6]
    if detector is None:
        scores = np.zeros((len(candidates), 1), np.float32)
    else:
        scores = detector.score_table(scene, candidates, labelled.member)
    # Only the strongest are compared with the labels at first, as there may be 100,000 candidates.
    worst = scores.max(axis=1)
    strongest = strongest_rows(worst, 3000 + 100 * len(labelled.boxes))
    worst[strongest] = np.where(judge(candidates[strongest]) == -1, scores[strongest], -np.inf).max(axis=1)
    rows, rarity = draw_by_hardness(_hardness(worst), wanted, rng)
    boxes = np.vstack([positives, candidates[rows]])
    rarity = np.concatenate([np.ones(len(positives)), rarity])
    return Samples(descriptor.read(scene, boxes), judge(boxes), rarity, labelled.fold)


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
        self._rarity = np.empty(capacity)
        self._worst_scores = np.full((classes, capacity), -np.inf, np.float32)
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
            self._folds[rows], self._rarity[rows] = samples.fold, samples.rarity[:taken]
            self.count += taken

    def working_set(
        self, class_id: int, cascade: Cascade | None, limit: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """One class's rows and weights: about `limit` negatives, and two more for each positive."""
        positives = rng.permutation(np.flatnonzero(self.verdicts[:, class_id] == 1))[: limit // 2]
        negatives = np.flatnonzero(self.verdicts[:, class_id] == -1)
        limit += 2 * len(positives)
        rarity, worst = self._rarity[negatives], self._worst_scores[class_id, : self.count]
        if cascade is not None:
            # Once hard, always hard: a negative scores low after it is learned, and would be dropped.
            np.maximum(worst, cascade.scores(self.features, None, np.full(self.count, class_id)), out=worst)
        if len(negatives) > limit:
            kept, thinning = draw_by_hardness(_hardness(worst[negatives]) * np.sqrt(rarity), limit, rng)
            negatives, rarity = negatives[kept], rarity[kept] * thinning
        weights = np.sqrt(rarity / np.quantile(rarity, 0.25)) if len(rarity) else rarity
        rows = np.concatenate([positives, negatives])
        order = np.argsort(rows)
        return rows[order], np.concatenate([np.ones(len(positives)), weights])[order]
