"""Deciding which picture a label's coordinates refer to.

A tool may have shown the photo upright or as stored, and the photo may have been resized since. The stated
size and where the boxes fit tell which. One tool labels a whole set, so its clear files decide the others.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from relaxdet.data.formats.entries import Entry
from relaxdet.data.headers import Header

Frame = Literal["shown", "stored", "stated", "unknown"]
_OVERHANG = 1.05
"""A box that ends within this share of a side still fits it."""


class Reading(NamedTuple):
    frame: Frame
    doubt: str | None = None


def choose_frames(pairs: Sequence[tuple[Entry, Header]]) -> list[Reading]:
    proofs = [_proof(entry, header) for entry, header in pairs]
    precedents: dict[object, set[Frame]] = defaultdict(set)
    for pair, proof in zip(pairs, proofs, strict=True):
        if proof is not None:
            precedents[_situation(*pair)].add(proof)
    readings = []
    for pair, proof in zip(pairs, proofs, strict=True):
        alike = precedents.get(_situation(*pair), set()) - {"unknown"}
        readings.append(_reading(*pair, proof or (next(iter(alike)) if len(alike) == 1 else None)))
    return readings


def shown_boxes(entry: Entry, header: Header, frame: Frame) -> np.ndarray:
    """(n, 4) corners in pixels of the upright image, not yet ordered or clipped."""
    boxes = np.array([mark.corners for mark in entry.marks], np.float64).reshape(-1, 4)
    size = header.stored_size if frame == "stored" else header.size
    if entry.in_fractions:
        boxes *= size * 2
    elif frame == "stated" and entry.stated_size:
        boxes *= np.divide(size * 2, entry.stated_size * 2)
    if frame == "stored":
        if header.orientation >= 5:
            boxes = boxes[:, [1, 0, 3, 2]]
        if header.orientation in (2, 3, 6, 7):
            boxes[:, ::2] = header.size[0] - boxes[:, [2, 0]]
        if header.orientation in (3, 4, 7, 8):
            boxes[:, 1::2] = header.size[1] - boxes[:, [3, 1]]
    return boxes


def _situation(entry: Entry, header: Header) -> object:
    """What files have in common when a tool would treat them alike."""
    if entry.stated_size in (None, header.size) or header.orientation > 1:
        return header.orientation > 1, entry.stated_size is None, entry.stated_size == header.size
    return entry.stated_size, header.size


def _fits(entry: Entry, size: tuple[float, float]) -> bool:
    return all(
        max(mark.corners[::2]) <= size[0] * _OVERHANG and max(mark.corners[1::2]) <= size[1] * _OVERHANG
        for mark in entry.marks
    )


def _proof(entry: Entry, header: Header) -> Frame | None:
    """The frame, if the boxes fit only one."""
    stated, shown = entry.stated_size, header.size
    if entry.in_fractions or (header.orientation == 1 and stated in (None, shown)):
        return None
    fits_shown = _fits(entry, shown)
    if stated and stated not in (shown, shown[::-1]):
        same_shape = abs(stated[0] * shown[1] / (stated[1] * shown[0]) - 1) < 0.02
        if not fits_shown and _fits(entry, stated):
            return "stated" if same_shape else "unknown"
    if shown != header.stored_size and fits_shown != _fits(entry, header.stored_size):
        return "shown" if fits_shown else "stored"
    if stated == shown[::-1] != shown and fits_shown != _fits(entry, shown[::-1]):
        return "shown" if fits_shown else "unknown"
    return None


def _reading(entry: Entry, header: Header, proven: Frame | None) -> Reading:
    stated, shown = entry.stated_size, header.size
    if not entry.marks or (header.orientation == 1 and stated in (None, shown)):
        return Reading("shown")
    sizes = (
        f"the label says {stated[0]:g}×{stated[1]:g}, the image is {shown[0]}×{shown[1]}" if stated else ""
    )
    if proven == "unknown":
        return Reading(proven, f"{sizes} and the boxes do not fit: was it turned or cropped after labelling?")
    if proven == "stated":
        return Reading(proven, f"{sizes}; the boxes were scaled to it")
    if proven is not None:
        return Reading(proven)
    if shown != header.stored_size and stated == shown:
        return Reading("shown")
    if shown != header.stored_size and stated == header.stored_size:
        return Reading("stored", f"{sizes} after its EXIF rotation; the boxes were turned with it")
    if stated in (None, shown):
        return Reading("shown", "the image has an EXIF rotation; the boxes were taken as drawn on it upright")
    return Reading(
        "shown", None if entry.in_fractions and stated != shown[::-1] else f"{sizes}; the boxes were kept"
    )
