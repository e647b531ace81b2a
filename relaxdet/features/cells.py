"""Channels summed into cells of 4×4 pixels, and their integral images.

Every channel function returns float32 (rows, columns, 32·blocks) with values from 0 to about `CELL_MAX`.
"""

import cv2
import numpy as np

from relaxdet.jit import kernel
from relaxdet.lanes import LANES, load, maximum, minimum, splat, store

CELL = 4
CELL_MAX = 100
"""Integral images are 16-bit and wrap around, so sums are exact only up to 65535 / CELL_MAX cells."""


def cell_means(image: np.ndarray) -> np.ndarray:
    height, width = image.shape[:2]
    return cv2.resize(image, (width // CELL, height // CELL), interpolation=cv2.INTER_AREA)


def cell_histograms(codes: np.ndarray, bins: int) -> np.ndarray:
    """How often each code of a uint8 image occurs in each cell."""
    cells = np.zeros((codes.shape[0] // CELL, codes.shape[1] // CELL, bins), np.float32)
    _count_codes(codes, cells)
    return cells


@kernel
def _count_codes(codes: np.ndarray, cells: np.ndarray) -> None:
    vote = np.float32(CELL_MAX // CELL**2)
    for y in range(codes.shape[0]):
        row = cells[y // CELL]
        # Neighbouring pixels often share a bin, so visit the cells in turn to keep the adds independent.
        for inner in range(CELL):
            for column in range(len(row)):
                row[column, codes[y, column * CELL + inner]] += vote


@kernel
def integrate(cells: np.ndarray, integrals: np.ndarray) -> None:
    """Fill uint16 (blocks, rows + 1, columns + 1, 32) with running sums of the rounded cells."""
    rows, columns, channels = cells.shape
    rounded = np.empty(LANES, np.uint16)
    wrapped = np.empty(columns * LANES, np.uint16)
    for block in range(len(integrals)):
        integral = integrals[block].reshape(rows + 1, (columns + 1) * LANES)
        integral[0] = 0
        for row in range(rows):
            running = splat(0)
            for column in range(columns):
                cell = load(cells, (row * columns + column) * channels + block * LANES)
                store(rounded, 0, minimum(maximum(cell, splat(0)), splat(CELL_MAX)) + splat(0.5))
                running = running + load(rounded, 0)
                store(wrapped, column * LANES, running)
            above, below = integral[row, LANES:], integral[row + 1, LANES:]
            integral[row + 1, :LANES] = 0
            for index in range(len(wrapped)):
                below[index] = above[index] + wrapped[index]
