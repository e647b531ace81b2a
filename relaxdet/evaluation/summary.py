"""The outcome of an evaluation, as figures, as text and as JSON."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from relaxdet.data.dataset import counted
from relaxdet.evaluation.metrics import Score
from relaxdet.evaluation.operating import OperatingPoint
from relaxdet.results.files import printable, replacing

STRICT_IOU = 0.7
"""Stages are also compared at this overlap, where better placement shows."""
STAGE_TITLES = {"detector": "detector", "sdm": "+ descent", "reloc": "+ re-localization"}
_METRIC_TITLES = {"voc": "VOC, all points", "voc07": "VOC 2007, 11 points", "coco": "COCO"}


@dataclass(frozen=True, eq=False)
class Evaluation:
    score: Score
    overall: OperatingPoint
    by_class: dict[str, OperatingPoint]
    threshold: str
    """Which detections the operating points count, in words."""
    images: int
    empty_images: int
    split: str | None = None
    stages: dict[str, Score] = field(default_factory=dict)
    strict_stages: dict[str, Score] = field(default_factory=dict)
    """The same at `STRICT_IOU`, unless that is the overlap of `stages`."""
    map_by_size: dict[str, float] = field(default_factory=dict)
    """COCO's small, medium and large, as far as the data has such objects."""
    training_images: int = 0
    held_out: dict[str, float] = field(default_factory=dict)
    """AP at IoU 0.5 by class, on the images that training held out."""
    unreadable: list[str] = field(default_factory=list)
    """A message for each image that could not be read. These images are in no figure."""
    notes: list[str] = field(default_factory=list)

    @property
    def map(self) -> float:
        return self.score.map

    @property
    def ap(self) -> dict[str, float]:
        return self.score.ap

    @property
    def held_out_map(self) -> float | None:
        return fmean(self.held_out.values()) if self.held_out else None

    @property
    def headline(self) -> tuple[str, str]:
        """The name and value of the main figure."""
        name = "Log-average miss rate" if self.score.miss_rates else "mAP"
        value = percent(self.score.miss_rate if self.score.miss_rates else self.map)
        return name + " (training accuracy)" * bool(self.training_images), value

    @property
    def protocol(self) -> str:
        metric, ious = self.score.metric, self.score.ious
        overlap = f"IoU {ious[0]:g}" + (f" to {ious[-1]:g}" if len(ious) > 1 else "")
        if metric == "miss-rate":
            images = counted(self.score.images, "image", "images")
            return f"{overlap}, boxes at aspect 0.41, {images} with objects"
        return f"{_METRIC_TITLES[metric]}, {overlap}"

    @property
    def scope(self) -> str:
        split = f" of the split {self.split}" if self.split else ""
        objects = counted(self.overall.objects, "object", "objects")
        return f"{counted(self.images, 'image', 'images')}{split}, {objects}"

    def cautions(self) -> list[str]:
        """What a reader must know to take the figures rightly."""
        cautions = []
        if self.training_images:
            held_out = "It has no held-out figure."
            if self.held_out:
                held_out = f"Its held-out mAP at IoU 0.5 is {percent(self.held_out_map)}."
            cautions.append(
                f"This is training accuracy: the model trained on {self.training_images:,} of the "
                f"{counted(self.images, 'image', 'images')}. {held_out}"
            )
        if self.unreadable:
            images = counted(len(self.unreadable), "unreadable image", "unreadable images")
            cautions.append(f"The figures leave out {images}.")
        return cautions

    def class_table(self) -> list[list[str]]:
        """A header, a row for each class and one for all."""
        points = [*self.by_class.values(), self.overall]
        columns = {
            "class": [*self.by_class, "all"],
            "objects": [f"{point.objects:,}" for point in points],
            "AP": self._percents(self.ap),
        }
        if self.score.miss_rates:
            columns["miss rate"] = self._percents(self.score.miss_rates)
        if self.training_images and self.held_out:
            columns["held-out AP50"] = self._percents(self.held_out)
        columns["precision"] = [percent(point.precision) for point in points]
        columns["recall"] = [percent(point.recall) for point in points]
        columns["count error"] = [decimal(point.count_error) for point in points]
        return _rows(columns)

    def stage_table(self) -> list[list[str]]:
        """AP after each stage: a header, a row for each class, and then the means."""
        scores = self.stages.values()
        columns = {"AP by stage": [*self.by_class, "all"]}
        columns |= {STAGE_TITLES[stage]: self._percents(score.ap) for stage, score in self.stages.items()}
        rows = _rows(columns)
        if self.strict_stages:
            rows.append([f"all at IoU {STRICT_IOU}", *(percent(s.map) for s in self.strict_stages.values())])
        if self.score.miss_rates:
            rows.append(["miss rate", *(percent(score.miss_rate) for score in scores)])
        return rows

    def lines(self) -> list[str]:
        point = self.overall
        alarms = "no empty images"
        if self.empty_images:
            alarms = f"{decimal(point.false_alarms_per_empty_image)} false alarms per empty image"
        coco = ", ".join(f"{name} {percent(value)}" for name, value in self._coco_figures().items())
        lines = [
            self.scope,
            "",
            *_aligned(self.class_table()),
            *(["", *_aligned(self.stage_table())] if self.stages else []),
            "",
            f"With {self.threshold}: precision {percent(point.precision)}, recall {percent(point.recall)}, "
            f"count error {decimal(point.count_error)} an image, {alarms}",
            f"{' '.join(self.headline)} ({self.protocol})",
            *([coco] if coco else []),
            *self.cautions(),
        ]
        return [printable(line) for line in lines]

    def as_json(self) -> dict[str, Any]:
        stages = {stage: _figures(score) for stage, score in self.stages.items()}
        for stage, score in self.strict_stages.items():
            stages[stage]["map70"] = score.map
        return {
            "metric": self.score.metric,
            **_figures(self.score),
            **{name.lower().replace(" ", "_"): value for name, value in self._coco_figures().items()},
            "iou": [round(iou, 6) for iou in self.score.ious],
            "split": self.split,
            "images": self.images,
            "empty_images": self.empty_images,
            **asdict(self.overall),
            "classes": {name: asdict(point) for name, point in self.by_class.items()},
            **({"stages": stages} if stages else {}),
            "training_images": self.training_images,
            "held_out": {"map": self.held_out_map, "ap": self.held_out} if self.held_out else None,
            "unreadable": self.unreadable,
        }

    def write_json(self, path: Path) -> None:
        with replacing(path) as stream:
            stream.write(json.dumps(self.as_json(), indent=2).encode() + b"\n")

    def _coco_figures(self) -> dict[str, float]:
        if len(self.score.ious) == 1:
            return {}
        by_size = {f"mAP {size}": value for size, value in self.map_by_size.items()}
        return {"mAP50": self.score.map_at(0.5), "mAP75": self.score.map_at(0.75), **by_size}

    def _percents(self, by_class: dict[str, float]) -> list[str]:
        """A column that ends in its mean."""
        mean = fmean(by_class.values()) if by_class else None
        return [*(percent(by_class.get(name)) for name in self.by_class), percent(mean)]


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def decimal(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _figures(score: Score) -> dict[str, Any]:
    figures = {"map": score.map, "ap": score.ap}
    if score.miss_rates:
        figures |= {"miss_rate": score.miss_rate, "miss_rates": score.miss_rates}
    return figures


def _rows(columns: dict[str, list[str]]) -> list[list[str]]:
    return [list(columns), *(list(row) for row in zip(*columns.values(), strict=True))]


def _aligned(rows: list[list[str]]) -> list[str]:
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others)]) for row in rows]
