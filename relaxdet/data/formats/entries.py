"""Labels as a file states them, before they meet their image."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

DEFAULT_CLASS = "object"
"""The class of boxes in formats that need not name one."""
MODEL_LABELLED = "model-labelled by relaxdet"
MODEL_LABELLED_NOTE = "model-labelled.md"
"""The file that marks a folder, where the format has no room for a remark."""

Corners = tuple[float, ...]


class Mark(NamedTuple):
    label: str
    corners: Corners
    """Two opposite corners on 0-based pixel edges, or in fractions of the image."""
    difficult: bool = False
    crowd: bool = False
    area: float | None = None


@dataclass
class Entry:
    """What one label file says about one image."""

    source: Path
    image: str
    """The image's name as written. It may be wrong, or empty."""
    marks: list[Mark] = field(default_factory=list)
    stated_size: tuple[float, float] | None = None
    in_fractions: bool = False
    image_id: int | str | None = None
    split: str | None = None
    by_model: bool = False
    """Model-labelled, so it gives way to any other label of the same image."""
    unusable: list[str] = field(default_factory=list)
    """Why each box that is missing from `marks` could not be read."""

    @contextmanager
    def skipping_bad(self, place: str) -> Iterator[None]:
        """Read one box. If that fails, record why and go on."""
        try:
            yield
        except KeyError as error:
            self.unusable.append(f"{place} has no {error.args[0]}")
        except (ValueError, TypeError, IndexError, AttributeError, OverflowError) as error:
            self.unusable.append(f"{place}: {error}")


@dataclass
class Labels:
    """The contents of one or more label files."""

    entries: list[Entry] = field(default_factory=list)
    classes: dict[str, int | str | None] = field(default_factory=dict)
    """The classes that are declared, in their order, with their own ids if they have any."""
    remarks: list[str] = field(default_factory=list)


def number(value: Any) -> float:
    """A finite number from a number or its text, with a decimal point or comma."""
    try:
        result = float(value)
    except (TypeError, ValueError):
        result = _decimal_comma(value)
    if not math.isfinite(result):
        raise ValueError(f"{value!r} is not a number")
    return result


def _decimal_comma(value: Any) -> float:
    whole, _, fraction = str(value).strip().partition(",")
    if not (whole.lstrip("-").isdecimal() and fraction.isdecimal()):
        return math.nan
    if len(fraction) == 3 and 0 < abs(int(whole)) < 100:
        raise ValueError(f"{value!r} could be {whole}{fraction} or {whole}.{fraction}; write one of those")
    return float(f"{whole}.{fraction}")


def flag(value: Any) -> bool:
    return str(value).strip().lower() in ("1", "1.0", "true", "yes", "y", "t", "difficult")


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    try:
        size = number(width), number(height)
    except ValueError:
        return None
    return size if min(size) > 0 else None


def from_size(left: Any, top: Any, width: Any, height: Any) -> Corners:
    x, y = number(left), number(top)
    return x, y, x + number(width), y + number(height)


def from_pixel_indices(values: Iterable[Any], origin: int) -> Corners:
    """Edges from the first and last pixel inside a box, counted from `origin`."""
    x1, y1, x2, y2 = map(number, values)
    if x1 == x2 or y1 == y2:  # A stray click, which would otherwise become one pixel wide.
        raise ValueError("it has no area")
    left, top, right, bottom = around([x1, y1, x2, y2])
    return left - origin, top - origin, right - origin + 1, bottom - origin + 1


def around(coordinates: Sequence[Any]) -> Corners:
    """The box around points given as x, y, x, y, ..."""
    values = [number(value) for value in coordinates]
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"{len(values)} coordinates make no box")
    return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])


def around_turned(corners: Corners, degrees: float, pivot: tuple[float, float]) -> Corners:
    """The box around a rectangle that is turned clockwise about `pivot`."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    offsets = [(x - pivot[0], y - pivot[1]) for x in corners[::2] for y in corners[1::2]]
    points = [(pivot[0] + x * cos - y * sin, pivot[1] + x * sin + y * cos) for x, y in offsets]
    return around([value for point in points for value in point])
