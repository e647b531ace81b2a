"""HOG of one image at any scale. A `step` is the number of image pixels in one pixel of a window."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from relaxdet.features.hog import CELL, HogGrid, compress_gamma, empty_blocks, hog
from relaxdet.features.scene import Scene


@dataclass(frozen=True)
class Layout:
    """What all the pyramids of one detector share."""

    per_octave: int
    padding: int
    """Cells beyond each edge of the image."""
    colour: bool

    def of(self, scene: Scene) -> "Pyramid":
        """The scene's pyramid, made once."""
        if self not in scene.cache:
            scene.cache[self] = Pyramid(scene.image, self)
        return scene.cache[self]


class Pyramid:
    """Scale `index` has the step 2^(index / per_octave). Its blocks are computed only where asked for.

    The next coarser level of a scale is the scale one octave up, so levels share their features.
    """

    def __init__(self, image: np.ndarray, layout: Layout) -> None:
        self.per_octave, self.padding, self._colour = layout.per_octave, layout.padding, layout.colour
        self._size = image.shape[1], image.shape[0]
        self._octaves = [compress_gamma(image)]
        while min(self._octaves[-1].shape[:2]) >= 2 * CELL:
            last = self._octaves[-1]
            even = last[: last.shape[0] // 2 * 2, : last.shape[1] // 2 * 2]
            self._octaves.append(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        self._grids: dict[int, HogGrid] = {}

    def cells(self, index: int) -> tuple[int, int]:
        """Columns and rows of a scale, padding included."""
        side, rim = CELL * 2 ** (index / self.per_octave), 2 * self.padding
        return math.ceil(self._size[0] / side) + rim, math.ceil(self._size[1] / side) + rim

    def grid(self, index: int) -> HogGrid:
        if index not in self._grids:
            step = 2 ** (index / self.per_octave)
            octave = self._octave(step)
            step /= 2**octave
            origin = -self.padding * CELL * step
            self._grids[index] = HogGrid(
                self._octaves[octave], (origin, origin), step, self.cells(index), self._colour
            )
        return self._grids[index]

    def locate(self, places: np.ndarray, cells: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """The centres and steps of windows at (n, 3) places: scale index, column and row."""
        steps = 2 ** (places[:, 0] / self.per_octave)
        return (places[:, 1:] - self.padding + np.array(cells) / 2) * CELL * steps[:, None], steps

    def windows_at(self, places: np.ndarray, cells: tuple[int, int]) -> np.ndarray:
        """(n, rows - 1, columns - 1, values) HOG of windows on the grid."""
        windows = empty_blocks(len(places), cells, self._colour)
        for window, (index, column, row) in zip(windows, places.tolist(), strict=True):
            window[:] = self.grid(index).blocks()[row : row + cells[1] - 1, column : column + cells[0] - 1]
        return windows

    def windows(self, centres: np.ndarray, steps: np.ndarray, cells: tuple[int, int]) -> np.ndarray:
        """The same anywhere and at any step. On the grid, the two agree."""
        origins = centres - np.array(cells) * (CELL / 2) * steps[:, None]
        octaves = np.array([self._octave(step) for step in steps], int)
        windows = empty_blocks(len(steps), cells, self._colour)
        for octave in np.unique(octaves):
            chosen = octaves == octave
            windows[chosen] = hog(
                self._octaves[octave],
                origins[chosen] / 2**octave,
                steps[chosen] / 2**octave,
                cells,
                self._colour,
            )
        return windows

    def _octave(self, step: float) -> int:
        """The smallest halving of the image that is still as fine as `step`."""
        return min(max(math.floor(math.log2(step) + 1e-4), 0), len(self._octaves) - 1)
