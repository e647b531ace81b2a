"""What `detect`, `propose` and `refine` do to each image."""

import hashlib
import pickle
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from relaxdet.data.dataset import Dataset
from relaxdet.data.loading import load_dataset
from relaxdet.detections import Detections
from relaxdet.errors import RelaxdetError
from relaxdet.pipeline.inputs import Inputs, Say
from relaxdet.pipeline.model import Model, propose_untrained
from relaxdet.pipeline.outputs import Legend
from relaxdet.pipeline.relabelling import Relabelling, wanted_classes
from relaxdet.pipeline.settings import Settings
from relaxdet.pipeline.streaming import Search
from relaxdet.results.linking import ImageKey, link
from relaxdet.results.reading import read_results
from relaxdet.results.table import Table

_LABEL_SUFFIXES = (".xml", ".yaml", ".yml", ".dat", ".zip")


def detecting(model: Model, inputs: Inputs, min_score: float | None, recall: float | None) -> Search:
    classes = wanted_classes(model.classes, model.settings.classes)
    category_ids = dict(zip(model.classes, _category_ids(model.classes, inputs.dataset), strict=True))
    return Search(
        "Detecting",
        partial(_detect, model, Relabelling(model.classes, classes), min_score, recall),
        Legend(classes, [category_ids[name] for name in classes], model.classes),
        ["detect", model.fingerprint, min_score, recall],
    )


def proposing(model: Model | None, settings: Settings, top: int) -> Search:
    """Without a model, proposals come from segmentation alone."""
    return Search(
        "Proposing",
        partial(model.propose, top=top) if model else partial(propose_untrained, settings=settings, top=top),
        Legend(["object"], [1]),
        ["propose", model.fingerprint if model else settings.recipe(), top],
    )


def refining(model: Model, inputs: Inputs, settings: Settings, boxes: Path, say: Say) -> Search:
    """Boxes of classes that the model lacks, or that were not asked for, are passed on as they are."""
    refined = wanted_classes(model.classes, settings.classes)
    table = _read_boxes(boxes, settings)
    dataset = inputs.dataset
    classes = tuple(dict.fromkeys((*(dataset.classes if dataset else ()), *model.classes, *table.labels)))
    category_ids = _category_ids(classes, dataset)
    images = [ImageKey(Path(source.path), source.name, source.image_id) for source in inputs.sources]
    linked = link(table, images, classes, category_ids)
    for note in linked.notes:
        say(note)
    present = {label for detections in linked.by_image.values() for label in detections.labels}
    if present and not present & set(refined):
        raise RelaxdetError(
            f"{boxes} has the classes {', '.join(sorted(present))}, and the model refines "
            f"{', '.join(refined)}. Classes match by name, so rename them or choose another model."
        )
    if others := present - set(refined):
        say(f"Boxes of these classes stay as they are: {', '.join(sorted(others))}.")
    digest = hashlib.sha256(pickle.dumps(table)).hexdigest()
    return Search(
        "Refining",
        partial(_refine, model, refined),
        Legend(classes, category_ids),
        ["refine", model.fingerprint, classes, digest],
        linked.detections,
    )


def _read_boxes(path: Path, settings: Settings) -> Table:
    """A results file, or labels in any format that training reads."""
    if not path.is_dir() and path.suffix.lower() not in _LABEL_SUFFIXES:
        return read_results(path, require_scores=False)
    labels = load_dataset(path, split=settings.split, purpose="eval", images=settings.images)
    return Table.from_entries(
        path,
        np.concatenate([sample.boxes for sample in labels.samples]),
        None,
        ((sample.name, None, None) for sample in labels.samples for _ in sample.boxes),
        ((labels.classes[class_id], None) for sample in labels.samples for class_id in sample.class_ids),
    )


def _category_ids(classes: Sequence[str], dataset: Dataset | None) -> Sequence[int | str]:
    return dataset.select(classes, add_missing=True).category_ids if dataset else range(1, len(classes) + 1)


def _detect(
    model: Model, relabel: Relabelling, min_score: float | None, recall: float | None, image: np.ndarray
) -> Detections:
    return relabel(model.detect(image, min_score=min_score, recall=recall))


def _refine(model: Model, refined: Sequence[str], image: np.ndarray, given: Detections) -> Detections:
    rows = np.isin(given.class_ids, [given.classes.index(name) for name in refined])
    xyxy = given.xyxy.copy()
    if rows.any():
        xyxy[rows] = model.refine(image, given[rows]).xyxy
    return replace(given, xyxy=xyxy)
