"""Histograms of the 58 uniform local binary patterns, with one more bin for all the others."""

import cv2
import numpy as np

from relaxdet.features.cells import cell_histograms
from relaxdet.jit import kernel

MARGIN = 3
"""A neighbour counts only if it is this much brighter, so that noise in flat areas makes no pattern."""


def _uniform_bins() -> np.ndarray:
    patterns = np.arange(256, dtype=np.uint8)
    transitions = np.unpackbits(
        (patterns ^ (patterns >> 1 | patterns << 7)).astype(np.uint8)[:, None], axis=1
    ).sum(axis=1)
    uniform = transitions <= 2
    return np.where(uniform, np.cumsum(uniform) - 1, 58).astype(np.uint8)


UNIFORM_BINS = _uniform_bins()


def lbp_cells(image: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    patterns = np.empty_like(grey)
    _patterns(cv2.copyMakeBorder(grey, 1, 1, 1, 1, cv2.BORDER_REPLICATE), patterns)
    return cell_histograms(cv2.LUT(patterns, UNIFORM_BINS), 64)


@kernel
def _patterns(padded: np.ndarray, patterns: np.ndarray) -> None:
    for y in range(patterns.shape[0]):
        above, middle, below, row = padded[y], padded[y + 1], padded[y + 2], patterns[y]
        for x in range(len(row)):
            level = np.int16(middle[x + 1] + MARGIN)
            row[x] = (
                (above[x] >= level)
                | (above[x + 1] >= level) << 1
                | (above[x + 2] >= level) << 2
                | (middle[x + 2] >= level) << 3
                | (below[x + 2] >= level) << 4
                | (below[x + 1] >= level) << 5
                | (below[x] >= level) << 6
                | (middle[x] >= level) << 7
            )
