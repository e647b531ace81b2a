"""Regionlet features of boxes of any size and aspect.

A box is snapped to cells and ruled into 24×24 units. A regionlet is a rectangle in those units, at most half
a box outside it. A region pools the square-rooted means of 32 channels over its regionlets into 32 bytes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relaxdet.boxes import as_boxes
from relaxdet.features.cells import CELL_MAX
from relaxdet.features.scene import Scene
from relaxdet.jit import inlined, kernel
from relaxdet.lanes import LANES, maximum, minimum, rectangle_sum, root, splat, store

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
            _read(integrals, as_boxes(boxes), scale, rows, self.regions, self.regionlets, features, column)

    def snap(self, scene: Scene, boxes: np.ndarray) -> np.ndarray:
        """The boxes that `read` really describes. Regressing from these spares the rounding error."""
        levels = scene.levels_of(boxes, self.span)
        scales = np.array([scene.cells_per_pixel(level) for level in range(levels.max(initial=0) + 1)])
        snapped = np.floor(boxes * scales[levels] + np.float32(0.5))
        snapped[:, 2:] = np.maximum(snapped[:, 2:], snapped[:, :2] + 1)
        return snapped / scales[levels]


@inlined
def _rule(low: float, high: float, limit: int, lines: np.ndarray) -> None:
    """The cell edge of each unit line, from one margin to the other."""
    start = np.int32(np.floor(low + np.float32(0.5)))
    length = np.maximum(np.int32(np.floor(high + np.float32(0.5))) - start, 1)
    for line in range(len(lines)):
        twice = np.uint32(np.uint32(line + UNITS - MARGIN) * np.uint32(2 * length) + np.uint32(UNITS))
        edge = np.int32(start - length + np.int32(twice // np.uint32(2 * UNITS)))
        lines[line] = min(max(edge, np.int32(-1)), np.int32(limit))


@kernel
def _read(
    integrals: np.ndarray,
    boxes: np.ndarray,
    scale: np.ndarray,
    rows: np.ndarray,
    regions: np.ndarray,
    regionlets: np.ndarray,
    features: np.ndarray,
    column: int,
) -> None:
    height, width = integrals.shape[1] - 1, integrals.shape[2] - 1
    row_step = (width + 1) * LANES
    across, down = np.empty(64, np.int32), np.empty(64, np.int32)
    for row in rows:
        _rule(boxes[row, 0] * scale[0], boxes[row, 2] * scale[2], width, across)
        _rule(boxes[row, 1] * scale[1], boxes[row, 3] * scale[3], height, down)
        regionlet = np.uint64(0)
        for region in range(len(regions)):
            block = regions[region, 0] * (height + 1) * row_step
            strongest = latest = earlier = splat(0)
            for _ in range(regions[region, 1]):
                left = across[np.uint32(regionlets[regionlet, 0] + MARGIN)]
                top = down[np.uint32(regionlets[regionlet, 1] + MARGIN)]
                right = min(max(across[np.uint32(regionlets[regionlet, 2] + MARGIN)], left + 1), width)
                bottom = min(max(down[np.uint32(regionlets[regionlet, 3] + MARGIN)], top + 1), height)
                left, top = max(left, 0), max(top, 0)
                regionlet += np.uint64(1)
                sums = rectangle_sum(
                    integrals, block + top * row_step, block + bottom * row_step, left * LANES, right * LANES
                )
                area = np.float32(max((right - left) * (bottom - top), 1))
                earlier, latest = latest, sums * splat(np.float32(_BYTE_SCALE) / area)
                strongest = maximum(strongest, latest)
            if regions[region, 2] == CONTRAST:
                value = maximum(root(earlier) - root(latest) + splat(128), splat(0))
            else:
                value = root(strongest)
            store(features, row * features.shape[1] + column + region * LANES, minimum(value, splat(255)))
