"""Bottom-up proposals: the boxes of every cue, pooled and ordered without labels."""

from collections.abc import Iterator

import cv2
import numpy as np

from relaxdet.boxes import as_boxes, sizes
from relaxdet.features.scene import resize
from relaxdet.proposals.grouping import group
from relaxdet.proposals.pooling import best_first, merge_repeats
from relaxdet.proposals.regions import describe, texture_codes
from relaxdet.proposals.segmentation import pixel_graph, segment
from relaxdet.proposals.settings import SegmentationSettings

_CONVERSIONS = {"rgb": cv2.COLOR_BGR2RGB, "lab": cv2.COLOR_BGR2Lab, "hsv": cv2.COLOR_BGR2HSV_FULL}
_CROWDED_OVERLAP = 0.65
_DISTINCT_BONUS = 1.5


def segment_boxes(
    image_bgr: np.ndarray, settings: SegmentationSettings
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Boxes that may hold an object in a uint8 (h, w, 3) image, best first.

    Returns float32 (n, 4) boxes in the image's own pixels, their float32 priorities, and uint32 tags in
    which bit `i` says that `settings.cues[i]` found the box, or one that was merged into it.
    """
    small = _shrink(image_bgr, settings.max_side)
    trees = list(_hierarchies(small, settings))
    boxes = as_boxes(np.concatenate(trees))
    priority = _priority(boxes, [len(tree) for tree in trees])
    tags = np.repeat(np.uint32(1) << np.arange(len(trees), dtype=np.uint32), [len(tree) for tree in trees])

    order = best_first(priority)
    kept, tags = merge_repeats(boxes[order], tags[order], settings.merge_overlap)
    boxes, priority = boxes[order[kept]], priority[order[kept]]

    # A short list covers more objects if a box waits behind a better one that is much like it.
    distinct, _ = merge_repeats(boxes, tags, _CROWDED_OVERLAP)
    priority[distinct] += _DISTINCT_BONUS
    order = best_first(priority)
    full, shrunk = np.tile(image_bgr.shape[1::-1], 2), np.tile(small.shape[1::-1], 2)
    return as_boxes(boxes[order] * full / shrunk), priority[order], tags[order]


def _priority(boxes: np.ndarray, tree_lengths: list[int]) -> np.ndarray:
    """Late merges come first, as in selective search, and large, compact boxes before slivers."""
    depth = np.concatenate([np.arange(length, 0, -1, dtype=np.float32) for length in tree_lengths])
    log_width, log_height = np.log(sizes(boxes)).T
    return (log_width + log_height - np.log(depth) - (log_width - log_height) ** 2) / 2


def _shrink(image: np.ndarray, max_side: int) -> np.ndarray:
    height, width = image.shape[:2]
    # A strip keeps as many pixels as a 2:1 image, or its short side would vanish.
    scale = max_side / min(max(height, width), (2 * height * width) ** 0.5)
    if scale >= 1:
        return image
    return resize(image, max(round(width * scale), 1), max(round(height * scale), 1))


def _hierarchies(image: np.ndarray, settings: SegmentationSettings) -> Iterator[np.ndarray]:
    """The boxes of each of `settings.cues`, in order."""
    texture = texture_codes(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
    for color_space in settings.color_spaces:
        colors = cv2.cvtColor(image, _CONVERSIONS[color_space])
        planes = np.array(cv2.split(colors), np.float32)
        if settings.sigma:
            for plane in planes:
                cv2.GaussianBlur(plane, (0, 0), settings.sigma, dst=plane)
        graph = pixel_graph(planes)
        for k in settings.k:
            regions = describe(*segment(graph, k, round(k * settings.min_size)), colors, texture)
            for mix in settings.similarities:
                yield group(regions, mix)[0]
