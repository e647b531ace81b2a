"""Pictures of the worst mistakes."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from relaxdet.data.dataset import Dataset, Sample
from relaxdet.data.images import read_image
from relaxdet.detections import Detections
from relaxdet.errors import RelaxdetError
from relaxdet.evaluation.mistakes import NONE

_MOST_A_KIND = 6
_SIDE = 320
_CONTEXT = 1.8
_LEAST_WINDOW = 48


@dataclass(frozen=True)
class Picture:
    name: str
    detected: str | None
    labelled: str | None
    window: list[int]
    """The part of the image that is shown, as `xywh`."""
    source: str | None
    """A data URL, or None if the image cannot be read."""
    boxes: list[tuple[str, list[float]]]
    """The style and `xyxy` of each box, in drawing order."""


def worst_pictures(mistakes: np.ndarray, dataset: Dataset, decided: Sequence[Detections]) -> list[Picture]:
    """The first mistakes of a sorted list, from different images as far as there are enough."""
    repeats_image = np.ones(len(mistakes), bool)
    repeats_image[np.unique(mistakes["image"], return_index=True)[1]] = False
    chosen = mistakes[np.sort(np.argsort(repeats_image, kind="stable")[:_MOST_A_KIND])]
    return [_picture(one, dataset.samples[one["image"]], decided[one["image"]]) for one in chosen]


def _picture(mistake: np.void, sample: Sample, found: Detections) -> Picture:
    detected = labelled = None
    subjects = []
    if (row := mistake["label"]) != NONE:
        labelled = found.classes[sample.class_ids[row]]
        subjects.append(("labelled", sample.boxes[row].tolist()))
    if (row := mistake["detection"]) != NONE:
        detected = f"{found.classes[found.class_ids[row]]} {found.scores[row]:.2f}"
        if labelled is not None:
            labelled += f", IoU {mistake['overlap']:.2f}"
        subjects.append(("detected", found.xyxy[row].tolist()))
    left, top, width, height = window = _window(np.array([box for _, box in subjects]), sample.size)
    inside = ((sample.boxes[:, 2:] > (left, top)) & (sample.boxes[:, :2] < (left + width, top + height))).all(
        1
    )
    others = [("other", box) for box in sample.boxes[inside].tolist()]
    return Picture(sample.name, detected, labelled, window, _data_url(sample, window), others + subjects)


def _window(subjects: np.ndarray, image_size: tuple[int, int]) -> list[int]:
    """A square around the boxes, moved and cut to fit the image."""
    low, high = subjects[:, :2].min(axis=0), subjects[:, 2:].max(axis=0)
    size = np.minimum(max((high - low).max() * _CONTEXT, _LEAST_WINDOW), image_size).astype(int)
    corner = np.clip((low + high - size) / 2, 0, image_size - size).astype(int)
    return [*corner.tolist(), *size.tolist()]


def _data_url(sample: Sample, window: list[int]) -> str | None:
    left, top, width, height = window
    try:
        crop = read_image(sample.image)[top : top + height, left : left + width]
    except RelaxdetError:
        return None
    if (shrink := _SIDE / max(width, height)) < 1:
        size = max(round(width * shrink), 1), max(round(height * shrink), 1)
        crop = cv2.resize(crop, size, interpolation=cv2.INTER_AREA)
    jpeg = cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.tobytes()).decode()
