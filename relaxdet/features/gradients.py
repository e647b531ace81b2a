"""The HOG block: 18 signed and 9 unsigned orientations, two magnitudes and the mean colour."""

import cv2
import numpy as np

from relaxdet.features.cells import CELL, cell_means
from relaxdet.jit import kernel
from relaxdet.lanes import LANES

ORIENTATIONS = 18
_NEIGHBOURHOOD = 13
_CONTRAST_FLOOR = 4.0
_VOTE_GAIN = 3.0


def gradient_cells(image: np.ndarray) -> np.ndarray:
    """Each pixel votes with its strongest colour gradient, divided by the mean magnitude around it."""
    height, width = image.shape[:2]
    planes = cv2.split(cv2.copyMakeBorder(image, 1, 1, 1, 1, cv2.BORDER_REPLICATE))
    magnitude, orientation = np.empty((2, height, width), np.float32)
    _polar_gradients(planes[0], planes[1], planes[2], magnitude, orientation)
    surround = cv2.blur(magnitude, (_NEIGHBOURHOOD, _NEIGHBOURHOOD))
    cells = np.zeros((height // CELL, width // CELL, LANES), np.float32)
    _vote(magnitude, orientation, surround, cells)
    _summarise(cell_means(magnitude), cell_means(image), cells)
    return cells


@kernel
def _polar_gradients(
    blue: np.ndarray, green: np.ndarray, red: np.ndarray, magnitude: np.ndarray, orientation: np.ndarray
) -> None:
    """Orientation is in bins, from 0 to 18. The planes carry a border of one pixel."""
    real = np.float32
    for y in range(magnitude.shape[0]):
        for x in range(magnitude.shape[1]):
            dx = real(green[y + 1, x + 2]) - real(green[y + 1, x])
            dy = real(green[y + 2, x + 1]) - real(green[y, x + 1])
            blue_dx = real(blue[y + 1, x + 2]) - real(blue[y + 1, x])
            blue_dy = real(blue[y + 2, x + 1]) - real(blue[y, x + 1])
            red_dx = real(red[y + 1, x + 2]) - real(red[y + 1, x])
            red_dy = real(red[y + 2, x + 1]) - real(red[y, x + 1])
            if blue_dx * blue_dx + blue_dy * blue_dy > dx * dx + dy * dy:
                dx, dy = blue_dx, blue_dy
            if red_dx * red_dx + red_dy * red_dy > dx * dx + dy * dy:
                dx, dy = red_dx, red_dy
            # An arctangent good to 0.25°, which unlike libm's runs on vectors.
            slope = min(abs(dx), abs(dy)) / max(abs(dx), abs(dy), real(1))
            angle = slope * (real(2.25) + real(0.782) * (real(1) - slope))
            angle = real(4.5) - angle if abs(dy) > abs(dx) else angle
            angle = real(9) - angle if dx < 0 else angle
            orientation[y, x] = real(18) - angle if dy < 0 else angle
            magnitude[y, x] = np.sqrt(dx * dx + dy * dy)


@kernel
def _vote(magnitude: np.ndarray, orientation: np.ndarray, surround: np.ndarray, cells: np.ndarray) -> None:
    """Share each vote between the two nearest bins. Bins 18 and 19 stand for 0 and 1 until `_summarise`."""
    width = magnitude.shape[1]
    slots = np.empty(width, np.uint32)
    lower, upper = np.empty(width, np.float32), np.empty(width, np.float32)
    for y in range(magnitude.shape[0]):
        for x in range(width):
            vote = np.float32(_VOTE_GAIN) * magnitude[y, x] / (surround[y, x] + np.float32(_CONTRAST_FLOOR))
            whole = np.int32(orientation[y, x])
            upper[x] = vote * (orientation[y, x] - np.float32(whole))
            lower[x] = vote - upper[x]
            slots[x] = x // CELL * LANES + whole
        row = cells[y // CELL].reshape(-1)
        for inner in range(CELL):
            for column in range(width // CELL):
                x = column * CELL + inner
                row[slots[x]] += lower[x]
                row[slots[x] + np.uint32(1)] += upper[x]


@kernel
def _summarise(magnitude: np.ndarray, colour: np.ndarray, cells: np.ndarray) -> None:
    real = np.float32
    half = ORIENTATIONS // 2
    for row in range(cells.shape[0]):
        for column in range(cells.shape[1]):
            cell = cells[row, column]
            cell[0] += cell[ORIENTATIONS]
            cell[1] += cell[ORIENTATIONS + 1]
            energy = real(0)
            for direction in range(half):
                both = cell[direction] + cell[direction + half]
                cell[ORIENTATIONS + direction] = both
                energy += both
            blue, green = real(colour[row, column, 0]), real(colour[row, column, 1])
            red = real(colour[row, column, 2])
            cell[27] = energy
            cell[28] = magnitude[row, column]
            cell[29] = (blue + green + green + red) * real(0.098)
            cell[30] = real(50) + (red - green) * real(0.5)
            cell[31] = real(50) + (red + green - blue - blue) * real(0.25)
