"""HOG as in "Histograms of Oriented Gradients for Human Detection" (Dalal and Triggs).

Centred gradients of the strongest gamma-compressed colour vote into 9 unsigned orientations and cells of 8×8
pixels, with trilinear interpolation and a Gaussian weight over each block of 2×2 cells. Blocks are normalised
by L2-Hys. Departures: values are rounded to bytes, and the arctangent is a polynomial, good to 0.04°.
Our addition, on request: 12 more values a block for the colour of its cells and their contrasts.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import as_strided

from relaxdet.features.hog_kernels import BLOCK_VALUES, CELL, COLOUR_VALUES, TILE_BLOCKS, UNIT, fill_blocks

__all__ = ["CELL", "UNIT", "HogGrid", "compress_gamma", "empty_blocks", "hog"]

_GAMMA = np.sqrt(np.arange(256) * 255).round().astype(np.uint8)


def compress_gamma(image: np.ndarray) -> np.ndarray:
    """The form of a BGR uint8 image that `hog` reads: square roots, four bytes a pixel."""
    return cv2.cvtColor(cv2.LUT(image, _GAMMA), cv2.COLOR_BGR2BGRA)


def hog(
    pixels: np.ndarray, origins: np.ndarray, steps: np.ndarray, cells: tuple[int, int], colour: bool = False
) -> np.ndarray:
    """(n, rows - 1, columns - 1, 36) uint8 blocks of n grids of `cells` = (columns, rows) on one image.

    `pixels` comes from `compress_gamma`. A grid has its top left corner at `origins[i]` = (x, y) and samples
    the image bilinearly every `steps[i]` pixels, repeating its edges. A block holds 9 orientations for each
    of its cells, column by column, so a 64×128 window has 15 × 7 × 36 = 3,780 values. With `colour`,
    luma and two chromas follow: the mean of each, and its vertical, horizontal and diagonal contrast.
    """
    blocks = empty_blocks(len(steps), cells, colour)
    pieces = [(column, 0, blocks.shape[1]) for column in range(0, blocks.shape[2], TILE_BLOCKS)]
    _fill(pixels, np.column_stack([origins, steps]), np.array(pieces), blocks)
    return blocks


class HogGrid:
    """One grid of `hog`, computed only where it is asked for, and only once."""

    def __init__(
        self,
        pixels: np.ndarray,
        origin: tuple[float, float],
        step: float,
        cells: tuple[int, int],
        colour: bool,
    ) -> None:
        self._pixels, self._grid = pixels, np.array([[*origin, step]])
        self._blocks = empty_blocks(1, cells, colour)
        self._tile_starts = np.arange(0, cells[0] - 1, TILE_BLOCKS)
        self._missing = np.ones((len(self._tile_starts), cells[1] - 1), bool)
        self.shape = cells[1] - 1, cells[0] - 1

    @property
    def complete(self) -> bool:
        return not self._missing.any()

    def blocks(self, wanted: np.ndarray | None = None) -> np.ndarray:
        """All the blocks. Given a mask of `shape`, those outside it may hold anything."""
        if not self.complete:
            new = np.zeros((len(self._missing), self.shape[0] + 2), bool)
            new[:, 1:-1] = self._missing
            if wanted is not None:
                new[:, 1:-1] &= np.logical_or.reduceat(wanted, self._tile_starts, axis=1).T
            tiles, edges = np.nonzero(new[:, 1:] != new[:, :-1])
            pieces = np.column_stack([self._tile_starts[tiles[::2]], edges[::2], edges[1::2] - edges[::2]])
            _fill(self._pixels, self._grid, pieces, self._blocks)
            self._missing &= ~new[:, 1:-1]
        return self._blocks[0]


def empty_blocks(count: int, cells: tuple[int, int], colour: bool) -> np.ndarray:
    """An array of the shape that `hog` returns."""
    if min(cells) < 2:
        raise ValueError("a HOG grid needs at least 2×2 cells")
    return np.empty((count, cells[1] - 1, cells[0] - 1, BLOCK_VALUES + colour * COLOUR_VALUES), np.uint8)


def _fill(pixels: np.ndarray, grids: np.ndarray, pieces: np.ndarray, blocks: np.ndarray) -> None:
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (4,) or not pixels.size:
        raise ValueError("HOG reads the output of compress_gamma")
    if not np.isfinite(grids).all():
        raise ValueError("a HOG grid needs a finite origin and step")
    if pixels.shape[1] == 1:
        pixels = np.repeat(pixels, 2, axis=1)
    height, width = pixels.shape[:2]
    # Overlapping words, so that one load fetches a pixel and its right neighbour.
    words = np.ascontiguousarray(pixels).reshape(-1)[:8].view(np.uint64)
    pairs = as_strided(words, (height * width - 1,), (4,))
    grids, pieces = np.ascontiguousarray(grids, np.float64), np.ascontiguousarray(pieces, np.int64)
    fill_blocks(pairs, width, grids, pieces, blocks)
