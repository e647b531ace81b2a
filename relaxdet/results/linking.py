"""Sharing out the entries of a results file among images."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relaxdet.data.dataset import Sample
from relaxdet.detections import Detections
from relaxdet.results.class_names import find_classes
from relaxdet.results.image_names import ImageKey, find_images
from relaxdet.results.names import UNKNOWN, listed, shown
from relaxdet.results.table import Table, distinct

__all__ = ["ImageKey", "Linked", "link"]


@dataclass(frozen=True, eq=False)
class Linked:
    by_image: dict[tuple[int, int | None], Detections]
    classes: tuple[str, ...]
    unknown_classes: dict[str, int]
    """The number of entries left out for each class that was not asked for."""
    notes: list[str]

    def detections(self, index: int, frame: int | None = None) -> Detections:
        """One image's entries in the file's order. Without scores in the file, each has the score 1."""
        return self.by_image.get((index, frame)) or Detections.empty(self.classes)


def link(
    table: Table,
    images: Sequence[Sample | ImageKey],
    classes: Sequence[str],
    category_ids: Sequence[int | str] | None = None,
) -> Linked:
    """Share out a file's entries. A name wins over an id, which differs from one export to the next.

    Entries for other images or classes are left out and counted. If that is all of them, or a mistake is
    the likelier cause, it is an error.
    """
    notes: list[str] = []
    image_places = find_images(table, images, notes)
    class_places = find_classes(table, classes, category_ids or range(1, len(classes) + 1))
    class_ids = class_places[table.class_rows]
    image_known = image_places[table.image_rows] != UNKNOWN

    if not image_known.all():
        example = table.images[table.image_rows[image_known.argmin()]]
        notes.append(
            f"{table.path}: left out {(~image_known).sum()} entries for other images, "
            f"such as {shown(example.file_name, example.image_id, 'image_id')}."
        )
    unknown_classes: Counter[str] = Counter()
    for row, count in Counter(table.class_rows[image_known & (class_ids == UNKNOWN)].tolist()).items():
        label, category_id = table.classes[row]
        unknown_classes[shown(label, category_id, "category_id")] += count
    if unknown_classes:
        notes.append(
            f"{table.path}: left out {unknown_classes.total()} entries of other classes: "
            f"{listed(unknown_classes)}."
        )

    keys, groups = distinct(zip(image_places.tolist(), (name.frame for name in table.images), strict=True))
    scores = np.ones(len(class_ids)) if table.scores is None else table.scores
    kept = np.flatnonzero(image_known & (class_ids != UNKNOWN))
    kept = kept[np.argsort(groups[table.image_rows[kept]], kind="stable")]
    entries = Detections(table.xyxy, scores, class_ids, tuple(classes))[kept]
    bounds = np.searchsorted(groups[table.image_rows[kept]], np.arange(len(keys) + 1))
    by_image = {key: entries[bounds[group] : bounds[group + 1]] for group, key in enumerate(keys)}
    return Linked(by_image, tuple(classes), dict(unknown_classes), notes)
