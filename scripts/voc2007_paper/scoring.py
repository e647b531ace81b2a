"""The one pass over the test images. Each image's outcome is kept, so a later run does only the rest."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

from relaxdet.boxes import iou
from relaxdet.data.dataset import Dataset, Sample
from relaxdet.data.images import read_image
from relaxdet.evaluation.matching import assign
from relaxdet.evaluation.metrics import average_precision, count_objects
from relaxdet.pipeline.image_keys import image_key
from relaxdet.pipeline.model import Model
from relaxdet.pipeline.parallel import Workers
from relaxdet.pipeline.survey import data_fingerprint
from relaxdet.results.files import replacing
from voc2007_paper.variants import VARIANTS, Variant, search

IOUS = (0.5, 0.7)
_JUDGED = np.dtype([("variant", "u1"), ("class_id", "u2"), ("score", "f8"), ("outcomes", "i1", len(IOUS))])


@dataclass(frozen=True, eq=False)
class Figures:
    proposals: np.ndarray
    """(cue counts,) boxes an image."""
    recall: np.ndarray
    """(cue counts, IOUS)."""
    ap: dict[tuple[Variant, float], dict[str, float]]
    """11-point AP by variant, IoU and class. A class with no object to find has none."""

    def map(self, variant: Variant, overlap: float = 0.5) -> float:
        return fmean(self.ap[variant, overlap].values())


def measure(model: Model, test: Dataset, kept: Path, workers: Workers) -> Figures:
    """`test` has the model's classes, and `kept` is the folder of outcomes."""
    outcome = partial(_outcome, model, replace(test, samples=()), kept / model.fingerprint)
    proposals, covers, by_image = zip(*workers.map(outcome, test.samples, "Test images"), strict=True)
    judged, objects = np.concatenate(by_image), count_objects(test.samples, len(test.classes))
    ap: dict[tuple[Variant, float], dict[str, float]] = {}
    for number, variant in enumerate(VARIANTS):
        ranked = judged[judged["variant"] == number]
        for class_id in np.flatnonzero(objects):
            own = ranked[ranked["class_id"] == class_id]
            for overlap, outcomes in zip(IOUS, own["outcomes"].T, strict=True):
                precision = average_precision(own["score"], outcomes, objects[class_id], eleven_point=True)
                ap.setdefault((variant, overlap), {})[test.classes[class_id]] = precision
    return Figures(np.mean(proposals, axis=0), (np.vstack(covers)[..., None] >= IOUS).mean(axis=0), ap)


def _outcome(model: Model, test: Dataset, folder: Path, sample: Sample) -> list[np.ndarray]:
    """The file is named after the photo and its labels, so that a change in either is noticed."""
    content = data_fingerprint(replace(test, samples=(sample,)), [image_key(sample.image)])
    path = folder / f"{Path(sample.name).stem}-{content}.npz"
    if not path.exists():
        arrays = _judge(model, sample)
        with replacing(path) as file:
            np.savez(file, *arrays)
        return arrays
    with np.load(path) as saved:
        return list(saved.values())


def _judge(model: Model, sample: Sample) -> list[np.ndarray]:
    """The count of each cue set's proposals, their best IoU with each object, and the judged detections."""
    proposals, ranked = search(model, read_image(sample.image))
    objects = sample.boxes[~sample.ignored]
    covers = np.column_stack([iou(objects, boxes).max(axis=1, initial=0) for boxes in proposals])
    parts = []
    for number, variant in enumerate(VARIANTS):
        found = ranked[variant]
        part = np.empty(len(found), _JUDGED)
        part["variant"], part["class_id"], part["score"] = number, found.class_ids, found.scores
        part["outcomes"] = assign(found, sample, IOUS)[0]
        parts.append(part)
    return [np.array([len(boxes) for boxes in proposals]), covers, np.concatenate(parts)]
