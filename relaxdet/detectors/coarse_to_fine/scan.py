"""The recursive scan: Table 1 of "Recursive Coarse-to-Fine Localization for Fast Object Detection".

The recursion is unrolled, coarsest level first, so that hypotheses of all scales can compete between levels.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from relaxdet.detectors.coarse_to_fine.pyramid import Pyramid
from relaxdet.detectors.coarse_to_fine.window import Window
from relaxdet.features.hog import UNIT
from relaxdet.jit import inlined, kernel

_UNSCORED = -(2**31)
_ALWAYS_KEPT = 50  # Hypotheses that go on whatever the share, as small images have few.


class Filter:
    """A linear classifier of HOG windows, in integers: sums vectorise, and are the same in any order."""

    def __init__(self, weights: np.ndarray, bias: float) -> None:
        magnitudes = np.abs(weights, dtype=np.float64)
        # Fit each weight in 16 bits and any sum in 32, with room for rounding.
        quantum = max(magnitudes.max() / 2**14, magnitudes.sum() * UNIT / 2**30, 1e-30)
        self.integers = np.round(weights / quantum).astype(np.int16).reshape(len(weights), -1)
        self.scale, self.bias, self.shape = quantum / UNIT, bias, weights.shape[:2]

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


class _Area(NamedTuple):
    """The first and last column and row at which a scale's windows may lie."""

    left: int
    top: int
    right: int
    bottom: int


def scan(
    pyramid: Pyramid, window: Window, filters: Sequence[Filter], delta: int, keep: float
) -> list[Hypotheses]:
    """The hypotheses at each level, finest first like `filters`. With one filter, that is every window."""
    areas = [_finest_areas(pyramid, window)]
    for level in range(1, len(filters)):
        areas.append(_coarser_areas(pyramid, window.at_level(level), areas[-1]))
    radius = delta if len(filters) > 1 else 0
    grids = [_block_centres(index, area, radius) for index, area in areas[-1].items()]
    places = np.concatenate([np.empty((0, 3), np.int64), *grids])
    found = [_search(pyramid, filters[-1], areas[-1], places, radius, sparse=False)]
    if len(filters) > 1:
        places = found[0].best(max(math.ceil(keep * len(places)), _ALWAYS_KEPT)).places
    for level in reversed(range(len(filters) - 1)):
        places = places[np.argsort(places[:, 0], kind="stable")]
        places = places * (1, 2, 2) - (pyramid.per_octave, pyramid.padding, pyramid.padding)
        found.insert(0, _search(pyramid, filters[level], areas[level], places, 1, sparse=True))
        places = found[0].places
    return found


def _finest_areas(pyramid: Pyramid, window: Window) -> dict[int, _Area]:
    """Every scale at which the window fits in the padded image."""
    areas: dict[int, _Area] = {}
    index = round(math.log2(window.smallest_step) * pyramid.per_octave)
    while True:
        columns, rows = pyramid.cells(index)
        # Once the image is a single cell, larger scales show nothing new.
        if columns < window.columns or rows < window.rows or max(columns, rows) == 2 * pyramid.padding + 1:
            return areas
        areas[index] = _Area(0, 0, columns - window.columns, rows - window.rows)
        index += 1


def _coarser_areas(pyramid: Pyramid, window: Window, finer: dict[int, _Area]) -> dict[int, _Area]:
    """One octave up: the positions of `window` that have a neighbour in the finer areas."""
    areas, padding = {}, pyramid.padding
    for finer_index, area in finer.items():
        index = finer_index + pyramid.per_octave
        columns, rows = pyramid.cells(index)
        right = min((area.right + padding + 1) // 2, columns - window.columns)
        bottom = min((area.bottom + padding + 1) // 2, rows - window.rows)
        left, top = min((area.left + padding) // 2, right), min((area.top + padding) // 2, bottom)
        areas[index] = _Area(left, top, right, bottom)
    return areas


def _block_centres(index: int, area: _Area, radius: int) -> np.ndarray:
    columns = np.arange(area.left + radius, area.right + radius + 1, 2 * radius + 1)
    rows = np.arange(area.top + radius, area.bottom + radius + 1, 2 * radius + 1)
    places = np.empty((len(rows), len(columns), 3), np.int64)
    places[..., 0], places[..., 1], places[..., 2] = index, columns, rows[:, None]
    return places.reshape(-1, 3)


def _search(
    pyramid: Pyramid,
    classifier: Filter,
    areas: dict[int, _Area],
    places: np.ndarray,
    radius: int,
    sparse: bool,
) -> Hypotheses:
    """The best window within `radius` of each place. The places come in order of scale.

    A sparse search computes features only under the windows that it tries.
    """
    scores, total = np.empty(len(places)), 0
    ends = np.searchsorted(places[:, 0], list(areas), side="right").tolist()
    for (index, area), start, end in zip(areas.items(), [0, *ends], ends, strict=False):
        if start == end:
            continue
        grid, wanted = pyramid.grid(index), None
        if sparse and not grid.complete:
            corners = np.minimum(np.maximum(places[start:end, 1:] - radius, area[:2]), area[2:])
            wanted = _covered(grid.shape, corners, *(side + 2 * radius for side in classifier.shape))
        scores[start:end], tried = classifier.move_to_best(
            grid.blocks(wanted), places[start:end], radius, area[:]
        )
        total += tried
    return Hypotheses(places, scores, total)


def _covered(shape: tuple[int, int], corners: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """A mask of the rectangles of one size that start at these (column, row) corners."""
    marks = np.zeros(shape, np.uint8)
    marks[corners[:, 1], corners[:, 0]] = 1
    return cv2.dilate(marks, np.ones((rows, columns), np.uint8), anchor=(columns - 1, rows - 1)).view(bool)


@inlined
def _window_sum(lines: np.ndarray, weights: np.ndarray, row: int, start: int) -> np.int32:
    total = np.int32(0)
    for line in range(len(weights)):
        for value in range(weights.shape[1]):
            feature = lines[row + line, np.uint64(start + value)]
            total = np.int32(total + np.int32(feature) * np.int32(weights[line, value]))
    return total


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
    # Neighbourhoods overlap, and each window is scored once.
    known = np.full((bottom + 1, right + 1), _UNSCORED, np.int32)
    tried = 0
    for place in range(len(places)):
        x, y = places[place, 1], places[place, 2]
        sums[place] = _UNSCORED
        for row in range(min(max(y - radius, top), bottom), max(min(y + radius, bottom), top) + 1):
            for column in range(min(max(x - radius, left), right), max(min(x + radius, right), left) + 1):
                if known[row, column] == _UNSCORED:
                    known[row, column] = _window_sum(lines, weights, row, column * block_values)
                    tried += 1
                if known[row, column] > sums[place]:
                    sums[place], places[place, 1], places[place, 2] = known[row, column], column, row
    return tried
