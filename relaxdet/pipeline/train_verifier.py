"""The verifier learns from the labels, and from the false detections that held-out images show."""

from dataclasses import replace
from functools import partial

import numpy as np

from relaxdet.boxes import suppress
from relaxdet.detectors.regionlets.mining import Bank, Samples
from relaxdet.detectors.verifier import Verifier, fit_margins
from relaxdet.features.fisher import FisherEncoder, learn_encoder, sample_patches
from relaxdet.labelled import Labelled
from relaxdet.pipeline.calibration import Calibration
from relaxdet.pipeline.chain import Chain
from relaxdet.pipeline.job import TrainingJob
from relaxdet.ridge import LinearMaps

_PATCHES, _PATCH_MEGAPIXELS = 12_000, 20
_MOST_DETECTIONS, _MOST_LABELS = 70_000, 30_000
_POSITIVE_IOU, _NEGATIVE_IOU = 0.6, 0.35
_STRANGERS = 4000
"""For each class: negatives that are another class's objects or mistakes."""
_LOG_ODDS_FOR_MARGIN = 2.5


def train_verifier(job: TrainingJob, chain: Chain, calibration: Calibration) -> Verifier:
    """`calibration` is of the chain's raw scores."""
    views = job.views(0, _PATCH_MEGAPIXELS)
    patches = job.map(partial(_patches, _PATCHES // len(views) + 1), views, "verifier: patches")
    encoder, classes = learn_encoder(list(patches), job.rng("words")), len(job.classes)

    plain, fresh = job.held_out_views(), job.views(1, objects_only=True)
    objects = job.objects_in(plain + fresh)
    per_image = int(np.clip(_MOST_DETECTIONS / len(plain), 1, 24 + 2 * job.setup.most_objects))
    per_object = np.minimum(_MOST_LABELS / classes / objects, 2)
    expected = int(per_image * len(plain) + per_object @ objects)
    bank = Bank(2 * expected, encoder.width, classes, on_disk=expected * encoder.width > job.memory / 2)
    strangers = min(_STRANGERS / expected, 1)
    sample = partial(_samples, chain, calibration, encoder, per_image, per_object, strangers)
    bank.extend(job.map(sample, plain + fresh, "verifier: sampling"))

    def fit(class_id: int) -> LinearMaps:
        gain, rng = _LOG_ODDS_FOR_MARGIN / calibration.lines[class_id, 0], job.rng("verifier", class_id)
        return fit_margins(bank.features, bank.verdicts[:, class_id], bank.folds, job.members, gain, rng)

    return Verifier(
        encoder, LinearMaps.join(list(job.workers.map_here(fit, range(classes), "verifier: fitting")))
    )


def for_release(verifier: Verifier) -> Verifier:
    """No later stage needs its members."""
    return replace(verifier, maps=LinearMaps.join([verifier.maps.mean]))


def _patches(count: int, labelled: Labelled) -> np.ndarray:
    return sample_patches(labelled.scene, count, labelled.rng)


def _samples(
    chain: Chain,
    calibration: Calibration,
    encoder: FisherEncoder,
    per_image: int,
    per_object: np.ndarray,
    strangers: float,
    labelled: Labelled,
) -> Samples:
    boxes, owners = labelled.jittered(per_object, 0.05)
    class_ids = labelled.targets[1][owners]
    if not labelled.augmented:
        found = chain.run("reloc", labelled.scene, labelled.member)
        odds = calibration.log_odds(found.scores, found.class_ids)
        found = found[suppress(found.xyxy, odds, 0.4, found.class_ids, per_image)]
        boxes, class_ids = np.vstack([boxes, found.xyxy]), np.concatenate([class_ids, found.class_ids])
    verdicts = labelled.verdicts(boxes, len(per_object), _POSITIVE_IOU, _NEGATIVE_IOU)
    wanted = (class_ids[:, None] == np.arange(len(per_object))) | (
        labelled.rng.random(verdicts.shape) < strangers
    )
    verdicts[(verdicts == -1) & ~wanted] = 0
    return Samples(encoder.read(labelled.scene, boxes), verdicts, np.ones(len(boxes)), labelled.fold)
