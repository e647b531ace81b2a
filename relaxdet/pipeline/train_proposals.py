"""The first stage: prior boxes, their ranking, and how many proposals are enough."""

from dataclasses import replace
from functools import partial

import numpy as np

from relaxdet.boxes import iou
from relaxdet.detectors.regionlets.boosting import Boosting
from relaxdet.features.pools import ranking_descriptor
from relaxdet.features.regionlets import Pool
from relaxdet.labelled import Labelled
from relaxdet.lanes import LANES
from relaxdet.localization.descent import Descent, Moves, fit_step, observe
from relaxdet.pipeline.bootstrap import Recipe, bootstrap
from relaxdet.pipeline.chain import Chain, Parts
from relaxdet.pipeline.job import TrainingJob
from relaxdet.proposals.priors import learn_priors
from relaxdet.proposals.proposer import Proposer
from relaxdet.proposals.ranking import Ranker
from relaxdet.proposals.settings import SegmentationSettings

_TIGHT_ENOUGH = 0.75
_WORTH_SEGMENTING = 0.02
_NUDGE_SAMPLES = 12_000
_TOPS = (150, 200, 300, 400, 600, 800, 1000, 1500)
_RECALL_GIVEN_UP = 0.007


def train_proposals(job: TrainingJob, chain: Chain) -> tuple[Parts, list[str]]:
    settings = job.settings.proposals
    priors = None
    if settings.priors:
        shapes = job.object_sizes()[0]
        if job.setup.symmetries.rotations:
            shapes = np.vstack([shapes, shapes[:, ::-1]])
        priors = learn_priors(shapes, settings.prior_density, job.rng("priors"))
    most = settings.top or max(_TOPS[-1], 10 * job.setup.most_objects)
    proposer = Proposer(priors, bool(settings.segments) or priors is None, None, most)
    if settings.ranking:
        proposer = replace(proposer, ranker=_train_ranker(job, proposer))

    places = _places(job, chain, proposer)
    if settings.segments is None and not proposer.segments and (places[:, 1] < 1).mean() < _TIGHT_ENOUGH:
        with_segments = replace(proposer, segments=True)
        rivals = _places(job, chain, with_segments)
        if (rivals < 1).mean() > (places < 1).mean() + _WORTH_SEGMENTING:
            proposer, places = with_segments, rivals
    if settings.ranking and not settings.top:
        enough = (places < 1).mean() - _RECALL_GIVEN_UP
        tops = (top for top in _TOPS if top >= 6 * job.setup.most_objects)
        top = next((top for top in tops if (places < top / most).mean() >= enough), most)
        places, proposer = places * most / top, replace(proposer, top=top)
    sources = [f"{len(settings.segmentation.cues)} segmentation cues"] * proposer.segments
    sources += [] if priors is None else [f"{len(priors)} prior shapes"]
    loose, tight = (places < 1).mean(axis=0)
    return Parts(proposer=proposer), [
        f"up to {proposer.top:,} an image from {' and '.join(sources)}",
        f"held-out recall {loose:.1%} at IoU 0.5, {tight:.1%} at IoU 0.7",
    ]


def _megapixels(job: TrainingJob) -> float:
    """For one pass: the ranker is small, and needs less data than the detector."""
    return float(np.clip(job.pixels.sum() / 2e6, 20, 120))


def _places(job: TrainingJob, chain: Chain, proposer: Proposer) -> np.ndarray:
    chain = replace(chain, parts=chain.parts | Parts(proposer=proposer))
    views = job.held_out_views(_megapixels(job) / 2, objects_only=True)
    return np.vstack(list(job.map(partial(_first_hits, chain), views, "proposals: held-out recall")))


def _train_ranker(job: TrainingJob, proposer: Proposer) -> Ranker:
    descriptor = ranking_descriptor(job.setup.channels.block_kinds)
    objects = int(job.object_counts.sum())
    positives = int(np.clip(8 * objects, 4000, 30_000))
    boosting = Boosting(
        64 if objects < 2000 else 128,
        job.members,
        shrinkage=0.7,
        draws=4096,
        screen_learners=8,
        screen_regions=descriptor.head.width // LANES,
    )
    recipe = Recipe("proposals", descriptor, boosting, np.array([positives]), 3 * positives, 0.5, 0.3)
    rounds = [job.views(turn, _megapixels(job)) for turn in range(2)]
    objectness = bootstrap(
        job, recipe, partial(_unranked, job.settings.proposals.segmentation, proposer), rounds
    )
    if proposer.priors is None:
        return Ranker(objectness)

    pool = descriptor.pools[1]
    views = job.views(2, _megapixels(job) / 2, objects_only=True)
    seen = job.objects_in(views).sum(keepdims=True)
    per_object = np.full(len(job.classes), min(_NUDGE_SAMPLES / seen[0], 60))
    moves = Moves.join(job.map(partial(_near_objects, pool, per_object), views, "proposals: centring"))
    step = fit_step(moves, np.minimum(seen, objects), job.members, spread=job.workers.share)
    return Ranker(objectness, Descent(pool, (step,)))


def _unranked(segmentation: SegmentationSettings, proposer: Proposer, labelled: Labelled) -> np.ndarray:
    return proposer.unranked(labelled.scene, segmentation)


def _near_objects(pool: Pool, per_object: np.ndarray, labelled: Labelled) -> Moves:
    boxes, owners = labelled.jittered(per_object, 0.2)
    return observe(pool, labelled.scene, boxes, labelled.targets[0][owners], owners * 0, labelled.fold)


def _first_hits(chain: Chain, labelled: Labelled) -> np.ndarray:
    """(objects, 2): how far down the allowed list, from 0 to 1, each is first met at IoU 0.5 and 0.7."""
    overlaps = iou(labelled.targets[0], chain.proposals(labelled.scene, labelled.member))
    allowed = chain.top(labelled.scene)
    places = np.arange(overlaps.shape[1]) / allowed
    return np.column_stack(
        [np.where(overlaps >= t, places, np.inf).min(axis=1, initial=np.inf) for t in (0.5, 0.7)]
    )
