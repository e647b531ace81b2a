"""The compiled loops of `hog`.

They resample the image as they go, in tiles of a fixed width. With flat scratch arrays and constant strides,
the loops compile to whole vectors, with no remainders and hardly any checks for overlap.
"""

import numpy as np

from relaxdet.jit import inlined, kernel

CELL = 8
ORIENTATIONS = 9
BLOCK_VALUES = 4 * ORIENTATIONS
COLOUR_VALUES = 12
UNIT = 255
"""The byte that stands for 1."""

_CLIP = np.float32(0.2)
_NOISE_FLOOR = np.float32(16)  # Added to a block's norm, so that flat areas stay near zero.

# From the sum of a cell's B, G and R to its mean luma and two chromas, scaled to similar spreads.
_LUMA = np.array([0.114, 0.587, 0.299])
_TO_LUMA_CHROMA = (
    np.array([_LUMA, 2.85 * ([0, 0, 1] - _LUMA), 2.26 * ([1, 0, 0] - _LUMA)], np.float32) / CELL**2
)
_COLOUR_GAIN = np.float32(0.7)  # Against the gradients, which share the SVM's regulariser.

_TILE = 128
_TILE_CELLS = _TILE // CELL
TILE_BLOCKS = _TILE_CELLS - 2  # Gradients need a rim, which costs a cell, and a block spans two.
_STRIP = CELL * _TILE
_PLANE = _STRIP + 3 * _TILE  # A row of cells, its rim above and below, and slack for reads past the end.
_HISTOGRAMS = ORIENTATIONS * 2 * _TILE_CELLS


def _vote_weights(cell: int) -> np.ndarray:
    """How much each of a block's 16 pixels along one axis gives to its first or second cell."""
    position = (np.arange(2 * CELL) + 0.5) / CELL
    share = np.maximum(1 - np.abs(position - cell - 0.5), 0)
    return (share * np.exp(-0.5 * (position - 1) ** 2)).astype(np.float32)


_TO_FIRST, _TO_SECOND = _vote_weights(0), _vote_weights(1)


@inlined
def _neighbours(position: float, size: int) -> tuple[int, np.float32]:
    """The pixel before a position on pixel edges, and the weight of the pixel after."""
    inside = min(max(position - 0.5, 0.0), size - 1.0)
    before = max(min(int(inside), size - 2), 0)
    return before, np.float32(inside - before)


@inlined
def _colour(word: int, colour: int) -> np.float32:
    return np.float32(np.int32((word >> np.uint32(8 * colour)) & np.uint32(255)))


@inlined
def _between(first: np.float32, second: np.float32, share: np.float32) -> np.float32:
    return first + (second - first) * share


@kernel
def _interpolate(words: np.ndarray, across: np.ndarray, down: np.float32, planes: np.ndarray) -> None:
    """One row of each colour plane from the four neighbours of each of its pixels."""
    for x in range(_TILE):
        top_left, top_right = words[2 * x], words[2 * x + 1]
        low_left, low_right = words[2 * (_TILE + x)], words[2 * (_TILE + x) + 1]
        share = across[x]
        for colour in range(3):
            top = _between(_colour(top_left, colour), _colour(top_right, colour), share)
            low = _between(_colour(low_left, colour), _colour(low_right, colour), share)
            planes[colour * _PLANE + x] = _between(top, low, down)


@inlined
def _orientation(across: np.float32, down: np.float32) -> np.float32:
    """The unsigned direction, from 0 to 9 in bins."""
    wide, tall = abs(across), abs(down)
    shorter, longer = (wide, tall) if tall > wide else (tall, wide)
    ratio = shorter / (longer + np.float32(1e-12))
    square = ratio * ratio
    angle = ratio * (np.float32(0.995354) + square * (np.float32(-0.288679) + square * np.float32(0.079331)))
    angle = np.float32(np.pi / 2) - angle if tall > wide else angle
    angle = np.float32(np.pi) - angle if across * down < 0 else angle
    return angle * np.float32(ORIENTATIONS / np.pi)


