"""Training of the coarse-to-fine detector: an SVM for each class and level, with hard-negative mining."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from relaxdet.detectors.coarse_to_fine.detector import CoarseToFineDetector, Level, Template
from relaxdet.detectors.coarse_to_fine.fitting import fit_level
from relaxdet.detectors.coarse_to_fine.pyramid import Layout
from relaxdet.detectors.coarse_to_fine.samples import Sampler, Samples
from relaxdet.detectors.coarse_to_fine.window import Window, choose_window
from relaxdet.errors import RelaxdetError
from relaxdet.labelled import Labelled
from relaxdet.pipeline.job import TrainingJob, View

_POSITIVES = 6000
_MOST_COPIES = 3
_NEGATIVES = 24_000
_NEGATIVES_OF_ALL_CLASSES = 100_000

Draw = Callable[[Labelled], Samples]


@dataclass(eq=False)
class _Task:
    """One SVM to train."""

    sampler: Sampler
    components: int
    positives: Samples
    negatives: Samples

    def fit(self, left_out: Sequence[int | None]) -> Level:
        return fit_level(
            self.positives, self.negatives, self.components, self.sampler.settings.cost, left_out
        )


def train_coarse_to_fine(job: TrainingJob) -> CoarseToFineDetector:
    settings = job.settings.coarse_to_fine
    layout = Layout(settings.scales_per_octave, settings.padding, settings.colour)
    windows = _choose_windows(job)
    samplers = [
        Sampler(class_id, window.at_level(level), layout, settings)
        for class_id, window in enumerate(windows)
        for level in range(settings.levels)
    ]
    most_negatives = min(_NEGATIVES, _NEGATIVES_OF_ALL_CLASSES // len(job.classes))
    tasks = _first_samples(job, samplers, most_negatives // 6)
    for number in range(1, settings.mining_rounds + 1):
        _mine(job, tasks, number, most_negatives)
    levels = _fit(job, tasks, range(job.members))
    templates = tuple(
        Template(window, tuple(levels[class_id * settings.levels : (class_id + 1) * settings.levels]))
        for class_id, window in enumerate(windows)
    )
    return CoarseToFineDetector(
        job.classes, templates, layout, settings.delta, settings.keep, settings.nested
    )


def _choose_windows(job: TrainingJob) -> list[Window]:
    sizes, class_ids = job.object_sizes()
    by_class = (sizes[class_ids == class_id] for class_id in range(len(job.classes)))
    return [choose_window(own if len(own) else sizes, job.settings.coarse_to_fine) for own in by_class]


def _first_samples(job: TrainingJob, samplers: list[Sampler], negative_count: int) -> list[_Task]:
    settings = job.settings.coarse_to_fine
    # Two turns show each image both ways round.
    views = job.views(0, objects_only=True) + job.views(1, objects_only=True)
    copies = np.minimum(_POSITIVES / job.objects_in(views), _MOST_COPIES)
    draws = [partial(sampler.positives, copies=copies[sampler.class_id]) for sampler in samplers]
    positives = _collect(job, draws, views, "Positive windows")
    views = job.views(0, settings.mining_megapixels / 4)
    draws = [
        partial(sampler.random_negatives, count=math.ceil(negative_count / len(views)))
        for sampler in samplers
    ]
    negatives = _collect(job, draws, views, "Negative windows")
    for sampler, found in zip(samplers, negatives, strict=True):
        if not len(found):
            raise RelaxdetError(
                f"Found no background to tell {job.classes[sampler.class_id]!r} from with "
                f"coarse_to_fine.negatives={settings.negatives}. Give images without it by --negatives."
            )
    components = settings.components[: settings.levels] * len(job.classes)
    return [_Task(*parts) for parts in zip(samplers, components, positives, negatives, strict=True)]


def _mine(job: TrainingJob, tasks: list[_Task], number: int, most_negatives: int) -> None:
    """Fit, add the new false alarms, and drop the easiest negatives to make room."""
    filters = [level.filter() for level in _fit(job, tasks, [None])]
    megapixels = job.settings.coarse_to_fine.mining_megapixels
    views = job.views(number, megapixels / 4 if number == 1 else megapixels)
    count = math.ceil(most_negatives / (4 if number == 1 else 1.5) / len(views))
    draws = [
        partial(task.sampler.hard_negatives, classifier=classifier, count=count)
        for task, classifier in zip(tasks, filters, strict=True)
    ]
    mined = _collect(job, draws, views, f"Mining, round {number}")
    for task, classifier, found in zip(tasks, filters, mined, strict=True):
        negatives = Samples.join([task.negatives, found])
        hardest = np.argsort(-classifier.score(negatives.windows), kind="stable")[:most_negatives]
        task.negatives = negatives[np.sort(hardest)]


def _fit(job: TrainingJob, tasks: list[_Task], left_out: Sequence[int | None]) -> list[Level]:
    return list(job.workers.map_here(lambda task: task.fit(left_out), tasks, "Fitting SVMs"))


def _collect(job: TrainingJob, draws: Sequence[Draw], views: list[View], title: str) -> list[Samples]:
    """What each draw finds in all the views."""
    by_view = job.map(partial(_draw_all, draws), views, title)
    return [Samples.join(parts) for parts in zip(*by_view, strict=True)]


def _draw_all(draws: Sequence[Draw], view: Labelled) -> list[Samples]:
    return [draw(view) for draw in draws]
