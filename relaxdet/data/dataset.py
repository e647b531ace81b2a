"""The one type that every annotation format is read into."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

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

    @property
    def ignored(self) -> np.ndarray:
        """Boxes that are neither positives nor negatives."""
        return self.difficult | self.crowd


@dataclass(frozen=True, eq=False)
class Dataset:
    samples: tuple[Sample, ...]
    classes: tuple[str, ...]
    category_ids: tuple[int | str, ...]
    """The `category_id` of each class in results."""
    split: str | None = None
