"""The one type that every annotation format is read into."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from relaxdet.errors import UsageError

ImageRef = Path | np.ndarray
"""Whatever `relaxdet.data.images.read_image` takes. It can be pickled."""


@dataclass(frozen=True, eq=False)
class Sample:
    """One labelled image. With no boxes it is a negative."""

    image: ImageRef
    name: str
    """Unique in its data set: the `file_name` of results."""
    size: tuple[int, int]
    """Width and height as a viewer shows the image."""
    boxes: np.ndarray
    """(n, 4) float32 `xyxy`."""
    class_ids: np.ndarray
    """(n,) int64 indices into `Dataset.classes`."""
    difficult: np.ndarray
    """(n,) bool."""
    crowd: np.ndarray
    """(n,) bool."""
    image_id: int | str
    areas: np.ndarray | None = None
    """(n,) the objects' own areas where the format states them, as COCO does."""

    @property
    def ignored(self) -> np.ndarray:
        """Boxes that are neither positives nor negatives."""
        return self.difficult | self.crowd

    def keep(self, rows: np.ndarray) -> "Sample":
        """The same image with only these boxes."""
        return replace(
            self,
            boxes=self.boxes[rows],
            class_ids=self.class_ids[rows],
            difficult=self.difficult[rows],
            crowd=self.crowd[rows],
            areas=None if self.areas is None else self.areas[rows],
        )


SKIPPED_BOX = "box skipped"
SKIPPED_IMAGE = "image skipped"
REPAIRED = "box repaired"
DOUBTFUL = "doubtful label"
_PLURALS = {
    SKIPPED_IMAGE: "images skipped",
    SKIPPED_BOX: "boxes skipped",
    DOUBTFUL: "doubtful labels",
    REPAIRED: "boxes repaired",
}
_NAMED_IN_NOTES = 3


@dataclass(frozen=True)
class Flaw:
    """Something wrong in the labels, and what was done about it."""

    file: str
    kind: str
    """SKIPPED_BOX, SKIPPED_IMAGE, REPAIRED or DOUBTFUL."""
    cause: str

    def __str__(self) -> str:
        return f"{self.file}: {self.kind}: {self.cause}"


@dataclass(frozen=True, eq=False)
class Dataset:
    samples: tuple[Sample, ...]
    classes: tuple[str, ...]
    category_ids: tuple[int | str, ...]
    """The `category_id` of each class in results."""
    split: str | None = None
    format: str = "arrays"
    flaws: tuple[Flaw, ...] = ()
    unlabelled: tuple[Path, ...] = ()
    """Images that no label mentions. They are skipped, not taken as negatives."""
    remarks: tuple[str, ...] = ()
    """Choices made in reading the set as a whole."""
    splits: tuple[str, ...] = ()
    """Every split that the data offers."""

    def select(self, names: Sequence[str], *, add_missing: bool = False) -> "Dataset":
        """These classes in this order, with every image kept.

        An unknown name is an error, unless `add_missing` makes it a class without boxes.
        """
        names = tuple(dict.fromkeys(names))
        category_ids = dict(zip(self.classes, self.category_ids, strict=True))
        for name in (name for name in names if name not in self.classes):
            if not add_missing:
                nearest = "".join(f" (did you mean {n!r}?)" for n in get_close_matches(name, self.classes, 1))
                known = ", ".join(self.classes) or "none"
                raise UsageError(f"the data has no class {name!r}{nearest}; its classes are {known}")
            category_ids[name] = 1 + max((n for n in category_ids.values() if isinstance(n, int)), default=0)
        new_ids = np.array([names.index(name) if name in names else -1 for name in self.classes], np.int64)
        renumbered = (replace(sample, class_ids=new_ids[sample.class_ids]) for sample in self.samples)
        return replace(
            self,
            samples=tuple(sample.keep(sample.class_ids >= 0) for sample in renumbered),
            classes=names,
            category_ids=tuple(category_ids[name] for name in names),
        )

    def summary(self) -> str:
        empty = sum(len(sample.boxes) == 0 for sample in self.samples)
        return (
            f"{self.format}{f', split {self.split}' if self.split else ''}: "
            f"{counted(len(self.samples), 'image', 'images')}{f' ({empty} empty)' if empty else ''}, "
            f"{counted(sum(len(sample.boxes) for sample in self.samples), 'box', 'boxes')}, "
            f"{counted(len(self.classes), 'class', 'classes')}"
        )

    def notes(self) -> list[str]:
        """Lines that tell a user what was read and what was left out."""
        lines = [self.summary(), *self.remarks]
        if self.unlabelled:
            images = counted(len(self.unlabelled), "unlabelled image", "unlabelled images")
            lines.append(f"{images} skipped, such as {self.unlabelled[0]}")
        counts = Counter(flaw.kind for flaw in self.flaws)
        for kind, plural in _PLURALS.items():
            if counts[kind]:
                lines.append(counted(counts[kind], kind, plural) + ":")
                named = [flaw for flaw in self.flaws if flaw.kind == kind][:_NAMED_IN_NOTES]
                lines += [f"  {flaw.file}: {flaw.cause}" for flaw in named]
            if counts[kind] > _NAMED_IN_NOTES:
                lines.append(f"  and {counts[kind] - _NAMED_IN_NOTES} more, which `relaxdet check` lists")
        return lines


def counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"
