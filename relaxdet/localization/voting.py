"""Suppression with score-weighted box voting."""

from dataclasses import replace

import numpy as np

from relaxdet.boxes import iou, suppress
from relaxdet.detections import Detections

VOTER_IOU = 0.5


def suppress_and_vote(found: Detections, overlap: float, voting: bool) -> Detections:
    """The best box of each object, best first. With `voting`, the boxes around it settle its edges."""
    kept = found[suppress(found.xyxy, found.scores, overlap, found.class_ids)]
    if not voting or len(kept) == 0:
        return kept
    overlaps = iou(kept.xyxy, found.xyxy)
    winners, voters = np.nonzero(overlaps >= max(VOTER_IOU, overlap))
    same = kept.class_ids[winners] == found.class_ids[voters]
    winners, voters = winners[same], voters[same]
    weights = np.exp(0.5 * (found.scores[voters] - kept.scores[winners])) * overlaps[winners, voters] ** 2
    sums = [np.bincount(winners, weights * edge, len(kept)) for edge in found.xyxy[voters].T]
    voted = np.column_stack(sums) / np.bincount(winners, weights, len(kept))[:, None]
    return replace(kept, xyxy=voted.astype(np.float32))
