"""Covariance of seven pixel measures: their 7 deviations and 21 correlations.

Covariance is taken inside each cell and then averaged over a regionlet, rather than taken over the whole
regionlet, so that 16-bit integral images can hold it.
"""

import cv2
import numpy as np

from relaxdet.features.cells import CELL, CELL_MAX
from relaxdet.jit import kernel
from relaxdet.lanes import LANES

MEASURES = 7
"""x, y, brightness, |Ix|, |Iy|, |Ixx|, |Iyy|."""
VARIANCE_FLOOR = 1.0
DEVIATION_GAIN = 2.0


def covariance_cells(image: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    cells = np.zeros((grey.shape[0] // CELL, grey.shape[1] // CELL, LANES), np.float32)
    _correlate(cv2.copyMakeBorder(grey, 1, 1, 1, 1, cv2.BORDER_REPLICATE).astype(np.float32), cells)
    return cells


@kernel
def _correlate(padded: np.ndarray, cells: np.ndarray) -> None:
    real = np.float32
    rows, columns = cells.shape[:2]
    # A row of cells is the innermost axis, so every loop runs on vectors.
    measures = np.empty((MEASURES, CELL * CELL, columns), real)
    deviations = np.empty((MEASURES, columns), real)
    sums = np.empty(columns, real)
    for row in range(rows):
        for pixel in range(CELL * CELL):
            y = row * CELL + pixel // CELL + 1
            for column in range(columns):
                x = column * CELL + pixel % CELL + 1
                centre, left, right = padded[y, x], padded[y, x - 1], padded[y, x + 1]
                above, below = padded[y - 1, x], padded[y + 1, x]
                measures[0, pixel, column] = pixel % CELL
                measures[1, pixel, column] = pixel // CELL
                measures[2, pixel, column] = centre
                measures[3, pixel, column] = abs(right - left)
                measures[4, pixel, column] = abs(below - above)
                measures[5, pixel, column] = abs(left + right - centre - centre)
                measures[6, pixel, column] = abs(above + below - centre - centre)
        channel = MEASURES
        for first in range(MEASURES):
            sums[:] = 0
            for pixel in range(CELL * CELL):
                for column in range(columns):
                    sums[column] += measures[first, pixel, column]
            for pixel in range(CELL * CELL):
                for column in range(columns):
                    measures[first, pixel, column] -= sums[column] / real(CELL * CELL)
            for second in range(first, -1, -1):
                sums[:] = 0
                for pixel in range(CELL * CELL):
                    for column in range(columns):
                        sums[column] += measures[first, pixel, column] * measures[second, pixel, column]
                for column in range(columns):
                    covariance = sums[column] / real(CELL * CELL)
                    if second == first:
                        deviations[first, column] = np.sqrt(covariance + real(VARIANCE_FLOOR))
                        cells[row, column, first] = real(DEVIATION_GAIN) * deviations[first, column]
                    else:
                        correlation = covariance / (deviations[first, column] * deviations[second, column])
                        cells[row, column, channel] = real(CELL_MAX / 2) * (real(1) + correlation)
                channel += second != first
