"""The second stage: the detector that the settings choose."""

from functools import partial

import numpy as np

from relaxdet.detectors.regionlets.boosting import Boosting
from relaxdet.features.pools import detector_descriptor
from relaxdet.labelled import Labelled
from relaxdet.pipeline.bootstrap import Recipe, bootstrap
from relaxdet.pipeline.chain import Chain, Parts
from relaxdet.pipeline.job import TrainingJob

_MOST_SAMPLES = 250_000


def train_detector(job: TrainingJob, chain: Chain) -> tuple[Parts, list[str]]:
    settings = job.settings.detector
    if settings.kind == "coarse-to-fine":
        from relaxdet.pipeline.train_coarse_to_fine import train_coarse_to_fine

        return Parts(coarse_to_fine=train_coarse_to_fine(job)), ["coarse-to-fine PCA-HOG"]

    objects = job.object_counts
    # With few classes each can afford many positives, but no object is repeated over a hundred times.
    fewest = np.minimum(np.clip(12_000 // len(objects), 2000, 5000), 100 * objects)
    positives = np.clip(6 * objects, fewest, 10_000)
    negatives = int(np.clip(40 * len(job.samples) + 10 * objects.sum(), 12_000, 50_000 + 8000 * len(objects)))
    total = positives.sum() + negatives
    share = (settings.samples or min(total, _MOST_SAMPLES)) / total
    learners = settings.learners or int(np.clip(np.sqrt(objects.sum()) * 7, 384, 1024)) // 16 * 16
    descriptor = detector_descriptor(
        job.setup.channels.block_kinds,
        settings.regions,
        settings.context,
        settings.detail,
        job.rng("regions"),
    )
    boosting = Boosting(
        learners,
        job.members,
        settings.learner == "table",
        settings.shrinkage,
        hopeless=0.8,
        loss=settings.rejection_loss,
    )
    recipe = Recipe(
        "detector",
        descriptor,
        boosting,
        positives * share,
        int(negatives * share),
        settings.positive_iou,
        settings.negative_iou,
    )
    rounds = [job.views(turn) for turn in range(settings.rounds + 1)]
    detector = bootstrap(job, recipe, partial(_proposals, chain), rounds)
    note = f"{job.members} × {learners} {settings.learner}s a class over {descriptor.width:,} features"
    return Parts(regionlets=detector), [note]


def _proposals(chain: Chain, labelled: Labelled) -> np.ndarray:
    """Only a few will be drawn, so a long list is thinned before its features are paid for."""
    boxes = chain.proposals(labelled.scene, labelled.member)
    return labelled.rng.permutation(boxes)[: max(len(boxes) // 2, 200)]