@kernel
def _gradients(planes: np.ndarray, gradients: np.ndarray) -> None:
    """The magnitudes of a row of cells, then their orientations."""
    for pixel in range(_STRIP):
        across = down = energy = np.float32(0)
        for colour in range(3):
            corner = colour * _PLANE + pixel
            dx = planes[corner + _TILE + 2] - planes[corner + _TILE]
            dy = planes[corner + 2 * _TILE + 1] - planes[corner + 1]
            if dx * dx + dy * dy > energy:
                across, down, energy = dx, dy, dx * dx + dy * dy
        gradients[pixel] = np.sqrt(energy)
        gradients[_STRIP + pixel] = _orientation(across, down)


@kernel
def _vote_down(gradients: np.ndarray, centre: np.float32, carried: np.ndarray, sums: np.ndarray) -> None:
    """One orientation's votes in a row of cells, summed down each column of pixels.

    The row completes the blocks above it (`sums`) and starts those below (`carried`), for both their cells.
    """
    for x in range(_TILE):
        upper, lower = carried[x], carried[_TILE + x]
        next_upper = next_lower = np.float32(0)
        for y in range(CELL):
            pixel = y * _TILE + x
            # Orientations wrap around, so a vote is near when it is far from the opposite one.
            distance = abs(abs(gradients[_STRIP + pixel] - centre) - np.float32(ORIENTATIONS / 2))
            vote = gradients[pixel] * max(distance - np.float32(ORIENTATIONS / 2 - 1), np.float32(0))
            next_upper += vote * _TO_FIRST[y]
            next_lower += vote * _TO_SECOND[y]
            upper += vote * _TO_FIRST[CELL + y]
            lower += vote * _TO_SECOND[CELL + y]
        sums[x], sums[_TILE + x] = upper, lower
        carried[x], carried[_TILE + x] = next_upper, next_lower


@kernel
def _vote_across(sums: np.ndarray, histograms: np.ndarray) -> None:
    """Column sums become the left cells of every block, then the right cells."""
    for block in range(_HISTOGRAMS):
        left = right = np.float32(0)
        for x in range(CELL):
            near, far = sums[block * CELL + x], sums[block * CELL + CELL + x]
            left += near * _TO_FIRST[x] + far * _TO_FIRST[CELL + x]
            right += near * _TO_SECOND[x] + far * _TO_SECOND[CELL + x]
        histograms[block], histograms[_HISTOGRAMS + block] = left, right


@kernel
def _normalise(histograms: np.ndarray, scales: np.ndarray, floor: np.float32, limit: np.float32) -> None:
    """Divide each column by its norm plus `floor`, and clip it."""
    for block in range(len(scales)):
        scales[block] = 0
    for value in range(BLOCK_VALUES):
        for block in range(len(scales)):
            scales[block] += histograms[value, block] * histograms[value, block]
    for block in range(len(scales)):
        scales[block] = np.float32(1) / (np.sqrt(scales[block]) + floor)
    for value in range(BLOCK_VALUES):
        for block in range(len(scales)):
            histograms[value, block] = min(histograms[value, block] * scales[block], limit)


@kernel
def _cell_colours(planes: np.ndarray, sums: np.ndarray, colours: np.ndarray) -> None:
    """(cells, 3) mean luma and chromas of a row of cells."""
    for x in range(_TILE):
        blue = green = red = np.float32(0)
        for y in range(CELL):
            pixel = (y + 1) * _TILE + x + 1
            blue, green, red = (
                blue + planes[pixel],
                green + planes[_PLANE + pixel],
                red + planes[2 * _PLANE + pixel],
            )
        for channel in range(3):
            mix = _TO_LUMA_CHROMA[channel]
            sums[channel * _TILE + x] = mix[0] * blue + mix[1] * green + mix[2] * red
    for cell in range(_TILE_CELLS):
        for channel in range(3):
            total = np.float32(0)
            for x in range(CELL):
                total += sums[channel * _TILE + cell * CELL + x]
            colours[cell, channel] = total


@inlined
def _byte(value: np.float32) -> np.int32:
    return np.int32(min(max(value + np.float32(0.5), np.float32(0)), np.float32(UNIT)))


@inlined
def _contrast(difference: np.float32) -> np.int32:
    """Without its sign, as an object may be lighter or darker than what lies behind it."""
    return _byte(np.sqrt(abs(difference) * np.float32(UNIT / 2)) * _COLOUR_GAIN)


