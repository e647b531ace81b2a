"""A look at labelled data before any training: counts, box sizes, flaws and copies across splits."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from relaxdet.boxes import areas
from relaxdet.data.dataset import SKIPPED_IMAGE, Dataset, Flaw, Sample, counted
from relaxdet.data.drawing import draw_labels
from relaxdet.data.duplicates import group_related, signature
from relaxdet.data.images import read_image
from relaxdet.data.loading import AnyPath, load_dataset
from relaxdet.data.splits import NoSuchSplit
from relaxdet.errors import RelaxdetError

OrderedMap = Callable[[Callable[[Any], Any], Iterable[Any], str], Iterator[Any]]
_FEW_BOXES = 5
_SMALL_SIDE = 16
_NAMES_SHOWN = 3


@dataclass(frozen=True)
class CheckResult:
    datasets: tuple[Dataset, ...]
    """One for each split."""
    flaws: tuple[Flaw, ...]
    shared: tuple[dict[str, list[str]], ...]
    """For each group of near-duplicates that spans splits, its images' names by split."""

    @property
    def unreadable(self) -> int:
        """The number of images that cannot be used."""
        return sum(flaw.kind == SKIPPED_IMAGE for flaw in self.flaws)

    def lines(self) -> list[str]:
        lines = [line for dataset in self.datasets for line in (*_describe(dataset), "")]
        lines += _similar_names({name for dataset in self.datasets for name in dataset.classes})
        lines.append(f"Flaws: {len(self.flaws) or 'none'}")
        by_file = defaultdict(list)
        for flaw in self.flaws:
            by_file[flaw.file].append(f"    {flaw.kind}: {flaw.cause}")
        lines += [line for file in sorted(by_file) for line in (f"  {file}", *by_file[file])]
        if len(self.datasets) > 1:
            groups = counted(len(self.shared), "group", "groups") + ", which flatter held-out scores"
            lines += ["", f"Near-duplicate images across splits: {groups if self.shared else 'none'}"]
            for group in self.shared:
                lines.append("  " + "; ".join(f"{split}: {_some(names)}" for split, names in group.items()))
        return lines


def check_data(
    path: AnyPath,
    *,
    split: str | None = None,
    images: AnyPath | None = None,
    negatives: AnyPath | None = None,
    draw: Callable[[str, np.ndarray], object] | None = None,
    map_images: OrderedMap = lambda function, items, title: map(function, items),
) -> CheckResult:
    """Read every split, or the one named, and decode every image.

    `draw` is given each image's name, below its split's, and a picture of its labels.
    """
    datasets, flaws = _load_splits(path, split, images, negatives)
    jobs = [(dataset, sample) for dataset in datasets for sample in dataset.samples]

    def look(job: tuple[Dataset, Sample]) -> np.ndarray | Flaw:
        dataset, sample = job
        try:
            image = read_image(sample.image)
        except RelaxdetError as error:
            return Flaw(str(sample.image), SKIPPED_IMAGE, str(error).removeprefix(f"{sample.image}: "))
        if draw is not None:
            name = f"{dataset.split}/{sample.name}" if dataset.split else sample.name
            draw(name, draw_labels(image, sample, dataset.classes))
        return signature(image)

    seen = list(zip(jobs, map_images(look, jobs, "Checking images"), strict=True))
    flaws += [result for _, result in seen if isinstance(result, Flaw)]
    readable = [(job, result) for job, result in seen if not isinstance(result, Flaw)]
    groups: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    if len(datasets) > 1:
        ids = group_related([result for _, result in readable], [sample.name for (_, sample), _ in readable])
        for ((dataset, sample), _), group in zip(readable, ids, strict=True):
            groups[group][dataset.split or "no split"].append(sample.name)
    shared = tuple(dict(group) for group in groups.values() if len(group) > 1)
    return CheckResult(tuple(datasets), tuple(dict.fromkeys(flaws)), shared)


def _load_splits(
    path: AnyPath, split: str | None, images: AnyPath | None, negatives: AnyPath | None
) -> tuple[list[Dataset], list[Flaw]]:
    try:
        first = load_dataset(path, split=split, images=images, negatives=negatives)
    except NoSuchSplit as error:
        if split is not None:
            raise
        first = load_dataset(path, split=error.offered[0], images=images, negatives=negatives)
    # trainval holds train and val, so they would all look like copies of it.
    covered = {first.split, *(("train", "val") if first.split == "trainval" else ())}
    datasets, flaws = [first], []
    for name in () if split else (name for name in first.splits if name not in covered):
        try:
            datasets.append(load_dataset(path, split=name, images=images))
        except RelaxdetError as error:
            flaws.append(Flaw(f"split {name}", SKIPPED_IMAGE, str(error)))
    return datasets, flaws + [flaw for dataset in datasets for flaw in dataset.flaws]


def _describe(dataset: Dataset) -> list[str]:
    samples = dataset.samples
    class_ids = np.concatenate([sample.class_ids for sample in samples])
    ignored = np.concatenate([sample.ignored for sample in samples])
    sides = np.sqrt(areas(np.concatenate([sample.boxes for sample in samples])))
    owners = np.repeat(np.arange(len(samples)), [len(sample.boxes) for sample in samples])
    sizes = sorted({sample.size for sample in samples}, key=lambda size: (size[0] * size[1], size))
    extremes = " to ".join(dict.fromkeys(f"{width}×{height}" for width, height in (sizes[0], sizes[-1])))
    lines = [dataset.summary(), *(f"  {remark}" for remark in dataset.remarks)]
    lines.append(f"  Images of {extremes} pixels, with up to {max(len(one.boxes) for one in samples)} boxes")
    if dataset.unlabelled:
        names = _some([str(image) for image in dataset.unlabelled])
        lines.append(f"  Unlabelled, so skipped ({len(dataset.unlabelled):,}): {names}")
    width = max(map(len, ("class", *dataset.classes)))
    lines.append(f"  {'class':{width}}    boxes  ignored   images   size in pixels: least  median    most")
    for class_id, name in enumerate(dataset.classes):
        own = class_ids == class_id
        line = f"  {name:{width}} {own.sum():8} {ignored[own].sum():8} {len(set(owners[own])):8}"
        if own.any():
            least, median, most = np.quantile(sides[own], [0, 0.5, 1])
            line += f" {least:23.0f} {median:7.0f} {most:7.0f}"
            line += "  few boxes" if own.sum() < _FEW_BOXES else ""
        lines.append(line)
    if small := int((sides < _SMALL_SIDE).sum()):
        lines.append(f"  Boxes under {_SMALL_SIDE} pixels: {small:,}")
    return lines


def _similar_names(classes: set[str]) -> list[str]:
    """Pairs such as "car" and "cars", which train as two classes."""
    return [
        f"Classes {first!r} and {second!r} are separate; is one a slip?"
        for first, second in combinations(sorted(classes), 2)
        if first.casefold().removesuffix("s") == second.casefold().removesuffix("s")
    ]


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
