"""Which image and class each entry of a results file means."""

import difflib
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from relaxdet.data.dataset import ImageRef, Sample
from relaxdet.detections import Detections
from relaxdet.errors import RelaxdetError
from relaxdet.results.files import printable
from relaxdet.results.table import ClassName, Id, Table, distinct

_UNKNOWN = -1
Parts = tuple[str, ...]


class ImageKey(NamedTuple):
    """An image or video that is in no data set."""

    image: ImageRef
    name: str
    image_id: int | str | None = None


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
    image_places = _find_images(table, images, notes)
    class_places = _find_classes(table, classes, category_ids or range(1, len(classes) + 1))
    class_ids = class_places[table.class_rows]
    image_known = image_places[table.image_rows] != _UNKNOWN

    if not image_known.all():
        example = table.images[table.image_rows[image_known.argmin()]]
        notes.append(
            f"{table.path}: left out {(~image_known).sum()} entries for other images, "
            f"such as {_shown(example.file_name, example.image_id, 'image_id')}."
        )
    unknown_classes: Counter[str] = Counter()
    for row, count in Counter(table.class_rows[image_known & (class_ids == _UNKNOWN)].tolist()).items():
        label, category_id = table.classes[row]
        unknown_classes[_shown(label, category_id, "category_id")] += count
    if unknown_classes:
        notes.append(
            f"{table.path}: left out {unknown_classes.total()} entries of other classes: "
            f"{_listed(unknown_classes)}."
        )

    keys, groups = distinct(zip(image_places.tolist(), (name.frame for name in table.images), strict=True))
    scores = np.ones(len(class_ids)) if table.scores is None else table.scores
    kept = np.flatnonzero(image_known & (class_ids != _UNKNOWN))
    kept = kept[np.argsort(groups[table.image_rows[kept]], kind="stable")]
    entries = Detections(table.xyxy, scores, class_ids, tuple(classes))[kept]
    bounds = np.searchsorted(groups[table.image_rows[kept]], np.arange(len(keys) + 1))
    by_image = {key: entries[bounds[group] : bounds[group + 1]] for group, key in enumerate(keys)}
    return Linked(by_image, tuple(classes), dict(unknown_classes), notes)


def _find_images(table: Table, images: Sequence[Sample | ImageKey], notes: list[str]) -> np.ndarray:
    by_id = _IdIndex(image.image_id for image in images)
    ids = {name.image_id for name in table.images if name.file_name is None}
    file_names = {name.file_name for name in table.images if name.file_name is not None}
    # The VOC development kit and YOLO tools give a file's stem as its id.
    stems = {id_ for id_ in ids if isinstance(id_, str) and by_id.find(id_) == _UNKNOWN}
    by_name = _find_files(table.path, file_names | stems, images, notes)
    places = np.array(
        [
            by_name.get(file_name or str(id_), _UNKNOWN) if file_name or id_ in stems else by_id.find(id_)
            for file_name, id_, _ in table.images
        ],
        np.int64,
    )
    if len(places) and images and (places == _UNKNOWN).all():
        first = table.images[0]
        raise RelaxdetError(
            f"No entry of {table.path} is for one of these images. It names "
            f"{_shown(first.file_name, first.image_id, 'image_id')}, and the first image is {images[0].name}"
            + ("." if images[0].image_id is None else f", with image_id {images[0].image_id}.")
            + " Check that the detections were made on the same data and split."
        )
    return places


