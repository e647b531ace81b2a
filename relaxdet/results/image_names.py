"""Which image an entry of a results file means."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from relaxdet.data.dataset import ImageRef, Sample
from relaxdet.errors import RelaxdetError
from relaxdet.results.files import printable
from relaxdet.results.names import UNKNOWN, id_places, id_text, listed, shown
from relaxdet.results.table import Id, Table

Parts = tuple[str, ...]


class ImageKey(NamedTuple):
    """An image or video that is in no data set."""

    image: ImageRef
    name: str
    image_id: int | str | None = None


def find_images(table: Table, images: Sequence[Sample | ImageKey], notes: list[str]) -> np.ndarray:
    """An index into `images`, or UNKNOWN, for each of `table.images`. May add to `notes`."""
    ids = {name.image_id for name in table.images if name.file_name is None}
    file_names = {name.file_name for name in table.images if name.file_name is not None}
    by_id, by_name = _find_ids(table.path, ids, images), _find_files(table.path, file_names, images, notes)
    places = np.array(
        [
            by_id.get(id_, UNKNOWN) if file_name is None else by_name.get(file_name, UNKNOWN)
            for file_name, id_, _ in table.images
        ],
        np.int64,
    )
    if len(places) and images and (places == UNKNOWN).all():
        first = table.images[0]
        raise RelaxdetError(
            f"No entry of {table.path} is for one of these images. It names "
            f"{shown(first.file_name, first.image_id, 'image_id')}, and the first image is {images[0].name}"
            + ("." if images[0].image_id is None else f", with image_id {images[0].image_id}.")
            + " Check that the detections were made on the same data and split."
        )
    return places


def _find_ids(source: Path, ids: set[Id | None], images: Sequence[Sample | ImageKey]) -> dict[Id | None, int]:
    """The image that each id means. The VOC development kit and YOLO tools give a file's stem as its id."""
    own = id_places(image.image_id for image in images)
    stems = [Path(image.name).stem.lstrip("0") for image in images]
    uses = Counter(stems)
    by_stem = {stem: index for index, stem in enumerate(stems) if uses[stem] == 1}
    as_ids = {id_: own[text] for id_ in ids if (text := id_text(id_)) in own}
    as_stems = {id_: by_stem[text] for id_ in ids if (text := id_text(id_).lstrip("0")) in by_stem}
    if len(as_ids) == len(ids) or as_stems.items() <= as_ids.items():
        return as_ids
    if not as_ids:
        return as_stems
    if [image.image_id for image in images] != list(range(1, len(images) + 1)):
        return as_ids  # These ids are the data's own, not just a count.
    if len(as_stems) == len(ids):
        return as_stems
    raise RelaxdetError(
        f"The image ids in {source} fit neither the images' numbers, 1 to {len(images)}, nor their "
        "file names in full, and the two readings differ. Give each entry a file_name."
    )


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
                f"{file_name} in {source} could be any of {listed(images[i].name for i in sorted(indices))}."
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


def _parts(file_name: str) -> Parts:
    path = unicodedata.normalize("NFC", printable(file_name)).replace("\\", "/")
    return tuple(part for part in path.split("/") if part not in ("", "."))
