"""A data set from images and boxes that are already in memory."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from relaxdet.data.cleaning import Labelled, build_dataset
from relaxdet.data.dataset import Dataset, ImageRef
from relaxdet.data.formats.entries import DEFAULT_CLASS, Entry, Mark
from relaxdet.data.headers import Header, read_header
from relaxdet.data.images import as_bgr
from relaxdet.errors import UsageError


def dataset_from_arrays(
    images: Sequence[Any],
    boxes: Sequence[Any],
    labels: Sequence[Sequence[Any]] | None = None,
    *,
    order: str = "bgr",
) -> Dataset:
    """For each image (an array, a path or a PIL image), its (n, 4) `xyxy` boxes and their n class names.

    Without `labels` there is one class, "object". An image with no boxes is a negative.
    """
    if len(boxes) != len(images) or (labels is not None and len(labels) != len(images)):
        raise UsageError(f"give one list of boxes and one of labels for each of the {len(images)} images")
    labelled = []
    for index, image in enumerate(images):
        ref: ImageRef = Path(image) if isinstance(image, str | PathLike) else as_bgr(image, order)
        header = read_header(ref) if isinstance(ref, Path) else Header((ref.shape[1], ref.shape[0]))
        name = ref.as_posix() if isinstance(ref, Path) else f"image-{index}"
        marks = _marks(name, boxes[index], None if labels is None else labels[index])
        labelled.append(Labelled(Entry(Path(name), name, marks), ref, header, name))
    return build_dataset(labelled)


def _marks(name: str, boxes: Any, labels: Sequence[Any] | None) -> list[Mark]:
    try:
        corners = np.asarray(boxes, np.float64)
    except (TypeError, ValueError):
        raise UsageError(f"{name}: boxes must be rows of four numbers (x1, y1, x2, y2)") from None
    if corners.size and (corners.ndim > 2 or corners.shape[-1:] != (4,)):
        raise UsageError(f"{name}: boxes must have the shape (n, 4), not {corners.shape}")
    rows = corners.reshape(-1, 4).tolist()
    if labels is None or isinstance(labels, str):
        labels = [labels or DEFAULT_CLASS] * len(rows)
    if len(labels) != len(rows):
        raise UsageError(f"{name}: {len(rows)} boxes but {len(labels)} labels")
    return [Mark(str(label), tuple(row)) for label, row in zip(labels, rows, strict=True)]
