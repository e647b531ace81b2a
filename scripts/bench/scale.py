"""Rows that grow a synthetic job tenfold, and that time the commands around training."""

import colorsys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from harness import Harness, Line
from processes import cli
from sets import NAMES, NotFound, Part

from relaxdet.boxes import perturb
from relaxdet.data.dataset import Dataset
from relaxdet.data.export import voc_xml
from relaxdet.data.images import write_image
from relaxdet.data.scenes import write_scenes
from relaxdet.detections import Detections
from relaxdet.results.writers import open_results

CELL, COLUMNS, ROWS = 64, 6, 5


def write_polygons(folder: Path, images: int, classes: int, objects: int) -> Part:
    """Scenes with any number of classes, each a colour and a number of corners, and up to 30 objects."""
    rng = np.random.default_rng(0)
    size = COLUMNS * CELL, ROWS * CELL
    for index in range(images):
        image = cv2.resize(rng.integers(60, 190, (20, 24, 3), np.uint8), size)
        boxes, labels = [], []
        for place, cell in enumerate(rng.permutation(COLUMNS * ROWS)[:objects]):
            class_id = (index * objects + place) % classes
            angles = np.linspace(0, 2 * np.pi, 3 + class_id % 4, endpoint=False) + rng.uniform(0, 0.4)
            centre = (np.array(divmod(cell, ROWS)) + 0.5) * CELL + rng.uniform(-4, 4, 2)
            corners = (
                centre + rng.uniform(18, 27) * np.column_stack([np.cos(angles), np.sin(angles)])
            ).astype(np.int32)
            cv2.fillPoly(image, [corners], colorsys.hsv_to_rgb(class_id / classes, 0.9, 240))
            boxes.append([*corners.min(axis=0), *corners.max(axis=0) + 1])
            labels.append(f"shape{class_id}")
        write_image(folder / f"{index}.jpg", image)
        (folder / f"{index}.xml").write_bytes(voc_xml(f"{index}.jpg", size, np.array(boxes), labels))
    return Part(folder)


def scaling(bench: Harness) -> Iterator[Line]:
    """Training at ten times the images, the classes and the boxes an image."""
    usual = {"images": bench.options.scenes, "classes": 2, "objects": 3}
    base = bench.train(write_polygons(bench.new_folder(), **usual))[1]
    for what, count in usual.items():
        cost = bench.train(write_polygons(bench.new_folder(), **usual | {what: 10 * count}))[1]
        yield Line(
            f"train, {10 * count} {what} against {count}" + (" an image" if what == "objects" else ""),
            f"{cost.seconds:.1f} s, {cost.peak_mb:,.0f} MB",
            f"{base.seconds:.1f} s, {base.peak_mb:,.0f} MB",
            f"time {cost.seconds / base.seconds:.1f}×, memory {cost.peak_mb / base.peak_mb:.1f}×",
            "≤ 10×",
        )


def memory(bench: Harness) -> Iterator[Line]:
    """The peak memory of `detect` on short and long jobs. Small pictures and `fast` keep them quick."""
    scenes = write_scenes(bench.new_folder(), {"train": 24}, size=(160, 120))
    photos = [sample.image for sample in Part(scenes).load().samples]
    arguments = ["detect", "--model", bench.train(Part(scenes), "--config", "fast")[0], "--min-score", 0]
    bench.start_up(arguments, photos[0])
    images, minutes = bench.options.many_images, bench.options.minutes
    for work, make, length in (
        (f"{images:,} images", partial(bench.copies, photos), images),
        (f"{minutes:g} minutes of video", partial(bench.video, photos, width=160), int(1800 * minutes)),
    ):
        short, long = (bench.command(arguments, make(count), 2).peak_mb for count in (100, length))
        yield Line(
            f"detect, peak memory, {work}",
            f"{long:,.0f} MB",
            f"100 pictures {short:,.0f} MB",
            f"{long / short:.2f}×",
            "flat",
        )


def write_guesses(dataset: Dataset, path: Path) -> int:
    """100 detections scattered around the objects of each image that has some. Returns how many in all."""
    rng = np.random.default_rng(0)
    samples = [sample for sample in dataset.samples if len(sample.boxes)]
    with open_results(path, "json", dataset.classes, dataset.category_ids) as results:
        for sample in samples:
            rows = rng.integers(len(sample.boxes), size=100)
            guesses = perturb(sample.boxes[rows], 0.2, rng), rng.random(100), sample.class_ids[rows]
            results.add(sample.name, sample.image_id, Detections(*guesses, dataset.classes))
    return 100 * len(samples)


def tools(bench: Harness) -> Iterator[Line]:
    """The readers, `check` and `eval`, on synthetic scenes and the test part of each set at hand."""
    parts = {"synthetic": write_polygons(bench.new_folder(), 10 * bench.options.scenes, 20, 30)}
    for name in NAMES:
        with suppress(NotFound):
            parts[name] = bench.parts(name)[1]
    for name, part in parts.items():
        start = time.perf_counter()
        dataset = part.load()
        reading = time.perf_counter() - start
        guesses = bench.new_folder() / "guesses.json"
        count = write_guesses(dataset, guesses)
        checking = cli("check", *part.arguments).seconds
        scoring = cli("eval", *part.arguments, "--detections", guesses, "--threads", 1).seconds
        yield Line(
            f"{name}, {len(dataset.samples):,} images, {count:,} detections",
            f"reader {reading:.2f} s, check {checking:.2f} s, eval {scoring:.2f} s",
        )
