"""What the writers of all results formats share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

from relaxdet.detections import Detections
from relaxdet.results.files import printable


class Origin(NamedTuple):
    """The image or video frame that some detections come from."""

    file_name: str
    image_id: int | str
    frame: int | None
    time: float | None


class ResultsWriter(ABC):
    """Takes one image at a time and keeps none in memory."""

    def __init__(
        self, stream: BinaryIO, classes: Sequence[str], category_ids: Sequence[int | str], video: bool
    ) -> None:
        self._stream = stream
        self._classes = [printable(name) for name in classes]
        self._category_ids = list(category_ids)
        self._video = video
        self._start()

    def add(
        self,
        file_name: str,
        image_id: int | str,
        detections: Detections,
        frame: int | None = None,
        time: float | None = None,
    ) -> None:
        """Append one image's detections. Their class ids index the writer's classes."""
        if len(detections):
            # Corners are rounded, not sizes, so that no box grows past the image's edge.
            bbox = detections.xyxy.astype(np.float64).round(3)
            bbox[:, 2:] -= bbox[:, :2]
            origin = Origin(printable(file_name), image_id, frame, time)
            self._write(origin, bbox.round(3), detections.scores, detections.class_ids)

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    def _write(self, origin: Origin, bbox: np.ndarray, scores: np.ndarray, class_ids: np.ndarray) -> None:
        """`bbox` is (n, 4) float64 `xywh`. An interruption must leave all of the image or none of it."""

    def finish(self) -> None:  # noqa: B027
        """Make what has been written a valid file."""
