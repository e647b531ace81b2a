"""The window of one class, and how it relates to object boxes."""

from dataclasses import dataclass

import numpy as np

from relaxdet.boxes import centres, from_centres, sizes
from relaxdet.detectors.coarse_to_fine.settings import CoarseToFineSettings
from relaxdet.features.hog import CELL

_OBJECT_SIDES = (32, 64)  # The least and the greatest √area of an object in a window that the labels choose.
_LONGEST_ASPECT = 8
_SMALLEST_STEP = 0.5
_SIZE_ALLOWANCE = 0.8  # The scan starts this far below the small labels.


@dataclass(frozen=True)
class Window:
    columns: int
    rows: int
    """In cells."""
    object_width: float
    object_height: float
    """Pixels of the object in the middle of the window."""
    smallest_step: float = 1.0
    """Where the scan starts, in image pixels to a pixel of the window."""

    @property
    def cells(self) -> tuple[int, int]:
        return self.columns, self.rows

    def at_level(self, level: int) -> "Window":
        """The window that shows the same objects at 1 / 2^level of the resolution."""
        factor = 2**level
        object_size = self.object_width / factor, self.object_height / factor
        return Window(self.columns // factor, self.rows // factor, *object_size, self.smallest_step * factor)

    def steps(self, object_sizes: np.ndarray) -> np.ndarray:
        """The step at which each (width, height) fits best. The longer side counts for more."""
        own = np.array([self.object_width, self.object_height])
        return np.exp(np.log(np.maximum(object_sizes, 1e-3) / own) @ (own**2 / (own @ own)))

    def around(self, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The centres and steps of the windows around object boxes."""
        return centres(boxes), self.steps(sizes(boxes))

    def boxes(self, middles: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The inverse of `around`."""
        return from_centres(middles, np.outer(steps, [self.object_width, self.object_height]))


def choose_window(object_sizes: np.ndarray, settings: CoarseToFineSettings) -> Window:
    """A window for labels of these (n, 2) sizes: their median aspect, and the size of the small ones."""
    aspect = np.clip(np.median(object_sizes[:, 0] / object_sizes[:, 1]), 1 / _LONGEST_ASPECT, _LONGEST_ASPECT)
    shape = np.sqrt([aspect, 1 / aspect])
    if settings.window is None:
        side = np.clip(np.percentile(np.sqrt(object_sizes.prod(axis=1)), 10), *_OBJECT_SIDES)
        unit = settings.coarsest_cell
        pixels = np.maximum(np.round((side * shape + 2 * settings.margin) / unit), 2) * unit
    else:
        pixels = np.array(settings.window)
        side = min(np.sqrt((pixels - 2 * settings.margin).prod()), *(pixels / shape))
    geometry = int(pixels[0] // CELL), int(pixels[1] // CELL), float(side * shape[0]), float(side * shape[1])
    small = np.percentile(Window(*geometry).steps(object_sizes), 5)
    return Window(*geometry, settings.smallest_step or float(max(small * _SIZE_ALLOWANCE, _SMALLEST_STEP)))
