"""Small labelled sets and detections, for the tests of scoring and of results files."""

from types import SimpleNamespace

import numpy as np

from relaxdet.boxes import as_boxes
from relaxdet.data.dataset import Dataset, Sample
from relaxdet.detections import Detections

CLASSES = ("cat", "dog", "bird")


def labelled(boxes, class_ids=0, *, difficult=(), crowd=(), name="a.png", image_id=1, image=None):
    """A 100 × 100 sample. `difficult` and `crowd` list rows."""
    rows = np.arange(len(boxes))
    return Sample(
        np.zeros((100, 100, 3), np.uint8) if image is None else image,
        name,
        (100, 100),
        as_boxes(boxes),
        np.full(len(rows), class_ids, np.int64),
        np.isin(rows, difficult),
        np.isin(rows, crowd),
        image_id,
    )


def found(boxes, scores=0.9, class_ids=0, classes=CLASSES):
    count = len(boxes)
    return Detections(as_boxes(boxes), np.full(count, scores, float), np.full(count, class_ids, int), classes)


def dataset_of(*samples, classes=CLASSES):
    return Dataset(samples, classes, tuple(range(1, len(classes) + 1)))


def crowded_case(seed, ignore="difficult", most=30, images=6):
    """Boxes on a coarse grid and scores of one decimal, so that overlaps and scores tie."""
    rng = np.random.default_rng(seed)

    def random_boxes(count):
        corners = rng.integers(0, 5, (count, 2)) * 8
        return np.hstack([corners, corners + rng.integers(3, 7, (count, 2)) * 8])

    samples, detections = [], []
    for index, image_id in enumerate(rng.permutation(images).tolist()):
        count, guesses = rng.integers(index == 0, 9), rng.integers(index == 0, most)
        flagged = {ignore: 1 + np.flatnonzero(rng.random(count) < 0.25)}
        class_ids = rng.integers(0, 3, count)
        samples.append(
            labelled(random_boxes(count), class_ids, name=f"{index}.png", image_id=image_id, **flagged)
        )
        detections.append(
            found(random_boxes(guesses), rng.random(guesses).round(1), rng.integers(0, 3, guesses))
        )
    return dataset_of(*samples), detections


class ScriptedModel:
    """Finds a cat in the corner, loosely until descent has run, and a faint dog on background."""

    classes = ("zebra", "dog", "cat")

    def __init__(self, trained_on=(), classes=None):
        self.settings = SimpleNamespace(classes=classes)
        self.training_names = trained_on
        self.held_out = {"detector": {"cat": 0.1}, "sdm": {"cat": 0.4, "dog": 0.2, "zebra": 1}}

    def detect_stages(self, image):
        others = [[60, 60, 80, 80], [0, 0, 9, 9]]
        return {
            stage: found([cat, *others], [0.9, 0.2, 0.8], [2, 1, 0], self.classes)
            for stage, cat in [("detector", [0, 0, 40, 24]), ("sdm", [0, 0, 40, 40])]
        }

    def detect(self, image, min_score=None):
        return self.decide(self.detect_stages(image)["sdm"], min_score)

    def decide(self, ranked, min_score=None):
        return ranked[ranked.scores >= (0.5 if min_score is None else min_score)]

    def trained_on(self, sample):
        return sample.name in self.training_names
