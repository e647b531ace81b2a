"""Finding the image that a label means, when its written path may be wrong."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from relaxdet.data.files import absolute, folded
from relaxdet.data.headers import IMAGE_SUFFIXES
from relaxdet.data.splits import folder_split

_MANY = 4
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_MASK_FOLDER = re.compile(r"^segmentation(class|object)|masks?$", re.I)
_IMAGE_FOLDER = re.compile(r"(images?|imgs?|photos|pos)$", re.I)


class NotFound(Exception):
    """No image fits a label, or several do."""


class Match(NamedTuple):
    path: Path
    closeness: tuple[int, ...]
    """Of two labels that lead to one image, the closer is its own."""


def is_mask(path: Path) -> bool:
    return _MASK_FOLDER.search(path.parent.name) is not None


def stem_key(name: str) -> str:
    """A file name without its folders, its image suffix and its case."""
    name = folded(name.replace("\\", "/").rpartition("/")[2])
    stem, suffix = os.path.splitext(name)
    return stem if suffix in IMAGE_SUFFIXES else name


class Locator:
    def __init__(self, root: Path, list_images: Callable[[], list[Path]], image_folder: Path | None) -> None:
        """`list_images` is called only if a written path fails. `image_folder` is the user's `--images`."""
        self._root, self._list_images, self._image_folder = root, list_images, image_folder

    @cached_property
    def by_stem(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in self._list_images():
            index[stem_key(path.name)].append(path)
        return dict(index)

    @cached_property
    def _by_place(self) -> dict[tuple[str | Path, str], list[Path]]:
        """By stem and by the folder's name, or by stem and the folder above."""
        index: dict[tuple[str | Path, str], list[Path]] = defaultdict(list)
        for stem, paths in self.by_stem.items():
            for path in paths:
                index[path.parent.name, stem].append(path)
                index[path.parent.parent, stem].append(path)
        return dict(index)

    def of_label_file(self, source: Path, written: str) -> Match:
        """The image of a per-image label file. Its own name counts for more than the name inside it."""
        split = folder_split(source, self._root)
        key = stem_key(source.stem)
        namesakes = self.by_stem.get(key, [])
        # Folders of video frames repeat each name many times.
        if len(namesakes) > _MANY:
            places = (source.parent.name, source.parent.parent)
            namesakes = next((near for one in places if (near := self._by_place.get((one, key)))), namesakes)
        if len(namesakes) > 1:  # With a.png.txt there, a.txt is for a.jpg.
            full_names = {one: source.with_name(one.name + source.suffix) for one in namesakes}
            namesakes = [one for one, label in full_names.items() if label == source or not label.exists()]
        namesakes = [one for one in namesakes if not split or folder_split(one, self._root) in (split, None)]
        if namesakes:
            # A file such as a.png.json names its image in full.
            name = source.stem if Path(source.stem).suffix.lower() in IMAGE_SUFFIXES else written
            match = self._closest(namesakes, source, name.replace("\\", "/").rpartition("/")[2])
            return Match(match.path, (1, *match.closeness))
        if not written:
            raise NotFound(f"its image {source.stem} was not found")
        match = self.of_name(source, written)
        if split is not None and folder_split(match.path, self._root) not in (split, None):
            raise NotFound(f"its image {written} was not found")
        return Match(match.path, (0, *match.closeness))

    def of_name(self, source: Path, written: str) -> Match:
        """The image that a line or record of `source` names."""
        written = written.strip().replace("\\", "/")
        for base in (self._image_folder,) if self._image_folder else (source.parent, self._root):
            if os.path.isfile(direct := os.path.join(base, written)):
                return Match(absolute(direct), (1,))
        key = stem_key(written)
        # Label Studio puts a hash before the names of uploads.
        namesakes = self.by_stem.get(key) or self.by_stem.get(_UPLOAD_PREFIX.sub("", key))
        if not namesakes:
            raise NotFound(f"its image {written} was not found")
        if len(namesakes) > _MANY:
            namesakes = self._by_place.get((Path(written).parent.name, key), namesakes)
        match = self._closest(namesakes, source, written)
        return Match(match.path, (0, *match.closeness))

    def _closest(self, paths: list[Path], source: Path, written: str) -> Match:
        written_parts = folded(written).split("/")
        source_parts = folded(str(source.parent)).split(os.sep)
        split = folder_split(source, self._root, by_name=True) if len(paths) > 1 else None

        def closeness(path: Path) -> tuple[int, ...]:
            *folders, name = folded(str(path)).split(os.sep)
            return (
                self._image_folder is not None and path.is_relative_to(self._image_folder),
                not is_mask(path),
                _shared(folders[::-1], written_parts[-2::-1]),
                folders == source_parts,
                _shared(folders, source_parts) + _shared(folders[::-1], source_parts[::-1]),
                split is not None and folder_split(path, self._root) == split,
                name == written_parts[-1],
                path.name == written.rpartition("/")[2] or path.stem == source.stem,
                _IMAGE_FOLDER.search(folders[-1]) is not None,
            )

        matches = [Match(path, closeness(path)) for path in paths]
        best, *others = sorted(matches, key=lambda match: match.closeness, reverse=True)
        if others and others[0].closeness == best.closeness:
            raise NotFound(f"its image could be {best.path} or {others[0].path}")
        return best


def _shared(first: list[str], second: list[str]) -> int:
    """The length of the common start."""
    count = 0
    for one, other in zip(first, second, strict=False):
        if one != other:
            break
        count += 1
    return count
