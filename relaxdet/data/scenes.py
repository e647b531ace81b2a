"""Seeded synthetic scenes, so that the demo and the tests need no outside data."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from relaxdet.data.arrays import dataset_from_arrays
from relaxdet.data.dataset import Dataset
from relaxdet.data.export import voc_xml
from relaxdet.data.images import read_image, write_image

CLASSES = ("ball", "house", "tree")
_ASPECTS = {"ball": 1.0, "house": 1.15, "tree": 0.6}
_EMPTY_EVERY = 8


def make_scenes(
    count: int, seed: int = 0, *, size: tuple[int, int] = (256, 192), classes: Sequence[str] = CLASSES
) -> Dataset:
    """Cluttered pictures with up to three objects each. Every eighth is empty.

    Scene i depends on the seed and i alone. `classes` is any part of CLASSES.
    """
    scenes = [_scene(np.random.default_rng([seed, index]), index, size, classes) for index in range(count)]
    images, boxes, labels = zip(*scenes, strict=True)
    return dataset_from_arrays(images, boxes, labels).select(classes, add_missing=True)


def write_scenes(
    folder: Path,
    splits: Mapping[str, int] | None = None,
    seed: int = 0,
    *,
    size: tuple[int, int] = (256, 192),
    classes: Sequence[str] = CLASSES,
) -> Path:
    """Write scenes in the VOC layout, by default 80 for `train` and 24 for `test`, and return the folder."""
    splits = splits or {"train": 80, "test": 24}
    dataset = make_scenes(sum(splits.values()), seed, size=size, classes=classes)
    for name in ("Annotations", "ImageSets/Main"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    stems = [f"scene-{index:04}" for index in range(len(dataset.samples))]
    for stem, sample in zip(stems, dataset.samples, strict=True):
        write_image(folder / "JPEGImages" / f"{stem}.jpg", read_image(sample.image))
        labels = [dataset.classes[class_id] for class_id in sample.class_ids]
        (folder / "Annotations" / f"{stem}.xml").write_bytes(
            voc_xml(f"{stem}.jpg", size, sample.boxes, labels)
        )
    for split, count in splits.items():
        (folder / "ImageSets/Main" / f"{split}.txt").write_text(
            "".join(f"{stem}\n" for stem in stems[:count])
        )
        stems = stems[count:]
    return folder


def _scene(
    rng: np.random.Generator, index: int, size: tuple[int, int], classes: Sequence[str]
) -> tuple[np.ndarray, list[list[int]], list[str]]:
    image = _background(rng, size)
    boxes: list[list[int]] = []
    labels: list[str] = []
    wanted = 0 if index % _EMPTY_EVERY == _EMPTY_EVERY - 1 else rng.integers(1, 4)
    for _ in range(10 * wanted):
        label = classes[(index + len(boxes)) % len(classes)]
        height = int(min(size) * rng.uniform(0.24, 0.5))
        width = int(height * _ASPECTS[label] * rng.uniform(0.9, 1.1))
        left, top = int(rng.integers(size[0] - width)), int(rng.integers(size[1] - height))
        free = all(
            left > x2 or x1 > left + width or top > y2 or y1 > top + height for x1, y1, x2, y2 in boxes
        )
        if free and len(boxes) < wanted:
            _paint(image[top : top + height, left : left + width], label, rng)
            boxes.append([left, top, left + width, top + height])
            labels.append(label)
    lit = cv2.GaussianBlur(image, (0, 0), 0.6) * rng.uniform(0.8, 1.1) + rng.normal(0, 4, image.shape)
    return lit.clip(0, 255).astype(np.uint8), boxes, labels


def _background(rng: np.random.Generator, size: tuple[int, int]) -> np.ndarray:
    image = cv2.resize(rng.integers(90, 190, (4, 5, 3), np.uint8), size, interpolation=cv2.INTER_CUBIC)
    for _ in range(14):
        start = rng.integers(0, size)
        end = start + rng.integers(-min(size) // 4, min(size) // 4, 2)
        colour = rng.integers(60, 220, 3).tolist()
        if rng.random() < 0.5:
            cv2.line(image, start.tolist(), end.tolist(), colour, int(rng.integers(1, 4)), cv2.LINE_AA)
        else:
            cv2.rectangle(image, start.tolist(), end.tolist(), colour, -1)
    return image


def _paint(patch: np.ndarray, label: str, rng: np.random.Generator) -> None:
    """Draw an object that touches all four sides of the patch."""
    extent = np.array(patch.shape[1::-1]) - 1

    def fill(points: object, colour: tuple[int, int, int]) -> None:
        shade = (colour + rng.integers(-25, 26, 3)).clip(0, 255).tolist()
        cv2.fillPoly(patch, [np.rint(np.array(points) * extent).astype(np.int32)], shade, cv2.LINE_AA)

    def block(left: float, top: float, right: float, bottom: float) -> list[tuple[float, float]]:
        return [(left, top), (right, top), (right, bottom), (left, bottom)]

    if label == "ball":
        angles = np.linspace(0, 2 * np.pi, 48)
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        for radius, colour in ((0.5, (170, 60, 25)), (0.34, (235, 235, 235)), (0.17, (170, 60, 25))):
            fill(0.5 + radius * circle, colour)
    elif label == "house":
        fill(block(0.08, 0.42, 0.92, 1), (190, 225, 240))
        fill([(0, 0.42), (0.5, 0), (1, 0.42)], (35, 40, 170))
        fill(block(0.4, 0.62, 0.6, 1), (30, 45, 70))
    else:
        fill(block(0.38, 0.75, 0.62, 1), (25, 50, 85))
        fill([(0, 0.78), (0.5, 0.2), (1, 0.78)], (35, 105, 25))
        fill([(0.15, 0.42), (0.5, 0), (0.85, 0.42)], (35, 105, 25))
