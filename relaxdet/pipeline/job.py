"""A training run: its labelled images, their views, and the map over them."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import numpy as np

from relaxdet.boxes import areas, clip, sizes
from relaxdet.data.dataset import Sample
from relaxdet.data.images import read_image
from relaxdet.evaluation.metrics import count_objects
from relaxdet.features.scene import Scene, resize
from relaxdet.labelled import Labelled
from relaxdet.pipeline.augmentation import augment
from relaxdet.pipeline.framing import Framing, Tile
from relaxdet.pipeline.parallel import Workers
from relaxdet.pipeline.settings import Settings
from relaxdet.pipeline.setup import Setup

Result = TypeVar("Result")

_VISIBLE = 0.85
_EMPTY_IMAGES = 1200


class View(NamedTuple):
    image: int
    variant: int
    """0 is the image as it is; every other number is one random augmentation."""


def seeded(seed: int, purpose: str, *numbers: int) -> np.random.Generator:
    """A generator that depends on nothing else, such as the order of work."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), *numbers])


class Cache:
    """Keeps what it is given until its bytes are spent. A copy sent to another process starts empty."""

    def __init__(self, budget: float = 0) -> None:
        self._left, self._values, self._lock = budget, dict[Any, Any](), Lock()

    def get(self, key: object, make: Callable[[], Result], cost: Callable[[Result], int]) -> Result:
        if key in self._values:
            return self._values[key]
        value = make()
        with self._lock:
            if cost(value) <= self._left:
                self._left -= cost(value)
                self._values[key] = value
        return value

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Cache, ()


