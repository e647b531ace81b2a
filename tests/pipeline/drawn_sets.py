"""Small drawn data sets, each with one difficulty, and quick training on them."""

from dataclasses import replace

import cv2
import numpy as np

from relaxdet.data.arrays import dataset_from_arrays
from relaxdet.evaluation.metrics import score
from relaxdet.pipeline.config import resolve
from relaxdet.pipeline.model import load_model
from relaxdet.pipeline.parallel import Workers
from relaxdet.pipeline.training import STAGES, train_stages

QUICK = {
    "detector": {"learners": 32, "regions": 48, "rounds": 1, "samples": 2000},
    "augmentation": {"views": 2},
    "holdout": {"folds": 2, "members": 2},
    "features": {"channels": ["hog", "colour"]},
    "proposals": {"prior_density": 0.04},
    "sdm": {"max_steps": 1, "samples": 300},
    "reloc": {"boxes": 200},
}
_HOOK = np.array([(-1, -1), (-0.3, -1), (-0.3, 0.3), (1, 0.3), (1, 1), (-1, 1)])
_ANGLES = np.linspace(0, 2 * np.pi, 24)
OUTLINES = {
    "left": _HOOK,
    "right": _HOOK * [-1, 1],
    "disc": np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]),
    "roof": np.array([(0, -1), (1, 1), (-1, 1)]),
    "bolt": np.array([(-5, -3), (-3, -3), (-3, -1), (5, -1), (5, 1), (-3, 1), (-3, 3), (-5, 3)]) / 5,
}


def drawn(count, objects, *, seed=0, size=(128, 96), turned=False):
    """`objects` lists the (outline, side) of each object in every image. None touch."""
    rng, images, boxes = np.random.default_rng(seed), [], []
    for _ in range(count):
        image = cv2.resize(rng.integers(20, 130, (6, 8, 3), np.uint8), size, interpolation=cv2.INTER_CUBIC)
        placed = np.empty((0, 4))
        while len(placed) < len(objects):
            name, side = objects[len(placed)]
            angle = rng.uniform(0, 360) if turned else 0
            turn = cv2.getRotationMatrix2D((0, 0), angle, side / 2 * rng.uniform(0.9, 1.1))[:, :2]
            points = OUTLINES[name] @ turn.T
            points -= points.min(axis=0)
            points = np.rint(points + rng.uniform(1, size - points.max(axis=0) - 2)).astype(np.int32)
            box = np.append(points.min(axis=0), points.max(axis=0) + 1)
            if not ((box[:2] < placed[:, 2:] + 2) & (box[2:] > placed[:, :2] - 2)).all(axis=1).any():
                cv2.fillPoly(image, [points], rng.integers(190, 256, 3).tolist(), cv2.LINE_AA)
                placed = np.vstack([placed, box])
        images.append(image)
        boxes.append(placed)
    return dataset_from_arrays(images, boxes, [[name for name, _ in objects]] * count)


def with_samples(dataset, samples):
    renamed = (
        replace(sample, name=f"{chr(97 + n % 26) * (1 + n // 26)}") for n, sample in enumerate(samples)
    )
    return replace(dataset, samples=tuple(renamed))


def train(dataset, folder, stages=STAGES, *, threads=1, say=lambda line: None, **settings):
    with Workers(threads) as workers:
        train_stages(dataset, folder, resolve(QUICK, settings), workers, stages, say)
    return load_model(folder)


def precisions(model, dataset, iou=0.5):
    """AP by class."""
    with Workers(1):
        found = [model.detect(sample.image, min_score=0) for sample in dataset.samples]
    return score(dataset, found, "voc", iou).ap
