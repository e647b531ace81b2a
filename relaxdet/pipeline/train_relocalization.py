"""The fourth stage: support vector regression on the detector's codes."""

from dataclasses import replace
from functools import partial

import numpy as np

from relaxdet.boxes import edge_offsets, paired_iou
from relaxdet.labelled import Labelled
from relaxdet.localization.descent import Moves
from relaxdet.localization.relocalization import Relocator, encode, fit_votes, origin
from relaxdet.pipeline.chain import Chain, Parts
from relaxdet.pipeline.job import TrainingJob

_MEGAPIXELS = 150
_TRUSTS = np.linspace(0, 1.2, 13, dtype=np.float32)


def train_relocalization(job: TrainingJob, chain: Chain) -> tuple[Parts, list[str]]:
    settings, detector = job.settings.reloc, chain.parts.regionlets
    assert detector
    learners = min(settings.learners, detector.cascade.learners)
    views = job.views(1, objects_only=True)
    wanted = settings.boxes or np.minimum(40 * job.object_counts, 6000)
    sample = partial(_codes, chain, learners, wanted / job.objects_in(views))
    moves = Moves.join(job.map(sample, views, "re-localization: sampling"))

    def fit(number: int) -> tuple[np.ndarray, np.ndarray]:
        class_id, member = divmod(number, job.members)
        rows = (moves.class_ids == class_id) & (moves.folds != member)
        # The samples of one object count as a few, however many are drawn.
        cost = settings.cost * min(1, 10 * job.object_counts[class_id] / max(rows.sum(), 1))
        return fit_votes(moves.features[rows, member], moves.offsets[rows], cost, settings.epsilon)

    problem_bytes = 16 * learners * np.bincount(moves.class_ids, minlength=1).max()
    fitted = job.map_fits(fit, len(job.classes) * job.members, "re-localization: regression", problem_bytes)
    votes, bias = (
        np.reshape(arrays, (len(job.classes), job.members, *arrays[0].shape))
        for arrays in zip(*fitted, strict=True)
    )
    relocator = Relocator(votes, bias, np.ones(len(job.classes), np.float32))

    trial = replace(chain, parts=chain.parts | Parts(relocator=relocator))
    views = job.held_out_views(_MEGAPIXELS, objects_only=True)
    overlaps = sum(job.map(partial(_overlaps_by_trust, trial), views, "re-localization: held-out check"))
    # Each class leans on the mean of all, as if that were thirty more of its objects.
    pooled = np.sum(overlaps, axis=0) / job.objects_in(views).sum()
    trust = _TRUSTS[np.argmax(overlaps + 30 * pooled, axis=1)]
    note = (
        f"{len(moves.folds):,} boxes, {learners} learners a member; {trust.mean():.0%} of each move is made"
    )
    return Parts(relocator=replace(relocator, trust=trust)), [note]


def _codes(chain: Chain, learners: int, per_object: np.ndarray, labelled: Labelled) -> Moves:
    detector, scene = chain.parts.regionlets, labelled.scene
    assert detector
    boxes, owners = labelled.jittered(per_object, 0.14)
    targets, class_ids = (column[owners] for column in labelled.targets)
    offsets, errors = edge_offsets(origin(detector, scene, boxes), targets), edge_offsets(boxes, targets)
    codes = encode(detector, scene, boxes, class_ids, learners)
    return Moves(codes, offsets, errors, class_ids, np.full(len(boxes), labelled.fold))


def _overlaps_by_trust(chain: Chain, labelled: Labelled) -> np.ndarray:
    """(classes, trusts): the IoU that each share of the move gives the best detections, summed."""
    found = chain.run("sdm", labelled.scene, labelled.member).best()
    targets, overlaps = labelled.nearest(found.xyxy, found.class_ids)
    near = np.flatnonzero(overlaps >= 0.4)
    best = near[np.unique(targets[near], axis=0, return_index=True)[1]]
    found, targets = found[best], targets[best]
    moves = chain.relocate(labelled.scene, found, labelled.member).xyxy - found.xyxy
    sums = np.zeros((len(chain.setup.classes), len(_TRUSTS)))
    np.add.at(
        sums, found.class_ids, np.column_stack([paired_iou(found.xyxy + t * moves, targets) for t in _TRUSTS])
    )
    return sums
