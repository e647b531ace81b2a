"""The work of each command, shared by the command line and the Python API.

Training and evaluation are imported where they are used, to keep them off the start-up of `detect`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from relaxdet.data.dataset import Dataset
from relaxdet.errors import UsageError
from relaxdet.pipeline import searches
from relaxdet.pipeline.config import Layer, resolve
from relaxdet.pipeline.drawings import Drawings
from relaxdet.pipeline.inputs import Inputs, Say, data_path, find_inputs, read_data
from relaxdet.pipeline.model import Model, load_model
from relaxdet.pipeline.outputs import Outputs
from relaxdet.pipeline.overwriting import check_folder, check_outputs
from relaxdet.pipeline.parallel import Workers
from relaxdet.pipeline.streaming import Search, Tally, stream

if TYPE_CHECKING:
    from relaxdet.data.check import CheckResult
    from relaxdet.evaluation.summary import Evaluation
    from relaxdet.pipeline.training import Summary


def _quiet(line: str) -> None:
    pass


@dataclass(frozen=True)
class Request:
    """The settings that a user chose, and where messages go."""

    chosen: Layer
    say: Say = _quiet
    progress: bool = False

    @property
    def folder(self) -> Path:
        if self.chosen.get("model") is None:
            raise UsageError("No model was given. Name it with --model, or with `model` in a config.")
        return Path(self.chosen["model"])

    def load(self) -> Model:
        return load_model(self.folder, self.chosen)

    def workers(self) -> Workers:
        settings = resolve(self.chosen)
        return Workers(settings.threads, self.progress, settings.scheduler)


def train(request: Request, stages: Sequence[str] | None = None, dataset: Dataset | None = None) -> "Summary":
    """All the stages, unless some are named. A `dataset` takes the place of the settings' data."""
    from relaxdet.pipeline.training import STAGES, inherited, train_stages

    folder = request.folder
    check_folder(folder)
    stages = tuple(stages or STAGES)
    if not any(STAGES[first : first + len(stages)] == stages for first in range(len(STAGES))):
        raise UsageError(f"The stages must follow one another in this order: {', '.join(STAGES)}.")
    settings = resolve({} if stages[0] == STAGES[0] else inherited(folder, stages[0]), request.chosen)
    with request.workers() as workers:
        dataset = dataset or read_data(settings, "train", request.say)
        if settings.classes:
            dataset = dataset.select(settings.classes)
        return train_stages(dataset, folder, settings, workers, stages, request.say)


def evaluate(
    request: Request,
    *,
    source: Model | Path | None = None,
    dataset: Dataset | None = None,
    metric: str = "voc",
    iou: float | None = None,
    stages: bool = False,
    min_score: float | None = None,
    json: Path | None = None,
    report: Path | None = None,
) -> "Evaluation":
    """`source` is a model or a file of detections; without it, the settings' model is scored."""
    from relaxdet.evaluation.metrics import overlap_thresholds
    from relaxdet.pipeline.evaluate import evaluate

    overlap_thresholds(metric, iou)
    settings = resolve(request.chosen)
    if source is None and settings.model is None:
        raise UsageError("Nothing to score. Give --model DIR or --detections FILE.")
    check_outputs([json, report], [settings.data, source if isinstance(source, Path) else None])
    source = source or request.load()
    with request.workers() as workers:
        evaluation = evaluate(
            dataset or read_data(settings, "eval", request.say),
            source,
            workers,
            metric=metric,
            iou=iou,
            stages=stages,
            classes=settings.classes,
            min_score=min_score,
            report=report,
        )
    for line in (*evaluation.notes, *evaluation.unreadable):
        request.say(line)
    if json:
        evaluation.write_json(json)
    return evaluation


def detect(
    request: Request, paths: Sequence[Path], outputs: Outputs, min_score: float | None, recall: float | None
) -> Tally:
    model = request.load()
    inputs = _inputs(request, paths, outputs)
    return _run(request, searches.detecting(model, inputs, min_score, recall), inputs, outputs)


def propose(request: Request, paths: Sequence[Path], outputs: Outputs, top: int) -> Tally:
    settings = resolve(request.chosen)
    search = searches.proposing(request.load() if settings.model else None, settings, top)
    return _run(request, search, _inputs(request, paths, outputs), outputs)


def refine(request: Request, paths: Sequence[Path], outputs: Outputs, boxes: Path) -> Tally:
    model = request.load()
    inputs = _inputs(request, paths, outputs)
    search = searches.refining(model, inputs, resolve(request.chosen), boxes, request.say)
    return _run(request, search, inputs, outputs)


def check(request: Request, draw: Path | None) -> "CheckResult":
    from relaxdet.data.check import check_data

    settings = resolve(request.chosen)
    with request.workers() as workers:
        return check_data(
            data_path(settings),
            split=settings.split,
            images=settings.images,
            negatives=settings.negatives,
            draw=None if draw is None else Drawings(draw).add_pixels,
            map_images=workers.map_here,
        )


def _inputs(request: Request, paths: Sequence[Path], outputs: Outputs) -> Inputs:
    """Earlier drawings in an input folder are not inputs."""
    skip = outputs.drawings.is_ours if outputs.drawings else lambda path: False
    return find_inputs(paths, resolve(request.chosen), request.say, skip)


def _run(request: Request, search: Search, inputs: Inputs, outputs: Outputs) -> Tally:
    with request.workers() as workers:
        return stream(search, inputs, outputs, workers, request.say)