def reduced_image(sample: Sample, framing: Framing, cache: Cache) -> np.ndarray:
    """The image, halved for as long as every view of it stays smaller."""
    width, height = framing.working_size(*sample.size)

    def halve() -> np.ndarray:
        image = read_image(sample.image)
        while image.shape[1] >= 2.5 * width and image.shape[0] >= 2.5 * height:
            image = resize(image, image.shape[1] // 2, image.shape[0] // 2)
        return image

    return cache.get(sample.name, halve, lambda image: image.nbytes)


@dataclass(frozen=True, eq=False)
class ViewMaker:
    """All that is needed to make any view, on any machine."""

    samples: Sequence[Sample]
    setup: Setup
    settings: Settings
    cache: Cache
    results: Cache = field(default_factory=partial(Cache, np.inf))

    def tiles(self, view: View, purpose: str) -> Iterator[tuple[Tile, Labelled]]:
        sample, setup = self.samples[view.image], self.setup
        rng = seeded(self.settings.seed, purpose, *view)
        image, boxes, photo = reduced_image(sample, setup.framing, self.cache), sample.boxes, sample.size
        size = setup.framing.working_size(*photo)
        if view.variant:
            mirrored, options = (view.image + view.variant) % 2 == 1, self.settings.augmentation
            fractions = boxes / np.tile(photo, 2)
            image, boxes = augment(image, fractions, size, mirrored, setup.symmetries, options, rng)
            photo = size = image.shape[1], image.shape[0]
        fold = int(setup.folds[view.image])
        member = fold if fold < setup.members else None
        for number, tile in enumerate(setup.framing.tiles(image, photo, size)):
            scene = Scene(tile.image, setup.channels)
            if not view.variant:
                scene = self._remembered(scene, (view.image, number))
            placed = tile.from_photo(boxes)
            inside = clip(placed, scene.width, scene.height)
            seen = (placed[:, 2:] > 0).all(axis=1) & (placed[:, :2] < (scene.width, scene.height)).all(axis=1)
            ignored = sample.ignored | (areas(inside) < _VISIBLE * areas(placed)) | ~tile.fits(placed)
            labels = inside[seen], sample.class_ids[seen], ignored[seen], sample.crowd[seen]
            yield tile, Labelled(scene, *labels, fold, member, rng, view.variant > 0)

    def _remembered(self, scene: Scene, key: tuple[int, int]) -> Scene:
        """Every stage returns to the unaugmented views, so their channels and findings are kept."""
        scene.results = self.results.get(key, dict, len)
        kept = self.cache.get(key, lambda: scene, Scene.largest_footprint)
        kept.cache.clear()
        return kept

    def visit(self, function: Callable[[Tile, Labelled], Result], purpose: str, view: View) -> list[Result]:
        return [function(tile, labelled) for tile, labelled in self.tiles(view, purpose)]


def _without_tile(function: Callable[[Labelled], Result], _: Tile, labelled: Labelled) -> Result:
    return function(labelled)


@dataclass(frozen=True, eq=False)
class TrainingJob:
    maker: ViewMaker
    classes: tuple[str, ...]
    workers: Workers
    memory: float = np.inf
    """The budget in bytes."""

    @property
    def settings(self) -> Settings:
        return self.maker.settings

    @property
    def setup(self) -> Setup:
        return self.maker.setup

    @property
    def samples(self) -> Sequence[Sample]:
        return self.maker.samples

    @property
    def members(self) -> int:
        return self.setup.members

    def rng(self, purpose: str, *numbers: int) -> np.random.Generator:
        return seeded(self.settings.seed, purpose, *numbers)

    @cached_property
    def pixels(self) -> np.ndarray:
        """Of each image at working resolution."""
        return np.array([np.prod(self.setup.framing.working_size(*sample.size)) for sample in self.samples])

    @cached_property
    def object_counts(self) -> np.ndarray:
        return count_objects(self.samples, len(self.classes))

    def object_sizes(self) -> tuple[np.ndarray, np.ndarray]:
        """The (n, 2) sizes of the objects in the pixels of the scenes that find them, and their classes."""
        found, class_ids, framing = [], [], self.setup.framing
        for sample in self.samples:
            working = sizes(sample.boxes[~sample.ignored]) * framing.factor(*sample.size)
            for zoom, (shortest, longest) in framing.zooms(framing.working_size(*sample.size)):
                longer = working.max(axis=1) * zoom
                here = (longer >= shortest) & (longer <= longest)
                found.append(working[here] * zoom)
                class_ids.append(sample.class_ids[~sample.ignored][here])
        return np.vstack(found), np.concatenate(class_ids)

    def views(self, turn: int, megapixels: float = np.inf, objects_only: bool = False) -> list[View]:
        """Augmented views for one pass, new at each `turn`. A small set is seen several times over."""
        images = self._images(objects_only)
        # Empty images only supply negatives, so a set that is mostly empty shows a part of them each turn.
        empty = np.setdiff1d(images, self._images(objects_only=True))
        shown = max(len(images) - len(empty), _EMPTY_IMAGES)
        images = np.setdiff1d(
            images, np.roll(self.rng("empty").permutation(empty), -turn * shown)[shown:]
        ).tolist()
        affordable = min(20e6 / self.pixels.sum(), 500 / len(self.samples))
        repeats = self.settings.augmentation.views or int(np.clip(round(affordable), 1, 8))
        variants = range(turn * repeats + 1, (turn + 1) * repeats + 1)
        return self._within([View(i, v) for v in variants for i in images], megapixels, turn)

    def held_out_views(self, megapixels: float = np.inf, objects_only: bool = False) -> list[View]:
        """Unaugmented views of the images that some member never trains on."""
        images = [image for image in self._images(objects_only) if self.setup.folds[image] < self.members]
        return self._within([View(image, 0) for image in images], megapixels, 0)

    def _images(self, objects_only: bool) -> list[int]:
        return [i for i, sample in enumerate(self.samples) if not objects_only or (~sample.ignored).any()]

    def _within(self, views: list[View], megapixels: float, turn: int) -> list[View]:
        order = self.rng("subset", turn).permutation(len(views))
        pixels = self.pixels[[views[index].image for index in order]]
        before = np.cumsum(pixels) - pixels
        return [views[index] for index in np.sort(order[(before < megapixels * 1e6) | (before < 8 * pixels)])]

    def objects_in(self, views: Iterable[View]) -> np.ndarray:
        """How many objects of each class these views show, and at least one."""
        samples = [self.samples[view.image] for view in views]
        return np.maximum(count_objects(samples, len(self.classes)), 1)

    def map(
        self, function: Callable[[Labelled], Result], views: Sequence[View], title: str
    ) -> Iterator[Result]:
        """`function` on each tile of each view, in order. `title` also seeds the views."""
        for results in self.map_tiles(partial(_without_tile, function), views, title):
            yield from results

    def map_fits(
        self, fit: Callable[[int], Result], count: int, title: str, bytes_each: float
    ) -> list[Result]:
        """`count` fits on this machine, with no more at once than a quarter of the budget holds."""
        at_once = int(np.clip(self.memory / 4 / max(bytes_each, 1), 1, count))
        return list(self.workers.map_here(fit, range(count), title, at_once=at_once))

    def map_tiles(
        self, function: Callable[[Tile, Labelled], Result], views: Sequence[View], title: str
    ) -> Iterator[list[Result]]:
        """The same with the tiles, and one list for each view."""
        return self.workers.map(partial(self.maker.visit, function, title), views, title)