@kernel
def _write_blocks(histograms: np.ndarray, colours: np.ndarray, first: int, blocks: np.ndarray) -> None:
    """One tile's values, as bytes, from column `first` on."""
    for row in range(len(blocks)):
        for column in range(min(TILE_BLOCKS, blocks.shape[1] - first)):
            place = np.uint64(first + column)
            for value in range(BLOCK_VALUES):
                share = histograms[value, row * _TILE_CELLS + column]
                blocks[row, place, value] = np.int32(share * np.float32(UNIT) + np.float32(0.5))
            if blocks.shape[2] == BLOCK_VALUES:
                continue
            for channel in range(3):
                top_left, top_right = colours[row, column, channel], colours[row, column + 1, channel]
                low_left, low_right = colours[row + 1, column, channel], colours[row + 1, column + 1, channel]
                mean = (top_left + top_right + low_left + low_right) * np.float32(0.25)
                start = BLOCK_VALUES + 4 * channel
                blocks[row, place, start] = _byte(mean * _COLOUR_GAIN + np.float32(128 if channel else 0))
                blocks[row, place, start + 1] = _contrast(top_left + top_right - low_left - low_right)
                blocks[row, place, start + 2] = _contrast(top_left - top_right + low_left - low_right)
                blocks[row, place, start + 3] = _contrast(top_left - top_right - low_left + low_right)


@kernel
def fill_blocks(
    pairs: np.ndarray, width: int, grids: np.ndarray, pieces: np.ndarray, blocks: np.ndarray
) -> None:
    """Fill the same `pieces` of each grid: (first column, first row, rows) of blocks, one tile wide."""
    height = (len(pairs) + 1) // width
    sources, across = np.empty(_TILE, np.uint64), np.empty(_TILE, np.float32)
    fetched = np.empty(2 * _TILE, np.uint64)
    words = fetched.view(np.uint32)
    planes = np.zeros(3 * _PLANE, np.float32)
    gradients = np.empty(2 * _STRIP, np.float32)
    carried = np.zeros(ORIENTATIONS * 2 * _TILE, np.float32)
    sums = np.zeros(ORIENTATIONS * 2 * _TILE + CELL, np.float32)
    cells = np.empty(2 * _HISTOGRAMS, np.float32)
    histograms = np.empty((BLOCK_VALUES, blocks.shape[1] * _TILE_CELLS), np.float32)
    scales = np.empty(blocks.shape[1] * _TILE_CELLS, np.float32)
    colours = np.empty((blocks.shape[1] + 1, _TILE_CELLS, 3), np.float32)
    for grid in range(len(grids)):
        left, top, step = grids[grid, 0], grids[grid, 1], grids[grid, 2]
        for piece in range(len(pieces)):
            first_column, first_row, rows = pieces[piece, 0], pieces[piece, 1], pieces[piece, 2]
            for x in range(_TILE):
                sources[x], across[x] = _neighbours(left + (first_column * CELL + x - 0.5) * step, width)
            for row in range(rows + 1):
                for y in range(2 if row else 0, CELL + 2):
                    above, down = _neighbours(top + ((first_row + row) * CELL + y - 0.5) * step, height)
                    upper, lower = np.uint64(above * width), np.uint64(min(above + 1, height - 1) * width)
                    for x in range(_TILE):
                        source = sources[x]
                        fetched[x], fetched[_TILE + x] = pairs[upper + source], pairs[lower + source]
                    _interpolate(words, across, down, planes[y * _TILE :])
                _gradients(planes, gradients)
                if blocks.shape[3] > BLOCK_VALUES:
                    _cell_colours(planes, sums, colours[row])
                for colour in range(3):  # The last two rows of pixels are the first of the next row of cells.
                    for x in range(2 * _TILE):
                        planes[colour * _PLANE + x] = planes[colour * _PLANE + _STRIP + x]
                for orientation in range(ORIENTATIONS):
                    start = orientation * 2 * _TILE
                    _vote_down(gradients, np.float32(orientation), carried[start:], sums[start:])
                if row > 0:
                    _vote_across(sums, cells)
                    for value in range(BLOCK_VALUES):
                        for block in range(_TILE_CELLS):
                            place = np.uint64((row - 1) * _TILE_CELLS + block)
                            histograms[value, place] = cells[value * _TILE_CELLS + block]
            _normalise(histograms, scales[: rows * _TILE_CELLS], _NOISE_FLOOR, _CLIP)
            _normalise(histograms, scales[: rows * _TILE_CELLS], np.float32(0.1), np.float32(1))
            _write_blocks(histograms, colours, first_column, blocks[grid, first_row : first_row + rows])
