"""The third stage: steps of supervised descent, for as long as they lower the held-out error."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from relaxdet.features.pools import descent_pool
from relaxdet.labelled import Labelled, draw_counts
from relaxdet.localization.descent import Descent, Moves, fit_step, held_out_errors, observe
from relaxdet.pipeline.chain import Chain, Parts
from relaxdet.pipeline.job import Result, TrainingJob

_REACH = 0.35
"""A start must overlap its object this much."""


def train_descent(job: TrainingJob, chain: Chain) -> tuple[Parts, list[str]]:
    settings = job.settings.sdm
    descent = Descent(descent_pool(job.setup.channels.block_kinds, settings.channels))
    errors = []
    for number in range(1, settings.max_steps + 1):
        fresh, plain = job.views(number, objects_only=True), job.held_out_views(objects_only=True)
        per_object = np.minimum(settings.samples / job.objects_in(fresh + plain), 8)
        title, sample = f"descent, step {number}", partial(_moves, chain, descent, per_object)
        perturbed, detected = (Moves.join(job.map(sample, views, title)) for views in (fresh, plain))
        moves = Moves.join([perturbed, detected])
        step = fit_step(
            moves, job.object_counts, job.members, partial(_fits, job, title, descent), job.workers.share
        )
        # Detections are what descent will start from, so they judge it if there are enough.
        before, after = held_out_errors(step, detected if len(detected.folds) >= 200 else moves)
        if descent.steps and after >= before:
            break
        descent = replace(descent, steps=(*descent.steps, step))
        errors += [before, after]
        if after > before * (1 - settings.min_gain):
            break
    note = f"steps: {len(descent.steps)}; held-out box error {errors[0]:.3f} → {errors[-1]:.3f}"
    return Parts(descent=descent), [note]


def _fits(
    job: TrainingJob, title: str, descent: Descent, fit: Callable[[int], Result], classes: range
) -> list[Result]:
    gram_bytes = 4 * descent.pool.width**2
    return job.map_fits(fit, len(classes), title, (job.members + 3) * gram_bytes)


def _moves(chain: Chain, descent: Descent, per_object: np.ndarray, labelled: Labelled) -> Moves:
    """Fresh starts, taken through the steps so far: perturbed labels, or the detector's own detections."""
    scene, member = labelled.scene, labelled.member
    if labelled.augmented:
        boxes, owners = labelled.jittered(per_object, 0.25)
        class_ids = labelled.targets[1][owners]
    else:
        found = chain.run("detector", scene, member)
        found = found[labelled.nearest(found.xyxy, found.class_ids)[1] >= _REACH]
        present = np.bincount(labelled.targets[1], minlength=len(per_object))
        chances = per_object * present / np.maximum(np.bincount(found.class_ids, minlength=len(present)), 1)
        found = found[draw_counts(chances[found.class_ids], labelled.rng) > 0]
        boxes, class_ids = found.xyxy, found.class_ids
    boxes = descent.descend(scene, boxes, class_ids, member, chain.settings.sdm.aspect)
    targets, overlaps = labelled.nearest(boxes, class_ids)
    near = overlaps >= _REACH
    return observe(descent.pool, scene, boxes[near], targets[near], class_ids[near], labelled.fold)
