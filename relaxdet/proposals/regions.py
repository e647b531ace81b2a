"""What grouping knows about each segment: its size, box, histograms and neighbours."""

from typing import NamedTuple

import cv2
import numpy as np

from relaxdet.jit import inlined, kernel

BINS_PER_CHANNEL = 32
COLOR_BINS = 3 * BINS_PER_CHANNEL
TEXTURE_BINS = 32
BINS = COLOR_BINS + TEXTURE_BINS
UNIT = 1 << 15
"""What a colour or texture histogram sums to. Integers compare on vectors, and alike on every machine."""


class Regions(NamedTuple):
    sizes: np.ndarray
    """(n,) uint32 pixels."""
    boxes: np.ndarray
    """(n, 4) int32 `xyxy`."""
    histograms: np.ndarray
    """(n, BINS) uint16: colour, then texture."""
    pairs: np.ndarray
    """(m, 2) uint32 regions that touch, each pair once."""


def texture_codes(grey: np.ndarray) -> np.ndarray:
    """uint8 (h, w): the gradient's octant and one of four strengths, for a uint8 (h, w) image."""
    return _texture_codes(*cv2.spatialGradient(grey, borderType=cv2.BORDER_REPLICATE))


def describe(labels: np.ndarray, count: int, colors: np.ndarray, texture: np.ndarray) -> Regions:
    """The regions of uint32 (h, w) labels over uint8 (h, w, 3) colours and `texture_codes`."""
    return Regions(*_measure(labels, count, colors, texture), _touching_pairs(labels, count))


@kernel
def _texture_codes(across: np.ndarray, down: np.ndarray) -> np.ndarray:
    height, width = across.shape
    codes = np.empty((height, width), np.uint8)
    for y in range(height):
        for x in range(width):
            dx, dy = np.int32(across[y, x]), np.int32(down[y, x])
            strength = abs(dx) + abs(dy)
            level = np.int32(strength > 12) + np.int32(strength > 40) + np.int32(strength > 120)
            codes[y, x] = 8 * level + 4 * (dx < 0) + 2 * (dy < 0) + (abs(dx) < abs(dy))
    return codes


@inlined
def _color_bin(channel: int, value: np.uint8) -> np.uint32:
    return np.uint32(channel * BINS_PER_CHANNEL + value // (256 // BINS_PER_CHANNEL))


@kernel
def _measure(
    labels: np.ndarray, count: int, colors: np.ndarray, texture: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    height, width = labels.shape
    boxes = np.empty((count, 4), np.int32)
    for region in range(count):
        boxes[region, 0], boxes[region, 1], boxes[region, 2], boxes[region, 3] = width, height, 0, 0
    tallies = np.zeros((count, BINS), np.uint32)
    for y in range(height):
        for x in range(width):
            label = labels[y, x]
            boxes[label, 0] = min(boxes[label, 0], x)
            boxes[label, 1] = min(boxes[label, 1], y)
            boxes[label, 2] = max(boxes[label, 2], x + 1)
            boxes[label, 3] = y + 1
            for channel in range(3):
                tallies[label, _color_bin(channel, colors[y, x, channel])] += 1
            tallies[label, np.uint32(COLOR_BINS + texture[y, x])] += 1

    sizes = np.zeros(count, np.uint32)
    histograms = np.empty((count, BINS), np.uint16)
    for region in range(count):
        for index in range(COLOR_BINS, BINS):
            sizes[region] += tallies[region, index]
        share = UNIT / sizes[region]
        for index in range(BINS):
            scale = share / 3 if index < COLOR_BINS else share
            histograms[region, index] = np.int32(tallies[region, index] * scale + 0.5)
    return sizes, boxes, histograms


@kernel
def _touching_pairs(labels: np.ndarray, count: int) -> np.ndarray:
    height, width = labels.shape
    contacts = np.empty((2 * height * width + 1, 2), np.uint32)
    found = np.uint64(0)
    for y in range(height):
        row, below = labels[y], labels[min(y + 1, height - 1)]
        for x in range(width):
            here = row[x]
            for other in (row[np.uint32(min(x + 1, width - 1))], below[x]):
                contacts[found, 0], contacts[found, 1] = min(here, other), max(here, other)
                found += np.uint64(here != other)

    # Each region chains the later regions that it is known to touch. Slot 0 ends a chain.
    newest = np.zeros(count, np.uint32)
    earlier = np.empty(np.int64(found) + 1, np.uint32)
    pairs = np.empty((len(earlier), 2), np.uint32)
    last_partner = np.zeros(count, np.uint32)
    total = 1
    for contact in range(found):
        low, high = contacts[contact, 0], contacts[contact, 1]
        if last_partner[low] == high:
            continue
        last_partner[low] = high
        slot = newest[low]
        while slot != 0 and pairs[slot, 1] != high:
            slot = earlier[slot]
        if slot == 0:
            pairs[total, 0], pairs[total, 1] = low, high
            earlier[total], newest[low] = newest[low], total
            total += 1
    return pairs[1:total]
