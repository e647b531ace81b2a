"""Which regions each stage reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relaxdet.boxes import as_boxes
from relaxdet.features.regionlets import CONTRAST, MARGIN, MAX_POOLED, MAX_SPAN, UNITS, Pool
from relaxdet.features.scene import Scene
from relaxdet.jit import kernel
from relaxdet.lanes import LANES, load, maximum, minimum, splat, store

Rectangle = tuple[int, int, int, int]
Region = tuple[int, int, list[Rectangle]]
"""A block of channels, how it is pooled, and the regionlets."""

_SHARE = {"hog": 3.0, "lbp": 0.9, "covariance": 1.0, "colour": 0.7, "textures": 0.8, "parts": 0.8}
_DETAIL_REGIONLETS = 7
_WHOLE: Rectangle = (0, 0, UNITS, UNITS)
_CORE: Rectangle = (5, 5, UNITS - 5, UNITS - 5)


@dataclass(frozen=True, eq=False)
class Descriptor:
    """All the features of a box: regions, and with `context` its size and place."""

    pools: tuple[Pool, ...]
    context: bool = False

    @property
    def width(self) -> int:
        return sum(pool.width for pool in self.pools) + LANES * self.context

    @property
    def head(self) -> "Descriptor":
        """The leading features: geometry and the first pool."""
        return Descriptor(self.pools[:1], self.context)

    def read(self, scene: Scene, boxes: np.ndarray) -> np.ndarray:
        """uint8 (boxes, width)."""
        features = np.empty((len(boxes), self.width), np.uint8)
        if self.context:
            _geometry(as_boxes(boxes), scene.width, scene.height, features)
        column = LANES * self.context
        for pool in self.pools:
            pool.read_into(scene, boxes, features, column)
            column += pool.width
        return features


@kernel
def _geometry(boxes: np.ndarray, width: int, height: int, features: np.ndarray) -> None:
    """Fill the first 32 features with each box's size, aspect and place in the image."""
    values = np.zeros(LANES, np.float32)
    for row in range(len(boxes)):
        left, top, right, bottom = boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]
        # Fourth roots spread sizes almost as logarithms would, for less.
        across, down = np.sqrt(np.sqrt(right - left)), np.sqrt(np.sqrt(bottom - top))
        values[0], values[1], values[2] = 44 * across, 44 * down, 22 * (across + down)
        values[3] = 128 + 512 * (across - down) / (across + down)
        values[4], values[5], values[6] = (
            255 * left / width,
            255 * right / width,
            127 * (left + right) / width,
        )
        values[7], values[8], values[9] = (
            255 * top / height,
            255 * bottom / height,
            127 * (top + bottom) / height,
        )
        bounded = minimum(maximum(load(values, 0), splat(0)), splat(255))
        store(features, row * features.shape[1], bounded)


def make_pool(span: int, regions: Sequence[Region]) -> Pool:
    table = [(block, len(rectangles), pooling) for block, pooling, rectangles in regions]
    regionlets = [rectangle for _, _, rectangles in regions for rectangle in rectangles]
    return Pool(span, np.array(table, np.int32), np.array(regionlets, np.int32))


def grid(block: int, count: int, margin: int = 0) -> list[Region]:
    """count × count plain regions over the box and a margin around it."""
    lines = np.linspace(-margin, UNITS + margin, count + 1).round().astype(int).tolist()
    return [
        (block, MAX_POOLED, [(lines[x], lines[y], lines[x + 1], lines[y + 1])])
        for y in range(count)
        for x in range(count)
    ]


def _rectangle(rng: np.random.Generator, smallest: int, largest: int, margin: int) -> Rectangle:
    width, height = np.exp(rng.uniform(np.log(smallest), np.log(largest + 1), 2)).astype(int).tolist()
    left, top = (int(rng.integers(-margin, UNITS + margin - side + 1)) for side in (width, height))
    return left, top, left + width, top + height


def _shifted(rectangle: Rectangle, x: int, y: int, margin: int) -> Rectangle:
    left, top, right, bottom = rectangle
    x = min(max(x, -margin - left), UNITS + margin - right)
    y = min(max(y, -margin - top), UNITS + margin - bottom)
    return left + x, top + y, right + x, bottom + y


def _random_block(block_kinds: Sequence[str], rng: np.random.Generator) -> int:
    shares = np.array([_SHARE[kind] for kind in block_kinds])
    return int(rng.choice(len(shares), p=shares / shares.sum()))


def _random_margin(rng: np.random.Generator, context: bool) -> int:
    return int(rng.choice([0, 2, 8], p=[0.5, 0.35, 0.15])) if context else 0


