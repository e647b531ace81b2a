"""Histograms over 32 colours that are learned from the training images."""

import cv2
import numpy as np

from relaxdet.features.cells import cell_histograms
from relaxdet.jit import kernel
from relaxdet.lanes import LANES

_STEP = 8
_LEVELS = 256 // _STEP


def learn_palette(pixels: np.ndarray, seed: int) -> np.ndarray:
    """From (n, 3) BGR pixels, the uint8 (32, 32, 32) table that gives each colour's bin."""
    from scipy.cluster.vq import vq

    from relaxdet.features.clustering import cluster_centres

    cube = np.indices((_LEVELS,) * 3).reshape(3, -1).T * _STEP + _STEP // 2
    centres = cluster_centres(_perceptual(pixels), LANES, np.random.default_rng(seed))
    return vq(_perceptual(cube), centres)[0].astype(np.uint8).reshape((_LEVELS,) * 3)


def _perceptual(pixels: np.ndarray) -> np.ndarray:
    """Lab with lightness turned down, as it changes most with the light."""
    lab = cv2.cvtColor(pixels.astype(np.uint8)[None], cv2.COLOR_BGR2Lab)[0]
    return lab * np.array([0.3, 1, 1], np.float32)


def palette_cells(image: np.ndarray, palette: np.ndarray) -> np.ndarray:
    codes = np.empty(image.shape[:2], np.uint8)
    _look_up(image.reshape(-1, 3), palette, codes.reshape(-1))
    return cell_histograms(codes, LANES)


@kernel
def _look_up(pixels: np.ndarray, palette: np.ndarray, codes: np.ndarray) -> None:
    step = np.uint8(_STEP)
    for index in range(len(codes)):
        codes[index] = palette[pixels[index, 0] // step, pixels[index, 1] // step, pixels[index, 2] // step]
