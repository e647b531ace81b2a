"""Fisher vectors: how the HOG patches in each window of a box stray from their nearest visual word.

Each patch goes to one word rather than being shared among all, which makes a box cost a few microseconds.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from relaxdet.features.clustering import cluster_centres, nearest_centres
from relaxdet.features.codebook import convolve, principal_axes
from relaxdet.features.scene import Scene
from relaxdet.jit import kernel
from relaxdet.lanes import LANES, load, maximum, minimum, root, splat, store, total

ZERO, SPREAD = 128, 24
"""A feature is a byte with this mean and, over a window, this root mean square."""
_SIDE, _DEPTH = 3, 16
_GRADIENT_CHANNELS = 28
"""The rest of a HOG cell is brightness and colour, which make these vectors worse."""


@dataclass(frozen=True, eq=False)
class Vocabulary:
    dilation: int
    """Cells between the 3×3 taps of a patch."""
    span: int
    """A box is read where it is at most about this many cells across, and at the next level."""
    windows: np.ndarray
    """float32 (n, 4) `xyxy` in fractions of the box."""
    filters: np.ndarray
    """float32 (1, 3, 3, 16, 32): from a patch to its descriptor."""
    words: np.ndarray
    """float32 (words, 32)."""
    sharpness: np.ndarray
    """The same shape: 1 / the deviation of the descriptors around each word."""

    @property
    def width(self) -> int:
        return len(self.windows) * 2 * self.words.size

    def describe(self, reduced: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's descriptor and word."""
        descriptors = convolve(_padded(reduced, self.dilation), self.filters, self.dilation)
        nearest = nearest_centres(descriptors.reshape(-1, LANES), self.words)
        return descriptors, nearest.reshape(reduced.shape[:2])


@dataclass(frozen=True, eq=False)
class FisherEncoder:
    axes: np.ndarray
    """float32 (32, 16): the principal components of square-rooted HOG cells."""
    vocabularies: tuple[Vocabulary, ...]

    @property
    def width(self) -> int:
        return sum(vocabulary.width for vocabulary in self.vocabularies)

    def read(self, scene: Scene, boxes: np.ndarray) -> np.ndarray:
        """uint8 (boxes, width)."""
        features, column = np.empty((len(boxes), self.width), np.uint8), 0
        for vocabulary in self.vocabularies:
            levels = scene.levels_of(boxes, vocabulary.span)
            for level in np.unique(levels).tolist():
                scales, descriptors, words = zip(
                    *(self._level(scene, vocabulary, level + up) for up in range(2)), strict=True
                )
                maps, rows = (np.stack(scales), descriptors, words), np.flatnonzero(levels == level)
                learned = vocabulary.windows, vocabulary.words, vocabulary.sharpness
                _pool(*maps, *learned, boxes, rows, features, column)
            column += vocabulary.width
        return features

    def _level(self, scene: Scene, vocabulary: Vocabulary, level: int) -> tuple[np.ndarray, ...]:
        if (self, level) not in scene.cache:
            scene.cache[self, level] = _project(_rooted(scene, level), self.axes)
        if (vocabulary, level) not in scene.cache:
            scene.cache[vocabulary, level] = vocabulary.describe(scene.cache[self, level])
        return scene.cells_per_pixel(level), *scene.cache[vocabulary, level]


def _windows(count: int, margin: float = 0) -> list[list[float]]:
    lines = np.linspace(-margin, 1 + margin, count + 1).tolist()
    return [[lines[x], lines[y], lines[x + 1], lines[y + 1]] for y in range(count) for x in range(count)]


_PLANS = ((1, 72, _windows(1) + _windows(2), 64), (2, 48, _windows(3, margin=0.12), 32))
"""Dilation, span, windows and words: fine patches for texture, and coarse ones for layout."""


def sample_patches(scene: Scene, count: int, rng: np.random.Generator) -> np.ndarray:
    """float32 (vocabularies, 3·count, 3, 3, 32), from the three finest octaves."""
    found = []
    for octave in range(3):
        cells = _rooted(scene, octave * scene.channels.levels_per_octave)
        rows, columns = (rng.integers(side, size=(count, 1, 1)) for side in cells.shape[:2])
        taps = [(dilation, np.arange(_SIDE) * dilation) for dilation, *_ in _PLANS]
        found.append([_padded(cells, dilation)[rows + at[:, None], columns + at] for dilation, at in taps])
    return np.concatenate(found, axis=1)


