"""Box geometry. A box is float `xyxy` on 0-based pixel edges; `boxes` is an (n, 4) array of them."""

from typing import Any

import numpy as np

from relaxdet.jit import inlined, kernel


def as_boxes(boxes: object) -> np.ndarray:
    """The contiguous float32 (n, 4) form that kernels take."""
    return np.ascontiguousarray(boxes, dtype=np.float32).reshape(-1, 4)


def sizes(boxes: np.ndarray) -> np.ndarray:
    """(n, 2) widths and heights."""
    return boxes[:, 2:] - boxes[:, :2]


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def from_centres(centre: np.ndarray, size: np.ndarray) -> np.ndarray:
    return as_boxes(np.hstack([centre - size / 2, centre + size / 2]))


def clip(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    """Boxes moved inside the image, at least one pixel wide and high."""
    limit = np.array([width, height], np.float32)
    low = np.maximum(np.minimum(boxes[:, :2], limit - 1), 0)
    high = np.minimum(np.maximum(boxes[:, 2:], low + 1), limit)
    return as_boxes(np.hstack([low, high]))


def state_offsets(boxes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The move in (x, y, s, a) from each box to its target: Δx/w, Δy/h, Δlog √(wh), Δlog (w/h)."""
    shift = (centres(targets) - centres(boxes)) / sizes(boxes)
    growth = np.log(sizes(targets) / sizes(boxes))
    return np.column_stack([shift, growth.mean(axis=1), growth[:, 0] - growth[:, 1]]).astype(np.float32)


def move_state(boxes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The inverse of `state_offsets`."""
    growth = offsets[:, 2:3] + offsets[:, 3:4] * np.array([0.5, -0.5], np.float32)
    return from_centres(centres(boxes) + offsets[:, :2] * sizes(boxes), sizes(boxes) * np.exp(growth))


def edge_offsets(boxes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The move in (l, t, r, b) from each box to its target, in box widths and heights."""
    return (targets - boxes) / np.tile(sizes(boxes), 2)


def move_edges(boxes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The inverse of `edge_offsets`."""
    return as_boxes(boxes + offsets * np.tile(sizes(boxes), 2))


def perturb(boxes: np.ndarray, spread: float | np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Boxes moved at random; `spread` is the standard deviation of the shift in box sizes."""
    return move_state(boxes, rng.normal(size=(len(boxes), 4)) * spread * np.array([1, 1, 1.2, 2]))


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(n, m) intersection over union of every pair."""
    return _iou_table(as_boxes(first), as_boxes(second))


def overlapping_pairs(first: np.ndarray, second: np.ndarray, least: float) -> np.ndarray:
    """(2, pairs): the rows of boxes with at least this IoU, found without holding the whole table."""
    starts = range(0, max(len(first), 1), 256)
    blocks = [np.argwhere(iou(first[at : at + 256], second) >= least) + np.array([at, 0]) for at in starts]
    return np.vstack(blocks).T


def share_inside(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(n, m): how much of each box lies inside each of the others."""
    overlap, own = iou(boxes, others), areas(boxes)[:, None]
    return np.minimum(overlap * (own + areas(others)) / ((1 + overlap) * own), 1)


def paired_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(n,) intersection over union of boxes in the same row."""
    sides = np.minimum(first[:, 2:], second[:, 2:]) - np.maximum(first[:, :2], second[:, :2])
    shared = np.maximum(sides, 0).prod(axis=1)
    return shared / np.maximum(areas(first) + areas(second) - shared, 1e-12)


def suppress(
    boxes: np.ndarray,
    scores: np.ndarray,
    overlap: float,
    class_ids: np.ndarray | None = None,
    limit: int | None = None,
) -> np.ndarray:
    """Greedy non-maximum suppression within each class: the indices kept, best first."""
    order = np.argsort(-scores, kind="stable")
    groups = np.zeros(len(order), np.int32) if class_ids is None else class_ids[order].astype(np.int32)
    most = len(order) if limit is None else limit
    return order[_suppress_sorted(as_boxes(boxes[order]), groups, np.float32(overlap), most)]


def strongest_rows(scores: np.ndarray, count: int) -> np.ndarray:
    """The indices of the `count` highest finite scores, in their own order; ties go to the earlier."""
    rows = np.flatnonzero(scores > -np.inf)
    if len(rows) > count:
        rows = rows[scores[rows] >= np.partition(scores[rows], -count)[-count]]
        rows = np.sort(rows[np.argsort(-scores[rows], kind="stable")[:count]])
    return rows


@inlined
def _overlap(box: np.ndarray, left: float, top: float, right: float, bottom: float) -> tuple[Any, Any]:
    """The intersection and the union."""
    width = max(min(box[2], right) - max(box[0], left), np.float32(0))
    height = max(min(box[3], bottom) - max(box[1], top), np.float32(0))
    shared = width * height
    return shared, (box[2] - box[0]) * (box[3] - box[1]) + (right - left) * (bottom - top) - shared


@kernel
def _iou_table(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    table = np.empty((len(first), len(second)), np.float32)
    for row in range(len(first)):
        box = first[row]
        for column in range(len(second)):
            shared, union = _overlap(
                box, second[column, 0], second[column, 1], second[column, 2], second[column, 3]
            )
            table[row, column] = shared / union if union > 0 else 0
    return table


@kernel
def _suppress_sorted(boxes: np.ndarray, groups: np.ndarray, overlap: np.float32, limit: int) -> np.ndarray:
    kept = np.empty(min(limit, len(boxes)), np.int64)
    # Kept boxes lie edge by edge so that the inner loop runs on vectors.
    edges = np.empty((4, len(kept)), np.float32)
    kept_groups = np.empty(len(kept), np.int32)
    count = 0
    for index in range(len(boxes)):
        if count == len(kept):
            break
        box, group = boxes[index], groups[index]
        hits = np.int32(0)
        for other in range(count):
            shared, union = _overlap(box, edges[0, other], edges[1, other], edges[2, other], edges[3, other])
            hits |= np.int32((shared > overlap * union) & (kept_groups[other] == group))
        if hits == 0:
            for edge in range(4):
                edges[edge, count] = box[edge]
            kept[count], kept_groups[count] = index, group
            count += 1
    return kept[:count]
