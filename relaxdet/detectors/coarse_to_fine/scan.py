"""The recursive scan: Table 1 of "Recursive Coarse-to-Fine Localization for Fast Object Detection".

The recursion is unrolled, coarsest level first, so that hypotheses of all scales can compete between levels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, takewhile

import numpy as np

from relaxdet.detectors.coarse_to_fine.pyramid import Pyramid
from relaxdet.detectors.coarse_to_fine.window import Window
from relaxdet.features.hog import UNIT
from relaxdet.jit import kernel

_ALWAYS_KEPT = 50  # Hypotheses that go on whatever the share, as small images have few.


class Filter:
    """A linear classifier of HOG windows, in integers: sums vectorise, and are the same in any order."""

    def __init__(self, weights: np.ndarray, bias: float) -> None:
        magnitudes = np.abs(weights, dtype=np.float64)
        # Fit each weight in 16 bits and any sum in 32, with room for rounding.
        quantum = max(magnitudes.max() / 2**14, magnitudes.sum() * UNIT / 2**30, 1e-30)
        self.integers = np.round(weights / quantum).astype(np.int16).reshape(len(weights), -1)
        self.scale, self.bias = quantum / UNIT, bias

    def score(self, windows: np.ndarray) -> np.ndarray:
        """(n,) scores of (n, rows, columns, values) windows."""
        stacked = windows.reshape(-1, *windows.shape[2:])
        places = np.zeros((len(windows), 3), np.int64)
        places[:, 2] = np.arange(len(windows)) * len(self.integers)
        return self.move_to_best(stacked, places, 0, (0, 0, 0, len(stacked)))[0]

    def move_to_best(
        self, blocks: np.ndarray, places: np.ndarray, radius: int, limits: tuple[int, int, int, int]
    ) -> tuple[np.ndarray, int]:
        """Move each place to the best within `radius`. Returns their scores and the windows tried."""
        sums = np.empty(len(places), np.int32)
        lines = blocks.reshape(len(blocks), blocks.shape[1] * blocks.shape[2])
        tried = _move_to_best(lines, blocks.shape[2], self.integers, places, radius, limits, sums)
        return sums * self.scale + self.bias, tried


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """The outcome of one level."""

    places: np.ndarray
    """(n, 3) scale index, column and row of each window in the pyramid."""
    scores: np.ndarray
    windows_scored: int

    def best(self, count: int) -> "Hypotheses":
        """The `count` highest scores, best first."""
        floor = np.partition(self.scores, -count)[-count] if count < len(self.scores) else -np.inf
        rows = np.flatnonzero(self.scores >= floor)
        rows = rows[np.argsort(-self.scores[rows], kind="stable")[:count]]
        return Hypotheses(self.places[rows], self.scores[rows], self.windows_scored)


def scan(
    pyramid: Pyramid, window: Window, filters: Sequence[Filter], delta: int, keep: float
) -> list[Hypotheses]:
    """The hypotheses at each level, finest first like `filters`. With one filter, that is every window."""
    first = round(math.log2(window.smallest_step) * pyramid.per_octave)
    scales = takewhile(lambda index: _fits(pyramid, index, window), count(first))
    coarsest = len(filters) - 1
    radius = delta if coarsest else 0
    grids = [_block_centres(pyramid, window, index, coarsest, radius) for index in scales]
    places = np.concatenate([np.empty((0, 3), np.int64), *grids])
    found = [_search(pyramid, window, filters[coarsest], coarsest, places, radius)]
    for level in reversed(range(coarsest)):
        places = found[0].places
        if level == coarsest - 1:
            places = found[0].best(max(math.ceil(keep * len(places)), _ALWAYS_KEPT)).places
            places = places[np.argsort(places[:, 0], kind="stable")]
        places = places * (1, 2, 2) - (pyramid.per_octave, pyramid.padding, pyramid.padding)
        found.insert(0, _search(pyramid, window, filters[level], level, places, 1))
    return found


def _fits(pyramid: Pyramid, index: int, window: Window) -> bool:
    """Whether the window lies in the padded image. Past one cell of image, larger scales show nothing new."""
    columns, rows = pyramid.cells(index)
    return columns >= window.columns and rows >= window.rows and max(columns, rows) > 2 * pyramid.padding + 1


def _limits(pyramid: Pyramid, window: Window, index: int, level: int) -> tuple[int, int, int, int]:
    """The first and last column and row at a level whose nine neighbours lead to a finest window."""
    if level == 0:
        columns, rows = pyramid.cells(index)
        return 0, 0, columns - window.columns, rows - window.rows
    left, top, right, bottom = _limits(pyramid, window, index - pyramid.per_octave, level - 1)
    padding = pyramid.padding
    last = [
        have - need for have, need in zip(pyramid.cells(index), window.at_level(level).cells, strict=True)
    ]
    right, bottom = min((right + padding + 1) // 2, last[0]), min((bottom + padding + 1) // 2, last[1])
    return min((left + padding) // 2, right), min((top + padding) // 2, bottom), right, bottom


def _block_centres(
    pyramid: Pyramid, window: Window, finest_index: int, level: int, radius: int
) -> np.ndarray:
    index = finest_index + level * pyramid.per_octave
    left, top, right, bottom = _limits(pyramid, window, index, level)
    columns = np.arange(left, right + 1, 2 * radius + 1) + radius
    rows = np.arange(top, bottom + 1, 2 * radius + 1) + radius
    places = np.empty((len(rows), len(columns), 3), np.int64)
    places[..., 0], places[..., 1], places[..., 2] = index, columns, rows[:, None]
    return places.reshape(-1, 3)


def _search(
    pyramid: Pyramid, window: Window, classifier: Filter, level: int, places: np.ndarray, radius: int
) -> Hypotheses:
    """The best window within `radius` of each place. The places come in order of scale."""
    scores, total = np.empty(len(places)), 0
    indices, starts, counts = np.unique(places[:, 0], return_index=True, return_counts=True)
    for index, start, end in zip(indices.tolist(), starts, starts + counts, strict=True):
        scores[start:end], tried = classifier.move_to_best(
            pyramid.blocks(index), places[start:end], radius, _limits(pyramid, window, index, level)
        )
        total += tried
    return Hypotheses(places, scores, total)


@kernel
def _move_to_best(
    lines: np.ndarray,
    block_values: int,
    weights: np.ndarray,
    places: np.ndarray,
    radius: int,
    limits: tuple[int, int, int, int],
    sums: np.ndarray,
) -> int:
    left, top, right, bottom = limits
    tried = 0
    for place in range(len(places)):
        x, y = places[place, 1], places[place, 2]
        best = np.int32(-(2**31))
        for row in range(min(max(y - radius, top), bottom), max(min(y + radius, bottom), top) + 1):
            for column in range(min(max(x - radius, left), right), max(min(x + radius, right), left) + 1):
                total = np.int32(0)
                for line in range(len(weights)):
                    for value in range(weights.shape[1]):
                        feature = lines[row + line, np.uint64(column * block_values + value)]
                        total = np.int32(total + np.int32(feature) * np.int32(weights[line, value]))
                tried += 1
                if total > best:
                    best, places[place, 1], places[place, 2] = total, column, row
        sums[place] = best
    return tried
