"""An image with its pyramid of integral images, each level and kind computed when a box first needs it."""

from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from relaxdet.boxes import sizes
from relaxdet.features.cells import CELL, integrate
from relaxdet.features.channels import Channels
from relaxdet.features.gradients import gradient_cells
from relaxdet.lanes import LANES

# glibc hands freed arrays back to the system unless it has once freed a larger one, and every scene would
# then pay for fresh pages. This block is never touched, so it costs no memory.
np.empty(31 << 20, np.uint8)


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize without aliasing, several times faster than OpenCV's general area filter."""
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        half = (image.shape[1] // 2, image.shape[0] // 2)
        image = cv2.resize(image, half, interpolation=cv2.INTER_LINEAR)
    if image.shape[:2] == (height, width):
        return np.ascontiguousarray(image)
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_LINEAR)


@dataclass(eq=False)
class _Level:
    image: np.ndarray
    integrals: np.ndarray
    hog: np.ndarray
    filled: set[str] = field(default_factory=set)


class Scene:
    """One thread's view of one image at working resolution."""

    def __init__(self, image: np.ndarray, channels: Channels | None = None) -> None:
        self.image = image
        self.channels = channels or Channels()
        self.height, self.width = image.shape[:2]
        self.cache: dict[Any, Any] = {}
        """For per-image features other than these channels."""
        self.results: dict[Any, Any] = {}
        """What each stage found here, for the stages after it."""
        self._levels: dict[int, _Level] = {}

    def levels_of(self, boxes: np.ndarray, span: int) -> np.ndarray:
        """The finest level at which each box, with one more cell each way, covers ≤ (span + 1)² cells."""
        # A thin box counts as 5 cells thick, or rounding up its regionlets could overflow their sums.
        width, height = np.maximum(sizes(boxes) / np.float32(CELL), 5).T
        room = np.float32((span + 1) ** 2 - 1)
        shrink = (width + height + np.sqrt((width + height) ** 2 + 4 * room * width * height)) / (2 * room)
        return np.ceil(np.log2(np.maximum(shrink, 1)) * self.channels.levels_per_octave).astype(np.int64)

    def grid(self, level: int) -> tuple[int, int]:
        """The columns and rows of cells at a level."""
        cell = CELL * 2 ** (level / self.channels.levels_per_octave)
        return max(1, int(self.width / cell)), max(1, int(self.height / cell))

    def cells_per_pixel(self, level: int) -> np.ndarray:
        """What to multiply an `xyxy` box by to measure it in a level's cells."""
        columns, rows = self.grid(level)
        return np.array([columns / self.width, rows / self.height] * 2, np.float32)

    def level_image(self, level: int) -> np.ndarray:
        columns, rows = self.grid(level)
        return resize(self.image, columns * CELL, rows * CELL)

    def hog(self, level: int) -> np.ndarray:
        """float32 (rows, columns, 32)."""
        return self._level(level).hog

    def integrals(self, level: int, blocks: frozenset[int]) -> np.ndarray:
        """uint16 (blocks, rows + 1, columns + 1, 32), in which at least the given blocks are filled."""
        block_kinds, found = self.channels.block_kinds, self._level(level)
        for kind in {block_kinds[block] for block in blocks} - found.filled:
            first = block_kinds.index(kind)
            cells = self.channels.cells(kind, found.image, found.hog)
            integrate(cells, found.integrals[first : first + block_kinds.count(kind)])
            found.filled.add(kind)
        return found.integrals

    def _level(self, level: int) -> _Level:
        if level not in self._levels:
            columns, rows = self.grid(level)
            image = self.level_image(level)
            integrals = _cache_aligned((len(self.channels.block_kinds), rows + 1, columns + 1, LANES))
            self._levels[level] = _Level(image, integrals, gradient_cells(image))
        return self._levels[level]

    def largest_footprint(self) -> int:
        """Bytes held once every level and kind is computed."""
        per_cell = LANES * (2 * len(self.channels.block_kinds) + 4) + 3 * CELL**2
        pyramid = 1 / (1 - 4 ** (-1 / self.channels.levels_per_octave))
        return int(self.width * self.height / CELL**2 * per_cell * pyramid)


def _cache_aligned(shape: tuple[int, ...]) -> np.ndarray:
    """An empty uint16 array in which 32 channels fill exactly one cache line."""
    count = int(np.prod(shape))
    buffer = np.empty(count + LANES, np.uint16)
    start = -buffer.ctypes.data % 64 // 2
    return buffer[start : start + count].reshape(shape)
