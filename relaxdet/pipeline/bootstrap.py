"""The loop of mining and boosting that trains both the ranker and the Regionlets detector."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from relaxdet.detectors.regionlets.boosting import Boosting, boost
from relaxdet.detectors.regionlets.cascade import STAGE, Cascade
from relaxdet.detectors.regionlets.detector import RegionletsDetector
from relaxdet.detectors.regionlets.mining import Bank, Quota, Samples, mine
from relaxdet.features.pools import Descriptor
from relaxdet.labelled import Labelled
from relaxdet.pipeline.job import TrainingJob, View

Propose = Callable[[Labelled], np.ndarray]

_WORKING_NEGATIVES = 30_000


@dataclass(frozen=True, eq=False)
class Recipe:
    name: str
    descriptor: Descriptor
    boosting: Boosting
    positives: np.ndarray
    """Samples of each class, over all rounds. With one entry, all classes are one."""
    negatives: int
    positive_iou: float
    negative_iou: float


def bootstrap(
    job: TrainingJob, recipe: Recipe, propose: Propose, rounds: Sequence[list[View]]
) -> RegionletsDetector:
    """Each round mines its views with the last cascade, then boosts a longer one on all samples so far."""
    classes = len(recipe.positives)
    expected, width = int(recipe.positives.sum() + recipe.negatives), recipe.descriptor.width
    bank = Bank(2 * expected + 1000, width, classes, on_disk=expected * width > job.memory / 2)
    detector = None
    for number, views in enumerate(rounds, 1):
        objects = job.objects_in(views) if classes > 1 else job.objects_in(views).sum(keepdims=True)
        quota = Quota(
            np.minimum(recipe.positives / len(rounds) / objects, 100),
            recipe.negatives / len(rounds) / job.pixels[[view.image for view in views]].sum(),
            recipe.positive_iou,
            recipe.negative_iou,
            job.settings.detector.negatives == "empty-images",
        )
        title = f"{recipe.name}, round {number} of {len(rounds)}"
        bank.extend(
            job.map(partial(_mine, propose, recipe.descriptor, detector, quota), views, f"{title}: mining")
        )
        learners = recipe.boosting.learners // (1 if number == len(rounds) else 4)
        boosting = replace(recipe.boosting, learners=max(learners // STAGE, 4) * STAGE)
        fit = partial(_boost_class, job, bank, detector, boosting, title)
        rows = min(bank.count, _WORKING_NEGATIVES + 3 * recipe.positives.max())
        cascade = Cascade.join(job.map_fits(fit, classes, f"{title}: boosting", rows * width))
        detector = RegionletsDetector(recipe.descriptor, cascade, boosting.screen_learners)
    assert detector
    return detector


def _mine(
    propose: Propose,
    descriptor: Descriptor,
    last: RegionletsDetector | None,
    quota: Quota,
    labelled: Labelled,
) -> Samples:
    if len(quota.positives) == 1:
        labelled = replace(labelled, class_ids=np.zeros_like(labelled.class_ids))
    return mine(labelled, propose(labelled), descriptor, last, quota)


def _boost_class(
    job: TrainingJob,
    bank: Bank,
    last: RegionletsDetector | None,
    boosting: Boosting,
    title: str,
    class_id: int,
) -> Cascade:
    rows, weights = bank.working_set(
        class_id, last.cascade if last else None, _WORKING_NEGATIVES, job.rng(title, class_id)
    )
    positive = bank.verdicts[rows, class_id] == 1
    return boost(
        bank.features,
        rows,
        positive,
        bank.folds[rows],
        weights,
        boosting,
        job.rng(title, class_id, 1),
        job.workers.share,
    )