def learn_encoder(samples: Sequence[np.ndarray], rng: np.random.Generator) -> FisherEncoder:
    patches = np.concatenate(samples, axis=1)
    axes = np.zeros((LANES, _DEPTH), np.float32)
    axes[:_GRADIENT_CHANNELS] = principal_axes(patches[0, :, 1, 1, :_GRADIENT_CHANNELS], _DEPTH)[1]
    vocabularies = []
    for own, (dilation, span, windows, size) in zip(patches, _PLANS, strict=True):
        flat = _project(own, axes).reshape(len(own), -1)
        variances, directions = principal_axes(flat, LANES)
        filters = directions / (variances + 1e-3) ** 0.25  # Half whitened.
        descriptors = flat @ filters
        words = cluster_centres(descriptors, size, rng)
        nearest = nearest_centres(descriptors, words)
        squares = (descriptors - words[nearest]) ** 2
        # Twenty average patches join each word, so that a rare one is not too sharp.
        sums = np.tile(20 * squares.mean(axis=0) + 1e-3, (size, 1))
        np.add.at(sums, nearest, squares)
        sharpness = np.sqrt((np.bincount(nearest, minlength=size)[:, None] + 20) / sums)
        learned = windows, filters.reshape(1, _SIDE, _SIDE, _DEPTH, LANES), words, sharpness
        vocabularies.append(
            Vocabulary(dilation, span, *(np.array(a, np.float32, order="C") for a in learned))
        )
    return FisherEncoder(axes, tuple(vocabularies))


def _rooted(scene: Scene, level: int) -> np.ndarray:
    return cv2.sqrt(np.abs(scene.hog(level)))


def _project(cells: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return (cells.reshape(-1, LANES) @ axes).reshape(*cells.shape[:-1], -1)


def _padded(cells: np.ndarray, dilation: int) -> np.ndarray:
    if dilation > 1:
        cells = cv2.GaussianBlur(cells, (3, 3), 0, borderType=cv2.BORDER_REPLICATE)
    return cv2.copyMakeBorder(cells, dilation, dilation, dilation, dilation, cv2.BORDER_REPLICATE)


@kernel
def _pool(
    scales: np.ndarray,
    descriptors: tuple[np.ndarray, ...],
    nearest: tuple[np.ndarray, ...],
    windows: np.ndarray,
    words: np.ndarray,
    sharpness: np.ndarray,
    boxes: np.ndarray,
    rows: np.ndarray,
    features: np.ndarray,
    column: int,
) -> None:
    sums, edges = np.empty(2 * words.size, np.float32), np.empty(4, np.int64)
    for row in rows:
        for window in range(len(windows)):
            sums[:] = 0
            for level in range(len(scales)):
                cells, cell_words = descriptors[level], nearest[level]
                for edge in range(4):
                    low, high = boxes[row, edge % 2], boxes[row, edge % 2 + 2]
                    place = (low + (high - low) * windows[window, edge]) * scales[level, edge] + 0.5
                    edges[edge] = min(max(int(place), 0), cell_words.shape[1 - edge % 2])
                weight = splat(level + 1)  # The coarser level has a quarter of the cells.
                for y in range(edges[1], edges[3]):
                    for x in range(edges[0], edges[2]):
                        word = cell_words[y, x] * LANES
                        away = load(cells, (y * cells.shape[1] + x) * LANES) - load(words, word)
                        away = away * load(sharpness, word)
                        spread = (away * away - splat(1)) * splat(0.7)
                        store(sums, 2 * word, load(sums, 2 * word) + away * weight)
                        store(sums, 2 * word + LANES, load(sums, 2 * word + LANES) + spread * weight)
            _normalise(sums, features, row * features.shape[1] + column + window * len(sums))


@kernel
def _normalise(sums: np.ndarray, features: np.ndarray, start: int) -> None:
    """Signed square roots, scaled to a fixed length."""
    energy = splat(0)
    for at in range(0, len(sums), LANES):
        energy = energy + maximum(load(sums, at), splat(0) - load(sums, at))
    gain = splat(SPREAD / np.sqrt(total(energy) / len(sums) + 1e-3))
    for at in range(0, len(sums), LANES):
        value = load(sums, at)
        value = value / root(maximum(value, splat(0) - value) + splat(1e-6)) * gain + splat(ZERO + 0.5)
        store(features, start + at, minimum(maximum(value, splat(0)), splat(255)))
