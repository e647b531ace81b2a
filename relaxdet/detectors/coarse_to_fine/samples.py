"""Training windows from one view: positives, random negatives and hard negatives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relaxdet.boxes import clip, share_inside, suppress
from relaxdet.detectors.coarse_to_fine.pyramid import Layout
from relaxdet.detectors.coarse_to_fine.scan import Filter, scan
from relaxdet.detectors.coarse_to_fine.settings import CoarseToFineSettings
from relaxdet.detectors.coarse_to_fine.window import Window
from relaxdet.labelled import Labelled

_NEGATIVE_OVERLAP = 0.3
_PART_SHARE = 0.7
_DUPLICATE_OVERLAP = 0.6
_SCALE_JITTER = 0.01  # For each pixel of jitter.
_HARD_SCORE = -1.1  # The margin and a little more, as the next fit moves it.
_HARD_CANDIDATES = 2000


@dataclass(frozen=True, eq=False)
class Samples:
    windows: np.ndarray
    """(n, rows, columns, values) uint8 HOG."""
    folds: np.ndarray

    def __len__(self) -> int:
        return len(self.folds)

    def __getitem__(self, rows: np.ndarray) -> "Samples":
        return Samples(self.windows[rows], self.folds[rows])

    @classmethod
    def join(cls, parts: Sequence["Samples"]) -> "Samples":
        return cls(
            np.concatenate([part.windows for part in parts]), np.concatenate([part.folds for part in parts])
        )


@dataclass(frozen=True, eq=False)
class Sampler:
    """Draws the windows of one class at one level."""

    class_id: int
    window: Window
    layout: Layout
    settings: CoarseToFineSettings

    def positives(self, view: Labelled, copies: float) -> Samples:
        """`copies` jittered windows for each object, on average."""
        boxes, class_ids = view.targets
        boxes = boxes[class_ids == self.class_id]
        boxes = np.repeat(boxes, (copies + view.rng.random(len(boxes))).astype(int), axis=0)
        centres, steps = self.window.around(boxes)
        moves = view.rng.uniform(-1, 1, (len(boxes), 3)) * self.settings.jitter
        centres = centres + moves[:, :2] * steps[:, None]
        return self._cut(view, centres, steps * np.exp(moves[:, 2] * _SCALE_JITTER))

    def random_negatives(self, view: Labelled, count: int) -> Samples:
        size = np.array([view.scene.width, view.scene.height])
        smallest = self.window.smallest_step
        largest = max(smallest, self.window.steps(size[None])[0])
        tries = 8 * count
        steps = smallest * (largest / smallest) ** view.rng.random(tries) ** 2
        centres = view.rng.random((tries, 2)) * size
        chosen = np.flatnonzero(self.are_negatives(view, self.window.boxes(centres, steps)))[:count]
        return self._cut(view, centres[chosen], steps[chosen])

    def hard_negatives(self, view: Labelled, classifier: Filter, count: int) -> Samples:
        """The worst false alarms of this level's dense scan, so no level's training depends on another's."""
        pyramid, cells = self.layout.of(view.scene), self.window.cells
        places = np.empty((0, 3), np.int64)
        if self.settings.negatives != "empty" or not len(view.boxes):
            best = scan(pyramid, self.window, [classifier], 0, 1)[0].best(_HARD_CANDIDATES)
            boxes = self.window.boxes(*pyramid.locate(best.places, cells))
            hard = np.flatnonzero((best.scores > _HARD_SCORE) & self.are_negatives(view, boxes))
            places = best.places[
                hard[suppress(boxes[hard], best.scores[hard], _DUPLICATE_OVERLAP, limit=count)]
            ]
        return Samples(pyramid.windows_at(places, cells), np.full(len(places), view.fold))

    def _cut(self, view: Labelled, centres: np.ndarray, steps: np.ndarray) -> Samples:
        windows = self.layout.of(view.scene).windows(centres, steps, self.window.cells)
        return Samples(windows, np.full(len(windows), view.fold))

    def are_negatives(self, view: Labelled, boxes: np.ndarray) -> np.ndarray:
        boxes = clip(boxes, view.scene.width, view.scene.height)
        own = view.class_ids == self.class_id
        apart = view.overlaps(boxes)[:, own].max(axis=1, initial=0) < _NEGATIVE_OVERLAP
        if self.settings.negatives == "anywhere" or not len(view.boxes):
            return apart
        if self.settings.negatives == "parts":
            return apart & (share_inside(boxes, view.targets[0]).max(axis=1, initial=0) > _PART_SHARE)
        return np.zeros(len(boxes), bool)
