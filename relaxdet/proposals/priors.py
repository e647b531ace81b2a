"""Prior boxes: a few shapes that cover the labels, laid over the whole image."""

import numpy as np

from relaxdet.boxes import as_boxes, iou
from relaxdet.jit import kernel

STRIDE = 0.25
"""Between neighbouring boxes, as a share of their side."""
SMALLEST_SIDE = 10.0
_SHAPE_IOU = 0.66
_SIZE_STEP = 2 ** (1 / 4)


def learn_priors(sizes: np.ndarray, density: float, rng: np.random.Generator) -> np.ndarray:
    """(k, 2) widths and heights that cover most (n, 2) `sizes` with at most `density` boxes a pixel.

    Sizes are also covered somewhat larger and smaller, the more so the fewer there are.
    """
    spread = 0.15 + 1 / np.sqrt(len(sizes) + 3)
    wanted = sizes[rng.integers(len(sizes), size=4000)]
    wanted = wanted * np.exp(rng.normal(0, spread, (4000, 1)) + rng.normal(0, 0.05, (4000, 2)))
    steps = np.round(np.log(np.maximum(wanted, SMALLEST_SIDE)) / np.log(_SIZE_STEP))
    shapes = _SIZE_STEP ** np.unique(steps, axis=0)
    covers = iou(np.pad(shapes, ((0, 0), (2, 0))), np.pad(wanted, ((0, 0), (2, 0)))) >= _SHAPE_IOU
    costs = 1 / (STRIDE**2 * shapes.prod(axis=1))
    chosen: list[int] = []
    while True:
        gains = covers.sum(axis=1) * (costs <= density - costs[chosen].sum())
        best = int(np.argmax(gains / (costs + density / 20)))
        if gains[best] < 2:
            return shapes[sorted(chosen) or [int(costs.argmin())]].astype(np.float32)
        chosen.append(best)
        covers = covers[:, ~covers[best]]


def prior_boxes(shapes: np.ndarray, width: int, height: int) -> np.ndarray:
    """Each shape at evenly spaced places from edge to edge. A shape too large is cut to the image."""
    frame = np.array([width, height], np.float32)
    shapes = np.unique(np.minimum(shapes, frame), axis=0)
    counts = np.ceil((frame - shapes) / (shapes * STRIDE)).astype(np.int64) + 1
    boxes = as_boxes(np.empty((counts.prod(axis=1).sum(), 4), np.float32))
    _lay_out(shapes, (frame - shapes) / np.maximum(counts - 1, 1).astype(np.float32), counts, boxes)
    return boxes


@kernel
def _lay_out(shapes: np.ndarray, steps: np.ndarray, counts: np.ndarray, boxes: np.ndarray) -> None:
    box = 0
    for shape in range(len(shapes)):
        for row in range(counts[shape, 1]):
            for column in range(counts[shape, 0]):
                left, top = column * steps[shape, 0], row * steps[shape, 1]
                boxes[box, 0], boxes[box, 1] = left, top
                boxes[box, 2], boxes[box, 3] = left + shapes[shape, 0], top + shapes[shape, 1]
                box += 1
