"""Scoring a model, or a file of detections, on labelled data."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from relaxdet.data.dataset import Dataset, Sample
from relaxdet.data.images import read_image
from relaxdet.detections import Detections
from relaxdet.errors import RelaxdetError, UsageError
from relaxdet.evaluation.metrics import coco_map_by_size, overlap_thresholds, score
from relaxdet.evaluation.operating import operating_points
from relaxdet.evaluation.summary import STRICT_IOU, Evaluation
from relaxdet.pipeline.inputs import skipped_images
from relaxdet.pipeline.parallel import Workers
from relaxdet.pipeline.relabelling import Relabelling, wanted_classes
from relaxdet.results.files import replacing
from relaxdet.results.linking import link
from relaxdet.results.reading import read_results

if TYPE_CHECKING:
    from relaxdet.pipeline.model import Model

__all__ = ["Evaluation", "evaluate"]


class _Found(NamedTuple):
    """One image's detections."""

    ranked: Detections
    decided: Detections
    stages: dict[str, Detections]
    trained_on: bool = False


@dataclass(frozen=True, eq=False)
class _Run:
    dataset: Dataset
    """Only the images that were read and the classes that are scored."""
    found: list[_Found]
    threshold: str
    notes: list[str]
    unreadable: list[str] = field(default_factory=list)
    held_out: dict[str, float] = field(default_factory=dict)


def evaluate(
    dataset: Dataset,
    source: "Model | Path",
    workers: Workers,
    *,
    metric: str = "voc",
    iou: float | None = None,
    stages: bool = False,
    classes: Sequence[str] | None = None,
    min_score: float | None = None,
    report: Path | None = None,
) -> Evaluation:
    """Score a model or a results file, and write the HTML `report` if one is named.

    `iou` defaults to the metric's own. `min_score` moves the operating point and leaves AP as it is. A
    model's report always compares its stages.
    """
    ious = overlap_thresholds(metric, iou)
    if stages and isinstance(source, Path):
        raise UsageError("--stages needs --model: a file of detections has no stages.")
    # Opened first, so that a wrong path costs no run.
    with replacing(report) if report else nullcontext() as page:
        if isinstance(source, Path):
            run = _read_file(dataset, source, classes, min_score)
        else:
            run = _run_model(dataset, source, classes, min_score, stages or bool(report), workers)
        evaluation = _judge(run, metric, iou)
        if page:
            from relaxdet.evaluation.report.page import render  # jinja2 is slow to import.

            page.write(render(evaluation, run.dataset, [found.decided for found in run.found], ious[0]))
    return evaluation


def _judge(run: _Run, metric: str, iou: float | None) -> Evaluation:
    dataset = run.dataset
    ranked = [found.ranked for found in run.found]
    final = score(dataset, ranked, metric, iou)
    by_stage = {stage: [found.stages[stage] for found in run.found] for stage in run.found[0].stages}
    strict = {} if final.ious == (STRICT_IOU,) else by_stage
    return Evaluation(
        final,
        *operating_points(dataset, [found.decided for found in run.found], final.ious[0]),
        threshold=run.threshold,
        images=len(dataset.samples),
        empty_images=sum(not len(sample.boxes) for sample in dataset.samples),
        split=dataset.split,
        stages={stage: score(dataset, lists, metric, iou) for stage, lists in by_stage.items()},
        strict_stages={stage: score(dataset, lists, metric, STRICT_IOU) for stage, lists in strict.items()},
        map_by_size=coco_map_by_size(dataset, ranked) if len(final.ious) > 1 else {},
        training_images=sum(found.trained_on for found in run.found),
        held_out=run.held_out,
        unreadable=[*map(str, skipped_images(dataset)), *run.unreadable],
        notes=run.notes,
    )


def _read_file(dataset: Dataset, path: Path, classes: Sequence[str] | None, min_score: float | None) -> _Run:
    chosen = _select(dataset, classes or dataset.classes)
    linked = link(read_results(path), dataset.samples, dataset.classes, dataset.category_ids)
    relabel = Relabelling(dataset.classes, chosen.classes)
    found = []
    for index in range(len(dataset.samples)):
        ranked = relabel(linked.detections(index))
        found.append(_Found(ranked, ranked if min_score is None else ranked[ranked.scores >= min_score], {}))
    return _Run(chosen, found, _threshold(min_score, "every detection in the file"), linked.notes)


def _run_model(
    dataset: Dataset,
    model: "Model",
    classes: Sequence[str] | None,
    min_score: float | None,
    stages: bool,
    workers: Workers,
) -> _Run:
    names, notes = _common_classes(dataset, model, classes or model.settings.classes)
    dataset = _select(dataset, names)
    job = partial(_detect, model, Relabelling(model.classes, dataset.classes), min_score, stages)
    samples, found, unreadable = [], [], []
    for sample, result in zip(dataset.samples, workers.map(job, dataset.samples, "Detecting"), strict=True):
        if isinstance(result, str):
            unreadable.append(result)
        else:
            samples.append(sample)
            found.append(result)
    if not samples:
        raise RelaxdetError(f"None of the images could be read. The first: {unreadable[0]}")
    final_stage = list(model.held_out.values())[-1] if model.held_out else {}
    return _Run(
        replace(dataset, samples=tuple(samples)),
        found,
        _threshold(min_score, "the default thresholds"),
        notes,
        unreadable,
        {name: float(ap) for name, ap in final_stage.items() if name in names},
    )


def _common_classes(
    dataset: Dataset, model: "Model", wanted: Sequence[str] | None
) -> tuple[Sequence[str], list[str]]:
    """The classes to score, and notes on those that only one side has."""
    if wanted:
        return wanted_classes(model.classes, wanted), []
    common = [name for name in model.classes if name in dataset.classes]
    if not common:
        known = ", ".join(model.classes)
        raise RelaxdetError(
            f"The model's classes ({known}) and the data's ({', '.join(dataset.classes) or 'none'}) have no "
            "name in common. Classes match by name: choose other data, or rename its labels."
        )
    return common, [
        f"Not scored, as only the {side} has them: {', '.join(extra)}."
        for side, names in (("data", dataset.classes), ("model", model.classes))
        if (extra := [name for name in names if name not in common])
    ]


def _select(dataset: Dataset, names: Sequence[str]) -> Dataset:
    chosen = dataset if tuple(names) == dataset.classes else dataset.select(names)
    if all(sample.ignored.all() for sample in chosen.samples):
        raise RelaxdetError(
            f"The data has no objects to find of the classes {', '.join(names) or '(none)'}, so there is "
            "nothing to score. Choose another split or other classes; `relaxdet check` shows the counts."
        )
    return chosen


def _threshold(min_score: float | None, default: str) -> str:
    return default if min_score is None else f"scores of {min_score:g} or more"


def _detect(
    model: "Model", relabel: Relabelling, min_score: float | None, stages: bool, sample: Sample
) -> _Found | str:
    """An image's detections, or why it cannot be read."""
    try:
        image = read_image(sample.image)
    except RelaxdetError as error:
        return str(error)
    by_stage = model.detect_stages(image) if stages else {}
    ranked = list(by_stage.values())[-1] if stages else model.detect(image, min_score=0)
    return _Found(
        relabel(ranked),
        relabel(model.decide(ranked, min_score=min_score)),
        {stage: relabel(detections) for stage, detections in by_stage.items()},
        model.trained_on(sample),
    )
