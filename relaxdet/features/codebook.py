"""Channels from a codebook: k-means centres of whitened patches, learned without labels.

A patch's code is its contrast-normalised similarity to each centre, less a threshold. The same code serves
patches of pixels (textures) and patches of HOG cells (parts).
"""

from dataclasses import dataclass

import numpy as np

from relaxdet.features.clustering import cluster_centres
from relaxdet.jit import kernel
from relaxdet.lanes import LANES, load, maximum, splat, store, total

THRESHOLD = 0.75
GAIN = 30.0
_TOGETHER = 4


@dataclass(frozen=True, eq=False)
class Codebook:
    filters: np.ndarray
    """float32 (blocks, side, side, depth, 32): whitening and centres in one."""
    bias: np.ndarray
    """float32 (32·blocks,)."""
    floor: float
    """Added to a patch's energy, so that a flat patch gets no code."""

    def encode(self, padded: np.ndarray, stride: int, dilation: int, pooling: int) -> np.ndarray:
        """Codes of the patches of a float32 (height, width, depth) map, averaged over `pooling` squared."""
        reach = (self.filters.shape[1] - 1) * dilation + 1
        rows, columns = (((side - reach) // stride + 1) // pooling for side in padded.shape[:2])
        cells = np.zeros((rows, columns, len(self.bias)), np.float32)
        _encode(padded, self.filters, self.bias, np.float32(self.floor), stride, dilation, pooling, cells)
        return cells


def principal_axes(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `count` largest variances of (n, d) points, and their (d, count) directions."""
    variances, directions = np.linalg.eigh(np.cov(points.T))
    return np.abs(variances[-count:]).astype(np.float32), directions[:, -count:].astype(np.float32)


def learn_codebook(patches: np.ndarray, size: int, damping: float, seed: int) -> Codebook:
    """From float32 (n, side, side, depth) patches. `damping` keeps whitening from amplifying noise."""
    flat = patches.reshape(len(patches), -1)
    mean = flat.mean(axis=0)
    centred = flat - mean
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64) / len(flat))
    whitening = (axes / np.sqrt(np.abs(variances) + damping * variances.mean() + 1e-3)).astype(np.float32)
    white = centred @ whitening
    lengths = np.linalg.norm(white, axis=1, keepdims=True)
    white /= lengths + 0.5 * np.median(lengths) + 1e-6
    filters = whitening @ cluster_centres(white, size, np.random.default_rng(seed), spherical=True).T
    energy = ((centred @ filters) ** 2).mean(axis=1)
    blocks = np.moveaxis(filters.reshape(*patches.shape[1:], -1, LANES), 3, 0)
    return Codebook(np.ascontiguousarray(blocks), -mean @ filters, float(0.1 * np.median(energy) + 1e-6))


def convolve(padded: np.ndarray, filters: np.ndarray, dilation: int) -> np.ndarray:
    """The plain responses of `filters`, shaped like a codebook's, at every place where they fit."""
    rows, columns = (side - (filters.shape[1] - 1) * dilation for side in padded.shape[:2])
    bias = np.zeros(len(filters) * LANES, np.float32)
    responses = np.empty((rows * columns + _TOGETHER, len(bias)), np.float32)
    _respond(padded, filters, bias, 1, dilation, 0, rows, columns, responses)
    return responses[: rows * columns].reshape(rows, columns, -1)


@kernel
def _respond(
    padded: np.ndarray,
    filters: np.ndarray,
    bias: np.ndarray,
    stride: int,
    dilation: int,
    first_row: int,
    end_row: int,
    positions: int,
    responses: np.ndarray,
) -> None:
    """Fill `responses` row after row. It needs `_TOGETHER` spare places at its end."""
    blocks, side, _, depth, _ = filters.shape
    size, values = len(bias), padded.reshape(-1)
    for row in range(end_row - first_row):
        for block in range(blocks):
            # Four positions at a time share each load of the filters.
            for x in range(0, positions, _TOGETHER):
                to_second = np.uint64(min(1, positions - 1 - x) * stride * depth)
                to_third = np.uint64(min(2, positions - 1 - x) * stride * depth)
                to_fourth = np.uint64(min(3, positions - 1 - x) * stride * depth)
                first = second = third = fourth = load(bias, block * LANES)
                tap = block * side * side * depth * LANES
                for down in range(side):
                    for across in range(side):
                        pixel = ((first_row + row) * stride + down * dilation) * padded.shape[1] + x * stride
                        for channel in range(depth):
                            at = np.uint64((pixel + across * dilation) * depth + channel)
                            weights = load(filters, tap)
                            tap += LANES
                            first = first + weights * splat(values[at])
                            second = second + weights * splat(values[at + to_second])
                            third = third + weights * splat(values[at + to_third])
                            fourth = fourth + weights * splat(values[at + to_fourth])
                start = (row * positions + x) * size + block * LANES
                store(responses, start, first)
                store(responses, start + size, second)
                store(responses, start + 2 * size, third)
                store(responses, start + 3 * size, fourth)


@kernel
def _encode(
    padded: np.ndarray,
    filters: np.ndarray,
    bias: np.ndarray,
    floor: np.float32,
    stride: int,
    dilation: int,
    pooling: int,
    cells: np.ndarray,
) -> None:
    rows, columns, size = cells.shape
    blocks, positions = len(filters), columns * pooling
    responses = np.empty((positions + _TOGETHER, size), np.float32)
    for y in range(rows * pooling):
        _respond(padded, filters, bias, stride, dilation, y, y + 1, positions, responses)
        for x in range(positions):
            energy = splat(0)
            for block in range(blocks):
                response = load(responses, x * size + block * LANES)
                energy = energy + response * response
            scale = splat(np.float32(1) / np.sqrt(total(energy) / np.float32(size) + floor))
            cell = (y // pooling * columns + x // pooling) * size
            for block in range(blocks):
                excess = load(responses, x * size + block * LANES) * scale - splat(THRESHOLD)
                code = maximum(excess, splat(0)) * splat(GAIN / pooling**2)
                store(cells, cell + block * LANES, load(cells, cell + block * LANES) + code)
