"""How many objects of each class an image or a frame holds."""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from relaxdet.detections import Detections
from relaxdet.results.cells import csv_bytes, escape


class CountsWriter:
    def __init__(self, stream: BinaryIO, classes: Sequence[str], video: bool) -> None:
        self._stream, self._class_count, self._video = stream, len(classes), video
        own = ["path", "status", "frame", "time"] if video else ["path", "status"]
        names = [f"{name} (count)" if name in own else escape(name) for name in classes]
        stream.write(csv_bytes([own + names]))

    def add(
        self, path: str, detections: Detections | None, frame: int | None = None, time: float | None = None
    ) -> None:
        """One row. With no `detections` the file was unreadable, and its counts are blank, not zero."""
        if detections is None:
            status, counts = "unreadable", [None] * self._class_count
        else:
            status, counts = "ok", np.bincount(detections.class_ids, minlength=self._class_count).tolist()
        moment = [frame, time] if self._video else []
        self._stream.write(csv_bytes([[escape(path), status, *moment, *counts]]))
