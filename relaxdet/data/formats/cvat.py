"""CVAT XML 1.1, for images and for video frames."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element

from relaxdet.data.files import read_xml
from relaxdet.data.formats.entries import (
    Corners,
    Entry,
    Labels,
    Mark,
    around,
    around_turned,
    flag,
    from_size,
    number,
    stated_size,
)

_NOT_OBJECTS = ("tag", "attribute")


def read(path: Path) -> Labels:
    root = read_xml(path)
    labels = Labels(classes={(name.text or "").strip(): None for name in root.iterfind("meta//label/name")})
    for image in root.iter("image"):
        size = stated_size(image.get("width"), image.get("height"))
        entry = Entry(path, image.attrib["name"], stated_size=size, split=image.get("subset"))
        for shape in image:
            _add(entry, shape, shape.get("label", ""))
        labels.entries.append(entry)
    frames: dict[int, Entry] = {}
    for track in root.iter("track"):
        for shape in track:
            frame = int(shape.attrib["frame"])
            entry = frames.setdefault(frame, Entry(path, f"frame_{frame:06}.png"))
            if not flag(shape.get("outside")):
                _add(entry, shape, track.get("label", ""))
    labels.entries += frames.values()
    return labels


def _add(entry: Entry, shape: Element, label: str) -> None:
    if shape.tag in _NOT_OBJECTS:
        return
    with entry.skipping_bad(f"<{shape.tag}> of {label!r}"):
        flags = {item.get("name") for item in shape.findall("attribute") if flag(item.text)}
        entry.marks.append(Mark(label, _corners(shape), "difficult" in flags, "iscrowd" in flags))


def _corners(shape: Element) -> Corners:
    values = shape.attrib
    if shape.tag == "polygon":
        return around(re.split("[,;]", values["points"]))
    if shape.tag == "mask":
        return from_size(values["left"], values["top"], values["width"], values["height"])
    if shape.tag == "box":
        corners = tuple(number(values[name]) for name in ("xtl", "ytl", "xbr", "ybr"))
    elif shape.tag == "ellipse":
        x, y, across, down = (number(values[name]) for name in ("cx", "cy", "rx", "ry"))
        corners = x - across, y - down, x + across, y + down
    else:
        raise ValueError("it is not a box")
    centre = (corners[0] + corners[2]) / 2, (corners[1] + corners[3]) / 2
    return around_turned(corners, number(values.get("rotation", 0)), centre)
