"""Suppression with score-weighted box voting."""

from dataclasses import replace

import numpy as np

from relaxdet.boxes import overlapping_pairs, paired_iou, suppress
from relaxdet.detections import Detections

VOTER_IOU = 0.5
SHARPNESS = 0.6
"""A vote's weight falls by this many natural logarithms for each point of raw score."""


def suppress_and_vote(found: Detections, overlap: float, voting: bool) -> tuple[Detections, np.ndarray]:
    """The best box of each object, best first, and the weight of the boxes around it, its own being 1.

    With `voting`, those boxes settle its edges.
    """
    kept = found[suppress(found.xyxy, found.scores, overlap, found.class_ids)]
    winners, voters = overlapping_pairs(kept.xyxy, found.xyxy, max(VOTER_IOU, overlap))
    same = kept.class_ids[winners] == found.class_ids[voters]
    winners, voters = winners[same], voters[same]
    behind = np.maximum(kept.scores[winners] - found.scores[voters], 0)
    weights = np.exp(-SHARPNESS * behind) * paired_iou(kept.xyxy[winners], found.xyxy[voters]) ** 2
    support = np.bincount(winners, weights, len(kept))
    if voting:
        sums = [np.bincount(winners, weights * edge, len(kept)) for edge in found.xyxy[voters].T]
        kept = replace(kept, xyxy=(np.column_stack(sums) / support[:, None]).astype(np.float32))
    return kept, support
