"""The Python API. It prints nothing unless `progress` is set, and raises RelaxdetError."""

import sys
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from relaxdet.data.arrays import dataset_from_arrays
from relaxdet.data.dataset import Dataset
from relaxdet.errors import UsageError
from relaxdet.pipeline import commands
from relaxdet.pipeline.commands import Request
from relaxdet.pipeline.config import chosen
from relaxdet.pipeline.model import Model

if TYPE_CHECKING:
    from relaxdet.evaluation.summary import Evaluation

AnyPath = str | PathLike[str]


def load(
    model: AnyPath,
    *,
    classes: Sequence[str] | None = None,
    config: AnyPath | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Model:
    """A trained model from its folder, or a bundled one by its name."""
    return _request(config, settings, {"model": model, "classes": classes}).load()


def train(
    data: AnyPath | Sequence[Any] | None = None,
    model: AnyPath | None = None,
    *,
    boxes: Sequence[Any] | None = None,
    labels: Sequence[Any] | None = None,
    order: str = "bgr",
    stages: Sequence[str] | None = None,
    config: AnyPath | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = False,
    **options: Any,
) -> Model:
    """Train into the folder `model`, and return the result.

    `data` is a path, or a list of images with one (n, 4) `xyxy` array of `boxes` and n `labels` for each.
    `settings` does what `--set` does. The `options` are the command's other flags: `split`, `images`,
    `negatives`, `classes`, `seed`, `threads` and `scheduler`.
    """
    dataset, flags = _data(data, boxes, labels, order, options)
    request = _request(config, settings, {**flags, "model": model}, progress)
    summary = commands.train(request, [stages] if isinstance(stages, str) else stages, dataset)
    for line in summary.lines():
        request.say(line)
    return load(request.folder)


def evaluate(
    data: AnyPath | Sequence[Any] | None = None,
    model: Model | AnyPath | None = None,
    *,
    boxes: Sequence[Any] | None = None,
    labels: Sequence[Any] | None = None,
    order: str = "bgr",
    detections: AnyPath | None = None,
    metric: str = "voc",
    iou: float | None = None,
    stages: bool = False,
    min_score: float | None = None,
    json: AnyPath | None = None,
    report: AnyPath | None = None,
    config: AnyPath | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = False,
    **options: Any,
) -> "Evaluation":
    """Score a model, or a file of `detections`, on data given as for `train`."""
    if model is not None and detections is not None:
        raise UsageError("Give a model or detections, not both.")
    dataset, flags = _data(data, boxes, labels, order, options)
    loaded = model if isinstance(model, Model) else None
    return commands.evaluate(
        _request(config, settings, {**flags, "model": None if loaded else model}, progress),
        source=loaded or _path(detections),
        dataset=dataset,
        metric=metric,
        iou=iou,
        stages=stages,
        min_score=min_score,
        json=_path(json),
        report=_path(report),
    )


def _data(
    data: Any, boxes: Sequence[Any] | None, labels: Sequence[Any] | None, order: str, options: dict[str, Any]
) -> tuple[Dataset | None, dict[str, Any]]:
    """The images in memory, if they were given so, and the flags."""
    if boxes is None:
        if not isinstance(data, str | PathLike | None):
            raise UsageError("With a list of images, give their `boxes` too.")
        return None, {**options, "data": data}
    flags = dict(options)
    images = flags.pop("images", None) if data is None else data
    if isinstance(images, str | PathLike | None):
        raise UsageError("`boxes` go with a list of images as `data`.")
    if unused := [name for name in ("split", "images", "negatives") if flags.get(name) is not None]:
        raise UsageError(f"`{unused[0]}` applies to data on disk, not to a list of images.")
    return dataset_from_arrays(images, boxes, labels, order=order), flags


def _request(
    config: AnyPath | None, settings: Mapping[str, Any] | None, flags: dict[str, Any], progress: bool = False
) -> Request:
    layer = chosen(config, settings or {}, flags)
    return Request(layer, lambda line: tqdm.write(line, sys.stderr), True) if progress else Request(layer)


def _path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path).expanduser()