def _find_files(
    source: Path, file_names: set[str], images: Sequence[Sample | ImageKey], notes: list[str]
) -> dict[str, int]:
    """The image that each name means, where either side may give more of the path than the other."""
    names = [_parts(image.name) for image in images]
    paths = [
        _parts(os.path.abspath(image.image)) if isinstance(image.image, Path) else name
        for image, name in zip(images, names, strict=True)
    ]
    by_name, by_tail, by_stem = defaultdict(set), defaultdict(set), defaultdict(set)
    for index, (name, path) in enumerate(zip(names, paths, strict=True)):
        by_name[name].add(index)
        for start in range(len(path)):
            by_tail[path[start:]].add(index)
            by_stem[(*path[start:-1], os.path.splitext(path[-1])[0])].add(index)

    given = {file_name: _parts(file_name) for file_name in sorted(file_names)}
    candidates = {
        file_name: by_name.get(parts) or by_tail.get(parts) or by_stem.get(parts)
        for file_name, parts in given.items()
    }
    # Paths from another machine. Only as a last resort, or train/1.jpg would be taken for test/1.jpg.
    if not any(candidates.values()) and (candidates := _longest_tails(given, by_tail)):
        notes.append(f"{source}: its folders differ from the images', so the ends of the paths were matched.")
    places: dict[str, int] = {}
    claims: dict[int, str] = {}
    for file_name, indices in candidates.items():
        if not indices:
            continue
        if len(indices) > 1:
            raise RelaxdetError(
                f"{file_name} in {source} could be any of {_listed(images[i].name for i in sorted(indices))}."
                " Give file names with their folders."
            )
        (places[file_name],) = indices
        rival = claims.setdefault(places[file_name], file_name)
        if given[rival] != given[file_name]:
            raise RelaxdetError(
                f"Both {rival} and {file_name} in {source} could be {images[places[file_name]].name}. "
                "Keep the entries of one of them."
            )
    return places


def _longest_tails(given: dict[str, Parts], by_tail: dict[Parts, set[int]]) -> dict[str, set[int] | None]:
    """The names that share the most folders with the images' paths."""
    for depth in range(max(map(len, given.values()), default=0), 0, -1):
        candidates = {
            file_name: by_tail.get(parts[-depth:])
            for file_name, parts in given.items()
            if len(parts) >= depth
        }
        if any(candidates.values()):
            return candidates
    return {}


def _find_classes(table: Table, classes: Sequence[str], category_ids: Iterable[int | str]) -> np.ndarray:
    by_id = _IdIndex(category_ids)
    by_name = {_class_key(name): index for index, name in enumerate(classes)}

    def find(name: ClassName) -> int:
        if name.label is None:
            return by_id.find(name.category_id)
        return by_name.get(_class_key(name.label), _UNKNOWN)

    places = np.array([find(name) for name in table.classes], np.int64)
    unknown = [name for name, place in zip(table.classes, places, strict=True) if place == _UNKNOWN]
    if not unknown:
        return places
    unused = {name.casefold(): name for index, name in enumerate(classes) if index not in places}
    for label, _ in unknown:
        for near in difflib.get_close_matches((label or "").casefold(), unused, 1, cutoff=0.85):
            raise RelaxdetError(
                f"{table.path} has the class {label!r} where {unused[near]!r} is expected. "
                "Classes match by name, so rename one of them."
            )
    ids = [_id_text(id_) for label, id_ in table.classes if label is None]
    shifted = any(label is None for label, _ in unknown) and any(
        all(id_.isdecimal() and by_id.find(int(id_) + step) != _UNKNOWN for id_ in ids) for step in (-1, 1)
    )
    if shifted or len(unknown) == len(places):
        known = _listed(f"{name} ({id_})" for name, id_ in zip(classes, category_ids, strict=True))
        raise RelaxdetError(
            f"{table.path} names {_listed(_shown(*name, 'category_id') for name in unknown)}, but the "
            f"classes and their ids are {known}. Give each entry one of these as its label or category_id."
        )
    return places


class _IdIndex:
    """Ids as tools write them: 7, 7.0, "7" and, unless it is an id of its own, "007" are one."""

    def __init__(self, ids: Iterable[Id | None]) -> None:
        exact = {_id_text(id_): index for index, id_ in enumerate(ids) if id_ is not None}
        self._places = {text.lstrip("0"): index for text, index in exact.items() if text.isdecimal()} | exact

    def find(self, id_: Id | None) -> int:
        text = _id_text(id_)
        return self._places.get(
            text, self._places.get(text.lstrip("0") if text.isdecimal() else text, _UNKNOWN)
        )


def _id_text(id_: Id | None) -> str:
    return str(int(id_) if isinstance(id_, float) and id_.is_integer() else id_)


def _class_key(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(printable(text).split()))


def _parts(file_name: str) -> Parts:
    path = unicodedata.normalize("NFC", printable(file_name)).replace("\\", "/")
    return tuple(part for part in path.split("/") if part not in ("", "."))


def _shown(name: str | None, id_: Id | None, kind: str) -> str:
    return f"{kind} {id_}" if name is None else name


def _listed(names: Iterable[str], most: int = 8) -> str:
    every = list(names)
    return ", ".join(every[:most]) + (f" and {len(every) - most} more" if len(every) > most else "")
