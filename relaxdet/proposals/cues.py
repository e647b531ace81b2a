"""Bottom-up proposals: the boxes of every cue, pooled and ordered without labels."""

from collections.abc import Iterator

import cv2
import numpy as np

from relaxdet.boxes import areas, as_boxes
from relaxdet.jit import kernel
from relaxdet.proposals.grouping import group
from relaxdet.proposals.regions import describe, texture_codes
from relaxdet.proposals.segmentation import pixel_graph, segment
from relaxdet.proposals.settings import SegmentationSettings

_CONVERSIONS = {"rgb": cv2.COLOR_BGR2RGB, "lab": cv2.COLOR_BGR2Lab, "hsv": cv2.COLOR_BGR2HSV_FULL}


def segment_boxes(
    image_bgr: np.ndarray, settings: SegmentationSettings
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Boxes that may hold an object in a uint8 (h, w, 3) image, best first.

    Returns float32 (n, 4) boxes in the image's own pixels, their float32 priorities, and uint32 tags in
    which bit `i` says that `settings.cues[i]` found the box.
    """
    small = _shrink(image_bgr, settings.max_side)
    trees = [boxes for boxes, _ in _hierarchies(small, settings)]
    boxes = as_boxes(np.concatenate(trees))
    priority = np.concatenate([-np.log(np.arange(len(tree), 0, -1, dtype=np.float32)) for tree in trees])
    bits = np.repeat(np.uint32(1) << np.arange(len(trees), dtype=np.uint32), [len(tree) for tree in trees])
    kept, bits = merge_repeats(boxes, priority, bits, settings.merge_overlap)
    full, shrunk = np.tile(image_bgr.shape[1::-1], 2), np.tile(small.shape[1::-1], 2)
    return as_boxes(boxes[kept] * full / shrunk), priority[kept], bits


def _shrink(image: np.ndarray, max_side: int) -> np.ndarray:
    height, width = image.shape[:2]
    scale = max_side / max(height, width)
    if scale >= 1:
        return image
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR if scale > 0.5 else cv2.INTER_AREA)


def _hierarchies(
    image: np.ndarray, settings: SegmentationSettings
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The result of `group` for each of `settings.cues`, in order."""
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
                yield group(regions, mix)


def merge_repeats(
    boxes: np.ndarray, priority: np.ndarray, bits: np.ndarray, overlap: float
) -> tuple[np.ndarray, np.ndarray]:
    by_area = np.argsort(areas(boxes), kind="stable")
    area = areas(boxes)[by_area]
    order = np.argsort(-priority[by_area], kind="stable")
    starts, stops = np.searchsorted(area, area * overlap), np.searchsorted(area, area / overlap, "right")
    kept, tags = _absorb(boxes[by_area].T.copy(), bits[by_area], order, starts, stops, np.float32(overlap))
    return by_area[kept], tags


@kernel
def _absorb(edges, bits, order, starts, stops, overlap):  # type: ignore
    kept = np.empty(len(order), np.int64)
    tags = np.empty(len(order), np.uint32)
    count = 0
    for index in order:
        if bits[index] == 0:
            continue
        left, top, right, bottom = edges[0, index], edges[1, index], edges[2, index], edges[3, index]
        area = (right - left) * (bottom - top)
        tag = np.uint32(0)
        for other in range(np.uint64(starts[index]), np.uint64(stops[index])):
            width = max(min(right, edges[2, other]) - max(left, edges[0, other]), np.float32(0))
            height = min(bottom, edges[3, other]) - max(top, edges[1, other])
            shared = width * height
            union = area + (edges[2, other] - edges[0, other]) * (edges[3, other] - edges[1, other]) - shared
            taken = bits[other] if shared >= overlap * union else np.uint32(0)
            tag = np.uint32(tag | taken)
            bits[other] ^= taken
        kept[count], tags[count] = index, tag
        count += 1
    return kept[:count], tags[:count]