def _scattered(
    first: Rectangle, copies: int, reach: int, margin: int, rng: np.random.Generator
) -> list[Rectangle]:
    shifts = rng.integers(-reach, reach + 1, (copies, 2)).tolist()
    return [first, *(_shifted(first, x, y, margin) for x, y in shifts)]


def _random_region(
    block_kinds: Sequence[str], rng: np.random.Generator, largest: int, context: bool
) -> Region:
    block, margin, style = _random_block(block_kinds, rng), _random_margin(rng, context), rng.random()
    smallest = 3 if block_kinds[block] == "hog" else 5
    if style < 0.45:
        return block, MAX_POOLED, [_rectangle(rng, smallest, largest, margin)]
    first = _rectangle(rng, smallest, min(largest, 14), margin)
    if context and style < 0.65:
        width, height = first[2] - first[0], first[3] - first[1]
        x, y = [(width, 0), (-width, 0), (0, height), (0, -height)][rng.integers(4)]
        return block, CONTRAST, [first, _shifted(first, x, y, MARGIN)]
    return block, MAX_POOLED, _scattered(first, int(rng.integers(1, 4)), 5, margin, rng)


def _detail_region(
    block_kinds: Sequence[str], rng: np.random.Generator, sides: range, context: bool
) -> Region:
    """Many small regionlets close together, whose maximum finds a detail wherever it has slipped to."""
    margin = min(_random_margin(rng, context), 2)
    first = _rectangle(rng, sides[0], sides[-1], margin)
    regionlets = _scattered(first, _DETAIL_REGIONLETS - 1, sides[-1] // 2 + 1, margin, rng)
    return _random_block(block_kinds, rng), MAX_POOLED, regionlets


def _rim(block: int) -> list[Region]:
    """The contrast across each edge of the box."""
    inside = [(0, 0, 5, UNITS), (UNITS - 5, 0, UNITS, UNITS), (0, 0, UNITS, 5), (0, UNITS - 5, UNITS, UNITS)]
    outward = [(-5, 0), (5, 0), (0, -5), (0, 5)]
    return [
        (block, CONTRAST, [strip, _shifted(strip, x, y, MARGIN)])
        for strip, (x, y) in zip(inside, outward, strict=True)
    ]


def detector_descriptor(
    block_kinds: Sequence[str], regions: int, context: bool, detail: float, rng: np.random.Generator
) -> Descriptor:
    """Grids and random regions, smaller ones at twice the resolution, and a share of `detail` regions."""
    tiny, small = round(regions * detail * 0.6), round(regions * detail * 0.4)
    plain = regions - tiny - small
    blocks = range(len(block_kinds))
    coarse = [region for block in blocks for region in grid(block, 1)] + grid(0, 4) + grid(0, 3)
    coarse += [region for block in blocks for region in grid(block, 2)]
    if context:
        coarse += _rim(0) + grid(0, 6, margin=3)
    fine = [_random_region(block_kinds, rng, UNITS // 2 - 1, context) for _ in range(plain // 5)]
    coarse = coarse[: plain // 2]
    coarse += [_random_region(block_kinds, rng, UNITS, context) for _ in range(plain - len(fine + coarse))]
    fine += [_detail_region(block_kinds, rng, range(2, 8), context) for _ in range(small)]
    finest = [_detail_region(block_kinds, rng, range(1, 6), context) for _ in range(tiny)]
    # Boosting samples runs of neighbouring regions, so neighbours should differ.
    pools = [
        make_pool(MAX_SPAN << octave, [chosen[index] for index in rng.permutation(len(chosen))])
        for octave, chosen in enumerate((coarse, fine, finest))
        if chosen
    ]
    return Descriptor(tuple(pools), context)


def ranking_descriptor(block_kinds: Sequence[str]) -> Descriptor:
    """A first pool small enough to read for every prior box, and a second for the promising ones."""
    colour = block_kinds.index("colour") if "colour" in block_kinds else 0
    first = [*grid(0, 3, margin=2), (colour, MAX_POOLED, [_CORE]), (colour, CONTRAST, [_CORE, _WHOLE])]
    second = grid(0, 4) + _rim(0) + _rim(colour)
    for block in range(1, len(block_kinds)):
        second += [(block, MAX_POOLED, [(2, top, 22, top + 11)]) for top in (1, 12)]
    return Descriptor((make_pool(MAX_SPAN, first), make_pool(MAX_SPAN, second)), context=True)


def descent_pool(block_kinds: Sequence[str], kinds: Sequence[str]) -> Pool:
    """HOG and the other `kinds` on grids that reach past the box, where the rest of the object may lie."""
    regions = grid(0, 6, margin=4)
    for block, kind in enumerate(block_kinds):
        if block and kind in kinds:
            regions += _rim(block) if kind in ("colour", "covariance") else grid(block, 3, margin=4)
    return make_pool(MAX_SPAN, regions)
