"""Reproduce "Recursive Coarse-to-Fine Localization for Fast Object Detection" on INRIA Person.

Trains the paper's classifiers and our own recipe, then writes report.md and det.png. Models are kept in the
output folder, so a second run only evaluates.
"""

import argparse
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from matplotlib.figure import Figure

from relaxdet.boxes import suppress
from relaxdet.data.dataset import Dataset, Sample
from relaxdet.data.images import read_image
from relaxdet.data.loading import load_dataset
from relaxdet.detectors.coarse_to_fine.detector import CoarseToFineDetector
from relaxdet.errors import RelaxdetError
from relaxdet.evaluation.curves import det_curve, miss_rate_at
from relaxdet.evaluation.metrics import score
from relaxdet.features.scene import Scene
from relaxdet.pipeline.config import chosen, resolve
from relaxdet.pipeline.model import load_model
from relaxdet.pipeline.parallel import Workers
from relaxdet.pipeline.training import train_stages

PAPER, OURS = "inria-coarse-to-fine-paper", "inria-coarse-to-fine"
PAPER_MISS_RATES = {"HOG": 10.30, "PCA-HOG-200": 8.53, "PCA-HOG-100": 11.99}
PAPER_SCANS = {1: "0.515 at 1×", 2: "0.528 at 14.7×", 3: "0.402 at 24.3×"}
OVERLAP = 0.4


@dataclass(frozen=True)
class ScanResult:
    """Counts and milliseconds are means for an image."""

    ap: float
    miss_rate: float
    finest_windows: float
    all_windows: float
    wall_ms: float
    cpu_ms: float


def train(
    data: Dataset, folder: Path, preset: str, changes: dict[str, Any], workers: Workers
) -> CoarseToFineDetector:
    print(f"Training {folder.name}", file=sys.stderr)
    train_stages(
        data, folder, resolve(chosen(preset, {"coarse_to_fine": changes}, {})), workers, ["detector"]
    )
    detector = load_model(folder).chain.parts.coarse_to_fine
    assert detector
    return detector


def with_levels(detector: CoarseToFineDetector, count: int) -> CoarseToFineDetector:
    """Each level is trained apart from the others, so the first few make a detector too."""
    templates = tuple(replace(template, levels=template.levels[:count]) for template in detector.templates)
    return replace(detector, templates=templates)


def window_scores(detectors: Sequence[CoarseToFineDetector], sample: Sample) -> list[np.ndarray]:
    """For each dense detector: every window of an empty image, or else each person and their mirror image."""
    scene = Scene(read_image(sample.image))
    if not len(sample.boxes):
        return [detector.scan(scene, 0)[0].scores for detector in detectors]
    mirrored = sample.boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [scene.width, 0, scene.width, 0]
    views = [(scene, sample.boxes), (Scene(cv2.flip(scene.image, 1)), mirrored)]
    return [
        np.concatenate([detector.score(*view, sample.class_ids) for view in views]) for detector in detectors
    ]


def per_window(
    detectors: dict[str, CoarseToFineDetector], test: Dataset, plot: Path, workers: Workers
) -> list[str]:
    scores = list(workers.map(partial(window_scores, list(detectors.values())), test.samples, "Windows"))
    empty = [not len(sample.boxes) for sample in test.samples]
    figure = Figure(figsize=(6, 4.5), layout="constrained")
    axes, rows = figure.subplots(), []
    for name, by_image in zip(detectors, zip(*scores, strict=True), strict=True):
        positives, negatives = (
            np.concatenate(
                [part for part, is_empty in zip(by_image, empty, strict=True) if is_empty == wanted]
            )
            for wanted in (False, True)
        )
        (line,) = axes.loglog(*det_curve(positives, negatives), label=name, drawstyle="steps-post")
        paper = PAPER_MISS_RATES.get(name)
        if paper:
            axes.plot(1e-4, paper / 100, "o", color=line.get_color())
        rows.append([name, f"{miss_rate_at(positives, negatives):.2%}", f"{paper:.2f}%" if paper else ""])
    axes.set(xlim=(1e-6, 1e-1), ylim=(0.01, 0.5), xlabel="false positives a window", ylabel="miss rate")
    axes.legend(title="Dots are the paper's figures")
    axes.grid(which="both", alpha=0.3)
    figure.savefig(plot, dpi=120)
    return [
        f"{len(positives):,} positive and {len(negatives):,} negative windows; see {plot.name}.",
        "",
        *table(["Features", "Miss rate at 10⁻⁴", "Paper"], rows),
    ]


