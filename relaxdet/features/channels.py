"""The kinds of channel that a model uses, with all that was learned for them."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from relaxdet.features.cells import CELL
from relaxdet.features.codebook import Codebook, learn_codebook, principal_axes
from relaxdet.features.covariance import covariance_cells
from relaxdet.features.gradients import gradient_cells
from relaxdet.features.lbp import lbp_cells
from relaxdet.features.palette import learn_palette, palette_cells
from relaxdet.features.settings import FeatureSettings

TEXTURE_SIDE = 4
PART_SIDE = 3
PART_DILATION = 2
PART_DEPTH = 16


@dataclass(frozen=True, eq=False)
class Channels:
    kinds: tuple[str, ...] = ("hog", "lbp")
    levels_per_octave: int = 1
    palette: np.ndarray | None = None
    textures: Codebook | None = None
    parts: Codebook | None = None
    part_axes: np.ndarray | None = None
    """(32, 16): parts are matched on the principal components of HOG cells, at half the cost."""

    @cached_property
    def block_kinds(self) -> tuple[str, ...]:
        """The kind of each block of 32 channels."""
        counts = {"lbp": 2}
        for kind, codebook in (("textures", self.textures), ("parts", self.parts)):
            counts[kind] = 0 if codebook is None else len(codebook.filters)
        return tuple(kind for kind in self.kinds for _ in range(counts.get(kind, 1)))

    def cells(self, kind: str, image: np.ndarray, hog: np.ndarray) -> np.ndarray:
        """One kind's cells for an image whose sides are whole cells, given its HOG cells."""
        if kind == "lbp":
            return lbp_cells(image)
        if kind == "covariance":
            return covariance_cells(image)
        if kind == "colour" and self.palette is not None:
            return palette_cells(image, self.palette)
        if kind == "textures" and self.textures is not None:
            return self.textures.encode(_texture_map(image), 2, 1, CELL // 2)
        if kind == "parts" and self.parts is not None:
            return self.parts.encode(_part_map(hog) @ self.part_axes, 1, PART_DILATION, 1)
        return hog


def _texture_map(image: np.ndarray) -> np.ndarray:
    """Pixels less their surroundings, padded so that patches are centred on pairs of pixels."""
    border = (TEXTURE_SIDE - 2) // 2
    padded = cv2.copyMakeBorder(image, border, border, border, border, cv2.BORDER_REPLICATE)
    return cv2.subtract(padded, cv2.blur(padded, (7, 7)), dtype=cv2.CV_32F)


def _part_map(hog: np.ndarray) -> np.ndarray:
    """Smoothed, square-rooted cells, padded so that patches are centred on cells."""
    border = PART_SIDE // 2 * PART_DILATION
    smooth = cv2.GaussianBlur(hog, (3, 3), 0, borderType=cv2.BORDER_REPLICATE)
    return cv2.copyMakeBorder(cv2.sqrt(np.abs(smooth)), border, border, border, border, cv2.BORDER_REPLICATE)


@dataclass(frozen=True, eq=False)
class Patches:
    """What palettes and codebooks are learned from."""

    pixels: np.ndarray
    textures: np.ndarray
    parts: np.ndarray


def sample_patches(image: np.ndarray, count: int, rng: np.random.Generator) -> Patches:
    """Patches at random cells of an image whose sides are whole cells."""
    rows = rng.integers(image.shape[0] // CELL, size=count)
    columns = rng.integers(image.shape[1] // CELL, size=count)

    def cut(source: np.ndarray, step: int, taps: np.ndarray) -> np.ndarray:
        return source[(rows[:, None] * step + taps)[:, :, None], (columns[:, None] * step + taps)[:, None, :]]

    return Patches(
        image[rows * CELL, columns * CELL],
        cut(_texture_map(image), CELL, np.arange(TEXTURE_SIDE)),
        cut(_part_map(gradient_cells(image)), 1, np.arange(PART_SIDE) * PART_DILATION),
    )


def learn_channels(samples: list[Patches], settings: FeatureSettings, seed: int) -> Channels:
    kinds = tuple(dict.fromkeys(("hog", *settings.channels)))
    palette = textures = parts = axes = None
    if "colour" in kinds:
        palette = learn_palette(np.concatenate([sample.pixels for sample in samples]), seed)
    if "textures" in kinds:
        patches = np.concatenate([sample.textures for sample in samples])
        textures = learn_codebook(patches, settings.texture_codes, 0.1, seed)
    if "parts" in kinds:
        patches = np.concatenate([sample.parts for sample in samples])
        axes = principal_axes(patches[:, 1, 1], PART_DEPTH)[1]
        parts = learn_codebook(patches @ axes, settings.part_codes, 1.0, seed)
    return Channels(kinds, settings.levels_per_octave, palette, textures, parts, axes)
