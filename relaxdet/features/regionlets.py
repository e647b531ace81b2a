"""Regionlet features of boxes of any size and aspect.

A box is snapped to cells and ruled into 24×24 units. A regionlet is a rectangle in those units, at most half
a box outside it. A region pools the square-rooted means of 32 channels over its regionlets into 32 bytes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from relaxdet.boxes import as_boxes
from relaxdet.features.cells import CELL_MAX
from relaxdet.features.scene import Scene
from relaxdet.jit import inlined, kernel
from relaxdet.lanes import LANES, floor, load, maximum, minimum, rectangle_sum, root, splat, store

UNITS = 24
MARGIN = 12
MAX_SPAN = 24
"""The most cells across a box for which a regionlet as large as the box cannot overflow."""
MAX_POOLED, CONTRAST = 0, 1
_BYTE_SCALE = 255**2 / CELL_MAX


@dataclass(frozen=True, eq=False)
class Pool:
    """Regions that are read from one pyramid level."""

    span: int
    """A box is read where it is at most about this many cells across."""
    regions: np.ndarray
    """int32 (n, 3): the block of channels, the number of regionlets, and how they are pooled."""
    regionlets: np.ndarray
    """int32 (m, 4) `xyxy` in units, region after region."""

    @property
    def width(self) -> int:
        """The number of features."""
        return len(self.regions) * LANES

    @cached_property
    def blocks(self) -> frozenset[int]:
        return frozenset(self.regions[:, 0].tolist())

    @cached_property
    def _columns(self) -> np.ndarray:
        """float32 (5, m): the four edges and the block of each regionlet, laid out for vectors."""
        blocks = np.repeat(self.regions[:, 0], self.regions[:, 1])
        table = np.pad(np.column_stack([self.regionlets, blocks]), ((0, -len(blocks) % LANES), (0, 0)))
        return np.ascontiguousarray(table.T, np.float32)

    def read(self, scene: Scene, boxes: np.ndarray) -> np.ndarray:
        """uint8 (boxes, width)."""
        features = np.empty((len(boxes), self.width), np.uint8)
        self.read_into(scene, boxes, features, 0)
        return features

    def read_into(self, scene: Scene, boxes: np.ndarray, features: np.ndarray, column: int) -> None:
        levels = scene.levels_of(boxes, self.span)
        for level in np.flatnonzero(np.bincount(levels)).tolist():
            integrals, scale = scene.integrals(level, self.blocks), scene.cells_per_pixel(level)
            rows = np.flatnonzero(levels == level)
            _read(integrals, as_boxes(boxes), scale, rows, self.regions, self._columns, features, column)

    def snap(self, scene: Scene, boxes: np.ndarray) -> np.ndarray:
        """The boxes that `read` really describes. Regressing from these spares the rounding error."""
        levels = scene.levels_of(boxes, self.span)
        scales = np.array([scene.cells_per_pixel(level) for level in range(levels.max(initial=0) + 1)])
        snapped = np.floor(boxes * scales[levels] + np.float32(0.5))
        snapped[:, 2:] = np.maximum(snapped[:, 2:], snapped[:, :2] + 1)
        return snapped / scales[levels]


@inlined
def _cell_edges(lows: Any, highs: Any, low: np.float32, high: np.float32, limit: int) -> tuple[Any, Any]:
    """Regionlets' edges, from units of a box that spans `low` to `high` to whole cells inside the image."""
    start = np.floor(low + np.float32(0.5))
    length = splat(max(np.floor(high + np.float32(0.5)) - start, np.float32(1)))
    half = splat(UNITS / 2 + 0.5)  # A little over half a cell, so that no rounding error breaks a tie.
    first = splat(start) + floor((lows * length + half) * splat(1 / UNITS))
    last = splat(start) + floor((highs * length + half) * splat(1 / UNITS))
    first = minimum(maximum(first, splat(-1)), splat(limit))
    return maximum(first, splat(0)), minimum(maximum(last, first + splat(1)), splat(limit))


@kernel
def _read(
    integrals: np.ndarray,
    boxes: np.ndarray,
    scale: np.ndarray,
    rows: np.ndarray,
    regions: np.ndarray,
    columns: np.ndarray,
    features: np.ndarray,
    column: int,
) -> None:
    height, width, count = integrals.shape[1] - 1, integrals.shape[2] - 1, columns.shape[1]
    uppers, lowers = np.empty(count, np.int32), np.empty(count, np.int32)
    breadths, gains = np.empty(count, np.int32), np.empty(count, np.float32)
    for row in rows:
        x1, x2 = boxes[row, 0] * scale[0], boxes[row, 2] * scale[2]
        y1, y2 = boxes[row, 1] * scale[1], boxes[row, 3] * scale[3]
        # Placing a regionlet takes more steps than summing it, so 32 are placed at a time.
        for run in range(0, count, LANES):
            left, right = _cell_edges(load(columns, run), load(columns, 2 * count + run), x1, x2, width)
            top, bottom = _cell_edges(
                load(columns, count + run), load(columns, 3 * count + run), y1, y2, height
            )
            block = load(columns, 4 * count + run) * splat(height + 1)
            store(uppers, run, (block + top) * splat(width + 1) + left)
            store(lowers, run, (block + bottom) * splat(width + 1) + left)
            store(breadths, run, right - left)
            store(gains, run, splat(_BYTE_SCALE) / maximum((right - left) * (bottom - top), splat(1)))
        at = np.uint64(0)
        for region in range(len(regions)):
            strongest = latest = earlier = splat(0)
            for _ in range(regions[region, 1]):
                sums = rectangle_sum(
                    integrals, uppers[at] * LANES, lowers[at] * LANES, 0, breadths[at] * LANES
                )
                earlier, latest = latest, sums * splat(gains[at])
                strongest = maximum(strongest, latest)
                at += np.uint64(1)
            if regions[region, 2] == CONTRAST:
                value = maximum(root(earlier) - root(latest) + splat(128), splat(0))
            else:
                value = root(strongest)
            store(features, row * features.shape[1] + column + region * LANES, minimum(value, splat(255)))
