"""Covariance of seven pixel measures: their 7 deviations and 21 correlations.

Covariance is taken inside each cell and then averaged over a regionlet, rather than taken over the whole
regionlet, so that 16-bit integral images can hold it.
"""

from typing import Any

import cv2
import numpy as np

from relaxdet.features.cells import CELL, CELL_MAX
from relaxdet.jit import inlined, kernel
from relaxdet.lanes import LANES, load, maximum, root, splat, store

MEASURES = 7
"""x, y, brightness, |Ix|, |Iy|, |Ixx|, |Iyy|."""
VARIANCE_FLOOR = 1.0
DEVIATION_GAIN = 2.0


def covariance_cells(image: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    rows, columns = grey.shape[0] // CELL, grey.shape[1] // CELL
    runs = -(-columns // LANES)
    padded = cv2.copyMakeBorder(grey, 1, 1, 1, (runs * LANES - columns + 2) * CELL - 1, cv2.BORDER_REPLICATE)
    # Pixels at the same place in their cells lie side by side, so 32 cells go through each step together.
    phases = np.stack(cv2.split(padded.reshape(len(padded), -1, CELL)), axis=1)
    cells = np.zeros((rows, columns, LANES), np.float32)
    _correlate(phases, cells)
    return cells


@inlined
def _pixels(phases: np.ndarray, y: int, x: int, column: int) -> Any:
    return load(phases, (y * CELL + x % CELL) * phases.shape[2] + column + x // CELL)


@inlined
def _distance(first: Any, second: Any) -> Any:
    return maximum(first - second, second - first)


@kernel
def _correlate(phases: np.ndarray, cells: np.ndarray) -> None:
    pixels = CELL * CELL
    measures = np.empty((pixels, MEASURES, LANES), np.float32)
    means, scales = np.empty((MEASURES, LANES), np.float32), np.empty((MEASURES, LANES), np.float32)
    channels = np.zeros((LANES, LANES), np.float32)
    for row in range(cells.shape[0]):
        for column in range(0, cells.shape[1], LANES):
            for pixel in range(pixels):
                y, x, start = row * CELL + pixel // CELL + 1, pixel % CELL + 1, pixel * MEASURES * LANES
                left, right = _pixels(phases, y, x - 1, column), _pixels(phases, y, x + 1, column)
                above, below = _pixels(phases, y - 1, x, column), _pixels(phases, y + 1, x, column)
                centre = _pixels(phases, y, x, column)
                store(measures, start, splat(pixel % CELL))
                store(measures, start + LANES, splat(pixel // CELL))
                store(measures, start + 2 * LANES, centre)
                store(measures, start + 3 * LANES, _distance(left, right))
                store(measures, start + 4 * LANES, _distance(above, below))
                store(measures, start + 5 * LANES, _distance(left + right, centre + centre))
                store(measures, start + 6 * LANES, _distance(above + below, centre + centre))
            channel = MEASURES
            for first in range(MEASURES):
                for second in range(first, -1, -1):
                    sums = products = splat(0)
                    for pixel in range(pixels):
                        value = load(measures, (pixel * MEASURES + first) * LANES)
                        sums = sums + value
                        products = products + value * load(measures, (pixel * MEASURES + second) * LANES)
                    mean = sums * splat(1 / pixels)
                    store(means, first * LANES, mean)
                    covariance = products * splat(1 / pixels) - mean * load(means, second * LANES)
                    if second == first:
                        deviation = root(covariance + splat(VARIANCE_FLOOR))
                        store(scales, first * LANES, splat(1) / deviation)
                        store(channels, first * LANES, deviation * splat(DEVIATION_GAIN))
                    else:
                        correlation = covariance * load(scales, first * LANES) * load(scales, second * LANES)
                        store(channels, channel * LANES, (correlation + splat(1)) * splat(CELL_MAX / 2))
                        channel += 1
            for lane in range(min(LANES, cells.shape[1] - column)):
                cell = cells[row, column + lane]
                for index in range(LANES):
                    cell[index] = channels[index, lane]
