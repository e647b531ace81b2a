"""Pooling the boxes of several cues, which often find the same thing."""

import numpy as np

from relaxdet.boxes import areas
from relaxdet.jit import kernel


def best_first(priority: np.ndarray) -> np.ndarray:
    """A stable descending argsort of float32 values, as one sort of integers, which numpy runs on vectors."""
    bits = (priority + np.float32(0)).view(np.int32).astype(np.int64)  # Adding 0 turns -0.0 into 0.0.
    keys = -np.where(bits < 0, bits ^ 0x7FFFFFFF, bits)
    return np.sort(keys << 32 | np.arange(len(keys))) & 0xFFFFFFFF


def merge_repeats(boxes: np.ndarray, tags: np.ndarray, overlap: float) -> tuple[np.ndarray, np.ndarray]:
    """Let each box, in order, absorb the later ones whose IoU with it is `overlap` or more.

    `tags` are uint32 bit masks, none of them 0. Returns the indices of the boxes left, in order, and for
    each the union of its tag with those that it absorbed.
    """
    by_area = best_first(-areas(boxes))
    place = np.empty_like(by_area)
    place[by_area] = np.arange(len(boxes))
    return _absorb(boxes[by_area].T.copy(), areas(boxes)[by_area], tags[by_area], place, np.float32(overlap))


@kernel
def _absorb(
    edges: np.ndarray, area: np.ndarray, tags: np.ndarray, place: np.ndarray, overlap: np.float32
) -> tuple[np.ndarray, np.ndarray]:
    # IoU is at most the ratio of two areas, so a box need only meet a run of the boxes sorted by area.
    runs = np.empty((len(area), 2), np.uint32)
    start = stop = 0
    for at in range(len(area)):
        while area[start] < overlap * area[at]:
            start += 1
        while stop < len(area) and overlap * area[stop] <= area[at]:
            stop += 1
        runs[at, 0], runs[at, 1] = start, stop

    kept = np.empty(len(area), np.int64)
    pooled = np.empty(len(area), np.uint32)
    count = 0
    for index in range(len(area)):
        at = place[index]
        if tags[at] == 0:
            continue
        left, top, right, bottom, own = edges[0, at], edges[1, at], edges[2, at], edges[3, at], area[at]
        tag = np.uint32(0)
        for other in range(runs[at, 0], runs[at, 1]):
            width = max(min(right, edges[2, other]) - max(left, edges[0, other]), np.float32(0))
            shared = width * (min(bottom, edges[3, other]) - max(top, edges[1, other]))
            taken = np.uint32(tags[other] * (shared >= overlap * (own + area[other] - shared)))
            tag = np.uint32(tag | taken)
            tags[other] ^= taken
        kept[count], pooled[count] = index, tag
        count += 1
    return kept[:count], pooled[:count]
