"""Fills the report's template. Every name in it is escaped."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import jinja2
import numpy as np

from relaxdet.data.dataset import Dataset, counted
from relaxdet.detections import Detections
from relaxdet.evaluation.curves import Curve
from relaxdet.evaluation.mistakes import LEAST_OVERLAP, NONE, Diagnosis, diagnose
from relaxdet.evaluation.report.pictures import worst_pictures
from relaxdet.evaluation.summary import STAGE_TITLES, STRICT_IOU, Evaluation, decimal, percent
from relaxdet.results.files import printable

_MOST_MATRIX_CLASSES = 30
_MOST_CURVE_STEPS = 200


class _Matrix(NamedTuple):
    classes: list[str]
    counts: list[list[int]]
    """Labelled by detected, with a last row and column for nothing."""
    shares: list[list[float]]
    """Each count over the sum of its row, or for the last row over the sum of its column."""


def render(evaluation: Evaluation, dataset: Dataset, decided: Sequence[Detections], iou: float) -> bytes:
    """The page. `decided` holds each sample's detections at the evaluation's operating point."""
    diagnosis = diagnose(dataset, decided, iou)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(percent=percent, decimal=decimal, counted=counted, outline=_outline)
    page = templates.get_template("page.html").render(
        evaluation=evaluation,
        iou=f"{iou:g}",
        strict_iou=STRICT_IOU,
        least_overlap=LEAST_OVERLAP,
        stage_titles=STAGE_TITLES,
        errors={kind: len(mistakes) for kind, mistakes in diagnosis.mistakes.items()},
        pictures={kind: worst_pictures(some, dataset, decided) for kind, some in diagnosis.mistakes.items()},
        matrix=_matrix(diagnosis, dataset.classes),
    )
    return printable(page).encode()


def _outline(curve: Curve) -> str:
    """An SVG path of precision against recall in a square of side 100, which ends on the axis."""
    last_of_step = np.flatnonzero(np.diff(curve.precision, append=0))
    if len(last_of_step) > _MOST_CURVE_STEPS:
        last_of_step = last_of_step[np.linspace(0, len(last_of_step) - 1, _MOST_CURVE_STEPS).astype(int)]
    steps = list(
        zip(100 * curve.recall[last_of_step], 100 - 100 * curve.precision[last_of_step], strict=True)
    )
    start = steps[0][1] if steps else 100
    return f"M0 {start:.1f}" + "".join(f"V{y:.1f}H{x:.1f}" for x, y in steps) + "V100"


def _matrix(diagnosis: Diagnosis, classes: Sequence[str]) -> _Matrix:
    """Of many classes, only those with the most errors."""
    labelled: Counter[int] = Counter()
    detected: Counter[int] = Counter()
    for (row, column), count in diagnosis.confusion.items():
        labelled[row] += count
        detected[column] += count

    def errors(class_id: int) -> int:
        return labelled[class_id] + detected[class_id] - 2 * diagnosis.confusion[class_id, class_id]

    shown = sorted(sorted(range(len(classes)), key=errors, reverse=True)[:_MOST_MATRIX_CLASSES])
    sides = [*shown, NONE]
    counts = np.array([[diagnosis.confusion[row, column] for column in sides] for row in sides])
    totals = [[detected[column] if row == NONE else labelled[row] for column in sides] for row in sides]
    shares = counts / np.maximum(totals, 1)
    return _Matrix([classes[class_id] for class_id in shown], counts.tolist(), shares.tolist())
