"""LabelMe JSON: one file an image. Rectangles, polygons and circles become boxes."""

import math
from pathlib import Path
from typing import Any

from relaxdet.data.files import read_json
from relaxdet.data.formats.entries import Corners, Entry, Labels, Mark, around, flag, number, stated_size


def read(path: Path) -> Labels:
    document = read_json(path)
    size = stated_size(document.get("imageWidth"), document.get("imageHeight"))
    entry = Entry(path, str(document.get("imagePath") or ""), stated_size=size)
    for index, shape in enumerate(document["shapes"] or [], 1):
        with entry.skipping_bad(f"shape {index}"):
            flags = shape.get("flags") or {}
            difficult = flag(shape.get("difficult")) or flag(flags.get("difficult"))
            label = "" if shape["label"] is None else str(shape["label"])
            entry.marks.append(Mark(label, _corners(shape), difficult, flag(flags.get("iscrowd"))))
    return Labels([entry])


def _corners(shape: dict[str, Any]) -> Corners:
    kind = str(shape.get("shape_type") or "polygon").lower()
    values = [number(value) for point in shape["points"] for value in point]
    if kind in ("point", "points", "line", "linestrip"):
        raise ValueError(f"a {kind} is not a box")
    if kind == "circle":
        x, y, radius = values[0], values[1], math.dist(values[:2], values[2:])
        return x - radius, y - radius, x + radius, y + radius
    return around(values)
