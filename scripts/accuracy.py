"""Train with default settings on public data sets, through the CLI, and print a Markdown table of results.

`refine` is measured on the test labels, each moved at random by a tenth of its size.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from bench.processes import cli
from bench.sets import NotFound, Part, add_data_option, find

import relaxdet
from relaxdet import boxes
from relaxdet.data.scenes import write_scenes
from relaxdet.detections import Detections
from relaxdet.errors import RelaxdetError
from relaxdet.results.linking import link
from relaxdet.results.reading import read_results
from relaxdet.results.writers import open_results

SETS = ("raccoon", "BCCD", "chess", "aquarium", "dlib-faces", "voc-car")
COLUMNS = (
    "Set",
    "mAP50",
    "mAP75",
    "mAP50 by stage",
    "mAP70 by stage",
    "Held-out mAP50",
    "Training, wall",
    "Training, CPU",
    "Mean IoU, jittered → refined",
)
JITTER = 0.1


def percent(*values: float) -> str:
    return " → ".join(f"{100 * value:.1f}" for value in values)


def evaluate(folder: Path, *arguments: object) -> dict:
    cli("eval", *arguments, "--json", folder / "scores.json")
    return json.loads((folder / "scores.json").read_text())


def refinement(test: Part, classes: Sequence[str], folder: Path, *arguments: object) -> tuple[float, float]:
    """The mean IoU of jittered labels with the true ones, before and after `refine`."""
    dataset, rng = test.load(), np.random.default_rng(0)
    known = [class_id for class_id, name in enumerate(dataset.classes) if name in classes]
    jittered, refined = folder / "jittered.json", folder / "refined.json"
    truths = []
    with open_results(jittered, "json", dataset.classes, dataset.category_ids) as results:
        for sample in dataset.samples:
            rows = ~sample.ignored & np.isin(sample.class_ids, known)
            truths.append(sample.boxes[rows])
            moved = boxes.clip(boxes.perturb(truths[-1], JITTER, rng), *sample.size)
            # Falling scores say which label a refined box came from.
            scores = 1 / np.arange(1, len(moved) + 1)
            results.add(
                sample.name,
                sample.image_id,
                Detections(moved, scores, sample.class_ids[rows], dataset.classes),
            )
    cli("refine", *arguments, "--detections", jittered, "--out", refined)

    def mean_iou(path: Path) -> float:
        linked = link(read_results(path), dataset.samples, dataset.classes, dataset.category_ids)
        found = np.concatenate([linked.detections(index).best().xyxy for index in range(len(truths))])
        return float(boxes.paired_iou(found, np.concatenate(truths)).mean())

    return mean_iou(jittered), mean_iou(refined)


def measure(name: str, options: argparse.Namespace, folder: Path) -> list[str]:
    is_voc = name == "voc-car"
    train, test = find("VOC2007" if is_voc else name, options.data)
    model = folder / "model"
    if model.exists():
        raise RelaxdetError(
            f"{model} exists, and resuming it would spoil the training time. Use a new --out."
        )
    folder.mkdir(parents=True, exist_ok=True)
    shared = ["--model", model, *(["--threads", options.threads] if options.threads else [])]
    classes, metric = (["--classes", "car"], "voc07") if is_voc else ([], "voc")
    cost = cli("train", *train.arguments, *shared, *classes, *options.settings)

    scoring = [*test.arguments, *shared, *classes, "--metric", metric]
    scores, strict = evaluate(folder, *scoring, "--stages"), evaluate(folder, *scoring, "--iou", 0.75)
    stages, held_out = scores["stages"].values(), relaxdet.load(model).held_out
    last = held_out[list(scores["stages"])[-1]]
    before, after = refinement(test, relaxdet.load(model).classes, folder, *test.arguments, *shared)
    return [
        percent(scores["map"]),
        percent(strict["map"]),
        percent(*(stage["map"] for stage in stages)),
        percent(*(stage["map70"] for stage in stages)),
        percent(fmean(last.values())) if last else "none",
        f"{cost.seconds:.0f} s",
        f"{cost.cpu_seconds:.0f} s",
        f"{before:.3f} → {after:.3f}",
    ]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"some of {', '.join(SETS)}; default: all")
    add_data_option(parser)
    parser.add_argument("--out", type=Path, help="a folder to keep the models in")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--config", help="passed to each training")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="passed to each training"
    )
    options = parser.parse_args()
    if unknown := [name for name in options.sets if name not in SETS]:
        parser.error(f"no set is named {unknown[0]}; choose from {', '.join(SETS)}")
    if not options.data:
        parser.error("name the folder that holds the data sets with --data")
    options.settings = [f"--set={setting}" for setting in options.set]
    options.settings += ["--config", options.config] if options.config else []
    return options


def show(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> int:
    options, status = parse_options(), 0
    show(*COLUMNS)
    show(*["---"] * len(COLUMNS))
    with tempfile.TemporaryDirectory(prefix="relaxdet-accuracy-") as temporary:
        scratch = Path(temporary)
        # Compiling is no part of the training time.
        cli(
            "train",
            "--data",
            write_scenes(scratch / "scenes", {"train": 24}),
            "--model",
            scratch / "warm",
            *options.settings,
        )
        for name in options.sets or SETS:
            try:
                show(name, *measure(name, options, (options.out or scratch) / name))
            except NotFound as reason:
                show(name, f"skipped: {reason}")
            except RelaxdetError as error:
                show(name, "failed")
                print(error, file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
