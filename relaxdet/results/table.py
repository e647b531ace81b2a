"""The one form that every results file is read into."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

Id = int | float | str
Key = TypeVar("Key", bound=Hashable)


class Misread(ValueError):
    """What is wrong with a results file, without its name."""


class ImageName(NamedTuple):
    file_name: str | None
    image_id: Id | None
    frame: int | None


class ClassName(NamedTuple):
    label: str | None
    category_id: Id | None


@dataclass(frozen=True, eq=False)
class Table:
    """n entries in the file's order, with images and classes as the file names them."""

    path: Path
    xyxy: np.ndarray
    """(n, 4) float64."""
    scores: np.ndarray | None
    images: list[ImageName]
    image_rows: np.ndarray
    """(n,) indices into `images`."""
    classes: list[ClassName]
    class_rows: np.ndarray
    """(n,) indices into `classes`."""

    @property
    def labels(self) -> tuple[str, ...]:
        """The class names that the file gives."""
        return tuple(dict.fromkeys(label for label, _ in self.classes if label is not None))

    @classmethod
    def from_entries(
        cls,
        path: Path,
        xyxy: np.ndarray,
        scores: np.ndarray | None,
        images: Iterable[tuple],
        classes: Iterable[tuple],
    ) -> "Table":
        """`images` and `classes` hold the fields of an `ImageName` and a `ClassName` for each entry."""
        image_names, image_rows = distinct(images)
        class_names, class_rows = distinct(classes)
        return cls(
            path,
            xyxy,
            scores,
            [ImageName(*name) for name in image_names],
            image_rows,
            [ClassName(*name) for name in class_names],
            class_rows,
        )


def distinct(keys: Iterable[Key]) -> tuple[list[Key], np.ndarray]:
    """The different keys, and the place of each key among them."""
    places: dict[Key, int] = {}
    rows = np.fromiter((places.setdefault(key, len(places)) for key in keys), np.int64)
    return list(places), rows


def corners(bbox: np.ndarray) -> np.ndarray:
    """`xyxy` from (n, 4) `xywh`."""
    return np.hstack([bbox[:, :2], bbox[:, :2] + bbox[:, 2:]])