def measure_scan(detector: CoarseToFineDetector, people: Dataset, images: Sequence[np.ndarray]) -> ScanResult:
    """Times cover features, scanning and suppression on one thread, without decoding."""
    detector.find(Scene(images[0]))  # Loads the kernels.
    found, counts, wall, cpu = [], [], 0.0, 0.0
    for image in images:
        scene, wall_start, cpu_start = Scene(image), time.perf_counter(), time.process_time()
        raw = detector.find(scene)
        found.append(raw[suppress(raw.xyxy, raw.scores, OVERLAP)])
        wall, cpu = wall + time.perf_counter() - wall_start, cpu + time.process_time() - cpu_start
        counts.append([level.windows_scored for level in detector.scan(scene, 0)])
    windows = np.mean(counts, axis=0)
    accuracy = score(people, found, "voc").map, score(people, found, "miss-rate").miss_rate
    return ScanResult(*accuracy, windows[0], windows.sum(), 1e3 * wall / len(images), 1e3 * cpu / len(images))


def per_image(detectors: dict[str, CoarseToFineDetector], people: Dataset, beside_paper: bool) -> list[str]:
    """Each scan against the first, which is the dense one."""
    images = [read_image(sample.image) for sample in people.samples]
    results = [measure_scan(detector, people, images) for detector in detectors.values()]
    dense = results[0]
    rows = [
        [
            name,
            f"{result.ap:.3f}",
            f"{result.miss_rate:.1%}",
            f"{result.finest_windows:,.0f} ({dense.finest_windows / result.finest_windows:.1f}×)",
            f"{result.all_windows:,.0f}",
            f"{result.wall_ms:.1f} ({dense.wall_ms / result.wall_ms:.1f}×)",
            f"{result.cpu_ms:.1f} ({dense.cpu_ms / result.cpu_ms:.1f}×)",
            *[PAPER_SCANS[len(detector.templates[0].levels)]] * beside_paper,
        ]
        for (name, detector), result in zip(detectors.items(), results, strict=True)
    ]
    header = ["Scan", "AP", "Miss rate", "Full-resolution windows", "All windows", "Wall ms", "CPU ms"]
    return table(header + ["Paper"] * beside_paper, rows)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    return [f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]]


def reproduce(data: Path, out: Path, threads: int | None) -> str:
    training, test = load_dataset(data, purpose="train"), load_dataset(data, purpose="eval")
    people = replace(test, samples=tuple(sample for sample in test.samples if len(sample.boxes)))
    if (
        len(test.classes) != 1
        or training.split == test.split
        or len(people.samples) in (0, len(test.samples))
    ):
        raise RelaxdetError(f"{data} is not INRIA Person: it needs Train and Test, each with pos and neg.")
    with Workers(threads, progress=sys.stderr.isatty()) as workers:
        hog = train(training, out / "hog", PAPER, {"levels": 1, "components": [0]}, workers)
        pca_100 = train(training, out / "pca-hog-100", PAPER, {"levels": 1, "components": [100]}, workers)
        three = train(training, out / "three-levels", PAPER, {}, workers)
        ours = train(training, out / "ours", OURS, {}, workers)
        pca_200, our_dense = with_levels(three, 1), with_levels(ours, 1)
        dense = {"HOG": hog, "PCA-HOG-200": pca_200, "PCA-HOG-100": pca_100, "Ours": our_dense}
        scans = {
            "Dense HOG": hog,
            "Dense PCA-HOG-200": pca_200,
            **{f"2 levels, δ = {delta}": replace(with_levels(three, 2), delta=delta) for delta in (1, 2, 3)},
            **{f"3 levels, δ = {delta}": replace(three, delta=delta) for delta in (1, 2)},
        }
        sections = {
            "Per window": per_window(dense, test, out / "det.png", workers),
            f"Per image, on the {len(people.samples)} test images with people": per_image(
                scans, people, True
            ),
            "Our recipe": per_image({"Dense": our_dense, "2 levels": ours}, people, False),
        }
    report = "\n".join("\n".join([f"## {title}", "", *lines, ""]) for title, lines in sections.items())
    (out / "report.md").write_text(report, encoding="utf-8")
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the INRIAPerson folder")
    parser.add_argument("--out", type=Path, default=Path("build/inria"))
    parser.add_argument("--threads", type=int, help="for training; scans are always timed on one")
    arguments = parser.parse_args()
    try:
        print(reproduce(arguments.data, arguments.out, arguments.threads))
    except RelaxdetError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
