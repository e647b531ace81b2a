"""Over-segmentation after Felzenszwalb and Huttenlocher, "Efficient Graph-Based Image Segmentation".

Two departures make it fast: a pixel has four neighbours, not eight, and colour distances are rounded down
to eighths of a level, so that edges sort by counting.
"""

from typing import NamedTuple

import numpy as np

from relaxdet.jit import inlined, kernel

STEPS_PER_LEVEL = 8
_WEIGHT_COUNT = 442 * STEPS_PER_LEVEL  # No two colours are further apart than 255·√3.


class PixelGraph(NamedTuple):
    """The edges between neighbouring pixels, lightest first. One graph serves every k."""

    edges: np.ndarray
    """uint32: 2·pixel for the edge to its right, 2·pixel + 1 for the one below it."""
    ends: np.ndarray
    """`edges[ends[w - 1] : ends[w]]` weigh `w` steps."""
    height: int
    width: int


def pixel_graph(planes: np.ndarray) -> PixelGraph:
    """The graph of a float32 (3, h, w) image with values from 0 to 255."""
    edges, ends = _sort_edges(planes)
    return PixelGraph(edges, ends, *planes.shape[1:])


def segment(graph: PixelGraph, k: float, min_size: int) -> tuple[np.ndarray, int]:
    """uint32 (h, w) labels, numbered from 0 in reading order, and how many there are."""
    labels, count = _join_pixels(*graph, np.float32(k * STEPS_PER_LEVEL), min_size)
    return labels.reshape(graph.height, graph.width), count


@inlined
def find_root(parent: np.ndarray, node: np.uint32) -> np.uint32:
    """Union-find with path halving. Unsigned indices spare numba's check for negative ones."""
    above = parent[parent[node]]
    while parent[above] != above:
        parent[node] = above
        node = above
        above = parent[parent[node]]
    parent[node] = above
    return above


@inlined
def _weight(first: float, second: float, third: float) -> np.uint16:
    distance = np.sqrt(first * first + second * second + third * third)
    return np.uint16(min(np.int32(distance * np.float32(STEPS_PER_LEVEL)), np.int32(_WEIGHT_COUNT - 1)))


@kernel
def _sort_edges(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    _, height, width = planes.shape
    pixels = height * width
    flat = planes.reshape(3, pixels)
    # Edges that would leave the image get one weight too many and are cut off after sorting.
    weights = np.empty((2, pixels), np.uint16)
    for downward in range(2):
        reach = width if downward else 1
        here0, here1, here2, row = flat[0], flat[1], flat[2], weights[downward]
        there0, there1, there2 = here0[reach:], here1[reach:], here2[reach:]
        for at in range(pixels - reach):
            row[at] = _weight(here0[at] - there0[at], here1[at] - there1[at], here2[at] - there2[at])
    for y in range(height):
        weights[0, y * width + width - 1] = _WEIGHT_COUNT
    for x in range(width):
        weights[1, pixels - width + x] = _WEIGHT_COUNT

    ends = np.zeros(_WEIGHT_COUNT + 1, np.uint32)
    for at in range(pixels):
        ends[weights[0, at]] += 1
        ends[weights[1, at]] += 1
    lighter = 0
    for weight in range(len(ends)):
        lighter, ends[weight] = lighter + ends[weight], lighter
    edges = np.empty(2 * pixels, np.uint32)
    for at in range(pixels):
        for downward in range(2):
            step = weights[downward, at]
            edges[ends[step]] = 2 * at + downward
            ends[step] += 1
    return edges[: ends[-2]], ends[:-1]


@inlined
def _roots(parent: np.ndarray, edge: np.uint32, width: int) -> tuple[np.uint32, np.uint32]:
    pixel = np.uint32(edge >> 1)
    return find_root(parent, pixel), find_root(parent, np.uint32(pixel + (width if edge & 1 else 1)))


@inlined
def _unite(parent: np.ndarray, size: np.ndarray, first: np.uint32, second: np.uint32) -> np.uint32:
    root, child = min(first, second), max(first, second)
    parent[child] = root
    size[root] += size[child]
    return root


@kernel
def _join_pixels(
    edges: np.ndarray, ends: np.ndarray, height: int, width: int, k: np.float32, min_size: int
) -> tuple[np.ndarray, int]:
    pixels = height * width
    parent = np.empty(pixels, np.uint32)
    size = np.empty(pixels, np.uint32)
    tolerance = np.empty(pixels, np.float32)
    for pixel in range(pixels):
        parent[pixel], size[pixel], tolerance[pixel] = pixel, 1, k

    # Only an edge refused beside a small segment can matter to the second pass.
    refused = np.empty(len(edges), np.uint32)
    refused_count = 0
    start = np.uint32(0)
    for step in range(len(ends)):
        weight = np.float32(step)
        for at in range(start, ends[step]):
            edge = edges[at]
            first, second = _roots(parent, edge, width)
            if first == second:
                continue
            if weight <= min(tolerance[first], tolerance[second]):
                root = _unite(parent, size, first, second)
                tolerance[root] = weight + k / np.float32(size[root])
            else:
                refused[refused_count] = edge
                refused_count += min(size[first], size[second]) < min_size
        start = ends[step]

    for edge in refused[:refused_count]:
        first, second = _roots(parent, edge, width)
        if (first != second) & (min(size[first], size[second]) < min_size):
            _unite(parent, size, first, second)

    # A parent always comes before its children, so its label is ready.
    count = 0
    for pixel in range(pixels):
        above = parent[pixel]
        parent[pixel] = count if above == pixel else parent[above]
        count += above == pixel
    return parent, count
