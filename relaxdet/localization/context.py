"""What the other detections in an image say about each one."""

import numpy as np

from relaxdet.boxes import areas, iou, share_inside
from relaxdet.detections import Detections

GENERAL = 10
"""The leading clues mean the same for every class; two for each class follow."""
_WITNESSES = 64
_BLOCK = 256
"""Detections judged at a time: a tiled photo may have tens of thousands."""


def context_clues(kept: Detections, chances: np.ndarray, support: np.ndarray, classes: int) -> np.ndarray:
    """(detections, GENERAL + 2·classes), from each detection's probability and its voters' weight."""
    clues = np.zeros((len(kept), GENERAL + 2 * classes), np.float32)
    clues[:, 0] = np.log(support)
    rows = np.flatnonzero(chances > 0.02)
    rows = rows[np.argsort(-chances[rows], kind="stable")[: max(_WITNESSES, len(kept) // 2)]]
    if len(rows) == 0:
        return clues
    for start in range(0, len(kept), _BLOCK):
        block = slice(start, start + _BLOCK)
        trust = np.where(np.arange(len(kept))[block, None] == rows, 0, chances[rows]).astype(np.float32)
        _testify(kept[block], kept[rows], trust, chances[rows] > chances[block, None], clues[block])
    return clues


def _testify(
    kept: Detections, witnesses: Detections, trust: np.ndarray, better: np.ndarray, clues: np.ndarray
) -> None:
    classes = (clues.shape[1] - GENERAL) // 2
    overlap = iou(kept.xyxy, witnesses.xyxy)
    own_area, other_area = areas(kept.xyxy)[:, None], areas(witnesses.xyxy)
    inside = share_inside(kept.xyxy, witnesses.xyxy)
    around = inside * own_area / other_area
    kin = trust * (kept.class_ids[:, None] == witnesses.class_ids)
    clues[:, 1] = (kin * better * inside**2).max(axis=1)
    clues[:, 2] = (kin * better * around**2).max(axis=1)
    clues[:, 3] = np.minimum((kin * around**2).sum(axis=1), 2)
    clues[:, 4] = ((trust - kin) * overlap**2).max(axis=1)
    clues[:, 5] = (kin * (overlap < 0.05) * np.minimum(own_area / other_area, other_area / own_area)).max(
        axis=1
    )
    clues[:, 6] = (kin * better).max(axis=1)
    # A near copy of a better detection is false however weak both are, so these ignore the probabilities.
    clues[:, 7] = ((kin > 0) * better * overlap).max(axis=1)
    clues[:, 8] = ((kin > 0) * better * around**2).max(axis=1)
    clues[:, 9] = ((trust > kin) * better * overlap**2).max(axis=1)
    for class_id in np.unique(witnesses.class_ids):
        columns = witnesses.class_ids == class_id
        clues[:, GENERAL + class_id] = trust[:, columns].max(axis=1)
        clues[:, GENERAL + classes + class_id] = (trust * overlap)[:, columns].max(axis=1)
