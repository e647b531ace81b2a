"""The working resolution, chosen from the labels, and the tiles that a large working image is cut into."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from relaxdet.boxes import areas, as_boxes, centres, sizes
from relaxdet.data.dataset import Sample
from relaxdet.features.scene import resize
from relaxdet.pipeline.settings import ResolutionSettings

TILE = 1280
TILE_OVERLAP = 256
_ZOOM_STEP = 4
_CHEAP_PIXELS = 0.12e6
_COSTLY_PIXELS = 0.6e6
_MOST_ENLARGEMENT = 2.5


@dataclass(frozen=True, eq=False)
class Tile:
    image: np.ndarray
    scale: np.ndarray
    """Tile pixels for each pixel of the photo, as `xyxy`."""
    origin: np.ndarray
    """Where the tile starts in the scaled photo, as `xyxy`."""
    core: np.ndarray
    """The tile answers for boxes that are centred in this rectangle…"""
    sides: tuple[float, float]
    """…and whose longer side lies in this range."""

    def from_photo(self, boxes: np.ndarray) -> np.ndarray:
        return as_boxes(boxes * self.scale - self.origin)

    def to_photo(self, boxes: np.ndarray) -> np.ndarray:
        return as_boxes((boxes + self.origin) / self.scale)

    def fits(self, boxes: np.ndarray) -> np.ndarray:
        longer = sizes(boxes).max(axis=1)
        return (longer >= self.sides[0]) & (longer <= self.sides[1])

    def owns(self, boxes: np.ndarray) -> np.ndarray:
        centre = centres(boxes)
        return ((centre >= self.core[:2]) & (centre <= self.core[2:])).all(axis=1) & self.fits(boxes)


@dataclass(frozen=True)
class Framing:
    max_scale: float
    pixels: float
    """No working image is larger."""
    longest_object: float
    """In working pixels."""

    def factor(self, width: float, height: float) -> float:
        return min(self.max_scale, float(np.sqrt(self.pixels / (width * height))))

    def working_size(self, width: int, height: int) -> tuple[int, int]:
        factor = self.factor(width, height)
        return max(1, round(width * factor)), max(1, round(height * factor))

    def zooms(self, size: tuple[int, int]) -> Iterator[tuple[float, tuple[float, float]]]:
        """Each reduction at which a working image is read, with the range of box sides found there."""
        zoom, shortest = 1.0, 0.0
        while _needs_tiles(size[0] * zoom, size[1] * zoom) and self.longest_object * zoom > TILE_OVERLAP:
            yield zoom, (shortest, TILE_OVERLAP)
            zoom, shortest = zoom / _ZOOM_STEP, 0.75 * TILE_OVERLAP / _ZOOM_STEP
        yield zoom, (shortest, np.inf)

    def tiles(
        self, image: np.ndarray, photo: tuple[int, int] | None = None, size: tuple[int, int] | None = None
    ) -> Iterator[Tile]:
        """`photo` is the size that boxes refer to, if `image` is a reduced copy; `size` the working size."""
        photo = photo or (image.shape[1], image.shape[0])
        size = size or self.working_size(*photo)
        for zoom, sides in self.zooms(size):
            width, height = max(1, round(size[0] * zoom)), max(1, round(size[1] * zoom))
            scaled = resize(image, width, height)
            scale = np.array([width / photo[0], height / photo[1]] * 2, np.float32)
            side = TILE if _needs_tiles(width, height) else max(width, height)
            for top, core_top, core_bottom in _spans(height, side):
                for left, core_left, core_right in _spans(width, side):
                    pixels = np.ascontiguousarray(scaled[top : top + side, left : left + side])
                    core = np.array([core_left, core_top, core_right, core_bottom])
                    yield Tile(pixels, scale, np.array([left, top] * 2, np.float32), core, sides)


def _needs_tiles(width: float, height: float) -> bool:
    return width * height > 1.5 * TILE**2


def _spans(length: int, side: int) -> Iterator[tuple[int, float, float]]:
    """Each tile's start along one axis, and the part of it that no other tile sees more centrally."""
    count = max(1, -(-(length - TILE_OVERLAP) // (side - TILE_OVERLAP))) if length > side else 1
    starts = np.linspace(0, max(length - side, 0), count).astype(int)
    borders = [-np.inf, *(starts[1:] + starts[:-1] + side) / 2, np.inf]
    for index, start in enumerate(starts.tolist()):
        # A little slack, so that an object on a border cannot fall between two tiles.
        yield start, borders[index] - start - 8, borders[index + 1] - start + 8


def choose_framing(samples: Sequence[Sample], settings: ResolutionSettings) -> Framing:
    """Small objects get enough pixels to be found and, while that is cheap, typical ones get more."""
    boxes = np.vstack([sample.boxes[~sample.ignored] for sample in samples])
    photos = np.repeat([sample.size for sample in samples], [(~s.ignored).sum() for s in samples], axis=0)
    sides, photo_sides = np.sqrt(areas(boxes)), np.sqrt(photos.prod(axis=1))
    # Objects are either a steady number of pixels across, or a steady share of the photo.
    steady_pixels = np.log(sides).std() < np.log(sides / photo_sides).std() - 0.03
    typical_photo = float(np.median(photo_sides))
    small, typical = np.quantile(sides if steady_pixels else sides / photo_sides * typical_photo, [0.1, 0.5])
    affordable = min(np.sqrt(_CHEAP_PIXELS) / typical_photo, 1)
    comfortable = min(settings.small_object_size / small, np.sqrt(_COSTLY_PIXELS) / typical_photo)
    scale = max(
        0.75 * settings.small_object_size / small,
        comfortable,
        min(settings.object_size / typical, affordable),
    )
    scale = float(min(scale, _MOST_ENLARGEMENT))
    if steady_pixels:
        max_scale, pixels = scale, float(photo_sides.max() * scale) ** 2
    else:
        max_scale, pixels = max(2 * scale, _MOST_ENLARGEMENT), (typical_photo * scale) ** 2
    max_scale = settings.max_scale or max_scale
    pixels = settings.megapixels * 1e6 if settings.megapixels else pixels
    factors = np.minimum(max_scale, np.sqrt(pixels) / photo_sides)
    return Framing(max_scale, pixels, 1.3 * float((sizes(boxes).max(axis=1) * factors).max()))
