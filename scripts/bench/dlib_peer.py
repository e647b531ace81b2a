"""dlib's HOG detector, trained and scored on a data set."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from relaxdet import boxes
from relaxdet.data.dataset import Dataset
from relaxdet.detections import Detections
from relaxdet.evaluation.metrics import score

DEFAULT_WINDOW_AREA = 80 * 80
BORDER = 6


@dataclass(frozen=True)
class Dlib:
    peer: Callable[..., dict]
    folder: Path
    classes: tuple[str, ...]
    training_cpu_seconds: float

    def detect(self, images: list[Path]) -> dict:
        return self.peer("dlib_detect", images=images, folder=self.folder, class_count=len(self.classes))

    def map(self, dataset: Dataset) -> float:
        found = self.detect([sample.image for sample in dataset.samples])["detections"]
        tables = (np.reshape(rows, (-1, 6)) for rows in found)
        ranked = (
            Detections(boxes.as_boxes(rows[:, :4]), rows[:, 4], rows[:, 5].astype(int)) for rows in tables
        )
        return score(dataset.select(self.classes), ranked).map


def train_dlib(peer: Callable[..., dict], dataset: Dataset, folder: Path) -> Dlib:
    """Train into `folder`, unless it holds a finished training."""
    record = folder / "training.json"
    if not record.exists():
        folder.mkdir(parents=True, exist_ok=True)
        classes = [trainable(dataset, class_id) for class_id in range(len(dataset.classes))]
        images = [sample.image for sample in dataset.samples]
        record.write_text(json.dumps(peer("dlib_train", images=images, classes=classes, folder=folder)))
    return Dlib(peer, folder, dataset.classes, json.loads(record.read_text())["cpu_seconds"])


def trainable(dataset: Dataset, class_id: int) -> dict:
    """One class's labels as dlib can take them: it refuses a whole set over one box that it cannot hit.

    The window shrinks to suit small objects. Boxes take the median aspect and at least the window's area,
    small ones move off the image's border, and of two that nearly coincide one is left out.
    """
    boxes_by_image = [sample.boxes[sample.class_ids == class_id] for sample in dataset.samples]
    widths, heights = boxes.sizes(np.concatenate(boxes_by_image)).T
    stretch = np.median(widths / heights) ** np.array([0.5, -0.5])
    window_area = int(min(DEFAULT_WINDOW_AREA, np.percentile(widths * heights, 10)))
    fitted = []
    for each, sample in zip(boxes_by_image, dataset.samples, strict=True):
        sides = np.sqrt(np.maximum(boxes.areas(each), window_area))
        sizes, centres = sides[:, None] * stretch, boxes.centres(each)
        inside = centres.clip(sizes / 2 + BORDER, np.subtract(sample.size, sizes / 2 + BORDER))
        reshaped = boxes.from_centres(
            np.where(sides[:, None] ** 2 < DEFAULT_WINDOW_AREA, inside, centres), sizes
        )
        fitted.append(reshaped[boxes.suppress(reshaped, sides, 0.4)].round().astype(int).tolist())
    return {"window_area": window_area, "boxes": fitted}
